"""How a span is stretched or squeezed to make a canyon: its scales, and its strides."""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from isotop._base.times import Span
from isotop._geology.canyon.fitted import CORES, SECONDS
from isotop._geology.canyon.survey import Survey
from isotop._insight.hues import Hues, hues_for
from isotop._insight.span_history import Piece, SpanHistory, usage_of
from isotop._record import measures
from isotop._record.measures import CPU, ESTIMATED, MEMORY, Rows
from isotop._record.usage import Usage
from isotop.model import Plot

_GIB = 1 << 30
#: Less than this is not made up for, so a command that did nothing leaves nearly bare land.
_LEAST_CPU_SECONDS, _LEAST_GIB = 0.25, 1 / 32
#: A run that is still going is carved as if this much more were to come, so that it deepens.
_EXPECTED_CPU_SECONDS = 20.0
#: The largest peak counts as this many GiB: the first for _LEAST_GIB, the second from 16 GiB.
_LOWEST_SUMMIT, _HIGHEST_SUMMIT = 2.6, 4.0
#: The largest few mesas count as no more than this many GiB together, to leave room for gorges.
_FEW, _ROOM_GIB = 12, 10.0
#: A plot with this share of the CPU time rains for all of SECONDS, however brief its work was.
_LEADING_SHARE = 0.15
#: There are this many strides to SECONDS of model time, within these limits.
_STRIDES, _FEWEST_STRIDES, _MOST_STRIDES = 18, 30, 48
#: The share of the strides that is spread evenly over real time, for memory to be seen growing.
_EVEN_SHARE = 0.25


class Fit(NamedTuple):
    """What lands must share to be compared."""

    #: Chooses the base land.
    survey: Survey
    #: The rain of a real CPU-second, and the GiB that a real one counts as.
    rain_scale: float
    memory_scale: float
    hues: Hues


class Stride(NamedTuple):
    #: Real amounts, with each plot's peak memory so far.
    usage: Usage
    #: Whether it ends with a period. Within one, the amounts so far are only shared out.
    exact: bool


def fit_for(spans: Sequence[SpanHistory], is_whole: bool = True) -> Fit:
    rows: Rows = {}
    for span in spans:
        measures.add(rows, span.rows.items())
    survey = Survey()
    for plot, row in rows.items():
        survey.note(plot.cell, row[CPU] / 1e9, row[MEMORY] / _GIB)
    peaks = heapq.nlargest(_FEW, (row[MEMORY] / _GIB for row in rows.values()))
    largest = max([*peaks, _LEAST_GIB])
    bulk = min(math.log(largest / _LEAST_GIB) / math.log(16 / _LEAST_GIB), 1.0)
    summit = _LOWEST_SUMMIT + (_HIGHEST_SUMMIT - _LOWEST_SUMMIT) * bulk
    busiest = max(span.cpu_ns for span in spans) / 1e9
    return Fit(
        survey,
        CORES
        * SECONDS
        / (max(busiest, _LEAST_CPU_SECONDS) + _EXPECTED_CPU_SECONDS * (not is_whole)),
        min(summit / largest, _ROOM_GIB / max(sum(peaks), _LEAST_GIB)),
        hues_for(measures.plot_totals(rows), spans[0].selection.naming),
    )


class Pace:
    """How much model time a part of a span takes.

    A river cuts by the square root of its flow, so a burst would cut less than steady work. Time
    is therefore slowed until no leading plot rains faster than it would if its work were steady.
    """

    def __init__(self, whole: Rows) -> None:
        self._all_ns = max(sum(row[CPU] for row in whole.values()), 1)
        self._own_ns = {plot: row[CPU] for plot, row in whole.items()}

    def seconds(self, cpu_ns: Mapping[Plot, int]) -> float:
        least = self._all_ns * _LEADING_SHARE
        shares = (ns / max(self._own_ns.get(plot, 0), least) for plot, ns in cpu_ns.items())
        return SECONDS * max([*shares, sum(cpu_ns.values()) / self._all_ns])


def strides_of(history: SpanHistory) -> list[Stride]:
    """In the order of events, each about as much work for the land. Their amounts add up."""
    pace, pieces = Pace(history.rows), history.pieces
    lengths = [pace.seconds({plot: row[CPU] for plot, row in it.rows.items()}) for it in pieces]
    whole = sum(lengths)
    count = min(max(whole / SECONDS * _STRIDES, _FEWEST_STRIDES), _MOST_STRIDES)
    worth = (
        (1 - _EVEN_SHARE) * length / (whole or 1)
        + _EVEN_SHARE * it.header.seconds / history.seconds
        for it, length in zip(pieces, lengths, strict=True)
    )
    strides, peaks, waiting, owed = list[Stride](), Rows(), list[Piece](), 0.0
    for piece, share in zip(pieces, worth, strict=True):
        waiting.append(piece)
        owed += share * count
        if owed >= 0.75 or piece is pieces[-1]:
            strides += _shared_out(waiting, max(round(owed), 1), peaks)
            waiting, owed = [], 0.0
    return strides


def _shared_out(pieces: Sequence[Piece], parts: int, peaks: Rows) -> Iterator[Stride]:
    """The pieces' sum, in equal parts. `peaks` takes them in."""
    rows: Rows = {}
    for piece in pieces:
        measures.add(rows, piece.rows.items())
    measures.add(peaks, rows.items())
    start, end = pieces[0].header.start, max(piece.header.end for piece in pieces)
    edges = [*(start + (end - start) * part / parts for part in range(parts)), end]
    seconds = sum(piece.header.seconds for piece in pieces) / parts
    for part in range(parts):
        own = {plot: row[:] for plot, row in rows.items() if row[CPU]}
        for row in own.values():
            for column in (CPU, ESTIMATED):
                row[column] = row[column] * (part + 1) // parts - row[column] * part // parts
        yield Stride(
            usage_of(Span(*edges[part : part + 2]), seconds, own, peaks), part == parts - 1
        )
