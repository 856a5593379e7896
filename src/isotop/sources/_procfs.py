"""The Linux source. It reads /proc directly, and works only on the processes that changed.

Most processes sleep through a sample. Asking a process's CPU clock whether it has run costs a
tenth of reading its stat file, so sleepers are read only now and then.
"""

import math
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from isotop._base.errors import Failure, cause_of
from isotop._base.text import printable
from isotop.model import Kind, Plot, Process, Snapshot
from isotop.sources import _linux
from isotop.sources._clock import uptime_and_slept
from isotop.sources._keys import Identity, kernel_identity
from isotop.sources._linux import KTHREADD, PAGE_BYTES, TICK_NS, TICKS_PER_SECOND
from isotop.sources._sharing import Footprint, SharedMemory

_STAT_BYTES = 1024
_PF_EXITING = 0x4
_PF_KTHREAD = 0x200000
#: A launcher may move a process to its own cgroup, or change its user, just after it starts.
_SETTLING_SECONDS = 3.0
#: Memory can be swapped out, or stop being shared, while a process sleeps.
_REVIEW_SECONDS = 30.0


@dataclass(slots=True)
class _Watched:
    process: Process
    footprint: Footprint
    short_name: bytes
    stat: bytes
    #: Its identity is read again at each sample until this uptime is past; 0 once it is.
    settles_at: float = 0.0
    #: Its CPU clock just before `stat` was read, where that can be asked.
    ran_ns: int | None = None


