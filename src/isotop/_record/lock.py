"""The writer's lock. The kernel releases it however its holder ends."""

import contextlib
import fcntl
import os
from pathlib import Path

from isotop._base import files
from isotop._base.text import printable


class Lock:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._descriptor: int | None = None

    def acquire(self, purpose: str) -> bool:
        """False if someone else holds it. Raises OSError if it cannot be tried."""
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(self._file, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(descriptor)
            if isinstance(error, BlockingIOError):
                return False
            raise
        self._descriptor = descriptor
        length = 0
        with contextlib.suppress(OSError):  # on a full disk the holder stays anonymous
            length = os.write(descriptor, f"{purpose} (pid {os.getpid()})\n".encode())
        with contextlib.suppress(OSError):  # last, as it can be slow and others want the name
            os.ftruncate(descriptor, length)
        return True

    def is_held(self) -> bool:
        """Not if someone has deleted the file, as anyone could then lock a new one."""
        if self._descriptor is None:
            return False
        try:
            return os.path.samestat(os.fstat(self._descriptor), self._file.stat())
        except OSError as error:
            return not isinstance(error, FileNotFoundError)

    def holder(self) -> str:
        text = ""
        with contextlib.suppress(OSError), self._file.open(errors="replace") as file:
            text = file.readline(80).strip()
        return printable(text or "another isotop")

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
