"""What the chronicle's tables hold. Every function runs inside its caller's transaction."""

import struct
import zlib
from collections.abc import Iterator
from sqlite3 import Connection
from typing import Any, NamedTuple

import numpy as np

from isotop._numeric.arrays import Array
from isotop._record.chronicle.batches import Batch
from isotop._record.chronicle.file import Damaged
from isotop._record.chronicle.packing import (
    checked,
    pack_rows,
    summed,
    unpack_rows,
    unwrapped,
    wrapped,
)
from isotop._record.chronicle.periods import (
    COLUMNS,
    CPU,
    ESTIMATED,
    KIND,
    MEMORY,
    MINUTE,
    MOST_PLOTS,
    Period,
    coarsened,
    merged,
    spare_keyframes,
)
from isotop._record.usage import Gap
from isotop.model import Plot

#: How many minutes, hours and days are kept before they merge. Counting periods, not their age,
#: means that a clock set wrongly cannot thin anything early.
KEPT_PERIODS = (3 * 24 * 60, 60 * 24, 2 * 366)
#: With this many names, it is names that fill the file, so fewer are kept, and less finely.
_FLOOD_OF_NAMES = 20_000
_HOURS_IN_A_FLOOD = 7 * 24
_PLOTS_IN_A_FLOOD = (512, 384, 384, 384)
KEYFRAME_BYTES = 40_000_000
_MOST_RUNS = 1000
_MOST_GAPS = 20_000
_PERIODS_AT_ONCE = 32
_USAGE = (
    "SELECT start, end, packed FROM periods LEFT JOIN usage USING (id) WHERE end > ? AND start < ?"
)
_HEADING = struct.Struct("<ddqdqqqqq")


class Heading(NamedTuple):
    """A period without its plots."""

    start: float
    end: float
    level: int
    seconds: float
    unexplained_ns: int
    cpu_by_kind: tuple[int, ...]


class Stint(NamedTuple):
    """One plot in one period."""

    start: float
    end: float
    cpu_ns: int
    memory_bytes: int


def heading_of(period: Period) -> Heading:
    return Heading(*period[:5], tuple(period.cpu_by_kind()))


def has_taken(db: Connection, batch: Batch) -> bool:
    query = "SELECT 1 FROM runs WHERE run = ? AND serial >= ?"
    return db.execute(query, (batch.run, batch.serial)).fetchone() is not None


def headings(db: Connection, since: float, until: float) -> list[Heading]:
    """All are checked, since a damaged time could hide its period from any span."""
    found = [_heading(row) for row in db.execute("SELECT * FROM periods")]
    if db.execute("SELECT count(*) FROM usage").fetchone() != (len(found),):
        raise Damaged
    return [heading for heading in found if heading.end > since and heading.start < until]


def gaps(db: Connection) -> list[Gap]:
    return [Gap(*checked(row)) for row in db.execute("SELECT * FROM gaps")]


def keyframes(db: Connection) -> list[tuple[float, int, int]]:
    """The time, size and id of each, in time order."""
    rows = db.execute("SELECT id, wall, size, checksum FROM keyframes").fetchall()
    return sorted((*checked(row[1:]), row[0]) for row in rows)


def land(db: Connection, wall: float) -> bytes | None:
    query = "SELECT packed FROM keyframes JOIN lands USING (id) WHERE wall = ?"
    row = db.execute(query, (wall,)).fetchone()
    return None if row is None else unwrapped(row[0])


