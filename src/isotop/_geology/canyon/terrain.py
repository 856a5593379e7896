"""The canyon's land: every field that is saved, and the order in which processes act on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from isotop._base.units import QUANTUM_NS, SIZE
from isotop._geology.canyon import channels, droplets, fans, lakes, tectonics, walls
from isotop._geology.canyon import drainage as _drainage
from isotop._geology.canyon.base import base_land
from isotop._geology.canyon.grid import KINDS
from isotop._geology.canyon.ledger import Shower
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
LEAST_CORES = 0.05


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

    def __init__(self) -> None:
        self.base = base_land().height.copy()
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

    @property
    def climate(self) -> float:
        """Erosion per quantum. It falls as mean load rises, so no machine wears down to a plain."""
        # Counting at least an hour keeps a new canyon's first burst from setting the climate.
        load = self.books.recent_rain / max(self.books.recent_seconds, 3600.0)
        return (max(load, LEAST_CORES) / REFERENCE_CORES) ** -0.75

    def rain(self, shower: Shower, gain: float) -> Runoff:
        """Run a shower whose every quantum counts `gain` times."""
        count = len(shower.seeds)
        starts = np.empty((count, 2))
        droplets.scatter(shower.seeds, shower.serials, shower.centres, RAIN_SIGMA, SIZE, starts)
        self.books.recent_rain += float(shower.weights.sum()) * gain * QUANTUM_NS / 1e9
        quanta = shower.weights * (gain * self.climate)
        columns, rows = (starts + 0.5).astype(np.intp).T
        water = (quanta * (QUANTUM_NS / 1e9)).astype(np.float32)
        np.add.at(self.springs.ravel(), (rows * SIZE + columns) * KINDS + shower.kinds, water)

        runoff = Runoff(
            np.empty((count, droplets.MOST_STEPS, 2), np.float32),
            np.empty(count, np.int64),
            shower.kinds,
        )
        removed, deposited, exported = droplets.run_droplets(
            self.height.ravel(),
            self.loose.ravel(),
            self.mix.ravel(),
            self._bedrock,
            SIZE,
            starts,
            np.minimum(quanta * EROSION_PER_QUANTUM, STRONGEST_TRACER),
            shower.kinds,
            droplets.GRAVITY,
            runoff.paths,
            runoff.lengths,
        )
        self._book(removed, deposited, exported)
        return runoff

    def advance(self, milliseconds: int, target_lift: Callable[[], Array]) -> bool:
        """Let model time pass, and say whether a whole step of it ended."""
        before = self.books.model_ms
        now = self.books.model_ms = before + milliseconds
        steps = now // (STEP_SECONDS * 1000) - before // (STEP_SECONDS * 1000)
        if not steps:
            return False
        self.relax(target_lift(), steps * STEP_SECONDS)
        river_steps = now // (RIVER_STEP_SECONDS * 1000) - before // (RIVER_STEP_SECONDS * 1000)
        if river_steps:
            self.run_rivers(river_steps * RIVER_STEP_SECONDS)
        return True

    def relax(self, target_lift: Array, seconds: float) -> None:
        grids = (self.height, self.lift, self.loose, self.base, target_lift)
        height, lift, loose, base, target = (grid.ravel() for grid in grids)
        tectonics.relax(height, lift, loose, base, target, float(seconds))
        self.__dict__.pop("_bedrock", None)
        kept = math.exp(-seconds / tectonics.TAU_SECONDS)
        kept = max(kept, 0.5)  # a long stride must not forget its own rain
        self.books.recent_seconds = (self.books.recent_seconds + seconds) * kept
        self.books.recent_rain *= kept

    def run_rivers(self, seconds: float) -> None:
        """Cut channels, bring down their walls, lay fans and refill the lakes."""
        if not (self.springs.any() or self.water.any() or self.discharge.any()):
            return
        outlets = base_land().outlets
        in_channel = self.discharge > channels.CHANNEL_THRESHOLD**2
        drainage = _drainage.route(self.height - CHANNEL_DEPTH * in_channel, outlets)
        flow = self._gather(drainage, seconds)
        debris = self._cut(drainage, seconds)
        self._deposit(drainage, flow, debris)
        filled = _drainage.flood(self.height, outlets).filled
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
        erodibility = _river_erodibility() * (1 - 0.996 * caprock * (2 - caprock)) * seconds
        channels.incise(
            self.height.ravel(),
            SIZE,
            drainage.receivers,
            drainage.order,
            self.discharge.ravel(),
            erodibility.ravel(),
            base_land().grade.ravel(),
            channels.CHANNEL_THRESHOLD,
        )
        # The lowest beds are the weakest, so a river that reaches them opens a valley floor.
        strength = np.clip((self.height - 0.10) * 10, 0.3, 1.0)
        critical = _critical_slope() * strength + CAPROCK_SLOPE * caprock * caprock
        walls.fail_walls(self.height, self.base + self.lift, critical)
        debris = before - self.height
        np.maximum(self.loose - debris, 0.0, out=self.loose)
        return debris.ravel()

    def _deposit(self, drainage: _drainage.Drainage, flow: Array, debris: Array) -> None:
        height, removed = self.height.ravel(), float(debris.sum())
        ponded = drainage._replace(filled=height + self.water.ravel())
        dropped = np.zeros_like(flow)
        exported = channels.carry(
            height,
            SIZE,
            *ponded,
            flow,
            base_land().open_floor.ravel(),
            debris,
            np.zeros_like(flow),
            np.zeros_like(debris),
            dropped,
        )
        seed = self.books.model_ms // 1000
        laid = fans.spread(height, self.loose.ravel(), self.mix.ravel(), ponded, dropped, seed)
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


@cache
def _river_erodibility() -> Array:
    return RIVER_ERODIBILITY_PER_SECOND * (1 - 0.95 * base_land().open_floor)


@cache
def _critical_slope() -> Array:
    """Patches of harder and softer rock give the walls their spurs and alcoves."""
    return CRITICAL_SLOPE * np.exp(0.26 * noise(41, 40, 7, rough=0.6).astype(np.float64))
