"""The river's land as a Relief."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from isotop._geology.river.course import banks, course
from isotop._geology.river.gorge import Gorge, tilt
from isotop._geology.river.layers import FLOORS, LAYERS, PERIOD, SETBACK
from isotop._numeric.arrays import Array, noise, ramp
from isotop._numeric.grids import upsample
from isotop._numeric.jit import clamp, kernel, smoothstep
from isotop._numeric.simd import load, rgba, store
from isotop._scene import BOTTOM, DAMP, SPAN, STRATA_ROWS, TOP, Relief
from isotop.views._river.rock import SAMPLES_A_METRE, rock_colours, soil_colours

_METRES_A_CELL = 18.0
#: The z of the datum, and the range that stays in frame.
_DATUM_Z, _LOWEST, _HIGHEST = -3.0, -8.0, 56.0
_BANK_REACH = 5.0
_RUN_SAMPLES = 8192


class Scale(NamedTuple):
    """From the model's metres to the picture's z."""

    datum: float
    metres_a_cell: float
    #: The uplift so far, which places the layers.
    lifted: float

    @classmethod
    def fitting(cls, gorge: Gorge, datum: float) -> "Scale":
        """The usual scale, or a smaller one if the land would leave the frame."""
        datum = min(datum, gorge.base_level + 4 * _METRES_A_CELL)
        needed = float(gorge.height.max() - datum) / (_HIGHEST - 1 - _DATUM_Z)
        return cls(datum, max(_METRES_A_CELL, needed), gorge.lifted % PERIOD)

    def metres(self, z: Any) -> Any:
        return self.datum + (z - _DATUM_Z) * self.metres_a_cell


def _run_table() -> Array:
    """How far back, in cells, a typical wall stands at each metre of the sequence, with benches."""
    run = np.diff(SETBACK) / course().cell_metres
    for layer, floor in zip(LAYERS, FLOORS.astype(int), strict=True):
        if not layer.hard:
            run[np.arange(floor - 4, floor + 1)] += 0.3
    return np.concatenate(([0.0], np.cumsum(run)))


_RUN = _run_table()
_RUN_PERIOD = float(_RUN[-1])
_LEVEL_OF_RUN = np.interp(
    np.linspace(0, _RUN_PERIOD, _RUN_SAMPLES + 1), _RUN, np.arange(PERIOD + 1)
)


class _Fixed(NamedTuple):
    """The grids of one detail that never change."""

    tilt: Array
    shore: Array
    station: Array
    fluting: Array
    mottle: Array
    #: Not a grid: the colour at each metre of the sequence.
    soil: Array


@lru_cache(maxsize=2)
def _fixed(detail: int) -> _Fixed:
    near = banks(detail, _BANK_REACH)
    fine = max(0.8, 3 / detail)
    return _Fixed(
        tilt(detail),
        near.distance + 0.3 * noise(65, 22, 3, detail, 0.4),
        near.station,
        0.2 * noise(66, 9, 1.5 * fine, detail, 0.7),
        noise(68, 50, fine, detail, 0.9),
        soil_colours(),
    )


def paint(gorge: Gorge, scale: Scale, foam: Array, detail: int) -> Relief:
    """`foam` is how white the water is at each node, from 0 to 1."""
    # Cliffs are narrower than a cell. Their set-back is smooth, so that is what is interpolated.
    lifted = scale.lifted
    periods, level = np.divmod(gorge.height + gorge.tilt - lifted, PERIOD)
    run = (periods * _RUN_PERIOD + np.interp(level, np.arange(PERIOD + 1), _RUN)).astype(np.float32)
    fixed = _fixed(detail)
    heights = np.empty_like(fixed.tilt)
    ground = np.empty((*heights.shape, 4), np.uint8)
    _paint(heights, ground, upsample(run, detail), fixed, gorge.bed.z, foam, scale)
    levels = scale.metres(np.linspace(BOTTOM, TOP, STRATA_ROWS)) - lifted
    rows = np.floor(levels * SAMPLES_A_METRE).astype(np.int64) % (PERIOD * SAMPLES_A_METRE)
    dip = fixed.tilt / np.float32(scale.metres_a_cell)
    # Tamarisk crowds the banks.
    scrub = 0.3 + 3.0 * ramp(2.6, 1.2, fixed.shore[::detail, ::detail])
    return Relief(heights, ground, rock_colours()[rows], dip, scrub=scrub)


@kernel
def _paint(
    heights: Array, ground: Array, run: Array, fixed: _Fixed, bed: Array, foam: Array, scale: Scale
) -> None:
    """Write a Relief's `heights` and `ground`. `run` is set-back; `bed` and `foam` are by node."""
    (tilt, shore, station, fluting, mottle, soil), (datum, metres_a_cell, lifted) = fixed, scale
    side, origin = len(heights), datum - _DATUM_Z * metres_a_cell
    detail = (side - 1) // SPAN
    for y in range(side):
        north, south = (y - 1 if y > 0 else y), (y + 1 if y < side - 1 else y)
        for x in range(side):
            west, east = (x - 1 if x > 0 else x), (x + 1 if x < side - 1 else x)
            dx, dy = run[y, east] - run[y, west], run[south, x] - run[north, x]
            wall = clamp(np.sqrt(dx * dx + dy * dy) * 0.5 * detail, 0.0, 1.2)
            periods = (run[y, x] + wall * fluting[y, x]) * (1.0 / _RUN_PERIOD)
            whole = np.floor(periods)
            sample = clamp((periods - whole) * _RUN_SAMPLES, 0.0, _RUN_SAMPLES - 0.001)
            row = int(sample)
            level = _LEVEL_OF_RUN[row]
            level += (sample - row) * (_LEVEL_OF_RUN[row + 1] - level)
            metres = whole * PERIOD + level + lifted - tilt[y, x]

            colour = load(soil, 3 * int(clamp(level, 0.0, PERIOD - 2.0)), 4)
            colour = colour * (1.0 + 0.035 * mottle[y, x])
            water, away = 0.0, shore[y, x]
            if away < 3.0:
                node = int(station[y, x])
                surface = bed[node] + (station[y, x] - node) * (bed[node + 1] - bed[node])
                above = clamp(metres - surface, 2.0, np.inf) * smoothstep(0.0, 1.6, away)
                metres += (surface + above - metres) * smoothstep(3.0, 1.6, away)
                low = smoothstep(40.0, 14.0, above) * smoothstep(3.0, 1.6, away)
                colour = colour + (rgba(226, 192, 146, 0) - colour) * (0.7 * low)
                trees = low * smoothstep(0.0, 0.4, away) * smoothstep(-0.9, 0.3, mottle[y, x])
                leaves = rgba(104, 132, 58, 0) * (1.0 + 0.5 * fluting[y, x])
                colour = colour + (leaves - colour) * (0.45 * trees)
                water = smoothstep(0.8 / detail, -0.8 / detail, away)
                deep = smoothstep(0.3, -2.2, away)
                river = rgba(138, 160, 116, 0) + rgba(-108, -52, -22, 0) * deep
                river = river * (1.0 + 0.02 * mottle[y, x] + 0.12 * fluting[y, x])
                white = smoothstep(0.25, 1.0, foam[node] * (0.8 + 1.2 * fluting[y, x]))
                river = river + (rgba(244, 255, 226, 0) - river) * white
                colour = colour + (river - colour) * water
                water += (1.0 - water) * DAMP / 255 * smoothstep(0.5, 0.1, away)
            heights[y, x] = clamp((metres - origin) / metres_a_cell, _LOWEST, _HIGHEST)
            store(ground, 4 * (y * side + x), colour)
            ground[y, x, 3] = int(255.0 * water)
