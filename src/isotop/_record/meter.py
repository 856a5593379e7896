"""Turns the cumulative counters of successive snapshots into each plot's usage."""

import math

from isotop._record.cancelled_writes import CancelledWrites
from isotop._record.cgroup_ledger import CgroupLedger
from isotop._record.exited_cpu import ExitedCpu
from isotop._record.exits import Interval, Shares
from isotop._record.gaps import NOT_RECORDING, STALL, gaps_between
from isotop._record.kills import KillWatch
from isotop._record.plausibility import (
    LARGEST_READING,
    Counter,
    cores_of,
    is_possible,
    moment_of,
    room_for,
)
from isotop._record.strain_meter import StrainMeter, by_plot
from isotop._record.traffic import TrafficMeter, Transfer
from isotop._record.tree_exits import TreeExits
from isotop._record.usage import Gap, Machine, Moment, PlotCpu, PlotDisk, PlotMemory, Usage
from isotop._record.users import TRAFFIC, UserMeter
from isotop.model import Plot, Process, Snapshot

#: The machine's busy time is counted in ticks, and not read at the same instant as the processes.
#: This much, per core, may be borrowed from the next sample or kept for it.
_SLACK_NS = 50_000_000
#: A sample this late means that the program was stopped, or that the machine stalled.
_LATE_SECONDS = 30.0


