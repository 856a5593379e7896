"""Keeps the record: as its one writer, as a follower ready to take over, or only in memory."""

import contextlib
import math
from enum import StrEnum

from isotop._base.errors import Failure, Newer, Unreadable, cause_of
from isotop._record import events, plausibility, tail, tail_reading, tail_tip
from isotop._record.chronicle.store import Chronicle
from isotop._record.chronicle.tables import LastSample
from isotop._record.events import DAMAGE, LOST_PERIODS, Event
from isotop._record.gaps import CLOCK_CHANGE, RESET, after, joined_to, with_missed_kills
from isotop._record.location import UNKNOWN_MACHINE, Files
from isotop._record.lock import Lock
from isotop._record.periods import MINUTE
from isotop._record.recent_samples import RecentSamples
from isotop._record.usage import Estimate, Moment, Usage
from isotop._record.write_buffer import MOST_PENDING

#: Others see a sample at most about this much later.
TAIL_SECONDS = 2.5
#: The tail keeps periods safe, so they are filed many at a time, which writes far less.
PERIODS_A_COMMIT = 20
_RETRY_TAIL_SECONDS, _RETRY_COMMIT_SECONDS = 5.0, 30.0
#: How long a locked chronicle is waited for: between two samples, and at a run's start or end.
_BRIEF_SECONDS, _PATIENT_SECONDS = 0.2, 2.0


class Role(StrEnum):
    READER = "reader"
    FOLLOWER = "follower"
    WRITER = "writer"


