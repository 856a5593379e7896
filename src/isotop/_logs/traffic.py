"""Makes a log's disk traffic what reached the disk, counted once.

atop and pidstat pass on the kernel's counters. When a parent waits for a child, all that the child
ever read and wrote is added to the parent's, so what the log has already shown is taken out again.
What is deleted before it reaches the disk still counts as written, and is told apart as cancelled.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Reversible, Sequence
from dataclasses import dataclass, field

import numpy as np

from isotop._logs.sample import (
    CANCELLED,
    COLUMNS,
    CPU,
    EXITED,
    NO_CPU,
    PARENT,
    PID,
    PLOT,
    PROCESS_COLUMNS,
    READ,
    STARTED,
    WRITTEN,
    Plots,
    Remarks,
    Sample,
)
from isotop._numeric.arrays import Array
from isotop._record.exits import Exit, ExitLedger, Interval
from isotop.model import Kind, Plot, Process
from isotop.sources._identity.jobs import runs_others

_COUNTERS = [READ, WRITTEN, CANCELLED]
#: By default the kernel writes back what has waited for 30 seconds, and looks every 5.
_WRITEBACK_SECONDS = 35
#: Times of samples and of births are cut to the second.
_SLACK_SECONDS = 2
#: Moving bytes costs a process more CPU time than this.
_LEAST_NS_A_BYTE = 0.1
#: pidstat gives rates, so one amount comes out a little differently in two samples.
_CLOSE, _LOOSE = 1.05, 1.25
#: Of processes that are no longer listed, only the latest large ones are looked for in others.
_MOST_SILENT, _LEAST_SILENT_BYTES = 256, 1 << 20
_MOST_TRACKED = 100_000

_GUESSED = (
    "the log does not tell parents; {} of disk traffic looked like that of children that had "
    "ended, and is counted once"
)
_OLDER = "{} of disk traffic is left out, as it may be from before the log began"
_UNOWNED = "{} that is counted as written was deleted by other programs before it reached the disk"

#: A process's new bytes read, written and cancelled, by PID.
Growths = dict[int, list[int]]


@dataclass(eq=False, slots=True)
class _Tracked:
    pid: int
    plot: int
    #: The numbers of the first and last samples with traffic.
    first: int
    last: int = 0
    #: Its counters, as far as the log has shown them.
    counted: list[int] = field(default_factory=lambda: [0, 0, 0])
    #: Whether they may have begun before the log.
    is_older: bool = False
    #: The most bytes in a sample, and its own bytes and CPU time in the last.
    peak: int = 0
    recent: int = 0
    cpu_ns: float = 0.0
    #: The plots of the children that it last waited for.
    children: Sequence[int] = ()
    #: If it is only thought to have ended: the remark, plot and amounts of each cut made for it.
    cuts: Sequence[tuple[str, int, list[int]]] = ()


def counted_once(samples: Iterable[Sample], plots: Plots, remarks: Remarks) -> Iterator[Sample]:
    """Takes tables of PROCESS_COLUMNS, and gives COLUMNS. A sample of no length is since boot."""
    ledger, held = _Ledger(plots, remarks), deque[Sample]()
    for sample in samples:
        is_since_boot = sample.start == sample.end
        before = held[-1] if held else None
        if is_since_boot or (before and (before.host != sample.host or sample.end <= before.end)):
            ledger = _Ledger(plots, remarks)
            yield from map(_narrowed, held)
            held.clear()
        while held and held[0].end < sample.start - _WRITEBACK_SECONDS:
            yield _narrowed(held.popleft())
        table = ledger.own_traffic(sample)
        if not is_since_boot:
            held.append(sample._replace(table=table))
            _cancel([each.table for each in reversed(held)], ledger, remarks)
    yield from map(_narrowed, held)


def _narrowed(sample: Sample) -> Sample:
    return sample._replace(table=sample.table[:, : len(COLUMNS)])


def _cancel(tables: list[Array], ledger: "_Ledger", remarks: Remarks) -> None:
    """The first table's cancelled bytes, from the same plot's writes or else its children's."""
    for row in tables[0][tables[0][:, CANCELLED] > 0].tolist():
        left = row[CANCELLED]
        for plot in (row[PLOT], *ledger.children_of(int(row[PID]))):
            for table in tables:
                own = (table[:, PLOT] == plot) & (table[:, WRITTEN] > 0)
                if written := table[own, WRITTEN].sum():
                    table[own, WRITTEN] *= max(1 - left / written, 0)
                    left = max(left - written, 0)
                if not left:
                    break
        remarks.add_up(_UNOWNED, left)


