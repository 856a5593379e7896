"""A layout as sprites. They are cached by content, so a moving camera draws no text again."""

import itertools
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from isotop._numeric.arrays import Array
from isotop._scene import Colour
from isotop.render._frame import Sprite
from isotop.render._hud.fonts import Lettering
from isotop.render._hud.graphs import draw_graph
from isotop.render._hud.marks import INK, PANEL, Block, Box, Dot, Graph, Layout, Mark, Text

_OVERSAMPLING = 4
#: A sprite's pixels are kept while they are in use, and for a few frames more.
_KEPT = 48


def sprites(layout: Layout, lettering: Lettering) -> tuple[Sprite, ...]:
    drawn = []
    for x, y, end, colour in layout.leaders:
        stem, spot = _stem(abs(end - y) + 1, lettering.hair), _spot(colour, lettering.size)
        drawn.append(Sprite(stem, x - stem.shape[1] // 2, min(y, end)))
        drawn.append(Sprite(spot, x - len(spot) // 2, y - len(spot) // 2))
    for block in layout.blocks:
        drawn.append(Sprite(_block(block._replace(x=0, y=0), lettering), block.x, block.y))
    return tuple(drawn)


@lru_cache(maxsize=_KEPT)
def _block(block: Block, lettering: Lettering) -> Array:
    canvas = Image.new("RGBA", (block.width, block.height))
    if block.backing:
        backing = _rounded(block.width, block.height, max(1, lettering.size // 4))
        _lay(canvas, backing, PANEL, 0, 0, block.backing)
    for mark in block.marks:
        _draw(canvas, mark, lettering)
    return np.array(canvas)


def _draw(canvas: Image.Image, mark: Mark, lettering: Lettering) -> None:
    if isinstance(mark, Text):
        _lay(canvas, lettering.mask(mark.text, mark.style), mark.colour, mark.x, mark.y)
    elif isinstance(mark, Dot):
        across = lettering.em
        _lay(canvas, _disc(across), mark.colour, mark.x, mark.y + (lettering.line - across) // 2)
    elif isinstance(mark, Box):
        _lay(canvas, Image.new("L", (mark.width, mark.height), 255), mark.colour, mark.x, mark.y)
    elif isinstance(mark, Graph):
        canvas.alpha_composite(_graph(mark, lettering.hair), (mark.x, mark.y))


_graph = lru_cache(maxsize=32)(draw_graph)


def _lay(
    canvas: Image.Image, mask: Image.Image, colour: Colour, x: int, y: int, opacity: float = 1.0
) -> None:
    layer = Image.new("RGBA", mask.size, colour)
    layer.putalpha(mask if opacity == 1 else mask.point(lambda value: round(value * opacity)))
    canvas.alpha_composite(layer, (x, y))


@lru_cache(maxsize=16)
def _disc(diameter: int) -> Image.Image:
    large = Image.new("L", (diameter * _OVERSAMPLING,) * 2)
    ImageDraw.Draw(large).ellipse((0, 0, large.width - 1, large.height - 1), 255)
    return large.reduce(_OVERSAMPLING)


def _rounded(width: int, height: int, radius: int) -> Image.Image:
    mask, disc = Image.new("L", (width, height), 255), _disc(2 * radius)
    for right, low in itertools.product((0, 1), repeat=2):
        corner = disc.crop((right * radius, low * radius, (right + 1) * radius, (low + 1) * radius))
        mask.paste(corner, (right * (width - radius), low * (height - radius)))
    return mask


@lru_cache(maxsize=_KEPT)
def _stem(length: int, hair: int) -> Array:
    """A pale line between dark edges, to show on sunlit rock and in shadow alike."""
    pixels = np.full((length, hair + 2, 4), (*PANEL, 70), np.uint8)
    pixels[:, 1:-1] = (*INK, 235)
    return pixels


@lru_cache(maxsize=_KEPT)
def _spot(colour: Colour, size: int) -> Array:
    rim = max(1, round(size / 12))
    inner = round(size * 0.2) * 2 + max(1, round(size / 14)) % 2
    canvas = Image.new("RGBA", (inner + 2 * rim,) * 2)
    _lay(canvas, _disc(canvas.width), PANEL, 0, 0, 0.7)
    _lay(canvas, _disc(inner), colour, rim, rim)
    return np.array(canvas)
