"""Times when processes had to wait for a core, memory or the disk: who caused it, and who paid."""

import itertools
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from isotop._base import abandoning
from isotop._base.text import size
from isotop._base.times import Span
from isotop._insight.digest.finding import STRAIN, Episode
from isotop._insight.digest.habits import is_habit
from isotop._insight.digest.runs import runs
from isotop._insight.digest.surges import cpu_time
from isotop._insight.digest.usage_table import AFTER, BEFORE, Slot
from isotop._insight.stalls import RESOURCES, Resource
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.measures import (
    BLOCKED,
    CPU,
    KIND,
    MEMORY,
    READ,
    SWAP,
    WAIT,
    WRITTEN,
    Row,
    Rows,
    machine_total,
)
from isotop._record.periods import HOUR, PeriodHeader
from isotop._record.usage import OTHERS
from isotop.model import Kind, Plot

#: A long period must hold this long a strain, beyond what is ordinary: all but a tenth have less.
_COARSE_SECONDS, _ORDINARY = 300, 0.9
#: A minute at the edge of a strain, or between two, needs only this much of the usual share.
_AT_AN_EDGE = 1 / 5
_COMPARABLE, _MOST_OCCASIONS = 1 / 4, 3
#: Another occasion counts towards a habit even if it is stalled only this much as hard.
_MILDER = 1 / 3
#: A plot's use is set against what it used in this time before, of which so much is excused.
_BASELINE_SECONDS, _EXCUSED = 6 * 3600, 0.8
#: The least that makes a cause: of what all plots used, and in cores or bytes a second.
_SHARE_OF_A_CAUSE, _LEAST_CORES, _LEAST_DISK_RATE = 0.1, 0.25, 1e4
#: The least that makes a victim.
_SHARE_OF_THE_STALL, _LEAST_SWAPPED = 0.1, 16 << 20

#: The measures that add up to a plot's use of each resource.
_USES = {"cpu": (CPU,), "memory": (MEMORY, SWAP), "disk": (READ, WRITTEN)}
_LEAST_USE = {"cpu": _LEAST_CORES * 1e9, "memory": _LEAST_SWAPPED, "disk": _LEAST_DISK_RATE}


