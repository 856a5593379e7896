"""Droplet erosion after Beyer (2015), with weighted tracers and coloured sediment."""

import math

import numpy as np

from isotop._geology.canyon.grid import HIGHEST, KINDS, LOWEST
from isotop._geology.canyon.provenance import Deposits, credit
from isotop._numeric import simd
from isotop._numeric.arrays import Array
from isotop._numeric.jit import clamp, helper, kernel

INERTIA = 0.05
LEAST_SLOPE = 0.0008
CAPACITY = 4.0
DEPOSITION = 0.3
EROSION = 0.15
GRAVITY = 4.0
RETENTION = 0.99
MOST_STEPS = 70
#: Loose sediment this deep hides the bedrock completely.
FULL_COVER = 0.002


def _cone(radius: int) -> Array:
    offsets = np.arange(1 - radius, radius)
    weights = np.maximum(radius - np.hypot(offsets[:, None], offsets), 0.0)
    return weights / weights.sum()


_BRUSH = _cone(3)
_LAST_LOAD = _cone(4)
_PURE = np.eye(KINDS, dtype=np.float32)


@helper
def scramble(state: np.uint64) -> np.uint64:
    z = state * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def unit(bits: np.uint64) -> float:
    """Random bits as a number in (0, 1)."""
    return (float(bits >> np.uint64(12)) + 0.5) / 2.0**52


@kernel
def scatter(
    seeds: Array, serials: Array, centres: Array, sigma: float, size: int, out: Array
) -> None:
    """Land each droplet around its centre, reflected at the edges so that no rain is lost.

    `seeds` (its plot's) and `serials` (its number there) fix the randomness. `out` gets x and y.
    """
    last = size - 1.001
    for drop in range(len(seeds)):
        bits = scramble(seeds[drop] + np.uint64(serials[drop]))
        radius = sigma * math.sqrt(-2.0 * math.log(unit(bits)))
        angle = math.tau * unit(scramble(bits))
        out[drop, 0] = last - abs(last - abs(centres[drop, 0] + radius * math.cos(angle)))
        out[drop, 1] = last - abs(last - abs(centres[drop, 1] + radius * math.sin(angle)))


@helper
def settle(height: Array, loose: Array, mix: Array, cell: int, depth: float, kind: int) -> float:
    """Lay sediment of one kind on a cell of the flattened grids. Returns what fitted."""
    at = np.uintp(cell)
    depth = clamp(HIGHEST - height[at], 0.0, depth)
    height[at] += depth
    loose[at] += depth
    before = simd.load(mix, cell * KINDS, KINDS)
    share = depth / (loose[at] + 1e-30)
    simd.store(mix, cell * KINDS, before + (simd.load(_PURE, kind * KINDS, KINDS) - before) * share)
    return depth


@helper
def _ground(height: Array, size: int, x: float, y: float) -> tuple[float, float, float]:
    """Bilinear height and its gradient."""
    column, row = int(x), int(y)
    u, v = x - np.floor(x), y - np.floor(y)
    north = simd.load(height, row * size + column, 2)
    south = simd.load(height, (row + 1) * size + column, 2)
    rise = south - north
    between = north + rise * v
    slope_x = simd.lane(between, 1) - simd.lane(between, 0)
    slope_y = simd.lane(rise, 0) * (1.0 - u) + simd.lane(rise, 1) * u
    return simd.lane(between, 0) + slope_x * u, slope_x, slope_y


@helper
def _corner(size: int, x: float, y: float, reach: int) -> int:
    """The first cell of a square brush around a point, moved inside the grid."""
    column = int(clamp(x, reach, size - 1 - reach))
    row = int(clamp(y, reach, size - 1 - reach))
    return (row - reach) * size + column - reach


@helper
def _scour(height: Array, loose: Array, size: int, corner: int, depth: float) -> float:
    """Take `depth` from under the brush, loose sediment first. Returns what was there to take."""
    taken = simd.load(_BRUSH, 0, 5) * 0.0
    for row in range(5):
        at = corner + row * size
        cut = simd.load(_BRUSH, row * 5, 5) * depth
        before = simd.load(height, at, 5)
        after = simd.maximum(before - cut, LOWEST)
        simd.store(height, at, after)
        simd.store(loose, at, simd.maximum(simd.load(loose, at, 5) - cut, 0.0))
        taken = taken + (before - after)
    return simd.total(taken)


