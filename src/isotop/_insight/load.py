"""The machine's CPU load along a span, and whose it was."""

import heapq
import math
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from isotop._base.times import Span
from isotop._insight.history import HistoryReader
from isotop._names.naming import Naming
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.measures import CPU
from isotop._record.periods import PeriodHeader

_LEADERS = 5
#: This many of each period's busiest plots are cached.
_NAMED = 8
_MOST_REMEMBERED = 12_000


class Bin(NamedTuple):
    start: float
    end: float
    #: The mean while it was recorded; None if it was not.
    cores: float | None
    #: Labels and their cores, those furthest above their own mean for the span first.
    causes: tuple[tuple[str, float], ...]
    #: The middle of the period in it where the first of those was busiest.
    peak: float


class Load(NamedTuple):
    bins: list[Bin]
    #: The labels that shaped the span most, and their cores in each bin.
    leaders: list[tuple[str, list[float]]]


def shares(
    header: PeriodHeader, first: float, step: float, count: int
) -> Iterator[tuple[int, float]]:
    """The bins that a period reaches, and the share of it in each."""
    start, end = header.start, max(header.end, header.start + 1e-3)
    low, high = int((start - first) // step), math.ceil((end - first) / step)
    for index in range(max(low, 0), min(high, count)):
        edge = first + index * step
        yield index, (min(end, edge + step) - max(start, edge)) / (end - start)


class Loads:
    """Caches each period's busiest plots, so that redrawing a timeline reads only new periods."""

    def __init__(self, history: HistoryReader, naming: Naming) -> None:
        self._history, self._naming = history, naming
        self._busiest: dict[tuple[float, ...], tuple[list[tuple[str, int]], int]] = {}

    def along(self, txn: ReadTransaction, first: float, step: float, count: int) -> Load:
        shown, kept = Span(first, first + step * count), self._history.span or Span()
        periods = txn.cover(
            lambda each: shown.overlaps(each) and kept.overlaps(each),
            lambda each: each.end - each.start > 2 * step or kept.lacks_part_of(each),
        )
        seconds, cpu_ns = [0.0] * count, [0.0] * count
        by_label = [defaultdict[str, float](float) for _ in range(count)]
        members: list[list[PeriodHeader]] = [[] for _ in range(count)]
        whole = defaultdict[str, float](float)
        for header in periods:
            busiest, total = self._busiest_in(txn, header)
            for index, share in shares(header, first, step, count):
                seconds[index] += header.seconds * share
                cpu_ns[index] += total * share
                members[index].append(header)
                for label, ns in busiest:
                    by_label[index][label] += ns * share
                    whole[label] += ns * share

        recorded = max(sum(seconds), 1.0)
        usual = {label: ns / recorded / 1e9 for label, ns in whole.items()}
        loads = [
            {label: ns / length / 1e9 for label, ns in used.items() if length}
            for length, used in zip(seconds, by_label, strict=True)
        ]
        bins = []
        for index, (length, load) in enumerate(zip(seconds, loads, strict=True)):
            start, end = first + index * step, first + (index + 1) * step
            if not length:
                bins.append(Bin(start, end, None, (), (start + end) / 2))
                continue
            cores = cpu_ns[index] / length / 1e9
            causes = _causes(load, usual, noticeable=cores / 10)
            peak = self._peak(txn, members[index], [label for label, _ in causes[:1]])
            middle = (max(peak.start, start) + min(peak.end, end)) / 2
            bins.append(Bin(start, end, cores, causes, middle))
        leaders = [*self._history.hues.by_label] or _leaders(loads)
        return Load(bins, [(name, [load.get(name, 0.0) for load in loads]) for name in leaders])

    def _peak(
        self, txn: ReadTransaction, periods: Sequence[PeriodHeader], labels: Sequence[str]
    ) -> PeriodHeader:
        def used(header: PeriodHeader) -> int:
            return sum(ns for label, ns in self._busiest_in(txn, header)[0] if label in labels)

        return max(periods, key=used)

    def _busiest_in(
        self, txn: ReadTransaction, header: PeriodHeader
    ) -> tuple[list[tuple[str, int]], int]:
        """The CPU time of a few labels, and of all the plots that are shown."""
        key = (header.start, header.end, header.seconds, *header.cpu_by_kind)
        if key not in self._busiest:
            if len(self._busiest) > _MOST_REMEMBERED:
                self._busiest.clear()
            plots, columns = txn.columns([header])
            used, labelled = columns[CPU], list(plots)
            if self._history.span:
                used = list(map(operator.mul, used, map(self._history.matches, labelled)))
            rows = sorted(range(len(used)), key=used.__getitem__, reverse=True)[:_NAMED]
            label = self._naming.label
            busiest = [(label(labelled[row]), used[row]) for row in rows if used[row]]
            self._busiest[key] = busiest, sum(used)
        return self._busiest[key]


def _leaders(loads: Sequence[dict[str, float]]) -> list[str]:
    """Squares, so that whoever made a tall spike has a colour, as well as the steadily busy."""
    weights = defaultdict[str, float](float)
    for load in loads:
        for label, cores in load.items():
            weights[label] += cores * cores
    return heapq.nlargest(_LEADERS, weights, key=weights.__getitem__)


def _causes(
    load: dict[str, float], usual: dict[str, float], noticeable: float
) -> tuple[tuple[str, float], ...]:
    def rank(label: str) -> tuple[float, float]:
        return max(load[label] - usual[label], noticeable), load[label]

    return tuple((label, load[label]) for label in heapq.nlargest(2, load, key=rank))
