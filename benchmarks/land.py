"""Whether the land tells the truth about machines that nobody picked."""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from _measure import Row

from isotop._base import progress
from isotop._record.estimate import usual_day
from isotop.views.canyon import Canyon

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import spans
import workloads

COUNT, FITTED_COUNT = 40, 20


def after_a_day(workload: workloads.Workload, seed: int) -> Canyon:
    canyon = Canyon(seed=seed)
    with progress.diverted(lambda _: None):
        canyon.replay(workload.hours(24, 1200), 0)
    return canyon


def fitted(span: str, when: str, workload: workloads.Workload, seed: int) -> Canyon:
    history = spans.recorded(spans.with_heavy_work(workload, when), *spans.SPANS[span])
    return spans.fitted(history, seed)


def truths(
    land_of: Callable[[workloads.Workload, int], Canyon], seeds: range, names: range, of: str
) -> Iterator[Row]:
    lands = (workloads.heights(land_of(workloads.lone_plot(n), n)) for n in names)
    least, *_, most = sorted(workloads.gorge_depths(land).sum() for land in lands)
    yield Row(
        f"{of}: gorge volume of one plot, under {len(names)} names",
        f"{least:,.0f} to {most:,.0f}, {most / least:.1f} times",
        "",
        "At most 3 times",
        most <= 3 * least,
    )

    named, gorges, summits = [], [], []
    for seed in seeds:
        workload = workloads.random_machine(seed)
        canyon = land_of(workload, seed)
        busiest, cpu_lead = workloads.lead(workload, "cores")
        largest, memory_lead = workloads.lead(workload, "gib")
        labels = canyon.scene(1).labels
        named.append(any(label.text.startswith(f"{busiest.plot.name} gorge") for label in labels))
        if cpu_lead >= 4:
            gorges.append(workloads.with_largest_gorge(canyon, workload) == busiest)
        if memory_lead >= 2:
            summits.append(workloads.with_highest_summit(canyon, workload) == largest)
    for work, found, share in (
        ("random machines whose busiest plot has a labelled gorge", named, 1.0),
        ("largest gorge, given 4 times the next plot's CPU time", gorges, 0.9),
        ("highest summit, given twice the next plot's memory", summits, 0.9),
    ):
        met = sum(found) >= share * len(found)
        yield Row(f"{of}: {work}", f"{sum(found)} of {len(found)}", "", f"{share:.0%}", met)


def fitted_rows(first: int = 100) -> Iterator[Row]:
    """Each span has machines of its own, whose heavy work comes first and then last."""
    for index, span in enumerate(spans.SPANS):
        seeds = range(first + index * FITTED_COUNT, first + (index + 1) * FITTED_COUNT)
        for when in ("first", "last"):
            title = f"Fitted to {span}, heavy {when}"
            yield from truths(partial(fitted, span, when), seeds, seeds[when == "last" :: 2], title)


def rows(first: int = 100) -> Iterator[Row]:
    seeds = range(first, first + COUNT)
    yield from truths(after_a_day, seeds, seeds, "A day")
    yield from fitted_rows(first)

    snapshot, began = workloads.MACHINES["laptop"].at(86_400), time.process_time()
    Canyon().begin(usual_day(snapshot), snapshot.memory_total, carve=True)
    seconds = time.process_time() - began
    yield Row("Carving a first canyon's estimated day", f"{seconds:.1f} s", "", "3 s", seconds < 3)

    history, began = spans.recorded(spans.BUILD, 90, 1), time.process_time()
    spans.fitted(history)
    seconds = time.process_time() - began
    yield Row("Fitting a build of three phases", f"{seconds:.1f} s", "", "3 s", seconds < 3)
