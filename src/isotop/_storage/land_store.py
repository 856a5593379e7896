"""Keeps a view's land up to date with the record, and saves it if this is the record's writer."""

import itertools
import math
from collections.abc import Iterable, Sequence

from isotop._base.errors import Unreadable, cause_of
from isotop._insight.catch_up import beginning, plan_catch_up
from isotop._record.recorder import Recorder, Role
from isotop._record.usage import State, Usage
from isotop._storage.keyframes import Keyframes
from isotop._storage.save_file import SaveFile
from isotop.views._protocol import SavedView

#: Whatever is lost of the land is carved again from the record, so it is seldom worth megabytes.
SAVE_SECONDS = 3600.0
_RETRY_SECONDS = 30.0
_FEWEST_LANDS = 12


class LandStore:
    """The land is a cache, so a land that may lack some of the record is never saved.

    `keeps_lands` is whether lands are kept for time travel while catching up, which is slower.
    With `only`, just the land of that time is carved in full, and the present one is rough.
    """

    def __init__(
        self,
        view: SavedView,
        recorder: Recorder,
        keeps_lands: bool = True,
        only: float | None = None,
    ) -> None:
        self._recorder = recorder
        self.keyframes = Keyframes(view, recorder.chronicle) if keeps_lands else None
        #: Why the land is not saved, although the record may be.
        self.trouble: str | None = None
        self._view, self._only = view, only if keeps_lands else math.inf
        if recorder.files:
            view.seed = recorder.files.seed
        self._file = SaveFile(recorder.files.land) if recorder.files else None
        self._recovery: str | None = None
        self._rate_note: str | None = None
        self._before_rate: State | None = None
        self._serial = 0
        # The record does not know of a faster rate, so that land cannot be carved again.
        self._interval = max(recorder.save_seconds, SAVE_SECONDS * (view.rate == 1))
        self._next_save = 0.0
        #: When to try again to catch up, if the land is behind, and why that last failed.
        self._next_load: float | None = None
        self._unreadable: str | None = None

    def notes(self) -> tuple[str, ...]:
        """What the user should know, as phrases for the legend."""
        reason = (self._file and self._file.refusal) or self.trouble
        unsaved = f"land not saved: {reason}" if reason and not self._recorder.trouble else None
        behind = self._unreadable and f"land not caught up: {self._unreadable}"
        return tuple(filter(None, (unsaved, behind, self._recovery, self._rate_note)))

    def load(self, lands_apart: float = 0.0) -> None:
        """The last save, and then all that has been recorded since.

        Lands are kept on the way about every `lands_apart` seconds, or at every stride if longer.
        Raises Unreadable.
        """
        view, chronicle, file = self._view, self._recorder.chronicle, self._file
        self._next_load = 0.0
        if view.cursor:  # the land on show is not given up for a record that cannot be read
            chronicle.read(lambda txn: None)
        state = file.restore(view.load) if file else None
        if state is None:
            view.load(None)
        if view.cursor is None and (start := chronicle.read(beginning)):
            view.begin(*start)
        (strides, self._serial), kept = chronicle.read(
            lambda txn: (plan_catch_up(txn, view.cursor, only=self._only), txn.keyframes())
        )
        if self.keyframes:
            self.keyframes.walls = kept
        first = 0 if self._only is None else _last_by(strides, self._only)
        apart = min(lands_apart, sum(usage.seconds for usage in strides) / _FEWEST_LANDS)
        passing = itertools.chain(strides[:first], self.with_keyframes(strides[first:], apart))
        view.catch_up(passing, len(strides), 0.0)

        self._next_load = self._unreadable = None
        if file and file.damage:
            recorded = any(usage.seconds for usage in strides)
            outcome = "carved again from the record" if recorded else "fresh start"
            outcome = "previous save used" if state else outcome
            self._recovery = f"{outcome}: the saved canyon {file.damage}"
        saved_rate = state.facts.get("rate", 1) if state else 1
        if view.rate not in (1, saved_rate) and self._may_save and view.totals().model_seconds:
            self._before_rate = view.dump()
        if state is None or (file and file.damage) or self._before_rate or len(strides) > 2:
            self._next_save = 0.0

    def with_keyframes(self, strides: Iterable[Usage], apart: float = 0.0) -> Iterable[Usage]:
        return self.keyframes.along(strides, apart) if self.keyframes else strides

    def after_sample(self, usage: Usage) -> None:
        if self.keyframes and self._next_load is None:
            self.keyframes.after_sample(usage)

    def tick(self, elapsed: float, record_changed: bool = False) -> None:
        """`record_changed` says that it has changed hands, or been replaced."""
        is_due = self._next_load is not None and elapsed >= self._next_load
        if is_due or record_changed or (self._replaced and self._recorder.role != Role.READER):
            try:
                self.load()
            except Unreadable as error:
                self._unreadable, self._next_load = str(error), elapsed + _RETRY_SECONDS
        if self._may_save and elapsed >= self._next_save:
            self._save_at_the_end()
            wait = min(self._interval, _RETRY_SECONDS) if self.trouble else self._interval
            self._next_save = elapsed + wait

    def close(self) -> None:
        """Before the recorder is closed."""
        if not self._recorder.ensure_writer() and self._may_save and not self._replaced:
            self._save_at_the_end()

    def save_as_loaded(self) -> None:
        """For the recorder's child, which writes on behalf of the lock's holder."""
        cursor = self._view.cursor
        if cursor and not self._replaced:
            chronicle = self._recorder.chronicle
            if chronicle.file((), (cursor, self._serial)):
                self._write()
            else:
                self.trouble = chronicle.trouble

    @property
    def _may_save(self) -> bool:
        return self._recorder.role == Role.WRITER and self._next_load is None

    @property
    def _replaced(self) -> bool:
        return bool(self._next_load is None and self._file and self._file.changed())

    def _save_at_the_end(self) -> None:
        self._recorder.commit(bookmark=True)
        self._write()

    def _write(self) -> None:
        if self._file is None or self._file.refusal:
            return
        state, rate = self._view.dump(), self._view.rate
        try:
            if self._before_rate:
                copy = self._file.write_copy(self._before_rate, "before-rate")
                self._rate_note = (
                    f"x{rate:g} ages the canyon for good; the land before is {copy.name}"
                )
                self._before_rate = None
            self._file.write(state._replace(facts=state.facts | {"rate": rate}))
            self.trouble = None
        except (OSError, ValueError) as error:
            self.trouble = cause_of(error)


def _last_by(strides: Sequence[Usage], wall: float) -> int:
    """The index of the last stride that ends by then, or 0."""
    ended = (index for index, it in enumerate(strides) if it.seconds and it.end.wall <= wall)
    return max(ended, default=0)
