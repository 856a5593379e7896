"""The live view without a display: it takes events, and gives frames with a layout over them.

A display's whole loop is:

    with Viewer(session, renderer, metrics, args.fps, legend) as viewer:
        while not viewer.done:
            for event in wait_for_input(viewer.rest()):
                viewer.handle(event)
            if shot := viewer.draw():
                show(renderer.pixels(shot.frame), shot.layout)
"""

import contextlib
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Self

from isotop._base.errors import Failure
from isotop._display.aim import UNAIMED, as_flags
from isotop._display.export.still import save_screenshot, screenshot_size, still, still_detail
from isotop._display.viewer.controls import ACTIONS, VIEW_ACTIONS
from isotop._display.viewer.events import Button, Event, Key, Pointer, Wheel
from isotop._display.viewer.explorer import Explorer
from isotop._display.viewer.feed import Feed
from isotop._display.viewer.pace import Pacer, short_switch_interval
from isotop._display.viewer.session_thread import SessionThread
from isotop._display.viewer.still_worker import StillWorker, Subject
from isotop._display.viewer.vista_rig import VistaRig
from isotop._numeric import compiling
from isotop._numeric.arrays import Array
from isotop._scene import Scene
from isotop._session import Session
from isotop.render._camera import Camera, projection
from isotop.render._frame import Frame, Renderer
from isotop.render._hud.layout import Along, Hud, Overlay, framing
from isotop.render._hud.marks import Layout, Metrics
from isotop.render._shading import detail_for

if TYPE_CHECKING:
    from isotop._display.viewer.drafter import Drafter

DEFAULT_FPS = 30.0
_IDLE_POLL = 0.1
_BUSY_POLL = 0.015
#: Waking costs CPU time too, so sleeping only until a frame is affordable is never enough.
_OVERSLEEP = 0.04
_COMPILE_SECONDS = 5.0


class Shot(NamedTuple):
    #: Without sprites. It is the very same object as last time if only the layout has changed.
    frame: Frame
    layout: Layout


