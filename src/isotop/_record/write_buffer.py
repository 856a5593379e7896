"""History on its way into the chronicle: the latest periods, and lands to keep."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from isotop._record import measures
from isotop._record.cgroup_ledger import WRITEBACK_SECONDS
from isotop._record.events import Event, of_kill
from isotop._record.measures import Rows
from isotop._record.periods import MINUTE, MONTH, SECOND, PeriodHeader, slot_start
from isotop._record.usage import Machine, Moment, PlotMemory, Usage
from isotop.model import Plot

#: Beyond this many, a period's least plots are folded into OTHERS.
PLOTS_A_PERIOD = 512
#: Periods pile up only where they cannot be filed. Then the older ones are merged.
MOST_PENDING = 120
_KEYFRAME_BYTES = 24_000_000
#: A plot that has not run hardly changes size, and noting all of them is most of a sample's cost.
_IDLE_PLOTS_SECONDS = 20.0


@dataclass(eq=False)
class PendingPeriod:
    """The chronicle remembers the last number of each run, so it takes no period twice."""

    run: str
    number: int
    #: The sample before it, where that is known, and its own last.
    first: Moment | None
    last: Moment
    start: float
    end: float
    level: int = MINUTE
    seconds: float = 0.0
    #: By the names in MACHINE_MEASURES.
    amounts: Mapping[str, int] = field(default_factory=dict)
    #: Whether a land was saved at its end.
    bookmarked: bool = False
    #: They came before its samples.
    events: list[Event] = field(default_factory=list)
    rows: Rows = field(default_factory=dict)
    #: As of its last sample.
    machine: Machine = field(default_factory=Machine)
    live_plots: Mapping[Plot, PlotMemory] = field(default_factory=dict)

    @property
    def has_usage(self) -> bool:
        """If not, it carries only events, and gets no serial."""
        return bool(self.rows or self.seconds)

    def header(self, serial: int) -> PeriodHeader:
        when = self.start, self.end, self.level, self.seconds
        by_kind = measures.cpu_by_kind(self.rows)
        return PeriodHeader(*when, by_kind, serial, serial, machine=self.amounts)

    def copy(self) -> "PendingPeriod":
        return replace(self, rows={plot: row[:] for plot, row in self.rows.items()})


class Keyframe(NamedTuple):
    wall: float
    land: bytes
    #: Recorded seconds, from any origin.
    age: float = 0.0


class WriteBuffer:
    """One thread writes to it. Others may take a `snapshot`."""

    _changing = threading.RLock()

    def __init__(self, level: int = MINUTE) -> None:
        #: Oldest first. The last may still be open.
        self.periods: list[PendingPeriod] = []
        self.keyframes: list[Keyframe] = []
        #: Model seconds a second.
        self.rate = 1.0
        self._run, self._count, self._level = os.urandom(12).hex(), 0, level
        self._open: PendingPeriod | None = None
        self._slot: float | None = None
        self._idle_plots_due = 0.0

    @property
    def closed(self) -> list[PendingPeriod]:
        return [period for period in self.periods if period is not self._open]

    def snapshot(self) -> list[PendingPeriod]:
        """The periods, which later samples will not change."""
        with self._changing:
            return [each.copy() if each is self._open else each for each in self.periods]

    def note(self, usage: Usage, events: Sequence[Event] = ()) -> None:
        """A sample belongs to the period that holds its middle. A longer one is its own period."""
        length, end = 1 if self._level == SECOND else 60, usage.end.wall
        start, slot = end - usage.seconds, None
        if usage.seconds <= length:
            slot = (start + end) / 2 // length * length
            start, end = max(start, slot), min(end, slot + length)
        events = [*(Event(*gap) for gap in usage.gaps), *events]
        events += [of_kill(usage.end.wall, kill) for kill in usage.kills]
        with self._changing:
            for plot, amount in usage.cancelled.items():
                self._take_back(plot, amount, usage.end.wall)
            period = self._open
            if period is None or events or slot is None or slot != self._slot:
                self.close_period()
                self._count += 1
                period = PendingPeriod(self._run, self._count, usage.start, usage.end, start, end)
                period.level, period.events = self._level, events
                self.periods.append(period)
                self._open, self._slot, self._idle_plots_due = period, slot, 0.0
            period.start, period.end = min(period.start, start), max(period.end, end)
            period.seconds += usage.seconds
            amounts = measures.of_machine(usage, self.rate)
            period.amounts = measures.machine_total((period.amounts, amounts))
            period.last, period.machine = usage.end, usage.machine
            period.live_plots = usage.live_plots
            if with_idle := period.seconds >= self._idle_plots_due:
                self._idle_plots_due = period.seconds + _IDLE_PLOTS_SECONDS
            measures.add_sample(period.rows, usage, with_idle)

    def _take_back(self, plot: Plot, written: int, wall: float) -> None:
        """From the plot's latest writes, as far as they are not yet filed."""
        for index in reversed(range(len(self.periods))):
            period = self.periods[index]
            if not written or period.end < wall - WRITEBACK_SECONDS or period.run != self._run:
                return
            if plot in period.rows and (taken := min(written, period.rows[plot][measures.WRITTEN])):
                if period is not self._open:
                    # Readers hold the closed ones, and the tail starts anew on copies.
                    self.periods[index:] = [each.copy() for each in self.periods[index:]]
                    self._open = self._open and self.periods[-1]
                self.periods[index].rows[plot][measures.WRITTEN] -= taken
                written -= taken

    def clear(self) -> None:
        with self._changing:
            self.periods, self._open = [], None

    def close_period(self) -> None:
        with self._changing:
            if self._open:
                self._open.rows = measures.folded(self._open.rows, PLOTS_A_PERIOD)
            self._open = None
            for level in range(self._level + 1, MONTH + 1):
                if len(self.periods) > MOST_PENDING:
                    old = len(self.periods) - MOST_PENDING // 4
                    self.periods[:old] = _merged(self.periods[:old], level)

    def keep(self, keyframe: Keyframe, most_bytes: int | None = None) -> None:
        frames = [*self.keyframes, keyframe]
        ages, sizes = [frame.age for frame in frames], [len(frame.land) for frame in frames]
        spare = spare_keyframes(ages, sizes, most_bytes or _KEYFRAME_BYTES)
        self.keyframes = [frame for index, frame in enumerate(frames) if index not in spare]


