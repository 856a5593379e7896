"""The Linux source. It reads /proc directly, and works only on the processes that changed.

Asking a process's CPU clock whether it has run costs a tenth of reading its stat file. Even that
adds up, so there are three depths of sample:

- Every sample asks the clocks of the recently active processes, and reads those that have run.
- A sweep, every few seconds or when busy time is unexplained, does that for every process.
- A review, once a minute, lists /proc and reads every process, whether it has run or not.

Cgroups are read in a sweep, and whenever a process or a unit has ended.
"""

import math
import os
import threading
import time
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from isotop._base.errors import Failure, cause_of
from isotop._base.text import printable
from isotop._names.tags import split
from isotop.model import Cgroup, Kind, Plot, Process, Snapshot
from isotop.sources import _linux
from isotop.sources._cgroups.units import unit_of
from isotop.sources._clock import uptime_and_slept
from isotop.sources._identity.identifier import SETTLING_SECONDS, Identifier, Placement, in_kernel
from isotop.sources._linux import (
    KTHREADD,
    PAGE_BYTES,
    PF_EXITING,
    PF_FORKNOEXEC,
    PF_KTHREAD,
    TICK_NS,
    TICKS_PER_SECOND,
)
from isotop.sources._readings import BusyClock, ImpossibleReading, NetworkCounter, check_possible
from isotop.sources._sharing import (
    BUDGET_OF_A_COMMAND,
    BUDGET_OF_A_MACHINE,
    Footprint,
    SharedMemory,
    apportion_huge,
)
from isotop.sources._strain import Swap, Waits

if TYPE_CHECKING:
    from isotop.sources._cgroups.tree import CgroupTree

_STAT_BYTES = 1024
_KERNEL = Kind.KERNEL
#: The stat fields that a dead main thread cannot tell: state, flags, both sizes and the stack.
_OF_A_THREAD = (0, 6, 20, 21, 25)
_UNREADABLE = (OSError, ValueError, IndexError, OverflowError)
#: Memory can be swapped out, or stop being shared, while a process sleeps.
_REVIEW_SECONDS = 60.0
#: A process that has not been active for this long is checked only in sweeps.
_DORMANT_SECONDS = 10.0
#: Just under four samples, so that jitter does not make it five.
_SWEEP_SECONDS = 3.9
#: This much CPU time between readings makes a process active, as does disk traffic or reaping.
_ACTIVE_NS = 20_000_000
#: This much busy time that active processes do not account for starts a sweep.
_UNEXPLAINED_NS = 60_000_000
#: Trying this many new PIDs one by one costs about as much as listing a small machine's processes.
_MOST_GUESSES = 200
#: A PID is given out a moment before its process can be seen, so the latest are tried again.
_GUESSED_AGAIN = 8
_MOST_OPEN_FILES = 128


@dataclass(slots=True)
class _Watched:
    process: Process
    footprint: Footprint
    placement: Placement
    #: Changes when it calls exec or renames itself.
    image: tuple[bytes, int, bytes]
    stat: bytes
    clock: int
    #: Its identity is read again whenever it runs until this uptime is past; 0 once it is.
    settles_at: float = 0.0
    #: Its CPU clock just before `stat` was read, where that can be asked.
    ran_ns: int | None = None
    #: The uptime at which it was last active.
    active_at: float = 0.0
    has_threads: bool = False


