"""Keeps the chronicle quick and bounded without losing a total.

Each finished hour, day and month is summed up at once, so a long span is read from a few periods.
The parts stay beside the sum until they are too many, and are then simply dropped.
"""

import bisect
import itertools
from collections import Counter
from collections.abc import Sequence
from sqlite3 import Connection

from isotop._record import measures
from isotop._record.chronicle import checked_rows, headers, tables
from isotop._record.events import BALANCE, DAMAGE, ESTIMATE, HEAD_START, UNDO
from isotop._record.gaps import RESET
from isotop._record.periods import DAY, HOUR, MINUTE, SECOND, PeriodHeader, slot_start
from isotop._record.write_buffer import PLOTS_A_PERIOD, spare_keyframes
from isotop.model import Plot

#: How many minutes, hours and days are kept. Counting periods, not their age, means that a clock
#: set wrongly cannot thin anything early.
KEPT_PERIODS = (3 * 24 * 60, 63 * 24, 2 * 366 + 63)
KEPT_SECONDS = 2 * 3600
#: In an hour, a day and a month. Beyond this many, the least plots are folded into OTHERS.
MOST_PLOTS = (1024, 2048, 2048)
#: With this many names, it is names that fill the file, so fewer are kept, and less finely.
_FLOOD_OF_NAMES = 20_000
_HOURS_IN_A_FLOOD = 10 * 24
_PLOTS_IN_A_FLOOD = (384, 384, 384)
_NAMES_A_SWEEP = 5000
KEYFRAME_BYTES = 40_000_000
_MOST_RUNS = 1000
_MOST_EVENTS = 20_000
#: Totals depend on these events, or are wrong without their warning, so they are kept for good.
_LASTING = (RESET, UNDO, ESTIMATE, BALANCE, HEAD_START, DAMAGE)
_SPARED_RESETS = 4


def thin(db: Connection, now: float) -> None:
    kept, most_plots = list(KEPT_PERIODS), MOST_PLOTS
    if checked_rows.count(db, "names") > _FLOOD_OF_NAMES:
        kept[HOUR], most_plots = min(kept[HOUR], _HOURS_IN_A_FLOOD), _PLOTS_IN_A_FLOOD
    # A saved land, or a canyon after a reset, goes on from between two periods: those stay apart.
    cursors = list(tables.bookmarks(db).values())
    cursors += (reset.serial - 1 for reset in tables.events(db, RESET)[-_SPARED_RESETS:])
    families = headers.Families(db)
    limits = zip((KEPT_SECONDS, *kept), (PLOTS_A_PERIOD, *most_plots), strict=True)
    for level, (periods, plots) in zip((SECOND, MINUTE, HOUR, DAY), limits, strict=True):
        _sum_up(db, families, level, now, plots)
        _drop_parts(db, families, level, periods, cursors)
    _forget_unused_names(db)
    _thin_keyframes(db)
    checked_rows.keep_last(db, "runs", _MOST_RUNS)
    checked_rows.keep_last(db, "events", _MOST_EVENTS, f"kind NOT IN {_LASTING}")


def _sum_up(
    db: Connection, families: headers.Families, level: int, now: float, most_plots: int
) -> None:
    slots: dict[float, list[PeriodHeader]] = {}
    for header in sorted(each for each in families.parts_of(db, 0) if each.level == level):
        slots.setdefault(slot_start(header.start, level + 1), []).append(header)
    slots.pop(slot_start(now, level + 1), None)
    for parts in slots.values():
        names: dict[int, Plot] = {}
        rows = tables.total(db, parts, names)
        whole = PeriodHeader(
            parts[0].start,
            max(part.end for part in parts),
            level + 1,
            sum(part.seconds for part in parts),
            measures.cpu_by_kind(rows),
            min(part.first for part in parts),
            max(part.last for part in parts),
            len(rows) > most_plots or any(part.folded for part in parts),
            machine=measures.machine_total(part.machine for part in parts),
        )
        numbers = {plot: number for number, plot in names.items()}
        whole = tables.add_period(db, whole, measures.folded(rows, most_plots), numbers)
        for part in parts:
            headers.put(db, part._replace(parent=whole.id))
    if slots:
        families.read(db)


def _drop_parts(
    db: Connection, families: headers.Families, level: int, kept: int, cursors: Sequence[int]
) -> None:
    """The earliest go first, all the parts of one sum together."""
    sizes = Counter(each.parent for each in families.upper.values() if each.level == level)
    if level == MINUTE:
        sizes.update({parent: minutes.size for parent, minutes in families.summed.items()})
    excess, dropped = sizes.total() - kept, False
    for whole in sorted(families.upper[number] for number in sizes if number):
        if sizes[whole.id] > excess:
            break
        excess -= sizes[whole.id]
        parts = [each for each in families.parts_of(db, whole.id) if each.level == level]
        parted = any(whole.first <= cursor < whole.last for cursor in cursors)
        if not (parted or any(families.has_parts(part.id) for part in parts)):
            tables.remove_periods(db, parts)
            dropped = True
    if dropped:
        families.read(db)


def _forget_unused_names(db: Connection) -> None:
    """Once for every few thousand new names. The mark is kept as a run of its own."""
    (last,) = db.execute("SELECT coalesce(max(id), 0) FROM names").fetchone()
    if tables.runs(db).get("plots swept", 0) >= last // _NAMES_A_SWEEP:
        return
    tables.put_run(db, "plots swept", last // _NAMES_A_SWEEP)
    unused = {number for (number,) in db.execute("SELECT id FROM names")}
    for header in headers.every(db):
        unused.difference_update(tables.columns(db, header).ids)
    checked_rows.delete(db, "names", unused)


def _thin_keyframes(db: Connection) -> None:
    frames = tables.keyframes(db)
    sizes = [size for _, size, _ in frames]
    if sum(sizes) <= KEYFRAME_BYTES:
        return
    periods = list(headers.every(db))
    parents = {header.parent for header in periods}
    finest = sorted(header for header in periods if header.id not in parents)
    starts = [header.start for header in finest]
    recorded = [0.0, *itertools.accumulate(header.seconds for header in finest)]

    def age(wall: float) -> float:
        index = bisect.bisect_right(starts, wall) - 1
        return recorded[index] + min(wall - starts[index], finest[index].seconds) if ~index else 0.0

    for index in spare_keyframes([age(wall) for wall, _, _ in frames], sizes, KEYFRAME_BYTES):
        for table in ("keyframes", "lands"):
            checked_rows.delete(db, table, frames[index][2:])
