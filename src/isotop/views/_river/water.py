"""The river's moving water."""

import numpy as np

from isotop._geology.river.course import NODES, course
from isotop._geology.river.stream_power import Law, Profile
from isotop._numeric.arrays import Array, ramp, uniform
from isotop._scene import SPAN, Trails

_FOAM_NODES = 14
_POINTS = 22
_GLINTS_A_SECOND = 700
#: Glints are handed out from this many seconds before the clock to as many after it.
_SECONDS = 2
#: The share of glints that show on calm water. All of them show on white water.
_CALM_SHARE = 0.12


def foam(bed: Profile, law: Law) -> Array:
    """How white the water is at each node: where the bed is far steeper than it is elsewhere."""
    steepness = np.maximum(bed.slopes(), 0) * (bed.area[:-1] / bed.area[-1]) ** (law.m / law.n)
    usual = max(float(np.median(steepness)), 1e-3)
    churned = np.append(ramp(2.0, 6.0, steepness / usual), 0.0)
    fading = np.exp(-np.arange(NODES) / _FOAM_NODES)  # it drifts on downstream
    return np.maximum(churned, np.maximum.accumulate(churned / fading) * fading * 0.95)


def glints(clock: float, white: Array) -> Trails:
    """Streaks that run downstream. Each second has its own, so scenes agree about them."""
    seconds = np.arange(int(clock) - _SECONDS, int(clock) + _SECONDS + 1)
    draws = [uniform(int(second) % 1_000_003, 4 * _GLINTS_A_SECOND) for second in seconds]
    along, across, delay, chance = np.concatenate(draws).reshape(-1, 4).T
    first = (along * (NODES - _POINTS)).astype(int)
    rough = white[first + _POINTS // 2]
    shown = chance < _CALM_SHARE + rough

    path, half_width, _ = course()
    heading = np.gradient(path, axis=0)
    to_bank = heading[:, ::-1] * (1, -1) * (half_width / np.hypot(*heading.T))[:, None]
    nodes = first[shown, None] + np.arange(_POINTS)
    paths = path[nodes] + to_bank[nodes] * (1.5 * across[shown, None, None] - 0.75)
    colours = np.array((190, 232, 232, 90)) + rough[shown, None] * (65, 23, 23, 150)
    return Trails(
        paths.clip(0, SPAN).astype(np.float32),
        np.full(len(paths), _POINTS, np.int64),
        (seconds.repeat(_GLINTS_A_SECOND) + delay)[shown],
        colours.astype(np.uint8),
        np.zeros(len(paths), bool),
    )
