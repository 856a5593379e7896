"""The river as a user meets it."""

import copy
import itertools
import json
import math

import numpy as np
import pytest

from isotop._geology.river import gorge, stream_power
from isotop._geology.river.course import course
from isotop._geology.river.layers import LAYERS
from isotop._scene import BOTTOM, STRATA_ROWS, TOP
from isotop.cli import main
from isotop.model import Kind, Plot, Process, Snapshot
from isotop.views._river.flags import FLAGS
from isotop.views._river.rock import COLOURS
from isotop.views.river import River

CHECKS = ["knickpoint", "steady_slope", "concavity", "volume_ledger"]


@pytest.fixture(scope="module")
def started():
    river = River()
    river.step()
    return river


@pytest.fixture
def river(started):
    return copy.deepcopy(started)


def run(river, seconds):
    for _ in range(round(seconds * 10)):
        river.step()


def load(river, busy, memory):
    for second in (1, 2):
        counters = {"busy_ns": int(second * busy * 4e9), "memory_used": int(memory * 1000)}
        river.record(Snapshot(second, second, (), cores=4, memory_total=1000, **counters))


def failing(river):
    return {check.name for check in river.checks() if not check.passed}


def assert_in_frame(river):
    heights = river.scene(1).relief.heights
    assert np.isfinite(heights).all()
    assert heights.min() > -8
    assert (heights >= 56).mean() < 1e-3


@pytest.mark.parametrize("law", [{}, {"m": 0.6}, {"m": 0.9, "n": 2}, {"m": 0.3, "n": 0.7}])
def test_the_four_checks_pass_on_screen_as_the_river_runs(law):
    river = River(**law)
    for _ in range(4):
        inset = river.scene(1).insets[0]
        assert [name for name, _ in inset.rows] == CHECKS
        assert all(reading.startswith("pass") for _, reading in inset.rows)
        assert ("n = 1" in inset.rows[0][1]) == ("n" in law)
        run(river, 3)


@pytest.mark.parametrize(
    ("wrong_power", "caught_by"),
    [
        (lambda power: power * 1.05, {"knickpoint", "steady_slope"}),
        (lambda power: power * 1.002, {"steady_slope"}),
        (lambda power: power * (power / power[-1]) ** 0.015, {"steady_slope", "concavity"}),
    ],
    ids=["5% too fast", "0.2% too fast", "wrong exponent"],
)
def test_a_broken_profile_solver_fails_its_checks(river, monkeypatch, wrong_power, caught_by):
    incise = stream_power._incise
    monkeypatch.setattr(
        stream_power, "_incise", lambda z, power, *rest: incise(z, wrong_power(power), *rest)
    )
    assert failing(river) == caught_by
    inset = river.scene(1).insets[0]
    assert {name for name, reading in inset.rows if "FAIL" in reading} == caught_by


def test_walls_that_lose_debris_fail_the_ledger(river, monkeypatch):
    wear = gorge.wear_walls

    def leaky(height, debris, *rest):
        wear(height, debris, *rest)
        debris *= 0.999

    monkeypatch.setattr(gorge, "wear_walls", leaky)
    river.step()
    assert failing(river) == {"volume_ledger"}


def test_white_water_climbs_upstream_after_a_drop(river):
    run(river, 30)
    assert river.act("drop") == "base level dropped 50 m"
    stations = []
    for _ in range(4):
        run(river, 1)
        scene = river.scene(1)
        (label,) = scene.labels
        assert label.text == "knickpoint"
        stations.append(np.hypot(*(course().path - (label.x, label.y)).T).argmin())
        columns, rows = course().path.round().astype(int).clip(0, 255).T
        whiteness = scene.relief.ground[rows, columns, :3].min(axis=1)
        assert whiteness[stations[-1] - 8 : stations[-1] + 8].mean() > 2 * np.median(whiteness)
    assert stations == sorted(set(stations), reverse=True)
    assert stations[0] - stations[-1] > 100


def test_pictures_come_so_often_that_the_white_water_of_each_joins_the_next(river):
    columns, rows = course().path.round().astype(int).clip(0, 255).T
    reaches = []
    for _ in range(10):
        scene = river.scene(1)
        whiteness = scene.relief.ground[rows, columns, :3].min(axis=1)[8:]  # past the edge's bank
        reaches.append(np.flatnonzero(whiteness > 2 * np.median(whiteness)))
        run(river, scene.renewal)
    for earlier, later in itertools.pairwise(reaches):
        assert earlier.min() > later.min()
        assert earlier.min() - later.max() < len(columns) / 16


