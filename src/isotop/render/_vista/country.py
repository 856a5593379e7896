"""The decorative country round the block. It takes its scarp, levels and colours from the land."""

import math
import threading
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from isotop._numeric.arrays import Array, noise
from isotop._numeric.grids import blur
from isotop._scene import BOTTOM, SPAN, TOP, Relief
from isotop.render._daylight import lamps, light_elevation, shadow_heights, usual_sun
from isotop.render._photo.rock import form_of, lie_of
from isotop.render._photo.textures import HALFWAY, MARGIN, grain_tile
from isotop.render._vista import atlas

#: The sun of a vista's dusk is lower than the block's, as there is a sky to show it in.
DUSK_ELEVATION = 6.0
_LEVELS = 384
_one_at_a_time = threading.Lock()


@dataclass(frozen=True, eq=False)
class Country:
    """The land out to the horizon. Each grid is an atlas, as sample() describes."""

    relief: Relief
    form: Array
    lies: Array
    #: What it was made from.
    block: Relief


@cache
def swells_tile() -> Array:
    """Four unrelated patterns of waves, from 1/40 to 1/2 of a tile."""
    tile = np.dstack([noise(seed, 128, 6, rough=0.25) for seed in range(131, 135)])
    return np.pad(tile, ((0, 1), (0, 1), (0, 0)), "wrap")


def nearest(grid: Array, x: Any, y: Any) -> Array:
    """An atlas at some positions."""
    last, east, south = grid.shape[1] - 1, x - SPAN / 2, y - SPAN / 2
    far = np.maximum(abs(east), abs(south)) > SPAN / 2 + MARGIN
    squeezed = 0.5 * last / (np.sqrt(east * east + south * south) + HALFWAY)
    per_cell = np.where(far, squeezed, last / (SPAN + 2 * MARGIN))
    row, column = (((last + 1) / 2 + each * per_cell).astype(np.intp) for each in (south, east))
    found: Array = grid[row + far * (last + 1), column]
    return found


def country_of(relief: Relief) -> Country:
    with _one_at_a_time:
        return _country_of(relief)


@lru_cache(maxsize=2)
def outline_of(relief: Relief) -> Relief:
    """Atlases with a point to a cell, which are quick to make and enough to find one's way by."""
    cells = np.s_[:: _detail(relief), :: _detail(relief)]
    grids = {name: getattr(relief, name)[cells] for name in ("heights", "ground", "dip")}
    form, ground = _extended(replace(relief, **grids))
    return replace(relief, heights=form[..., 0].copy(), ground=ground)


@lru_cache(maxsize=1)
def _country_of(relief: Relief) -> Country:
    aspect = relief.aspect
    aspect = aspect._replace(sun=aspect.sun or usual_sun(aspect, DUSK_ELEVATION))
    form, ground = _extended(relief)
    side, light, rise = form.shape[1], lamps(aspect), light_elevation(aspect)
    level = math.cos(rise)
    atlas.light_country(form, (light.sun_x / level, light.sun_y / level, math.tan(rise)))
    atlas.feather(form)
    near, far = (
        Relief(form[rows, :, 0], ground[rows], relief.strata, form[rows, :, 2])
        for rows in (np.s_[:side], np.s_[side:])
    )
    # The country's shadows enter the block as if they were walls along the margin.
    walls = near.heights.copy()
    for rim in (np.s_[[0, -1]], np.s_[:, [0, -1]]):
        walls[rim] = np.maximum(walls[rim], form[:side, :, 3][rim])
    form[:side] = form_of(near, shadow_heights(walls, aspect, rise, SPAN + 2 * MARGIN))
    lies = np.concatenate([lie_of(near), lie_of(far) * np.array([0.2, 0.2, 1, 0.4], np.float32)])
    for grid in (form, ground, lies):
        atlas.feather(grid)
    scrub = _scrub(relief, lies.shape[1])
    wide = Relief(form[..., 0], ground, relief.strata, form[..., 2], aspect, scrub)
    return Country(wide, form, lies, relief)


def _detail(relief: Relief) -> int:
    return (len(relief.heights) - 1) // SPAN


