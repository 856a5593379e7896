"""What the recorder costs beside the last release's, in under ten minutes.

Both sample the same machine, first idle and then busy. What happens too seldom to be seen in that
time is measured once, and shared out over its period: a commit, and the child that carves.
Its files go in the current directory, since /tmp may be memory.
"""

import contextlib
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import psutil
from _measure import ISOTOP, Row
from _released import released
from catching_up import record_the_demo
from history import LIVE_PLOTS, busy, named, record_a_year

from isotop._commands import carve
from isotop._record.location import Files, this_machine
from isotop._record.recorder import PERIODS_A_COMMIT, Recorder

PEER = "0e22944"
PROCESSES = 300
#: To start, idle and busy. Idle time takes in one save of the tail.
SECONDS = (20, 300, 90)
#: A job every half second, each a few short processes, beside one that never rests.
BUSY = "yes & trap 'kill $!; exit' TERM; while :; do ls -R /usr/lib | wc -l; sleep 0.5; done"
#: Linux usually writes a dirty page this late, after which the next addition counts again.
WRITEBACK_SECONDS = 30
DAY = 86_400


class Cost(NamedTuple):
    """Each second."""

    cpu_seconds: float
    written_bytes: float


def rows() -> list[Row]:
    if sys.platform != "linux":
        return []
    environment = {key: value for key, value in os.environ.items() if "SUDO_" not in key}
    with (
        tempfile.TemporaryDirectory(dir=Path.cwd()) as home,
        mock.patch.dict(os.environ, environment, True, XDG_DATA_HOME=home),
    ):
        files = this_machine()
        record_a_year(files, carve.STALE_SECONDS + 7200)
        commit = _commit(files)
        catch_up = partial(carve.in_a_child, carve.Geology(None, ()))
        catch_up()
        record_the_demo(files, carve.STALE_SECONDS)
        child = _shared_out(catch_up, carve.STALE_SECONDS)
        with (
            _crowd(),
            _recorder({}) as ours,
            _recorder(released(PEER), f"{home}/old") as old,
            _running([*ISOTOP, "--digest", "--follow"], stdout=subprocess.DEVNULL) as following,
        ):
            time.sleep(SECONDS[0])
            idle = _watch([ours, old, following], SECONDS[1])
            with _running(["sh", "-c", BUSY], stdout=subprocess.DEVNULL):
                at_work = _watch([ours, old], SECONDS[2])
            peaks = [_number(each, "status", "VmHWM:") / 1024 for each in (ours, old)]
    seldom = commit.cpu_seconds + child.cpu_seconds
    share = idle[0].cpu_seconds + seldom
    daily = sum(each.written_bytes for each in (idle[0], commit, child)) * DAY / 1e6
    return [
        Row("Peak memory", f"{peaks[0]:.1f} MiB", f"{PEER}, {peaks[1]:.1f}", "30", peaks[0] < 30),
        Row("CPU, idle, in all", f"{share:.3%}", "", "under 0.3%", share < 0.003),
        Row("CPU, busy, in all", f"{at_work[0].cpu_seconds + seldom:.3%}", "", "", True),
        *(
            Row(f"Sampling, {state}", f"{new[0]:.3%}", f"{PEER}, {peer[0]:.3%}", "", True)
            for state, (new, peer, *_) in (("idle", idle), ("busy", at_work))
        ),
        Row("--digest --follow", f"{idle[2][0]:.3%}", "", "under 0.2%", idle[2][0] < 0.002),
        Row("Commits; the child", f"{commit[0]:.3%}; {child[0]:.3%}", "", "", True),
        Row("Written in a day, in all", f"{daily:.0f} MB", "", "under 50 MB", daily < 50),
    ]


def _commit(files: Files) -> Cost:
    """An hour's, of a recorder whose every plot is busy."""
    plots, chance = named(range(LIVE_PLOTS)), np.random.default_rng(1)
    with contextlib.closing(Recorder(files, "a benchmark")) as recorder:
        began, costs = recorder.last.wall, []
        for minute in range(1, 61):
            recorder.note(busy(plots, began + 60 * minute, 60, chance))
            if minute % PERIODS_A_COMMIT == 0:
                costs.append(_shared_out(recorder.commit, 3600))
    return Cost(*map(sum, zip(*costs, strict=True)))


def _shared_out(work: Callable[[], object], period: float) -> Cost:
    def used() -> np.ndarray:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return np.sum([(it.ru_utime + it.ru_stime, it.ru_oublock * 512) for it in usages], axis=0)

    os.sync()
    before = used()
    work()
    return Cost(*(used() - before) / period)


def _recorder(environment: dict[str, str], home: str = "") -> contextlib.AbstractContextManager:
    data = {"XDG_DATA_HOME": home} if home else {}
    return _running([*ISOTOP, "--record"], env=os.environ | environment | data)


@contextlib.contextmanager
def _running(command: list[object], **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(command, **options) as child:
        try:
            yield child
        finally:
            child.terminate()


@contextlib.contextmanager
def _crowd() -> Iterator[None]:
    """Idle processes with names of their own, enough to bring the machine up to PROCESSES."""
    with contextlib.ExitStack() as stack:
        links = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for number in range(PROCESSES - len(psutil.pids())):
            link = links / f"idle{number}"
            link.symlink_to(shutil.which("sleep"))
            stack.enter_context(_running([link, str(2 * sum(SECONDS))]))
        yield


def _watch(recorders: list[subprocess.Popen], seconds: int) -> list[Cost]:
    def used() -> np.ndarray:
        os.sync()
        counters = (("schedstat", "", 1e-9), ("io", "\nwrite_bytes:", 1))
        return np.array([[_number(it, *at) * unit for *at, unit in counters] for it in recorders])

    before, began = used(), time.monotonic()
    for _ in range(seconds // WRITEBACK_SECONDS):
        time.sleep(WRITEBACK_SECONDS)
        after = used()
    return [Cost(*each) for each in (after - before) / (time.monotonic() - began)]


def _number(process: subprocess.Popen, file: str, label: str) -> int:
    text = Path(f"/proc/{process.pid}/{file}").read_text()
    return int(text[text.index(label) + len(label) :].split()[0])
