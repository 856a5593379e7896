"""Each machine's land suits its own load, from the first minute and as the load moves."""

import math
from dataclasses import replace

import numpy as np
import pytest
import workloads
from machines import GIB, Machine, assert_same_state, plot_at, watch
from workloads import MACHINES, gorge_depths, heights

from isotop._geology.canyon.base import FACINGS, Headland, Plan, base_land
from isotop._geology.canyon.survey import Survey
from isotop._record.estimate import usual_day
from isotop.model import Kind, Plot, Process, Snapshot
from isotop.views._canyon.history import keyframes
from isotop.views.canyon import Canyon

NORTH, SOUTH = plot_at(50, 60, "north"), plot_at(205, 200, "south")
HOUR, DAY = 3600, 86_400


def carved(workload, seed=0):
    canyon = Canyon(seed=seed)
    canyon.replay(workload.hours(24, 2 * HOUR), 0)
    return canyon


def texts(canyon):
    return [label.text for label in canyon.scene(1).labels]


def base(canyon):
    return canyon.dump().arrays["base"]


def with_a_head_start(workload):
    canyon, first = Canyon(seed=5), workload.at(DAY)
    canyon.begin(usual_day(first), first.memory_total, carve=True)
    canyon.record(first)
    return canyon


def test_the_same_cpu_time_cuts_much_the_same_gorge_under_any_name():
    volumes = [gorge_depths(heights(carved(workloads.lone_plot(n)))).sum() for n in range(8)]
    assert 0 < max(volumes) <= 3 * min(volumes)


@pytest.mark.slow
def test_the_busiest_has_the_largest_gorge_and_the_largest_the_highest_summit():
    gorges, summits = [], []
    for seed in range(10):
        workload = workloads.random_machine(seed)
        canyon = carved(workload, seed)
        busiest, cpu_lead = workloads.lead(workload, "cores")
        largest, memory_lead = workloads.lead(workload, "gib")
        assert any(text.startswith(f"{busiest.plot.name} gorge") for text in texts(canyon))
        if cpu_lead >= 4:
            gorges.append(workloads.with_largest_gorge(canyon, workload) == busiest)
        if memory_lead >= 2:
            summits.append(workloads.with_highest_summit(canyon, workload) == largest)
    assert min(len(gorges), len(summits)) >= 3
    assert min(np.mean(gorges), np.mean(summits)) >= 0.9


@pytest.mark.parametrize("name", MACHINES)
def test_the_camera_faces_a_floor_that_leaves_the_heavy_plots_on_the_plateau(name):
    workload, canyon = MACHINES[name], Canyon(seed=len(name))
    canyon.record(workload.at(DAY))
    land = base(canyon)
    y, x = np.nonzero(land < 0.2)
    assert 0.15 < x.size / land.size < 0.35
    towards_floor = math.degrees(math.atan2(x.mean() - 128, y.mean() - 128))
    assert math.cos(math.radians(canyon.scene(1).relief.aspect.yaw - towards_floor)) > 0.6
    whole = sum(load.cores for load in workload.loads)
    for load in workload.loads:
        assert land[load.plot.cell[::-1]] > 0.44 or load.cores < 0.04 * whole, load.plot.name


def test_seeds_give_other_outlines_and_colours_and_kept_lands_remember_them():
    one, other = Canyon(seed=1), Canyon(seed=2)
    assert ((base(one) < 0.2) != (base(other) < 0.2)).mean() > 0.02
    assert (one.scene(1).relief.strata != other.scene(1).relief.strata).mean() > 0.9
    one.record(MACHINES["database server"].at(DAY))
    kept = keyframes.unpack(0, one.keyframe(squeeze=False)).landscape
    assert (kept.aspect, kept.rock_seed) == (one.scene(1).relief.aspect, 1)
    assert kept.aspect.yaw != 45


@pytest.mark.parametrize("facing", range(FACINGS))
def test_any_base_land_has_a_way_out_for_its_rivers(facing):
    everywhere = tuple(Headland(x, y, 56) for x in (30, 128, 226) for y in (30, 128, 226))
    for headlands in ((), everywhere):
        land = base_land(Plan(facing, facing, headlands))
        assert land.outlets.any()
        assert -0.1 < land.height.min() < land.height.max() < 0.6


def test_the_land_follows_a_load_that_moves_for_good_and_never_jumps():
    machine, canyon = Machine(), Canyon()
    machine.start(NORTH), machine.start(SOUTH)
    canyon.replay([machine.sample(), *(machine.run(6 * HOUR, {NORTH: 0.45}) for _ in range(12))], 0)
    assert base(canyon)[SOUTH.cell[::-1]] < 0.2
    yaw = canyon.scene(1).relief.aspect.yaw
    canyon.replay([machine.run(3 * HOUR, {SOUTH: 0.45}) for _ in range(4)], 0)
    for _ in range(12):
        before = base(canyon)
        canyon.replay([machine.run(600, {SOUTH: 0.45})], 0)
        assert 0 < np.abs(base(canyon) - before).max() < 0.015
    restored = Canyon()
    restored.load(canyon.dump())
    onward = [machine.sample(), *(machine.run(3 * HOUR, {SOUTH: 0.45}) for _ in range(28))]
    for each in (canyon, restored):
        each.replay(onward, 0)
    np.testing.assert_array_equal(heights(canyon), heights(restored))
    assert base(canyon)[SOUTH.cell[::-1]] > 0.44
    assert canyon.scene(1).relief.aspect.yaw != yaw
    assert any(text.startswith("south gorge") for text in texts(canyon))


