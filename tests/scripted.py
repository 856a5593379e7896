"""A machine whose every counter is known, and sessions that record it."""

from chronicles import reader

from isotop import views
from isotop._commands import beginning
from isotop._insight.report import of_canyon
from isotop._record.location import Files
from isotop._record.meter import Meter
from isotop._record.recorder import Recorder
from isotop._session import Session
from isotop._storage.land_store import LandStore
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
    """In the order in which the command does it."""
    recorder, meter = Recorder(Files(file), purpose, interval), Meter(1)
    recorder.chronicle.buffer.rate = rate
    if reset:
        beginning.reset(recorder, lambda: None)
    machine, canyon = Machine(start), views.create("canyon", rate=rate)
    recorder.note(meter.measure(machine.sample()))
    land_store = LandStore(canyon, recorder)
    session = Session(
        machine, {"canyon": canyon}, "canyon", 1000, recorder, land_store, meter=meter
    )
    land_store.tick(0, record_changed=True)
    recorder.tick(0)
    return session


def record(file, snapshots, close=True):
    """As `isotop --record` does, with no land."""
    recorder, meter = Recorder(Files(file), "a test"), Meter()
    for snapshot in snapshots:
        recorder.note(meter.measure(snapshot))
        recorder.tick(snapshot.uptime)
    if close:
        recorder.close()
    return recorder


def caught_up(file, purpose=None, only=None, **options):
    """The canyon as a new run finds it, and its session."""
    canyon, recorder = views.create("canyon", **options), Recorder(Files(file), purpose)
    land_store = LandStore(canyon, recorder, only=only)
    session = Session(None, {"canyon": canyon}, "canyon", 1000, recorder, land_store)
    land_store.load()
    return canyon, session


def saved_totals(file):
    """What a plain --report prints."""
    return of_canyon(reader(file)).totals


def run(session, start, end):
    for second in range(start + 1, end + 1):
        session.advance(second)


def cpu_seconds(totals):
    return sum(row.cpu_ns for row in totals.plots) / 1e9
