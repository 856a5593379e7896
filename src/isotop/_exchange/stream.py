"""An input, unpacked if it is gzipped, whose first bytes can be looked at even in a pipe."""

import gzip
import io
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

from isotop._base.errors import Failure

#: A month of `atop -P ALL` by the minute, for 500 processes, is about 10 GiB.
MOST_BYTES = 32 << 30
TOO_MUCH = f"this is over {MOST_BYTES >> 30} GiB of logs; open fewer at a time"
_GZIP = b"\x1f\x8b"
_HEAD_BYTES = 1 << 16


class Input(NamedTuple):
    head: bytes
    #: All of it, the head too.
    stream: BinaryIO


def unpacked(raw: Any, on_read: Callable[[int], None], on_damage: Callable[[], None]) -> Input:
    """`on_read` hears how many bytes were taken. Damaged gzip data ends the stream early."""
    found = _Rejoined(raw, on_read, on_damage)
    if found.head.startswith(_GZIP):
        packed = gzip.GzipFile(fileobj=io.BufferedReader(found))
        found = _Rejoined(packed, lambda count: None, on_damage)
    return Input(found.head, io.BufferedReader(found, 1 << 18))


class _Rejoined(io.RawIOBase):
    def __init__(
        self, source: Any, on_read: Callable[[int], None], on_damage: Callable[[], None]
    ) -> None:
        self._source, self._on_read, self._on_damage = source, on_read, on_damage
        self._count, self._ended = 0, False
        self.head = b""
        while len(self.head) < _HEAD_BYTES and (more := self._take(_HEAD_BYTES)):
            self.head += more
        self._unread = self.head

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread or self._take(len(buffer))
        data, self._unread = data[: len(buffer)], data[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)

    def _take(self, count: int) -> bytes:
        try:
            data = b"" if self._ended else self._source.read1(count)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self._on_damage()
            data = b""
        self._count, self._ended = self._count + len(data), not data
        if self._count > MOST_BYTES:
            raise Failure(TOO_MUCH)
        self._on_read(len(data))
        return data
