"""From a Landscape to a Relief: the shape and colours that the canyon is drawn with."""

import math
from functools import cache, lru_cache

import numpy as np

from isotop import _lanes as lanes
from isotop._arrays import Array, noise, ramp
from isotop._grids import blur, upsample
from isotop._jit import clamp, kernel, smoothstep
from isotop._scene import BOTTOM, KIND_COLOURS, TOP, Relief
from isotop.geology._base import base_land
from isotop.geology._grid import HIGHEST, LOWEST
from isotop.views._canyon_look_rock import decorative_strata, shown_height, soil_colours
from isotop.views._canyon_look_water import RIVER_CORES, channels, lake_levels, river_trails
from isotop.views._landscape import Landscape

__all__ = ["FAN_DEPTH", "RIVER_CORES", "paint", "river_trails", "shown_height"]

#: Sediment this deep shows its colour plainly.
FAN_DEPTH = 0.004
_TABLE_ROWS = 4096
_SHALLOWS = np.array([92, 178, 196, 255], np.float32)
_DEEPS = np.array([22, 84, 150, 255], np.float32)
_STRAND = np.array([244, 232, 212, 0], np.float32)
_SCRUB = np.array([98, 96, 56, 0], np.float32)


def paint(landscape: Landscape, detail: int, strata: Array | None = None) -> Relief:
    height = landscape.height
    steepness = upsample(blur(np.hypot(*np.gradient(height)), 1), detail)
    heights = upsample(height, detail)
    _shape(heights, steepness, *_textures(detail)[:2], _terrace())
    ground = np.empty((*heights.shape, 4), np.uint8)
    _colour(
        heights,
        *channels(landscape, detail),
        upsample(lake_levels(landscape), detail),
        _sediment_tint(landscape),
        soil_colours(),
        *_textures(detail)[2:],
        ground,
    )
    return Relief(heights, ground, decorative_strata() if strata is None else strata, _dip(detail))


@cache
def _terrace() -> Array:
    return shown_height(np.linspace(LOWEST, HIGHEST, _TABLE_ROWS + 1)).astype(np.float32)


@lru_cache(maxsize=2)
def _textures(detail: int) -> tuple[Array, ...]:
    """Two patterns of buttresses, one of soil patches and one of scrub."""
    bands = ((81, 12, 1.6, 0.55), (82, 9, 1.6, 0.55), (83, 60, 2, 0.6), (84, 2, 0.8, 1.0))
    return tuple(
        np.ascontiguousarray(noise(seed, a, b, detail, rough)) for seed, a, b, rough in bands
    )


@lru_cache(maxsize=2)
def _dip(detail: int) -> Array:
    return upsample(0.30 * noise(85, 128, 14, rough=0.3), detail)


def _sediment_tint(landscape: Landscape) -> Array:
    """Per cell, the colour of the sediment times how much of the ground it hides, and that share."""
    depths = np.stack([blur(landscape.sediment[..., kind], 1) for kind in range(4)])
    depths = np.maximum(0.7 * depths + 0.3 * np.moveaxis(landscape.sediment, 2, 0), 0)
    depth = depths.sum(0)
    # Mixed evenly the kinds turn to mud, so the commonest is given more than its share.
    weights = np.square(np.square(depths / (depth + 1e-9)))
    colours = np.tensordot(
        weights / (weights.sum(0) + 1e-9), np.array(KIND_COLOURS, np.float32), (0, 0)
    )
    cover = ramp(0.0, 1.0, np.sqrt(depth / (2.5 * FAN_DEPTH))) * (
        0.25 + 0.6 * base_land().open_floor
    )
    return np.dstack([colours * cover[..., None], cover]).astype(np.float32)


@kernel
def _shape(heights: Array, steepness: Array, first: Array, second: Array, terrace: Array) -> None:
    """Model heights to z in place. Walls move in and out by under a cell, unlike at each level."""
    for y in range(len(heights)):
        for x in range(len(heights)):
            height = heights[y, x]
            turn = abs((height * 5.0 + 1.0) % 1.0 - 0.5) * 2.0
            fluting = abs(first[y, x]) * turn + abs(second[y, x]) * (1.0 - turn) - 0.8
            height += fluting * (0.8 * clamp(steepness[y, x] - 0.002, 0.0, 0.03) + 0.0003)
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
    patches: Array,
    specks: Array,
    ground: Array,
) -> None:
    """Colour the ground, and level the heights where there is water."""
    count, cells = len(heights), len(tint)
    to_cells = (cells - 1.001) / (count - 1)
    shallows, deeps = lanes.load(_SHALLOWS, 0, 4), lanes.load(_DEEPS, 0, 4)
    strand, scrub = lanes.load(_STRAND, 0, 4), lanes.load(_SCRUB, 0, 4)
    for y in range(count):
        for x in range(count):
            z, patch, bank = heights[y, x], patches[y, x], from_bank[y, x]
            river = 0.0
            if bank < 2.0:
                strength = smoothstep(0.05, 0.3, river_width[y, x])
                z += (
                    (river_level[y, x] - z) * smoothstep(0.4 + 1.6 * strength, 0.1, bank) * strength
                )
                river = smoothstep(0.16, -0.16, bank) * strength

            row = int(clamp((z + 0.5 * patch - BOTTOM) / (TOP - BOTTOM), 0.0, 0.999) * len(soils))
            soil = lanes.load(soils, row * 4, 4) * (
                lanes.rgba(0.022, 0.040, 0.052, 0) * patch + 1.0
            )
            u, v = x * to_cells, y * to_cells
            at = (int(v) * cells + int(u)) * 4
            north = lanes.load(tint, at, 8)
            west, east = lanes.halves(
                north + (lanes.load(tint, at + cells * 4, 8) - north) * (v - int(v))
            )
            sediment = west + (east - west) * (u - int(u))
            soil = (soil * (1.0 - lanes.lane(sediment, 3)) + sediment) * lanes.rgba(1, 1, 1, 0)
            bush = smoothstep(1.7, 2.6, specks[y, x] - 0.45 * patch - 0.1)
            soil = soil + (scrub - soil) * (0.55 * bush)

            depth = lake_level[y, x] - z
            if depth > -0.6:
                soil = soil + (strand - soil) * (0.55 * smoothstep(-0.3, -0.05, depth))
            if river > 0.0:
                soil = (
                    soil
                    + (shallows + (deeps - shallows) * smoothstep(0.6, -1.4, bank) - soil) * river
                )
            if depth > -0.02:
                water = shallows + (deeps - shallows) * math.sqrt(clamp(depth * 0.3, 0.0, 1.0))
                soil = soil + (water - soil) * smoothstep(-0.02, 0.06, depth)
                z = clamp(lake_level[y, x], z, TOP)
            heights[y, x] = z
            lanes.store(ground, (y * count + x) * 4, soil)
