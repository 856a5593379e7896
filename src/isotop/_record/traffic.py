"""Turns processes' disk counters into each plot's traffic, counted once.

When a parent waits for a child, the child's counters are added to its own, with nothing to tell
them apart. So what was already seen of a process that is gone is a debt against its ancestors.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from isotop._record.exited_cpu import DEBT_SAMPLES, Interval, ancestors, split
from isotop._record.plausibility import LARGEST_READING
from isotop._record.usage import PlotDisk
from isotop.model import Kind, Plot, Process

#: Bytes a second that no storage reaches.
_FASTEST = 1 << 40
_NONE = {kind: PlotDisk(kind, 0, 0) for kind in Kind}


@dataclass
class _Debt:
    process: Process
    #: Bytes read and written.
    owed: list[int]
    #: Its traffic in the last sample that showed it.
    pace: int
    #: Its surviving ancestors that may be credited with it, nearest first.
    heirs: list[int]
    samples_left: int = DEBT_SAMPLES


class TrafficMeter:
    def __init__(self) -> None:
        self._readings: dict[int, tuple[int, int]] = {}
        #: The last sound reading of each process. A zombie's counters cannot be read.
        self._seen: dict[int, tuple[int, int]] = {}
        self._paces: dict[int, int] = {}
        self._debts: list[_Debt] = []
        #: The plot of each readable process, how many each plot has, and no traffic for each.
        self._homes: dict[int, Plot] = {}
        self._members = Counter[Plot]()
        self._readable: dict[Plot, PlotDisk] = {}

    def measure(
        self, interval: Interval, readings: Mapping[int, tuple[int, int]]
    ) -> dict[Plot, PlotDisk]:
        """Every plot that has a readable process or had traffic."""
        changed = {pid for pid, _ in readings.items() ^ self._readings.items()}
        changed.update(interval.born)
        for pid in sorted({*changed, *interval.gone, *interval.moved}):
            self._house(pid, interval.after.get(pid) if pid in readings else None)
        if readings or self._seen:
            for process in interval.gone.values():
                self._bury(process, interval)
        growths = self._growths(readings.keys() & changed, interval, readings)
        if changed:
            self._readings = dict(readings)
        self._paces = {pid: sum(each) for pid, each in growths.items()}

        estates, traffic = self._collect_debts(growths, interval), self._readable.copy()
        for pid, (read, written) in growths.items():
            weights = _owners(interval.after[pid], estates.get(pid, []), interval)
            shares = zip(split(read, weights), split(written, weights), strict=True)
            for (process, more_read), (_, more_written) in shares:
                kind, had_read, had_written = traffic.get(process.plot, _NONE[process.kind])
                traffic[process.plot] = PlotDisk(
                    kind, had_read + more_read, had_written + more_written
                )
        return traffic

    def _house(self, pid: int, readable: Process | None) -> None:
        old = self._homes.get(pid)
        if old == (readable and readable.plot):
            return
        if old:
            del self._homes[pid]
            self._members[old] -= 1
            if not self._members[old]:
                del self._members[old], self._readable[old]
        if readable:
            self._homes[pid] = readable.plot
            self._members[readable.plot] += 1
            self._readable[readable.plot] = _NONE[readable.kind]

    def _growths(
        self, pids: set[int], interval: Interval, readings: Mapping[int, tuple[int, int]]
    ) -> dict[int, list[int]]:
        growths, most = {}, _FASTEST * (interval.seconds + 1)
        for pid in sorted(filter(interval.after.__contains__, pids)):
            now = readings[pid]
            if not all(0 <= each < LARGEST_READING for each in now):
                continue
            before = (0, 0) if pid in interval.born else self._seen.get(pid, now)
            growth = [max(new - old, 0) for new, old in zip(now, before, strict=True)]
            if max(growth) <= most:
                self._seen[pid] = max(now[0], before[0]), max(now[1], before[1])
                if any(growth):
                    growths[pid] = growth
        return growths

    def _bury(self, process: Process, interval: Interval) -> None:
        seen = self._seen.pop(process.pid, (0, 0))
        line = list(ancestors(process, interval.before))
        heirs = [each.pid for each in line if each.pid not in interval.gone]
        if heirs and heirs[0] == process.parent:  # else it is an orphan, which any may adopt
            del heirs[1:]
        self._debts.append(_Debt(process, list(seen), self._paces.get(process.pid, 0), heirs))

    def _collect_debts(
        self, growths: dict[int, list[int]], interval: Interval
    ) -> dict[int, list[_Debt]]:
        """Take what was already seen out of the growths. Returns the departed, by their heir."""
        estates: dict[int, list[_Debt]] = {}
        if not self._debts:
            return estates
        for debt in sorted(self._debts, key=lambda debt: len(debt.heirs)):  # the surest first
            if gone := [pid for pid in debt.heirs[:1] if pid in interval.gone]:
                line = ancestors(interval.gone[gone[0]], interval.before)
                debt.heirs = [each.pid for each in line if each.pid not in interval.gone]
            for pid in debt.heirs:
                if pid in growths and (pid == debt.heirs[0] or pid in interval.reaped):
                    estates.setdefault(pid, []).append(debt)
                    for way, owed in enumerate(debt.owed):
                        paid = min(owed, growths[pid][way])
                        growths[pid][way] -= paid
                        debt.owed[way] -= paid
            debt.samples_left -= 1
        settled = {id(debt) for debts in estates.values() for debt in debts if not any(debt.owed)}
        self._debts = [
            debt for debt in self._debts if debt.samples_left and id(debt) not in settled
        ]
        return estates


def _owners(heir: Process, estate: list[_Debt], interval: Interval) -> list[tuple[Process, float]]:
    """What is left is the last of its children's, unless it has worked more than they."""
    if estate and interval.burned.get(heir.pid, 0) <= interval.reaped.get(heir.pid, 0):
        moving = [(debt.process, float(debt.pace)) for debt in estate if debt.pace]
        return moving or [(debt.process, 1.0 + debt.process.cpu_ns) for debt in estate]
    return [(heir, 1.0)]
