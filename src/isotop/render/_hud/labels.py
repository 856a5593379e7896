"""Words that are tied to the land: labels on leader lines, and the scale at a corner."""

import heapq
import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain

from isotop._numeric.arrays import Array
from isotop._scene import SPAN, Place, Point
from isotop.render._camera import Projection
from isotop.render._hud.marks import INK, MUTED, Block, Box, Leader, Mark, Metrics, Text
from isotop.render._hud.panels import plate
from isotop.render._hud.typeset import Area, clear_of, inside, overlap, shorten
from isotop.render._picking import ground, pick, visible

#: Where a plate may go: lines above its spot, and how far along it the leader meets it.
_RISES = [way * (2.5 + 1.5 * step) for way in (1, -1) for step in range(13)]
_POSITIONS = [(rise, along) for rise in _RISES for along in (0.5, 0.0, 1.0)]
#: What a position costs or is worth, in lines of leader.
_OVER_LAND = 14.0
_OUTWARDS = 3.5
_PAST_A_SPOT = 8.0
#: For each cell of height that a plate hides, as of a cliff or a gorge.
_OVER_RELIEF, _MOST_RELIEF = 0.7, 10.0
_COARSE_STEP = 1.0
_WIDEST_LABEL, _SHORTEST_NAME = 48, 6
#: Cells from the floor of a gorge to its rim, at most.
_DEEPEST = 28
_WIDEST_GORGE, _BEHIND_RIM = 20, 8
#: A label is the same one while only this changes.
_AMOUNT = re.compile(r"(?: was)? <?[\d.,]+ [\w-]+(?:, \w+ [\d.,]+ \w+)?$")
_MEASURED = re.compile(rf" \w+{_AMOUNT.pattern}")


