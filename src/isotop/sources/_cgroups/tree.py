"""Follows the tree of cgroups, and gives each one's own counters.

A slice's files count everything that is or ever was beneath it. So its children are read only when
it has grown, the lately busy first, and only until they account for the growth. What none accounts
for was used by units that have since been removed. inotify tells their names, however brief.
"""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from isotop.model import Cgroup
from isotop.sources import _linux
from isotop.sources._cgroups import inotify
from isotop.sources._cgroups.devices import Devices
from isotop.sources._cgroups.units import UnseenUnits, is_slice, plot_like
from isotop.sources._identity.identifier import Home

_CPU, _READ, _WRITTEN, _KILLS = range(4)
_FILES = ("cpu.stat", "io.stat", "io.stat", "memory.events")
#: For each counter, the growth of a slice for which its children are read.
_WORTH_READING = (200_000_000, 256 << 10, 256 << 10, 1)
#: The same when a process has been reaped, whose time is about to be checked against its unit's.
_WORTH_READING_CLOSELY = (10_000_000, *_WORTH_READING[1:])
#: The processes of a unit that has used this much are looked up, in case one was moved there.
#: So are those of a unit that is at work although none was seen in it.
_BUSY_NS = 100_000_000
#: Beyond this many, a cgroup counts as part of its parent.
_MOST_CGROUPS = 2048
_MOST_OPEN_DIRECTORIES = 256
#: A removed cgroup is listed for this long. Its last writes have reached the disk by then.
_LISTED_SECONDS = 120.0
#: A kill, the notice of it and the removal of its unit may fall in different samples.
_KILL_SECONDS = 3.0
_NEVER = -math.inf


@dataclass(slots=True, eq=False)
class _Node:
    path: str
    parent: "_Node | None"
    is_slice: bool
    #: Those that exist, by name.
    children: dict[str, "_Node"] = field(default_factory=dict)
    exists: bool = False
    removed_at: float | None = None
    #: Where one of its processes was seen to be at home.
    home: Home | None = None
    #: For each counter: its file's last value, or None if it has no such file.
    last: list[int | None] = field(default_factory=lambda: [None] * 4)
    #: For each counter: its own amount, and the growth that is not yet traced to a child.
    own: list[int] = field(default_factory=lambda: [0] * 4)
    untraced: list[int] = field(default_factory=lambda: [0] * 4)
    grew_at: float = _NEVER
    #: Whether it or a slice beneath it has lost a child, so that all its children must be read.
    lost_child: bool = False
    #: inotify's number for a slice's directory, or for a unit's `memory.events`.
    watch: int | None = None
    #: The first and last notices that it was short of memory, and the last kill counted there.
    short_since: float = math.inf
    short_at: float = _NEVER
    killed_at: float = _NEVER
    memory_limit: int | None = None
    #: systemd-oomd counts its kills in an attribute, which outlasts the unit only while it is open.
    directory: int | None = None
    oomd_mark: int = 0
    oomd_kills: int = 0


