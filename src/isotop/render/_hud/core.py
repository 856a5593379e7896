"""The panel of a drilled core: a row for each layer, newest at the top."""

from functools import lru_cache
from typing import NamedTuple

from isotop._scene import Stratum
from isotop.render._hud.lists import Rows, in_sight
from isotop.render._hud.marks import ACCENT, INK, MUTED, OPAQUE, Block, Box, Metrics, Text
from isotop.render._hud.typeset import heading, padding, shorten

_FOOTER = "Enter: go there; X: cut or close"
_BREAK = (206, 140, 128)


class Core(NamedTuple):
    layers: tuple[Stratum, ...]
    selected: int


@lru_cache(maxsize=2)
def core(content: Core, width: int, height: int, metrics: Metrics) -> Rows:
    """Where lines are finer than a row of text, the core itself is drawn to scale beside them."""
    layers, em, line = content.layers, metrics.em, metrics.line
    side, margin = 2 * em, padding(metrics)[1]
    left = side + (7 * em if line > 1 else 0)
    shares = [f"{it.share:.0%}" if it.share >= 0.005 else "<1%" for it in layers]
    share_at = left + em + max(4 * em, *(metrics.measure(f" {it}", "body") for it in shares))
    when_at, end = share_at + em, width - em
    who_at = when_at + max(metrics.measure(it.when, "body") for it in layers) + em
    heights = [line * (1 + bool(it.beneath)) for it in layers]
    y = first = margin + line + line // 3
    seen = in_sight(heights, content.selected, height - margin - line - line // 3 - y)
    title = "Core: how much, when, whose" + (
        f" (+{len(layers) - len(seen)})" * (len(seen) < len(layers))
    )
    marks, _ = heading(title, INK, side, margin, end - side, metrics)
    places = []
    for index in seen:
        layer, ink = layers[index], ACCENT if index == content.selected else INK
        if index == content.selected:
            marks.append(Text(left - em - em // 2, y, ">", ACCENT))
        marks += [
            Box(left, y + line // 8, em, line - 2 * (line // 8), layer.colour),
            Text(when_at, y, layer.when, ink),
            Text(share_at - metrics.measure(shares[index], "body"), y, shares[index], MUTED),
            Text(who_at, y, shorten(layer.whose, end - who_at, metrics), ink),
        ]
        if layer.beneath:
            words = shorten(f"~ unconformity: {layer.beneath}", end - left, metrics)
            marks.append(Text(left, y + line, words, _BREAK))
        places.append((index, y, line))
        y += heights[index]
    if line > 1:
        y = max(y, min(first + 6 * line, height - margin - 2 * line))
        marks += _to_scale(content, Box(side, first, 4 * em, y - first, INK), max(1, em // 7))
    marks.append(Text(side, y + line // 3, shorten(_FOOTER, end - side, metrics), MUTED))
    texts = (mark for mark in marks if isinstance(mark, Text))
    used = max(text.x + metrics.measure(text.text, text.style) for text in texts) + em
    block = Block(0, 0, used, y + line + line // 3 + margin, tuple(marks), OPAQUE)
    return Rows(block, tuple(places))


def _to_scale(content: Core, area: Box, hair: int) -> list[Box]:
    boxes, lines, down = [], [], 0.0
    for index, layer in enumerate(content.layers):
        top, down = area.y + round(down * area.height), down + layer.share
        tall = max(area.y + round(down * area.height) - top, 1)
        boxes.append(Box(area.x, top, area.width, tall, layer.colour))
        if layer.beneath:
            lines.append(Box(area.x, top + tall - hair, area.width, 2 * hair, (60, 30, 34)))
        if index == content.selected:
            lines.append(Box(area.x + area.width + 2 * hair, top, 3 * hair, tall, ACCENT))
    return boxes + lines
