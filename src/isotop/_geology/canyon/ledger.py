"""The rain ledger: CPU time in, whole droplets out, nothing lost."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isotop._base.units import QUANTUM_NS
from isotop._numeric.arrays import Array

MOST_TRACERS = 1500
STEPS_TO_DRAIN = 10


@dataclass(eq=False, slots=True)
class Account:
    """One plot's rain. Carry and backlog follow from two counters, so they cannot drift."""

    seed: int
    cell: tuple[int, int]
    kind: int
    cpu_ns: int = 0
    #: Droplets released so far, which is also the next droplet's serial.
    released: int = 0
    #: The plot's own geological time, from the settings.
    rate: float = 1.0

    @property
    def backlog(self) -> int:
        return self.cpu_ns // QUANTUM_NS - self.released


class Shower(NamedTuple):
    """The tracers of one step. Each stands for `weights` droplets."""

    seeds: Array
    serials: Array
    weights: Array
    kinds: Array
    centres: Array
    rates: Array


def tracer_weight(backlog: int) -> int:
    """The smallest power of two that drains the backlog in ten steps at the cap."""
    needed = -(-backlog // (MOST_TRACERS * STEPS_TO_DRAIN))
    return 1 << max(needed - 1, 0).bit_length()


class Ledger:
    def __init__(self) -> None:
        self._waiting: set[Account] = set()

    @property
    def backlog(self) -> int:
        return sum(account.backlog for account in self._waiting)

    def credit(self, account: Account, cpu_ns: int) -> None:
        account.cpu_ns += max(cpu_ns, 0)
        if account.backlog:
            self._waiting.add(account)

    def release(self, turn: int) -> Shower | None:
        """One fixed step's tracers. `turn` rotates who goes first when there are too many."""
        if not self._waiting:
            return None
        return self._release(tracer_weight(self.backlog), MOST_TRACERS, turn)

    def flush(self, most_tracers: int, turn: int) -> Shower | None:
        """The whole backlog at once, in tracers as heavy as that takes."""
        if not self._waiting:
            return None
        full_tracers = max(most_tracers - len(self._waiting), most_tracers // 4)
        return self._release(-(-self.backlog // full_tracers), most_tracers, turn)

    def _release(self, weight: int, most_tracers: int, turn: int) -> Shower:
        accounts = sorted(self._waiting, key=lambda account: account.seed)
        backlogs = np.array([account.backlog for account in accounts], np.int64)
        counts = -(-backlogs // weight)  # a remainder gets a lighter tracer, so it cannot starve
        wanted = int(counts.sum())
        if wanted > most_tracers:
            offset = int(turn * 0.6180339887498949 % 1 * wanted)
            counts = np.diff((np.cumsum(counts) * most_tracers + offset) // wanted, prepend=0)

        owner = np.repeat(np.arange(len(accounts)), counts)
        ahead = (np.arange(owner.size) - (np.cumsum(counts) - counts)[owner]) * weight
        shower = Shower(
            seeds=np.array([account.seed for account in accounts], np.uint64)[owner],
            serials=np.array([account.released for account in accounts], np.int64)[owner] + ahead,
            weights=np.minimum(weight, backlogs[owner] - ahead),
            kinds=np.array([account.kind for account in accounts], np.int64)[owner],
            centres=np.array([account.cell for account in accounts], np.float64)[owner],
            rates=np.array([account.rate for account in accounts])[owner],
        )
        for account, count in zip(accounts, counts.tolist(), strict=True):
            account.released += min(count * weight, account.backlog)
            if not account.backlog:
                self._waiting.remove(account)
        return shower
