"""Counts the pages that a plot's processes share once.

PSS is exact, but the kernel walks every page to find it, and tells only a process's owner. So
it is read only for plots with several members, within a time budget, and estimated in between.
The process cannot map or unmap memory during the walk, so a large one is always estimated.
"""

import math
import time
from contextlib import suppress
from dataclasses import dataclass

from isotop.sources._linux import PAGE_BYTES, number_after, read_or_empty

#: Shares of a core for reading PSS. A command gets more, since its peak may last only moments.
BUDGET_OF_A_MACHINE, BUDGET_OF_A_COMMAND = 0.0003, 0.006
_BUDGET_SECONDS = 0.04
#: Half of the budget is kept for processes of this size whose PSS has changed.
_LARGE_BYTES = 32 << 20
#: The longest walk to allow. Walks vary, and none should hold a process up for 20 ms.
_WALK_SECONDS = 0.01
#: What can be walked in that time, until a slower walk shows otherwise.
_WALKABLE_BYTES = 768 << 20
#: Each entry of a page table takes this much, and is visited whether or not it maps a page.
_ENTRY_BYTES = 8
#: Another program can begin or cease to share a page without changing any counter here.
_REREAD_SECONDS = 120.0
#: PSS is stale once a process may have copied this much on write, and this share of its size.
_LEAST_COPIED_BYTES, _LEAST_COPIED_SHARE = 1 << 20, 1 / 64
#: Estimates are rounded to this, so that one newcomer does not change every member of a crowd.
_GRAIN_BYTES = 64 << 10


@dataclass(slots=True)
class Footprint:
    """The memory of one process."""

    pid: int
    directory: str = ""
    resident: int = 0
    #: Its parent, if it is still a copy of that, and its page faults since it was made.
    forked_from: int | None = None
    faults: int = 0
    #: Its faults when its PSS was last read, or was found to be stale.
    faults_at_last_check: int = 0
    #: The part of `resident` that is counted for other processes instead.
    discount: int = 0
    #: Resident bytes that other processes map too, and `resident` when that was read.
    shared: int = 0
    basis: int = 0
    #: A hash of the plot's PIDs when PSS was read; None if `discount` is an estimate.
    membership: int | None = None
    read_at: float = -math.inf
    denied: bool = False
    #: Whether it began its program only moments ago.
    young: bool = False
    #: Its huge pages, and the part of them that is not counted for other processes instead.
    huge: int = 0
    own_huge: int = 0

    def counted_at(self, resident: int) -> int:
        return max(0, resident - self.discount) + self.own_huge if resident else 0

    @property
    def moved(self) -> bool:
        """Whether its size has changed by over an eighth since `shared` was read."""
        return abs(self.resident - self.basis) * 8 > self.basis

    @property
    def may_have_copied(self) -> bool:
        """Copying on write ends sharing, and shows only as page faults."""
        copied = min((self.faults - self.faults_at_last_check) * PAGE_BYTES, self.discount)
        return copied > max(_LEAST_COPIED_BYTES, self.resident * _LEAST_COPIED_SHARE)


