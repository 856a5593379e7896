"""File operations that a kill or a power cut at any moment leaves either done or not done."""

import contextlib
import errno
import fcntl
import itertools
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from isotop._base import directories


def private_mode(file: Path) -> int:
    """For a file of the record: its owner's alone, but the machine-wide one is its group's too."""
    return 0o640 if file.parent == directories.system_directory("data") else 0o600


def beside(file: Path, suffix: str) -> Path:
    return file.with_name(f"{file.name}.{suffix}")


def dated(file: Path, why: str) -> Path:
    """An unused name for a copy that is kept for good."""
    stamp = time.strftime(f"{why}-%Y%m%d-%H%M%S")
    names = (beside(file, f"{stamp}-{n}" if n > 1 else stamp) for n in itertools.count(1))
    return next(name for name in names if not name.exists())


def identity(file: Path) -> tuple[int, int, int] | None:
    """A value that changes when the file is written or replaced. None if it is missing."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def open_regular(file: Path) -> BinaryIO:
    """Open to read. Raises OSError for a pipe, which would otherwise hang."""
    stream = open(file, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
        stream.close()
        raise OSError("it is not a regular file")
    return stream


def replace(file: Path, data: bytes, keep_as: Path | None = None) -> None:
    """Put `data` in the file, and what it held in `keep_as`.

    If two processes try at once, the first may fail, but the file is always whole.
    """
    new = beside(file, f"new-{os.getpid()}")
    try:
        for abandoned in file.parent.glob(f"{file.name}.new*"):
            abandoned.unlink(missing_ok=True)
        descriptor = os.open(new, os.O_WRONLY | os.O_CREAT | os.O_EXCL, private_mode(file))
        with os.fdopen(descriptor, "wb") as out:
            out.write(data)
        put_in_place(new, file, keep_as)
    finally:
        with contextlib.suppress(OSError):
            new.unlink()


def put_in_place(new: Path, file: Path, keep_as: Path | None = None) -> None:
    """Move `new` over the file once it is on the disk, and keep what the file held in `keep_as`."""
    with new.open("rb") as stream:
        sync(stream.fileno())
    old = beside(file, "old")
    try:
        if keep_as and file.exists():
            old.unlink(missing_ok=True)
            _second_name(file, old)
            old.replace(keep_as)
        new.replace(file)
    finally:
        with contextlib.suppress(OSError):
            old.unlink()
    _sync_directory(file.parent)


@contextlib.contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Yields a hidden file to write. It takes the file's place only if the block ends well.

    A link is followed and permissions are kept, as when a file is written in place.
    """
    if file.is_dir():
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if file.exists() and not file.is_file():  # a pipe or a device has nothing to lose
        yield file
        return
    file = Path(os.path.realpath(file))
    if file.exists() and not os.access(file, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    partial = file.with_name(f".isotop-{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as created:
            with contextlib.suppress(OSError):  # the file may be new, another user's, or on FAT
                old = file.stat()
                os.fchmod(created.fileno(), stat.S_IMODE(old.st_mode))
                os.fchown(created.fileno(), old.st_uid, old.st_gid)
            yield partial
            sync(created.fileno())  # some file systems report a full disk only now
        partial.replace(file)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def sync(descriptor: int) -> None:
    """Wait until it is on the disk. On macOS, fsync leaves it in the drive's cache."""
    if command := getattr(fcntl, "F_FULLFSYNC", None):
        with contextlib.suppress(OSError):  # network file systems refuse it
            fcntl.fcntl(descriptor, command)
            return
    os.fsync(descriptor)


def _second_name(file: Path, name: Path) -> None:
    # Renaming would leave a moment at which the file does not exist.
    try:
        name.hardlink_to(file)
    except OSError:  # some file systems have no links
        name.touch(private_mode(name))
        name.write_bytes(file.read_bytes())


def _sync_directory(directory: Path) -> None:
    with contextlib.suppress(OSError):  # some file systems cannot
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)
