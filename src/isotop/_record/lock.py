"""The writer's lock. The kernel releases it however its holder ends."""

import contextlib
import fcntl
import os
import time
from pathlib import Path

from isotop._base import files
from isotop._base.text import printable


class Lock:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._descriptor: int | None = None
        self._name, self._trouble, self._since = "", "", 0.0

    def acquire(self, purpose: str) -> bool:
        """False if someone else holds it. Raises OSError if it cannot be tried."""
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(self._file, os.O_RDWR | os.O_CREAT, files.private_mode(self._file))
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(descriptor)
            if isinstance(error, BlockingIOError):
                return False
            raise
        self._descriptor, self._name, self._since = descriptor, purpose, time.time()
        self._write("")
        return True

    def tell(self, trouble: str) -> None:
        """Say, for --status, why the holder cannot record. Nothing is written if that is known."""
        if trouble != self._trouble:
            self._write(trouble)

    def _write(self, trouble: str) -> None:
        assert self._descriptor is not None
        self._trouble, length = trouble, 0
        text = f"{self._name} (pid {os.getpid()})\n{trouble}".encode(errors="replace")
        with contextlib.suppress(OSError):  # on a full disk the holder stays anonymous
            length = os.pwrite(self._descriptor, text, 0)
        with contextlib.suppress(OSError):  # last, as it can be slow and others want the name
            os.ftruncate(self._descriptor, length)
            os.utime(self._descriptor, (self._since, self._since))

    def is_held(self) -> bool:
        """Not if someone has deleted the file, as anyone could then lock a new one."""
        if self._descriptor is None:
            return False
        try:
            return os.path.samestat(os.fstat(self._descriptor), self._file.stat())
        except OSError as error:
            return not isinstance(error, FileNotFoundError)

    def holder(self) -> str:
        return self._line(0)[:80] or "another isotop"

    def trouble(self) -> str:
        """Why its holder cannot record, if it cannot."""
        return self._line(1)

    def _line(self, index: int) -> str:
        with contextlib.suppress(OSError, IndexError), self._file.open(errors="replace") as file:
            return printable(file.read(1000).splitlines()[index].strip())
        return ""

    def held_since(self) -> float | None:
        """When whoever has it took it, or None if nobody has. This writes nothing."""
        try:
            with files.open_regular(self._file) as file:
                since = os.fstat(file.fileno()).st_mtime
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return since
        except (FileNotFoundError, NotADirectoryError):
            pass
        return None

    def release(self) -> None:
        # The file stays: removing it would let two processes lock different files of one name.
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
