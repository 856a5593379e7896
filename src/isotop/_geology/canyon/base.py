"""The land before any history: a plateau, a ragged scarp and a desert floor with a basin."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from isotop._base.units import SIZE
from isotop._numeric.arrays import Array, noise, ramp, uniform
from isotop._numeric.grids import blur

#: The floor opens towards one of the block's sides (even numbers) or corners (odd).
FACINGS = 8
FLOOR_SHARE = 0.30
#: The share of the floor lost to headlands that is made up by bays between them.
_BAY_SHARE = 0.6
_DEEPEST_BAY_CELLS = 50.0
_FILLET_CELLS = 24.0
_BUTTRESS_CELLS = 1.1
#: Notches in the scarp are smoothed over these distances in turn.
_ALCOVE_CELLS = (16, 12, 8, 5)
#: Cells from the scarp's foot to its rim.
SCARP_CELLS = 24.0
#: How far up from its foot the scarp is counted as floor.
_FLOOR_EDGE_CELLS = 20.0
#: Model heights of the floor where the scarp leaves it, and of the plateau at its rim.
_FOOT_HEIGHT, _RIM_HEIGHT = 0.115, 0.474
#: Rise per cell of the plateau from its rim, and of the floor from its basin.
_PLATEAU_SLOPE, _FLOOR_SLOPE = 0.00030, 0.00058
#: While the scarp moves one cell, the floor and the plateau may rise or fall by this much.
_HEIGHT_PER_CELL = 0.0012

_Y, _X = np.ogrid[:SIZE, :SIZE]
_FROM_EDGE = np.minimum(np.minimum(_X, _Y), SIZE - 1 - np.maximum(_X, _Y)).astype(np.float32)


class Headland(NamedTuple):
    """Plateau that is kept around a cell, wherever the scarp would otherwise run."""

    x: int
    y: int
    radius: int


class Plan(NamedTuple):
    """All that a base land is made from."""

    seed: int = 0
    facing: int = 1
    headlands: tuple[Headland, ...] = ()


@dataclass(frozen=True, eq=False)
class BaseLand:
    """Three float32 grids, from which the rest follows."""

    #: Cells from the foot of the scarp: positive towards the plateau, negative on the floor.
    inland: Array
    #: The desert floor, continued under the plateau. Rivers cut no deeper.
    grade: Array
    #: The plateau's surface, continued over the floor.
    plateau: Array

    @cached_property
    def height(self) -> Array:
        return (self.grade + (self.plateau - self.grade) * _upland(self.inland)).astype(np.float64)

    @cached_property
    def open_floor(self) -> Array:
        """1 on the open floor, 0 from the foot of the scarp up."""
        return ramp(0.15 * SCARP_CELLS, 0.0, self.inland)

    @cached_property
    def outlets(self) -> Array:
        """Edge cells by which rivers leave the block. The plateau's edges are a watershed."""
        on_edge = _FROM_EDGE == 0
        return on_edge & (self.inland <= max(self.inland[on_edge].min(), 0.0))

    def opens_more_to(self, facing: int, than: int) -> bool:
        return bool((self.open_floor * (_axes(facing)[0] - _axes(than)[0])).sum() > 0)

    def towards(self, goal: "BaseLand", cells: float) -> "BaseLand":
        """With its scarp moved by at most `cells`. It is `goal` itself once it is there."""
        # A new floor starts to open at once, from its deepest point, however far inland that is.
        inland = np.minimum(self.inland, goal.inland - min(goal.inland.min(), 0) + SCARP_CELLS)
        rise = cells * _HEIGHT_PER_CELL
        moves = (
            (inland, goal.inland, cells),
            (self.grade, goal.grade, rise),
            (self.plateau, goal.plateau, rise),
        )
        if all(np.abs(wanted - now).max() <= most for now, wanted, most in moves):
            return goal
        return BaseLand(*(np.clip(wanted, now - most, now + most) for now, wanted, most in moves))


def base_under(height: Array) -> BaseLand:
    """A base land with exactly these heights, for saves that hold nothing else of it."""
    grade, plateau = np.minimum(height, _FOOT_HEIGHT), np.maximum(height, _RIM_HEIGHT - 0.02)
    across = np.linspace(0, SCARP_CELLS, 4097)
    inland = np.interp((height - grade) / (plateau - grade), _upland(across), across)
    # Beyond the scarp, heights do not tell the distance. Such saves all face the same way.
    distance = _scarp(0, Plan().facing)
    inland = np.where(inland >= SCARP_CELLS, np.maximum(distance, inland), inland)
    return _single(np.where(inland <= 0, np.minimum(distance, 0), inland), grade, plateau)


def depth_behind_scarp(plan: Plan, x: Array, y: Array) -> Array:
    """How far inland some cells lie, in cells, leaving headlands aside."""
    return _scarp(plan.seed, plan.facing)[y, x]


@lru_cache(maxsize=2)
def base_land(plan: Plan) -> BaseLand:
    scarp = _scarp(plan.seed, plan.facing)
    inland = _without_notches(_with_headlands(scarp, plan))
    inland += _BUTTRESS_CELLS * noise(_stream(plan.seed, 9), 22, 7, rough=0.7)
    return _single(inland, _grade(inland, plan), _plateau(scarp, inland, plan))


def _single(*grids: Array) -> BaseLand:
    return BaseLand(*(grid.astype(np.float32) for grid in grids))


def _upland(inland: Array) -> Array:
    """0 on the floor and 1 on the plateau."""
    climbed = np.clip(inland / SCARP_CELLS, 0, 1)
    return 0.6 * climbed + 0.4 * ramp(0, 1, climbed)


