"""Real processes, on a clock on which each step takes a minute."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import scripted
from chronicles import START

from isotop import sources
from isotop._record.location import this_machine
from isotop.cli import main
from isotop.model import Snapshot
from isotop.sources import _procfs

MIB = 1 << 20
#: CPU time is multiplied by this, as a step takes far less than a minute.
SPEED = 100
OBEDIENT = """
import sys, time
held = []
def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass
    return seconds
def leak(mib):
    held.append(b"x" * (mib << 20))
def write(mib):
    with open("written", "ab") as file:
        for _ in range(mib):
            file.write(bytes(1 << 20))
print(flush=True)
for line in sys.stdin:
    print(eval(line), flush=True)
"""


def slowed(samples, pids):
    uptimes, minutes = [each.uptime for each in samples], 60.0 * np.arange(len(samples))
    for seconds, real in zip(minutes.tolist(), samples, strict=True):
        processes = tuple(
            each._replace(
                cpu_ns=each.cpu_ns * SPEED,
                children_ns=each.children_ns * SPEED,
                started=1000 + float(np.interp(each.started, uptimes, minutes)),
            )
            for each in real.processes
            if each.pid in pids or each.parent in pids
        )
        yield Snapshot(1000 + seconds, START + seconds, processes, disk=real.disk)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts each process's traffic")
def test_a_leak_a_burst_and_a_writer_are_named_and_a_regular_job_is_not(
    tmp_path, spawn, capsys, monkeypatch
):
    # A real minute has many sweeps, which find a process that has woken from a long sleep.
    monkeypatch.setattr(_procfs, "_SWEEP_SECONDS", 0)
    pids = set()

    def start(name, shell=()):
        (tmp_path / name).write_text(OBEDIENT)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        child = spawn([*shell, sys.executable, "-S", name], cwd=tmp_path, **pipes)
        child.stdout.readline()
        pids.add(child.pid)
        return child

    def ask(child, order):
        child.stdin.write(f"{order}\n".encode())
        child.stdout.readline()

    leaky, burst = start("leaky.py"), start("burst.py")
    shell = start("writer.py", ("sh", "-c", '"$@"; read _', "sh"))
    source = sources.live()
    samples = [source.sample()]
    for minute in range(12):
        job = start("job.py")
        ask(job, "burn(0.04)")
        if 2 <= minute < 7:
            ask(leaky, "leak(60)")
        if minute == 7:
            os.kill(leaky.pid, signal.SIGKILL)
            leaky.wait()
        if 4 <= minute < 6:
            ask(burst, "burn(0.5)")
        if 8 <= minute < 10:
            ask(shell, "write(150)")
        if minute == 10:  # its counters now pass to the shell
            ask(shell, "sys.exit(print(flush=True))")
        samples.append(source.sample())
        job.communicate()
    source.close()
    (tmp_path / "written").unlink()
    scripted.record(this_machine().land, slowed(samples, pids))

    assert main(["--digest", "--json", "--since", "2026-01-01"]) == 0
    found = json.loads(capsys.readouterr().out)
    told = {
        (each["kind"], each["label"].split()[0]): (
            (each["start"] - START) / 60,
            (each["end"] - START) / 60,
            pytest.approx(each["amount"], rel=0.05),
        )
        for each in found
    }
    # Filling pages takes CPU time too, which the slow clock may make a burst of.
    for program in ("leaky.py", "writer.py"):
        told.pop(("burst", program), None)
    assert told == {
        ("growth", "leaky.py"): (2, 7, 300 * MIB),
        ("burst", "burst.py"): (4, 6, SPEED),
        ("disk", "writer.py"): (8, 10, 300 * MIB),
    }
    assert next(each["text"] for each in found if each["kind"] == "growth").endswith("then ended.")
