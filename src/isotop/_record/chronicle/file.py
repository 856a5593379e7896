"""The chronicle's SQLite file: its version, its transactions and what can be wrong with it.

It uses a rollback journal, not WAL, because readers of a WAL database create files.
"""

import contextlib
import os
import re
import sqlite3
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from isotop._base.errors import cause_of
from isotop._base.files import dated
from isotop._record.chronicle import format1, tables
from isotop._record.measures import MEASURES

VERSION = 2
APPLICATION_ID = int.from_bytes(b"isot")
#: A writer kept waiting loses nothing: it tries again at the next save.
_WRITER_PATIENCE_SECONDS = 2.0
_READER_PATIENCE_SECONDS = 20.0
_CACHE_KIB = 256
#: No view, trigger, virtual table or expression, any of which reading would run.
_PLAIN_TABLE = re.compile(
    r"(?!.*\b(?:AS|CHECK|DEFAULT)\b)CREATE TABLE [\w\s(),]+", re.I | re.S | re.A
)
_CIRCUMSTANCES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}


class Unavailable(Exception):
    """The chronicle cannot be used now. The message says why."""


class Damaged(Unavailable):
    def __init__(self) -> None:
        super().__init__("the chronicle is damaged")


class Database:
    """At a path, or in memory without one. Its transactions raise only Unavailable."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._memory: sqlite3.Connection | None = None

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, on a file that is made or migrated within it if need be."""
        with _diagnosed(), contextlib.ExitStack() as stack:
            db = self._memory or self._open_to_write(stack)
            _version(db)
            _check_schema(db)
            db.execute("BEGIN IMMEDIATE")
            with db:
                if (version := _version(db)) < VERSION:
                    _upgrade(db, version)
                yield db

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent look, which writes nothing. A missing chronicle is an empty one."""
        with _diagnosed(), contextlib.ExitStack() as stack:
            db = self._memory
            if self.path and self.path.exists():
                db = _open_to_read(self.path, stack)
                version = _version(db)
                _check_schema(db)
                if version == 1:
                    for table in tables.NEW_TABLES:
                        db.execute(f"CREATE TEMP TABLE {table}")
                    format1.convert(db)
                db = db if version else None
            yield db or stack.enter_context(contextlib.closing(_in_memory()))

    def set_aside(self) -> Path:
        assert self.path
        with _diagnosed():
            aside = dated(self.path, "damaged")
            for old, new in ((_journal(self.path), _journal(aside)), (self.path, aside)):
                with contextlib.suppress(FileNotFoundError):
                    old.rename(new)
        return aside

    def _open_to_write(self, stack: contextlib.ExitStack) -> sqlite3.Connection:
        if self.path is None:
            self._memory = _in_memory()
            return self._memory
        # SQLite would follow the umask. It gives its journal the mode of this file.
        with contextlib.suppress(FileExistsError):
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
        return _connect(self.path, "rw", _WRITER_PATIENCE_SECONDS, stack)


def _in_memory() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    _upgrade(db, 0)
    return db


def _upgrade(db: sqlite3.Connection, version: int) -> None:
    for table in (*(() if version else tables.OLD_TABLES), *tables.NEW_TABLES):
        db.execute(f"CREATE TABLE {table}")
    db.executemany("INSERT INTO measures VALUES (NULL, ?, ?)", MEASURES)
    if version == 1:
        format1.convert(db)
        db.execute("DROP TABLE periods")
        db.execute("DROP TABLE gaps")
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {VERSION}")


def _connect(
    path: Path, mode: str, patience: float, stack: contextlib.ExitStack
) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?mode={mode}"
    db = sqlite3.connect(address, timeout=patience, isolation_level=None, uri=True)
    stack.callback(db.close)
    db.execute("PRAGMA temp_store = MEMORY")
    db.execute("PRAGMA secure_delete = FAST")  # some builds would journal and blank each freed page
    db.execute("PRAGMA fullfsync = ON")  # on macOS, fsync alone stops at the drive's cache
    db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
    return db


def _open_to_read(path: Path, stack: contextlib.ExitStack) -> sqlite3.Connection:
    try:
        db = _connect(path, "ro", _READER_PATIENCE_SECONDS, stack)
        db.execute("BEGIN")
        db.execute("PRAGMA user_version")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK:
            raise
        # A writer died in mid-commit. Undoing that is a write, so it is done to a copy.
        import shutil
        import tempfile

        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="isotop-")))
        with contextlib.suppress(FileNotFoundError):  # a new writer has just undone it
            shutil.copy(_journal(path), folder)
        db = _connect(Path(shutil.copy(path, folder)), "rw", _READER_PATIENCE_SECONDS, stack)
    return db


def _version(db: sqlite3.Connection) -> int:
    """0 for a file with nothing in it yet."""
    (application,) = db.execute("PRAGMA application_id").fetchone()
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if application == APPLICATION_ID and version > VERSION:
        raise Unavailable("the chronicle is from a newer isotop; upgrade to use it")
    if application != (APPLICATION_ID if version > 0 else 0) or version < 0:
        raise Damaged
    return version


def _check_schema(db: sqlite3.Connection) -> None:
    """The file may have come from elsewhere."""
    for (sql,) in db.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL"):
        if not _PLAIN_TABLE.fullmatch(sql):
            raise Damaged


def _journal(path: Path) -> Path:
    return path.with_name(path.name + "-journal")


@contextlib.contextmanager
def _diagnosed() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(cause_of(error)) from error
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _CIRCUMSTANCES:
            raise Unavailable(cause_of(error)) from error
        raise Damaged from error
    except (zlib.error, struct.error, ValueError, TypeError, LookupError) as error:
        raise Damaged from error
