"""The legend, key, plates, notices and cards, each as a block at the origin."""

from functools import lru_cache

from isotop._scene import Card, Colour
from isotop.render._hud.charts import chart
from isotop.render._hud.marks import FAINT, INK, MUTED, OPAQUE, Block, Mark, Metrics, Text
from isotop.render._hud.typeset import Area, heading, padding, shorten, swatches, wrap

_SEPARATOR = " | "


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
def brief_legend(phrases: tuple[str, ...], hint: str, width: int, metrics: Metrics) -> Block:
    """At most two lines. Warnings come last, so phrases go from the second on."""
    most = 2 * metrics.line + 2 * (metrics.line // 3)
    for left_out in range(len(phrases)):
        block = legend((phrases[0], *phrases[1 + left_out :], hint), width, metrics)
        if block.height <= most:
            if left_out == len(phrases) - 1 > 0:  # the last is too long to be whole
                break
            return block
    room = width - 2 * metrics.em
    return legend((shorten(phrases[-1], room, metrics), hint), width, metrics)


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
    used = max((metrics.measure(line, "body") for line in lines), default=0)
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
    ends = [shorten(text, room // 3, metrics) for each in content.charts for text in each.y_ends]
    gutter = max((metrics.measure(text, "body") + metrics.em for text in ends if text), default=0)
    for index, each in enumerate(content.charts):
        share = (floor - y) // (len(content.charts) - index)
        drawn = chart(each, Area(side, y, room, share), gutter, metrics)
        if drawn := drawn or chart(each, Area(side, y, room, floor - y), gutter, metrics):
            marks += drawn[0]
            y, widest = drawn[1], room
    return Block(0, 0, widest + 2 * side, y + top, tuple(marks), OPAQUE)
