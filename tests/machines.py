"""A scripted machine, whose true CPU time the tests know."""

from itertools import count

import numpy as np

from isotop.model import Kind, Plot, Process, Snapshot

GIB = 1 << 30
EPOCH = 1_700_000_000.0


def plot_at(x, y, name="plot"):
    """A plot whose centre is within two cells of (x, y)."""
    plots = (Plot(f"/test/{number}", name) for number in count())
    return next(plot for plot in plots if abs(plot.cell[0] - x) + abs(plot.cell[1] - y) <= 2)


class Machine:
    def __init__(self):
        self.uptime = self.slept = 0.0
        self.epoch = EPOCH
        self.boot = "first"
        self.processes = {}
        self._pids = count(100)

    def start(self, plot, gib=0.0, kind=Kind.SESSION):
        self.processes[plot] = Process(next(self._pids), plot, kind, 0, int(gib * GIB), self.uptime)
        return plot

    def stop(self, plot):
        del self.processes[plot]

    def run(self, seconds, cores=None):
        """Let time pass while each plot in `cores` burns that many, then sample."""
        self.uptime += seconds
        for plot, load in (cores or {}).items():
            process = self.processes[plot]
            burned = process.cpu_ns + round(load * seconds * 1e9)
            self.processes[plot] = process._replace(cpu_ns=burned)
        return self.sample()

    def hours(self, hours, cores=None):
        """Samples ten minutes apart, to replay."""
        return [self.sample(), *(self.run(600, cores) for _ in range(round(hours * 6)))]

    def sample(self, **facts):
        processes = tuple(self.processes.values())
        facts.setdefault("memory_total", 16 * GIB)
        wall = self.epoch + self.uptime
        return Snapshot(self.uptime, wall, processes, self.slept, self.boot, **facts)


def watch(canyons, machine, seconds, cores=None):
    """Sample once a second and tick ten times, as a session does."""
    for _ in range(seconds):
        snapshot = machine.run(1, cores)
        for canyon in canyons:
            canyon.record(snapshot)
            for _ in range(10):
                canyon.step()


def cpu_ns(canyon):
    return {row.plot: row.cpu_ns for row in canyon.totals().plots}


def assert_same_state(one, other):
    assert one.facts == other.facts
    assert one.arrays.keys() == other.arrays.keys()
    for name, grid in one.arrays.items():
        np.testing.assert_array_equal(grid, other.arrays[name], name)
