"""The light, for moving and resting pictures alike: usually a low warm sun, cool sky and haze."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from isotop._numeric.arrays import Array
from isotop._numeric.bundle import clamp, larger, mix, parts, smoothstep, sqrt, vector
from isotop._numeric.jit import helper, kernel
from isotop._scene import BOTTOM, DAMP, HOME_ASPECT, SPAN, Aspect, Sun
from isotop.render._camera import Camera

SUN_ELEVATION = math.radians(18)
#: Degrees round the block from the home camera to the sun.
_SUN_BEARING = 68.0
_SKYLIGHT_BEARING = -57.5
# Linear light. Colours are stored as its square root, which is close to sRGB and far cheaper.
SUN = (1.98, 1.54, 0.98)
SKY = (0.135, 0.175, 0.44)
BOUNCE = (0.20, 0.115, 0.10)
HAZE = (150.0, 120.0, 156.0)
#: The sky that water mirrors, away from the sun and towards it.
COOL_SKY, WARM_SKY = (112.0, 152.0, 212.0), (255.0, 204.0, 204.0)
FOAM = (240.0, 246.0, 252.0)
THICKEST_HAZE = 0.3
#: How much of the sky is lost for each cell that a point lies below the land round about.
SUNKEN_DARKNESS = 0.12


#: By the sun's elevation: linear sunlight, skylight and light off the ground, and a tint on all.
_HOURS = (
    (-10, (1.45, 1.55, 1.60), (0.20, 0.27, 0.42), (0.09, 0.10, 0.12), (0.46, 0.60, 0.80)),
    (-6, (0.0, 0.0, 0.0), (0.42, 0.52, 0.90), (0.16, 0.15, 0.20), (0.52, 0.58, 0.74)),
    (-2, (0.62, 0.34, 0.28), (0.36, 0.38, 0.68), (0.20, 0.14, 0.16), (0.78, 0.78, 0.86)),
    (2, (2.25, 1.25, 0.58), (0.15, 0.20, 0.42), (0.15, 0.10, 0.09), (0.94, 0.94, 0.96)),
    (11, (2.15, 1.72, 1.12), (0.12, 0.19, 0.38), (0.17, 0.11, 0.09), (1.0, 1.0, 1.0)),
    (40, (1.32, 1.27, 1.12), (0.10, 0.16, 0.30), (0.17, 0.11, 0.08), (1.0, 1.0, 1.0)),
)
#: Once the sun is this low, a full moon lights the land.
NIGHTFALL = -6.0
_MOON_ELEVATION = 27.0
#: A lower light would leave all of the land in shadow.
_LOWEST_LIGHT = 11.0


class Hour(NamedTuple):
    """What the time of day makes of the light."""

    #: The z of the direction to the sun or the moon.
    sun_z: float
    sun: tuple[float, ...]
    sky: tuple[float, ...]
    bounce: tuple[float, ...]
    #: What multiplies the finished colours, as night does.
    tint: tuple[float, ...]


_DUSK = Hour(math.sin(SUN_ELEVATION), SUN, SKY, BOUNCE, (1.0, 1.0, 1.0))


class Lamps(NamedTuple):
    """The light, as kernels take it: the directions to the sun and to the brightest sky."""

    sun_x: float
    sun_y: float
    glow_x: float
    glow_y: float
    #: None for the block's usual dusk, whose kernels are compiled with it as constants.
    hour: Hour | None


@helper
def or_dusk(hour: Hour | None) -> Hour:
    if hour is None:
        return _DUSK
    return hour


def hour_of(aspect: Aspect) -> Hour:
    return lamps(aspect).hour or _DUSK


def usual_sun(aspect: Aspect, elevation: float) -> Sun:
    """On the side where this land's sun sets."""
    return Sun(_SUN_BEARING if aspect.sun_on_right else -_SUN_BEARING, elevation)


def light_elevation(aspect: Aspect) -> float:
    """Of the light that casts shadows, in radians."""
    if not aspect.sun:
        return SUN_ELEVATION
    height = aspect.sun.elevation
    lifted = math.hypot(max(height, 0.0), _LOWEST_LIGHT * max(1 - height / 40, 0.0))
    return math.radians(_MOON_ELEVATION if height < NIGHTFALL else lifted)


@lru_cache(maxsize=4)
def lamps(aspect: Aspect) -> Lamps:
    rise = light_elevation(aspect)
    bearing, height = aspect.sun or usual_sun(aspect, 0.0)
    if height < NIGHTFALL:
        bearing = bearing % 360 - 180
    glow = bearing - math.copysign(_SUN_BEARING - _SKYLIGHT_BEARING, bearing)
    sun = _towards(aspect, bearing, math.cos(rise))
    heights, *columns = zip(*_HOURS, strict=True)
    hour = Hour(math.sin(rise), *(colour_at(height, heights, column) for column in columns))
    return Lamps(*sun, *_towards(aspect, glow, 0.92), hour if aspect.sun else None)


def colour_at(place: float, places: Sequence[float], colours: Any) -> tuple[float, ...]:
    """Between the colours of a table."""
    return tuple(float(np.interp(place, places, part)) for part in zip(*colours, strict=True))


def face_light(normal_x: float, normal_y: float, aspect: Aspect) -> tuple[float, float, float]:
    """What multiplies the strata on an upright side face of the block."""
    light, hour = lamps(aspect), hour_of(aspect)
    sun = max(normal_x * light.sun_x + normal_y * light.sun_y, 0.0)
    linear = np.dot((0.45 * sun, 0.95, 0.7), (hour.sun, hour.sky, hour.bounce))
    red, green, blue = (np.sqrt(linear) * hour.tint).tolist()
    return red, green, blue


