"""History on its way into the chronicle: a page for each minute, and lands to keep."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from isotop._record import measures
from isotop._record.events import Event, of_kill
from isotop._record.measures import CPU, DISK_KNOWN, ESTIMATED, MEMORY, READ, WRITTEN, Rows
from isotop._record.periods import DAY, HOUR, MINUTE, MONTH, Heading, slot_start
from isotop._record.usage import Machine, Moment, Tenancy, Usage
from isotop.model import Plot

#: Beyond this many, a page's least plots are folded into OTHERS.
PLOTS_ON_A_PAGE = 512
#: Pages pile up only where they cannot be filed. Then the older ones are merged.
MOST_PAGES = 120
_KEYFRAME_BYTES = 24_000_000
#: A plot that has not run hardly changes size, and reading all of them is most of a sample's cost.
_CENSUS_SECONDS = 20.0


@dataclass(eq=False)
class Page:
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
    tenants: Mapping[Plot, Tenancy] = field(default_factory=dict)

    def heading(self, serial: int) -> Heading:
        return Heading(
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


class Draft:
    def __init__(self) -> None:
        self.run = os.urandom(12).hex()
        #: Oldest first. The last may still be open.
        self.pages: list[Page] = []
        self.keyframes: list[Keyframe] = []
        self._count = 0
        self._open: Page | None = None
        self._minute: float | None = None
        self._next_census = 0.0

    @property
    def closed(self) -> list[Page]:
        return [page for page in self.pages if page is not self._open]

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
        page = self._open
        if page is None or events or minute is None or minute != self._minute:
            self.close_page()
            self._count += 1
            page = Page(self.run, self._count, usage.start, usage.end, start, end)
            page.events = events
            self.pages.append(page)
            self._open, self._minute, self._next_census = page, minute, 0.0
        page.start, page.end, page.last = min(page.start, start), max(page.end, end), usage.end
        page.seconds += usage.seconds
        page.unexplained_ns += usage.unexplained_ns
        page.memory_used = max(page.memory_used, usage.machine.memory_used)
        page.machine, page.tenants = usage.machine, usage.tenants
        census = page.seconds >= self._next_census
        if census:
            self._next_census = page.seconds + _CENSUS_SECONDS
        _tally(page.rows, usage, census)

    def add_rows(self, rows: Rows) -> None:
        """More of the sample just noted. The page may keep them as its own."""
        assert self._open
        if self._open.rows:
            measures.add(self._open.rows, rows.items())
        else:
            self._open.rows = rows

    def close_page(self) -> None:
        if self._open:
            self._open.rows = measures.folded(self._open.rows, PLOTS_ON_A_PAGE)
        self._open = None
        for level in (HOUR, DAY, MONTH):
            if len(self.pages) > MOST_PAGES:
                old = len(self.pages) - MOST_PAGES // 4
                self.pages[:old] = _merged(self.pages[:old], level)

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
    tenants = usage.tenants
    for plot, (kind, cpu_ns, estimated_ns) in usage.rain.items():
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
    for plot in tenants if census else tenants.keys() & usage.rain.keys():
        kind, memory, _ = tenants[plot]
        row = rows.get(plot) or rows.setdefault(plot, measures.new_row(kind))
        if memory > row[MEMORY]:
            row[MEMORY] = memory


def _merged(pages: Sequence[Page], level: int) -> list[Page]:
    """Neighbours in one hour, day or month become one, unless something happened between them."""
    merged: list[Page] = []
    for page in pages:
        into = merged[-1] if merged else None
        if (
            into is None
            or page.events
            or into.run != page.run
            or slot_start(into.start, level) != slot_start(page.start, level)
        ):
            merged.append(page)
            continue
        measures.add(into.rows, page.rows.items())
        into.rows = measures.folded(into.rows, PLOTS_ON_A_PAGE)
        into.start, into.end = min(into.start, page.start), max(into.end, page.end)
        into.level = max(into.level, page.level, level)
        into.seconds += page.seconds
        into.unexplained_ns += page.unexplained_ns
        into.memory_used = max(into.memory_used, page.memory_used)
        into.number, into.last, into.bookmarked = page.number, page.last, page.bookmarked
        into.machine, into.tenants = page.machine, page.tenants
    return merged