def _extended(relief: Relief) -> tuple[Array, Array]:
    """Atlases of the form, which has only its heights and dip so far, and of the ground."""
    detail = _detail(relief)
    cells, margin = relief.heights[::detail, ::detail], MARGIN * detail
    heights, ranks = _ranks(cells)
    upland = np.interp(cells, heights, ranks).clip(0, 1)
    near, far = (0.5 + gain * (blur(upland, reach) - 0.5) for reach, gain in ((12, 1.2), (45, 2.2)))
    blurred = np.dstack([near.clip(0, 1), far.clip(0, 1), relief.dip[::detail, ::detail], far])
    levels = np.interp(np.linspace(-atlas.RANKS, atlas.RANKS, 4096), ranks, heights)
    soils = _soils(cells, relief.ground[::detail, ::detail])
    tables = (np.array([table, table], np.float32) for table in (ranks, levels, soils))

    side = len(relief.heights) + 2 * margin
    form, ground = (np.zeros((2 * side, side, 4), kind) for kind in (np.float32, np.uint8))
    own = np.ascontiguousarray(relief.heights, np.float32), np.ascontiguousarray(relief.ground)
    block = (*own, blurred.astype(np.float32))
    atlas.extend(block, (*tables, swells_tile(), grain_tile()), form, ground)
    inner = np.s_[margin : side - margin, margin : side - margin]
    form[inner][..., 0], form[inner][..., 2], ground[inner] = own[0], relief.dip, own[1]
    # The country's square has the block in it too, for lookups that fall just inside its edge.
    reach = (np.arange(side) - (side - 1) / 2) / ((side - 1) / 2)
    middle = np.flatnonzero(abs(reach) < 0.31)
    east, south = reach[middle], reach[middle, None]
    x, y = (SPAN / 2 + way * HALFWAY / (1 - np.hypot(east, south)) for way in (east, south))
    rows, columns = np.nonzero((x >= 0) & (x <= SPAN) & (y >= 0) & (y <= SPAN))
    for grid in (form, ground):
        grid[side + middle[rows], middle[columns]] = nearest(
            grid, x[rows, columns], y[rows, columns]
        )
    return form, ground


def _ranks(cells: Array) -> tuple[Array, Array]:
    """Heights, and a rank for each. A bench spans more ranks than a cliff, as it has more area."""
    areas, heights = np.histogram(cells, _LEVELS, (BOTTOM, TOP))
    usual = np.median(areas[areas > 0])
    runs = np.concatenate([[0], np.cumsum(np.clip(areas / usual, 0.3, 3.0) ** 1.5)])
    edge = np.concatenate([cells[0], cells[-1], cells[:, 0], cells[:, -1]])
    floor, high = np.percentile(edge, (8, 90))
    plateau = max(np.median(edge[edge >= (floor + high) / 2]), floor + 1)
    low, top = np.interp((floor, plateau), heights, runs)
    return heights, (runs - low) / (top - low)


def _soils(cells: Array, ground: Array) -> Array:
    """The usual colour of dry ground at each height, near the edge, where there are few fans."""
    dry = ground[..., 3] <= ground[..., 3].min()
    inset = SPAN / 2 - np.maximum(*np.abs(np.mgrid[: SPAN + 1, : SPAN + 1] - SPAN / 2))
    weights, colours = np.exp(-inset[dry] / 6), ground[dry]
    rows = ((cells[dry] - BOTTOM) * (64 / (TOP - BOTTOM))).astype(np.intp).clip(0, 63)
    total = np.bincount(rows, weights, 64)
    known = np.flatnonzero(total)
    means = (np.bincount(rows, weights * colours[:, n], 64)[known] / total[known] for n in range(3))
    return np.stack([*(np.interp(range(64), known, mean) for mean in means), np.zeros(64)], 1)


def _scrub(relief: Relief, side: int) -> Array:
    scrub = np.full((2 * side, side), np.median(relief.scrub), np.float32)
    at = ((np.arange(side) - MARGIN).clip(0, SPAN) * (len(relief.scrub) - 1) / SPAN).astype(np.intp)
    scrub[:side] = relief.scrub[at[:, None], at]
    return scrub
