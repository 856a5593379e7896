"""From a Landscape to a Relief: the shape and colours that the canyon is drawn with."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, lru_cache, partial

import numpy as np

from isotop._geology.canyon.grid import HIGHEST, LOWEST
from isotop._numeric import simd
from isotop._numeric.arrays import Array, Arrays, noise, ramp
from isotop._numeric.grids import bilinear, blur, upsample
from isotop._numeric.jit import clamp, kernel, smoothstep
from isotop._scene import BOTTOM, DAMP, SPAN, TOP, Bedding, Cut, Point, Relief
from isotop.views._canyon.cutting import cut_relief
from isotop.views._canyon.landscape import Landscape
from isotop.views._canyon.look.rock import decorative_strata, scrub_of, shown_height, soil_colours
from isotop.views._canyon.look.water import channels, lake_levels

#: Sediment this deep shows its colour plainly.
FAN_DEPTH = 0.004
_TABLE_ROWS = 4096
#: The kinds differ in lightness as well as in hue, so that colour-blind eyes can tell them apart.
#: They are duller and warmer than the key's colours, as blue skylight would turn those to water.
SEDIMENTS = np.array([(84, 78, 80), (134, 152, 120), (226, 164, 92), (150, 100, 112)], np.float32)
_SHALLOWS = np.array([92, 140, 132, 255], np.float32)
_DEEPS = np.array([10, 62, 92, 255], np.float32)
_STRAND = np.array([240, 222, 194, 0], np.float32)


class Picture:
    """One landscape, painted at whatever detail and with whatever strata are asked for."""

    def __init__(self, landscape: Landscape, bedding: Bedding | None = None) -> None:
        self.landscape, self._bedding = landscape, bedding
        self._cut: Cut | None = None
        self._relief: Relief | None = None
        self._detail = 0
        self._strata: Array | None = None

    def relief(self, detail: int, strata: Array | None, cut: Cut | None = None) -> Relief:
        same = (detail, cut) == (self._detail, self._cut) and strata is self._strata
        if self._relief is None or not same:
            relief = replace(paint(self.landscape, detail, strata), bedding=self._bedding)
            self._relief = cut_relief(relief, cut) if cut else relief
            self._detail, self._strata, self._cut = detail, strata, cut
        return self._relief

    def band_height(self, point: Point) -> float:
        """Where a point looks up its colour in the strata table."""
        dip = (self._relief or self.relief(1, None)).dip
        x, y = (min(max(round(along * self._detail), 0), len(dip) - 1) for along in point[:2])
        return point[2] + float(dip[y, x])


def paint(landscape: Landscape, detail: int, strata: Array | None = None) -> Relief:
    _, second, patches = textures(detail)
    with ThreadPoolExecutor(1) as aside:
        shaped = aside.submit(_heights, landscape.height, detail)
        waters = *channels(landscape, detail), upsample(lake_levels(landscape), detail)
        tints = _sediment_tint(landscape), soil_colours(landscape.rock_seed)
        heights = shaped.result()
        ground, half = np.empty((*heights.shape, 4), np.uint8), len(heights) // 2
        colour = partial(_colour, heights, waters, (*tints, patches, second), ground)
        northern = aside.submit(colour, 0, half)
        colour(half, len(heights))
        northern.result()
    strata = decorative_strata(landscape.rock_seed) if strata is None else strata
    scrub = _scrub(heights[::detail, ::detail], ground[::detail, ::detail, 3], landscape.rock_seed)
    return Relief(heights, ground, strata, _dip(detail), landscape.aspect, scrub)


def _heights(height: Array, detail: int) -> Array:
    smooth = upsample(height, detail)
    heights = np.empty_like(smooth)
    _shape(smooth, _raggedness(height), textures(detail), _terrace(), heights)
    return heights


def _scrub(z: Array, wetness: Array, seed: int) -> Array:
    """Sparse on the floor, thicker on the plateau, and thickest beside water."""
    upland = (0.2 + 0.45 * scrub_of(seed)) * ramp(24, 33, z)
    return np.minimum(0.16 + upland + blur(wetness, 2) / 60, 1)


@cache
def _terrace() -> Array:
    return shown_height(np.linspace(LOWEST, HIGHEST, _TABLE_ROWS + 1)).astype(np.float32)


@lru_cache(maxsize=2)
def textures(detail: int) -> tuple[Array, ...]:
    """Two patterns of buttresses, of which the second also places sand bars, and one of soil."""
    bands = ((81, 14, 1.0, 0.33), (82, 11, 1.0, 0.33), (83, 60, 2, 0.6))
    return tuple(noise(seed, long, short, detail, rough) for seed, long, short, rough in bands)


@lru_cache(maxsize=2)
def _dip(detail: int) -> Array:
    return upsample(0.30 * noise(85, 128, 14, rough=0.3), detail)


@cache
def _tongues() -> Array:
    """Where kinds are nearly even, each wins in patches."""
    return np.stack([1 + 0.16 * noise(86 + kind, 14, 2.5, rough=0.7) for kind in range(4)])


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
    weights = depths / (depth + 1e-9) * _tongues()
    weights = np.square(np.square(weights) * weights)
    colours = np.einsum("kyx,kc->cyx", weights / (weights.sum(0) + 1e-12), SEDIMENTS)
    # The sheet floods' tracks, which fan out from each river mouth.
    streaks = np.clip((depth + 1e-4) / (blur(depth, 3) + 1e-4) - 1, -0.15, 0.15)
    cover = ramp(0.0, 1.0, depth / (1.3 * FAN_DEPTH)) * (1 + 1.2 * streaks)
    cover *= 0.22 + 0.5 * ramp(0.2, 0.15, landscape.height)
    return np.dstack([*(colours * cover), cover]).astype(np.float32)


@kernel
def _shape(smooth: Array, raggedness: Array, noises: Arrays, terrace: Array, out: Array) -> None:
    """Model heights to z. Walls are moved in and out by about a cell, unlike at each level."""
    (first, second, patches), to_cells = noises, SPAN / (len(out) - 1)
    for y in range(len(out)):
        for x in range(len(out)):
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
            out[y, x] = below + (terrace[int(row) + 1] - below) * (row - int(row))


@kernel
def _colour(
    heights: Array, waters: Arrays, covers: Arrays, ground: Array, top: int, bottom: int
) -> None:
    """Colour some rows of the ground, and level the heights where there is water."""
    from_bank, river_level, river_width, lake_level = waters
    tint, soils, patches, bars = covers
    count, cells = len(heights), len(tint)
    to_cells = (cells - 1.001) / (count - 1)
    shallows, deeps = simd.load(_SHALLOWS, 0, 4), simd.load(_DEEPS, 0, 4)
    strand = simd.load(_STRAND, 0, 4)
    for y in range(top, bottom):
        for x in range(count):
            z, patch, bank = heights[y, x], patches[y, x], from_bank[y, x]
            river = shore = 0.0
            if bank < 2.0:
                ashore = smoothstep(0.25, 0.0, lake_level[y, x] - z)
                strength = smoothstep(0.05, 0.3, river_width[y, x])
                # A river cuts its own bed, but builds none out from a cliff: there it falls.
                drop = river_level[y, x] - z
                bedded = smoothstep(0.4 + 1.6 * strength, 0.1, bank) * smoothstep(1.5, 0.4, drop)
                z += drop * bedded * strength * ashore
                # Bars of sand reach into the wider rivers.
                bank += river_width[y, x] * (0.75 * smoothstep(0.5, 1.7, bars[y, x]) - 0.15)
                river = smoothstep(0.8, -0.8, bank / to_cells) * strength
                shore = smoothstep(0.35 + 0.5 * river_width[y, x], 0.1, from_bank[y, x]) * strength

            row = int(clamp((z + 0.5 * patch - BOTTOM) / (TOP - BOTTOM), 0.0, 0.999) * len(soils))
            # Pale slickrock shows through the soil, which has a dark crust in other places.
            ragged = patch + 0.45 * bars[y, x]
            pale = smoothstep(0.75, 1.0, ragged) - smoothstep(-0.7, -1.2, ragged) + 0.3 * patch
            soil = simd.load(soils, row * 4, 4) * (simd.rgba(0.06, 0.095, 0.12, 0) * pale + 1.0)
            u, v = x * to_cells, y * to_cells
            at = (int(v) * cells + int(u)) * 4
            north, south = simd.load(tint, at, 8), simd.load(tint, at + cells * 4, 8)
            west, east = simd.halves(north + (south - north) * (v - int(v)))
            sediment = west + (east - west) * (u - int(u))
            # A fan ends in lobes, and has thinner streaks where the ground shows through.
            cover = simd.lane(sediment, 3) + 1e-4
            lobe = smoothstep(0.26, 0.34, cover * (1.0 + 0.28 * bars[y, x] + 0.15 * patch))
            sediment = sediment * (0.4 + lobe * (0.4 - 0.07 * ragged) / clamp(cover, 0.3, 1.0))
            soil = (soil * (1.0 - simd.lane(sediment, 3)) + sediment) * simd.rgba(1, 1, 1, 0)

            depth = lake_level[y, x] - z
            shore = clamp(smoothstep(-0.3, -0.1, depth), shore, 1.0)
            soil = soil + (strand - soil) * (0.7 * shore)
            damp = clamp(smoothstep(0.45, 0.05, bank) * shore, smoothstep(-0.14, -0.03, depth), 1.0)
            soil = soil + simd.rgba(0, 0, 0, DAMP * damp)
            if river > 0.0:
                water = shallows + (deeps - shallows) * smoothstep(0.35, -1.7, bank)
                soil = soil + (water - soil) * river
            if depth > -0.02:
                water = deeps + (shallows - deeps) * math.exp(-1.2 * depth)
                soil = soil + (water - soil) * smoothstep(-0.02, 0.06, depth)
                z = clamp(lake_level[y, x], z, TOP)
            heights[y, x] = z
            simd.store(ground, (y * count + x) * 4, soil)
