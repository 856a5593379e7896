"""Made-up histories of any length, and the canyons that are fitted to them."""

import math
from collections import deque
from operator import attrgetter
from typing import NamedTuple

from chronicles import START, Scribe, sample
from workloads import GIB

from isotop._base.times import Span
from isotop._insight.selection import Selection
from isotop._insight.span_history import SpanHistory
from isotop._record.periods import MINUTE, SECOND
from isotop._record.usage import PlotCpu, PlotMemory
from isotop.model import Kind, Plot
from isotop.views._canyon.fitted import FittedCanyon
from isotop.views.canyon import Canyon

#: Each span's seconds, and those between its samples.
SPANS = {"5 seconds": (5, 0.25), "40 minutes": (2400, 60), "a month": (30 * 86400, 6 * 3600)}


class Phase(NamedTuple):
    """A plot that runs from one share of a span to another."""

    plot: Plot
    kind: Kind
    cores: float
    gib: float
    start: float = 0.0
    end: float = 1.0


def phase(name, cores, gib, start=0.0, end=1.0):
    return Phase(Plot("/session", name), Kind.SESSION, cores, gib, start, end)


BUILD = (
    phase("make", 0.02, 0.004),
    phase("cc1plus", 3.6, 1.4, 0, 0.6),
    phase("as", 0.3, 0.03, 0, 0.6),
    phase("ld", 1.0, 0.9, 0.6, 0.7),
    phase("pytest", 2.0, 0.5, 0.7, 1),
)


def recorded(phases, seconds, step, scribe=None, start=START):
    """The history of some phases. It goes on in `scribe`, if one is given."""
    scribe = scribe or Scribe(level=SECOND if step < 60 else MINUTE)
    count = round(seconds / step)
    for index in range(count):
        running = [it for it in phases if it.start <= (index + 0.5) / count < it.end]
        cpu = {it.plot: PlotCpu(it.kind, round(it.cores * step * 1e9)) for it in running}
        held = {it.plot: PlotMemory(it.kind, round(it.gib * GIB), 1) for it in running}
        scribe.note(start + (index + 1) * step, sample(step, cpu, held))
    scribe.save()
    return scribe.history


def with_heavy_work(workload, when):
    """Its busiest and largest plots do all their work in the "first" or the "last" fifth."""
    heavy = {max(workload.loads, key=attrgetter(measure)) for measure in ("cores", "gib")}
    brief, rest = ((0, 0.2), (0.2, 1)) if when == "first" else ((0.8, 1), (0, 0.8))
    return [
        Phase(*load[:2], load.cores / (end - start), load.gib, start, end)
        for load in workload.loads
        for start, end in [brief if load in heavy else rest]
    ]


def fitted(history, seed=0, span=None, match=(), keeps_lands=False):
    part = SpanHistory(history, span or Span(), Selection(match=match), math.inf)
    canyon = FittedCanyon(Canyon(seed=seed), part)
    deque(canyon.carving(keeps_lands), maxlen=0)
    return canyon
