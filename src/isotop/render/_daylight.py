"""The evening's light, for moving and resting pictures alike: a low warm sun, cool sky and haze."""

import math
from typing import Any

import numpy as np

from isotop._numeric.arrays import Array
from isotop._numeric.bundle import clamp, larger, mix, parts, smoothstep, sqrt, vector
from isotop._numeric.jit import helper, kernel
from isotop._scene import BOTTOM, DAMP, SPAN, Aspect
from isotop.render._camera import Camera

SUN_ELEVATION = math.radians(18)
SUN_Z = math.sin(SUN_ELEVATION)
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


def lamps(aspect: Aspect) -> tuple[float, ...]:
    """The x and y of the direction to the sun, and then of that to the brightest sky."""
    sun = _towards(aspect, _SUN_BEARING, math.cos(SUN_ELEVATION))
    return *sun, *_towards(aspect, _SKYLIGHT_BEARING, 0.92)


def face_light(normal_x: float, normal_y: float, aspect: Aspect) -> tuple[float, float, float]:
    """What multiplies the strata on an upright side face of the block."""
    sun_x, sun_y, _, _ = lamps(aspect)
    sun = max(normal_x * sun_x + normal_y * sun_y, 0.0)
    red, green, blue = np.sqrt(np.dot((0.45 * sun, 0.95, 0.7), (SUN, SKY, BOUNCE))).tolist()
    return red, green, blue


def near_faces_light(sin_yaw: float, cos_yaw: float, aspect: Aspect) -> Array:
    """For the two side faces that the camera sees, as the kernels take it: x's, then y's."""
    faces = np.zeros((2, 4), np.float32)
    faces[0, :3] = face_light(math.copysign(1, sin_yaw), 0, aspect)
    faces[1, :3] = face_light(0, math.copysign(1, cos_yaw), aspect)
    return faces


def haze_ramp(camera: Camera) -> tuple[float, float]:
    """Haze hides `start + rate * distance` of the land, from none to THICKEST_HAZE.

    Distance is measured on the ground from (0, 0), towards the camera.
    """
    yaw, depth = math.radians(camera.yaw), 260 / max(camera.zoom, 1) ** 0.6
    middle = camera.target[0] * math.sin(yaw) + camera.target[1] * math.cos(yaw)
    rate = -THICKEST_HAZE * math.cos(math.radians(camera.pitch)) / depth
    return -rate * (middle + 0.15 * depth), rate


@helper
def daylight(normal: Any, lit: Any, sunken: Any, openness: Any, lamps: Any) -> Any:
    """What multiplies the colours of a bundle. `lit` is its share of the sun.

    `sunken` is how far it lies below the land round about, and `openness` what its cracks leave.
    """
    sun_x, sun_y, glow_x, glow_y = lamps
    openness = openness / (1.0 + SUNKEN_DARKNESS * clamp(sunken, -1.5, 20.0))
    east, south, up, _ = parts(normal)
    # Level ground is lit as if by a higher sun, as a photographer would expose for it.
    facing = clamp(1.5 * SUN_Z * up + east * sun_x + south * sun_y, 0.0, 1.0)
    # The sky is brightest opposite the sun, which gives form to walls in shadow.
    skyward = larger(0.62 + 0.38 * up + 0.42 * (east * glow_x + south * glow_y), 0.1)
    # Walls darken downwards even in full sun, or with the sun behind it the picture has no depth.
    sunny = facing * (1.22 - 0.66 * facing) * lit * clamp(0.3 + 0.7 * openness, 0.0, 1.0)
    light = vector(*SUN) * sunny
    light = light + vector(*SKY) * (skyward * openness)
    return sqrt(light + vector(*BOUNCE) * ((1.15 - up) * (0.28 + 0.72 * openness)))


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


def shadow_heights(heights: Array, aspect: Aspect, elevation: float) -> Array:
    """For each point, the height below which a sun at that elevation is hidden."""
    sun_x, sun_y, _, _ = lamps(aspect)
    # The grid is mirrored until the sun stands beyond +y, leaning towards -x.
    axes, way = ((0, 1), 1) if abs(sun_y) >= abs(sun_x) else ((1, 0), -1)
    flip = np.s_[:: way if sun_y > 0 else -way, :: way if sun_x < 0 else -way]
    facing = np.ascontiguousarray(heights[flip].transpose(axes))
    lean = min(abs(sun_x), abs(sun_y)) / max(abs(sun_x), abs(sun_y))
    run = math.hypot(1, lean) * SPAN / (len(heights) - 1)
    shadow = np.empty_like(facing)
    _cast_shadow(facing, np.float32(lean), np.float32(run * math.tan(elevation)), shadow)
    return np.ascontiguousarray(shadow.transpose(axes)[flip])


def _towards(aspect: Aspect, bearing: float, length: float) -> tuple[float, float]:
    """The x and y of a direction, `bearing` degrees from the home camera to the sun's side."""
    angle = math.radians(aspect.yaw + (bearing if aspect.sun_on_right else -bearing))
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
