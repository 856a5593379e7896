"""The walls of the river's gorge: layered rock that weathers, creeps and fails."""

import math

from isotop._geology.river import layers
from isotop._geology.river.layers import CRITICAL_SLOPE, PERIOD, SETBACK, WEATHERING
from isotop._numeric.arrays import Array
from isotop._numeric.jit import clamp, helper, kernel

#: D, in square metres a year.
CREEP = 2e-5
#: Metres a year of lowering for each unit of slope beyond the critical one.
FAILURE = 1.6e-3
#: Metres above the frost line at which the weathering of soft rock has doubled.
_FROST_SCALE = 40.0
#: No face retreats by more of a cell than this in a step, which makes any step stable.
_FASTEST = 0.65
_GENTLEST = float(CRITICAL_SLOPE.min())


@helper
def _fall(here: float, one: float, other: float) -> float:
    """How far down the lower of two opposite neighbours is."""
    return clamp(here - (one if one < other else other), 0.0, math.inf)


@helper
def _setback(level: float) -> float:
    metre = math.floor(level)
    row = metre & (PERIOD - 1)
    within = SETBACK[row] + (level - metre) * (SETBACK[row + 1] - SETBACK[row])
    return (metre - row) * (SETBACK[PERIOD] / PERIOD) + within


@kernel
def wear_walls(
    height: Array,
    debris: Array,
    before: Array,
    to_level: Array,
    fracturing: Array,
    soundness: Array,
    lifted: float,
    frost_line: float,
    cell: float,
    years: float,
) -> None:
    """Move rock from each cell to its lower neighbours. `before` is a copy of `height`.

    What creeps stays as ground. What weathers or fails is loose debris, which shields nothing and
    is handed on downhill at every step. `to_level` is the tilt of the layers, `fracturing` and
    `soundness` are as in course.py, and `cell` is a width. All lengths are in metres.
    """
    last = len(height) - 1
    creep = clamp(CREEP * years / (cell * cell), 0.0, 0.02)
    for y in range(last + 1):
        north, south = (y - 1 if y > 0 else y), (y + 1 if y < last else y)
        for x in range(last + 1):
            west, east = (x - 1 if x > 0 else x), (x + 1 if x < last else x)
            here = before[y, x]
            around = before[y, west] + before[y, east] + before[north, x] + before[south, x]
            height[y, x] = here + creep * (around - 4.0 * here)

            fall_x = _fall(here, before[y, west], before[y, east])
            fall_y = _fall(here, before[north, x], before[south, x])
            fall_a = _fall(here, before[north, west], before[south, east])
            fall_b = _fall(here, before[north, east], before[south, west])
            # Straight pairs alone would square every cliff to the grid.
            straight = math.sqrt(fall_x * fall_x + fall_y * fall_y)
            fall = 0.5 * (straight + math.sqrt(0.5 * (fall_a * fall_a + fall_b * fall_b)))
            if fall == 0.0:
                continue

            level = here + to_level[y, x] - lifted
            metre = math.floor(level)
            layer = layers.LAYER_OF_METRE[metre & (PERIOD - 1)]
            slope = fall / cell
            exposure = years * slope * fracturing[y, x]
            lost = exposure * WEATHERING[layer] / CRITICAL_SLOPE[layer]
            if here > frost_line and CRITICAL_SLOPE[layer] < 1.0:
                frost = (here - frost_line) * (1.0 / _FROST_SCALE)
                lost *= 1.0 + frost * frost
            # Soft rock is stripped down to the hard layer beneath, and no further: a bench.
            left = level - metre + (metre & (PERIOD - 1)) - layers.FLOORS[layer]
            if lost > left:
                beneath = exposure * WEATHERING[layer - 1] / CRITICAL_SLOPE[layer - 1]
                lost = left + clamp(beneath * (1.0 - left / lost), 0.0, lost - left)
            if slope > _GENTLEST * soundness[y, x]:
                # A face is only as strong as the layers in it, so soft rock undermines its cap.
                critical = fall / (_setback(level) - _setback(level - fall))
                lost += years * FAILURE * clamp(slope - critical * soundness[y, x], 0.0, math.inf)
            lost = clamp(lost, 0.0, _FASTEST * fall)

            height[y, x] -= lost
            low_x, low_y, lowest = x, y, here
            for row in (north, y, south):
                for column in (west, x, east):
                    if before[row, column] < lowest:
                        low_x, low_y, lowest = column, row, before[row, column]
            debris[low_y, low_x] += debris[y, x] + lost
            debris[y, x] = 0.0
