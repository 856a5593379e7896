"""The tail: the pages that are not in the chronicle yet, brought up to date every few seconds.

A commit to SQLite writes tens of kilobytes, and an addition to the tail about a hundred bytes.
After its magic it is one zlib stream of lines, each a CRC-32 and the JSON of what has changed.
"""

import contextlib
import copy
import json
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from isotop._base import files
from isotop._base.errors import Newer
from isotop._record import measures, sound, tail_tip
from isotop._record.draft import Page
from isotop._record.events import Event
from isotop._record.periods import MONTH
from isotop._record.usage import Machine, Tenancy
from isotop.model import Plot

VERSION = 1
_MAGIC = b"isotop tail "
#: Far above any real tail. It bounds what a hostile file can make a reader allocate.
_LARGEST = 64 << 20
_PIECE = 256
_MEMORY_NEARLY_GONE = 0.95
_JSON = json.JSONEncoder(separators=(",", ":"), check_circular=False)


class Tail:
    """The writer's end. Making one replaces the file. Raises OSError."""

    def __init__(self, file: Path, pages: Sequence[Page]) -> None:
        self._file, self._tip_file = file, tail_tip.path_for(file)
        self._saved = _Stream()
        #: Its descriptor, and the stream as it has run on there from what is saved.
        self._tip: tuple[int, _Stream] | None = None
        data = b"%s%d\n" % (_MAGIC, VERSION) + self._saved.changes(pages)
        files.replace(file, data)
        tail_tip.remove(self._tip_file)
        self._descriptor = os.open(file, os.O_WRONLY | os.O_APPEND)
        self._size, self._checksum = len(data), zlib.crc32(data)

    def is_intact(self) -> bool:
        """Whether the file is still this one, with nothing but what was written here."""
        found = files.identity(self._file)
        return bool(found and found[::2] == (os.fstat(self._descriptor).st_ino, self._size))

    def update(self, pages: Sequence[Page], durably: bool) -> None:
        """Only if it `follows` them. A failure spoils it."""
        # Tails with no page are all alike, so a tip could not say which of them it follows.
        may_wait = not durably and self._saved.pages and not _may_freeze(pages[-1].machine)
        if may_wait and self._add_to_tip(pages):
            return
        data = self._saved.changes(pages)
        files.write_all(self._descriptor, data)
        self._size, self._checksum = self._size + len(data), zlib.crc32(data, self._checksum)
        if durably:
            files.sync(self._descriptor)
        self._close_tip()
        tail_tip.remove(self._tip_file)

    def follows(self, pages: Sequence[Page]) -> bool:
        """Whether they are the pages written so far and any later, with none filed or merged."""
        return (self._tip[1] if self._tip else self._saved).follows(pages)

    def close(self) -> None:
        """The tip stays for as long as the file does."""
        if not files.identity(self._file):
            tail_tip.remove(self._tip_file)
        self._close_tip()
        os.close(self._descriptor)

    def _add_to_tip(self, pages: Sequence[Page]) -> bool:
        """False where there is no shared memory, or it is full or has been swept."""
        try:
            if not self._tip:
                descriptor = tail_tip.create(self._tip_file, self._size, self._checksum)
                self._tip = descriptor, self._saved.fork()
            descriptor, stream = self._tip
            files.write_all(descriptor, stream.changes(pages))
            return os.fstat(descriptor).st_nlink > 0
        except OSError:
            return False

    def _close_tip(self) -> None:
        if self._tip:
            os.close(self._tip[0])
        self._tip = None


class _Stream:
    """Packs what has changed in the pages since it last did."""

    def __init__(self) -> None:
        self.pages = 0
        self._packer = zlib.compressobj()
        self._numbers: dict[Plot, int] = {}
        self._tenants: Mapping[Plot, Tenancy] = {}
        #: The last page written, which may have grown since, and its rows as they were written.
        self._page: Page | None = None
        self._rows: measures.Rows = {}

    def fork(self) -> "_Stream":
        other = copy.copy(self)
        other._packer = self._packer.copy()
        other._numbers, other._rows = self._numbers.copy(), self._rows.copy()
        return other

    def follows(self, pages: Sequence[Page]) -> bool:
        return not self.pages or self._page in pages[self.pages - 1 : self.pages]

    def changes(self, pages: Sequence[Page]) -> bytes:
        lines = map(self._line, pages[max(self.pages - 1, 0) :])
        return b"".join(map(self._packer.compress, lines)) + self._packer.flush(zlib.Z_SYNC_FLUSH)

    def _line(self, page: Page) -> bytes:
        new = page is not self._page
        if new:
            self._page, self.pages, self._rows = page, self.pages + 1, {}
        written = self._rows
        rows = {plot: row[:] for plot, row in page.rows.items() if written.get(plot) != row}
        written.update(rows)
        folded_away = written.keys() - page.rows.keys() if len(written) > len(page.rows) else ()
        for plot in folded_away:
            del written[plot]
        before, self._tenants = self._tenants, page.tenants
        moved = sorted({plot for plot, _ in before.items() ^ page.tenants.items()})
        tenants = {plot: page.tenants[plot] for plot in moved if plot in page.tenants}
        numbers = self._numbers
        names = [plot for plot in rows | tenants if plot not in numbers]
        numbers.update((plot, number) for number, plot in enumerate(names, len(numbers)))
        change = [
            [page.run, page.number, page.first, page.level, page.events] if new else None,
            [page.last, page.start, page.end, page.seconds, page.unexplained_ns],
            [page.memory_used, page.bookmarked, page.machine],
            names,
            [[numbers[plot], *row] for plot, row in rows.items()],
            [numbers[plot] for plot in folded_away],
            [[numbers[plot], *tenancy] for plot, tenancy in tenants.items()],
            [numbers[plot] for plot in moved if plot not in tenants],
        ]
        body = _JSON.encode(change).encode()
        return b"%08x%s\n" % (zlib.crc32(body), body)


