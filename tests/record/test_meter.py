import random
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import pytest

from isotop._record.meter import Meter
from isotop._record.usage import PlotCpu, PlotMemory
from isotop.model import Kind, Plot, Process, Snapshot
from isotop.sources._backfill import backfill

MS = 1_000_000
SECOND = 1000 * MS


def plot(name):
    return Plot("/test", name)


def process(pid, name, cpu=0, children=0, started=0.0, parent=0, running=False, memory=0):
    """CPU times are in milliseconds."""
    return Process(
        pid, plot(name), Kind.SESSION, cpu * MS, memory, started, parent, children * MS, running
    )


def rains(*listings, busy=None):
    """Milliseconds by name for each interval, from listings a second apart from uptime 100."""
    meter = Meter()
    usages = [
        meter.measure(Snapshot(100 + n, 0, tuple(listing), busy_ns=busy and busy[n] * MS))
        for n, listing in enumerate(listings)
    ]
    return [{p.name: rain.cpu_ns / MS for p, rain in u.cpu.items()} for u in usages[1:]]


def test_the_first_sample_is_a_baseline_with_its_tenants():
    listing = (process(1, "a", 900, 900, memory=5), process(2, "a", memory=7))
    usage = Meter().measure(Snapshot(100, 0, listing))
    assert (usage.seconds, usage.cpu) == (0, {})
    assert usage.live_plots == {plot("a"): PlotMemory(Kind.SESSION, 12, 2)}


def test_a_newborn_rains_all_but_one_that_only_became_readable_rains_nothing():
    later = [process(1, "new", 300, started=100), process(2, "old", 5000, 5000, started=99.99)]
    assert rains([], later) == [{"new": 300}]


def test_a_counter_that_goes_back_counts_as_nothing():
    assert rains(*([process(1, "a", n, n)] for n in (500, 200, 210))) == [{}, {"a": 20}]


def test_sleep_and_the_wall_clock_add_no_seconds():
    meter = Meter()
    meter.measure(Snapshot(100, 5000, (process(1, "a", 10),)))
    usage = meter.measure(Snapshot(3702, 17, (process(1, "a", 30),), slept=3600))
    assert (usage.seconds, usage.cpu) == (2, {plot("a"): PlotCpu(Kind.SESSION, 20 * MS)})


@pytest.mark.parametrize(("uptime", "boot"), [(200, "second"), (50, "first")])
def test_another_boot_is_a_new_baseline(uptime, boot):
    meter = Meter()
    meter.measure(Snapshot(100, 0, (process(1, "a", 10),), boot="first"))
    usage = meter.measure(Snapshot(uptime, 0, (process(1, "b", 9000),), boot=boot))
    assert (usage.seconds, usage.cpu, list(usage.live_plots)) == (0, {}, [plot("b")])


def test_a_child_s_time_from_before_the_baseline_is_not_rain():
    before = [process(1, "sh"), process(2, "old", 60_000, 40_000, parent=1)]
    assert rains(before, [process(1, "sh", children=100_020)]) == [{"sh": 20}]


def test_a_child_reaped_just_after_its_parent_was_read_is_not_counted_twice():
    before = [process(1, "sh"), process(2, "old", 60_000, parent=1)]
    assert rains(before, [process(1, "sh")], [process(1, "sh", children=60_000)]) == [{}, {}]


def test_a_credit_that_comes_a_sample_late_is_not_cut_by_busy_time():
    alive = [[process(1, "sh"), process(2, "job", ms, parent=1)] for ms in (1000, 2000)]
    late = [[process(1, "sh", children=ms)] for ms in (0, 2900)]
    assert rains(*alive, *late, busy=[0, 1000, 1900, 1900]) == [{"job": 1000}, {}, {"job": 900}]


def test_a_debt_that_is_never_paid_lapses():
    before = [process(1, "sh"), process(2, "old", 60_000, parent=1)]
    idle = [[process(1, "sh")]] * 4
    assert rains(before, *idle, [process(1, "sh", children=70)])[-1] == {"sh": 70}


def test_a_long_runner_gets_its_own_tail_and_the_rest_goes_to_those_caught_running():
    def listing(children, *others):
        return [process(1, "make", children=children), *others]

    result = rains(
        listing(0, process(2, "ld", 0, parent=1), process(3, "cc", parent=1, running=True)),
        listing(0, process(2, "ld", 400, parent=1, running=True)),
        listing(400 + 1400),
    )[-1]
    assert 400 <= result["ld"] < 700 < result["cc"]
    assert result["ld"] + result["cc"] == pytest.approx(1400)


