"""Where a machine's load has lain over the last days, and the base land that suits it."""

import math
from dataclasses import dataclass, field

import numpy as np

from isotop._geology.canyon.base import FACINGS, Headland, Plan, depth_behind_scarp
from isotop._numeric.arrays import Array, ramp

Cell = tuple[int, int]

#: Long enough that days and nights, and most weekends, average out.
MEMORY_SECONDS = 3 * 86400.0
#: A share of memory counts this much beside the same share of CPU time.
_MEMORY_WORTH = 0.5
#: Past twice this many cells, all but the heaviest are forgotten.
_MOST_CELLS = 128
#: Nothing fades to zero, so shares can always be taken.
_LEAST_AMOUNT = 1e-9
#: A headland is granted above the first weight, and kept down to the second.
_HEADLAND_WEIGHT, _KEPT_HEADLAND_WEIGHT = 0.04, 0.02
_LEAST_RADIUS_CELLS, _RADIUS_CELLS = 22.0, 34.0
#: A headland keeps its radius until it should differ by this many cells.
_RADIUS_SLACK_CELLS = 7
#: How well a plot is served, against its cells behind the scarp's foot: with room for a gorge.
_DEPTHS, _MERITS = (-120, 0, 60, 125, 220), (-0.6, 0.0, 0.6, 1.0, 0.85)
#: Weights count to this power, so that the best ground goes to the heaviest plot.
_PRECEDENCE = 1.5
#: A floor in a corner is wider than one along a side, with more room for fans and a lake.
_CORNER_MERIT = 0.05 * (np.arange(FACINGS) % 2)
#: Even a light plot's headland takes room from the floor, the more the further it juts out.
_MERIT_PER_JUTTING_CELL = 0.0012
#: The floor moves at once for the first gain in merit, and for the second if that lasts.
_URGENT_GAIN, _LASTING_GAIN = 0.55, 0.12
#: Lasting is a whole week, or half the life of a younger land.
_LASTING_SECONDS = 7 * 86400.0


@dataclass
class Survey:
    """Sums that fade over MEMORY_SECONDS. Only their shares matter."""

    cpu_seconds: dict[Cell, float] = field(default_factory=dict)
    gib_seconds: dict[Cell, float] = field(default_factory=dict)
    #: For how long, without a break, another facing would have served the load better.
    misfit_seconds: float = 0.0

    def note(self, cell: Cell, cpu_seconds: float = 0.0, gib_seconds: float = 0.0) -> None:
        for sums, amount in ((self.cpu_seconds, cpu_seconds), (self.gib_seconds, gib_seconds)):
            if amount > 0:
                sums[cell] = sums.get(cell, 0.0) + amount

    def trim(self) -> None:
        for sums in (self.cpu_seconds, self.gib_seconds):
            if len(sums) > 2 * _MOST_CELLS:
                for cell in sorted(sums, key=lambda cell: (sums[cell], cell))[:-_MOST_CELLS]:
                    del sums[cell]

    def weights(self) -> dict[Cell, float]:
        """The greater of each cell's share of CPU time and half its share of memory."""
        weights: dict[Cell, float] = {}
        for sums, worth in ((self.cpu_seconds, 1.0), (self.gib_seconds, _MEMORY_WORTH)):
            whole = math.fsum(sums.values())
            for cell, amount in sums.items():
                weights[cell] = max(weights.get(cell, 0.0), worth * amount / whole)
        return dict(sorted(weights.items()))

    def first_plan(self, seed: int) -> Plan:
        if not (weights := self.weights()):
            return Plan(seed)
        return Plan(seed, int(_merits(seed, weights).argmax()), _headlands(weights, ()))

    def revise(self, plan: Plan, seconds: float, age_seconds: float) -> Plan:
        """Let time pass. Small or passing changes of load leave the plan as it is."""
        if not (weights := self.weights()):
            return plan
        self._fade(seconds)
        merits, facing = _merits(plan.seed, weights), plan.facing
        gain = merits.max() - merits[facing]
        self.misfit_seconds = self.misfit_seconds + seconds if gain > _LASTING_GAIN else 0.0
        if gain > _URGENT_GAIN or self.misfit_seconds >= min(_LASTING_SECONDS, age_seconds / 2):
            facing, self.misfit_seconds = int(merits.argmax()), 0.0
        return Plan(plan.seed, facing, _headlands(weights, plan.headlands))

    def _fade(self, seconds: float) -> None:
        kept = math.exp(-seconds / MEMORY_SECONDS)
        for sums in (self.cpu_seconds, self.gib_seconds):
            for cell in sums:
                sums[cell] = max(sums[cell] * kept, _LEAST_AMOUNT)


def _merits(seed: int, weights: dict[Cell, float]) -> Array:
    """For each facing, how well it serves the load."""
    (x, y), weight = np.array(list(weights)).T, np.array(list(weights.values()))
    depths = np.array([depth_behind_scarp(Plan(seed, facing), x, y) for facing in range(FACINGS)])
    served = np.average(np.interp(depths, _DEPTHS, _MERITS), axis=1, weights=weight**_PRECEDENCE)
    holds_one = ramp(_KEPT_HEADLAND_WEIGHT, _HEADLAND_WEIGHT, weight)
    jutting = (np.maximum(_LEAST_RADIUS_CELLS - depths, 0) * holds_one).sum(axis=1)
    return served + _CORNER_MERIT - _MERIT_PER_JUTTING_CELL * jutting


def _headlands(weights: dict[Cell, float], before: tuple[Headland, ...]) -> tuple[Headland, ...]:
    radii = {(x, y): radius for x, y, radius in before}
    headlands = []
    for cell, weight in weights.items():
        if weight > (_KEPT_HEADLAND_WEIGHT if cell in radii else _HEADLAND_WEIGHT):
            radius = round(_LEAST_RADIUS_CELLS + _RADIUS_CELLS * math.sqrt(weight))
            if abs(radii.get(cell, -math.inf) - radius) < _RADIUS_SLACK_CELLS:
                radius = radii[cell]
            headlands.append(Headland(*cell, radius))
    return tuple(headlands)
