"""The tip of the tail: its newest additions, kept in shared memory until the next save.

A file that grows every few seconds costs a journal commit each time, which dwarfs the rest.
The tip outlives a kill, but not a restart. It begins with the length and CRC-32 of what it follows.
"""

import contextlib
import os
import struct
import zlib
from pathlib import Path

from isotop._base import files

#: Not $XDG_RUNTIME_DIR, which a reader started by cron or ssh may not share with the writer.
MEMORY = Path("/dev/shm")
_FOLLOWS = struct.Struct("<QI")


def path_for(tail: Path) -> Path:
    """The same by any path to the directory, and another for a copy of it. Raises OSError."""
    folder = tail.parent.stat()
    return MEMORY / f"isotop-{folder.st_dev:x}-{folder.st_ino:x}-{tail.name}"


def create(path: Path, length: int, checksum: int) -> int:
    """A descriptor to add to. Raises OSError, also if someone else has taken the name."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        files.write_all(descriptor, _FOLLOWS.pack(length, checksum))
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def read(tail: Path, most: int) -> bytes:
    """Anyone can make a file there, so only one of the tail's own owner counts."""
    with contextlib.suppress(OSError):
        path = path_for(tail)
        with files.open_regular(path) as stream:
            status = os.fstat(stream.fileno())
            if status.st_uid == tail.stat().st_uid:
                return stream.read(min(status.st_size, most))
    return b""


def joined(saved: bytes, tip: bytes) -> bytes:
    if len(tip) < _FOLLOWS.size:
        return saved
    length, checksum = _FOLLOWS.unpack_from(tip)
    follows = 0 < length <= len(saved) and zlib.crc32(saved[:length]) == checksum
    return saved[:length] + tip[_FOLLOWS.size :] if follows else saved
