"""Where everything over the land goes. Panels keep to the corners, which the block leaves free."""

from functools import lru_cache, partial
from typing import NamedTuple

from isotop._numeric.arrays import Array
from isotop._scene import Card, Place, Point, Relief, Scene, Timeline
from isotop.render._camera import Camera, Projection, home_camera, projection
from isotop.render._hud import charts, lists
from isotop.render._hud import panels as _panels
from isotop.render._hud.core import Core, core
from isotop.render._hud.graphs import bar_at
from isotop.render._hud.labels import Labeller, scale
from isotop.render._hud.lists import Menu, Top
from isotop.render._hud.marks import OPAQUE, Block, Graph, Layout, Metrics
from isotop.render._hud.typeset import Area, clear_of, inside, overlap
from isotop.render._picking import pick

#: What target_at() gives for a panel that is not a row of a menu.
PANEL = -1
#: Widths in digits.
_SMALLEST_DISPLAY = 16
_CARD = 48
_NARROWEST_CARD = 34
_LEGEND = 72
_NARROWEST_LEGEND = 62
_ROOMY = 130
_LIST = 84
_SENTENCES = 76
#: A display with fewer lines than this is cramped.
_CRAMPED = 30
#: Lines of the list beside the inspector, on a display that is not roomy.
_BRIEF_LIST = 8


class Along(NamedTuple):
    """What target_at() gives for the timeline. Its ends are 0 and 1."""

    position: float


class Overlay(NamedTuple):
    """What is wanted besides the scene's own words."""

    #: The legend, key, insets and scale.
    legend: bool = True
    labels: bool = True
    #: Written after the key.
    hint: str = ""
    #: Labelled before all others, even with labels off. Without text it is only a spot.
    marked: Place | None = None
    card: Card | None = None
    #: What the card is about, which it must not cover.
    inspected: Point | None = None
    #: A pixel of the picture, and what is there.
    hover: tuple[float, float, Card] | None = None
    menu: Menu | Top | Core | None = None
    notice: str = ""
    #: It runs right across the display, and takes the place of the scene's.
    timeline: Timeline | None = None
    #: Where on the display a chart is read out.
    pointer: tuple[float, float] | None = None
    #: They take the place of the scene's legend.
    phrases: tuple[str, ...] | None = None


