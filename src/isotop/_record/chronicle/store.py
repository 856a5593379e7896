"""The chronicle as a whole: its SQLite file, and whatever is waiting to go into it."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from sqlite3 import Connection
from typing import TypeVar

from isotop._base import files
from isotop._base.errors import Newer, Unreadable, cause_of
from isotop._record import tail_reading
from isotop._record.chronicle import database, insert, land_file, tables, thinning
from isotop._record.chronicle.checked_rows import Damaged
from isotop._record.chronicle.database import Outdated, Remains, Unavailable
from isotop._record.chronicle.read_transaction import KnownHeaders, Pending, ReadTransaction
from isotop._record.events import UNDO, Event
from isotop._record.gaps import RESET
from isotop._record.location import Files
from isotop._record.periods import MINUTE
from isotop._record.usage import Moment
from isotop._record.write_buffer import PendingPeriod, WriteBuffer

Answer = TypeVar("Answer")

#: A day's, for a recorder that is left running.
_WRITES_A_VERIFICATION = 72


class Chronicle:
    """Without files it is kept in memory. Any thread may read, and one may write.

    Only the lock's holder and its child may write to files.
    """

    # Of the class, because a view holds a chronicle, and programs may copy or pickle a view.
    _in_memory = threading.RLock()

    def __init__(self, location: Files | None = None, level: int = MINUTE) -> None:
        self.files = location
        #: This process's own periods and lands.
        self.buffer = WriteBuffer(level)
        #: Whether the buffer goes on from the record. If not, another process may be adding to it.
        self.owned = location is None
        #: Whether it includes what another process has not filed yet.
        self.reads_tail = True
        #: How many seconds a read waits for a file that is locked.
        self.patience = 20.0
        #: Why the land file could not be read, when that was last tried.
        self.land_error: Exception | None = None
        #: What damage to the tail has cost, until that is filed.
        self.losses: list[Event] = []
        #: The chronicle itself if it has no files. Else a salvaged copy, and what it was made from.
        self._memory: Connection | None = None
        self._copied: object = None
        self._land: tuple[object, WriteBuffer, str | None] = (None, WriteBuffer(), None)
        self._headers: KnownHeaders = {}
        self._writes = 0
        self._unwritable = self._damage = self._tail_damage = ""

    @property
    def trouble(self) -> str:
        """What the user should know about the files, if anything."""
        return self._unwritable or self._tail_damage or self._damage

    def read(self, question: Callable[[ReadTransaction], Answer]) -> Answer:
        """Raises Unreadable. The question may be asked twice, so it must change nothing."""
        with _unreadable():
            pending = self._pending()  # first: a period that leaves these is in the file by then
            if self.files and self._copied != self._identity():
                with (
                    contextlib.suppress(Damaged, Outdated),
                    database.reading(self.files.chronicle, self.patience) as db,
                ):
                    if self._copied:  # the writer has since repaired or migrated it
                        self._memory, self._copied, self._damage = None, None, ""
                    return question(ReadTransaction(db, pending, self._headers))
            with self._in_memory, database.diagnosed():
                return question(ReadTransaction(self._copy(pending), pending, self._headers))

    def fill(self, write: Callable[[Connection], Answer]) -> Answer:
        """Put a history from elsewhere into an empty chronicle in memory."""
        assert self.files is None
        with self._transaction(0) as db:
            return write(db)

    def file(
        self,
        periods: Sequence[PendingPeriod],
        bookmark: tuple[Moment, int] | None = None,
        patience: float = 2.0,
    ) -> bool:
        """Move these periods of the buffer and its lands into the file, and bookmark a land.

        On failure they stay where they are, and `trouble` says why.
        """
        # In memory, the buffer's own bound on lands is the only one needed.
        keyframes = self.buffer.keyframes if self.files else []

        def write() -> None:
            with self._transaction(patience) as db:
                if self.files and not self._writes % _WRITES_A_VERIFICATION:
                    tables.verify(db)
                self._file_from_land(db)
                insert.file(db, periods, keyframes)
                for loss in self.losses:
                    tables.add_event(db, loss._replace(serial=insert.last_serial(db) + 1))
                if bookmark:
                    tables.add_bookmark(db, *bookmark)
                if head := tables.last_sample(db):
                    thinning.thin(db, head.last.wall)

        try:
            try:
                write()
            except (Damaged, Outdated):
                if not self.owned:
                    raise
                self._replace_the_file(patience)
                write()
        except (Unavailable, Newer, Damaged, Outdated) as error:
            self._unwritable = f"history not filed: {str(error) or 'the chronicle needs repair'}"
            return False
        self._writes, self.losses = self._writes + 1, []
        self._unwritable = self._tail_damage = ""
        self.buffer.periods = [period for period in self.buffer.periods if period not in periods]
        self.buffer.keyframes = self.buffer.keyframes[len(keyframes) :]
        return True

    def _pending(self) -> Pending:
        own, old = self.buffer.snapshot(), self._waiting_in_land()
        keyframes = old.keyframes + self.buffer.keyframes
        if self.owned:
            return Pending(old.periods + own, (), keyframes, self._land_mark)
        assert self.files
        left, damaged = tail_reading.read(self.files.tail) if self.reads_tail else ([], False)
        self._tail_damage = "damage has lost the newest minutes of history" * damaged
        return Pending(old.periods + left, own, keyframes, self._land_mark)

    def _waiting_in_land(self) -> WriteBuffer:
        """The newest history of format 1. Only a new chronicle cannot do without the land file."""
        if self.files and (identity := files.identity(self.files.land)) != self._land[0]:
            try:
                self._land = identity, land_file.waiting_in(self.files.land), None
            except (Newer, OSError) as error:
                self.land_error = error
                return WriteBuffer()
        self.land_error = None
        return self._land[1]

    def _land_mark(self) -> str:
        identity, waiting, mark = self._land
        with contextlib.suppress(Newer, OSError):
            if self.files and mark is None:
                self._land = identity, waiting, (mark := land_file.mark_of(self.files.land))
        return mark or ""

    def _file_from_land(self, db: Connection) -> None:
        old = self._waiting_in_land()
        if insert.unfiled(db, old.periods):
            kept = {wall for wall, _, _ in tables.keyframes(db)}
            insert.file(db, old.periods, [each for each in old.keyframes if each.wall not in kept])
        if any(reset.detail for reset in tables.events(db, RESET)):
            seen = ReadTransaction(db, Pending(land_mark=self._land_mark), {}).events
            if seen[-1].kind == UNDO and seen[-1] not in tables.events(db, UNDO):
                tables.add_event(db, seen[-1])

    @contextlib.contextmanager
    def _transaction(self, patience: float) -> Iterator[Connection]:
        if self.files:
            with database.writing(self.files.chronicle, patience) as db:
                yield db
            return
        self._memory = self._memory or database.created()
        with self._in_memory, self._memory as db:
            db.execute("BEGIN")
            yield db

    def _identity(self) -> object:
        assert self.files
        return files.identity(self.files.chronicle), self._land[0]

    def _copy(self, pending: Pending) -> Connection:
        """In memory: what a writer would make of the file."""
        if self.files and (identity := self._identity()) != self._copied:
            copy = database.created()
            with database.remains(self.files.chronicle, self.patience, False) as remains:
                is_hopeless, _ = self._salvage(remains, copy, pending)
            if is_hopeless:
                raise Unavailable("it is damaged throughout; the next recording sets it aside")
            self._memory, self._copied = copy, identity
        return self._memory or database.created()

    def _replace_the_file(self, patience: float) -> None:
        """In one step, so a kill leaves the old one. That is kept too if anything is left in it."""
        assert self.files
        path = self.files.chronicle
        with (
            database.remains(path, patience, to_replace=True) as remains,
            database.replacement(path) as (db, new),
        ):
            _, holds_more = self._salvage(remains, db, self._pending())
            aside = files.dated(path, "damaged") if holds_more else None
            database.journal_of(path).unlink(missing_ok=True)
            files.put_in_place(new, path, aside)
        if aside:
            self._damage = f"damaged history set aside as {aside.name}; all that was sound is kept"

    def _salvage(self, remains: Remains, db: Connection, pending: Pending) -> tuple[bool, bool]:
        """Whether nothing could be saved, and whether the old file holds more than the new."""
        from isotop._record.chronicle.salvage import Salvage

        assert self.files
        with db:
            db.execute("BEGIN")
            found = Salvage(remains, db)
            if remains.version < database.VERSION or found.hopeless:
                if self.land_error:
                    raise self.land_error
                land_file.mark_resets(db, self.files.land)
                txn = ReadTransaction(db, pending._replace(private=()), {})
                land_file.add_opening_balance(db, txn, self.files.land)
        if found.incomplete & {"keyframes", "lands"} and not found.hopeless:
            self._damage = "damage to the chronicle has lost a kept land"
        return found.hopeless, found.hopeless or found.lost or found.has_foreign_tables


@contextlib.contextmanager
def _unreadable() -> Iterator[None]:
    try:
        yield
    except (Unavailable, Newer, OSError) as error:
        raise Unreadable(f"history cannot be read: {cause_of(error)}") from error
    except Damaged as error:  # a salvaged copy has sound checksums
        raise Unreadable("history cannot be read: it holds impossible values") from error