class _Ledger:
    """For one stretch of a log."""

    def __init__(self, plots: Plots, remarks: Remarks) -> None:
        self._plots, self._remarks = plots, remarks
        self._number, self._reached = 0, 0.0
        self._tracked: dict[int, _Tracked] = {}
        #: The live processes of the last sample, and when each started, or 0.
        self._live, self._started = np.zeros((0, len(PROCESS_COLUMNS))), dict[int, float]()
        self._exits = ExitLedger()
        #: Those that are no longer listed, and whose traffic may yet come again.
        self._ended: dict[int, _Tracked] = {}

    def children_of(self, pid: int) -> Sequence[int]:
        return self._tracked[pid].children if pid in self._tracked else ()

    def own_traffic(self, sample: Sample) -> Array:
        """The sample's table, without the traffic that earlier ones have shown."""
        table = sample.table
        live = table[table[:, EXITED] == 0]
        pids = live[:, PID].astype(np.int64)
        gone, come = self._changes(dict(zip(pids.tolist(), live[:, STARTED].tolist(), strict=True)))
        has_parents = not sample.sparse and live[:, PARENT].any()
        ended = [self._tracked[pid] for pid in gone if pid in self._tracked]
        for child in ended if has_parents else ():
            del self._tracked[child.pid]
        if (hole := sample.start - self._reached) > _SLACK_SECONDS:
            # They may have gone on for all of it, or have ended and been waited for in it.
            for child in () if has_parents else ended:
                child.peak *= 1 + int(hole / max(sample.end - sample.start, 1))
                self._ended[child.pid] = child
            ended = []
        if not self._number and sample.start < sample.end:
            for row in live[live[:, STARTED] < sample.start].tolist():
                self._track(int(row[PID]), int(row[PLOT])).is_older = True
        self._number, self._reached = self._number + 1, sample.end

        extra = self._given_back(live, come)
        growths = self._growths(live)
        listed, places = np.unique(pids, return_inverse=True)  # a process may have several rows
        cpu_ns = dict(zip(listed.tolist(), np.bincount(places, live[:, CPU]).tolist(), strict=True))
        if has_parents:
            reaped = self._by_parents(gone, ended, growths)
        else:
            reaped = self._by_likeness(ended, growths, cpu_ns)
        for pid, children in reaped.items():
            extra += self._shared_out(self._tracked[pid], children, growths[pid], cpu_ns[pid])
        self._live = live
        for pid, (read, written, _) in growths.items() if sample.start < sample.end else ():
            each = self._tracked[pid]
            each.last, each.recent, each.cpu_ns = self._number, read + written, cpu_ns[pid]
        if reaped:
            rows = np.isin(table[:, PID], list(reaped)) & (table[:, READ] >= 0)
            table[np.flatnonzero(rows)[:, None], _COUNTERS] = 0
        return np.vstack([table, *extra]) if extra else table

    def _changes(self, started: dict[int, float]) -> tuple[list[int], set[int]]:
        """The PIDs that this sample lacks or gives to a younger process, and those that it adds."""
        before, self._started = self._started, started
        if before == started:
            return [], set()
        gone = [
            pid
            for pid, then in before.items()
            if pid not in started or (then and started[pid] > then + _SLACK_SECONDS)
        ]
        return gone, started.keys() - before.keys()

    def _given_back(self, live: Array, come: set[int]) -> list[Array]:
        """Rows for what was cut for processes that had not ended after all."""
        rows = []
        for each in filter(None, map(self._tracked.get, sorted(come))):
            if each.cuts and each.plot not in live[live[:, PID] == each.pid, PLOT]:
                del self._tracked[each.pid]  # it did end, and its PID is used again
                continue
            for remark, plot, amounts in each.cuts:
                rows.append(_row(0, plot, amounts))
                self._remarks.add_up(remark, -_bytes(amounts))
            each.cuts = ()
        return rows

    def _track(self, pid: int, plot: int) -> _Tracked:
        if len(self._tracked) >= _MOST_TRACKED:
            self._tracked = {p: each for p, each in self._tracked.items() if p in self._started}
        self._tracked[pid] = _Tracked(pid, plot, self._number)
        return self._tracked[pid]

    def _growths(self, live: Array) -> Growths:
        counters = live[:, _COUNTERS].clip(0, 2.0**62).astype(np.int64)
        active = counters.any(axis=1)
        pids, plots = live[active][:, [PID, PLOT]].astype(np.int64).T.tolist()
        growths: Growths = {}
        for pid, plot, growth in zip(pids, plots, counters[active].tolist(), strict=True):
            each = self._tracked.get(pid) or self._track(pid, plot)
            (read, written, cancelled), counted, each.plot = growth, each.counted, plot
            counted[0] += read
            counted[1] += written
            counted[2] += cancelled
            if read + written > each.peak:
                each.peak = read + written
            if pid in growths:  # two samples in one second
                growth = [sum(pair) for pair in zip(growth, growths[pid], strict=True)]
            growths[pid] = growth
        return growths

    def _by_parents(
        self, gone: list[int], ended: list[_Tracked], growths: Growths
    ) -> dict[int, list[_Tracked]]:
        """Takes counted bytes out of `growths`, as for live processes. Returns whose they are."""
        if not (ended or self._exits.pending):
            return {}
        family = self._live[:, [PID, PARENT]].astype(np.int64).tolist()
        nowhere = Plot("", ""), Kind.SYSTEM, 0, 0
        before = {pid: Process(pid, *nowhere, parent=parent) for pid, parent in family}
        interval = Interval(0.0, before, {}, gone={pid: before[pid] for pid in gone})
        interval.reaped_ns = dict.fromkeys(growths, 0)  # any of them may have waited for a child
        pids = (each.process.pid for each in self._exits.pending)
        self._ended = {pid: self._ended[pid] for pid in pids} | {each.pid: each for each in ended}
        exits = [Exit(before[each.pid], each.counted[:], 0) for each in ended]
        return {
            pid: [self._ended[each.process.pid] for each in its]
            for pid, its in self._exits.subtract(interval, exits, growths).items()
        }

    def _by_likeness(
        self, ended: list[_Tracked], growths: Growths, cpu_ns: dict[int, float]
    ) -> dict[int, list[_Tracked]]:
        """The same where the log tells no parents, and a process that it leaves out may be idle."""
        silent = self._ended = {p: it for p, it in self._ended.items() if p not in self._started}
        ended = sorted(ended, key=lambda each: -_bytes(each.counted))
        has_cpu = NO_CPU not in self._remarks.lacks
        least = 1 if ended else _LEAST_SILENT_BYTES
        growers = (
            [pid for pid in growths if _bytes(growths[pid]) >= least] if silent or ended else []
        )
        reaped = {}
        # Whoever did least work for its bytes is the likeliest to have had them from a child.
        for pid in sorted(growers, key=lambda pid: (cpu_ns[pid] / _bytes(growths[pid]), -pid)):
            parent, growth = self._tracked[pid], growths[pid]
            is_sudden = _bytes(growth) > 2 * self._just_before(parent)
            did_no_work = has_cpu and cpu_ns[pid] < _bytes(growth) * _LEAST_NS_A_BYTE
            waits = runs_others(self._plots.plots[parent.plot].name) or (
                did_no_work and (is_sudden or bool(parent.children))
            )
            if not (waits or is_sudden):
                continue
            children = _that_fit(parent, growth, ended)
            if not _account_for(children, growth, 2):
                children = children if waits else []
                left = [had - sum(it.counted[n] for it in children) for n, had in enumerate(growth)]
                children += _silent_children(parent, left, silent.values(), waits)
            for child in children:
                taken = list(map(min, child.counted, growth))
                growth[:] = [had - amount for had, amount in zip(growth, taken, strict=True)]
                child.cuts = [(_GUESSED, parent.plot, taken)]
                silent.pop(child.pid, None)
                self._remarks.add_up(_GUESSED, _bytes(taken))
            if children:
                reaped[pid], ended = children, [each for each in ended if not each.cuts]
        silent |= {each.pid: each for each in ended if _bytes(each.counted) >= _LEAST_SILENT_BYTES}
        for pid in list(silent)[:-_MOST_SILENT]:
            del silent[pid]
        return reaped

    def _just_before(self, process: _Tracked) -> int:
        """Its own bytes in the sample before this one."""
        return process.recent if process.last == self._number - 1 else 0

    def _shared_out(
        self, parent: _Tracked, children: list[_Tracked], growth: list[int], cpu_ns: float
    ) -> list[Array]:
        """Rows for what is left of a parent's growth, which becomes its own part of that.

        Beyond its usual, that is what its children did after their last sample, unless the parent
        was the busier.
        """
        parent.children, rows = [child.plot for child in children], []
        theirs = max(_bytes(growth) - self._just_before(parent), 0)
        if not theirs or cpu_ns > max(theirs * _LEAST_NS_A_BYTE, *(it.cpu_ns for it in children)):
            return [_row(parent.pid, parent.plot, growth)]
        if is_guess := bool(children[0].cuts):  # and small ones fit into anything
            children = [child for child in children if child.peak >= _LEAST_SILENT_BYTES]
        shares = [amount / _bytes(growth) for amount in growth[:2]]

        def moved(count: float) -> list[int]:
            amounts = [min(round(count * shares[n]), growth[n]) for n in range(2)]
            growth[:2] = growth[0] - amounts[0], growth[1] - amounts[1]
            return [*amounts, 0]

        if older := next((child for child in children if child.is_older), None):
            older.cuts = [*older.cuts, (_OLDER, parent.plot, moved(theirs))]
            self._remarks.add_up(_OLDER, theirs)
        elif total := sum(map(self._just_before, children)):
            for child in children:
                part = theirs * self._just_before(child) / total
                rows.append(
                    _row(0, child.plot, moved(min(part, 2 * child.peak) if is_guess else part))
                )
        return [*rows, _row(parent.pid, parent.plot, growth)]


