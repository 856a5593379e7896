"""Recovers the CPU time of processes that ended between samples.

It reaches the counter of whoever reaps them. The part that no snapshot showed goes first to the
processes that were seen to end, and then to the short-lived descendants that were caught running.
"""

from isotop._record.exits import Exit, ExitLedger, Interval, ancestors, split
from isotop.model import Plot, Process

_HALF_LIFE_SECONDS = 10.0
_FORGOTTEN_WEIGHT = 0.01

#: How often each plot was caught running, and one process to stand for it.
Sightings = dict[Plot, tuple[Process, float]]
#: A plot and a cgroup. Two tabs of a terminal have one plot, but not the same children.
_Reaper = tuple[Plot, str]


class ExitedCpu:
    def __init__(self) -> None:
        self._ledger = ExitLedger()
        #: Short-lived descendants, by the plot that reaps them, which outlasts any one parent.
        self._caught: dict[_Reaper, Sightings] = {}
        #: What each PID used in the last interval, and how long that was.
        self._used_ns: dict[int, int] = {}
        self._seconds = 0.0

    @property
    def awaits_reaping(self) -> bool:
        """Whether time used in the last interval may still reach a parent in the next."""
        return any(each.counted[0] for each in self._ledger.pending)

    def recover(self, interval: Interval) -> list[tuple[Process, int]]:
        """The time that no snapshot showed, each part with a process of its likely plot."""
        self._fade(interval.seconds)
        exits = [self._note_exit(process, interval) for process in interval.gone.values()]
        self._used_ns, self._seconds = interval.used_ns, interval.seconds
        growths = {pid: [ns] for pid, ns in interval.reaped_ns.items()}
        reaped = self._ledger.subtract(interval, exits, growths)
        newborns = _running_newborns(interval) if growths else {}
        shares = []
        for pid, (ns,) in growths.items():
            if ns:
                reaper = interval.after[pid]
                shares += self._share(ns, reaper, reaped.get(pid, []), newborns.get(pid, []))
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

    def _note_exit(self, process: Process, interval: Interval) -> Exit:
        used_ns = self._used_ns.get(process.pid, 0)
        if process.running and not used_ns:
            line = _line_to_survivor(process, interval.before, interval.gone)
            for reaper in {(ancestor.plot, ancestor.cgroup) for ancestor in line}:
                _note(self._caught.setdefault(reaper, {}), process, 1.0)
        # At most, it ran at its last rate until this sample.
        unseen = round(used_ns * interval.seconds / self._seconds) if self._seconds else used_ns
        return Exit(process, [process.cpu_ns + process.children_ns], unseen)

    def _share(
        self, ns: int, reaper: Process, exits: list[Exit], newborns: list[Process]
    ) -> list[tuple[Process, int]]:
        tails = [(each.process, each.unseen) for each in exits if each.unseen]
        tails_ns = sum(tail for _, tail in tails)
        if tails_ns >= ns:
            return split(ns, [(process, float(tail)) for process, tail in tails])

        likely: Sightings = {}
        for process in newborns:
            if process.cpu_ns < ns:  # else it has used more than those that it stands for
                _note(likely, process, 1.0)
        line = reaper, *(each.process for each in exits)
        for key in sorted({(each.plot, each.cgroup) for each in line}):
            for process, weight in self._caught.get(key, {}).values():
                _note(likely, process, weight)
        for process, tail in tails:
            _note(likely, process, tail / ns)
        return tails + split(ns - tails_ns, list(likely.values()) or [(reaper, 1.0)])


def _line_to_survivor(
    process: Process, tree: dict[int, Process], skipped: dict[int, Process]
) -> list[Process]:
    """Ancestors up to the first that is not in `skipped`, or nothing if there is none."""
    line = []
    for ancestor in ancestors(process, tree):
        line.append(ancestor)
        if ancestor.pid not in skipped:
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
