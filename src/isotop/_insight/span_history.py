"""The part of a history that a canyon is fitted to: one span, and the plots that match."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from isotop._base import abandoning
from isotop._base.errors import Failure
from isotop._base.times import Span
from isotop._insight.history import HistoryReader, Outline, PlotPeriod
from isotop._insight.past_usage import PastUsage
from isotop._insight.report import of_span, why_empty
from isotop._insight.selection import Selection
from isotop._record import measures
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.measures import CPU, ESTIMATED, KIND, MEMORY, Rows
from isotop._record.periods import PeriodHeader
from isotop._record.usage import Moment, PlotCpu, PlotMemory, Usage
from isotop.model import Kind, Plot

#: A span is read in at least the first number of pieces, where it is kept so finely, and in at
#: most about the second.
_FEWEST_PIECES, _MOST_PIECES = 20, 144
_SHORT_SECONDS = 8 * 3600


def is_short(history: HistoryReader) -> bool:
    """Whether it holds too little to form a canyon at its own pace, and so is fitted by default."""
    seconds = history.read(lambda txn: sum(each.seconds for each in txn.parts_of(None)))
    return 0 < seconds < _SHORT_SECONDS


class Piece(NamedTuple):
    """One or more whole periods."""

    header: PeriodHeader
    rows: Rows


class SpanHistory(HistoryReader):
    """Its lands are those of the fitted canyon, which keeps them here as it is carved.

    Raises Failure if there is nothing to carve.
    """

    def __init__(self, whole: HistoryReader, span: Span, selection: Selection, now: float) -> None:
        super().__init__(whole._chronicle)
        self.selection, self.matches = selection, selection.matcher()
        self.is_whole = span == Span() and not selection.match
        self.pieces = self.read(lambda txn: list(self._pieces(txn, span)))
        if not self.pieces:
            raise Failure(why_empty(whole, span, now))
        headers = [piece.header for piece in self.pieces]
        self.span: Span = Span(headers[0].start, max(each.end for each in headers))
        #: How much of the span was recorded.
        self.seconds = sum(each.seconds for each in headers)
        #: Every plot's CPU time and peak memory.
        self.rows: Rows = {}
        for piece in self.pieces:
            measures.add(self.rows, piece.rows.items())
        self.cpu_ns = sum(row[CPU] for row in self.rows.values())
        if selection.match and not self.rows:
            raise Failure(f"no plot in this span matches {selection.quoted()}")
        #: What the user should know, such as that the span had to be widened.
        self.notes = of_span(whole, span, now, "land").notes
        self.lands: dict[float, bytes] = {}
        self._gaps = [gap for gap in whole.gaps() if self.span.since < gap.start < self.span.until]

    def extent(self) -> Span:
        return self.span

    def outline(self) -> Outline:
        """Its periods' CPU time is by hue."""
        headers = []
        for header, rows in self.pieces:
            by_hue = [0] * len(Kind)
            for plot, row in rows.items():
                by_hue[self.hues.of(plot, row[KIND])] += row[CPU]
            headers.append(header._replace(cpu_by_kind=tuple(by_hue)))
        return Outline(headers, self._gaps, sorted(self.lands))

    def course(self, plot: Plot, since: float, until: float = math.inf) -> list[PlotPeriod]:
        """Over all of the span, whatever is asked for."""
        return super().course(plot, *self.span)

    def land(self, wall: float) -> bytes | None:
        return self.lands.get(wall)

    def past_usage(self, wall: float, seconds_before: float) -> PastUsage:
        """From the span's start, and with each plot's peak memory, since nothing fades."""
        so_far = Span(self.span.since, math.nextafter(wall, math.inf))
        headers = self.read(lambda txn: txn.covering(so_far))
        rows = self.read(lambda txn: self._matching(txn.total(headers)))
        usage = usage_of(so_far, sum(each.seconds for each in headers), rows, rows)
        return super().past_usage(wall, 0.0)._replace(usage=usage)

    def _pieces(self, txn: ReadTransaction, span: Span) -> Iterator[Piece]:
        wholes = txn.cover(span.overlaps, span.lacks_part_of)
        seconds = sum(each.seconds for each in wholes)
        periods = txn.cover(
            span.overlaps,
            lambda it: span.lacks_part_of(it) or it.folded or it.seconds > seconds / _FEWEST_PIECES,
        )
        for group in _groups(periods, seconds / _MOST_PIECES) if seconds else ():
            abandoning.check()
            header = group[0]._replace(
                end=max(each.end for each in group), seconds=sum(each.seconds for each in group)
            )
            yield Piece(header, self._matching(txn.total(group)))

    def _matching(self, rows: Rows) -> Rows:
        return {plot: row for plot, row in rows.items() if self.matches(plot)}


def usage_of(span: Span, seconds: float, used: Rows, peaks: Rows) -> Usage:
    """The CPU time of some rows, and the memory of others."""
    kinds = tuple(Kind)
    cpu = {
        plot: PlotCpu(kinds[row[KIND]], row[CPU], row[ESTIMATED])
        for plot, row in used.items()
        if row[CPU]
    }
    held = {plot: PlotMemory(kinds[row[KIND]], row[MEMORY], 1) for plot, row in peaks.items()}
    return Usage(Moment.at(span.since), Moment.at(span.until), seconds, cpu, held)


def _groups(periods: Sequence[PeriodHeader], least: float) -> Iterator[Sequence[PeriodHeader]]:
    first, seconds = 0, 0.0
    for last, period in enumerate(periods, 1):
        seconds += period.seconds
        if seconds >= least or last == len(periods):
            yield periods[first:last]
            first, seconds = last, 0.0
