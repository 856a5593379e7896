"""The tail file: the pages that are not in the chronicle yet, brought up to date every few seconds.

A commit to SQLite writes tens of kilobytes, and an addition to this file about a hundred bytes.
After its magic it is one zlib stream of lines, each a CRC-32 and the JSON of what has changed.
"""

import contextlib
import json
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from isotop._base import files
from isotop._base.errors import Newer
from isotop._record import measures, sound
from isotop._record.draft import Page
from isotop._record.events import Event
from isotop._record.periods import MONTH
from isotop._record.usage import Tenancy
from isotop.model import Plot

VERSION = 1
_MAGIC = b"isotop tail "
#: Far above any real tail. It bounds what a hostile file can make a reader allocate.
_LARGEST = 64 << 20
_PIECE = 256
_JSON = json.JSONEncoder(separators=(",", ":"), check_circular=False)


class Tail:
    """The writer's end. Making one replaces the file. Raises OSError."""

    def __init__(self, file: Path, pages: Sequence[Page]) -> None:
        self._file = file
        self._packer = zlib.compressobj()
        self._numbers: dict[Plot, int] = {}
        self._tenants: Mapping[Plot, Tenancy] = {}
        #: The last page written, which may have grown since, and its rows as they were written.
        self._page: Page | None = None
        self._pages = 0
        self._rows: measures.Rows = {}
        data = b"%s%d\n" % (_MAGIC, VERSION) + self._changes(pages)
        files.replace(file, data)
        self._descriptor = os.open(file, os.O_WRONLY | os.O_APPEND)
        self._size = len(data)

    def is_intact(self) -> bool:
        """Whether the file is still this one, with nothing but what was written here."""
        found = files.identity(self._file)
        return bool(found and found[::2] == (os.fstat(self._descriptor).st_ino, self._size))

    def update(self, pages: Sequence[Page], durably: bool) -> None:
        """Only if it `follows` them. A failure spoils it."""
        data = self._changes(pages[max(self._pages - 1, 0) :])
        while data:
            written = os.write(self._descriptor, data)
            self._size, data = self._size + written, data[written:]
        if durably:
            files.sync(self._descriptor)

    def follows(self, pages: Sequence[Page]) -> bool:
        """Whether they are the pages written so far and any later, with none filed or merged."""
        return not self._pages or self._page in pages[self._pages - 1 : self._pages]

    def close(self) -> None:
        os.close(self._descriptor)

    def _changes(self, pages: Sequence[Page]) -> bytes:
        packed = [self._packer.compress(self._line(page)) for page in pages]
        return b"".join(packed) + self._packer.flush(zlib.Z_SYNC_FLUSH)

    def _line(self, page: Page) -> bytes:
        new = page is not self._page
        if new:
            self._page, self._pages, self._rows = page, self._pages + 1, {}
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


def read(file: Path) -> list[Page]:
    """Everything up to the first thing that is cut short or damaged. Raises Newer and OSError."""
    try:
        with files.open_regular(file) as stream:
            version = stream.readline(32).removeprefix(_MAGIC).strip()
            packed = stream.read(min(os.fstat(stream.fileno()).st_size, _LARGEST))
    except (FileNotFoundError, NotADirectoryError):
        return []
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
