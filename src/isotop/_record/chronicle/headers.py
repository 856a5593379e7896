"""The table of periods' headings. Every function runs inside its caller's transaction."""

import math
import struct
import zlib
from collections import deque
from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from isotop._record.periods import PeriodHeader

_VALUES = struct.Struct("<qddqd12q")


class _Minutes(NamedTuple):
    size: int
    lowest_id: int
    highest_id: int


class Families:
    """The periods by their parents' ids.

    Most are minutes that have been summed up, so those are read only when they are asked for.
    Damage could pass another period off as one of them, but they would then not add up.
    """

    def __init__(self, db: Connection) -> None:
        #: All but those minutes, by id.
        self.upper: dict[int, PeriodHeader] = {}
        self.summed: dict[int, _Minutes] = {}
        self._minutes: dict[int, list[PeriodHeader]] = {}
        self._families: dict[int, list[PeriodHeader]] = {}
        self.read(db)

    def read(self, db: Connection) -> None:
        """Afresh. The old ones go first, since a year's take over a megabyte."""
        self.upper, self.summed, self._minutes, self._families = {}, {}, {}, {}
        for header in _read(db, "level OR NOT parent"):
            self.upper[header.id] = header
            self._families.setdefault(header.parent, []).append(header)
        add_up = True
        for parent, seconds, *minutes in db.execute(
            "SELECT parent, total(seconds), count(*), min(id), max(id) FROM headings "
            "WHERE NOT level AND parent GROUP BY parent"
        ):
            self.summed[parent] = _Minutes(*minutes)
            add_up &= parent in self.upper and math.isclose(seconds, self.upper[parent].seconds)
        count = len(self.upper) + sum(each.size for each in self.summed.values())
        if not add_up or count != _count(db, "usage"):
            verify(db)

    def has_parts(self, parent: int) -> bool:
        return parent in self.summed or parent in self._families

    def parts_of(self, db: Connection, parent: int) -> list[PeriodHeader]:
        """In the order of their ids. Those of 0 have no parent."""
        others = self._families.get(parent, [])
        if parent not in self.summed:
            return others
        if parent not in self._minutes:
            where = "id BETWEEN ? AND ? AND parent = ? AND NOT level"
            minutes = _read(db, where, *self.summed[parent][1:], parent)
            self._minutes[parent] = sorted([*others, *minutes], key=lambda each: each.id)
        return self._minutes[parent]


def every(db: Connection) -> Iterator[PeriodHeader]:
    if _count(db, "headings") != _count(db, "usage"):
        raise ValueError("a period is missing")
    return _read(db, "TRUE")


def verify(db: Connection) -> None:
    deque(every(db), maxlen=0)


def digest(db: Connection) -> tuple[float, ...]:
    """It changes when any heading does, and is far quicker to get than they are."""
    query = "SELECT count(*), total(checksum), (SELECT count(*) FROM usage) FROM headings"
    return tuple(db.execute(query).fetchone())


def put(db: Connection, header: PeriodHeader, width: int | None = None) -> None:
    """`width` is how many measures its rows have, if it is a new one."""
    query = "SELECT measures FROM headings WHERE id = ?"
    width = width or db.execute(query, (header.id,)).fetchone()[0]
    values = (header.id, *header[:5], *header.cpu_by_kind, *header[6:12], width)
    row = (*values, zlib.crc32(_VALUES.pack(*values)))
    db.execute(f"INSERT OR REPLACE INTO headings VALUES (?{', ?' * 17})", row)


def _read(db: Connection, where: str, *values: int) -> Iterator[PeriodHeader]:
    for row in db.execute(f"SELECT * FROM headings WHERE {where}", values):
        if zlib.crc32(_VALUES.pack(*row[:-1])) != row[-1]:
            raise ValueError("a heading fails its checksum")
        yield PeriodHeader._make((*row[1:6], row[6:10], *row[10:16], row[0]))


def _count(db: Connection, table: str) -> int:
    return int(db.execute(f"SELECT count(*) FROM {table}").fetchone()[0])
