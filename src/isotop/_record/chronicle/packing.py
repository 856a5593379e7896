"""Values as the chronicle stores them.

SQLite checks the shape of its pages but not what they hold, so values carry checksums.
"""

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
from isotop._record.measures import LARGEST, MEASURES, Row

_BYTES_IN_USE = [[byte for byte in range(8) if used & 0x80 >> byte] for used in range(256)]


def pack_rows(rows: Mapping[int, Row]) -> bytes:
    """Rows in id order, as columns cut into planes of bytes. Planes of zeros are left out."""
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
    return wrapped(bytes(mask) + zlib.compress(b"".join(planes)))


class Columns(Sequence[Sequence[int]]):
    """A column for each measure. Most readers want few, so each is unpacked when asked for."""

    def __init__(self, packed: bytes, width: int) -> None:
        """`width` is how many measures the rows were packed with."""
        self._mask, self._planes, self._count = mask, planes, count = _opened(packed, width)
        self.ids = _ids(planes[: count * mask[0].bit_count()], count, mask[0])

    def __len__(self) -> int:
        return len(MEASURES)

    def __getitem__(self, measure: Any) -> Any:
        mask, place = self._mask, 1 + range(len(MEASURES))[measure]
        if place >= len(mask) or not mask[place]:
            return bytes(self._count)
        offset = self._count * int.from_bytes(mask[:place]).bit_count()
        return _column(self._planes, offset, self._count, mask[place])


def unpack_row(packed: bytes, width: int, number: int) -> Row | None:
    """The row with this id, several times as quickly as with all the others."""
    mask, planes, count = _opened(packed, width)
    ids = _ids(planes[: count * mask[0].bit_count()], count, mask[0])
    index = bisect.bisect_left(ids, number)
    if ids[index : index + 1] != (number,):
        return None
    values = iter(planes[index::count])
    row = [0] * (1 + len(MEASURES))
    for column, used in enumerate(mask[: len(row)]):
        for byte in _BYTES_IN_USE[used]:
            row[column] |= next(values) << 8 * byte
    return row[1:]


def _opened(packed: bytes, width: int) -> tuple[bytes, bytes, int]:
    """Which planes each column has, the planes, and the number of rows."""
    body = unwrapped(packed)
    mask, planes = body[: 1 + width], inflated(body[1 + width :])
    return mask, planes, len(planes) // max(int.from_bytes(mask).bit_count(), 1)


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


def summed(wall: float, *rest: Any) -> tuple[Any, ...]:
    values = (float(wall), *rest)
    return (*values, zlib.crc32(ascii(values).encode()))


def checked(row: tuple[Any, ...]) -> tuple[Any, ...]:
    if summed(*row[:-1]) != row:
        raise ValueError("a row fails its checksum")
    return row[:-1]


def wrapped(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4) + body


def unwrapped(packed: bytes) -> bytes:
    body = packed[4:]
    if zlib.crc32(body).to_bytes(4) != packed[:4]:
        raise ValueError("a value fails its checksum")
    return body
