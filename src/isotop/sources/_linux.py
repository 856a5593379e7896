"""The small files of a procfs: what identifies a process, and the machine's own counters."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from isotop.sources._readings import memory_used

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
TICK_NS = 1_000_000_000 // TICKS_PER_SECOND
PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
KTHREADD = 2
#: Flags in a process's stat.
PF_EXITING = 0x4
PF_FORKNOEXEC = 0x40
PF_KTHREAD = 0x200000
_UIDS = re.compile(rb"\nUid:\s+\d+\s+(\d{1,10})\b")
_DISK = re.compile(rb"read_bytes: (\d{1,20})\nwrite_bytes: (\d{1,20})\b")
_STALLED = re.compile(rb"total=(\d{1,20})")
_INTERFACE = re.compile(rb"\n *([^\s:]+): *(\d{1,20})(?: +\d+){7} +(\d{1,20})")


class Activity(NamedTuple):
    #: One counter for each way of being busy; none if they cannot be read.
    busy_ns: list[int]
    cores: int
    #: Processes and threads started since boot.
    forks: int | None


def read(path: str, limit: int = 4096) -> bytes:
    """The start of a file, at a fraction of the cost of `open`."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        return os.read(descriptor, limit)
    finally:
        os.close(descriptor)


class OpenFiles:
    """Keeps often-read files open: a real procfs gives fresh contents, at half the cost."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._descriptors: dict[str, int] = {}

    def read(self, path: str, limit: int = 4096, keep: bool = True) -> bytes:
        descriptor = self._descriptors.get(path)
        if descriptor is None:
            if not keep or len(self._descriptors) >= self._most:
                return read(path, limit)
            descriptor = self._descriptors[path] = os.open(path, os.O_RDONLY)
        return os.pread(descriptor, limit, 0)

    def read_or_empty(self, path: str, limit: int = 4096, keep: bool = True) -> bytes:
        try:
            return self.read(path, limit, keep)
        except OSError:
            return b""

    def forget(self, *paths: str) -> None:
        for path in self._descriptors.keys() & paths:
            os.close(self._descriptors.pop(path))

    def close(self) -> None:
        self.forget(*self._descriptors)

    __del__ = close


def read_or_empty(path: str, limit: int = 4096) -> bytes:
    try:
        return read(path, limit)
    except OSError:
        return b""


def read_whole(path: str, limit: int) -> bytes:
    """For files that come a page at a time. Gives what could be read."""
    data = b""
    with suppress(OSError, ValueError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            while chunk := os.read(descriptor, limit - len(data)):
                data += chunk
        finally:
            os.close(descriptor)
    return data


def text(data: bytes) -> str:
    """Always UTF-8, so that a plot does not move with the locale."""
    return data.decode("utf-8", "surrogateescape")


def number_after(label: bytes, table: bytes) -> int | None:
    """The first number on the line that starts with `label`."""
    try:
        return int((b"\n" + table).partition(b"\n" + label)[2].split(None, 1)[0])
    except (ValueError, IndexError):
        return None


def live_thread(directory: str) -> tuple[str, list[bytes]] | None:
    """The directory and stat fields of a thread that has outlived the main one.

    Such a process looks like a zombie, with no memory, command line or cgroup of its own.
    """
    with suppress(OSError):
        for thread in os.listdir(f"{directory}/task"):  # noqa: PTH208
            stat = read_or_empty(f"{directory}/task/{thread}/stat")
            fields = stat.rpartition(b")")[2].split(None, 26)
            if len(fields) > 25 and fields[0] not in b"ZX":
                return f"{directory}/task/{thread}", fields
    return None


def disk_bytes(io: bytes) -> tuple[int, int] | None:
    """Read from and written to storage, not pipes or caches. Only the owner can read `io`."""
    found = _DISK.search(io)
    return (int(found[1]), int(found[2])) if found else None


def cancelled_bytes(io: bytes) -> int:
    return number_after(b"cancelled_write_bytes:", io) or 0


def uid_of(directory: str) -> int | None:
    """The effective one, as ps shows. The directory's owner is root for some of other users'."""
    found = _UIDS.search(read_or_empty(f"{directory}/status", 1024))
    return int(found[1]) if found else None


def huge_bytes(directory: str) -> int:
    """A process's pages from the pool of huge pages, which its resident size leaves out."""
    status = read_or_empty(f"{directory}/status", 16_384)
    return max(number_after(b"HugetlbPages:", status) or 0, 0) << 10


def stalled_ns(root: str, files: OpenFiles) -> list[int | None]:
    """The time since boot in which some process was waiting for a core, memory and storage."""
    tables = (files.read_or_empty(f"{root}/pressure/{name}") for name in ("cpu", "memory", "io"))
    return [int(found[1]) * 1000 if found else None for found in map(_STALLED.search, tables)]


def interfaces(root: str) -> dict[str, tuple[int, int]]:
    """The bytes that each has received and sent."""
    found = _INTERFACE.findall(read_whole(f"{root}/net/dev", 1 << 18))
    return {text(name): (int(received), int(sent)) for name, received, sent in found}


def last_pid(root: str, files: OpenFiles) -> int | None:
    """The latest PID given to a process or thread. Containers may fake the one in loadavg."""
    return number_after(b"", files.read_or_empty(f"{root}/sys/kernel/ns_last_pid"))


def oom_kills(root: str) -> int | None:
    return number_after(b"oom_kill ", read_whole(f"{root}/vmstat", 65_536))


def boot_id(root: str) -> str:
    return text(read_or_empty(f"{root}/sys/kernel/random/boot_id")).strip()


def activity(root: str, files: OpenFiles) -> Activity:
    stat = files.read_or_empty(f"{root}/stat", 131_072)
    busy = []
    with suppress(ValueError):
        user, nice, system, _, _, irq, softirq, steal = map(int, stat.split(None, 9)[1:9])
        # Interrupts and steal count, since many kernels charge them to the running process.
        busy = [ticks * TICK_NS for ticks in (user, nice, system, irq, softirq, steal)]
    cores = stat.count(b"\ncpu") or os.cpu_count() or 1
    return Activity(busy, cores, number_after(b"processes ", stat))


def memory(root: str, files: OpenFiles) -> tuple[int, int, int, int | None]:
    """The machine's bytes in all, in use, set aside as huge pages, and in swap if it tells."""
    table = files.read_or_empty(f"{root}/meminfo")

    def kib(row: bytes) -> int:
        return max(0, number_after(row + b":", table) or 0)

    def reclaimable() -> int:
        cached = max(0, kib(b"Cached") - kib(b"Shmem"))
        return kib(b"MemFree") + kib(b"Buffers") + cached + kib(b"SReclaimable")

    total = kib(b"MemTotal")
    used = memory_used(total, kib(b"MemAvailable"), reclaimable)
    swap = number_after(b"SwapTotal:", table)
    swapped = swap and max(swap - kib(b"SwapFree"), 0) << 10
    return total << 10, used << 10, kib(b"Hugetlb") << 10, swapped
