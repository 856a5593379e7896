"""The record as format 1 kept it: in other tables, and its newest minutes inside the land file."""

import bisect
import itertools
import struct
import zlib
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from isotop._base import files
from isotop._record import land_bytes, measures, validate
from isotop._record.chronicle import headers, tables
from isotop._record.chronicle.packing import checked
from isotop._record.events import Event
from isotop._record.periods import MONTH, PeriodHeader
from isotop._record.usage import Machine
from isotop._record.write_buffer import Keyframe, PendingPeriod, WriteBuffer

_HEADER = struct.Struct("<ddqdqqqqq")
#: Kind, CPU time, estimated CPU time and memory.
_MEASURES = 4
#: A plot's number, and then those.
_WAITING_ROW = struct.Struct("<5q")


def convert(db: Connection) -> None:
    """Fill the new tables from the old. Rows and lands are stored as they were."""
    latest: list[float] = []
    for serial, row in enumerate(db.execute("SELECT * FROM periods ORDER BY level DESC, id"), 1):
        if zlib.crc32(_HEADER.pack(*row[1:-1])) != row[-1]:
            raise ValueError("a heading fails its checksum")
        header = PeriodHeader._make((*row[1:6], row[6:10], 0, 0, serial, serial, False, 0, row[0]))
        headers.put(db, header, _MEASURES)
        latest.append(max([header.end, *latest[-1:]]))
    for row in db.execute("SELECT * FROM gaps ORDER BY rowid"):
        start, end, reason = checked(row)
        tables.add_event(db, Event(start, end, reason, "", bisect.bisect_right(latest, end) + 1))


def waiting_in(land: Path) -> WriteBuffer:
    """What a land file of format 1 holds of the record. Raises Newer."""
    for file in (land, files.beside(land, "previous")):
        try:
            with files.open_regular(file) as stream:
                if land_bytes.version_of(stream) > 1:
                    break
                return _buffer(*land_bytes.decode(stream, lambda name: name.startswith("history")))
        except OSError:
            break
        except (ValueError, TypeError, LookupError, struct.error):
            continue  # whoever loads the land tells of the damage
    return WriteBuffer()


def _buffer(facts: dict[str, Any], blocks: dict[str, land_bytes.StoredArray]) -> WriteBuffer:
    buffer = WriteBuffer()
    if facts["last"] is None:
        return buffer
    last = validate.moment(facts["last"])
    plots = [validate.plot(*key) for key in facts["history_plots"]]
    rows, lands = _WAITING_ROW.iter_unpack(blocks["history_rows"].data), 0
    for batch in facts["history"]:
        name = validate.text(batch["run"]), validate.count(batch["serial"], measures.LARGEST)
        for start, end, level, seconds, unexplained_ns, count in batch["periods"]:
            period = PendingPeriod(*name, None, last, validate.wall(start), validate.wall(end))
            period.level, period.seconds = validate.count(level, MONTH), validate.seconds(seconds)
            period.unexplained_ns = validate.count(unexplained_ns)
            for number, kind, *amounts in itertools.islice(rows, count):
                period.rows[plots[number]] = row = measures.new_row(validate.kind(kind))
                row[1:_MEASURES] = map(validate.count, amounts)
            buffer.periods.append(period)
        for start, end, reason in batch["gaps"]:
            gap = Event(validate.wall(start), validate.wall(end), validate.text(reason))
            buffer.periods.append(PendingPeriod(*name, None, last, gap.end, gap.end, events=[gap]))
        for wall, size in batch["keyframes"]:
            packed = blocks["history_lands"].data[lands : lands + size]
            buffer.keyframes.append(Keyframe(validate.wall(wall), packed))
            lands += size
    buffer.periods.sort(key=lambda period: period.start)
    head = PendingPeriod(
        f"land of {last.wall}", 1, None, last, last.wall, last.wall, bookmarked=True
    )
    total, unreadable = validate.count(facts["memory_total"]), validate.count(facts["unreadable"])
    head.machine = Machine(total, 0, unreadable, bool(facts["hidden"]))
    head.live_plots = validate.live_plots([*row[:3], *row[6:8]] for row in facts["plots"] if row[7])
    buffer.periods.append(head)
    return buffer
