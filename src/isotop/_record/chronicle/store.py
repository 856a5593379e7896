"""The chronicle: what each plot did and when, with its gaps and keyframes of the land.

The land's file is the source of truth. New history is saved inside it first, in batches, and
copied to SQLite afterwards. Reading merges the two, so a crash between them changes nothing.
"""

import itertools
import math
import os
from collections.abc import Callable
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple, TypeVar

from isotop._record.chronicle import file as files
from isotop._record.chronicle import tables
from isotop._record.chronicle.batches import (
    KEPT_PERIODS,
    Batch,
    Keyframe,
    batches_of,
    joined,
    state_of,
)
from isotop._record.chronicle.periods import CPU, MEMORY, MINUTE, Period, Tally
from isotop._record.chronicle.tables import Heading, Stint
from isotop._record.usage import Gap, PlotTotal, State, Usage
from isotop.model import Kind, Plot

Answer = TypeVar("Answer")

_WAITING_KEYFRAME_BYTES = 4_000_000
_IN_MEMORY_KEYFRAME_BYTES = 24_000_000
#: Batches pile up only while saves or the chronicle fail.
_MOST_BATCHES = 24
_BATCHES_IN_FLIGHT = 4
#: Earlier runs keep one batch each, thinned so far that together they fit the land's file.
_MOST_EARLIER_RUNS = 12
_PERIODS_OF_AN_EARLIER_RUN = (30, 24, 7)


class Outline(NamedTuple):
    """Everything but the plots and the lands, each in time order."""

    headings: list[Heading]
    gaps: list[Gap]
    keyframes: list[float]


class Excerpt(NamedTuple):
    """The whole periods that overlap a span."""

    headings: list[Heading]
    #: Busiest first, with their peak memory.
    plots: list[PlotTotal]


