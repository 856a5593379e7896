"""numba's cache of compiled kernels, guarded against its three failings.

Left alone, it runs a stale kernel after a callee or constant in another file has changed, crashes
on a damaged file, and raises when nowhere is writable. So each compiled kernel has a folder that
is named for its fingerprint and holds a checksum, and a failed write is only a warning.
"""

import contextlib
import functools
import os
import tempfile
import threading
import time
import zlib
from pathlib import Path
from typing import Any

import numba
from numba.core.runtime import rtsys

from isotop._base import directories, progress
from isotop._base.errors import cause_of
from isotop._base.text import printable
from isotop._numeric import fingerprint

_UNUSED_SECONDS = 60 * 86400
_NUMBA_FILES = "*.nb[ic]"
_lock = threading.RLock()
_complained = False


@functools.cache
def directory() -> Path:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen).absolute() / "isotop-kernels"
    if os.environ.get("SUDO_UID") and os.geteuid() == 0:  # sudo may have kept the user's HOME
        return Path("~root/.cache/isotop/kernels").expanduser()
    return directories.user_directory("cache") / "kernels"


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


def attach(kernel: Any) -> None:
    """Like `cache=True`, but put off until the kernel is called, when its callees all exist."""
    load_or_compile = kernel.compile

    def guarded(signature: Any) -> Any:
        folder = directory() / f"{kernel.__name__}-{fingerprint.of_kernel(kernel, signature)}"
        with _lock:
            try:
                if _is_intact(folder):
                    _cache_in(folder, kernel)
                elif prepare():
                    _make_empty(folder)
                    _cache_in(folder, kernel)
                load_or_compile(signature)
                if kernel.stats.cache_misses[signature] and prepare():
                    (folder / "checksum").write_text(_checksum(folder))
            except OSError as error:
                _complain(error)
            return load_or_compile(signature)  # at once, if only the saving failed

    kernel.compile = guarded


def _cache_in(folder: Path, kernel: Any) -> None:
    usual = numba.config.CACHE_LOCATOR_CLASSES
    Locator.folder, numba.config.CACHE_LOCATOR_CLASSES = folder, f"{__name__}.Locator"
    try:
        kernel.enable_caching()
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = usual
    kernel._cache.load_overload = functools.partial(_load, kernel._cache)


def _load(cache: Any, signature: Any, context: Any) -> Any:
    """numba would first import all of its compiler, where machine code needs only its allocator."""
    rtsys.initialize(context)
    return cache._load_overload(signature, context)


class Locator:
    """Tells numba where to cache. Its own locators would not let checkouts share a kernel."""

    folder: Path

    @classmethod
    def from_function(cls, function: object, file: str) -> "Locator":
        return cls()

    def get_cache_path(self) -> str:
        return str(self.folder)

    def get_source_stamp(self) -> str:
        return ""  # the folder is named for the source, and exists

    get_disambiguator = ensure_cache_path = get_source_stamp


def _is_intact(folder: Path) -> bool:
    try:
        return (folder / "checksum").read_bytes() == _checksum(folder).encode()
    except OSError:
        return False


def _checksum(folder: Path) -> str:
    return str([zlib.crc32(file.read_bytes()) for file in sorted(folder.glob(_NUMBA_FILES))])


def _make_empty(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for file in folder.glob(_NUMBA_FILES):
        file.unlink(missing_ok=True)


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


def _complain(error: OSError) -> None:
    global _complained
    if not _complained:
        _complained = True
        progress.say(
            f"kernels will compile at every start, as {printable(str(directory()))} cannot be"
            f" written ({cause_of(error)}); set NUMBA_CACHE_DIR to a directory that can"
        )
