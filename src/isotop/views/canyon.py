"""The canyon: memory lifts mesas, and CPU time falls as rain that carves them."""

import operator
from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from isotop._base import checked
from isotop._base.check import Check
from isotop._base.progress import track
from isotop._base.units import DEMO_RATE, RATES
from isotop._geology.canyon.grid import HIGHEST, LOWEST
from isotop._geology.canyon.ledger import Shower
from isotop._geology.canyon.terrain import STEP_SECONDS, Terrain
from isotop._insight.history import HistoryReader
from isotop._insight.span_history import SpanHistory
from isotop._names.naming import PLAIN, Naming
from isotop._numeric.arrays import Array
from isotop._record import gaps
from isotop._record.estimate import usual_day
from isotop._record.meter import Meter
from isotop._record.usage import Estimate, Moment, State, Totals, Usage
from isotop._scene import Card, Cut, Place, Point, Scene
from isotop.model import Process, Snapshot
from isotop.views._canyon import cutting, dust, head_start, labels, legend
from isotop.views._canyon.checks import run_checks
from isotop.views._canyon.cores import Sediment
from isotop.views._canyon.history import keyframes
from isotop.views._canyon.history.captions import DeferredNaming
from isotop.views._canyon.history.past_land import PastLand
from isotop.views._canyon.history.playback import SECONDS_A_FRAME
from isotop.views._canyon.history.travel import CanyonHistory
from isotop.views._canyon.inspector import DECORATIVE_ROCK, Inspector, cell_at, is_wall
from isotop.views._canyon.land import read_land, write_land
from isotop.views._canyon.landscape import landscape_of
from isotop.views._canyon.look.paint import Picture
from isotop.views._canyon.mesas import Mesas
from isotop.views._canyon.plots import PlotBook
from isotop.views._canyon.processes import LiveProcesses
from isotop.views._canyon.regions import regions
from isotop.views._canyon.state import Tally, read_facts, totals, write_facts
from isotop.views._canyon.storms import Weather
from isotop.views._canyon.territory import Territories
from isotop.views._canyon.trails import RunningWater
from isotop.views._protocol import TICK_SECONDS, Regions, RunRead
from isotop.views._snapshot_checks import checked_replay, plain_snapshot

__all__ = ["Canyon"]

#: A millisecond of model time to a tick.
_SLOWEST_RATE = 0.01
_LIVELY_RATE = 30.0
_REPLAY_TRACERS = 96_000
_STRIDE_TRACERS = 900
_STRIDES_A_SECOND = 40
_LABEL_SECONDS = 4


