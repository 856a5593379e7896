"""When a machine counts as strained, for the digest, the dust and the timeline alike."""

from collections.abc import Mapping
from typing import NamedTuple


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
    shares = {it: min(it.stalled_seconds(machine) / max(seconds, 1e-3), 1.0) for it in RESOURCES}
    worst = max(shares, key=lambda it: shares[it] / it.share)
    return Stall(worst.name, shares[worst]) if shares[worst] >= worst.share else None
