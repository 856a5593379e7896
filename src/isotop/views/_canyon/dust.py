"""Strain, as dust in the air."""

import math

from isotop._insight.stalls import RESOURCES, Stall, worst_stall
from isotop._record.usage import Usage

_MEMORY_SECONDS = 15.0
_STEPS = 4


class RecentStalls:
    """Over the last few samples. It is never saved."""

    def __init__(self) -> None:
        self._amounts: dict[str, int] = {}
        self._seconds = 0.0

    def note(self, usage: Usage) -> None:
        kept = 0.0 if usage.gaps else math.exp(-usage.seconds / _MEMORY_SECONDS)
        waited = sum(usage.plot_amounts.get("wait_ms", {}).values())
        amounts = {**usage.machine_amounts, "wait_ms": waited}
        self._seconds = self._seconds * kept + usage.seconds
        self._amounts = {n: int(self._amounts.get(n, 0) * kept) + it for n, it in amounts.items()}
        self._amounts["cores"] = usage.machine.cores

    @property
    def worst(self) -> Stall | None:
        return worst_stall(self._amounts, self._seconds)


def thickness(stall: Stall | None) -> float:
    """From the share that makes a strain to all of the time, in a few steps so as not to pulse."""
    if stall is None:
        return 0.0
    least = next(each.share for each in RESOURCES if each.name == stall.resource)
    return (
        min(2 + math.floor((_STEPS - 1) * math.log(stall.share / least, 1 / least)), _STEPS)
        / _STEPS
    )


def legend(stall: Stall | None) -> tuple[str, ...]:
    return (f"dust = {stall._replace(share=round(stall.share, 1)).phrase}",) if stall else ()
