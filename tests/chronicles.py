"""Made-up history, for the tests of the chronicle and of what reads it."""

import math
import time
from datetime import datetime

import numpy as np
import pytest

from isotop._record.usage import Rain, Tenancy, Usage
from isotop.model import Kind, Plot
from isotop.views._canyon.landscape import Landscape

#: 2026-06-01 00:00 UTC, a Monday.
START = 1_780_272_000.0
SECOND = 1_000_000_000
EVER = (-math.inf, math.inf)


def plot(name):
    return Plot("/test.slice", name)


def usage(seconds, kind=Kind.SESSION, memory=1 << 20, **cpu_ns):
    return Usage(
        seconds,
        {plot(name): Rain(kind, ns) for name, ns in cpu_ns.items()},
        {plot(name): Tenancy(kind, memory, 1) for name in cpu_ns},
    )


def save(chronicle):
    state = chronicle.dump()
    chronicle.commit(state)
    return state


def cpu_by_name(chronicle, since=-math.inf, until=math.inf):
    return {total.plot.name: total.cpu_ns for total in chronicle.excerpt(since, until).plots}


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
