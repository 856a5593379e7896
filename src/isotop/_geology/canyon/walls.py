"""Rock steeper than its critical slope fails, which widens slots into canyons."""

import math

from isotop._numeric.arrays import Array
from isotop._numeric.jit import clamp, helper, kernel


@helper
def _lower(a: float, b: float) -> float:
    return a if a < b else b


@kernel
def fail_walls(height: Array, uncut: Array, critical: Array) -> None:
    """Sweep the grid from each corner, lowering cells until no slope is over `critical`.

    Failure only spreads from erosion: no cell ends further below `uncut`, the land that no rain
    has touched, than a neighbour already is. So natural cliffs stand, and no rain means no gorge.
    """
    last = len(height) - 1
    for sweep in range(4):
        for down in range(last + 1):
            y = down if sweep & 1 else last - down
            north, south = (y - 1 if y > 0 else y), (y + 1 if y < last else y)
            for across in range(last + 1):
                x = across if sweep & 2 else last - across
                west, east = (x - 1 if x > 0 else x), (x + 1 if x < last else x)
                beside = _lower(height[y, west], height[y, east])
                ahead = _lower(height[north, x], height[south, x])
                slope, here = critical[y, x], height[y, x]
                if here - _lower(beside, ahead) <= slope * math.sqrt(0.5):
                    continue
                deepest = _lower(
                    _lower(height[y, west] - uncut[y, west], height[y, east] - uncut[y, east]),
                    _lower(height[north, x] - uncut[north, x], height[south, x] - uncut[south, x]),
                )
                lowest = uncut[y, x] + 0.9 * deepest
                if lowest >= here:
                    continue
                # The upwind solution of |gradient| = slope, which favours no direction.
                stable = _lower(beside, ahead) + slope
                if abs(beside - ahead) < slope:
                    spare = 2.0 * slope * slope - (beside - ahead) * (beside - ahead)
                    stable = 0.5 * (beside + ahead + math.sqrt(spare))
                height[y, x] = clamp(stable, lowest, here)