@helper
def _unload(
    height: Array, loose: Array, mix: Array, size: int, corner: int, load: float, kind: int
) -> float:
    """Settle a load over 7 x 7 cells, a row at a time. Returns what fitted."""
    laid, pure = simd.load(_LAST_LOAD, 0, 7) * 0.0, simd.load(_PURE, kind * KINDS, KINDS)
    for row in range(7):
        at = corner + row * size
        before = simd.load(height, at, 7)
        depth = simd.minimum(simd.load(_LAST_LOAD, row * 7, 7) * load, HIGHEST - before)
        cover = simd.load(loose, at, 7) + depth
        simd.store(height, at, before + depth)
        simd.store(loose, at, cover)
        shares, laid = depth / (cover + 1e-30), laid + depth
        for column in range(7):
            old = simd.load(mix, (at + column) * KINDS, KINDS)
            simd.store(mix, (at + column) * KINDS, old + (pure - old) * simd.lane(shares, column))
    return simd.total(laid)


@kernel
def run_droplets(
    height: Array,
    loose: Array,
    mix: Array,
    bedrock: Array,
    size: int,
    starts: Array,
    strengths: Array,
    owners: Array,
    deposits: Deposits,
    gravity: float,
    paths: Array,
    lengths: Array,
) -> tuple[float, float, float]:
    """Run tracers over flattened grids, one after another, and note where each flowed.

    A tracer behaves as one droplet whose changes to the land are scaled by its strength.
    Changed in place, a value to a cell: `height`, `loose` (the depth of sediment) and `mix` (KINDS
    values: each kind's share of that). `bedrock` is erodibility relative to loose sediment.
    A row to a tracer: `starts` (x and y in cells), `strengths` and `owners`. Written: `paths` (x
    and y at each step), `lengths` (its steps) and `deposits` (who laid what). Returns the volumes
    (removed, deposited, exported).
    """
    removed = deposited = exported = 0.0
    depositors, amounts = deposits
    for drop in range(len(starts)):
        x, y = starts[drop, 0], starts[drop, 1]
        strength, owner, kind = strengths[drop], owners[drop], owners[drop] % KINDS
        heading_x = heading_y = load = uncredited = 0.0
        speed, water = 1.0, strength
        steps = 0
        while steps < MOST_STEPS:
            paths[drop, steps, 0], paths[drop, steps, 1] = x, y
            steps += 1
            here, slope_x, slope_y = _ground(height, size, x, y)
            heading_x = heading_x * INERTIA - slope_x * (1.0 - INERTIA)
            heading_y = heading_y * INERTIA - slope_y * (1.0 - INERTIA)
            norm = math.sqrt(heading_x * heading_x + heading_y * heading_y)
            if norm < 1e-12:
                break
            heading_x, heading_y = heading_x / norm, heading_y / norm
            next_x, next_y = x + heading_x, y + heading_y
            if not (0.0 <= next_x < size - 1 and 0.0 <= next_y < size - 1):
                exported += load
                load = 0.0
                break

            fall = here - _ground(height, size, next_x, next_y)[0]
            capacity = clamp(fall, LEAST_SLOPE, math.inf) * speed * water * CAPACITY
            cell = int(y) * size + int(x)
            if fall < 0.0 or load > capacity:
                depth = (load - capacity) * DEPOSITION
                if fall < 0.0:
                    depth = clamp(-fall * strength, 0.0, load)
                u, v = x - np.floor(x), y - np.floor(y)
                laid = settle(height, loose, mix, cell, depth * (1.0 - u) * (1.0 - v), kind)
                laid += settle(height, loose, mix, cell + 1, depth * u * (1.0 - v), kind)
                laid += settle(height, loose, mix, cell + size, depth * (1.0 - u) * v, kind)
                laid += settle(height, loose, mix, cell + size + 1, depth * u * v, kind)
                load = clamp(load - laid, 0.0, math.inf)
                deposited += laid
                uncredited += laid
            else:
                cover = clamp(loose[np.uintp(cell)] * (1.0 / FULL_COVER), 0.0, 1.0)
                erodibility = cover + (1.0 - cover) * bedrock[np.uintp(cell)]
                depth = clamp((capacity - load) * EROSION, 0.0, fall * strength) * erodibility
                taken = _scour(height, loose, size, _corner(size, x, y, 2), depth)
                load += taken
                removed += taken

            # Deposits are counted by squares of two cells, so every other step will do.
            if steps & 1 and uncredited > 0.0:
                credit(depositors, amounts, x, y, owner, uncredited)
                uncredited = 0.0
            speed = math.sqrt(clamp(speed * speed + fall * gravity, 0.0, math.inf))
            water *= RETENTION
            x, y = next_x, next_y
        lengths[drop] = steps
        if uncredited > 0.0:
            credit(depositors, amounts, x, y, owner, uncredited)

        if load > 0.0:  # spread wide, or each spent droplet leaves a pimple
            laid = _unload(height, loose, mix, size, _corner(size, x + 0.5, y + 0.5, 3), load, kind)
            deposited += laid
            exported += load - laid
            for part in range(4):
                east, south = (part & 1) * 2.0 - 1.0, (part >> 1) * 2.0 - 1.0
                credit(depositors, amounts, x + east, y + south, owner, laid / 4)
    return removed, deposited, exported