class Canyon:
    """A machine's history as land. Model time runs `rate` times as fast as the wall clock."""

    def __init__(
        self,
        rate: float | None = None,
        demo: bool = False,
        strata: str = "decorative",
        *,
        seed: int = 0,
        naming: Naming = PLAIN,
        relax: str = "exponential",
    ) -> None:
        self.seed = seed = checked.whole("seed", seed, 0, 2**32 - 1)
        demo = checked.flag("demo", demo)
        self.rate = DEMO_RATE if demo else 1.0
        if rate is not None:
            self.rate = checked.number("rate", rate, _SLOWEST_RATE, RATES[1])
        dated = checked.choice("strata", strata, ("decorative", "history")) == "history"
        self.history = CanyonHistory(dated, naming)
        self.naming = naming
        self._creeps = checked.choice("relax", relax, ("exponential", "creep")) == "creep"
        # The demo's CPU time already runs in model time.
        self._gain = 1.0 if demo else self.rate
        self._tick_ms = round(self.rate * TICK_SECONDS * 1000)
        self._ticks = 0
        self._meter = Meter()
        self.processes = LiveProcesses(naming)
        self._water = RunningWater()
        self._weather = Weather()
        self._stalls = dust.RecentStalls()
        self._territories = Territories()
        self._labels: tuple[Place, ...] = ()
        self._carved: list[Place] = []
        self._held = self._unsurveyed = False
        self._cut: Cut | None = None
        self._past: Picture | None = None
        self._present: Picture | None = None
        self._painted_step = self._painted_second = self._labelled_second = 0
        self._adopt(Terrain(seed), Tally(), PlotBook())

    @property
    def viewed_time(self) -> float | None:
        return self.history.viewed_time

    @viewed_time.setter
    def viewed_time(self, wall: float | None) -> None:
        self.history.viewed_time = wall

    @property
    def strata(self) -> str:
        return "history" if self.history.dated else "decorative"

    @property
    def consulted(self) -> HistoryReader:
        return self.history.source

    @property
    def cursor(self) -> Moment | None:
        return self._tally.last

    def begin(self, estimate: Estimate, memory_total: int, carve: bool) -> None:
        terrain, book = Terrain(self.seed), PlotBook()
        self._configure(terrain, book)
        if carve:
            self.history.growth = head_start.carve(terrain, book, estimate, memory_total)
        else:
            head_start.lay_out(terrain, estimate)
        self._adopt(terrain, Tally(memory_total=memory_total), book)

    def record(self, snapshot: Snapshot | Usage, *, tracers: int = 0) -> None:
        """The one way into the canyon. The first snapshot is a baseline.

        A sample's rain falls in the steps that follow. While catching up it falls at once, as that
        many `tracers`, and model time passes by the sample's own length, whatever the rate.
        """
        usage = snapshot if isinstance(snapshot, Usage) else self._usage_of(snapshot)
        if tracers:
            self._stride(usage, tracers)
            return
        # The land may have caught up with a recorder whose last sample is newer than this one's.
        usage = gaps.after(self._tally.last, usage)
        self._enter(usage, self._gain)
        self._book.credit_run(usage)
        self._weather.note(usage, self._clock)
        self.processes.latest = usage.processes
        self._stalls.note(usage)

    def step(self) -> None:
        self._ticks += 1
        if shower := self._book.ledger.release(self._tally.turn):
            self._rain(shower, self._gain)
        self._terrain.advance(self._tick_ms, self._mesas.target, self._mesas.own_rates)

    def rest(self) -> None:
        self._tick_ms = 0

    def replay(self, snapshots: Iterable[Snapshot], seconds: float) -> None:
        """Catch up at bounded cost: record snapshots far apart, as if shown for `seconds`."""
        self.catch_up(*checked_replay(snapshots, seconds))

    def catch_up(self, strides: Iterable[Snapshot | Usage], count: int, seconds: float) -> None:
        tracers = max(min(_REPLAY_TRACERS // max(count, 1), _STRIDE_TRACERS), 4)
        self._water.interrupt()
        self._weather = Weather()
        if count >= _STRIDES_A_SECOND:
            strides = track("carving the land", strides, count)
        for stride in strides:
            # Not self.record, which a program may have overridden to take only a Snapshot.
            Canyon.record(self, stride, tracers=tracers)
        self._present = None

    def scene(self, detail: int = 4) -> Scene:
        clock, history = self._clock, self.history
        history.play_on(clock)
        past, picture, timeline = history.past, self._picture(), history.timeline()
        scene = Scene(
            picture.relief(detail, history.strata(), self._cut),
            clock,
            self._water.trails(picture.landscape, clock, raining=not past),
            labels=past.labels if past else self._with_storms(),
            legend=self._legend(),
            key=legend.key(self._book),
            scale=history.scale(),
            timeline=timeline,
            lively=history.is_playing or (self.rate >= _LIVELY_RATE and not past),
            renewal=SECONDS_A_FRAME if history.is_playing else 1.0,
            playing=history.is_playing,
            storms=() if past else self._weather.storms(),
            dust=dust.thickness(history.stall() if past else self._stalls.worst),
        )
        return cutting.without_the_rest(scene)

    def describe(self, point: Point, on_side: bool, brief: bool) -> Card | None:
        cut, sediment, past = self._cut, self._sediment(), self.history.past
        if cut and cutting.is_gone(cut, point):
            return None
        if cut and cutting.beyond(cut, point) > -0.5:
            point, on_side = cutting.on_face(cut, point), True
        if on_side and sediment.holds(point) and (cut or not past):
            on_side = False
        card = self._describe(point, on_side, brief)
        if card is None or brief or on_side or past:
            return card
        x, y = cell_at(point)
        if cut and not cutting.beyond(cut, point) and (section := sediment.section(cut, x, y)):
            card = Card(f"cut through {card.title}", charts=(section,))
        return card._replace(core=sediment.core(x, y))

    def cut_open(self, point: Point | None, yaw: float) -> Place | None:
        if self._cut:
            self._cut = None
            return None
        x, y = cell_at(point) if point else self._sediment().deepest()
        self._cut = cutting.cut_through(x, y, yaw)
        if self._held:  # the face must show the layers that its core will tell of
            self._present = None
        return Place("", *cutting.on_face(self._cut, (x, y, 0.0))[:2])

    def _describe(self, point: Point, on_side: bool, brief: bool) -> Card | None:
        history, picture = self.history, self._picture()
        band = None
        if history.dated and (on_side or is_wall(picture.landscape, point)):
            band = history.describe_band(picture.band_height(point), brief)
        if on_side:
            return band if history.dated else DECORATIVE_ROCK
        at = self._shown_land()
        inspector = Inspector(
            at.terrain,
            at.book,
            at.mesas,
            history.charts,
            self.naming,
            at.territories,
            at.cores,
            self.processes,
        )
        card = inspector.describe(point, brief)
        if card and band:
            return band._replace(rows=(*band.rows, ("wall of", card.title)))
        return card or band

    def regions(self) -> Regions:
        return regions(self._shown_land(), self.naming)

    def find(self, query: str) -> list[Place]:
        query = checked.text("query", query)
        self._picture()
        past, then = self.history.past, self.history.past_with_plots(self._terrain, self._book.fit)
        if past and then:
            return labels.find(query, then.book, past.labels, 0, self.naming)
        now_ms = self._terrain.books.model_ms
        return labels.find(
            query, self._book, self._labels, now_ms, self.naming, self.processes.plot_of(query)
        )

    def act(self, action: str) -> str | None:
        if action in ("hold", "release"):  # the picture is paused, and the land goes on unseen
            self._held = action == "hold"
        return self.history.act(action)

    def show_arguments(self, read: Callable[[Process], list[str]]) -> None:
        self.processes.arguments = read

    def consult(self, history: HistoryReader, run: RunRead = operator.call) -> None:
        self.history.consult(history, run)

    def fitted(self, span: SpanHistory, is_whole: bool = True) -> "Canyon":
        from isotop.views._canyon.fit import fit_for
        from isotop.views._canyon.fitted import FittedCanyon

        canyon = FittedCanyon(self, span, fit_for([span], is_whole))
        deque(canyon.carving(), maxlen=0)
        return canyon

    def play(self, since: float | None) -> None:
        self.history.play(since)

    def keyframe(self, squeeze: bool) -> bytes:
        terrain, book, naming = self._terrain, self._book, DeferredNaming()
        mesas = labels.raised(terrain, book, self._mesas, naming)
        named = (*mesas, *labels.carved(terrain, book, (), naming))
        return keyframes.pack(landscape_of(self._terrain), named, squeeze)

    def travel(self, wall: float) -> float:
        """Show the land as it was at a Unix time. Recording goes on."""
        history = self.history
        history.travel(wall)
        return history.past.wall if history.past else history.now or wall

    def heightmap(self) -> Array:
        past = self.history.past
        height = past.landscape.height if past else self._terrain.height
        grey: Array = np.rint(np.clip((height - LOWEST) / (HIGHEST - LOWEST), 0, 1) * 65535)
        return grey.astype(np.uint16)

    def checks(self) -> list[Check]:
        return run_checks()

    def dump(self) -> State:
        facts = write_facts(self._terrain.books.model_ms, self._tally, self._book)
        land = write_land(self._terrain)
        return State(facts | land.facts, land.arrays)

    def load(self, state: State | None) -> None:
        before = self._book.entries
        if state is None:
            self._adopt(Terrain(self.seed), Tally(), PlotBook())
        else:
            _, tally, book = read_facts(state.facts)
            terrain = read_land(state, self.seed)
            if not terrain.survey.weights():
                head_start.recall(terrain, book)
            self._adopt(terrain, tally, book)
        for plot in before.keys() & self._book.entries.keys():
            self._book.entries[plot].run_ns = before[plot].run_ns

    def totals(self) -> Totals:
        return totals(self._terrain.books.model_ms, self._tally, self._book)

    @property
    def _clock(self) -> float:
        return self._ticks * TICK_SECONDS

    def _usage_of(self, snapshot: Snapshot) -> Usage:
        snapshot = plain_snapshot(snapshot)
        if self.cursor is None and head_start.is_unsited(self._terrain):
            self.begin(usual_day(snapshot), snapshot.memory_total, carve=False)
        return gaps.joined_to(self._tally.last, self._meter.measure(snapshot))

    def _configure(self, terrain: Terrain, book: PlotBook) -> None:
        terrain.creeps = self._creeps
        book.set_rates(self.naming.rate)

    def _adopt(self, terrain: Terrain, tally: Tally, book: PlotBook) -> None:
        self._configure(terrain, book)
        self._terrain, self._tally, self._book = terrain, tally, book
        self._mesas = Mesas(terrain, book, tally.memory_total)
        self._present, self.history.now = None, tally.last.wall if tally.last else None

    def _stride(self, usage: Usage, tracers: int) -> None:
        self._enter(usage, 1.0)
        if shower := self._book.ledger.flush(tracers, self._tally.turn):
            self._rain(shower, 1.0, usage.seconds)
        self._terrain.advance(
            round(usage.seconds * 1000), self._mesas.target, self._mesas.own_rates
        )

    def _enter(self, usage: Usage, gain: float) -> None:
        if usage.start != usage.end:  # else it is a baseline, or an estimate that has no time
            self._terrain.layers.date(*gaps.longest_stretch(usage), self._terrain.loose.ravel())
        self._tally.enter(usage)
        self._book.enter(usage, self._terrain.books.model_ms)
        unsited = head_start.is_unsited(self._terrain)
        head_start.survey(self._terrain, self._book, usage.cpu, usage.seconds, gain)
        if unsited and usage.seconds:
            self._terrain.lay_out()
            self._present = None
        self._mesas = Mesas(self._terrain, self._book, self._tally.memory_total)
        self.history.keep_up(usage)

    def _rain(self, shower: Shower, gain: float, seconds: float = 0.0) -> None:
        self._tally.turn += 1
        self._water.add(self._terrain.rain(shower, gain, seconds), self._terrain, self._clock)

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
        if self._held and self._present:
            return self._present
        model_step = self._terrain.books.model_ms // (STEP_SECONDS * 1000)
        second = self._ticks // round(1 / TICK_SECONDS)
        if self._present is None:
            self._labelled_second = -_LABEL_SECONDS
        if self._present is None or (
            model_step != self._painted_step and second != self._painted_second
        ):
            self._present = Picture(landscape_of(self._terrain), self._sediment().bedding())
            self._territories.forget()
            self._unsurveyed = True
            self._painted_step, self._painted_second = model_step, second
        if second >= self._labelled_second + _LABEL_SECONDS:
            self._labelled_second = second
            terrain, book, naming = self._terrain, self._book, self.naming
            # Gorges are slow to find, so their labels stay put until the land is painted again.
            if self._unsurveyed or not any(p.sunken for p in self._carved):
                self._carved = labels.carved(terrain, book, self._carved, naming)
                self._unsurveyed = False
            self._labels = (*labels.raised(terrain, book, self._mesas, naming), *self._carved)
        return self._present

    def _sediment(self) -> Sediment:
        return Sediment(self._terrain, self._book, self.naming)

    def _shown_land(self) -> PastLand:
        now = PastLand(self._terrain, self._book, self._mesas, None, self._territories)
        return self.history.past_with_plots(self._terrain, self._book.fit) or now

    def _with_storms(self) -> tuple[Place, ...]:
        return labels.with_storms(self._labels, self._weather.stormy, self._book, self.naming)

    def _legend(self) -> tuple[str, ...]:
        mapping = (*legend.MAPPING, *self.history.legend())
        if self.history.past:
            return mapping
        seconds = self._terrain.books.model_ms / 1000
        running_rate = self.rate if self._tick_ms else 0.0
        estimated = head_start.estimated_share(self._terrain)
        return (
            *legend.headline(self.rate, seconds, self._book),
            *mapping,
            *legend.factors(self._terrain.climate, self._mesas.scale),
            *legend.choices(self._creeps, self._book, self.naming),
            *dust.legend(self._stalls.worst),
            *legend.caveats(running_rate, seconds, estimated, self._tally, self._book),
        )
