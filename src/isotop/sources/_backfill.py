"""An estimated history of this boot, from the counters and ages of the processes now running."""

from collections.abc import Sequence
from dataclasses import replace
from typing import overload

from isotop.model import Process, Snapshot

_STEP_SECONDS = 600.0
_FINE_SECONDS = 86_400.0
#: The land forgets in about a day, so each step before that is this much longer than the next.
_STEP_GROWTH = 1.25


def backfill(snapshot: Snapshot) -> Sequence[Snapshot]:
    """From an empty machine at boot to `snapshot`, as if each process had worked evenly."""
    uptimes = [snapshot.uptime]
    step = _STEP_SECONDS
    while uptimes[-1] > step:
        uptimes.append(uptimes[-1] - step)
        if snapshot.uptime - uptimes[-1] >= _FINE_SECONDS:
            step *= _STEP_GROWTH
    return _EstimatedHistory(snapshot, [0.0, *reversed(uptimes)])


class _EstimatedHistory(Sequence[Snapshot]):
    """Makes each snapshot when asked, since together they can hold millions of processes."""

    def __init__(self, last: Snapshot, uptimes: list[float]) -> None:
        self._last = last
        self._uptimes = uptimes

    def __len__(self) -> int:
        return len(self._uptimes)

    @overload
    def __getitem__(self, index: int) -> Snapshot: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Snapshot]: ...
    def __getitem__(self, index: int | slice) -> Snapshot | Sequence[Snapshot]:
        if isinstance(index, slice):
            return _EstimatedHistory(self._last, self._uptimes[index])
        last, uptime = self._last, self._uptimes[index]
        if uptime == last.uptime:
            return replace(last, estimated=True)
        return replace(
            last,
            uptime=uptime,
            wall=last.wall - (last.uptime - uptime),
            processes=tuple(
                _earlier(process, (uptime - process.started) / (last.uptime - process.started))
                for process in last.processes
                if process.started < uptime
            ),
            busy_ns=None,
            estimated=True,
        )


def _earlier(process: Process, lived: float) -> Process:
    pid, plot, kind, cpu_ns, memory, started, parent, children_ns, *_ = process
    cpu_ns, children_ns = int(cpu_ns * lived), int(children_ns * lived)
    return Process(pid, plot, kind, cpu_ns, memory, started, parent, children_ns)
