"""From a Landscape to a Relief: the shape and colours that the canyon is drawn with."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache

import numpy as np

from isotop._geology.canyon.grid import HIGHEST, LOWEST
from isotop._numeric import simd
from isotop._numeric.arrays import Array, noise, ramp
from isotop._numeric.grids import bilinear, blur, upsample
from isotop._numeric.jit import clamp, kernel, smoothstep
from isotop._scene import BOTTOM, KIND_COLOURS, SPAN, TOP, Relief
from isotop.views._canyon.landscape import Landscape
from isotop.views._canyon.look.rock import decorative_strata, scrub_of, shown_height, soil_colours
from isotop.views._canyon.look.water import RIVER_CORES, channels, lake_levels

__all__ = ["FAN_DEPTH", "RIVER_CORES", "paint", "shown_height"]

#: Sediment this deep shows its colour plainly.
FAN_DEPTH = 0.004
_TABLE_ROWS = 4096
_SEDIMENTS = np.array(KIND_COLOURS, np.float32) * 0.88
_SHALLOWS = np.array([70, 146, 146, 255], np.float32)
_DEEPS = np.array([16, 66, 100, 255], np.float32)
_STRAND = np.array([244, 232, 212, 0], np.float32)
_SCRUB = np.array([98, 96, 56, 0], np.float32)


def paint(landscape: Landscape, detail: int, strata: Array | None = None) -> Relief:
    first, second, patches, specks = _textures(detail)
    smooth = upsample(landscape.height, detail)
    heights = np.empty_like(smooth)
    _shape(smooth, _raggedness(landscape.height), first, second, patches, _terrace(), heights)
    ground = np.empty((*heights.shape, 4), np.uint8)
    _colour(
        heights,
        *channels(landscape, detail),
        upsample(lake_levels(landscape), detail),
        _sediment_tint(landscape),
        soil_colours(landscape.rock_seed),
        scrub_of(landscape.rock_seed),
        patches,
        specks,
        ground,
    )
    strata = decorative_strata(landscape.rock_seed) if strata is None else strata
    return Relief(heights, ground, strata, _dip(detail), landscape.aspect)


@cache
def _terrace() -> Array:
    return shown_height(np.linspace(LOWEST, HIGHEST, _TABLE_ROWS + 1)).astype(np.float32)


@lru_cache(maxsize=2)
def _textures(detail: int) -> tuple[Array, ...]:
    """Two patterns of buttresses, one of soil patches and one of scrub."""
    bands = ((81, 14, 1.0, 0.33), (82, 11, 1.0, 0.33), (83, 60, 2, 0.6), (84, 2, 0.8, 1.0))
    with ThreadPoolExecutor(2) as pool:
        fields = [pool.submit(noise, seed, a, b, detail, rough) for seed, a, b, rough in bands]
    return tuple(np.ascontiguousarray(field.result()) for field in fields)


@lru_cache(maxsize=2)
def _dip(detail: int) -> Array:
    return upsample(0.30 * noise(85, 128, 14, rough=0.3), detail)


def _raggedness(height: Array) -> Array:
    """How far the ground may be moved sideways. What flutes a cliff would dimple a slope."""
    slope = np.hypot(*np.gradient(shown_height(height)))
    return (0.27 + 0.47 * ramp(1.2, 3.0, slope)).astype(np.float32)


def _sediment_tint(landscape: Landscape) -> Array:
    """Per cell, the sediment's colour times the share of the ground it hides, and that share."""
    depths = np.stack([blur(landscape.sediment[..., kind], 1) for kind in range(4)])
    depths = np.maximum(0.7 * depths + 0.3 * np.moveaxis(landscape.sediment, 2, 0), 0)
    depth = depths.sum(0)
    # Mixed evenly the kinds turn to mud, so the commonest is given more than its share.
    weights = np.square(np.square(depths / (depth + 1e-9)))
    colours = np.einsum("kyx,kc->cyx", weights / (weights.sum(0) + 1e-9), _SEDIMENTS)
    # The sheet floods' tracks, which fan out from each river mouth.
    streaks = np.clip((depth + 1e-4) / (blur(depth, 3) + 1e-4) - 1, -0.15, 0.15)
    cover = ramp(0.0, 1.0, depth / (1.3 * FAN_DEPTH)) * (1 + 1.5 * streaks)
    cover *= 0.22 + 0.42 * ramp(0.2, 0.15, landscape.height)
    return np.dstack([*(colours * cover), cover]).astype(np.float32)