def _silent_children(
    parent: _Tracked, growth: list[int], silent: Reversible[_Tracked], waits: bool
) -> list[_Tracked]:
    """One that comes to its growth, or else several. They may only be idle, so it must be close."""
    if _bytes(growth) < _LEAST_SILENT_BYTES:
        return []
    for each in reversed(silent):
        if _account_for([each], growth, 0) and _that_fit(parent, growth, [each]):
            return [each]
    several = _that_fit(parent, growth, reversed(silent))
    return several if _account_for(several, growth, 2 * waits) else []


def _that_fit(parent: _Tracked, growth: list[int], ended: Iterable[_Tracked]) -> list[_Tracked]:
    """Those that may be its children, and whose counters together fit into its growth."""
    room, found = [amount * _LOOSE + _bytes(growth) * (_CLOSE - 1) for amount in growth], []
    for each in ended:
        is_younger = parent.pid < each.pid or parent.first <= each.first
        if is_younger and any(each.counted) and all(map(float.__ge__, room, each.counted)):
            room = [left - amount for left, amount in zip(room, each.counted, strict=True)]
            found.append(each)
    return found


def _account_for(children: list[_Tracked], growth: list[int], samples: int) -> bool:
    """Whether they would have come to that much, if they went on for so many more samples."""
    most = sum(_bytes(each.counted) * _CLOSE + samples * each.peak for each in children)
    return _bytes(growth) <= most


def _bytes(counters: Sequence[int]) -> int:
    return counters[0] + counters[1]


def _row(pid: int, plot: int, counters: Sequence[float]) -> Array:
    row = np.zeros(len(PROCESS_COLUMNS))
    row[[PID, PLOT, *_COUNTERS]] = pid, plot, *counters
    return row
