"""Turns the cumulative counters of successive snapshots into rain and tenancies."""

from isotop._record.recovery import Interval, Recovery
from isotop._record.usage import Rain, Tenancy, Usage
from isotop.model import Plot, Process, Snapshot

#: The machine's busy time is counted in ticks, and not read at the same instant as the processes.
#: This much, per core, may be borrowed from the next sample or kept for it.
_SLACK_NS = 50_000_000


class Meter:
    def __init__(self) -> None:
        self._previous: Snapshot | None = None
        self._known: dict[int, Process] = {}
        self._tenants: dict[Plot, Tenancy] = {}
        self._recovery = Recovery()
        self._spare_ns = 0

    def measure(self, snapshot: Snapshot) -> Usage:
        """What happened since the last snapshot. The first of a run or of a boot is a baseline."""
        previous, self._previous = self._previous, snapshot
        if previous is None or previous.boot != snapshot.boot or previous.uptime > snapshot.uptime:
            return self._baseline(snapshot)

        seconds = max(0.0, snapshot.uptime - previous.uptime - (snapshot.slept - previous.slept))
        current = {process.pid: process for process in snapshot.processes}
        interval = Interval(seconds, self._known, current)
        self._known = current
        measured = self._compare(interval, previous.uptime)
        recovered = self._recovery.settle(interval)

        unexplained = 0
        if snapshot.busy_ns is not None and previous.busy_ns is not None:
            unseen = max(0, snapshot.busy_ns - previous.busy_ns) - sum(ns for _, ns in measured)
            recovered, unexplained = self._bound(recovered, unseen, _SLACK_NS * snapshot.cores)

        rain: dict[Plot, Rain] = {}
        _pour(rain, measured, snapshot.estimated)
        _pour(rain, recovered, estimated=True)
        return Usage(seconds, rain, self._tenants.copy(), unexplained)

    def _baseline(self, snapshot: Snapshot) -> Usage:
        self._known = {process.pid: process for process in snapshot.processes}
        self._tenants = {}
        self._recovery = Recovery()
        self._spare_ns = 0
        for process in self._known.values():
            self._house(process, process.memory_bytes, 1)
        return Usage(0.0, {}, self._tenants.copy())

    def _compare(self, interval: Interval, since: float) -> list[tuple[Process, int]]:
        """Fill in the interval, update the tenancies and return each process's own CPU time."""
        before = interval.before
        measured = []
        for pid, process in interval.after.items():
            old = before.get(pid)
            if old is process:  # sources reuse the object of a process that has not changed
                continue
            own, children = process.cpu_ns, process.children_ns
            if old is not None and old.started == process.started:
                own -= old.cpu_ns
                children -= old.children_ns
                if own > 0:
                    interval.burned[pid] = own
                if old.plot != process.plot:
                    self._house(old, -old.memory_bytes, -1)
                    self._house(process, process.memory_bytes, 1)
                elif old.memory_bytes != process.memory_bytes:
                    self._house(process, process.memory_bytes - old.memory_bytes, 0)
            else:
                if old is not None:
                    interval.gone[pid] = old
                self._house(process, process.memory_bytes, 1)
                if process.started < since:  # it was there before, but could not be read
                    continue
                interval.born[pid] = process
            if own > 0:
                measured.append((process, own))
            if children > 0:
                interval.reaped[pid] = children
        for pid in sorted(before.keys() - interval.after.keys()):
            interval.gone[pid] = before[pid]
        for old in interval.gone.values():
            self._house(old, -old.memory_bytes, -1)
        return measured

    def _house(self, process: Process, memory: int, members: int) -> None:
        kind, held, count = self._tenants.get(process.plot) or (process.kind, 0, 0)
        if count + members:
            self._tenants[process.plot] = Tenancy(kind, held + memory, count + members)
        else:
            del self._tenants[process.plot]

    def _bound(
        self, recovered: list[tuple[Process, int]], unseen_ns: int, slack_ns: int
    ) -> tuple[list[tuple[Process, int]], int]:
        """Cut recovered time down to what the machine did unseen; what is left is unexplained."""
        spare = self._spare_ns + unseen_ns
        allowed = max(0, spare + slack_ns)
        claimed = sum(ns for _, ns in recovered)
        if claimed > allowed:
            recovered = [(process, ns * allowed // claimed) for process, ns in recovered]
        spare -= min(claimed, allowed)
        kept = slack_ns + (max(0, unseen_ns) if self._recovery.awaits_credit else 0)
        self._spare_ns = max(-slack_ns, min(spare, kept))
        return recovered, max(0, spare - kept)


def _pour(rain: dict[Plot, Rain], shares: list[tuple[Process, int]], estimated: bool) -> None:
    for process, ns in shares:
        if ns:
            kind, total, inferred = rain.get(process.plot) or (process.kind, 0, 0)
            rain[process.plot] = Rain(kind, total + ns, inferred + ns * estimated)