class Chronicle:
    def __init__(self, land_file: Path | None = None) -> None:
        self.land_file = land_file
        self._waiting: list[Batch] = []
        self._open = _first_batch()
        self._tally: Tally | None = None
        self._minute = math.nan
        self._verified = False
        self._set_aside = self._unwritable = self._unreadable = ""

    @property
    def trouble(self) -> str:
        """What the user should know about the file, if anything."""
        return self._unwritable or self._unreadable or self._set_aside

    @property
    def path(self) -> Path | None:
        return files.path_beside(self.land_file) if self.land_file else None

    def note(self, wall_end: float, usage: Usage) -> None:
        """A sample belongs to the minute that holds its middle. A longer one is its own period."""
        start, end, minute = wall_end - usage.seconds, wall_end, math.nan
        if usage.seconds <= 60:
            minute = (start + end) // 120 * 60
            start, end = max(start, minute), min(end, minute + 60)
        if self._tally is None or minute != self._minute:
            self._close_period()
            self._tally, self._minute = Tally(start, end), minute
        self._tally.add(start, end, usage)

    def note_gap(self, gap: Gap) -> None:
        self._close_period()
        self._open.gaps.append(gap)

    def keep(self, wall: float, land: bytes) -> None:
        self._open.keyframes.append(Keyframe(wall, land))
        if sum(len(frame.land) for frame in self._open.keyframes) > self._keyframe_bytes:
            self._open.thin(self._keyframe_bytes)

    def dump(self) -> State:
        self._close_period()
        if self._open:
            self._waiting.append(self._open)
            self._open = Batch(self._open.run, self._open.serial + 1)
        if len(self._waiting) > _MOST_BATCHES:
            self._shorten_queue()
        return state_of(self._waiting)

    def load(self, state: State) -> None:
        """Forgets whatever was noted and is not in `state`."""
        self._waiting = batches_of(state)
        self._open, self._tally = _first_batch(), None

    def commit(self, state: State) -> None:
        """Copy to SQLite what is now safe in the land's file. On failure it stays there."""
        path, batches = self.path, batches_of(state)
        if path is None or not batches:
            return
        try:
            try:
                self._write(path, batches)
            except files.Damaged:
                self._set_aside = f"damaged history set aside as {files.set_aside(path).name}"
                self._write(path, batches)
        except files.Unavailable as error:
            self._unwritable = f"history not kept: {error}"
            return
        self._unwritable = self._unreadable = ""
        taken = {batch.run: batch.serial for batch in batches}
        self._waiting = [b for b in self._waiting if b.serial > taken.get(b.run, 0)]

    def outline(self) -> Outline:
        def stored(db: Connection) -> Outline:
            walls = [frame[0] for frame in tables.keyframes(db)]
            return Outline(tables.headings(db, -math.inf, math.inf), tables.gaps(db), walls)

        (headings, gaps, walls), rest = self._read(stored, Outline([], [], []))
        return Outline(
            sorted(headings + [tables.heading_of(period) for period in rest.periods]),
            sorted({*gaps, *rest.gaps}),
            sorted({*walls, *(frame.wall for frame in rest.keyframes)}),
        )

    def gaps(self) -> list[Gap]:
        stored, rest = self._read(tables.gaps, list[Gap]())
        return sorted({*stored, *rest.gaps})

    def excerpt(self, since: float, until: float) -> Excerpt:
        def stored(db: Connection) -> tuple[list[Heading], list[Period]]:
            total = Period(since, until, MINUTE, 0.0, 0, *tables.total(db, since, until))
            return tables.headings(db, since, until), [total]

        (headings, totals), rest = self._read(stored, (list[Heading](), list[Period]()))
        recent = [period for period in rest.periods if period.end > since and period.start < until]
        tally = Tally(since, until)
        for period in totals + recent:
            tally.absorb(period)
        plots = [PlotTotal(plot, Kind(kind), *sums) for plot, (kind, *sums) in tally.rows.items()]
        plots.sort(key=lambda total: (-total.cpu_ns, -total.memory_bytes, total.plot))
        return Excerpt(sorted(headings + [tables.heading_of(p) for p in recent]), plots)

    def course(self, plot: Plot, since: float) -> list[Stint]:
        found, rest = self._read(lambda db: tables.course(db, plot, since), list[Stint]())
        for period in rest.periods:
            if period.end > since and plot in period.plots:
                row = period.table[period.plots.index(plot)]
                found.append(Stint(period.start, period.end, int(row[CPU]), int(row[MEMORY])))
        return sorted(found)

    def land(self, wall: float) -> bytes | None:
        """The keyframe taken at exactly this time, unless it has been thinned away."""
        stored, rest = self._read(lambda db: tables.land(db, wall), None)
        return next((frame.land for frame in rest.keyframes if frame.wall == wall), stored)

    def has_stored(self, since: float, until: float) -> bool:
        return bool(self._read(lambda db: tables.headings(db, since, until), list[Heading]())[0])

    @property
    def _keyframe_bytes(self) -> int:
        return _WAITING_KEYFRAME_BYTES if self.land_file else _IN_MEMORY_KEYFRAME_BYTES

    def _close_period(self) -> None:
        if self._tally is not None:
            self._open.periods.append(self._tally.period())
            self._tally = None
            if sum(period.level == MINUTE for period in self._open.periods) > KEPT_PERIODS[0] + 30:
                self._open.thin(self._keyframe_bytes)

    def _shorten_queue(self) -> None:
        """The newest batches may be in a save that is still under way, so they stay as they are."""
        old, newest = self._waiting[:-_BATCHES_IN_FLIGHT], self._waiting[-_BATCHES_IN_FLIGHT:]
        # The chronicle may hold one run's batches and not another's, so runs cannot be joined.
        runs = [joined([*batches]) for _, batches in itertools.groupby(old, lambda b: b.run)]
        for batch in runs:
            if batch.run == self._open.run:
                batch.thin(self._keyframe_bytes)
            else:
                batch.thin(self._keyframe_bytes // _MOST_EARLIER_RUNS, _PERIODS_OF_AN_EARLIER_RUN)
        self._waiting = runs[-_MOST_EARLIER_RUNS - 1 :] + newest

    def _write(self, path: Path, batches: list[Batch]) -> None:
        with files.writing(path) as db:
            if not self._verified:
                tables.verify(db)
            for batch in batches:
                tables.take(db, batch)
            tables.thin(db)
        self._verified = True

    def _read(
        self, query: Callable[[Connection], Answer], otherwise: Answer
    ) -> tuple[Answer, Batch]:
        """What SQLite says, and as one batch all that it did not hold at that moment."""
        answer, waiting = otherwise, self._waiting
        self._unreadable = ""
        try:
            with files.reading(self.path) as db:
                if db is not None:
                    untaken = [batch for batch in waiting if not tables.has_taken(db, batch)]
                    answer, waiting = query(db), untaken
        except files.Unavailable as error:
            self._unreadable = f"older history cannot be read: {error}"
            self._verified = False
        rest = joined([*waiting, self._open])
        if self._tally is not None:
            rest.periods.append(self._tally.period())
        return answer, rest


def _first_batch() -> Batch:
    return Batch(os.urandom(12).hex(), 1)
