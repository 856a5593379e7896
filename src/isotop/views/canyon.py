"""The canyon: memory lifts mesas, and CPU time falls as rain that carves them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from isotop._base.check import Check
from isotop._base.progress import track
from isotop._base.units import DEMO_RATE
from isotop._geology.canyon.grid import HIGHEST, LOWEST
from isotop._geology.canyon.ledger import Shower
from isotop._geology.canyon.terrain import STEP_SECONDS, Terrain
from isotop._numeric.arrays import Array
from isotop._record.gaps import Moment, gaps_between, moment_of
from isotop._record.journal import Entry, Journal, unrecorded
from isotop._record.meter import Meter
from isotop._record.usage import Gap, State, Totals
from isotop._scene import Card, Place, Point, Scene
from isotop.model import Snapshot
from isotop.views._canyon import labels as _canyon_labels
from isotop.views._canyon import legend
from isotop.views._canyon import state as _canyon_state
from isotop.views._canyon.checks import run_checks
from isotop.views._canyon.history.travel import CanyonHistory
from isotop.views._canyon.inspector import DECORATIVE_ROCK, Inspector, describe_past, is_wall
from isotop.views._canyon.land import read_land, write_land
from isotop.views._canyon.landscape import landscape_of
from isotop.views._canyon.mesas import Mesas
from isotop.views._canyon.picture import Picture
from isotop.views._canyon.plots import PlotBook
from isotop.views._canyon.trails import RunningWater
from isotop.views._protocol import TICK_SECONDS

__all__ = ["Canyon"]

_LIVELY_RATE = 30.0
_REPLAY_TRACERS = 96_000
_STRIDE_TRACERS = 900
_CATCH_UP_STRIDES = 16
_STRIDES_A_SECOND = 40
_LABEL_SECONDS = 4


class Canyon:
    """A machine's history as land. Model time runs `rate` times as fast as the wall clock."""

    def __init__(
        self, rate: float | None = None, demo: bool = False, strata: str = "decorative"
    ) -> None:
        self.rate = rate or (DEMO_RATE if demo else 1.0)
        self.history = CanyonHistory()
        self.history.dated = strata == "history"
        # The demo's CPU time already runs in model time.
        self._gain = 1.0 if demo else self.rate
        self._tick_ms = round(self.rate * TICK_SECONDS * 1000)
        self._ticks = 0
        self._meter = Meter()
        self._sampled: Moment | None = None
        self._writing = True
        self._journal: Journal | None = None if demo else Journal()
        self._water = RunningWater()
        self._labels: tuple[Place, ...] = ()
        self._past: Picture | None = None
        self._present: Picture | None = None
        self._painted_step = self._painted_second = self._labelled_second = 0
        #: Time that this view did not see, but that another writer may have recorded.
        self._doubtful_gaps: list[Gap] = []
        self._adopt(Terrain(), _canyon_state.Tally(), PlotBook())

    def record(self, snapshot: Snapshot) -> None:
        self._measure(snapshot)
        self._keep_keyframe(snapshot.wall)

    def step(self) -> None:
        self._ticks += 1
        if shower := self._book.ledger.release(self._tally.turn):
            self._rain(shower, self._gain)
        self._terrain.advance(self._tick_ms, self._mesas.target)

    def replay(self, snapshots: Iterable[Snapshot], seconds: float) -> None:
        """Model time follows the snapshots' own, whatever the rate."""
        strides = snapshots if isinstance(snapshots, Sequence) else list(snapshots)
        tracers = max(min(_REPLAY_TRACERS // max(len(strides), 1), _STRIDE_TRACERS), 4)
        self._water.interrupt()
        long = len(strides) >= _STRIDES_A_SECOND
        for snapshot in track("carving the land", strides) if long else strides:
            self._stride(self._measure(snapshot), tracers, gain=1.0)
            self._keep_keyframe(snapshot.wall)
        self._present = None

    def scene(self, detail: int = 4) -> Scene:
        clock, history = self._clock, self.history
        past, picture = history.past, self._picture()
        return Scene(
            picture.relief(detail, history.strata()),
            clock,
            self._water.trails(picture.landscape, clock, raining=not past),
            labels=past.labels if past else self._labels,
            legend=self._legend(),
            key=legend.KEY,
            scale=history.scale(),
            timeline=history.timeline(),
            lively=self.rate >= _LIVELY_RATE and not past,
        )

    def describe(self, point: Point, on_side: bool, brief: bool) -> Card | None:
        history, picture = self.history, self._picture()
        band = None
        if history.dated and (on_side or is_wall(picture.landscape, point)):
            band = history.describe_band(picture.band_height(point), brief)
        if on_side:
            return band if history.dated else DECORATIVE_ROCK
        if history.past:
            return band or describe_past(history.past.labels, point)
        inspector = Inspector(self._terrain, self._book, self._mesas, history.charts)
        card = inspector.describe(point, brief)
        if card and band:
            return band._replace(rows=(*band.rows, ("wall of", card.title)))
        return card or band

    def find(self, query: str) -> list[Place]:
        self._picture()
        landmarks = self.history.past.labels if self.history.past else self._labels
        return _canyon_labels.find(query, self._book, landmarks, self._terrain.books.model_ms)

    def act(self, action: str) -> str | None:
        return self.history.act(action)

    def travel(self, wall: float) -> None:
        """Show the land as it was at a Unix time. Recording goes on."""
        self.history.travel(wall)

    def heightmap(self) -> Array:
        past = self.history.past
        height = past.landscape.height if past else self._terrain.height
        grey: Array = np.rint(np.clip((height - LOWEST) / (HIGHEST - LOWEST), 0, 1) * 65535)
        return grey.astype(np.uint16)

    def checks(self) -> list[Check]:
        return run_checks()

    def dump(self) -> State:
        facts = _canyon_state.write_facts(self._terrain.books.model_ms, self._tally, self._book)
        land, history = write_land(self._terrain), self.history.dump()
        return State(facts | land.facts | history.facts, land.arrays | history.arrays)

    def load(self, state: State, catch_up: bool = False) -> None:
        _, tally, book = _canyon_state.read_facts(state.facts)
        terrain = read_land(state)
        self.history.load(state)
        before = self._book
        self._adopt(terrain, tally, book)
        if catch_up and self._journal:
            self._catch_up(self._journal.after(tally.last))
        for plot, holding in book.holdings.items():
            holding.run_ns = before.holdings[plot].run_ns if plot in before.holdings else 0

    def attach(self, file: Path | None, role: str) -> None:
        self.history.attach(file, role)
        self._writing = role == "writer"
        if self._writing:
            self._note_gaps(self._doubtful_gaps)
            self._doubtful_gaps = []
        elif role == "follower":
            self._journal = self._journal or Journal()

    def saved(self, state: State) -> None:
        self._journal = None  # a writer has nobody to catch up with
        self.history.saved(state)

    def mark_reset(self, wall: float) -> None:
        self._note_gaps([Gap(wall, wall, "reset")])

    def totals(self) -> Totals:
        return _canyon_state.totals(self._terrain.books.model_ms, self._tally, self._book)

    @property
    def _clock(self) -> float:
        return self._ticks * TICK_SECONDS

    def _adopt(self, terrain: Terrain, tally: _canyon_state.Tally, book: PlotBook) -> None:
        self._terrain, self._tally, self._book = terrain, tally, book
        self._mesas = Mesas(terrain.base, book, tally.memory_total)
        self._doubtful_gaps, self._present = [], None

    def _measure(self, snapshot: Snapshot) -> float:
        """Book a sample, and return the waking seconds that it covers."""
        now, tally = moment_of(snapshot), self._tally
        entry = Entry(self._sampled or now, now, self._meter.measure(snapshot))
        self._sampled = now
        tally.unreadable, tally.hidden = snapshot.unreadable, snapshot.hidden
        tally.memory_total = snapshot.memory_total
        if self._journal:
            self._journal.add(entry)
        # The writer's last save may be newer than this view's previous sample.
        entry = unrecorded(entry, tally.last)
        self._enter(entry)
        return entry.usage.seconds

    def _enter(self, entry: Entry) -> None:
        tally = self._tally
        if tally.last and tally.last != entry.start:
            unseen = gaps_between(tally.last, entry.start, watched=False)
            if self._writing:
                self._note_gaps(unseen)
            else:
                self._doubtful_gaps = unseen
        self._note_gaps(gaps_between(entry.start, entry.end, watched=True))
        tally.last = entry.end
        tally.unexplained_ns += max(entry.usage.unexplained_ns, 0)
        self._book.enter(entry.usage, self._terrain.books.model_ms)
        self._mesas = Mesas(self._terrain.base, self._book, tally.memory_total)
        self.history.note(entry.end.wall, entry.usage)

    def _note_gaps(self, gaps: Iterable[Gap]) -> None:
        for gap in gaps:
            self._tally.add_gap(gap)
            self.history.note_gap(gap)

    def _catch_up(self, entries: Sequence[Entry]) -> None:
        each = max(-(-len(entries) // _CATCH_UP_STRIDES), 1)
        for first in range(0, len(entries), each):
            stride = entries[first : first + each]
            for entry in stride:
                self._enter(entry)
            seconds = sum(entry.usage.seconds for entry in stride)
            self._stride(seconds * self.rate, _STRIDE_TRACERS, self._gain)

    def _stride(self, model_seconds: float, tracers: int, gain: float) -> None:
        if shower := self._book.ledger.flush(tracers, self._tally.turn):
            self._rain(shower, gain)
        self._terrain.advance(round(model_seconds * 1000), self._mesas.target)

    def _rain(self, shower: Shower, gain: float) -> None:
        self._tally.turn += 1
        self._water.add(self._terrain.rain(shower, gain), self._terrain, self._clock)

    def _keep_keyframe(self, wall: float) -> None:
        if self.history.wants_keyframe(wall):
            labels = _canyon_labels.labels(self._terrain, self._book, self._mesas)
            self.history.keep(wall, landscape_of(self._terrain), labels)

    def _picture(self) -> Picture:
        """What is shown. Today's land is renewed after a model step, at most once a second."""
        if past := self.history.past:
            if self._past is None or self._past.landscape is not past.landscape:
                self._past = Picture(past.landscape)
                self._water.interrupt()
            return self._past
        if self._past:
            self._past = None
            self._water.interrupt()
        model_step = self._terrain.books.model_ms // (STEP_SECONDS * 1000)
        second = self._ticks // round(1 / TICK_SECONDS)
        if self._present is None:
            self._labelled_second = -_LABEL_SECONDS
        if self._present is None or (
            model_step != self._painted_step and second != self._painted_second
        ):
            self._present = Picture(landscape_of(self._terrain))
            self._painted_step, self._painted_second = model_step, second
        if second >= self._labelled_second + _LABEL_SECONDS:
            self._labelled_second = second
            self._labels = _canyon_labels.labels(
                self._terrain, self._book, self._mesas, self._labels
            )
        return self._present

    def _legend(self) -> tuple[str, ...]:
        mapping = (*legend.MAPPING, *self.history.legend())
        if self.history.past:
            return mapping
        seconds = self._terrain.books.model_ms / 1000
        return (
            *legend.headline(self.rate, seconds, self._book),
            *mapping,
            *legend.factors(self._terrain.climate, self._mesas.scale),
            *legend.caveats(self.rate, seconds, self._tally, self._book),
        )
