"""The plot book: every plot's rain and memory, in bounded space."""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from isotop._base.units import QUANTUM_NS
from isotop._geology.canyon.ledger import Account, Ledger
from isotop._insight.hues import BY_KIND
from isotop._record.usage import OTHERS, PlotTotal, Usage
from isotop.model import Kind, Plot

if TYPE_CHECKING:  # it imports numba
    from isotop.views._canyon.fit import Fit

#: Plots with no live process that keep a row of their own.
MOST_GONE = 2048
_FOLD_EVERY = 512
#: The land's relaxation time: what the book calls recent is what the land still shows.
MEMORY_MS = 8 * 3_600_000


@dataclass(eq=False, slots=True)
class CanyonPlot:
    """One plot's row. Times are model milliseconds."""

    plot: Plot
    account: Account
    estimated_ns: int = 0
    memory_bytes: int = 0
    members: int = 0
    #: When it last rained, and its rain then, forgotten over MEMORY_MS.
    rained_ms: int = 0
    recent_ns: float = 0.0
    #: When its memory last fell by half or more, and from what.
    shrank_ms: int = 0
    former_bytes: int = 0
    #: Rain since this program started. It is not saved.
    run_ns: int = 0
    #: On fitted land it may have a colour that is not its kind's.
    own_hue: int | None = None

    @property
    def kind(self) -> Kind:
        return Kind(self.account.kind)

    @property
    def hue(self) -> int:
        """Which of the four sediments its rain leaves."""
        return self.account.kind if self.own_hue is None else self.own_hue

    def recent_rain(self, now_ms: int) -> float:
        return self.recent_ns * math.exp((self.rained_ms - now_ms) / MEMORY_MS)

    def former_memory(self, now_ms: int) -> float:
        """The memory that would hold up what is left of a mesa that it has given back."""
        return self.former_bytes * math.exp((self.shrank_ms - now_ms) / MEMORY_MS)

    def occupy(self, memory_bytes: int, members: int, now_ms: int) -> None:
        before = self.memory_bytes
        if 2 * memory_bytes <= before and before > self.former_memory(now_ms):
            self.shrank_ms, self.former_bytes = now_ms, before
        self.memory_bytes, self.members = memory_bytes, members


class PlotBook:
    def __init__(self, entries: Iterable[CanyonPlot] = (), fit: "Fit | None" = None) -> None:
        """With a `fit`, it is of a fitted land: its memory is each plot's peak."""
        self.fit, self.hues = fit, fit.hues if fit else BY_KIND
        self.ledger = Ledger()
        self.rate_of: Callable[[Plot], float] = lambda plot: 1.0
        self.entries = {entry.plot: entry for entry in entries}
        #: The plots that have live processes.
        self.live = [entry for entry in self.entries.values() if entry.members]
        for entry in self.entries.values():
            self.ledger.credit(entry.account, 0)

    @property
    def droplets(self) -> int:
        return sum(entry.account.released for entry in self.entries.values())

    def set_rates(self, rate_of: Callable[[Plot], float]) -> None:
        """Give every plot its own geological time, and so those yet to come."""
        self.rate_of = rate_of
        for plot, entry in self.entries.items():
            entry.account.rate = rate_of(plot)

    def enter(self, usage: Usage, now_ms: int) -> None:
        for plot, (kind, cpu_ns, estimated_ns) in usage.cpu.items():
            if cpu_ns > 0:
                entry = self._entry(plot, kind)
                self.ledger.credit(entry.account, cpu_ns)
                entry.estimated_ns += min(max(estimated_ns, 0), cpu_ns)
                entry.recent_ns = entry.recent_rain(now_ms) + cpu_ns
                entry.rained_ms = now_ms

        live = []
        for plot, (kind, memory_bytes, members) in usage.live_plots.items():
            entry = self._entry(plot, kind)
            if memory_bytes != entry.memory_bytes or members != entry.members:
                entry.occupy(max(memory_bytes, 0), members, now_ms)
            live.append(entry)
        for entry in set(self.live).difference(live):
            entry.occupy(0, 0, now_ms)
        self.live = live
        if len(self.entries) - len(live) > MOST_GONE + _FOLD_EVERY:
            self._fold()

    def credit_run(self, usage: Usage) -> None:
        """Count a sample that has been entered as this program's own, and not as catching up."""
        for plot in usage.cpu.keys() & self.entries.keys():
            self.entries[plot].run_ns += usage.cpu[plot].cpu_ns

    def inherit(self, other: "PlotBook", then_ms: int) -> None:
        """Start with the plots that shaped another book's land, and with none of its totals."""
        for plot, theirs in other.entries.items():
            entry = self._entry(plot, theirs.kind)
            entry.recent_ns = theirs.recent_rain(then_ms)
            entry.memory_bytes, entry.members = theirs.memory_bytes, theirs.members
        self.live = [entry for entry in self.entries.values() if entry.members]

    def rainiest(self, count: int, now_ms: int) -> list[CanyonPlot]:
        rained = (entry for entry in self.entries.values() if entry.recent_ns)
        return heapq.nlargest(count, rained, key=lambda entry: entry.recent_rain(now_ms))

    def totals(self) -> tuple[PlotTotal, ...]:
        """Busiest first."""
        rows = (
            PlotTotal(row.plot, row.kind, row.account.cpu_ns, row.estimated_ns, row.memory_bytes)
            for row in self.entries.values()
        )
        return tuple(sorted(rows, key=lambda row: (-row.cpu_ns, -row.memory_bytes, row.plot)))

    def _entry(self, plot: Plot, kind: Kind) -> CanyonPlot:
        entry = self.entries.get(plot)
        if entry is None:
            account = Account(plot.seed, plot.cell, kind, rate=self.rate_of(plot))
            entry = self.entries[plot] = CanyonPlot(plot, account)
            entry.own_hue = self.hues.of(plot, kind) if self.hues.by_label else None
        entry.account.kind = kind
        return entry

    def _fold(self) -> None:
        """Keep the busiest and the latest of the plots that are gone, and add up the rest."""
        gone = [
            entry
            for entry in self.entries.values()
            if not (entry.members or entry.account.backlog) and entry.plot != OTHERS[entry.kind]
        ]
        gone.sort(key=lambda entry: -entry.account.cpu_ns)
        lesser = sorted(gone[MOST_GONE // 2 :], key=lambda row: -max(row.rained_ms, row.shrank_ms))
        for entry in lesser[MOST_GONE // 2 :]:
            del self.entries[entry.plot]
            others = self._entry(OTHERS[entry.kind], entry.kind)
            others.estimated_ns += entry.estimated_ns
            others.run_ns += entry.run_ns
            others.account.released += entry.account.released
            others.account.cpu_ns += entry.account.released * QUANTUM_NS
            self.ledger.credit(others.account, entry.account.cpu_ns % QUANTUM_NS)
