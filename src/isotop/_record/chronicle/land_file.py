"""What a land file knows of the record, although the land is only a cache of it.

In format 1 it held the newest minutes. Its totals may reach back further than the chronicle, if
that was erased or set aside. And a land that a reset put aside undoes that reset by coming back.
"""

import contextlib
import glob
import itertools
import json
import struct
from collections.abc import Callable
from pathlib import Path
from sqlite3 import Connection
from typing import Any, TypeVar

from isotop._base import files
from isotop._base.errors import Newer
from isotop._record import events, land_bytes, measures, validate
from isotop._record.chronicle import tables
from isotop._record.chronicle.read_transaction import ReadTransaction, Since
from isotop._record.events import BALANCE, ESTIMATE, HEAD_START, Event
from isotop._record.gaps import RESET
from isotop._record.measures import CPU, ESTIMATED, KIND, Rows
from isotop._record.periods import MONTH
from isotop._record.usage import Estimate, Machine, Moment, PlotCpu
from isotop._record.write_buffer import Keyframe, PendingPeriod, WriteBuffer
from isotop.model import Kind

Found = TypeVar("Found")
#: A plot's number, kind, CPU time, estimated CPU time and memory.
_WAITING_ROW = struct.Struct("<5q")


def waiting_in(land: Path) -> WriteBuffer:
    """The minutes in a land file of format 1. Raises Newer and OSError."""
    return _read(land, _waiting, latest=1) or WriteBuffer()


def mark_of(land: Path) -> str:
    """Its last sample and its age, which tell it from any other land. Raises Newer and OSError."""
    return _read(land, lambda facts, _: _mark(facts)) or ""


def _mark(facts: dict[str, Any]) -> str:
    return json.dumps([facts["last"], facts["model_ms"]])


def mark_resets(db: Connection, land: Path) -> None:
    """Tie each reset by an earlier release to the land that it put aside, for undoing it."""
    for aside in land.parent.glob(f"{glob.escape(land.name)}.reset-*[0-9]"):
        with contextlib.suppress(Newer, OSError):
            if found := _read(aside, lambda it, _: (validate.moment(it["last"]), _mark(it))):
                last, mark = found
                tables.mark_reset(db, last.wall, mark)


