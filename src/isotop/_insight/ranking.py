"""The top plots at a time, by CPU, memory or disk."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from isotop._base.times import Span
from isotop._insight.history import HistoryReader
from isotop._insight.load import shares
from isotop._insight.span_history import SpanHistory
from isotop._names.naming import HIDDEN, Naming
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.measures import CPU, DISK_KNOWN, KIND, MEMORY, READ, WRITTEN
from isotop._record.periods import PeriodHeader
from isotop._record.usage import Usage
from isotop.model import Kind, Plot

#: A trend is this many periods long: half an hour, where minutes are kept.
TREND_STEPS = 30


@dataclass
class RankedPlot:
    """Of a plot, of the plots that the settings give one label, or of the machine."""

    label: str
    #: The first plot with this label.
    plot: Plot
    kind: Kind
    #: At the time: over the last few samples in the present, else over the period.
    cores: float = 0.0
    memory_bytes: int = 0
    #: Bytes read and written a second; None if that is unknown.
    disk_rate: float | None = None
    #: Over the trend.
    cpu_seconds: float = 0.0
    disk_bytes: int = 0
    #: Whatever it is ranked by, step by step.
    trend: list[float] = field(default_factory=lambda: [0.0] * TREND_STEPS)
    #: Only in the present. The running come first.
    pids: list[int] = field(default_factory=list)


#: From a plot and its kind to the row that it counts in.
_Figures = Callable[[Plot, int], RankedPlot]
_Rows = Iterable[tuple[Plot, Sequence[int]]]


class Ranking(NamedTuple):
    top: list[RankedPlot]
    machine: RankedPlot
    #: The machine's own. Each is 0 if it is not known.
    memory_total: int
    cores: int
    trend_seconds: float
    #: The period that holds the time. None in the present, and in a gap.
    period: PeriodHeader | None


def ranking(
    history: HistoryReader,
    naming: Naming,
    order: str,
    count: int,
    at: float,
    recent: Sequence[Usage],
) -> Ranking:
    """Of the present if `recent` samples are given, and else of the period that holds `at`.

    At the end of a fitted span, it is of the whole span.
    """
    rows: dict[Plot, RankedPlot] = {}

    @cache
    def figures(plot: Plot, kind: int) -> RankedPlot:
        shown = naming.shown(plot)
        if shown not in rows:
            rows[shown] = RankedPlot(naming.label(plot), plot, Kind(kind))
        return rows[shown]

    def of_period(txn: ReadTransaction) -> tuple[PeriodHeader | None, float]:
        def shown(header: PeriodHeader) -> _Rows:
            found = txn.rows(header)
            return (row for row in found if history.matches(row[0])) if history.span else found

        holding = txn.cover(lambda each: each.start <= at < each.end, bool)
        if txn.head and 0 <= txn.head.last.wall - at < 1e-2:
            # A record may end just past its last period, or on a run's empty first sample.
            lately = txn.cover(lambda each: each.start <= at < each.end + 60, bool)
            holding = [each for each in lately if each.seconds] or holding
        period = holding[-1] if holding and not recent else None
        grain = period.grain if period else 60
        step = max(round((period.end - period.start) / grain), 1) * grain if period else 60
        last = -(-(period.end if period else at) // grain) * grain
        first = last - TREND_STEPS * step
        for header in txn.cover(Span(first, last).overlaps, bool):
            spread = list(shares(header, first, step, TREND_STEPS))
            _add_period(shown(header), spread, order, figures)
        if recent:
            _add_present(recent, figures)
        elif period:
            _add_past(shown(period), period, figures)
        return period, step

    if isinstance(history, SpanHistory) and at > history.span.until - 0.01:
        period, step = _add_span(history, order, figures)
    else:
        period, step = history.read(of_period)

    machine = RankedPlot("machine", Plot("", ""), Kind.SYSTEM)
    machine.cores = sum(each.cores for each in rows.values())
    rates = [each.disk_rate for each in rows.values() if each.disk_rate is not None]
    machine.disk_rate = sum(rates) if rates else None
    whole = recent[-1].machine if recent else period
    machine.memory_bytes = whole.memory_used if whole else 0
    weight = _weigher(order, TREND_STEPS * step)
    top = heapq.nlargest(count, filter(weight, rows.values()), key=weight)
    if order == "memory":  # an idle plot's memory is not noted in every sample
        for each in top:
            each.trend[-1] = max(each.trend[-1], each.memory_bytes)
    cores = recent[-1].machine.cores if recent else period.machine.get("cores", 0) if period else 0
    memory_total = whole.memory_total if whole else 0
    return Ranking(top, machine, memory_total, cores, TREND_STEPS * step, period)


def _add_span(
    history: SpanHistory, order: str, figures: _Figures
) -> tuple[PeriodHeader | None, float]:
    """Returns the span as one period, and the seconds of a step of its trend."""
    since, until = history.span
    step = max(until - since, 1e-3) / TREND_STEPS
    for header, rows in history.pieces:
        _add_period(rows.items(), list(shares(header, since, step, TREND_STEPS)), order, figures)
    machine = {"cores": header.machine.get("cores", 0)}
    whole = header._replace(start=since, end=until, seconds=history.seconds, machine=machine)
    _add_past(history.rows.items(), whole, figures)
    return whole, step


def _weigher(order: str, seconds: float) -> Callable[[RankedPlot], float]:
    """The trend counts too, or a job that runs every minute would never be seen."""
    if order == "cpu":
        return lambda each: each.cores + each.cpu_seconds / seconds
    if order == "disk":
        return lambda each: (each.disk_rate or 0) + each.disk_bytes / seconds
    return lambda each: each.memory_bytes


def _add_period(
    rows: _Rows,
    spread: Sequence[tuple[int, float]],
    order: str,
    figures: _Figures,
) -> None:
    within = sum(share for _, share in spread)
    peaks: dict[int, float] = {}
    for plot, row in rows:
        cpu_ns, traffic = row[CPU], row[READ] + row[WRITTEN]
        if not (cpu_ns or traffic or order == "memory"):
            continue
        each = figures(plot, row[KIND])
        each.cpu_seconds += cpu_ns * within / 1e9
        each.disk_bytes += int(traffic * within)
        if order == "memory":
            peaks[id(each)] = peak = peaks.get(id(each), 0) + row[MEMORY]
            for index, _ in spread:
                each.trend[index] = max(each.trend[index], peak)
        else:
            for index, share in spread:
                each.trend[index] += (cpu_ns if order == "cpu" else traffic) * share


def _add_past(rows: _Rows, period: PeriodHeader, figures: _Figures) -> None:
    seconds = period.rate_seconds
    for plot, row in rows:
        each = figures(plot, row[KIND])
        each.cores += row[CPU] / 1e9 / seconds
        each.memory_bytes += row[MEMORY]
        if row[DISK_KNOWN]:
            each.disk_rate = (each.disk_rate or 0) + (row[READ] + row[WRITTEN]) / seconds


def _add_present(recent: Sequence[Usage], figures: _Figures) -> None:
    seconds = sum(usage.seconds for usage in recent) or 1.0
    for usage in recent:
        for plot, (kind, cpu_ns, _) in usage.cpu.items():
            figures(plot, kind).cores += cpu_ns / 1e9 / seconds
        for plot, (kind, read, written) in usage.disk.items():
            each = figures(plot, kind)
            each.disk_rate = (each.disk_rate or 0) + (read + written) / seconds
    for plot, (kind, memory_bytes, _) in recent[-1].live_plots.items():
        figures(plot, kind).memory_bytes += memory_bytes
    for process in sorted(recent[-1].processes, key=lambda it: (not it.running, -it.memory_bytes)):
        each = figures(process.plot, process.kind)
        if process.pid >= 0 and each.label != HIDDEN:
            each.pids.append(process.pid)
