"""The chronicle's SQLite file: its connections, its version, and which errors are damage.

It uses a rollback journal, not WAL, because readers of a WAL database create files.
"""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from isotop._base import files
from isotop._base.errors import cause_of
from isotop._record.chronicle.checked_rows import INDEX, SCHEMA, Damaged

VERSION = 3
APPLICATION_ID = int.from_bytes(b"isot")
_PAGE_BYTES = 4096
_CACHE_KIB = 256
_LONGEST_VALUE = 64 << 20
#: Each version has a table that no other has.
_VERSION_BY_TABLE = {"periods_copy": 3, "headings": 2, "gaps": 1}
_DAMAGE = {
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_TOOBIG,
    # From a unique index or a trigger that a user has added. A salvaged copy has neither.
    sqlite3.SQLITE_CONSTRAINT,
    sqlite3.SQLITE_AUTH,
}
_UNAVAILABLE = {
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


class Outdated(Exception):
    """There is no file yet, or one of an older version."""


@contextlib.contextmanager
def diagnosed(any_error_is_damage: bool = False) -> Iterator[None]:
    """Raises Unavailable or Damaged. A mistake in a query is neither, and passes through."""
    try:
        yield
    except OSError as error:
        raise Unavailable(cause_of(error)) from error
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote the damage
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _UNAVAILABLE:
            raise Unavailable(cause_of(error)) from error
        if code in _DAMAGE or any_error_is_damage:
            raise Damaged from error
        raise


def created(path: Path | str = ":memory:") -> Connection:
    """An empty chronicle, which nobody else can see yet."""
    db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    db.executescript(
        f"""PRAGMA page_size = {_PAGE_BYTES}; PRAGMA auto_vacuum = NONE; PRAGMA synchronous = OFF;
        PRAGMA journal_mode = MEMORY; PRAGMA cache_size = -{_CACHE_KIB};
        PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};
        {";".join([*SCHEMA, INDEX])}"""
    )
    return db


@contextlib.contextmanager
def reading(path: Path, patience: float) -> Iterator[Connection]:
    """One consistent view of the file, which writes nothing. Raises Outdated too."""
    with diagnosed(), contextlib.ExitStack() as stack:
        yield _checked(_open_to_read(path, patience, stack))


@contextlib.contextmanager
def writing(path: Path, patience: float) -> Iterator[Connection]:
    """One transaction. Raises Outdated too."""
    with diagnosed(), contextlib.ExitStack() as stack, _open_to_write(path, patience, stack) as db:
        try:
            _checked(db).execute(f"PRAGMA application_id = {APPLICATION_ID}")
        except sqlite3.OperationalError as error:
            # If the file may be written, it is a damaged byte in its header that forbids it.
            if error.sqlite_errorcode == sqlite3.SQLITE_READONLY and os.access(path, os.W_OK):
                raise Damaged from error
            raise
        yield db


class Remains(NamedTuple):
    db: Connection
    #: 0 if it holds nothing.
    version: int
    #: What it says it holds, a user's own tables too.
    tables: set[str]


@contextlib.contextmanager
def remains(path: Path, patience: float, to_replace: bool) -> Iterator[Remains]:
    """A file in whatever state, to salvage from."""
    with diagnosed(), contextlib.ExitStack() as stack:
        version, tables = VERSION, set[str]()
        try:
            # With the lock, nobody has a journal that could be taken for the new file's.
            db = (_open_to_write if to_replace else _open_to_read)(path, patience, stack, True)
            version, tables = _version(db)
        except Outdated:
            db, version = stack.enter_context(contextlib.closing(created())), 0
        except Damaged:
            pass
        yield Remains(_with_new_schema(path, stack) if version == VERSION else db, version, tables)


@contextlib.contextmanager
def replacement(path: Path) -> Iterator[tuple[Connection, Path]]:
    """A new chronicle beside the file. It is removed unless it is moved within the block."""
    new = files.beside(path, "new")
    with diagnosed():
        new.unlink(missing_ok=True)
        # SQLite would follow the umask. It gives its journal the mode of this file.
        os.close(os.open(new, os.O_CREAT | os.O_EXCL, files.private_mode(new)))
        try:
            with contextlib.closing(created(new)) as db:
                yield db, new
        finally:
            new.unlink(missing_ok=True)


def journal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-journal")


def _connect(
    path: Path, mode: str, patience: float, stack: contextlib.ExitStack, lenient: bool
) -> Connection:
    """If `lenient`, it also reads a file that is cut short or has an unsound schema entry."""
    address = f"{path.absolute().as_uri()}?mode={mode}"
    db = sqlite3.connect(address, timeout=patience, isolation_level=None, uri=True)
    stack.callback(db.close)
    db.text_factory = lambda text: text.decode(errors="replace")  # it then fails its checksum
    # The file may have come from elsewhere, so no view or trigger in it is run.
    db.set_authorizer(lambda *access: sqlite3.SQLITE_DENY if access[-1] else sqlite3.SQLITE_OK)
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
    db.execute(f"PRAGMA writable_schema = {int(lenient)}")
    db.execute("PRAGMA cell_size_check = ON")
    db.execute("PRAGMA temp_store = MEMORY")
    db.execute("PRAGMA secure_delete = FAST")  # some builds would journal and blank each freed page
    db.execute("PRAGMA fullfsync = ON")  # on macOS, fsync alone stops at the drive's cache
    db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
    return db


def _open_to_write(
    path: Path, patience: float, stack: contextlib.ExitStack, lenient: bool = False
) -> Connection:
    if not path.exists():
        raise Outdated
    with diagnosed(any_error_is_damage=True):
        db = _connect(path, "rw", patience, stack, lenient)
        db.execute("BEGIN EXCLUSIVE")
    return db


def _open_to_read(
    path: Path, patience: float, stack: contextlib.ExitStack, lenient: bool = False
) -> Connection:
    if not path.exists():
        raise Outdated
    with diagnosed(any_error_is_damage=True):
        try:
            db = _connect(path, "ro", patience, stack, lenient)
            db.execute("BEGIN")
            db.execute("PRAGMA user_version")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK:
                raise
            # A writer died in mid-commit. Undoing that is a write, so it is done to a copy.
            db = _connect(_private_copy(path, stack), "rw", patience, stack, lenient)
    return db


def _private_copy(path: Path, stack: contextlib.ExitStack) -> Path:
    import shutil
    import tempfile

    copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="isotop-")), "copy")
    with contextlib.suppress(FileNotFoundError):  # it has none, or a new writer has just undone it
        shutil.copyfile(journal_of(path), journal_of(copy))
    with copy.open("wb") as out:  # the original stays open, since closing it would end our lock
        shutil.copyfileobj(stack.enter_context(files.open_regular(path)), out)
    return copy


