"""Adds what cgroups count and their processes did not show, so that nothing is counted twice.

What a process shows is charged to its cgroup's balance, and only what the cgroup counts beyond that
is added. Once a cgroup is removed, its last counts reach its parent, and so does its balance.
"""

import math
from collections.abc import Iterable, Iterator, Mapping

from isotop._record.cgroup_balance import Balance
from isotop._record.exits import Interval, Shares
from isotop._record.plausibility import FASTEST_DISK
from isotop._record.traffic import Transfer
from isotop.model import Cgroup, Plot, Process, Snapshot

_CPU, _READ, _WRITTEN = range(3)
#: A sleeping process is read seldom, so an excess waits this long for it to show.
WAITING_SECONDS = 5.0
#: Processes count in ticks, and are not read at the same instant as their cgroup.
_SLACK_NS = 50_000_000
#: A smaller excess of CPU time, in a unit and in a slice, is taken for such noise.
_LEAST_NS, _LEAST_IN_A_SLICE_NS = 100_000_000, 10_000_000
_EXCESS_SECONDS = 60.0
#: A process counts a write when it makes it, and a cgroup when it reaches storage. That is usually
#: within the first time, and may take the second.
WRITEBACK_SECONDS, _CREDIT_SECONDS = 40.0, 600.0


