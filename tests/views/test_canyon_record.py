"""The canyon as a record: its books, gaps and saves."""

import json
import subprocess
import sys

import numpy as np
import pytest
from machines import EPOCH, Machine, assert_same_state, cpu_ns, plot_at, watch

from isotop._record.usage import OTHERS, Gap, State
from isotop.model import Kind, Plot
from isotop.views._canyon.state import read_facts, totals
from isotop.views.canyon import Canyon

DATABASE, BUILD = plot_at(70, 90, "postgres"), Plot("/user.slice", "cc1\udcff\x1b")
LOAD = {DATABASE: 0.333, BUILD: 1.0}


@pytest.fixture
def machine():
    machine = Machine()
    machine.start(DATABASE, 3, Kind.SYSTEM)
    machine.start(BUILD, 0.2)
    return machine


def started(machine, state=None, **options):
    canyon = Canyon(**options)
    if state:
        canyon.load(state)
    canyon.record(machine.sample())
    return canyon


def through_json(state):
    return State(json.loads(json.dumps(state.facts, allow_nan=False)), state.arrays)


@pytest.mark.parametrize("rate", [1, 600])
def test_three_cpu_seconds_rain_300_droplets_at_any_rate(machine, rate):
    machine.run(50, LOAD)
    canyon = started(machine, rate=rate)
    watch([canyon], machine, 3, {BUILD: 1.0})
    totals = canyon.totals()
    assert (totals.droplets, totals.backlog, totals.model_seconds) == (300, 0, 3 * rate)
    assert [(row.plot, row.cpu_ns) for row in totals.plots] == [(BUILD, 3 * 10**9), (DATABASE, 0)]


def test_a_faster_rate_carves_about_the_same_land_sooner(machine):
    fast = started(machine, rate=600)
    watch([fast], machine, 12, LOAD)
    slow = Canyon()
    slow.replay(machine.hours(2, LOAD), 0)
    assert slow.totals().model_seconds == fast.totals().model_seconds == 7200
    cuts = [
        np.maximum(land["base"] + land["lift"] - land["height"], 0).sum()
        for land in (fast.dump().arrays, slow.dump().arrays)
    ]
    assert cuts[0] == pytest.approx(cuts[1], rel=0.25)


@pytest.mark.parametrize("hours", [0.5, 2])
def test_catching_up_feeds_the_rivers_as_much_as_live_rain_does(machine, hours):
    live = started(machine, rate=20)
    watch([live], machine, round(hours * 180), LOAD)
    late = Canyon()
    late.replay(machine.hours(hours, LOAD), 0)
    springs = [canyon.dump().arrays["springs"].sum() for canyon in (late, live)]
    assert springs[0] == pytest.approx(springs[1], rel=0.03)


def test_save_load_and_continue_equals_never_stopping(machine):
    unbroken = started(machine, rate=317)
    watch([unbroken], machine, 3, LOAD)
    machine.stop(DATABASE)
    unbroken.record(machine.run(1, {BUILD: 900.007}))
    unbroken.step()
    assert unbroken.totals().backlog > 0
    resumed = started(machine, state=through_json(unbroken.dump()), rate=317)
    watch([unbroken, resumed], machine, 4, {BUILD: 0.777})
    assert_same_state(resumed.dump(), unbroken.dump())


def test_looking_at_the_land_does_not_change_it(machine):
    seen, unseen = started(machine, rate=600), started(machine, rate=600)
    for _ in range(3):
        watch([seen, unseen], machine, 1, LOAD)
        seen.scene(1)
        seen.describe((*DATABASE.cell, 40.0), False, False)
        seen.find("post")
    assert_same_state(seen.dump(), unseen.dump())


def test_a_dump_is_a_copy_and_its_totals_need_no_numba(machine, tmp_path):
    canyon = started(machine, rate=600)
    watch([canyon], machine, 1, LOAD)
    state, before = canyon.dump(), canyon.totals()
    height = state.arrays["height"].copy()
    watch([canyon], machine, 1, LOAD)
    assert totals(*read_facts(through_json(state).facts)) == before
    np.testing.assert_array_equal(state.arrays["height"], height)
    probe = "import sys, isotop.views._canyon.state; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0