class Meter:
    """`sample_seconds` is how far apart samples are meant to be, if they keep to a rhythm.

    `exits` is for snapshots of one process tree, and not of a whole machine.
    """

    def __init__(self, sample_seconds: float = math.inf, exits: TreeExits | None = None) -> None:
        self._tree_exits = exits
        self._longest_seconds = sample_seconds + _LATE_SECONDS
        self._last: Moment | None = None
        self._busy_ns: int | None = None
        self._users = UserMeter()
        #: All the writes that have been taken back.
        self.cancelled_bytes = 0
        self._restart()

    def _restart(self) -> None:
        self._known: dict[int, Process] = {}
        self._live_plots: dict[Plot, PlotMemory] = {}
        self._exited = self._tree_exits or ExitedCpu()
        # A child's whole life reaches its parent's counter at once.
        self._own, self._children = Counter(may_leap=False), Counter(may_leap=True)
        self._traffic, self._kills = TrafficMeter(), KillWatch()
        self._cgroups, self._cancelled = CgroupLedger(), CancelledWrites()
        self._strain = StrainMeter()
        #: CPU time that only cgroups showed, and that did not fit into its sample.
        self._deferred: Shares = []
        #: Busy time carried over from earlier samples, or if negative, borrowed from the next.
        self._spare_ns = 0

    def measure(self, snapshot: Snapshot) -> Usage:
        """What happened since the last snapshot. The first of a run or of a boot is a baseline."""
        end = moment_of(snapshot, self._last)
        start, busy_before = self._last or end, self._busy_ns
        baseline = self._last is None or start.boot != end.boot or start.uptime > end.uptime
        self._last, self._busy_ns = end, snapshot.busy_ns
        if baseline:
            self._restart()
        elapsed = 0.0 if baseline else end.uptime - start.uptime
        seconds = min(max(elapsed - (end.slept - start.slept), 0.0), elapsed)
        room_ns = room_for(cores_of(snapshot), seconds)

        interval = Interval(seconds, self._known, {each.pid: each for each in snapshot.processes})
        self._known = interval.after
        measured, implausible = self._compare(interval, None if baseline else start.uptime, room_ns)
        measured = _within(measured, room_ns)
        used_ns = _total(measured)
        self._cgroups.begin(snapshot, end.uptime, interval, cores_of(snapshot))
        recovered = self._exited.recover(interval)
        confirmed, recovered = self._cgroups.charge_cpu(measured, recovered, interval)
        transfers, cancelled = self._process_traffic(interval, snapshot, end.uptime)
        excess, more_transfers = self._cgroups.reconcile(interval, snapshot.disk)
        if excess or self._deferred:
            excess = self._fitted(excess, room_ns - used_ns - _total(confirmed + recovered))
        unexplained, busy_ns = 0, None
        if not baseline and snapshot.busy_ns is not None and busy_before is not None:
            busy_ns = snapshot.busy_ns - busy_before
        if busy_ns is not None and 0 <= busy_ns <= min(room_ns, LARGEST_READING):
            slack_ns = _SLACK_NS * max(snapshot.cores, 1)
            unseen_ns = busy_ns - used_ns
            recovered, unexplained = self._bound(confirmed, recovered, excess, unseen_ns, slack_ns)
        else:
            recovered, busy_ns = confirmed + recovered + excess, None
        recovered = _within(recovered, room_ns - used_ns)
        if busy_ns is None:
            busy_ns = used_ns + _total(recovered)

        cpu: dict[Plot, PlotCpu] = {}
        _add_cpu(cpu, measured, snapshot.estimated)
        _add_cpu(cpu, recovered, estimated=True)
        gaps = gaps_between(start, end, watched=True)
        machine_amounts = self._strain.of_machine(snapshot, seconds)
        if seconds > self._longest_seconds and not snapshot.estimated:
            stalled_ns = machine_amounts.get("memory_stalled_ns", 0)
            reason = STALL if stalled_ns >= seconds * 1e9 / 2 else NOT_RECORDING
            gaps.append(Gap(max(end.wall - seconds, 0.0), end.wall, reason))
        is_away = any(gap.reason == NOT_RECORDING for gap in gaps)
        kills = self._kills.measure(interval, snapshot, end.uptime, is_away)
        busy_cores = busy_ns / seconds / 1e9 if seconds else 0.0
        disk = self._traffic.by_plot(transfers + more_transfers)
        moved = [(each.process, each.read + each.written) for each in transfers + more_transfers]
        amounts = self._strain.of_processes(snapshot, interval, end.uptime)
        used = {"cpu_ns": measured + recovered, TRAFFIC: moved, **amounts}
        return Usage(
            start,
            end,
            seconds,
            cpu,
            self._live_plots.copy(),
            unexplained,
            _machine(snapshot, implausible, busy_cores, self._kills.told),
            tuple(gaps),
            disk,
            kills,
            snapshot.processes,
            _take_back(disk, cancelled),
            by_plot(amounts, snapshot),
            machine_amounts,
            *self._users.measure(snapshot.processes, used),
        )

    def _process_traffic(
        self, interval: Interval, snapshot: Snapshot, uptime: float
    ) -> tuple[list[Transfer], Shares]:
        """What processes' counters show, and whose writes they show to be cancelled."""
        if not (transfers := self._traffic.measure(interval, snapshot, uptime)):
            return [], []
        transfers = self._cgroups.without_others(transfers)
        cancelled = self._cancelled.take_back(transfers, uptime)
        for each in transfers:
            self._cgroups.charge_disk(each.process, each.read, each.written)
        for process, amount in cancelled:
            self._cgroups.charge_disk(process, 0, -amount)
            self.cancelled_bytes += amount
        return transfers, cancelled

    def _fitted(self, excess: Shares, room_ns: float) -> Shares:
        """Cgroups are not read at every sample, so what they show may need several."""
        due, self._deferred = self._deferred + excess, []
        fitted = _within(due, max(room_ns, 0))
        left: dict[Process, int] = {}
        for (process, ns), (_, given) in zip(due, fitted, strict=True):
            left[process] = left.get(process, 0) + ns - given
        self._deferred = [share for share in left.items() if share[1]]
        return fitted

    def _compare(
        self, interval: Interval, since: float | None, room_ns: float
    ) -> tuple[Shares, int]:
        """Fill in the interval and update each plot's memory.

        `since` is the uptime of the last sample. Returns each process's own CPU time, and how many
        readings were not believed.
        """
        before, after = interval.before, interval.after
        measured, implausible, added = [], 0, 0
        # Sources reuse the object of a process that has not changed.
        for process in [each for pid, each in after.items() if before.get(pid) is not each]:
            pid, old = process.pid, before.get(process.pid)
            if not is_possible(process):
                implausible += 1
                if old is None:
                    del after[pid]
                else:
                    after[pid] = old
                continue
            if old is not None and old.started == process.started:
                self._update_memory(old, process, interval)
            else:
                if old is not None:
                    interval.gone[pid] = old
                added += old is None
                self._own.forget(pid)
                self._children.forget(pid)
                self._add_to_plot(process, process.memory_bytes, 1)
                if since is None or not process.started >= since:  # it was there, but unread
                    continue
                interval.born[pid] = process
                old = process._replace(cpu_ns=0, children_ns=0)
            own = self._own.growth(pid, old.cpu_ns, process.cpu_ns, room_ns)
            implausible += own is None
            if own:
                measured.append((process, own))
                if pid not in interval.born:
                    interval.used_ns[pid] = own
            if reaped := self._children.growth(pid, old.children_ns, process.children_ns, room_ns):
                interval.reaped_ns[pid] = reaped
        for pid in sorted(before.keys() - after.keys()) if len(after) < len(before) + added else ():
            interval.gone[pid] = before[pid]
            self._own.forget(pid)
            self._children.forget(pid)
        for old in interval.gone.values():
            self._add_to_plot(old, -old.memory_bytes, -1)
        return measured, implausible

    def _update_memory(self, old: Process, process: Process, interval: Interval) -> None:
        if old.memory_bytes != process.memory_bytes:
            interval.resized.append(process.pid)
        if old.cgroup != process.cgroup:
            interval.regrouped.append(process.pid)
        if old.plot != process.plot:
            interval.moved.append(process.pid)
            self._add_to_plot(old, -old.memory_bytes, -1)
            self._add_to_plot(process, process.memory_bytes, 1)
        elif old.memory_bytes != process.memory_bytes:
            self._add_to_plot(process, process.memory_bytes - old.memory_bytes, 0)

    def _add_to_plot(self, process: Process, memory: int, members: int) -> None:
        kind, held, count = self._live_plots.get(process.plot) or (process.kind, 0, 0)
        if count + members:
            self._live_plots[process.plot] = PlotMemory(kind, held + memory, count + members)
        else:
            del self._live_plots[process.plot]

    def _bound(
        self, confirmed: Shares, recovered: Shares, excess: Shares, unseen_ns: int, slack_ns: int
    ) -> tuple[Shares, int]:
        """Limit what is not sure to the busy time that nothing else accounts for.

        What cgroups count is sure: Linux measures their time, but only samples the machine's.
        Returns all that is believed, and the busy time that is still unexplained.
        """
        spare, shares = self._spare_ns + unseen_ns, confirmed
        if recovered or excess:
            sure_ns = max(_total(excess) - self._cgroups.doubted_ns(), 0) if excess else 0
            left_ns = max(spare + slack_ns - _total(confirmed) - sure_ns, 0)
            recovered = _within(recovered, left_ns)
            shares = shares + recovered + _within(excess, sure_ns + left_ns - _total(recovered))
        spare -= _total(shares)
        kept = slack_ns + (max(0, unseen_ns) if self._exited.awaits_reaping else 0)
        kept += self._cgroups.may_yet_claim(spare) + _total(self._deferred)
        self._spare_ns = max(-slack_ns, min(spare, kept))
        return shares, max(0, spare - kept)


