"""The tip of the tail: its newest additions, kept in shared memory until the next save.

A file that grows every few seconds costs a journal commit each time, which dwarfs the rest.
The tip outlives a kill, but not a restart. It lies outside the data directory, so it is
enciphered with a hash of the tail, whose run ids are random: without the tail it tells nothing.
"""

import contextlib
import hashlib
import os
import struct
import zlib
from pathlib import Path

from isotop._base import files

#: Not $XDG_RUNTIME_DIR, which a reader started by cron or ssh may not share with the writer.
MEMORY = Path("/dev/shm")
#: The length of the tail that it follows, a check of that tail, and the tail's path and inode.
_PREFACE = struct.Struct("<Q8s512sQ")
#: Version 1 had only the length and a CRC-32, and was not enciphered.
_OLD_PREFACE = struct.Struct("<QI")
_BLOCK = 1024


class Tip:
    """Making one raises OSError, also if someone else has taken the name."""

    def __init__(self, tail: Path, length: int, digest: bytes) -> None:
        self._key, self._written = digest, 0
        how = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        self._descriptor = os.open(path_for(tail), how, files.private_mode(tail))
        try:
            place = os.fsencode(tail.absolute()), tail.stat().st_ino
            preface = _PREFACE.pack(length, _check_of(digest), *place)
            files.write_all(self._descriptor, preface)
        except OSError:
            self.close()
            raise

    def add(self, data: bytes) -> bool:
        """False if someone has deleted the tip."""
        files.write_all(self._descriptor, _ciphered(data, self._key, self._written))
        self._written += len(data)
        return os.fstat(self._descriptor).st_nlink > 0

    def close(self) -> None:
        os.close(self._descriptor)


def path_for(tail: Path) -> Path:
    """The same by any path to the directory, and another for a copy of it. Raises OSError."""
    folder = tail.parent.stat()
    return MEMORY / f"isotop-{folder.st_dev:x}-{folder.st_ino:x}-{tail.name}"


def remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def remove_orphans() -> None:
    """The user's tips whose tails are gone, as when a directory is erased after a kill."""
    for path in MEMORY.glob("isotop-*.tail"):
        with contextlib.suppress(OSError, struct.error), files.open_regular(path) as stream:
            tail = _PREFACE.unpack(stream.read(_PREFACE.size))[2].rstrip(b"\0")
            is_path = tail.startswith(b"/") and tail.endswith(b".tail")
            if is_path and path.stat().st_uid == os.geteuid() and not os.path.lexists(tail):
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
    """The tail with its tip, if that follows it."""
    with contextlib.suppress(struct.error):
        length, checksum = _OLD_PREFACE.unpack_from(tip)
        followed = saved[:length]
        if 0 < length <= len(saved) and zlib.crc32(followed) == checksum:
            return followed + tip[_OLD_PREFACE.size :]
        digest = hashlib.sha256(followed).digest()
        if _PREFACE.unpack_from(tip)[1] == _check_of(digest):
            return followed + _ciphered(tip[_PREFACE.size :], digest, 0)
    return saved


def is_for(tip: bytes, length: int, inode: int) -> bool:
    """If so, and it does not follow the tail, then one of the two is damaged."""
    return len(tip) > _PREFACE.size and _PREFACE.unpack_from(tip)[::3] == (length, inode)


def _check_of(digest: bytes) -> bytes:
    return hashlib.sha256(digest).digest()[:8]


def _ciphered(data: bytes, key: bytes, offset: int) -> bytes:
    """Enciphers or deciphers bytes that lie `offset` into the tip."""
    blocks = range(offset // _BLOCK, (offset + len(data)) // _BLOCK + 1)
    stream = b"".join(hashlib.shake_128(key + n.to_bytes(8)).digest(_BLOCK) for n in blocks)
    mask = stream[offset % _BLOCK :][: len(data)]
    return (int.from_bytes(data) ^ int.from_bytes(mask)).to_bytes(len(data))
