"""Where a plot's rain goes, and whose rain reaches a place."""

from functools import cached_property, lru_cache
from typing import TypeAlias

import numpy as np

from isotop._base.units import SIZE
from isotop._geology.canyon.drainage import upstream
from isotop._geology.canyon.grid import KINDS
from isotop._geology.canyon.terrain import STEP_SECONDS, Terrain
from isotop._numeric.arrays import Array
from isotop.views._canyon.plots import CanyonPlot, PlotBook

#: Largest first.
Shares: TypeAlias = list[tuple[CanyonPlot, float]]

#: Paths are followed for 2 to this power cells, which is longer than any river.
_DOUBLINGS = 10
_MOST_SOURCES = 96
FAN_REACH = 24


def mean_cores(entry: CanyonPlot, terrain: Terrain, book: PlotBook) -> float:
    """A plot's load over the hours that the land remembers."""
    books = terrain.books
    whole = sum(other.recent_rain(books.model_ms) for other in book.entries.values())
    load = books.recent_rain / max(books.recent_seconds, STEP_SECONDS)
    return load * entry.recent_rain(books.model_ms) / max(whole, 1.0)


def downstream(terrain: Terrain, cell: tuple[int, int]) -> Array:
    """The flat indices of cells that the heart of a plot's rain runs over."""
    offsets = np.rint(np.linspace(-0.7, 0.7, 3) * terrain.rain_sigma).astype(np.intp)
    x, y = (np.clip(centre + offsets, 0, SIZE - 1) for centre in cell)
    below, reached = terrain.receivers.ravel(), set()
    for at in (y[:, None] * SIZE + x).ravel().tolist():
        while at not in reached:
            reached.add(at)
            at = below.item(at)
    return np.array(sorted(reached))


def flow_from(terrain: Terrain, cell: tuple[int, int], ends: Array) -> Array:
    """The share of a plot's rain that runs over each cell, until it reaches one of `ends`."""
    spread = _spread(terrain.rain_sigma)
    return _accumulated(terrain.receivers, [np.outer(spread[cell[1]], spread[cell[0]])], ends)[0]


def _accumulated(receivers: Array, falls: list[Array], ends: Array) -> Array:
    """For each grid of rain, how much of it runs over each cell."""
    below, nowhere = receivers.ravel(), SIZE * SIZE
    gone = ends.ravel() | (below == np.arange(nowhere))
    jump = np.append(np.where(gone, nowhere, below), nowhere)
    flows = np.array([np.append(fall, 0.0) for fall in falls]).reshape(-1, nowhere + 1)
    for _ in range(_DOUBLINGS):
        for flow in flows:
            flow += np.bincount(jump, flow, nowhere + 1)
        jump = jump.take(jump)
    return flows[:, :nowhere].reshape(-1, SIZE, SIZE)


def around(x: int, y: int, reach: int) -> tuple[slice, slice]:
    return slice(max(y - reach, 0), y + reach + 1), slice(max(x - reach, 0), x + reach + 1)


class Watershed:
    """Shares of recent rain. Nothing is worked out until one is asked for."""

    def __init__(self, terrain: Terrain, book: PlotBook) -> None:
        self._terrain = terrain
        self._book = book

    def through(self, x: int, y: int, reach: int = 1) -> Shares:
        """Whose rain passes within `reach` cells of a place."""
        mouth = np.zeros((SIZE, SIZE), bool)
        mouth[around(x, y, reach)] = True
        return self._shares(mouth)

    def of_fan(self, x: int, y: int) -> Shares:
        """Floods spread a fan far from its river, so its colour helps to tell whose it is."""
        mix = self._terrain.mix[y, x]
        passing = self.through(x, y, FAN_REACH)
        by_hue = np.zeros(KINDS)
        for entry, share in passing:
            by_hue[entry.hue] += share
        weights = (mix / np.maximum(by_hue, 1e-12)).tolist()
        shares = [(row, share * weights[row.hue]) for row, share in passing]
        return sorted(shares, key=lambda pair: -pair[1])

    def of_lake(self, x: int, y: int) -> Shares:
        return self._shares(_joined_to(self._terrain.water > 0, x, y))

    def flows(self, count: int) -> tuple[list[CanyonPlot], Array, Array]:
        """The rainiest plots, and grids of the rain that runs over each cell, with their hues.

        There is a grid for each of those plots, and then one for the rest of each hue.
        """
        entries, rain, across, down = self._clouds
        hues, rank = np.array([entry.hue for entry in entries], int), np.arange(len(entries))
        groups = [rank == each for each in rank[:count]]
        rest = np.unique(hues[count:])
        groups += [(rank >= count) & (hues == hue) for hue in rest]
        falls = [(down[group].T * rain[group]) @ across[group] for group in groups]
        flows = _accumulated(self._terrain.receivers, falls, np.zeros((SIZE, SIZE), bool))
        return entries[:count], np.append(hues[:count], rest), flows.astype(np.float32)

    def _shares(self, mouth: Array) -> Shares:
        entries, rain, across, down = self._clouds
        area = upstream(self._terrain.receivers, mouth)
        rows, columns = _extent(area), _extent(area.T)
        by_column = np.einsum("py,yx->px", down[:, rows], area[rows, columns].astype(np.float32))
        caught = rain * (by_column * across[:, columns]).sum(axis=1)
        shares = caught / max(caught.sum(), 1.0)
        return [(entries[row], shares.item(row)) for row in np.argsort(-shares) if shares[row] > 0]

    @cached_property
    def _clouds(self) -> tuple[list[CanyonPlot], Array, Array, Array]:
        """The rainiest plots, their rain, and how it is spread along x and along y."""
        now_ms = self._terrain.books.model_ms
        entries = self._book.rainiest(_MOST_SOURCES, now_ms)
        x, y = np.array([entry.account.cell for entry in entries], np.intp).reshape(-1, 2).T
        rain = np.array([entry.recent_rain(now_ms) for entry in entries])
        spread = _spread(self._terrain.rain_sigma)
        return entries, rain, spread[x], spread[y]


def widened(mask: Array) -> Array:
    wider = mask.copy()
    wider[1:] |= mask[:-1]
    wider[:-1] |= mask[1:]
    wider[:, 1:] |= mask[:, :-1]
    wider[:, :-1] |= mask[:, 1:]
    return wider


def _extent(area: Array) -> slice:
    """The rows that it reaches."""
    rows = np.flatnonzero(area.any(axis=1))
    return slice(rows[0], rows[-1] + 1) if rows.size else slice(0)


def _joined_to(wet: Array, x: int, y: int) -> Array:
    lake = np.zeros_like(wet)
    lake[y, x] = True
    while not np.array_equal(wider := widened(lake) & wet, lake):
        lake = wider
    return lake


@lru_cache(maxsize=2)
def _spread(sigma: float) -> Array:
    """For each centre, the rain's density along one axis, reflected at the edges."""
    along, centres = np.arange(SIZE), np.arange(SIZE)[:, None]
    images = np.array([centres, -centres, 2 * (SIZE - 1) - centres])
    density: Array = np.exp(-0.5 * ((along - images) / sigma) ** 2).sum(axis=0)
    density[density < 1e-9] = 0.0  # or the sums are slowed by denormals
    return (density / density.sum(axis=1, keepdims=True)).astype(np.float32)
