"""The ledger by plot, for the whole canyon or a span of its history."""

import math
from typing import NamedTuple

from isotop._base import times
from isotop._base.text import duration, printable
from isotop._base.times import Span
from isotop._base.units import QUANTUM_NS
from isotop._insight.history import HistoryReader
from isotop._insight.labelled import added
from isotop._record.periods import PeriodHeader
from isotop._record.usage import OTHERS, Gap, Totals

_KEPT_BY = ("by the minute", "by the hour", "by the day", "by the month")


class Report(NamedTuple):
    totals: Totals
    #: What the totals really cover, if they are an excerpt of history.
    covered: Span | None = None
    notes: tuple[str, ...] = ()

    @property
    def cpu_ns(self) -> int:
        return sum(total.cpu_ns for total in self.totals.plots)


def of_canyon(history: HistoryReader, ledger: Totals) -> Report:
    """Disk traffic makes no landform, so it is in the record only."""
    plots = {total.plot: total for total in ledger.plots}
    for total in history.since_reset():
        if total.traffic is None:
            continue
        plot, others = total.plot, OTHERS[total.kind]
        if plot not in plots and others in plots:
            plot = others
        traffic = total._replace(cpu_ns=0, estimated_ns=0, memory_bytes=0)
        if plot in plots:
            plots[plot] = added(plots[plot], traffic)
        elif total.traffic:
            plots[plot] = traffic
    advice = "nothing is recorded yet; run isotop or `isotop --record`, or add --duration 10"
    notes = (history.trouble, "" if ledger.as_of else advice)
    return Report(ledger._replace(plots=tuple(plots.values())), notes=tuple(filter(None, notes)))


def of_span(history: HistoryReader, span: Span, now: float) -> Report:
    headers, plots, every_gap, head = history.excerpt(*span)
    gaps = _touching(every_gap, span)
    notes = [history.trouble] if history.trouble else []
    if headers:
        covered = Span(headers[0].start, max(header.end for header in headers))
        notes += _coarseness(span, covered, headers)
    else:
        until = span.until if math.isfinite(span.until) else max(now, span.since)
        covered = Span(span.since if math.isfinite(span.since) else until, until)
        notes.append(why_empty(history, span, now))
    notes += [
        f"the clock was set back from {times.dated(gap.start)} to {times.dated(gap.end)}, "
        "so the times between came twice, and both are counted"
        for gap in gaps
        if gap.end < gap.start
    ]
    totals = Totals(
        model_seconds=sum(header.seconds for header in headers),
        droplets=sum(total.cpu_ns // QUANTUM_NS for total in plots),
        backlog=0,
        unreadable=head.machine.unreadable if head else 0,
        unexplained_ns=sum(header.unexplained_ns for header in headers),
        as_of=covered.until,
        gaps=tuple(gaps),
        plots=tuple(plots),
    )
    return Report(totals, covered, tuple(notes))


def _coarseness(span: Span, covered: Span, headers: list[PeriodHeader]) -> list[str]:
    """Periods cannot be split, so an end that falls inside one is moved out to its edge."""
    notes = []
    for verb, asked, given in (
        ("starts", span.since, covered.since),
        ("ends", span.until, covered.until),
    ):
        for header in headers:
            if header.start + 0.5 < asked < header.end - 0.5:
                length = header.end - header.start
                sampled_apart = header.level == 0 and length > 61
                kept = (
                    f"in a step of {duration(length)}" if sampled_apart else _KEPT_BY[header.level]
                )
                notes.append(
                    f"the span is finer than what is kept: {times.dated(asked)} is kept {kept}, "
                    f"so the report {verb} at {times.dated(given)}"
                )
                break
    return notes


def why_empty(history: HistoryReader, span: Span, now: float) -> str:
    why = _why_empty(span, history.extent(), _touching(history.gaps(), span), now)
    return f"nothing was recorded in this span: {why}"


def _touching(gaps: list[Gap], span: Span) -> list[Gap]:
    return [gap for gap in gaps if max(gap[:2]) >= span.since and min(gap[:2]) < span.until]


def _why_empty(span: Span, extent: Span | None, gaps: list[Gap], now: float) -> str:
    if span.since > now:
        return f"it is in the future, as the time is now {times.dated(now)}"
    if extent is None:
        return "no history is kept yet; leave isotop or `isotop --record` running"
    first, last = extent
    if span.until <= first:
        return f"history begins at {times.dated(first)}"
    if span.since >= last:
        return f"history ends at {times.dated(last)}"
    if gaps:
        return f"it lies in a gap, {gap_line(max(gaps, key=lambda gap: gap.end - gap.start))}"
    return "isotop was not recording then"


def gap_line(gap: Gap) -> str:
    if gap.start == gap.end:
        return f"{times.dated(gap.start)}: {printable(gap.reason)}"
    when = f"{times.dated(gap.start)} to {times.dated(gap.end)}"
    return f"{when}: {printable(gap.reason)}, {duration(abs(gap.end - gap.start))}"
