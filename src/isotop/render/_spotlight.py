"""Picks out part of a lit surface: the rest sinks into dusk."""

import numpy as np

from isotop._numeric import simd
from isotop._numeric.arrays import Array
from isotop._numeric.grids import upsample
from isotop._numeric.jit import kernel, smoothstep
from isotop._scene import SPAN, Spotlight
from isotop.render._frame import Surface

#: What multiplies the paint outside the light and in it. The fourth byte is the dip, and stays.
_DUSK = np.array([0.54, 0.55, 0.66, 1.0] * 2, np.float32)
_LIT = np.array([1.04, 1.04, 1.0, 1.0] * 2, np.float32)
#: Added to shadows in the light, in proportion to the paint that is there.
_FILL = np.array([0.75, 0.68, 0.45, 0.0] * 2, np.float32)
_WHITENESS = 0.55


def spotlit(surface: Surface, spotlight: Spotlight) -> Surface:
    detail = (len(surface.heights) - 1) // SPAN
    colour = np.array(spotlight.colour) * (1 - _WHITENESS) + 255 * _WHITENESS
    ink = np.array([0, 0, 0, 0, *colour, 0], np.float32)
    paint = np.empty_like(surface.paint)
    area, line = (upsample(grid, detail).ravel() for grid in (spotlight.area, spotlight.line))
    _relight(surface.paint.ravel(), area, line, ink, paint.ravel())
    return Surface(surface.heights, paint, surface.strata, surface.aspect)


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
