"""Resampling and smoothing of square grids."""

import numpy as np

from isotop._base.units import SIZE
from isotop._numeric import simd
from isotop._numeric.arrays import Array
from isotop._numeric.jit import clamp, helper, kernel


def upsample(grid: Array, detail: int) -> Array:
    """A cubic B-spline through a grid, as float32 with `detail` points to a cell.

    It smooths a little and never overshoots, so cliffs get no false rims.
    """
    t = np.arange(detail)[:, None] / detail
    cubics = [(1 - t) ** 3, 3 * t**3 - 6 * t**2 + 4, -3 * t**3 + 3 * t**2 + 3 * t + 1, t**3]
    weights = (np.hstack(cubics) / 6).astype(np.float32)
    count = (len(grid) - 1) * detail + 1
    for _ in range(2):
        rows = np.ascontiguousarray(grid.T, np.float32)
        grid = np.empty((count, rows.shape[1]), np.float32)
        _stretch_rows(rows, weights, grid)
    return grid


def blur(grid: Array, radius: float) -> Array:
    """Nearly Gaussian smoothing over about `radius` points, as float32."""
    reach = max(round(radius * 0.6), 1)
    for _ in range(2):
        rows = np.array(grid.T, np.float32, order="C")
        grid, sums = np.empty_like(rows), np.empty(rows.shape[1], np.float32)
        _average_rows(rows, reach, sums, grid)
        _average_rows(grid, reach, sums, rows)
        grid = rows
    return grid


@helper
def bilinear(grid: Array, x: float, y: float) -> float:
    """A float32 grid of any detail, at a position in cells."""
    count = len(grid)
    detail = (count - 1) * (1.0 / (SIZE - 1))
    x, y = clamp(x * detail, 0.0, count - 1.001), clamp(y * detail, 0.0, count - 1.001)
    at = int(y) * count + int(x)
    north = simd.load(grid, at, 2)
    between = north + (simd.load(grid, at + count, 2) - north) * (y - int(y))
    west = simd.lane(between, 0)
    return west + (simd.lane(between, 1) - west) * (x - int(x))


@kernel
def _stretch_rows(rows: Array, weights: Array, out: Array) -> None:
    """Each row of `out` mixes four of `rows`, by the next row of `weights` in turn."""
    last = len(rows) - 1
    for index in range(len(out)):
        row, part = index // len(weights), index % len(weights)
        first, second = rows[row - 1 if row > 0 else 0], rows[row]
        third = rows[row + 1 if row < last else last]
        fourth = rows[row + 2 if row + 1 < last else last]
        a, b, c, d = weights[part, 0], weights[part, 1], weights[part, 2], weights[part, 3]
        for x in range(rows.shape[1]):
            out[index, x] = a * first[x] + b * second[x] + c * third[x] + d * fourth[x]


@kernel
def _average_rows(rows: Array, reach: int, sums: Array, out: Array) -> None:
    """A moving mean of the rows within `reach`. `sums` is scratch for one row."""
    last, share = len(rows) - 1, np.float32(1 / (2 * reach + 1))
    for x in range(len(sums)):
        sums[x] = rows[0, x] * (2 * reach + 1)
    for index in range(-reach, len(rows)):
        entering = rows[index + reach if index + reach < last else last]
        leaving = rows[index - reach - 1 if index > reach else 0]
        target = out[index if index > 0 else 0]
        for x in range(len(sums)):
            sums[x] += entering[x] - leaving[x]
            target[x] = sums[x] * share
