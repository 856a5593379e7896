"""A machine whose every counter is known, and sessions that record it."""

from isotop import views
from isotop._session import Session
from isotop._storage.autosave import Keeper
from isotop.model import Kind, Plot, Process, Snapshot

BUSY = Plot("/user.slice", "busy")
LARGE = Plot("/system.slice/large.service", "large")
CORES = 0.5


class Machine:
    """One process uses CORES of CPU, and another holds 2 GiB. `start` is the uptime at 0."""

    def __init__(self, start=0.0):
        self.start = start
        self.now = start
        self.samples = 0

    def sample(self, elapsed=0.0):
        self.now = self.start + elapsed
        self.samples += 1
        processes = (
            Process(10, BUSY, Kind.SESSION, round(self.now * CORES * 1e9), 64 << 20),
            Process(11, LARGE, Kind.SYSTEM, 0, 2 << 30),
        )
        return Snapshot(100 + self.now, 1.8e9 + self.now, processes, boot="b", cores=2)

    def close(self):
        pass


def open_scripted(file, start=0.0, purpose="a test", interval=300.0, rate=1.0, reset=False):
    keeper = Keeper(file, purpose, interval)
    if reset:
        keeper.reset()
    machine, canyon = Machine(start), views.create("canyon", rate=rate)
    keeper.adopt(canyon)
    canyon.record(machine.sample())
    keeper.settle()
    return Session(machine, {"canyon": canyon}, "canyon", keeper=keeper)


def run(session, start, end):
    for second in range(start + 1, end + 1):
        session.advance(second)


def cpu_seconds(totals):
    return sum(row.cpu_ns for row in totals.plots) / 1e9
