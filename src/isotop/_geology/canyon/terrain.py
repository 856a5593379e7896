"""The canyon's land: every field that is saved, and the order in which processes act on it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

from isotop._base.units import QUANTUM_NS, SIZE
from isotop._geology.canyon import channels, droplets, fans, lakes, provenance, tectonics, walls
from isotop._geology.canyon import drainage as _drainage
from isotop._geology.canyon.base import BaseLand, Plan, base_land
from isotop._geology.canyon.creep import creep
from isotop._geology.canyon.grid import HIGHEST, KINDS, LOWEST
from isotop._geology.canyon.layers import Layers
from isotop._geology.canyon.ledger import Shower
from isotop._geology.canyon.survey import Survey
from isotop._numeric.arrays import Array, noise

STEP_SECONDS = 60
RIVER_STEP_SECONDS = 600
RAIN_SIGMA = 17.0
EROSION_PER_QUANTUM = 0.007
#: A stronger tracer leaves pockmarks. The rest of its work is done by its water, in rivers.
STRONGEST_TRACER = 0.3
BEDROCK_ERODIBILITY = 0.3
RIVER_ERODIBILITY_PER_SECOND = 45 / 600
CRITICAL_SLOPE = 0.021
#: A river lies this far down in a bed too narrow for the grid, so it does not jump its banks.
CHANNEL_DEPTH = 0.02
CAPROCK_LIFT = 0.07
CAPROCK_SLOPE = 0.06
#: Rain reaches the rivers through the ground over this long, so bursts cut like steady rain.
SPRING_SECONDS = 5400.0
REFERENCE_CORES = 0.45
#: The lightest load that the climate makes up for: once it is known, and on a new land.
LEAST_CORES, LEAST_NEW_CORES = 0.01, 0.05
_THROUGH_A_STRIDE = (0.1, 0.3, 0.5, 0.7, 0.9)
#: How fast the scarp moves to where the load wants it.
DRIFT_CELLS_PER_HOUR = 3.0
#: Younger land has less to lose, and drifts faster in proportion, up to MOST_HASTE times.
GROWN_SECONDS = 12 * 3600.0
MOST_HASTE = 4.0

#: For each rate that some plot has of its own, the flat indexes of the cells that go by it.
OwnRates = Mapping[float, Array]


@dataclass
class Books:
    """Running totals. Volumes are in height x cells."""

    model_ms: int = 0
    removed: float = 0.0
    deposited: float = 0.0
    exported: float = 0.0
    #: Core-seconds of rain, and seconds, both forgotten over tau. Their ratio is the mean load.
    recent_rain: float = 0.0
    recent_seconds: float = 0.0
    #: How long the land was carved from an estimate, before model time began.
    estimated_seconds: float = 0.0


class Runoff(NamedTuple):
    """Where the tracers of one shower flowed."""

    paths: Array
    lengths: Array
    kinds: Array


class Terrain:
    #: The arrays that a save holds.
    FIELDS = (
        "base",
        "height",
        "lift",
        "loose",
        "mix",
        "water",
        "springs",
        "discharge",
        "receivers",
    )

    #: How widely a plot's rain is spread, in cells.
    rain_sigma = RAIN_SIGMA
    #: How steeply the walls of gorges stand, against the usual.
    _steepness = 1.0

    def __init__(self, seed: int = 0) -> None:
        self.survey = Survey()
        #: The base land that the load asks for, and the one that has been reached so far.
        self.plan = Plan(seed)
        self.ground: BaseLand = base_land(self.plan)
        #: The way that the floor opens now. It follows the plan's once most of the floor has.
        self.facing = self.plan.facing
        #: Chooses the decorative colours.
        self.rock_seed = seed
        self.base = self.ground.height.copy()
        self.height = self.base.copy()
        #: What uplift alone has added to the base.
        self.lift = np.zeros((SIZE, SIZE))
        #: Depth of loose sediment, and each kind's share of it.
        self.loose = np.zeros((SIZE, SIZE))
        self.mix = np.zeros((SIZE, SIZE, KINDS), np.float32)
        #: Lake depth.
        self.water = np.zeros((SIZE, SIZE))
        #: Rain on its way to the rivers, by kind, in core-seconds scaled by the climate.
        self.springs = np.zeros((SIZE, SIZE, KINDS), np.float32)
        #: River flow in cores, and the flat index of the cell it goes to.
        self.discharge = np.zeros((SIZE, SIZE), np.float32)
        self.receivers = np.arange(SIZE * SIZE, dtype=np.int32).reshape(SIZE, SIZE)
        self.books = Books()
        self.layers = Layers()
        #: Whether land subsides by creep. It is a choice of the run's, and is not saved.
        self.creeps = False

    @property
    def climate(self) -> float:
        """Erosion per quantum. It falls as mean load rises, so no machine wears down to a plain."""
        return _climate(self.books.recent_rain, self.books.recent_seconds)

    @property
    def age_seconds(self) -> float:
        return self.books.estimated_seconds + self.books.model_ms / 1000

    def lay_out(self) -> None:
        """Give land that is still bare the base that suits the survey, at once."""
        self.plan = self.survey.first_plan(self.plan.seed)
        self._rest_on(base_land(self.plan))
        self.facing = self.plan.facing

    def rain(self, shower: Shower, gain: float, seconds: float = 0.0) -> Runoff:
        """Run a shower whose every quantum counts `gain` times.

        One that stands for the next `seconds` has their mean climate, as live rain would.
        """
        fallen = float(shower.weights.sum()) * gain * QUANTUM_NS / 1e9
        rain, age = self.books.recent_rain, self.books.recent_seconds
        shares = _THROUGH_A_STRIDE if seconds else (1.0,)
        climate = fmean(_climate(rain + fallen * share, age + seconds * share) for share in shares)
        self.books.recent_rain += fallen
        return self._fall(shower, shower.weights * (gain * climate) * shower.rates)

    def _fall(self, shower: Shower, quanta: Array) -> Runoff:
        """Each tracer works as hard as that many droplets."""
        count, sigma = len(shower.seeds), self.rain_sigma
        starts = np.empty((count, 2))
        droplets.scatter(shower.seeds, shower.serials, shower.centres, sigma, SIZE, starts)
        owners = provenance.owners_of(shower.seeds, shower.kinds)
        water = quanta * (QUANTUM_NS / 1e9)
        provenance.soak(self.springs.ravel(), self.layers.sources, starts, water, owners)

        paths = np.empty((count, droplets.MOST_STEPS, 2), np.float32)
        runoff = Runoff(paths, np.empty(count, np.int64), shower.kinds)
        removed, deposited, exported = droplets.run_droplets(
            self.height.ravel(),
            self.loose.ravel(),
            self.mix.ravel(),
            self._bedrock,
            SIZE,
            starts,
            np.minimum(quanta * EROSION_PER_QUANTUM, STRONGEST_TRACER),
            owners,
            self.layers.deposits,
            droplets.GRAVITY,
            runoff.paths,
            runoff.lengths,
        )
        self._book(removed, deposited, exported)
        return runoff

    def advance(
        self,
        milliseconds: int,
        target_lift: Callable[[], Array],
        own_rates: Callable[[], OwnRates] = dict,
    ) -> bool:
        """Let model time pass, and say whether a whole step of it ended."""
        before = self.books.model_ms
        now = self.books.model_ms = before + milliseconds
        steps = now // (STEP_SECONDS * 1000) - before // (STEP_SECONDS * 1000)
        if not steps:
            return False
        self.relax(target_lift(), steps * STEP_SECONDS, own_rates())
        river_steps = now // (RIVER_STEP_SECONDS * 1000) - before // (RIVER_STEP_SECONDS * 1000)
        if river_steps:
            self._drift(river_steps * RIVER_STEP_SECONDS)
            self.run_rivers(river_steps * RIVER_STEP_SECONDS)
            self.layers.add(self.loose.ravel())
        return True

    def _drift(self, seconds: float) -> None:
        self.plan = self.survey.revise(self.plan, seconds, self.age_seconds)
        goal = base_land(self.plan)
        if self.ground is not goal:
            haste = min(max(GROWN_SECONDS / self.age_seconds, 1.0), MOST_HASTE)
            self._rest_on(self.ground.towards(goal, DRIFT_CELLS_PER_HOUR * haste * seconds / 3600))
        if self.facing != self.plan.facing and (
            self.ground is goal or self.ground.opens_more_to(self.plan.facing, self.facing)
        ):
            self.facing = self.plan.facing

    def _rest_on(self, ground: BaseLand) -> None:
        """The land rides on its base, so a base that moves neither cuts nor fills a gorge."""
        # A base that rises under a mesa must not push it through the ceiling.
        excess = np.clip(ground.height + self.lift - tectonics.SUMMIT, 0.0, self.lift)
        self.lift -= excess
        moved = self.height + (ground.height - self.base) - excess
        # Where the plateau gives way, its gorges end at the floor and do not become pits.
        lowest = np.minimum(self.height, ground.grade)
        np.clip(moved, np.maximum(lowest, LOWEST), HIGHEST, out=self.height)
        self.ground, self.base = ground, ground.height

    def relax(self, target_lift: Array, seconds: float, own_rates: OwnRates | None = None) -> None:
        subside = creep if self.creeps else tectonics.relax
        height, lift, loose = self.height.ravel(), self.lift.ravel(), self.loose.ravel()
        base, target, apart = self.base.ravel(), target_lift.ravel(), []
        for rate, cells in (own_rates or {}).items():
            own = height.copy(), lift.copy(), loose.copy()
            subside(own[0], own[1], own[2], base, target, seconds * rate)
            apart.append((cells, [grid[cells] for grid in own]))
            self.layers.thin(cells, (rate - 1) * seconds / tectonics.TAU_SECONDS)
        subside(height, lift, loose, base, target, float(seconds))
        for cells, values in apart:
            height[cells], lift[cells], loose[cells] = values
        self.__dict__.pop("_bedrock", None)
        kept = math.exp(-seconds / tectonics.TAU_SECONDS)
        self.layers.age(seconds, kept)
        kept = max(kept, 0.5)  # a long stride must not forget its own rain
        self.books.recent_seconds = (self.books.recent_seconds + seconds) * kept
        self.books.recent_rain *= kept

    def run_rivers(self, seconds: float) -> None:
        """Cut channels, bring down their walls, lay fans and refill the lakes."""
        if not (self.springs.any() or self.water.any() or self.discharge.any()):
            return
        drainage = self._route()
        flow = self._gather(drainage, seconds)
        debris = self._cut(drainage, seconds)
        self._deposit(drainage, flow, debris, self.books.model_ms // 1000)
        self._fill_lakes(drainage, seconds)

    def _route(self) -> _drainage.Drainage:
        in_channel = self.discharge > channels.CHANNEL_THRESHOLD**2
        return _drainage.route(self.height - CHANNEL_DEPTH * in_channel, self.ground.outlets)

    def _fill_lakes(self, drainage: _drainage.Drainage, seconds: float) -> None:
        filled = _drainage.refilled(self.height, drainage)
        lakes.refill(self.water, self.height, filled, self.discharge.ravel(), seconds / 3600)

    def _gather(self, drainage: _drainage.Drainage, seconds: float) -> Array:
        """Let the springs run, and return each cell's flow by kind."""
        drained = -math.expm1(-seconds / SPRING_SECONDS)
        flow = self.springs.ravel() * np.float32(drained / seconds)
        self.springs *= (self.springs > 1e-12) * np.float32(1 - drained)
        self.receivers = drainage.receivers.reshape(SIZE, SIZE)
        channels.gather(drainage.receivers, drainage.order, flow, self.discharge.ravel())
        return flow

    def _cut(self, drainage: _drainage.Drainage, seconds: float) -> Array:
        """Lower channels and walls, and return what each cell lost."""
        before, caprock = self.height.copy(), self._caprock()
        erodibility = (1 - 0.95 * self.ground.open_floor) * (1 - 0.996 * caprock * (2 - caprock))
        erodibility *= RIVER_ERODIBILITY_PER_SECOND * seconds
        channels.incise(
            self.height.ravel(),
            SIZE,
            drainage.receivers,
            drainage.order,
            self.discharge.ravel(),
            erodibility.ravel(),
            self.ground.grade.ravel(),
            channels.CHANNEL_THRESHOLD,
        )
        # The lowest beds are the weakest, so a river that reaches them opens a valley floor.
        strength = np.clip((self.height - 0.10) * 10, 0.3, 1.0)
        critical = (
            _critical_slope() * strength * self._steepness + CAPROCK_SLOPE * caprock * caprock
        )
        walls.fail_walls(self.height, self.base + self.lift, critical)
        debris = before - self.height
        np.maximum(self.loose - debris, 0.0, out=self.loose)
        return debris.ravel()

    def _deposit(self, drainage: _drainage.Drainage, flow: Array, debris: Array, seed: int) -> None:
        height, removed = self.height.ravel(), float(debris.sum())
        ponded = drainage._replace(filled=height + self.water.ravel())
        floor = self.ground.open_floor.ravel()
        dropped, exported = channels.carry(height, ponded, flow, floor, debris)
        land = height, self.loose.ravel(), self.mix.ravel()
        laid = fans.spread(land, ponded, dropped, flow, self.layers, seed)
        self._book(removed, laid, exported + float(dropped.sum(dtype=np.float64)) - laid)

    def _caprock(self) -> Array:
        """How much of a hard cap each cell has, from 0 to 1. Uplift brings it up."""
        return np.minimum(self.lift * (1 / CAPROCK_LIFT), 1.0)

    @cached_property
    def _bedrock(self) -> Array:
        return BEDROCK_ERODIBILITY * (1 - 0.92 * self._caprock().ravel())

    def _book(self, removed: float, deposited: float, exported: float) -> None:
        self.books.removed += removed
        self.books.deposited += deposited
        self.books.exported += exported


def _climate(core_seconds: float, seconds: float) -> float:
    # Counting at least an hour keeps a new canyon's first burst from setting the climate.
    load = core_seconds / max(seconds, 3600.0)
    least = max(LEAST_CORES, LEAST_NEW_CORES * (1 - seconds / 7200))
    return float((max(load, least) / REFERENCE_CORES) ** -0.75)


@cache
def _critical_slope() -> Array:
    """Patches of harder and softer rock give the walls their spurs and alcoves."""
    return CRITICAL_SLOPE * np.exp(0.26 * noise(41, 40, 7, rough=0.6).astype(np.float64))
