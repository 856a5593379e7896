"""Four recorded hours in which a few things happen, for the tests of what shows them."""

from unittest import mock

from machines import EPOCH, GIB, Machine, plot_at

from isotop._record.recorder import Recorder
from isotop._session import Session
from isotop._storage import keyframes
from isotop._storage.land_store import LandStore
from isotop.model import Kind
from isotop.views.canyon import Canyon

MIB = 1 << 20
#: On a whole hour in UTC.
BEGAN = EPOCH // 3600 * 3600
MINUTES = 240
DATABASE, JOB = plot_at(70, 90, "postgres"), plot_at(60, 180, "backup-job")
LEAK, BURST, WRITER = plot_at(150, 50, "leaky"), plot_at(110, 130, "burst"), plot_at(40, 40, "dd")
#: The minutes in which each happens.
LEAKING, BURSTING, WRITING = range(100, 130), range(150, 155), range(180, 183)


def at(minute):
    """The middle of it."""
    return BEGAN + 60 * minute + 30


class Day(Machine):
    """A source too: `sample(elapsed)` goes on from the last of `snapshots()`."""

    def __init__(self):
        super().__init__()
        self.epoch = BEGAN
        self.start(DATABASE, 3, Kind.SYSTEM)
        self.start(JOB, 0.01, Kind.SYSTEM)
        self._written = 0

    def snapshots(self):
        yield self.sample()
        for minute in range(MINUTES):
            for plot, minutes in ((LEAK, LEAKING), (BURST, BURSTING), (WRITER, WRITING)):
                if minute == minutes.start:
                    self.start(plot, 0.02)
                elif minute == minutes.stop:
                    self.stop(plot)
            if minute in LEAKING:
                memory = (minute - LEAKING.start + 1) * 2 * GIB // len(LEAKING)
                self.processes[LEAK] = self.processes[LEAK]._replace(memory_bytes=memory)
            self._written += 600 * MIB * (minute in WRITING)
            bursting = {BURST: 0.8} if minute in BURSTING else {}
            self.run(60, {DATABASE: 1.0, JOB: 0.05, **bursting})
            yield self.sample()

    def sample(self, elapsed=None):
        if elapsed:
            self.run(60 * MINUTES + elapsed - self.uptime, {DATABASE: 1.0})
        readable = (DATABASE, WRITER)
        disk = {
            process.pid: (0, self._written * (plot == WRITER))
            for plot, process in self.processes.items()
            if plot in readable
        }
        return super().sample(disk=disk, memory_used=4 * GIB, cores=4)

    def close(self):
        pass


def recorded_day(sample_ms=1000):
    """A session that has been through it, and has kept a land for every five minutes."""
    day, canyon = Day(), Canyon()
    land_store = LandStore(canyon, recorder := Recorder(None))
    session = Session(day, {"canyon": canyon}, "canyon", sample_ms, recorder, land_store)
    with mock.patch.object(keyframes, "_SOONEST_SECONDS", 400):
        session.replay(list(day.snapshots()))
    return session
