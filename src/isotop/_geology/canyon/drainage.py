"""Where water goes: a priority flood (Barnes, Lehman and Mulla 2014) and flow routing."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from isotop._numeric.arrays import Array, noise, uniform
from isotop._numeric.jit import helper, kernel

STEP_X = np.array([1, 1, 0, -1, -1, -1, 0, 1])
STEP_Y = np.array([0, 1, 1, 1, 0, -1, -1, -1])
_UNSEEN, _WAITING, _DONE = 0, 1, 3
_LOWEST_BIT = np.array([(bits & -bits).bit_length() - 1 for bits in range(256)], np.int8)


class Drainage(NamedTuple):
    """Flattened grids."""

    #: The surface with every pit filled to its spill height.
    filled: Array
    #: The cell that each cell drains to; an outlet's is itself.
    receivers: Array
    #: Every cell comes after its receiver.
    order: Array


def flood(height: Array, outlets: Array) -> Drainage:
    """Fill the pits of a square grid from its outlets. Each cell drains to its flooder."""
    flat = height.ravel()
    result = Drainage(
        flat.copy(), np.arange(flat.size, dtype=np.int32), np.empty(flat.size, np.int32)
    )
    state = np.where(outlets.ravel(), np.uint8(_WAITING), np.uint8(_UNSEEN))
    # Positive floats order as their bits do. With the cell's index in place of the last few,
    # ties are broken, and a plain sort does the work of a much slower argsort.
    index_mask = (1 << (flat.size - 1).bit_length()) - 1
    keys = (flat - flat.min() + 1.0).view(np.int64) & ~index_mask | result.receivers
    by_height = np.sort(keys) & index_mask
    _flood(keys, len(height), by_height, state, np.empty(flat.size, np.int32), result)
    return result


def route(height: Array, outlets: Array) -> Drainage:
    """Flood, then send each cell on a slope down its steepest way, as fixed noise sees it."""
    drainage = flood(height, outlets)
    _descend(drainage.filled, len(height), way_preferences(len(height)), drainage.receivers)
    return drainage


def refilled(height: Array, earlier: Drainage) -> Array:
    """`flood(height, ...).filled`, several times as quickly, from a like surface's drainage."""
    filled = np.full(height.size, np.inf)
    pits = np.empty(height.size, np.int32)
    _refill(height.ravel(), len(height), earlier.receivers, earlier.order, pits, filled)
    return filled


def upstream(receivers: Array, mouth: Array) -> Array:
    """The cells of a square grid whose water reaches `mouth`, which is among them."""
    basin, queue = mouth.copy(), np.empty(mouth.size, np.int32)
    cells = np.flatnonzero(mouth)
    queue[: cells.size] = cells
    _climb(receivers.ravel(), len(mouth), queue, cells.size, basin.ravel())
    return basin


@cache
def way_preferences(size: int) -> Array:
    """A weight for each cell and direction. Without it, channels run along grid lines."""
    jitter = 0.55 + 0.9 * uniform(31, size * size * 8).reshape(-1, 8)
    lean_x, lean_y = (
        noise(seed, 30, 11, rough=1.0)[:size, :size].reshape(-1, 1) for seed in (32, 33)
    )
    distance = np.hypot(STEP_X, STEP_Y)
    lean = np.exp(0.9 * (lean_x * STEP_X + lean_y * STEP_Y) / distance)
    return (jitter * lean / distance).astype(np.float32)


@helper
def _push(heap: Array, count: int, cell: int, keys: Array) -> None:
    while count > 0 and keys[heap[(count - 1) >> 1]] > keys[cell]:
        heap[count] = heap[(count - 1) >> 1]
        count = (count - 1) >> 1
    heap[count] = cell


@helper
def _pop(heap: Array, remaining: int, keys: Array) -> int:
    lowest, moved = heap[0], heap[remaining]
    hole, child = 0, 1
    while child < remaining:
        if child + 1 < remaining and keys[heap[child + 1]] < keys[heap[child]]:
            child += 1
        if keys[heap[child]] >= keys[moved]:
            break
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    heap[hole] = moved
    return lowest


