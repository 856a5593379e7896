"""Takes a picture in full detail whenever the camera rests, off the frame loop."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from isotop._numeric.arrays import Array
from isotop._scene import Relief, Spotlight, Storm
from isotop.render._camera import Camera
from isotop.render._frame import Drape, Photo
from isotop.render._photo.film import dissolve
from isotop.render._photo.photograph import photograph

#: A camera that is being dragged stands still between the pointer's reports.
_SETTLING_SECONDS = 0.05
_DISSOLVE_SECONDS, _DISSOLVE_STEPS = 0.5, 6
#: While the camera moves, the last photo fades this quickly once the land has changed.
_STALE_SECONDS = 1.2
#: Under a vista's there is only a rough draft, so it is kept for longer.
_VISTA_STALE_SECONDS = 6.0


class Subject(NamedTuple):
    """The arguments of photograph()."""

    relief: Relief
    camera: Camera
    width: int
    height: int
    spotlight: Spotlight | None
    storms: tuple[Storm, ...] = ()


class _Job(NamedTuple):
    subject: Subject
    photo: Future[Photo]
    abandoned: threading.Event


class StillWorker:
    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1, "stills")
        self._job: _Job | None = None
        self._framing: tuple[Camera, int, int] | None = None
        self._framed_at = self._finished_at = 0.0
        self._taken: Subject | None = None
        self._old: Array | None = None
        self._new: Array | None = None
        self._step = 0
        #: The land as the camera now sees it, if there is such a picture.
        self.photo: Array | None = None
        #: If there is not, the last picture, fading as it goes out of date.
        self.drape: Drape | None = None
        self._latest: tuple[Subject, Photo] | None = None
        #: When the latest photo last showed the land as it is.
        self._true_at = 0.0

    @property
    def waiting(self) -> bool:
        return self._job is not None

    def close(self) -> None:
        self._abandon()
        self._worker.shutdown(cancel_futures=True)

    def forget(self) -> None:
        """The land is now another altogether, for which no picture so far may stand in."""
        self._abandon()
        self._taken = self._old = self._new = self.photo = self.drape = self._latest = None

    def update(self, subject: Subject, now: float) -> None:
        """Call it before every frame. New land dissolves into the picture of the old."""
        framing = subject.camera, subject.width, subject.height
        if framing != self._framing:
            self._abandon()
            self._framing, self._framed_at = framing, now
            self._taken = self._old = self._new = self.photo = None
        if self._job and self._job.photo.done():
            self._latest = self._taken, taken = self._job.subject, self._job.photo.result()
            self._old, self._new = self.photo, taken.pixels
            self._job, self._finished_at, self._step = None, now, 0
        if not self._job and subject != self._taken and now - self._framed_at >= _SETTLING_SECONDS:
            abandoned = threading.Event()
            photo = self._worker.submit(photograph, *subject[:5], abandoned, subject.storms)
            self._job = _Job(subject, photo, abandoned)
        step = 1 + int((now - self._finished_at) / _DISSOLVE_SECONDS * _DISSOLVE_STEPS)
        if self._old is None or self._new is None or step >= _DISSOLVE_STEPS:
            self.photo, self._old = self._new, None
        elif step != self._step:
            dissolve(self._old, self._new, (step - self._step) / (_DISSOLVE_STEPS - self._step))
            # Another object, which is how renderers know that it has changed.
            self.photo, self._step = self._old.view(), step
        self.drape = self._drape_for(subject, now)

    def _drape_for(self, subject: Subject, now: float) -> Drape | None:
        if not self._latest:
            return None
        taken, photo = self._latest
        same = taken.relief is subject.relief and taken.spotlight is subject.spotlight
        if same or self.photo is not None:
            self._true_at = now
        lasting = _VISTA_STALE_SECONDS if subject.camera.vista else _STALE_SECONDS
        strength = 1 - (now - self._true_at) / lasting
        return Drape(photo, strength) if self.photo is None and strength > 0 else None

    def _abandon(self) -> None:
        if self._job:
            self._job.abandoned.set()
            self._job.photo.cancel()
        self._job = None
