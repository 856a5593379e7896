"""Turns processes' disk counters into each plot's traffic, counted once.

Unlike CPU time, a reaped child's traffic is added to its parent's own counters, with nothing to
tell the two apart.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from isotop._record.exits import Exit, ExitLedger, Interval, split
from isotop._record.plausibility import FASTEST_DISK, LARGEST_READING
from isotop._record.usage import PlotDisk
from isotop.model import Kind, Plot, Process, Snapshot

_NONE = {kind: PlotDisk(kind, 0, 0) for kind in Kind}
_NOTHING = (0, 0, 0)


class Transfer(NamedTuple):
    #: It stands for the plot that the bytes go to.
    process: Process
    #: Whose counters showed them: the same process, unless that has ended.
    reaper: Process
    read: int
    written: int
    cancelled: int = 0
    #: The longest life among the children just reaped whose own counters could never be read.
    unread_seconds: float = 0.0


class TrafficMeter:
    def __init__(self) -> None:
        self._readings: dict[int, tuple[int, int]] = {}
        self._cancelled: dict[int, int] = {}
        #: The highest believable reading of each process. A zombie's counters cannot be read.
        self._seen: dict[int, tuple[int, ...]] = {}
        #: Each process's bytes in the last interval.
        self._recent: dict[int, int] = {}
        self._ledger = ExitLedger()
        #: The plot of each readable process, and how many of them each plot has.
        self._plots: dict[int, Plot] = {}
        self._members = Counter[Plot]()
        #: A zero for each of those plots, which tells them from plots whose traffic is unknown.
        self._zeros: dict[Plot, PlotDisk] = {}

    def measure(self, interval: Interval, snapshot: Snapshot, uptime: float) -> list[Transfer]:
        readings, cancelled = snapshot.disk, snapshot.cancelled
        changed = {pid for pid, _ in readings.items() ^ self._readings.items()}
        changed.update(pid for pid, _ in cancelled.items() ^ self._cancelled.items())
        changed.update(interval.born)
        for pid in sorted({*changed, *interval.gone, *interval.moved}):
            self._set_plot(pid, interval.after.get(pid) if pid in readings else None)
        exits = [
            self._exit(process, uptime)
            for process in (interval.gone.values() if readings or self._seen else ())
        ]
        growths = self._growths(readings.keys() & changed, interval, snapshot)
        if changed:
            self._readings, self._cancelled = dict(readings), dict(cancelled)
        self._recent = {pid: sum(each) for pid, each in growths.items()}

        reaped, transfers = self._ledger.subtract(interval, exits, growths), []
        for pid, growth in growths.items():
            reaper, its_exits = interval.after[pid], reaped.get(pid, [])
            if not its_exits:
                transfers.append(Transfer(reaper, reaper, *growth))
                continue
            weights = _owners(reaper, its_exits, interval)
            unread_seconds = max(each.unread_seconds for each in its_exits)
            shares = zip(*(split(amount, weights) for amount in growth), strict=True)
            for (process, read), (_, written), (_, undone) in shares:
                transfers.append(Transfer(process, reaper, read, written, undone, unread_seconds))
        return transfers

    def by_plot(self, transfers: Iterable[Transfer]) -> dict[Plot, PlotDisk]:
        """Every plot that has a readable process or had traffic."""
        traffic = self._zeros.copy()
        for process, _, read, written, *_ in transfers:
            kind, had_read, had_written = traffic.get(process.plot, _NONE[process.kind])
            traffic[process.plot] = PlotDisk(kind, had_read + read, had_written + written)
        return traffic

    def _exit(self, process: Process, uptime: float) -> Exit:
        seen = self._seen.pop(process.pid, None)
        unread_seconds = 0.0 if seen else uptime - process.started
        return Exit(
            process, list(seen or _NOTHING), self._recent.get(process.pid, 0), unread_seconds
        )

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
        self, pids: set[int], interval: Interval, snapshot: Snapshot
    ) -> dict[int, list[int]]:
        growths, most = {}, FASTEST_DISK * (interval.seconds + 1)
        for pid in sorted(filter(interval.after.__contains__, pids)):
            now = *snapshot.disk[pid], snapshot.cancelled.get(pid, 0)
            if not all(0 <= each < LARGEST_READING for each in now):
                continue
            before = _NOTHING if pid in interval.born else self._seen.get(pid, now)
            growth = [max(new - old, 0) for new, old in zip(now, before, strict=True)]
            if max(growth) <= most:
                self._seen[pid] = tuple(map(max, now, before))
                if any(growth):
                    growths[pid] = growth
        return growths


def _owners(reaper: Process, exits: list[Exit], interval: Interval) -> list[tuple[Process, float]]:
    """Weights for a process's new traffic: its ended children's, unless it used more CPU time."""
    if interval.used_ns.get(reaper.pid, 0) <= interval.reaped_ns.get(reaper.pid, 0):
        active = [(each.process, float(each.unseen)) for each in exits if each.unseen]
        return active or [(each.process, 1.0 + each.process.cpu_ns) for each in exits]
    return [(reaper, 1.0)]
