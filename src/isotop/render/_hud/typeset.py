"""Fitting words and blocks into the room there is."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from isotop._base.text import printable
from isotop._scene import Colour
from isotop.render._hud.marks import INK, Block, Dot, Mark, Metrics, Style, Text

_ELLIPSIS = "..."
#: No line is longer, so longer text need not be measured.
_LONGEST_LINE = 400


class Area(NamedTuple):
    x: int
    y: int
    width: int
    height: int


def overlap(one: Area | Block, other: Area | Block) -> bool:
    across = one.x < other.x + other.width and other.x < one.x + one.width
    return across and one.y < other.y + other.height and other.y < one.y + one.height


def clear_of(area: Area | Block, taken: Iterable[Area | Block]) -> bool:
    return not any(overlap(area, other) for other in taken)


def inside(area: Area | Block, metrics: Metrics) -> bool:
    across, down = metrics.width - area.width, metrics.height - area.height
    return 0 <= area.x <= across and 0 <= area.y <= down and area.width > 0 and area.height > 0


def padding(metrics: Metrics) -> tuple[int, int]:
    """Between a panel's edge and its contents: nothing above or below in a terminal."""
    return metrics.em * 3 // 2, metrics.line // 2


def shown(text: str) -> str:
    return printable(text) if text.strip(" ") else text


def shorten(text: str, room: int, metrics: Metrics, style: Style = "body") -> str:
    text = shown(text)[:_LONGEST_LINE]
    if metrics.measure(text, style) <= room:
        return text
    ending = _ELLIPSIS if room > 2 * metrics.measure(_ELLIPSIS, style) else ""
    return text[: _fitting(text, room - metrics.measure(ending, style), metrics, style)] + ending


def wrap(text: str, room: int, metrics: Metrics) -> list[str]:
    """Lines that lose nothing, broken at a space or a slash where there is one."""
    text, lines = shown(text), []
    while text:
        count = max(1, _fitting(text[:_LONGEST_LINE], room, metrics, "body"))
        if count < len(text):
            gap = max(text.rfind(" ", 0, count + 1), text.rfind("/", 0, count) + 1)
            count = gap if gap > 1 else count
        lines.append(text[:count])
        text = text[count:].lstrip(" ")
    return lines


def _fitting(text: str, room: int, metrics: Metrics, style: Style) -> int:
    """How many of the first characters fit."""
    if metrics.measure(text, style) <= room:
        return len(text)
    counts = range(1, len(text))
    return bisect_right(counts, room, key=lambda count: metrics.measure(text[:count], style))


def heading(
    text: str, colour: Colour, x: int, y: int, room: int, metrics: Metrics
) -> tuple[list[Mark], int]:
    """A title, after a spot of its colour if it has one, and the width they take."""
    marks: list[Mark] = []
    indent = 0
    if colour != INK and room > 6 * metrics.em:
        marks.append(Dot(x, y, colour))
        indent = max(2, metrics.em * 7 // 4)
    text = shorten(text, room - indent, metrics, "title")
    marks.append(Text(x + indent, y, text, INK, "title"))
    return marks, indent + metrics.measure(text, "title")


def swatches(
    entries: Iterable[tuple[str, Colour]], ink: Colour, x: int, y: int, room: int, metrics: Metrics
) -> tuple[list[Mark], int, int]:
    """Named colours, flowed into lines, and the width and height they take."""
    marks: list[Mark] = []
    indent = max(2, metrics.em * 7 // 4)
    across = down = widest = 0
    for name, colour in entries:
        text = shorten(name, room - indent, metrics)
        width = indent + metrics.measure(text, "body")
        if across and across + width > room:
            across, down = 0, down + metrics.line
        marks += [Dot(x + across, y + down, colour), Text(x + across + indent, y + down, text, ink)]
        widest = max(widest, across + width)
        across += width + 2 * metrics.em
    return marks, widest, down + metrics.line if marks else 0
