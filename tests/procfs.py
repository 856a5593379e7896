"""A procfs made of ordinary files, and real process trees to watch."""

import os
import shutil
import time
from collections import Counter
from dataclasses import replace

from helpers import PATIENCE

from isotop._record.meter import Meter
from isotop.sources import live

TICKS = os.sysconf("SC_CLK_TCK")
PAGE = os.sysconf("SC_PAGE_SIZE")
MIB = 1 << 20
KERNEL_THREAD = 0x200000
EXITING = 0x4
FORKED = 0x40


class FakeProcfs:
    def __init__(self, root):
        self.root = root
        root.mkdir()
        self.at(100)
        self.put(1, "init", cgroup="0::/init.scope", parent=0)

    def at(self, uptime):
        (self.root / "uptime").write_text(f"{uptime:.2f} 0.00\n")

    def put(
        self, pid, name, *, cgroup="0::/", uid=0, parent=1, cpu=0.0, children=0.0, started=1.0,
        memory=MIB, shared=0, state="S", flags=0, cmdline=b"", faults=0, tables=0,
    ):  # fmt: skip
        """Times are in seconds and sizes in bytes."""
        directory = self.root / str(pid)
        directory.mkdir(exist_ok=True)
        fields = [state, parent, 0, 0, 0, -1, flags, faults, 0, 0, 0, round(cpu * TICKS), 0]
        fields += [round(children * TICKS), 0, 20, 0, 1, 0, round(started * TICKS)]
        fields += [memory, memory // PAGE] + [0] * 28
        name = name if isinstance(name, bytes) else name.encode()
        rest = " ".join(map(str, fields)).encode()
        (directory / "stat").write_bytes(b"%d (%s) %s\n" % (pid, name, rest))
        (directory / "statm").write_text(f"0 {memory // PAGE} {shared // PAGE} 0 0 0 0\n")
        status = f"Name:\tx\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\nVmPTE:\t{tables >> 10} kB\n"
        (directory / "status").write_text(status + "Threads:\t1\n")
        (directory / "cgroup").write_text(cgroup + "\n")
        (directory / "cmdline").write_bytes(cmdline)

    def remove(self, pid):
        shutil.rmtree(self.root / str(pid))


class Watcher:
    """Meters a source, and adds up its rain in seconds by name."""

    def __init__(self, source=None):
        self.source = source or live()
        self.meter = Meter()
        self.rain = Counter()
        self.estimated = Counter()

    def select(self, snapshot):
        return snapshot

    def sample(self):
        self.snapshot = self.select(self.source.sample())
        self.usage = self.meter.measure(self.snapshot)
        for plot, rain in self.usage.cpu.items():
            self.rain[plot.name] += rain.cpu_ns / 1e9
            self.estimated[plot.name] += rain.estimated_ns / 1e9
        return {process.pid: process for process in self.snapshot.processes}

    def memory(self, name):
        return sum(t.memory_bytes for plot, t in self.usage.live_plots.items() if plot.name == name)


class TreeWatcher(Watcher):
    """Sees only one process and its descendants, whatever else the machine is doing."""

    def __init__(self, root, source=None):
        super().__init__(source)
        self.family = {root}

    def select(self, snapshot):
        for process in sorted(snapshot.processes, key=lambda process: process.started):
            if process.parent in self.family:
                self.family.add(process.pid)
        self.family &= {process.pid for process in snapshot.processes}
        return replace(
            snapshot,
            processes=tuple(p for p in snapshot.processes if p.pid in self.family),
            cgroups={},
        )

    def sample_until(self, done, interval):
        deadline = time.monotonic() + PATIENCE
        while not done():
            assert time.monotonic() < deadline
            time.sleep(interval)
            self.sample()
        self.sample()
