"""History on its way into the chronicle: a page for each minute, and lands to keep."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from isotop._record import measures
from isotop._record.events import Event, of_kill
from isotop._record.measures import CPU, DISK_KNOWN, ESTIMATED, MEMORY, READ, WRITTEN, Rows
from isotop._record.periods import DAY, HOUR, MINUTE, MONTH, PeriodHeader, slot_start
from isotop._record.usage import Machine, Moment, PlotMemory, Usage
from isotop.model import Plot

#: Beyond this many, a page's least plots are folded into OTHERS.
PLOTS_A_PERIOD = 512
#: Pages pile up only where they cannot be filed. Then the older ones are merged.
MOST_PENDING = 120
_KEYFRAME_BYTES = 24_000_000
#: A plot that has not run hardly changes size, and reading all of them is most of a sample's cost.
_CENSUS_SECONDS = 20.0


@dataclass(eq=False)
class PendingPeriod:
    """One period. The chronicle remembers each run's last number, so it takes none twice."""

    run: str
    number: int
    #: The sample before it, where that is known, and its own last.
    first: Moment | None
    last: Moment
    start: float
    end: float
    level: int = MINUTE
    seconds: float = 0.0
    unexplained_ns: int = 0
    memory_used: int = 0
    #: Whether a land was saved at its end.
    bookmarked: bool = False
    machine: Machine = field(default_factory=Machine)
    #: They came before its samples.
    events: list[Event] = field(default_factory=list)
    rows: Rows = field(default_factory=dict)
    live_plots: Mapping[Plot, PlotMemory] = field(default_factory=dict)

    def header(self, serial: int) -> PeriodHeader:
        return PeriodHeader(
            self.start,
            self.end,
            self.level,
            self.seconds,
            min(self.unexplained_ns, measures.LARGEST),
            measures.cpu_by_kind(self.rows),
            self.memory_used,
            self.machine.memory_total,
            serial,
            serial,
        )


class Keyframe(NamedTuple):
    wall: float
    land: bytes
    #: Recorded seconds, from any origin.
    age: float = 0.0


class WriteBuffer:
    def __init__(self) -> None:
        self.run = os.urandom(12).hex()
        #: Oldest first. The last may still be open.
        self.periods: list[PendingPeriod] = []
        self.keyframes: list[Keyframe] = []
        self._count = 0
        self._open: PendingPeriod | None = None
        self._minute: float | None = None
        self._next_census = 0.0

    @property
    def closed(self) -> list[PendingPeriod]:
        return [period for period in self.periods if period is not self._open]

    def note(self, usage: Usage, events: Sequence[Event] = ()) -> None:
        """A sample belongs to the minute that holds its middle. A longer one is its own period."""
        end = usage.end.wall
        start, minute = end - usage.seconds, None
        if usage.seconds <= 60:
            minute = (start + end) // 120 * 60
            start, end = max(start, minute), min(end, minute + 60)
        events = [*(Event(*gap) for gap in usage.gaps), *events]
        if usage.kill:
            events.append(of_kill(usage.end.wall, usage.kill))
        period = self._open
        if period is None or events or minute is None or minute != self._minute:
            self.close_period()
            self._count += 1
            period = PendingPeriod(self.run, self._count, usage.start, usage.end, start, end)
            period.events = events
            self.periods.append(period)
            self._open, self._minute, self._next_census = period, minute, 0.0
        period.start, period.end, period.last = (
            min(period.start, start),
            max(period.end, end),
            usage.end,
        )
        period.seconds += usage.seconds
        period.unexplained_ns += usage.unexplained_ns
        period.memory_used = max(period.memory_used, usage.machine.memory_used)
        period.machine, period.live_plots = usage.machine, usage.live_plots
        census = period.seconds >= self._next_census
        if census:
            self._next_census = period.seconds + _CENSUS_SECONDS
        _tally(period.rows, usage, census)

    def add_rows(self, rows: Rows) -> None:
        """More of the sample just noted. The page may keep them as its own."""
        assert self._open
        if self._open.rows:
            measures.add(self._open.rows, rows.items())
        else:
            self._open.rows = rows

    def close_period(self) -> None:
        if self._open:
            self._open.rows = measures.folded(self._open.rows, PLOTS_A_PERIOD)
        self._open = None
        for level in (HOUR, DAY, MONTH):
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
        holes_for_their_age = [
            (ages[later] - ages[earlier]) / (abs(ages[-1] - ages[index]) + 12 * 3600)
            for earlier, index, later in zip(kept, kept[1:], kept[2:], strict=False)
        ]
        total -= sizes[kept.pop(1 + holes_for_their_age.index(min(holes_for_their_age)))]
    return set(range(len(ages))).difference(kept)


def _tally(rows: Rows, usage: Usage, census: bool) -> None:
    live_plots = usage.live_plots
    for plot, (kind, cpu_ns, estimated_ns) in usage.cpu.items():
        row = rows.get(plot) or rows.setdefault(plot, measures.new_row(kind))
        row[CPU] += cpu_ns
        row[ESTIMATED] += estimated_ns
    for plot, (kind, read, written) in usage.disk.items():
        if not (read or written or census):
            continue
        row = rows.get(plot) or rows.setdefault(plot, measures.new_row(kind))
        row[READ] += read
        row[WRITTEN] += written
        row[DISK_KNOWN] = 1
    for plot in live_plots if census else live_plots.keys() & usage.cpu.keys():
        kind, memory, _ = live_plots[plot]
        row = rows.get(plot) or rows.setdefault(plot, measures.new_row(kind))
        if memory > row[MEMORY]:
            row[MEMORY] = memory


def _merged(periods: Sequence[PendingPeriod], level: int) -> list[PendingPeriod]:
    """Neighbours in one hour, day or month become one, unless something happened between them."""
    merged: list[PendingPeriod] = []
    for period in periods:
        into = merged[-1] if merged else None
        if (
            into is None
            or period.events
            or into.run != period.run
            or slot_start(into.start, level) != slot_start(period.start, level)
        ):
            merged.append(period)
            continue
        measures.add(into.rows, period.rows.items())
        into.rows = measures.folded(into.rows, PLOTS_A_PERIOD)
        into.start, into.end = min(into.start, period.start), max(into.end, period.end)
        into.level = max(into.level, period.level, level)
        into.seconds += period.seconds
        into.unexplained_ns += period.unexplained_ns
        into.memory_used = max(into.memory_used, period.memory_used)
        into.number, into.last, into.bookmarked = period.number, period.last, period.bookmarked
        into.machine, into.live_plots = period.machine, period.live_plots
    return merged
