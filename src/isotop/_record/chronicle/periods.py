"""Periods of history: how one is tallied, and how old ones merge without losing a total."""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from isotop._numeric.arrays import Array
from isotop._record.usage import OTHERS, Usage
from isotop.model import Kind, Plot

MINUTE, HOUR, DAY, MONTH = LEVELS = range(4)
#: The columns of a period's table. Memory is the peak, in bytes.
KIND, CPU, ESTIMATED, MEMORY = COLUMNS = range(4)
#: By level. Beyond this many, a period's least plots are folded into OTHERS.
MOST_PLOTS = (512, 1024, 2048, 2048)
#: A quiet plot's memory hardly moves, and reading all of them is most of a sample's cost.
_CENSUS_SECONDS = 20.0


class Period(NamedTuple):
    """Unix times. Periods overlap where the clock was set back."""

    start: float
    end: float
    level: int
    #: How much of it was recorded.
    seconds: float
    unexplained_ns: int
    plots: tuple[Plot, ...]
    #: int64, a row for each plot.
    table: Array

    def cpu_by_kind(self) -> list[int]:
        kinds, cpu = self.table[:, KIND], self.table[:, CPU]
        return [int(cpu[kinds == kind].sum()) for kind in range(len(Kind))]


class Tally:
    """A period that is still being added to."""

    def __init__(self, start: float, end: float) -> None:
        self.start, self.end = start, end
        self.seconds = 0.0
        self.unexplained_ns = 0
        self.rows: dict[Plot, list[int]] = {}
        self._next_census = 0.0

    def add(self, start: float, end: float, usage: Usage) -> None:
        self.start, self.end = min(self.start, start), max(self.end, end)
        self.seconds += usage.seconds
        self.unexplained_ns += usage.unexplained_ns
        rows, tenants = self.rows, usage.tenants
        for plot, (kind, cpu_ns, estimated_ns) in usage.rain.items():
            row = rows.get(plot)
            if row is None:
                tenancy = tenants.get(plot)
                rows[plot] = [kind, cpu_ns, estimated_ns, tenancy.memory_bytes if tenancy else 0]
            else:
                row[CPU] += cpu_ns
                row[ESTIMATED] += estimated_ns
        if self.seconds >= self._next_census:
            self._next_census = self.seconds + _CENSUS_SECONDS
            for plot, (kind, memory, _) in tenants.items():
                row = rows.get(plot)
                if row is None:
                    rows[plot] = [kind, 0, 0, memory]
                elif memory > row[MEMORY]:
                    row[MEMORY] = memory

    def absorb(self, period: Period) -> None:
        self.start, self.end = min(self.start, period.start), max(self.end, period.end)
        self.seconds += period.seconds
        self.unexplained_ns += period.unexplained_ns
        for plot, more in zip(period.plots, period.table.tolist(), strict=True):
            row = self.rows.setdefault(plot, more)
            if row is not more:
                row[CPU] += more[CPU]
                row[ESTIMATED] += more[ESTIMATED]
                row[MEMORY] = max(row[MEMORY], more[MEMORY])

    def period(self, level: int = MINUTE, most_plots: Sequence[int] = MOST_PLOTS) -> Period:
        rows = _folded(self.rows, most_plots[level])
        table = np.array(list(rows.values()), np.int64).reshape(-1, len(COLUMNS))
        return Period(
            self.start, self.end, level, self.seconds, self.unexplained_ns, tuple(rows), table
        )


def _folded(rows: dict[Plot, list[int]], most: int) -> dict[Plot, list[int]]:
    if len(rows) <= most:
        return rows
    named = [plot for plot in rows if plot not in OTHERS.values()]
    largest = sorted(named, key=lambda plot: -rows[plot][MEMORY])[: most // 8]
    busiest = sorted(named, key=lambda plot: (-rows[plot][CPU], -rows[plot][MEMORY]))
    kept = {plot: rows[plot] for plot in list(dict.fromkeys(largest + busiest))[: most - len(Kind)]}
    others: dict[Plot, list[int]] = {}
    for plot, row in rows.items():
        if plot not in kept:
            other = others.setdefault(OTHERS[Kind(row[KIND])], [row[KIND], 0, 0, 0])
            other[CPU] += row[CPU]
            other[ESTIMATED] += row[ESTIMATED]
            other[MEMORY] = max(other[MEMORY], row[MEMORY])
    return kept | others


def merged(periods: Sequence[Period], level: int, most_plots: Sequence[int] = MOST_PLOTS) -> Period:
    tally = Tally(periods[0].start, periods[0].end)
    for period in periods:
        tally.absorb(period)
    return tally.period(level, most_plots)


def _slot_start(wall: float, level: int) -> float:
    """Where the local hour, day or month that holds `wall` begins."""
    local = time.localtime(wall)
    if level == HOUR:
        return wall // 1 - local.tm_min * 60 - local.tm_sec
    day = local.tm_mday if level == DAY else 1
    return time.mktime((local.tm_year, local.tm_mon, day, 0, 0, 0, 0, 0, -1))


def coarsened(
    periods: Iterable[Period], level: int, most_plots: Sequence[int] = MOST_PLOTS
) -> list[Period]:
    """One period for each hour, day or month in which any of these begin."""
    slots: dict[float, list[Period]] = {}
    for period in periods:
        slots.setdefault(_slot_start(period.start, level), []).append(period)
    return [merged(members, level, most_plots) for members in slots.values()]


def thinned(periods: Sequence[Period], kept: Sequence[int]) -> list[Period]:
    """Keep the newest `kept[level]` periods of each level, and merge the rest into the next."""
    levels = [[period for period in periods if period.level == level] for level in LEVELS]
    for level, count in enumerate(kept):
        if len(levels[level]) > count:
            old, levels[level] = levels[level][:-count], levels[level][-count:]
            above = levels[level + 1]
            above[-1:] = coarsened(above[-1:] + old, level + 1)
    return [period for level in reversed(levels) for period in level]


def spare_keyframes(walls: Sequence[float], sizes: Sequence[int], most_bytes: int) -> list[int]:
    """Which to drop, of keyframes in time order, so that their spacing grows with their age."""
    kept, dropped, total = list(range(len(walls))), [], sum(sizes)
    while total > most_bytes and len(kept) > 2:
        times = np.array([walls[index] for index in kept])
        hole_for_its_age = (times[2:] - times[:-2]) / (times[-1] - times[1:-1] + 12 * 3600)
        dropped.append(kept.pop(1 + int(hole_for_its_age.argmin())))
        total -= sizes[dropped[-1]]
    return dropped
