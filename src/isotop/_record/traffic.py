"""Turns processes' disk counters into each plot's traffic, counted once.

Unlike CPU time, a reaped child's traffic is added to its parent's own counters, with nothing to
tell the two apart.
"""

from collections import Counter
from collections.abc import Mapping

from isotop._record.exits import Exit, ExitLedger, Interval, split
from isotop._record.plausibility import FASTEST_DISK, LARGEST_READING
from isotop._record.usage import PlotDisk
from isotop.model import Kind, Plot, Process

_NONE = {kind: PlotDisk(kind, 0, 0) for kind in Kind}


class TrafficMeter:
    def __init__(self) -> None:
        self._readings: dict[int, tuple[int, int]] = {}
        #: The highest believable reading of each process. A zombie's counters cannot be read.
        self._seen: dict[int, tuple[int, int]] = {}
        #: Each process's bytes in the last interval.
        self._recent: dict[int, int] = {}
        self._ledger = ExitLedger()
        #: The plot of each readable process, and how many of them each plot has.
        self._plots: dict[int, Plot] = {}
        self._members = Counter[Plot]()
        #: A zero for each of those plots, which tells them from plots whose traffic is unknown.
        self._zeros: dict[Plot, PlotDisk] = {}

    def measure(
        self, interval: Interval, readings: Mapping[int, tuple[int, int]]
    ) -> dict[Plot, PlotDisk]:
        """Every plot that has a readable process or had traffic."""
        changed = {pid for pid, _ in readings.items() ^ self._readings.items()}
        changed.update(interval.born)
        for pid in sorted({*changed, *interval.gone, *interval.moved}):
            self._set_plot(pid, interval.after.get(pid) if pid in readings else None)
        exits = [
            Exit(process, list(self._seen.pop(pid, (0, 0))), self._recent.get(pid, 0))
            for pid, process in (interval.gone.items() if readings or self._seen else ())
        ]
        growths = self._growths(readings.keys() & changed, interval, readings)
        if changed:
            self._readings = dict(readings)
        self._recent = {pid: sum(each) for pid, each in growths.items()}

        reaped, traffic = self._ledger.subtract(interval, exits, growths), self._zeros.copy()
        for pid, (read, written) in growths.items():
            weights = _owners(interval.after[pid], reaped.get(pid, []), interval)
            shares = zip(split(read, weights), split(written, weights), strict=True)
            for (process, more_read), (_, more_written) in shares:
                kind, had_read, had_written = traffic.get(process.plot, _NONE[process.kind])
                traffic[process.plot] = PlotDisk(
                    kind, had_read + more_read, had_written + more_written
                )
        return traffic

    def _set_plot(self, pid: int, readable: Process | None) -> None:
        """`readable` is the process with that PID, if it exists and its counters can be read."""
        old = self._plots.get(pid)
        if old == (readable and readable.plot):
            return
        if old:
            del self._plots[pid]
            self._members[old] -= 1
            if not self._members[old]:
                del self._members[old], self._zeros[old]
        if readable:
            self._plots[pid] = readable.plot
            self._members[readable.plot] += 1
            self._zeros[readable.plot] = _NONE[readable.kind]

    def _growths(
        self, pids: set[int], interval: Interval, readings: Mapping[int, tuple[int, int]]
    ) -> dict[int, list[int]]:
        growths, most = {}, FASTEST_DISK * (interval.seconds + 1)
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


def _owners(reaper: Process, exits: list[Exit], interval: Interval) -> list[tuple[Process, float]]:
    """Weights for a process's new traffic: its ended children's, unless it used more CPU time."""
    if exits and interval.used_ns.get(reaper.pid, 0) <= interval.reaped_ns.get(reaper.pid, 0):
        active = [(each.process, float(each.unseen)) for each in exits if each.unseen]
        return active or [(each.process, 1.0 + each.process.cpu_ns) for each in exits]
    return [(reaper, 1.0)]