def test_unseen_time_is_shared_as_descendants_were_caught_and_marked_as_estimated():
    meter, total, pids = Meter(), Counter(), iter(range(2, 1000))
    for n in range(40):
        listing = [process(1, "make", children=1000 * n)]
        for name in ("cc1", "cc1", "cc1", "as", "idle"):
            gcc = process(next(pids), "gcc", started=n - 0.5, parent=1)
            listing += [gcc, process(next(pids), name, 0, 0, n - 0.4, gcc.pid, name != "idle")]
        for place, rain in meter.measure(Snapshot(n, 0, tuple(listing))).cpu.items():
            assert rain.estimated_ns == rain.cpu_ns
            total[place.name] += rain.cpu_ns / SECOND
    assert total == pytest.approx({"cc1": 39 * 0.75, "as": 39 * 0.25})


def test_a_descendant_that_lives_on_gets_none_of_its_siblings_time():
    def listing(n, children):
        browser = process(2, "browser", 1000 * n, parent=1, started=100.5, running=True)
        return [process(1, "sh", children=children), browser]

    result = rains([process(1, "sh")], listing(0, 0), listing(1, 0), listing(2, 300))
    assert result[-1] == {"browser": 1000, "sh": 300}


def test_a_newborn_that_has_outrun_its_lost_siblings_does_not_stand_for_them():
    def listing(used):
        newborn = process(2, "job", used, parent=1, started=100.1, running=True)
        return [process(1, "sh", children=100), newborn]

    assert rains([process(1, "sh")], listing(800)) == [{"job": 800, "sh": 100}]
    assert rains([process(1, "sh")], listing(10)) == [{"job": 110}]


def test_old_sightings_fade():
    before = [process(1, "sh"), process(2, "cc", parent=1, running=True)]
    for wait, name in ((2, "cc"), (100, "sh")):
        idle = [[process(1, "sh")]] * wait
        assert rains(before, *idle, [process(1, "sh", children=50)])[-1] == {name: 50}


def test_the_life_of_a_child_that_was_never_visible_is_bounded_by_busy_time():
    listings = [[process(1, "sh", children=ms)] for ms in (0, 3_600_000)]
    assert 200 <= rains(*listings, busy=[0, 200])[0]["sh"] <= 250


def test_jitter_in_busy_time_neither_costs_rain_nor_goes_unexplained():
    meter, jitter = Meter(), random.Random(1)
    for n in range(100):
        busy = 500 * n + (jitter.randint(-40, 40) if n else 0)
        usage = meter.measure(Snapshot(n, 0, (process(1, "sh", 0, 500 * n),), busy_ns=busy * MS))
        assert usage.unexplained_ns == 0
        assert n == 0 or usage.cpu[plot("sh")].cpu_ns == 500 * MS


def test_busy_time_that_no_process_accounts_for_is_unexplained():
    meter = Meter()
    snapshots = [Snapshot(n, 0, (process(1, "a", 300 * n),), busy_ns=n * SECOND) for n in range(11)]
    unexplained = sum(meter.measure(snapshot).unexplained_ns for snapshot in snapshots)
    assert unexplained == pytest.approx(7 * SECOND, rel=0.01)


def metered(*listings, busy=None):
    """A live machine of two cores, whose listings are a second apart."""
    meter = Meter()
    return [
        meter.measure(Snapshot(100 + n, n, tuple(each), busy_ns=busy and busy[n], cores=2))
        for n, each in enumerate(listings)
    ]


def rained_ms(usages):
    return sum(rain.cpu_ns for usage in usages for rain in usage.cpu.values()) / MS


@pytest.mark.parametrize(
    ("readings", "used"),
    [
        ((7000, 0, 7002), 2),
        ((7000, 0, 0, 0, 7002, 7003), 3),
        ((7, 0, 0, 7.5), 0.5),
        ((5, 90_000, 7, 8), 3),
        ((5, 90_000, 90_001, 90_002), 2),
        ((7000, 0, 1, 2), 2),
    ],
)
def test_a_counter_that_falls_or_leaps_rains_only_what_was_used(readings, used):
    usages = metered(*([process(1, "a", round(1000 * each))] for each in readings))
    assert rained_ms(usages) == 1000 * used
    assert [usage.machine.unreadable for usage in usages[:2]] == [0, 1]


def test_a_childrens_counter_that_reads_zero_once_rains_nothing_again():
    listings = ([process(1, "sh", children=ms)] for ms in (7_000_000, 0, 7_000_300))
    assert rained_ms(metered(*listings)) == 300


@pytest.mark.parametrize("step", [2**64 - 10**9, -8 * 10**15])
def test_impossible_busy_time_neither_goes_unexplained_nor_costs_rain(step):
    listings = [[process(1, "sh", children=1000 * n)] for n in range(6)]
    usages = metered(*listings, busy=[10**17 + step * n for n in range(6)])
    assert (rained_ms(usages), sum(usage.unexplained_ns for usage in usages)) == (5000, 0)