class Viewer:
    """Runs the session on its own thread from entry to exit. Use it from one thread."""

    def __init__(
        self,
        session: Session,
        renderer: Renderer,
        metrics: Metrics,
        fps: float | None = None,
        legend: bool = True,
        clock: Callable[[], float] = time.monotonic,
        cpu_clock: Callable[[], float] = time.process_time,
        detailed: bool = True,
    ) -> None:
        """Unless `detailed`, a resting picture has no more in it than a moving one."""
        #: Set by the display. Nothing is drawn or built while hidden, and recording goes on.
        self.hidden = False
        #: What the user has asked for, for displays that can do it.
        self.fullscreen = False
        #: The last camera that the user asked to be told, to print once the display is closed.
        self.told = ""
        self.rig = VistaRig(metrics.picture)
        self._stopping = session.stopping
        self._renderer = renderer
        self._metrics = metrics
        self._clock = clock
        self._thread = SessionThread(session, self.notify)
        self._feed = Feed(self._thread)
        self._pacer = Pacer(fps or DEFAULT_FPS, clock(), cpu_clock)
        self._still_worker, self._detailed = StillWorker(), detailed
        self._drafter: Drafter | None = None
        self._hud = Hud()
        self._explorer = Explorer(self._thread, self._feed, self.rig, session, legend, clock)
        self._shot: Shot | None = None
        self._laid_out: tuple[object, Overlay | None] = (None, None)
        self._clearing: tuple[object, tuple[int, int]] = (None, (0, 0))
        self._exits = contextlib.ExitStack()
        self._quit = False
        self._pressed: Pointer | None = None
        self._dragged = False
        #: The button that was pressed on the timeline, until it is released.
        self._on_timeline: Button | None = None
        self._wheeled = 0.0
        self._pointer: Pointer | None = None

    def __enter__(self) -> Self:
        self._exits.enter_context(compiling.watched_by(self._lift_budget_while_compiling))
        self._exits.enter_context(short_switch_interval())
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Hand the session back, for its owner to close."""
        self._explorer.close()
        self._thread.stop()
        self._feed.close()
        self._still_worker.close()
        self._exits.close()

    @property
    def done(self) -> bool:
        return self._quit or self._stopping.is_set()

    @property
    def waiting(self) -> bool:
        """A scene, an answer or a detailed picture is on its way."""
        feed = self._feed
        parts = self._thread, self._explorer, feed, self._still_worker, self._drafter
        return feed.picking or any(part and part.waiting for part in parts)

    def resize(self, metrics: Metrics) -> None:
        """Take a new size. Also draws afresh, so call it whenever the screen has been lost."""
        self._metrics = metrics
        self.rig.size = metrics.picture
        self._shot = None
        self._pacer.attend(self._clock())

    def notify(self, text: str) -> None:
        """Show a line for a few seconds. Any thread may call this."""
        self._explorer.notify(text)

    def handle(self, event: Event) -> None:
        self._pacer.attend(self._clock())
        if isinstance(event, Key) or (isinstance(event, Pointer) and event.action == "press"):
            self._explorer.skip_playback()
        if isinstance(event, Key):
            if not self._explorer.takes(event.name) and event.name in ACTIONS:
                self._act(ACTIONS[event.name])
        elif isinstance(event, Wheel):
            self._wheel(event)
        else:
            self._point(event)

    def rest(self) -> float:
        """How long to wait for input before calling draw() again."""
        if self.hidden:
            return _IDLE_POLL
        now = self._clock()
        if not self._left_alone(now):
            return self._pacer.until_frame(now) or _BUSY_POLL / 3
        animated = self._feed.animated(now)
        if self.waiting and not animated:
            return _BUSY_POLL
        wait = self._pacer.until_affordable(now) if animated else _IDLE_POLL
        wait += _OVERSLEEP if wait else 0.0
        return min(max(wait, self._pacer.until_frame(now), _BUSY_POLL / 3), _IDLE_POLL)

    def draw(self) -> Shot | None:
        """The next picture, if one is due and differs from the last.

        Raises whatever went wrong on the session's thread.
        """
        self._thread.deliver()
        now = self._clock()
        if self.hidden or self._pacer.until_frame(now):
            return None
        if self._shot is None or self.rig.moving or self.rig.camera != self._shot.frame.camera:
            self._pacer.attend(now)
        left_alone = self._left_alone(now)
        if not left_alone:
            self._pacer.reset_budget(now)
        affordable = not (left_alone and self._pacer.until_affordable(now))
        view = self._feed.view
        arrived = self._feed.collect(now)
        if self._feed.view != view:
            self._still_worker.forget()
            if self._drafter:
                self._drafter.forget()
        if arrived:
            self.rig.heights = self._feed.heights
        self._feed.request(now, self._detail(), affordable)
        self._explorer.update(arrived)
        scene = self._feed.scene
        if scene is None:
            return None
        spotlight = self._explorer.spotlight()
        self._feed.pick_out(spotlight, now)
        if arrived:
            self.rig.take_in(scene)
        self._make_room(scene, arrived)
        self.rig.advance(now)
        camera = self.rig.camera
        storms = scene.storms if camera.vista else ()
        subject = Subject(scene.relief, camera, *self._metrics.picture, spotlight, storms)
        if self._detailed:
            self._still_worker.update(subject, now)
        photo = self._still_worker.photo
        if camera.vista and photo is None and (photo := self._draft(subject, now)) is None:
            return None
        animate = arrived or not left_alone or affordable
        shot = self._compose(scene, self._frame(now, animate, scene, photo))
        if self._shot and shot.frame is self._shot.frame and shot.layout == self._shot.layout:
            return None
        self._pacer.drew(now)
        self._shot = shot
        return shot

    def _make_room(self, scene: Scene, new: bool) -> None:
        """Fit the land between the panels. It only shrinks, or it would bob as legends change."""
        overlay = self._explorer.overlay()
        timelines = bool(scene.timeline), bool(overlay.timeline)
        setting = (self._metrics, overlay.legend, bool(scene.insets), *timelines)
        before, (old_top, old_floor) = self._clearing
        if new or setting != before:
            top, floor = self._hud.clearing(scene, self._metrics, overlay)
            if setting == before:
                top, floor = max(top, old_top), min(floor, old_floor)
            self._clearing = setting, (top, floor)
            home = framing(scene.relief, (top, floor), self._metrics)
            self.rig.set_home(home, at_once=self._shot is None)

    def _lift_budget_while_compiling(self) -> None:
        """If compiling counted against the CPU budget, a first run would freeze for a minute."""
        self._pacer.attend(self._clock() + _COMPILE_SECONDS)

    def _left_alone(self, now: float) -> bool:
        """Whether the CPU budget applies: nobody is steering, and the scene is quiet."""
        busy = self.rig.moving or self._feed.lively or self._pacer.attended(now)
        return self._shot is not None and not busy

    def _detail(self) -> int | None:
        """None in the middle of a zoom, which would otherwise ask for every detail on the way."""
        if self._shot and self.rig.camera.zoom != self.rig.goal.zoom:
            return None
        # The scale also changes a little with pitch, which is not worth lighting the land again.
        goal = (
            self.rig.goal if self._feed.scene or self.rig.aim == UNAIMED else self.rig.aim.roughly
        )
        level = projection(Camera(zoom=goal.zoom, vista=goal.vista), *self._metrics.picture)
        return detail_for(level.scale, live=True)

    def _draft(self, subject: Subject, now: float) -> Array | None:
        if not self._drafter:
            from isotop._display.viewer.drafter import Drafter

            self._drafter = Drafter()
            self._exits.callback(self._drafter.close)
        drape = self._still_worker.drape
        return self._drafter.picture(subject, drape.photo if drape else None, now)

    def _frame(self, now: float, animate: bool, scene: Scene, photo: Array | None) -> Frame:
        last = self._shot.frame if self._shot else None
        storms, dust = scene.storms, scene.dust
        if last and not animate and photo is last.photo and dust == last.dust:
            return last
        surface, trails, clock = self._feed.moment(now, covered=photo is not None)
        camera = self.rig.camera
        resting = not (self.rig.moving or self._feed.lively or (self._pressed and self._dragged))
        # Over a slow link the best picture would hold up the rain and the pointer.
        fine = resting and not (self._feed.animated(now) and self._pacer.attended(now))
        fine &= self._still_worker.photo is not None or not self._detailed
        if (
            last
            and surface is last.surface
            and trails is last.trails
            and photo is last.photo
            and dust == last.dust
            and (camera, clock, fine, storms) == (last.camera, last.clock, last.fine, last.storms)
        ):
            return last
        size, drape = self._metrics.picture, self._still_worker.drape
        return Frame(surface, camera, *size, trails, clock, (), fine, storms, photo, drape, dust)

    def _compose(self, scene: Scene, frame: Frame) -> Shot:
        overlay = self._explorer.overlay()
        # Cards hold arrays and cannot be compared, so they are told apart by identity.
        hover = overlay.hover and (*overlay.hover[:2], id(overlay.hover[2]))
        plain = overlay._replace(card=None, hover=None)
        inputs = (scene, frame.camera, plain, id(overlay.card), hover)
        if self._shot and inputs == self._laid_out[0]:
            return Shot(frame, self._shot.layout)
        self._laid_out = (inputs, overlay)
        heights = self._feed.heights
        return Shot(frame, self._hud.layout(scene, heights, frame.camera, self._metrics, overlay))

    def _act(self, action: str) -> None:
        explorer, rig = self._explorer, self.rig
        camera_moves: dict[str, Callable[[], None]] = {
            "left": partial(rig.nudge, -1, 0),
            "right": partial(rig.nudge, 1, 0),
            "up": partial(rig.nudge, 0, -1),
            "down": partial(rig.nudge, 0, 1),
            "zoom in": partial(self._zoom, 1.5, self._pointer),
            "zoom out": partial(self._zoom, -1.5, self._pointer),
            "turn left": partial(rig.orbit, -90, 0),
            "turn right": partial(rig.orbit, 90, 0),
            "tilt up": partial(rig.orbit, 0, 10),
            "tilt down": partial(rig.orbit, 0, -10),
            "top-down": rig.toggle_top_down,
            "reset": rig.reset,
            "vista": rig.toggle_vista,
            "next viewpoint": rig.next_viewpoint,
        }
        # A cut's face is drawn only on the block, so it and a vista take turns.
        is_cut = self._feed.scene and self._feed.scene.relief.cut
        if action == "section" and rig.goal.vista:
            rig.toggle_vista()
        elif action in ("vista", "next viewpoint") and is_cut and not rig.goal.vista:
            explorer.act("section")
        if action in camera_moves:
            explorer.end_tour()
            camera_moves[action]()
        elif action in VIEW_ACTIONS:
            explorer.tell_view(action)
        elif action == "tell camera":
            self.told = as_flags(rig.goal)
            self.notify(self.told)
        elif action == "screenshot":
            self._screenshot()
        elif action == "help":
            explorer.show_help(self._metrics.height // self._metrics.line)
        elif action == "full screen":
            self.fullscreen = not self.fullscreen
        elif action == "quit":
            self._quit = True
        else:
            explorer.act(action)

    def _wheel(self, event: Wheel) -> None:
        target = self._hud.target_at(event.x, event.y)
        if not isinstance(target, Along):
            self._explorer.end_tour()
            self._zoom(event.steps, event)
            return
        self._wheeled += event.steps  # a touchpad sends fractions
        if steps := int(self._wheeled):
            self._wheeled = 0.0
            self._explorer.timeline_state.zoom(1 if steps > 0 else -1, target.position)

    def _zoom(self, steps: float, at: Pointer | Wheel | None) -> None:
        self.rig.zoom(steps, self._metrics.to_picture(at.x, at.y) if at else None)

    def _point(self, event: Pointer) -> None:
        metrics, pressed, previous = self._metrics, self._pressed, self._pointer
        target = self._hud.target_at(event.x, event.y)
        if event.action == "press":
            self._on_timeline = event.button if isinstance(target, Along) else None
        if button := self._on_timeline:
            ended, along = event.action in ("release", "leave"), self._hud.along(event.x)
            self._on_timeline = None if ended else button
            if along and button == "right":
                self._explorer.fitter.drag(along.position, ended)
            elif along and not ended:
                self._explorer.timeline_state.scrub(along.position)
        elif event.action == "press":
            self._pressed, self._dragged = event, False
        elif event.action == "release":
            self._pressed = None
            clicked = pressed and pressed.button == "left" and not self._dragged
            if clicked and not isinstance(target, Along):
                self._explorer.click(metrics.to_picture(event.x, event.y), target)
        elif event.action == "move" and pressed:
            if self._dragged and previous:
                self._drag(pressed, previous, event)
            elif abs(event.x - pressed.x) + abs(event.y - pressed.y) > metrics.em / 2:
                self._dragged = True
                self._explorer.end_tour()
                self._drag(pressed, pressed, event)
        self._pointer = None if event.action == "leave" else event
        hovering = event.action == "move" and not pressed
        on_land = metrics.to_picture(event.x, event.y) if hovering and target is None else None
        self._explorer.point(on_land, (event.x, event.y) if hovering else None)

    def _drag(self, pressed: Pointer, start: Pointer, end: Pointer) -> None:
        across, down = self._metrics.to_picture(end.x - start.x, end.y - start.y)
        if pressed.button == "right":
            width, height = self._metrics.picture
            self.rig.orbit(-270 * across / width, 120 * down / height)
        else:
            self.rig.drag(across, down)

    def _screenshot(self) -> None:
        shown, camera = self._feed.scene, self.rig.camera
        size = screenshot_size(*self._metrics.picture)
        overlay = self._explorer.overlay()

        def save(scene: Scene) -> None:
            picture = still(
                scene, self._renderer, *size, camera, overlay.legend, None, overlay.labels
            )
            try:
                self.notify(f"saved {save_screenshot(picture)}")
            except Failure as failure:
                self.notify(str(failure))

        if shown and self._feed.paused:
            save(shown)
        else:
            detail = still_detail(camera, *size)
            self._thread.ask(lambda session: session.scene(detail), save)
