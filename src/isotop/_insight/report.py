"""The ledger by plot, for the whole canyon or a span of its history."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from isotop._base import times
from isotop._base.text import duration, printable
from isotop._base.times import Span
from isotop._base.units import QUANTUM_NS
from isotop._insight.history import HistoryReader, losses_in
from isotop._record import events, measures
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.chronicle.tables import LastSample
from isotop._record.events import BALANCE, DAMAGE, ESTIMATE, Event
from isotop._record.periods import MINUTE, SECOND, PeriodHeader
from isotop._record.usage import LOST_NAME, Gap, PlotTotal, Totals
from isotop.model import Kind

_KEPT_BY = dict(enumerate(("second", "minute", "hour", "day", "month"), SECOND))
_LOSSES = {
    events.LOST_PLOTS: "the plots' names, memory and disk traffic",
    events.LOST_PERIODS: "what was recorded",
    events.LOST_SOME: "some of what was recorded",
    events.LOST_EVENTS: "a gap, reset or kill",
}
_NOTICEABLE_NS = 5e7
_CGROUP_NAMES = (".slice", ".service", ".scope")


class Report(NamedTuple):
    totals: Totals
    #: What the totals really cover, if they are an excerpt of history.
    covered: Span | None = None
    notes: tuple[str, ...] = ()
    #: What a run cost as a whole.
    command: Mapping[str, Any] | None = None
    #: By the names in MACHINE_MEASURES.
    machine: Mapping[str, int] = MappingProxyType({})

    @property
    def cpu_ns(self) -> int:
        return sum(total.cpu_ns for total in self.totals.plots)

    def headline(self) -> str:
        totals, cpu = self.totals, f"{self.cpu_ns / 1e9:,.1f} CPU-s"
        if self.covered:
            since, until = map(times.dated, self.covered)
            load = self.cpu_ns / 1e9 / max(totals.model_seconds, 1e-3)
            tenths = bool(self.command) or totals.model_seconds < 1
            recorded = f"{duration(totals.model_seconds, tenths)} recorded"
            return f"{since} to {until}: {recorded}, {cpu}, a mean of {load:.2f} cores"
        as_of = f", as of {times.dated(totals.as_of)}" if totals.as_of else ""
        age = duration(totals.model_seconds)
        return f"{age} of model time{as_of}: {cpu} = {totals.droplets:,} droplets"

    def omissions(self) -> list[str]:
        """What is in no plot's figures."""
        totals, told = self.totals, []
        if totals.unexplained_ns >= _NOTICEABLE_NS:
            told.append(f"{totals.unexplained_ns / 1e9:,.1f} more CPU-s had no known owner")
        if totals.unreadable:
            told.append(f"{totals.unreadable:,} unreadable processes do not rain")
        return told


def of_canyon(history: HistoryReader) -> Report:
    """All since the last reset, with each plot's present memory and swap."""
    totals, notes, machine = history.read(_since_reset)
    if not (totals.as_of or totals.plots):
        notes.append(
            "nothing is recorded yet; run isotop or `isotop --record`, or add --duration 10"
        )
    return Report(totals, notes=tuple(filter(None, (history.trouble, *notes))), machine=machine)


def _since_reset(txn: ReadTransaction) -> tuple[Totals, list[str], Mapping[str, int]]:
    since, head = txn.since(None), txn.head
    headers = txn.periods_in(since)
    rows, machine = txn.total(headers), measures.machine_total(each.machine for each in headers)
    seconds = sum(each.seconds for each in headers) + machine.get("hastened_ms", 0) / 1000
    unexplained_ns = machine.get("unexplained_ns", 0)
    notes = [
        f"the last reset is no longer kept apart, so the report starts at {times.dated(each.start)}"
        for each in headers
        if since.share(each) < 1
    ][:1]
    for event in since.events:
        if event.kind in (ESTIMATE, BALANCE):
            estimate = events.estimate_of(event)
            measures.add_estimate(rows, estimate)
            seconds += estimate.seconds
            unexplained_ns += estimate.unexplained_ns
            cpu_ns = sum(used.cpu_ns for used in estimate.cpu.values())
            if event.kind == BALANCE and cpu_ns >= _NOTICEABLE_NS:
                notes.append(
                    f"{cpu_ns / 1e9:,.1f} CPU-s are an opening balance from the land file; "
                    "they have no times, so no span includes them"
                )
    live = txn.live_plots()
    for plot, held in live.items():
        rows.setdefault(plot, measures.new_row(held.kind))
    latest = txn.total(txn.cover(lambda it: it.last == txn.serial, bool))
    for plot, row in rows.items():
        row[measures.SWAP] = latest[plot][measures.SWAP] if plot in live and plot in latest else 0
        row[measures.MEMORY] = live[plot].memory_bytes if plot in live else 0
    plots = measures.plot_totals(rows)
    gaps = [event.gap for event in since.events if event.gap]
    as_of = head.last.wall if head else 0.0
    notes += doubt_notes(headers)
    notes += loss_notes([event for event in since.events if event.kind == DAMAGE], plots)
    return _totals(round(seconds, 3), unexplained_ns, as_of, gaps, plots, head), notes, machine


