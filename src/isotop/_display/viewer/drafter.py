"""Draws a vista while the camera moves, from the last country that has been made ready."""

import math
from concurrent.futures import Future, ThreadPoolExecutor

from isotop._display.viewer.pace import lower_priority
from isotop._display.viewer.still_worker import Subject
from isotop._numeric.arrays import Array
from isotop.render._frame import Photo
from isotop.render._vista.country import Country, country_of
from isotop.render._vista.draft import draft
from isotop.render._vista.exposure import THREADS

#: Land that changes all the time is taken up only this often, as that costs many frames.
_RENEWAL_SECONDS = 4.0


class Drafter:
    def __init__(self) -> None:
        self._builder = ThreadPoolExecutor(1, "country", lower_priority)
        self._pool = ThreadPoolExecutor(THREADS, "isotop-draw")
        self._country: Country | None = None
        self._coming: Future[Country] | None = None
        self._asked: tuple[object, float] = None, -math.inf
        self._drawn: tuple[object, Array | None] = None, None

    @property
    def waiting(self) -> bool:
        return self._coming is not None and not self._coming.done()

    def close(self) -> None:
        self._builder.shutdown(cancel_futures=True)
        self._pool.shutdown()

    def forget(self) -> None:
        self._country = self._coming = None
        self._asked, self._drawn = (None, -math.inf), (None, None)

    def picture(self, subject: Subject, photo: Photo | None, now: float) -> Array | None:
        """None until the first country is ready. `photo` is the last that was taken."""
        if self._coming and self._coming.done():
            self._country, self._coming = self._coming.result(), None
        relief, asked_at = self._asked
        if not self._coming and relief is not subject.relief and now - asked_at > _RENEWAL_SECONDS:
            self._asked = subject.relief, now
            self._coming = self._builder.submit(self._prepared, subject)
        size = subject.width, subject.height
        wanted = self._country, subject.camera, size, subject.storms, photo
        if self._country and wanted != self._drawn[0]:
            self._drawn = wanted, draft(self._country, *wanted[1:], self._pool)
        return self._drawn[1]

    def _prepared(self, subject: Subject) -> Country:
        country = country_of(subject.relief)
        if not self._country:  # the kernels may have to be compiled
            draft(country, subject.camera, (16, 16), (), None, self._pool)
        return country
