"""The saved canyon and the save before it. Nothing that might hold history is overwritten."""

import os
import stat
from collections.abc import Callable
from pathlib import Path

from isotop._base import files
from isotop._base.errors import cause_of
from isotop._record.usage import State
from isotop._storage import format


class Untouchable(Exception):
    """The file may be sound but cannot be used, so it must be left as it is."""


class Shelf:
    def __init__(self, file: Path) -> None:
        self.file = file
        self._previous = files.beside(file, "previous")
        #: What is wrong with the file, as words that complete "the saved canyon ...".
        self.damage: str | None = None
        self._previous_damaged = False
        self._identity: tuple[int, int, int] | None = None

    def read(self) -> State | None:
        """The last save; None if there is none, or it is damaged. Raises Untouchable."""
        self._identity = self._identify()
        self.damage = None
        try:
            return _read(self.file)
        except ValueError as error:
            self.damage = str(error)
            return None

    def changed(self) -> bool:
        return self._identify() != self._identity

    def offer(self, state: State | None, accept: Callable[[State], object]) -> State | None:
        """`state`, unless `accept` raises ValueError, which counts as damage."""
        try:
            if state:
                accept(state)
        except ValueError:
            self.damage = "holds impossible values"
            return None
        return state

    def fall_back(self, accept: Callable[[State], object]) -> State | None:
        try:
            if state := _read(self._previous):
                accept(state)
        except (ValueError, Untouchable):
            self._previous_damaged = True
            return None
        return state

    def write(self, state: State) -> None:
        if self._previous_damaged and self._previous.exists():
            self._previous.rename(files.dated(self._previous, "damaged"))
        self._previous_damaged = False
        keep_as = files.dated(self.file, "damaged") if self.damage else self._previous
        files.replace(self.file, format.encode(state), keep_as)
        self.damage = None

    def put_aside(self) -> Path | None:
        """Make way for a new canyon. Returns the name under which the old one is kept."""
        if not self.file.exists():
            return None
        try:
            superseded = self.read() is not None
        except Untouchable:
            superseded = False
        kept = files.dated(self.file, "reset")
        if superseded:
            self._previous.unlink(missing_ok=True)
        elif self._previous.exists():
            self._previous.rename(files.beside(kept, "previous"))
        return self.file.rename(kept)

    def _identify(self) -> tuple[int, int, int] | None:
        try:
            status = self.file.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size


def _read(file: Path) -> State | None:
    try:
        # Without O_NONBLOCK, a pipe of this name would hang the start.
        with open(
            file, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)
        ) as stream:
            if not stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
                raise Untouchable(f"{file.name} is not a regular file")
            return format.decode(stream)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Untouchable(f"cannot read {file.name}: {cause_of(error)}") from error
    except format.Newer as error:
        raise Untouchable(str(error)) from error