def plans(cores_at, days, stride):
    """What a survey asks for at the end of each day."""
    survey, plan, daily = Survey(), None, []
    for second in range(0, days * DAY, stride):
        for cell, cores in cores_at(second).items():
            survey.note(cell, cpu_seconds=cores * stride)
        plan = survey.revise(plan or survey.first_plan(0), stride, second + stride)
        daily += [plan] * ((second + stride) % DAY == 0)
    return daily


@pytest.mark.parametrize(
    ("period", "first_part"), [(DAY, DAY // 2), (2 * DAY, DAY), (7 * DAY, 5 * DAY)]
)
def test_a_load_that_alternates_does_not_swing_the_land(period, first_part):
    chance = np.random.default_rng(period)
    for one, other in chance.integers(16, 240, (12, 2, 2)).tolist():
        cells = tuple(one), tuple(other)
        daily = plans(lambda t, cells=cells: {cells[t % period >= first_part]: 1.0}, 42, 6 * HOUR)
        assert len({plan.facing for plan in daily[21:]}) == 1, cells
        assert len(set(daily[21:])) == 1 or period > 2 * DAY, cells


def test_long_strides_choose_the_land_that_short_ones_do():
    def cores_at(second):
        return {NORTH.cell if second < 2 * DAY else SOUTH.cell: 1.0, (128, 40): 0.2}

    short, long = plans(cores_at, 12, 600), plans(cores_at, 12, 4 * HOUR)
    assert short[0].facing != short[-1].facing == long[-1].facing
    assert sum(one.facing != other.facing for one, other in zip(short, long, strict=True)) <= 1


def test_a_base_that_moves_cuts_no_gorge():
    machine, canyon = Machine(), Canyon()
    machine.start(NORTH, 4)
    canyon.replay(machine.hours(1), 0)
    first = base(canyon)
    machine.stop(NORTH), machine.start(SOUTH, 4)
    canyon.replay([machine.run(2 * HOUR) for _ in range(30)], 0)
    land = canyon.dump().arrays
    assert np.abs(land["base"] - first).max() > 0.3
    np.testing.assert_allclose(land["height"], land["base"] + land["lift"], rtol=0, atol=1e-9)


def test_a_head_start_shapes_the_land_and_books_nothing():
    workload = MACHINES["home lab"]
    canyon = with_a_head_start(workload)
    totals = canyon.totals()
    assert (totals.model_seconds, totals.droplets, totals.backlog) == (0, 0, 0)
    assert not any(row.cpu_ns for row in totals.plots)
    assert {"java mesa 3.5 GiB", "ffmpeg gorge 0.40 cores"} <= set(texts(canyon))
    assert "land 100% estimated" in canyon.scene(1).legend
    lived = Canyon(seed=5)
    lived.replay(workload.hours(24), 0)
    assert np.corrcoef(heights(canyon).ravel(), heights(lived).ravel())[0, 1] > 0.95

    restored = Canyon()
    restored.load(canyon.dump())
    assert_same_state(restored.dump(), canyon.dump())
    restored.replay(workload.hours(32, 2 * HOUR, since=24), 0)
    assert "land 37% estimated" in restored.scene(1).legend
    restored.replay(workload.hours(72, 8 * HOUR, since=32), 0)
    assert not any("estimated" in phrase for phrase in restored.scene(1).legend)


def test_a_canyon_made_in_python_starts_bare():
    canyon = Canyon()
    canyon.record(MACHINES["laptop"].at(DAY))
    np.testing.assert_array_equal(canyon.dump().arrays["height"], base(canyon))
    assert texts(canyon) == []


def test_a_usual_day_is_each_process_at_its_mean_pace_while_awake():
    steady, young, broken = (Plot("/", name) for name in ("steady", "young", "broken"))
    processes = (
        Process(1, steady, Kind.SYSTEM, 1000 * 10**9, GIB),
        Process(2, steady, Kind.SYSTEM, 500 * 10**9, GIB, started=10_000),
        Process(3, young, Kind.SESSION, 10**9, 0, started=19_999),
        Process(4, broken, Kind.SESSION, 1 << 63, GIB),
        Process(5, Plot("/", "isotop"), Kind.SESSION, 10**10, GIB, started=19_990),
    )
    awake = Snapshot(20_000, 0, processes)
    day = usual_day(awake)
    assert day.cpu[steady].cpu_ns == 0.1 * DAY * 10**9
    assert day.cpu.keys() == day.live_plots.keys() == {steady, young}
    assert day.cpu[young].cpu_ns < 0.002 * DAY * 10**9
    assert (day.live_plots[steady][1:], broken in day.live_plots) == ((2 * GIB, 2), False)
    assert usual_day(replace(awake, slept=10_000)).cpu[steady].cpu_ns == 0.2 * DAY * 10**9


def test_a_busy_plot_has_a_named_storm_within_seconds_until_it_rests():
    machine, canyon = Machine(), Canyon()
    machine.start(NORTH), machine.start(SOUTH)
    canyon.replay(machine.hours(1, {NORTH: 2}), 0)
    assert canyon.scene(1).storms == ()
    watch([canyon], machine, 10, {NORTH: 0.05})
    watch([canyon], machine, 2, {NORTH: 0.05, SOUTH: 1})
    assert [storm[:2] for storm in canyon.scene(1).storms] == [SOUTH.cell]
    watch([canyon], machine, 10, {SOUTH: 1})
    assert texts(canyon)[0] == "south storm 1.0 cores"
    watch([canyon], machine, 5)
    assert canyon.scene(1).storms == ()
    assert not any("storm" in text for text in texts(canyon))
