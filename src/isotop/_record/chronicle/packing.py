"""A period's rows as one compressed value: in id order, as columns cut into planes of bytes."""

import bisect
import itertools
import operator
import struct
import sys
import zlib
from array import array
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from isotop._base.inflating import inflated
from isotop._record.measures import LARGEST, MEASURES, NAMES, Row, stored_columns

#: What is stored beside the rows that are packed today.
LAYOUT = " ".join(NAMES)
_BYTES_IN_USE = [[byte for byte in range(8) if used & 0x80 >> byte] for used in range(256)]


def pack_rows(rows: Mapping[int, Row]) -> bytes:
    """A byte for each column that tells which of its planes are not all zero, then those."""
    ids = sorted(rows)
    steps, zeros = list(map(operator.sub, ids, [0, *ids])), bytes(len(ids))
    mask, planes = bytearray(1 + len(MEASURES)), []
    for index, column in enumerate([steps, *zip(*map(rows.__getitem__, ids), strict=True)]):
        try:
            raw = struct.pack(f"<{len(ids)}q", *column)
        except struct.error:
            raw = struct.pack(f"<{len(ids)}q", *(min(value, LARGEST) for value in column))
        for byte in range(8):
            if (plane := raw[byte::8]) != zeros:
                mask[index] |= 0x80 >> byte
                planes.append(plane)
    return bytes(mask) + zlib.compress(b"".join(planes))


class Columns(Sequence[Sequence[int]]):
    """A column for each measure. Most readers want few, so each is unpacked when asked for."""

    def __init__(self, layout: str, packed: bytes) -> None:
        """`layout` is the names of the measures that the rows were packed with."""
        width, self._positions = _positions(layout)
        self._mask, self._planes = mask, planes = packed[:width], inflated(packed[width:])
        self._count = count = len(planes) // max(int.from_bytes(mask).bit_count(), 1)
        self._wanted: list[bool] = []
        self.ids = _ids(planes[: count * mask[0].bit_count()], count, mask[0])

    def __len__(self) -> int:
        return len(MEASURES)

    def __getitem__(self, measure: Any) -> Any:
        column = self._whole_column(measure)
        return array("Q", itertools.compress(column, self._wanted)) if self._wanted else column

    def only(self, wanted: list[bool]) -> "Columns":
        """From now on its columns have only those rows."""
        self._wanted = wanted
        return self

    def _whole_column(self, measure: int) -> Sequence[int]:
        mask, position = self._mask, self._positions[measure]
        if not (position and mask[position]):
            return bytes(self._count)
        offset = self._count * int.from_bytes(mask[:position]).bit_count()
        return _column(self._planes, offset, self._count, mask[position])

    def row(self, number: int) -> Row | None:
        """The row with this id, several times as quickly as with all the others."""
        index = bisect.bisect_left(self.ids, number)
        if self.ids[index : index + 1] != (number,):
            return None
        values, stored = iter(self._planes[index :: self._count]), [0] * len(self._mask)
        for column, used in enumerate(self._mask):
            for byte in _BYTES_IN_USE[used]:
                stored[column] |= next(values) << 8 * byte
        return [position and stored[position] for position in self._positions]


@lru_cache(maxsize=8)
def _positions(layout: str) -> tuple[int, list[int]]:
    """How many columns there are, the ids' included, and which is each measure's, or 0."""
    names = layout.split()
    return 1 + len(names), [0 if at is None else 1 + at for at in stored_columns(names)]


@lru_cache(maxsize=4)  # neighbours in time mostly name the same plots
def _ids(planes: bytes, count: int, used: int) -> tuple[int, ...]:
    return tuple(itertools.accumulate(_column(planes, 0, count, used)))


def _column(planes: bytes, offset: int, count: int, used: int) -> Sequence[int]:
    if used == 0x80:
        return planes[offset : offset + count]
    raw = bytearray(8 * count)
    for byte in _BYTES_IN_USE[used]:
        raw[byte::8] = planes[offset : offset + count]
        offset += count
    column = array("Q", raw)  # which makes no number until it is asked for
    if sys.byteorder == "big":
        column.byteswap()
    return column
