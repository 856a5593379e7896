"""The psutil source: for macOS, and the reference that the direct /proc reader must equal."""

import os
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from isotop.model import Process, Snapshot
from isotop.sources import _linux, _mac
from isotop.sources._clock import uptime_and_slept
from isotop.sources._identity.keys import NAME_BYTES, Identity, kernel_identity, mac_identity
from isotop.sources._linux import KTHREADD, PAGE_BYTES, TICKS_PER_SECOND
from isotop.sources._readings import BusyClock, ImpossibleReading, check_possible, memory_used

#: On macOS psutil lets the last two escape for processes that are starting or ending.
_UNREADABLE = (psutil.Error, OSError, SystemError, RuntimeError)
_BUSY_FIELDS = ("user", "nice", "system", "irq", "softirq", "steal")


class _Known(NamedTuple):
    started: float
    short_name: bytes | None = None
    identity: Identity | None = None


class PsutilSource:
    def __init__(self, mac_rules: bool = psutil.MACOS) -> None:
        self._mac_rules = mac_rules
        self._boot = _mac.boot_id() if psutil.MACOS else _linux.boot_id("/proc")
        self._busy = BusyClock()
        own = psutil.Process().cpu_times()
        self._ns_per_second = 1e9 * _mac.cpu_scale(own.user + own.system, time.process_time())
        #: psutil's handles compare by PID and a start time that setting the clock does not move.
        self._known: dict[psutil.Process, _Known] = {}

    def sample(self, elapsed: float = 0.0) -> Snapshot:
        uptime, slept = uptime_and_slept()
        wall = time.time()
        times, memory = psutil.cpu_times(), psutil.virtual_memory()
        booted = psutil.boot_time() if psutil.LINUX else wall - uptime
        pids = psutil.pids()
        cores = psutil.cpu_count() or 1
        busy_ns = [round(getattr(times, field, 0.0) * 1e9) for field in _BUSY_FIELDS]
        caches = getattr(memory, "buffers", 0) + getattr(memory, "cached", 0)
        reclaimable = memory.free + max(0, caches - getattr(memory, "shared", 0))
        # psutil gives the free memory in place of a figure above the total.
        available = 0 if memory.available == memory.free else memory.available

        processes = []
        unreadable = 0
        known, self._known = self._known, {}
        for pid in pids:
            try:
                # A handle that was kept would go on describing a PID that has been reused.
                handle = psutil.Process(pid)
                with handle.oneshot():
                    self._known[handle] = known.get(handle) or _Known(_started(handle, booted))
                    processes.append(self._read(handle, uptime))
            except psutil.NoSuchProcess:
                continue
            except (*_UNREADABLE, ImpossibleReading):
                unreadable += 1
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
        )

    def close(self) -> None:
        self._known.clear()

    def _read(self, handle: psutil.Process, uptime: float) -> Process:
        times, memory, name = handle.cpu_times(), handle.memory_info(), handle.name()
        started, known_name, identity = self._known[handle]
        resident, status, directory = memory.rss, handle.status(), f"/proc/{handle.pid}"
        running = status == psutil.STATUS_RUNNING
        if status == psutil.STATUS_ZOMBIE and (thread := _linux.live_thread(directory)):
            directory, fields = thread
            resident, running = int(fields[21]) * PAGE_BYTES, fields[0] == b"R"
        # psutil completes long names from the command line, which a zombie no longer has.
        short_name = os.fsencode(name)[:NAME_BYTES]
        if identity is None or short_name != known_name:
            identity = self._identify(handle, directory, name, short_name, bool(memory.vms))
            self._known[handle] = _Known(started, short_name, identity)
        process = Process(
            handle.pid,
            *identity,
            self._ns(times.user + times.system),
            resident,
            started,
            handle.ppid(),
            self._ns(times.children_user + times.children_system),
            running,
        )
        check_possible(process, resident, uptime)
        return process

    def _identify(
        self, handle: psutil.Process, directory: str, name: str, short_name: bytes, has_memory: bool
    ) -> Identity:
        if self._mac_rules:
            executable = ""
            with suppress(*_UNREADABLE):
                executable = handle.exe()
            return mac_identity(handle.pid, name, executable, handle.uids().real, os.getuid())
        if (
            not has_memory
            and KTHREADD in (handle.pid, handle.ppid())
            and psutil.Process(KTHREADD).name() == "kthreadd"
        ):
            return kernel_identity(name)
        return _linux.identify(directory, _linux.name_of(directory, short_name))

    def _ns(self, seconds: float) -> int:
        # To the microsecond, so that float error cannot take a droplet from a whole tick.
        return int(round(seconds * self._ns_per_second, -3))


def _started(handle: psutil.Process, booted: float) -> float:
    """Worked out once, as the answer shifts when the clock is set."""
    ticks = round((handle.create_time() - booted) * TICKS_PER_SECOND)
    started = max(0.0, ticks / TICKS_PER_SECOND)
    # macOS notes the wall time of a birth, which lies ahead once the clock has been set back.
    return started if psutil.LINUX else min(started, uptime_and_slept()[0])
