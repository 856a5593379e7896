"""The chronicle's size and speed over a simulated year, and under a flood of new names."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
from _measure import Row, median_seconds

from isotop._record.chronicle.store import Chronicle
from isotop._record.location import land_file
from isotop._record.usage import Rain, Tenancy, Usage
from isotop.model import Kind, Plot
from isotop.sources import DemoSource
from isotop.views._canyon.history.keyframes import pack
from isotop.views._canyon.history.travel import CanyonHistory
from isotop.views.canyon import Canyon

DAY = 86400
LIVE_PLOTS = 300
NAMES = 100_000


def rows() -> list[Row]:
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, XDG_DATA_HOME=home),
    ):
        land_file().parent.mkdir()
        return [*year(land_file()), flood(Path(home, "canyon-flood.bin")), sample_cost()]


def year(land: Path) -> list[Row]:
    """Every plot is busy in every period. Time that would be thinned anyway is fed by the hour."""
    chronicle, keyframe, chance = Chronicle(land), demo_keyframe(), np.random.default_rng(1)
    plots, fed_ns, largest = named(range(LIVE_PLOTS)), 0, 0
    for step, (wall, seconds) in enumerate(steps(days=365, by_the_minute=4)):
        usage = busy(plots, seconds, chance)
        fed_ns += sum(rain.cpu_ns for rain in usage.rain.values())
        chronicle.note(wall, usage)
        if step % 10 == 0:
            chronicle.keep(wall, keyframe)
        if step % 100 == 0:
            largest = max(largest, saved_size(chronicle))
    largest = max(largest, saved_size(chronicle))

    command = [sys.executable, "-m", "isotop", "--report", "--json", "--since", "2y"]
    seconds = median_seconds(lambda: subprocess.check_output(command), 5)
    reported = json.loads(subprocess.check_output(command))["cpu_seconds"]
    lost = abs(fed_ns / 1e9 - reported)
    work = f"Chronicle of a year, {LIVE_PLOTS} busy plots"
    return [
        Row(f"{work}: largest size", f"{largest / 1e6:.0f} MB", "", "100 MB", largest < 100e6),
        Row(f"{work}: CPU time lost", f"{lost:g} of {reported:,.0f} s", "", "none", lost == 0),
        Row(f"{work}: `--report`, whole process", f"{seconds:.2f} s", "", "1 s", seconds < 1),
    ]


def flood(land: Path) -> Row:
    """Thirty days by the minute, in which names come and go."""
    chronicle, chance, sizes = Chronicle(land), np.random.default_rng(2), []
    residents, minutes = named(range(30)), 30 * 1440
    for step, (wall, seconds) in enumerate(steps(days=30, by_the_minute=30)):
        visitors = range(30 + NAMES * step // minutes, 30 + NAMES * (step + 1) // minutes)
        chronicle.note(wall, busy(residents + named(visitors), seconds, chance))
        if (step + 1) % 240 == 0:
            sizes.append(saved_size(chronicle) / 1e6)
    ten, twenty, thirty = (sizes[len(sizes) * third // 3 - 1] for third in (1, 2, 3))
    return Row(
        f"Chronicle without keyframes after 10, 20 and 30 days with {NAMES:,} names",
        f"{ten:.1f}, {twenty:.1f}, {thirty:.1f} MB",
        "",
        "under 10% more in the last 10 days",
        thirty < 1.1 * twenty,
    )


def sample_cost() -> Row:
    history = CanyonHistory()
    history.attach(None, "writer")
    crowd = busy(named(range(LIVE_PLOTS)), 1, np.random.default_rng(3))
    usage = Usage(1, dict(list(crowd.rain.items())[:30]), crowd.tenants)
    walls = iter(range(10**9, 10**10))

    def hour() -> None:
        for _ in range(3600):
            history.note(next(walls), usage)

    micros = median_seconds(hour, 3, time.process_time) / 3600 * 1e6
    work = f"Noting one sample in the chronicle, {LIVE_PLOTS} plots, 30 busy"
    return Row(work, f"{micros:.0f} microseconds", "", "50 microseconds", micros <= 50)


def steps(days: int, by_the_minute: int) -> Iterator[tuple[float, int]]:
    now = int(time.time()) // 3600 * 3600
    start, change = now - days * DAY, now - by_the_minute * DAY
    yield from ((wall + 3600.0, 3600) for wall in range(start, change, 3600))
    yield from ((wall + 60.0, 60) for wall in range(change, now, 60))


def named(numbers: range) -> list[Plot]:
    return [Plot(f"/system.slice/service-{n % 500}.service", f"worker-{n}") for n in numbers]


def busy(plots: list[Plot], seconds: int, chance: np.random.Generator) -> Usage:
    cpu_ns = (chance.exponential(0.01 * seconds, len(plots)) * 1e9).astype(int).tolist()
    pages = chance.integers(1 << 8, 1 << 18, len(plots)).tolist()
    kinds = list(Kind) * (len(plots) // len(Kind) + 1)
    return Usage(
        seconds,
        {plot: Rain(kinds[n], cpu_ns[n]) for n, plot in enumerate(plots)},
        {plot: Tenancy(kinds[n], pages[n] * 4096, 1) for n, plot in enumerate(plots)},
    )


def saved_size(chronicle: Chronicle) -> int:
    chronicle.commit(chronicle.dump())
    assert chronicle.path
    assert not chronicle.trouble
    return chronicle.path.stat().st_size


def demo_keyframe() -> bytes:
    canyon = Canyon(demo=True)
    canyon.attach(None, "writer")
    canyon.replay(DemoSource(time=108).history(), 0)
    canyon.act("earlier")
    past = canyon.history.past
    assert past
    return pack(past.landscape, past.labels, squeeze=True)


if __name__ == "__main__":
    print(*rows(), sep="\n")
