"""Records one process tree into a chronicle in memory, second by second, until it ends."""

import math
import sys
import threading
import time
import zlib
from collections.abc import Callable
from dataclasses import replace

from isotop._exchange.opened import Command, Opened, Origin
from isotop._record.meter import Meter
from isotop._record.periods import SECOND
from isotop._record.recorder import Recorder
from isotop._record.tree_exits import TreeExits
from isotop._record.usage import PlotCpu
from isotop.model import Plot, Snapshot
from isotop.sources._tree import TreeSource

#: Between samples: the least, which holds for a minute, and the most.
_INTERVAL_SECONDS = (0.1, 5.0)
_LEAST_STEP_SECONDS = 0.001
_SHARE_OF_AGE = 1 / 600
#: Samples of a large tree come further apart, to keep within this much of a core.
_SHARE_OF_A_CORE = 0.015


class Run:
    """`began` is the Unix time at which the command did, or None for one that was running.

    `end` gives the Unix time at which it ended, once it has.
    """

    def __init__(
        self, source: TreeSource, began: float | None, end: Callable[[], float] = lambda: math.inf
    ) -> None:
        self.recorder = Recorder(None, level=SECOND)
        #: The seconds from the start at which each plot was first and last seen.
        self.seen: dict[Plot, tuple[float, float]] = {}
        self.seconds, self.cpu_ns, self.peak_bytes = 0.0, 0, 0
        #: Is called after each sample, by a window that shows the run.
        self.listener: Callable[[], None] | None = None
        self.exits = TreeExits(sys.platform == "linux")
        self._source, self._meter = source, Meter(exits=self.exits)
        self._end, self._outside_ns = end, 0
        self._first = first = self._sample()
        self._busy_ns = source.machine_busy_ns
        if began is not None:
            self._first = source.before(first, began)
            self._note(self._first)
        self._note(first)

    def follow(self, ended: threading.Event, pid: int | None = None) -> None:
        """Until the event is set or that process has gone, and then once more."""
        cost = 0.0
        while not ended.is_set() and (pid is None or pid in self.alive):
            shortest, longest = _INTERVAL_SECONDS
            interval = min(max(self.seconds * _SHARE_OF_AGE, shortest), longest)
            if ended.wait(max(interval, cost / _SHARE_OF_A_CORE)):
                break
            before = time.thread_time()
            self._note(self._sample())
            cost += (time.thread_time() - before - cost) / 8
        self._note(self._sample())

    @property
    def others_ns(self) -> int:
        """What the rest of the machine has used meanwhile, or 0 if that is not known."""
        return 0 if self.listener else self._outside_ns  # a window's work would pass for a daemon's

    @property
    def cancelled_bytes(self) -> int:
        """Of what it wrote, how much is not counted because as much was deleted while cached."""
        return self._meter.cancelled_bytes

    def opened(self, label: str, command: Command | None = None) -> Opened:
        """The run so far. Its figures are as sampled, unless `command` gives the kernel's."""
        command = command or Command(
            None, round(self.seconds, 2), self.cpu_ns / 1e9, self.peak_bytes or None
        )
        self.recorder.commit()
        assert self.recorder.last
        origin = Origin("isotop", label, (), zlib.crc32(ascii(label).encode()), command)
        return Opened(self.recorder, origin, self.recorder.last.wall)

    def _sample(self) -> Snapshot:
        """One taken after the command's end is dated then, or a brief run would seem long."""
        snapshot = self._source.sample()
        late = max(snapshot.wall - self._end(), 0.0)
        if last := self.recorder.last:
            late = min(late, max(snapshot.uptime - last.uptime - _LEAST_STEP_SECONDS, 0.0))
        return replace(snapshot, wall=snapshot.wall - late, uptime=snapshot.uptime - late)

    def _more_outside_ns(self) -> int:
        before, first, last = self._outside_ns, self._busy_ns, self._source.machine_busy_ns
        if first is not None and last is not None:
            self._outside_ns = max(last - first - self.cpu_ns, before)
        return self._outside_ns - before

    def _note(self, snapshot: Snapshot) -> None:
        usage = self._meter.measure(snapshot)
        stand_in = self._source.stand_in
        processes = tuple(each for each in usage.processes if each.pid != stand_in.pid)
        live = dict(usage.live_plots)
        if len(processes) < len(usage.processes):
            held = live.pop(stand_in.plot)
            if held.members > 1:
                live[stand_in.plot] = held._replace(members=held.members - 1)
        #: A process that has ended but is not yet reaped has no memory.
        self.alive = {each.pid for each in processes if each.memory_bytes or each.running}
        # Memory is recorded at once only for plots that have a CPU time, be it none.
        idle = {plot: PlotCpu(held.kind, 0) for plot, held in live.items()}
        usage = usage._replace(cpu=idle | dict(usage.cpu), live_plots=live, processes=processes)
        self.cpu_ns += sum(used.cpu_ns for used in usage.cpu.values())
        outside_ns = self._more_outside_ns()
        amounts = {**usage.machine_amounts, "cores": self._source.cores, "outside_ns": outside_ns}
        self.recorder.note(usage._replace(machine_amounts=amounts))
        before, self.seconds = self.seconds, snapshot.uptime - self._first.uptime
        self.peak_bytes = max(self.peak_bytes, snapshot.memory_used)
        for plot in live:
            self.seen[plot] = self.seen.get(plot, (before,))[0], self.seconds
        if self.listener:
            self.listener()
