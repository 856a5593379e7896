"""Puts pending periods into the chronicle, each exactly once."""

from collections import deque
from collections.abc import Iterable, Sequence
from sqlite3 import Connection

from isotop._record.chronicle import checked_rows, clock, tables
from isotop._record.chronicle.tables import LastSample
from isotop._record.events import Event
from isotop._record.gaps import CLOCK_CHANGE, NOT_RECORDING, gaps_between, precedes
from isotop._record.usage import Moment
from isotop._record.write_buffer import Keyframe, PendingPeriod
from isotop.model import Plot


def unfiled(db: Connection, periods: Iterable[PendingPeriod]) -> list[PendingPeriod]:
    """Those that the chronicle lacks. Where two runs cover the same time, the first counts."""
    runs, head = tables.runs(db), tables.last_sample(db)
    found, last = [], head and head.last
    for period in periods:
        if period.first:
            # A writer that could not read the chronicle began with a gap from an earlier sample.
            began = period.last.uptime - period.seconds
            is_covered = last and precedes(period.first, last) and began < last.uptime - 1e-3
        else:  # from a land file of format 1, whose writer may have run again since the migration
            is_covered = head and period.start < head.last.wall
        if period.number > runs.get(period.run, 0) and not is_covered:
            found.append(period)
            last = period.last
    return found


def events_of(period: PendingPeriod, last: Moment | None, serial: int) -> list[Event]:
    """One that does not go on from the last, as after a backup is restored, follows a gap."""
    first, events = period.first, period.events
    if last and (not first or precedes(first, last)):  # its writer missed the end of the record
        events = [
            event._replace(start=last.wall)
            if event.kind == NOT_RECORDING and event.start < last.wall < event.end
            else event
            for event in events
        ]
    elif last and first and last != first:
        events = [*(Event(*gap) for gap in gaps_between(last, first, watched=False)), *events]
    return [event._replace(serial=serial) for event in events]


def last_serial(db: Connection) -> int:
    latest = checked_rows.select(db, "periods", "TRUE ORDER BY last DESC LIMIT 1")
    return next((int(row[6]) for row in latest), 0)


def file(db: Connection, periods: Sequence[PendingPeriod], keyframes: Sequence[Keyframe]) -> None:
    """Keyframes go in among the periods, so that each is on its own side of a step of the clock."""
    waiting = deque(keyframes)
    if periods := unfiled(db, periods):
        _insert_periods(db, periods, waiting)
    for keyframe in waiting:
        tables.add_keyframe(db, keyframe.wall, keyframe.land)


def _insert_periods(
    db: Connection, periods: Sequence[PendingPeriod], keyframes: deque[Keyframe]
) -> None:
    serial = last_serial(db)
    head, numbers = tables.last_sample(db), dict[Plot, int]()
    last, stretch = (head.last, head.stretch) if head else (None, None)
    for index, period in enumerate(periods):
        rebooted = period.first and not (last and last.boot == period.last.boot)
        for event in events_of(period, last, serial + 1):
            if event.kind == CLOCK_CHANGE and not rebooted:
                stretch = clock.after_step(db, stretch, event)
            else:
                tables.add_event(db, event)
        if rebooted:
            earliest = last.wall if last else clock.EARLIEST_WALL
            stretch = clock.uncertain_from(db, serial + 1, period.start, earliest)
        if period.has_usage:
            serial += 1
            tables.add_period(db, period.header(serial), period.rows, numbers)
        if period.bookmarked:
            tables.add_bookmark(db, period.last, serial)
        last = period.last
        while keyframes and _may_be_filed(keyframes[0], period, periods[index + 1 :]):
            tables.add_keyframe(db, *keyframes.popleft()[:2])
    for run, number in {period.run: period.number for period in periods}.items():
        tables.put_run(db, run, number)
    newest = periods[-1]
    tables.put_last_sample(db, LastSample(newest.last, newest.machine, newest.live_plots, stretch))


def _may_be_filed(
    keyframe: Keyframe, period: PendingPeriod, later: Sequence[PendingPeriod]
) -> bool:
    """Unless it was taken at a sample of a later period."""

    def holds(candidate: PendingPeriod) -> bool:
        return candidate.start <= keyframe.wall <= candidate.last.wall

    return holds(period) or not any(map(holds, later))
