"""Choosing a stretch of the timeline, and carving its canyon while recording goes on."""

import math
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from isotop._base.errors import Failure
from isotop._base.times import Span
from isotop._display.viewer.question import Question
from isotop._display.viewer.session_thread import SessionThread
from isotop._display.viewer.timeline_state import TimelineState
from isotop._insight.history import HistoryReader
from isotop._insight.selection import Selection
from isotop._insight.span_history import SpanHistory
from isotop._scene import Timeline
from isotop._session import Renewal, Session
from isotop.views._protocol import SavedView


class Fitter:
    def __init__(
        self,
        thread: SessionThread,
        timeline_state: TimelineState,
        notify: Callable[[str], None],
        changed: Callable[[], None],
        renewals: SimpleQueue[Renewal],
    ) -> None:
        """`changed` is called once another land is on show."""
        self._thread, self._state = thread, timeline_state
        self._notify, self._changed, self._renewals = notify, changed, renewals
        #: The time of one end, and the place of the other while it is being dragged.
        self._mark: float | None = None
        self._dragged_to: float | None = None
        #: Whether both ends are chosen, and only the timeline is awaited.
        self._due = False
        self._question: Question[SavedView] | None = None

    @property
    def waiting(self) -> bool:
        return self._question is not None

    def timeline(self) -> Timeline | None:
        """With the stretch that is being chosen."""
        timeline = self._state.timeline
        if timeline is None or self._mark is None or not timeline.walls:
            return timeline
        first, last = self._bins(timeline, self._mark)
        count = len(timeline.walls)
        return timeline._replace(chosen=(first / count, (last + 1) / count))

    def mark(self) -> None:
        """The time shown is one end, or else the other."""
        self._state.opened = True
        if self._mark is not None:
            self._due = True
            return
        timeline = self._state.timeline
        self._mark = _wall(timeline, timeline.position) if timeline else math.inf
        self._notify("go to the other end (click, or , and .) and press z; z now fits all of it")

    def drag(self, position: float, ended: bool) -> None:
        """Along the timeline, from 0 to 1. A click that goes nowhere goes back."""
        if timeline := self._state.timeline:
            if self._dragged_to is None or self._mark is None:
                self._mark = _wall(timeline, position)
            self._dragged_to = position
            if ended and len(set(self._bins(timeline, self._mark))) == 1:
                self.back()
            else:
                self._due = ended

    def back(self) -> None:
        self.abandon()
        self._thread.ask(_unfit, self._shown)

    def abandon(self) -> None:
        if self._question:
            self._question.abandon()
        self._question = self._mark = self._dragged_to = None
        self._due = False

    def update(self) -> None:
        while not self._renewals.empty():
            self._thread.ask(partial(_renew, self._renewals.get()), self._state.consult)
        timeline = self._state.timeline
        if self._due and timeline and timeline.walls and self._mark is not None:
            (first, last), count = self._bins(timeline, self._mark), len(timeline.walls)
            ends = (0, 1) if first == last else (first / count, (last + 1) / count)
            span = Span(*(_wall(timeline, end) for end in ends))
            self.abandon()
            self._thread.ask(partial(_carving, span), self._begin)
        if self._question and self._question.answer.done():
            answer, self._question = self._question.answer, None
            try:
                self._thread.ask(partial(_show, answer.result()), self._shown)
            except Failure as failure:
                self._notify(str(failure))

    def _bins(self, timeline: Timeline, mark: float) -> list[int]:
        """The first and last of the timeline's stretches that are chosen."""
        (start, end), count = timeline.span, len(timeline.walls)
        other = timeline.position if self._dragged_to is None else self._dragged_to
        places = (mark - start) / (end - start), other
        return sorted(int(min(max(place * count, 0), count - 1)) for place in places)

    def _begin(self, work: Callable[[], SavedView]) -> None:
        self.abandon()
        self._question = Question(work)

    def _shown(self, history: HistoryReader | None) -> None:
        if history is None:
            self._notify("there is nothing to go back to; z fits a stretch of the timeline")
            return
        self._state.consult(history)
        self._changed()
        notes = history.notes if isinstance(history, SpanHistory) else ()
        self._notify("; ".join([*notes, "Z goes back"]) if history.span else "back to the canyon")


def _wall(timeline: Timeline, position: float) -> float:
    start, end = timeline.span
    return start + (end - start) * position


def _carving(span: Span, session: Session) -> Callable[[], SavedView]:
    """The work, for another thread. A stretch of a fitted span keeps its match and its limits."""
    view, whole = session.saved_view, session.history
    assert view
    now, within = view.cursor.wall if view.cursor else 0.0, view.consulted
    selection = Selection(naming=view.naming)
    if isinstance(within, SpanHistory):
        selection = within.selection
        span = Span(max(span.since, within.span.since), min(span.until, within.span.until))
    return lambda: view.fitted(SpanHistory(whole, span, selection, now))


def _show(view: SavedView, session: Session) -> HistoryReader:
    session.show_fitted(view)
    return view.consulted


def _renew(renewal: Renewal, session: Session) -> HistoryReader:
    session.renew(renewal)
    return (session.saved_view or renewal.view).consulted


def _unfit(session: Session) -> HistoryReader | None:
    return session.saved_view.consulted if session.unfit() and session.saved_view else None
