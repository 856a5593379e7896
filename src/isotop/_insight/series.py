"""A span of history cut into equal periods of the local clock."""

import functools
from datetime import datetime, timedelta
from typing import NamedTuple

from isotop._base import times
from isotop._base.errors import UsageError
from isotop._base.text import duration
from isotop._base.times import Length, Span
from isotop._insight.history import HistoryReader, plot_totals
from isotop._insight.labelled import LabelledTotal
from isotop._insight.selection import Selection
from isotop._record import measures
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.measures import CPU
from isotop._record.periods import PeriodHeader

MOST_ROWS = 200_000
_A_MONDAY = datetime(1970, 1, 5)


class Period(NamedTuple):
    start: float
    end: float
    #: Of every plot, selected or not.
    cpu_ns: int
    rows: list[LabelledTotal]


class ReportSeries(NamedTuple):
    #: Those in which something was recorded, in time order.
    periods: list[Period]
    notes: list[str]


def series(history: HistoryReader, span: Span, every: Length, selection: Selection) -> ReportSeries:
    matches = selection.matcher()

    def answer(txn: ReadTransaction) -> ReportSeries:
        periods, count = [], 0
        groups, too_long = _cut(txn, span, every)
        for (start, end), headers in sorted(groups.items()):
            rows: measures.Rows = {}
            cpu_ns = 0
            for header in headers:
                found = list(txn.rows(header))
                cpu_ns += sum(row[CPU] for _, row in found)
                measures.add(rows, (each for each in found if matches(each[0])))
            chosen = selection.arranged(plot_totals(rows))[: selection.top]
            periods.append(Period(start, end, cpu_ns, chosen))
            count += len(chosen)
            # The first periods tell well enough what the rest would come to.
            if count > MOST_ROWS // 20 and count * len(groups) > MOST_ROWS * len(periods):
                raise UsageError(
                    f"the series would have over {MOST_ROWS:,} rows; choose longer periods or a "
                    "shorter span, or narrow it with top, match or by"
                )
        return ReportSeries(periods, _coarseness(too_long))

    return history.read(answer)


def _cut(
    txn: ReadTransaction, span: Span, every: Length
) -> tuple[dict[Span, list[PeriodHeader]], list[PeriodHeader]]:
    """The headings of each period, and those that are too long for one and so make their own."""
    period_of = functools.partial(_period_of, every=every)

    def too_coarse(header: PeriodHeader) -> bool:
        within = period_of(header.start)
        until = min(within.until, span.until)
        return header.folded or header.start < span.since or header.end > until

    groups: dict[Span, list[PeriodHeader]] = {}
    too_long = []
    for header in txn.cover(span.overlaps, too_coarse):
        period = period_of((header.start + header.end) / 2)
        if header.end - header.start > (period.until - period.since) * 1.01:
            period = Span(header.start, header.end)
            too_long.append(header)
        groups.setdefault(period, []).append(header)

    def clipped(period: Span, headers: list[PeriodHeader]) -> Span:
        """At the ends of the span, only a part of the period is counted."""
        since = max(period.since, min(span.since, headers[0].start))
        return Span(since, min(period.until, max(span.until, *(each.end for each in headers))))

    return {clipped(*group): group[1] for group in groups.items()}, too_long


def _period_of(wall: float, every: Length) -> Span:
    local = datetime.fromtimestamp(wall)
    if every.months:
        first = (local.year * 12 + local.month - 1) // every.months * every.months
        months = (min(max(each, 1970 * 12), 9999 * 12) for each in (first, first + every.months))
        return Span(*(datetime(each // 12, each % 12 + 1, 1).timestamp() for each in months))
    step = timedelta(seconds=every.seconds)
    past = (local - _A_MONDAY) % step
    if every.seconds <= 3600:  # an hour that the clock repeats is a period of its own
        start = round(wall - past.total_seconds())
        return Span(float(start), start + every.seconds)
    return Span((local - past).timestamp(), (local - past + step).replace(fold=0).timestamp())


def _coarseness(too_long: list[PeriodHeader]) -> list[str]:
    if not too_long:
        return []
    longest = max(header.end - header.start for header in too_long)
    return [
        f"history from {times.dated(too_long[0].start)} to {times.dated(too_long[-1].end)} is "
        f"not kept that finely, so it has periods of up to {duration(longest)}"
    ]
