"""What the user is asking of history: the time being shown, the timeline and the list."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from isotop._base.errors import Failure, Unreadable
from isotop._display.viewer.feed import Feed
from isotop._display.viewer.question import Question
from isotop._display.viewer.session_thread import SessionThread
from isotop._insight.history import HistoryReader
from isotop._names.naming import Naming
from isotop._panels.listing import listing
from isotop._panels.timeline import Timelines
from isotop._record.usage import Usage
from isotop._scene import Listing, Timeline
from isotop._session import Session

_REFRESH_SECONDS = 1.0
#: Painting a land takes long, so it waits until a drag rests.
_REST_SECONDS = 0.15


class _Times(NamedTuple):
    """What the panels need from the session's thread."""

    now: float
    viewed: float | None
    recent: Sequence[Usage]


class TimelineState:
    def __init__(
        self,
        thread: SessionThread,
        feed: Feed,
        history: HistoryReader,
        naming: Naming,
        notify: Callable[[str], None],
        clock: Callable[[], float],
    ) -> None:
        self.timeline: Timeline | None = None
        self.listing: Listing | None = None
        #: What the list is ranked by, while it is open.
        self.order: str | None = None
        #: Whether the timeline was asked for. In the past it is shown anyway.
        self.opened = False
        self._thread, self._feed, self._notify, self._clock = thread, feed, notify, clock
        self.history, self._naming = history, naming
        self._timelines = Timelines(history, naming)
        self._question: Question[tuple[Timeline | None, Listing | None]] | None = None
        #: The arguments of each zoom that the next question is to apply.
        self._zooms: list[tuple[int, float | None]] = []
        self._in_past = False
        self._asked_at = -math.inf
        self._pending = False
        #: A time for the panels to go to, and one for the land with the moment it was chosen.
        self._wanted: float | None = None
        self._land: tuple[float, float] | None = None

    @property
    def waiting(self) -> bool:
        return self._question is not None

    def refresh(self) -> None:
        self._asked_at = -math.inf

    def consult(self, history: HistoryReader) -> None:
        """Ask another history from now on, since another land is on show."""
        self._abandon()
        self.history, self._timelines = history, Timelines(history, self._naming)
        self._wanted = self._land = None
        self._zooms, self._in_past, self._pending = [], False, False
        self.refresh()

    def close(self) -> None:
        self.timeline = self.listing = self.order = None
        self.opened = self._in_past = self._pending = False
        self._abandon()

    def update(self, active: bool) -> None:
        """Call it before every frame. It is `active` while the view on show has a history."""
        now, scene = self._clock(), self._feed.scene
        if self._pending or not active:
            return
        if self._land and self._wanted is None and now - self._land[1] >= _REST_SECONDS:
            self._travel(self._land[0])
        self._collect()
        wanted = self.opened or self.order or self._in_past or (scene and scene.timeline)
        stale = not self._feed.paused and now - self._asked_at >= _REFRESH_SECONDS
        if not wanted:
            self.timeline = None
            self._abandon()
        due = self._wanted is not None or (wanted and (stale or self._asked_at == -math.inf))
        if due and not self._question:
            self._thread.ask(partial(_times, self._wanted), self._ask)
            self._pending, self._asked_at, self._wanted = True, now, None

    def scrub(self, position: float) -> None:
        """Go to a place along the timeline, from 0 to 1. Past its end is the present."""
        if self.timeline and (walls := self.timeline.walls):
            index = min(max(int(position * len(walls)), 0), len(walls) - 1)
            self.go(math.inf if position >= 1 else walls[index])

    def go(self, wall: float) -> None:
        self._wanted, self._land = wall, (wall, self._clock())

    def go_at_once(self, wall: float) -> None:
        self._wanted = wall
        self._travel(wall)

    def step(self, bins: int) -> None:
        if self.timeline and self.timeline.walls:
            count = len(self.timeline.walls)
            position = min(self.timeline.position, 1 - 1e-9) + bins / count
            self.timeline = self.timeline._replace(position=min(max(position, 0), 1))
            self.scrub(position)

    def zoom(self, steps: int, about: float | None) -> None:
        self._zooms.append((steps, about))
        self.refresh()

    def _travel(self, wall: float) -> None:
        self._land = None
        self._thread.ask(partial(_travel, wall), self._notify_of)
        self._feed.refresh()

    def _notify_of(self, trouble: str) -> None:
        if trouble:
            self._notify(trouble)

    def _ask(self, times: _Times | None) -> None:
        if times and self._pending:
            self._in_past = times.viewed is not None
            zooms, self._zooms = self._zooms, []
            shown = self.opened or self._in_past
            self._question = Question(partial(self._read, times, zooms, shown, self.order))
        self._pending = False

    def _read(
        self, times: _Times, zooms: list[tuple[int, float | None]], shown: bool, order: str | None
    ) -> tuple[Timeline | None, Listing | None]:
        """Runs on the question's thread."""
        now, viewed, recent = times
        for zoom in zooms:
            self._timelines.zoom(now, viewed, *zoom)
        # A history that has ended has no present, so its last period is listed.
        at = viewed if viewed is not None else now if recent else now - 1e-3
        return (
            self._timelines.at(now, viewed, order=order or "cpu") if shown else None,
            listing(self.history, self._naming, order, at, recent) if order else None,
        )

    def _collect(self) -> None:
        if self._question and self._question.answer.done():
            try:
                self.timeline, self.listing = self._question.answer.result()
            except Unreadable as error:
                self.timeline = self.listing = None
                self._notify(str(error))
            self._question = None

    def _abandon(self) -> None:
        if self._question:
            self._question.abandon()
        self._question = None


def _times(wall: float | None, session: Session) -> _Times | None:
    """After going to `wall`, if it is given. None before the first sample."""
    view = session.saved_view
    if view is None or view.cursor is None:
        return None
    if wall is not None:
        view.viewed_time = wall if wall < view.cursor.wall else None
    recent = tuple(session.recent) if view.viewed_time is None and not view.consulted.span else ()
    return _Times(view.cursor.wall, view.viewed_time, recent)


def _travel(wall: float, session: Session) -> str:
    view = session.saved_view
    try:
        if view and wall == math.inf:
            view.act("now")
        elif view:
            view.travel(wall)
    except Failure as failure:
        return str(failure)
    return ""
