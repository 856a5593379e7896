"""Rivers: discharge, stream-power incision (m = 0.5, n = 1) and the load it sends downstream."""

import math

import numpy as np

from isotop._geology.canyon.drainage import Drainage, step_length
from isotop._geology.canyon.grid import KINDS
from isotop._numeric import simd
from isotop._numeric.arrays import Array, Arrays
from isotop._numeric.jit import clamp, kernel, smoothstep

#: Below this square root of discharge, in cores, water cuts no channel.
CHANNEL_THRESHOLD = 0.040


@kernel
def gather(receivers: Array, order: Array, by_kind: Array, discharge: Array) -> None:
    """Accumulate each kind's water downstream, in place, and total it as `discharge`."""
    for rank in range(len(order) - 1, -1, -1):
        cell = order[rank]
        water = simd.load(by_kind, cell * KINDS, KINDS)
        discharge[cell] = simd.total(water)
        if receivers[cell] != cell:
            below = receivers[cell] * KINDS
            simd.store(by_kind, below, simd.load(by_kind, below, KINDS) + water)


@kernel
def incise(
    height: Array,
    size: int,
    receivers: Array,
    order: Array,
    discharge: Array,
    erodibility: Array,
    grade: Array,
    threshold: float,
) -> None:
    """One implicit upwind step on flat grids, which lowers `height` no further than `grade`.

    `receivers` and `order` are a Drainage's. `erodibility` includes the step's length.
    """
    for rank in range(len(order)):
        cell = order[rank]
        if discharge[cell] <= threshold * threshold:
            continue
        receiver = receivers[cell]
        power = erodibility[cell] * (math.sqrt(discharge[cell]) - threshold)
        power /= step_length(cell, receiver, size)
        lowered = (height[cell] + power * height[receiver]) / (1.0 + power)
        height[cell] = clamp(lowered, grade[cell], height[cell])


def carry(
    height: Array, drainage: Drainage, water: Array, open_floor: Array, debris: Array
) -> tuple[Array, float]:
    """Wash `debris` downstream, to be dropped where the slope eases or a lake begins.

    Grids are flat, and `water` is each cell's flow by kind. Debris takes the kind mix of the first
    channel it meets. Returns what is dropped on each cell by kind, and what leaves the block.
    """
    load, heaviest, dropped = np.zeros_like(water), np.zeros_like(debris), np.zeros_like(water)
    exported = _carry(height, drainage, water, open_floor, debris, (load, heaviest, dropped))
    return dropped, exported


@kernel
def _carry(
    height: Array, drainage: Drainage, water: Array, open_floor: Array, debris: Array, out: Arrays
) -> float:
    """`load` is what arrives at a cell by kind, and `heaviest` the most its river has carried."""
    (filled, receivers, order), (load, heaviest, dropped) = drainage, out
    size, exported = int(math.sqrt(len(height))), 0.0
    for rank in range(len(order) - 1, -1, -1):
        cell = order[rank]
        receiver = receivers[cell]
        flow = simd.load(water, cell * KINDS, KINDS)
        discharge = simd.total(flow)
        if discharge <= CHANNEL_THRESHOLD**2:
            if receiver == cell:
                exported += debris[cell]
            else:
                debris[receiver] += debris[cell]
            continue
        carried = simd.load(load, cell * KINDS, KINDS) + flow * (debris[cell] / discharge)
        if receiver == cell:
            exported += simd.total(carried)
            continue
        heaviest[cell] = clamp(simd.total(carried), heaviest[cell], math.inf)
        heaviest[receiver] += heaviest[cell]
        slope = (height[cell] - height[receiver]) / step_length(cell, receiver, size)
        easing = open_floor[cell] * smoothstep(0.012, 0.004, slope)
        # Sand drops at the mouth; once it is gone, the silt stays up until the water is still.
        share = 0.25 * easing * smoothstep(0.2, 0.4, simd.total(carried) / (heaviest[cell] + 1e-12))
        share += (1.0 - share) * 0.5 * smoothstep(0.004, 0.012, filled[cell] - height[cell])
        simd.store(dropped, cell * KINDS, carried * share)
        onward = simd.load(load, receiver * KINDS, KINDS) + carried * (1.0 - share)
        simd.store(load, receiver * KINDS, onward)
    return exported
