"""When a machine counts as strained, for the digest, the dust and the timeline alike."""

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

from isotop._base.times import Span
from isotop._insight.history import HistoryReader
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.measures import machine_total

#: Any few seconds may be stalled, so less than this is never judged alone.
LEAST_SECONDS = 8.0


class Resource(NamedTuple):
    name: str
    #: What is said of it under strain.
    state: str
    #: It is strained while some process is waiting for it for this share of the time.
    share: float
    #: A strain with less time stalled is not told of.
    least_seconds: float

    def stalled_seconds(self, machine: Mapping[str, int]) -> float:
        """0 if unknown. Without the kernel's figure, the plots' waits for each core stand in."""
        stalled_ns = machine.get(f"{self.name}_stalled_ns")
        if stalled_ns is None and self.name == "cpu" and (cores := machine.get("cores")):
            return machine.get("wait_ms", 0) / 1000 / cores
        return (stalled_ns or 0) / 1e9


RESOURCES = (
    Resource("cpu", "CPU was short", 0.5, 45),
    Resource("memory", "Memory was short", 0.1, 10),
    Resource("disk", "The disk was overloaded", 0.3, 30),
)


class Stall(NamedTuple):
    resource: str
    #: Of the time, from 0 to 1.
    share: float

    @property
    def phrase(self) -> str:
        return f"stalled {self.share:.0%} for {'CPU' if self.resource == 'cpu' else self.resource}"


def worst_stall(machine: Mapping[str, int], seconds: float) -> Stall | None:
    """Of the resource that is furthest into strain, if any is."""
    if seconds < LEAST_SECONDS:
        return None
    shares = {it: min(it.stalled_seconds(machine) / seconds, 1.0) for it in RESOURCES}
    worst = max(shares, key=lambda it: shares[it] / it.share)
    return Stall(worst.name, shares[worst]) if shares[worst] >= worst.share else None


def stall_at(history: HistoryReader, wall: float) -> Stall | None:
    """In the period that holds a time, or in the seconds round it."""
    span = Span(wall - LEAST_SECONDS, wall + LEAST_SECONDS)
    near = history.read(lambda txn: txn.cover(span.overlaps, bool))
    holding = [each for each in near if each.start <= wall < each.end]
    periods = holding if holding and holding[0].seconds >= LEAST_SECONDS else near
    return worst_stall(
        machine_total(it.machine for it in periods), sum(it.seconds for it in periods)
    )


def stalls_along(txn: ReadTransaction, first: float, step: float, count: int) -> list[Stall | None]:
    """For each of these bins, the worst of the periods that reach into it."""
    span = Span(first, first + step * count)
    periods = txn.cover(span.overlaps, lambda it: it.end - it.start > 2 * step)
    found: list[Stall | None] = [None] * count
    for _, alike in itertools.groupby(periods, lambda it: it.start // (2 * LEAST_SECONDS)):
        group = list(alike)
        seconds = sum(each.seconds for each in group)
        if stall := worst_stall(machine_total(each.machine for each in group), seconds):
            low, high = (group[0].start - first) // step, math.ceil((group[-1].end - first) / step)
            for index in range(max(int(low), 0), min(high, count)):
                found[index] = max(stall, found[index] or stall, key=lambda it: it.share)
    return found