def total(db: Connection, since: float, until: float) -> tuple[tuple[Plot, ...], Array]:
    """Each plot's sums over all the periods that overlap a span."""
    (last,) = db.execute("SELECT coalesce(max(id), 0) FROM plots").fetchone()
    if last > 1 << 28:
        raise Damaged
    kind, cpu, estimated, memory = sums = np.zeros((len(COLUMNS), last + 1), np.int64)
    seen = np.zeros(last + 1, bool)
    found = db.execute(_USAGE, (since, until))
    while rows := found.fetchmany(_PERIODS_AT_ONCE):
        ids, table = unpack_rows(*(packed for _, _, packed in rows))
        seen[ids] = True
        kind[ids] = table[:, KIND]
        np.add.at(cpu, ids, table[:, CPU])
        np.add.at(estimated, ids, table[:, ESTIMATED])
        np.maximum.at(memory, ids, table[:, MEMORY])
    ids = np.flatnonzero(seen)
    return _plots(db, ids), sums[:, ids].T


def course(db: Connection, plot: Plot, since: float) -> list[Stint]:
    number, found = _number(db, plot), []
    if number is not None:
        for start, end, ids, table in _usage(db, since, np.inf):
            row = ids.searchsorted(number)
            if row < len(ids) and ids[row] == number:
                found.append(Stint(start, end, int(table[row, CPU]), int(table[row, MEMORY])))
    return found


def verify(db: Connection) -> None:
    if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise Damaged
    headings(db, -np.inf, np.inf)
    gaps(db)
    keyframes(db)
    for (packed,) in db.execute("SELECT packed FROM usage UNION ALL SELECT packed FROM lands"):
        unwrapped(packed)


def take(db: Connection, batch: Batch) -> None:
    if has_taken(db, batch):
        return
    upsert = (
        "INSERT INTO runs VALUES (?, ?) ON CONFLICT (run) DO UPDATE SET serial = excluded.serial"
    )
    db.execute(upsert, (batch.run, batch.serial))
    numbers: dict[Plot, int] = {}
    for period in batch.periods:
        _insert(db, _rejoined(db, period), numbers)
    for start, end, reason in batch.gaps:
        db.execute("INSERT INTO gaps VALUES (?, ?, ?, ?)", summed(start, float(end), reason))
    for wall, packed in batch.keyframes:
        row = db.execute("INSERT INTO keyframes VALUES (NULL, ?, ?, ?)", summed(wall, len(packed)))
        db.execute("INSERT INTO lands VALUES (?, ?)", (row.lastrowid, wrapped(packed)))


def thin(db: Connection) -> None:
    (minutes, hours, days), most_plots = KEPT_PERIODS, MOST_PLOTS
    if db.execute("SELECT count(*) FROM plots").fetchone()[0] > _FLOOD_OF_NAMES:
        hours, most_plots = min(hours, _HOURS_IN_A_FLOOD), _PLOTS_IN_A_FLOOD
    for level, count in enumerate((minutes, hours, days)):
        # Merging a few at a time would rewrite the newest coarse period at every save.
        excess = _count(db, level) - count
        if excess >= 24:
            old = _removed(db, level + 1, "DESC", 1) + _removed(db, level, "ASC", excess)
            numbers: dict[Plot, int] = {}
            for period in coarsened(old, level + 1, most_plots):
                _insert(db, period, numbers)
    if _sweep_is_due(db):
        _forget_unused_plots(db)

    frames = keyframes(db)
    for index in spare_keyframes([f[0] for f in frames], [f[1] for f in frames], KEYFRAME_BYTES):
        db.execute("DELETE FROM keyframes WHERE id = ?", frames[index][2:])
        db.execute("DELETE FROM lands WHERE id = ?", frames[index][2:])
    for table, most in (("runs", _MOST_RUNS), ("gaps", _MOST_GAPS)):
        db.execute(f"DELETE FROM {table} WHERE rowid <= (SELECT max(rowid) - {most} FROM {table})")


def _rejoined(db: Connection, period: Period) -> Period:
    """With the first part of its minute, where a save came between them."""
    query = "SELECT start, end FROM periods WHERE level = ? ORDER BY id DESC LIMIT 1"
    last = db.execute(query, (MINUTE,)).fetchone()
    if not last or abs(period.start - last[1]) > 0.5 or period.end > last[0] // 60 * 60 + 60:
        return period
    return merged([*_removed(db, MINUTE, "DESC", 1), period], MINUTE)