@pytest.mark.parametrize("field", ["cpu_ns", "children_ns", "memory_bytes"])
def test_an_impossible_reading_is_skipped_and_counted(field):
    validate = [process(1, "a", 100 * n, memory=5) for n in range(3)]
    usages = metered([validate[0]], [validate[1]._replace(**{field: 2**64 - 3})], [validate[2]])
    assert rained_ms(usages) == 200
    assert [usage.machine.unreadable for usage in usages] == [0, 1, 0]
    assert {usage.live_plots[plot("a")].memory_bytes for usage in usages} == {5}


@pytest.mark.parametrize(("cores", "believed"), [({}, True), ({"cores": 1}, False)])
def test_snapshots_that_leave_cores_alone_are_taken_at_their_word(cores, believed):
    meter = Meter()
    snapshots = [Snapshot(n, n, (process(1, "a", 64_000 * n),), **cores) for n in range(3)]
    assert snapshots[0].cores == 1
    assert rained_ms(map(meter.measure, snapshots)) == 128_000 * believed


def test_parents_that_form_a_loop_do_not_hang_the_meter():
    loop = [process(1, "a", 5, parent=2), process(2, "b", 5, parent=1)]
    assert rains(loop, [process(3, "c", 1, 1, started=100, parent=3)]) == [{"c": 2}]


@dataclass(eq=False)
class Task:
    pid: int
    name: str
    started: float
    parent: "Task | None"
    cpu: int = 0
    children: int = 0


@pytest.mark.parametrize("seed", range(20))
def test_any_history_of_forks_execs_and_exits_rains_exactly_what_was_used(seed):
    dice, meter = random.Random(seed), Meter()
    tasks = [Task(1, "init", -1, None)]
    used = rained = 0
    for second in range(60):
        listing = tuple(
            process(
                t.pid, t.name, t.cpu, t.children, t.started, t.parent.pid if t.parent else 0,
                running=dice.random() < 0.3, memory=dice.randrange(3),
            )
            for t in tasks
        )  # fmt: skip
        usage = meter.measure(Snapshot(second, 0, listing))
        rained += sum(rain.cpu_ns for rain in usage.cpu.values())
        assert rained == used * MS
        assert usage.live_plots == Meter().measure(Snapshot(second, 0, listing)).live_plots

        for event in range(30):
            task, roll = dice.choice(tasks), dice.random()
            free = sorted(set(range(2, 30)) - {t.pid for t in tasks})
            if roll < 0.3 and free:
                tasks.append(Task(dice.choice(free), task.name, second + event / 30, task))
            elif roll < 0.4:
                task.name = dice.choice("abcdef")
            elif roll < 0.65 and task.parent:
                tasks.remove(task)
                task.parent.children += task.cpu + task.children
                for orphan in (t for t in tasks if t.parent is task):
                    orphan.parent = tasks[0]
            else:
                task.cpu += (spent := dice.randrange(100))
                used += spent


def machine_after(days):
    uptime = days * 86_400
    listing = (
        process(1, "old", 8_000_000, 123, memory=5),
        process(2, "young", 70_000, started=uptime * 0.9, parent=1, memory=9),
        process(3, "newborn", 10, started=uptime, parent=1),
    )
    return Snapshot(uptime, 1.7e9, listing, slept=10, boot="b", busy_ns=SECOND)


@pytest.mark.parametrize("days", [0.001, 0.5, 1, 3, 1000])
def test_a_backfill_rains_each_counter_once_as_estimated_and_joins_the_live_run(days):
    now, meter, total = machine_after(days), Meter(), Counter()
    history = backfill(now)
    assert history[0].processes == ()
    assert (history[-1].uptime, history[-1].wall) == (now.uptime, now.wall)
    assert len(history) < 200
    for snapshot in history:
        assert snapshot.wall - snapshot.uptime == pytest.approx(now.wall - now.uptime, abs=1e-3)
        for place, rain in meter.measure(snapshot).cpu.items():
            assert rain.estimated_ns == rain.cpu_ns
            total[place.name] += rain.cpu_ns
    assert total == {p.plot.name: p.cpu_ns + p.children_ns for p in now.processes}
    assert meter.measure(now).cpu == {}


def test_a_backfill_is_ten_minutes_apart_for_a_day_and_spreads_each_life_evenly():
    history = backfill(machine_after(5))
    assert {b.uptime - a.uptime for a, b in pairwise(history[-145:])} == {600}
    young = {s.uptime: p.cpu_ns for s in history for p in s.processes if p.pid == 2}
    assert min(young) == 4.5 * 86_400 + 600
    assert young[4.75 * 86_400] == 35 * SECOND
