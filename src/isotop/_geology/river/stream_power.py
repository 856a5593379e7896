"""A river's long profile under the stream-power law, dz/dt = U - K A^m S^n. Metres and years."""

import math
from typing import NamedTuple

import numpy as np

from isotop._numeric.arrays import Array
from isotop._numeric.jit import helper, kernel

HACK_COEFFICIENT = 6.69
HACK_EXPONENT = 1.67
#: Distances from the divide.
HEAD = 500.0
OUTLET = 20_000.0


class Law(NamedTuple):
    m: float = 0.45
    n: float = 1.0
    k: float = 2e-5
    uplift: float = 1e-4


class Profile:
    """Bed heights from the head to the outlet. The last is base level, which no step moves."""

    def __init__(self, nodes: int, m: float, n: float) -> None:
        self.x = np.linspace(HEAD, OUTLET, nodes)
        self.spacing = (OUTLET - HEAD) / (nodes - 1)
        self.area = HACK_COEFFICIENT * self.x**HACK_EXPONENT
        self.z = np.zeros(nodes)
        self._m, self._n = m, float(n)
        self._power = self.area**m / self.spacing**n

    def step(self, years: float, erodibility: Array, uplift: float) -> None:
        _incise(self.z, self._power, erodibility, self._n, uplift * years, years)

    def slopes(self) -> Array:
        """From each node but the outlet, to the next."""
        return -np.diff(self.z) / self.spacing

    def steady_slopes(self, k: float, uplift: float) -> Array:
        return (uplift / k / self.area[:-1] ** self._m) ** (1 / self._n)

    def grade(self, k: float, uplift: float) -> None:
        """Put the bed in its steady state on uniform rock."""
        falls = self.steady_slopes(k, uplift) * self.spacing
        self.z[:-1] = self.z[-1] + np.cumsum(falls[::-1])[::-1]


def knickpoint_at(years: float, m: float, k: float) -> float:
    """Where a step that left the outlet is for n = 1, by the closed-form retreat integral."""
    bend, run = 1 - HACK_EXPONENT * m, k * HACK_COEFFICIENT**m * years
    if bend == 0:
        return OUTLET * math.exp(-run)
    # Written with log1p, so that it stays exact as h m nears 1.
    return OUTLET * math.exp(math.log1p(-bend * run / OUTLET**bend) / bend)


def years_to_reach(x: float, m: float, k: float) -> float:
    """The inverse of `knickpoint_at`."""
    bend, log = 1 - HACK_EXPONENT * m, math.log(x / OUTLET)
    run = -log if bend == 0 else -math.expm1(bend * log) * OUTLET**bend / bend
    return run / (k * HACK_COEFFICIENT**m)


@helper
def _remaining_fall(fall: float, bite: float, n: float) -> float:
    """Solve d + bite d^n = fall. It is convex in log d, so Newton from above cannot overshoot."""
    left = min(fall, math.pow(fall / bite, 1.0 / n))
    for _ in range(40):
        if left < 1e-300:
            break
        cut = bite * math.pow(left, n)
        change = (left + cut - fall) / (left + n * cut)
        left *= math.exp(-change)
        if change < 1e-8:
            break
    return left


@kernel
def _incise(z: Array, power: Array, k: Array, n: float, rise: float, years: float) -> None:
    """One implicit upwind step, solved from the outlet up. `power` is A^m / spacing^n."""
    below = z[-1]
    for node in range(len(z) - 2, -1, -1):
        lifted = z[node] + rise
        bite = k[node] * power[node] * years
        if lifted <= below:
            below = lifted
        elif n == 1.0:
            below += (lifted - below) * (1.0 / (1.0 + bite))
        else:
            below += _remaining_fall(lifted - below, bite, n)
        z[node] = below
