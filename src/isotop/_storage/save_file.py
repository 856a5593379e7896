"""The saved land and the save before it. Nothing that might hold history is overwritten."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from isotop._base import files
from isotop._base.errors import Newer, cause_of
from isotop._record import land_bytes
from isotop._record.land_bytes import StoredArray
from isotop._record.usage import State


class SaveFile:
    def __init__(self, file: Path) -> None:
        self.file = file
        #: What is wrong with the file, as words that complete "the saved canyon ...".
        self.damage: str | None = None
        #: Why it may be sound but cannot be used, so that it must be left as it is.
        self.refusal: str | None = None
        self._previous = files.beside(file, "previous")
        self._previous_damaged = False
        self._identity: tuple[int, int, int] | None = None

    def restore(self, accept: Callable[[State], object]) -> State | None:
        """The newest save for which `accept` raises no ValueError."""
        self._identity = files.identity(self.file)
        self.damage = self.refusal = None
        try:
            return _read(self.file, accept)
        except (Newer, OSError) as error:
            unread = f"cannot read {self.file.name}: {cause_of(error)}"
            self.refusal = str(error) if isinstance(error, Newer) else unread
            return None
        except ValueError as error:
            self.damage = str(error)
        try:
            return _read(self._previous, accept)
        except (Newer, OSError, ValueError):
            self._previous_damaged = True
            return None

    def changed(self) -> bool:
        """Whether someone else has written or removed it since it was read or written here."""
        return files.identity(self.file) != self._identity

    def write(self, state: State) -> None:
        if self._previous_damaged and self._previous.exists():
            self._previous.rename(files.dated(self._previous, "damaged"))
        self._previous_damaged = False
        keep_as = files.dated(self.file, "damaged") if self.damage else self._previous
        files.replace(self.file, encode(state), keep_as)
        self.damage, self._identity = None, files.identity(self.file)

    def write_copy(self, state: State, why: str) -> Path:
        copy = files.dated(self.file, why)
        files.replace(copy, encode(state))
        return copy


def encode(state: State) -> bytes:
    blocks = {}
    for name, array in state.arrays.items():
        stored = array.astype(array.dtype.newbyteorder("<"), copy=False)
        blocks[name] = StoredArray(stored.dtype.str, stored.shape, stored.tobytes())
    return land_bytes.encode(state.facts, blocks)


def decode(file: BinaryIO) -> State:
    """Raises Newer, or ValueError with words that complete "the saved canyon ..."."""
    facts, blocks = land_bytes.decode(file, lambda name: not name.startswith("history"))
    arrays = {}
    for name, (code, shape, data) in blocks.items():
        stored = np.frombuffer(data, code).reshape(shape)
        arrays[name] = stored.astype(stored.dtype.newbyteorder("="))
    return State(facts, arrays)


def _read(file: Path, accept: Callable[[State], object]) -> State | None:
    try:
        with files.open_regular(file) as stream:
            state = decode(stream)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        accept(state)
    except ValueError as error:
        raise ValueError("holds impossible values") from error
    return state
