"""Storm clouds and the curtains of rain under them, as sprites for both renderers."""

from functools import lru_cache

import numpy as np
from PIL import Image

from isotop._numeric.arrays import Array, noise, ramp, uniform
from isotop.render._camera import Projection
from isotop.render._frame import Frame, Sprite
from isotop.render._picking import ground

#: A storm's picture is this many cells across and up. The rain lands at _FOOT of its height.
_CELLS = 64
_FOOT, _BASE, _CROWN = 0.88, 0.36, 0.07
_SMALLEST = 0.25
_POINTS = 256
#: A cloud would fill the view from close by, so it clears between these zooms.
_CLEAR_FROM, _CLEAR_AT = 1.8, 3.2
_OPACITY_STEPS = 8
_SUNLIT, _SHADED, _RAIN = (255, 206, 168), (66, 64, 100), (196, 212, 244)


def clouds(frame: Frame, view: Projection) -> list[Sprite]:
    if not frame.storms or view.eye:  # a vista's are part of its sky
        return []
    clearness = float(ramp(_CLEAR_AT, _CLEAR_FROM, np.array(frame.camera.zoom)))
    # From above, a cloud would only hide what it rains on.
    clearness *= float(ramp(0.3, 0.6, np.array(view.cos_pitch)))
    sprites = []
    for x, y, strength in frame.storms:
        if opacity := round(clearness * _OPACITY_STEPS):
            column, row = view.to_screen(x, y, ground(frame.surface.heights, x, y))
            whole = _CELLS * view.scale
            # Near the top of the picture it is smaller, so that it is not cut off.
            fitting = max(row / (_FOOT - _CROWN), whole * _SMALLEST)
            side = max(int(min(whole * (0.6 + 0.4 * strength) + 4, fitting) / 8) * 8, 8)
            pixels = _sized(side, opacity, frame.surface.aspect.sun_on_right)
            sprites.append(Sprite(pixels, round(column - side / 2), round(row - side * _FOOT)))
    return sorted(sprites, key=lambda sprite: sprite.y + len(sprite.pixels) * _FOOT)


@lru_cache(maxsize=6)
def _sized(side: int, opacity: int, mirrored: bool) -> Array:
    pixels = np.array(_storm().resize((side, side), Image.Resampling.BILINEAR))
    pixels[..., 3] = pixels[..., 3] * (opacity / _OPACITY_STEPS)
    return np.ascontiguousarray(pixels[:, ::-1] if mirrored else pixels)


@lru_cache(maxsize=1)
def _storm() -> Image.Image:
    """A heap of billows, lit from the left, over streaks that fade towards the ground."""
    down, across = np.mgrid[0 : 1 : _POINTS * 1j, -0.5 : 0.5 : _POINTS * 1j].astype(np.float32)
    wisps = noise(101, 40, 5, rough=0.7)
    x, y = across + 0.004 * wisps, down + 0.004 * wisps.T
    depth, light, cover = np.full_like(down, -1), np.zeros_like(down), np.zeros_like(down)
    for aside, rise, bulk, near in uniform(102, 4 * 70).reshape(-1, 4).tolist():
        middle = 0.76 * (aside - 0.5)
        tallness = 1 - (2 * aside - 1) ** 2
        radius = 0.028 + 0.05 * bulk * (0.3 + tallness)
        level = _BASE - 0.015 - 0.19 * rise * tallness**2
        part = _around(level, radius), _around(middle + 0.5, radius)
        east, south = (x[part] - middle) / radius, (y[part] - level) / radius
        inside = 1 - east * east - south * south
        bulge = np.sqrt(np.maximum(inside, 0))
        front = 0.1 * near * tallness - 0.05 * rise + radius * bulge
        share = ramp(-0.012, 0.012, front - depth[part]) * ramp(0, 0.35, inside)
        light[part] += (0.25 - 0.5 * east - 0.45 * south + 0.1 * bulge - light[part]) * share
        depth[part] = np.where(inside > 0, np.maximum(depth[part], front), depth[part])
        cover[part] = np.maximum(cover[part], ramp(0, 0.5, inside))
    cover *= 0.93 * ramp(_BASE + 0.05, _BASE + 0.005, y)
    light = np.clip(0.6 * light + 2.6 * (_BASE - y) - 0.4 * x - 0.04, 0, 1)[..., None]
    cloud = np.array(_SHADED) + np.subtract(_SUNLIT, _SHADED) * light

    slanted = across + 0.08 * (down - _FOOT)
    streaks = np.interp(slanted, np.linspace(-0.6, 0.6, 130), uniform(103, 130))
    curtain = (0.2 + 0.42 * streaks**2) * ramp(0.36, 0.16, np.abs(slanted + 0.02))
    curtain *= ramp(_BASE - 0.04, _BASE, down) * ramp(1.0, _BASE + 0.1, down + 0.1 * streaks)
    alpha = cover + curtain * (1 - cover)
    colour = _RAIN + (cloud - _RAIN) * (cover / (alpha + 1e-6))[..., None]
    return Image.fromarray(np.dstack([colour, alpha * 255]).astype(np.uint8))


def _around(middle: float, radius: float) -> slice:
    """The points that a billow can reach along one axis, wisps included."""
    reach = radius + 0.02
    return slice(max(int((middle - reach) * _POINTS), 0), int((middle + reach) * _POINTS) + 1)
