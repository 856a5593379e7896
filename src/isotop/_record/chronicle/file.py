"""The chronicle's SQLite file: its version, its transactions and what can be wrong with it.

It uses a rollback journal, not WAL, because readers of a WAL database create files.
"""

import contextlib
import os
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from isotop._base.errors import cause_of
from isotop._base.files import dated

VERSION = 1
APPLICATION_ID = int.from_bytes(b"isot")
#: A writer kept waiting loses nothing: it tries again at the next save.
_WRITER_PATIENCE_SECONDS = 2.0
_READER_PATIENCE_SECONDS = 20.0
_SCHEMA = (
    "CREATE TABLE runs (run TEXT UNIQUE, serial INTEGER)",
    "CREATE TABLE plots (id INTEGER PRIMARY KEY, cgroup BLOB, name BLOB, UNIQUE (cgroup, name))",
    """CREATE TABLE periods (id INTEGER PRIMARY KEY, start REAL, end REAL, level INTEGER,
        seconds REAL, unexplained_ns INTEGER, kernel_ns INTEGER, system_ns INTEGER,
        session_ns INTEGER, container_ns INTEGER, checksum INTEGER)""",
    "CREATE TABLE usage (id INTEGER PRIMARY KEY, packed BLOB)",
    "CREATE TABLE gaps (start REAL, end REAL, reason TEXT, checksum INTEGER)",
    "CREATE TABLE keyframes (id INTEGER PRIMARY KEY, wall REAL, size INTEGER, checksum INTEGER)",
    "CREATE TABLE lands (id INTEGER PRIMARY KEY, packed BLOB)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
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


def path_beside(land_file: Path) -> Path:
    return land_file.with_name(f"chronicle-{land_file.stem.removeprefix('canyon-')}.sqlite")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction, on a file that is made if need be."""
    with _diagnosed():
        # SQLite would follow the umask. It gives its journal the mode of this file.
        with contextlib.suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        connection = sqlite3.connect(path, timeout=_WRITER_PATIENCE_SECONDS, isolation_level=None)
        with contextlib.closing(connection):
            _has_tables(connection)
            connection.execute("BEGIN IMMEDIATE")
            if not _has_tables(connection):
                for statement in _SCHEMA:
                    connection.execute(statement)
            yield connection
            connection.execute("COMMIT")


@contextlib.contextmanager
def reading(path: Path | None) -> Iterator[sqlite3.Connection | None]:
    """One consistent look, or None where there is no chronicle yet."""
    with _diagnosed(), contextlib.ExitStack() as stack:
        if path is None or not path.exists():
            yield None
            return
        try:
            connection = _begin_reading(path, "ro", stack)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK:
                raise
            # A writer died in mid-commit. Undoing that is a write, so it is done to a copy.
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="isotop-")))
            with contextlib.suppress(FileNotFoundError):  # a new writer has just undone it
                shutil.copy(_journal(path), folder)
            connection = _begin_reading(Path(shutil.copy(path, folder)), "rw", stack)
        yield connection if _has_tables(connection) else None


def set_aside(path: Path) -> Path:
    with _diagnosed():
        aside = dated(path, "damaged")
        for old, new in ((_journal(path), _journal(aside)), (path, aside)):
            with contextlib.suppress(FileNotFoundError):
                old.rename(new)
    return aside


def _begin_reading(path: Path, mode: str, stack: contextlib.ExitStack) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?mode={mode}"
    connection = sqlite3.connect(
        address, timeout=_READER_PATIENCE_SECONDS, isolation_level=None, uri=True
    )
    stack.callback(connection.close)
    connection.execute("PRAGMA temp_store = MEMORY")
    connection.execute("BEGIN")
    connection.execute("PRAGMA user_version")
    return connection


def _has_tables(connection: sqlite3.Connection) -> bool:
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if application == APPLICATION_ID and version > VERSION:
        raise Unavailable("the chronicle is from a newer isotop; upgrade to use it")
    if (application, version) not in ((APPLICATION_ID, VERSION), (0, 0)):
        raise Damaged
    return bool(version)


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
    except (zlib.error, ValueError, TypeError, LookupError) as error:
        raise Damaged from error
