"""What a source reports: plain frozen data with cumulative integer counters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

__all__ = ["Cgroup", "Kind", "Plot", "Process", "Snapshot"]

_MASK = (1 << 64) - 1


class Kind(IntEnum):
    KERNEL = 0
    SYSTEM = 1
    SESSION = 2
    CONTAINER = 3

    def __str__(self) -> str:
        return self.name.lower()


class Plot(NamedTuple):
    """The place shared by all processes with one normalised cgroup path and name."""

    cgroup: str
    name: str

    @property
    def seed(self) -> int:
        """FNV-1a 64, then the splitmix64 finaliser. Saved land depends on this never changing."""
        z = 0xCBF29CE484222325
        for byte in f"{self.cgroup}\0{self.name}".encode("utf-8", "surrogateescape"):
            z = ((z ^ byte) * 0x100000001B3) & _MASK
        z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) & _MASK
        z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & _MASK
        return z ^ (z >> 31)

    @property
    def cell(self) -> tuple[int, int]:
        """The centre, as (x, y) on the 256 x 256 grid."""
        high, low = divmod(self.seed, 1 << 32)
        return 16 + low % 224, 16 + high % 224


class Process(NamedTuple):
    pid: int
    plot: Plot
    kind: Kind
    cpu_ns: int
    memory_bytes: int
    #: Seconds of uptime at its birth. With the PID, this tells processes apart.
    started: float = 0.0
    parent: int = 0
    #: CPU time of the children it has waited for.
    children_ns: int = 0
    running: bool = False
    #: Its key in `Snapshot.cgroups`, if it has one.
    cgroup: str = ""
    #: Its effective user, where that is known.
    uid: int | None = None


class Cgroup(NamedTuple):
    """A unit, or a slice that holds units. Its counters are 0 when it is first listed by a source.

    A slice's leave out its children's, but take in what each used between its last reading and its
    removal, and what those without such a counter use.
    """

    #: Where what cannot be traced to one of its programs is listed.
    plot: Plot
    kind: Kind
    is_slice: bool = False
    cpu_ns: int = 0
    #: Bytes read from and written to storage, if it counts them.
    disk: tuple[int, int] | None = None
    #: Processes that the kernel has killed there for want of memory, if it counts them.
    oom_kills: int | None = None
    #: How often systemd-oomd has killed all of it.
    oomd_kills: int = 0
    memory_limit: int | None = None
    exists: bool = True
    #: The uptime at which it was last found removed. It may have been made again since.
    removed_at: float | None = None


class _Nominal(int):
    """A number of cores that no real machine vouches for, and that therefore limits nothing."""


@dataclass(frozen=True)
class Snapshot:
    #: Seconds since boot, sleep included, read before the processes were listed.
    uptime: float
    #: Unix time.
    wall: float
    processes: tuple[Process, ...]
    #: Seconds of `uptime` spent asleep.
    slept: float = 0.0
    #: Differs between boots, whose uptimes cannot be compared.
    boot: str = ""
    #: Time that all cores together have been busy, where the platform tells.
    busy_ns: int | None = None
    #: Where it is given, CPU time that so many cores could not have used is not believed.
    cores: int = _Nominal(1)
    memory_total: int = 0
    memory_used: int = 0
    unreadable: int = 0
    #: Other users' processes are not even listed, so they cannot be counted as unreadable.
    hidden: bool = False
    #: The counters are inferred, as in a backfill.
    estimated: bool = False
    #: By PID, bytes read from and written to storage, those of waited-for children included.
    #: A process that is left out is unknown.
    disk: Mapping[int, tuple[int, int]] = field(default_factory=dict, hash=False)
    #: Processes that the kernel has killed for want of memory since boot, where it tells.
    oom_kills: int | None = None
    #: By PID, written bytes that it or its waited-for children deleted before they reached storage.
    cancelled: Mapping[int, int] = field(default_factory=dict, hash=False)
    #: By path. It is empty in a snapshot for which they were not read.
    cgroups: Mapping[str, Cgroup] = field(default_factory=dict, hash=False)
    #: Time since boot in which some process was waiting for memory, where the kernel tells.
    memory_stalled_ns: int | None = None
    #: The same for a core, and for storage.
    cpu_stalled_ns: int | None = None
    disk_stalled_ns: int | None = None
    swap_used: int | None = None
    #: Over the network, from any origin.
    received_bytes: int | None = None
    sent_bytes: int | None = None
    #: By PID, nanoseconds that its threads have waited for a core. It is empty if that is unknown.
    waited: Mapping[int, int] = field(default_factory=dict, hash=False)
    #: By PID, bytes in swap. A process that is left out has none.
    swapped: Mapping[int, int] | None = field(default=None, hash=False)
    #: The PIDs that are in uninterruptible sleep, which is mostly waiting for storage.
    blocked: tuple[int, ...] | None = None
