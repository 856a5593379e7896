"""Panels of rows that can be chosen: menus, and the list of top plots."""

from functools import lru_cache
from typing import NamedTuple

from isotop._scene import Chart, Colour, Listing
from isotop.render._hud.charts import bars
from isotop.render._hud.graphs import graph
from isotop.render._hud.marks import ACCENT, INK, MUTED, OPAQUE, Block, Dot, Metrics, Text
from isotop.render._hud.typeset import heading, padding, shorten, swatches, wrap

#: Widths in digits.
_NARROWEST_NAME, _WIDEST_NAME = 14, 28
_TREND = 10


class Menu(NamedTuple):
    """A list in two columns: the help, the search, the digest or the view picker."""

    title: str
    rows: tuple[tuple[str, str], ...] = ()
    selected: int | None = None
    footer: str = ""
    key: tuple[tuple[str, Colour], ...] = ()
    #: In the middle of the display. Otherwise it keeps to a corner, clear of the land.
    central: bool = True
    #: Whether a row takes as many lines as it needs, in place of being cut short.
    wraps: bool = False


class Top(NamedTuple):
    listing: Listing
    selected: int | None = None
    footer: str = ""


class Rows(NamedTuple):
    block: Block
    #: Of each row in sight: its number, how far down the block it is, and its height.
    places: tuple[tuple[int, int, int], ...]


@lru_cache(maxsize=4)
def menu(content: Menu, width: int, height: int, metrics: Metrics) -> Rows:
    side, top = 2 * metrics.em, padding(metrics)[1]
    line, room = metrics.line, width - 2 * side
    marks, widest = heading(content.title, INK, side, top, room, metrics)
    y = top + line + line // 3
    key_height = swatches(content.key, MUTED, 0, 0, room, metrics)[2]
    floor = height - top - line // 3 - line * bool(content.footer) - key_height

    def lines(text: str, within: int) -> list[str]:
        return wrap(text, within, metrics) if content.wraps else [shorten(text, within, metrics)]

    share = 3 if content.wraps else 2
    names = [lines(name, room // share if about else room) for name, about in content.rows]
    paired = (name for name, row in zip(names, content.rows, strict=True) if row[1])
    column = max((metrics.measure(text, "body") for name in paired for text in name), default=0)
    column += 2 * metrics.em
    abouts = [lines(about, max(1, room - column)) if about else [] for _, about in content.rows]
    space = line // 3 * content.wraps
    heights = [max(map(len, pair)) * line + space for pair in zip(names, abouts, strict=True)]

    places = []
    for index in in_sight(heights, content.selected, floor - y):
        chosen = index == content.selected
        if chosen:
            marks.append(Text(side - metrics.em - metrics.em // 2, y, ">", ACCENT))
        most = max(1, (floor - y) // line)
        for texts, x, colour in ((names, 0, ACCENT if chosen else INK), (abouts, column, MUTED)):
            for number, text in enumerate(texts[index][:most]):
                marks.append(Text(side + x, y + number * line, text, colour))
                widest = max(widest, x + metrics.measure(text, "body"))
        places.append((index, y, min(heights[index], most * line + space)))
        y += places[-1][2]
    spots, wide, _ = swatches(content.key, MUTED, side, y + line // 3, room, metrics)
    y += line // 3 + key_height
    if footer := shorten(content.footer, room, metrics):
        spots.append(Text(side, y, footer, MUTED))
        y += line
    widest = max(widest, wide, metrics.measure(footer, "body"), min(room, 30 * metrics.em))
    return Rows(Block(0, 0, widest + 2 * side, y + top, (*marks, *spots), OPAQUE), tuple(places))


@lru_cache(maxsize=2)
def top(content: Top, width: int, height: int, metrics: Metrics) -> Rows:
    """Where it is narrow, the columns that it is not ranked by go, from the right."""
    listing, em, line = content.listing, metrics.em, metrics.line
    side, margin = 2 * em, padding(metrics)[1]
    room, indent = width - 2 * side, max(2, em * 7 // 4)
    table = [listing.headings, *(entry.cells for entry in listing.entries)]
    widths = [
        max(6 * em, *(metrics.measure(cell, "body") for cell in column)) + 2 * em
        for column in zip(*table, strict=True)
    ]
    shown = list(range(len(widths)))
    fixed = indent + (_TREND + 1) * em
    for column in reversed(range(len(widths))):
        needed = fixed + _NARROWEST_NAME * em + sum(widths[each] for each in shown)
        if needed > room and column != listing.ranked_by:
            shown.remove(column)
    figures = sum(widths[column] for column in shown)
    # In steps, so that the panel does not twitch as names come and go.
    longest = max((metrics.measure(each.place.text, "body") for each in listing.entries), default=0)
    wanted = _NARROWEST_NAME if longest <= _NARROWEST_NAME * em else _WIDEST_NAME
    names = max(min(room - fixed - figures, wanted * em), 0)
    room = min(room, max(fixed + names + figures, metrics.measure(content.footer, "body")))

    marks, _ = heading(listing.title, INK, side, margin, room, metrics)
    y = margin + line + line // 6
    marks.append(Text(side, y, shorten(listing.totals, room, metrics), MUTED))
    y += line + line // 3

    def cells(texts: tuple[str, ...], ranked: Colour) -> None:
        x = side + fixed + names
        for column in shown:
            x += widths[column]
            colour = ranked if column == listing.ranked_by else MUTED
            if x <= side + room:
                left = x - metrics.measure(texts[column], "body")
                marks.append(Text(left, y, texts[column], colour))

    cells(listing.headings, ACCENT)
    y += line
    floor, places = height - margin - (line + line // 3) * bool(content.footer), []
    for index in in_sight([line] * len(listing.entries), content.selected, floor - y):
        place, texts, trend = listing.entries[index]
        chosen = index == content.selected
        if chosen:
            marks.append(Text(side - em - em // 2, y, ">", ACCENT))
        name = shorten(place.text, names, metrics)
        marks += [
            Dot(side, y, place.colour),
            Text(side + indent, y, name, ACCENT if chosen else INK),
        ]
        if room >= fixed + names:
            spark = Chart("", (bars(trend, place.colour),))
            x, inset = side + indent + names + em, line // 6
            marks.append(graph(spark, x, y + inset, _TREND * em, line - 2 * inset))
        cells(texts, INK)
        places.append((index, y, line))
        y += line
    if content.footer:
        marks.append(Text(side, y + line // 3, shorten(content.footer, room, metrics), MUTED))
        y += line + line // 3
    return Rows(Block(0, 0, room + 2 * side, y + margin, tuple(marks), OPAQUE), tuple(places))


def in_sight(heights: list[int], selected: int | None, room: int) -> range:
    """As many rows as fit, and at least one, scrolled just far enough to show the selected."""
    if not heights:
        return range(0)
    first, last = 0, min(selected or 0, len(heights) - 1) + 1
    while first < last - 1 and sum(heights[first:last]) > room:
        first += 1
    while last < len(heights) and sum(heights[first : last + 1]) <= room:
        last += 1
    return range(first, last)
