"""Which plot holds up which land."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from isotop._geology.canyon import tectonics
from isotop._geology.canyon.terrain import OwnRates, Terrain
from isotop._numeric.arrays import Array
from isotop.views._canyon.plots import MEMORY_MS, CanyonPlot, PlotBook

GIB = 1 << 30
#: Uplift from which a mesa or butte is plain to see.
PLAIN_LIFT = 0.02
#: After this long at its own rate, under 1% of a mesa is left.
_SINKING_MS = 5 * MEMORY_MS


def _by_owner(entries: Sequence[CanyonPlot], owner: Array) -> Iterator[tuple[CanyonPlot, Array]]:
    return ((entries[index], owner == index) for index in np.unique(owner) if index >= 0)


class Mesas:
    """The uplift that one sample's memory asks for. Nothing is worked out until it is needed."""

    def __init__(self, terrain: Terrain, book: PlotBook, memory_total: int) -> None:
        self._terrain = terrain
        #: The base that the uplift was last worked out on, and that uplift.
        self._raised: tuple[Array, tectonics.Uplift] | None = None
        self._book = book
        self._memory_total = memory_total

    @cached_property
    def scale(self) -> float:
        """How many GiB a real GiB counts as."""
        if self._book.fit:
            return self._book.fit.memory_scale
        return tectonics.memory_scale(self._gib, self._memory_total / GIB)

    def target(self) -> Array:
        return self._uplift.lift

    def own_rates(self) -> OwnRates:
        """A plot's own rate holds under its mesa, and under one that it has given back."""
        return self._own_rates

    def owner(self, x: int, y: int) -> CanyonPlot | None:
        """The live plot whose footprint dominates a cell."""
        index = self._uplift.owner[y, x]
        return self._entries[index] if index >= 0 else None

    def footprint(self, entry: CanyonPlot) -> Array:
        """The cells that a plot's memory dominates."""
        if entry not in self._entries:
            return np.zeros(self._terrain.base.shape, bool)
        return self._uplift.owner == self._entries.index(entry)

    def former_owner(self, x: int, y: int, lift: float, now_ms: int) -> CanyonPlot | None:
        """The plot that raised a cell by `lift`, if today's memory cannot account for it."""
        if lift < 2 * self._uplift.lift[y, x] + PLAIN_LIFT:
            return None
        footprints = self._footprints_when_larger(now_ms)
        return next((entry for entry, cells in footprints if cells[y, x]), None)

    def footprints(self) -> Iterator[tuple[CanyonPlot, Array]]:
        """`owner`, for all cells."""
        return _by_owner(self._entries, self._uplift.owner)

    def former_footprints(self, lift: Array, now_ms: int) -> Iterator[tuple[CanyonPlot, Array]]:
        """`former_owner`, for all cells."""
        sinking = lift >= 2 * self._uplift.lift + PLAIN_LIFT
        return ((entry, cells & sinking) for entry, cells in self._footprints_when_larger(now_ms))

    def _footprints_when_larger(self, now_ms: int) -> Iterator[tuple[CanyonPlot, Array]]:
        shrunk = [
            entry
            for entry in self._book.entries.values()
            if entry.former_memory(now_ms) > max(entry.memory_bytes, GIB / 64)
        ]
        gib = np.array([entry.former_bytes / GIB for entry in shrunk])
        return _by_owner(shrunk, self._raise(shrunk, gib).owner)

    @cached_property
    def _own_rates(self) -> OwnRates:
        now_ms = self._terrain.books.model_ms
        rated = [entry for entry in self._book.entries.values() if entry.account.rate != 1]
        if not rated:
            return {}
        held = {entry: entry.memory_bytes for entry in self._entries}
        for entry in rated:
            if entry.former_bytes and (now_ms - entry.shrank_ms) * entry.account.rate < _SINKING_MS:
                held[entry] = max(entry.memory_bytes, entry.former_bytes)
        owner = self._raise(list(held), np.array(list(held.values())) / GIB).owner
        rates = np.array([*(entry.account.rate for entry in held), 1.0])[owner].ravel()
        return {rate: np.flatnonzero(rates == rate) for rate in np.unique(rates) if rate != 1}

    @cached_property
    def _entries(self) -> list[CanyonPlot]:
        """In an order that does not depend on how the processes were listed or loaded."""
        entries = (entry for entry in self._book.live if entry.memory_bytes)
        return sorted(entries, key=lambda entry: entry.account.seed)

    @cached_property
    def _gib(self) -> Array:
        return np.array([entry.memory_bytes / GIB for entry in self._entries])

    @property
    def _uplift(self) -> tectonics.Uplift:
        if self._raised is None or self._raised[0] is not self._terrain.base:
            self._raised = self._terrain.base, self._raise(self._entries, self._gib)
        return self._raised[1]

    def _raise(self, entries: Sequence[CanyonPlot], gib: Array) -> tectonics.Uplift:
        cells = np.array([entry.account.cell for entry in entries], np.int64).reshape(-1, 2)
        return tectonics.uplift(self._terrain.base, cells, gib * self.scale)
