"""A made-up Linux that keeps a procfs and a cgroup tree as ordinary files, by the kernel's rules.

It also keeps the truth of what each unit used, for the meter to be checked against.
"""

import os
import shutil
from collections import Counter
from dataclasses import dataclass, field

from procfs import MIB, TICKS, FakeProcfs

from isotop._record.meter import Meter
from isotop.sources import live

CORES = 8
WRITEBACK_SECONDS = 30


@dataclass(eq=False)
class Task:
    pid: int
    name: str
    unit: str
    parent: "Task | None"
    started: float
    readable: bool
    memory: int
    cpu: float = 0.0
    children: float = 0.0
    written: int = 0
    cancelled: int = 0


@dataclass
class Group:
    has_io: bool
    limit: object = "max"
    counts: Counter = field(default_factory=Counter)


class Linux:
    """`root` says whether isotop may read every process. Units under user.slice have no io.stat."""

    def __init__(self, folder, root=False, memory=1024 * MIB, cgroups=True):
        self.proc, self.mount = FakeProcfs(folder / "proc"), folder / "sys/fs/cgroup"
        self.root, self.memory, self.uptime = root, memory, 100.0
        self.groups, self.tasks, self.dirty, self._texts = {}, [], [], {}
        self.busy = self.stalled = self.kills = self._pid = 0
        self.mount.mkdir(parents=True)
        if cgroups:
            (self.mount / "cgroup.controllers").touch()
        (self.proc.root / "pressure").mkdir()
        (self.proc.root / "sys/kernel/random").mkdir(parents=True)
        (self.proc.root / "sys/kernel/random/boot_id").write_text("first\n")
        self.used, self.stored = Counter(), Counter()
        self.cpu, self.written, self.told, self.gaps = Counter(), Counter(), [], []
        self.unexplained, self.source, self.meter = 0.0, None, Meter(1.0)
        self.init = self.start("systemd", "/init.scope")
        self.make("/system.slice")

    def make(self, path, limit="max"):
        if path and path not in self.groups:
            self.make(path.rpartition("/")[0])
            self.groups[path] = Group(not path.startswith("/user.slice/"), limit)
            (self.mount / path[1:]).mkdir()

    def remove(self, path):
        del self.groups[path]
        above = path.rpartition("/")[0]  # is charged with its later writeback
        self.dirty = [(due, above if unit == path else unit, n) for due, unit, n in self.dirty]
        shutil.rmtree(self.mount / path[1:])
        self._texts = {file: text for file, text in self._texts.items() if file.exists()}

    def start(self, name, unit=None, parent=None, mine=False, memory=MIB):
        self._pid += 1
        unit, parent = unit or parent.unit, parent or (self.tasks[0] if self.tasks else None)
        self.make(unit)
        self.tasks.append(
            Task(self._pid, name, unit, parent, self.uptime, mine or self.root, memory)
        )
        return self.tasks[-1]

    def work(self, task, cpu=0.0, written=0, sync=True):
        task.cpu, task.written, self.busy = task.cpu + cpu, task.written + written, self.busy + cpu
        self.used[task.unit] += cpu
        self._count(task.unit, "cpu", cpu)
        self.dirty.append((self.uptime + WRITEBACK_SECONDS * (not sync), task.unit, written))
        self._write_back()

    def delete_unwritten(self, task):
        task.cancelled += sum(amount for _, unit, amount in self.dirty if unit == task.unit)
        self.dirty = [each for each in self.dirty if each[1] != task.unit]

    def end(self, task):
        """As systemd does, it removes a unit that is left empty."""
        self.tasks.remove(task)
        for child in (each for each in self.tasks if each.parent is task):
            child.parent = self.init
        task.parent.children += task.cpu + task.children
        task.parent.written += task.written
        task.parent.cancelled += task.cancelled
        shutil.rmtree(self.proc.root / str(task.pid), ignore_errors=True)
        if all(each.unit != task.unit for each in self.tasks):
            self._write_groups()
            self.remove(task.unit)

    def kill(self, task):
        self.kills += 1
        self._count(task.unit, "kills", 1)
        self.end(task)

    def kill_as_oomd_does(self, unit):
        os.setxattr(self.mount / unit[1:], "user.oomd_ooms", b"1")
        for task in [each for each in self.tasks if each.unit == unit][::-1]:
            self.end(task)

    def snapshot(self, seconds=1):
        self.uptime += seconds
        self._write_back()
        self._write_groups()
        self._write_procfs()
        self.source = self.source or live(self.proc.root)
        return self.source.sample()

    def sample(self, times=1, seconds=1):
        for _ in range(times):
            self.usage = usage = self.meter.measure(self.snapshot(seconds))
            self.cpu.update({plot: it.cpu_ns / 1e9 for plot, it in usage.cpu.items()})
            self.written.update({plot: it.written_bytes for plot, it in usage.disk.items()})
            self.written.subtract(usage.cancelled)
            self.unexplained += usage.unexplained_ns / 1e9
            self.told += usage.kills
            self.gaps += usage.gaps

    def _count(self, path, what, amount):
        while path:
            if path in self.groups:
                self.groups[path].counts[what] += amount
            path = path.rpartition("/")[0]

    def _write_back(self):
        for due, unit, amount in self.dirty:
            if due <= self.uptime:
                self._count(unit, "written", amount)
                self.stored[unit] += amount
        self.dirty = [each for each in self.dirty if each[0] > self.uptime]

    def _put(self, file, text):
        if self._texts.get(file) != text:
            with os.fdopen(
                os.open(file, os.O_WRONLY | os.O_CREAT), "w"
            ) as out:  # truncating to 0 is slow
                out.write(text)
                out.truncate()
            self._texts[file] = text

    def _write_groups(self):
        for path, group in self.groups.items():
            folder, counts = self.mount / path[1:], group.counts
            self._put(folder / "cpu.stat", f"usage_usec {round(counts['cpu'] * 1e6)}\n")
            self._put(
                folder / "memory.events", f"max {counts['max']}\noom_kill {counts['kills']}\n"
            )
            self._put(folder / "memory.max", f"{group.limit}\n")
            members = (f"{each.pid}\n" for each in self.tasks if each.unit == path)
            self._put(folder / "cgroup.procs", "".join(members))
            if group.has_io:
                self._put(folder / "io.stat", f"8:0 rbytes=0 wbytes={counts['written']} rios=0\n")

    def _write_procfs(self):
        root = self.proc.root
        self.proc.at(self.uptime)
        for task in self.tasks:
            if self._texts.get(root / str(task.pid)) == (state := repr(task)):
                continue
            self._texts[root / str(task.pid)] = state
            self.proc.put(
                task.pid, task.name, cgroup=f"0::{task.unit}", cpu=task.cpu, memory=task.memory,
                parent=task.parent.pid if task.parent else 0, children=task.children,
                started=task.started,
            )  # fmt: skip
            if task.readable:
                io = f"read_bytes: 0\nwrite_bytes: {task.written}\n"
                (root / f"{task.pid}/io").write_text(
                    f"{io}cancelled_write_bytes: {task.cancelled}\n"
                )
        cores = "".join(f"cpu{core} 0\n" for core in range(CORES))
        self._put(root / "stat", f"cpu {round(self.busy * TICKS)} 0 0 0 0 0 0 0 0 0\n{cores}")
        self._put(root / "vmstat", f"oom_kill {self.kills}\n")
        self._put(root / "pressure/memory", f"some avg10=0.00 total={round(self.stalled * 1e6)}\n")
        free = max(self.memory - sum(task.memory for task in self.tasks), MIB)
        self._put(root / "meminfo", f"MemTotal: {self.memory >> 10}\nMemAvailable: {free >> 10}\n")


def by_name(amounts):
    """Without the zeros."""
    named = Counter()
    for plot, amount in amounts.items():
        named[plot.name] += amount
    return {name: round(amount, 2) for name, amount in named.items() if round(amount, 2)}
