"""The block as triangles, which together close it.

Points are in cells from the middle of its underside: east, north and up. That is right-handed,
unlike a Relief, whose y runs south. Seen from outside, each triangle runs anticlockwise.
"""

from typing import NamedTuple

import numpy as np

from isotop._numeric.arrays import Array
from isotop._scene import BOTTOM, SPAN

#: The way that each side faces, as a Relief's x and y, in the order of `edges`.
FACING = ((0, 1), (1, 0), (0, -1), (-1, 0))


class Mesh(NamedTuple):
    #: (points, 3).
    points: Array
    #: (triangles, 3): indexes of points.
    triangles: Array


def top(heights: Array) -> Mesh:
    """A point for each of a square grid's, in the same order."""
    count = len(heights)
    south, east = np.meshgrid(*[np.linspace(-SPAN / 2, SPAN / 2, count)] * 2, indexing="ij")
    points = np.dstack([east, -south, heights - BOTTOM]).reshape(-1, 3)
    north_west = np.arange(count * count).reshape(count, count)[:-1, :-1].ravel()
    corners = north_west[:, None] + (0, count, count + 1, 1)
    # Each square is cut along its more level diagonal, or the rims of cliffs would be toothed.
    z = heights.ravel()[corners]
    other_way = abs(z[:, 0] - z[:, 2]) > abs(z[:, 1] - z[:, 3])
    corners[other_way] = np.roll(corners[other_way], 1, axis=1)
    return Mesh(points, corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))


def edges(grid: Array) -> tuple[Array, ...]:
    """A grid's south, east, north and west edges, each from left to right as seen from outside."""
    return grid[-1], grid[::-1, -1], grid[0, ::-1], grid[:, 0]


def side(rim: Array) -> Mesh:
    """The face under one of `edges`. Its points are the rim's, and then those below them."""
    count = len(rim)
    corners = np.arange(count - 1)[:, None] + (0, count, count + 1, 1)
    return Mesh(np.vstack([rim, rim * (1, 1, 0)]), corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))


def underside(rims: tuple[Array, ...]) -> Mesh:
    """A fan from the middle, which takes far fewer triangles than a grid."""
    ring = np.vstack([rim[:-1] for rim in rims]) * (1, 1, 0)
    count, each = len(ring), np.arange(len(ring))
    triangles = np.column_stack([np.full(count, count), (each + 1) % count, each])
    return Mesh(np.vstack([ring, (0, 0, 0)]), triangles)


def block(heights: Array) -> list[Mesh]:
    """The top, the four sides in the order of `edges`, and the underside."""
    land = top(heights)
    rims = edges(land.points.reshape(*heights.shape, 3))
    return [land, *map(side, rims), underside(rims)]
