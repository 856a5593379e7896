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
from isotop._record import measures, tail_tip, validate
from isotop._record.events import Event
from isotop._record.periods import MONTH
from isotop._record.usage import Machine, PlotMemory
from isotop._record.write_buffer import PendingPeriod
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

    def __init__(self, file: Path, periods: Sequence[PendingPeriod]) -> None:
        self._file, self._tip_file = file, tail_tip.path_for(file)
        self._saved = _Stream()
        #: Its descriptor, and the stream as it has run on there from what is saved.
        self._tip: tuple[int, _Stream] | None = None
        data = b"%s%d\n" % (_MAGIC, VERSION) + self._saved.changes(periods)
        files.replace(file, data)
        tail_tip.remove(self._tip_file)
        self._descriptor = os.open(file, os.O_WRONLY | os.O_APPEND)
        self._size, self._checksum = len(data), zlib.crc32(data)

    def is_intact(self) -> bool:
        """Whether the file is still this one, with nothing but what was written here."""
        found = files.identity(self._file)
        return bool(found and found[::2] == (os.fstat(self._descriptor).st_ino, self._size))

    def update(self, periods: Sequence[PendingPeriod], durably: bool) -> None:
        """Only if it `follows` them. A failure spoils it."""
        # Tails with no page are all alike, so a tip could not say which of them it follows.
        may_wait = not durably and self._saved.periods and not _may_freeze(periods[-1].machine)
        if may_wait and self._add_to_tip(periods):
            return
        data = self._saved.changes(periods)
        files.write_all(self._descriptor, data)
        self._size, self._checksum = self._size + len(data), zlib.crc32(data, self._checksum)
        if durably:
            files.sync(self._descriptor)
        self._close_tip()
        tail_tip.remove(self._tip_file)

    def follows(self, periods: Sequence[PendingPeriod]) -> bool:
        """Whether they are the pages written so far and any later, with none filed or merged."""
        return (self._tip[1] if self._tip else self._saved).follows(periods)

    def close(self) -> None:
        """The tip stays for as long as the file does."""
        if not files.identity(self._file):
            tail_tip.remove(self._tip_file)
        self._close_tip()
        os.close(self._descriptor)

    def _add_to_tip(self, periods: Sequence[PendingPeriod]) -> bool:
        """False where there is no shared memory, or it is full or has been swept."""
        try:
            if not self._tip:
                descriptor = tail_tip.create(self._tip_file, self._size, self._checksum)
                self._tip = descriptor, self._saved.fork()
            descriptor, stream = self._tip
            files.write_all(descriptor, stream.changes(periods))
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
        self.periods = 0
        self._packer = zlib.compressobj()
        self._numbers: dict[Plot, int] = {}
        self._live_plots: Mapping[Plot, PlotMemory] = {}
        #: The last page written, which may have grown since, and its rows as they were written.
        self._period: PendingPeriod | None = None
        self._rows: measures.Rows = {}

    def fork(self) -> "_Stream":
        other = copy.copy(self)
        other._packer = self._packer.copy()
        other._numbers, other._rows = self._numbers.copy(), self._rows.copy()
        return other

    def follows(self, periods: Sequence[PendingPeriod]) -> bool:
        return not self.periods or self._period in periods[self.periods - 1 : self.periods]

    def changes(self, periods: Sequence[PendingPeriod]) -> bytes:
        lines = map(self._line, periods[max(self.periods - 1, 0) :])
        return b"".join(map(self._packer.compress, lines)) + self._packer.flush(zlib.Z_SYNC_FLUSH)

    def _line(self, period: PendingPeriod) -> bytes:
        new = period is not self._period
        if new:
            self._period, self.periods, self._rows = period, self.periods + 1, {}
        written = self._rows
        rows = {plot: row[:] for plot, row in period.rows.items() if written.get(plot) != row}
        written.update(rows)
        folded_away = written.keys() - period.rows.keys() if len(written) > len(period.rows) else ()
        for plot in folded_away:
            del written[plot]
        before, self._live_plots = self._live_plots, period.live_plots
        moved = sorted({plot for plot, _ in before.items() ^ period.live_plots.items()})
        live_plots = {plot: period.live_plots[plot] for plot in moved if plot in period.live_plots}
        numbers = self._numbers
        names = [plot for plot in rows | live_plots if plot not in numbers]
        numbers.update((plot, number) for number, plot in enumerate(names, len(numbers)))
        change = [
            [period.run, period.number, period.first, period.level, period.events] if new else None,
            [period.last, period.start, period.end, period.seconds, period.unexplained_ns],
            [period.memory_used, period.bookmarked, period.machine],
            names,
            [[numbers[plot], *row] for plot, row in rows.items()],
            [numbers[plot] for plot in folded_away],
            [[numbers[plot], *plot_memory] for plot, plot_memory in live_plots.items()],
            [numbers[plot] for plot in moved if plot not in live_plots],
        ]
        body = _JSON.encode(change).encode()
        return b"%08x%s\n" % (zlib.crc32(body), body)


def _may_freeze(machine: Machine) -> bool:
    """If it has to be switched off, its last minutes are the ones that will be asked about."""
    return machine.memory_used > _MEMORY_NEARLY_GONE * machine.memory_total


def read(file: Path) -> list[PendingPeriod]:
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
    periods: list[PendingPeriod] = []
    names: list[Plot] = []
    live_plots: dict[Plot, PlotMemory] = {}
    with contextlib.suppress(zlib.error, ValueError, TypeError, LookupError, RecursionError):
        for line in _lines(packed):
            if int(line[:8], 16) != zlib.crc32(line[8:]):
                break
            _apply(json.loads(line[8:]), periods, names, live_plots)
    return periods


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


def _apply(
    change: Any, periods: list[PendingPeriod], names: list[Plot], live_plots: dict[Plot, PlotMemory]
) -> None:
    opening, sums, (used, bookmarked, machine), new_names, rows, folded_away, held, left = change
    last, start, end, seconds, unexplained_ns = sums
    names += (validate.plot(*name) for name in new_names)
    if opening:
        run, number, first, level, events = opening
        first, last = first and validate.moment(first), validate.moment(last)
        period = PendingPeriod(
            validate.text(run), validate.count(number, measures.LARGEST), first, last, 0, 0
        )
        period.level, period.live_plots = validate.count(level, MONTH), live_plots
        period.events = [
            Event(
                validate.wall(began),
                validate.wall(ended),
                validate.text(kind),
                validate.text(detail),
            )
            for began, ended, kind, detail, _ in events
        ]
    else:
        period = periods[-1]
    period.last, period.start, period.end = (
        validate.moment(last),
        validate.wall(start),
        validate.wall(end),
    )
    period.seconds, period.unexplained_ns = (
        validate.seconds(seconds),
        validate.count(unexplained_ns),
    )
    period.memory_used = validate.count(used, measures.LARGEST)
    period.bookmarked, period.machine = bool(bookmarked), validate.machine(machine)
    for number, kind, *amounts in rows:
        row = measures.new_row(validate.kind(kind))
        row[1:] = (validate.count(amounts[column]) for column in range(len(row) - 1))
        period.rows[names[number]] = row
    for number in folded_away:
        del period.rows[names[number]]
    live_plots.update((names[number], validate.plot_memory(*rest)) for number, *rest in held)
    for number in left:
        del live_plots[names[number]]
    if opening:
        periods.append(period)
