"""Copies all that is sound from a damaged or older chronicle into a new one.

That is both the repair and the migration. What cannot be copied or worked out from the rest gets
an event, so that reports say what they lack.
"""

import bisect
import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from sqlite3 import Connection
from typing import Any

from isotop._record import measures
from isotop._record.chronicle import checked_rows, headers, old_tables, tables
from isotop._record.chronicle.checked_rows import TABLES, Damaged, checked, decoding
from isotop._record.chronicle.database import VERSION, Remains, diagnosed
from isotop._record.chronicle.old_tables import TableSource
from isotop._record.chronicle.tables import LastSample
from isotop._record.events import DAMAGE, LOST_EVENTS, LOST_PERIODS, LOST_PLOTS, LOST_SOME, Event
from isotop._record.periods import PeriodHeader
from isotop._record.usage import LOST, Machine, Moment
from isotop.model import Kind

#: Past a damaged page, ids are tried one by one for this long, and then in ever longer steps.
_TRIES_A_STEP = 64
_LARGEST_ID = 1 << 40
_KEPT_LANDS = ("keyframes", "lands")


class Salvage:
    """Making one does the work, inside the caller's transaction on `target`."""

    def __init__(self, remains: Remains, target: Connection) -> None:
        self._source, self._target = remains.db, target
        #: The tables, by today's names, of which some row could not be copied.
        self.incomplete: set[str] = set()
        #: Whether any figure or event is lost.
        self.lost = False
        sources = _sources(remains.version)
        for table in sources:
            # Where there are two copies, one that can be read to its end has everything.
            if not any([self._copy(table, source) for source in sources[table]]):  # noqa: C419
                self.incomplete.add(table)
        if remains.version == 1:
            self._number_periods()
        periods = self._mend_periods()
        self._mend_the_rest(periods, remains.version)
        #: Whether the file held something, and none of it could be read.
        self.hopeless = not periods and "periods" in self.incomplete
        known = {source.table for each in sources.values() for source in each} | {"measures"}
        self.has_foreign_tables = bool(remains.tables - known)

    def _copy(self, table: str, source: TableSource) -> bool:
        """Whether every row was sound. A cell that damage has hidden leaves no sign here."""
        whole = True
        for row in self._rows(source):
            if row is None:
                whole = False
            else:
                checked_rows.put(self._target, table, *row)
        return whole

    def _rows(self, source: TableSource) -> Iterator[Sequence[Any] | None]:
        """Each sound row with its id, and None for damage."""

        def fetch(clause: str) -> Iterator[Sequence[Any] | None]:
            with diagnosed(any_error_is_damage=True):
                for row in self._source.execute(f"SELECT rowid, * FROM {source.table} {clause}"):
                    sound = None
                    with contextlib.suppress(Damaged), decoding():
                        sound = row[0], *source.convert(*row)
                    yield sound

        with contextlib.suppress(Damaged):
            return (yield from fetch(""))
        yield None
        number, failures = 0, 0
        while number < _LARGEST_ID:
            found: list[Any] = [None]
            with contextlib.suppress(Damaged):
                found = list(fetch(f"WHERE rowid > {number} LIMIT 1"))
            if not found:
                break
            if found[0] and found[0][0] > number:
                number, failures = found[0][0], 0
                yield found[0]
            else:
                number, failures = number + (1 << failures // _TRIES_A_STEP), failures + 1

    def _number_periods(self) -> None:
        """Format 1 had no serials, and kept no sum beside its parts."""
        db, latest = self._target, list[float]()
        for serial, header in enumerate(sorted(headers.every(db), key=_oldest_first), 1):
            headers.put(db, header._replace(first=serial, last=serial))
            latest.append(max([header.end, *latest[-1:]]))
        for number, *gap, _ in list(checked_rows.select(db, "events")):
            checked_rows.put(db, "events", number, *gap, bisect.bisect_right(latest, gap[1]) + 1)

    def _mend_periods(self) -> list[PeriodHeader]:
        """Leave only whole families, each period with its rows. Returns those with no parent."""
        db = self._target
        periods = {header.id: header for header in headers.every(db)}
        families: defaultdict[int, list[PeriodHeader]] = defaultdict(list)
        for header in periods.values():
            if header.parent and header.parent not in periods:
                if any(_sums_up(other, header) for other in periods.values()):
                    continue
                headers.put(db, header := header._replace(parent=0))
            families[header.parent].append(header)
        with_rows, kept = {number for (number,) in db.execute("SELECT id FROM usage")}, set[int]()

        def mend(header: PeriodHeader) -> None:
            kept.add(header.id)
            parts = [part for part in families[header.id] if part.level < header.level]
            if not headers.adds_up(sum(part.seconds for part in parts), header):
                parts = []  # the sum holds everything, only less finely
            for part in parts:
                mend(part)
            if header.id not in with_rows:
                rows = tables.total(db, parts, {}) if parts else self._stand_in(header)
                tables.add_period(db, header, rows, {})

        for header in families[0]:
            mend(header)
        checked_rows.delete(db, "periods", periods.keys() - kept)
        checked_rows.delete(db, "usage", with_rows - kept)
        return families[0]

    def _stand_in(self, header: PeriodHeader) -> measures.Rows:
        """Rows for a period whose own are lost. Its header still has the CPU time of each kind."""
        self._note(header.start, header.end, LOST_PLOTS, header.last)
        rows = {}
        for kind, cpu_ns in zip(Kind, header.cpu_by_kind, strict=False):
            if cpu_ns:
                rows[LOST[kind]] = row = measures.new_row(kind)
                row[measures.CPU] = cpu_ns
        return rows

    def _mend_the_rest(self, periods: list[PeriodHeader], version: int) -> None:
        db = self._target
        ids = [{row[0] for row in db.execute(f"SELECT id FROM {it}")} for it in _KEPT_LANDS]
        for table in _KEPT_LANDS:
            checked_rows.delete(db, table, ids[0] ^ ids[1])
        if not periods:
            return
        start, end = min(periods).start, max(each.end for each in periods)
        head = None
        with contextlib.suppress(Damaged):
            head = tables.last_sample(db)
        if not head:
            tables.put_last_sample(db, LastSample(Moment.at(end), Machine(), {}))
        self.lost |= "names" in self.incomplete
        newest = max(each.last for each in periods)
        if "periods" in self.incomplete and version == 1:  # no serials tell which are missing
            self._note(0.0, end, LOST_SOME, newest)
        elif "periods" in self.incomplete:
            self._note_missing_serials(periods)
            if head and head.last.wall > end:
                self._note(end, head.last.wall, LOST_PERIODS, newest + 1)
        if "events" in self.incomplete:
            self._note(start, end, LOST_EVENTS, newest)

    def _note_missing_serials(self, periods: list[PeriodHeader]) -> None:
        """Each note has the last serial that it lacks, so a reset in the loss does not hide it."""
        serial, reached = 0, 0.0
        for header in sorted(periods, key=lambda each: each.first):
            if header.first > serial + 1:
                self._note(min(reached, header.start), header.start, LOST_PERIODS, header.first - 1)
            serial, reached = max(serial, header.last), header.end
        # The serials of the newest lost periods will be used again, for what follows all events.
        db = self._target
        for number, *event, _ in list(checked_rows.select(db, "events", "serial > ?", serial + 1)):
            checked_rows.put(db, "events", number, *event, serial + 1)
        stale = checked_rows.select(db, "bookmarks", "serial > ?", serial)
        checked_rows.delete(db, "bookmarks", [row[0] for row in stale])

    def _note(self, start: float, end: float, what: str, serial: int) -> None:
        self.lost = True
        tables.add_event(self._target, Event(start, end, DAMAGE, what, serial))


def _sources(version: int) -> dict[str, list[TableSource]]:
    """In the order of TABLES."""
    if version == VERSION:
        return {
            table: [TableSource(name, _as_stored) for name in checked_rows.with_copy(table)]
            for table in TABLES
        }
    old = old_tables.sources(version) if version else {}
    return {table: [old[table]] for table in TABLES if table in old}


def _as_stored(_: int, *row: Any) -> Sequence[Any]:
    return checked(row)[1:]


def _oldest_first(header: PeriodHeader) -> tuple[int, int]:
    return -header.level, header.id


def _sums_up(whole: PeriodHeader, part: PeriodHeader) -> bool:
    in_time = whole.start <= part.start and part.end <= whole.end
    return whole.level > part.level and in_time and whole.first <= part.first <= whole.last
