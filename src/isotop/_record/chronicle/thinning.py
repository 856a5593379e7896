"""Keeps the chronicle quick and bounded without losing a total.

Each finished hour, day and month is summed up at once, so a long span is read from a few periods.
The parts stay beside the sum until they are too many, and are then simply dropped.
"""

import bisect
import itertools
from collections.abc import Sequence
from sqlite3 import Connection

from isotop._record import measures
from isotop._record.chronicle import tables
from isotop._record.draft import spare_keyframes
from isotop._record.gaps import RESET
from isotop._record.periods import DAY, HOUR, MINUTE, Heading, slot_start
from isotop.model import Plot

#: How many minutes, hours and days are kept. Counting periods, not their age, means that a clock
#: set wrongly cannot thin anything early.
KEPT_PERIODS = (3 * 24 * 60, 63 * 24, 2 * 366 + 63)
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


def thin(db: Connection, now: float) -> None:
    kept, most_plots = list(KEPT_PERIODS), MOST_PLOTS
    if db.execute("SELECT count(*) FROM plots").fetchone()[0] > _FLOOD_OF_NAMES:
        kept[HOUR], most_plots = min(kept[HOUR], _HOURS_IN_A_FLOOD), _PLOTS_IN_A_FLOOD
    periods = {heading.id: heading for heading in tables.headings(db)}
    # A land goes on from between two periods, so those must stay apart.
    places = list(tables.bookmarks(db).values())
    query = "SELECT serial - 1 FROM events WHERE kind = ? ORDER BY rowid DESC LIMIT 1"
    places += db.execute(query, (RESET,)).fetchone() or ()
    for level in (MINUTE, HOUR, DAY):
        _sum_up(db, periods, level, now, most_plots[level])
        _drop_parts(db, periods, level, kept[level], places)
    _forget_unused_plots(db, list(periods.values()))
    _thin_keyframes(db, list(periods.values()))
    tables.keep_last(db, "runs", _MOST_RUNS)
    tables.keep_last(db, "events", _MOST_EVENTS)


def _sum_up(
    db: Connection, periods: dict[int, Heading], level: int, now: float, most_plots: int
) -> None:
    slots: dict[float, list[Heading]] = {}
    for heading in sorted(h for h in periods.values() if h.level == level and not h.parent):
        slots.setdefault(slot_start(heading.start, level + 1), []).append(heading)
    slots.pop(slot_start(now, level + 1), None)
    for parts in slots.values():
        rows: measures.Rows = {}
        names: dict[int, Plot] = {}
        for part in parts:
            measures.add(rows, tables.rows(db, part, names))
        whole = Heading(
            parts[0].start,
            max(part.end for part in parts),
            level + 1,
            sum(part.seconds for part in parts),
            min(sum(part.unexplained_ns for part in parts), measures.LARGEST),
            measures.cpu_by_kind(rows),
            max(part.memory_used for part in parts),
            max(part.memory_total for part in parts),
            min(part.first for part in parts),
            max(part.last for part in parts),
            len(rows) > most_plots or any(part.folded for part in parts),
        )
        numbers = {plot: number for number, plot in names.items()}
        whole = tables.add_period(db, whole, measures.folded(rows, most_plots), numbers)
        periods[whole.id] = whole
        for part in parts:
            periods[part.id] = part._replace(parent=whole.id)
            tables.put_heading(db, periods[part.id])


def _drop_parts(
    db: Connection, periods: dict[int, Heading], level: int, kept: int, places: Sequence[int]
) -> None:
    """The earliest go first, all the parts of one sum together."""
    families: dict[int, list[Heading]] = {}
    for heading in periods.values():
        if heading.level == level:
            families.setdefault(heading.parent, []).append(heading)
    excess = sum(map(len, families.values())) - kept
    families.pop(0, None)
    parents = {heading.parent for heading in periods.values()}
    for whole in sorted(periods[number] for number in families):
        parts = families[whole.id]
        if len(parts) > excess:
            break
        excess -= len(parts)
        parted = any(whole.first <= place < whole.last for place in places)
        if not parted and parents.isdisjoint(part.id for part in parts):
            tables.remove_periods(db, parts)
            for part in parts:
                del periods[part.id]


def _forget_unused_plots(db: Connection, periods: Sequence[Heading]) -> None:
    """Once for every few thousand new names. The mark is kept as a run of its own."""
    (last,) = db.execute("SELECT coalesce(max(id), 0) FROM plots").fetchone()
    if tables.runs(db).get("plots swept", 0) >= last // _NAMES_A_SWEEP:
        return
    tables.put_run(db, "plots swept", last // _NAMES_A_SWEEP)
    unused = {number for (number,) in db.execute("SELECT id FROM plots")}
    for heading in periods:
        unused.difference_update(tables.columns(db, heading).ids)
    db.executemany("DELETE FROM plots WHERE id = ?", zip(unused))


def _thin_keyframes(db: Connection, periods: Sequence[Heading]) -> None:
    frames = tables.keyframes(db)
    sizes = [size for _, size, _ in frames]
    if sum(sizes) <= KEYFRAME_BYTES:
        return
    parents = {heading.parent for heading in periods}
    finest = sorted(heading for heading in periods if heading.id not in parents)
    starts = [heading.start for heading in finest]
    recorded = [0.0, *itertools.accumulate(heading.seconds for heading in finest)]

    def age(wall: float) -> float:
        index = bisect.bisect_right(starts, wall) - 1
        return recorded[index] + min(wall - starts[index], finest[index].seconds) if ~index else 0.0

    for index in spare_keyframes([age(wall) for wall, _, _ in frames], sizes, KEYFRAME_BYTES):
        db.execute("DELETE FROM keyframes WHERE id = ?", frames[index][2:])
        db.execute("DELETE FROM lands WHERE id = ?", frames[index][2:])
