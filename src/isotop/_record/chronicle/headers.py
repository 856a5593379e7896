"""The table of periods' headers. Every function runs inside its caller's transaction."""

import json
import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from sqlite3 import Connection
from typing import Any, NamedTuple

from isotop._record import validate
from isotop._record.chronicle import checked_rows
from isotop._record.chronicle.checked_rows import Damaged, decoding
from isotop._record.measures import MACHINE_MEASURES
from isotop._record.periods import PeriodHeader

#: Minutes that have been summed up, and have no parts of their own.
_SUMMED_MINUTE = "level = 0 AND parent AND id NOT IN (SELECT parent FROM periods WHERE level < 0)"
_OFFSETS = {name: 8 * index for index, name in enumerate(MACHINE_MEASURES)}


class _PackedAmounts(Mapping[str, int]):
    """The machine's, in a quarter of a dict's memory. The recorder holds a year's headers."""

    __slots__ = ("_packed",)

    def __init__(self, amounts: Mapping[str, int]) -> None:
        self._packed = struct.pack(f"{len(_OFFSETS)}q", *[amounts.get(it, -1) for it in _OFFSETS])

    def __getitem__(self, name: str) -> int:
        amount: int = struct.unpack_from("q", self._packed, _OFFSETS[name])[0]
        if amount < 0:
            raise KeyError(name)
        return amount

    def __iter__(self) -> Iterator[str]:
        amounts = memoryview(self._packed).cast("q")
        return (name for name, amount in zip(_OFFSETS, amounts, strict=True) if amount >= 0)

    def __len__(self) -> int:
        return sum(1 for _ in self)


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
        for header in _read(db, f"NOT ({_SUMMED_MINUTE})"):
            self.upper[header.id] = header
            self._families.setdefault(header.parent, []).append(header)
        for parent, seconds, *minutes in db.execute(
            "SELECT parent, total(seconds), count(*), min(id), max(id) FROM periods "
            f"WHERE {_SUMMED_MINUTE} GROUP BY parent"
        ):
            self.summed[parent] = _Minutes(*minutes)
            seconds += sum(each.seconds for each in self._families.get(parent, ()))
            if parent not in self.upper or not adds_up(seconds, self.upper[parent]):
                raise Damaged
        found = len(self.upper) + sum(each.size for each in self.summed.values())
        if not found == checked_rows.count(db, "periods") == checked_rows.count(db, "usage"):
            raise Damaged

    def has_parts(self, parent: int) -> bool:
        return parent in self.summed or parent in self._families

    def parts_of(self, db: Connection, parent: int) -> list[PeriodHeader]:
        """In the order of their ids. Those of 0 have no parent."""
        others = self._families.get(parent, [])
        if parent not in self.summed:
            return others
        if parent not in self._minutes:
            size, *ids = self.summed[parent]
            parts = list(_read(db, "id BETWEEN ? AND ? AND parent = ?", *ids, parent))
            minutes = [each for each in parts if each.id not in self.upper]
            if len(minutes) != size:
                raise Damaged
            self._minutes[parent] = sorted([*others, *minutes], key=lambda each: each.id)
        return self._minutes[parent]


def adds_up(seconds_of_parts: float, whole: PeriodHeader) -> bool:
    return math.isclose(seconds_of_parts, whole.seconds)


def every(db: Connection) -> Iterator[PeriodHeader]:
    return _read(db, "TRUE")


def fingerprint(db: Connection) -> tuple[float, ...]:
    """It changes when any header does, and is far quicker to get than they are."""
    query = "SELECT count(*), total(checksum), (SELECT count(*) FROM usage) FROM periods"
    return tuple(db.execute(query).fetchone())


def put(db: Connection, header: PeriodHeader) -> None:
    checked_rows.put(db, "periods", *row_of(header))


def row_of(header: PeriodHeader) -> tuple[Any, ...]:
    amounts = {"cpu_by_kind": header.cpu_by_kind, **header.machine}
    family = header.first, header.last, int(header.folded), header.parent
    return header.id, *header[:4], *family, json.dumps(amounts, separators=(",", ":"))


def _read(db: Connection, where: str, *values: int) -> Iterator[PeriodHeader]:
    return map(_header_of, checked_rows.select(db, "periods", where, *values))


def _header_of(row: Sequence[Any]) -> PeriodHeader:
    with decoding():
        amounts = json.loads(row[9])
        by_kind, machine = tuple(amounts["cpu_by_kind"]), validate.machine_amounts(amounts)
        return PeriodHeader._make((*row[1:5], by_kind, *row[5:9], row[0], _PackedAmounts(machine)))
