"""What every benchmark shares."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import psutil

ISOTOP = [sys.executable, "-m", "isotop"]


class Row(NamedTuple):
    work: str
    measured: str
    peer: str
    target: str
    met: bool


def median_seconds(
    work: Callable[[], object], repeats: int, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The median of `repeats` runs, after one that warms up."""
    work()
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return statistics.median(times)


@contextlib.contextmanager
def window(
    *flags: str, program: tuple[str, ...] = ("-m", "isotop"), **settings: str
) -> Iterator[psutil.Process]:
    """A live view on the CPU renderer, in a private X server and with a canyon of its own."""
    xvfb = ["Xvfb", "-displayfd", "1", "-screen", "0", "1920x1080x24", "-nolisten", "tcp"]
    with contextlib.ExitStack() as stack:

        def start(command: list[str], **environment: str) -> subprocess.Popen[str]:
            child = subprocess.Popen(
                command, stdout=subprocess.PIPE, text=True, env=os.environ | environment
            )
            stack.enter_context(child)
            stack.callback(child.terminate)
            return child

        home = stack.enter_context(tempfile.TemporaryDirectory())
        display = f":{start(xvfb).stdout.readline().strip()}"
        command = [sys.executable, *program, "--display", "window", "--renderer", "cpu", *flags]
        yield psutil.Process(start(command, DISPLAY=display, XDG_DATA_HOME=home, **settings).pid)