def near_faces_light(sin_yaw: float, cos_yaw: float, aspect: Aspect) -> Array:
    """For the two side faces that the camera sees, as the kernels take it: x's, then y's."""
    faces = np.zeros((2, 4), np.float32)
    faces[0, :3] = face_light(math.copysign(1, sin_yaw), 0, aspect)
    faces[1, :3] = face_light(0, math.copysign(1, cos_yaw), aspect)
    return faces


def haze_ramp(camera: Camera, aspect: Aspect = HOME_ASPECT) -> tuple[float, float]:
    """Haze hides `start + rate * distance` of the land, from none to THICKEST_HAZE.

    Distance is measured on the ground from (0, 0), towards the camera.
    """
    yaw, depth = math.radians(camera.yaw), 260 / max(camera.zoom, 1) ** 0.6
    middle = camera.target[0] * math.sin(yaw) + camera.target[1] * math.cos(yaw)
    rate = -THICKEST_HAZE * math.cos(math.radians(camera.pitch)) / depth
    rate *= hour_of(aspect).tint[0] ** 2  # or it would glow at night
    return -rate * (middle + 0.15 * depth), rate


@helper
def daylight(normal: Any, lit: Any, sunken: Any, openness: Any, lamps: Any) -> Any:
    """What multiplies the colours of a bundle. `lit` is its share of the sun.

    `sunken` is how far it lies below the land round about, and `openness` what its cracks leave.
    """
    sun_x, sun_y, glow_x, glow_y, hour = lamps
    sun_z, sun, sky, bounce, _ = or_dusk(hour)
    openness = openness / (1.0 + SUNKEN_DARKNESS * clamp(sunken, -1.5, 20.0))
    east, south, up, _ = parts(normal)
    # Level ground is lit as if by a higher sun, as a photographer would expose for it.
    facing = clamp(1.5 * sun_z * up + east * sun_x + south * sun_y, 0.0, 1.0)
    # The sky is brightest opposite the sun, which gives form to walls in shadow.
    skyward = larger(0.62 + 0.38 * up + 0.42 * (east * glow_x + south * glow_y), 0.1)
    # Walls darken downwards even in full sun, or with the sun behind it the picture has no depth.
    sunny = facing * (1.22 - 0.66 * facing) * lit * clamp(0.3 + 0.7 * openness, 0.0, 1.0)
    light = vector(*sun) * sunny
    light = light + vector(*sky) * (skyward * openness)
    # Sunlit walls light the shaded ground beside them, which the sky alone would turn to slate.
    thrown = 1.15 - up + 0.8 * larger(up, 0.0) * (1.0 - lit)
    return sqrt(light + vector(*bounce) * (thrown * (0.28 + 0.72 * openness)))


@helper
def dampened(colour: Any, wetness: Any) -> Any:
    """Ground is darker along a shore. `wetness` runs from 0 to 1."""
    return colour * mix(1.0, vector(0.7, 0.67, 0.66), smoothstep(0.04, DAMP / 255, wetness))


@helper
def weathered(colour: Any, sunken: Any) -> Any:
    """Rims are swept pale, and the ground under them is dark with what has fallen."""
    worn = smoothstep(-0.4, -2.2, sunken) - 0.45 * smoothstep(0.3, 3.5, sunken)
    return colour * (1.0 + vector(0.06, 0.11, 0.14) * worn)


@helper
def airlight(lit: Any) -> Any:
    """The blue that the air adds, which shows only in shadow."""
    return vector(2.0, 3.0, 7.0) * (1.0 - lit)


def shadow_heights(heights: Array, aspect: Aspect, elevation: float, span: float = SPAN) -> Array:
    """For each point, the height below which a sun at that elevation is hidden."""
    sun_x, sun_y = lamps(aspect)[:2]
    # The grid is mirrored until the sun stands beyond +y, leaning towards -x.
    axes, way = ((0, 1), 1) if abs(sun_y) >= abs(sun_x) else ((1, 0), -1)
    flip = np.s_[:: way if sun_y > 0 else -way, :: way if sun_x < 0 else -way]
    facing = np.ascontiguousarray(heights[flip].transpose(axes))
    lean = min(abs(sun_x), abs(sun_y)) / max(abs(sun_x), abs(sun_y))
    run = math.hypot(1, lean) * span / (len(heights) - 1)
    shadow = np.empty_like(facing)
    _cast_shadow(facing, np.float32(lean), np.float32(run * math.tan(elevation)), shadow)
    return np.ascontiguousarray(shadow.transpose(axes)[flip])


def _towards(aspect: Aspect, bearing: float, length: float) -> tuple[float, float]:
    """The x and y of a direction, `bearing` degrees to the right of the home camera."""
    angle = math.radians(aspect.yaw + bearing)
    return math.sin(angle) * length, math.cos(angle) * length


@kernel
def _cast_shadow(heights: Array, lean: np.float32, drop: np.float32, shadow: Array) -> None:
    """The height below which each point is shaded, carried row by row away from the sun."""
    last = len(heights) - 1
    for x in range(last + 1):
        shadow[last, x] = BOTTOM
    for y in range(last - 1, -1, -1):
        land, shaded, row = heights[y + 1], shadow[y + 1], shadow[y]
        row[0] = BOTTOM
        for x in range(last):
            aside = land[x] if land[x] > shaded[x] else shaded[x]
            ahead = land[x + 1] if land[x + 1] > shaded[x + 1] else shaded[x + 1]
            row[x + 1] = ahead + (aside - ahead) * lean - drop
