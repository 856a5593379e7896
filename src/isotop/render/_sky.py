"""The sky behind the block."""

from functools import lru_cache

import numpy as np
from PIL import Image

from isotop._numeric import simd
from isotop._numeric.arrays import Array, uniform
from isotop._numeric.jit import kernel
from isotop._scene import Aspect

#: Colours from the top of the picture to the bottom.
_STOPS = (
    (0.00, (17, 22, 52)),
    (0.16, (36, 38, 82)),
    (0.32, (82, 62, 108)),
    (0.44, (146, 88, 110)),
    (0.51, (150, 92, 98)),
    (0.60, (78, 52, 78)),
    (0.78, (34, 27, 50)),
    (1.00, (16, 14, 29)),
)
#: The same stops by day and by night.
_DAY = (
    (44, 88, 160), (66, 116, 184), (112, 156, 206), (168, 194, 220),
    (186, 202, 218), (130, 152, 184), (74, 94, 130), (44, 56, 86),
)  # fmt: skip
_NIGHT = (
    (4, 7, 20), (8, 13, 32), (15, 24, 52), (26, 38, 70),
    (28, 40, 70), (17, 24, 48), (9, 12, 28), (5, 6, 16),
)  # fmt: skip
_AFTERGLOW = (120, 84, 22)
_ROWS, _DITHER = 144, 64


def backdrop(width: int, height: int, aspect: Aspect) -> Array:
    if not aspect.sun:
        return sky(width, height, aspect.sun_on_right)
    day = np.interp(aspect.sun.elevation, (-10, -1, 6, 22), (-1, 0, 0, 1))
    return sky(width, height, aspect.sun.bearing > 0, float(day))


@lru_cache(maxsize=2)
def sky(width: int, height: int, sun_on_right: bool = False, day: float = 0.0) -> Array:
    """uint8 RGBA, which callers share and must not write to. `day` is -1 at night, 0 at dusk."""
    down, across = np.mgrid[0 : 1 : _ROWS * 1j, 0:1:48j]
    across = 1 - across if sun_on_right else across
    glow = np.exp(-np.square((across + 0.05) / 0.42) - np.square((down - 0.47) / 0.15))
    positions, dusk = zip(*_STOPS, strict=True)
    colours = dusk + np.subtract(_DAY if day > 0 else _NIGHT, dusk) * abs(day)
    glow *= 1 - abs(day)
    shifted = down[:, :1] + np.linspace(-0.06, 0.06, 9)
    rows = np.full((_ROWS, width, 4), 255, np.float32)
    for channel, stops in enumerate(np.transpose(colours)):
        column = np.interp(shifted, positions, stops).mean(1, keepdims=True)
        coarse = np.minimum(column * (1.04 - 0.42 * across) + glow * _AFTERGLOW[channel], 250)
        picture = Image.fromarray(coarse.astype(np.float32))
        rows[..., channel] = np.asarray(picture.resize((width, _ROWS), Image.Resampling.BICUBIC))
    # Noise of under one level hides the banding of so slow a gradient.
    dither = (uniform(71, _DITHER**2) - 0.5).reshape(_DITHER, _DITHER).astype(np.float32)
    pixels = np.empty((height, width, 4), np.uint8)
    _stretch(rows, dither, pixels)
    return pixels


@kernel
def _stretch(rows: Array, dither: Array, pixels: Array) -> None:
    height, width, _ = pixels.shape
    for y in range(height):
        level = (y + 0.5) / height * (_ROWS - 1)
        for x in range(width):
            above = simd.load(rows, 4 * (int(level) * width + x), 4)
            below = simd.load(rows, 4 * ((int(level) + 1) * width + x), 4)
            colour = above + (below - above) * (level - int(level))
            simd.store(pixels, 4 * (y * width + x), colour + dither[y % _DITHER, x % _DITHER])
