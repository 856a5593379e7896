"""Fans and deltas: what a river drops is spread by sheet floods that wander from its mouth."""

import math

import numpy as np

from isotop._geology.canyon.drainage import Drainage
from isotop._geology.canyon.droplets import scramble, settle, unit
from isotop._geology.canyon.grid import KINDS
from isotop._geology.canyon.layers import Layers
from isotop._geology.canyon.provenance import Deposits, credit, trace
from isotop._numeric.arrays import Array, Arrays
from isotop._numeric.jit import clamp, kernel

FLOODS = 700
_LONGEST_RUN = 48
_APEX_RISE = 0.028
_FAN_SLOPE = 0.0010
#: The rest of the load is too fine to settle and is washed off the block.
_COARSE_SHARE = 0.2


def spread(
    land: Arrays, drainage: Drainage, dropped: Array, flow: Array, layers: Layers, seed: int
) -> float:
    """Lay down `dropped` around where it was dropped. Returns how much stayed.

    It and `flow`, the water that brought it, are by cell and kind.
    """
    sources = np.flatnonzero(dropped > 1e-9)
    if not sources.size:
        return 0.0
    running = np.cumsum(dropped.ravel()[sources], dtype=np.float64)
    parcel = running[-1] / FLOODS
    starts = sources[np.searchsorted(running, (np.arange(FLOODS) + 0.5) * parcel)]
    owners = trace(starts, flow, drainage.receivers, layers.sources)
    parcel *= _COARSE_SHARE
    return _run_floods(land, drainage, starts, owners, layers.deposits, parcel, seed)


@kernel
def _run_floods(
    land: Arrays,
    drainage: Drainage,
    starts: Array,
    owners: Array,
    deposits: Deposits,
    parcel: float,
    seed: int,
) -> float:
    """Each flood lays down one `parcel`. Its entry in `starts` is its cell x KINDS + its kind."""
    (height, loose, mix), (filled, receivers, _), (depositors, amounts) = land, drainage, deposits
    size, deposited = int(math.sqrt(len(height))), 0.0
    for flood in range(len(starts)):
        mouth, kind = starts[flood] // KINDS, starts[flood] % KINDS
        downstream = mouth
        for _ in range(10):
            downstream = receivers[downstream]
        x, y = float(mouth % size), float(mouth // size)
        bits = scramble(np.uint64(seed * FLOODS + flood))
        swing = 2.0 * unit(bits) - 1.0
        heading = math.atan2(downstream // size - y, downstream % size - x) + 1.05 * swing
        run = _LONGEST_RUN * (1.0 - 0.35 * swing * swing) * (0.6 + 0.4 * unit(scramble(bits)))
        step_x, step_y = math.cos(heading), math.sin(heading)
        surface, travelled = filled[mouth] + _APEX_RISE, 0.0
        while travelled < run and 0.0 <= x < size - 1 and 0.0 <= y < size - 1:
            cell = int(y) * size + int(x)
            if height[cell] > surface + 0.02:
                break
            # Still water stops a flood within a few cells, which builds a delta at lake level.
            drowned = filled[cell] - height[cell] > 0.005
            pace = 4.0 if drowned else 1.0
            travelled += pace
            surface -= _FAN_SLOPE
            ceiling = filled[cell] + 0.003 if drowned else surface
            u, v, before = x - int(x), y - int(y), deposited
            for corner in range(4):
                at = cell + (corner & 1) + (corner >> 1) * size
                share = (u if corner & 1 else 1.0 - u) * (v if corner >> 1 else 1.0 - v)
                depth = parcel * share * (0.3 + travelled / run) * pace / run
                depth = clamp(ceiling - height[at], 0.0, depth)
                deposited += settle(height, loose, mix, at, depth, kind)
            if deposited > before:
                credit(depositors, amounts, x, y, owners[flood], deposited - before)
            x, y = x + step_x, y + step_y
    return deposited