def _may_freeze(machine: Machine) -> bool:
    """If it has to be switched off, its last minutes are the ones that will be asked about."""
    return machine.memory_used > _MEMORY_NEARLY_GONE * machine.memory_total


def read(file: Path) -> list[Page]:
    """Everything up to the first thing that is cut short or damaged. Raises Newer and OSError."""
    tip = tail_tip.read(file, _LARGEST)  # first: what leaves it is in the file by then
    try:
        with files.open_regular(file) as stream:
            saved = stream.read(min(os.fstat(stream.fileno()).st_size, _LARGEST))
    except (FileNotFoundError, NotADirectoryError):
        return []
    magic, _, packed = tail_tip.joined(saved, tip).partition(b"\n")
    version = magic[:32].removeprefix(_MAGIC).strip()
    if version.isdigit() and int(version) > VERSION:
        raise Newer("the record is from a newer isotop; upgrade to use it")
    pages: list[Page] = []
    names: list[Plot] = []
    tenants: dict[Plot, Tenancy] = {}
    with contextlib.suppress(zlib.error, ValueError, TypeError, LookupError, RecursionError):
        for line in _lines(packed):
            if int(line[:8], 16) != zlib.crc32(line[8:]):
                break
            _apply(json.loads(line[8:]), pages, names, tenants)
    return pages


def _lines(packed: bytes) -> Iterator[bytes]:
    """In small pieces, because zlib gives nothing of a piece that has damage anywhere in it."""
    unpacker, pending, room = zlib.decompressobj(), bytearray(), _LARGEST
    for offset in range(0, len(packed), _PIECE):
        piece, before = packed[offset : offset + _PIECE], unpacker.copy()
        try:
            more = unpacker.decompress(piece)
        except zlib.error:
            more, room = _salvaged(before, piece), 0
        pending += more
        if b"\n" in more:
            *lines, pending = pending.split(b"\n")
            yield from map(bytes, lines)
        if (room := room - len(more)) <= 0:
            return


def _salvaged(unpacker: Any, piece: bytes) -> bytes:
    found = b""
    with contextlib.suppress(zlib.error):
        for offset in range(len(piece)):
            found += unpacker.decompress(piece[offset : offset + 1])
    return found


def _apply(change: Any, pages: list[Page], names: list[Plot], tenants: dict[Plot, Tenancy]) -> None:
    opening, sums, (used, bookmarked, machine), new_names, rows, folded_away, held, left = change
    last, start, end, seconds, unexplained_ns = sums
    names += (sound.plot(*name) for name in new_names)
    if opening:
        run, number, first, level, events = opening
        first, last = first and sound.moment(first), sound.moment(last)
        page = Page(sound.text(run), sound.count(number, measures.LARGEST), first, last, 0, 0)
        page.level, page.tenants = sound.count(level, MONTH), tenants
        page.events = [
            Event(sound.wall(began), sound.wall(ended), sound.text(kind), sound.text(detail))
            for began, ended, kind, detail, _ in events
        ]
    else:
        page = pages[-1]
    page.last, page.start, page.end = sound.moment(last), sound.wall(start), sound.wall(end)
    page.seconds, page.unexplained_ns = sound.seconds(seconds), sound.count(unexplained_ns)
    page.memory_used = sound.count(used, measures.LARGEST)
    page.bookmarked, page.machine = bool(bookmarked), sound.machine(machine)
    for number, kind, *amounts in rows:
        row = measures.new_row(sound.kind(kind))
        row[1:] = (sound.count(amounts[column]) for column in range(len(row) - 1))
        page.rows[names[number]] = row
    for number in folded_away:
        del page.rows[names[number]]
    tenants.update((names[number], sound.tenancy(*rest)) for number, *rest in held)
    for number in left:
        del tenants[names[number]]
    if opening:
        pages.append(page)
