"""Picks out part of a lit surface: the rest sinks into dusk."""

import numpy as np

from isotop._numeric import simd
from isotop._numeric.arrays import Array
from isotop._numeric.grids import bilinear, upsample
from isotop._numeric.jit import kernel, smoothstep
from isotop._scene import SPAN, Spotlight
from isotop.render._frame import Surface
from isotop.render._photo.film import PictureRows, at_depth
from isotop.render._photo.rays import NOTHING

#: What multiplies the paint outside the light and in it. The fourth byte is the dip, and stays.
_DUSK = np.array([0.54, 0.55, 0.66, 1.0] * 2, np.float32)
_LIT = np.array([1.04, 1.04, 1.0, 1.0] * 2, np.float32)
#: Added to shadows in the light, in proportion to the paint that is there.
_FILL = np.array([0.75, 0.68, 0.45, 0.0] * 2, np.float32)
_WHITENESS = 0.55


def spotlit(surface: Surface, spotlight: Spotlight) -> Surface:
    detail = (len(surface.heights) - 1) // SPAN
    ink = _ink(spotlight)
    paint = np.empty_like(surface.paint)
    area, line = (upsample(grid, detail).ravel() for grid in (spotlight.area, spotlight.line))
    _relight(surface.paint.ravel(), area, line, ink, paint.ravel())
    return Surface(surface.heights, paint, surface.strata, surface.aspect)


def spotlight_photo(rows: PictureRows, spotlight: Spotlight) -> None:
    """The same for some rows of a resting picture, in place."""
    grids = (spotlight.area, spotlight.line)
    area, line = (np.ascontiguousarray(grid, np.float32) for grid in grids)
    _relight_pixels(rows, area, line, _ink(spotlight))


def _ink(spotlight: Spotlight) -> Array:
    colour = np.array(spotlight.colour) * (1 - _WHITENESS) + 255 * _WHITENESS
    return np.array([0, 0, 0, 0, *colour, 0], np.float32)


@kernel
def _relight_pixels(rows: PictureRows, area: Array, line: Array, ink: Array) -> None:
    picture, depths, top, bottom, axes, view = rows
    right, down, eye = simd.load(axes, 0, 4), simd.load(axes, 4, 4), simd.load(axes, 8, 4)
    dusk, lit, fill = simd.load(_DUSK, 0, 4), simd.load(_LIT, 0, 4), simd.load(_FILL, 0, 4)
    width, pixel = depths.shape[1], 1.0 / view[0]
    for row in range(top, bottom):
        for column in range(width):
            point = (right * (column + 0.5 - view[1]) + down * (row + 0.5 - view[2])) * pixel
            point = at_depth(view, point, eye, depths[row, column])
            x, y, at = simd.lane(point, 0), simd.lane(point, 1), (row * width + column) * 4
            on_block = 0.01 < x < SPAN - 0.01 and 0.01 < y < SPAN - 0.01
            if len(view) > 7 and not on_block:  # a vista's country and sky
                simd.store(picture, at, simd.load(picture, at, 4) * dusk)
            elif depths[row, column] > NOTHING and on_block:
                colour = simd.load(picture, at, 4)
                shade = smoothstep(190.0, 70.0, simd.lane(colour, 0))
                colour = colour * (dusk + (lit + fill * shade - dusk) * bilinear(area, x, y))
                inked = 0.85 * smoothstep(0.25, 0.6, bilinear(line, x, y))
                simd.store(picture, at, colour + (simd.load(ink, 4, 4) - colour) * inked)


@kernel
def _relight(plain: Array, area: Array, line: Array, ink: Array, paint: Array) -> None:
    """`area` and `line` run from 0 to 1 for each point; `ink` is the paint of a line."""
    dusk, lit, inked = simd.load(_DUSK, 0, 8), simd.load(_LIT, 0, 8), simd.load(ink, 0, 8)
    fill = simd.load(_FILL, 0, 8)
    for point in range(len(area)):
        colour = simd.load(plain, point * 8, 8)
        shade = smoothstep(140.0, 50.0, simd.lane(colour, 1) + simd.lane(colour, 5))
        colour = colour * (dusk + (lit + fill * shade - dusk) * area[point])
        colour = colour + (inked - colour) * (0.85 * smoothstep(0.15, 0.55, line[point]))
        simd.store(paint, point * 8, colour)
        paint[point * 8 + 3] = plain[point * 8 + 3]
