"""Bursts of CPU time and of disk traffic, against what is usual for the plot."""

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from isotop._base.text import size
from isotop._base.times import Span
from isotop._insight.digest.finding import BURST, DISK, Episode
from isotop._insight.digest.habits import is_habit
from isotop._insight.digest.runs import best_stretch
from isotop._insight.digest.usage_table import PlotSeries, Slot, UsageTable
from isotop.model import Plot

#: A surge is at least this share of the whole machine's day.
_SHARE_OF_A_DAY = 1 / 500
#: It is at least this many times the usual rate.
_TIMES_USUAL = 2
#: Another occasion is comparable if it is at least this share of it.
_COMPARABLE = 1 / 4
_MOST_OCCASIONS = 3
#: With less history than this, nothing is said to be usual.
_SECONDS_TO_KNOW_USUAL = 3600
#: A surge is taken to last for this share of its first and last slots.
_SHARE_OF_AN_END = 1 / 6


class _Measure(NamedTuple):
    of: Callable[[PlotSeries], Sequence[int]]
    #: The least excess over the usual that is told: in all, and each second while it lasts.
    least: float
    least_rate: float
    describe: Callable[[PlotSeries, int, int, float, bool], Episode]


def surges(table: UsageTable, span: Span) -> Iterator[Episode]:
    def least(floor: float, total: float) -> float:
        return max(floor, total / table.days * _SHARE_OF_A_DAY)

    cpu = _Measure(lambda it: it.cpu_ns, least(20e9, table.cpu_ns), 0.15e9, _burst)
    disk = _Measure(_traffic, least(128 << 20, table.traffic), 2e5, _disk)
    for rows in table.plots_since(span.since):
        for measure, amounts, known_from in (
            (cpu, rows.cpu_ns(), 0),
            (disk, rows.traffic(), table.disk_known_from),
        ):
            if sum(amounts) >= measure.least:
                known = rows.spread(amounts, len(table.slots))[known_from:]
                yield from _surges(table, span, rows.plot, known, measure)


