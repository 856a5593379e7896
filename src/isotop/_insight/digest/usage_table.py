"""Every plot's usage over a stretch of history: by the hour, and more finely on request."""

import itertools
import math
import sys
from array import array
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from operator import itemgetter
from typing import NamedTuple

from isotop._base import abandoning
from isotop._base.times import Span
from isotop._record import measures
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.measures import CPU, DISK_KNOWN, KIND, MEMORY, READ, WRITTEN
from isotop._record.periods import HOUR, MINUTE, PeriodHeader, slot_start
from isotop.model import Plot

DAY_SECONDS = 86400.0
#: What is usual is learnt from this much on either side. Eight days hold last week's same hour.
BEFORE, AFTER = 8 * DAY_SECONDS, 2 * DAY_SECONDS
#: With fewer hours than this, the table is by the minute: so few cannot tell what is usual.
_FEWEST_HOURS = 6
#: A longer episode is read by the minute only at its ends.
_MOST_HOURS_IN_DETAIL = 4
_MARGIN_SECONDS = 600
#: Plots are read in the order of their first appearance, so a few hours' minutes are enough.
_CACHED_SLOTS = 512
#: Reading one plot's row is quicker than caching a whole slot, until this many have asked.
_FEW_PLOTS = 50
_DETAILED = (CPU, MEMORY, READ, WRITTEN)
_ABSENT = (0,) * len(_DETAILED)


@dataclass(frozen=True, eq=False, slots=True)
class Slot:
    """One second, minute, hour, day or month. Until it is summed up, it has several periods."""

    start: float
    end: float
    seconds: float
    periods: list[PeriodHeader]

    @property
    def grain(self) -> int:
        return self.periods[0].grain


class PlotSeries(NamedTuple):
    """One plot. Each measure has a value for every slot."""

    plot: Plot
    slots: Sequence[Slot]
    cpu_ns: Sequence[int]
    memory: Sequence[int]
    #: Filled only by `UsageTable.in_detail`.
    read: Sequence[int] = ()
    written: Sequence[int] = ()

    def is_there(self, index: int) -> bool:
        return bool(self.memory[index] or self.cpu_ns[index])

    def first_there(self) -> int:
        """The index of the first slot that has the plot, or 0."""
        return next(filter(self.is_there, range(len(self.slots))), 0)

    def follows_on(self, index: int) -> bool:
        """Whether this slot and the one before were recorded with no real gap between."""
        slots = self.slots
        return 0 < index < len(slots) and slots[index].start - slots[index - 1].end < 90

    def is_gone_after(self, index: int) -> bool:
        return self.follows_on(index + 1) and not self.is_there(index + 1)


class _AllRows(NamedTuple):
    """A row for each plot in each slot. Arrays spare a week's 100,000 rows a Python int each."""

    slot_indices: list[int]
    kinds: list[int]
    cpu_ns: "array[int]"
    memory: "array[int]"
    traffic: "array[int]"


class PlotRows:
    """One plot's rows. It has none for the slots without it, which in a flood are nearly all."""

    def __init__(self, plot: Plot, own: Sequence[int], rows: _AllRows) -> None:
        self.plot, self.kind, self.count = plot, rows.kinds[own[-1]], len(own)
        self._rows, self.last_slot = rows, rows.slot_indices[own[-1]]
        self._pick: Callable[[Sequence[int]], Sequence[int]] = (
            itemgetter(*own) if len(own) > 1 else itemgetter(slice(own[0], own[0] + 1))
        )

    @cached_property
    def slot_indices(self) -> Sequence[int]:
        """Of the slots that its rows are in."""
        return self._pick(self._rows.slot_indices)

    def cpu_ns(self) -> Sequence[int]:
        return self._pick(self._rows.cpu_ns)

    def memory(self) -> Sequence[int]:
        return self._pick(self._rows.memory)

    def traffic(self) -> Sequence[int]:
        return self._pick(self._rows.traffic)

    def spread(self, values: Sequence[int], slots: int) -> Sequence[int]:
        """With a zero for each slot that does not name it."""
        if len(values) == slots:
            return values
        everywhere = [0] * slots
        for index, value in zip(self.slot_indices, values, strict=True):
            everywhere[index] = value
        return everywhere


