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

from isotop._record.location import Files, this_machine
from isotop._record.recorder import Recorder
from isotop._record.usage import Moment, PlotCpu, PlotDisk, PlotMemory, Usage
from isotop._record.write_buffer import Keyframe
from isotop.model import Kind, Plot
from isotop.sources import DemoSource
from isotop.views.canyon import Canyon

DAY = 86400
LIVE_PLOTS = 300
NAMES = 100_000


def rows() -> list[Row]:
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, XDG_DATA_HOME=home),
    ):
        return [*year(this_machine()), flood(Files(Path(home, "canyon-flood.bin"))), sample_cost()]


def record_a_year(files: Files, seconds_ago: float = 0) -> tuple[int, int]:
    """Every plot is busy in every period. Returns the CPU time, and the file's largest size."""
    recorder, keyframe = Recorder(files, "a benchmark"), demo_keyframe()
    plots, chance, fed_ns, largest = named(range(LIVE_PLOTS)), np.random.default_rng(1), 0, 0
    # Time that would be thinned anyway is fed by the hour.
    for step, (wall, seconds) in enumerate(steps(days=365, by_the_minute=4, ago=seconds_ago)):
        usage = recorder.note(busy(plots, wall, seconds, chance))
        fed_ns += sum(rain.cpu_ns for rain in usage.cpu.values())
        if step % 10 == 0:
            recorder.chronicle.buffer.keep(Keyframe(wall, keyframe))
        if step % 100 == 0:
            largest = max(largest, saved_size(recorder))
    largest = max(largest, saved_size(recorder))
    recorder.close()
    return fed_ns, largest


def year(files: Files) -> list[Row]:
    fed_ns, largest = record_a_year(files)
    command = [sys.executable, "-m", "isotop", "--report", "--json", "--since", "2y"]
    ragged = [*command[:-1], "360d", "--until", "7h"]
    seconds = median_seconds(lambda: subprocess.check_output(ragged), 5)
    reported = json.loads(subprocess.check_output(command))["cpu_seconds"]
    lost = abs(fed_ns / 1e9 - reported)
    work = f"Chronicle of a year, {LIVE_PLOTS} busy plots"
    return [
        Row(f"{work}: largest size", f"{largest / 1e6:.0f} MB", "", "100 MB", largest < 100e6),
        Row(f"{work}: CPU time lost", f"{lost:g} of {reported:,.0f} s", "", "none", lost == 0),
        Row(f"{work}: `--report`, whole process", f"{seconds:.2f} s", "", "0.5 s", seconds < 0.5),
    ]


def flood(files: Files) -> Row:
    """Thirty days by the minute, in which names come and go."""
    recorder, chance, sizes = Recorder(files, "a benchmark"), np.random.default_rng(2), []
    residents, minutes = named(range(30)), 30 * 1440
    for step, (wall, seconds) in enumerate(steps(days=30, by_the_minute=30)):
        visitors = range(30 + NAMES * step // minutes, 30 + NAMES * (step + 1) // minutes)
        recorder.note(busy(residents + named(visitors), wall, seconds, chance))
        if (step + 1) % 120 == 0:
            sizes.append(saved_size(recorder) / 1e6)
    ten, twenty, thirty = (sizes[len(sizes) * third // 3 - 1] for third in (1, 2, 3))
    return Row(
        f"Chronicle without keyframes after 10, 20 and 30 days with {NAMES:,} names",
        f"{ten:.1f}, {twenty:.1f}, {thirty:.1f} MB",
        "",
        "under 10% more in the last 10 days",
        thirty < 1.1 * twenty,
    )


def sample_cost() -> Row:
    crowd = busy(named(range(LIVE_PLOTS)), 0, 1, np.random.default_rng(3))
    cpu, disk = (dict(list(each.items())[:30]) for each in (crowd.cpu, crowd.disk))
    crowd = crowd._replace(plot_amounts={"wait_ms": dict.fromkeys(cpu, 2), "swap_bytes": {}})
    samples = [
        crowd._replace(start=moment(wall - 1), end=moment(wall), cpu=cpu, disk=disk)
        for wall in range(10**9, 10**9 + 3600)
    ]

    def hour() -> None:
        recorder = Recorder(None)
        for usage in samples:
            recorder.note(usage)

    micros = median_seconds(hour, 3, time.process_time) / 3600 * 1e6
    work = f"Noting one sample in the chronicle, {LIVE_PLOTS} plots, 30 busy"
    return Row(work, f"{micros:.0f} microseconds", "", "50 microseconds", micros <= 50)


def steps(days: int, by_the_minute: int, ago: float = 0) -> Iterator[tuple[float, int]]:
    now = int(time.time() - ago) // 3600 * 3600
    start, change = now - days * DAY, now - by_the_minute * DAY
    yield from ((wall + 3600.0, 3600) for wall in range(start, change, 3600))
    yield from ((wall + 60.0, 60) for wall in range(change, now, 60))


def named(numbers: range) -> list[Plot]:
    return [Plot(f"/system.slice/service-{n % 500}.service", f"worker-{n}") for n in numbers]


def moment(wall: float) -> Moment:
    return Moment("boot", wall, 0.0, wall)


def busy(plots: list[Plot], wall: float, seconds: int, chance: np.random.Generator) -> Usage:
    """One plot in four uses the disk and one in four has swap. All wait for a core."""
    cpu_ns = (chance.exponential(0.01 * seconds, len(plots)) * 1e9).astype(int).tolist()
    pages, read, written = (chance.integers(1 << 8, 1 << 18, (3, len(plots))) * 4096).tolist()
    waits = chance.exponential(2 * seconds, len(plots)).astype(int).tolist()
    stalls = (chance.random(3) * seconds * 1e8).astype(int).tolist()
    kinds = list(Kind) * (len(plots) // len(Kind) + 1)
    return Usage(
        moment(wall - seconds),
        moment(wall),
        seconds,
        {plot: PlotCpu(kinds[n], cpu_ns[n]) for n, plot in enumerate(plots)},
        {plot: PlotMemory(kinds[n], pages[n], 1) for n, plot in enumerate(plots)},
        disk={
            plot: PlotDisk(kinds[n], *(each[n] * (n % 4 == 0) for each in (read, written)))
            for n, plot in enumerate(plots)
        },
        plot_amounts={
            "wait_ms": dict(zip(plots, waits, strict=True)),
            "swap_bytes": dict(zip(plots[1::4], read[1::4], strict=True)),
            "blocked_ms": dict.fromkeys(plots[::16], 1000),
        },
        machine_amounts={
            **dict(
                zip(("cpu_stalled_ns", "memory_stalled_ns", "disk_stalled_ns"), stalls, strict=True)
            ),
            **dict(zip(("swap_used", "received_bytes", "sent_bytes"), written, strict=False)),
        },
    )


def saved_size(recorder: Recorder) -> int:
    recorder.commit()
    assert not recorder.chronicle.trouble
    return recorder.files.chronicle.stat().st_size


def demo_keyframe() -> bytes:
    canyon = Canyon(demo=True)
    canyon.replay(DemoSource(time=108).history(), 0)
    return canyon.keyframe(squeeze=True)


if __name__ == "__main__":
    print(*rows(), sep="\n")