def add_opening_balance(db: Connection, txn: ReadTransaction, land: Path) -> None:
    """Give a new chronicle the totals and gaps that only the land has. Raises Newer and OSError."""
    saved = _read(land, _totals)
    if not saved:
        return
    cursor, totals, gaps = saved
    canyon = txn.since(None)
    kept, later = _amounts(txn, canyon), _amounts(txn, txn.since(cursor))
    rows = {plot: [row.kind, row.cpu_ns, row.estimated_ns] for plot, row in totals.cpu.items()}
    for sign, amounts in ((1, later), (-1, kept)):
        for plot, (kind, cpu_ns, estimated_ns) in amounts.cpu.items():
            row = rows.setdefault(plot, [kind, 0, 0])
            row[1:] = row[1] + sign * cpu_ns, row[2] + sign * estimated_ns
    excess = sum(row[1] for row in rows.values())
    began = min((header.start for header in txn.parts_of(None)), default=cursor.wall)
    is_covered = txn.head and began <= cursor.wall <= txn.head.last.wall
    if is_covered and any(event.kind == HEAD_START for event in txn.events):
        # The chronicle has seen it all, so the land rightly has more only after an undone reset.
        ever = sum(sum(header.cpu_by_kind) for header in txn.parts_of(None))
        if excess > 1.01 * max(ever - sum(row.cpu_ns for row in kept.cpu.values()), 0):
            return
    # Both have folded their least plots into OTHERS, so the plots' excesses may add up to more.
    owed, cpu = sum(max(row[1], 0) for row in rows.values()), {}
    for plot, (of_kind, cpu_ns, estimated_ns) in rows.items():
        if cpu_ns > 0 and (share := cpu_ns * excess // owed) > 0:
            cpu[plot] = PlotCpu(Kind(of_kind), share, min(max(estimated_ns, 0), share))
    seconds = round(max(totals.seconds + later.seconds - kept.seconds, 0.0), 3)
    unexplained_ns = max(totals.unexplained_ns + later.unexplained_ns - kept.unexplained_ns, 0)
    serial = max((reset.serial for reset in events.standing_resets(canyon.events)), default=0)
    known = {event.gap for event in txn.events}
    for gap in gaps:
        if not serial and (gap.end <= began + 1 or gap.kind == RESET) and gap.gap not in known:
            tables.add_event(db, gap)
    if cpu or seconds or unexplained_ns:
        balance = events.of_estimate(began, Estimate(seconds, cpu, {}, unexplained_ns), BALANCE)
        tables.add_event(db, balance._replace(serial=serial))


def _amounts(txn: ReadTransaction, since: Since) -> Estimate:
    rows: Rows = {}
    seconds, unexplained_ns = 0.0, 0
    for header in txn.periods_in(since):
        share = since.share(header)
        seconds += header.seconds * share
        unexplained_ns += round(header.unexplained_ns * share)
        part = txn.rows(header)
        if share < 1:
            part = ((plot, [row[KIND], *(int(n * share) for n in row[1:])]) for plot, row in part)
        measures.add(rows, part)
    for event in since.events:
        if event.kind == ESTIMATE:
            seconds += (estimate := events.estimate_of(event)).seconds
            measures.add_estimate(rows, estimate)
    cpu = {plot: PlotCpu(Kind(row[KIND]), row[CPU], row[ESTIMATED]) for plot, row in rows.items()}
    return Estimate(seconds, cpu, {}, unexplained_ns)


def _read(
    land: Path,
    interpret: Callable[[dict[str, Any], dict[str, land_bytes.StoredArray]], Found],
    latest: int = land_bytes.VERSION,
) -> Found | None:
    """From the newest sound save, unless its format is after the `latest`."""
    for file in (land, files.beside(land, "previous")):
        if not file.is_file():
            break
        try:
            with files.open_regular(file) as stream:
                if land_bytes.version_of(stream) > latest:
                    break
                return interpret(*land_bytes.decode(stream, lambda name: name[:7] == "history"))
        except FileNotFoundError:
            break
        except (ValueError, TypeError, LookupError, struct.error):
            continue  # whoever loads the land tells of the damage
    return None


def _totals(facts: dict[str, Any], _: object) -> tuple[Moment, Estimate, list[Event]]:
    cpu = {
        validate.plot(cgroup, name): PlotCpu(validate.kind(kind), *map(validate.count, (ns, part)))
        for cgroup, name, kind, ns, _, part, *_ in facts["plots"]
    }
    seconds = validate.count(facts["model_ms"], 1 << 62) / 1000
    gaps = [
        Event(validate.wall(a), validate.wall(b), validate.text(why)) for a, b, why in facts["gaps"]
    ]
    totals = Estimate(seconds, cpu, {}, validate.count(facts["unexplained_ns"]))
    return validate.moment(facts["last"]), totals, [gap for gap in gaps if gap.gap]


def _waiting(facts: dict[str, Any], blocks: dict[str, land_bytes.StoredArray]) -> WriteBuffer:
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
            period.amounts = validate.machine_amounts({"unexplained_ns": unexplained_ns})
            for number, kind, *amounts in itertools.islice(rows, count):
                period.rows[plots[number]] = row = measures.new_row(validate.kind(kind))
                row[1:4] = map(validate.count, amounts)
            buffer.periods.append(period)
        for start, end, reason in batch["gaps"]:
            gap = Event(validate.wall(start), validate.wall(end), validate.text(reason))
            buffer.periods.append(PendingPeriod(*name, None, last, gap.end, gap.end, events=[gap]))
        for wall, size in batch["keyframes"]:
            packed = blocks["history_lands"].data[lands : lands + size]
            buffer.keyframes.append(Keyframe(validate.wall(wall), packed))
            lands += size
    buffer.periods.sort(key=lambda period: period.start)
    head = PendingPeriod(f"land of {last.wall}", 1, None, last, last.wall, last.wall)
    total, unreadable = validate.count(facts["memory_total"]), validate.count(facts["unreadable"])
    head.machine = Machine(total, 0, unreadable, bool(facts["hidden"]))
    head.live_plots = validate.live_plots([*row[:3], *row[6:8]] for row in facts["plots"] if row[7])
    head.bookmarked = True
    buffer.periods.append(head)
    return buffer
