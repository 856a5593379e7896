"""File operations that a kill or a power cut at any moment leaves either done or not done."""

import contextlib
import itertools
import os
import shutil
import time
from pathlib import Path


def beside(file: Path, suffix: str) -> Path:
    return file.with_name(f"{file.name}.{suffix}")


def dated(file: Path, why: str) -> Path:
    """An unused name for a copy that is kept for good."""
    stamp = time.strftime(f"{why}-%Y%m%d-%H%M%S")
    names = (beside(file, f"{stamp}-{n}" if n > 1 else stamp) for n in itertools.count(1))
    return next(name for name in names if not name.exists())


def replace(file: Path, data: bytes, keep_as: Path | None) -> None:
    """Put `data` in the file, and what it held in `keep_as`. Only the lock's holder may."""
    new, old = beside(file, "new"), beside(file, "old")
    try:
        new.unlink(missing_ok=True)
        with os.fdopen(os.open(new, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as out:
            out.write(data)
            out.flush()
            os.fsync(out.fileno())
        if keep_as and file.exists():
            old.unlink(missing_ok=True)
            _second_name(file, old)
            old.replace(keep_as)
        new.replace(file)
    finally:
        for leftover in (new, old):
            with contextlib.suppress(OSError):
                leftover.unlink()
    _sync_directory(file.parent)


def _second_name(file: Path, name: Path) -> None:
    # Renaming would leave a moment with no canyon at all.
    try:
        name.hardlink_to(file)
    except OSError:  # some file systems have no links
        shutil.copy2(file, name)


def _sync_directory(directory: Path) -> None:
    with contextlib.suppress(OSError):  # some file systems cannot
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
