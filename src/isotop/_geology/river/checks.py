"""The river's solver against closed forms, and its land against its ledger."""

from typing import NamedTuple

import numpy as np

from isotop._base.check import Check
from isotop._geology.river.gorge import Gorge
from isotop._geology.river.stream_power import OUTLET, Law, Profile, knickpoint_at, years_to_reach
from isotop._numeric.arrays import Array

_NODES = 256
_KNICKPOINT_STEPS = 250
#: The knickpoint is measured while it is in this stretch, clear of both ends.
_STRETCH = (0.7 * OUTLET, 0.1 * OUTLET)
_STEADY_STEPS = 12
#: Slower uplift leaves no slope to measure, and a smaller drop no step.
_LEAST_UPLIFT = 1e-9
_LEAST_DROP = 1.0


class Retreat(NamedTuple):
    """A knickpoint on uniform rock at n = 1. Positions are metres from the divide."""

    profile: Profile
    numerical: float
    closed_form: float


def retreat(law: Law, drop: float, years: float) -> Retreat:
    """Drop a graded river's outlet and run for `years`, or the nearest time that can be judged."""
    soonest, latest = (years_to_reach(x, law.m, law.k) for x in _STRETCH)
    years, drop = min(max(years, soonest), latest), max(drop, _LEAST_DROP)
    profile = Profile(_NODES, law.m, 1.0)
    profile.grade(law.k, law.uplift)
    graded, rock = profile.z.copy(), np.full(_NODES, law.k)
    profile.z[-1] -= drop
    for _ in range(_KNICKPOINT_STEPS):
        profile.step(years / _KNICKPOINT_STEPS, rock, law.uplift)
    midpoint = float(np.interp(drop / 2, graded - profile.z, profile.x))
    return Retreat(profile, midpoint, knickpoint_at(years, law.m, law.k))


def steady(law: Law) -> Profile:
    """Run a flat bed on uniform rock to its steady state."""
    profile, uplift = Profile(_NODES, law.m, law.n), max(law.uplift, _LEAST_UPLIFT)
    relief = profile.steady_slopes(law.k, uplift).sum() * profile.spacing
    for _ in range(_STEADY_STEPS):
        profile.step(10 * relief / uplift, np.full(_NODES, law.k), uplift)
    return profile


def expected_slopes(law: Law, profile: Profile) -> Array:
    return profile.steady_slopes(law.k, max(law.uplift, _LEAST_UPLIFT))


def judge(law: Law, knickpoint: Retreat, graded: Profile, gorge: Gorge) -> list[Check]:
    slopes = graded.slopes()
    ratios = slopes / expected_slopes(law, graded)
    with np.errstate(divide="ignore", invalid="ignore"):  # a broken solver fails with nan
        log_area, log_slope = np.log(graded.area[:-1]), np.log(slopes)
        concavity = -np.cov(log_area, log_slope)[0, 1] / log_area.var(ddof=1)
    return [
        Check(
            "knickpoint",
            knickpoint.numerical,
            knickpoint.closed_form,
            0.02 * (OUTLET - knickpoint.closed_form),
            "metres from the divide" + ("" if law.n == 1 else ", run at n = 1"),
        ),
        Check(
            "steady_slope",
            float(ratios[np.abs(ratios - 1).argmax()]),
            1.0,
            1e-3,
            "slope over its closed form, at the worst node",
        ),
        Check("concavity", float(concavity), law.m / law.n, 0.005, "log S regressed on log A"),
        Check(
            "volume_ledger",
            gorge.volume_change(),
            -gorge.exported,
            1e-6 * abs(gorge.exported),
            "cubic metres, uplift aside",
        ),
    ]
