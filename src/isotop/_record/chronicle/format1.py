"""The record as format 1 kept it: in other tables, and its newest minutes inside the land file."""

import bisect
import itertools
import struct
import zlib
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from isotop._base import files
from isotop._record import land_bytes, measures, sound
from isotop._record.chronicle import headings, tables
from isotop._record.chronicle.packing import checked
from isotop._record.draft import Draft, Keyframe, Page
from isotop._record.events import Event
from isotop._record.periods import MONTH, Heading
from isotop._record.usage import Machine

_HEADING = struct.Struct("<ddqdqqqqq")
#: Kind, CPU time, estimated CPU time and memory.
_MEASURES = 4
#: A plot's number, and then those.
_WAITING_ROW = struct.Struct("<5q")


def convert(db: Connection) -> None:
    """Fill the new tables from the old. Rows and lands are stored as they were."""
    latest: list[float] = []
    for serial, row in enumerate(db.execute("SELECT * FROM periods ORDER BY level DESC, id"), 1):
        if zlib.crc32(_HEADING.pack(*row[1:-1])) != row[-1]:
            raise ValueError("a heading fails its checksum")
        heading = Heading._make((*row[1:6], row[6:10], 0, 0, serial, serial, False, 0, row[0]))
        headings.put(db, heading, _MEASURES)
        latest.append(max([heading.end, *latest[-1:]]))
    for row in db.execute("SELECT * FROM gaps ORDER BY rowid"):
        start, end, reason = checked(row)
        tables.add_event(db, Event(start, end, reason, "", bisect.bisect_right(latest, end) + 1))


def waiting_in(land: Path) -> Draft:
    """What a land file of format 1 holds of the record. Raises Newer."""
    for file in (land, files.beside(land, "previous")):
        try:
            with files.open_regular(file) as stream:
                if land_bytes.version_of(stream) > 1:
                    break
                return _draft(*land_bytes.decode(stream, lambda name: name.startswith("history")))
        except OSError:
            break
        except (ValueError, TypeError, LookupError, struct.error):
            continue  # whoever loads the land tells of the damage
    return Draft()


def _draft(facts: dict[str, Any], blocks: dict[str, land_bytes.Block]) -> Draft:
    draft = Draft()
    if facts["last"] is None:
        return draft
    last = sound.moment(facts["last"])
    plots = [sound.plot(*key) for key in facts["history_plots"]]
    rows, lands = _WAITING_ROW.iter_unpack(blocks["history_rows"].data), 0
    for batch in facts["history"]:
        name = sound.text(batch["run"]), sound.count(batch["serial"], measures.LARGEST)
        for start, end, level, seconds, unexplained_ns, count in batch["periods"]:
            page = Page(*name, None, last, sound.wall(start), sound.wall(end))
            page.level, page.seconds = sound.count(level, MONTH), sound.seconds(seconds)
            page.unexplained_ns = sound.count(unexplained_ns)
            for number, kind, *amounts in itertools.islice(rows, count):
                page.rows[plots[number]] = row = measures.new_row(sound.kind(kind))
                row[1:_MEASURES] = map(sound.count, amounts)
            draft.pages.append(page)
        for start, end, reason in batch["gaps"]:
            gap = Event(sound.wall(start), sound.wall(end), sound.text(reason))
            draft.pages.append(Page(*name, None, last, gap.end, gap.end, events=[gap]))
        for wall, size in batch["keyframes"]:
            packed = blocks["history_lands"].data[lands : lands + size]
            draft.keyframes.append(Keyframe(sound.wall(wall), packed))
            lands += size
    draft.pages.sort(key=lambda page: page.start)
    head = Page(f"land of {last.wall}", 1, None, last, last.wall, last.wall, bookmarked=True)
    total, unreadable = sound.count(facts["memory_total"]), sound.count(facts["unreadable"])
    head.machine = Machine(total, 0, unreadable, bool(facts["hidden"]))
    head.tenants = sound.tenants([*row[:3], *row[6:8]] for row in facts["plots"] if row[7])
    draft.pages.append(head)
    return draft
