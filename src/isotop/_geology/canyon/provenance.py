"""Whose rain carried the sediment that has settled since the last layer was laid.

An owner is 30 bits of a plot's hash above 2 bits of its kind. 0 is nobody known.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from isotop._base.units import SIZE
from isotop._geology.canyon.drainage import STEP_X, STEP_Y
from isotop._geology.canyon.grid import KINDS
from isotop._numeric import simd
from isotop._numeric.arrays import Array
from isotop._numeric.jit import clamp, helper, kernel

#: Deposits are counted for squares of 2 x 2 cells, and for this many owners in each.
_SQUARES, _SLOTS = SIZE // 2, 4
_NEAR = np.array(sorted(itertools.product(range(-2, 3), repeat=2), key=lambda it: math.hypot(*it)))
_STEPS = (STEP_Y * SIZE + STEP_X) * KINDS
_GOLDEN = (math.sqrt(5) - 1) / 2


class Deposits(NamedTuple):
    """For each square, its heaviest depositors by the Space-Saving count (Metwally 2005)."""

    owners: Array
    amounts: Array


def no_deposits() -> Deposits:
    size = _SQUARES * _SQUARES * _SLOTS
    return Deposits(np.zeros(size, np.uint32), np.zeros(size, np.float32))


def owners_of(seeds: Array, kinds: Array) -> Array:
    return ((seeds >> 34 ^ seeds) << 2 | kinds.view(np.uint64)).astype(np.uint32)


@helper
def credit(owners: Array, amounts: Array, x: float, y: float, owner: int, depth: float) -> None:
    """Count a deposit at a point. A newcomer takes over the lightest slot, with its amount."""
    column, row = int(clamp(x + 0.5, 0, SIZE - 1)) >> 1, int(clamp(y + 0.5, 0, SIZE - 1)) >> 1
    first = np.uintp((row * _SQUARES + column) * _SLOTS)
    chosen, least = first, np.float32(np.inf)
    for slot in range(_SLOTS):
        at = first + np.uintp(slot)
        weight = np.float32(-1.0) if owners[at] == owner else amounts[at]
        chosen = at if weight < least else chosen
        least = weight if weight < least else least
    owners[chosen] = owner
    amounts[chosen] += depth


@helper
def leader(owners: Array, amounts: Array, cell: int) -> tuple[int, float]:
    """Who laid most on a cell, and what share. A deposit's rim may lie two squares from it."""
    column, row = (cell % SIZE) >> 1, (cell // SIZE) >> 1
    first, whole = 0, 0.0
    for near in range(len(_NEAR)):
        x = clamp(column + _NEAR[near, 0], 0, _SQUARES - 1)
        first = int(clamp(row + _NEAR[near, 1], 0, _SQUARES - 1) * _SQUARES + x) * _SLOTS
        whole = simd.total(simd.load(amounts, first, _SLOTS))
        if whole > 0.0:
            break
    most = np.uintp(first)
    for slot in range(1, _SLOTS):
        most = np.uintp(first + slot) if amounts[np.uintp(first + slot)] > amounts[most] else most
    return owners[most] * (whole > 0.0), amounts[most] / (whole + 1e-38)


@kernel
def soak(springs: Array, sources: Array, starts: Array, water: Array, owners: Array) -> None:
    """Add each tracer's `water` to the flat `springs` of its kind, where it `starts`.

    `sources` names one owner for each spring, drawn in proportion to the water that each gave.
    """
    for drop in range(len(starts)):
        cell = int(starts[drop, 1] + 0.5) * SIZE + int(starts[drop, 0] + 0.5)
        at = cell * KINDS + owners[drop] % KINDS
        springs[at] += np.float32(water[drop])
        # Where in its cell a droplet lands is as good as a throw of dice.
        if starts[drop, 0] * 1024.0 % 1.0 * springs[at] <= np.float32(water[drop]):
            sources[at] = owners[drop]


def trace(starts: Array, flow: Array, receivers: Array, sources: Array) -> Array:
    """An owner for each start, found by following its water upstream to a spring.

    Each branch is taken as often as its flow deserves. `starts`, `flow` and `sources` go by
    cell x KINDS + kind.
    """
    springs = starts.copy()
    _climb(springs, flow, receivers, np.zeros(len(receivers), np.int8))
    return sources[springs]


@kernel
def _climb(places: Array, flow: Array, receivers: Array, main_ways: Array) -> None:
    """`main_ways` is scratch, from zeros: the way to most of the water, which is tried first."""
    start = -1
    for flood in range(len(places)):
        at = places[flood]
        if at == start:  # two floods from one place share a climb, which is most of the work
            places[flood], start = places[flood - 1], -1
            continue
        start = at
        # The branches' flows are laid end to end, and then the cell's own spring.
        left, tried = flow[at] * ((flood + 0.5) * _GOLDEN % 1.0), 0
        while tried < 8:
            way = (main_ways[np.uintp(at >> 2)] + tried) & 7
            above = np.uintp(at + _STEPS[way])
            tried += 1
            if above < np.uintp(len(flow)) and receivers[above >> np.uintp(2)] == at >> 2:
                if left < flow[above]:
                    if 2 * flow[above] > flow[at]:
                        main_ways[np.uintp(at >> 2)] = way
                    at, tried = np.intp(above), 0
                else:
                    left -= flow[above]
        places[flood] = at