def spare_keyframes(ages: Sequence[float], sizes: Sequence[int], most_bytes: int) -> set[int]:
    """Which to drop, of keyframes in order, so that the older are further apart.

    Ages are recorded seconds, so a clock that is far out does not make all the others look old.
    """
    kept, total = list(range(len(ages))), sum(sizes)
    while total > most_bytes and len(kept) > 2:
        gaps_relative_to_age = [
            (ages[later] - ages[earlier]) / (abs(ages[-1] - ages[index]) + 12 * 3600)
            for earlier, index, later in zip(kept, kept[1:], kept[2:], strict=False)
        ]
        total -= sizes[kept.pop(1 + gaps_relative_to_age.index(min(gaps_relative_to_age)))]
    return set(range(len(ages))).difference(kept)


def _merged(periods: Sequence[PendingPeriod], level: int) -> list[PendingPeriod]:
    """Neighbours in one slot of that level become one, unless something happened between them."""
    merged: list[PendingPeriod] = []
    for period in periods:
        into = merged[-1] if merged else None
        if (
            into is None
            or period.events
            or into.run != period.run
            or slot_start(into.start, level) != slot_start(period.start, level)
        ):
            merged.append(period.copy())
            continue
        measures.add_with_users(into.rows, period.rows.items())
        into.rows = measures.folded(into.rows, PLOTS_A_PERIOD)
        into.start, into.end = min(into.start, period.start), max(into.end, period.end)
        into.level = max(into.level, period.level, level)
        into.seconds += period.seconds
        into.amounts = measures.machine_total((into.amounts, period.amounts))
        into.number, into.last, into.bookmarked = period.number, period.last, period.bookmarked
        into.machine, into.live_plots = period.machine, period.live_plots
    return merged