def _with_new_schema(path: Path, stack: contextlib.ExitStack) -> Connection:
    """A copy with a sound first page: SQLite's header and the schema are the same in every file."""
    copy = _private_copy(path, stack)
    created(fresh := copy.with_name("fresh")).close()
    page = bytearray(fresh.read_bytes()[:_PAGE_BYTES])
    page[28:32] = bytes(4)  # the number of pages, which SQLite then takes from the file's size
    with copy.open("r+b") as file:
        file.truncate(max(copy.stat().st_size, fresh.stat().st_size))
        file.write(page)
    return _connect(copy, "rw", 0, stack, lenient=True)


def _checked(db: Connection) -> Connection:
    if _version(db)[0] != VERSION:
        raise Outdated
    return db


def _version(db: Connection) -> tuple[int, set[str]]:
    """0 for a file with nothing in it yet, and its tables. A user's own indexes do no harm."""
    with diagnosed(any_error_is_damage=True):
        (application,) = db.execute("PRAGMA application_id").fetchone()
        (claimed,) = db.execute("PRAGMA user_version").fetchone()
        schema = db.execute("SELECT type, name, sql FROM sqlite_master").fetchall()
    tables = {name for kind, name, _ in schema if kind == "table" and str(name)[:7] != "sqlite_"}
    version = max((_VERSION_BY_TABLE.get(name, 0) for name in tables), default=0)
    # The header has no checksum, so one flipped bit must not pass for a later version.
    is_flipped = version and (claimed ^ version).bit_count() == 1
    if application == APPLICATION_ID and claimed > VERSION and not is_flipped:
        raise Unavailable("the chronicle is from a newer isotop; upgrade to use it")
    is_whole = claimed == VERSION and {*SCHEMA, INDEX} <= {sql for *_, sql in schema}
    if (version == VERSION and not is_whole) or (not version and (schema or claimed)):
        raise Damaged
    return version, tables
