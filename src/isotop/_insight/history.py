"""A machine's history, to be read and never written."""

import math
from collections.abc import Callable
from typing import NamedTuple

from isotop._base.times import Span
from isotop._insight.hues import BY_KIND
from isotop._insight.past_usage import PastUsage, past_usage
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.chronicle.store import Answer, Chronicle
from isotop._record.chronicle.tables import LastSample
from isotop._record.events import DAMAGE, Event
from isotop._record.measures import CPU, MEMORY, READ, WRITTEN, plot_totals
from isotop._record.periods import PeriodHeader
from isotop._record.usage import Gap, PlotTotal
from isotop.model import Plot


class Outline(NamedTuple):
    """Everything but the plots and the lands, each in time order."""

    #: As finely as they are kept.
    headers: list[PeriodHeader]
    gaps: list[Gap]
    keyframes: list[float]

    @property
    def grain(self) -> int:
        return self.headers[-1].grain if self.headers else 60


class Excerpt(NamedTuple):
    """The whole periods that overlap a span."""

    headers: list[PeriodHeader]
    #: Busiest first, with their peak memory.
    plots: list[PlotTotal]
    #: All of them, and the last sample, as of the same moment.
    gaps: list[Gap]
    head: LastSample | None
    #: What damage has cost in the span.
    losses: list[Event]


class PlotPeriod(NamedTuple):
    """One plot in one period."""

    start: float
    end: float
    seconds: float
    cpu_ns: int
    memory_bytes: int
    #: Read and written.
    disk_bytes: int


class HistoryReader:
    """Without a chronicle it is empty. Each method raises Unreadable if it cannot be read."""

    #: The span that a canyon is fitted to, if this is only that part of a history.
    span: Span | None = None
    hues = BY_KIND

    def __init__(self, chronicle: Chronicle | None = None, by_user: bool = False) -> None:
        self._by_user = by_user
        self._chronicle = chronicle or Chronicle()
        #: Whether a plot is among those that are shown.
        self.matches: Callable[[Plot], bool] = lambda plot: True

    @property
    def trouble(self) -> str:
        """What the user should know about the last answer, or about the file."""
        return self._chronicle.trouble

    def read(self, question: Callable[[ReadTransaction], Answer]) -> Answer:
        """For a question that needs one consistent view of many periods."""

        def answer(txn: ReadTransaction) -> Answer:
            txn.by_user = self._by_user
            return question(txn)

        return self._chronicle.read(answer)

    def by_user(self) -> "HistoryReader":
        """The same history, whose totals are of the keys of plots and users."""
        return HistoryReader(self._chronicle, by_user=True)

    def head(self) -> LastSample | None:
        return self.read(lambda txn: txn.head)

    def grain(self) -> int:
        """To how many seconds its times are told."""
        return self.read(lambda txn: txn.grain)

    def extent(self) -> Span | None:
        wholes = self.read(lambda txn: txn.parts_of(None))
        return Span(min(wholes).start, max(each.end for each in wholes)) if wholes else None

    def outline(self) -> Outline:
        return self.read(lambda txn: Outline(_finest(txn, Span()), _gaps(txn), txn.keyframes()))

    def excerpt(self, since: float, until: float) -> Excerpt:
        def answer(txn: ReadTransaction) -> Excerpt:
            span = Span(since, until)
            headers = txn.covering(span)
            plots = plot_totals(txn.total(headers))
            return Excerpt(headers, plots, _gaps(txn), txn.head, losses_in(txn, span))

        return self.read(answer)

    def gaps(self) -> list[Gap]:
        return self.read(_gaps)

    def course(self, plot: Plot, since: float, until: float = math.inf) -> list[PlotPeriod]:
        span = Span(since, until)
        rows = self.read(lambda txn: list(txn.course(plot, _finest(txn, span))))
        return [
            PlotPeriod(*it[:2], it.seconds, row[CPU], row[MEMORY], row[READ] + row[WRITTEN])
            for it, row in rows
        ]

    def past_usage(self, wall: float, seconds_before: float) -> PastUsage:
        return self.read(lambda txn: past_usage(txn, wall, seconds_before))

    def land(self, wall: float) -> bytes | None:
        """The keyframe taken at exactly this time, unless it has been thinned away."""
        return self.read(lambda txn: txn.land(wall))

    def why_no_land(self) -> str:
        cause = self.trouble or "no history is kept yet"
        return f"{cause}; leave isotop or `isotop --record` running to keep some"


def losses_in(txn: ReadTransaction, span: Span) -> list[Event]:
    damage = (event for event in txn.events if event.kind == DAMAGE)
    return [event for event in damage if event.end > span.since and event.start < span.until]


def _finest(txn: ReadTransaction, span: Span) -> list[PeriodHeader]:
    return txn.cover(span.overlaps, bool)


def _gaps(txn: ReadTransaction) -> list[Gap]:
    return sorted({event.gap for event in txn.events if event.gap})
