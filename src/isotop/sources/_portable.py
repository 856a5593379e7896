"""The psutil source: for macOS, and the reference that the direct /proc reader must equal."""

import os
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from isotop.model import Process, Snapshot
from isotop.sources import _linux, _mac
from isotop.sources._clock import uptime_and_slept
from isotop.sources._keys import NAME_BYTES, Identity, kernel_identity, mac_identity
from isotop.sources._linux import KTHREADD, TICKS_PER_SECOND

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

        processes = []
        unreadable = 0
        known, self._known = self._known, {}
        for pid in pids:
            try:
                # A handle that was kept would go on describing a PID that has been reused.
                handle = psutil.Process(pid)
                with handle.oneshot():
                    self._known[handle] = known.get(handle) or _Known(_started(handle, booted))
                    processes.append(self._read(handle))
            except psutil.NoSuchProcess:
                continue
            except _UNREADABLE:
                unreadable += 1
        return Snapshot(
            uptime,
            wall,
            tuple(processes),
            slept,
            self._boot,
            busy_ns=round(sum(getattr(times, field, 0.0) for field in _BUSY_FIELDS) * 1e9),
            cores=psutil.cpu_count() or 1,
            memory_total=memory.total,
            memory_used=memory.total - memory.available,
            unreadable=unreadable,
            hidden=1 not in pids,
        )

    def close(self) -> None:
        self._known.clear()

    def _read(self, handle: psutil.Process) -> Process:
        times, memory, name = handle.cpu_times(), handle.memory_info(), handle.name()
        started, known_name, identity = self._known[handle]
        # psutil completes long names from the command line, which a zombie no longer has.
        short_name = os.fsencode(name)[:NAME_BYTES]
        if identity is None or short_name != known_name:
            identity = self._identify(handle, name, short_name, bool(memory.vms))
            self._known[handle] = _Known(started, short_name, identity)
        return Process(
            handle.pid,
            *identity,
            self._ns(times.user + times.system),
            memory.rss,
            started,
            handle.ppid(),
            self._ns(times.children_user + times.children_system),
            handle.status() == psutil.STATUS_RUNNING,
        )

    def _identify(
        self, handle: psutil.Process, name: str, short_name: bytes, has_memory: bool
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
        directory = f"/proc/{handle.pid}"
        return _linux.identify(directory, _linux.name_of(directory, short_name))

    def _ns(self, seconds: float) -> int:
        # To the microsecond, so that float error cannot take a droplet from a whole tick.
        return int(round(seconds * self._ns_per_second, -3))


def _started(handle: psutil.Process, booted: float) -> float:
    """Worked out once, as the answer shifts when the clock is set; never in the future."""
    ticks = round((handle.create_time() - booted) * TICKS_PER_SECOND)
    return max(0.0, min(ticks / TICKS_PER_SECOND, uptime_and_slept()[0]))
