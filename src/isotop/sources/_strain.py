"""What Linux tells of each process's waiting and swap. Both cost a file each, so few are read."""

import math
import os
from collections.abc import Iterable
from contextlib import suppress

from isotop.sources import _linux

#: Waits are read once the machine has been stalled for CPU this long. Less can be counted later.
_STALLED_NS = 20_000_000
#: Between reviews, so many threads are read a second. The rest take their turn.
_THREADS_A_SECOND = 200
#: Between reviews, every process's swap is read when the machine's has moved so far, at this pace.
_SWAP_STEP, _SWAP_SECONDS = 16 << 20, 8.0


class Waits:
    """Adds up how long each process's threads have waited for a core.

    The kernel keeps no sum, so what a thread waits after its last reading is lost when it ends.
    """

    def __init__(self, root: str) -> None:
        self._root = root
        self._waited: dict[int, int] = {}
        #: Each thread's counter, for processes that have had several.
        self._threads: dict[int, dict[str, int]] = {}
        #: Those that have run since they were read, in turn, and whether they have threads.
        self._due: dict[int, bool] = {}
        self._stalled_ns, self._uptime, self._allowance = 0, 0.0, 0.0

    def has_run(self, pid: int, has_threads: bool) -> None:
        self._due[pid] = has_threads

    def forget(self, pid: int) -> None:
        for table in (self._waited, self._threads, self._due):
            table.pop(pid, None)

    def read(self, uptime: float, stalled_ns: int | None, review: bool) -> dict[int, int]:
        """Nanoseconds by PID."""
        earned = abs(uptime - self._uptime) * _THREADS_A_SECOND
        self._uptime, self._allowance = uptime, min(self._allowance + earned, _THREADS_A_SECOND)
        if review or stalled_ns is None or abs(stalled_ns - self._stalled_ns) >= _STALLED_NS:
            for pid in list(self._due):
                if self._allowance <= 0 and not review:
                    break
                self._allowance -= self._read(pid, self._due.pop(pid)) * (not review)
            if not self._due:
                self._stalled_ns = stalled_ns or 0
        return self._waited.copy()

    def _read(self, pid: int, has_threads: bool) -> int:
        """Returns how many threads that took."""
        directory = f"{self._root}/{pid}"
        if not (has_threads or pid in self._threads):
            if (waited := _waited_ns(directory)) is not None:
                self._waited[pid] = waited
            return 1
        names = []
        with suppress(OSError):
            names = os.listdir(f"{directory}/task")  # noqa: PTH208
        readings = ((name, _waited_ns(f"{directory}/task/{name}")) for name in names)
        if now := {name: ns for name, ns in readings if ns is not None}:
            total = self._waited.get(pid, 0)
            before = self._threads.get(pid) or {str(pid): total}
            total += sum(max(ns - before.get(name, 0), 0) for name, ns in now.items())
            self._waited[pid], self._threads[pid] = total, now
        return 1 + len(names)


def _waited_ns(directory: str) -> int | None:
    """A kernel that does not count it has no such file, or shows that nothing has ever run."""
    try:
        _, waited, turns = map(int, _linux.read(f"{directory}/schedstat", 128).split())
    except (OSError, ValueError):
        return None
    return waited if turns else None


class Swap:
    """A process is swapped out while it sleeps, so all are read, but only when the total moves."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._swapped: dict[int, int] = {}
        self._used, self._read_at = 0, -math.inf

    def forget(self, pid: int) -> None:
        self._swapped.pop(pid, None)

    def read(
        self, pids: Iterable[int | str], used: int | None, uptime: float, review: bool
    ) -> dict[int, int] | None:
        """Bytes by PID, of those that have any. `used` is the machine's."""
        if not used:
            self._swapped, self._used = {}, 0
            return None if used is None else {}
        moved = abs(used - self._used)
        is_time = abs(uptime - self._read_at) >= _SWAP_SECONDS
        if (moved and review) or (moved >= _SWAP_STEP and is_time):
            self._swapped, self._used, self._read_at = {}, used, uptime
            for pid in pids:
                status = _linux.read_or_empty(f"{self._root}/{pid}/status", 16_384)
                if kib := _linux.number_after(b"VmSwap:", status):
                    self._swapped[int(pid)] = kib << 10
        return self._swapped.copy()
