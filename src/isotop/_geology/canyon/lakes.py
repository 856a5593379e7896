"""Lakes: each pit holds the water that ends in it, up to its spill height, less evaporation."""

import numpy as np

from isotop._geology.canyon.drainage import STEP_X, STEP_Y
from isotop._numeric.arrays import Array
from isotop._numeric.jit import clamp, kernel

#: Lake volume, in height x cells, from one core's rain for an hour.
VOLUME_PER_CORE_HOUR = 900.0
EVAPORATION_PER_HOUR = 0.004


def refill(water: Array, height: Array, filled: Array, discharge: Array, hours: float) -> None:
    """Update the water depth of a square grid in place."""
    unvisited = filled > height.ravel()
    depth = water.ravel()
    depth *= unvisited
    members = np.empty(depth.size, np.int64)
    _refill(depth, height.ravel(), len(height), filled, discharge, hours, unvisited, members)


@kernel
def _refill(
    water: Array,
    height: Array,
    size: int,
    filled: Array,
    discharge: Array,
    hours: float,
    unvisited: Array,
    members: Array,
) -> None:
    """`unvisited` marks the cells in pits. `members` is scratch for the cells of one pit."""
    for first in range(len(height)):
        if not unvisited[first]:
            continue
        members[0], unvisited[first] = first, False
        found, visited = 1, 0
        volume = inflow = capacity = 0.0
        bottom = spill = filled[first]
        while visited < found:
            cell = members[visited]
            visited += 1
            volume += clamp(water[cell] - EVAPORATION_PER_HOUR * hours, 0.0, water[cell])
            capacity += spill - height[cell]
            inflow = discharge[cell] if discharge[cell] > inflow else inflow
            bottom = height[cell] if height[cell] < bottom else bottom
            for way in range(8):
                x, y = cell % size + STEP_X[way], cell // size + STEP_Y[way]
                if 0 <= x < size and 0 <= y < size and unvisited[y * size + x]:
                    unvisited[y * size + x] = False
                    members[found] = y * size + x
                    found += 1
        volume += inflow * hours * VOLUME_PER_CORE_HOUR

        level, too_high = (spill if volume >= capacity else bottom), spill
        while too_high - level > 1e-6:
            trial, held = 0.5 * (level + too_high), 0.0
            for member in range(found):
                held += clamp(trial - height[members[member]], 0.0, 2.0)
            level, too_high = (level, trial) if held > volume else (trial, too_high)
        for member in range(found):
            water[members[member]] = clamp(level - height[members[member]], 0.0, 2.0)
