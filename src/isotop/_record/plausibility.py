"""Readings that cannot be true. Kernels, hypervisors and clocks all give them now and then."""

import math
from typing import NamedTuple

from isotop._record.usage import LATEST_WALL, Moment, PlotCpu, Usage
from isotop.model import Process, Snapshot, _Nominal

#: Over a century of CPU time, or 4 EiB. Counters that have wrapped below zero lie beyond it.
LARGEST_READING = 1 << 62
_LONGEST_UPTIME_SECONDS = 1e10
#: Counters move in ticks, and the last process is read some time after the clock.
_LEEWAY = 1.2
_LEEWAY_SECONDS = 0.1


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
    """What may be recorded of a sample, whatever its source.

    A plot that claims more CPU time than the machine had is left out and counted. If the rest
    together still do, each is cut in proportion.
    """
    machine = usage.machine
    room_ns = room_for(machine.cores, usage.seconds)
    if sum(used.cpu_ns for used in usage.cpu.values()) <= room_ns:
        return usage
    cpu = {plot: used for plot, used in usage.cpu.items() if used.cpu_ns <= room_ns}
    share = min(room_ns / max(sum(used.cpu_ns for used in cpu.values()), 1), 1.0)
    doubted = len(usage.cpu) - len(cpu) + (share < 1)
    return usage._replace(
        cpu={
            plot: PlotCpu(kind, *(int(n * share) for n in ns)) for plot, (kind, *ns) in cpu.items()
        },
        machine=machine._replace(
            unreadable=machine.unreadable + doubted, doubted=machine.doubted + doubted
        ),
    )
