"""Disk traffic and out-of-memory kills, as the meter makes them out."""

import random
from collections import Counter
from dataclasses import dataclass, field

import pytest

from isotop._record.meter import Meter
from isotop.model import Kind, Plot, Process, Snapshot

MIB = 1 << 20


def process(pid, name, parent=0, started=0.0, cpu=0, children=0, memory=0):
    return Process(pid, Plot("/", name), Kind.SESSION, cpu, memory, started, parent, children)


def written(*listings):
    """By name, from listings of a process and its bytes written, or None, from uptime 100."""
    meter, totals = Meter(), {}
    for second, listing in enumerate(listings, 100):
        disk = {each.pid: (0, count) for each, count in listing if count is not None}
        snapshot = Snapshot(second, second, tuple(each for each, _ in listing), disk=disk)
        for plot, traffic in meter.measure(snapshot).disk.items():
            totals[plot.name] = totals.get(plot.name, 0) + traffic.written_bytes
    return totals


SHELL, DD = process(1, "sh"), process(2, "dd", parent=1, started=100.5)


def test_a_writer_under_a_shell_gets_all_of_its_traffic_and_the_shell_none():
    listings = [[(SHELL, 7)], [(SHELL, 7), (DD, 100)], [(SHELL, 7), (DD, 250)], [(SHELL, 307)]]
    assert written(*listings) == {"sh": 0, "dd": 300}


def test_so_it_does_if_it_was_a_zombie_or_its_parent_is_credited_a_sample_late():
    start = [[(SHELL, 0)], [(SHELL, 0), (DD, 100)]]
    for between in ([(SHELL, 0), (DD, None)], [(SHELL, 0)]):
        assert written(*start, between, [(SHELL, 300)]) == {"sh": 0, "dd": 300}


def test_what_a_child_wrote_before_the_first_sample_is_not_counted():
    old = process(2, "dd", parent=1)
    assert written([(SHELL, 0), (old, 5000)], [(SHELL, 5020)]) == {"sh": 0, "dd": 20}


def test_a_process_that_cannot_be_read_is_unknown_and_starts_from_a_baseline():
    assert written([(SHELL, None)], [(SHELL, None)]) == {}
    assert written([(SHELL, None)], [(SHELL, 900)], [(SHELL, 905)]) == {"sh": 5}


@pytest.mark.parametrize("odd", [0, 2**64 - 1, 2**61])
def test_a_counter_that_reads_nonsense_once_adds_nothing(odd):
    assert written(*([(SHELL, count)] for count in (900, odd, 905))) == {"sh": 5}


@dataclass(eq=False)
class Task:
    pid: int
    name: str
    started: float
    parent: "Task | None"
    counts: list = field(default_factory=lambda: [0, 0])
    cpu: int = 0
    children: int = 0


@pytest.mark.parametrize("seed", range(20))
def test_any_history_of_forks_and_exits_counts_each_byte_once(seed):
    dice, meter, tasks = random.Random(seed), Meter(), [Task(1, "init", -1, None)]
    used, counted = Counter(), Counter()
    for second in range(60):
        listing = tuple(
            process(t.pid, t.name, t.parent.pid if t.parent else 0, t.started, t.cpu, t.children)
            for t in tasks
        )
        disk = {task.pid: tuple(task.counts) for task in tasks}
        for traffic in meter.measure(Snapshot(second, 0, listing, disk=disk)).disk.values():
            counted += Counter({0: traffic.read_bytes, 1: traffic.written_bytes})
        assert counted == +used

        for event in range(30):
            task, roll = dice.choice(tasks), dice.random()
            free = sorted(set(range(2, 30)) - {t.pid for t in tasks})
            if roll < 0.3 and free:
                tasks.append(Task(dice.choice(free), dice.choice("abc"), second + event / 30, task))
            elif roll < 0.55 and task.parent:
                tasks.remove(task)
                task.parent.children += task.cpu + task.children
                task.parent.counts = list(
                    map(sum, zip(task.parent.counts, task.counts, strict=True))
                )
                for orphan in (t for t in tasks if t.parent is task):
                    orphan.parent = tasks[0]
            else:
                way, amount = dice.randrange(2), dice.randrange(1000)
                task.counts[way] += amount
                task.cpu += 1
                used[way] += amount


def kills(*listings, free=50 * MIB):
    meter = Meter()
    snapshots = (
        Snapshot(
            second,
            second,
            tuple(listing),
            memory_total=1024 * MIB,
            memory_used=1024 * MIB - free,
            oom_kills=count,
        )
        for second, (count, *listing) in enumerate(listings)
    )
    return [kill[:2] for usage in map(meter.measure, snapshots) for kill in usage.kills]


LEAK, SMALL = process(2, "leak", memory=900 * MIB), process(3, "small", memory=20 * MIB)


def test_on_a_full_machine_the_victim_is_the_largest_process_to_go_just_then():
    assert kills((5, SHELL, LEAK, SMALL), (6, SHELL)) == [(1, LEAK.plot)]
    zombie = LEAK._replace(memory_bytes=0)
    assert kills((5, LEAK), (6, LEAK), (6, zombie), (6,)) == [(1, LEAK.plot)]


def test_a_kill_out_of_sight_has_no_victim_and_an_ordinary_end_is_no_kill():
    assert kills((5, SHELL, LEAK), *[(7, LEAK)] * 5) == [(2, None)]
    assert kills((5, SMALL), *[(6,)] * 5, free=900 * MIB) == [(1, None)]
    assert kills((5, LEAK), (5,), (None,), (9,)) == []
