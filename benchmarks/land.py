"""Whether the land tells the truth about machines that nobody picked."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from _measure import Row

from isotop._base import progress
from isotop._record.estimate import usual_day
from isotop.views.canyon import Canyon

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import workloads

COUNT = 40


def after_a_day(workload: workloads.Workload, seed: int) -> Canyon:
    canyon = Canyon(seed=seed)
    with progress.diverted(lambda _: None):
        canyon.replay(workload.hours(24, 1200), 0)
    return canyon


def rows(first: int = 100) -> Iterator[Row]:
    seeds = range(first, first + COUNT)
    lands = (workloads.heights(after_a_day(workloads.lone_plot(n), n)) for n in seeds)
    least, *_, most = sorted(workloads.gorge_depths(land).sum() for land in lands)
    yield Row(
        f"Gorge volume of 0.45 cores for a day, under {COUNT} names",
        f"{least:,.0f} to {most:,.0f}, {most / least:.1f} times",
        "",
        "At most 3 times",
        most <= 3 * least,
    )

    named, gorges, summits = [], [], []
    for seed in seeds:
        workload = workloads.random_machine(seed)
        canyon = after_a_day(workload, seed)
        busiest, cpu_lead = workloads.lead(workload, "cores")
        largest, memory_lead = workloads.lead(workload, "gib")
        labels = canyon.scene(1).labels
        named.append(any(label.text.startswith(f"{busiest.plot.name} gorge") for label in labels))
        if cpu_lead >= 4:
            gorges.append(workloads.with_largest_gorge(canyon, workload) == busiest)
        if memory_lead >= 2:
            summits.append(workloads.with_highest_summit(canyon, workload) == largest)
    for work, found, share in (
        ("Random machines whose busiest plot has a labelled gorge", named, 1.0),
        ("Largest gorge, given 4 times the next plot's CPU time", gorges, 0.9),
        ("Highest summit, given twice the next plot's memory", summits, 0.9),
    ):
        met = sum(found) >= share * len(found)
        yield Row(work, f"{sum(found)} of {len(found)}", "", f"{share:.0%}", met)

    snapshot, began = workloads.MACHINES["laptop"].at(86_400), time.process_time()
    Canyon().begin(usual_day(snapshot), snapshot.memory_total, carve=True)
    seconds = time.process_time() - began
    yield Row("Carving a first canyon's estimated day", f"{seconds:.1f} s", "", "3 s", seconds < 3)
