"""Putting pages into the chronicle, each exactly once."""

from collections import deque
from collections.abc import Iterable, Sequence
from sqlite3 import Connection

from isotop._record.chronicle import clock, tables
from isotop._record.chronicle.tables import Head
from isotop._record.draft import Keyframe, Page
from isotop._record.events import Event
from isotop._record.gaps import CLOCK_CHANGE, gaps_between
from isotop._record.usage import Moment
from isotop.model import Plot


def unfiled(db: Connection, pages: Iterable[Page]) -> list[Page]:
    runs, head = tables.runs(db), tables.head(db)
    return [
        page
        for page in pages
        if page.number > runs.get(page.run, 0)
        # An old isotop that records after the migration fills in what it did not see recorded.
        and (page.first or not head or page.start >= head.last.wall)
    ]


def events_of(page: Page, last: Moment | None, serial: int) -> list[Event]:
    """A page that does not go on from the last, as after a backup is restored, follows a gap."""
    unseen = gaps_between(last, page.first, watched=False) if last and page.first else []
    events = [*(Event(*gap) for gap in unseen if last != page.first), *page.events]
    return [event._replace(serial=serial) for event in events]


def is_period(page: Page) -> bool:
    return bool(page.rows or page.seconds)


def file(db: Connection, pages: Sequence[Page], keyframes: Sequence[Keyframe]) -> None:
    """Keyframes go in among the pages, so that each is on its own side of a step of the clock."""
    waiting = deque(keyframes)
    if pages := unfiled(db, pages):
        _file_pages(db, pages, waiting)
    for keyframe in waiting:
        tables.add_keyframe(db, keyframe.wall, keyframe.land)


def _file_pages(db: Connection, pages: Sequence[Page], keyframes: deque[Keyframe]) -> None:
    (serial,) = db.execute("SELECT coalesce(max(last), 0) FROM headings").fetchone()
    head, numbers = tables.head(db), dict[Plot, int]()
    last, stretch = (head.last, head.stretch) if head else (None, None)
    for index, page in enumerate(pages):
        rebooted = page.first and not (last and last.boot == page.last.boot)
        for event in events_of(page, last, serial + 1):
            if event.kind == CLOCK_CHANGE and not rebooted:
                stretch = clock.after_step(db, stretch, event)
            else:
                tables.add_event(db, event)
        if rebooted:
            earliest = last.wall if last else clock.EARLIEST_WALL
            stretch = clock.in_doubt(db, serial + 1, page.start, earliest)
        if is_period(page):
            serial += 1
            tables.add_period(db, page.heading(serial), page.rows, numbers)
        if page.bookmarked:
            tables.add_bookmark(db, page.last, serial)
        last = page.last
        while keyframes and _may_be_filed(keyframes[0], page, pages[index + 1 :]):
            tables.add_keyframe(db, *keyframes.popleft()[:2])
    for run, number in sorted({(page.run, page.number) for page in pages}):
        tables.put_run(db, run, number)
    tables.put_head(db, Head(pages[-1].last, pages[-1].machine, pages[-1].tenants, stretch))


def _may_be_filed(keyframe: Keyframe, page: Page, later: Sequence[Page]) -> bool:
    """Unless it was taken at a sample of a later page."""

    def holds(candidate: Page) -> bool:
        return candidate.start <= keyframe.wall <= candidate.last.wall

    return holds(page) or not any(map(holds, later))