def _totals(
    seconds: float,
    unexplained_ns: int,
    as_of: float,
    gaps: list[Gap],
    plots: list[PlotTotal],
    head: LastSample | None,
) -> Totals:
    droplets = sum(total.cpu_ns // QUANTUM_NS for total in plots)
    unreadable = head.machine.unreadable if head else 0
    return Totals(seconds, droplets, 0, unreadable, unexplained_ns, as_of, (*gaps,), (*plots,))


def caveats(txn: ReadTransaction, span: Span) -> list[str]:
    """What damage has cost in the span, and how much was doubted."""
    headers = txn.cover(span.overlaps, span.lacks_part_of)
    return [*loss_notes(losses_in(txn, span)), *doubt_notes(headers)]


def doubt_notes(headers: Sequence[PeriodHeader]) -> list[str]:
    count = sum(header.machine.get("doubted", 0) for header in headers)
    readings, were = ("1 reading", "was") if count == 1 else (f"{count:,} readings", "were")
    doubt = f"{readings} could not be true of this machine, and {were} left out or cut down"
    return [doubt] if count else []


def loss_notes(losses: Sequence[Event], plots: Sequence[PlotTotal] = ()) -> list[str]:
    notes = []
    for what, wording in _LOSSES.items():
        if found := [event for event in losses if event.detail == what]:
            start, end = min(each.start for each in found), max(each.end for each in found)
            within = "in parts of the time " * (len(found) > 1)
            since = f"from {times.dated(start)}" if start else "up"
            when = f"{within}{since} to {times.dated(end)}"
            notes.append(f"damage to the record has lost {wording} {when}")
    if lost := [total.cpu_ns for total in plots if total.plot.name == LOST_NAME]:
        notes.append(
            f"the {sum(lost) / 1e9:,.1f} CPU-s whose plots are lost are listed as {LOST_NAME}"
        )
    return notes


def unknown_disk_notes(plots: Sequence[PlotTotal]) -> list[str]:
    """For a ranking by disk traffic, in which such plots come last whatever they did."""
    unknown = [total for total in plots if total.traffic is None and total.kind != Kind.KERNEL]
    if not unknown:
        return []
    which = "1 plot" if len(unknown) == 1 else f"{len(unknown):,} plots"
    cpu = sum(total.cpu_ns for total in unknown) / 1e9
    note = f"the disk traffic of {which}, with {cpu:,.1f} CPU-s, is unknown"
    if any(total.traffic and total.plot.name.endswith(_CGROUP_NAMES) for total in plots):
        note += "; a row named after a cgroup has what could not be traced to one program in it"
    return [note]


def unknown_strain_notes(plots: Sequence[PlotTotal], sort: str) -> list[str]:
    """For a ranking by waiting or swap, in a history that tells nothing of it."""
    field, what = ("wait_ms", "wait for a core") if sort == "wait" else ("swap_bytes", "swap")
    if plots and all(getattr(total, field) is None for total in plots):
        return [f"no plot's {what} is known, so they are in order of CPU time"]
    return []


def of_span(history: HistoryReader, span: Span, now: float, what: str = "report") -> Report:
    """The notes call whatever is made of the span `what`."""
    headers, plots, every_gap, head, losses = history.excerpt(*span)
    gaps = _touching(every_gap, span)
    notes = [*filter(None, [history.trouble]), *loss_notes(losses, plots), *doubt_notes(headers)]
    if headers:
        covered = Span(headers[0].start, max(header.end for header in headers))
        notes += _coarseness(span, covered, headers, what)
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
    seconds = sum(header.seconds for header in headers)
    unexplained_ns = sum(header.unexplained_ns for header in headers)
    totals = _totals(seconds, unexplained_ns, covered.until, gaps, plots, head)
    machine = measures.machine_total(header.machine for header in headers)
    return Report(totals, covered, tuple(notes), machine=machine)


def _coarseness(span: Span, covered: Span, headers: list[PeriodHeader], what: str) -> list[str]:
    """Periods cannot be split, so an end that falls inside one is moved out to its edge."""
    notes = []
    for verb, asked, given in (
        ("starts", span.since, covered.since),
        ("ends", span.until, covered.until),
    ):
        for header in headers:
            if header.start + 0.5 < asked < header.end - 0.5:
                length = header.end - header.start
                sampled_apart = length > {SECOND: 2, MINUTE: 61}.get(header.level, math.inf)
                kept = f"by the {_KEPT_BY[header.level]}"
                if sampled_apart:
                    kept = f"in a step of {duration(length)}"
                notes.append(
                    f"the span is finer than what is kept: {times.dated(asked)} is kept {kept}, "
                    f"so the {what} {verb} at {times.dated(given)}"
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
