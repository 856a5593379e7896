"""The colours of a clear sky, from the scattering of light in the Earth's air.

The model is that of Hillaire, "A Scalable and Production Ready Sky and Atmosphere Rendering
Technique" (2020), with a plain estimate for light that is scattered more than once.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from isotop._numeric.arrays import Array, ramp, uniform
from isotop._scene import Aspect
from isotop.render._daylight import NIGHTFALL, colour_at, lamps, light_elevation

# Lengths are in kilometres, and coefficients are for red, green and blue at sea level.
_EARTH, _AIR, _STANDING = 6360.0, 70.0, 1.6
_RAYLEIGH = np.array([5.8e-3, 13.56e-3, 33.1e-3])
_OZONE = np.array([1.3e-3, 1.88e-3, 0.085e-3])
_MIE, _FORWARDNESS = 9e-3, 0.72
#: What is added at the horizon, from night to day.
_PALLORS = ((0.3, 0.5, 0.9), (1.3, 0.7, 0.7), (1.7, 1.15, 0.95), (0.5, 0.55, 0.65))
_NIGHT_VISION = (0.55, 0.8, 1.6)
_ROWS, _COLUMNS, _STEPS = 40, 32, 20
#: By the sun's elevation: the sky's mean brightness, and the colours of cloud in light and shade.
_HOURS = (
    (-10, 0.04, (112, 126, 158), (30, 39, 64)),
    (-6, 0.07, (110, 84, 112), (40, 44, 76)),
    (-2, 0.26, (255, 142, 124), (86, 76, 112)),
    (2, 0.46, (306, 204, 150), (112, 98, 128)),
    (11, 0.66, (288, 244, 204), (132, 128, 152)),
    (40, 0.5, (268, 264, 258), (150, 162, 188)),
)


class Heavens(NamedTuple):
    #: Rows go up by the root of the sine of elevation, and columns from the light by the sine of
    #: half the angle round the horizon.
    clear: Array
    stars: Array
    #: The direction to the sun, even if it has set, or to the moon.
    light: tuple[float, ...]
    lit_cloud: tuple[float, ...]
    shaded_cloud: tuple[float, ...]


@lru_cache(maxsize=2)
def heavens(aspect: Aspect) -> Heavens:
    assert aspect.sun
    height, light = aspect.sun.elevation, lamps(aspect)
    night = height < NIGHTFALL
    rise = light_elevation(aspect) if night else math.radians(height)
    heights, brightness, *clouds = zip(*_HOURS, strict=True)
    radiance = _radiance(rise)
    if night:  # the afterglow fades, and the moon takes over
        radiance = radiance * _NIGHT_VISION
        glow, afterglow = ramp(-11, NIGHTFALL, np.array(height)), _radiance(math.radians(NIGHTFALL))
        radiance = (
            radiance / _mean(radiance) * (1 - glow) + afterglow[:, ::-1] / _mean(afterglow) * glow
        )
    # A low sky is lit mostly by light that has been scattered many times, which the model lacks.
    lowness = np.exp(-(np.linspace(0, 1, _ROWS)[:, None, None] ** 2) / 0.11)
    pallor = colour_at(height, (-7, -1, 8, 25), _PALLORS)
    radiance = radiance + lowness * pallor * _mean(radiance)
    exposed = radiance / _mean(radiance) * np.interp(height, heights, brightness)
    clear = np.zeros((_ROWS, _COLUMNS, 4), np.float32)
    clear[..., :3] = 255 * np.sqrt(1 - np.exp(-exposed))
    stars = uniform(141, 512**2).reshape(512, 512).astype(np.float32)
    stars = (
        np.maximum(stars * 400 - 399, 0) ** 5 * 230 * np.float32(ramp(-5, -10, np.array(height)))
    )
    level = math.cos(rise) / math.hypot(light.sun_x, light.sun_y)
    lit, shaded = (colour_at(height, heights, colours) for colours in clouds)
    way = light.sun_x * level, light.sun_y * level, math.sin(rise)
    return Heavens(clear, stars, way, lit, shaded)


def _mean(radiance: Array) -> float:
    """Of the sky that a vista usually shows."""
    return float(np.exp(np.log(radiance[4:24] @ (0.3, 0.55, 0.15)).mean()))


def _densities(radius: Array) -> tuple[Array, Array, Array]:
    """Air and dust, as shares of those at sea level, and all that they and ozone take out."""
    altitude = np.maximum(radius - _EARTH, -4)[..., None]
    air, dust = np.exp(-altitude / 8), np.exp(-altitude / 1.2)
    ozone = np.maximum(1 - abs(altitude - 25) / 15, 0)
    return air, dust, air * _RAYLEIGH + dust * 1.1 * _MIE + ozone * _OZONE


def _path(radius: Array, rise: Array) -> tuple[Array, Array, Array]:
    """Points on the way out of the air: their distances, the lengths they stand for, and radii."""
    length = np.sqrt((_EARTH + _AIR) ** 2 - radius**2 * (1 - rise**2)) - radius * rise
    shares = (np.arange(_STEPS) + 0.5) / _STEPS
    along, radius, rise = length[..., None] * shares**2, radius[..., None], rise[..., None]
    radii = np.sqrt(radius**2 + along**2 + 2 * radius * along * rise)
    return along, length[..., None] * 2 * shares / _STEPS, radii


def _radiance(elevation: float) -> Array:
    up = np.linspace(0, 1, _ROWS)[:, None] ** 2
    round_cos = 1 - 2 * np.linspace(0, 1, _COLUMNS) ** 2
    facing = up * math.sin(elevation) + np.sqrt(1 - up**2) * math.cos(elevation) * round_cos
    along, lengths, radii = _path(np.array(_EARTH + _STANDING), up)
    air, dust, loss = _densities(radii)
    depth = loss * lengths[..., None]
    seen = np.exp(depth - np.cumsum(depth, 2)) * -np.expm1(-depth) / loss

    # The sunlight at each point, from a table by altitude and by the sun's height there.
    altitudes, rises = np.linspace(0, 1, 32)[:, None] ** 2 * (_AIR - 1), np.linspace(-1, 1, 161)
    _, spans, passed = _path(_EARTH + altitudes, rises * abs(rises))
    table = np.exp(-(_densities(passed)[2] * spans[..., None]).sum(2))
    rise = ((_EARTH + _STANDING) * math.sin(elevation) + along * facing[..., None]) / radii
    row = np.rint(np.sqrt((radii - _EARTH) / _AIR) * 31).astype(np.intp)
    column = ((np.sign(rise) * np.sqrt(abs(rise)) + 1) * 80).clip(0, 159.99)
    before, share = column.astype(np.intp), (column % 1)[..., None]
    sunlight = table[row, before] * (1 - share) + table[row, before + 1] * share

    cosine, g = facing[..., None, None], _FORWARDNESS
    by_air = air * _RAYLEIGH * 3 / (16 * np.pi) * (1 + cosine**2)
    by_dust = dust * _MIE * (1 - g * g) / (4 * np.pi * (1 + g * g - 2 * g * cosine) ** 1.5)
    overhead = table[22, round(80 + 80 * math.copysign(abs(math.sin(elevation)) ** 0.5, elevation))]
    again = (air * _RAYLEIGH + dust * _MIE) * (overhead + 0.002) * (0.3, 0.6, 1.3)
    again *= np.interp(elevation, (-0.1, 0, 0.5), (0.002, 0.012, 0.045))
    radiance: Array = (seen * (sunlight * (by_air + by_dust) + again)).sum(2)
    return radiance