class ProcfsSource:
    """With a `listing`, it reads only the PIDs that this gives, and all of those every time."""

    def __init__(
        self,
        root: Path = Path("/proc"),
        script_names: bool = True,
        listing: Callable[[], Iterable[int]] | None = None,
    ) -> None:
        self._root, self._listing = str(root), listing
        _check(root)
        # A copied procfs, told by its files having sizes, has its own uptime.
        # A host's procfs, mounted in a container, has other PIDs than ours.
        self._real = self._same_pids = False
        with suppress(OSError):
            self._real = (root / "self/stat").stat().st_size == 0
            self._same_pids = self._real and (root / "self").readlink().name == str(os.getpid())
        self._files = _linux.OpenFiles(_MOST_OPEN_FILES if self._same_pids else 0)
        self._boot = _linux.boot_id(self._root)
        #: By directory name, oldest first. A parent must be read before its children, or it
        #: could be credited with a child that the same snapshot still shows.
        self._watched: dict[str, _Watched] = {}
        self._identifier = Identifier(root, script_names, lambda pid: str(pid) in self._watched)
        self._sharing = SharedMemory(BUDGET_OF_A_COMMAND if listing else BUDGET_OF_A_MACHINE)
        self._busy = BusyClock()
        self._members: dict[Plot, dict[str, _Watched]] = {}
        self._changed_plots: set[Plot] = set()
        self._disk: dict[int, tuple[int, int]] = {}
        self._cancelled: dict[int, int] = {}
        self._waits, self._swap = Waits(self._root), Swap(self._root)
        self._blocked: set[int] = set()
        self._network = NetworkCounter()
        self._oom_kills: int | None = None
        # The paths in another PID namespace's procfs need not be those of the cgroups seen here.
        self._cgroups = (
            _cgroups_beside(root) if (self._same_pids or not self._real) and not listing else None
        )
        #: Whether a process has been reaped, or has lost all its memory, in this sample.
        self._any_exit = False
        self._huge_pool = 0
        self._uptime = 0.0
        self._reviewed = self._swept = -math.inf
        self._active: dict[str, _Watched] = {}
        #: The machine's busy time at the last sweep, plus all CPU time that has been seen since.
        self._explained_ns = 0
        self._forks: int | None = None
        self._last_pid: int | None = None
        self._unreadable = 0
        self._hidden = False

    def sample(self, elapsed: float = 0.0) -> Snapshot:
        self._uptime, slept = self._clock()
        wall, stalled_ns = time.time(), _linux.stalled_ns(self._root, self._files)
        review = abs(self._uptime - self._reviewed) >= _REVIEW_SECONDS
        if review:
            self._reviewed = self._uptime
            self._files.close()  # to make room for those that are busy now

        memory_total, memory_used, self._huge_pool, swap = _linux.memory(self._root, self._files)
        self._any_exit = False
        if self._cgroups:
            self._cgroups.follow(self._uptime)
        machine = _linux.activity(self._root, self._files)
        busy_ns = self._busy.advance(machine.busy_ns, self._uptime, machine.cores)
        sweep = review or busy_ns is None or abs(self._uptime - self._swept) >= _SWEEP_SECONDS
        sweep |= not self._same_pids or bool(self._cgroups and self._cgroups.has_news)
        sweep |= bool(self._listing)
        ended = self._sweep(review) if sweep else self._refresh_active()
        if review or ended or not (self._real and machine.forks and machine.forks == self._forks):
            self._forks = machine.forks
            self._admit_newcomers(self._list() if review else self._guess(ended))
        unexplained = (busy_ns or 0) - self._explained_ns >= _UNEXPLAINED_NS
        kills_before = self._oom_kills
        if sweep or unexplained or ended or self._any_exit:
            self._oom_kills = _linux.oom_kills(self._root)
        if not sweep and (unexplained or self._oom_kills != kills_before):
            sweep = True
            if late := self._sweep(review=False, fresh=self._active):
                self._admit_newcomers({str(process.pid) for process in late})
                ended += late
            if late or self._any_exit:  # a kill is counted before its victim goes
                self._oom_kills = _linux.oom_kills(self._root)
        if sweep:
            self._explained_ns = busy_ns or 0
            self._network.advance(_linux.interfaces(self._root))
        self._any_exit |= bool(ended)
        any_kill = self._oom_kills != kills_before
        cgroups = self._read_cgroups(any_kill, review) if sweep or self._any_exit else {}
        self._apportion_memory(review)
        return Snapshot(
            self._uptime,
            wall,
            tuple([watched.process for watched in self._watched.values()]),
            slept,
            self._boot,
            busy_ns,
            machine.cores,
            memory_total,
            memory_used,
            self._unreadable,
            self._hidden,
            disk=self._disk.copy(),
            oom_kills=self._oom_kills,
            cancelled=self._cancelled.copy(),
            cgroups=cgroups,
            cpu_stalled_ns=stalled_ns[0],
            memory_stalled_ns=stalled_ns[1],
            disk_stalled_ns=stalled_ns[2],
            swap_used=swap,
            received_bytes=self._network.totals[0],
            sent_bytes=self._network.totals[1],
            waited=self._waits.read(self._uptime, stalled_ns[0], review),
            swapped=self._swap.read(self._watched, swap, self._uptime, review),
            blocked=tuple(self._blocked),
        )

    def close(self) -> None:
        self._files.close()
        self._watched.clear()
        self._active.clear()
        self._members.clear()
        self._disk.clear()
        self._cancelled.clear()
        if self._cgroups:
            self._cgroups.close()
        self._forks = self._last_pid = self._cgroups = None

    def _read_cgroups(self, any_kill: bool, review: bool) -> Mapping[str, Cgroup]:
        if not self._cgroups:
            return {}
        self._cgroups.follow(self._uptime)
        cgroups = self._cgroups.read(self._any_exit, any_kill, review)
        for path in self._cgroups.busy:
            for watched in filter(None, map(self._watched.get, self._cgroups.members(path))):
                # It was moved after it had settled. One that is starting stays with its parent.
                if watched.process.cgroup != path and not watched.placement.is_starting:
                    watched.process = watched.process._replace(cgroup=path)
        return cgroups

    def _clock(self) -> tuple[float, float]:
        if not self._real:
            with suppress(ValueError, IndexError):
                uptime = float(_linux.read_or_empty(f"{self._root}/uptime").split()[0])
                return (uptime if math.isfinite(uptime) else self._uptime), 0.0
            if self._uptime:  # the file is being rewritten
                return self._uptime, 0.0
        return uptime_and_slept()

    def _sweep(self, review: bool, fresh: Container[str] = ()) -> list[Process]:
        """Check every process. Returns those that have just ended."""
        ended = self._refresh(self._watched, review or not self._same_pids, fresh)
        self._swept, since = self._uptime, self._uptime - _DORMANT_SECONDS
        self._active = {name: it for name, it in self._watched.items() if it.active_at > since}
        return ended

    def _refresh_active(self) -> list[Process]:
        """Check the active processes. Returns those that have just ended.

        A child's end and the growth of its parent's counters must show in the same snapshot, so
        the dormant relatives of both are checked too.
        """
        before = [(watched, watched.process) for watched in self._active.values()]
        ended = self._refresh(self._active)
        parents = {old.pid for it, old in before if it.process.children_ns != old.children_ns}
        if not (ended or parents):
            return ended
        orphaned, ancestors = {process.pid for process in ended}, set[int]()
        parents |= orphaned
        for process in ended:
            pid = process.parent
            while pid not in ancestors and (ancestor := self._watched.get(str(pid))):
                ancestors.add(pid)
                pid = ancestor.process.parent
        relatives = {
            name: it
            for name, it in self._watched.items()
            if name in self._active or it.process.parent in parents or it.process.pid in ancestors
        }
        fresh = self._active.keys() - map(str, ancestors)
        if more := self._refresh(relatives, False, fresh, orphaned):
            more += self._refresh(self._watched, False, fresh, (process.pid for process in more))
        return ended + more

    def _refresh(
        self,
        processes: dict[str, _Watched],
        thorough: bool = False,
        fresh: Container[str] = (),
        gone: Iterable[int] = (),
    ) -> list[Process]:
        """Returns those that have just ended. One that fails is tried again as a newcomer.

        `thorough` also reads those that have not run. Those in `fresh` were read in this sample,
        and are only checked for having ended. `gone` holds PIDs that are known to have ended.
        """
        lost, died = [], []
        ended = set(gone)  # their children have new parents, without having run
        read_clock, has_clocks = time.clock_gettime_ns, self._same_pids
        for name, watched in processes.items():
            try:
                ran_ns = read_clock(watched.clock) if has_clocks else None
            except OSError:
                ran_ns = None
            if not (thorough or ran_ns is None or (ended and watched.process.parent in ended)):
                # A launcher may move a new process while it sleeps, so it is read at `settles_at`.
                asleep = ran_ns == watched.ran_ns and not 0 < watched.settles_at <= self._uptime
                if asleep or name in fresh:
                    continue
                old = watched.process
                # A kernel thread has nothing to tell until it has used another tick.
                if old.kind == _KERNEL and ran_ns < old.cpu_ns + TICK_NS and not old.running:
                    continue
            try:
                stat = self._files.read(f"{self._root}/{name}/stat", _STAT_BYTES, not thorough)
                changed = stat != watched.stat
                if changed or watched.settles_at:
                    self._apply_stat(name, stat, *_split(stat), watched)
                # It can wait for the disk without using a tick, but not without running at all.
                if changed or ran_ns is None or ran_ns != watched.ran_ns:
                    self._read_disk(name, watched, again=thorough)
                    self._waits.has_run(watched.process.pid, watched.has_threads)
                watched.ran_ns = ran_ns
                if b") Z " in stat:
                    ended.add(int(name))
                    died += [watched.process] * changed
            except _UNREADABLE:
                lost.append(name)
                ended.add(int(name))
        for name in lost:
            died.append(self._watched.pop(name).process)
            self._active.pop(name, None)
            self._files.forget(f"{self._root}/{name}/stat", f"{self._root}/{name}/io")
            self._leave_plot(name, died[-1].plot)
            self._disk.pop(int(name), None)
            self._cancelled.pop(int(name), None)
            for table in (self._waits, self._swap):
                table.forget(int(name))
            self._blocked.discard(int(name))
            # This will be seen again, in its parent's time for children.
            self._explained_ns -= died[-1].cpu_ns + died[-1].children_ns
        return died

    def _read_disk(self, name: str, watched: _Watched, again: bool) -> None:
        """An unreadable `io` file is retried only if `again`, or while its user may change."""
        pid = watched.process.pid
        if watched.process.kind != _KERNEL and (again or pid in self._disk or watched.settles_at):
            io = self._files.read_or_empty(f"{self._root}/{name}/io", keep=not again)
            if not (counters := _linux.disk_bytes(io)):
                self._disk.pop(pid, None)
            elif counters != self._disk.get(pid):
                self._disk[pid], watched.active_at = counters, self._uptime
            if (cancelled := _linux.cancelled_bytes(io)) > self._cancelled.get(pid, 0):
                self._cancelled[pid] = cancelled

    def _list(self) -> set[str]:
        if self._listing:
            self._unreadable = 0
            return set(map(str, self._listing()))
        self._last_pid = _linux.last_pid(self._root, self._files) if self._same_pids else None
        try:
            listed = set(os.listdir(self._root))  # noqa: PTH208
        except OSError as error:
            raise _unusable(self._root, cause_of(error)) from None
        self._unreadable, self._hidden = 0, "1" not in listed
        return listed

    def _guess(self, ended: list[Process]) -> set[str]:
        """The directory names that may be new. PIDs are given out in turn, so few need trying."""
        before = self._last_pid
        if before is None or self._unreadable:
            return self._list()
        self._last_pid = last = _linux.last_pid(self._root, self._files)
        if last is None or not 0 <= last - before <= _MOST_GUESSES:
            return self._list()
        found = set()
        for pid in (*range(max(before - _GUESSED_AGAIN, 1), last + 1), *(it.pid for it in ended)):
            try:
                time.clock_gettime_ns(_clock_of(pid))
            except OSError:  # it has gone, or is a thread
                continue
            found.add(str(pid))
        return found - {str(threading.get_native_id())}  # a thread can read its own id's clock

    def _admit_newcomers(self, names: set[str]) -> None:
        newcomers = []
        for name in filter(str.isdecimal, names.difference(self._watched)):
            try:
                stat = _linux.read(f"{self._root}/{name}/stat", _STAT_BYTES)
                short_name, fields = _split(stat)
                newcomers.append((int(fields[19]), int(name), name, stat, short_name, fields))
            except _UNREADABLE as error:
                self._count_unreadable(error)
        # PIDs wrap round, so their order is not enough.
        for _, _, name, stat, short_name, fields in sorted(newcomers):
            try:
                watched = self._apply_stat(name, stat, short_name, fields, None)
                self._watched[name] = self._active[name] = watched
                self._read_disk(name, watched, again=True)
                self._waits.has_run(watched.process.pid, watched.has_threads)
            except _UNREADABLE as error:
                self._count_unreadable(error)

    def _count_unreadable(self, error: Exception) -> None:
        self._unreadable += not isinstance(error, FileNotFoundError | ProcessLookupError)
        if isinstance(error, ImpossibleReading):  # it may be brief, so try again next time
            self._forks = None

    def _apply_stat(
        self,
        name: str,
        stat: bytes,
        short_name: bytes,
        fields: list[bytes],
        watched: _Watched | None,
    ) -> _Watched:
        """Update `watched` from its stat line, or make one. ValueError if the PID was reused."""
        pid, parent = int(name), int(fields[1])
        directory = f"{self._root}/{name}"
        if fields[0] == b"Z" and fields[17] != b"1" and (thread := _linux.live_thread(directory)):
            directory, its_fields = thread
            for index in _OF_A_THREAD:
                fields[index] = its_fields[index]
        flags, started = int(fields[6]), int(fields[19]) / TICKS_PER_SECOND
        resident = int(fields[21]) * PAGE_BYTES
        if watched is not None and watched.process.started != started:
            raise ValueError("the PID was reused")

        # An exec that keeps the name, as from one script to the next, still moves the stack.
        image = short_name, flags & PF_FORKNOEXEC, fields[25]
        replaced = watched is None or (
            watched.image != image and (watched.image[0] != short_name or not flags & PF_EXITING)
        )
        if watched is None or replaced or watched.settles_at:
            placement = self._identify(pid, directory, short_name, fields, watched)
            uid = 0 if placement.home.kind == _KERNEL else _linux.uid_of(directory)
            if uid is None and watched:
                uid = watched.process.uid
            unit = self._unit(directory, placement, parent) or (
                watched.process.cgroup if watched else ""
            )
        else:
            placement, unit, uid = watched.placement, watched.process.cgroup, watched.process.uid
        plot, kind = placement.plot, placement.home.kind
        held_back = watched.process.cpu_ns if watched else 0
        process = Process(
            pid,
            plot,
            kind,
            held_back if placement.is_starting else (int(fields[11]) + int(fields[12])) * TICK_NS,
            watched.footprint.counted_at(resident) if watched else resident,
            started,
            parent,
            (int(fields[13]) + int(fields[14])) * TICK_NS,
            fields[0] == b"R",
            unit,
            uid,
        )
        check_possible(process, resident, self._uptime)

        settles_at = self._uptime + SETTLING_SECONDS
        if watched is None:
            watched = _Watched(process, Footprint(pid), placement, image, stat, _clock_of(pid))
            settles_at = started + SETTLING_SECONDS
            self._join_plot(name, plot, watched)
            used_ns, reaped_ns = process.cpu_ns, process.children_ns
        else:
            old = watched.process
            used_ns, reaped_ns = process.cpu_ns - old.cpu_ns, process.children_ns - old.children_ns
            if old.plot != plot:
                self._leave_plot(name, old.plot)
                self._join_plot(name, plot, watched)
                watched.footprint = Footprint(pid)
            self._any_exit |= bool(reaped_ns or (old.memory_bytes and not resident))
        self._explained_ns += used_ns + reaped_ns
        watched.has_threads, is_blocked = fields[17] != b"1", fields[0] == b"D"
        (self._blocked.add if is_blocked else self._blocked.discard)(pid)
        if replaced or reaped_ns or used_ns >= _ACTIVE_NS or is_blocked:
            watched.active_at = self._uptime
        if replaced and kind != _KERNEL:
            watched.settles_at = settles_at
        if watched.settles_at <= self._uptime:
            watched.settles_at = 0.0
        watched.process, watched.placement = process, placement
        watched.image, watched.stat = image, stat
        footprint = watched.footprint
        if footprint.huge or (self._huge_pool and footprint.faults != int(fields[7])):
            before, footprint.huge = footprint.huge, _linux.huge_bytes(directory)
            if footprint.huge != before:
                self._changed_plots.add(plot)
        footprint.directory, footprint.faults = directory, int(fields[7])
        footprint.forked_from = parent if flags & PF_FORKNOEXEC else None
        if footprint.discount and footprint.may_have_copied:
            self._changed_plots.add(plot)
        if footprint.young != bool(watched.settles_at):
            footprint.young = bool(watched.settles_at)
            self._changed_plots.add(plot)
        if footprint.resident != resident:
            footprint.resident = resident
            if footprint.basis and footprint.moved:
                self._changed_plots.add(plot)
        return watched

    def _identify(
        self,
        pid: int,
        directory: str,
        short_name: bytes,
        fields: list[bytes],
        watched: _Watched | None,
    ) -> Placement:
        flags = int(fields[6])
        parent = self._watched.get(fields[1].decode())
        if flags & PF_KTHREAD or (
            fields[20] == b"0"
            and KTHREADD in (pid, int(fields[1]))
            and (parent.image[0] if parent else short_name) == b"kthreadd"
        ):
            return in_kernel(short_name)
        return self._identifier.on_linux(
            pid,
            directory,
            short_name,
            watched.placement if watched else None,
            parent.placement if parent else None,
            self._uptime,
            flags,
            self._uptime - int(fields[19]) / TICKS_PER_SECOND,
        )

    def _unit(self, directory: str, placement: Placement, parent: int) -> str:
        home = placement.home
        if not self._cgroups or home.kind == _KERNEL:
            return ""
        if placement.is_starting:  # it stays with its parent, as its plot does
            return self._watched[str(parent)].process.cgroup
        path = unit_of(home.cgroup_file or _linux.read_or_empty(f"{directory}/cgroup", 16_384))
        self._cgroups.note_home(
            path, home._replace(container=split(placement.plot.cgroup).container)
        )
        return path

    def _join_plot(self, name: str, plot: Plot, watched: _Watched) -> None:
        self._members.setdefault(plot, {})[name] = watched
        self._changed_plots.add(plot)

    def _leave_plot(self, name: str, plot: Plot) -> None:
        del self._members[plot][name]
        self._changed_plots.add(plot)
        if not self._members[plot]:
            del self._members[plot]
            self._changed_plots.remove(plot)

    def _apportion_memory(self, review: bool) -> None:
        changed, self._changed_plots = self._changed_plots, set()
        if review:
            changed.update(plot for plot, members in self._members.items() if len(members) > 1)
        groups = (
            self._families()
            if self._listing
            else (self._members[plot].values() for plot in sorted(changed))
        )
        plots = ([it for it in group if it.footprint.resident] for group in groups)
        # The time allowed for reading PSS goes to the largest plots first.
        for members in sorted(filter(None, plots), key=_resident, reverse=True):
            footprints = [member.footprint for member in members]
            self._sharing.apportion(footprints, self._uptime)
            if self._huge_pool or any(footprint.own_huge for footprint in footprints):
                apportion_huge(footprints, self._huge_pool)
            for member in members:
                memory = member.footprint.counted_at(member.footprint.resident)
                if memory != member.process.memory_bytes:
                    member.process = member.process._replace(memory_bytes=memory)

    def _families(self) -> Iterable[Iterable[_Watched]]:
        """The members of each plot, but with a forked copy beside its parent whatever its name."""
        plots: dict[int | None, Plot] = {}
        families: dict[Plot, list[_Watched]] = {}
        for it in self._watched.values():
            plot = plots[it.process.pid] = plots.get(it.footprint.forked_from, it.process.plot)
            families.setdefault(plot, []).append(it)
        return families.values()


def _cgroups_beside(procfs: Path) -> "CgroupTree | None":
    sysfs = procfs.absolute().parent / "sys"
    with suppress(OSError):
        (sysfs / "fs/cgroup/cgroup.controllers").stat()  # only cgroup v2 has it
        from isotop.sources._cgroups.tree import CgroupTree

        return CgroupTree(sysfs)
    return None


def _clock_of(pid: int) -> int:
    """The id of its CPU clock, as Linux's clock_getcpuclockid gives it; Python has no such call."""
    return ~pid << 3 | 2


def _split(stat: bytes) -> tuple[bytes, list[bytes]]:
    """The name, which may hold anything, and the fields after it."""
    end = stat.rindex(b")")
    return stat[stat.index(b"(") + 1 : end], stat[end + 2 :].split(None, 26)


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
