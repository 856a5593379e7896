"""One consistent view of the whole record: what is filed, and the periods that are not yet."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress, groupby
from sqlite3 import Connection
from typing import NamedTuple

from isotop._base.times import Span
from isotop._record import measures, users
from isotop._record.chronicle import headers, insert, tables
from isotop._record.chronicle.tables import LastSample
from isotop._record.events import BALANCE, DAMAGE, LOST_PLOTS, UNDO, Event, standing_resets
from isotop._record.periods import PeriodHeader
from isotop._record.usage import Moment, PlotMemory
from isotop._record.write_buffer import Keyframe, PendingPeriod
from isotop.model import Plot

#: The last that were read, by their fingerprint. A year's take long to read again.
KnownHeaders = dict[tuple[float, ...], headers.Families]


class Pending(NamedTuple):
    """What belongs to the record but may not be in its file yet."""

    periods: Sequence[PendingPeriod] = ()
    #: A reader's own samples, which count only where the record has nothing.
    private: Sequence[PendingPeriod] = ()
    keyframes: Sequence[Keyframe] = ()
    #: Gives the mark of the land file that is in place, by which a reset may have been undone.
    land_mark: Callable[[], str] = str


class Since(NamedTuple):
    """What has been recorded since some point."""

    #: How much of a period comes after that point, from 0 to 1.
    share: Callable[[PeriodHeader], float]
    #: In the order of recording.
    events: list[Event]


class ReadTransaction:
    def __init__(self, db: Connection, pending: Pending, known: KnownHeaders) -> None:
        self._db, self._known = db, known
        self._keyframes, self._land_mark = pending.keyframes, pending.land_mark
        self._names: dict[int, Plot] = {}
        self._last_named: tuple[tuple[int, ...], list[Plot], list[bool]] = (), [], []
        #: Whether `rows` and `total` give the keys of plots and users, in place of plots.
        self.by_user = False
        self._filed = self.head = tables.last_sample(db)
        self._pending = insert.unfiled(db, [*pending.periods, *pending.private])
        self._shared = len(set(self._pending).difference(pending.private))
        if self._pending:
            newest = self._pending[-1]
            self.head = LastSample(newest.last, newest.machine, newest.live_plots)

    @cached_property
    def serial(self) -> int:
        """Of the last period."""
        return max((header.last for header in self.parts_of(None)), default=0)

    @cached_property
    def grain(self) -> int:
        """1 if the history is kept by the second at its end, and else 60."""
        last = None
        while parts := self.parts_of(last):
            last = max(parts)
        return last.grain if last else 60

    @cached_property
    def events(self) -> list[Event]:
        found, last = tables.events(self._db), self._filed and self._filed.last
        for index, (period, serial) in enumerate(zip(self._pending, self._serials, strict=True)):
            following = serial + (not period.has_usage)
            found += insert.events_of(period, last if index < self._shared else None, following)
            last = period.last
        marks = {reset.detail for reset in standing_resets(found)} - {""}
        if marks and (mark := self._land_mark()) in marks:
            found.append(Event(0.0, 0.0, UNDO, mark, self.serial + 1))
        return found

    @cached_property
    def without_plots(self) -> set[tuple[float, float]]:
        """The starts and ends of the periods whose rows damage has cost."""
        return {it[:2] for it in self.events if (it.kind, it.detail) == (DAMAGE, LOST_PLOTS)}

    def since(self, cursor: Moment | None) -> Since:
        """Since a land's last sample, or without one since the canyon began or was last reset."""
        events = sorted(self.events, key=lambda event: event.serial)
        if cursor is None:
            reset = next(reversed(standing_resets(events)), None)
            seen = reset.serial - 1 if reset else -1
            before = events.index(reset) if reset else 0
            # An opening balance shares the serial of the reset that began its canyon.
            balances = [it for it in events[:before] if it.kind == BALANCE and it.serial > seen]
            events = balances + events[before:]
        elif (bookmark := self.bookmarks().get(cursor)) is not None:
            seen = bookmark
        else:  # an old copy of the land, or another chronicle than its own

            def by_time(header: PeriodHeader) -> float:
                later = header.end - cursor.wall
                return later / max(header.end - header.start, later) if later > 0 else 0.0

            return Since(by_time, [it for it in events if max(it.start, it.end) > cursor.wall])

        def by_serial(header: PeriodHeader) -> float:
            return min(max((header.last - seen) / (header.last - header.first + 1), 0.0), 1.0)

        return Since(by_serial, [event for event in events if event.serial > seen])

    def periods_in(self, since: Since) -> list[PeriodHeader]:
        """As few as hold it, with every plot that is still known by name."""
        share = since.share
        return self.cover(lambda it: share(it) > 0, lambda it: share(it) < 1 or it.folded)

    def bookmarks(self) -> dict[Moment, int]:
        waiting = zip(self._pending, self._serials, strict=True)
        return tables.bookmarks(self._db) | {
            period.last: n for period, n in waiting if period.bookmarked
        }

    def keyframes(self) -> list[float]:
        filed = (wall for wall, _, _ in tables.keyframes(self._db))
        return sorted({*filed, *(frame.wall for frame in self._keyframes)})

    def land(self, wall: float) -> bytes | None:
        """The keyframe taken at exactly this time, unless it has been thinned away."""
        waiting = (frame.land for frame in self._keyframes if frame.wall == wall)
        return next(waiting, None) or tables.land(self._db, wall)

    def parts_of(self, whole: PeriodHeader | None) -> list[PeriodHeader]:
        """Those that are still kept. The parts of None hold the whole record, each second once."""
        return self._families.parts_of(self._db, whole.id) if whole else self._wholes

    def cover(
        self, wanted: Callable[[PeriodHeader], bool], too_coarse: Callable[[PeriodHeader], bool]
    ) -> list[PeriodHeader]:
        """The wanted periods in time order, each replaced by its parts if it is too coarse."""
        found, waiting = [], list(self.parts_of(None))
        while waiting:
            if wanted(header := waiting.pop()):
                if self._families.has_parts(header.id) and too_coarse(header):
                    waiting += self.parts_of(header)
                else:
                    found.append(header)
        return sorted(found)

    def covering(self, span: Span) -> list[PeriodHeader]:
        """As few periods as hold a span, with every plot that is still known by name."""
        return self.cover(span.overlaps, lambda it: span.lacks_part_of(it) or it.folded)

    def rows(self, header: PeriodHeader) -> Iterable[tuple[Plot, Sequence[int]]]:
        stored = self.stored_rows(header)
        if self.by_user:
            return measures.by_user(stored).items()
        return (each for each in stored if not users.is_key(each[0]))

    def stored_rows(self, header: PeriodHeader) -> Iterable[tuple[Plot, Sequence[int]]]:
        """With the rows for each user of a plot that has several."""
        if header.id < 0:
            return self._pending[~header.id].rows.items()
        return tables.rows(self._db, header, self._names)

    def live_plots(self) -> Mapping[Plot, PlotMemory]:
        """By user, a plot's memory is shared out as it was in the last period."""
        live = self.head.live_plots if self.head else {}
        if not self.by_user:
            return live
        last = self.cover(lambda header: header.last == self.serial, bool)
        weights: dict[Plot, dict[Plot, int]] = {}
        for key, row in self.total(last).items():
            weights.setdefault(users.parts(key)[0], {})[key] = row[measures.MEMORY] or 1
        return {
            key: held._replace(memory_bytes=held.memory_bytes * weight // sum(own.values()))
            for plot, held in live.items()
            for own in [weights.get(plot, {plot: 1})]
            for key, weight in own.items()
        }

    def total(self, periods: Iterable[PeriodHeader]) -> measures.Rows:
        rows: measures.Rows = {}
        for header in periods:
            measures.add(rows, self.rows(header))
        return rows

    def columns(
        self, periods: Sequence[PeriodHeader]
    ) -> tuple[Iterable[Plot], Sequence[Sequence[int]]]:
        """Their total, as its plots and a column for each measure."""
        if len(periods) == 1 and periods[0].id > 0:
            named, table = tables.named_columns(self._db, periods[0], self._names)
            if table.ids != self._last_named[0]:  # neighbours in time mostly name the same plots
                keys = list(named)
                wanted = [not users.is_key(plot) for plot in keys]
                self._last_named = table.ids, list(compress(keys, wanted)), wanted
            ids, plots, wanted = self._last_named
            return plots, table if len(plots) == len(ids) else table.only(wanted)
        rows = self.total(periods)
        return rows, list(zip(*rows.values(), strict=True)) or [()] * len(measures.MEASURES)

    def amounts(self, periods: Iterable[PeriodHeader], measure: int) -> dict[Plot, int]:
        """Their total of one sum or peak, many times as quickly as of all measures."""
        is_sum = measures.MEASURES[measure].rule == "sum"
        combine: Callable[[Iterable[int]], int] = sum if is_sum else max
        found: dict[Plot, int] = {}
        each = (self.columns([period]) for period in periods)
        for plots, alike in groupby(each, lambda it: list(it[0])):
            columns = [[found.get(plot, 0) for plot in plots], *(it[measure] for _, it in alike)]
            found.update(zip(plots, map(combine, zip(*columns, strict=True)), strict=True))
        return found

    def course(
        self, plot: Plot, periods: Iterable[PeriodHeader]
    ) -> Iterator[tuple[PeriodHeader, Sequence[int]]]:
        """A plot's row in each of the periods that names it."""
        numbers = tables.numbers_of(self._db, plot)
        for header in periods:
            if header.id < 0:
                if row := self._pending[~header.id].rows.get(plot):
                    yield header, row
            elif numbers:
                found = filter(None, map(tables.columns(self._db, header).row, numbers))
                yield from ((header, filed) for filed in found)

    @cached_property
    def _families(self) -> headers.Families:
        fingerprint = headers.fingerprint(self._db)
        if not (families := self._known.get(fingerprint)):
            self._known.clear()
            families = self._known[fingerprint] = headers.Families(self._db)
        return families

    @cached_property
    def _serials(self) -> list[int]:
        """The last serial once each pending period is filed."""
        serial = max((header.last for header in self._families.upper.values()), default=0)
        return [serial := serial + period.has_usage for period in self._pending]

    @cached_property
    def _wholes(self) -> list[PeriodHeader]:
        waiting = (
            period.header(serial)._replace(id=~index)
            for index, (period, serial) in enumerate(zip(self._pending, self._serials, strict=True))
            if period.has_usage
        )
        return [*self._families.parts_of(self._db, 0), *waiting]
