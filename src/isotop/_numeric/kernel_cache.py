"""Compiled kernels on disk. A file is named for all that made it, so none is ever stale."""

import contextlib
import functools
import os
import tempfile
import time
import zlib
from pathlib import Path

from isotop._base import files, places, progress
from isotop._base.errors import cause_of
from isotop._base.text import printable

_UNUSED_SECONDS = 60 * 86400
_complained = False


@functools.cache
def directory() -> Path:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen).absolute() / "isotop-kernels"
    if os.environ.get("SUDO_UID") and os.geteuid() == 0:  # sudo may have kept the user's HOME
        return Path("~root/.cache/isotop/kernels").expanduser()
    return places.user_directory("cache") / "kernels"


def load(name: str) -> bytes | None:
    """None if it is missing or damaged. Damaged machine code would crash instead of raising."""
    try:
        stored = (directory() / name).read_bytes()
    except OSError:
        return None
    return stored[4:] if stored[:4] == _checksum(name, stored[4:]) else None


def save(name: str, data: bytes) -> None:
    try:
        with files.replacing(directory() / name, durably=False) as partial:
            partial.write_bytes(_checksum(name, data) + data)
    except OSError as error:
        _complain(error)


@functools.cache
def prepare() -> bool:
    """Make room for new kernels. False, with a word to the user, if they cannot be kept."""
    try:
        directory().mkdir(0o700, parents=True, exist_ok=True)
        _remove_unused()
        with tempfile.TemporaryFile(dir=directory(), buffering=0) as probe:
            probe.write(b"0")
    except OSError as error:
        _complain(error)
        return False
    return True


def _remove_unused() -> None:
    """Each upgrade leaves the kernels that it changed behind."""
    long_ago = time.time() - _UNUSED_SECONDS
    for entry in sorted(directory().rglob("*"), reverse=True):
        with contextlib.suppress(OSError):
            status = entry.stat()
            if entry.is_dir() and status.st_mtime < long_ago:
                entry.rmdir()
            elif max(status.st_atime, status.st_mtime) < long_ago:
                entry.unlink()


def _checksum(name: str, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(name.encode())).to_bytes(4)


def _complain(error: OSError) -> None:
    global _complained
    if not _complained:
        _complained = True
        progress.say(
            f"kernels will compile at every start, as {printable(str(directory()))} cannot be"
            f" written ({cause_of(error)}); set NUMBA_CACHE_DIR to a directory that can"
        )
