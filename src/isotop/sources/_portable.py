"""The psutil source: for macOS, and the reference that the direct /proc reader must equal."""

import os
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import psutil

from isotop._names.tags import NAME_BYTES
from isotop.model import Kind, Process, Snapshot
from isotop.sources import _linux, _mac
from isotop.sources._clock import uptime_and_slept
from isotop.sources._identity.identifier import (
    SETTLING_SECONDS,
    Home,
    Identifier,
    Placement,
    Program,
    in_kernel,
)
from isotop.sources._identity.keys import mac_identity
from isotop.sources._linux import KTHREADD, PAGE_BYTES, TICKS_PER_SECOND
from isotop.sources._readings import (
    BusyClock,
    ImpossibleReading,
    NetworkCounter,
    check_possible,
    memory_used,
)
from isotop.sources._strain import Swap, Waits

#: On macOS psutil lets the last two escape for processes that are starting or ending.
_UNREADABLE = (psutil.Error, OSError, SystemError, RuntimeError)
_BUSY_FIELDS = ("user", "nice", "system", "irq", "softirq", "steal")

_Answer = TypeVar("_Answer")


class _Known(NamedTuple):
    started: float
    placement: Placement | None = None


class PsutilSource:
    def __init__(
        self,
        mac_rules: bool = psutil.MACOS,
        script_names: bool = True,
        listing: Callable[[], Collection[int]] | None = None,
    ) -> None:
        self._mac_rules, self._listing = mac_rules, listing
        self._boot = _mac.boot_id() if psutil.MACOS else _linux.boot_id("/proc")
        self._busy, self._network = BusyClock(), NetworkCounter()
        # psutil tells neither, so they are known only on Linux.
        self._waits, self._swap = Waits("/proc"), Swap("/proc")
        own = psutil.Process().cpu_times()
        self._ns_per_second = 1e9 * _mac.cpu_scale(own.user + own.system, time.process_time())
        #: psutil's handles compare by PID and a start time that setting the clock does not move.
        self._known: dict[psutil.Process, _Known] = {}
        self._placements: dict[int, Placement] = {}
        self._alive: set[int] = set()
        self._identifier = Identifier(Path("/proc"), script_names, lambda pid: pid in self._alive)

    def sample(self, elapsed: float = 0.0) -> Snapshot:
        uptime, slept = uptime_and_slept()
        wall = time.time()
        times, memory = psutil.cpu_times(), psutil.virtual_memory()
        booted = psutil.boot_time() if psutil.LINUX else wall - uptime
        pids = self._listing() if self._listing else psutil.pids()
        cores = psutil.cpu_count() or 1
        busy_ns = [round(getattr(times, field, 0.0) * 1e9) for field in _BUSY_FIELDS]
        caches = getattr(memory, "buffers", 0) + getattr(memory, "cached", 0)
        reclaimable = memory.free + max(0, caches - getattr(memory, "shared", 0))
        # psutil gives the free memory in place of a figure above the total.
        available = 0 if memory.available == memory.free else memory.available

        known, self._known = self._known, {}
        handles = []
        unreadable = 0
        for pid in pids:
            try:
                # A handle that was kept would go on describing a PID that has been reused.
                handle = psutil.Process(pid)
                self._known[handle] = known.get(handle) or _Known(_started(handle, booted))
                handles.append(handle)
            except _UNREADABLE as error:
                unreadable += not isinstance(error, psutil.NoSuchProcess)

        for handle in known.keys() - self._known.keys():
            self._waits.forget(handle.pid)
            self._swap.forget(handle.pid)
        processes, disk, cancelled, blocked = [], {}, {}, set()
        self._alive, self._placements = set(pids), {}
        # Oldest first, since a process takes its job from its parent.
        for handle in sorted(handles, key=lambda handle: self._known[handle].started):
            try:
                with handle.oneshot():
                    processes.append(self._read(handle, uptime))
                    if psutil.LINUX:
                        self._waits.has_run(handle.pid, handle.num_threads() > 1)
                        if handle.status() == psutil.STATUS_DISK_SLEEP:
                            blocked.add(handle.pid)
                    if processes[-1].kind != Kind.KERNEL and (counters := _disk_bytes(handle)):
                        disk[handle.pid] = counters
                        if counters[1]:  # psutil leaves this counter out
                            io = _linux.read_or_empty(f"/proc/{handle.pid}/io")
                            cancelled[handle.pid] = _linux.cancelled_bytes(io)
            except (*_UNREADABLE, ImpossibleReading) as error:
                unreadable += not isinstance(error, psutil.NoSuchProcess)
        stalled_ns = _linux.stalled_ns("/proc", _linux.OpenFiles(0))
        swap = _or_empty(lambda: psutil.swap_memory().used, None)
        interfaces = _or_empty(lambda: psutil.net_io_counters(pernic=True), None) or {}
        self._network.advance({n: (it.bytes_recv, it.bytes_sent) for n, it in interfaces.items()})
        return Snapshot(
            uptime,
            wall,
            tuple(processes),
            slept,
            self._boot,
            busy_ns=self._busy.advance(busy_ns, uptime, cores),
            cores=cores,
            memory_total=memory.total,
            memory_used=memory_used(memory.total, available, lambda: reclaimable),
            unreadable=unreadable,
            hidden=1 not in pids,
            disk=disk,
            oom_kills=_linux.oom_kills("/proc"),
            cancelled=cancelled,
            cpu_stalled_ns=stalled_ns[0],
            memory_stalled_ns=stalled_ns[1],
            disk_stalled_ns=stalled_ns[2],
            swap_used=swap,
            received_bytes=self._network.totals[0],
            sent_bytes=self._network.totals[1],
            waited=self._waits.read(uptime, stalled_ns[0], review=not known),
            swapped=self._swap.read(pids, swap, uptime, not known) if psutil.LINUX else None,
            blocked=tuple(blocked) if psutil.LINUX else None,
        )

    def close(self) -> None:
        self._known.clear()

    def _read(self, handle: psutil.Process, uptime: float) -> Process:
        times, memory, name = handle.cpu_times(), handle.memory_info(), handle.name()
        started, placement = self._known[handle]
        resident, status, directory = memory.rss, handle.status(), f"/proc/{handle.pid}"
        running = status == psutil.STATUS_RUNNING
        if status == psutil.STATUS_ZOMBIE and (thread := _linux.live_thread(directory)):
            directory, fields = thread
            resident, running = int(fields[21]) * PAGE_BYTES, fields[0] == b"R"
        # psutil completes long names from the command line, which a zombie no longer has.
        short_name = os.fsencode(name)[:NAME_BYTES]
        renamed = placement is None or short_name != placement.program.short_name[:NAME_BYTES]
        is_young = uptime < started + SETTLING_SECONDS and resident
        if placement is None or renamed or is_young or placement.is_starting:
            placement = self._identify(handle, directory, Program(short_name, name), uptime)
            self._known[handle] = _Known(started, placement)
        self._placements[handle.pid] = placement
        process = Process(
            handle.pid,
            placement.plot,
            placement.home.kind,
            self._ns(times.user + times.system),
            resident,
            started,
            handle.ppid(),
            self._ns(times.children_user + times.children_system),
            running,
            uid=_or_empty(lambda: handle.uids().effective, None),
        )
        check_possible(process, resident, uptime)
        return process

    def _identify(
        self, handle: psutil.Process, directory: str, program: Program, uptime: float
    ) -> Placement:
        (started, earlier), parent = self._known[handle], self._placements.get(handle.ppid())
        if self._mac_rules:
            executable = _or_empty(handle.exe, "")
            uid, name = handle.uids().real, program.name
            plot, kind = mac_identity(handle.pid, name, executable, uid, os.getuid())
            return self._identifier.on_mac(
                handle.pid,
                program,
                Home(plot.cgroup, kind),
                lambda: _or_empty(handle.cmdline, []),
                lambda: _or_empty(handle.cwd, ""),
                parent,
            )
        if (
            not handle.memory_info().vms
            and KTHREADD in (handle.pid, handle.ppid())
            and psutil.Process(KTHREADD).name() == "kthreadd"
        ):
            return in_kernel(os.fsencode(program.name))
        return self._identifier.on_linux(
            handle.pid, directory, program.short_name, earlier, parent, uptime, 0, uptime - started
        )

    def _ns(self, seconds: float) -> int:
        # To the microsecond, so that float error cannot leave a tick a nanosecond short.
        return int(round(seconds * self._ns_per_second, -3))


def _or_empty(ask: Callable[[], _Answer], empty: _Answer) -> _Answer:
    with suppress(*_UNREADABLE):
        return ask()
    return empty


def _disk_bytes(handle: psutil.Process) -> tuple[int, int] | None:
    """psutil has none on macOS."""
    counters = hasattr(handle, "io_counters") and _or_empty(handle.io_counters, None)
    return (counters.read_bytes, counters.write_bytes) if counters else None


def _started(handle: psutil.Process, booted: float) -> float:
    """Worked out once, as the answer shifts when the clock is set."""
    ticks = round((handle.create_time() - booted) * TICKS_PER_SECOND)
    started = max(0.0, ticks / TICKS_PER_SECOND)
    # macOS notes the wall time of a birth, which lies ahead once the clock has been set back.
    return started if psutil.LINUX else min(started, uptime_and_slept()[0])