def _total(shares: Shares) -> int:
    return sum(ns for _, ns in shares)


def _within(shares: Shares, most_ns: float) -> Shares:
    """Scaled down, if they add up to more than `most_ns`."""
    claimed = _total(shares)
    if claimed <= most_ns:
        return shares
    return [(process, ns * int(most_ns) // claimed) for process, ns in shares]


def _take_back(disk: dict[Plot, PlotDisk], cancelled: Shares) -> dict[Plot, int]:
    """Take cancelled writes out of this sample's. Returns those that are earlier samples'."""
    earlier: dict[Plot, int] = {}
    for process, amount in cancelled:
        if traffic := disk.get(process.plot):
            taken = min(amount, traffic.written_bytes)
            disk[process.plot] = traffic._replace(written_bytes=traffic.written_bytes - taken)
            amount -= taken
        if amount:
            earlier[process.plot] = earlier.get(process.plot, 0) + amount
    return earlier


def _machine(snapshot: Snapshot, implausible: int, busy_cores: float, kills: int | None) -> Machine:
    total, used, unreadable = (
        int(reading) if 0 <= reading < LARGEST_READING else 0
        for reading in (snapshot.memory_total, snapshot.memory_used, snapshot.unreadable)
    )
    busy = min(busy_cores / max(snapshot.cores, 1), 1.0)
    return Machine(
        total,
        used,
        unreadable + implausible,
        bool(snapshot.hidden),
        busy,
        cores_of(snapshot),
        implausible,
        kills=kills,
    )


def _add_cpu(cpu: dict[Plot, PlotCpu], shares: Shares, estimated: bool) -> None:
    for process, ns in shares:
        if ns:
            kind, total, inferred = cpu.get(process.plot) or (process.kind, 0, 0)
            cpu[process.plot] = PlotCpu(kind, total + ns, inferred + ns * estimated)