class _Strain:
    """Its rows are read only if they are asked for."""

    def __init__(self, txn: ReadTransaction, resource: Resource, slots: Sequence[Slot]) -> None:
        self._txn, self.resource = txn, resource
        self.span = Span(slots[0].start, slots[-1].end)
        self.stalled = sum(_stalled(resource, slot) for slot in slots)

    @cached_property
    def rows(self) -> Rows:
        return self._txn.total(self._periods)

    @cached_property
    def _used(self) -> Counter[Plot]:
        return self._use_in(self._periods)

    def is_like(self, other: "_Strain") -> bool:
        """Whether that is another occasion, with a comparable stall and work by the same cause."""
        is_apart = other.span.until <= self.span.since or other.span.since >= self.span.until
        if not is_apart or other.stalled < self.stalled * _COMPARABLE:
            return False
        if not (cause := self.cause):
            return True
        return other._used[cause] >= self._used[cause] * _COMPARABLE

    @cached_property
    def _periods(self) -> list[PeriodHeader]:
        return self._txn.cover(self.span.overlaps, self.span.lacks_part_of)

    @property
    def is_brief(self) -> bool:
        """Whether it took only a part of periods that are not kept more finely."""
        seconds = _seconds(self._periods)
        return seconds > _COARSE_SECONDS and self.stalled < seconds * self.resource.share / 2

    @cached_property
    def cause(self) -> Plot | None:
        """Whoever took most of it, and above all more than before."""
        abandoning.check()
        name, used, seconds = self.resource.name, self._used, _seconds(self._periods)
        floor = _LEAST_USE[name] * (1 if name == "memory" else seconds)
        least = max(used.total() * _SHARE_OF_A_CAUSE, floor)
        if self.is_brief and name != "memory":
            least *= self.stalled / seconds / self.resource.share
        outside_ns = machine_total(each.machine for each in self._periods).get("outside_ns")
        # A run sees the whole machine's stalls, and of what others used only their CPU time.
        if outside_ns is not None and (name != "cpu" or outside_ns > used.total()):
            return None
        large = [plot for plot in used if used[plot] >= least and plot not in OTHERS.values()]
        if len(large) < 2:
            return next(iter(large), None)
        if name == "memory":  # it may have been growing for hours
            usual, excused = self._use_in(self._earlier[:1]), _EXCUSED
        else:
            usual = self._use_in(self._earlier)
            excused = _EXCUSED * seconds / _seconds(self._earlier)
        return max(large, key=lambda plot: used[plot] - usual[plot] * excused)

    def victim(self) -> tuple[Plot | None, str]:
        """Another program than the cause, and what befell it."""
        name, rows = self.resource.name, self.rows
        others = [
            plot
            for plot, row in rows.items()
            if plot != self.cause and row[KIND] != Kind.KERNEL and plot not in OTHERS.values()
        ]
        if name == "memory":
            before = self._txn.amounts(self._earlier[-1:], SWAP)
            swapped = {plot: rows[plot][SWAP] - before.get(plot, 0) for plot in others}
            if max(swapped.values(), default=0) >= _LEAST_SWAPPED:
                return max(swapped, key=swapped.__getitem__), "was swapped out"
        column = WAIT if name == "cpu" else BLOCKED
        plot = max(others, key=lambda plot: rows[plot][column], default=None)
        if plot is None or rows[plot][column] / 1000 < self.stalled * _SHARE_OF_THE_STALL:
            return None, ""
        waited = cpu_time(rows[plot][column] / 1000)
        return plot, f"waited {waited} for a core" if name == "cpu" else f"was held up for {waited}"

    @cached_property
    def _earlier(self) -> list[PeriodHeader]:
        span = Span(self.span.since - _BASELINE_SECONDS, self.span.since)
        found = self._txn.cover(span.overlaps, lambda it: it.end > span.until or it.level > HOUR)
        return [each for each in found if each.end <= span.until]

    def _use_in(self, periods: Sequence[PeriodHeader]) -> Counter[Plot]:
        used = Counter[Plot]()
        for measure in _USES[self.resource.name]:
            used.update(self._txn.amounts(periods, measure))
        return used


def _seconds(periods: Sequence[PeriodHeader]) -> float:
    return max(sum(each.seconds for each in periods), 1.0)


def strains(txn: ReadTransaction, span: Span) -> Iterator[Episode]:
    def may_hold_one(period: PeriodHeader) -> bool:
        stalled = (it.stalled_seconds(period.machine) / it.least_seconds for it in RESOURCES)
        return period.level > HOUR or (period.level == HOUR and max(stalled) >= 1 / 2)

    # Only for speed: most spans have no strain, and then the days round them need not be read.
    near = txn.cover(Span(span.since - 60, span.until + 60).overlaps, may_hold_one)
    if not any(_may_be_strained(slot) for slot in _slots(near)):
        return
    around = Span(span.since - BEFORE, span.until + AFTER)
    slots = list(_slots(txn.cover(around.overlaps, may_hold_one)))
    found = {each.name: list(_find(txn, each, slots)) for each in RESOURCES}
    for resource in RESOURCES:
        name = resource.name
        milder = resource._replace(share=resource.share * _MILDER, least_seconds=0)
        occasions = list(_find(txn, milder, slots)) if found[name] else []
        for strain in found[name]:
            if not (strain.span.until > span.since and strain.span.since < span.until):
                continue
            # Paging keeps the disk busy, so the cause of both is the lack of memory.
            if name == "disk" and any(_is_within(strain, other) for other in found["memory"]):
                continue
            others = (
                (other.span.since, other.stalled) for other in occasions if strain.is_like(other)
            )
            if not is_habit(strain.span, strain.stalled, others, _MOST_OCCASIONS):
                yield from _described(strain)


