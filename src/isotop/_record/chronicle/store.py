"""The chronicle as a whole: its SQLite file, and whatever is waiting to go into it."""

from collections.abc import Callable, Sequence
from sqlite3 import Connection
from typing import TypeVar

from isotop._base import files
from isotop._base.errors import Newer, cause_of
from isotop._record import tail
from isotop._record.chronicle import format1, insert, tables, thinning
from isotop._record.chronicle.file import Damaged, Database, Unavailable
from isotop._record.chronicle.read_transaction import KnownHeaders, ReadTransaction
from isotop._record.location import Files
from isotop._record.usage import Moment
from isotop._record.write_buffer import PendingPeriod, WriteBuffer

Answer = TypeVar("Answer")


class Chronicle:
    """Without files it is kept in memory. Only the lock's holder and its child may file."""

    def __init__(self, location: Files | None = None) -> None:
        self.files = location
        #: This process's own pages and lands.
        self.buffer = WriteBuffer()
        #: Whether the draft goes on from the record. If not, another process may be adding to it.
        self.owned = location is None
        #: Whether it includes what another process has not filed yet.
        self.reads_tail = True
        self._database = Database(location.chronicle if location else None)
        self._in_land: tuple[object, WriteBuffer] = (None, WriteBuffer())
        self._headers: KnownHeaders = {}
        self._verified = False
        self._set_aside = self._unwritable = self._unreadable = ""

    @property
    def trouble(self) -> str:
        """What the user should know about the file, if anything."""
        return self._unwritable or self._unreadable or self._set_aside

    def read(self, question: Callable[[ReadTransaction], Answer]) -> Answer:
        """What cannot be read is left out, and `trouble` says so."""
        self._unreadable = ""
        own, periods, keyframes = self.buffer.periods, list[PendingPeriod](), self.buffer.keyframes
        try:
            # These come first: a page that leaves them is in the file by then.
            old = self.left_in_land()
            periods, keyframes = old.periods, old.keyframes + keyframes
            if self.files and self.reads_tail and not self.owned:
                periods = periods + tail.read(self.files.tail)
        except (Newer, OSError) as error:
            self._unreadable = f"the newest history cannot be read: {cause_of(error)}"
        shared, private = (periods + own, []) if self.owned else (periods, own)
        try:
            with self._database.reading() as db:
                return question(ReadTransaction(db, shared, private, keyframes, self._headers))
        except Unavailable as error:
            self._unreadable = f"older history cannot be read: {error}"
            self._verified = False
        with Database(None).reading() as db:
            return question(ReadTransaction(db, shared, private, keyframes, self._headers))

    def fill(self, write: Callable[[Connection], Answer]) -> Answer:
        """Put a history from elsewhere into an empty chronicle in memory. Raises Unavailable."""
        assert self.files is None
        with self._database.writing() as db:
            return write(db)

    def left_in_land(self) -> WriteBuffer:
        """The newest history of format 1. Raises Newer."""
        if self.files and (identity := files.identity(self.files.land)) != self._in_land[0]:
            self._in_land = identity, format1.waiting_in(self.files.land)
        return self._in_land[1]

    def file(
        self, periods: Sequence[PendingPeriod], cursor: tuple[Moment, int] | None = None
    ) -> bool:
        """Move these pages of the draft and its lands into the file, and bookmark a land's place.

        On failure they stay where they are.
        """
        # In memory, the draft's own bound on lands is the only one needed.
        keyframes = self.buffer.keyframes if self.files else []

        def write(db: Connection) -> None:
            if not self._verified:
                tables.verify(db)
            old = self.left_in_land()
            if insert.unfiled(db, old.periods):
                kept = {wall for wall, _, _ in tables.keyframes(db)}
                insert.file(
                    db, old.periods, [each for each in old.keyframes if each.wall not in kept]
                )
            insert.file(db, periods, keyframes)
            if cursor:
                tables.add_bookmark(db, *cursor)
            if head := tables.head(db):
                thinning.thin(db, head.last.wall)

        try:
            try:
                with self._database.writing() as db:
                    write(db)
            except Damaged:
                self._set_aside = f"damaged history set aside as {self._database.set_aside().name}"
                with self._database.writing() as db:
                    write(db)
        except (Unavailable, Newer) as error:
            self._unwritable = f"history not filed: {error}"
            return False
        self._verified, self._unwritable, self._unreadable = True, "", ""
        self.buffer.periods = [period for period in self.buffer.periods if period not in periods]
        self.buffer.keyframes = self.buffer.keyframes[len(keyframes) :]
        return True