class CgroupTree:
    """Making one raises OSError if the tree cannot be watched."""

    def __init__(self, sysfs: Path) -> None:
        self._mount = str(sysfs / "fs/cgroup")
        self._inotify, self._devices, self._unseen = (
            inotify.Inotify(),
            Devices(sysfs),
            UnseenUnits(),
        )
        self._root = _Node("", None, is_slice=True)
        self._nodes: dict[str, _Node] = {}
        self._watches: dict[int, _Node] = {}
        self._open: set[_Node] = set()
        self._cgroups: dict[str, Cgroup] = {}
        self._changed: set[_Node] = set()
        self._traffic: dict[_Node, tuple[int, int] | None] = {}
        #: The uptime, and that of the sample before, which a stall may have put long ago.
        self._uptime = self._uptime_before = 0.0
        self._is_baseline = True
        #: Whether a unit has been removed, or is being killed, since the last reading.
        self.has_news = False
        #: Units whose processes are worth looking up after the last reading.
        self.busy: set[str] = set()
        self._enter(self._root)

    def close(self) -> None:
        for node in list(self._open):
            self._close_directory(node)
        self._inotify.close()

    def __del__(self) -> None:
        with suppress(AttributeError):  # if it was never made
            self.close()

    def note_home(self, path: str, home: Home) -> None:
        """A process's plot knows more than the path: the name of its container."""
        node = self._nodes.get(path)
        if node and not node.is_slice and (node.home is None or home.container):
            if node.home != home:
                self._changed.add(node)
            node.home = home

    def members(self, path: str) -> list[str]:
        return _linux.text(_linux.read_whole(f"{self._mount}{path}/cgroup.procs", 65_536)).split()

    def follow(self, uptime: float) -> None:
        """Take in what has been made and removed. It reads no counter."""
        if uptime != self._uptime:
            self._uptime, self._uptime_before = uptime, self._uptime
        for number, change, name in self._inotify.notices():
            node = self._watches.get(number)
            if change & inotify.OVERFLOW:
                self._list(self._root)
            elif node and not node.is_slice:
                self._note_shortage(node, change)
            elif node and change & inotify.IS_DIRECTORY:
                child = node.children.get(name)
                if change & inotify.CREATE:
                    self._add(node, name)
                elif child and change & inotify.DELETE:
                    self._remove(child)
                elif child:
                    self._read_oomd_mark(child)

    def read(self, closely: bool, kills: bool, everything: bool) -> Mapping[str, Cgroup]:
        """Call `follow` first. `kills` says that the machine's count of them has changed."""
        self.has_news, self.busy = False, set()
        everything |= self._is_baseline
        if everything:
            self._devices.forget()
            self._forget_removed()
        least = _WORTH_READING_CLOSELY if closely else _WORTH_READING
        counters = (_CPU, _READ, _WRITTEN, _KILLS)[: 4 if kills or self._is_baseline else 3]
        traced: list[tuple[_Node, int]] = []
        for node in self._root.children.values():
            # The root's own counters tell nothing of these, and most are mounts that never run.
            if node.is_slice or node.home or everything or kills:
                for counter in counters:
                    self._trace(node, counter, 0 if everything else least[counter], traced)
        self._traffic.clear()
        had_lost = {node for node, _ in traced if node.lost_child}
        for node in had_lost:
            node.lost_child = False
        self.follow(self._uptime)  # a unit may have been removed just before its turn to be read
        for node, counter in traced:
            if node in had_lost or node.lost_child or node.untraced[counter] >= least[counter]:
                self._keep_the_rest(node, counter)
        self._is_baseline = False
        return self._published()

    def _trace(self, node: _Node, counter: int, least: int, traced: list[tuple[_Node, int]]) -> int:
        """Returns its growth. Slices whose children were all read are added to `traced`."""
        before, now = node.last[counter], self._value(node, counter)
        if now is None:
            if before is not None and self._value(node, _CPU) is not None:  # it is still there
                node.last[counter] = None
                self._changed.add(node)
            return 0
        node.last[counter] = now
        if before is None:
            self._changed.add(node)
        # A counter starts again if its controller is switched off and on.
        growth = 0 if self._is_baseline else now - (before if before and before <= now else 0)
        if growth:
            node.grew_at = self._uptime
        if not node.is_slice:
            self._credit(node, counter, growth)
            return growth
        node.untraced[counter] += growth
        if node.untraced[counter] >= least or node.lost_child or not least:
            children = sorted(
                node.children.values(), key=lambda it: (not it.lost_child, -it.grew_at)
            )
            for child in children:
                if least and node.untraced[counter] < least and not node.lost_child:
                    break
                node.untraced[counter] -= self._trace(child, counter, least, traced)
            else:
                traced.append((node, counter))
        return growth

    def _value(self, node: _Node, counter: int) -> int | None:
        file = f"{self._mount}{node.path}/{_FILES[counter]}"
        if counter == _CPU:
            usec = _linux.number_after(b"usage_usec ", _linux.read_or_empty(file))
            return usec and usec * 1000
        if counter == _KILLS:
            return _linux.number_after(b"oom_kill ", _linux.read_or_empty(file))
        if node not in self._traffic:
            try:
                self._traffic[node] = self._devices.traffic(_linux.read(file, 65_536))
            except OSError:
                self._traffic[node] = None
        traffic = self._traffic[node]
        return traffic[counter - _READ] if traffic else None

    def _credit(self, node: _Node, counter: int, amount: int) -> None:
        if amount > 0:
            node.own[counter] += amount
            self._changed.add(node)
            if counter == _KILLS:
                node.killed_at = self._uptime
                self._read_limit(node)
            elif not node.is_slice and (not node.home or (counter == _CPU and amount >= _BUSY_NS)):
                self.busy.add(node.path)

    def _keep_the_rest(self, node: _Node, counter: int) -> None:
        """Children are read after their slice, so the rest may be below 0 until the next time."""
        rest = max(node.untraced[counter], 0)
        node.untraced[counter] -= rest
        if counter == _KILLS and rest:
            for unit in self._where_killed(node, rest):
                self._credit(unit, counter, 1)
                rest -= 1
        self._credit(node, counter, rest)

    def _where_killed(self, node: _Node, kills: int) -> list[_Node]:
        """A just removed unit for each of a slice's kills, as far as the notices tell."""
        lately = min(self._uptime - _KILL_SECONDS, self._uptime_before)
        sure, possible = [], []
        for unit in self._nodes.values():
            is_lost = unit.removed_at is not None and unit.removed_at >= lately
            if is_lost and not unit.is_slice and _nearest_left(unit) is node:
                # One that lives at its limit gives notices all the time.
                if unit.short_since >= lately > unit.killed_at and unit.short_at >= lately:
                    sure.append(unit)
                elif unit.short_at >= lately or unit.short_since == _NEVER:
                    possible.append(unit)
        if len(sure) > kills:
            return []
        others = possible or sure
        return sure + others * min(kills - len(sure), _MOST_CGROUPS) * (len(others) == 1)

    def _add(self, parent: _Node, name: str) -> None:
        path = f"{parent.path}/{name}"
        if name in parent.children:
            return
        if path not in self._nodes:
            if len(self._nodes) >= _MOST_CGROUPS:
                return
            self._nodes[path] = _Node(path, parent, is_slice(name))
        node = parent.children[name] = self._nodes[path]
        node.parent = parent
        self._enter(node)

    def _enter(self, node: _Node) -> None:
        node.exists, node.untraced = True, [0] * 4
        node.last = [
            0 if os.access(f"{self._mount}{node.path}/{it}", os.R_OK) else None for it in _FILES
        ]
        self._changed.add(node)
        self._watch(node)
        if node.is_slice:
            self._list(node)
            return
        if node.short_at < self._uptime - _KILL_SECONDS:
            # One that cannot be watched, as when it is gone already, may be short at any time.
            node.short_since = _NEVER if node.watch is None else math.inf
        self._read_limit(node)
        if len(self._open) < _MOST_OPEN_DIRECTORIES:
            with suppress(OSError):
                node.directory = os.open(self._mount + node.path, os.O_RDONLY | os.O_DIRECTORY)
                self._open.add(node)
        node.oomd_mark = 0
        self._read_oomd_mark(node)

    def _list(self, node: _Node) -> None:
        names = set()
        with suppress(OSError), os.scandir(self._mount + node.path) as entries:
            names = {entry.name for entry in entries if entry.is_dir()}
        for name, child in list(node.children.items()):
            if name not in names:
                self._remove(child)
            elif child.is_slice:
                self._list(child)
        for name in sorted(names):
            self._add(node, name)

    def _remove(self, node: _Node) -> None:
        for child in list(node.children.values()):
            self._remove(child)
        self._read_oomd_mark(node)
        self._close_directory(node)
        if node.watch is not None:
            self._inotify.forget(node.watch)
            self._watches.pop(node.watch, None)
        assert node.parent
        del node.parent.children[node.path.rpartition("/")[2]]
        node.parent.untraced = [
            sum(both) for both in zip(node.parent.untraced, node.untraced, strict=True)
        ]
        node.exists, node.removed_at, node.watch = False, self._uptime, None
        self._changed.add(node)
        self.has_news = True
        for ancestor in _ancestors(node):
            ancestor.lost_child = True

    def _forget_removed(self) -> None:
        for path, node in list(self._nodes.items()):
            if not node.exists and (node.removed_at or 0) < self._uptime - _LISTED_SECONDS:
                del self._nodes[path]
                self._cgroups.pop(path, None)
                self._changed.discard(node)

    def _watch(self, node: _Node) -> None:
        folder = self._mount + node.path
        if node.is_slice:
            node.watch = self._inotify.watch(
                folder, inotify.CREATE | inotify.DELETE | inotify.ATTRIB
            )
        else:  # once, or a unit at its limit would give a hundred notices a second
            node.watch = self._inotify.watch(
                f"{folder}/memory.events", inotify.MODIFY | inotify.ONCE
            )
        if node.watch is not None:
            self._watches[node.watch] = node

    def _note_shortage(self, node: _Node, change: int) -> None:
        if change & inotify.MODIFY and node.watch is not None:
            del self._watches[node.watch]
            node.short_since, node.short_at = min(node.short_since, self._uptime), self._uptime
            self._watch(node)
            self._read_limit(node)

    def _read_limit(self, node: _Node) -> None:
        """The lowest on the way to the root. It stays as it was if the unit is gone."""
        if own := _linux.read_or_empty(f"{self._mount}{node.path}/memory.max"):
            above = (f"{self._mount}{each.path}/memory.max" for each in _ancestors(node))
            limits = (
                _linux.number_after(b"", it) for it in (own, *map(_linux.read_or_empty, above))
            )
            node.memory_limit = min(filter(None, limits), default=None)

    def _read_oomd_mark(self, node: _Node) -> None:
        with suppress(OSError, ValueError):
            where = self._mount + node.path if node.directory is None else node.directory
            mark = int(os.getxattr(where, "user.oomd_ooms"))
            if mark > node.oomd_mark and not self._is_baseline:
                node.oomd_kills += mark - node.oomd_mark
                self._changed.add(node)
                self.has_news = True
            node.oomd_mark = mark

    def _close_directory(self, node: _Node) -> None:
        if node.directory is not None:
            os.close(node.directory)
        node.directory = None
        self._open.discard(node)

    def _published(self) -> Mapping[str, Cgroup]:
        """Snapshots share it, so it is replaced and never changed."""
        self._changed.discard(self._root)
        self._cgroups = self._cgroups.copy()
        for node in sorted(self._changed, key=lambda node: node.path):
            if (known := self._cgroups.get(node.path)) and not node.home:
                plot, kind = known.plot, known.kind
            else:
                home = node.home or self._unseen.home(node.path)
                plot, kind = plot_like(home, node.path), home.kind
            if node.last[_READ] is None:  # so that they start from 0 if it gains the file again
                node.own[_READ] = node.own[_WRITTEN] = 0
            cpu_ns, read, written, kills = node.own
            self._cgroups[node.path] = Cgroup(
                plot,
                kind,
                node.is_slice,
                cpu_ns,
                None if node.last[_READ] is None else (read, written),
                None if node.last[_KILLS] is None and not kills else kills,
                node.oomd_kills,
                node.memory_limit,
                node.exists,
                node.removed_at,
            )
        self._changed.clear()
        return self._cgroups


def _ancestors(node: _Node) -> Iterator[_Node]:
    while node.parent:
        node = node.parent
        yield node


def _nearest_left(node: _Node) -> _Node | None:
    return next((each for each in _ancestors(node) if each.exists), None)