class CgroupLedger:
    """For each sample, call `begin`, `charge_cpu`, `charge_disk` and `reconcile` in turn."""

    def __init__(self) -> None:
        self._cgroups: Mapping[str, Cgroup] = {}
        self._balances: tuple[dict[str, Balance], ...] = {}, {}, {}
        #: The one plot that has been seen in each unit, or None if there were several.
        self._programs: dict[str, Plot | None] = {}
        self._uptime, self._read_at = 0.0, -math.inf
        #: When something last showed that processes' disk counters leave traffic out.
        self._missed_at = -math.inf
        # These are about the present sample.
        self._is_read = False
        self._removed: set[str] = set()
        self._reaped_for_others: set[str] = set()
        self._sees_all = True
        self._waiting_ns = 0

    def may_yet_claim(self, spare_ns: int) -> int:
        """How much of the busy time that nothing accounts for may prove to be a cgroup's."""
        is_pending = not self._is_read and self._uptime - self._read_at < WAITING_SECONDS
        return max(spare_ns, 0) if is_pending else self._waiting_ns

    def doubted_ns(self) -> int:
        """How much of an excess is not sure, and so needs the machine's busy time to bear it out.

        If a process has just crossed between cgroups and left one with a credit, the process and a
        cgroup may each have shown the same time.
        """
        since = self._uptime - 2 * WAITING_SECONDS
        return sum(
            each.credit for each in self._balances[_CPU].values() if each.crossed_at >= since
        )

    def begin(self, snapshot: Snapshot, uptime: float, interval: Interval, cores: int) -> None:
        before, now = self._cgroups, snapshot.cgroups
        if not (now or before):
            return
        self._uptime, self._is_read = uptime, bool(now and before)
        self._removed, self._reaped_for_others = set(), set()
        self._sees_all = not (snapshot.hidden or snapshot.unreadable)
        arrivals = [*interval.born.values(), *map(interval.after.__getitem__, interval.moved)]
        for process in interval.after.values() if now and not before else arrivals:
            if self._programs.setdefault(process.cgroup, process.plot) != process.plot:
                self._programs[process.cgroup] = None
        if not now:
            return
        self._cgroups, seconds, self._read_at = now, uptime - self._read_at + 1, uptime
        if not before:
            return
        changed = [(path, before.get(path)) for path in now if before.get(path) is not now[path]]
        self._removed = {
            path
            for path, old in changed
            if now[path].removed_at not in (None, old and old.removed_at)
        }
        for counter, balances in enumerate(self._balances):
            for path in [path for path in balances if self._account(path, counter) != path]:
                left = balances.pop(path)
                if (heir := self._balance(path, counter)) is not None:
                    heir.take_over(left)
        most = seconds * 1e9 * (cores or math.inf), *[seconds * FASTEST_DISK] * 2
        for path, old in changed:
            for counter, (new, had) in enumerate(
                zip(_counts(now[path]), _counts(old), strict=True)
            ):
                if 0 < new - had <= most[counter]:
                    self._charge(path, counter, had - new)
        for path in before.keys() - now.keys():
            self._programs.pop(path, None)

    def charge_cpu(
        self, measured: Shares, recovered: Shares, interval: Interval
    ) -> tuple[Shares, Shares]:
        """Splits `recovered`: what its owner's cgroup has counted too, and what none could check.

        The rest was reaped from other cgroups, as by a service manager, and those tell of it.
        """
        if not self._cgroups:
            return [], recovered
        for process, ns in measured:
            self._charge(process.cgroup, _CPU, ns)
        for path in _crossed(interval):
            if (balance := self._balance(path, _CPU)) is not None:
                balance.crossed_at = self._uptime
        confirmed, unchecked = Shares(), Shares()
        for process, claimed in recovered:
            ns, balance = claimed, self._balance(process.cgroup, _CPU)
            if balance is not None and self._is_read:
                slack = 0 if _is_manager(process) else max(_SLACK_NS - balance.credit, 0)
                ns = min(ns, max(balance.unreconciled + balance.excess + slack, 0))
                is_removed = self._account(process.cgroup, _CPU) != process.cgroup
                is_own = len(self._removed) < 2 and interval.gone.get(process.pid) == process
                if is_removed and not is_own:
                    ns = 0  # its slice's balance is that of other units too
                confirmed.append((process, ns))
                if ns < claimed / 2:
                    self._reaped_for_others.add(process.cgroup)
            else:
                unchecked.append((process, ns))
            self._charge(process.cgroup, _CPU, ns)
        return confirmed, unchecked

    def without_others(self, transfers: list[Transfer]) -> list[Transfer]:
        """Leaves out what processes took over from children that cgroups have told of, or will."""
        kept = []
        for each in transfers:
            unit = self._cgroups.get(each.reaper.cgroup)
            from_outside = _is_manager(each.reaper) or each.reaper.cgroup in self._reaped_for_others
            if (from_outside and unit and unit.disk) or (
                each.unread_seconds >= WAITING_SECONDS and self._account(each.process.cgroup, _READ)
            ):
                self._missed_at = self._uptime
            else:
                kept.append(each)
        return kept

    def charge_disk(self, process: Process, read: int, written: int) -> None:
        self._charge(process.cgroup, _READ, read)
        self._charge(process.cgroup, _WRITTEN, written)

    def reconcile(
        self, interval: Interval, readable: Mapping[int, object]
    ) -> tuple[Shares, list[Transfer]]:
        """The CPU time and the traffic that only cgroups have shown."""
        if not self._is_read:
            return [], []
        if any(each.cgroup and pid not in readable for pid, each in interval.born.items()):
            self._missed_at = self._uptime
        for counter, balances in enumerate(self._balances):
            for path, balance in balances.items():
                owner = self._owner(path, counter) if balance.unreconciled > 0 else None
                balance.reconcile(self._uptime, owner)
        cpu = list(self._cpu_excess(interval.after.values()))
        if any(not self._cgroups[process.cgroup].is_slice for process, _ in cpu):
            self._missed_at = self._uptime
        transfers = list(self._disk_excess(interval.after.values(), readable))
        for balances in self._balances:
            for path, balance in list(balances.items()):
                balance.forget(self._uptime - _EXCESS_SECONDS, self._uptime - _CREDIT_SECONDS)
                if not balance:
                    del balances[path]
        self._waiting_ns = sum(balance.excess for balance in self._balances[_CPU].values())
        return cpu, transfers

    def _cpu_excess(self, processes: Iterable[Process]) -> Iterator[tuple[Process, int]]:
        inhabited = None
        for path, balance in self._balances[_CPU].items():
            is_slice = self._cgroups[path].is_slice
            least = _LEAST_IN_A_SLICE_NS if is_slice else _LEAST_NS
            if balance.excess >= least:
                inhabited = inhabited or {process.cgroup for process in processes}
                waiting = WAITING_SECONDS * (path in inhabited or not is_slice)
                for owner, ns in balance.take_excess(self._uptime - waiting, least):
                    yield owner._replace(cgroup=path), ns

    def _disk_excess(
        self, processes: Iterable[Process], readable: Mapping[int, object]
    ) -> Iterator[Transfer]:
        due = [
            (path, counter, balance)
            for counter in (_READ, _WRITTEN)
            for path, balance in self._balances[counter].items()
            if balance.excess
        ]
        members = {(each.cgroup, each.pid in readable) for each in processes} if due else ()
        accounts = {(self._account(path, _READ), is_read) for path, is_read in members}
        for path, counter, balance in due:
            some_read, some_unread = (path, True) in accounts, (path, False) in accounts
            shares = balance.take_excess(self._uptime - WAITING_SECONDS * some_read)
            # Linux charges a file's writeback to one cgroup, though another may have written it.
            if some_unread or not some_read or self._uptime - self._missed_at < _EXCESS_SECONDS:
                for owner, amount in shares:
                    yield Transfer(
                        owner, owner, *((amount, 0) if counter == _READ else (0, amount))
                    )

    def _account(self, path: str, counter: int) -> str:
        """The cgroup whose own counter takes in what is used at `path` now. Empty if none does."""
        while path:
            cgroup = self._cgroups.get(path)
            if cgroup and cgroup.exists and path not in self._removed:
                if counter == _CPU or cgroup.disk:
                    break
            elif cgroup is None and not self._is_read:
                break  # it is new, and will be listed at the next reading
            path = path.rpartition("/")[0]
        return path

    def _balance(self, path: str, counter: int) -> Balance | None:
        account = self._account(path, counter)
        return self._balances[counter].setdefault(account, Balance()) if account else None

    def _charge(self, path: str, counter: int, amount: int) -> None:
        if amount and self._cgroups and (balance := self._balance(path, counter)) is not None:
            balance.unreconciled -= amount

    def _owner(self, path: str, counter: int) -> Process:
        """A slice's excess goes to a unit only if no other can have caused it."""
        if self._cgroups[path].is_slice:
            units = self._units_counted_in(path, counter)
            path = units[0] if len(units) == 1 else path
        cgroup = self._cgroups[path]
        program = self._programs.get(path) if self._sees_all and not cgroup.is_slice else None
        return Process(0, program or cgroup.plot, cgroup.kind, 0, 0)

    def _units_counted_in(self, path: str, counter: int) -> list[str]:
        since = self._uptime - (WRITEBACK_SECONDS if counter == _WRITTEN else WAITING_SECONDS)
        units = [
            unit
            for unit, cgroup in self._cgroups.items()
            if unit.startswith(f"{path}/") and not cgroup.is_slice
            if self._account(unit.rpartition("/")[0], counter) == path
            if (cgroup.removed_at or -math.inf) >= since
            or (cgroup.exists and self._account(unit, counter) == path)
        ]
        just_removed = [unit for unit in units if unit in self._removed]
        return just_removed if just_removed and counter == _CPU else units


def _counts(cgroup: Cgroup | None) -> tuple[int, ...]:
    return (cgroup.cpu_ns, *(cgroup.disk or (0, 0))) if cgroup else (0, 0, 0)


def _crossed(interval: Interval) -> Iterator[str]:
    """The cgroups that a process has entered from outside, or has left."""
    for pid in interval.regrouped:
        yield from (interval.before[pid].cgroup, interval.after[pid].cgroup)
    for process in interval.born.values():
        parent = interval.after.get(process.parent)
        if not parent or parent.cgroup != process.cgroup:
            yield process.cgroup


def _is_manager(process: Process) -> bool:
    """systemd reaps the main process of every unit."""
    return process.cgroup.endswith("/init.scope")