def _sweep_is_due(db: Connection) -> bool:
    """True once for each 5,000 new names. The mark is kept as a run of its own."""
    (last,) = db.execute("SELECT coalesce(max(id), 0) FROM plots").fetchone()
    mark = Batch("plots swept", last // 5000)
    if has_taken(db, mark):
        return False
    take(db, mark)
    return True


def _forget_unused_plots(db: Connection) -> None:
    known = np.array([number for (number,) in db.execute("SELECT id FROM plots")], np.int64)
    used = np.zeros(known.max(initial=0) + 1, bool)
    for _, _, ids, _ in _usage(db, -np.inf, np.inf):
        used[ids] = True
    db.executemany("DELETE FROM plots WHERE id = ?", known[~used[known], None].tolist())


def _count(db: Connection, level: int) -> int:
    return db.execute("SELECT count(*) FROM periods WHERE level = ?", (level,)).fetchone()[0]


def _insert(db: Connection, period: Period, numbers: dict[Plot, int]) -> None:
    for plot in period.plots:
        if plot not in numbers:
            numbers[plot] = _number(db, plot) or _new_number(db, plot)
    values = (*period[:5], *period.cpu_by_kind())
    checksum = zlib.crc32(_HEADING.pack(*values))
    row = db.execute(f"INSERT INTO periods VALUES (NULL{', ?' * 10})", (*values, checksum))
    ids = np.array([numbers[plot] for plot in period.plots], np.int64)
    db.execute("INSERT INTO usage VALUES (?, ?)", (row.lastrowid, pack_rows(ids, period.table)))


def _removed(db: Connection, level: int, order: str, count: int) -> list[Period]:
    query = f"SELECT * FROM periods WHERE level = ? ORDER BY id {order} LIMIT ?"
    periods, names = [], dict[int, Plot]()
    for row in db.execute(query, (level, count)).fetchall():
        (packed,) = db.execute("SELECT packed FROM usage WHERE id = ?", row[:1]).fetchone()
        ids, table = unpack_rows(packed)
        new = [number for number in ids.tolist() if number not in names]
        names.update(zip(new, _plots(db, np.array(new)), strict=True))
        plots = tuple(names[number] for number in ids.tolist())
        periods.append(Period(*_heading(row)[:5], plots, table))
        db.execute("DELETE FROM periods WHERE id = ?", row[:1])
        db.execute("DELETE FROM usage WHERE id = ?", row[:1])
    return periods


def _usage(
    db: Connection, since: float, until: float
) -> Iterator[tuple[float, float, Array, Array]]:
    for start, end, packed in db.execute(_USAGE, (since, until)):
        yield start, end, *unpack_rows(packed)


def _key(plot: Plot) -> list[bytes]:
    return [text.encode("utf-8", "surrogatepass") for text in plot]


def _number(db: Connection, plot: Plot) -> int | None:
    row = db.execute("SELECT id FROM plots WHERE cgroup = ? AND name = ?", _key(plot)).fetchone()
    return None if row is None else row[0]


def _new_number(db: Connection, plot: Plot) -> int:
    return db.execute("INSERT INTO plots VALUES (NULL, ?, ?)", _key(plot)).lastrowid or 0


def _plots(db: Connection, ids: Array) -> tuple[Plot, ...]:
    query = "SELECT cgroup, name FROM plots WHERE id = ?"
    keys = (db.execute(query, (number,)).fetchone() for number in ids.tolist())
    return tuple(Plot(*(str(text, "utf-8", "surrogatepass") for text in key)) for key in keys)


def _heading(row: tuple[Any, ...]) -> Heading:
    try:
        sound = zlib.crc32(_HEADING.pack(*row[1:-1])) == row[-1]
    except struct.error:
        sound = False
    if not sound:
        raise Damaged
    return Heading._make((*row[1:6], row[6:-1]))
