"""Real processes that use a known amount of CPU time."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import PATIENCE

BURN = """
import sys, time
for line in sys.stdin:
    while time.process_time() < float(line):
        pass
    print(flush=True)
"""


class Burner:
    """A process with a name of its own, which uses CPU time only when asked."""

    def __init__(self, spawn, directory):
        if sys.platform != "linux":
            pytest.skip("only Linux names a process after the link it was started by")
        self.name = f"burner{os.getpid()}"
        (directory / self.name).symlink_to(Path(sys.executable).resolve())
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = spawn([directory / self.name, "-S", "-c", BURN], **pipes)
        self.pid = self._process.pid

    def burn_to(self, seconds):
        print(seconds, file=self._process.stdin, flush=True)
        self._process.stdout.readline()

    def seconds_in(self, totals):
        """As measured. At its birth it may also be given a share of the tests' short commands."""
        rows = (row for row in totals.plots if row.plot.name == self.name)
        return sum(row.cpu_ns - row.estimated_ns for row in rows) / 1e9


def stop(process, number=signal.SIGTERM):
    process.send_signal(number)
    assert process.wait(PATIENCE) == 0
