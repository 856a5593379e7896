"""Answers to "what is that?"."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from isotop._arrays import Array
from isotop._scene import KIND_COLOURS, Card, Chart, Place, Point
from isotop._text import printable, size
from isotop.geology._grid import SIZE
from isotop.geology._terrain import RAIN_SIGMA, Terrain
from isotop.model import Kind, Plot
from isotop.views._canyon_labels import GORGE_DEPTH, cut, mesa_name, stands
from isotop.views._canyon_look import FAN_DEPTH, RIVER_CORES
from isotop.views._canyon_mesas import PLAIN_LIFT, Mesas
from isotop.views._canyon_plots import Holding, PlotBook
from isotop.views._canyon_watershed import catchment, sources
from isotop.views._landscape import Landscape

DECORATIVE_ROCK = Card(
    "rock bands (decorative)", (("to date them", "press y: the bands then show history"),)
)
#: Search lands on a plot's centre, so the centre always answers for that plot.
_CENTRE_REACH = 1.5
_MOST_SOURCES = 4
_STEEP = 0.015


def cell_at(point: Point) -> tuple[int, int]:
    x, y = (min(max(round(along), 0), SIZE - 1) for along in point[:2])
    return x, y


def is_wall(landscape: Landscape, point: Point) -> bool:
    """Whether the ground is steep enough to show its rock."""
    x, y = cell_at(point)
    around = _around(x, y, 1)
    dry = not landscape.water[y, x] and landscape.discharge[around].max() < RIVER_CORES
    return bool(dry and np.ptp(landscape.height[around]) > 2 * _STEEP)


def describe_past(landmarks: Sequence[Place], point: Point) -> Card | None:
    """Keyframes hold the land and its labels, but not who owned each cell."""
    nearest = min(landmarks, key=lambda place: math.dist(place[1:3], point[:2]), default=None)
    if nearest is None or math.dist(nearest[1:3], point[:2]) > RAIN_SIGMA:
        return None
    return Card(nearest.text, (("as it was", "press End to inspect today's land"),), nearest.colour)


@dataclass
class Inspector:
    terrain: Terrain
    book: PlotBook
    mesas: Mesas
    charts: Callable[[Plot], tuple[Chart, ...]]

    def describe(self, point: Point, brief: bool) -> Card | None:
        x, y = cell_at(point)
        terrain, lift = self.terrain, float(self.terrain.lift[y, x])
        if centred := self._centred(point):
            return self._plot(centred, self._title(centred), brief)
        owner = self.mesas.owner(x, y)
        former = self.mesas.former_owner(x, y, lift, terrain.books.model_ms)
        on_mesa = (owner or former) and lift >= PLAIN_LIFT and 2 * cut(terrain, (y, x)) < lift
        if not on_mesa and (card := self._waterwork(x, y, brief)):
            return card
        if former:
            title = f"{printable(former.plot.name)} mesa, sinking (was {size(former.former_bytes)})"
            return self._plot(former, title, brief)
        return self._plot(owner, self._title(owner), brief) if owner else None

    def _centred(self, point: Point) -> Holding | None:
        """An exact hit names any plot. A near one must not steal a click from a mesa."""
        x, y = cell_at(point)
        exact = math.dist((x, y), point[:2]) < 1e-6
        if not exact and self.terrain.lift[y, x] >= PLAIN_LIFT:
            return None
        reach = 0.0 if exact else _CENTRE_REACH
        holdings = self.book.holdings.values() if exact else self.book.live
        near = (row for row in holdings if math.dist(row.account.cell, (x, y)) <= reach)
        return max(near, key=lambda row: (row.memory_bytes, row.account.cpu_ns), default=None)

    def _title(self, holding: Holding) -> str:
        if stands(holding, self.terrain, self.mesas):
            return mesa_name(holding)
        return printable(holding.plot.name)

    def _plot(self, holding: Holding, title: str, brief: bool) -> Card:
        colour = KIND_COLOURS[holding.kind]
        if brief:
            return Card(title, colour=colour)
        return Card(title, _plot_rows(holding), colour, self.charts(holding.plot))

    def _waterwork(self, x: int, y: int, brief: bool) -> Card | None:
        terrain = self.terrain
        mouth = np.zeros((SIZE, SIZE), bool)
        flow = float(terrain.discharge[_around(x, y, 1)].max())
        rows: list[tuple[str, str]] = []
        holdings = list(self.book.holdings.values())
        if terrain.water[y, x] > 0:
            form, mouth = "lake", _lake(terrain.water > 0, x, y)
        elif flow >= RIVER_CORES:
            form = "river"
            mouth[_around(x, y, 1)] = True
            rows.append(("flow", f"{flow / terrain.climate:.2g} cores, averaged over hours"))
        elif cut(terrain, (y, x)) >= GORGE_DEPTH:
            form = "gorge"
            mouth[_around(x, y, 8)] = True
        elif terrain.loose[y, x] >= FAN_DEPTH:
            form, mix = "fan", terrain.mix[y, x]
            mouth[_around(x, y, 24)] = True
            holdings = [holding for holding in holdings if mix[holding.kind] >= 0.2]
            shares = (f"{mix[kind]:.0%} {Kind(kind)}" for kind in np.argsort(-mix).tolist())
            rows.append(("sediment", ", ".join(text for text in shares if text[0] != "0")))
        else:
            return None

        shares_of_rain = sources(
            catchment(terrain.receivers, mouth), holdings, terrain.books.model_ms
        )
        if not shares_of_rain:
            return Card(form, tuple(rows))
        main = shares_of_rain[0][0]
        card = self._plot(main, f"{printable(main.plot.name)} {form}", brief)
        for rank, (holding, share) in enumerate(shares_of_rain[:_MOST_SOURCES]):
            if share >= 0.02 or not rank:
                rows.append(
                    ("" if rank else "rain from", f"{share:.0%} {printable(holding.plot.name)}")
                )
        return card if brief else card._replace(rows=(*rows, *card.rows))


def _plot_rows(holding: Holding) -> tuple[tuple[str, str], ...]:
    in_all = _cpu(holding.account.cpu_ns)
    if holding.estimated_ns:
        in_all += f" ({_cpu(holding.estimated_ns)} estimated)"
    return (
        ("name", printable(holding.plot.name)),
        ("cgroup", printable(holding.plot.cgroup or "/")),
        ("kind", str(holding.kind)),
        ("processes", f"{holding.members:,}" if holding.members else "none now"),
        ("memory", size(holding.memory_bytes)),
        ("rain this run", _cpu(holding.run_ns)),
        ("rain in all", in_all),
    )


def _cpu(nanoseconds: int) -> str:
    seconds = nanoseconds / 1e9
    return f"{seconds:,.{2 if seconds < 100 else 0}f} CPU-s"


def _around(x: int, y: int, reach: int) -> tuple[slice, slice]:
    return slice(max(y - reach, 0), y + reach + 1), slice(max(x - reach, 0), x + reach + 1)


def _lake(wet: Array, x: int, y: int) -> Array:
    """The wet cells that are joined to (x, y)."""
    lake = np.zeros_like(wet)
    lake[y, x] = True
    while True:
        grown = lake.copy()
        grown[1:] |= lake[:-1]
        grown[:-1] |= lake[1:]
        grown[:, 1:] |= lake[:, :-1]
        grown[:, :-1] |= lake[:, 1:]
        grown &= wet
        if np.array_equal(grown, lake):
            return lake
        lake = grown