def _surges(
    table: UsageTable, span: Span, plot: Plot, amounts: Sequence[int], measure: _Measure
) -> Iterator[Episode]:
    """`amounts` may lack the table's first slots, where the measure was not known."""
    known_from = len(table.slots) - len(amounts)
    slots, seconds = table.slots[known_from:], table.seconds[known_from:]
    rates = list(map(operator.truediv, amounts, seconds))
    # A surge has a quarter of the least in one slot, or else half the least rate in one.
    fastest = max(rates, default=0.0)
    if not rates or (fastest < measure.least_rate / 2 and max(amounts) < measure.least / 4):
        return
    usual, floor = sorted(rates)[len(rates) // 4], measure.least / 8
    knows_usual = sum(seconds) >= _SECONDS_TO_KNOW_USUAL
    taken, told = set[int](), list[Episode]()
    # A program that works by day has two usual rates, and a surge may stand out from either.
    for _ in range(2):
        # Only for speed: a slot at or below this rate cannot be busy.
        lowest = max(_TIMES_USUAL * usual, usual + floor / table.longest)
        if fastest <= lowest:
            return
        above = [index for index, rate in enumerate(rates) if rate > lowest]
        busy = {
            index: excess
            for index in above
            if (excess := amounts[index] - usual * seconds[index]) > floor
        }
        if sum(busy.values()) < measure.least:
            return
        for amount, first, last in _outstanding(busy, measure.least):
            wanted = slots[last].end > span.since and slots[first].start < span.until
            fresh = wanted and taken.isdisjoint(range(first, last + 1))
            if fresh and not _is_habit(slots, amounts, usual, first, last, amount):
                taken.update(range(first, last + 1))
                detail = table.in_detail(plot, known_from + first, known_from + last)
                typical = max(usual, _median(rates[:first] + rates[last + 1 :] or [0]))
                pieces = sorted(_pieces(detail, measure, typical, told))
                if len(pieces) >= _MOST_OCCASIONS:  # told as one surge with pauses in it
                    whole = pieces[0][0], pieces[-1][1]
                    pieces = [whole] if _stands_out(detail, measure, typical, *whole) else []
                for piece in pieces:
                    told.append(measure.describe(detail, *piece, typical, knows_usual))
                    yield told[-1]
        usual = _median([rates[index] for index in busy])


def _median(values: list[float]) -> float:
    values.sort()
    return (values[len(values) // 2] + values[~(len(values) // 2)]) / 2


def _outstanding(busy: dict[int, float], least: float) -> list[tuple[float, int, int]]:
    """The excess, first slot and last slot of the few runs that dwarf all the others."""
    found: list[tuple[float, int, int]] = []
    for index, excess in busy.items():
        before, first, _ = found.pop() if index - 1 in busy else (0.0, index, index)
        found.append((before + excess, first, index))
    ranked = sorted(found, reverse=True)
    commonplace = ranked[_MOST_OCCASIONS][0] if len(ranked) > _MOST_OCCASIONS else 0.0
    least = max(least, commonplace / _COMPARABLE)
    return [run for run in ranked[:_MOST_OCCASIONS] if run[0] >= least]


def _is_habit(
    slots: Sequence[Slot],
    amounts: Sequence[int],
    usual: float,
    first: int,
    last: int,
    excess: float,
) -> bool:
    each_slot = (amount - usual * slot.seconds for amount, slot in zip(amounts, slots, strict=True))
    sums = [0.0, *itertools.accumulate(each_slot)]
    others = _as_much_elsewhere(sums, first, last, excess * _COMPARABLE)
    occasions = ((slots[index].start, amount) for index, amount in others)
    return is_habit(Span(slots[first].start, slots[last].end), excess, occasions, _MOST_OCCASIONS)


def _as_much_elsewhere(
    sums: list[float], first: int, last: int, enough: float
) -> Iterator[tuple[int, float]]:
    """Where other stretches of the same length begin, and their sums. They do not touch."""
    length = last - first + 1
    windows = zip(map(operator.sub, sums[length:], sums), itertools.count())
    starts = [first]
    for amount, start in sorted((each for each in windows if each[0] >= enough), reverse=True):
        if all(abs(start - other) > length for other in starts):
            starts.append(start)
            yield start, amount


def _pieces(
    series: PlotSeries, measure: _Measure, usual: float, told: Sequence[Episode]
) -> Iterator[tuple[int, int]]:
    amounts, seconds = measure.of(series), [slot.seconds for slot in series.slots]
    excess = [amount - usual * each for amount, each in zip(amounts, seconds, strict=True)]
    # A slot belongs to a surge if its excess rate is over `penalty`, set from the fastest slot.
    grain = series.slots[-1].grain
    pace = max(more / max(each, grain) for more, each in zip(excess, seconds, strict=True))
    penalty = max(pace / 8, usual * (_TIMES_USUAL - 1) / 2)
    gains = [more - penalty * each for more, each in zip(excess, seconds, strict=True)]
    for index, slot in enumerate(series.slots):
        if any(each.start < (slot.start + slot.end) / 2 < each.end for each in told):
            gains[index] = -math.inf
    least = measure.least
    while True:
        first, last = best_stretch(gains)
        core = sum(excess[first : last + 1])
        if gains[first] <= 0:
            return
        # It began and ended part of the way through a slot.
        partly_in = [
            0 <= index < len(gains)
            and gains[index] > -math.inf
            and excess[index] > max(usual * seconds[index], core / 200)
            for index in (first - 1, last + 1)
        ]
        first, last = first - partly_in[0], last + partly_in[1]
        total = sum(excess[first : last + 1])
        if total < least:
            return
        gains[first : last + 1] = [-math.inf] * (last + 1 - first)
        least = max(least, total * _COMPARABLE)
        if _stands_out(series, measure, usual, first, last):
            yield first, last


def _stands_out(series: PlotSeries, measure: _Measure, usual: float, first: int, last: int) -> bool:
    seconds = [slot.seconds for slot in series.slots[first : last + 1]]
    excess = sum(measure.of(series)[first : last + 1]) - usual * sum(seconds)
    within = sum(seconds[1:-1])
    length = within + (sum(seconds) - within) * _SHARE_OF_AN_END
    return excess >= length * max(measure.least_rate, usual * _TIMES_USUAL)


def _traffic(series: PlotSeries) -> Sequence[int]:
    return list(map(operator.add, series.read, series.written))


def _burst(series: PlotSeries, first: int, last: int, usual: float, known: bool) -> Episode:
    slots = series.slots[first : last + 1]
    used = sum(series.cpu_ns[first : last + 1]) / 1e9
    expected = usual / 1e9 * sum(slot.seconds for slot in slots)
    against = f", where {cpu_time(expected)} is usual" if known and expected >= 1 else ""
    wording = f"{{who}} used {cpu_time(used)} of CPU time {{when}}{against}"
    weight = (used - expected) / 600
    return Episode(BURST, series.plot, slots[0].start, slots[-1].end, used, wording, weight)


def _disk(series: PlotSeries, first: int, last: int, usual: float, known: bool) -> Episode:
    slots = series.slots[first : last + 1]
    read, written = sum(series.read[first : last + 1]), sum(series.written[first : last + 1])
    total, expected = read + written, usual * sum(slot.seconds for slot in slots)
    deeds = [
        f"{verb} {size(amount)}"
        for verb, amount in (("read", read), ("wrote", written))
        if amount >= total / 50
    ]
    against = f", where {size(expected)} is usual" if known and expected >= 1 << 20 else ""
    wording = f"{{who}} {' and '.join(deeds)} on disk {{when}}{against}"
    weight = (total - expected) / (2 << 30)
    return Episode(DISK, series.plot, slots[0].start, slots[-1].end, total, wording, weight)


def cpu_time(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