class SharedMemory:
    def __init__(self, share_of_core: float) -> None:
        self._walkable = _WALKABLE_BYTES
        self._budget, self._share_of_core = _BUDGET_SECONDS, share_of_core
        self._uptime = 0.0

    def apportion(self, members: list[Footprint], uptime: float) -> None:
        """Set the discount of each of one plot's processes."""
        earned = max(0.0, uptime - self._uptime) * self._share_of_core
        self._budget, self._uptime = min(self._budget + earned, _BUDGET_SECONDS), uptime
        if len(members) == 1:
            members[0].discount = members[0].basis = 0
            return

        if any(member.may_have_copied for member in members):
            for member in members:  # one's copy raises the PSS of all that shared the page
                member.faults_at_last_check, member.read_at = member.faults, -math.inf
        membership = hash(frozenset(member.pid for member in members))
        # Most young processes end soon, which would make every reading stale again.
        any_young = any(member.young for member in members)
        for member in sorted(members, key=lambda member: -member.resident):
            if member.membership != membership or member.moved:
                member.membership = None
                reserve = 0.0 if member.resident >= _LARGE_BYTES else _BUDGET_SECONDS / 2
            elif uptime - member.read_at > _REREAD_SECONDS:
                reserve = _BUDGET_SECONDS / 2
            else:
                continue
            futile = member.young or (any_young and uptime - member.read_at <= _REREAD_SECONDS)
            if member.resident > self._walkable:
                member.membership = None
            elif self._budget > reserve and not (member.denied or futile):
                self._read_pss(member, membership)
            if member.moved:
                self._read_statm(member)
        _estimate(members)

    def _read_pss(self, member: Footprint, membership: int) -> None:
        start = time.thread_time()
        tables = number_after(b"VmPTE:", read_or_empty(f"{member.directory}/status")) or 0
        span = max(member.resident, (tables << 10) // _ENTRY_BYTES * PAGE_BYTES)
        walkable = span <= self._walkable
        rollup = read_or_empty(f"{member.directory}/smaps_rollup") if walkable else b""
        seconds = time.thread_time() - start
        self._budget -= seconds
        if not walkable:
            member.membership = None
            return
        if seconds > _WALK_SECONDS:
            self._walkable = max(_LARGE_BYTES, int(span * _WALK_SECONDS / seconds))
        rss, pss = number_after(b"Rss:", rollup), number_after(b"Pss:", rollup)
        if rss is None or pss is None:
            member.denied = True
            return
        shared = (number_after(row, rollup) or 0 for row in (b"Shared_Clean:", b"Shared_Dirty:"))
        member.shared, member.basis = sum(shared) << 10, member.resident
        member.discount = max(0, rss - pss) << 10
        member.membership, member.read_at = membership, self._uptime
        member.faults_at_last_check = member.faults

    def _read_statm(self, member: Footprint) -> None:
        """This knows of files and shared segments, but not of pages shared since a fork."""
        with suppress(ValueError, IndexError):
            pages = int(read_or_empty(f"{member.directory}/statm").split()[2])
            member.shared = max(pages * PAGE_BYTES, min(member.shared, member.resident))
        member.basis = member.resident


def apportion_huge(members: list[Footprint], pool: int) -> None:
    """Forked workers share their parent's huge pages, and no plot has more than the machine."""
    pids = {member.pid for member in members}
    families = set()
    for member in sorted(members, key=lambda member: -member.huge):
        family = member.forked_from if member.forked_from in pids else member.pid
        member.own_huge = 0 if family in families else min(member.huge, pool)
        families.add(family)
        pool -= member.own_huge


def _inherited(members: list[Footprint]) -> dict[int, int]:
    """By PID, the bytes still shared since a fork: only a fault gives a copy its own page."""
    copies = [member for member in members if member.forked_from]
    resident = {member.pid: member.resident for member in members} if copies else {}
    shared: dict[int, int] = {}
    for member in copies:
        if member.forked_from in resident:
            size = min(member.resident - member.faults * PAGE_BYTES, resident[member.forked_from])
            for pid in (member.pid, member.forked_from):
                shared[pid] = max(shared.get(pid, 0), size)
    return shared


def _estimate(members: list[Footprint]) -> None:
    """Where PSS is not known, count private pages in full and the largest shared set once."""
    known = max((member.shared for member in members if member.membership is not None), default=0)
    inherited = _inherited(members)
    shared = []
    for member in members:  # a crowd is estimated at every arrival, and min and max are slow
        size = member.shared
        if member.membership is None:
            size = known if known > size else size
            if member.pid in inherited:
                size = max(size, inherited[member.pid])
        shared.append(size if size < member.resident else member.resident)
    repeated = 1 - max(shared) / sum(shared) if any(shared) else 0.0
    for member, size in zip(members, shared, strict=True):
        if member.membership is None:
            member.discount = int(size * repeated) // _GRAIN_BYTES * _GRAIN_BYTES
