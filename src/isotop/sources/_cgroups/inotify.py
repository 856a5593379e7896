"""Linux's notices of changes to files. Python has no call for them."""

import ctypes
import os
import struct
from collections.abc import Iterator

MODIFY, ATTRIB, CREATE, DELETE = 0x2, 0x4, 0x100, 0x200
OVERFLOW, IS_DIRECTORY, ONCE = 0x4000, 0x4000_0000, 0x8000_0000
_HEADER = struct.Struct("iIII")


class Inotify:
    """Making one raises OSError if the user has as many as the kernel allows."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._descriptor < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    def watch(self, path: str, changes: int) -> int | None:
        """The number that its notices will carry, or None if it cannot be watched."""
        mask = ctypes.c_uint32(changes)
        number: int = self._libc.inotify_add_watch(self._descriptor, os.fsencode(path), mask)
        return number if number >= 0 else None

    def forget(self, number: int) -> None:
        self._libc.inotify_rm_watch(self._descriptor, number)

    def notices(self) -> Iterator[tuple[int, int, str]]:
        """Those since the last call: the watch's number, the change, and the name within it."""
        while True:
            try:
                data, at = os.read(self._descriptor, 16_384), 0
            except BlockingIOError:
                return
            while at < len(data):
                number, change, _, length = _HEADER.unpack_from(data, at)
                at += _HEADER.size + length
                yield number, change, os.fsdecode(data[at - length : at].rstrip(b"\0"))

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor = -1

    __del__ = close
