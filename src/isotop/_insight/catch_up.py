"""What has yet to carve a land: the record since its cursor, in a bounded number of strides."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from operator import mul
from typing import NamedTuple

from isotop._record import events
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.events import ESTIMATE, HEAD_START, SURVEY
from isotop._record.gaps import CLOCK_CHANGE
from isotop._record.measures import CPU, ESTIMATED, KIND, MEMORY
from isotop._record.periods import PeriodHeader
from isotop._record.usage import Estimate, Machine, Moment, PlotCpu, PlotMemory, Usage
from isotop.model import Kind, Plot


class _Pace(NamedTuple):
    """Detail older than about a day erodes away, so strides are short only towards the end."""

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
_Share = Callable[[PeriodHeader], float]


class CatchUp(NamedTuple):
    strides: list[Usage]
    #: That of the last period in them.
    serial: int


class Beginning(NamedTuple):
    estimate: Estimate
    memory_total: int
    #: Whether the estimate shapes the land, or only chooses its base.
    carve: bool


def plan_catch_up(
    txn: ReadTransaction, cursor: Moment | None, only: float | None = None
) -> CatchUp:
    """From a land's last sample, or without one from the last reset.

    If `only` the land of one time will be shown, all that comes later is a single stride.
    """
    head = txn.head
    if head is None or cursor == head.last:
        return CatchUp([], txn.serial)
    share, happened = txn.since(cursor)
    if any(event.kind == CLOCK_CHANGE for event in happened):  # a time may then come twice
        only = None
    pace = _FOR_TRAVEL if only is None else _FOR_ONE_LAND
    wanted, later = _parted(txn, share, math.inf if only is None else only)
    behind = sum(whole.seconds * share(whole) for whole in wanted)
    groups = _grouped(txn, share, wanted, lambda ago: _longest_stride(pace, ago, behind))
    groups += _grouped(txn, share, later, lambda ago: math.inf)
    if not groups and not (cursor is None or head.last.wall > cursor.wall):
        return CatchUp([], txn.serial)

    strides: list[Usage] = []
    for periods in groups or [[]]:
        last = periods is groups[-1] if groups else True
        mine = [event for event in happened if last or event.serial <= periods[-1].last]
        happened = happened[len(mine) :]
        for event in mine:
            if event.kind == ESTIMATE:
                strides += _spread(events.estimate_of(event), Moment.at(event.end), head.machine)
        empty = head.as_usage()._replace(live_plots={})
        stride = _stride(txn, periods, share, head.machine) if periods else empty
        strides.append(stride._replace(gaps=tuple(event.gap for event in mine if event.gap)))
    # The mesas should stand for the present memory, and not the last stride's mean.
    strides.append(head.as_usage())
    return CatchUp(strides, txn.serial)


def beginning(txn: ReadTransaction) -> Beginning | None:
    """What a land that starts from nothing should know before its first stride."""
    for event in txn.since(None).events:
        if event.kind in (HEAD_START, SURVEY) and txn.head:
            memory_total = txn.head.machine.memory_total
            return Beginning(events.estimate_of(event), memory_total, event.kind == HEAD_START)
    return None


def _longest_stride(pace: _Pace, ago: float, behind: float) -> float:
    usual = (longest for within, longest in pace.limits if ago < within)
    return min(next(usual, max(ago * pace.growth, 3600)), behind / _FEWEST_STRIDES)


def _in_order(
    txn: ReadTransaction, share: _Share, whole: PeriodHeader | None
) -> list[PeriodHeader]:
    return sorted(filter(share, txn.parts_of(whole)), key=lambda header: header.last)


def _parted(
    txn: ReadTransaction, share: _Share, wall: float
) -> tuple[list[PeriodHeader], list[PeriodHeader]]:
    """The periods that end by a time, and the rest."""
    earlier, later = _in_order(txn, share, None), []
    while earlier and earlier[-1].end > wall:
        header = earlier.pop()
        if header.start < wall and txn.parts_of(header):
            earlier += _in_order(txn, share, header)
        else:
            later.append(header)
    return earlier, later[::-1]


def _grouped(
    txn: ReadTransaction,
    share: _Share,
    periods: Sequence[PeriodHeader],
    longest: Callable[[float], float],
) -> list[list[PeriodHeader]]:
    """The periods of each stride, in the order of recording. They are chosen from the end back."""
    groups: list[list[PeriodHeader]] = []
    waiting, ago, room = list(periods), 0.0, -1.0
    while waiting:
        header = waiting.pop()
        most = longest(ago) * 1.01  # minutes are not quite 60 seconds
        if (header.seconds > most or share(header) < 1 or header.folded) and txn.parts_of(header):
            waiting += _in_order(txn, share, header)
            continue
        if header.seconds > room:
            groups.append([])
            room = most
        groups[-1].append(header)
        ago, room = ago + header.seconds, room - header.seconds
    return [group[::-1] for group in reversed(groups)]


def _stride(
    txn: ReadTransaction, periods: Sequence[PeriodHeader], share: _Share, machine: Machine
) -> Usage:
    """Rain adds up. Memory is the mean of the periods' peaks."""
    seconds = sum(header.seconds * share(header) for header in periods)
    rows: defaultdict[Plot, list[tuple[int, ...]]] = defaultdict(list)
    for header in periods:
        part = share(header)
        weight = header.seconds * part / seconds if seconds else 1 / len(periods)
        plots, table = txn.columns([header])
        rained = (_scaled(table[measure], part) for measure in (CPU, ESTIMATED))
        more = zip(table[KIND], *rained, _scaled(table[MEMORY], weight), strict=True)
        # A day has some 400,000 rows, too many for a loop in Python.
        deque(map(list.append, map(rows.__getitem__, plots), more), maxlen=0)
    cpu, live_plots, kinds = {}, {}, tuple(Kind)
    for plot, own in rows.items():
        kind, cpu_ns, estimated_ns, memory = zip(*own, strict=True)
        cpu[plot] = PlotCpu(kinds[kind[0]], sum(cpu_ns), sum(estimated_ns))
        if held := sum(memory):
            live_plots[plot] = PlotMemory(kinds[kind[0]], held, 1)
    start, end = Moment.at(periods[0].start), Moment.at(periods[-1].end)
    unexplained_ns = sum(round(header.unexplained_ns * share(header)) for header in periods)
    return Usage(start, end, seconds, cpu, live_plots, unexplained_ns, machine)


def _scaled(values: Iterable[int], share: float) -> Iterable[int]:
    return values if share == 1 else map(math.trunc, map(mul, values, repeat(share)))


def _spread(estimate: Estimate, moment: Moment, machine: Machine) -> Iterator[Usage]:
    count = min(math.ceil(estimate.seconds / 600), _ESTIMATE_STRIDES) or 1
    for index in range(count):
        cpu = {
            plot: PlotCpu(
                kind, *(ns * (index + 1) // count - ns * index // count for ns in amounts)
            )
            for plot, (kind, *amounts) in estimate.cpu.items()
        }
        yield Usage(moment, moment, estimate.seconds / count, cpu, estimate.live_plots, 0, machine)
