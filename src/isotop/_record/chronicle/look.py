"""One consistent look at the whole record: what is filed, and the pages that are not yet."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from sqlite3 import Connection

from isotop._record import measures
from isotop._record.chronicle import filing, headings, tables
from isotop._record.chronicle.tables import Head
from isotop._record.draft import Keyframe, Page
from isotop._record.events import Event
from isotop._record.gaps import precedes
from isotop._record.periods import Heading
from isotop._record.usage import Moment
from isotop.model import Plot

#: The last that were read, by their digest. A year's take most of a look's time to read again.
KnownHeadings = dict[tuple[float, ...], headings.Families]


class Look:
    """`private` pages are a reader's own, which count only where the record has nothing."""

    def __init__(
        self,
        db: Connection,
        pages: Iterable[Page],
        private: Iterable[Page],
        keyframes: Sequence[Keyframe],
        known: KnownHeadings,
    ) -> None:
        self._db, self._keyframes, self._known = db, keyframes, known
        self._names: dict[int, Plot] = {}
        self._filed = self.head = tables.head(db)
        self._pages = filing.unfiled(db, pages)
        last = self._pages[-1].last if self._pages else self.head and self.head.last
        self._shared = len(self._pages)
        self._pages += (
            page for page in private if not (last and page.first and precedes(page.first, last))
        )
        if self._pages:
            newest = self._pages[-1]
            self.head = Head(newest.last, newest.machine, newest.tenants)

    @cached_property
    def serial(self) -> int:
        """Of the last period."""
        return max((heading.last for heading in self.parts_of(None)), default=0)

    @cached_property
    def events(self) -> list[Event]:
        found, last = tables.events(self._db), self._filed and self._filed.last
        for index, (page, serial) in enumerate(zip(self._pages, self._serials, strict=True)):
            following = serial + (not filing.is_period(page))
            found += filing.events_of(page, last if index < self._shared else None, following)
            last = page.last
        return found

    def bookmarks(self) -> dict[Moment, int]:
        waiting = zip(self._pages, self._serials, strict=True)
        return tables.bookmarks(self._db) | {page.last: n for page, n in waiting if page.bookmarked}

    def keyframes(self) -> list[float]:
        filed = (wall for wall, _, _ in tables.keyframes(self._db))
        return sorted({*filed, *(frame.wall for frame in self._keyframes)})

    def land(self, wall: float) -> bytes | None:
        """The keyframe taken at exactly this time, unless it has been thinned away."""
        waiting = (frame.land for frame in self._keyframes if frame.wall == wall)
        return next(waiting, None) or tables.land(self._db, wall)

    def parts_of(self, whole: Heading | None) -> list[Heading]:
        """Those that are still kept. The parts of None hold the whole record, each second once."""
        return self._families.parts_of(self._db, whole.id) if whole else self._wholes

    def cover(
        self, wanted: Callable[[Heading], bool], too_coarse: Callable[[Heading], bool]
    ) -> list[Heading]:
        """The wanted periods in time order, each replaced by its parts if it is too coarse."""
        found, waiting = [], list(self.parts_of(None))
        while waiting:
            if wanted(heading := waiting.pop()):
                if self._families.has_parts(heading.id) and too_coarse(heading):
                    waiting += self.parts_of(heading)
                else:
                    found.append(heading)
        return sorted(found)

    def rows(self, heading: Heading) -> Iterable[tuple[Plot, Sequence[int]]]:
        if heading.id < 0:
            return self._pages[~heading.id].rows.items()
        return tables.rows(self._db, heading, self._names)

    def total(self, periods: Iterable[Heading]) -> measures.Rows:
        rows: measures.Rows = {}
        for heading in periods:
            measures.add(rows, self.rows(heading))
        return rows

    def columns(self, periods: Sequence[Heading]) -> tuple[Iterable[Plot], Sequence[Sequence[int]]]:
        """Their total, as its plots and a column for each measure."""
        if len(periods) == 1 and periods[0].id > 0:
            return tables.named_columns(self._db, periods[0], self._names)
        rows = self.total(periods)
        return rows, list(zip(*rows.values(), strict=True)) or [()] * len(measures.MEASURES)

    def course(
        self, plot: Plot, periods: Iterable[Heading]
    ) -> Iterator[tuple[Heading, Sequence[int]]]:
        """A plot's row in each of the periods that names it."""
        number = tables.number_of(self._db, plot)
        for heading in periods:
            if heading.id < 0:
                if row := self._pages[~heading.id].rows.get(plot):
                    yield heading, row
            elif number is not None and (filed := tables.row_of(self._db, heading, number)):
                yield heading, filed

    @cached_property
    def _families(self) -> headings.Families:
        digest = headings.digest(self._db)
        if not (families := self._known.get(digest)):
            self._known.clear()
            families = self._known[digest] = headings.Families(self._db)
        return families

    @cached_property
    def _serials(self) -> list[int]:
        """The last serial once each page is filed."""
        serial = max((heading.last for heading in self._families.upper.values()), default=0)
        return [serial := serial + filing.is_period(page) for page in self._pages]

    @cached_property
    def _wholes(self) -> list[Heading]:
        waiting = (
            page.heading(serial)._replace(id=~index)
            for index, (page, serial) in enumerate(zip(self._pages, self._serials, strict=True))
            if filing.is_period(page)
        )
        return [*self._families.parts_of(self._db, 0), *waiting]