class Recorder:
    """Making one takes the lock, so it comes before a run's first sample.

    `purpose` is what others are told holds the lock. Without one, nothing is ever written.
    `level` is that of the shortest periods.
    """

    def __init__(
        self,
        files: Files | None,
        purpose: str | None = None,
        save_seconds: float = 300.0,
        level: int = MINUTE,
    ) -> None:
        self.files = files
        self.chronicle = Chronicle(files, level)
        self.role = Role.FOLLOWER if files and purpose else Role.READER
        self.save_seconds = save_seconds
        #: Who has the lock, if someone else does.
        self.holder: str | None = None
        #: Why this run is not saved, other than that it follows.
        self.trouble: str | None = None
        #: The last sample in the record that this one adds to.
        self.last: Moment | None = None
        #: The record's last sample, until this run has added to it.
        self._left_by_others: LastSample | None = None
        self._purpose = purpose or ""
        self._lock = Lock(files.lock) if files else None
        #: Samples that another writer may have recorded too. None unless there has been one.
        self._recent: RecentSamples | None = None
        self._tail: tail.Tail | None = None
        self._events: list[Event] = []
        self._clock_was_set = False
        self._now = 0.0
        self._next_update = self._next_save = self._next_commit = -math.inf
        if self.role == Role.FOLLOWER:
            self.chronicle.patience = _PATIENT_SECONDS
            self._try_to_become_writer()

    def notes(self) -> tuple[str, ...]:
        """What the user should know, as phrases for the legend."""
        notes = (
            self.trouble and f"not saved: {self.trouble}",
            self.holder and f"following {self.holder}",
            self.files and self.files.land.name == UNKNOWN_MACHINE and "machine id unreadable",
        )
        return tuple(note for note in notes if note)

    def note(self, usage: Usage) -> Usage:
        """The one way into the record. Returns the sample as it is taken, with any gap before."""
        usage = plausibility.checked(usage)
        if self._recent is not None:
            self._recent.add(usage)
            return usage
        usage = after(self.last, usage)
        if self._left_by_others:
            last, machine, *_ = self._left_by_others
            usage, self._left_by_others = with_missed_kills(last, machine.kills, usage), None
        usage = joined_to(self.last, usage)
        self.chronicle.buffer.note(usage, self._events)
        self.last, self._events = usage.end, []
        self._clock_was_set |= any(gap.reason == CLOCK_CHANGE for gap in usage.gaps)
        if not self.files and len(self.chronicle.buffer.periods) == MOST_PENDING:
            self._file()  # or they would be merged
        return usage

    def note_reset(self, wall: float, land_mark: str = "") -> None:
        self._events.append(Event(wall, wall, RESET, land_mark))

    def note_estimate(self, wall: float, estimate: Estimate, kind: str = events.ESTIMATE) -> None:
        self._events.append(events.of_estimate(wall, estimate, kind))

    def require_writer(self, to: str) -> None:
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
        if self.ensure_writer():
            return True
        # Without a tail, only what is filed is safe.
        most = 1 if self.trouble else PERIODS_A_COMMIT
        if self._clock_was_set:  # at once, so that nobody reads times that are known to be wrong
            self.commit()
        elif len(self.chronicle.buffer.periods) > most and elapsed >= self._next_commit:
            self._file(patience=_BRIEF_SECONDS)
        elif self.role == Role.WRITER and elapsed >= self.next_write:
            self._update_tail()
        return False

    def ensure_writer(self) -> bool:
        """Take over from a writer that has ended, or start afresh on files that were replaced."""
        if self.role == Role.WRITER and self._lock:
            if not self._lock.is_held():
                self._release(Role.FOLLOWER)
            elif self._tail and not self._tail.is_intact():
                self._drop_tail()
                self.role, self.chronicle.owned = Role.FOLLOWER, False
        return self.role == Role.FOLLOWER and self._try_to_become_writer()

    def commit(self, bookmark: bool = False, patience: float = _BRIEF_SECONDS) -> None:
        """File everything so far. `bookmark` says that a land is about to be saved here."""
        buffer, self._clock_was_set = self.chronicle.buffer, False
        buffer.close_period()
        if bookmark and buffer.periods:
            buffer.periods[-1].bookmarked = True
        self._file(bookmark and not buffer.periods, patience)

    def close(self) -> None:
        try:
            self.ensure_writer()
            self.commit(patience=_PATIENT_SECONDS)
            if self.files and self.role == Role.WRITER and not self.chronicle.buffer.periods:
                self.trouble = None
                with contextlib.suppress(OSError):
                    self.files.tail.unlink()
        finally:
            self._release(Role.READER)

    def _file(self, bookmark_the_end: bool = False, patience: float = _PATIENT_SECONDS) -> None:
        chronicle = self.chronicle
        if not chronicle.owned:
            return
        bookmark = None
        with contextlib.suppress(Unreadable):  # the land then catches up by the time of day
            if bookmark_the_end:
                bookmark = chronicle.read(lambda txn: txn.head and (txn.head.last, txn.serial))
        filed = chronicle.file(chronicle.buffer.closed, bookmark, patience)
        self._next_commit = -math.inf if filed else self._now + _RETRY_COMMIT_SECONDS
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
            self._tell(None)
        except OSError as error:
            self._drop_tail()
            self._tell(cause_of(error))
            self._next_update = self._now + _RETRY_TAIL_SECONDS

    def _tell(self, trouble: str | None) -> None:
        assert self._lock
        self.trouble = trouble
        self._lock.tell(trouble or "")

    def _drop_tail(self) -> None:
        if self._tail:
            self._tail.close()
        self._tail = None

    def _try_to_become_writer(self) -> bool:
        """Whatever stops it, the samples are kept, and it is tried again at the next tick."""
        assert self._lock
        assert self.files
        self.holder = self.trouble = None
        try:
            has_lock = self._lock.is_held() or self._lock.acquire(self._purpose)
        except OSError as error:
            self.trouble = f"cannot write to {self.files.land.parent}: {cause_of(error)}"
            return False
        if not has_lock:
            self.holder, self._recent = self._lock.holder(), self._recent or RecentSamples()
            self.chronicle.buffer.clear()
            self.last = None
            return False
        try:
            self._become_writer()
        except Newer as error:
            self._release(Role.READER)
            self.trouble = cause_of(error)
        except (Unreadable, OSError) as error:
            self._tell(cause_of(error))
        return self.role == Role.WRITER

    def _become_writer(self) -> None:
        """With the lock held, nobody else can change what the last writer left on disk."""
        assert self.files
        chronicle, buffer = self.chronicle, self.chronicle.buffer
        left, damaged = tail_reading.read(self.files.tail)
        own = buffer.periods
        held = {(period.run, period.number) for period in own}
        left = [period for period in left if (period.run, period.number) not in held]
        chronicle.owned, buffer.periods = True, left + own
        try:
            head = self._left_by_others = chronicle.read(lambda txn: txn.head)
            self.last = head and head.last
        except Unreadable:
            self.last = buffer.periods[-1].last if buffer.periods else None
            if self._recent and not left:  # nothing tells which of these samples are recorded
                chronicle.owned = False
                raise
        if isinstance(chronicle.land_error, Newer):
            chronicle.owned, buffer.periods = False, own
            raise chronicle.land_error
        if damaged:
            end = self.files.tail.stat().st_mtime
            start = min(self.last.wall, end) if self.last else end
            chronicle.losses.append(Event(start, end, DAMAGE, LOST_PERIODS))
        self.role = Role.WRITER
        recent, self._recent = self._recent, None
        for usage in recent.after(self.last) if recent else ():
            self.note(usage)
        self.commit(patience=_PATIENT_SECONDS)
        tail_tip.remove_orphans()
        self._next_update = -math.inf  # so that a run's first sample shows at once

    def _release(self, role: Role) -> None:
        self._drop_tail()
        if self._lock:
            self._lock.release()
        self.role, self.chronicle.owned = role, self.files is None
