"""The fixed plan of the river's block: its course, and the fractures that branch from it."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from isotop._base.units import SIZE
from isotop._geology.river.stream_power import HEAD, OUTLET
from isotop._numeric.arrays import Array, noise, ramp, uniform
from isotop._numeric.jit import clamp, kernel

NODES = 768

# fmt: off
#: Control points of a B-spline, in cells, from the head to the outlet.
_BENDS = (
    (10, -16), (33, 10), (31, 42), (24, 78), (49, 98), (85, 82), (116, 59),
    (151, 64), (170, 96), (150, 127), (115, 134), (89, 163), (103, 199), (143, 211),
    (173, 184), (199, 163), (229, 178), (231, 214), (229, 243), (249, 269),
)
# fmt: on
_JOINTS = 2200
_JOINT_LENGTH = 4.0


class Course(NamedTuple):
    #: (NODES, 2): x and y in cells, evenly spaced along the river.
    path: Array
    #: Cells from the middle of the river to its bank, at each node.
    half_width: Array
    #: The width of a cell, which follows from the river's length.
    cell_metres: float


class Banks(NamedTuple):
    """float32 grids that are meaningful near the river."""

    #: Cells from the water's edge, negative in the river.
    distance: Array
    #: The nearest node, with a fraction.
    station: Array


@cache
def course() -> Course:
    points = np.array([complex(*bend) for bend in _BENDS])
    for _ in range(6):  # cutting corners converges on the spline
        points = np.column_stack(
            (0.75 * points[:-1] + 0.25 * points[1:], 0.25 * points[:-1] + 0.75 * points[1:])
        ).ravel()
    along = np.concatenate(([0.0], np.cumsum(np.abs(np.diff(points)))))
    even = np.interp(np.linspace(0, along[-1], NODES), along, points)
    share = np.linspace(0, 1, NODES)
    half_width = (2.3 + 2.0 * np.sqrt(share)) * (1 + 0.2 * np.sin(47 * share) * np.sin(29 * share))
    return Course(np.column_stack((even.real, even.imag)), half_width, (OUTLET - HEAD) / along[-1])


def banks(detail: int, reach: float) -> Banks:
    """Distances are exact up to `reach` cells."""
    path, half_width, _ = course()
    return _nearest(path[:-1], path[1:], half_width, detail, reach)


@cache
def fracturing() -> Array:
    """How many times faster than sound rock each cell weathers."""
    starts, ends, served = _joint_tree()
    size = np.log(served)
    joints = _nearest(starts, ends, 0.15 * size, 1, 6.0)
    opening = (0.24 * size**2)[joints.station.astype(int).clip(0, len(size) - 1)]
    open_joints = opening * ramp(1.8, -0.4, joints.distance)
    # Rock beside the gorge has lost its support, and has cracked the more for it.
    unloaded = 0.35 + 1.7 * ramp(46, 13, banks(1, 46.0).distance)
    return (
        unloaded * np.exp(0.25 * noise(61, 40, 4, rough=0.9)) + open_joints
    ) / soundness() ** 1.5


@cache
def soundness() -> Array:
    """How many times steeper than usual each cell can stand: the cores of buttes and hoodoos."""
    buttes = ramp(1.0, 1.6, noise(62, 44, 14, rough=0.8))
    hoodoos = ramp(1.7, 2.3, noise(63, 9, 5, rough=1.0)) * ramp(0.2, 0.9, noise(64, 90, 30))
    return 1 + np.maximum(1.6 * buttes, 3.0 * hoodoos).astype(np.float64)


def _joint_tree() -> tuple[Array, Array, Array]:
    """Grow joints from the river towards random points: their ends, and how many each serves."""
    roots = course().path[::6] @ (1, 1j)
    tips = np.concatenate((roots, np.zeros(_JOINTS)))
    parents = np.zeros(len(tips), int)
    targets = (uniform(7, 2 * _JOINTS).reshape(-1, 2) * (SIZE + 20) - 10) @ (1, 1j)
    for new, target in enumerate(targets, len(roots)):
        parents[new] = np.abs(tips[:new] - target).argmin()
        towards = target - tips[parents[new]]
        tips[new] = tips[parents[new]] + towards * min(1, 1.6 * _JOINT_LENGTH / abs(towards))
    served = np.full(len(tips), 2.0)
    for tip in range(len(tips) - 1, len(roots) - 1, -1):
        served[parents[tip]] += served[tip]
    points = np.column_stack((tips.real, tips.imag))
    return points[parents[len(roots) :]], points[len(roots) :], served[len(roots) :]


def _nearest(starts: Array, ends: Array, radii: Array, detail: int, reach: float) -> Banks:
    side = (SIZE - 1) * detail + 1
    found = Banks(np.full((side, side), reach, np.float32), np.zeros((side, side), np.float32))
    _stamp(found, starts, ends, radii, detail, float(reach))
    return found


@kernel
def _stamp(out: Banks, starts: Array, ends: Array, radii: Array, detail: int, reach: float) -> None:
    """Keep each point's distance from the nearest thick segment, and where along them that is."""
    distance, station = out
    last, step = len(distance) - 1.0, 1.0 / detail
    for index in range(len(starts)):
        x, y = starts[index, 0], starts[index, 1]
        run_x, run_y = ends[index, 0] - x, ends[index, 1] - y
        square = run_x * run_x + run_y * run_y
        box = reach + radii[index] + math.sqrt(square)
        left, right = clamp((x - box) * detail, 0.0, last), clamp((x + box) * detail, 0.0, last)
        top, bottom = clamp((y - box) * detail, 0.0, last), clamp((y + box) * detail, 0.0, last)
        for row in range(int(top), int(bottom) + 1):
            for column in range(int(left), int(right) + 1):
                dx, dy = column * step - x, row * step - y
                along = clamp((dx * run_x + dy * run_y) / square, 0.0, 0.999)
                dx, dy = dx - along * run_x, dy - along * run_y
                away = math.sqrt(dx * dx + dy * dy) - radii[index]
                if away < distance[row, column]:
                    distance[row, column] = away
                    station[row, column] = index + along
