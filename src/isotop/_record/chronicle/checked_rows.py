"""The chronicle's schema, and its rows.

SQLite checks the shape of its pages but not what they hold, so every row ends in a checksum.
Every function runs inside its caller's transaction.
"""

import contextlib
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from sqlite3 import Connection
from typing import Any

#: Each also has an id first and a checksum last. With no declared types, values come back as given.
TABLES = {
    "names": "cgroup, name",
    "periods": "start, end, level, seconds, first, last, folded, parent, amounts",
    "events": "start, end, kind, detail, serial",
    "usage": "measures, packed",
    "keyframes": "wall, size",
    "lands": "packed",
    "bookmarks": "moment, serial",
    "runs": "run, number",
    "last_sample": "packed",
}
#: These are small, and one of their rows gives meaning to many others, so they are kept twice.
COPIES = {table: f"{table}_copy" for table in ("names", "periods", "events")}
SCHEMA = [
    f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, {TABLES[table]}, checksum)"
    for table, name in (*zip(TABLES, TABLES, strict=True), *COPIES.items())
]
INDEX = "CREATE INDEX names_by_name ON names (name, cgroup)"


class Damaged(Exception):
    """Something stored is not what was written."""


@contextlib.contextmanager
def decoding() -> Iterator[None]:
    """For code that only takes a stored value apart. Elsewhere these errors are mistakes."""
    try:
        yield
    except (ValueError, TypeError, LookupError, RecursionError, zlib.error, struct.error) as error:
        raise Damaged from error


def checked(row: Sequence[Any]) -> Sequence[Any]:
    """Its id and values."""
    if _checksum(row[:-1]) != row[-1]:
        raise Damaged
    return row[:-1]


def select(db: Connection, table: str, where: str = "TRUE", *values: object) -> Iterator[Any]:
    return map(checked, db.execute(f"SELECT * FROM {table} WHERE {where}", values))


def put(db: Connection, table: str, number: int | None, *values: object) -> int:
    """Add a row, or replace the one with that id. Returns its id."""
    if number is None:
        (number,) = db.execute(f"SELECT coalesce(max(id), 0) + 1 FROM {table}").fetchone()
    row = (number, *values, _checksum((number, *values)))
    for name in with_copy(table):
        db.execute(f"INSERT OR REPLACE INTO {name} VALUES (?{', ?' * (len(row) - 1)})", row)
    return number


def delete(db: Connection, table: str, numbers: Iterable[int]) -> None:
    listed = [(number,) for number in numbers]
    for name in with_copy(table):
        db.executemany(f"DELETE FROM {name} WHERE id = ?", listed)


def keep_last(db: Connection, table: str, most: int, where: str = "TRUE") -> None:
    old = f"id <= (SELECT max(id) - {most} FROM {table}) AND {where}"
    delete(db, table, [row[0] for row in select(db, table, old)])


def count(db: Connection, table: str) -> int:
    """No checksum shows that a row has vanished, but the table's copy does."""
    counts = {db.execute(f"SELECT count(*) FROM {it}").fetchone()[0] for it in with_copy(table)}
    if len(counts) > 1:
        raise Damaged
    return int(counts.pop())


def with_copy(table: str) -> tuple[str, ...]:
    return (table, COPIES[table]) if table in COPIES else (table,)


def _checksum(values: Sequence[Any]) -> int:
    brief = [[zlib.crc32(value)] if type(value) is bytes else value for value in values]
    return zlib.crc32(ascii(brief).encode())
