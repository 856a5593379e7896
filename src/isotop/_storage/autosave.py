"""Keeps a view on disk: as its one writer, as a follower of that writer, or only reading."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from isotop._base.errors import Failure, cause_of
from isotop._record.location import UNKNOWN_MACHINE
from isotop._record.lock import Lock
from isotop._record.usage import State
from isotop._storage.save_file import Shelf, Untouchable

if TYPE_CHECKING:
    from isotop.views._protocol import SavedView

_RETRY_SECONDS = 30.0


class Keeper:
    """Making one takes the lock and reads the file, so both come before a run's first sample.

    `purpose` is what others are told holds the lock. Without one, nothing is ever written.
    """

    def __init__(self, file: Path, purpose: str | None = None, interval: float = 300.0) -> None:
        self.file = file
        self.role = "follower" if purpose else "reader"
        #: Who has the lock, if someone else does.
        self.holder: str | None = None
        #: Why this run is not saved, other than that it follows.
        self.trouble: str | None = None
        #: Why the file can be neither used nor replaced.
        self.refusal: str | None = None
        #: Whether there was no canyon to go on from.
        self.new = True
        self._purpose = purpose or ""
        self._interval = interval
        self._next_save = interval
        self._shelf = Shelf(file)
        self._lock = Lock(file.with_suffix(".lock"))
        self._view: SavedView | None = None
        self._recovery: str | None = None
        self._reset_at: float | None = None
        if purpose:
            self._try_lock()
        self._found = self._read()

    @property
    def may_write(self) -> bool:
        return self.role != "reader"

    def notes(self) -> tuple[str, ...]:
        """What the user should know, as phrases for the legend."""
        reason = self.refusal or self.trouble
        notes = (
            reason and f"not saved: {reason}",
            self.holder and f"following {self.holder}",
            self._recovery,
            self.file.name == UNKNOWN_MACHINE and "machine id unreadable",
        )
        return tuple(note for note in notes if note)

    def reset(self) -> Path | None:
        """Start fresh. A writer keeps the old canyon under the name returned."""
        kept = None
        if self.may_write:
            if self.holder:
                raise Failure(f"cannot reset while {self.holder} holds the lock; stop it first")
            try:
                if self.role != "writer":
                    raise OSError(self.trouble)
                kept = self._shelf.put_aside()
            except OSError as error:
                cure = f"check that {self.file.parent} is writable"
                raise Failure(f"cannot reset the canyon: {cause_of(error)}; {cure}") from error
            self._reset_at = time.time()
        self._found = self.refusal = self._shelf.damage = None
        return kept

    def restore(self, accept: Callable[[State], object]) -> State | None:
        """The newest save for which `accept` raises no ValueError."""
        state, self._found = self._shelf.offer(self._found, accept), None
        if damage := self._shelf.damage:
            state = self._shelf.fall_back(accept)
            outcome = "previous save used" if state else "fresh start"
            self._recovery = f"{outcome}: the saved canyon {damage}"
        self.new = state is None
        return state

    def adopt(self, view: "SavedView") -> None:
        """Load the view, and keep it from now on."""
        self._view = view
        self._stand_back_if_refused()
        view.attach(None if self.refusal else self.file, self.role)
        state = self.restore(view.load)
        if state and self.role == "writer":
            view.saved(state)
        if self._reset_at:
            view.mark_reset(self._reset_at)

    def settle(self) -> None:
        """Save at once if the file is missing or damaged, so that others find a sound one."""
        if self.new or self._shelf.damage:
            self._save(0.0)

    def tend(self, elapsed: float) -> None:
        """Save when it is time; or follow the writer, and take over if it has ended."""
        self._renew_lock()
        if self.role == "follower":
            if self._follow():
                self._save(elapsed)
        elif elapsed >= self._next_save:
            self._save(elapsed)

    def close(self) -> None:
        try:
            self._renew_lock()
            if self.role == "follower":
                self._follow()
            self._save(0.0)
        finally:
            self._lock.release()
            self.role = "reader"

    def _try_lock(self) -> None:
        self.holder = self.trouble = None
        try:
            if self._lock.acquire(self._purpose):
                self.role = "writer"
            else:
                self.holder = self._lock.holder()
        except OSError as error:
            self.trouble = f"cannot write to {self.file.parent}: {cause_of(error)}"

    def _renew_lock(self) -> None:
        """A writer whose lock file is deleted takes a new one, or follows whoever was quicker."""
        if self.role != "writer" or self._lock.is_held():
            return
        self._lock.release()
        self.role = "follower"
        self._try_lock()
        if self._view and self.role == "follower":
            self._view.attach(self.file, self.role)

    def _read(self) -> State | None:
        try:
            return self._shelf.read()
        except Untouchable as error:
            self.refusal = str(error)
            return None

    def _stand_back_if_refused(self) -> None:
        if self.refusal:
            self._lock.release()
            self.role, self.holder = "reader", None

    def _follow(self) -> bool:
        """Returns whether this is the writer now."""
        view = self._view
        if view is None:
            return False
        # The lock comes first: once it is held, what is read is the old writer's last word.
        self._try_lock()
        if self.role == "writer" or self._shelf.changed():
            state = self._shelf.offer(self._read(), lambda state: view.load(state, catch_up=True))
            self._stand_back_if_refused()
            if self.role != "follower":
                view.attach(self.file, self.role)
            if state and self.role == "writer":
                view.saved(state)
        return self.role == "writer"

    def _save(self, elapsed: float) -> None:
        if self.role != "writer" or self._view is None:
            return
        state = self._view.dump()
        try:
            self._shelf.write(state)
        except (OSError, ValueError) as error:
            self.trouble = cause_of(error)
            self._next_save = elapsed + min(self._interval, _RETRY_SECONDS)
        else:
            self.trouble = None
            self._next_save = elapsed + self._interval
            self._view.saved(state)
