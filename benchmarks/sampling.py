"""CPU time of one sample and its metering, beside top, and how it grows with the process count."""

import os
import resource
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil
from _measure import Row

from isotop._record.meter import Meter
from isotop.sources import Source, live
from isotop.sources._portable import PsutilSource

#: Both top and isotop pause between samples, which leaves the caches as cold as in real use.
PAUSE = 0.2
REPEATS = 15
#: A new process is read more closely for this long.
SETTLING_SECONDS = 3.5


@contextmanager
def crowd() -> Iterator[Callable[[int], int]]:
    """Gives a function that adds sleepers until the machine has so many processes, if it can."""
    children: list[int] = []

    def grow(total: int) -> int:
        try:
            for _ in range(total - len(psutil.pids())):
                children.append(os.posix_spawnp("sleep", ["sleep", "600"], os.environ))
        except OSError as error:
            print(f"no more processes: {error}", file=sys.stderr)
        time.sleep(SETTLING_SECONDS)
        return len(psutil.pids())

    try:
        yield grow
    finally:
        for pid in children:
            os.kill(pid, signal.SIGKILL)
        for pid in children:
            os.waitpid(pid, 0)


def sample_ms(source: Source, repeats: int = REPEATS) -> float:
    meter = Meter()
    meter.measure(source.sample())
    costs = []
    for _ in range(repeats):
        time.sleep(PAUSE)
        start = time.thread_time()
        meter.measure(source.sample())
        costs.append(time.thread_time() - start)
    source.close()
    return 1000 * statistics.median(costs)


def naming_ms() -> tuple[float, float]:
    """A sample with and without script names, while four programs and a script start for each."""
    samplers = [(live(script_names=wanted), list[float]()) for wanted in (True, False)]
    with tempfile.NamedTemporaryFile("w", suffix=".sh") as script:
        print("read line", file=script, flush=True)
        for turn in range(4 * REPEATS):
            commands = [["sh", script.name], *[["cat"]] * 4]
            young = [subprocess.Popen(command, stdin=subprocess.PIPE) for command in commands]
            for source, costs in samplers[:: 1 if turn % 2 else -1]:
                time.sleep(PAUSE / 2)
                start = time.thread_time()
                source.sample()
                costs.append(time.thread_time() - start)
            for child in young:
                child.communicate()
    named, plain = (1000 * statistics.median(costs) for _, costs in samplers)
    return named, plain


def top_ms() -> float:
    """One refresh, without what top spends on starting."""

    def cost(refreshes: int) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command = ["top", "-b", "-d", str(PAUSE), "-n", str(refreshes)]
        subprocess.run(
            command, stdout=subprocess.DEVNULL, check=True, env=os.environ | {"LC_ALL": "C"}
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return 1000 * (cost(REPEATS + 1) - cost(1)) / REPEATS


def rows() -> list[Row]:
    if sys.platform != "linux" or not shutil.which("top"):
        print("skipping the sampling benchmark: it needs Linux and top", file=sys.stderr)
        return []
    with crowd() as grow:
        few, small = grow(300), sample_ms(live())
        named, plain = naming_ms()
        some, medium = grow(1000), sample_ms(live())
        top, portable = top_ms(), sample_ms(PsutilSource(), 5)
        many, large = grow(10_000), sample_ms(live())
        large_top = top_ms()
    growth, top_growth = large / medium, large_top / top
    return [
        Row(
            f"One sample of {few:,} processes",
            f"{small:.1f} ms",
            "",
            "under the recorder's 5 ms a second",
            small < 5,
        ),
        Row(
            "The same, while a script and four programs start",
            f"{named:.2f} ms",
            f"without script names {plain:.2f} ms",
            "at most 10% more",
            named <= 1.1 * plain,
        ),
        Row(
            f"One sample of {some:,} processes",
            f"{medium:.1f} ms",
            f"top -b {top:.1f} ms; through psutil {portable:.0f} ms",
            "no dearer than top",
            medium <= top,
        ),
        Row(
            f"One sample of {many:,} processes",
            f"{large:.0f} ms, {growth:.1f} times as much",
            f"top -b {large_top:.0f} ms, {top_growth:.1f} times as much",
            f"grows no faster than the work ({many / some:.1f} times), within a quarter",
            growth <= 1.25 * many / some,
        ),
    ]
