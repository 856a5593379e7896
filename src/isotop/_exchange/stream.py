"""An input, unpacked if need be, whose first bytes can be looked at even in a pipe."""

import bz2
import contextlib
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from isotop._base.errors import Failure, cause_of

#: A month of `atop -P ALL` by the minute, for 500 processes, is about 10 GiB.
MOST_BYTES = 32 << 30
TOO_MUCH = f"this is over {MOST_BYTES >> 30} GiB of logs; open fewer at a time"
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"\xfd7zXZ": lzma.LZMAFile,
    b"BZh": bz2.BZ2File,
}
_HEAD_BYTES = 1 << 16


class Input(NamedTuple):
    head: bytes
    #: All of it, the head too.
    stream: BinaryIO
    #: Whether damaged packing has ended the stream early.
    is_damaged: Callable[[], bool]
    #: Makes a file that can seek out of the packed one, if it is packed.
    unpacker: Callable[[Any], Any] | None


def unpacked(raw: Any, on_read: Callable[[int], None]) -> Input:
    """`on_read` hears how many bytes were taken."""
    found = _Rejoined(raw, on_read)
    unpacker = next(
        (each for sign, each in _UNPACKERS.items() if found.head.startswith(sign)), None
    )
    if unpacker:
        found = _Rejoined(unpacker(io.BufferedReader(found)), lambda count: None)
    return Input(found.head, io.BufferedReader(found, 1 << 18), lambda: found.is_damaged, unpacker)


def is_damage(error: Exception) -> bool:
    """To packed data. The system's own errors have a number."""
    is_unnumbered = isinstance(error, OSError) and error.errno is None
    return is_unnumbered or isinstance(error, EOFError | zlib.error | lzma.LZMAError)


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Failure(f"cannot read {error.filename or name}: {cause_of(error)}") from error


class _Rejoined(io.RawIOBase):
    def __init__(self, source: Any, on_read: Callable[[int], None]) -> None:
        self._source, self._on_read = source, on_read
        self._count, self._ended, self.is_damaged = 0, False, False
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
        except Exception as error:
            if not is_damage(error):
                raise
            self.is_damaged, data = True, b""
        self._count, self._ended = self._count + len(data), not data
        if self._count > MOST_BYTES:
            raise Failure(TOO_MUCH)
        self._on_read(len(data))
        return data
