"""A kept land with the plots of its time, so that it can be asked about like today's."""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isotop._geology.canyon.terrain import Terrain
from isotop._insight.past_usage import PastUsage
from isotop.model import Plot
from isotop.views._canyon.fit import Fit
from isotop.views._canyon.landscape import Landscape
from isotop.views._canyon.mesas import Mesas
from isotop.views._canyon.plots import PlotBook
from isotop.views._canyon.territory import Territories


class PastLand(NamedTuple):
    terrain: Terrain
    #: It holds the CPU time of the hours before, whose marks that land still showed.
    book: PlotBook
    mesas: Mesas
    #: Each plot's load in the period that holds the time. None in the present.
    cores: dict[Plot, float] | None
    territories: Territories


def past_land(used: PastUsage, landscape: Landscape, today: Terrain, fit: Fit | None) -> PastLand:
    """A kept land has no base of its own. Today's stands in, as a base changes only over days."""
    usage, cores, memory_total = used
    book = PlotBook(fit=fit)
    book.enter(usage, 0)

    terrain = copy.copy(today)
    terrain.height, terrain.lift, terrain.water = landscape.height, landscape.lift, landscape.water
    terrain.discharge, terrain.receivers = landscape.discharge, landscape.receivers
    terrain.loose = landscape.sediment.sum(axis=2)
    terrain.mix = landscape.sediment / np.maximum(terrain.loose, 1e-12)[..., None]
    terrain.books = replace(
        today.books,
        model_ms=0,
        recent_rain=sum(each.cpu_ns for each in usage.cpu.values()) / 1e9,
        recent_seconds=usage.seconds,
    )
    return PastLand(terrain, book, Mesas(terrain, book, memory_total), cores, Territories())
