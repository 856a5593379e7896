"""Dust in the air while the machine is strained, as a sprite for both renderers."""

from functools import lru_cache

import numpy as np
from PIL import Image

from isotop._base.units import SIZE
from isotop._numeric.arrays import Array, noise, ramp
from isotop.render._frame import Frame, Sprite

_POINTS = SIZE
_SUNLIT, _SHADED = (238, 184, 118), (150, 98, 66)


def dust(frame: Frame) -> list[Sprite]:
    if not frame.dust:
        return []
    sun_on_right = frame.surface.aspect.sun_on_right
    return [Sprite(_veil(frame.width, frame.height, frame.dust, sun_on_right), 0, 0)]


@lru_cache(maxsize=1)
def _veil(width: int, height: int, thickness: float, sun_on_right: bool) -> Array:
    """Banks that the wind has drawn out, lit from the sun's side. The land shows through all."""
    down, across = np.mgrid[0 : 1 : _POINTS * 1j, 0 : 1 : _POINTS * 1j].astype(np.float32)
    # A narrow strip of noise is stretched across the picture, and sheared and bent on the way.
    rows = 0.72 * down + 0.14 * across + 0.07 + 0.018 * noise(111, 160, 60)
    places = (np.clip(rows, 0, 1) * (_POINTS - 1), across * (_POINTS - 1) / 4)
    banks = _between(noise(112, 64, 5, rough=0.5), *places)
    billows = noise(113, 80, 6, rough=0.5)
    density = ramp(-1.6, 1.8, banks + 0.45 * billows)
    low = 0.45 + 0.55 * ramp(0.0, 0.55, down)
    alpha = thickness * low * (0.14 + 0.52 * density)
    sunward = across if sun_on_right else 1 - across
    light = np.clip(0.2 + 0.4 * density + 0.4 * sunward - 0.25 * down, 0, 1)[..., None]
    colour = _SHADED + np.subtract(_SUNLIT, _SHADED) * light
    small = Image.fromarray(np.dstack([colour, alpha * 255]).astype(np.uint8))
    bands = [band.resize((width, height), Image.Resampling.BICUBIC) for band in small.split()]
    return np.array(Image.merge("RGBA", bands))


def _between(grid: Array, rows: Array, columns: Array) -> Array:
    """Bilinear."""
    top, left = (np.minimum(each.astype(int), len(grid) - 2) for each in (rows, columns))
    south, east = rows - top, columns - left
    upper, lower = (
        grid[at, left] * (1 - east) + grid[at, left + 1] * east for at in (top, top + 1)
    )
    blended: Array = upper + (lower - upper) * south
    return blended
