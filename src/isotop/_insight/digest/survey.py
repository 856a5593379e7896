"""Every plot's course through a stretch of history: by the hour, and finer on request."""

import itertools
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from isotop._base.times import Span
from isotop._record import measures
from isotop._record.chronicle.look import Look
from isotop._record.measures import CPU, DISK_KNOWN, KIND, MEASURES, MEMORY, READ, WRITTEN
from isotop._record.periods import HOUR, MINUTE, Heading, slot_start
from isotop.model import Plot

DAY_SECONDS = 86400.0
#: What is usual is learnt from this much on either side. Eight days hold last week's same hour.
_BEFORE, _AFTER = 8 * DAY_SECONDS, 2 * DAY_SECONDS
#: Fewer hours than this cannot tell what is usual, so their minutes are surveyed.
_FEWEST_HOURS = 6
#: A longer episode is read by the minute only at its ends.
_MOST_HOURS_IN_DETAIL = 4
_MARGIN_SECONDS = 600
_ABSENT = (0,) * len(MEASURES)


class Slot(NamedTuple):
    """The periods of one minute, hour, day or month. There are several until they are summed up."""

    start: float
    end: float
    seconds: float
    periods: list[Heading]


class Course(NamedTuple):
    """One plot. Each measure has a value for every slot."""

    plot: Plot
    slots: Sequence[Slot]
    cpu_ns: Sequence[int]
    memory: Sequence[int]
    read: Sequence[int]
    written: Sequence[int]

    def is_there(self, index: int) -> bool:
        return bool(self.memory[index] or self.cpu_ns[index])

    def follows_on(self, index: int) -> bool:
        """Whether this slot and the one before were recorded with no real gap between."""
        slots = self.slots
        return 0 < index < len(slots) and slots[index].start - slots[index - 1].end < 90

    def is_gone_after(self, index: int) -> bool:
        return self.follows_on(index + 1) and not self.is_there(index + 1)


class Track:
    """One plot in the slots that name it, which under a flood of names are very few."""

    def __init__(self, plot: Plot, entries: list[int]) -> None:
        """Each entry is a slot's index and then the plot's row in it, all laid end to end."""
        width = 1 + len(MEASURES)
        self.plot = plot
        self.places, *self.columns = (entries[column::width] for column in range(width))
        self.kind: int = self.columns[KIND][-1]
        self.peak_memory: int = max(self.columns[MEMORY])
        self.cpu_ns: int = sum(self.columns[CPU])
        self.traffic: int = sum(self.columns[READ]) + sum(self.columns[WRITTEN])

    def course(self, slots: Sequence[Slot]) -> Course:
        def spread(values: Sequence[int]) -> Sequence[int]:
            if len(values) == len(slots):
                return values
            everywhere = [0] * len(slots)
            for place, value in zip(self.places, values, strict=True):
                everywhere[place] = value
            return everywhere

        columns = (spread(self.columns[each]) for each in (CPU, MEMORY, READ, WRITTEN))
        return Course(self.plot, slots, *columns)


class Survey:
    """A stretch that is all kept equally finely."""

    def __init__(self, look: Look, slots: list[Slot]) -> None:
        self._look, self.slots = look, slots
        entries: defaultdict[Plot, list[int]] = defaultdict(list)
        for place, slot in enumerate(slots):
            plots, columns = look.columns(slot.periods)
            # A week has some 100,000 rows, too many for a loop in Python.
            rows = zip(itertools.repeat(place), *columns, strict=False)
            deque(map(list.extend, map(entries.__getitem__, plots), rows), maxlen=0)
        self.tracks = list(itertools.starmap(Track, entries.items()))
        self.seconds = [slot.seconds for slot in slots]
        #: Recorded seconds before each slot, and in all.
        self.ages = [0.0, *itertools.accumulate(self.seconds)]
        self.days = max(self.ages[-1] / DAY_SECONDS, 1.0)
        #: The first slot in which any disk traffic could be read.
        self.disk_known_from = min(
            (
                track.places[track.columns[DISK_KNOWN].index(1)]
                for track in self.tracks
                if 1 in track.columns[DISK_KNOWN]
            ),
            default=len(slots),
        )

    def closely(self, plot: Plot, first: int, last: int) -> Course:
        """These slots and a little on either side, by the minute where that is still kept."""
        since = self.slots[first].start - _MARGIN_SECONDS
        until = self.slots[last].end + _MARGIN_SECONDS
        slots: list[Slot] = []
        for index in range(max(first - 1, 0), min(last + 2, len(self.slots))):
            slot = self.slots[index]
            if last - first >= _MOST_HOURS_IN_DETAIL and first < index < last:
                slots.append(slot)
                continue
            minutes = _minutes(self._look, slot.periods)
            near = [each for each in minutes if each.end > since and each.start < until]
            slots += near or (minutes[-1:] if index < first else minutes[:1])
        periods = (period for slot in slots for period in slot.periods)
        found = {period.id: row for period, row in self._look.course(plot, periods)}
        entries: list[int] = []
        for place, slot in enumerate(slots):
            entries += place, *_sum(found.get(period.id, _ABSENT) for period in slot.periods)
        return Track(plot, entries).course(slots)


def surveys(look: Look, span: Span) -> Iterator[Survey]:
    periods = look.cover(
        lambda each: each.end > span.since - _BEFORE and each.start < span.until + _AFTER,
        lambda each: each.level > HOUR,
    )
    for level, stretch in itertools.groupby(periods, lambda each: max(each.level, HOUR)):
        slots = _slots(stretch, level)
        if level == HOUR and len(slots) < _FEWEST_HOURS:
            slots = _minutes(look, [period for slot in slots for period in slot.periods])
        if slots and slots[-1].end > span.since and slots[0].start < span.until:
            yield Survey(look, slots)


def _minutes(look: Look, periods: Iterable[Heading]) -> list[Slot]:
    parts = (part for period in periods for part in look.parts_of(period) or [period])
    return _slots(sorted(parts), MINUTE)


def _slots(periods: Iterable[Heading], level: int) -> list[Slot]:
    def key(period: Heading) -> float:
        return period.start // 60 if level == MINUTE else slot_start(period.start, level)

    groups = (list(group) for _, group in itertools.groupby(periods, key))
    slots = (
        Slot(
            group[0].start,
            max(each.end for each in group),
            math.fsum(each.seconds for each in group),
            group,
        )
        for group in groups
    )
    return [slot for slot in slots if slot.seconds]


def _sum(rows: Iterable[Sequence[int]]) -> Sequence[int]:
    total: dict[None, measures.Row] = {}
    measures.add(total, ((None, row) for row in rows))
    return total[None]
