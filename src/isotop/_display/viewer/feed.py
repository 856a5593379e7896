"""The latest scene and its lit surface, fetched off the frame loop and faded in."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from isotop._display.viewer.pace import lower_priority
from isotop._display.viewer.session_thread import SessionThread
from isotop._numeric.arrays import Array
from isotop._scene import Relief, Scene, Spotlight, Trails
from isotop._session import Session
from isotop.render._frame import Surface
from isotop.render._shading import blend, shade
from isotop.render._spotlight import spotlit
from isotop.render._trails import dry_from

#: The longest wait for a scene, however much CPU time scenes cost.
_STALEST_SECONDS = 15.0
_FADE_SECONDS = 1.0
_ASKED_FADE_SECONDS = 0.35
#: Each step of a fade is a whole new surface. Finer steps would not be seen.
_FADE_STEPS_A_SECOND = 12
_FEWEST_FADE_STEPS = 5
#: A scene's clock that is off by more seconds than this is followed at once, not smoothed.
_CLOCK_JUMP = 1.0


class _Delivery(NamedTuple):
    scene: Scene
    surface: Future[Surface]
    #: When it was requested, and whether by the user.
    time: float
    asked: bool
    view: str


class Feed:
    """Builds scenes only when request() is called, so a hidden display costs none."""

    def __init__(self, thread: SessionThread) -> None:
        self.scene: Scene | None = None
        #: The name of the view that the scene is of.
        self.view = ""
        self._thread = thread
        self._shader = ThreadPoolExecutor(1, "shading", lower_priority)
        self._lit: tuple[Relief, Future[Surface]] | None = None
        self._delivery: _Delivery | None = None
        self._fade: _Fade | None = None
        #: The latest surface as it was lit, and the part of it that is picked out.
        self._plain: Surface | None = None
        self._spotlight: Spotlight | None = None
        #: The next surface to fade to, while it is being picked out, and that fade's seconds.
        self._picking: tuple[Future[Surface], float] | None = None
        self._requested = self._arrived = self._dry_from = -math.inf
        self._detail = 0
        self._asked = True
        self._awaiting_asked = False
        self._clock_offset = 0.0
        self._paused_at: float | None = None
        #: A scene is on its way.
        self.waiting = False

    def close(self) -> None:
        self._shader.shutdown(cancel_futures=True)

    @property
    def paused(self) -> bool:
        return self._paused_at is not None

    @property
    def behind(self) -> bool:
        """Whether a scene that the user asked for has yet to come."""
        return self._asked or (self.waiting and self._awaiting_asked)

    @property
    def lively(self) -> bool:
        return bool(self.scene and self.scene.lively and not self.paused)

    @property
    def heights(self) -> Array:
        assert self._plain
        return self._plain.heights

    def toggle_pause(self, now: float) -> None:
        self._paused_at = None if self.paused else now
        if not self.paused:
            self.refresh()

    def refresh(self) -> None:
        """The user has changed what is shown: fetch it at once, even while paused."""
        self._asked = True

    def request(self, now: float, detail: int | None, affordable: bool) -> None:
        """Start on a scene if one is due. Without `detail`, keep to the last."""
        detail = detail or self._detail
        interval = self.scene.renewal if self.scene and affordable else _STALEST_SECONDS
        due = now - self._requested >= interval
        wanted = self._asked or (not self.paused and (due or detail != self._detail))
        if self.waiting or not wanted or not detail:
            return
        asked = self._awaiting_asked = self._asked
        self.waiting, self._asked, self._requested, self._detail = True, False, now, detail

        def build(session: Session) -> _Delivery:
            scene = session.scene(detail)
            if not self._lit or self._lit[0] is not scene.relief:
                self._lit = scene.relief, self._shader.submit(shade, scene.relief)
            return _Delivery(scene, self._lit[1], now, asked, session.name)

        self._thread.ask(build, self._receive)

    def _receive(self, delivery: _Delivery) -> None:
        self._delivery = delivery

    def collect(self, now: float) -> bool:
        """Take up a scene that is ready, and say whether there was one."""
        delivery = self._delivery
        if not delivery or not delivery.surface.done():
            return False
        self._delivery, self.waiting = None, False
        surface = delivery.surface.result()
        if self.paused and not delivery.asked:
            return False
        if not self._fade or delivery.view != self.view:
            self._fade = _Fade(surface, surface, now, _FADE_SECONDS)
            self.view, self._picking, self._spotlight = delivery.view, None, None
        elif surface is not self._plain:
            # It lasts until the next scene is likely to come, so that the land never pauses.
            lasting = min(max(now - self._arrived, delivery.scene.renewal), _FADE_SECONDS)
            seconds = _ASKED_FADE_SECONDS if delivery.asked else lasting
            self._fade_to(surface, now, seconds)
        self._plain = surface
        self.scene, self._arrived = delivery.scene, now
        self._dry_from = dry_from(self.scene.trails)
        if self.paused:
            self._paused_at = now
        error = delivery.scene.clock - delivery.time - self._clock_offset
        self._clock_offset += error if delivery.asked or abs(error) > _CLOCK_JUMP else error / 20
        return True

    def pick_out(self, spotlight: Spotlight | None, now: float) -> None:
        """Light part of the land, or all of it again. Call it before every frame."""
        if self._fade and self._picking and self._picking[0].done():
            (goal, seconds), self._picking = self._picking, None
            self._fade = _Fade(self._fade.shown, goal.result(), now, seconds)
        if self._plain and not self._picking and spotlight is not self._spotlight:
            self._spotlight = spotlight
            self._fade_to(self._plain, now, _ASKED_FADE_SECONDS)

    @property
    def picking(self) -> bool:
        return self._picking is not None

    def _fade_to(self, surface: Surface, now: float, seconds: float) -> None:
        assert self._fade
        if self._spotlight:
            self._picking = self._shader.submit(spotlit, surface, self._spotlight), seconds
        else:
            self._fade = _Fade(self._fade.shown, surface, now, seconds)

    def animated(self, now: float) -> bool:
        return bool(self._fade and not self._fade.over) or not (self.paused or not self._water(now))

    def moment(self, now: float, covered: bool) -> tuple[Surface, Trails | None, float]:
        """The surface, the trails if any are running, and their clock.

        A surface that is `covered` by a photo is not worth fading.
        """
        assert self._fade
        trails, clock = self._water(now) or (None, 0.0)
        return self._fade.finish() if covered else self._fade.at(now), trails, clock

    def _water(self, now: float) -> tuple[Trails, float] | None:
        trails = self.scene.trails if self.scene else None
        clock = (now if self._paused_at is None else self._paused_at) + self._clock_offset
        return (trails, clock) if trails is not None and clock < self._dry_from else None


class _Fade:
    def __init__(self, old: Surface, goal: Surface, began: float, seconds: float) -> None:
        self.goal = goal
        self.shown = self._old = old
        self._began, self._seconds = began, seconds
        self._step, self._steps = 0, max(round(seconds * _FADE_STEPS_A_SECOND), _FEWEST_FADE_STEPS)

    @property
    def over(self) -> bool:
        return self.shown is self.goal

    def finish(self) -> Surface:
        self.shown = self._old = self.goal
        return self.goal

    def at(self, now: float) -> Surface:
        step = 1 + int((now - self._began) / self._seconds * self._steps)
        if step >= self._steps:
            self.finish()
        elif step != self._step and not self.over:
            self.shown = blend(self._old, self.goal, step / self._steps)
        self._step = step
        return self.shown