def test_clicking_rock_names_the_layer_whose_colour_is_drawn_there(river):
    relief = river.scene(1).relief
    run(river, 0.8)
    drawn = {layer.name: [] for layer in LAYERS}
    for z in np.arange(-12, 56, 0.1):
        card = river.describe((255, 40, z), True, False)
        row = (z + relief.dip[40, 255] - BOTTOM) / (TOP - BOTTOM) * (STRATA_ROWS - 1)
        drawn[card.title].append(relief.strata[round(row)])
    for layer, colour in zip(LAYERS, COLOURS, strict=True):
        assert np.mean(drawn[layer.name], axis=0) == pytest.approx(colour, rel=0.15)
    assert {"erodibility K", "weathering w", "critical slope"} <= dict(card.rows).keys()


def test_clicking_water_describes_the_river_and_searching_finds_rock(river):
    assert river.describe((*course().path[400], 3), False, False).title.startswith("river on ")
    found = river.find("Sandstone")
    assert found
    assert all("sandstone" in place.text for place in found)
    assert len({(place.x, place.y) for place in found}) == len(found)


def test_a_busier_cpu_cuts_deeper_and_fuller_memory_lifts_faster(river):
    def bed_height(busy, memory):
        loaded = copy.deepcopy(river)
        load(loaded, busy, memory)
        legend = " | ".join(loaded.scene(1).legend)
        assert f"CPU {busy:.0%} busy" in legend
        assert f"memory {memory:.0%} used" in legend
        run(loaded, 10)
        return loaded.scene(1).insets[1].charts[0].series[0].y.mean()

    assert bed_height(0.9, 0.5) < bed_height(0.1, 0.5) < bed_height(0.1, 0.9)


def test_without_a_machine_total_the_processes_give_the_busy_share(river):
    for second in (1, 2):
        process = Process(1, Plot("/", "a"), Kind.SESSION, second * 10**9, 0)
        newcomer = process._replace(pid=second + 1, cpu_ns=10**12)
        river.record(Snapshot(second, second, (process, newcomer), cores=2))
    assert any("CPU 50% busy" in phrase for phrase in river.scene(1).legend)


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [3600, 1e300])
def test_after_an_hour_or_an_age_it_is_in_frame_and_moving(river, seconds, monkeypatch):
    steps, step = itertools.count(), River.step
    monkeypatch.setattr(River, "step", lambda self: (next(steps), step(self)))
    river.replay([], seconds)
    assert next(steps) < 2000
    assert_in_frame(river)
    before = river.scene(1).relief.heights
    run(river, 1)
    assert np.ptp(before) > 35
    assert np.abs(river.scene(1).relief.heights - before).mean() > 0.1
    assert not failing(river)


@pytest.mark.slow
def test_the_land_repeats_with_the_layers_so_replay_may_skip_whole_passes(river):
    stepped = copy.deepcopy(river)
    run(stepped, 150)
    river.replay([], 150)
    assert river.scene(1).legend == stepped.scene(1).legend
    assert np.abs(river.scene(1).relief.heights - stepped.scene(1).relief.heights).mean() < 1


@pytest.mark.parametrize(
    "ends", [(0, 1, 0, 1, 1), (1, 0, 1, 0, 1), (1, 1, 1, 1, 0), (0, 0, 0, 0, 0)], ids=str
)
def test_the_extremes_of_the_flags_stay_in_frame_and_pass(ends):
    river = River(**{name: FLAGS[name][end] for name, end in zip(FLAGS, ends, strict=True)})
    for _ in range(40):
        assert river.act("drop")
        run(river, 0.2)
    assert_in_frame(river)
    assert not failing(river)


@pytest.mark.parametrize("name", FLAGS)
def test_parameters_out_of_range_are_refused_by_name(name):
    for value in (-1, FLAGS[name][1] * 1.01, math.nan, math.inf):
        with pytest.raises(ValueError, match=f"^{name} must be from"):
            River(**{name: value})


def test_a_river_that_is_never_shown_builds_no_land(monkeypatch):
    monkeypatch.setattr("isotop.views.river.gorge_under", lambda m, n: 1 / 0)
    river = River()
    load(river, 0.5, 0.5)
    with pytest.raises(ZeroDivisionError):
        river.scene(1)


def test_the_command_line_checks_other_exponents(capsys):
    assert main(["--view", "river", "--check", "--json", "--river-m", "0.8", "--river-n", "2"]) == 0
    checks = {check["name"]: check for check in json.loads(capsys.readouterr().out)}
    assert list(checks) == CHECKS
    assert checks["concavity"]["measured"] == pytest.approx(0.4, abs=0.005)
