"""Files again what was recorded under a wrong clock, once the clock is put right.

When the clock is set, one cannot tell which side of the step is wrong, so history is filed by what
it says. That changes if the next step shows the stretch between them to have been impossible.
"""

from sqlite3 import Connection

from isotop._record.chronicle import checked_rows, headers, tables
from isotop._record.chronicle.tables import UncertainStretch
from isotop._record.events import Event
from isotop._record.gaps import CLOCK_CHANGE, NOT_RECORDING, SHORTEST_GAP

#: The start of 2020. A machine with no clock of its own begins long before.
EARLIEST_WALL = 1_577_836_800.0
#: A clock that is set by hand comes back to within this.
_NEARLY_SECONDS = 60.0
_FAR_AHEAD_SECONDS = 86_400.0
#: A clock that has been left alone for this much recording is taken to be meant.
_LONGEST_STRETCH_SECONDS = 2 * 86_400.0


def uncertain_from(db: Connection, serial: int, start: float, earliest: float) -> UncertainStretch:
    (keyframe,) = db.execute("SELECT coalesce(max(id), 0) FROM keyframes").fetchone()
    return UncertainStretch(serial, keyframe, start, earliest)


def after_step(
    db: Connection, stretch: UncertainStretch | None, step: Event
) -> UncertainStretch | None:
    """File a step of the clock, or mend the stretch before it. Returns what is now uncertain."""
    shift = step.end - step.start
    if stretch and _was_wrong(stretch, shift) and _refile(db, stretch, shift):
        stretch = stretch._replace(start=stretch.start + shift)
        return stretch if stretch.start < stretch.earliest - _NEARLY_SECONDS else None
    tables.add_event(db, step)
    return uncertain_from(db, step.serial, step.end, step.start)


def _was_wrong(stretch: UncertainStretch, shift: float) -> bool:
    early = stretch.earliest - stretch.start
    if early > _NEARLY_SECONDS:  # it began before what came before it
        return shift > 0
    if abs(early - shift) < min(_NEARLY_SECONDS, abs(shift) / 2):  # the clock has come back
        return True
    return early < shift < -_FAR_AHEAD_SECONDS  # it lies in what is now the future


def _refile(db: Connection, stretch: UncertainStretch, shift: float) -> bool:
    periods = list(headers.every(db))
    touched = {header.id: header for header in periods if header.last >= stretch.serial}
    sums = {header.parent for header in periods} & touched.keys()
    finest = [header for header in touched.values() if header.id not in sums]
    if sum(header.seconds for header in finest) > _LONGEST_STRETCH_SECONDS:
        return False
    tables.remove_periods(db, (touched[number] for number in sums))  # they are summed up again
    for header in periods:
        if header.id not in sums and (header.parent in sums or header.id in touched):
            moved = shift * (header.first >= stretch.serial)
            headers.put(
                db, header._replace(start=header.start + moved, end=header.end + moved, parent=0)
            )

    for wall, size, number in tables.keyframes(db):
        if number > stretch.keyframe and wall >= stretch.start:
            checked_rows.put(db, "keyframes", number, wall + shift, size)

    events = [event for event in tables.events(db) if event.serial >= stretch.serial]
    later = checked_rows.select(db, "events", "serial >= ?", stretch.serial)
    checked_rows.delete(db, "events", [row[0] for row in later])
    start = stretch.start + shift
    if EARLIEST_WALL < stretch.earliest <= start - SHORTEST_GAP:
        tables.add_event(db, Event(stretch.earliest, start, NOT_RECORDING, "", stretch.serial))
    for event in events:
        if event.serial == stretch.serial and event.kind in (CLOCK_CHANGE, NOT_RECORDING):
            if event.kind == NOT_RECORDING and event.end <= stretch.earliest:  # before the step
                tables.add_event(db, event)
        else:
            tables.add_event(db, event._replace(start=event.start + shift, end=event.end + shift))
    return True