class Labeller:
    """Remembers where each label went, so that labels hold still while the camera moves."""

    def __init__(self) -> None:
        self._positions: dict[str, tuple[float, float]] = {}

    def place(
        self,
        places: Sequence[Place],
        heights: Array,
        projection: Projection,
        metrics: Metrics,
        panels: Sequence[Block],
    ) -> tuple[list[Leader], list[Block]]:
        """A place that is hidden, or that there is no room to label, is left out."""
        spots = []
        for place in places:
            if not (point := _seen_above(place, heights, projection)):
                continue
            x, y = metrics.from_picture(*projection.to_screen(*point))
            spot = _around(int(x // 1), int(y // 1), int(y // 1), metrics)
            if inside(spot, metrics) and clear_of(spot, panels):
                spots.append((place, int(x), int(y), spot))

        leaders: list[Leader] = []
        plates: list[Block] = []
        obstacles: list[Area | Block] = [*panels]
        stems = [spot for *_, spot in spots]
        remembered, self._positions = self._positions, {}
        for place, x, y, spot in spots:
            widest = min(_WIDEST_LABEL * metrics.em, metrics.width)
            block = _plate(place.text, widest, metrics) if place.text else None
            if block is None:
                leaders.append(Leader(x, y, y, place.colour))
                continue
            # A leader must not run over another, unless their very spots touch.
            in_the_way = [*obstacles, *(stem for stem in stems if not overlap(stem, spot))]
            name = _AMOUNT.sub("", place.text)
            habit = [remembered[name]] if name in remembered else []
            neighbours = [row for _, column, row, _ in spots if abs(column - x) < 4 * metrics.em]
            ranked = _best_first(block, x, y, neighbours, heights, projection, metrics)
            for position in chain(habit, ranked):
                placed, end = _hang(block, x, y, position, metrics)
                stem, space = _around(x, y, end, metrics), _with_margin(placed, metrics)
                free = clear_of(stem, in_the_way) and clear_of(space, [*obstacles, *stems])
                if free and inside(placed, metrics):
                    self._positions[name] = position
                    leaders.append(Leader(x, y, end, place.colour))
                    plates.append(placed)
                    obstacles.append(placed)
                    stems.append(stem)
                    break
        return leaders, plates


def _plate(text: str, widest: int, metrics: Metrics) -> Block:
    """A long name is cut short, so that its landform and amount are not."""
    if found := _MEASURED.search(text):
        room = widest - 3 * metrics.em - metrics.measure(found[0], "title")
        if room > _SHORTEST_NAME * metrics.em:
            text = shorten(text[: found.start()], room, metrics, "title") + found[0]
    return plate(text, INK, widest, metrics)


def _seen_above(place: Place, heights: Array, projection: Projection) -> Point | None:
    """A sunken place that its near wall hides is marked where the eye meets that wall's rim."""
    floor = ground(heights, place.x, place.y)
    # In a vista, a mesa's top is often seen from below, behind its own rim.
    most = _DEEPEST if place.sunken else _BEHIND_RIM if place.raised and projection.eye else 0
    points = ((place.x, place.y, floor + rise / 2) for rise in range(1 + 2 * most))
    point = next((point for point in points if visible(heights, projection, point)), None)
    if point and place.sunken and projection.eye:
        # From so low, the air over a hidden gorge may lie against any mesa, which it would name.
        behind = pick(heights, projection, *projection.to_screen(*point), _COARSE_STEP / 2)
        if not behind or math.dist(behind.point[:2], point[:2]) > _WIDEST_GORGE:
            return None
    return point


def _best_first(
    block: Block,
    x: int,
    y: int,
    neighbours: Sequence[int],
    heights: Array,
    projection: Projection,
    metrics: Metrics,
) -> Iterator[tuple[float, float]]:
    """Plates should hide little: they go in the sky, or on plain ground away from the middle."""
    middle = (SPAN / 2, SPAN / 2, ground(heights, SPAN / 2, SPAN / 2))
    in_front = y > metrics.from_picture(*projection.to_screen(*middle))[1]

    def least_cost(position: tuple[float, float]) -> float:
        rise, along = position
        edge = _hang(block, x, y, position, metrics)[1]
        passed = sum(min(y, edge) < row < max(y, edge) for row in neighbours)
        outwards = (rise < 0) == in_front
        return abs(rise) + abs(along - 0.5) + _PAST_A_SPOT * passed - _OUTWARDS * outwards

    def hiding(position: tuple[float, float]) -> float:
        placed, edge = _hang(block, x, y, position, metrics)
        under = (metrics.to_picture(placed.x + block.width * part / 3, edge) for part in range(4))
        hits = (pick(heights, projection, *pixel, _COARSE_STEP) for pixel in under)
        levels = [hit.point[2] for hit in hits if hit and not hit.on_side]
        if not levels:
            return 0.0
        return _OVER_LAND + _OVER_RELIEF * min(max(levels) - min(levels), _MOST_RELIEF)

    # Looking under a plate is slow, so it is put off until the position might be the best.
    queue = sorted((least_cost(position), False, position) for position in _POSITIONS)
    while queue:
        cost, whole, position = heapq.heappop(queue)
        if whole:
            yield position
        else:
            heapq.heappush(queue, (cost + hiding(position), True, position))


def _hang(
    block: Block, x: int, y: int, position: tuple[float, float], metrics: Metrics
) -> tuple[Block, int]:
    """The plate in a position, and the row where the leader touches it."""
    rise, along = position
    end = y - int(rise * metrics.line * (1 if metrics.line > 1 else 0.6))
    left = x - metrics.em - round(along * (block.width - 1 - 2 * metrics.em))
    left = max(0, min(left, metrics.width - block.width))
    return block._replace(x=left, y=end - block.height if rise > 0 else end + 1), end


def _around(x: int, y: int, end: int, metrics: Metrics) -> Area:
    """What a leader covers, with its spot."""
    reach = metrics.em * 2 // 3
    top, bottom = min(y - reach, end), max(y + reach, end)
    return Area(x - reach, top, 2 * reach + 1, bottom - top + 1)


def _with_margin(block: Block, metrics: Metrics) -> Area:
    side, top = metrics.em, metrics.line // 5
    return Area(block.x - side, block.y - top, block.width + 2 * side, block.height + 2 * top)


def scale(
    marks: Sequence[tuple[float, str]], projection: Projection, metrics: Metrics
) -> Block | None:
    """A ruler beside the block's rightmost corner. Crowded marks are skipped."""
    corner = (SPAN * (projection.cos_yaw > 0), SPAN * (projection.sin_yaw < 0))
    edge = round(metrics.from_picture(*projection.to_screen(*corner, 0))[0])
    line, em, hair = metrics.line, metrics.em, max(1, metrics.em // 7)
    kept: list[tuple[int, str]] = []
    for z, text in sorted(marks, reverse=True):
        y = int(metrics.from_picture(*projection.to_screen(*corner, z))[1]) - line // 2
        if 0 <= y <= metrics.height - line and (not kept or y - kept[-1][0] >= line - line // 4):
            kept.append((y, shorten(text, metrics.width // 3, metrics)))
    if len(kept) < min(2, len(marks)) or not kept or not 0 <= edge < metrics.width:
        return None
    top, bottom = kept[0][0], kept[-1][0]
    ruler: list[Mark] = []
    for y, text in kept:
        if line > 1:
            ruler.append(Box(0, y - top + line // 2, em * 2 // 3, hair, MUTED))
        ruler.append(Text(em * (line > 1), y - top, text if line > 1 else f"-{text}", MUTED))
    if line > 1:
        ruler.append(Box(0, line // 2, hair, bottom - top + hair, MUTED))
    width = em + max(metrics.measure(text, "body") for _, text in kept) + em // 2
    x = min(edge + em, metrics.width - width)
    # It stands at the horizon, where the sunset is as bright as its words.
    return Block(x, top, width, bottom - top + line, tuple(ruler), 0.8)
