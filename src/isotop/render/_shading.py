"""Lights a Relief once, for both renderers: a low warm sun, cool sky, soft shadows and cavities."""

import math

import numpy as np

from isotop._numeric import simd
from isotop._numeric.arrays import Array, noise
from isotop._numeric.grids import blur, upsample
from isotop._numeric.jit import clamp, helper, kernel, smoothstep
from isotop._scene import BOTTOM, SPAN, STRATA_ROWS, TOP, Aspect, Relief
from isotop.render._frame import Surface

#: A byte of rock light at 255 multiplies the strata by this much.
LIGHT_RANGE = 1.5
#: A byte of dip stands for (byte - 128) / DIP_STEPS cells.
DIP_STEPS = 16.0
PLINTH_TOP = -12.0

_SUN_ELEVATION = math.radians(18)
_SUN_RADIUS = math.radians(3.0)
#: Degrees round the block from the home camera to the sun.
_SUN_BEARING = 68.0
_SKYLIGHT_BEARING = -57.5
_SUN_Z = math.sin(_SUN_ELEVATION)
# Linear light. Colours are stored as its square root, which is close to sRGB and far cheaper.
_SUN = np.array([1.98, 1.52, 0.96, 0], np.float32)
_SKY = np.array([0.135, 0.18, 0.42, 0], np.float32)
_BOUNCE = np.array([0.20, 0.115, 0.11, 0], np.float32)


def detail_for(pixels_per_cell: float, live: bool) -> int:
    """Points to a cell that keep a picture sharp; fewer when it must be lit again and again."""
    if live:
        return 2 if pixels_per_cell < 2 else 3 if pixels_per_cell < 7 else 4
    return 2 if pixels_per_cell < 1.2 else 4 if pixels_per_cell < 6 else 6


def face_light(normal_x: float, normal_y: float, aspect: Aspect) -> tuple[float, float, float]:
    """What multiplies the strata on an upright side face of the block."""
    sun_x, sun_y = _towards(aspect, _SUN_BEARING, math.cos(_SUN_ELEVATION))
    sun = max(normal_x * sun_x + normal_y * sun_y, 0.0)
    red, green, blue, _ = np.sqrt(_SUN * sun * 0.45 + _SKY * 0.95 + _BOUNCE * 0.7).tolist()
    return red, green, blue


def shade(relief: Relief) -> Surface:
    heights = np.ascontiguousarray(relief.heights, np.float32)
    detail = (len(heights) - 1) // SPAN
    sun = _towards(relief.aspect, _SUN_BEARING, math.cos(_SUN_ELEVATION))
    umbra, penumbra = _shadows(heights, *sun)
    cells = heights[::detail, ::detail]
    surroundings = upsample(0.5 * blur(cells, 3) + 0.5 * blur(cells, 12), detail)
    nearby = blur(heights, 0.7 * detail)

    strata = np.full((STRATA_ROWS, 4), 255, np.float32)
    strata[:, :3] = relief.strata
    _add_plinth(strata)
    paint = np.empty((*heights.shape, 8), np.uint8)
    grain = noise(61, 6, 0.8, detail, rough=1.0)
    ground = np.ascontiguousarray(relief.ground)
    dip = np.ascontiguousarray(relief.dip, np.float32)
    _light(
        heights,
        ground,
        dip,
        umbra,
        penumbra,
        surroundings,
        nearby,
        np.ascontiguousarray(grain),
        (*sun, *_towards(relief.aspect, _SKYLIGHT_BEARING, 0.92)),
        paint,
    )
    return Surface(heights, paint, strata, relief.aspect)


def blend(old: Surface, new: Surface, fraction: float) -> Surface:
    """Part of the way from one surface to the next."""
    if fraction >= 1 or old.heights.shape != new.heights.shape:
        return new
    share = np.float32(max(fraction, 0.0))
    heights, paint = np.empty_like(new.heights), np.empty_like(new.paint)
    _blend(old.heights, new.heights, old.paint, new.paint, share, heights, paint)
    return Surface(heights, paint, old.strata + (new.strata - old.strata) * share, new.aspect)


def filtered_strata(strata: Array, pixels_per_cell: float) -> Array:
    """The strata averaged over a pixel's height, so that thin beds do not shimmer."""
    rows_per_pixel = STRATA_ROWS / (TOP - BOTTOM) / max(pixels_per_cell, 0.2)
    reach = max(round(rows_per_pixel * 0.45), 1)
    sums = np.cumsum(np.pad(strata, ((reach + 1, reach), (0, 0)), "edge"), 0, np.float64)
    return ((sums[2 * reach + 1 :] - sums[: -2 * reach - 1]) / (2 * reach + 1)).astype(np.float32)


def _towards(aspect: Aspect, bearing: float, length: float) -> tuple[float, float]:
    """The x and y of a direction, `bearing` degrees from the home camera to the sun's side."""
    angle = math.radians(aspect.yaw + (bearing if aspect.sun_on_right else -bearing))
    return math.sin(angle) * length, math.cos(angle) * length


