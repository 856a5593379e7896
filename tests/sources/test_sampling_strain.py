"""Stalls, waits, swap and the network, from a procfs to a report."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from procfs import MIB, FakeProcfs, Watcher

from isotop._commands import report_forms
from isotop._insight.history import HistoryReader
from isotop._insight.report import of_canyon
from isotop._insight.selection import Selection
from isotop._record.recorder import Recorder
from isotop.sources import live

#: Its threads share one core, and stop at a line of input. Hashing lets go of the lock.
CROWD = """
import hashlib, os, sys, threading
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
stop, never = threading.Event(), threading.Event()
def work():
    while not stop.is_set():
        hashlib.sha256(bytes(1 << 20))
    never.wait()
input()
for _ in range(6):
    threading.Thread(target=work, daemon=True).start()
input(); stop.set(); print(flush=True); input()
"""


class Machine(FakeProcfs):
    def __init__(self, root):
        super().__init__(root)
        self.uptime, self.recorder, self.watcher = 100, Recorder(None), Watcher(live(root))

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def counters(self, stalled, swap_mib, **interfaces):
        for name, seconds in zip(("cpu", "memory", "io"), stalled, strict=True):
            self.write(f"pressure/{name}", f"some avg10=0.00 total={seconds}000000\nfull total=7\n")
        self.write("meminfo", f"SwapTotal: 999999 kB\nSwapFree: {999999 - 1024 * swap_mib} kB\n")
        lines = (f"{name:>6}: {n} 1 0 0 0 0 0 0 {2 * n} 1 0\n" for name, n in interfaces.items())
        self.write("net/dev", "Inter-|\n face |bytes\n" + "".join(lines))

    def sample(self):
        self.uptime += 10
        self.at(self.uptime)
        self.watcher.sample()
        self.recorder.note(self.watcher.usage)

    def report(self, form=report_forms.as_json, sort="cpu"):
        return form(of_canyon(HistoryReader(self.recorder.chronicle)), Selection(sort))

    def told(self, field):
        return {row["name"]: row[field] for row in json.loads(self.report())["plots"]}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "proc")


def test_what_the_kernel_does_not_tell_is_unknown(machine):
    machine.sample()
    machine.sample()
    assert machine.told("wait_seconds") == machine.told("swap_bytes") == {"init": None}
    whole = json.loads(machine.report())["machine"]
    assert [name for name, amount in whole.items() if amount is not None] == ["cores"]
    assert "Stalled" not in machine.report(report_forms.as_table)


def test_strain_is_reported_in_every_form(machine):
    machine.put(2, "db")
    machine.write("2/schedstat", "1 70000000000 1")
    machine.counters((50, 60, 70), 0, eth0=1000, lo=0, veth1=0, eth1=900)
    machine.sample()
    machine.write("2/schedstat", "1 72500000000 2")
    machine.write("2/status", "Name: db\nVmSwap:  40960 kB\n")
    machine.put(3, "job", started=115)
    machine.write("3/schedstat", "1 4000000000 1")
    machine.counters((58, 62, 70), 50, eth0=1300, lo=5000, veth1=300, eth1=10, eth2=777)
    machine.sample()
    assert machine.told("wait_seconds") == {"init": 0, "db": 2.5, "job": 4}
    assert machine.told("launches") == {"init": 0, "db": 0, "job": 1}
    assert machine.told("swap_bytes") == {"init": 0, "db": 40 * MIB, "job": 0}
    assert list(json.loads(machine.report())["machine"].values())[1:] == [
        *(8, 2, 0, 50 * MIB, 300, 600)
    ]
    header, first, *_ = machine.report(report_forms.as_csv, "swap").splitlines()
    cells = dict(zip(header.split(","), first.split(","), strict=True))
    assert (cells["name"], cells["wait_seconds"], cells["swap_bytes"]) == ("db", "2.5", "41943040")
    table = machine.report(report_forms.as_table, "wait").splitlines()
    assert [line.split()[0] for line in table[3:5]] == ["job", "db"]
    assert "8.0 s for CPU, 2.0 s for memory, 0.0 s for disk." in table[7]


def test_a_launch_is_a_birth_or_an_exec(machine):
    machine.put(2, "wrapper")
    machine.sample()
    machine.put(2, "job")
    for pid in (3, 4):
        machine.put(pid, "job", started=machine.uptime + 1)
        machine.sample()
    assert machine.told("launches") == {"init": 0, "wrapper": 0, "job": 3}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells waits")
@pytest.mark.parametrize("sampler", ["auto", "psutil"])
def test_a_jobs_wait_is_that_of_all_its_threads(tmp_path, sampler):
    (tmp_path / "crowd.py").write_text(CROWD)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}

    def by_threads():
        files = Path(f"/proc/{job.pid}/task").glob("*/schedstat")
        return sum(int(file.read_text().split()[1]) for file in files) / 1e6

    def sampled(seconds):
        total = 0
        for _ in range(round(seconds / 0.5)):
            time.sleep(0.5)
            plot = watcher.sample()[job.pid].plot
            total += watcher.usage.plot_amounts["wait_ms"].get(plot, 0)
        return total

    with subprocess.Popen([sys.executable, tmp_path / "crowd.py"], **pipes) as job:
        while len(os.sched_getaffinity(job.pid)) > 1:
            time.sleep(0.05)
        watcher = Watcher(live(sampler=sampler))
        watcher.sample()
        before = by_threads()
        job.stdin.write(b"\n")
        measured = sampled(1.5)
        job.stdin.write(b"\n")
        job.stdout.readline()
        measured += sampled(1.5)
        counted = by_threads() - before
        job.stdin.write(b"\n")
    assert counted > 2000
    assert measured == pytest.approx(counted, rel=0.1)