class ProcfsSource:
    def __init__(self, root: Path = Path("/proc")) -> None:
        self._root = str(root)
        _check(root)
        # A copy has sizes, and keeps its own time. A host's procfs has other PIDs than ours.
        self._real = self._same_pids = False
        with suppress(OSError):
            self._real = (root / "self/stat").stat().st_size == 0
            self._same_pids = self._real and (root / "self").readlink().name == str(os.getpid())
        self._boot = _linux.boot_id(self._root)
        #: By directory name, oldest first. A parent must be read before its children, or it
        #: could be credited with a child that the same snapshot still shows.
        self._watched: dict[str, _Watched] = {}
        self._sharing = SharedMemory(self._root)
        self._changed_plots: set[Plot] = set()
        self._uptime = 0.0
        self._reviewed = -math.inf
        self._forks: int | None = None
        self._unreadable = 0
        self._hidden = False

    def sample(self, elapsed: float = 0.0) -> Snapshot:
        self._uptime, slept = self._clock()
        wall = time.time()
        machine = _linux.machine(self._root)
        review = abs(self._uptime - self._reviewed) >= _REVIEW_SECONDS
        if review:
            self._reviewed = self._uptime

        lost = self._refresh_known(skip_sleepers=self._same_pids and not review)
        if review or lost or not (self._real and machine.forks and machine.forks == self._forks):
            self._admit_newcomers()
        self._forks = machine.forks
        self._apportion_memory(review)
        return Snapshot(
            self._uptime,
            wall,
            tuple([watched.process for watched in self._watched.values()]),
            slept,
            self._boot,
            machine.busy_ns,
            machine.cores,
            machine.memory_total,
            machine.memory_used,
            self._unreadable,
            self._hidden,
        )

    def close(self) -> None:
        self._watched.clear()
        self._forks = None

    def _clock(self) -> tuple[float, float]:
        if not self._real:
            with suppress(ValueError, IndexError):
                uptime = float(_linux.read_or_empty(f"{self._root}/uptime").split()[0])
                return (uptime if math.isfinite(uptime) else self._uptime), 0.0
            if self._uptime:  # the file is being rewritten
                return self._uptime, 0.0
        return uptime_and_slept()

    def _refresh_known(self, skip_sleepers: bool) -> bool:
        """Whether any was lost. One that fails here is forgotten, and tried as a newcomer."""
        lost = []
        ended = set()  # their children have new parents, without having run
        read_clock = time.clock_gettime_ns
        for name, watched in self._watched.items():
            process = watched.process
            try:
                # Linux's clock_getcpuclockid, which Python does not offer.
                ran_ns = read_clock(~process.pid << 3 | 2) if self._same_pids else None
            except OSError:
                ran_ns = None
            if (
                skip_sleepers
                and ran_ns == watched.ran_ns is not None
                and not watched.settles_at
                and process.parent not in ended
            ):
                continue
            try:
                stat = _linux.read(f"{self._root}/{name}/stat", _STAT_BYTES)
                if stat != watched.stat or watched.settles_at:
                    self._parse(name, stat, watched)
                watched.ran_ns = ran_ns
                if b") Z " in stat:
                    ended.add(process.pid)
            except (OSError, ValueError, IndexError):
                lost.append(name)
                ended.add(process.pid)
        for name in lost:
            self._changed_plots.add(self._watched.pop(name).process.plot)
        return bool(lost)

    def _admit_newcomers(self) -> None:
        try:
            listed = set(os.listdir(self._root))  # noqa: PTH208
        except OSError as error:
            raise _unusable(self._root, cause_of(error)) from None
        self._unreadable, self._hidden = 0, "1" not in listed
        newcomers = []
        for name in sorted(filter(str.isdecimal, listed - self._watched.keys()), key=int):
            try:
                stat = _linux.read(f"{self._root}/{name}/stat", _STAT_BYTES)
                self._watched[name] = watched = self._parse(name, stat, None)
            except (FileNotFoundError, ProcessLookupError):
                continue
            except (OSError, ValueError, IndexError):
                self._unreadable += 1
                continue
            newcomers.append((watched.process.started, watched.process.pid, name))
        for _, _, name in sorted(newcomers):  # PIDs wrap round, so their order is not enough
            self._watched[name] = self._watched.pop(name)

    def _parse(self, name: str, stat: bytes, watched: _Watched | None) -> _Watched:
        """Take in a stat line. Raises ValueError if it is another process's than `watched`."""
        end = stat.rindex(b")")
        short_name = stat[stat.index(b"(") + 1 : end]
        fields = stat[end + 2 :].split(None, 22)
        pid, parent = int(name), int(fields[1])
        started = int(fields[19]) / TICKS_PER_SECOND
        resident = max(0, int(fields[21])) * PAGE_BYTES
        if watched is not None and watched.process.started != started:
            raise ValueError("the PID was reused")

        renamed = watched is None or watched.short_name != short_name
        if watched is None or renamed or watched.settles_at:
            plot, kind = self._identify(name, short_name, fields, watched)
        else:
            plot, kind = watched.process.plot, watched.process.kind
        process = Process(
            pid,
            plot,
            kind,
            (int(fields[11]) + int(fields[12])) * TICK_NS,
            max(0, resident - watched.footprint.discount) if watched else resident,
            started,
            parent,
            (int(fields[13]) + int(fields[14])) * TICK_NS,
            fields[0] == b"R",
        )

        settles_at = self._uptime + _SETTLING_SECONDS
        if watched is None:
            watched = _Watched(process, Footprint(pid), short_name, stat)
            settles_at = started + _SETTLING_SECONDS
            self._changed_plots.add(plot)
        elif watched.process.plot != plot:
            self._changed_plots |= {plot, watched.process.plot}
            watched.footprint = Footprint(pid)
        if renamed and kind != Kind.KERNEL:
            watched.settles_at = settles_at
        if watched.settles_at <= self._uptime:
            watched.settles_at = 0.0
        watched.process, watched.short_name, watched.stat = process, short_name, stat
        if watched.footprint.resident != resident:
            watched.footprint.resident = resident
            if watched.footprint.basis and watched.footprint.moved:
                self._changed_plots.add(plot)
        return watched

    def _identify(
        self, name: str, short_name: bytes, fields: list[bytes], watched: _Watched | None
    ) -> Identity:
        flags = int(fields[6])
        parent = self._watched.get(fields[1].decode())
        if flags & _PF_KTHREAD or (
            fields[20] == b"0"
            and KTHREADD in (int(name), int(fields[1]))
            and (parent.short_name if parent else short_name) == b"kthreadd"
        ):
            return kernel_identity(_linux.text(short_name))
        directory = f"{self._root}/{name}"
        # A zombie has no command line to complete its name from.
        if watched is not None and watched.short_name == short_name:
            full_name = watched.process.plot.name
        elif parent is not None and parent.short_name == short_name and flags & _PF_EXITING:
            full_name = parent.process.plot.name
        else:
            full_name = _linux.name_of(directory, short_name)
        source = watched or parent
        inherited = Identity(source.process.plot, source.process.kind) if source else None
        return _linux.identify(directory, full_name, inherited, bool(flags & _PF_EXITING))

    def _apportion_memory(self, review: bool) -> None:
        changed, self._changed_plots = self._changed_plots, set()
        if not (review or changed):
            return
        plots: dict[Plot, list[_Watched]] = {}
        for watched in self._watched.values():
            if watched.footprint.resident and (review or watched.process.plot in changed):
                plots.setdefault(watched.process.plot, []).append(watched)
        # The budget goes first to where most is at stake.
        for members in sorted(plots.values(), key=_resident, reverse=True):
            self._sharing.apportion([member.footprint for member in members], self._uptime)
            for member in members:
                memory = max(0, member.footprint.resident - member.footprint.discount)
                if memory != member.process.memory_bytes:
                    member.process = member.process._replace(memory_bytes=memory)


def _resident(members: list[_Watched]) -> int:
    return sum(member.footprint.resident for member in members)


def _check(root: Path) -> None:
    try:
        if not any(entry.name.isdecimal() for entry in root.iterdir()):
            raise _unusable(str(root), "it has no process directories")
    except OSError as error:
        raise _unusable(str(root), cause_of(error)) from None


def _unusable(root: str, cause: str) -> Failure:
    return Failure(
        f"cannot read processes from {printable(root)}: {cause}; "
        "give --procfs a directory where a procfs is mounted"
    )
