"""What the recorder costs over an hour, beside atop's.

Its files go in the current directory. The device's own count, which takes in the journal, is the
recorder's only if nothing else writes to that file system.
"""

import contextlib
import itertools
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import psutil
from _measure import ISOTOP, Row
from catching_up import record_the_demo
from history import record_a_year

from isotop._commands import carve
from isotop._record.location import this_machine

PROCESSES = 300
SECONDS = 3600
#: Linux usually writes a dirty page this late, after which the next addition counts again.
#: Some machines wait far longer, so the benchmark sees to it.
WRITEBACK_SECONDS = 30
DAY = 86_400
MIB = 1 << 20


class Cost(NamedTuple):
    """Memory is the process's own. The rest takes in its children."""

    peak_bytes: int
    cpu_seconds: float
    written_bytes: int
    #: The part of that which its children wrote.
    childrens_bytes: int
    childrens_seconds: float


def rows() -> list[Row]:
    """The hour is the dearest kind: a year is on record, and a child carves 12 hours of it."""
    if sys.platform != "linux":
        return []
    environment = {key: value for key, value in os.environ.items() if "SUDO_" not in key}
    with (
        tempfile.TemporaryDirectory(dir=Path.cwd()) as home,
        tempfile.TemporaryDirectory(dir="/var/tmp") as logs,  # /tmp may be memory
        mock.patch.dict(os.environ, environment, True, XDG_DATA_HOME=home, ATOPACCT=""),
    ):
        files = this_machine()
        record_a_year(files, carve.STALE_SECONDS)
        carve.in_a_child()
        record_the_demo(files, carve.STALE_SECONDS)
        os.utime(files.land, (0, 0))
        commands = [[*ISOTOP, "--record"]]
        if shutil.which("atop"):
            commands += [["atop", "-w", f"{logs}/atop{n}", str(n)] for n in (60, 600)]
        with _crowd():
            (ours, *atops), sent = _watch(commands, home)
        assert files.land.stat().st_mtime, "no child carved"

    def daily(cost: Cost) -> float:
        own = (cost.written_bytes - cost.childrens_bytes) * DAY / SECONDS
        return own + cost.childrens_bytes * DAY / carve.STALE_SECONDS

    figures = (
        ("peak memory", lambda cost: cost.peak_bytes / MIB, "{:.1f} MiB", 30),
        ("CPU, children included", lambda cost: cost.cpu_seconds / SECONDS, "{:.3%}", 0.003),
        ("written in a day, children included", lambda cost: daily(cost) / 1e6, "{:.1f} MB", 50),
    )
    child = f"{ours.childrens_seconds / SECONDS:.3%}, and {ours.childrens_bytes / 1e6:.1f} MB"
    check = round(carve.FIRST_CHECK_SECONDS / WRITEBACK_SECONDS)
    while_carving = sum(sent[check - 1 : check + 1])
    device = daily(ours._replace(written_bytes=sum(sent), childrens_bytes=while_carving)) / 1e6
    return [
        Row(
            f"Recorder, {PROCESSES} processes: {work}",
            form.format(figure(ours)),
            "atop every 1 and 10 minutes: " + ", ".join(form.format(figure(it)) for it in atops),
            f"under {form.format(most)}",
            figure(ours) < most,
        )
        for work, figure, form, most in figures
    ] + [
        Row("Of that, the child, which runs twice a day", child, "", "", True),
        Row("Sent to the device in a day", f"{device:.1f} MB", "", "under 50 MB", device < 50),
    ]


@contextlib.contextmanager
def _crowd() -> Iterator[None]:
    """Idle processes with names of their own, enough to bring the machine up to PROCESSES."""
    with contextlib.ExitStack() as stack:
        links = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for number in range(PROCESSES - len(psutil.pids())):
            link = links / f"idle{number}"
            link.symlink_to(shutil.which("sleep"))
            child = stack.enter_context(subprocess.Popen([link, str(2 * SECONDS)]))
            stack.callback(child.kill)
        yield


def _watch(commands: list[list[str]], home: str) -> tuple[list[Cost], list[float]]:
    """Each one's cost, and the bytes that reached the device in each writeback."""
    counts = [_device_bytes(home)]
    with contextlib.ExitStack() as stack:
        watched = [stack.enter_context(psutil.Popen(each)) for each in commands]
        for process in watched:
            stack.callback(process.terminate)
        began = time.monotonic()
        for due in range(WRITEBACK_SECONDS, SECONDS + 1, WRITEBACK_SECONDS):
            time.sleep(max(began + due - time.monotonic(), 0))
            counts.append(_device_bytes(home))
        costs = [_cost(process) for process in watched]
    return costs, [after - before for before, after in itertools.pairwise(counts)]


def _device_bytes(directory: str) -> float:
    """Written so far, after a sync. Not a number where the file system has no one device."""
    os.sync()
    device = Path(directory).stat().st_dev
    counters = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat")
    return int(counters.read_text().split()[6]) * 512 if counters.exists() else math.nan


def _cost(process: psutil.Process) -> Cost:
    def number(file: str, label: str) -> int:
        return int(Path(f"/proc/{process.pid}/{file}").read_text().partition(label)[2].split()[0])

    written = number("io", "\nwrite_bytes:")
    own = number(f"task/{process.pid}/io", "\nwrite_bytes:")
    peak, seconds = number("status", "VmHWM:") << 10, process.cpu_times()[:4]
    return Cost(peak, sum(seconds), written, written - own, sum(seconds[2:]))
