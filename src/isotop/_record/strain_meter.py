"""Turns the counters of stalls, waits, swap, launches and the network into one sample's amounts."""

from collections.abc import Iterable, Mapping

from isotop._record.exits import Interval, Shares
from isotop._record.plausibility import FASTEST_DISK, LARGEST_READING
from isotop._record.usage import PlotAmounts
from isotop.model import Plot, Snapshot

_STALLS = ("cpu_stalled_ns", "memory_stalled_ns", "disk_stalled_ns")
_TRAFFIC = ("received_bytes", "sent_bytes")
_MS = 1_000_000
#: After a longer sample, a process's state tells little about the time before.
_LONGEST_BLOCKED_SECONDS = 10.0


class StrainMeter:
    """For one run within one boot. Its first snapshot is a baseline."""

    def __init__(self) -> None:
        self._counters: dict[str, int | None] = {}
        self._waited: Mapping[int, int] = {}
        self._began: float | None = None

    def of_machine(self, snapshot: Snapshot, seconds: float) -> dict[str, int]:
        """What is unknown or impossible is left out."""
        before, amounts = self._counters, {}
        self._counters = {name: getattr(snapshot, name) for name in _STALLS + _TRAFFIC}
        for name, now in self._counters.items():
            then = before.get(name)
            # The counters are read a moment after the clock, which is long on a stalled machine.
            most = (seconds + 60) * (1e9 if name in _STALLS else FASTEST_DISK)
            if now is not None and then is not None and 0 <= now - then <= most:
                amounts[name] = now - then
        if snapshot.swap_used is not None and 0 <= snapshot.swap_used < LARGEST_READING:
            amounts["swap_used"] = snapshot.swap_used
        return amounts

    def of_processes(
        self, snapshot: Snapshot, interval: Interval, uptime: float
    ) -> dict[str, Shares]:
        """By the names of the measures."""
        self._began = uptime if self._began is None else self._began
        amounts: dict[str, Shares] = {}
        if snapshot.waited:
            amounts["wait_ms"] = _shares(self._waits(snapshot, interval, self._began), interval)
        self._waited = snapshot.waited
        if snapshot.swapped is not None:
            amounts["swap_bytes"] = _shares(snapshot.swapped.items(), interval)
        if snapshot.blocked is not None:
            ms = round(min(interval.seconds, _LONGEST_BLOCKED_SECONDS) * 1000)
            amounts["blocked_ms"] = _shares(((pid, ms) for pid in snapshot.blocked), interval)
        # A process that calls exec launches another program. One that is only moved does not.
        before, after = interval.before, interval.after
        execs = (pid for pid in interval.moved if before[pid].plot.name != after[pid].plot.name)
        amounts["launches"] = _shares(((pid, 1) for pid in (*interval.born, *execs)), interval)
        return amounts

    def _waits(
        self, snapshot: Snapshot, interval: Interval, began: float
    ) -> Iterable[tuple[int, int]]:
        if snapshot.waited == self._waited:
            return
        for pid, now in snapshot.waited.items() - self._waited.items():
            then = None if pid in interval.gone else self._waited.get(pid)
            if then is not None:
                yield pid, now // _MS - then // _MS
            elif pid in interval.after and interval.after[pid].started >= began:
                yield pid, now // _MS


def by_plot(amounts: Mapping[str, Shares], snapshot: Snapshot) -> PlotAmounts:
    found: dict[str, dict[Plot, int]] = {name: {} for name in amounts}
    for name, sums in found.items():
        for process, amount in amounts[name]:
            sums[process.plot] = sums.get(process.plot, 0) + amount
    if swapped := found.get("swap_bytes"):
        # What a parent had in swap when it forked is counted for each child too.
        most = max(snapshot.swap_used or LARGEST_READING, 0)
        found["swap_bytes"] = {plot: min(held, most) for plot, held in swapped.items()}
    return found


def _shares(amounts: Iterable[tuple[int, int]], interval: Interval) -> Shares:
    live = interval.after
    return [(live[pid], it) for pid, it in amounts if 0 < it < LARGEST_READING and pid in live]
