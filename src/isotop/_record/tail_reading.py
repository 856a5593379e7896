"""Reads a tail, of either version, as far as it is whole."""

import contextlib
import json
import os
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from isotop._base import files
from isotop._base.errors import Newer
from isotop._record import measures, old_formats, tail_tip, validate
from isotop._record.events import Event
from isotop._record.tail import MAGIC, VERSION
from isotop._record.usage import PlotMemory
from isotop._record.write_buffer import PendingPeriod
from isotop.model import Plot

#: Far above any real tail. It bounds what a hostile file can make a reader allocate.
_LARGEST = 64 << 20
_PIECE = 256
#: Every addition ends with the first of these. After a sound one, the second ends the stream.
_FLUSHED, _LAST_BLOCK = b"\0\0\xff\xff", b"\1\0\0\xff\xff"


class TailContent(NamedTuple):
    periods: list[PendingPeriod]
    #: Whether more was written than can be read. A tail that is only cut short is not damaged.
    damaged: bool = False


def read(file: Path) -> TailContent:
    """Raises Newer and OSError."""
    whole, has_lost_tip = _joined(file)
    text, damaged = _unpacked(whole[len(MAGIC) + 2 :])
    damaged |= has_lost_tip
    reader = _Reader()
    try:
        for line in text.split(b"\n")[:-1]:
            if int(line[:8], 16) != zlib.crc32(line[8:]):
                raise ValueError("a line fails its checksum")
            reader.take(json.loads(line[8:]))
    except (ValueError, TypeError, LookupError, RecursionError):
        damaged = True
    # The magic has no checksum, so the version in the first line overrides it.
    claimed = whole[:32].partition(b"\n")[0].removeprefix(MAGIC).strip()
    if (reader.version or (int(claimed) if claimed.isdigit() else 0)) > VERSION:
        raise Newer("the record is from a newer isotop; upgrade to use it")
    return TailContent(reader.periods, damaged)


def mentions(file: Path, kind: str) -> int | None:
    """About how many events of a kind it holds, far more cheaply than by `read`."""
    with contextlib.suppress(OSError, zlib.error):
        text = zlib.decompressobj().decompress(_joined(file)[0][len(MAGIC) + 2 :], _LARGEST)
        return text.count(json.dumps(kind).encode())
    return None


def _joined(file: Path) -> tuple[bytes, bool]:
    """With its tip, and whether damage keeps that from following it."""
    tip = tail_tip.read(file, _LARGEST)  # first: what leaves it is in the file by then
    try:
        with files.open_regular(file) as stream:
            status = os.fstat(stream.fileno())
            saved = stream.read(min(status.st_size, _LARGEST))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return b"", False
    whole = tail_tip.joined(saved, tip)
    is_cut_off = whole is saved and tail_tip.is_for(tip, len(saved), status.st_ino)
    # A later tail may have the same length and inode, but by then the tip has been removed.
    return whole, is_cut_off and tail_tip.read(file, len(tip)) == tip


def _unpacked(packed: bytes) -> tuple[bytes, bool]:
    """In small pieces, because zlib gives nothing of a piece that has damage anywhere in it."""
    unpacker, text = zlib.decompressobj(), bytearray()
    for offset in range(0, len(packed), _PIECE):
        piece, before = packed[offset : offset + _PIECE], unpacker.copy()
        try:
            text += unpacker.decompress(piece)
        except zlib.error:
            with contextlib.suppress(zlib.error):
                for byte in piece:
                    text += before.decompress(bytes([byte]))
            return bytes(text), True
        if len(text) > _LARGEST:
            return bytes(text), True
    with contextlib.suppress(zlib.error):
        unpacker.decompress(_LAST_BLOCK + zlib.adler32(text).to_bytes(4))
    is_whole = unpacker.eof and not unpacker.unused_data and text.endswith(b"\n")
    return bytes(text), packed.endswith(_FLUSHED) and bool(text) and not is_whole


class _Reader:
    def __init__(self) -> None:
        self.version = 0
        self.periods: list[PendingPeriod] = []
        self._columns = measures.stored_columns(old_formats.MEASURES)
        self._names: list[Plot] = []
        self._live: dict[Plot, PlotMemory] = {}

    def take(self, line: Any) -> None:
        if isinstance(line, dict):
            self.version = validate.count(line["version"])
            self._columns = measures.stored_columns(line["measures"])
        else:
            self._apply(*(line if self.version else old_formats.tail_line(*line)))

    def _apply(self, opening: Any, times: Any, machine: Any, *plots: Any) -> None:
        (last, start, end, seconds, bookmarked), (amounts, state) = times, machine
        new_names, rows, folded_away, live, gone = plots
        names, last = self._names, validate.moment(last)
        names += (validate.plot(*name) for name in new_names)
        if opening:
            run, number, first, level, events = opening
            number = validate.count(number, measures.LARGEST)
            first = first and validate.moment(first)
            period = PendingPeriod(validate.text(run), number, first, last, 0, 0)
            period.level, period.live_plots = validate.level(level), self._live
            for began, ended, kind, detail, _ in events:
                when = validate.wall(began), validate.wall(ended)
                period.events.append(Event(*when, validate.text(kind), validate.text(detail)))
        else:
            period = self.periods[-1]
        period.last, period.start, period.end = last, validate.wall(start), validate.wall(end)
        period.seconds, period.bookmarked = validate.seconds(seconds), bool(bookmarked)
        period.amounts, period.machine = validate.machine_amounts(amounts), validate.machine(state)
        for number, *stored in rows:
            row = [0 if at is None else validate.count(stored[at]) for at in self._columns]
            validate.kind(row[measures.KIND])
            period.rows[names[number]] = row
        for number in folded_away:
            del period.rows[names[number]]
        self._live.update((names[number], validate.plot_memory(*rest)) for number, *rest in live)
        for number in gone:
            del self._live[names[number]]
        if opening:
            self.periods.append(period)
