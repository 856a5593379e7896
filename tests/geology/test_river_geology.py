"""The stream-power solver and the walls, against other solvers and closed forms."""

import copy
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from isotop._geology.river.checks import judge, retreat, steady
from isotop._geology.river.course import banks, soundness
from isotop._geology.river.gorge import gorge_under
from isotop._geology.river.layers import LAYERS, PERIOD, layer_at
from isotop._geology.river.stream_power import OUTLET, Law, Profile, knickpoint_at, years_to_reach
from isotop.views._river.flags import FLAGS


def flag(name):
    return st.floats(*FLAGS[name][:2])


LAWS = st.builds(Law, flag("m"), flag("n"), flag("k"), flag("uplift"))
YEARS = st.floats(-3, 12).map(lambda power: 10.0**power)
HARD = np.array([layer.hard for layer in LAYERS])


@pytest.fixture(scope="module")
def aged():
    return gorge_under(0.45, 1.0)


@pytest.fixture
def gorge(aged):
    return copy.deepcopy(aged)


def dropped(m, n):
    profile = Profile(256, m, n)
    profile.grade(2e-5, 1e-4)
    profile.z[-1] -= 50
    return profile


@pytest.mark.parametrize(
    ("m", "n", "tolerance"), [(0.45, 1, 1e-9), (0.6, 1, 1e-9), (0.9, 2, 1e-6), (0.6, 1.5, 1e-6)]
)
def test_the_profile_agrees_with_fastscapelib(m, n, tolerance):
    fastscape = pytest.importorskip("fastscapelib", reason="it has no wheel for this platform")
    profile = dropped(m, n)
    rock = 2e-5 * np.where(np.arange(256) // 20 % 2, 0.5, 1.8)
    ends = [fastscape.NodeStatus.CORE, fastscape.NodeStatus.FIXED_VALUE]
    grid = fastscape.ProfileGrid(256, profile.spacing, ends)
    graph = fastscape.FlowGraph(grid, [fastscape.SingleFlowRouter()])
    eroder = fastscape.SPLEroder(graph, rock, m, n, 1e-9)
    theirs, start = profile.z.copy(), profile.z.copy()
    for _ in range(200):
        profile.step(2000.0, rock, 1e-4)
        theirs[:-1] += 1e-4 * 2000
        graph.update_routes(theirs)
        theirs -= eroder.erode(theirs, profile.area, 2000.0)
    assert np.abs(profile.z - start).max() > 10
    assert np.abs(profile.z - theirs).max() < tolerance


@pytest.mark.parametrize("n", [0.5, 0.7, 2.0, 4.0])
def test_each_step_solves_the_implicit_equation_as_a_root_finder_does(n):
    profile = dropped(0.45 * n**0.5, n)
    expected = profile.z.copy()
    for node in range(254, -1, -1):
        lifted, below = expected[node] + 1e-4 * 5000, expected[node + 1]
        bite = 2e-5 * profile.area[node] ** (0.45 * n**0.5) * 5000 / profile.spacing**n

        def residual(z, lifted=lifted, below=below, bite=bite):
            return z - lifted + bite * (z - below) ** n

        expected[node] = brentq(residual, below, lifted, xtol=1e-13)
    profile.step(5000.0, np.full(256, 2e-5), 1e-4)
    assert profile.z == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("m", [0.1, 0.45, 1 / 1.67, 1 / 1.67 + 1e-12, 1.0])
def test_the_closed_form_knickpoint_is_the_integral_of_its_speed(m):
    years = years_to_reach(3000.0, m, 2e-5)
    path = solve_ivp(lambda _, x: -2e-5 * (6.69 * x**1.67) ** m, (0, years), [OUTLET], rtol=1e-10)
    assert path.y[0, -1] == pytest.approx(3000.0)
    assert knickpoint_at(years, m, 2e-5) == pytest.approx(3000.0)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(LAWS, flag("drop"), YEARS)
def test_the_bed_stays_finite_and_runs_downhill_at_any_step(law, drop, years):
    profile = Profile(256, law.m, law.n)
    profile.z[:] = dropped(0.45, 1).z
    profile.z[-1] -= drop
    for _ in range(5):
        ceiling = profile.z + law.uplift * years
        profile.step(years, np.full(256, law.k), law.uplift)
        assert (profile.slopes() >= 0).all()
        assert (profile.z <= ceiling + 1e-12 * (np.abs(ceiling).max() + 1)).all()


@pytest.mark.slow
@settings(max_examples=150, deadline=None, derandomize=True)
@given(LAWS, flag("drop"), YEARS)
def test_the_checks_pass_for_any_accepted_parameters(aged, law, drop, years):
    checks = judge(law, retreat(law, drop, years), steady(law), aged)
    assert [check for check in checks if not check.passed] == []


@settings(max_examples=30, deadline=None, derandomize=True)
@given(flag("k"), flag("uplift"), YEARS)
def test_the_walls_are_stable_and_the_ledger_closes_at_any_step(aged, k, uplift, years):
    gorge = copy.deepcopy(aged)
    gorge.drop(200)
    for _ in range(8):
        highest = gorge.height.max() + uplift * years
        gorge.step(years, k, uplift)
        assert gorge.base_level - 1e-6 <= gorge.height.min()
        assert gorge.height.max() <= highest * (1 + 1e-12)
        assert gorge.debris.min() >= 0
    assert gorge.volume_change() == pytest.approx(-gorge.exported, rel=1e-6)


def test_the_layers_fill_a_period_that_kernels_can_mask():
    assert math.log2(PERIOD).is_integer()
    assert layer_at(np.array([0.0, -0.5, PERIOD + 0.5])).tolist() == [0, len(LAYERS) - 1, 0]


def test_hard_layers_make_cliffs_and_soft_ones_slopes(gorge):
    fall = gorge.height - ndimage.grey_erosion(gorge.height, size=(3, 3))
    hard = HARD[layer_at(gorge.height + gorge.tilt - gorge.lifted)]

    def typical_fall(cells):
        """Weighted by height, so that it describes the wall and not the benches."""
        return (fall[cells] ** 2).sum() / fall[cells].sum()

    assert typical_fall(hard) > 1.4 * typical_fall(~hard)


def test_unfractured_rock_is_left_standing_as_buttes(gorge):
    prominence = gorge.height - ndimage.grey_opening(gorge.height, size=(15, 15))
    sound = soundness() > 2
    assert ndimage.label(sound & (prominence > 80))[1] >= 5
    assert prominence[sound].mean() > 2 * prominence[~sound].mean()


def test_the_river_lies_deep_in_its_gorge_and_what_reaches_it_is_exported(gorge):
    river = banks(1, 4.0).distance < 0
    assert np.percentile(gorge.height, 90) - gorge.height[river].max() > 400
    exported = gorge.exported
    gorge.step(10_000, 2e-5, 1e-4)
    assert gorge.exported > exported
    assert not gorge.debris[river].any()
