"""The dusk sky behind the block."""

from functools import lru_cache

import numpy as np
from PIL import Image

from isotop._numeric.arrays import Array, uniform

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
_AFTERGLOW = (120, 84, 22)
_DITHER = 64


@lru_cache(maxsize=2)
def sky(width: int, height: int, sun_on_right: bool = False) -> Array:
    """uint8 RGBA. Callers share it and must not write to it."""
    down, across = np.mgrid[0:1:72j, 0:1:48j]
    across = 1 - across if sun_on_right else across
    glow = np.exp(-np.square((across + 0.05) / 0.42) - np.square((down - 0.47) / 0.15))
    positions, colours = zip(*_STOPS, strict=True)
    # Noise of under one level hides the banding of so slow a gradient.
    tile = uniform(71, _DITHER**2).reshape(_DITHER, _DITHER).astype(np.float32)
    dither = np.tile(tile, (height // _DITHER + 1, width // _DITHER + 1))[:height, :width]
    picture = np.full((height, width, 4), 255, np.uint8)
    for channel in range(3):
        stops = np.array(colours)[:, channel]
        column = (
            sum(np.interp(down + shift, positions, stops) for shift in np.linspace(-0.06, 0.06, 9))
            / 9
        )
        coarse = np.minimum(column * (1.04 - 0.42 * across) + glow * _AFTERGLOW[channel], 250)
        smooth = Image.fromarray(coarse.astype(np.float32)).resize(
            (width, height), Image.Resampling.BICUBIC
        )
        picture[..., channel] = np.asarray(smooth) + dither
    return picture
