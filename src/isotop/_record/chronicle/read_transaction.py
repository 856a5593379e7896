"""One consistent look at the whole record: what is filed, and the pages that are not yet."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from sqlite3 import Connection

from isotop._record import measures
from isotop._record.chronicle import headers, insert, tables
from isotop._record.chronicle.tables import LastSample
from isotop._record.events import Event
from isotop._record.gaps import precedes
from isotop._record.periods import PeriodHeader
from isotop._record.usage import Moment
from isotop._record.write_buffer import Keyframe, PendingPeriod
from isotop.model import Plot

#: The last that were read, by their digest. A year's take most of a look's time to read again.
KnownHeaders = dict[tuple[float, ...], headers.Families]


class ReadTransaction:
    """`private` pages are a reader's own, which count only where the record has nothing."""

    def __init__(
        self,
        db: Connection,
        periods: Iterable[PendingPeriod],
        private: Iterable[PendingPeriod],
        keyframes: Sequence[Keyframe],
        known: KnownHeaders,
    ) -> None:
        self._db, self._keyframes, self._known = db, keyframes, known
        self._names: dict[int, Plot] = {}
        self._filed = self.head = tables.head(db)
        self._pending = insert.unfiled(db, periods)
        last = self._pending[-1].last if self._pending else self.head and self.head.last
        self._shared = len(self._pending)
        self._pending += (
            period
            for period in private
            if not (last and period.first and precedes(period.first, last))
        )
        if self._pending:
            newest = self._pending[-1]
            self.head = LastSample(newest.last, newest.machine, newest.live_plots)

    @cached_property
    def serial(self) -> int:
        """Of the last period."""
        return max((header.last for header in self.parts_of(None)), default=0)

    @cached_property
    def events(self) -> list[Event]:
        found, last = tables.events(self._db), self._filed and self._filed.last
        for index, (period, serial) in enumerate(zip(self._pending, self._serials, strict=True)):
            following = serial + (not insert.has_usage(period))
            found += insert.events_of(period, last if index < self._shared else None, following)
            last = period.last
        return found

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

    def rows(self, header: PeriodHeader) -> Iterable[tuple[Plot, Sequence[int]]]:
        if header.id < 0:
            return self._pending[~header.id].rows.items()
        return tables.rows(self._db, header, self._names)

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
            return tables.named_columns(self._db, periods[0], self._names)
        rows = self.total(periods)
        return rows, list(zip(*rows.values(), strict=True)) or [()] * len(measures.MEASURES)

    def course(
        self, plot: Plot, periods: Iterable[PeriodHeader]
    ) -> Iterator[tuple[PeriodHeader, Sequence[int]]]:
        """A plot's row in each of the periods that names it."""
        number = tables.number_of(self._db, plot)
        for header in periods:
            if header.id < 0:
                if row := self._pending[~header.id].rows.get(plot):
                    yield header, row
            elif number is not None and (filed := tables.row_of(self._db, header, number)):
                yield header, filed

    @cached_property
    def _families(self) -> headers.Families:
        digest = headers.digest(self._db)
        if not (families := self._known.get(digest)):
            self._known.clear()
            families = self._known[digest] = headers.Families(self._db)
        return families

    @cached_property
    def _serials(self) -> list[int]:
        """The last serial once each page is filed."""
        serial = max((header.last for header in self._families.upper.values()), default=0)
        return [serial := serial + insert.has_usage(period) for period in self._pending]

    @cached_property
    def _wholes(self) -> list[PeriodHeader]:
        waiting = (
            period.header(serial)._replace(id=~index)
            for index, (period, serial) in enumerate(zip(self._pending, self._serials, strict=True))
            if insert.has_usage(period)
        )
        return [*self._families.parts_of(self._db, 0), *waiting]
