"""Putting pages into the chronicle, each exactly once."""

from collections import deque
from collections.abc import Iterable, Sequence
from sqlite3 import Connection

from isotop._record.chronicle import clock, tables
from isotop._record.chronicle.tables import LastSample
from isotop._record.events import Event
from isotop._record.gaps import CLOCK_CHANGE, gaps_between
from isotop._record.usage import Moment
from isotop._record.write_buffer import Keyframe, PendingPeriod
from isotop.model import Plot


def unfiled(db: Connection, periods: Iterable[PendingPeriod]) -> list[PendingPeriod]:
    runs, head = tables.runs(db), tables.head(db)
    return [
        period
        for period in periods
        if period.number > runs.get(period.run, 0)
        # An old isotop that records after the migration fills in what it did not see recorded.
        and (period.first or not head or period.start >= head.last.wall)
    ]


def events_of(period: PendingPeriod, last: Moment | None, serial: int) -> list[Event]:
    """A page that does not go on from the last, as after a backup is restored, follows a gap."""
    unseen = gaps_between(last, period.first, watched=False) if last and period.first else []
    events = [*(Event(*gap) for gap in unseen if last != period.first), *period.events]
    return [event._replace(serial=serial) for event in events]


def has_usage(period: PendingPeriod) -> bool:
    return bool(period.rows or period.seconds)


def file(db: Connection, periods: Sequence[PendingPeriod], keyframes: Sequence[Keyframe]) -> None:
    """Keyframes go in among the pages, so that each is on its own side of a step of the clock."""
    waiting = deque(keyframes)
    if periods := unfiled(db, periods):
        _insert_periods(db, periods, waiting)
    for keyframe in waiting:
        tables.add_keyframe(db, keyframe.wall, keyframe.land)


def _insert_periods(
    db: Connection, periods: Sequence[PendingPeriod], keyframes: deque[Keyframe]
) -> None:
    (serial,) = db.execute("SELECT coalesce(max(last), 0) FROM headings").fetchone()
    head, numbers = tables.head(db), dict[Plot, int]()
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
        if has_usage(period):
            serial += 1
            tables.add_period(db, period.header(serial), period.rows, numbers)
        if period.bookmarked:
            tables.add_bookmark(db, period.last, serial)
        last = period.last
        while keyframes and _may_be_filed(keyframes[0], period, periods[index + 1 :]):
            tables.add_keyframe(db, *keyframes.popleft()[:2])
    for run, number in sorted({(period.run, period.number) for period in periods}):
        tables.put_run(db, run, number)
    tables.put_head(
        db, LastSample(periods[-1].last, periods[-1].machine, periods[-1].live_plots, stretch)
    )


def _may_be_filed(
    keyframe: Keyframe, period: PendingPeriod, later: Sequence[PendingPeriod]
) -> bool:
    """Unless it was taken at a sample of a later page."""

    def holds(candidate: PendingPeriod) -> bool:
        return candidate.start <= keyframe.wall <= candidate.last.wall

    return holds(period) or not any(map(holds, later))
