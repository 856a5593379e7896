"""Patterns that repeat, and the lookups that kernels make in them and in the land's grids."""

from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from isotop._numeric.arrays import Array, noise, ramp, uniform
from isotop._numeric.bundle import each, floor, larger, some, sqrt, where
from isotop._numeric.jit import HELPER_OPTIONS, clamp, helper
from isotop._numeric.lookups import bilinear
from isotop._scene import SPAN

#: In cells: an atlas's margin, and how far out the country is half way to the edge of its square.
MARGIN, HALFWAY = 12, 300.0
_BLOCKS, _BLOCK_TEXELS = 16, 24
_JOINTS_SIDE = _BLOCKS * _BLOCK_TEXELS


@cache
def grain_tile() -> Array:
    """Waves from 1/64 to 1/6 of a tile: their height, their slopes east and south, and others."""
    value = noise(111, 40, 4, rough=0.8)
    east, south = (np.roll(value, -1, axis) - np.roll(value, 1, axis) for axis in (1, 0))
    tile = np.dstack([value, east / east.std(), south / south.std(), noise(112, 40, 4, rough=1.0)])
    return np.pad(tile, ((0, 1), (0, 1), (0, 0)), "wrap")


@cache
def joints_tile() -> Array:
    """Rock in plan, broken into blocks with flat faces: how far each is set back, from 0 to 1."""
    dice = uniform(113, 5 * _BLOCKS**2).astype(np.float32).reshape(5, _BLOCKS, 1, _BLOCKS, 1)
    within = (np.arange(_BLOCK_TEXELS, dtype=np.float32) + 0.5) / _BLOCK_TEXELS
    distances, faces = [], []
    for row, column in np.ndindex(3, 3):
        x, y, back, tilt_x, tilt_y = np.roll(dice, (1 - row, 1 - column), (1, 3))
        east, south = within - (x + column - 1), within[:, None, None] - (y + row - 1)
        distances.append(east * east + south * south)
        faces.append(back + 0.7 * (tilt_x - 0.5) * east + 0.7 * (tilt_y - 0.5) * south)
    nearest, second, face = distances[0], np.full_like(distances[0], 9), faces[0]
    for distance, other in zip(distances[1:], faces[1:], strict=True):
        second = np.minimum(second, np.maximum(nearest, distance))
        face, nearest = np.where(distance < nearest, other, face), np.minimum(nearest, distance)
    crack = ramp(0.11, 0.0, second - nearest)
    tile = np.clip(0.8 * face + (1.05 - 0.8 * face) * crack, 0, 1)
    return np.pad(tile.reshape(_JOINTS_SIDE, -1), (0, 1), "wrap").astype(np.float32)


def _on_block(grid: Any, x: Any, y: Any) -> Any:
    detail = (len(grid) - 1) * (1.0 / SPAN)
    return bilinear(grid, x * detail, y * detail)


def _in_atlas(grid: Any, x: Any, y: Any) -> Any:
    last, east, south = grid[0].shape[1] - 1.0, x - SPAN / 2, y - SPAN / 2
    per_cell, top = each(last / (SPAN + 2 * MARGIN)), each(0.0)
    far = larger(abs(east), abs(south)) > SPAN / 2 + MARGIN - 0.01
    if some(far):
        squeezed = 0.5 * last / (sqrt(east * east + south * south) + HALFWAY)
        per_cell, top = where(far, squeezed, per_cell), far * (last + 1.0)
    return bilinear(grid[0], 0.5 * last + east * per_cell, top + 0.5 * last + south * per_cell)


def sample(grid: Any, x: Any, y: Any) -> Any:
    """A grid over the block, or a vista's atlas in a tuple of one, at a position in cells.

    An atlas is two squares, one under the other: the block with a margin, and all the country.
    """
    raise TypeError("only kernels can sample")


@overload(sample, jit_options=HELPER_OPTIONS)  # type: ignore[untyped-decorator]
def _sample_by_type(grid: Any, x: Any, y: Any) -> Any:
    return _on_block if isinstance(grid, types.Array) else _in_atlas


@helper
def tiled(tile: Array, u: Any, v: Any) -> Any:
    """`u` and `v` count whole tiles."""
    return bilinear(tile, (u - floor(u)) * (len(tile) - 1), (v - floor(v)) * (len(tile) - 1))


@helper
def resolved(cells: float, pixel: float) -> float:
    """Detail fades as it shrinks to a pixel, where it would only sparkle."""
    return clamp(cells / pixel - 0.6, 0.0, 1.0)
