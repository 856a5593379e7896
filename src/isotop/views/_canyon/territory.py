"""A plot's own land: its mesa, the ground that it rains on, and its river down to its fan."""

import numpy as np

from isotop._base.units import SIZE
from isotop._geology.canyon.terrain import Terrain
from isotop._numeric.arrays import Array, ramp
from isotop._numeric.grids import blur
from isotop._scene import KIND_COLOURS, Spotlight
from isotop.model import Plot
from isotop.views._canyon.look.paint import FAN_DEPTH
from isotop.views._canyon.look.water import LEAST_LAKE_DEPTH
from isotop.views._canyon.mesas import Mesas
from isotop.views._canyon.plots import CanyonPlot, PlotBook
from isotop.views._canyon.watershed import flow_from, mean_cores, widened

#: Four fifths of a plot's rain lands within this many sigmas.
_RAIN_SIGMAS = 1.8
#: A stream is the plot's river once it carries this share of the plot's rain.
_RIVER_SHARE = 0.06
#: A plot with a lower mean load is dry.
_LEAST_CORES = 1e-5
_WALL_CELLS, _FAN_CELLS = 16, 30
#: A blurred river is above this for about 22 cells, which gives a lit fan a round edge.
_NEAR_A_RIVER = 0.002
_FLOOR_HEIGHT = 0.15
_PLAIN_CUT = 0.015
_LEAST_PLOT_CELLS = 7.0
_MOST_KNOWN = 4


def territory(entry: CanyonPlot, terrain: Terrain, book: PlotBook, mesas: Mesas) -> Spotlight:
    x, y = entry.account.cell
    rows, columns = np.ogrid[:SIZE, :SIZE]
    distance = np.hypot(columns - x, rows - y)
    area = mesas.footprint(entry) | (distance < _LEAST_PLOT_CELLS)
    line = np.zeros((SIZE, SIZE), np.float32)
    if mean_cores(entry, terrain, book) >= _LEAST_CORES:
        on_floor = terrain.base < _FLOOR_HEIGHT
        lake = on_floor & (terrain.water > LEAST_LAKE_DEPTH)
        flow = flow_from(terrain, (x, y), ends=lake)
        river = (flow >= _RIVER_SHARE) & ~lake
        cut = terrain.base + terrain.lift - terrain.height > _PLAIN_CUT
        sediment = terrain.loose * terrain.mix[..., entry.hue] > FAN_DEPTH / 2
        area |= (distance < _RAIN_SIGMAS * terrain.rain_sigma) | widened(widened(river))
        area |= _draining_to(river, terrain.receivers) & cut
        near = blur(river & on_floor, _FAN_CELLS * 2 / 3) > _NEAR_A_RIVER
        area |= _spread(river & on_floor, sediment & on_floor & near & ~lake)
        line = (river * (0.75 + 0.75 * ramp(_RIVER_SHARE, 0.6, flow))).astype(np.float32)
    return Spotlight(np.clip(blur(area, 2), 0, 1), line, KIND_COLOURS[entry.hue])


def _draining_to(river: Array, receivers: Array) -> Array:
    """The walls above a river."""
    below, reached = receivers.ravel(), river.ravel()
    for _ in range(_WALL_CELLS):
        reached = reached | reached.take(below)
    return reached.reshape(SIZE, SIZE)


def _spread(source: Array, over: Array) -> Array:
    for _ in range(_FAN_CELLS):
        source = source | (widened(source) & over)
    return source


class Territories:
    """Hands out the same spotlight for a plot until told to forget, so that it is lit once."""

    def __init__(self) -> None:
        self._known: dict[Plot, Spotlight] = {}

    def of(self, entry: CanyonPlot, terrain: Terrain, book: PlotBook, mesas: Mesas) -> Spotlight:
        known = self._known.pop(entry.plot, None) or territory(entry, terrain, book, mesas)
        self._known = dict([*self._known.items(), (entry.plot, known)][-_MOST_KNOWN:])
        return known

    def forget(self) -> None:
        self._known = {}
