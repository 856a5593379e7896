"""A span of history cut into equal periods of the local clock."""

import functools
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from types import MappingProxyType
from typing import NamedTuple

from isotop._base import times
from isotop._base.errors import UsageError
from isotop._base.text import duration
from isotop._base.times import Length, Span
from isotop._insight.history import HistoryReader, losses_in
from isotop._insight.report import loss_notes
from isotop._insight.selection import LabelledTotal, Selection
from isotop._record import measures
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.measures import CPU, plot_totals
from isotop._record.periods import PeriodHeader

MOST_ROWS = 200_000
#: A kept period that crosses a row's edge by less than both of these is taken to fit.
_NOTICEABLE_SHARE, _NOTICEABLE_SECONDS = 0.02, 900
_A_MONDAY = datetime(1970, 1, 5)


class Period(NamedTuple):
    start: float
    end: float
    #: Of every plot, selected or not.
    cpu_ns: int
    rows: list[LabelledTotal]
    machine: Mapping[str, int] = MappingProxyType({})


def series(
    history: HistoryReader, span: Span, every: Length, selection: Selection
) -> tuple[list[Period], list[str]]:
    """The periods in which something was recorded, in time order, and notes."""
    matches = selection.matcher()

    def answer(txn: ReadTransaction) -> tuple[list[Period], list[str]]:
        if every.seconds % txn.grain:
            raise UsageError(
                "every period must be a whole number of minutes, as this history is kept by the "
                "minute; only runs and quick logs have seconds"
            )
        periods, count = [], 0
        groups, notes = _cut(txn, span, every)
        for (start, end), headers in sorted(groups.items()):
            rows: measures.Rows = {}
            cpu_ns = 0
            for header in headers:
                found = list(txn.rows(header))
                cpu_ns += sum(row[CPU] for _, row in found)
                measures.add(rows, (each for each in found if matches(each[0])))
            chosen = selection.arranged(plot_totals(rows))[: selection.top]
            machine = measures.machine_total(header.machine for header in headers)
            periods.append(Period(start, end, cpu_ns, chosen, machine))
            count += len(chosen)
            # The first periods tell well enough what the rest would come to.
            if count > MOST_ROWS // 20 and count * len(groups) > MOST_ROWS * len(periods):
                raise UsageError(
                    f"the series would have over {MOST_ROWS:,} rows; choose longer periods or a "
                    "shorter span, or narrow it with top, match or by"
                )
        return periods, [*loss_notes(losses_in(txn, span)), *notes]

    return history.read(answer)


def _cut(
    txn: ReadTransaction, span: Span, every: Length
) -> tuple[dict[Span, list[PeriodHeader]], list[str]]:
    """The kept periods in each row, and notes. One that fits no row is a row of its own."""
    period_of = functools.partial(_period_of, every=every)

    def too_coarse(header: PeriodHeader) -> bool:
        within = period_of(header.start)
        until = min(within.until, span.until)
        return header.folded or header.start < span.since or header.end > until

    groups: dict[Span, list[PeriodHeader]] = {}
    unfitting, worst_overhang = [], 0.0
    # What is left of the rows that an unfitting period reaches into.
    starts, ends = dict[Span, float](), dict[Span, float]()
    for header in txn.cover(span.overlaps, too_coarse):
        period = period_of((header.start + header.end) / 2)
        length = period.until - period.since
        share = (header.end - header.start) / length
        overhang = max(period.since - header.start, header.end - period.until)
        crosses = overhang >= min(length * _NOTICEABLE_SHARE, _NOTICEABLE_SECONDS)
        if share > 1.01 or (crosses and share > 0.5):
            period = Span(header.start, header.end)
            unfitting.append(header)
            starts[period_of(header.end)], ends[period_of(header.start)] = header.end, header.start
        elif crosses:
            worst_overhang = max(worst_overhang, overhang)
        groups.setdefault(period, []).append(header)

    def clipped(period: Span, headers: list[PeriodHeader]) -> Span:
        """To the part of it that is counted."""
        since = min(max(span.since, starts.get(period, span.since)), headers[0].start)
        until = max(min(span.until, ends.get(period, span.until)), *(each.end for each in headers))
        return Span(max(period.since, since), min(period.until, until))

    rows = {clipped(*group): group[1] for group in groups.items()}
    return rows, list(_notes(unfitting, worst_overhang))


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


def _notes(unfitting: list[PeriodHeader], overhang: float) -> Iterator[str]:
    if unfitting:
        longest = max(header.end - header.start for header in unfitting)
        yield (
            f"history from {times.dated(unfitting[0].start)} to {times.dated(unfitting[-1].end)} "
            f"is not kept that finely, so it has its own periods, of up to {duration(longest)}"
        )
    if overhang:
        yield (
            "what is kept does not divide at these periods' edges, so a row may count up to "
            f"{duration(overhang)} from either side of it"
        )
