"""Charts with their words: axes, and the timeline."""

import itertools
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from isotop._base.text import printable
from isotop._scene import Chart, Colour, Series, Timeline
from isotop.render._hud.graphs import graph
from isotop.render._hud.marks import (
    ACCENT,
    FAINT,
    INK,
    MUTED,
    OPAQUE,
    Block,
    Box,
    Mark,
    Metrics,
    Text,
)
from isotop.render._hud.typeset import Area, heading, padding, shorten, swatches, wrap

_GAP_COLOUR = (236, 96, 96)
_STRAIN_COLOUR = (250, 226, 184)
_OTHERS_COLOUR = (128, 116, 134)


def bars(values: Sequence[float], colour: Colour) -> Series:
    return Series("", np.arange(len(values)) + 0.5, np.array(values, float), colour, "bars")


def chart(
    content: Chart, area: Area, gutter: int, metrics: Metrics
) -> tuple[list[Mark], int] | None:
    """The marks and the row after them, or None if it cannot be read at this size."""
    x, y, width, height = area
    line, floor = metrics.line, y + height
    y += line // 3
    title = shorten(content.title, width, metrics)
    marks: list[Mark] = [Text(x, y, title, MUTED)] if title else []
    y += line * bool(title)
    named = [(series.name, series.colour) for series in content.series if series.name]
    pictured = content.image is not None
    if len(named) > 1 or pictured:
        spots, _, tall = swatches(named, MUTED, x, y, width, metrics)
        marks += spots
        y += tall + line // 5
    tall = min(line * (9 if pictured else 4), floor - y - line * any(content.x_ends))
    if tall < 2 * line or width - gutter < 8 * metrics.em:
        return None
    marks.append(graph(content, x, y, width - gutter, tall))
    for text, row in zip(content.y_ends, (y + tall - line, y), strict=True):
        if end := shorten(text, width // 3, metrics):
            marks.append(Text(x + width - gutter + metrics.em, row, end, MUTED))
    y += tall
    if any(content.x_ends):
        marks += _axis(content.ticks, content.x_ends, Area(x, y, width - gutter, line), metrics)
        y += line
    return marks, y


@lru_cache(maxsize=2)
def timeline(content: Timeline, width: int, rows: int, metrics: Metrics) -> Block:
    """The moment and the leaders' names, over the load `rows` lines high, over the scale."""
    side, top = padding(metrics)
    line, room = metrics.line, max(1, width - 2 * side)
    marks, _ = heading(content.shown, INK, side, top, room, metrics)
    # The names must not move as the moment changes.
    taken = max(metrics.measure(each, "title") for each in (printable(content.shown), "0" * 16))
    marks += _names(content, Area(side + taken, top, room - taken, line), metrics)
    track = Area(side, top + line + line // 4, room, rows * line)
    marks += _track(content, track, metrics)
    scale = track._replace(y=track.y + track.height, height=line)
    marks += _axis(content.ticks, (content.start, content.end), scale, metrics)
    return Block(0, 0, width, scale.y + line + top, tuple(marks), OPAQUE)


def _names(content: Timeline, area: Area, metrics: Metrics) -> list[Mark]:
    """As many as fit in one line, that time's leader first, and the height of the track."""
    top = f"top {content.top}" if content.top else ""
    wide = metrics.measure(top, "body")
    if not top or wide + 2 * metrics.em > area.width:
        return []
    marks: list[Mark] = [Text(area.x + area.width - wide, area.y, top, MUTED)]
    x, room = area.x + 2 * metrics.em, area.width - wide - 4 * metrics.em
    widest = max(min(24 * metrics.em, room - 4 * metrics.em), metrics.em)
    layers = list(content.layers)
    if layers and (bins := len(layers[0].values)):
        shown = min(max(int(content.position * bins), 0), bins - 1)
        layers.insert(0, layers.pop(int(np.argmax([layer.values[shown] for layer in layers]))))
    for count in range(len(layers), 0, -1):
        names = [(shorten(layer.name, widest, metrics), layer.colour) for layer in layers[:count]]
        # One name is worth more than the key to the marks.
        names += [("strain", _STRAIN_COLOUR)] * (count > 1 and any(content.strained))
        spots, _, height = swatches(names, MUTED, x, area.y, room, metrics)
        if height == metrics.line and room >= 12 * metrics.em:
            return marks + spots
    return marks


def _track(content: Timeline, area: Area, metrics: Metrics) -> list[Mark]:
    named = np.sum([layer.values for layer in content.layers], axis=0)
    rest = np.maximum(np.array(content.activity) - named, 0)
    stack = [bars(layer.values, layer.colour) for layer in content.layers]
    load = Chart("", (*stack, bars(rest.tolist(), _OTHERS_COLOUR)), readings=content.readings)

    def tick(position: float, wide: int, high: int, colour: Colour) -> Box:
        x = min(max(int(position * area.width - wide // 2), 0), max(area.width - wide, 0))
        return Box(area.x + x, area.y + area.height - high, wide, high, colour)

    hair = max(1, metrics.em // 7)
    gaps = [tick(gap, hair, metrics.line, _GAP_COLOUR) for gap in content.gaps]
    colour = INK if hair < metrics.em else ACCENT
    cursor = tick(content.position, max(1, metrics.em // 4), area.height, colour)
    chosen = [tick(end, cursor.width, area.height, ACCENT) for end in content.chosen or ()]
    if chosen:
        left, right = chosen
        chosen.append(Box(left.x, area.y, right.x - left.x + right.width, cursor.width, ACCENT))
    return [
        graph(load, *area),
        *_strain_marks(content.strained, area, metrics),
        *gaps,
        *chosen,
        cursor,
    ]


def _strain_marks(strained: Sequence[bool], area: Area, metrics: Metrics) -> list[Box]:
    """A bar along the top of each strained stretch."""
    marks, done, thick = [], 0, max(1, metrics.line // 4)
    for is_strained, bins in itertools.groupby(strained):
        left, done = done * area.width // len(strained), done + len(list(bins))
        if is_strained:
            wide = min(max(done * area.width // len(strained) - left, thick), area.width - left)
            marks.append(Box(area.x + left, area.y, wide, thick, _STRAIN_COLOUR))
    return marks


def _axis(
    ticks: Sequence[tuple[float, str]], ends: tuple[str, str], area: Area, metrics: Metrics
) -> list[Mark]:
    """Every so many of the ticks, as far as their words have room; or else the two ends."""
    widest = max((metrics.measure(text, "body") for _, text in ticks), default=0)
    apart = (ticks[1][0] - ticks[0][0]) * area.width if len(ticks) > 1 else 0
    if apart <= 0:
        return _ends(ends, area, metrics)
    marks: list[Mark] = []
    for position, text in ticks[:: int((widest + 2 * metrics.em) / apart) + 1]:
        x = area.x + int(position * area.width)
        # In a terminal the words' first column is the mark.
        indent = metrics.em // 2
        if x + indent + metrics.measure(text, "body") <= area.x + area.width:
            marks.append(Text(x + indent, area.y, text, MUTED))
            if indent:
                marks.append(Box(x, area.y, max(1, metrics.em // 7), area.height * 2 // 3, FAINT))
    return marks or _ends(ends, area, metrics)


def _ends(ends: tuple[str, str], area: Area, metrics: Metrics) -> list[Mark]:
    """Where they would crowd, the last omits a date that it repeats, or both lose words."""
    x, y, width, _ = area
    half = (width - 2 * metrics.em) // 2
    first, last = ends
    if max(metrics.measure(printable(end), "body") for end in ends) > half:
        shared = first[: first.rfind(" ") + 1]
        if shared and last.startswith(shared):
            last = shorten(last.removeprefix(shared), half, metrics)
            first = shorten(first, 2 * half - metrics.measure(last, "body"), metrics)
        else:
            first, last = (next(iter(wrap(end, half, metrics)), "") for end in ends)
    right = x + width - metrics.measure(last, "body")
    return [Text(x, y, first, MUTED), Text(right, y, last, MUTED)]
