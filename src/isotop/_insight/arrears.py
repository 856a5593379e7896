"""What has yet to carve a land: the record since its place, in a bounded number of strides."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from operator import mul
from typing import NamedTuple

from isotop._record import events
from isotop._record.chronicle.look import Look
from isotop._record.events import ESTIMATE, HEAD_START, SURVEY, Event
from isotop._record.gaps import CLOCK_CHANGE, RESET
from isotop._record.measures import CPU, ESTIMATED, KIND, MEMORY
from isotop._record.periods import Heading
from isotop._record.usage import Estimate, Machine, Moment, Rain, Tenancy, Usage
from isotop.model import Kind, Plot


class _Pace(NamedTuple):
    """The land forgets in about a day, so strides are short only towards the end."""

    #: Recorded seconds from the end, and the longest stride within them.
    limits: tuple[tuple[float, float], ...]
    #: Before that, a stride is this share of its distance from the end, and at least an hour.
    growth: float


#: Each stride leaves a land to visit, and that needs more of them than the last land alone does.
_FOR_TRAVEL = _Pace(((2 * 3600, 600), (86_400, 1200)), 1 / 30)
_FOR_ONE_LAND = _Pace(
    ((2 * 3600, 600), (10 * 3600, 1200), (16 * 3600, 1800), (86_400, 3000)), 1 / 12
)
#: A land that is only a little behind still passes through about this many strides.
_FEWEST_STRIDES = 12
_ESTIMATE_STRIDES = 72

#: How much of a period the land lacks.
_Share = Callable[[Heading], float]


class Arrears(NamedTuple):
    strides: list[Usage]
    #: That of the last period in them.
    serial: int


class Beginning(NamedTuple):
    estimate: Estimate
    memory_total: int
    #: Whether the estimate shapes the land, or only chooses its base.
    carve: bool


def arrears(
    look: Look, place: Moment | None, in_one: bool = False, only: float | None = None
) -> Arrears:
    """With no place, everything since the last reset. `in_one` is for the ledger alone.

    `only` is the time of the only land that will be looked at. What is later is one stride.
    """
    head = look.head
    if head is None or place == head.last:
        return Arrears([], look.serial)
    share, happened = _unseen(look, place)
    if any(event.kind == CLOCK_CHANGE for event in happened):  # a time may then come twice
        only = None
    pace = _FOR_TRAVEL if only is None else _FOR_ONE_LAND
    wanted, later = _parted(look, share, math.inf if only is None else only)
    behind = sum(whole.seconds * share(whole) for whole in wanted)
    longest = (lambda ago: math.inf) if in_one else lambda ago: _longest_stride(pace, ago, behind)
    groups = _grouped(look, share, wanted, longest)
    groups += _grouped(look, share, later, lambda ago: math.inf)
    if not groups and not (place is None or head.last.wall > place.wall):
        return Arrears([], look.serial)

    strides: list[Usage] = []
    for periods in groups or [[]]:
        last = periods is groups[-1] if groups else True
        mine = [event for event in happened if last or event.serial <= periods[-1].last]
        happened = happened[len(mine) :]
        for event in mine:
            if event.kind == ESTIMATE:
                strides += _spread(events.estimate_of(event), Moment.at(event.end), head.machine)
        stride = _stride(look, periods, share, head.machine) if periods else None
        stride = stride or Usage(head.last, head.last, 0.0, {}, {}, 0, head.machine)
        strides.append(stride._replace(gaps=tuple(event.gap for event in mine if event.gap)))
    # The land is left holding up what is there now, and not the last stride's mean.
    strides.append(Usage(head.last, head.last, 0.0, {}, head.tenants, 0, head.machine))
    return Arrears(strides, look.serial)


def beginning(look: Look) -> Beginning | None:
    """What a land that starts from nothing should know before its first stride."""
    for event in _unseen(look, None)[1]:
        if event.kind in (HEAD_START, SURVEY) and look.head:
            memory_total = look.head.machine.memory_total
            return Beginning(events.estimate_of(event), memory_total, event.kind == HEAD_START)
    return None


def _unseen(look: Look, place: Moment | None) -> tuple[_Share, list[Event]]:
    """How much of each period the land lacks, and the events."""
    happened = look.events
    if place is None:
        first = max((n for n, event in enumerate(happened) if event.kind == RESET), default=None)
        seen = 0 if first is None else happened[first].serial - 1
        happened = happened[first:]
    elif (bookmark := look.bookmarks().get(place)) is not None:
        seen = bookmark
    else:  # an old copy of the land, or another chronicle than its own

        def by_time(heading: Heading) -> float:
            later = heading.end - place.wall
            return min(later / max(heading.end - heading.start, later), 1.0) if later > 0 else 0.0

        later = (event for event in happened if max(event.start, event.end) > place.wall)
        return by_time, sorted(later, key=lambda event: event.serial)

    def by_serial(heading: Heading) -> float:
        return min(max((heading.last - seen) / (heading.last - heading.first + 1), 0.0), 1.0)

    later = (event for event in happened if event.serial > seen)
    return by_serial, sorted(later, key=lambda event: event.serial)


def _longest_stride(pace: _Pace, ago: float, behind: float) -> float:
    usual = (longest for within, longest in pace.limits if ago < within)
    return min(next(usual, max(ago * pace.growth, 3600)), behind / _FEWEST_STRIDES)


def _in_order(look: Look, share: _Share, whole: Heading | None) -> list[Heading]:
    return sorted(filter(share, look.parts_of(whole)), key=lambda heading: heading.last)


def _parted(look: Look, share: _Share, wall: float) -> tuple[list[Heading], list[Heading]]:
    """The periods that end by a time, and the rest."""
    earlier, later = _in_order(look, share, None), []
    while earlier and earlier[-1].end > wall:
        heading = earlier.pop()
        if heading.start < wall and look.parts_of(heading):
            earlier += _in_order(look, share, heading)
        else:
            later.append(heading)
    return earlier, later[::-1]


def _grouped(
    look: Look, share: _Share, periods: Sequence[Heading], longest: Callable[[float], float]
) -> list[list[Heading]]:
    """The periods of each stride, in the order of recording. They are chosen from the end back."""
    groups: list[list[Heading]] = []
    waiting, ago, room = list(periods), 0.0, -1.0
    while waiting:
        heading = waiting.pop()
        most = longest(ago) * 1.01  # minutes are not quite 60 seconds
        if (heading.seconds > most or share(heading) < 1 or heading.folded) and (
            look.parts_of(heading)
        ):
            waiting += _in_order(look, share, heading)
            continue
        if heading.seconds > room:
            groups.append([])
            room = most
        groups[-1].append(heading)
        ago, room = ago + heading.seconds, room - heading.seconds
    return [group[::-1] for group in reversed(groups)]


def _stride(look: Look, periods: Sequence[Heading], share: _Share, machine: Machine) -> Usage:
    """Rain adds up. Memory is the mean of the periods' peaks."""
    seconds = sum(heading.seconds * share(heading) for heading in periods)
    rows: defaultdict[Plot, list[tuple[int, ...]]] = defaultdict(list)
    for heading in periods:
        part = share(heading)
        weight = heading.seconds * part / seconds if seconds else 1 / len(periods)
        plots, table = look.columns([heading])
        rained = (_scaled(table[measure], part) for measure in (CPU, ESTIMATED))
        more = zip(table[KIND], *rained, _scaled(table[MEMORY], weight), strict=True)
        # A day has some 400,000 rows, too many for a loop in Python.
        deque(map(list.append, map(rows.__getitem__, plots), more), maxlen=0)
    rain, tenants, kinds = {}, {}, tuple(Kind)
    for plot, own in rows.items():
        kind, cpu_ns, estimated_ns, memory = zip(*own, strict=True)
        rain[plot] = Rain(kinds[kind[0]], sum(cpu_ns), sum(estimated_ns))
        if held := sum(memory):
            tenants[plot] = Tenancy(kinds[kind[0]], held, 1)
    return Usage(
        Moment.at(periods[0].start),
        Moment.at(periods[-1].end),
        seconds,
        rain,
        tenants,
        sum(round(heading.unexplained_ns * share(heading)) for heading in periods),
        machine,
    )


def _scaled(values: Iterable[int], share: float) -> Iterable[int]:
    return values if share == 1 else map(math.trunc, map(mul, values, repeat(share)))


def _spread(estimate: Estimate, moment: Moment, machine: Machine) -> Iterator[Usage]:
    count = min(math.ceil(estimate.seconds / 600), _ESTIMATE_STRIDES) or 1
    for index in range(count):
        rain = {
            plot: Rain(kind, *(ns * (index + 1) // count - ns * index // count for ns in amounts))
            for plot, (kind, *amounts) in estimate.rain.items()
        }
        yield Usage(moment, moment, estimate.seconds / count, rain, estimate.tenants, 0, machine)