def _axes(facing: int, x: float = (SIZE - 1) / 2, y: float = (SIZE - 1) / 2) -> tuple[Array, Array]:
    """Cells from (x, y) towards the floor, and across that direction."""
    east, south = math.sin(math.tau * facing / FACINGS), math.cos(math.tau * facing / FACINGS)
    across, down = (_X - x).astype(np.float32), (_Y - y).astype(np.float32)
    return across * east + down * south, across * south - down * east


def _length(one: Array, other: Array) -> Array:
    """Several times as quick as np.hypot."""
    return np.sqrt(one * one + other * other)


def _stream(seed: int, purpose: int) -> int:
    """A seed for one of a land's independent patterns."""
    return (seed * 16 + purpose + 1000) % 2**32


@lru_cache(maxsize=FACINGS)
def _scarp(seed: int, facing: int) -> Array:
    """Cells from the foot of a scarp that curves round the floor, so that its rivers converge."""
    forward, sideways = _axes(facing)
    bow, skew, boldness = uniform(_stream(seed, 0), 3).tolist()
    # Its line depends on little but the distance along it, which leaves no holes or false buttes.
    along = sideways + 3.0 * noise(_stream(seed, 1), 50, 14) + SIZE / 2
    line = noise(_stream(seed, 2), 130, 7, rough=0.45)[40]
    ragged = np.interp(along, np.arange(SIZE), (line - line.mean()) / line.std(), period=SIZE)
    rim = (0.0014 + 0.0026 * bow) * sideways**2 + 0.4 * (skew - 0.5) * sideways
    inland = rim + (7.0 + 5.0 * boldness) * ragged - forward
    shore = np.quantile(inland[::4, ::4], FLOOR_SHARE)
    return np.asarray(inland - shore + SCARP_CELLS - _FLOOR_EDGE_CELLS, np.float32)


def _with_headlands(scarp: Array, plan: Plan) -> Array:
    if not plan.headlands:
        return scarp
    held = np.full_like(scarp, -2 * SIZE)
    for x, y, radius in plan.headlands:
        forward, sideways = _axes(plan.facing, x, y)
        # A neck runs back to the plateau: an island would pass for a mesa.
        held = _joined(held, radius - _length(np.maximum(forward, 0), sideways))
    held += SCARP_CELLS / 4 + 4.0 * noise(_stream(plan.seed, 3), 60, 9, rough=0.5)
    free = np.where(held > 0, np.inf, scarp)[::4, ::4]
    lost = np.sort(free, axis=None)[int(FLOOR_SHARE * free.size)]
    return _joined(scarp - _BAY_SHARE * min(max(lost, 0.0), _DEEPEST_BAY_CELLS), held)


def _without_notches(inland: Array) -> Array:
    """Spurs stay sharp, and what lies between them is rounded: a notch would pass for a gorge."""
    for cells in _ALCOVE_CELLS:
        inland = np.maximum(inland, blur(inland, cells) - 1.0)
    return inland


def _joined(one: Array, other: Array) -> Array:
    """The greater, with the crease between them rounded off."""
    overlap = np.maximum(_FILLET_CELLS - np.abs(one - other), 0)
    return np.maximum(one, other) + overlap * overlap / (4 * _FILLET_CELLS)


def _grade(inland: Array, plan: Plan) -> Array:
    """The basin lies in the widest part of the floor, and spills by a gap in the nearest edge."""
    room = np.minimum(-0.8 * inland, _FROM_EDGE)
    y, x = divmod(int(room.argmax()), SIZE)
    forward, sideways = _axes(plan.facing, x, y)
    size, stretch = uniform(_stream(plan.seed, 4), 2).tolist()
    from_basin = _length(forward, sideways * (0.5 + 0.3 * stretch))
    grade = (
        0.074
        + _FLOOR_SLOPE * np.minimum(from_basin, 49 + 0.3 * from_basin)
        + 0.0016 * noise(_stream(plan.seed, 5), 40, 11, rough=0.8)
    )
    to_gap = np.where(_FROM_EDGE == 0, _length(forward, sideways) + 0.2 * sideways, np.inf)
    gap_y, gap_x = divmod(int(to_gap.argmin()), SIZE)
    gap_forward, gap_sideways = _axes(plan.facing, gap_x, gap_y)
    from_gap = _length(gap_sideways, 0.5 * gap_forward)
    grade += (0.031 * ramp(2, 44, from_gap) - 0.015) * ramp(40, 0, _FROM_EDGE)
    shore = from_basin * (1 + 0.24 * noise(_stream(plan.seed, 6), 60, 9, rough=0.45))
    radius = max(float(room[y, x]), 12.0) * (0.5 + 0.2 * size)
    return grade - 0.06 * ramp(radius, 3, shore) * ramp(4, -8, inland)


def _plateau(scarp: Array, inland: Array, plan: Plan) -> Array:
    forward, sideways = _axes(plan.facing)
    behind_rim = np.maximum(float((scarp + forward)[::4, ::4].mean()) - 40 - forward, -50)
    # A headland sheds its water into the bays beside it, and not against its own mesa.
    behind_rim += np.maximum(blur(inland, 10) - blur(scarp, 10), 0)
    swell = 0.0050 + 0.0025 * uniform(_stream(plan.seed, 7), 1).item()
    return (
        _RIM_HEIGHT
        + _PLATEAU_SLOPE * behind_rim
        + 0.00011 * np.abs(sideways)
        + swell * noise(_stream(plan.seed, 8), 64, 12, rough=0.5)
        + 0.022 * ramp(26, 0, _FROM_EDGE) ** 2
    )
