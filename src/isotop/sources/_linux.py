"""The small files of a procfs: what identifies a process, and the machine's own counters."""

import os
from contextlib import suppress
from typing import NamedTuple

from isotop.model import Plot
from isotop.sources._identity.keys import (
    NAME_BYTES,
    Identity,
    full_name,
    kind_of_user,
    telling_group,
)
from isotop.sources._readings import memory_used

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
TICK_NS = 1_000_000_000 // TICKS_PER_SECOND
PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
KTHREADD = 2


class Machine(NamedTuple):
    #: One counter for each way of being busy; none if they cannot be read.
    busy_ns: list[int]
    cores: int
    memory_total: int
    memory_used: int
    #: Processes and threads started since boot.
    forks: int | None


def read(path: str, limit: int = 4096) -> bytes:
    """The start of a file, at a fraction of the cost of `open`."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        return os.read(descriptor, limit)
    finally:
        os.close(descriptor)


def read_or_empty(path: str, limit: int = 4096) -> bytes:
    try:
        return read(path, limit)
    except OSError:
        return b""


def text(data: bytes) -> str:
    """Always UTF-8, so that a plot does not move with the locale."""
    return data.decode("utf-8", "surrogateescape")


def number_after(label: bytes, table: bytes) -> int | None:
    """The first number on the line that starts with `label`."""
    with suppress(ValueError, IndexError):
        return int((b"\n" + table).partition(b"\n" + label)[2].split(None, 1)[0])
    return None


def live_thread(directory: str) -> tuple[str, list[bytes]] | None:
    """The directory and stat fields of a thread that has outlived the main one.

    Such a process looks like a zombie, with no memory, command line or cgroup of its own.
    """
    with suppress(OSError):
        for thread in os.listdir(f"{directory}/task"):  # noqa: PTH208
            stat = read_or_empty(f"{directory}/task/{thread}/stat")
            fields = stat.rpartition(b")")[2].split(None, 22)
            if len(fields) > 21 and fields[0] not in b"ZX":
                return f"{directory}/task/{thread}", fields
    return None


def name_of(directory: str, short: bytes) -> str:
    if len(short) == NAME_BYTES:
        return text(full_name(short, read_or_empty(f"{directory}/cmdline")))
    return text(short)


def identify(
    directory: str, name: str, inherited: Identity | None = None, exiting: bool = False
) -> Identity:
    """The plot and kind of a user process.

    `inherited` serves if it has just gone, or is exiting, when cgroup v1 forgets where it was.
    """
    group = telling_group(text(read_or_empty(f"{directory}/cgroup", 16_384)))
    if group is not None and group.kind is not None:
        return Identity(Plot(group.path, name), group.kind)
    uid = number_after(b"Uid:", read_or_empty(f"{directory}/status"))
    if inherited is not None and group is None and (exiting or uid is None):
        return Identity(Plot(inherited.plot.cgroup, name), inherited.kind)
    kind = kind_of_user(uid or 0)
    return Identity(Plot(group.path if group else f"/{kind}", name), kind)


def boot_id(root: str) -> str:
    return text(read_or_empty(f"{root}/sys/kernel/random/boot_id")).strip()


def machine(root: str) -> Machine:
    stat = read_or_empty(f"{root}/stat", 131_072)
    busy = []
    with suppress(ValueError):
        user, nice, system, _, _, irq, softirq, steal = map(int, stat.split(None, 9)[1:9])
        # Interrupts and steal count, since many kernels charge them to the running process.
        busy = [ticks * TICK_NS for ticks in (user, nice, system, irq, softirq, steal)]
    memory = read_or_empty(f"{root}/meminfo")

    def kib(row: bytes) -> int:
        return max(0, number_after(row + b":", memory) or 0)

    def reclaimable() -> int:
        files = max(0, kib(b"Cached") - kib(b"Shmem"))
        return kib(b"MemFree") + kib(b"Buffers") + files + kib(b"SReclaimable")

    total = kib(b"MemTotal")
    used = memory_used(total, kib(b"MemAvailable"), reclaimable)
    cores = stat.count(b"\ncpu") or os.cpu_count() or 1
    return Machine(busy, cores, total << 10, used << 10, number_after(b"processes ", stat))
