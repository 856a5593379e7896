"""One counter of one cgroup, set against what its processes have shown."""

import math
from dataclasses import dataclass

from isotop.model import Process

#: Credits this close together are kept as one.
_MERGED_SECONDS = 10.0


@dataclass(slots=True)
class _Entry:
    uptime: float
    amount: int
    owner: Process | None = None


class Balance:
    """Either counter may lead, so a difference is kept until the other catches up.

    Where the cgroup leads, that is an excess. Where the processes do, it is a credit.
    """

    def __init__(self) -> None:
        #: The cgroup's growth less the processes', since `reconcile`.
        self.unreconciled = 0
        #: When a process last came from another cgroup, or left for one.
        self.crossed_at = -math.inf
        self._excesses: list[_Entry] = []
        self._credits: list[_Entry] = []

    @property
    def excess(self) -> int:
        return sum(entry.amount for entry in self._excesses)

    @property
    def credit(self) -> int:
        return sum(entry.amount for entry in self._credits)

    def __bool__(self) -> bool:
        return bool(self.unreconciled or self._excesses or self._credits)

    def take_over(self, other: "Balance") -> None:
        self.unreconciled += other.unreconciled
        self.crossed_at = max(self.crossed_at, other.crossed_at)
        self._excesses = sorted(self._excesses + other._excesses, key=lambda entry: entry.uptime)
        self._credits = sorted(self._credits + other._credits, key=lambda entry: entry.uptime)

    def reconcile(self, uptime: float, owner: Process | None) -> None:
        """`owner` stands for the plot that a new excess belongs to."""
        amount, self.unreconciled = self.unreconciled, 0
        excesses, credits = self._excesses, self._credits
        if amount > 0:
            excesses.append(_Entry(uptime, amount, owner))
        elif amount and credits and uptime - credits[-1].uptime < _MERGED_SECONDS:
            credits[-1].amount -= amount
        elif amount:
            credits.append(_Entry(uptime, -amount))
        while excesses and credits:
            matched = min(excesses[-1].amount, credits[0].amount)
            for entries, end in ((excesses, -1), (credits, 0)):
                entries[end].amount -= matched
                if not entries[end].amount:
                    del entries[end]

    def take_excess(self, until: float, least: int = 1) -> list[tuple[Process, int]]:
        """What has stood since `until`, if it comes to `least`."""
        due = [entry for entry in self._excesses if entry.uptime <= until]
        if sum(entry.amount for entry in due) < least:
            return []
        del self._excesses[: len(due)]
        return [(entry.owner, entry.amount) for entry in due if entry.owner]

    def forget(self, excess_until: float, credit_until: float) -> None:
        self._excesses = [entry for entry in self._excesses if entry.uptime > excess_until]
        self._credits = [entry for entry in self._credits if entry.uptime > credit_until]