def _slots(periods: Sequence[PeriodHeader]) -> Iterator[Slot]:
    """None shorter than a minute, since any second may be stalled."""
    for _, alike in itertools.groupby(periods, lambda each: each.start // 60):
        group = list(alike)
        if seconds := sum(each.seconds for each in group):
            yield Slot(group[0].start, max(each.end for each in group), seconds, group)


def _stalled(resource: Resource, slot: Slot) -> float:
    return min(sum(resource.stalled_seconds(each.machine) for each in slot.periods), slot.seconds)


def _may_be_strained(slot: Slot) -> bool:
    least = min(slot.seconds, _COARSE_SECONDS) * _AT_AN_EDGE
    return any(_stalled(each, slot) >= least * each.share for each in RESOURCES)


def _find(txn: ReadTransaction, resource: Resource, slots: Sequence[Slot]) -> Iterator[_Strain]:
    stalled = [_stalled(resource, slot) for slot in slots]
    shares = [each / slot.seconds for each, slot in zip(stalled, slots, strict=True)]
    usual = statistics.median_low(shares or [0.0])
    long = sorted(
        it for it, slot in zip(shares, slots, strict=True) if slot.seconds > _COARSE_SECONDS
    )
    ordinary = long[int((len(long) - 1) * _ORDINARY)] if long else 0.0

    def severity(index: int) -> float:
        """1 is a strain. In a long period, that may be a few minutes more than most have."""
        seconds, own = slots[index].seconds, shares[index] / resource.share
        if seconds <= _COARSE_SECONDS:
            return own
        severity = max(
            own, (stalled[index] - ordinary * seconds) / _COARSE_SECONDS / resource.share
        )
        return severity if severity >= 1 else 0.0

    severities = list(map(severity, range(len(slots))))
    strained = {index for index, each in enumerate(severities) if each >= 1}
    least = max(_AT_AN_EDGE, 2 * usual / resource.share)
    beside = {index + step for index in strained for step in (-1, 1)} & set(range(len(slots)))
    edges = {index for index in beside if severities[index] >= least}
    for first, last in runs(sorted(strained | edges)):
        cuts = [i for i in range(first + 1, last + 1) if slots[i].start - slots[i - 1].end >= 90]
        for start, end in zip([first, *cuts], [*cuts, last + 1], strict=True):
            if (
                max(severities[start:end]) >= 1
                and sum(stalled[start:end]) >= resource.least_seconds
            ):
                yield _Strain(txn, resource, slots[start:end])


def _is_within(strain: _Strain, other: _Strain) -> bool:
    (since, until), (start, end) = strain.span, other.span
    return min(until, end) - max(since, start) >= (until - since) / 2


def _described(strain: _Strain) -> Iterator[Episode]:
    resource, rows, cause = strain.resource, strain.rows, strain.cause
    victim, fate = strain.victim()
    if strain.is_brief and not cause:
        return
    if resource.name == "disk" and not victim and any(row[BLOCKED] for row in rows.values()):
        return  # a program that waits only for its own traffic holds nobody up
    clauses = [f"{{who}} {_deed(resource.name, rows[cause])}"] if cause else []
    if victim:
        clauses.append(f"{{whom}} {fate}")
    elif cause and resource.name == "cpu" and rows[cause][WAIT] / 1000 >= strain.stalled / 2:
        clauses.append(f"waited {cpu_time(rows[cause][WAIT] / 1000)} for more")
    lead = f"{resource.state}{' at times' * strain.is_brief} {{during}}"
    wording = f"{lead}: {', and '.join(clauses)}" if clauses else lead
    weight = 1 + strain.stalled / resource.least_seconds / 2
    facts = STRAIN, cause or victim, *strain.span, strain.stalled, wording, weight
    yield Episode(*facts, resource=resource.name, victim=victim)


def _deed(resource: str, row: Row) -> str:
    if resource == "cpu":
        return f"used {cpu_time(row[CPU] / 1e9)} of CPU time"
    if resource == "memory":
        swapped = f" with {size(row[SWAP])} in swap" * (row[SWAP] >= row[MEMORY] / 10)
        return f"held {size(row[MEMORY])}{swapped}"
    ways = (("read", row[READ]), ("wrote", row[WRITTEN]))
    total = row[READ] + row[WRITTEN]
    return " and ".join(f"{verb} {size(amount)}" for verb, amount in ways if amount >= total / 50)
