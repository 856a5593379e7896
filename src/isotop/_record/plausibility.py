"""Readings that cannot be true. Kernels, hypervisors and clocks all give them now and then."""

import math
from operator import attrgetter
from typing import NamedTuple

from isotop._record.usage import LATEST_WALL, Moment, PlotCpu, Usage
from isotop.model import Process, Snapshot, _Nominal

#: Over a century of CPU time, or 4 EiB. Counters that have wrapped below zero lie beyond it.
LARGEST_READING = 1 << 62
_LONGEST_UPTIME_SECONDS = 1e10
#: Counters move in ticks, and the last process is read some time after the clock.
_LEEWAY = 1.2
_LEEWAY_SECONDS = 0.1
#: The machine's busy time is only counted at ticks, and may leave out what a hypervisor took. So a
#: plot may have twice that, and this share of all cores besides.
_BUSY_LEEWAY, _UNSEEN_BUSY = 2, 0.02
#: Bytes a second that no storage reaches.
FASTEST_DISK = 1 << 40
_MEMORY = attrgetter("memory_bytes")
_TRAFFIC = attrgetter("read_bytes"), attrgetter("written_bytes")


def moment_of(snapshot: Snapshot, before: Moment | None) -> Moment:
    """A clock that reads nonsense is taken to have stood still, or kept pace with the other."""
    _, uptime, slept, wall = before or Moment.at(0.0)
    expected = wall - uptime
    if 0 <= snapshot.uptime < _LONGEST_UPTIME_SECONDS:
        uptime = float(snapshot.uptime)
    if 0 <= snapshot.slept < _LONGEST_UPTIME_SECONDS:
        slept = float(snapshot.slept)
    latest = LATEST_WALL - _LONGEST_UPTIME_SECONDS
    wall = snapshot.wall if 0 <= snapshot.wall < latest else min(max(expected + uptime, 0), latest)
    return Moment(snapshot.boot, uptime, slept, float(wall))


def cores_of(snapshot: Snapshot) -> int:
    """0 for a made-up one, which is taken at its word."""
    is_made_up = isinstance(snapshot.cores, _Nominal) or snapshot.estimated
    return 0 if is_made_up else max(snapshot.cores, 1)


def room_for(cores: int, seconds: float) -> float:
    """The most CPU time, in nanoseconds, that can show up in a sample."""
    return (seconds * _LEEWAY + _LEEWAY_SECONDS) * cores * 1e9 if cores else math.inf


def room_in_whole_seconds(cores: int, seconds: float) -> float:
    """The same for a sample whose times may have been cut to the second, as a log's are."""
    return room_for(cores, seconds + 1)


def is_possible(process: Process) -> bool:
    """For a snapshot from anywhere, so it is looser than the live sources' own check."""
    return (
        0 <= process.cpu_ns < LARGEST_READING
        and 0 <= process.children_ns < LARGEST_READING
        and 0 <= process.memory_bytes < LARGEST_READING
    )


class _Believed(NamedTuple):
    value: int
    #: The capacity of all the samples since it was read.
    room_ns: float


class Counter:
    """One kind of CPU counter. It remembers the last believed reading of any that fell or leapt."""

    def __init__(self, may_leap: bool) -> None:
        self._may_leap = may_leap
        self._last_believed: dict[int, _Believed] = {}

    def forget(self, pid: int) -> None:
        self._last_believed.pop(pid, None)

    def growth(self, pid: int, before: int, now: int, room_ns: float) -> int | None:
        """None if the reading is not believed. `room_ns` is the most that it can have grown."""
        if room_ns == math.inf:
            return max(now - before, 0)
        if self._may_leap:
            room_ns = math.inf
        value, room_since_ns = self._last_believed.pop(pid, (before, 0.0))
        room_since_ns += room_ns
        if 0 <= now - value <= room_since_ns:
            return now - value
        if not 0 <= now - before <= room_ns:
            self._last_believed[pid] = _Believed(value, room_since_ns)
            return None
        # It has jumped to a new level and grows normally from there. If it fell, it may jump back.
        if now < value:
            self._last_believed[pid] = _Believed(value + now - before, room_since_ns)
        return now - before


def checked(usage: Usage) -> Usage:
    """What may be recorded of a sample, whatever its source. Each doubt is counted.

    A plot's CPU time or disk traffic that cannot be true is left out. Memory is cut to the
    machine's, since what processes share may have been counted for each.
    """
    usage, doubted = _with_possible_cpu(usage)
    machine, live, disk = usage.machine, usage.live_plots, usage.disk
    total, most_bytes = machine.memory_total, FASTEST_DISK * (usage.seconds + 1)
    if total and max(map(_MEMORY, live.values()), default=0) > total:
        doubted += sum(held.memory_bytes > total for held in live.values())
        live = {
            plot: held._replace(memory_bytes=min(held.memory_bytes, total))
            for plot, held in live.items()
        }
    if any(max(map(amount, disk.values()), default=0) > most_bytes for amount in _TRAFFIC):
        disk = {plot: moved for plot, moved in disk.items() if max(moved[1:]) <= most_bytes}
        doubted += len(usage.disk) - len(disk)
    if not doubted:
        return usage
    machine = machine._replace(doubted=machine.doubted + doubted)
    return usage._replace(live_plots=live, disk=disk, machine=machine)


def _with_possible_cpu(usage: Usage) -> tuple[Usage, int]:
    """Also how many readings were doubted.

    A plot cannot have used more than the machine had, or much more than it was busy for. If the
    rest together still come to more than it had, each is cut in proportion.
    """
    machine, seconds = usage.machine, usage.seconds
    room_ns = most_ns = room_in_whole_seconds(machine.cores, seconds)
    busy_ns = machine.busy * machine.cores * seconds * 1e9
    if busy_ns:
        leeway_ns = (1 + _UNSEEN_BUSY * seconds) * machine.cores * 1e9
        most_ns = min(busy_ns * _BUSY_LEEWAY + leeway_ns, room_ns)
    if sum(used.cpu_ns for used in usage.cpu.values()) <= most_ns:
        return usage, 0
    # What is inferred from a parent's counters may belong to earlier samples.
    cpu = {
        plot: used
        for plot, used in usage.cpu.items()
        if used.cpu_ns <= room_ns and used.cpu_ns - used.estimated_ns <= most_ns
    }
    used_ns = sum(used.cpu_ns for used in cpu.values())
    share = min(room_ns / max(used_ns, 1), 1.0)
    doubted = len(usage.cpu) - len(cpu) + (share < 1)
    if not doubted:
        return usage, 0
    cpu = {plot: PlotCpu(kind, *(int(n * share) for n in ns)) for plot, (kind, *ns) in cpu.items()}
    unexplained_ns = max(usage.unexplained_ns, int(busy_ns - used_ns))
    # Such a reading is often of a process's whole life, and so is the traffic beside it.
    disk = {plot: it for plot, it in usage.disk.items() if plot in cpu or plot not in usage.cpu}
    return usage._replace(cpu=cpu, disk=disk, unexplained_ns=unexplained_ns), doubted
