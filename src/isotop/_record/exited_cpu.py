"""Recovers the CPU time of processes that ended between samples.

A parent that waits for a child is credited with all of that child's time, its descendants'
included. Whatever a snapshot already showed of them is a debt against that credit. The rest was
never seen, and is shared among the descendants that were caught running.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from isotop.model import Plot, Process

#: A child may be reaped just after its parent was read, so its debt waits for the credit. It
#: cannot wait for ever, because a parent that ignores SIGCHLD is never credited.
DEBT_SAMPLES = 3
_HALF_LIFE_SECONDS = 10.0
_FORGOTTEN_WEIGHT = 0.01
#: Parents are not all read at one instant, so reused PIDs could form a loop.
_DEEPEST_TREE = 256

#: How often each plot was caught running, and one process to stand for it.
Sightings = dict[Plot, tuple[Process, float]]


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
    #: CPU time used by processes that are in both snapshots.
    burned: dict[int, int] = field(default_factory=dict)
    #: Growth of children counters.
    reaped: dict[int, int] = field(default_factory=dict)


@dataclass
class _Debt:
    """The time already seen of a process that is gone."""

    process: Process
    owed_ns: int
    #: The most that it can have used after it was last seen, if it ran long enough to tell.
    tail_ns: int
    #: The PID of its nearest surviving ancestor.
    heir: int
    #: Its parent went too, so init or a subreaper may have been credited in place of the heir.
    orphan: bool
    samples_left: int = DEBT_SAMPLES


class ExitedCpu:
    def __init__(self) -> None:
        self._debts: list[_Debt] = []
        #: Short-lived descendants, by the plot that reaps them, which outlasts any one parent.
        self._caught: dict[Plot, Sightings] = {}
        self._burned: dict[int, int] = {}
        self._seconds = 0.0

    @property
    def awaits_credit(self) -> bool:
        """Whether time used in the last interval may still be credited in the next."""
        return any(debt.owed_ns for debt in self._debts)

    def settle(self, interval: Interval) -> list[tuple[Process, int]]:
        """The time that no snapshot showed, each part with a process of its likely plot."""
        self._fade(interval.seconds)
        self._pass_on_debts(interval)
        for process in interval.gone.values():
            self._bury(process, interval)
        self._burned, self._seconds = interval.burned, interval.seconds

        shares = []
        if interval.reaped:
            credit = self._collect_debts(interval)
            estates: dict[int, list[_Debt]] = {}
            for debt in self._debts:
                estates.setdefault(debt.heir, []).append(debt)
            newborns = _running_newborns(interval)
            for pid, ns in credit.items():
                if ns:
                    heir = interval.after[pid]
                    shares += self._share(ns, heir, estates.get(pid, []), newborns.get(pid, []))

        for debt in self._debts:
            debt.samples_left -= 1
        self._debts = [
            debt
            for debt in self._debts
            if debt.samples_left and (debt.owed_ns or debt.heir not in interval.reaped)
        ]
        return shares

    def _fade(self, seconds: float) -> None:
        factor = 0.5 ** (seconds / _HALF_LIFE_SECONDS)
        for reaper, sightings in list(self._caught.items()):
            self._caught[reaper] = {
                plot: (process, weight * factor)
                for plot, (process, weight) in sightings.items()
                if weight * factor > _FORGOTTEN_WEIGHT
            }
            if not self._caught[reaper]:
                del self._caught[reaper]

    def _pass_on_debts(self, interval: Interval) -> None:
        for debt in self._debts:
            if debt.heir in interval.gone:
                line = _line_to_survivor(interval.gone[debt.heir], interval.before, interval.gone)
                if line:
                    debt.heir, debt.orphan = line[-1].pid, True
        self._debts = [debt for debt in self._debts if debt.heir not in interval.gone]

    def _bury(self, process: Process, interval: Interval) -> None:
        line = _line_to_survivor(process, interval.before, interval.gone)
        if not line:
            return
        burned = self._burned.get(process.pid, 0)
        tail = round(burned * interval.seconds / self._seconds) if self._seconds else burned
        seen = process.cpu_ns + process.children_ns
        self._debts.append(_Debt(process, seen, tail, line[-1].pid, orphan=len(line) > 1))
        if process.running and not burned:
            for reaper in {ancestor.plot for ancestor in line}:
                _note(self._caught.setdefault(reaper, {}), process, 1.0)

    def _collect_debts(self, interval: Interval) -> dict[int, int]:
        """What is left of each credit once the time already seen is taken out."""
        credit = interval.reaped.copy()

        def collect(debt: _Debt, pid: int) -> None:
            if paid := min(debt.owed_ns, credit.get(pid, 0)):
                credit[pid] -= paid
                debt.owed_ns -= paid

        for debt in sorted(self._debts, key=lambda debt: debt.orphan):
            collect(debt, debt.heir)
        for debt in self._debts:
            if debt.orphan and debt.owed_ns:
                for ancestor in ancestors(interval.after[debt.heir], interval.after):
                    owed = debt.owed_ns
                    collect(debt, ancestor.pid)
                    if debt.owed_ns < owed:
                        debt.heir = ancestor.pid
        return credit

    def _share(
        self, ns: int, heir: Process, estate: list[_Debt], newborns: list[Process]
    ) -> list[tuple[Process, int]]:
        tails = [(debt.process, debt.tail_ns) for debt in estate if debt.tail_ns]
        longest = sum(tail for _, tail in tails)
        if longest >= ns:
            return split(ns, [(process, float(tail)) for process, tail in tails])

        likely: Sightings = {}
        for process in newborns:
            if process.cpu_ns < ns:  # else it has already outlived all that it would stand for
                _note(likely, process, 1.0)
        for plot in sorted({heir.plot, *(debt.process.plot for debt in estate)}):
            for process, weight in self._caught.get(plot, {}).values():
                _note(likely, process, weight)
        for process, tail in tails:
            _note(likely, process, tail / ns)
        return tails + split(ns - longest, list(likely.values()) or [(heir, 1.0)])


def ancestors(process: Process, tree: dict[int, Process]) -> Iterator[Process]:
    for _ in range(_DEEPEST_TREE):
        parent = tree.get(process.parent)
        if parent is None or parent is process:
            return
        yield parent
        process = parent


def _line_to_survivor(
    process: Process, tree: dict[int, Process], passing: dict[int, Process]
) -> list[Process]:
    """Ancestors up to the first that is not in `passing`, or nothing if there is none."""
    line = []
    for ancestor in ancestors(process, tree):
        line.append(ancestor)
        if ancestor.pid not in passing:
            return line
    return []


def _running_newborns(interval: Interval) -> dict[int, list[Process]]:
    """By ancestor. They may yet live long, so they count as evidence for this sample only."""
    found: dict[int, list[Process]] = {}
    for process in interval.born.values():
        if process.running:
            for ancestor in _line_to_survivor(process, interval.after, interval.born):
                found.setdefault(ancestor.pid, []).append(process)
    return found


def _note(sightings: Sightings, process: Process, weight: float) -> None:
    sightings[process.plot] = process, weight + sightings.get(process.plot, (process, 0.0))[1]


def split(ns: int, weights: list[tuple[Process, float]]) -> list[tuple[Process, int]]:
    """Shares in proportion to the weights that add up to `ns` exactly."""
    total = sum(weight for _, weight in weights)
    shares = []
    for process, weight in weights[:-1]:
        shares.append((process, int(ns * weight / total)))
    return [*shares, (weights[-1][0], ns - sum(share for _, share in shares))]