def _shadows(heights: Array, sun_x: float, sun_y: float) -> list[Array]:
    """The heights below which the whole sun is hidden, and below which part of it is."""
    # The grid is mirrored until the sun stands beyond +y, leaning towards -x.
    axes, way = ((0, 1), 1) if abs(sun_y) >= abs(sun_x) else ((1, 0), -1)
    flip = np.s_[:: way if sun_y > 0 else -way, :: way if sun_x < 0 else -way]
    facing = np.ascontiguousarray(heights[flip].transpose(axes))
    lean = min(abs(sun_x), abs(sun_y)) / max(abs(sun_x), abs(sun_y))
    run = math.hypot(1, lean) * SPAN / (len(heights) - 1)
    shadows = []
    for elevation in (_SUN_ELEVATION + _SUN_RADIUS, _SUN_ELEVATION - _SUN_RADIUS):
        shadow = np.empty_like(facing)
        _cast_shadow(facing, np.float32(lean), np.float32(run * math.tan(elevation)), shadow)
        shadows.append(np.ascontiguousarray(shadow.transpose(axes)[flip]))
    return shadows


def _add_plinth(strata: Array) -> None:
    top, inlay = (
        round((z - BOTTOM) / (TOP - BOTTOM) * STRATA_ROWS) for z in (PLINTH_TOP, PLINTH_TOP - 0.45)
    )
    strata[:inlay, :3] = (44, 33, 38)
    strata[inlay:top, :3] = (236, 188, 112)


@kernel
def _blend(
    old_heights: Array,
    new_heights: Array,
    old_paint: Array,
    new_paint: Array,
    share: np.float32,
    heights: Array,
    paint: Array,
) -> None:
    for y in range(len(heights)):
        for x in range(len(heights)):
            heights[y, x] = old_heights[y, x] + (new_heights[y, x] - old_heights[y, x]) * share
    for at in range(0, paint.size, 8):
        before = simd.load(old_paint, at, 8)
        simd.store(paint, at, before + (simd.load(new_paint, at, 8) - before) * share)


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


@helper
def _horn_slope(heights: Array, x: int, y: int) -> tuple[float, float]:
    """Rise per grid point, east and south, by Horn's method."""
    last = len(heights) - 1
    corner = (int(clamp(y, 1, last - 1)) - 1) * len(heights) + int(clamp(x, 1, last - 1)) - 1
    north = simd.load(heights, corner, 3)
    middle = simd.load(heights, corner + len(heights), 3)
    south = simd.load(heights, corner + 2 * len(heights), 3)
    sums, rises = north + middle * 2.0 + south, south - north
    east = simd.lane(sums, 2) - simd.lane(sums, 0)
    return east * 0.125, (simd.total(rises) + simd.lane(rises, 1)) * 0.125


@kernel
def _light(
    heights: Array,
    ground: Array,
    dip: Array,
    umbra: Array,
    penumbra: Array,
    surroundings: Array,
    nearby: Array,
    grain: Array,
    directions: tuple[float, float, float, float],
    paint: Array,
) -> None:
    """`directions` holds x and y towards the sun, then towards the brightest sky."""
    count = len(heights)
    sun_x, sun_y, glow_x, glow_y = directions
    detail = (count - 1) / SPAN
    sun, sky, bounce = simd.load(_SUN, 0, 4), simd.load(_SKY, 0, 4), simd.load(_BOUNCE, 0, 4)
    for y in range(count):
        for x in range(count):
            z, at = heights[y, x], y * count + x
            soil = simd.load(ground, at * 4, 4)
            dry = 1.0 - simd.lane(soil, 3) * (1.0 / 255.0)
            east, south = _horn_slope(heights, x, y)
            east, south = east * detail * dry, south * detail * dry
            up = 1.0 / math.sqrt(1.0 + east * east + south * south)
            rock = smoothstep(0.89, 0.44, up + 0.035 * grain[y, x]) * dry

            softness = penumbra[y, x] - umbra[y, x] + 0.3
            lit = smoothstep(0.0, 1.0, (z + 0.35 - umbra[y, x]) / softness)
            # Level ground is lit as if by a higher sun, as a photographer would expose for it.
            facing = clamp((1.5 * _SUN_Z - east * sun_x - south * sun_y) * up, 0.0, 1.0)
            facing *= 1.22 - 0.6 * facing
            depth = clamp(surroundings[y, x] - z, -1.5, 20.0)
            openness = 1.0 / (1.0 + 0.085 * depth)
            # The sky is brightest opposite the sun, which gives form to walls in shadow.
            skyward = 0.62 + 0.38 * up - 0.42 * (east * glow_x + south * glow_y) * up
            skyward += 1.7 * (1.0 - dry)  # water mirrors it
            light = sun * (facing * lit) + sky * (skyward * openness)
            light = simd.sqrt(light + bounce * ((1.15 - up) * (0.4 + 0.6 * openness)))
            crease = clamp((z - nearby[y, x]) * 0.22, -0.22, 0.12)
            light = light * (1.0 + (crease + (0.019 + 0.016 * rock) * grain[y, x]) * dry)

            on_rock = light * (rock * 255.0 / LIGHT_RANGE)
            simd.store(paint, at * 8, on_rock + simd.rgba(0, 0, 0, 128.0 + dip[y, x] * DIP_STEPS))
            simd.store(paint, at * 8 + 4, soil * light * (1.0 - rock))
