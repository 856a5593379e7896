"""The one loop that every display shares: sample, meter, record, step, save."""

import contextlib
import dataclasses
import math
import operator
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from queue import SimpleQueue
from typing import NamedTuple

from isotop._base.errors import Failure
from isotop._insight.following import Follower
from isotop._insight.history import HistoryReader
from isotop._panels import machine
from isotop._record.loop import sample_times
from isotop._record.meter import Meter
from isotop._record.recorder import Recorder, Role
from isotop._record.usage import Usage
from isotop._scene import Scene
from isotop._storage.land_store import LandStore
from isotop.model import Snapshot
from isotop.sources import Source
from isotop.views._protocol import TICK_SECONDS, RunRead, SavedView, View

TICK_MS = round(TICK_SECONDS * 1000)
#: A sample this late means that the process was stopped, or cannot keep up.
_STALL_MS, _STALL_SAMPLES = 2000, 20
#: "Now" in the list is the mean of this much, which is steady enough to read.
_RECENT_SECONDS = 3.0
#: Fitted lands are kept to go back to: the first, and this many of the last.
_MOST_FITTED = 3


class Renewal(NamedTuple):
    """A later state of a run that is being watched."""

    history: HistoryReader
    origin: tuple[str, ...]
    view: SavedView


class Session:
    """Runs a playlist of views on one source. Use it from one thread at a time.

    Saved views are stepped always. The others are stepped only while shown, and get
    `head_start` seconds when they are first shown, so that there is something to see.
    Without a source, nothing is sampled.
    """

    def __init__(
        self,
        source: Source | None,
        views: Mapping[str, View],
        name: str,
        sample_ms: int = 1000,
        recorder: Recorder | None = None,
        land_store: LandStore | None = None,
        head_start: float = 0.0,
        stopping: threading.Event | None = None,
        meter: Meter | None = None,
    ) -> None:
        self.name = name
        self.names = tuple(views)
        #: Set to ask whoever runs the session to stop.
        self.stopping = stopping or threading.Event()
        #: The Unix time since which the user has not looked, if that is a while.
        self.away_since: float | None = None
        #: What takes the place of a source, where another process does the sampling.
        self.follower: Follower | None = None
        #: Phrases that begin the legend, for a history from elsewhere.
        self.origin: tuple[str, ...] = ()
        #: Any thread may put one here, for a viewer to pass to `renew`.
        self.renewals: SimpleQueue[Renewal] = SimpleQueue()
        #: Gives a scene the light of its time of day.
        self.lit: Callable[[Scene], Scene] = lambda scene: scene
        self.recorder, self.land_store = recorder, land_store
        self.history = HistoryReader(recorder.chronicle if recorder else None)
        #: The samples of the last few seconds.
        self.recent: deque[Usage] = deque(maxlen=100)
        self._meter = meter or Meter()
        self._source = source
        self._views = dict(views)
        self._saved = {key: view for key, view in views.items() if isinstance(view, SavedView)}
        self._unseen = set(views) - set(self._saved)
        self._head_start = head_start
        self._sample_ms = self._next_sample_ms = sample_ms
        self._next_tick_ms = TICK_MS
        self._now_ms = self._skipped_ms = 0
        #: Fitted lands, of which the last is shown in place of the saved view. That records on.
        self._fitted: list[SavedView] = []
        self.read_with(operator.call)

    @property
    def view(self) -> View:
        return (
            self._fitted[-1]
            if self._fitted and self.name in self._saved
            else self._views[self.name]
        )

    @property
    def saved_view(self) -> SavedView | None:
        """Or the fitted land that is shown in its place."""
        return self._fitted[-1] if self._fitted else next(iter(self._saved.values()), None)

    @property
    def saved_name(self) -> str | None:
        return next(iter(self._saved), None)

    def read_with(self, run: RunRead) -> None:
        """Choose how views read history."""
        self._run_read = run
        for view in (*self._saved.values(), *self._fitted):
            view.consult(self.history, run)

    def show_fitted(self, view: SavedView) -> None:
        if self.saved_view:
            self.saved_view.act("now")
        view.consult(self.history, self._run_read)
        self._fitted = [*self._fitted[:1], *self._fitted[1:][-_MOST_FITTED:], view]

    def renew(self, renewal: Renewal) -> None:
        """Whatever time or stretch the user has gone to stays on show."""
        self.history, self.origin, view = renewal
        view.consult(self.history, self._run_read)
        if (wall := self._fitted[0].viewed_time) is not None:
            with contextlib.suppress(Failure):
                view.travel(wall)
        self._fitted[0] = view

    def unfit(self) -> bool:
        """Go back to what was shown before the last fitted land, if there is any such thing."""
        if len(self._fitted) <= (self.land_store is None):
            return False
        self._fitted.pop()
        return True

    def tell_all(self, action: str) -> None:
        for view in self._views.values():
            view.act(action)

    def show(self, name: str) -> None:
        if name in self._unseen:
            self._unseen.remove(name)
            self._views[name].catch_up((), 0, self._head_start)
        self.name = name

    def notes(self) -> tuple[str, ...]:
        """What the user should know about the record and the saved land."""
        of_record = self.recorder.notes() if self.recorder else ()
        return of_record + (self.land_store.notes() if self.land_store else ())

    def scene(self, detail: int = 4) -> Scene:
        scene = self.lit(self.view.scene(detail))
        notes = self.notes() if self.name in self._saved else ()
        in_past = self.name in self._saved and self._saved[self.name].viewed_time is not None
        status = () if in_past else machine.status(self.recent)
        return dataclasses.replace(scene, legend=self.origin + scene.legend + notes, status=status)

    def record(self, snapshot: Snapshot) -> None:
        self._carve(self._measure(snapshot))

    def give_to_unsaved_views(self, usage: Usage) -> None:
        for name, view in self._views.items():
            if name not in self._saved:
                view.record(usage)

    def replay(self, snapshots: Sequence[Snapshot]) -> None:
        """Record what went before the start, in long strides."""
        strides: Iterable[Usage] = map(self._measure, snapshots)
        if self.land_store:
            strides = self.land_store.with_keyframes(strides)
        if view := self.saved_view:
            view.catch_up(strides, len(snapshots), 0.0)
        deque(strides, maxlen=0)

    def advance(self, elapsed: float) -> float:
        """Do what is due `elapsed` seconds after the start. Returns when more will be due.

        Time lost to a stall is not made up. No CPU time is lost, as the counters are cumulative.
        """
        until_ms = math.floor(elapsed * 1000 + 1e-6) - self._skipped_ms
        late_ms = until_ms - self._next_sample_ms
        if late_ms > min(_STALL_MS, _STALL_SAMPLES * self._sample_ms):
            self._skipped_ms += late_ms
            until_ms -= late_ms
        self._work(until_ms)
        return (min(self._next_sample_ms, self._next_tick_ms) + self._skipped_ms) / 1000

    def run_for(
        self, seconds: float | None, after_sample: Callable[[], None] | None = None
    ) -> None:
        """Run in real time, for good if `seconds` is None, and end on a sample."""
        for elapsed, _ in sample_times(self._sample_ms / 1000, seconds, self.stopping):
            self.advance(elapsed)
            if after_sample:
                after_sample()
        self._sample()
        self._skipped_ms = -self._now_ms

    def fast_forward(self, seconds: float) -> None:
        """Run without waiting, for a source that does not depend on the real time."""
        self._work(self._now_ms + round(seconds * 1000))
        self._skipped_ms = -self._now_ms

    def tick(self, elapsed: float) -> None:
        """Write and save what is due."""
        changed = bool(self.recorder and self.recorder.tick(elapsed))
        if self.land_store:
            self.land_store.tick(elapsed, changed)

    def close(self) -> None:
        """Take a last sample and save, if this session is the one that saves."""
        with contextlib.ExitStack() as stack:
            for part in (self._source, self.recorder, self.land_store):
                if part:
                    stack.callback(part.close)
            if self.recorder and self.recorder.role != Role.READER:
                self._sample()

    def _work(self, until_ms: int) -> None:
        # In time order, so that the land does not depend on how often this is called.
        while (due_ms := min(self._next_sample_ms, self._next_tick_ms)) <= until_ms:
            self._now_ms = due_ms
            if due_ms == self._next_sample_ms:
                self._next_sample_ms += self._sample_ms
                self._sample()
                self.tick(due_ms / 1000)
                if self.stopping.is_set():
                    return
            else:
                self._next_tick_ms += TICK_MS
                for name, view in self._views.items():
                    if name == self.name or name in self._saved:
                        view.step()
                for view in self._fitted[-1:]:
                    view.step()
        self._now_ms = max(self._now_ms, until_ms)

    def _measure(self, snapshot: Snapshot) -> Usage:
        """Meter a sample, and give it to the record and to every view that is not saved."""
        usage = self._meter.measure(snapshot)
        return self._share(self.recorder.note(usage) if self.recorder else usage)

    def _share(self, usage: Usage) -> Usage:
        recent = self.recent
        recent.append(usage)
        while sum(each.seconds for each in recent) - recent[0].seconds >= _RECENT_SECONDS:
            recent.popleft()
        self.give_to_unsaved_views(usage)
        return usage

    def _carve(self, usage: Usage) -> None:
        for view in self._saved.values():
            view.record(usage)
        if self.land_store:
            self.land_store.after_sample(usage)

    def _sample(self) -> None:
        if self._source:
            self.record(self._source.sample(self._now_ms / 1000))
        elif self.follower:
            if usage := self.follower.look():
                self._carve(self._share(usage))
            elif self.follower.has_stopped:
                self.recent.clear()
