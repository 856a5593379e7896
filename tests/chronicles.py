"""Made-up history, for the tests of the chronicle and of what reads it."""

import math
import time
from datetime import datetime

import numpy as np
import pytest

from isotop._insight.history import HistoryReader
from isotop._record.chronicle.store import Chronicle
from isotop._record.location import Files
from isotop._record.recorder import Recorder
from isotop._record.usage import Moment, PlotCpu, PlotMemory, Usage
from isotop._record.write_buffer import Keyframe
from isotop.model import Kind, Plot
from isotop.views._canyon.landscape import Landscape

#: 2026-06-01 00:00 UTC, a Monday.
START = 1_780_272_000.0
SECOND = 1_000_000_000
EVER = (-math.inf, math.inf)


def plot(name):
    return Plot("/test.slice", name)


def sample(seconds, rain, live_plots, **more):
    """A Scribe gives it its time."""
    return Usage(None, None, seconds, rain, live_plots, **more)


def usage(seconds, kind=Kind.SESSION, memory=1 << 20, **cpu_ns):
    return sample(
        seconds,
        {plot(name): PlotCpu(kind, ns) for name, ns in cpu_ns.items()},
        {plot(name): PlotMemory(kind, memory, 1) for name in cpu_ns},
    )


class Scribe:
    """Records samples at whatever times it is told, beside a land file or else in memory."""

    def __init__(self, land=None, **options):
        self.recorder = Recorder(land and Files(land), "a test", **options)
        self.chronicle = self.recorder.chronicle
        self.history = HistoryReader(self.chronicle)
        self._gaps = ()
        self._age = 0

    def note(self, wall, sample):
        start = self.recorder.last or Moment("", 0.0, 0.0, wall - sample.seconds)
        end = Moment("", start.uptime + sample.seconds, 0.0, wall)
        gaps, self._gaps = self._gaps, ()
        self._age += sample.seconds
        return self.recorder.note(sample._replace(start=start, end=end, gaps=gaps))

    def note_gap(self, gap):
        """It comes with the next sample."""
        self._gaps += (gap,)

    def keep(self, wall, land):
        self.chronicle.buffer.keep(Keyframe(wall, land, self._age))

    def save(self):
        self.recorder.commit()

    def close(self):
        self.recorder.close()

    def die(self):
        """As if killed: the lock goes, and nothing more is written."""
        self.recorder._lock.release()


def reader(land):
    return HistoryReader(Chronicle(Files(land)))


def cpu_by_name(history, since=-math.inf, until=math.inf):
    return {total.plot.name: total.cpu_ns for total in history.excerpt(since, until).plots}


def level_land(height):
    zeros = np.zeros((256, 256), np.float32)
    cells = np.arange(256 * 256, dtype=np.int32).reshape(256, 256)
    sediment = np.zeros((256, 256, 4), np.float32)
    return Landscape(zeros + height, zeros, sediment, zeros, zeros, cells)


def unix(iso):
    return datetime.fromisoformat(iso).timestamp()


@pytest.fixture
def zone():
    """Sets the local time zone, here and in children. It starts as UTC."""
    with pytest.MonkeyPatch.context() as patch:

        def choose(rule):
            patch.setenv("TZ", rule)
            time.tzset()

        choose("UTC0")
        yield choose
    time.tzset()


#: As POSIX rules, which need no zone database.
BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"
INDIA = "IST-5:30"
