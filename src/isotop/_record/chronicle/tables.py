"""What the chronicle's tables hold. Every function runs inside its caller's transaction."""

import itertools
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from isotop._base.inflating import inflated
from isotop._record import validate
from isotop._record.chronicle import headers
from isotop._record.chronicle.packing import (
    Columns,
    checked,
    pack_rows,
    summed,
    unpack_row,
    unwrapped,
    wrapped,
)
from isotop._record.events import Event
from isotop._record.measures import MEASURES, Rows
from isotop._record.periods import PeriodHeader
from isotop._record.usage import Machine, Moment, PlotMemory
from isotop.model import Plot

#: As in format 1.
OLD_TABLES = (
    "runs (run TEXT UNIQUE, serial INTEGER)",
    "plots (id INTEGER PRIMARY KEY, cgroup BLOB, name BLOB, UNIQUE (cgroup, name))",
    "usage (id INTEGER PRIMARY KEY, packed BLOB)",
    "keyframes (id INTEGER PRIMARY KEY, wall REAL, size INTEGER, checksum INTEGER)",
    "lands (id INTEGER PRIMARY KEY, packed BLOB)",
)
NEW_TABLES = (
    """headings (id INTEGER PRIMARY KEY, start REAL, end REAL, level INTEGER, seconds REAL,
        unexplained_ns INTEGER, kernel_ns INTEGER, system_ns INTEGER, session_ns INTEGER,
        container_ns INTEGER, memory_used INTEGER, memory_total INTEGER, first INTEGER,
        last INTEGER, folded INTEGER, parent INTEGER, measures INTEGER, checksum INTEGER)""",
    "measures (place INTEGER PRIMARY KEY, name TEXT, rule TEXT)",
    "events (start REAL, end REAL, kind TEXT, detail TEXT, serial INTEGER, checksum INTEGER)",
    "bookmarks (wall REAL, moment TEXT, serial INTEGER, checksum INTEGER)",
    "head (packed BLOB)",
)
#: The land file's, its previous save's, and those of two saves that may have failed.
_MOST_BOOKMARKS = 4


class UncertainStretch(NamedTuple):
    """What has been recorded since the clock was last set, while that setting is in doubt."""

    #: Of its first period.
    serial: int
    #: The id of the last keyframe before it.
    keyframe: int
    start: float
    #: It cannot really have begun before this.
    earliest: float


class LastSample(NamedTuple):
    """The last sample."""

    last: Moment
    machine: Machine
    live_plots: Mapping[Plot, PlotMemory]
    stretch: UncertainStretch | None = None


def add_period(
    db: Connection, header: PeriodHeader, rows: Rows, numbers: dict[Plot, int]
) -> PeriodHeader:
    """`numbers` remembers plots' ids from call to call."""
    for plot in rows:
        if plot not in numbers:
            numbers[plot] = number_of(db, plot) or _new_number(db, plot)
    packed = pack_rows({numbers[plot]: row for plot, row in rows.items()})
    added = db.execute("INSERT INTO usage VALUES (NULL, ?)", (packed,))
    header = header._replace(id=added.lastrowid or 0)
    headers.put(db, header, len(MEASURES))
    return header


def remove_periods(db: Connection, periods: Iterable[PeriodHeader]) -> None:
    ids = [(header.id,) for header in periods]
    db.executemany("DELETE FROM headings WHERE id = ?", ids)
    db.executemany("DELETE FROM usage WHERE id = ?", ids)


def columns(db: Connection, header: PeriodHeader) -> Columns:
    return Columns(*_packed(db, header))


def row_of(db: Connection, header: PeriodHeader, number: int) -> Sequence[int] | None:
    return unpack_row(*_packed(db, header), number)


def rows(
    db: Connection, header: PeriodHeader, names: dict[int, Plot]
) -> Iterator[tuple[Plot, Sequence[int]]]:
    plots, table = named_columns(db, header, names)
    return zip(plots, zip(*table, strict=True), strict=True)


def named_columns(
    db: Connection, header: PeriodHeader, names: dict[int, Plot]
) -> tuple[Iterable[Plot], Columns]:
    """`names` remembers plots from call to call."""
    table = columns(db, header)
    for number in itertools.filterfalse(names.__contains__, table.ids):
        key = db.execute("SELECT cgroup, name FROM plots WHERE id = ?", (number,)).fetchone()
        names[number] = Plot(*(str(text, "utf-8", "surrogatepass") for text in key))
    return map(names.__getitem__, table.ids), table


