"""One process and its descendants, as if they were the whole machine."""

import os
import sys
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from isotop._base.child import Child
from isotop.model import Kind, Plot, Process, Snapshot
from isotop.sources import Source, _linux
from isotop.sources._identity.identifier import Identifier

#: A snapshot's fields that tell what the tree had to put up with.
_STRAIN = (
    *("waited", "swapped", "blocked", "swap_used", "received_bytes", "sent_bytes"),
    *("cpu_stalled_ns", "memory_stalled_ns", "disk_stalled_ns"),
)


class Tree:
    """Whoever has once been a descendant of `root` stays a member, also as an orphan."""

    def __init__(self, root: int, portable: bool, strangers: Container[int] = ()) -> None:
        self._members, self._others, self._strangers = {root}, set[int](), strangers
        self._pids, self._parent_of = _psutil_calls() if portable else (_pids, _parent_of)

    def members(self) -> set[int]:
        listed = set(self._pids())
        # A parent may have ended since it was listed, so members are dropped only afterwards.
        parents = {pid: self._parent_of(pid) for pid in listed - self._members - self._others}
        while found := {
            pid
            for pid, parent in parents.items()
            if parent in self._members and pid not in self._members and pid not in self._strangers
        }:
            self._members |= found
        self._members &= listed
        self._others = listed - self._members
        return self._members - {os.getpid()}


class TreeSource:
    """A command that isotop has started with its descendants, or those of a running process.

    What isotop has reaped is shown as reaped by a stand-in for the command, which has no memory or
    CPU time of its own.
    """

    def __init__(self, name: str, root: Child | int, portable: bool, script_names: bool) -> None:
        portable |= sys.platform != "linux"
        self._child = None if isinstance(root, int) else root
        tree = (
            Tree(root, portable) if isinstance(root, int) else Tree(os.getpid(), portable, root.own)
        )
        self._command_pid = root if isinstance(root, int) else root.pid
        self.stand_in = Process(os.getpid(), Plot(f"/{Kind.SESSION}", name), Kind.SESSION, 0, 0)
        if self._child:  # it may end before the first sample, and must get the same plot then
            identifier = Identifier(Path("/proc"), script_names, lambda _: True)
            placed = identifier.of_command(self._child.command)
            self.stand_in = self.stand_in._replace(
                plot=placed.plot, kind=placed.home.kind, uid=os.geteuid()
            )
        #: The whole machine's, as of the last sample, where that is known.
        self.machine_busy_ns: int | None = None
        self.cores = 0
        self._source: Source
        if portable:
            from isotop.sources._portable import PsutilSource

            self._source = PsutilSource(script_names=script_names, listing=tree.members)
        else:
            from isotop.sources._procfs import ProcfsSource

            self._source = ProcfsSource(Path("/proc"), script_names, tree.members)

    def sample(self, elapsed: float = 0.0) -> Snapshot:
        # First, or a child could be both in the snapshot and among the reaped.
        reaped_ns, reaped_io = (self._child.reaped_ns, _reaped_io()) if self._child else (0, None)
        seen = self._source.sample()
        processes, disk, cancelled = seen.processes, dict(seen.disk), dict(seen.cancelled)
        for process in processes:
            if process.pid == self._command_pid and process.memory_bytes:
                self.stand_in = self.stand_in._replace(plot=process.plot, kind=process.kind)
        if self._child:
            processes = (self.stand_in._replace(children_ns=reaped_ns), *processes)
        if reaped_io:
            disk[self.stand_in.pid], cancelled[self.stand_in.pid] = reaped_io[:2], reaped_io[2]
        self.machine_busy_ns, self.cores = seen.busy_ns, int(seen.cores)
        # With no `cores`: one sample may bring what ended processes used over several.
        return Snapshot(
            seen.uptime,
            seen.wall,
            processes,
            seen.slept,
            seen.boot,
            memory_total=seen.memory_total,
            memory_used=sum(process.memory_bytes for process in processes),
            unreadable=seen.unreadable,
            disk=disk,
            cancelled=cancelled,
            **{name: getattr(seen, name) for name in _STRAIN},
        )

    def before(self, first: Snapshot, wall: float) -> Snapshot:
        """As it was at that earlier time, just before the command began."""
        uptime = first.uptime - (first.wall - wall)
        # Start times are cut down to a tick, and none may seem earlier than this.
        uptime = min([uptime, *(process.started for process in first.processes[1:])])
        disk = {pid: (0, 0) for pid in first.disk if pid == self.stand_in.pid}
        empty = replace(first, processes=(self.stand_in,), memory_used=0, disk=disk, cancelled={})
        return replace(empty, waited={}, uptime=uptime, wall=first.wall - (first.uptime - uptime))

    def close(self) -> None:
        self._source.close()


def _reaped_io() -> tuple[int, int, int] | None:
    """Bytes read, written and cancelled by this process's ended children."""

    def counters(directory: str) -> list[int] | None:
        io = _linux.read_or_empty(f"{directory}/io")
        disk = _linux.disk_bytes(io)
        return [*disk, _linux.cancelled_bytes(io)] if disk else None

    # A process's counters take in its children's, and a thread's do not.
    whole, own = counters("/proc/self"), counters(f"/proc/self/task/{os.getpid()}")
    return (whole[0] - own[0], whole[1] - own[1], whole[2] - own[2]) if whole and own else None


def _pids() -> Iterable[int]:
    return map(int, filter(str.isdecimal, os.listdir("/proc")))  # noqa: PTH208


def _parent_of(pid: int) -> int | None:
    fields = _linux.read_or_empty(f"/proc/{pid}/stat", 1024).rpartition(b")")[2].split(None, 2)
    return int(fields[1]) if fields else None


def _psutil_calls() -> tuple[Callable[[], Iterable[int]], Callable[[int], int | None]]:
    import psutil

    def parent_of(pid: int) -> int | None:
        with suppress(psutil.Error, OSError):
            return psutil.Process(pid).ppid()
        return None

    return psutil.pids, parent_of