@pytest.fixture(scope="module")
def sound():
    machine = Machine()
    machine.start(DATABASE, 3)
    canyon = Canyon()
    canyon.record(machine.sample())
    machine.epoch += 100
    canyon.replay(machine.hours(1, {DATABASE: 1}), 0)
    return canyon.dump()


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("height", lambda grid: None),
        ("height", lambda grid: grid[:128, :128]),
        ("height", lambda grid: grid + 5),
        ("base", lambda grid: grid * np.nan),
        ("mix", lambda grid: grid.astype(np.float64)),
        ("springs", lambda grid: grid + np.inf),
        ("loose", lambda grid: grid - 1),
        ("receivers", lambda grid: grid + 65_536),
        ("receivers", lambda grid: -grid),
    ],
)
def test_an_unsound_grid_is_refused_and_changes_nothing(machine, sound, name, spoil):
    canyon = started(machine)
    before = canyon.dump()
    arrays = sound.arrays | {name: spoil(sound.arrays[name])}
    with pytest.raises(ValueError, match=name):
        canyon.load(State(sound.facts, {k: v for k, v in arrays.items() if v is not None}))
    assert_same_state(canyon.dump(), before)


ODD_VALUES = [None, -1, 10**400, 10**18, 0.5, -1e9, 1e300, float("nan"), "x", [], {}, [[1]], True]


@pytest.mark.slow
def test_any_spoiled_fact_is_refused_or_harmless(machine, sound):
    def places(value, path=()):
        keys = value if isinstance(value, dict) else range(len(value))
        for key in keys:
            yield (*path, key)
            if isinstance(value[key], dict | list):
                yield from places(value[key], (*path, key))

    refused, canyon = 0, Canyon()
    for *parents, key in places(sound.facts):
        for odd in ODD_VALUES:
            facts = holder = through_json(sound).facts
            for parent in parents:
                holder = holder[parent]
            holder[key] = odd
            try:
                canyon.load(State(facts, sound.arrays))
            except ValueError:
                refused += 1
                continue
            canyon.record(machine.run(1, LOAD))
            canyon.step()
            assert np.isfinite(canyon.dump().arrays["height"]).all(), (parents, key, odd)
    assert refused > 300


@pytest.mark.slow
def test_the_books_level_off_and_stay_whole_over_100000_names(machine):
    canyon, sizes, burned = started(machine), [], 0
    for batch in range(100):
        plots = [Plot("/ci", f"job-{batch}-{job}") for job in range(1000)]
        for plot in plots:
            machine.start(plot, 0.001, Kind(batch % 4))
        canyon.record(machine.run(1, {DATABASE: 1, **dict.fromkeys(plots, 0.013)}))
        burned += 14 * 10**9
        for plot in plots:
            machine.stop(plot)
        canyon.step()
        canyon.step()
        if batch % 25 == 24:
            sizes.append(len(json.dumps(canyon.dump().facts)))
    totals = canyon.totals()
    assert max(sizes) < min(1.3 * sizes[0], 400_000)
    assert sum(row.cpu_ns for row in totals.plots) == burned
    assert totals.droplets + totals.backlog == sum(row.cpu_ns // 10**7 for row in totals.plots)
    assert {row.plot for row in totals.plots[:5]} == {DATABASE, *OTHERS.values()}


def test_sleep_is_a_gap_and_model_time_stands_still(machine):
    canyon = started(machine)
    machine.slept += 3600
    canyon.record(machine.run(3601))
    assert canyon.totals().gaps == (Gap(EPOCH + 1, EPOCH + 3601, "sleep"),)
    assert canyon.totals().model_seconds == 0


@pytest.mark.parametrize("jump", [7200, -7200])
def test_a_stepped_clock_is_a_gap_and_no_rain(machine, jump):
    canyon = started(machine)
    machine.epoch += jump
    watch([canyon], machine, 2)
    assert canyon.totals().gaps == (Gap(EPOCH + 1, EPOCH + 1 + jump, "clock change"),)
    assert canyon.totals().droplets == 0


@pytest.mark.parametrize("rebooted", [False, True])
def test_time_between_runs_is_a_gap_and_no_rain(machine, rebooted):
    first = started(machine)
    watch([first], machine, 2, LOAD)
    machine.run(500, LOAD)
    if rebooted:
        machine.boot, machine.uptime, machine.epoch = "second", 1.0, EPOCH + 501
    second = started(machine, first.dump())
    watch([second], machine, 2)
    assert second.totals().gaps == (Gap(EPOCH + 2, EPOCH + 502, "not recording"),)
    assert cpu_ns(second) == cpu_ns(first)
