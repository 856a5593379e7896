"""Keeps the record: as its one writer, as a follower ready to take over, or only in memory."""

import contextlib
import math
from enum import StrEnum

from isotop._base.errors import Failure, Newer, cause_of
from isotop._record import events, tail
from isotop._record.chronicle.store import Chronicle
from isotop._record.events import Event
from isotop._record.gaps import CLOCK_CHANGE, RESET, after, joined_to
from isotop._record.location import UNKNOWN_MACHINE, Files
from isotop._record.lock import Lock
from isotop._record.recent_samples import RecentSamples
from isotop._record.usage import Estimate, Moment, Usage
from isotop._record.write_buffer import WriteBuffer

#: Others see a sample at most about this much later.
TAIL_SECONDS = 2.5
#: The tail keeps pages safe, so they are filed many at a time, which writes far less.
PERIODS_A_COMMIT = 20
_RETRY_SECONDS = 30.0


class Role(StrEnum):
    READER = "reader"
    FOLLOWER = "follower"
    WRITER = "writer"


class Recorder:
    """Making one takes the lock, so it comes before a run's first sample.

    `purpose` is what others are told holds the lock. Without one, nothing is ever written.
    """

    def __init__(
        self, files: Files | None, purpose: str | None = None, save_seconds: float = 300.0
    ) -> None:
        self.files = files
        self.chronicle = Chronicle(files)
        self.role = Role.FOLLOWER if files and purpose else Role.READER
        self.save_seconds = save_seconds
        #: Who has the lock, if someone else does.
        self.holder: str | None = None
        #: Why this run is not saved, other than that it follows.
        self.trouble: str | None = None
        #: The last sample in the record that this one adds to.
        self.last: Moment | None = None
        self._purpose = purpose or ""
        self._lock = Lock(files.lock) if files else None
        self._recent = RecentSamples()
        self._tail: tail.Tail | None = None
        self._events: list[Event] = []
        self._clock_was_set = False
        self._now = 0.0
        self._next_update = self._next_save = self._next_commit = -math.inf
        if self.role == Role.FOLLOWER:
            self._try_to_lead()

    def notes(self) -> tuple[str, ...]:
        """What the user should know, as phrases for the legend."""
        notes = (
            self.trouble and f"not saved: {self.trouble}",
            self.holder and f"following {self.holder}",
            self.files and self.files.land.name == UNKNOWN_MACHINE and "machine id unreadable",
        )
        return tuple(note for note in notes if note)

    def note(self, usage: Usage) -> Usage:
        """Returns the sample as it joins the record, with any gap before it."""
        if self.holder:
            self._recent.add(usage)
            return usage
        usage = joined_to(self.last, after(self.last, usage))
        self.chronicle.buffer.note(usage, self._events)
        self.last, self._events = usage.end, []
        self._clock_was_set |= any(gap.reason == CLOCK_CHANGE for gap in usage.gaps)
        return usage

    def note_reset(self, wall: float) -> None:
        self._events.append(Event(wall, wall, RESET))

    def note_estimate(self, wall: float, estimate: Estimate, kind: str = events.ESTIMATE) -> None:
        self._events.append(events.of_estimate(wall, estimate, kind))

    def must_lead(self, to: str) -> None:
        if self.holder:
            raise Failure(f"cannot {to} while {self.holder} holds the lock; stop it first")
        if self.role != Role.WRITER:
            raise Failure(f"cannot {to}: {self.trouble}")

    @property
    def next_write(self) -> float:
        """When a writer's `tick` next shows others what it has noted."""
        return min(self._next_update, self._next_save)

    def tick(self, elapsed: float) -> bool:
        """Do what is due. Returns whether the record has changed hands, or been replaced."""
        self._now = elapsed
        if self.keep_the_lead():
            return True
        buffer = self.chronicle.buffer
        if self._clock_was_set:  # at once, so that nobody reads times that are known to be wrong
            self.commit()
        elif len(buffer.periods) > PERIODS_A_COMMIT and elapsed >= self._next_commit:
            self._file()
        elif self.role == Role.WRITER and elapsed >= self.next_write:
            self._update_tail()
        return False

    def keep_the_lead(self) -> bool:
        """Take over from a writer that has ended, or start afresh on files that were replaced."""
        if self.role == Role.WRITER and self._lock:
            if not self._lock.is_held():
                self._stand_back(Role.FOLLOWER)
            elif self._tail and not self._tail.is_intact():
                self._lead()
                return True
        return self.role == Role.FOLLOWER and self._try_to_lead()

    def commit(self, bookmark: bool = False) -> None:
        """File everything so far. `bookmark` says that a land is about to be saved here."""
        buffer, self._clock_was_set = self.chronicle.buffer, False
        buffer.close_period()
        if bookmark and buffer.periods:
            buffer.periods[-1].bookmarked = True
        self._file(bookmark and not buffer.periods)

    def close(self) -> None:
        try:
            self.keep_the_lead()
            self.commit()
            if self.files and self.role == Role.WRITER and not self.chronicle.buffer.periods:
                with contextlib.suppress(OSError):
                    self.files.tail.unlink()
        finally:
            self._stand_back(Role.READER)

    def _file(self, bookmark_the_end: bool = False) -> None:
        chronicle = self.chronicle
        if not chronicle.owned:
            return
        cursor = None
        if bookmark_the_end:
            cursor = chronicle.read(lambda txn: txn.head and (txn.head.last, txn.serial))
        filed = chronicle.file(chronicle.buffer.closed, cursor)
        self._next_commit = -math.inf if filed else self._now + _RETRY_SECONDS
        if self.files:
            self._update_tail(durably=True)

    def _update_tail(self, durably: bool = False) -> None:
        assert self.files
        periods = self.chronicle.buffer.periods
        durably |= self._now >= self._next_save
        self._next_update = self._now + TAIL_SECONDS
        if durably:
            self._next_save = self._now + self.save_seconds
        try:
            if self._tail and self._tail.follows(periods):
                self._tail.update(periods, durably)
            else:
                self._drop_tail()
                self._tail = tail.Tail(self.files.tail, periods)
            self.trouble = None
        except OSError as error:
            self._drop_tail()
            self.trouble = cause_of(error)
            self._next_update = self._now + _RETRY_SECONDS

    def _drop_tail(self) -> None:
        if self._tail:
            self._tail.close()
        self._tail = None

    def _try_to_lead(self) -> bool:
        assert self._lock
        assert self.files
        self.holder = self.trouble = None
        try:
            if self._lock.acquire(self._purpose):
                self._lead()
                return True
        except OSError as error:
            self.trouble = f"cannot write to {self.files.land.parent}: {cause_of(error)}"
            self._replay_recent()
            return False
        self.holder = self._lock.holder()
        if self.last:
            self.chronicle.buffer, self.last = WriteBuffer(), None
        return False

    def _lead(self) -> None:
        """With the lock held, what is on disk is the old writer's last word."""
        assert self.files
        chronicle, buffer = self.chronicle, self.chronicle.buffer
        self._drop_tail()
        try:
            chronicle.left_in_land()
            left = tail.read(self.files.tail)
        except (Newer, OSError) as error:
            self._stand_back(Role.READER)
            self.trouble = cause_of(error)
            return
        self.role, chronicle.owned = Role.WRITER, True
        held = {(period.run, period.number) for period in buffer.periods}
        buffer.periods[:0] = [period for period in left if (period.run, period.number) not in held]
        self.last = chronicle.read(lambda txn: txn.head and txn.head.last)
        self._replay_recent()
        self.commit()
        self._next_update = -math.inf  # so that a run's first sample shows at once

    def _replay_recent(self) -> None:
        recent, self._recent = self._recent, RecentSamples()
        for usage in recent.after(self.last):
            self.note(usage)

    def _stand_back(self, role: Role) -> None:
        self._drop_tail()
        if self._lock:
            self._lock.release()
        self.role, self.chronicle.owned = role, self.files is None
