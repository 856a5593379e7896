"""What the user is looking into: hover, inspector, search, tour, dialogs and notices."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from isotop._base.errors import Unreadable
from isotop._display.viewer.core_dialog import CoreDialog
from isotop._display.viewer.dialogs import Dialog, DigestDialog, Help, Picker, Search, TopList
from isotop._display.viewer.feed import Feed
from isotop._display.viewer.fitter import Fitter
from isotop._display.viewer.glossary import without_explanations
from isotop._display.viewer.question import Question
from isotop._display.viewer.rig import Rig
from isotop._display.viewer.session_thread import SessionThread
from isotop._display.viewer.timeline_state import TimelineState
from isotop._names.naming import PLAIN
from isotop._numeric.arrays import Array
from isotop._panels.leads import leads
from isotop._scene import SPAN, Card, Lead, Place, Point, Spotlight, Stratum
from isotop._session import Session
from isotop.render._hud.layout import PANEL, Overlay
from isotop.render._picking import Hit, ground, pick

_NOTICE_SECONDS = 4.0
EXPLAINING_SECONDS = 30.0
TOUR_STOP_SECONDS = 8.0
#: A pointer left lying on the land stops naming it after this long.
HOVER_SECONDS = 20.0
_TOUR_TURN = 24.0
#: In cells: the land near a stop rises or falls by this much.
_TOUR_REACH, _TOUR_RELIEF = 16, 4.0
#: What happened while the user was away is shown this long, unless they look into it.
WELCOME_SECONDS = 60.0
_WELCOME_LEADS, _MOST_LEADS = 4, 12
_WELCOME_RETRY_SECONDS = 30.0
_READING = "reading history (Esc stops)"
_FITTING = "carving that stretch (Esc stops)"


class _PendingDigest(NamedTuple):
    question: Question[tuple[str, list[Lead]]]
    #: Whether it is the unasked one, about an absence.
    welcome: bool
    #: The dialog that it is to replace. If the user opens another, it is no longer wanted.
    dialog: Dialog | None


class Explorer:
    def __init__(
        self,
        thread: SessionThread,
        feed: Feed,
        rig: Rig,
        session: Session,
        legend: bool,
        clock: Callable[[], float],
    ) -> None:
        self._thread, self._feed, self._rig, self._clock = thread, feed, rig, clock
        self._views, self._view = tuple(session.names), session.name
        self._legend = self._labels = legend
        #: None until the legend that is to be read is on show.
        self._explained_until: float | None = None
        self._dialog: Dialog | None = None
        self._notice = ("", -math.inf)
        self._pointer: tuple[float, float] | None = None
        self._pointed_at = -math.inf
        self._hovered: Card | None = None
        #: The pointer and camera that hover was last asked about, and whether it is unanswered.
        self._hover_asked: object = None
        self._hover_pending = False
        self._inspected: Hit | None = None
        self._card: Card | None = None
        #: Whether the inspected place's core is to be opened, once it is known.
        self._drilling = False
        self._marked: Place | None = None
        self._matches: list[Place] = []
        self._match = 0
        #: The next stop's number and time.
        self._tour: tuple[int, float] | None = None
        saved = session.saved_view
        history, naming = (saved.consulted, saved.naming) if saved else (session.history, PLAIN)
        self.timeline_state = TimelineState(thread, feed, history, naming, self.notify, clock)
        self.fitter = Fitter(
            thread, self.timeline_state, self.notify, self._land_changed, session.renewals
        )
        self._naming = naming
        self._digest: _PendingDigest | None = None
        self._historic = session.saved_name
        #: Where on the display the pointer is, for any chart that is or comes under it.
        self._on_display: tuple[float, float] | None = None
        #: A place to visit once the land of its time has come.
        self._awaited: Place | None = None
        self._welcome: tuple[Dialog, float] | None = None
        #: The start of the time that the digest is about, if the user has been away.
        self._away_since = session.away_since
        self._greet_at = math.inf if self._away_since is None else -math.inf

    @property
    def waiting(self) -> bool:
        return self._digest is not None or self.timeline_state.waiting or self.fitter.waiting

    def close(self) -> None:
        """Close the panels, and abandon their questions."""
        self.timeline_state.close()
        self.fitter.abandon()
        self._abandon_digest()

    def overlay(self) -> Overlay:
        notice, until = self._notice
        if self._clock() >= until:
            notice = _READING if self._digest and not self._digest.welcome else ""
        notice = _FITTING if self.fitter.waiting else notice
        hint = "paused (P resumes)" if self._feed.paused else "? help"
        hover = (*self._pointer, self._hovered) if self._pointer and self._hovered else None
        menu = self._dialog.menu() if self._dialog else None
        point = self._inspected.point if self._inspected else None
        return Overlay(
            self._legend,
            self._labels,
            hint,
            self._marked,
            self._card,
            point,
            hover,
            menu,
            notice,
            self.fitter.timeline(),
            self._on_display,
            self._settled_legend(),
        )

    def _settled_legend(self) -> tuple[str, ...] | None:
        """What the legend says once its explanations have had time to be read."""
        scene = self._feed.scene
        if scene is None or self._explained_until is None or self._clock() < self._explained_until:
            return None
        return (*scene.status, *without_explanations(scene.legend)) or None

    def spotlight(self) -> Spotlight | None:
        """The land of what has been chosen, or else of what is under the pointer."""
        cards = (self._card, self._hovered if self._pointer else None)
        return next((card.spotlight for card in cards if card and card.spotlight), None)

    def notify(self, text: str) -> None:
        self._notice = (text, self._clock() + _NOTICE_SECONDS + len(text) / 40)

    def update(self, new_scene: bool) -> None:
        if self._tour and self._clock() >= self._tour[1]:
            self._next_stop(self._tour[0])
        is_settled = self._feed.scene and not (self._feed.behind or self._feed.scene.playing)
        if self._explained_until is None and is_settled:
            self._explained_until = self._clock() + EXPLAINING_SECONDS
        if new_scene:
            self._hover_asked = None
            self._describe_inspected()
            if self._awaited and not self._feed.behind:
                self._visit(self._awaited)
        if not isinstance(self._dialog, TopList):
            self.timeline_state.order = None
        self.timeline_state.update(self._view == self._historic)
        self.fitter.update()
        self._greet()
        self._collect_digest()
        self._hover()

    def takes(self, key: str) -> bool:
        """Whether an open dialog has used the key."""
        dialog = self._dialog
        taken = bool(dialog and dialog.takes(key))
        if taken:
            self._welcome = None
        if dialog and not dialog.open and dialog is self._dialog:
            self._dialog = None
        return taken

    def point(
        self, pixel: tuple[float, float] | None, on_display: tuple[float, float] | None = None
    ) -> None:
        self._pointer, self._pointed_at = pixel, self._clock()
        self._on_display = on_display

    def click(self, pixel: tuple[float, float], target: int | None) -> None:
        if target == PANEL:
            return
        dialog = self._dialog
        if not (dialog and dialog.stays):
            self._dialog = None
        if dialog and target is not None:
            dialog.click(target)
        elif not dialog or dialog.stays:
            self.end_tour()
            hit = self._hit(pixel)
            mark = Place("", *hit.point[:2]) if hit and not hit.on_side else None
            self._inspect(hit, mark, drill=True)

    def act(self, action: str) -> None:
        if action == "close":
            self.fitter.abandon()
            self._abandon_digest()
            self.end_tour()
            self.timeline_state.opened &= bool(self._inspected)
            self.timeline_state.refresh()
            self._inspect(None, None)
        elif action == "search":
            self._dialog = Search(self._thread, self._visit_match)
        elif action in ("next match", "previous match"):
            self._step_match(1 if action == "next match" else -1)
        elif action == "tour":
            self._toggle_tour()
        elif action == "labels":
            self._labels = not self._labels
        elif action == "legend":
            self._legend, self._explained_until = not self._legend, None
        elif action == "pause":
            self._feed.toggle_pause(self._clock())
            hold = "hold" if self._feed.paused else "release"
            self._thread.ask(lambda session: session.tell_all(hold), lambda _: None)
            self.notify("paused; recording goes on" if self._feed.paused else "")
        elif action in ("next view", "previous view"):
            index = self._views.index(self._view) + (1 if action == "next view" else -1)
            self._show(self._views[index % len(self._views)])
        elif action == "pick view":
            self._dialog = Picker(self._views, self._view, self._show)
        elif self._historic:
            if self._view != self._historic:
                self._show(self._historic)
            self._ask_history(action)
        else:
            self.notify("only the canyon keeps history; add it to --views")

    def show_help(self, lines: int) -> None:
        self._dialog = Help(self._feed.scene, lines)

    def tell_view(self, action: str) -> None:
        def acted(notice: str | None) -> None:
            if notice:
                self.notify(notice)

        self._thread.ask(lambda session: session.view.act(action), acted)
        self._feed.refresh()
        self.timeline_state.refresh()

    def skip_playback(self) -> None:
        if self._feed.scene and self._feed.scene.playing:
            self.tell_view("skip")

    def end_tour(self) -> None:
        if self._tour:
            self._tour = None
            self.notify("tour ended (r resets the camera)")

    def _ask_history(self, action: str) -> None:
        timeline_state, (verb, _, order) = self.timeline_state, action.partition("top ")
        if order and timeline_state.order == order:
            self._dialog = None
        elif order:
            timeline_state.order = order
            if not isinstance(self._dialog, TopList):
                timeline_state.listing, self._dialog = None, TopList(timeline_state, self._visit)
        elif verb == "digest":
            self._ask_for_digest(welcome=False)
        elif verb == "fit":
            self.fitter.mark()
        elif verb == "unfit":
            self.fitter.back()
        elif verb == "section":
            self._cut_open()
        elif verb == "timeline":
            timeline_state.opened = not timeline_state.opened
        elif verb in ("timeline in", "timeline out"):
            timeline_state.opened = True
            timeline_state.zoom(1 if verb == "timeline in" else -1, None)
        elif verb in ("back", "on"):
            timeline_state.opened = True
            timeline_state.step(1 if verb == "on" else -1)
        else:
            raise ValueError(f"no such action: {action}")
        timeline_state.refresh()

    def _land_changed(self) -> None:
        self._tour, self._matches, self._hovered = None, [], None
        self._inspect(None, None)
        self._rig.reset()
        self._feed.refresh()

    def _greet(self) -> None:
        """Once there is a picture, tell someone who has been away what they missed."""
        if self._clock() >= self._greet_at and self._feed.scene and not self._feed.scene.playing:
            self._greet_at = math.inf
            if self._legend and self._view == self._historic and not (self._dialog or self._digest):
                self._ask_for_digest(welcome=True)
        if self._welcome and self._clock() > self._welcome[1]:
            if self._dialog is self._welcome[0]:
                self._dialog = None
            self._welcome = None

    def _ask_for_digest(self, welcome: bool) -> None:
        dialog = self._dialog

        def ask(now: float) -> None:
            self._abandon_digest()
            about = self.timeline_state.history, self._naming, now, self._away_since, welcome
            question = Question(partial(leads, *about))
            self._digest = _PendingDigest(question, welcome, dialog)

        self._thread.ask(_now, ask)

    def _collect_digest(self) -> None:
        if not self._digest:
            return
        question, welcome, replaced = self._digest
        if self._dialog is not replaced or self._view != self._historic:
            self._abandon_digest()
        elif question.answer.done():
            self._digest = None
            try:
                title, found = question.answer.result()
            except Unreadable as error:
                self.notify(str(error))
                self._greet_at = self._clock() + _WELCOME_RETRY_SECONDS if welcome else math.inf
                return
            if found or not welcome:
                most = _WELCOME_LEADS if welcome else _MOST_LEADS
                self._dialog = DigestDialog(title, found[:most], self._follow)
                self._welcome = (self._dialog, self._clock() + WELCOME_SECONDS) if welcome else None

    def _abandon_digest(self) -> None:
        if self._digest:
            self._digest.question.abandon()
        self._digest = None

    def _follow(self, lead: Lead) -> None:
        self.end_tour()
        self.timeline_state.go_at_once(lead.wall)
        self._awaited = lead.place
        self.notify(lead.text)

    def _show(self, name: str) -> None:
        if name == self._view:
            self.notify(name if len(self._views) > 1 else f"{name} is the only one in --views")
            return
        self._view, self._tour, self._matches, self._hovered = name, None, [], None
        self._explained_until = None
        self.timeline_state.close()
        self.fitter.abandon()
        if isinstance(self._dialog, TopList):
            self._dialog = None
        self._inspect(None, None)
        self._notice = (f"opening the {name}", math.inf)
        self._thread.ask(lambda session: session.show(name), lambda _: self.notify(name))
        self._feed.refresh()

    def _hit(self, pixel: tuple[float, float]) -> Hit | None:
        heights = self._rig.heights
        return None if heights is None else pick(heights, self._rig.projection(), *pixel)

    def _hover(self) -> None:
        forgotten = self._clock() - self._pointed_at > HOVER_SECONDS
        if not self._pointer or forgotten or self._rig.moving or self._tour:
            self._hovered = self._hover_asked = None
            return
        question = (self._pointer, self._rig.camera)
        if self._hover_pending or question == self._hover_asked:
            return
        self._hover_asked = question
        if hit := self._hit(self._pointer):
            self._hover_pending = True
            self._thread.ask(partial(_describe, hit, True), self._named)
        else:
            self._hovered = None

    def _named(self, card: Card | None) -> None:
        self._hovered, self._hover_pending = card, False

    def _cut_open(self) -> None:
        point, yaw = self._inspected.point if self._inspected else None, self._rig.goal.yaw

        def cut(place: Place | None) -> None:
            self._inspect(None, None)
            if place and self._rig.heights is not None:
                spot = (place.x, place.y, ground(self._rig.heights, place.x, place.y))
                self._rig.face(spot)
                self._inspect(Hit(spot, False), place, drill=True)

        self.end_tour()
        self._thread.ask(partial(_cut_open, point, yaw), cut)
        self._feed.refresh()

    def _inspect(self, hit: Hit | None, mark: Place | None, drill: bool = False) -> None:
        self._drilling = drill
        if isinstance(self._dialog, CoreDialog):
            self._dialog = None
        self._inspected, self._marked, self._card = hit, mark, None
        self._describe_inspected()

    def _describe_inspected(self) -> None:
        hit = self._inspected

        def described(card: Card | None) -> None:
            if hit is self._inspected:
                self._card = card
                self._show_core(card.core if card else ())

        if hit:
            self._thread.ask(partial(_describe, hit, False), described)

    def _show_core(self, layers: tuple[Stratum, ...]) -> None:
        """A kept land has no layers, so a core that has led to one stays as it was."""
        if layers and isinstance(self._dialog, CoreDialog):
            self._dialog.layers = layers
        elif layers and self._drilling and not self._dialog:
            self._dialog = CoreDialog(layers, self.timeline_state.go_at_once, self.notify)
        self._drilling = False

    def _visit(self, place: Place, turn: float = 0.0) -> None:
        self._awaited = None
        if self._rig.heights is not None:
            point = (place.x, place.y, ground(self._rig.heights, place.x, place.y))
            self._rig.fly_to(point, turn)
            self._inspect(Hit(point, False), place)

    def _visit_match(self, matches: list[Place], index: int) -> None:
        self._matches, self._match, self._tour = matches, index, None
        if not matches:
            self.notify("nothing here has that name")
            return
        self._visit(matches[index])
        if len(matches) > 1:
            self.notify(f"match {index + 1} of {len(matches)} (n for the next)")

    def _step_match(self, step: int) -> None:
        if self._matches:
            self._visit_match(self._matches, (self._match + step) % len(self._matches))
        else:
            self.notify("nothing to step through: search with / first")

    def _toggle_tour(self) -> None:
        if self._tour:
            self.act("close")
        else:
            self.notify("touring the landmarks (g or Esc stops)")
            self._next_stop(0)

    def _next_stop(self, number: int) -> None:
        """Each round visits every landmark, then stands back to see them all."""
        labels = self._feed.scene.labels if self._feed.scene else ()
        landmarks = [place for place in labels if _is_landform(place, self._feed.heights)]
        if not landmarks:
            self._tour = None
            self.notify("no landmarks to tour yet")
            return
        if number < len(landmarks):
            self._visit(landmarks[number], _TOUR_TURN)
        else:
            self._inspect(None, None)
            self._rig.reset()
        following = number + 1 if number < len(landmarks) else 0
        self._tour = (following, self._clock() + TOUR_STOP_SECONDS)


def _is_landform(place: Place, heights: Array) -> bool:
    """Storms and fans may lie on level ground, which is not worth a stop."""
    detail = (len(heights) - 1) // SPAN
    x, y, reach = (round(cells * detail) for cells in (place.x, place.y, _TOUR_REACH))
    near = heights[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]
    return bool(near.size and near.max() - near.min() >= _TOUR_RELIEF)


def _describe(hit: Hit, brief: bool, session: Session) -> Card | None:
    try:
        return session.view.describe(hit.point, hit.on_side, brief)
    except Unreadable as error:
        return Card("unknown", (("why", str(error)),))


def _cut_open(point: Point | None, yaw: float, session: Session) -> Place | None:
    return session.saved_view.cut_open(point, yaw) if session.saved_view else None


def _now(session: Session) -> float:
    view = session.saved_view
    return view.cursor.wall if view and view.cursor else 0.0
