"""Recovers the CPU time of a process tree's members that ended between samples.

Unlike a whole machine, a tree has an exact total: its live members' counters, with those for the
children that they have reaped. What that has gained beyond all that was counted was used unseen,
and is shared among the plots whose processes have lately been seen to end.
"""

from collections import Counter

from isotop._record.exits import Interval, split
from isotop.model import Plot, Process

_HALF_LIFE_SECONDS = 2.0
_FORGOTTEN_NS = 1e6
#: A process can be reaped between the readings of its parent and of itself.
_SAMPLES_IN_DEBT = 3


class TreeExits:
    """Without `children_counters`, as on macOS, the total is known only once all are reaped."""

    awaits_reaping = False

    def __init__(self, children_counters: bool) -> None:
        self._children_counters = children_counters
        self._counted_ns: int | None = None
        self._samples_in_debt = 0
        #: What was seen of those whom nobody in the tree reaped. The rest of their time is lost.
        self.unreaped_ns = 0
        #: By PID, the unseen time that each would stand for if it ended now.
        self._unseen_ns: dict[int, float] = {}
        self._weights, self._examples = Counter[Plot](), dict[Plot, Process]()

    def recover(self, interval: Interval) -> list[tuple[Process, int]]:
        total_ns = sum(each.cpu_ns + each.children_ns for each in interval.after.values())
        if self._counted_ns is None:
            self._counted_ns = total_ns
            return []
        seen_ns = sum(interval.used_ns.values()) + sum(it.cpu_ns for it in interval.born.values())
        self._counted_ns += seen_ns
        unseen_ns = total_ns - self._counted_ns
        self._weigh(interval, seen_ns + max(unseen_ns, 0))
        self._samples_in_debt = self._samples_in_debt + 1 if unseen_ns < 0 else 0
        # A lasting debt means that nobody in the tree reaped someone.
        if unseen_ns > 0 or (self._children_counters and self._samples_in_debt > _SAMPLES_IN_DEBT):
            self._counted_ns = total_ns
            self.unreaped_ns += max(-unseen_ns, 0)
        if unseen_ns <= 0:
            return []
        weights = [(self._examples[plot], float(ns)) for plot, ns in self._weights.items()]
        reapers = [(interval.after[pid], float(ns)) for pid, ns in interval.reaped_ns.items()]
        return split(unseen_ns, weights or reapers or [(next(iter(interval.after.values())), 1.0)])

    def _weigh(self, interval: Interval, used_ns: int) -> None:
        if self._children_counters:
            kept = 0.5 ** (interval.seconds / _HALF_LIFE_SECONDS)
            faded = ((plot, int(ns * kept)) for plot, ns in self._weights.items())
            self._weights = Counter({plot: ns for plot, ns in faded if ns > _FORGOTTEN_NS})
        for pid, process in interval.gone.items():
            if ns := int(self._unseen_ns.get(pid, 0)):
                self._weights[process.plot] += ns
                self._examples[process.plot] = process
        self._examples = {plot: self._examples[plot] for plot in self._weights}
        # One that was seen twice goes on for half an interval, on average. One that is caught
        # running only once stands for a whole interval's work of others too brief to be caught.
        running = sum(process.running for process in interval.after.values())
        each_ns = min(used_ns / max(running, 1), interval.seconds * 1e9)
        self._unseen_ns = {pid: ns / 2 for pid, ns in interval.used_ns.items()}
        for pid, process in interval.born.items():
            self._unseen_ns[pid] = max(
                each_ns * process.running - process.cpu_ns, process.cpu_ns / 8
            )
