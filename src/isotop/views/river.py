"""One river saws through a plateau of layered rock, and checks itself as it goes."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from isotop._base import checked, progress
from isotop._base.check import Check
from isotop._geology.river.checks import judge, retreat, steady
from isotop._geology.river.course import NODES, course
from isotop._geology.river.gorge import Gorge, gorge_under
from isotop._geology.river.layers import LAYERS, PERIOD, layer_at
from isotop._geology.river.stream_power import Law
from isotop._numeric.arrays import Array
from isotop._record.meter import Meter
from isotop._record.usage import Usage
from isotop._scene import SPAN, Card, Place, Point, Relief, Scene
from isotop.model import Snapshot
from isotop.views._protocol import TICK_SECONDS
from isotop.views._river import cards
from isotop.views._river.flags import FLAGS
from isotop.views._river.look import Scale, paint
from isotop.views._river.rock import COLOURS
from isotop.views._river.water import foam, glints
from isotop.views._snapshot_checks import checked_replay, plain_snapshot

__all__ = ["River"]

_TICK_YEARS = 10_000
#: A knickpoint climbs a quarter of the river in a second, so rarer pictures show it in jumps.
_TICKS_A_PICTURE = 3
_TICKS_A_CHECK = 10
#: The land forgets its start within this many ticks, and from then on repeats with the layers.
_MEMORY_TICKS = 400
_LONGEST_CYCLE_TICKS = 1500
#: How much of the way to base level the picture's datum sinks in a tick.
_SETTLING = 0.02
_USUAL = Law()


class _Painted(NamedTuple):
    #: The picture's number, and its detail.
    moment: tuple[int, int]
    scale: Scale
    relief: Relief


class River:
    """The options are the --river-* flags. The demo needs no settings of its own."""

    def __init__(
        self,
        m: float = _USUAL.m,
        n: float = _USUAL.n,
        k: float = _USUAL.k,
        uplift: float = _USUAL.uplift,
        drop: float = FLAGS["drop"][2],
        demo: bool = False,
    ) -> None:
        given = {"m": m, "n": n, "k": k, "uplift": uplift, "drop": drop}
        m, n, k, uplift, drop = (
            checked.number(name, given[name], *FLAGS[name][:2]) for name in given
        )
        self._given, self._drop = Law(m, n, k, uplift), drop
        self._busy, self._memory = 0.25, 0.5
        self._ticks = self._dropped_at = 0
        self._datum = 0.0
        self._meter = Meter()
        self._picture: _Painted | None = None
        self._insets: tuple[int, tuple[Card, ...]] = (-1, ())

    def record(self, snapshot: Snapshot | Usage) -> None:
        """Take in a sample. The first snapshot is a baseline."""
        usage = snapshot
        if not isinstance(usage, Usage):
            usage = self._meter.measure(plain_snapshot(usage))
        machine = usage.machine
        if machine.memory_total > 0:
            self._memory = min(machine.memory_used / machine.memory_total, 1.0)
        if usage.seconds:
            self._busy = machine.busy

    def step(self) -> None:
        law = self._law
        self._gorge.step(_TICK_YEARS, law.k, law.uplift)
        self._datum += _SETTLING * (self._gorge.base_level - self._datum)
        self._ticks += 1

    def replay(self, snapshots: Iterable[Snapshot], seconds: float) -> None:
        """Catch up at bounded cost: record snapshots far apart, as if shown for `seconds`."""
        self.catch_up(*checked_replay(snapshots, seconds))

    def catch_up(self, strides: Iterable[Snapshot | Usage], count: int, seconds: float) -> None:
        """Runs under the last stride's load, and skips whole passes of the layer sequence."""
        for usage in strides:
            # Not self.record, which a program may have overridden to take only a Snapshot.
            River.record(self, usage)
        ticks = run = round(min(seconds, 1e15) / TICK_SECONDS)
        if ticks > _MEMORY_TICKS:
            rise = max(self._law.uplift * _TICK_YEARS, PERIOD / _LONGEST_CYCLE_TICKS)
            run = _MEMORY_TICKS + (ticks - _MEMORY_TICKS) % round(PERIOD / rise)
        for _ in progress.track("cutting the gorge", range(run)) if run > 300 else range(run):
            self.step()
        self._ticks += ticks - run

    def scene(self, detail: int = 4) -> Scene:
        gorge, law, clock = self._gorge, self._law, self._ticks * TICK_SECONDS
        white = foam(gorge.bed, law)
        moment = (self._ticks // _TICKS_A_PICTURE, detail)
        if self._picture is None or self._picture.moment != moment:
            scale = self._scale
            self._picture = _Painted(moment, scale, paint(gorge, scale, white, detail))
        if (check := self._ticks // _TICKS_A_CHECK) != self._insets[0]:
            self._insets = check, self._measure()[1]
        return Scene(
            self._picture.relief,
            clock,
            glints(clock, white),
            labels=tuple(self._knickpoints(white)),
            legend=self._legend(),
            insets=self._insets[1],
            lively=True,
            renewal=_TICKS_A_PICTURE * TICK_SECONDS,
        )

    def describe(self, point: Point, on_side: bool, brief: bool) -> Card | None:
        gorge, (path, half_width, _) = self._gorge, course()
        away = np.hypot(*(path - point[:2]).T) - half_width
        if not on_side and away.min() < 0:
            return cards.water_card(gorge, min(int(away.argmin()), NODES - 2), self._law)
        x, y = (min(max(round(value), 0), SPAN) for value in point[:2])
        scale = self._picture.scale if self._picture else self._scale  # the rock as last drawn
        metres = scale.metres(point[2])
        layer = layer_at(metres + gorge.tilt[y, x] - scale.lifted)
        return cards.layer_card(int(layer), self._given, metres - gorge.base_level)

    def find(self, query: str) -> list[Place]:
        query, gorge = checked.text("query", query), self._gorge
        places = self._knickpoints(foam(gorge.bed, self._law))
        places += [_on_river("river head", 0), _on_river("outlet", NODES - 1)]
        layers = layer_at(gorge.height + gorge.tilt - gorge.lifted)
        for index, layer in enumerate(LAYERS):
            ys, xs = np.nonzero(layers == index)
            if len(xs):
                nearest = np.hypot(xs - SPAN / 2, ys - SPAN / 2).argmin()
                x, y = float(xs[nearest]), float(ys[nearest])
                places.append(Place(layer.name, x, y, COLOURS[index]))
        return [place for place in places if query.strip().casefold() in place.text]

    def act(self, action: str) -> str | None:
        if action != "drop":
            return None
        if not self._drop:
            return "nothing to drop: --river-drop is 0"
        self._gorge.drop(self._drop)
        self._dropped_at = self._ticks
        return f"base level dropped {self._drop:g} m"

    def heightmap(self) -> Array:
        """0 is base level and 65535 the top of the frame."""
        gorge = self._gorge
        above = (gorge.height - gorge.base_level) / (self._scale.metres(56) - gorge.base_level)
        return (above.clip(0, 1) * 65535).round().astype(np.uint16)

    def checks(self) -> list[Check]:
        return self._measure()[0]

    @cached_property
    def _gorge(self) -> Gorge:
        """Made when first needed, since the river is in every playlist and seldom shown."""
        gorge = gorge_under(self._given.m, self._given.n)
        gorge.drop(self._drop)
        return gorge

    @property
    def _discharge(self) -> float:
        return 0.5 + 2 * self._busy

    @property
    def _law(self) -> Law:
        """The law under the machine's load. Discharge multiplies A, which is to scale K."""
        m, n, k, uplift = self._given
        return Law(m, n, k * self._discharge**m, uplift * (0.5 + self._memory))

    @property
    def _scale(self) -> Scale:
        return Scale.fitting(self._gorge, self._datum)

    def _measure(self) -> tuple[list[Check], tuple[Card, ...]]:
        law, gorge = self._law, self._gorge
        knickpoint = retreat(law, self._drop, (self._ticks - self._dropped_at) * _TICK_YEARS)
        graded = steady(law)
        checks = judge(law, knickpoint, graded, gorge)
        return checks, (
            cards.checks_card(checks)._replace(charts=(cards.slope_area_chart(law, graded),)),
            Card("long profile", (), cards.WATER, (cards.profile_chart(gorge, knickpoint),)),
        )

    def _knickpoints(self, white: Array) -> list[Place]:
        """The whitest water, if there is any."""
        if white.max() < 0.3:
            return []
        whitest = np.convolve(white, np.hanning(15), "same").argmax()
        return [_on_river("knickpoint", int(whitest))]

    def _legend(self) -> tuple[str, ...]:
        m, n, k, _ = self._given
        return (
            f"{self._ticks * _TICK_YEARS / 1e6:,.1f} million years",
            f"m {m:g}, n {n:g}, K {k:g}",
            f"discharge x{self._discharge:.2f} = CPU {self._busy:.0%} busy",
            "bands = layers",
            f"uplift {self._law.uplift * 1000:.2g} mm/yr = memory {self._memory:.0%} used",
            f"x drops the outlet {self._drop:g} m",
        )


def _on_river(text: str, node: int) -> Place:
    x, y = course().path[node].clip(0, SPAN).tolist()
    return Place(text, x, y, cards.WATER, sunken=True)