@kernel
def _shape(
    smooth: Array,
    raggedness: Array,
    first: Array,
    second: Array,
    patches: Array,
    terrace: Array,
    heights: Array,
) -> None:
    """Model heights to z. Walls are moved in and out by about a cell, unlike at each level."""
    to_cells = SPAN / (len(heights) - 1)
    for y in range(len(heights)):
        for x in range(len(heights)):
            turn = smooth[y, x] * 5.0 + 1.0
            turn = abs(turn - int(turn) - 0.5) * 2.0
            east = first[y, x] * turn + second[y, x] * (1.0 - turn)
            south = second[y, x] * turn - first[y, x] * (1.0 - turn)
            u, v = x * to_cells, y * to_cells
            reach = bilinear(raggedness, u, v)
            height = bilinear(smooth, u + reach * east, v + reach * south)
            height += 0.0005 * patches[y, x] + 0.00012 * east
            row = clamp((height - LOWEST) / (HIGHEST - LOWEST), 0.0, 0.9999) * _TABLE_ROWS
            below = terrace[int(row)]
            heights[y, x] = below + (terrace[int(row) + 1] - below) * (row - int(row))


@kernel
def _colour(
    heights: Array,
    from_bank: Array,
    river_level: Array,
    river_width: Array,
    lake_level: Array,
    tint: Array,
    soils: Array,
    woodland: float,
    patches: Array,
    specks: Array,
    ground: Array,
) -> None:
    """Colour the ground, and level the heights where there is water."""
    count, cells = len(heights), len(tint)
    to_cells = (cells - 1.001) / (count - 1)
    shallows, deeps = simd.load(_SHALLOWS, 0, 4), simd.load(_DEEPS, 0, 4)
    strand, scrub = simd.load(_STRAND, 0, 4), simd.load(_SCRUB, 0, 4)
    for y in range(count):
        for x in range(count):
            z, patch, bank = heights[y, x], patches[y, x], from_bank[y, x]
            river = 0.0
            if bank < 2.0:
                ashore = smoothstep(0.25, 0.0, lake_level[y, x] - z)
                strength = smoothstep(0.05, 0.3, river_width[y, x]) * ashore
                z += (
                    (river_level[y, x] - z) * smoothstep(0.4 + 1.6 * strength, 0.1, bank) * strength
                )
                river = smoothstep(0.55, -0.55, bank / to_cells) * strength

            row = int(clamp((z + 0.5 * patch - BOTTOM) / (TOP - BOTTOM), 0.0, 0.999) * len(soils))
            soil = simd.load(soils, row * 4, 4) * (simd.rgba(0.026, 0.046, 0.060, 0) * patch + 1.0)
            u, v = x * to_cells, y * to_cells
            at = (int(v) * cells + int(u)) * 4
            north = simd.load(tint, at, 8)
            west, east = simd.halves(
                north + (simd.load(tint, at + cells * 4, 8) - north) * (v - int(v))
            )
            sediment = west + (east - west) * (u - int(u))
            sediment = sediment * (1.0 + 0.07 * patch)
            soil = (soil * (1.0 - simd.lane(sediment, 3)) + sediment) * simd.rgba(1, 1, 1, 0)
            bush = smoothstep(
                1.7, 2.6, specks[y, x] - 0.6 * patch + woodland * smoothstep(24, 33, z)
            )
            soil = soil + (scrub - soil) * (0.6 * bush * (1.0 - simd.lane(sediment, 3)))

            depth = lake_level[y, x] - z
            if depth > -0.6:
                soil = soil + (strand - soil) * (0.55 * smoothstep(-0.16, -0.03, depth))
            if river > 0.0:
                soil = (
                    soil
                    + (shallows + (deeps - shallows) * smoothstep(0.5, -2.2, bank) - soil) * river
                )
            if depth > -0.02:
                water = deeps + (shallows - deeps) * math.exp(-1.0 * depth)
                water = water + simd.rgba(1.6, 1.6, 1.4, 0) * (specks[y, x] + patch)
                soil = soil + (water - soil) * smoothstep(-0.02, 0.06, depth)
                z = clamp(lake_level[y, x], z, TOP)
            heights[y, x] = z
            simd.store(ground, (y * count + x) * 4, soil)
