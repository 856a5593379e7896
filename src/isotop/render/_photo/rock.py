"""The solid that rays meet: the land, with its cliffs cut back into jointed blocks and ledges."""

from typing import Any

import numpy as np

from isotop._numeric import simd
from isotop._numeric.arrays import Array, uniform
from isotop._numeric.bundle import clamp, parts, some
from isotop._numeric.grids import blur
from isotop._numeric.jit import helper, kernel, smoothstep
from isotop._numeric.lookups import look_up
from isotop._scene import BOTTOM, SPAN, STRATA_ROWS, TOP, Relief
from isotop.render._daylight import light_elevation, shadow_heights
from isotop.render._photo.textures import sample, tiled

#: How far into a cliff the joints go, in cells.
_CUT_CELLS = 0.75
_ROWS_PER_CELL = STRATA_ROWS / (TOP - BOTTOM)


def form_of(relief: Relief, shadow: Array | None = None) -> Array:
    """For each point: its height, how far joints may cut that, the dip, and the shadow's height."""
    heights = np.ascontiguousarray(relief.heights, np.float32)
    form = np.empty((*heights.shape, 4), np.float32)
    if shadow is None:
        shadow = shadow_heights(heights, relief.aspect, light_elevation(relief.aspect))
    ground, dip = np.ascontiguousarray(relief.ground), np.ascontiguousarray(relief.dip, np.float32)
    _fill_form(heights, ground, dip, shadow, form)
    return form


def lie_of(relief: Relief) -> Array:
    """For each cell: the rise east and south, the height round about, and the share of talus."""
    detail = (len(relief.heights) - 1) // SPAN
    cells = relief.heights[::detail, ::detail]
    south, east = np.gradient(blur(cells, 1))
    near = blur(cells, 3)
    talus = np.clip(blur(np.maximum(near - cells - 0.15, 0), 2) * 2.2, 0, 1)
    return np.dstack([east, south, 0.5 * near + 0.5 * blur(cells, 12), talus]).astype(np.float32)


def beds_of(strata: Array) -> Array:
    """For each row of the strata: shifts of the large joints and the small, and a set-back."""
    z = np.linspace(0, TOP - BOTTOM, STRATA_ROWS)
    beds = np.empty((STRATA_ROWS, 4), np.float32)
    for lane, (seed, thickness, slip) in enumerate(((114, 3.0, 0.04), (116, 0.55, 1.0))):
        tops = np.cumsum(thickness * (0.25 + 1.5 * uniform(seed, 400)))
        beds[:, lane] = slip * uniform(seed + 1, 401)[np.searchsorted(tops, z)]
    # Pale beds are the hard ones, and stand out from the dark.
    tone = np.pad(np.log(strata[:, :3].sum(1) + 30.0), 30, "edge")
    contrast = tone[30:-30] - np.convolve(tone, np.full(61, 1 / 61), "valid")
    beds[:, 2] = 0.06 - 0.2 * np.tanh(7 * contrast)
    beds[:, 3] = 0
    return beds


@helper
def bed(table: Array, level: Any) -> Any:
    """A row of the strata or of the beds. `level` is z with the dip added."""
    return look_up(table, (level - BOTTOM) * _ROWS_PER_CELL)


@helper
def setback(joints: Array, x: Any, y: Any, layer: Any) -> Any:
    """How far a cliff is cut back, from 0 to 1, in a `layer` from the table of beds."""
    large, small, softness, _ = parts(layer)
    # The large joints only slip a little from bed to bed, so that columns stand tall.
    columns = tiled(joints, 0.0325 * x + large, 0.0325 * y + 0.6 * large)
    blocks = tiled(joints, 0.062 * x + 0.044 * y + small, 0.062 * y - 0.044 * x + 3.0 * small)
    return clamp(0.72 * columns + 0.16 * blocks + softness, 0.0, 1.0)


@helper
def clearance(form: Any, beds: Array, joints: Array, point: Any) -> Any:
    """How far a point is above the rock. It is negative inside."""
    x, y, z, _ = parts(point)
    height, cut, dip, _ = parts(sample(form, x, y))
    if some(cut):
        return z - height + cut * setback(joints, x, y, bed(beds, z + dip))
    return z - height


@kernel
def _fill_form(heights: Array, ground: Array, dip: Array, shadow: Array, form: Array) -> None:
    count = len(heights)
    reach = int(_CUT_CELLS * (count - 1) / SPAN + 0.6)
    aslant = int(0.707 * reach + 0.5)
    for y in range(count):
        for x in range(count):
            z, drop, at = heights[y, x], 0.0, y * count + x
            if reach <= x < count - reach and reach <= y < count - reach:
                lowest = simd.load(heights, at, 1)
                for step in (reach, reach * count, aslant * (count - 1), aslant * (count + 1)):
                    lowest = simd.minimum(lowest, simd.load(heights, at - step, 1))
                    lowest = simd.minimum(lowest, simd.load(heights, at + step, 1))
                drop = z - simd.lane(lowest, 0)
            cut = drop * smoothstep(0.45, 1.0, drop) * (1.0 - ground[y, x, 3] * (1.0 / 255.0))
            simd.store(form, at * 4, simd.rgba(z, cut, dip[y, x], shadow[y, x]))