class UsageTable:
    """A stretch of history whose slots are all minutes, all hours, all days or all months."""

    def __init__(self, txn: ReadTransaction, slots: list[Slot]) -> None:
        self._txn, self.slots, self._times_asked = txn, slots, 0
        # Thousands of short-lived plots may each ask for the same minutes.
        self._minutes_of = lru_cache(None)(lambda slot: _minutes(txn, slot.periods))
        self._indexed = lru_cache(_CACHED_SLOTS)(partial(_indexed, txn))
        self.seconds = [slot.seconds for slot in slots]
        self.longest = max(self.seconds)
        #: Recorded seconds before each slot, and in all.
        self.ages = [0.0, *itertools.accumulate(self.seconds)]
        self.days = max(self.ages[-1] / DAY_SECONDS, 1.0)
        #: The first slot in which any disk traffic could be read.
        self.disk_known_from = len(slots)

        rows = _AllRows([], [], array("Q"), array("Q"), array("Q"))
        by_plot: defaultdict[Plot, list[int]] = defaultdict(list)
        earlier, owners = list[Plot](), list[list[int]]()
        for index, slot in enumerate(slots):
            abandoning.check()
            labelled, columns = txn.columns(slot.periods)
            if (plots := list(labelled)) != earlier:
                earlier, owners = plots, list(map(by_plot.__getitem__, plots))
            deque(map(list.append, owners, itertools.count(len(rows.slot_indices))), maxlen=0)
            rows.slot_indices.extend([index] * len(plots))
            rows.kinds.extend(columns[KIND])
            rows.cpu_ns.extend(_array(columns[CPU]))
            rows.memory.extend(_array(columns[MEMORY]))
            rows.traffic.frombytes(_added(_array(columns[READ]), _array(columns[WRITTEN])))
            if index < self.disk_known_from and any(columns[DISK_KNOWN]):
                self.disk_known_from = index
        self.cpu_ns = sum(sum(each.cpu_by_kind) for slot in slots for each in slot.periods)
        self.traffic = sum(rows.traffic)
        self.plots = [PlotRows(plot, own, rows) for plot, own in by_plot.items()]

    def plots_since(self, wall: float) -> Iterator[PlotRows]:
        """Without those that were last seen before then."""
        return (rows for rows in self.plots if self.slots[rows.last_slot].end > wall)

    def in_detail(self, plot: Plot, first: int, last: int) -> PlotSeries:
        """These slots and a little on either side, by the minute where that is still kept."""
        abandoning.check()
        since = self.slots[first].start - _MARGIN_SECONDS
        until = self.slots[last].end + _MARGIN_SECONDS
        slots: list[Slot] = []
        for index in range(max(first - 1, 0), min(last + 2, len(self.slots))):
            slot = self.slots[index]
            if last - first >= _MOST_HOURS_IN_DETAIL and first < index < last:
                slots.append(slot)
                continue
            minutes = self._minutes_of(slot)
            near = [each for each in minutes if each.end > since and each.start < until]
            slots += near or (minutes[-1:] if index < first else minutes[:1])
        self._times_asked += 1
        few = self._times_asked <= _FEW_PLOTS
        alone = [slot.periods[0] for slot in slots if len(slot.periods) == 1] if few else []
        rows = dict.fromkeys((period.id for period in alone), _ABSENT)
        for period, row in self._txn.course(plot, alone) if few else ():
            rows[period.id] = tuple(row[measure] for measure in _DETAILED)
        found = (rows.get(slot.periods[0].id) or self._cached_row(plot, slot) for slot in slots)
        return PlotSeries(plot, slots, *zip(*found, strict=True))

    def _cached_row(self, plot: Plot, slot: Slot) -> Sequence[int]:
        row_of, columns = self._indexed(slot)
        return [column[row_of[plot]] for column in columns] if plot in row_of else _ABSENT


def usage_tables(txn: ReadTransaction, span: Span) -> Iterator[UsageTable]:
    periods = txn.cover(
        lambda each: each.end > span.since - BEFORE and each.start < span.until + AFTER,
        lambda each: each.level > HOUR,
    )
    for level, stretch in itertools.groupby(periods, lambda each: max(each.level, HOUR)):
        slots = _slots(txn, stretch, level)
        if level == HOUR and len(slots) < _FEWEST_HOURS:
            slots = _minutes(txn, [period for slot in slots for period in slot.periods])
        if slots and slots[-1].end > span.since and slots[0].start < span.until:
            yield UsageTable(txn, slots)


def _minutes(txn: ReadTransaction, periods: Iterable[PeriodHeader]) -> list[Slot]:
    """Or seconds, where they are kept."""
    parts = (part for period in periods for part in txn.parts_of(period) or [period])
    if txn.grain == 1:
        parts = (part for period in parts for part in txn.parts_of(period) or [period])
    return _slots(txn, sorted(parts), MINUTE)


def _slots(txn: ReadTransaction, periods: Iterable[PeriodHeader], level: int) -> list[Slot]:
    """Without periods that have lost their plots, in which every plot would seem to have ended."""

    def key(period: PeriodHeader) -> float:
        if level == MINUTE:
            return period.start // period.grain * period.grain
        return slot_start(period.start, level)

    whole = (period for period in periods if period[:2] not in txn.without_plots)
    groups = (list(group) for _, group in itertools.groupby(whole, key))
    return [
        Slot(group[0].start, max(each.end for each in group), seconds, group)
        for group in groups
        if (seconds := math.fsum(each.seconds for each in group))
    ]


def _array(column: Sequence[int]) -> "array[int]":
    if isinstance(column, array):
        return column
    return array("Q", map(min, column, itertools.repeat(measures.LARGEST)))


def _added(one: "array[int]", other: "array[int]") -> bytes:
    """Element by element, done as one big-integer addition. Valid values are too small to carry."""
    total = int.from_bytes(one, sys.byteorder) + int.from_bytes(other, sys.byteorder)
    size = len(one) * one.itemsize
    return (total & ~(-1 << 8 * size)).to_bytes(size, sys.byteorder)


def _indexed(txn: ReadTransaction, slot: Slot) -> tuple[dict[Plot, int], list[Sequence[int]]]:
    """Each plot's row number, and the columns of a `PlotSeries`."""
    plots, columns = txn.columns(slot.periods)
    row_of = dict(zip(plots, itertools.count()))
    return row_of, [columns[measure] for measure in _DETAILED]
