"""The legend, key, cards, timeline and menus, each as a block at the origin."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from isotop._base.text import printable
from isotop._scene import Card, Chart, Colour, Series, Timeline
from isotop.render._hud.graphs import graph
from isotop.render._hud.marks import ACCENT, FAINT, INK, MUTED, Block, Box, Mark, Metrics, Text
from isotop.render._hud.typeset import Area, heading, padding, shorten, swatches, wrap

OPAQUE = 0.9
_SEPARATOR = " | "
_GAP_COLOUR = (236, 96, 96)


class Menu(NamedTuple):
    """A list in two columns: the help, the search or the view picker."""

    title: str
    rows: tuple[tuple[str, str], ...] = ()
    selected: int | None = None
    footer: str = ""
    key: tuple[tuple[str, Colour], ...] = ()
    #: In the middle of the display. Otherwise it keeps to a corner, clear of the land.
    central: bool = True


@lru_cache(maxsize=4)
def legend(phrases: tuple[str, ...], width: int, metrics: Metrics) -> Block:
    """The first phrase stands out. Lines break between phrases where they can."""
    side, top = metrics.em, metrics.line // 3
    room, separator = width - 2 * side, metrics.measure(_SEPARATOR, "body")
    marks: list[Mark] = []
    x = y = widest = 0
    for index, phrase in enumerate(phrases):
        for number, text in enumerate(wrap(phrase, room, metrics)):
            length = metrics.measure(text, "body")
            if x and (number or x + separator + length > room):
                x, y = 0, y + metrics.line
            elif x:
                marks.append(Text(side + x, top + y, _SEPARATOR, FAINT))
                x += separator
            marks.append(Text(side + x, top + y, text, MUTED if index else INK))
            x += length
            widest = max(widest, x)
    return Block(0, 0, widest + 2 * side, y + metrics.line + 2 * top, tuple(marks))


@lru_cache(maxsize=4)
def key(entries: tuple[tuple[str, Colour], ...], hint: str, width: int, metrics: Metrics) -> Block:
    side, top = metrics.em, metrics.line // 3
    marks, used, height = swatches(entries, MUTED, side, top, width - 2 * side, metrics)
    ending = _SEPARATOR * bool(marks)
    if hint and used + metrics.measure(ending + hint, "body") <= width - 2 * side:
        for text, colour in ((ending, FAINT), (hint, MUTED)):
            marks.append(Text(side + used, top, text, colour))
            used += metrics.measure(text, "body")
    return Block(0, 0, used + 2 * side, max(height, metrics.line) + 2 * top, tuple(marks))


@lru_cache(maxsize=64)
def plate(text: str, colour: Colour, width: int, metrics: Metrics) -> Block:
    """A name on a small dark ground."""
    side, top = metrics.em, metrics.line // 8
    marks, used = heading(text, colour, side, top, width - 2 * side, metrics)
    return Block(0, 0, used + 2 * side, metrics.line + 2 * top, tuple(marks), 0.74)


def notice(text: str, width: int, metrics: Metrics) -> Block:
    side, top = metrics.em, metrics.line // 6
    lines = wrap(text, width - 2 * side, metrics)
    marks = tuple(Text(side, top + row * metrics.line, line) for row, line in enumerate(lines))
    used = max(metrics.measure(line, "body") for line in lines)
    return Block(0, 0, used + 2 * side, len(lines) * metrics.line + 2 * top, marks, OPAQUE)


def card(content: Card, width: int, height: int, metrics: Metrics) -> Block:
    """Where there is too little height, charts shrink, then go, and then the last rows go."""
    side, top = padding(metrics)
    line, room = metrics.line, width - 2 * side
    marks, widest = heading(content.title, content.colour, side, top, room, metrics)
    y, floor = top + line + line // 4 * bool(content.rows), height - top

    names = [shorten(name, room // 2, metrics) for name, _ in content.rows]
    column = max((metrics.measure(name, "body") + 2 * metrics.em for name in names), default=0)
    for name, (_, value) in zip(names, content.rows, strict=True):
        indent = column if name else 0
        for number, text in enumerate(wrap(value, room - indent, metrics) or [""]):
            if y + line > floor:
                break
            if name and not number:
                marks.append(Text(side, y, name, MUTED))
            marks.append(Text(side + indent, y, text))
            widest = max(widest, indent + metrics.measure(text, "body"))
            y += line

    # One gutter for the y axes of all the charts, so that their x axes line up.
    ends = [shorten(text, room // 3, metrics) for chart in content.charts for text in chart.y_ends]
    gutter = max((metrics.measure(text, "body") + metrics.em for text in ends if text), default=0)
    for index, chart in enumerate(content.charts):
        share = (floor - y) // (len(content.charts) - index)
        drawn = _chart(chart, Area(side, y, room, share), gutter, metrics)
        if drawn := drawn or _chart(chart, Area(side, y, room, floor - y), gutter, metrics):
            marks += drawn[0]
            y, widest = drawn[1], room
    return Block(0, 0, widest + 2 * side, y + top, tuple(marks), OPAQUE)


def _chart(
    chart: Chart, area: Area, gutter: int, metrics: Metrics
) -> tuple[list[Mark], int] | None:
    """The marks and the row after them, or None if it cannot be read at this size."""
    x, y, width, height = area
    line, floor = metrics.line, y + height
    y += line // 3
    title = shorten(chart.title, width, metrics)
    marks: list[Mark] = [Text(x, y, title, MUTED)] if title else []
    y += line * bool(title)
    named = [(series.name, series.colour) for series in chart.series if series.name]
    if len(named) > 1:
        spots, _, tall = swatches(named, MUTED, x, y, width, metrics)
        marks += spots
        y += tall + line // 5
    tall = min(line * 4, floor - y - line * any(chart.x_ends))
    if tall < 2 * line or width - gutter < 8 * metrics.em:
        return None
    marks.append(graph(chart, x, y, width - gutter, tall))
    for text, row in zip(chart.y_ends, (y + tall - line, y), strict=True):
        if end := shorten(text, width // 3, metrics):
            marks.append(Text(x + width - gutter + metrics.em, row, end, MUTED))
    y += tall
    if any(chart.x_ends):
        marks += _ends(chart.x_ends, x, y, width - gutter, metrics)
        y += line
    return marks, y


def _ends(ends: tuple[str, str], x: int, y: int, width: int, metrics: Metrics) -> list[Mark]:
    """Where they would crowd, the last omits a date that it repeats, or both lose words."""
    half = (width - 2 * metrics.em) // 2
    first, last = ends
    if max(metrics.measure(printable(end), "body") for end in ends) > half:
        shared = first[: first.rfind(" ") + 1]
        if shared and last.startswith(shared):
            last = shorten(last.removeprefix(shared), half, metrics)
            first = shorten(first, 2 * half - metrics.measure(last, "body"), metrics)
        else:
            first, last = (next(iter(wrap(end, half, metrics)), "") for end in ends)
    return [
        Text(x, y, first, MUTED),
        Text(x + width - metrics.measure(last, "body"), y, last, MUTED),
    ]


@lru_cache(maxsize=2)
def timeline(content: Timeline, width: int, metrics: Metrics) -> Block:
    side, top = padding(metrics)
    line, room = metrics.line, max(1, width - 2 * side)
    marks, _ = heading(content.shown, INK, side, top, room, metrics)
    y, tall = top + line + line // 4, 2 * line
    marks += _track(content, Area(side, y, room, tall), metrics)
    marks += _ends((content.start, content.end), side, y + tall, room, metrics)
    return Block(0, 0, width, y + tall + line + top, tuple(marks), OPAQUE)


@lru_cache(maxsize=2)
def slim_timeline(content: Timeline, width: int, metrics: Metrics) -> Block:
    """Two lines: the moment, between the two ends if they fit, over the track."""
    side, top, line = metrics.em, metrics.line // 4, metrics.line
    room = max(1, width - 2 * side)
    shown = shorten(content.shown, room, metrics, "title")
    spare = (room - metrics.measure(shown, "title")) // 2
    marks: list[Mark] = [Text(side + spare, top, shown, INK, "title")]
    ends = (content.start, content.end)
    if all(metrics.measure(printable(end), "body") + metrics.em <= spare for end in ends):
        marks += _ends(ends, side, top, room, metrics)
    marks += _track(content, Area(side, top + line, room, line), metrics)
    return Block(0, 0, width, 2 * (line + top), tuple(marks), OPAQUE)


def _track(content: Timeline, area: Area, metrics: Metrics) -> list[Mark]:
    # Each value stands for a stretch of time, so it is drawn as a step.
    edges = np.linspace(0, 1, len(content.activity) + 1).repeat(2)[1:-1]
    busy = Series("", edges, np.repeat(content.activity, 2), MUTED, "area")

    def tick(position: float, wide: int, high: int, colour: Colour) -> Box:
        x = round(min(max(position, 0.0), 1.0) * max(0, area.width - wide))
        return Box(area.x + x, area.y + area.height - high, wide, high, colour)

    hair = max(1, metrics.em // 7)
    return [
        graph(Chart("", (busy,)), *area),
        *(tick(gap, hair, metrics.line, _GAP_COLOUR) for gap in content.gaps),
        tick(content.position, max(1, metrics.em // 3), area.height, ACCENT),
    ]


@lru_cache(maxsize=4)
def menu(content: Menu, width: int, height: int, metrics: Metrics) -> tuple[Block, range, int]:
    """The block, the rows that are in sight, and how far down the first of them is."""
    side, top = 2 * metrics.em, padding(metrics)[1]
    line, room = metrics.line, width - 2 * side
    marks, widest = heading(content.title, INK, side, top, room, metrics)
    start = top + line + line // 3
    below = line // 3 + line * bool(content.footer)
    key_height = swatches(content.key, MUTED, 0, 0, room, metrics)[2]
    fitting = max(1, (height - start - below - key_height - top) // line)
    first = max(0, (content.selected or 0) - fitting + 1)
    in_sight = range(first, min(len(content.rows), first + fitting))

    names = [shorten(name, room // 2 if about else room, metrics) for name, about in content.rows]
    column = max((metrics.measure(name, "body") for name in names), default=0) + 2 * metrics.em
    y = start
    for index in in_sight:
        about = shorten(content.rows[index][1], max(0, room - column), metrics)
        if index == content.selected:
            marks.append(Text(side - metrics.em - metrics.em // 2, y, ">", ACCENT))
        marks.append(Text(side, y, names[index], ACCENT if index == content.selected else INK))
        widest = max(widest, metrics.measure(names[index], "body"))
        if about:
            marks.append(Text(side + column, y, about, MUTED))
            widest = max(widest, column + metrics.measure(about, "body"))
        y += line
    spots, wide, _ = swatches(content.key, MUTED, side, y + line // 3, room, metrics)
    y += line // 3 + key_height
    if footer := shorten(content.footer, room, metrics):
        spots.append(Text(side, y, footer, MUTED))
        y += line
    widest = max(widest, wide, metrics.measure(footer, "body"), min(room, 30 * metrics.em))
    return Block(0, 0, widest + 2 * side, y + top, (*marks, *spots), OPAQUE), in_sight, start
