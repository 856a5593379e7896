"""Lights a Relief once, for both renderers to draw from any side while the camera moves."""

import numpy as np

from isotop._numeric import simd
from isotop._numeric.arrays import Array, Arrays
from isotop._numeric.bundle import each, mix, numbered, parts, quad, smoothstep, unit, vector
from isotop._numeric.jit import kernel
from isotop._numeric.lookups import put
from isotop._numeric.vectors import RAYS
from isotop._scene import BOTTOM, SPAN, STRATA_ROWS, TOP, Relief
from isotop.render._daylight import (
    COOL_SKY,
    FOAM,
    WARM_SKY,
    Lamps,
    airlight,
    dampened,
    daylight,
    lamps,
    weathered,
)
from isotop.render._frame import Surface
from isotop.render._photo.litter import bushes
from isotop.render._photo.rock import form_of, lie_of
from isotop.render._photo.textures import grain_tile, joints_tile, resolved, sample, tiled

#: A byte of rock light at 255 multiplies the strata by this much.
LIGHT_RANGE = 1.5
#: A byte of dip stands for (byte - 128) / DIP_STEPS cells.
DIP_STEPS = 16.0
PLINTH_TOP = -12.0
_BUSH, _SHADOW = np.array([0.45, 0.55, 0.5]), np.array([0.62, 0.66, 0.8])


def detail_for(pixels_per_cell: float, live: bool) -> int:
    """Points to a cell that keep a picture sharp; fewer when it must be lit again and again."""
    if live:
        return 2 if pixels_per_cell < 2 else 3 if pixels_per_cell < 7 else 4
    return 2 if pixels_per_cell < 1.2 else 3 if pixels_per_cell < 5 else 4


def shade(relief: Relief) -> Surface:
    heights = np.ascontiguousarray(relief.heights, np.float32)
    count, ground = len(heights), np.ascontiguousarray(relief.ground)
    form, lies, light = form_of(relief), lie_of(relief), lamps(relief.aspect)
    paint, row = np.empty((count, count, 8), np.uint8), np.empty((2, count + RAYS, 4), np.float32)
    _light(form, lies, ground, joints_tile(), grain_tile(), light, row[0], row[1], paint)
    detail = (count - 1) / SPAN
    x, y = np.rint(bushes(relief, form, lies, 0.8 / detail) * detail).astype(np.intp)
    for steps, tint in ((0, _BUSH), (1, _SHADOW), (2, _SHADOW**0.5)):
        away = y - round(steps * light[1]), x - round(steps * light[0])
        rows, columns = np.clip(away, 0, count - 1)
        paint[rows, columns, 4:7] = paint[rows, columns, 4:7] * tint
    if light.hour:
        paint = (paint * np.array([*light.hour.tint, 1] * 2, np.float32)).astype(np.uint8)
    return Surface(heights, paint, strata_table(relief.strata), relief.aspect)


def unlit(relief: Relief) -> Surface:
    """Enough for a Frame that brings its own picture of the land."""
    heights = np.ascontiguousarray(relief.heights, np.float32)
    no_paint = np.empty((0, 0, 8), np.uint8)
    return Surface(heights, no_paint, strata_table(relief.strata), relief.aspect)


def blend(old: Surface, new: Surface, fraction: float) -> Surface:
    """Part of the way from one surface to the next."""
    if fraction >= 1 or old.heights.shape != new.heights.shape:
        return new
    share = np.float32(max(fraction, 0.0))
    heights, paint = np.empty_like(new.heights), np.empty_like(new.paint)
    _blend((old.heights, old.paint), (new.heights, new.paint), share, heights, paint)
    return Surface(heights, paint, old.strata + (new.strata - old.strata) * share, new.aspect)


def filtered_strata(strata: Array, pixels_per_cell: float) -> Array:
    """The strata averaged over a pixel's height, so that thin beds do not shimmer."""
    rows_per_pixel = STRATA_ROWS / (TOP - BOTTOM) / max(pixels_per_cell, 0.2)
    reach = max(round(rows_per_pixel * 0.45), 1)
    sums = np.cumsum(np.pad(strata, ((reach + 1, reach), (0, 0)), "edge"), 0, np.float64)
    return ((sums[2 * reach + 1 :] - sums[: -2 * reach - 1]) / (2 * reach + 1)).astype(np.float32)


