"""How a new land learns its machine: where the load lies, and what a day of it would carve."""

import math
from collections.abc import Mapping

from isotop._geology.canyon.tectonics import TAU_SECONDS
from isotop._geology.canyon.terrain import Terrain
from isotop._record.usage import Estimate, Moment, PlotCpu, Usage
from isotop.model import Plot
from isotop.views._canyon.history import keyframes
from isotop.views._canyon.landscape import landscape_of
from isotop.views._canyon.mesas import GIB, Mesas
from isotop.views._canyon.plots import PlotBook

_STRIDES, _STRIDES_A_KEYFRAME = 36, 2
_TRACERS = 900
#: Beside what is then measured, a guess that carves nothing counts as this many seconds.
_HINT_SECONDS = 600.0
#: At a fast rate, this much model time may pass before the second sample.
_NEW_SECONDS = 1200.0
_NEVER = Moment.at(0.0)


def survey(
    terrain: Terrain, book: PlotBook, rain: Mapping[Plot, PlotCpu], seconds: float, worth: float
) -> None:
    """Note rain, and the memory that is held for `seconds`, once the book has entered them."""
    note, entries = terrain.survey.note, book.entries
    for plot in rain.keys() & entries.keys():
        note(entries[plot].account.cell, cpu_seconds=rain[plot].cpu_ns / 1e9 * worth)
    for entry in book.live:
        note(entry.account.cell, gib_seconds=entry.memory_bytes / GIB * seconds * worth)
    terrain.survey.trim()


def is_unsited(terrain: Terrain) -> bool:
    """Whether land knows of no CPU time yet, and is so new that its base may change at once."""
    return not terrain.survey.cpu_seconds and terrain.age_seconds < _NEW_SECONDS


def recall(terrain: Terrain, book: PlotBook) -> None:
    """Survey land that was saved without a survey, from what its book remembers."""
    now_ms = terrain.books.model_ms
    rain = {
        plot: PlotCpu(row.kind, int(row.recent_rain(now_ms))) for plot, row in book.entries.items()
    }
    survey(terrain, book, rain, min(now_ms / 1000, TAU_SECONDS), 1.0)


def lay_out(terrain: Terrain, estimate: Estimate) -> None:
    """Give bare land the base that suits an estimate."""
    book = PlotBook()
    book.enter(_share_of(estimate, 1), 0)
    survey(terrain, book, estimate.cpu, estimate.seconds, _HINT_SECONDS / estimate.seconds)
    terrain.lay_out()


def carve(terrain: Terrain, book: PlotBook, estimate: Estimate, memory_total: int) -> list[bytes]:
    """Shape bare land as the estimate would have. `book` learns whose it is, and no amounts.

    Returns keyframes of the land on its way.
    """
    lay_out(terrain, estimate)
    imagined, stride = PlotBook(), _share_of(estimate, _STRIDES)
    imagined.set_rates(book.rate_of)
    # Memory holds still, so one set of mesas serves every stride.
    mesas = Mesas(terrain, imagined, memory_total)
    growth = []
    for turn in range(_STRIDES):
        if turn % _STRIDES_A_KEYFRAME == 0:
            growth.append(keyframes.pack(landscape_of(terrain), (), squeeze=False))
        imagined.enter(stride, terrain.books.model_ms)
        survey(terrain, imagined, stride.cpu, stride.seconds, 1.0)
        if shower := imagined.ledger.flush(_TRACERS, turn):
            terrain.rain(shower, 1.0, stride.seconds)
        terrain.advance(round(stride.seconds * 1000), mesas.target, mesas.own_rates)
    book.inherit(imagined, terrain.books.model_ms)
    terrain.books.estimated_seconds, terrain.books.model_ms = estimate.seconds, 0
    return growth


def estimated_share(terrain: Terrain) -> float:
    """How much of the land's relief is still left from its estimate."""
    books = terrain.books
    return math.exp(-books.model_ms / 1000 / TAU_SECONDS) if books.estimated_seconds else 0.0


def _share_of(estimate: Estimate, parts: int) -> Usage:
    rain = {plot: PlotCpu(kind, ns // parts) for plot, (kind, ns, _) in estimate.cpu.items()}
    return Usage(_NEVER, _NEVER, estimate.seconds / parts, rain, estimate.live_plots)
