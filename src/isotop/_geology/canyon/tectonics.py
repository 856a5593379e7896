"""Memory lifts mesas, and all land relaxes towards what memory now holds up."""

import math
from typing import NamedTuple

import numpy as np

from isotop._numeric.arrays import Array, noise, ramp
from isotop._numeric.jit import clamp, kernel, smoothstep

TAU_SECONDS = 8 * 3600.0
LIFT_PER_GIB = 0.14
SATURATION_GIB = 8.0
#: The block has room for this many GiB of mesas before they merge into a slab.
ROOM_GIB = 16.0
#: While the largest load is under this, memory counts for more, up to MOST_SCALE times.
PLAIN_GIB = 3.0
MOST_SCALE = 6.0
SUMMIT = 0.96
#: Crowns are measured from this height, so that the plateau's tilt does not rank them.
DATUM = 0.50
#: The plateau lies within this of the datum, and a crown of _DATUM_CROWN makes up all of that.
_PLATEAU_RELIEF = 0.06
_DATUM_CROWN = 0.12
_REACH_SIGMAS = 3.0
_PROFILE_STEPS = 1024


def _mesa_profile() -> Array:
    """Height against (distance / reach) squared: a planed Gaussian whose top half is a cliff."""
    gaussian = np.exp(-0.5 * _REACH_SIGMAS**2 * np.linspace(0, 1, _PROFILE_STEPS + 1))
    planed = np.minimum(1.0, 3.5 * (gaussian - gaussian[-1]))
    return 0.56 * planed**0.8 + 0.44 * ramp(0.72, 1.0, planed)


_PROFILE = _mesa_profile()


class Uplift(NamedTuple):
    #: Height above the base land at equilibrium.
    lift: Array
    #: Index of the load whose footprint dominates each cell, or -1.
    owner: Array


def memory_scale(gib: Array, machine_gib: float) -> float:
    """How much a GiB counts: more where all is small, less when mesas would not fit the block."""
    scale = min(max(math.sqrt(16.0 / machine_gib), 1.0), 3.0) if machine_gib > 0 else 1.0
    # Scaled rather than clipped, so that the larger of two huge loads still stands taller.
    largest, total = float(gib.max(initial=1e-9)), max(float(gib.sum()), 1e-9)
    if gib.size:
        scale = max(scale, min(math.sqrt(PLAIN_GIB / largest), MOST_SCALE))
    return min(scale, SATURATION_GIB / largest, ROOM_GIB / total)


def uplift(base: Array, cells: Array, gib: Array) -> Uplift:
    """The mesas that loads of `gib` at `cells` (x, y) would raise, given time."""
    result = Uplift(np.zeros_like(base), np.full(base.shape, -1, np.int32))
    _raise_mesas(base, _outline(), cells, np.minimum(gib, SATURATION_GIB), *result)
    return result


def _outline() -> Array:
    return np.clip(1.08 + 0.19 * noise(21, 48, 8, rough=0.55), 0.85, 1.7)


@kernel
def _raise_mesas(
    base: Array, outline: Array, cells: Array, gib: Array, lift: Array, owner: Array
) -> None:
    """Fill an Uplift's `lift` and `owner`. `outline` scales distances, to make mesas ragged."""
    last = len(base) - 1
    for load in range(len(gib)):
        x, y = cells[load, 0], cells[load, 1]
        reach = _REACH_SIGMAS * (4.0 + 4.0 * math.sqrt(gib[load]))
        crown = (SUMMIT - DATUM) * math.tanh(LIFT_PER_GIB * gib[load] / (SUMMIT - DATUM))
        tilt = clamp(DATUM - base[y, x], -_PLATEAU_RELIEF, _PLATEAU_RELIEF)
        upland = smoothstep(3 * _PLATEAU_RELIEF, _PLATEAU_RELIEF, DATUM - base[y, x])
        crown += tilt * upland * clamp(crown / _DATUM_CROWN, 0.0, 1.0)
        levelling = clamp(crown / 0.2, 0.0, 1.0)  # a big mesa has a level top even on the scarp
        span, to_profile = reach / 0.85, _PROFILE_STEPS / (reach * reach)
        for row in range(int(clamp(y - span, 0, last)), int(clamp(y + span, 0, last)) + 1):
            for column in range(int(clamp(x - span, 0, last)), int(clamp(x + span, 0, last)) + 1):
                squared = (column - x) * (column - x) + (row - y) * (row - y)
                index = squared * outline[row, column] * outline[row, column] * to_profile
                if index < _PROFILE_STEPS:
                    top = crown + (base[y, x] - base[row, column]) * levelling
                    rise = top * _PROFILE[int(index)]
                    if rise > lift[row, column]:  # the tallest wins: sums would dome the crowns
                        lift[row, column] = rise
                        owner[row, column] = load


@kernel
def relax(
    height: Array, lift: Array, loose: Array, base: Array, target: Array, seconds: float
) -> None:
    """Integrate dh/dt = (base + target - h) / tau exactly, on flattened grids."""
    kept = math.exp(-seconds / TAU_SECONDS)
    for cell in range(len(height)):
        resting = base[cell] + target[cell]
        height[cell] = resting + (height[cell] - resting) * kept
        lift[cell] = target[cell] + (lift[cell] - target[cell]) * kept
        # Snapped to zero, because arithmetic on denormals is slow.
        lift[cell] = lift[cell] if lift[cell] > 1e-12 else 0.0
        loose[cell] = loose[cell] * kept if loose[cell] > 1e-12 else 0.0