@helper
def _claim_neighbours(state: Array, size: int, cell: int) -> int:
    """A bit for each way to an unseen cell. That is unpredictable, so it is not branched on."""
    row = np.uint32(cell) // np.uint32(size)
    column = cell - row * size
    inland = 0 < row < size - 1 and 0 < column < size - 1
    ways = 0
    for way in range(8):
        x, y = column + STEP_X[way], row + STEP_Y[way]
        if inland or (0 <= x < size and 0 <= y < size):
            beside = np.uintp(y * size + x)
            ways |= (state[beside] == _UNSEEN) << way
            state[beside] |= _WAITING
    return ways


@kernel
def _flood(
    keys: Array, size: int, by_height: Array, state: Array, pit: Array, out: Drainage
) -> None:
    """One sort stands in for the main priority queue; only pits need a heap.

    A pit is entered lowest cell first, so a river crosses it along its own valley floor. `keys`
    order as the cells' heights do, `by_height` lists the cells lowest first, and `pit` is the heap.
    """
    filled, receivers, order = out
    done = 0
    for rank in range(len(by_height)):
        cell = by_height[rank]
        if state[cell] != _WAITING:
            continue
        spill, level, in_pit = keys[cell], filled[cell], 0
        while True:
            state[cell] = _DONE
            order[done] = cell
            done += 1
            ways = _claim_neighbours(state, size, cell)
            while ways:
                way = _LOWEST_BIT[ways]
                ways &= ways - 1
                beside = np.uintp(cell + STEP_Y[way] * size + STEP_X[way])
                receivers[beside] = cell
                if keys[beside] < spill:
                    filled[beside] = level
                    _push(pit, in_pit, int(beside), keys)
                    in_pit += 1
            if in_pit == 0:
                break
            in_pit -= 1
            cell = _pop(pit, in_pit, keys)


@kernel
def _refill(
    height: Array, size: int, receivers: Array, order: Array, pits: Array, filled: Array
) -> None:
    """Fill pits to their old outlets' levels, then lower each cell to its lowest neighbour's."""
    count = 0
    for rank in range(len(order)):
        cell = np.uintp(order[rank])
        filled[cell] = height[cell]
        level = filled[np.uintp(receivers[cell])]
        if level > height[cell]:
            filled[cell], pits[count] = level, cell
            count += 1
    falling, backwards = True, False
    while falling:
        falling = False
        for rank in range(count):
            pit = pits[count - 1 - rank if backwards else rank]
            if filled[pit] > height[pit]:
                row = pit // size
                column, level = pit - row * size, filled[pit]
                for way in range(8):
                    x, y = column + STEP_X[way], row + STEP_Y[way]
                    if 0 <= x < size and 0 <= y < size:
                        level = min(level, filled[np.uintp(y * size + x)])
                falling |= level < filled[pit]
                filled[pit] = max(level, height[pit])
        backwards = not backwards


@kernel
def _climb(receivers: Array, size: int, queue: Array, count: int, basin: Array) -> None:
    """Search upstream from the first `count` cells of `queue`, and mark them in `basin`."""
    done = 0
    while done < count:
        cell = queue[done]
        done += 1
        for way in range(8):
            beside = cell + STEP_Y[way] * size + STEP_X[way]
            if 0 <= beside < len(basin) and receivers[beside] == cell and not basin[beside]:
                basin[beside], queue[count] = True, beside
                count += 1


@kernel
def _descend(filled: Array, size: int, preferences: Array, receivers: Array) -> None:
    """Point `receivers` down the steepest slope of `filled`, as weighted by `preferences`."""
    for row in range(1, size - 1):
        for cell in range(row * size + 1, (row + 1) * size - 1):
            steepest, receiver = 0.0, int(receivers[cell])
            for way in range(8):
                beside = cell + STEP_Y[way] * size + STEP_X[way]
                slope = (filled[cell] - filled[np.uintp(beside)]) * preferences[cell, way]
                receiver = beside if slope > steepest else receiver
                steepest = slope if slope > steepest else steepest
            receivers[cell] = receiver


@helper
def step_length(cell: int, receiver: int, size: int) -> float:
    apart = abs(cell - receiver)
    return 1.0 if apart == 1 or apart == size else math.sqrt(2.0)
