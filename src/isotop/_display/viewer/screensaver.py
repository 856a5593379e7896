"""A viewer that only drifts from vista to vista, until a key is pressed.

Each vista is one photo, a little wider than the display, which slides past a pixel at a time.
"""

import math
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from isotop._display.aim import Aim
from isotop._display.export.still import still_detail
from isotop._display.viewer.events import Event, Key, Pointer
from isotop._display.viewer.pace import lower_priority
from isotop._display.viewer.viewer import Shot, Viewer
from isotop._numeric.arrays import Array
from isotop._scene import Scene
from isotop.render._frame import Frame
from isotop.render._hud.marks import Layout
from isotop.render._photo.film import dissolve
from isotop.render._photo.photograph import photograph
from isotop.render._shading import unlit

_VIEWPOINTS = 6
#: A vista takes this many frames. It slides a pixel in each, and fades in during the first few.
_FRAMES, _FADING_FRAMES = 240, 16
#: A larger display than this one gets fewer frames a second, so that it costs the same.
_FRAME_SECONDS, _USUAL_PIXELS = 0.25, 1920 * 1080
_MOST_SLIDE = 1 / 8
_POLL_SECONDS = 0.1


class _Slide(NamedTuple):
    frame: Frame
    pixels: Array
    leftwards: bool

    def crop(self, number: int) -> Array:
        spare = self.pixels.shape[1] - self.frame.width
        left = min(round(spare * number / _FRAMES), spare)
        left = spare - left if self.leftwards else left
        return np.array(self.pixels[:, left : left + self.frame.width])


class Screensaver(Viewer):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._worker = ThreadPoolExecutor(1, "stills", lower_priority)
        self._abandoned = threading.Event()
        self._exits.callback(self._worker.shutdown, cancel_futures=True)
        self._exits.callback(self._abandoned.set)
        self._slide: _Slide | None = None
        self._coming: Future[_Slide] | None = None
        self._asked, self._taken = False, 0
        self._number, self._due = 0, -math.inf
        self._fading: Array | None = None

    @property
    def waiting(self) -> bool:
        return self._asked and not (self._coming and self._coming.done())

    def handle(self, event: Event) -> None:
        if isinstance(event, Key) or (isinstance(event, Pointer) and event.action == "press"):
            self._quit = True

    def rest(self) -> float:
        wait = self._due - self._clock()
        return min(wait, _POLL_SECONDS) if wait > 0 else _POLL_SECONDS

    def draw(self) -> Shot | None:
        self._thread.deliver()
        now, size, slide = self._clock(), self._metrics.picture, self._slide
        if self.hidden or now < self._due:
            return None
        self._due = now + _FRAME_SECONDS * max(size[0] * size[1] / _USUAL_PIXELS, 1)
        if slide and (slide.frame.width, slide.frame.height) != size:
            slide = self._slide = None
        if not self._asked and (not slide or self._number > _FRAMES - 2 * _FADING_FRAMES):
            self._asked, detail = True, still_detail(Aim(vista=1).roughly, *size)
            self._thread.ask(lambda session: session.scene(detail), partial(self._begin, size))
        if self._coming and self._coming.done() and (not slide or self._number >= _FRAMES):
            self._fading = slide.crop(_FRAMES) if slide else None
            self._slide, self._coming = self._coming.result(), None
            self._asked, self._number, self._due = False, 0, now
            return None
        if not slide or (self._shot and self._number >= _FRAMES):
            return None
        picture, self._number = slide.crop(self._number), self._number + 1
        if self._fading is not None and self._fading.shape == picture.shape:
            dissolve(picture, self._fading, 1 - self._number / _FADING_FRAMES)
        if self._number >= _FADING_FRAMES:
            self._fading = None
        self._shot = Shot(slide.frame._replace(photo=picture), Layout())
        return self._shot

    def _begin(self, size: tuple[int, int], scene: Scene) -> None:
        self._coming = self._worker.submit(self._take, scene, size, self._taken)
        self._taken += 1

    def _take(self, scene: Scene, size: tuple[int, int], taken: int) -> _Slide:
        width, height = size
        wide = width + min(_FRAMES, int(width * _MOST_SLIDE))
        first = self.rig.aim.vista or 1
        number = (first - 1 + taken) % max(first, _VIEWPOINTS) + 1
        camera = self.rig.aim._replace(vista=number).camera(scene, wide, height)
        assert camera
        photo = photograph(scene.relief, camera, wide, height, None, self._abandoned, scene.storms)
        return _Slide(Frame(unlit(scene.relief), camera, *size), photo.pixels, taken % 2 == 1)
