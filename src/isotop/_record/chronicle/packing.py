"""Values as the chronicle stores them.

SQLite checks the shape of its pages but not what they hold, so values carry checksums.
"""

import itertools
import zlib
from functools import lru_cache
from typing import Any

import numpy as np

from isotop._numeric.arrays import Array
from isotop._record.chronicle.file import Damaged
from isotop._record.chronicle.periods import COLUMNS

_ROW_BYTES = 8 * (1 + len(COLUMNS))


def pack_rows(ids: Array, table: Array) -> bytes:
    """Rows in id order, turned into planes of bytes. Most planes are all zero and are left out."""
    order = ids.argsort()
    rows = np.column_stack([np.diff(ids[order], prepend=0), table[order]])
    planes = np.ascontiguousarray(rows, "<i8").view(np.uint8).reshape(-1, _ROW_BYTES).T
    used = planes.any(axis=1)
    return wrapped(np.packbits(used).tobytes() + zlib.compress(planes[used].tobytes()))


def unpack_rows(*periods: bytes) -> tuple[Array, Array]:
    """The ids and rows of each in turn. Many at once are much quicker than one at a time."""
    parts = [_planes(packed) for packed in periods]
    counts = [planes.shape[1] for _, planes in parts]
    starts = [0, *itertools.accumulate(counts)]
    raw = np.zeros((starts[-1], _ROW_BYTES), np.uint8)
    for (used, planes), start, count in zip(parts, starts, counts, strict=False):
        raw[start : start + count].T[used] = planes
    rows = raw.view("<i8")
    ids = np.concatenate(([0], rows[:, 0].cumsum()))
    return ids[1:] - ids[starts[:-1]].repeat(counts), rows[:, 1:]


def _planes(packed: bytes) -> tuple[Array, Array]:
    body = unwrapped(packed)
    used = _set_bits(body[: _ROW_BYTES // 8])
    planes = np.frombuffer(zlib.decompress(body[_ROW_BYTES // 8 :]), np.uint8)
    return used, planes.reshape(len(used), len(planes) // max(len(used), 1))


@lru_cache(maxsize=64)
def _set_bits(mask: bytes) -> Array:
    return np.flatnonzero(np.unpackbits(np.frombuffer(mask, np.uint8)))


def summed(wall: float, *rest: Any) -> tuple[Any, ...]:
    values = (float(wall), *rest)
    return (*values, zlib.crc32(ascii(values).encode()))


def checked(row: tuple[Any, ...]) -> tuple[Any, ...]:
    if summed(*row[:-1]) != row:
        raise Damaged
    return row[:-1]


def wrapped(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4) + body


def unwrapped(packed: bytes) -> bytes:
    body = packed[4:]
    if zlib.crc32(body).to_bytes(4) != packed[:4]:
        raise Damaged
    return body
