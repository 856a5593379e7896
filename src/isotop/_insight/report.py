"""The ledger by plot, for the whole canyon or a span of its history."""

import math
from typing import NamedTuple

from isotop._base import times
from isotop._base.text import duration, printable
from isotop._base.times import Span
from isotop._base.units import QUANTUM_NS
from isotop._insight.history import History
from isotop._record.periods import Heading
from isotop._record.usage import Gap, Totals

_KEPT_BY = ("by the minute", "by the hour", "by the day", "by the month")


class Report(NamedTuple):
    totals: Totals
    #: What the totals really cover, if they are an excerpt of history.
    covered: Span | None = None
    notes: tuple[str, ...] = ()

    @property
    def cpu_ns(self) -> int:
        return sum(total.cpu_ns for total in self.totals.plots)


def of_span(history: History, span: Span, now: float) -> Report:
    headings, plots, every_gap, head = history.excerpt(*span)
    gaps = [gap for gap in every_gap if max(gap[:2]) >= span.since and min(gap[:2]) < span.until]
    notes = [history.trouble] if history.trouble else []
    if headings:
        covered = Span(headings[0].start, max(heading.end for heading in headings))
        notes += _coarseness(span, covered, headings)
    else:
        until = span.until if math.isfinite(span.until) else max(now, span.since)
        covered = Span(span.since if math.isfinite(span.since) else until, until)
        why = _why_empty(span, history.extent(), gaps, now)
        notes.append(f"nothing was recorded in this span: {why}")
    notes += [
        f"the clock was set back from {times.dated(gap.start)} to {times.dated(gap.end)}, "
        "so the times between came twice, and both are counted"
        for gap in gaps
        if gap.end < gap.start
    ]
    totals = Totals(
        model_seconds=sum(heading.seconds for heading in headings),
        droplets=sum(total.cpu_ns // QUANTUM_NS for total in plots),
        backlog=0,
        unreadable=head.machine.unreadable if head else 0,
        unexplained_ns=sum(heading.unexplained_ns for heading in headings),
        as_of=covered.until,
        gaps=tuple(gaps),
        plots=tuple(plots),
    )
    return Report(totals, covered, tuple(notes))


def _coarseness(span: Span, covered: Span, headings: list[Heading]) -> list[str]:
    """Periods cannot be split, so an end that falls inside one is moved out to its edge."""
    notes = []
    for verb, asked, given in (
        ("starts", span.since, covered.since),
        ("ends", span.until, covered.until),
    ):
        for heading in headings:
            if heading.start + 0.5 < asked < heading.end - 0.5:
                length = heading.end - heading.start
                sampled_apart = heading.level == 0 and length > 61
                kept = (
                    f"in a step of {duration(length)}" if sampled_apart else _KEPT_BY[heading.level]
                )
                notes.append(
                    f"the span is finer than what is kept: {times.dated(asked)} is kept {kept}, "
                    f"so the report {verb} at {times.dated(given)}"
                )
                break
    return notes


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