def number_of(db: Connection, plot: Plot) -> int | None:
    row = db.execute("SELECT id FROM plots WHERE cgroup = ? AND name = ?", _key(plot)).fetchone()
    return None if row is None else row[0]


def events(db: Connection) -> list[Event]:
    return [Event(*checked(row)) for row in db.execute("SELECT * FROM events ORDER BY rowid")]


def add_event(db: Connection, event: Event) -> None:
    row = summed(event.start, float(event.end), *event[2:])
    db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", row)


def runs(db: Connection) -> dict[str, int]:
    """The number of the last page that was taken from each."""
    return {
        run: validate.count(number) for run, number in db.execute("SELECT run, serial FROM runs")
    }


def put_run(db: Connection, run: str, number: int) -> None:
    db.execute("INSERT OR REPLACE INTO runs VALUES (?, ?)", (run, number))


def keyframes(db: Connection) -> list[tuple[float, int, int]]:
    """The time, size and id of each, in time order."""
    found = db.execute("SELECT id, wall, size, checksum FROM keyframes").fetchall()
    return sorted((*checked(row[1:]), row[0]) for row in found)


def add_keyframe(db: Connection, wall: float, packed: bytes) -> None:
    row = db.execute("INSERT INTO keyframes VALUES (NULL, ?, ?, ?)", summed(wall, len(packed)))
    db.execute("INSERT INTO lands VALUES (?, ?)", (row.lastrowid, wrapped(packed)))


def land(db: Connection, wall: float) -> bytes | None:
    query = "SELECT packed FROM keyframes JOIN lands USING (id) WHERE wall = ?"
    row = db.execute(query, (wall,)).fetchone()
    return None if row is None else unwrapped(row[0])


def bookmarks(db: Connection) -> dict[Moment, int]:
    """The last sample of each land saved lately, and the serial of the last period in it."""
    found = map(checked, db.execute("SELECT * FROM bookmarks ORDER BY rowid"))
    return {validate.moment(json.loads(moment)): serial for _, moment, serial in found}


def add_bookmark(db: Connection, moment: Moment, serial: int) -> None:
    row = summed(moment.wall, json.dumps(moment), serial)
    db.execute("INSERT INTO bookmarks VALUES (?, ?, ?, ?)", row)
    keep_last(db, "bookmarks", _MOST_BOOKMARKS)


def head(db: Connection) -> LastSample | None:
    row = db.execute("SELECT packed FROM head").fetchone()
    if row is None:
        return None
    last, machine, live_plots, stretch = json.loads(inflated(unwrapped(row[0])))
    stretch = stretch and UncertainStretch(
        *map(validate.count, stretch[:2]), *map(validate.wall, stretch[2:])
    )
    return LastSample(
        validate.moment(last), validate.machine(machine), validate.live_plots(live_plots), stretch
    )


def put_head(db: Connection, new: LastSample) -> None:
    values = [new.last, new.machine, validate.listed(new.live_plots), new.stretch]
    packed = wrapped(zlib.compress(json.dumps(values).encode()))
    db.execute("INSERT OR REPLACE INTO head (rowid, packed) VALUES (1, ?)", (packed,))


def keep_last(db: Connection, table: str, most: int) -> None:
    db.execute(f"DELETE FROM {table} WHERE rowid <= (SELECT max(rowid) - {most} FROM {table})")


def verify(db: Connection) -> None:
    if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise ValueError("SQLite finds it damaged")
    for read in (headers.verify, events, keyframes, bookmarks, head):
        read(db)
    for (packed,) in db.execute("SELECT packed FROM usage UNION ALL SELECT packed FROM lands"):
        unwrapped(packed)


def _packed(db: Connection, header: PeriodHeader) -> tuple[bytes, int]:
    query = "SELECT packed, measures FROM usage JOIN headings USING (id) WHERE id = ?"
    return db.execute(query, (header.id,)).fetchone()


def _key(plot: Plot) -> list[bytes]:
    return [text.encode("utf-8", "surrogatepass") for text in plot]


def _new_number(db: Connection, plot: Plot) -> int:
    return db.execute("INSERT INTO plots VALUES (NULL, ?, ?)", _key(plot)).lastrowid or 0