def strata_table(colours: Array) -> Array:
    """float32 RGB and a zero, standing on the block's plinth."""
    strata = np.zeros((STRATA_ROWS, 4), np.float32)
    strata[:, :3] = colours
    top, inlay = (
        round((z - BOTTOM) / (TOP - BOTTOM) * STRATA_ROWS) for z in (PLINTH_TOP, PLINTH_TOP - 0.45)
    )
    strata[:inlay, :3] = (44, 33, 38)
    strata[inlay:top, :3] = (236, 188, 112)
    return strata


@kernel
def _blend(old: Arrays, new: Arrays, share: np.float32, heights: Array, paint: Array) -> None:
    (old_heights, old_paint), (new_heights, new_paint) = old, new
    for y in range(len(heights)):
        for x in range(len(heights)):
            heights[y, x] = old_heights[y, x] + (new_heights[y, x] - old_heights[y, x]) * share
    for at in range(0, paint.size, 8):
        before = simd.load(old_paint, at, 8)
        simd.store(paint, at, before + (simd.load(new_paint, at, 8) - before) * share)


@kernel
def _light(
    form: Array,
    lies: Array,
    ground: Array,
    joints: Array,
    grain: Array,
    lamps: Lamps,
    on_rock: Array,
    on_soil: Array,
    paint: Array,
) -> None:
    """Write a Surface's `paint` from a Scenery. `on_rock` and `on_soil` are scratch for a row."""
    count = len(form)
    step = SPAN / (count - 1)
    roughness = 0.04 * resolved(0.45, step)
    for row in range(count):
        for first in range(0, count, RAYS):
            x, y = numbered(first) * step, each(row * step)
            z, cut, dip, shadow = parts(sample(form, x, y))
            east, west = parts(sample(form, x + step, y))[0], parts(sample(form, x - step, y))[0]
            south, north = parts(sample(form, x, y + step))[0], parts(sample(form, x, y - step))[0]
            speck = tiled(grain, 0.03 * x, 0.03 * y)
            soil = sample(ground, x, y)
            wetness = parts(soil)[3] * (1.0 / 255.0)
            wet = smoothstep(0.4, 0.85, wetness)
            normal = unit(vector(west - east, north - south, 2.0 * step))
            up = parts(normal)[2]
            bare = smoothstep(0.86, 0.5, up + 0.035 * parts(speck)[3]) * (1.0 - wet)

            lit = smoothstep(-0.2, 0.2, z + 0.3 - shadow)
            sunken = parts(sample(lies, x, y))[2] - z
            bumps = vector(parts(speck)[1], parts(speck)[2], 0.0) * (roughness * (1.0 - wet))
            light = daylight(unit(normal - bumps), lit, sunken, 1.0, lamps)
            joint = smoothstep(0.3, 1.0, tiled(joints, 0.0325 * x, 0.0325 * y))
            tone = 1.0 - 0.3 * joint * smoothstep(0.0, 1.0, cut) + 0.022 * parts(speck)[3]
            mirrored = mix(vector(*COOL_SKY), vector(*WARM_SKY), 0.3)
            water = mix(soil * (light * 0.5 + 0.42), mirrored, 0.33)
            foam = vector(*FOAM) * (light * 0.38 + 0.64)
            water = mix(water, foam, 0.75 * smoothstep(0.96, 0.7, up))
            red, green, blue, _ = parts(light * (tone * bare * (255.0 / LIGHT_RANGE)))
            put(on_rock, first, quad(red, green, blue, 128.0 + dip * DIP_STEPS))
            dust = dampened(weathered(soil, sunken), wetness) * light * (tone * (1.0 - bare))
            red, green, blue, _ = parts(mix(dust + airlight(lit), water, wet))
            put(on_soil, first, vector(red, green, blue))
        for column in range(count):
            simd.store(paint, (row * count + column) * 8, simd.load(on_rock, column * 4, 4))
            simd.store(paint, (row * count + column) * 8 + 4, simd.load(on_soil, column * 4, 4))
