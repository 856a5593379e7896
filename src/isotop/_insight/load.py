"""The machine's CPU load, memory or disk traffic along a span, and whose it was."""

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
from isotop._record.measures import CPU, DISK_KNOWN, MEMORY, READ, WRITTEN
from isotop._record.periods import PeriodHeader

_LEADERS = 5
#: This many of each period's busiest plots are cached.
_NAMED = 8
_MOST_REMEMBERED = 12_000


class Bin(NamedTuple):
    start: float
    end: float
    recorded: bool
    #: Mean cores, peak bytes or mean bytes a second. None if it is not known.
    amount: float | None
    #: The same by label.
    by_label: dict[str, float]
    #: One or two labels: that furthest above its own mean for the span first, and the largest.
    causes: tuple[str, ...]
    #: The middle of the period in it where the first of those was busiest.
    peak: float


class Load(NamedTuple):
    bins: list[Bin]
    #: The labels that shaped the span most.
    leaders: list[str]


class _Rates(NamedTuple):
    """Of one period, in the units of a Bin's amount."""

    #: None if it is not known.
    total: float | None
    largest: dict[str, float]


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
    """Caches each period's largest plots, so that redrawing a timeline reads only new periods."""

    def __init__(self, history: HistoryReader, naming: Naming, order: str = "cpu") -> None:
        self._history, self._naming, self.order = history, naming, order
        self._rates: dict[tuple[float, ...], _Rates] = {}

    def along(self, txn: ReadTransaction, first: float, step: float, count: int) -> Load:
        shown, kept = Span(first, first + step * count), self._history.span or Span()
        periods = txn.cover(
            lambda each: shown.overlaps(each) and kept.overlaps(each),
            lambda each: each.end - each.start > 2 * step or kept.lacks_part_of(each),
        )
        members: list[list[tuple[PeriodHeader, float, _Rates]]] = [[] for _ in range(count)]
        for header in (each for each in periods if each.seconds):
            rates = self._rates_in(txn, header)
            for index, share in shares(header, first, step, count):
                members[index].append((header, header.seconds * share, rates))

        bins, usual = [], defaultdict[str, float](float)
        recorded = max(sum(seconds for within in members for _, seconds, _ in within), 1e-3)
        for index, within in enumerate(members):
            start, end = first + index * step, first + (index + 1) * step
            known = [each for each in within if each[1] and each[2].total is not None]
            if known and self.order == "memory":
                known = [max(known, key=lambda it: (it[2].total, sum(it[2].largest.values())))]
            length, by_label = sum(each[1] for each in known), defaultdict[str, float](float)
            for _, seconds, rates in known:
                for label, rate in rates.largest.items():
                    by_label[label] += rate * seconds / length
            for label, rate in by_label.items():
                usual[label] += rate * sum(each[1] for each in within) / recorded
            amount = sum((it.total or 0) * (seconds / length) for _, seconds, it in known)
            found = Bin(start, end, bool(within), amount if known else None, {**by_label}, (), 0.0)
            bins.append((found, [(header, rates) for header, _, rates in known]))
        told = [_with_causes(found, within, usual) for found, within in bins]
        leaders = _leaders([each.by_label for each in told])
        if self.order == "cpu":
            leaders = [*self._history.hues.by_label] or leaders
        return Load(told, leaders)

    def _rates_in(self, txn: ReadTransaction, header: PeriodHeader) -> _Rates:
        key = (header.start, header.end, header.seconds, *header.cpu_by_kind)
        if key not in self._rates:
            if len(self._rates) > _MOST_REMEMBERED:
                self._rates.clear()
            self._rates[key] = self._read(txn, header)
        return self._rates[key]

    def _read(self, txn: ReadTransaction, header: PeriodHeader) -> _Rates:
        plots, columns = txn.columns([header])
        used, known, per_unit = columns[CPU], True, 1e9 * header.seconds
        if self.order == "memory":
            used, known, per_unit = columns[MEMORY], any(columns[MEMORY]), 1
        elif self.order == "disk":
            used = list(map(operator.add, columns[READ], columns[WRITTEN]))
            known, per_unit = any(columns[DISK_KNOWN]), header.seconds
        labelled = list(plots)
        if self._history.span:
            used = list(map(operator.mul, used, map(self._history.matches, labelled)))
        largest = defaultdict[str, float](float)
        for row in sorted(range(len(used)), key=used.__getitem__, reverse=True)[:_NAMED]:
            if used[row]:
                largest[self._naming.label(labelled[row])] += used[row] / per_unit
        if self.order == "memory" and header.memory_used and not self._history.span:
            return _Rates(header.memory_used, {**largest})
        return _Rates(sum(used) / per_unit if known else None, {**largest})


def _leaders(loads: Sequence[dict[str, float]]) -> list[str]:
    """Squares, so that whoever made a tall spike has a colour, as well as the steadily busy."""
    weights = defaultdict[str, float](float)
    for load in loads:
        for label, amount in load.items():
            weights[label] += amount * amount
    return heapq.nlargest(_LEADERS, weights, key=weights.__getitem__)


def _with_causes(
    found: Bin, periods: Sequence[tuple[PeriodHeader, _Rates]], usual: dict[str, float]
) -> Bin:
    load, start, end = found.by_label, found.start, found.end
    if not load:
        return found._replace(peak=(start + end) / 2)
    noticeable = (found.amount or 0) / 10
    cause = max(load, key=lambda label: (max(load[label] - usual[label], noticeable), load[label]))
    others = heapq.nlargest(1, load.keys() - {cause}, key=lambda label: (load[label], label))
    peak, _ = max(periods, key=lambda each: each[1].largest.get(cause, 0) * each[0].seconds)
    middle = (max(peak.start, start) + min(peak.end, end)) / 2
    return found._replace(causes=(cause, *others), peak=middle)
