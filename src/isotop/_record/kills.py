"""Kills for lack of memory. Linux counts them and tells where, but not whose.

A process that ends just then may be a bystander, so it is named only on evidence.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from isotop._record.climbs import SMALLEST_BYTES, Climb, Climbs
from isotop._record.exits import Interval
from isotop._record.usage import Growth, Kill
from isotop.model import Cgroup, Process, Snapshot

#: A large process takes a while to give back its memory.
_WAITING_SECONDS = 3.0
_MOST_KILLS = 1 << 32
#: It was still growing if it rose within this many samples of its end.
_GROWING_SAMPLES = 5
#: A program takes its memory in a step or two as it starts. A leak takes more.
_LEAK_STEPS = 3
#: Of two that end together, the kernel chose the larger, but sizes this close may have crossed.
_CLOSE_IN_SIZE = 0.8


class _Suspect(NamedTuple):
    process: Process
    climb: Climb
    is_growing: bool
    #: As of the sample before it ended: what the others in its unit held, and the machine had free.
    beside_bytes: int
    free_bytes: float


@dataclass
class _Untold:
    #: Where it was counted; empty if only for the whole machine.
    path: str
    count: int
    by_oomd: bool = False
    waited: float = 0.0


class KillWatch:
    def __init__(self) -> None:
        self._counter: int | None = None
        self._cgroups: Mapping[str, Cgroup] = {}
        self._climbs = Climbs()
        self._untold: list[_Untold] = []
        #: Kills that cgroups have shown before the machine's counter did.
        self._early = 0
        self._free_bytes = math.inf

    @property
    def told(self) -> int | None:
        """The machine's counter, less the kills that still wait for a victim."""
        if self._counter is None:
            return None
        waiting = sum(each.count for each in self._untold if not each.by_oomd)
        return max(self._counter + self._early - waiting, 0)

    def measure(
        self, interval: Interval, snapshot: Snapshot, uptime: float, is_away: bool
    ) -> tuple[Kill, ...]:
        """`is_away` says that isotop was stopped meanwhile, so that an end proves nothing."""
        ended = self._climbs.follow(interval, uptime)
        for each in self._untold:
            each.waited += interval.seconds
        self._count(snapshot)
        kills: list[Kill] = []
        if self._untold:
            suspects = [
                self._suspect(pid, climb, interval) for pid, climb in ended.items() if not is_away
            ]
            suspects.sort(key=lambda each: -each.climb.peak)
            for each in sorted(self._untold, key=lambda each: not self._is_in_a_unit(each)):
                for victim in self._victims(each, suspects):
                    suspects.remove(victim)
                    each.count -= 1
                    growth = _growth(victim, uptime)
                    kills.append(Kill(1, victim.process.plot, False, each.by_oomd, growth))
                if each.count and (is_away or each.waited >= _WAITING_SECONDS):
                    place = self._cgroups.get(each.path)
                    kill = Kill(each.count, place and place.plot, bool(place), each.by_oomd)
                    kills.append(kill._replace(away_seconds=interval.seconds * is_away))
                    each.count = 0
            self._untold = [each for each in self._untold if each.count]
        total, used = snapshot.memory_total, snapshot.memory_used
        self._free_bytes = total - used if 0 < used <= total else math.inf
        return tuple(kills)

    def _count(self, snapshot: Snapshot) -> None:
        if not snapshot.cgroups and snapshot.oom_kills == self._counter:
            return
        before, found = self._cgroups, dict[tuple[str, bool], int]()
        for path, cgroup in snapshot.cgroups.items() if before else ():
            if (old := before.get(path)) is not cgroup:
                found[path, False] = (cgroup.oom_kills or 0) - ((old and old.oom_kills) or 0)
                found[path, True] = cgroup.oomd_kills - (old.oomd_kills if old else 0)
        self._cgroups = snapshot.cgroups or before
        located = [
            _Untold(path, count, by_oomd)
            for (path, by_oomd), count in found.items()
            if 0 < count < _MOST_KILLS
        ]
        self._untold += located
        counter = snapshot.oom_kills
        counter = counter if counter is not None and 0 <= counter < _MOST_KILLS else None
        if counter is not None and self._counter is not None:
            rest = max(counter - self._counter, 0) - self._early
            rest -= sum(each.count for each in located if not each.by_oomd)
            self._early = max(-rest, 0)
            if rest > 0:
                self._untold.append(_Untold("", rest))
        self._counter = counter

    def _suspect(self, pid: int, climb: Climb, interval: Interval) -> _Suspect:
        process = interval.before[pid]
        is_growing = bool(climb.steps) and self._climbs.sample - climb.sample <= _GROWING_SAMPLES
        unit = (each for each in interval.before.values() if each.cgroup == process.cgroup)
        beside = sum(each.memory_bytes for each in unit) - process.memory_bytes
        return _Suspect(process, climb, is_growing, beside, self._free_bytes)

    def _is_in_a_unit(self, kill: _Untold) -> bool:
        return kill.path in self._cgroups and not self._cgroups[kill.path].is_slice

    def _victims(self, kill: _Untold, suspects: list[_Suspect]) -> list[_Suspect]:
        """`suspects` are the largest first."""
        if self._is_in_a_unit(kill):
            there = [each for each in suspects if each.process.cgroup == kill.path]
            if kill.by_oomd:  # it kills them all
                return there[:1]
            limit = self._cgroups[kill.path].memory_limit or math.inf
            likely = [each for each in there if _fits_in_a_unit(each, limit)]
        else:
            there = [each for each in suspects if self._is_unaccounted(each.process, kill.path)]
            likely = [each for each in there if _fits_anywhere(each)]
        chosen = likely[: kill.count]
        rivals = [each for each in likely if each not in chosen]
        return [
            each
            for each in chosen
            if not any(
                other.process.plot != each.process.plot
                and other.climb.peak > each.climb.peak * _CLOSE_IN_SIZE
                for other in rivals
            )
        ]

    def _is_unaccounted(self, process: Process, path: str) -> bool:
        """Whether a kill that was counted at `path`, and in no unit, can have been its."""
        unit = self._cgroups.get(process.cgroup)
        if path and not process.cgroup.startswith(f"{path}/"):
            return False
        if not unit or unit.oom_kills is None:
            return True
        return not unit.exists and process.cgroup.count("/") == 1  # no slice has kept its count


def _fills(suspect: _Suspect, room_bytes: float) -> bool:
    """Whether it was the largest even if a process that no sample showed took all the room."""
    return suspect.climb.peak >= max(room_bytes, SMALLEST_BYTES)


def _fits_anywhere(suspect: _Suspect) -> bool:
    leaks = suspect.is_growing and suspect.climb.steps >= _LEAK_STEPS
    return leaks or _fills(suspect, suspect.free_bytes)


def _fits_in_a_unit(suspect: _Suspect, limit: float) -> bool:
    process, climb, is_growing, beside_bytes, _ = suspect
    is_alone = not (beside_bytes or process.children_ns) and climb.peak >= SMALLEST_BYTES
    # One that has only just taken its memory may be any program that starts and ends.
    has_risen = is_growing and (climb.steps > 1 or climb.foot > 0)
    has_risen &= climb.peak - climb.foot >= climb.peak // 8
    fills = _fills(suspect, limit - beside_bytes - climb.peak)
    return is_alone or has_risen or fills or _fits_anywhere(suspect)


def _growth(victim: _Suspect, uptime: float) -> Growth | None:
    foot, began, peak, steps, _, _ = victim.climb
    return Growth(foot, peak, max(uptime - began, 0.0)) if victim.is_growing and steps > 1 else None
