"""What the user is asking of history: the time being shown, the timeline and the list."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from isotop._base.errors import Failure
from isotop._display.viewer.feed import Feed
from isotop._display.viewer.session_thread import SessionThread
from isotop._scene import Listing, Timeline

if TYPE_CHECKING:
    from isotop._session import Session

_REFRESH_SECONDS = 1.0
#: Painting a land holds up the panels, so it waits until a drag rests.
_REST_SECONDS = 0.15


class TimelineState:
    def __init__(
        self,
        thread: SessionThread,
        feed: Feed,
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
        self._in_past = False
        self._asked_at = -math.inf
        self._pending = False
        #: A time for the panels to go to, and one for the land with the moment it was chosen.
        self._wanted: float | None = None
        self._land: tuple[float, float] | None = None

    @property
    def busy(self) -> bool:
        return self._wanted is not None or self._land is not None

    def refresh(self) -> None:
        self._asked_at = -math.inf

    def close(self) -> None:
        self.timeline = self.listing = self.order = None
        self.opened = self._in_past = False

    def update(self, active: bool) -> None:
        """Call it before every frame. It is `active` while the view on show has a history."""
        now, scene = self._clock(), self._feed.scene
        if self._pending or not active:
            return
        if self._land and self._wanted is None and now - self._land[1] >= _REST_SECONDS:
            self._travel(self._land[0])
        wanted = self.opened or self.order or self._in_past or (scene and scene.timeline)
        stale = not self._feed.paused and now - self._asked_at >= _REFRESH_SECONDS
        if self._wanted is not None or (wanted and (stale or self._asked_at == -math.inf)):
            work = partial(_panels, self._wanted, self.order, self.opened)
            self._pending, self._asked_at, self._wanted = True, now, None
            self._thread.ask(work, self._answered)
        elif not wanted:
            self.timeline = None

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
        def work(session: "Session") -> None:
            if view := session.saved_view:
                view.panels.zoom(steps, about)

        self._thread.ask(work, lambda _: self.refresh())

    def _travel(self, wall: float) -> None:
        self._land = None
        self._thread.ask(partial(_travel, wall), self._notify_of)
        self._feed.refresh()

    def _notify_of(self, trouble: str) -> None:
        if trouble:
            self._notify(trouble)

    def _answered(self, answer: tuple[Timeline | None, Listing | None, bool]) -> None:
        self._pending = False
        self.timeline, self.listing, self._in_past = answer


def _panels(
    wall: float | None, order: str | None, opened: bool, session: "Session"
) -> tuple[Timeline | None, Listing | None, bool]:
    if session.saved_view is None:
        return None, None, False
    panels = session.saved_view.panels
    if wall is not None:
        panels.cursor = wall if wall < (panels.now or 0) else None
    in_past = panels.cursor is not None
    timeline = panels.timeline() if opened or in_past else None
    return timeline, panels.listing(order) if order else None, in_past


def _travel(wall: float, session: "Session") -> str:
    view = session.saved_view
    try:
        if view and wall == math.inf:
            view.act("now")
        elif view:
            view.travel(wall)
    except Failure as failure:
        return str(failure)
    return ""
