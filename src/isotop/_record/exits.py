"""Keeps what a process used from being counted again when it exits.

When a parent waits for (reaps) a child, the kernel adds the child's lifetime counters to the
parent's. Earlier samples have already counted part of that, so it must be taken out again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from isotop.model import Process

#: A child may be reaped just after its parent was read, so its exit is kept for a few samples.
#: Not for ever, because the counters of a parent that ignores SIGCHLD never grow.
_SAMPLES_KEPT = 3
#: Parents are not all read at one instant, so reused PIDs could form a loop.
_DEEPEST_TREE = 256

#: Amounts, each with a process of the plot that it goes to.
Shares = list[tuple[Process, int]]


@dataclass
class Interval:
    """The difference between two snapshots. Every mapping is by PID."""

    seconds: float
    before: dict[int, Process]
    after: dict[int, Process]
    born: dict[int, Process] = field(default_factory=dict)
    gone: dict[int, Process] = field(default_factory=dict)
    #: Those that have changed their plot.
    moved: list[int] = field(default_factory=list)
    #: Those that have changed their cgroup.
    regrouped: list[int] = field(default_factory=list)
    #: Those that are in both snapshots, with different memory.
    resized: list[int] = field(default_factory=list)
    #: CPU time used by processes that are in both snapshots.
    used_ns: dict[int, int] = field(default_factory=dict)
    #: Growth in the CPU time of the children that each process has reaped.
    reaped_ns: dict[int, int] = field(default_factory=dict)


@dataclass
class Exit:
    process: Process
    #: For each counter, what has been counted and is yet to be taken out of a reaper's growth.
    counted: list[int]
    #: A guess at what it used after the last sample that showed it.
    unseen: int
    #: How long it lived, if its counters could never be read.
    unread_seconds: float = 0.0
    #: The PIDs that may have reaped it, nearest first.
    reapers: list[int] = field(default_factory=list)
    samples_left: int = _SAMPLES_KEPT


class ExitLedger:
    def __init__(self) -> None:
        self.pending: list[Exit] = []

    def subtract(
        self, interval: Interval, exits: Sequence[Exit], growths: dict[int, list[int]]
    ) -> dict[int, list[Exit]]:
        """Take what was already counted of new and pending exits out of `growths`, by PID.

        Returns the exits by the PID that reaped them.
        """
        for each in self.pending:
            if each.reapers[0] in interval.gone:
                each.reapers = _surviving_ancestors(interval.gone[each.reapers[0]], interval)
        for each in exits:
            each.reapers = _surviving_ancestors(each.process, interval)
            # Only an orphan can go to init or a subreaper.
            if each.process.parent not in interval.gone:
                del each.reapers[1:]
        waiting = [each for each in (*self.pending, *exits) if each.reapers]
        self.pending = []
        reaped: dict[int, list[Exit]] = {}
        for each in sorted(waiting, key=lambda each: len(each.reapers)):  # the surest first
            reaper = _take_out(each, growths, interval)
            if reaper is not None:
                reaped.setdefault(reaper, []).append(each)
            each.samples_left -= 1
            if each.samples_left and (reaper is None or any(each.counted)):
                self.pending.append(each)
        return reaped


def _take_out(ended: Exit, growths: dict[int, list[int]], interval: Interval) -> int | None:
    """Returns its likely reaper: the last that it was taken from, else the nearest that grew."""
    reaper = None
    for pid in ended.reapers:
        if pid in growths and (pid == ended.reapers[0] or pid in interval.reaped_ns):
            taken = list(map(min, ended.counted, growths[pid]))
            for counter, amount in enumerate(taken):
                growths[pid][counter] -= amount
                ended.counted[counter] -= amount
            if reaper is None or any(taken):
                reaper = pid
    return reaper


def _surviving_ancestors(process: Process, interval: Interval) -> list[int]:
    line = ancestors(process, interval.before)
    return [each.pid for each in line if each.pid not in interval.gone]


def ancestors(process: Process, tree: dict[int, Process]) -> Iterator[Process]:
    for _ in range(_DEEPEST_TREE):
        parent = tree.get(process.parent)
        if parent is None or parent is process:
            return
        yield parent
        process = parent


def split(amount: int, weights: list[tuple[Process, float]]) -> Shares:
    """Shares in proportion to the weights that add up to `amount` exactly."""
    total = sum(weight for _, weight in weights)
    shares = [(process, int(amount * weight / total)) for process, weight in weights[:-1]]
    return [*shares, (weights[-1][0], amount - sum(share for _, share in shares))]
