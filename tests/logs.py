"""Logs as atop and pidstat write them, of a machine whose every amount is known."""

import math
import time
from typing import NamedTuple

from isotop._base.times import Span
from isotop._exchange.opening import open_sources
from isotop._insight.history import HistoryReader
from isotop._names.labels import label

#: 23:57 on 14 November 2023, UTC.
START = 1_700_006_220
MINUTES = 8


class Task(NamedTuple):
    pid: int
    name: str
    command: str
    #: Per cent of a core, and KiB.
    load: float
    size: int
    cgroup: str = ""
    parent: int = 1
    uid: int = 0


TASKS = (
    Task(42, "web app", "web app", 12.5, 81_920, "/system.slice/web.service"),
    Task(77, "python3", "/usr/bin/python3 -u /srv/train.py --key SECRET", 150, 2048, uid=1000),
    Task(9, "ksoftirqd/1", "", 5, 0, parent=2),
)


def atop(minutes=range(MINUTES + 1), tasks=TASKS, host="box", seconds=60):
    """The first sample is since boot. Each process has a thread that repeats its amounts."""
    lines = ["RESET"]
    for minute in minutes:
        wall, length = START + seconds * minute, 500_000 if minute == minutes[0] else seconds
        stamp = f"{host} {wall} {time.strftime('%Y/%m/%d %H:%M:%S', time.gmtime(wall))} {length}"
        lines.append(f"MEM {stamp} 4096 1000000 500000 100000 0 0 0")
        for kind in ("PRG", "PRC", "PRM", "PRD"):
            for task, whole in ((task, whole) for task in tasks for whole in "yn"):
                pid, ticks = task.pid, round(task.load * length)
                rest = {
                    "PRG": f"{task.uid} 0 {pid} 2 0 1699990000 ({task.command}) {task.parent} "
                    f"0 2 0 {task.uid} 0 0 0 0 0 0 {whole} 0 0 - - ({task.cgroup})",
                    "PRC": f"100 {ticks - ticks // 5} {ticks // 5} -5 120 0 0 1 0 {pid} {whole} "
                    "0 (do_poll) 0 -2 -2",
                    "PRM": f"4096 999999 {task.size} 8 0 0 0 0 8 8 132 0 {pid} {whole} 0 0 -3 -3",
                    "PRD": f"n y 1 {2 * length} 1 {4 * length} 0 {pid} n {whole}",
                }[kind]
                lines.append(f"{kind} {stamp} {pid} ({task.name}) S {rest}")
        lines.append("SEP")
    return "\n".join(lines) + "\n"


def pidstat(minutes=range(1, MINUTES + 1), clock="%T", day="%m/%d/%y", wide=True, tasks=TASKS):
    """With -l. `wide` is -h, and no `clock` is -H."""

    def at(minute):
        wall = START + 60 * minute
        return time.strftime(clock, time.localtime(wall)) if clock else str(wall)

    tables = {
        "%usr %system %guest %wait %CPU CPU": lambda t: f"{t.load - 2:.2f} 2.00 0.00 7.00 1.00 1",
        "minflt/s majflt/s VSZ RSS %MEM": lambda t: f"0.50 0.00 999999 {t.size} {t.size / 4e4:.2f}",
        "kB_rd/s kB_wr/s kB_ccwr/s iodelay": lambda t: "1.00 2.00 0.00 0",
    }
    begun = time.strftime(day, time.localtime(START + 60 * (minutes[0] - 1)))
    lines = [f"Linux 6.1.0-13-amd64 (box) \t{begun} \t_x86_64_\t(8 CPU)"]
    for minute in minutes:
        for names in [list(tables)] if wide else [[name] for name in tables]:
            first = "# Time" if wide else at(minute - 1)
            lines += ["", f"{first}   UID   PID   {'  '.join(names)}  Command"]
            for task in tasks(minute) if callable(tasks) else tasks:
                values = "  ".join(tables[name](task) for name in names)
                lines.append(
                    f"{at(minute)}  {task.uid}  {task.pid}  {values}  {task.command or task.name}"
                )
    if not wide:
        lines += ["", "Average:  UID  PID  %usr %system Command", "Average:  0  42  99 99  web app"]
    return "\n".join(lines) + "\n"


class Read:
    """What opening the sources gives."""

    def __init__(self, *sources, instance=None, span=None, script_names=True):
        self.opened = open_sources([*map(str, sources)], instance, span or Span(), script_names)
        self.remarks = self.opened.remarks
        self.history = HistoryReader(self.opened.recorder.chronicle)
        whole = self.history.excerpt(-math.inf, math.inf)
        self.totals = {label(total.plot): total for total in whole.plots}
        self.cpu = {name: total.cpu_ns / 1e9 for name, total in self.totals.items()}
        self.gaps = [(gap.start, gap.end) for gap in whole.gaps]
        self.extent = tuple(self.history.extent())

    def cpu_between(self, name, since, until):
        plots = self.history.excerpt(since, until).plots
        return sum(total.cpu_ns for total in plots if label(total.plot) == name) / 1e9
