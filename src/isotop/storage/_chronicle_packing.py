"""Values as the chronicle stores them.

SQLite checks the shape of its pages but not what they hold, so values carry checksums.
"""

import zlib
from typing import Any

import numpy as np

from isotop._arrays import Array
from isotop.storage._chronicle_file import Damaged
from isotop.storage._chronicle_periods import COLUMNS

_ROW_BYTES = 8 * (1 + len(COLUMNS))


def pack_rows(ids: Array, table: Array) -> bytes:
    """Rows in id order, turned into planes of bytes. Most planes are all zero and are left out."""
    order = ids.argsort()
    rows = np.column_stack([np.diff(ids[order], prepend=0), table[order]])
    planes = np.ascontiguousarray(rows, "<i8").view(np.uint8).reshape(-1, _ROW_BYTES).T
    used = planes.any(axis=1)
    return wrapped(np.packbits(used).tobytes() + zlib.compress(planes[used].tobytes()))


def unpack_rows(packed: bytes) -> tuple[Array, Array]:
    body = unwrapped(packed)
    used = np.unpackbits(np.frombuffer(body, np.uint8, _ROW_BYTES // 8)).nonzero()[0]
    planes = np.frombuffer(zlib.decompress(body[_ROW_BYTES // 8 :]), np.uint8)
    count = len(planes) // max(len(used), 1)
    raw = np.zeros((count, _ROW_BYTES), np.uint8)
    raw.T[used] = planes.reshape(len(used), count)
    rows = raw.view("<i8")
    return rows[:, 0].cumsum(), rows[:, 1:]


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
