"""Answers to "what is that?"."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from isotop._base.text import cpu_seconds, printable, size
from isotop._base.units import SIZE
from isotop._geology.canyon.terrain import Terrain
from isotop._names.naming import Naming
from isotop._scene import KIND_COLOURS, Card, Chart, Point
from isotop.model import Plot
from isotop.views._canyon.labels import GORGE_DEPTH, cut, mesa_label
from isotop.views._canyon.landscape import Landscape
from isotop.views._canyon.look.paint import FAN_DEPTH
from isotop.views._canyon.look.water import RIVER_CORES
from isotop.views._canyon.mesas import PLAIN_LIFT, Mesas
from isotop.views._canyon.plots import CanyonPlot, PlotBook
from isotop.views._canyon.processes import LiveProcesses
from isotop.views._canyon.territory import Territories
from isotop.views._canyon.watershed import Watershed, around

DECORATIVE_ROCK = Card(
    "rock bands (decorative)", (("to date them", "press y: the bands then show history"),)
)
_OPEN_DESERT = Card("open desert", (("plots", "none has memory here, and no rain has cut it"),))
_MOST_SOURCES = 4
#: How many cells from a place its river, or the river of its gorge, may be.
FLOW_REACH, GORGE_REACH = 1, 8
_STEEP = 0.015


def cell_at(point: Point) -> tuple[int, int]:
    x, y = (min(max(round(along), 0), SIZE - 1) for along in point[:2])
    return x, y


def is_wall(landscape: Landscape, point: Point) -> bool:
    """Whether the ground is steep enough to show its rock."""
    x, y = cell_at(point)
    near = around(x, y, 1)
    dry = not landscape.water[y, x] and landscape.discharge[near].max() < RIVER_CORES
    return bool(dry and np.ptp(landscape.height[near]) > 2 * _STEEP)


def own_title(entry: CanyonPlot, terrain: Terrain, mesas: Mesas, naming: Naming) -> str:
    mesa = mesa_label(entry, terrain, mesas, naming)
    return mesa.text if mesa else naming.label(entry.plot)


def sinking_title(entry: CanyonPlot, naming: Naming) -> str:
    return f"{naming.label(entry.plot)} mesa, sinking (was {size(entry.former_bytes)})"


@dataclass
class Inspector:
    terrain: Terrain
    book: PlotBook
    mesas: Mesas
    charts: Callable[[Plot, int], tuple[Chart, ...]]
    naming: Naming
    territories: Territories
    #: In the past, each plot's load at the time shown.
    cores_then: Mapping[Plot, float] | None
    processes: LiveProcesses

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
            return self._plot(former, sinking_title(former, self.naming), brief)
        if owner:
            return self._plot(owner, self._title(owner), brief)
        return None if brief else _OPEN_DESERT

    def _centred(self, point: Point) -> CanyonPlot | None:
        """Search lands exactly on a plot's centre, which answers even under another's mesa."""
        there = (row for row in self.book.entries.values() if row.account.cell == point[:2])
        return max(there, key=lambda row: (row.memory_bytes, row.account.cpu_ns), default=None)

    def _title(self, entry: CanyonPlot) -> str:
        return own_title(entry, self.terrain, self.mesas, self.naming)

    def _plot(self, entry: CanyonPlot, title: str, brief: bool) -> Card:
        colour = KIND_COLOURS[entry.hue]
        land = self.territories.of(entry, self.terrain, self.book, self.mesas)
        if brief:
            return Card(title, colour=colour, spotlight=land)
        rows = _plot_rows(entry, self.book, self.naming, self.cores_then)
        if self.cores_then is None and not self.book.fit:
            rows = (*rows, *self.processes.rows(entry.plot))
        return Card(title, rows, colour, self.charts(entry.plot, entry.memory_bytes), land)

    def _waterwork(self, x: int, y: int, brief: bool) -> Card | None:
        terrain = self.terrain
        watershed = Watershed(terrain, self.book)
        flow = float(terrain.discharge[around(x, y, FLOW_REACH)].max())
        rows: list[tuple[str, str]] = []
        if terrain.water[y, x] > 0:
            form, shares = "lake", watershed.of_lake(x, y)
        elif flow >= RIVER_CORES:
            form, shares = "river", watershed.through(x, y)
            rows.append(("flow", f"about {flow / terrain.climate:.2g} cores of rain"))
        elif cut(terrain, (y, x)) >= GORGE_DEPTH:
            form, shares = "gorge", watershed.through(x, y, GORGE_REACH)
        elif terrain.loose[y, x] >= FAN_DEPTH:
            form, shares, mix = "fan", watershed.of_fan(x, y), terrain.mix[y, x]
            hues = (hue for hue in np.argsort(-mix).tolist() if mix[hue] >= 0.02)
            names = self.book.hues.names()
            rows.append(("sediment", ", ".join(f"{mix[hue]:.0%} {names[hue]}" for hue in hues)))
        else:
            return None

        if not shares:
            return Card(form, tuple(rows))
        for rank, (entry, share) in enumerate(shares[:_MOST_SOURCES]):
            if share >= 0.02 or not rank:
                source = f"{share:.0%} {self.naming.label(entry.plot)}"
                rows.append((" " if rank else "rain from", source))
        main, share = shares[0]
        if share <= 0.5:
            return Card(f"shared {form}", () if brief else tuple(rows))
        card = self._plot(main, f"{self.naming.label(main.plot)} {form}", brief)
        return card if brief else card._replace(rows=(*rows, *card.rows))


def _plot_rows(
    entry: CanyonPlot, book: PlotBook, naming: Naming, cores_then: Mapping[Plot, float] | None
) -> tuple[tuple[str, str], ...]:
    in_all = cpu_seconds(entry.account.cpu_ns)
    if entry.estimated_ns:
        in_all += f" ({cpu_seconds(entry.estimated_ns)} estimated)"
    shown = naming.shown(entry.plot)
    where = [("cgroup", printable(shown.cgroup or "/"))] if shown == entry.plot else []
    who = (("name", printable(shown.name)), *where, ("kind", str(entry.kind)))
    if book.fit and cores_then is None:
        share = entry.account.cpu_ns / max(
            sum(it.account.cpu_ns for it in book.entries.values()), 1
        )
        return (
            *who,
            ("peak memory", size(entry.memory_bytes)),
            ("CPU time", f"{in_all}, {share:.0%}"),
        )
    if book.fit and cores_then is not None:
        return (
            *who,
            ("peak so far", size(entry.memory_bytes)),
            ("CPU then", f"{cores_then.get(entry.plot, 0):.2f} cores"),
            ("CPU so far", in_all),
        )
    if cores_then is not None:
        return (
            *who,
            ("memory then", size(entry.memory_bytes) if entry.members else "not running"),
            ("CPU then", f"{cores_then.get(entry.plot, 0):.2f} cores"),
            ("CPU time", f"{in_all} in the 8 h up to then"),
        )
    return (
        *who,
        ("processes", f"{entry.members:,}" if entry.members else "none now"),
        ("memory", size(entry.memory_bytes)),
        ("rain this run", cpu_seconds(entry.run_ns)),
        ("rain in all", in_all),
    )