class Hud:
    def __init__(self) -> None:
        self._labeller = Labeller()
        self._insets = lru_cache(maxsize=1)(_insets)
        self._card_on_left = False
        #: The last card and its block. Cards hold arrays, so only identity tells them apart.
        self._card: tuple[Card, tuple[int, int, Metrics], Block] | None = None
        self._targets: list[tuple[Area | Block, int]] = []
        self._timeline: Block | None = None

    def layout(
        self, scene: Scene, heights: Array, camera: Camera, metrics: Metrics, overlay: Overlay
    ) -> Layout:
        self._targets, self._timeline = [], None
        if metrics.width < _SMALLEST_DISPLAY * metrics.em:
            return Layout()
        seen = projection(camera, *metrics.picture)
        page = _page(metrics)
        footer = _footer(scene, overlay, metrics)
        backed = partial(_backed, heights, seen, metrics, bool(scene.dust))
        panels = [each if each.backing else backed(each) for each in footer]
        floor = min((block.y for block in footer), default=page.y + page.height)
        if overlay.timeline and (strips := [block for block in footer if block.backing]):
            self._timeline = strips[0]
            page = page._replace(height=strips[0].y - page.y)
        dialogs = self._dialogs(overlay, page, floor, seen, metrics)
        for block in self._corners(scene, overlay, footer, metrics):
            if inside(block, metrics) and clear_of(block, panels + dialogs):
                panels.append(backed(block))
        ruler = scale(scene.scale, seen, metrics) if overlay.legend and not seen.eye else None
        if ruler and inside(ruler, metrics) and clear_of(ruler, panels + dialogs):
            panels.append(ruler)
        panels = [block for block in panels if clear_of(block, dialogs)] + dialogs

        places = _places(scene, overlay)
        leaders, plates = self._labeller.place(places, heights, seen, metrics, panels)
        blocks = plates + panels
        if overlay.pointer and (reading := _reading(panels, *overlay.pointer, metrics)):
            blocks.append(reading)
        elif overlay.hover and not isinstance(overlay.menu, Menu):
            column, row, card = overlay.hover
            x, y = map(int, metrics.from_picture(column, row))
            if clear_of(Area(x, y, 1, 1), dialogs):
                blocks.append(_tooltip(card, x, y, metrics))
        return Layout(tuple(leaders), tuple(block for block in blocks if inside(block, metrics)))

    def clearing(self, scene: Scene, metrics: Metrics, overlay: Overlay) -> tuple[int, int]:
        """The rows between the panels that reach across the middle of a narrow display."""
        footer = _footer(scene, overlay, metrics)
        insets = self._corners(scene, overlay, footer, metrics)
        middle = Area(metrics.width * 2 // 5, 0, metrics.width // 5, metrics.height)
        top = max((b.y + b.height for b in insets if overlap(b, middle)), default=0)
        return top, min((b.y for b in footer if overlap(b, middle)), default=metrics.height)

    def target_at(self, x: float, y: float) -> int | Along | None:
        """At a position of the last layout: a menu's row, PANEL, the timeline, or None for land."""
        spot = Area(int(x), int(y), 1, 1)
        found = next((target for area, target in self._targets if overlap(area, spot)), None)
        if found is None and self._timeline and overlap(self._timeline, spot):
            return self.along(x)
        return found

    def along(self, x: float) -> Along | None:
        """A column's place on the timeline, wherever a drag has strayed to."""
        if self._timeline is None:
            return None
        ((track, graph),) = _graphs(self._timeline)
        if x >= track.x + track.width:
            return Along(1.0)
        return Along((bar_at(graph, max(int(x) - track.x, 0)) + 0.5) / graph.limits[1])

    def _corners(
        self, scene: Scene, overlay: Overlay, footer: list[Block], metrics: Metrics
    ) -> list[Block]:
        timeline = scene.timeline if _roomy(metrics) and not overlay.timeline else None
        return self._insets(scene, timeline, overlay.legend, _above(footer, metrics), metrics)

    def _dialogs(
        self, overlay: Overlay, page: Area, floor: int, seen: Projection, metrics: Metrics
    ) -> list[Block]:
        """What the user asked for. Each gives way to those before it."""
        wanted, menu, for_menu = [], overlay.menu, page
        room = page._replace(height=floor - page.y) if floor > 16 * metrics.line else page
        half = max(page.width // 2 - 2 * metrics.em, _NARROWEST_CARD * metrics.em)
        width = min(_CARD * metrics.em, half, page.width)
        if overlay.card and isinstance(menu, Top):  # the list leads to the inspector, so makes room
            for_menu = page._replace(width=page.width - width - metrics.em)
            if not _roomy(metrics):
                for_menu = for_menu._replace(height=min(page.height, _BRIEF_LIST * metrics.line))
            if for_menu.width < _NARROWEST_CARD * metrics.em:
                menu = None
        elif overlay.card and isinstance(menu, Core):
            for_menu = room._replace(width=max(page.width - width, _NARROWEST_CARD * metrics.em))
            if not _roomy(metrics):  # the fan that it was drilled in lies lower, and must be seen
                for_menu = for_menu._replace(height=min(room.height, metrics.height // 2))
        if menu:
            wanted.append(self._menu(menu, for_menu, metrics))
            if not isinstance(menu, Menu):
                room = room._replace(x=room.x + wanted[0].width, width=room.width - wanted[0].width)
        if overlay.card:
            spot = _spot(overlay.inspected, seen, metrics)
            wanted.append(self._inspector(overlay.card, spot, room, width, metrics))
        self._card_on_left &= bool(overlay.inspected)
        blocks: list[Block] = []
        for block in wanted:
            if inside(block, metrics) and clear_of(block, blocks):
                blocks.append(block)
        self._targets += [(block, PANEL) for block in blocks]
        if overlay.notice.strip():
            block = _panels.notice(overlay.notice, min(_LEGEND * metrics.em, page.width), metrics)
            block = block._replace(x=(metrics.width - block.width) // 2, y=page.y)
            if not clear_of(block, blocks):
                block = block._replace(y=floor - block.height)
            if inside(block, metrics) and clear_of(block, blocks):
                blocks.append(block)
        return blocks

    def _inspector(
        self, card: Card, spot: list[Area], room: Area, width: int, metrics: Metrics
    ) -> Block:
        """At the top right, until it has to move aside from the spot that it is about."""
        size = (width, room.height, metrics)
        if not self._card or self._card[0] is not card or self._card[1] != size:
            self._card = card, size, _panels.card(card, *size)
        left = self._card[2]._replace(x=room.x, y=room.y)
        right = left._replace(x=room.x + room.width - left.width)
        sides = (left, right) if self._card_on_left else (right, left)
        if block := next((side for side in sides if clear_of(side, spot)), None):
            self._card_on_left = block is left
            return block
        floor = room.y + room.height
        above, below = spot[0].y - room.y, floor - spot[0].y - spot[0].height
        block = _panels.card(card, size[0], min(max(above, below), room.height), metrics)
        y = room.y if above >= below else floor - block.height
        return block._replace(x=room.x + room.width - block.width, y=y)

    def _menu(self, menu: Menu | Top | Core, page: Area, metrics: Metrics) -> Block:
        x, y = page.x, page.y
        if isinstance(menu, Top):
            # On a small display, the land that a row leads to must still be seen.
            height = page.height if _roomy(metrics) else min(page.height, metrics.height * 3 // 5)
            block, rows = lists.top(menu, min(_LIST * metrics.em, page.width), height, metrics)
        elif isinstance(menu, Core):
            block, rows = core(menu, min(_LEGEND * metrics.em, page.width), page.height, metrics)
        else:
            digits = _SENTENCES if menu.wraps else _CARD
            width = min((110 if menu.central else digits) * metrics.em, page.width)
            block, rows = lists.menu(menu, width, page.height, metrics)
            if menu.central:
                x, y = (metrics.width - block.width) // 2, y + (page.height - block.height) // 2
        self._targets += [(Area(x, y + down, block.width, tall), row) for row, down, tall in rows]
        return block._replace(x=x, y=y)


def framing(relief: Relief, clearing: tuple[int, int], metrics: Metrics) -> Camera:
    """The home camera that keeps the land between these rows of the display."""
    top, floor = (metrics.to_picture(0, row)[1] for row in clearing)
    return home_camera(relief, *metrics.picture, (top, floor))


def _roomy(metrics: Metrics) -> bool:
    return metrics.width >= _ROOMY * metrics.em


def _page(metrics: Metrics) -> Area:
    side, top = (metrics.em * 2, metrics.line * 4 // 5) if _roomy(metrics) else (0, 0)
    return Area(side, top, metrics.width - 2 * side, metrics.height - 2 * top)


def _above(footer: list[Block], metrics: Metrics) -> Area:
    """The page, down to whatever of the footer is at its right."""
    page = _page(metrics)
    key_side = page.x + page.width - _CARD * metrics.em
    beside = [block.y for block in footer if block.x + block.width > key_side]
    return page._replace(height=min(beside, default=page.y + page.height) - page.y)


def _spot(point: Point | None, seen: Projection, metrics: Metrics) -> list[Area]:
    if point is None:
        return []
    x, y = map(int, metrics.from_picture(*seen.to_screen(*point)))
    return [Area(x - metrics.em, y - metrics.line, 2 * metrics.em + 1, 2 * metrics.line + 1)]


def _insets(
    scene: Scene, timeline: Timeline | None, legend: bool, room: Area, metrics: Metrics
) -> list[Block]:
    """The timeline, each card's rows and each chart take the free corners in turn."""
    width, height = min(_CARD * metrics.em, room.width), room.height * 2 // 5
    blocks = [charts.timeline(timeline, width, 2, metrics)] if timeline else []
    chart_width = min(max(room.width * 3 // 11, _NARROWEST_CARD * metrics.em), width)
    charts_fit = room.width >= 2.2 * width and height >= 8 * metrics.line
    for card in scene.insets if legend and height >= 3 * metrics.line else ():
        if card.rows or not card.charts:
            blocks.append(_panels.card(card._replace(charts=()), width, height, metrics))
        for chart in card.charts if charts_fit else ():
            piece = Card(chart.title, charts=(chart._replace(title=""),))
            blocks.append(_panels.card(piece, chart_width, height, metrics))
    placed, used = [], [0, 0, 0]
    for number, block in enumerate(blocks):
        corner = number % len(used)
        x = room.x + (room.width - block.width) * (corner > 0)
        y = room.height - used[corner] - block.height if corner == 2 else used[corner]
        placed.append(block._replace(x=x, y=room.y + y))
        used[corner] += block.height
    return placed


def _footer(scene: Scene, overlay: Overlay, metrics: Metrics) -> list[Block]:
    """The legend at the bottom left, the key opposite it or else above it, and a wide timeline."""
    blocks, page, hint = [], _page(metrics), overlay.hint
    floor, cramped = page.y + page.height, metrics.height < _CRAMPED * metrics.line
    brief, said = None, scene.legend if overlay.phrases is None else overlay.phrases
    if overlay.legend and said:
        corner = page.width * 3 // 8
        fits = corner >= _NARROWEST_LEGEND * metrics.em and page.height >= 30 * metrics.line
        width = min(corner, _LEGEND * metrics.em) if fits else page.width
        if cramped and hint:  # the help, which the hint leads to, has the rest and the key
            brief = _panels.brief_legend(said, hint, width, metrics)
        phrases = brief or _panels.legend(said, width, metrics)
        blocks.append(phrases._replace(x=page.x, y=floor - phrases.height))
    if overlay.legend and (scene.key or hint) and not brief:
        key = _panels.key(scene.key, hint, page.width, metrics)
        key = key._replace(x=page.x + page.width - key.width, y=floor - key.height)
        if not clear_of(key, blocks):
            key = key._replace(x=page.x, y=blocks[0].y - key.height)
        blocks.append(key)
    if timeline := overlay.timeline or (None if _roomy(metrics) else scene.timeline):
        rows = (2 if cramped else 3) if overlay.timeline else 1
        strip = charts.timeline(timeline, page.width, rows, metrics)
        blocks = [block._replace(y=block.y - strip.height - metrics.line // 4) for block in blocks]
        blocks.append(strip._replace(x=page.x, y=floor - strip.height))
    return [block for block in blocks if inside(block, metrics)]


def _graphs(block: Block) -> list[tuple[Area, Graph]]:
    graphs = (mark for mark in block.marks if isinstance(mark, Graph))
    return [(Area(block.x + it.x, block.y + it.y, it.width, it.height), it) for it in graphs]


def _reading(blocks: list[Block], x: float, y: float, metrics: Metrics) -> Block | None:
    """What the chart under the pointer says there. It stands on the chart, to leave that clear."""
    for area, graph in (pair for block in blocks for pair in _graphs(block)):
        if (readings := graph.chart.readings) and overlap(area, Area(int(x), int(y), 1, 1)):
            text = readings[bar_at(graph, int(x) - area.x)]
            block = _panels.notice(text, min(_LIST * metrics.em, metrics.width), metrics)
            left = min(max(int(x) - block.width // 2, 0), metrics.width - block.width)
            return block._replace(x=left, y=area.y - block.height, backing=1.0)
    return None


def _backed(heights: Array, seen: Projection, metrics: Metrics, dusty: bool, block: Block) -> Block:
    """Words stand bare on a clear sky, and get a dark ground where land or dust is behind them."""
    steps = max(2, block.width // (12 * metrics.em))
    edges = (
        metrics.to_picture(block.x + block.width * step / steps, y)
        for y in (block.y, block.y + block.height)
        for step in range(steps + 1)
    )
    over_land = seen.eye or any(pick(heights, seen, column, row) for column, row in edges)
    return block._replace(backing=0.8 if dusty or over_land else 0.0)


def _places(scene: Scene, overlay: Overlay) -> list[Place]:
    places = list(scene.labels) if overlay.labels else []
    if marked := overlay.marked:
        # A landmark's own label is kept up to date, so it stands in for a mark on the same spot.
        own = next((place for place in scene.labels if place[1:3] == marked[1:3]), None)
        first = own if own and own.text.split()[:1] == marked.text.split()[:1] else marked
        return [first, *(place for place in places if place is not own)]
    return places


def _tooltip(card: Card, x: int, y: int, metrics: Metrics) -> Block:
    block = _panels.plate(card.title, card.colour, min(_LIST * metrics.em, metrics.width), metrics)
    left = min(x + 2 * metrics.em, metrics.width - block.width)
    fits_below = y + metrics.line + block.height <= metrics.height
    top = y + metrics.line if fits_below else y - metrics.line // 2 - block.height
    return block._replace(x=left, y=top, backing=OPAQUE)
