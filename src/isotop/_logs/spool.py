"""Samples in any order, kept aside in a temporary file and given back as `Usage` in time order."""

import contextlib
import tempfile
import zlib
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress, repeat
from typing import Any

import numpy as np

from isotop._base.errors import Failure, cause_of
from isotop._base.times import Span
from isotop._logs.sample import (
    COLUMNS,
    CPU,
    MEMORY,
    OPTIONAL,
    PID,
    PLOT,
    READ,
    UNKNOWN,
    WRITTEN,
    Plots,
    Sample,
)
from isotop._logs.users import UsersInLogs
from isotop._numeric.arrays import Array
from isotop._record import measures
from isotop._record.plausibility import room_in_whole_seconds
from isotop._record.usage import LATEST_WALL, Machine, Moment, PlotCpu, PlotDisk, PlotMemory, Usage
from isotop.model import Plot

#: A month of one a second is 2.7 million.
MOST_SAMPLES = 3_000_000
#: This much is kept in memory, and is not worth the time to compress.
_IN_MEMORY_BYTES = 48 << 20
_LARGEST_AMOUNT = 2.0**62
#: What the index holds of each sample.
_START, _END, _CUT, _FILLED, _OFFSET, _LENGTH = _ENTRY = range(6)
#: What comes before a stored table: six facts, the optional columns, and the machine's amounts.
_FACTS = 6
_PREFACE = _FACTS + len(OPTIONAL) + len(measures.MACHINE_MEASURES)
#: A plot of several processes is worth a warning from this share of the memory on.
_NOTABLE_SHARE = 0.1
#: No system has more.
_PIDS = 1 << 32
_ALL_TIME = Span()
_NO_ROWS = np.zeros((0, len(COLUMNS)))


class Spool:
    def __init__(self, plots: Plots) -> None:
        self.has_memory = self.has_disk = False
        #: Whether a large plot's memory may hold the same pages several times. Known once read.
        self.may_repeat_memory = False
        #: Of the latest sample.
        self.end = 0.0
        self._plots = plots
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, prefix="isotop-")  # noqa: SIM115
        self._index = array("d")
        self._has_sparse = False

    def __len__(self) -> int:
        return len(self._index) // len(_ENTRY)

    def add(self, sample: Sample) -> None:
        if not 0 < sample.start < sample.end < LATEST_WALL:
            return
        if len(self) >= MOST_SAMPLES:
            raise Failure(f"these logs have over {MOST_SAMPLES:,} samples; open fewer at a time")
        table = sample.table
        self.end = max(self.end, sample.end)
        self.has_memory |= bool((table[:, MEMORY] > 0).any())
        self.has_disk |= bool((table[:, READ] >= 0).any())
        self._has_sparse |= sample.sparse
        machine = (*sample.machine[:2], sample.machine.cores)
        told = (column in sample.told for column in OPTIONAL)
        amounts = (sample.amounts.get(name, UNKNOWN) for name in measures.MACHINE_MEASURES)
        facts = *machine, sample.busy_ns, sample.sparse, sample.rss
        preface = np.array([*facts, *told, *amounts], float)
        level = int(self._file.tell() >= _IN_MEMORY_BYTES)
        packed = zlib.compress(preface.tobytes() + table.T.tobytes(), level)
        filled, offset = int(np.count_nonzero(table > 0)), self._file.tell()
        self._index.extend((sample.start, sample.end, sample.cut, filled, offset, len(packed)))
        try:
            self._file.write(packed)
            self._file.flush()
        except OSError as error:
            raise Failure(
                f"cannot keep the samples in {tempfile.tempdir or 'a temporary folder'} while they "
                f"are sorted: {cause_of(error)}; make room, or set TMPDIR to another folder"
            ) from error

    def close(self) -> None:
        with contextlib.suppress(OSError):  # it tries again to write what would not fit
            self._file.close()

    def gap_at(self, wall: float) -> Span:
        """Between the samples on either side. It has no length if one holds that time."""
        index = np.frombuffer(self._index).reshape(-1, len(_ENTRY))
        since = index[index[:, _START] <= wall, _END].max(initial=-np.inf)
        until = index[index[:, _END] >= wall, _START].min(initial=np.inf)
        return Span(min(since, wall), max(until, wall))

    def times(self, span: Span = _ALL_TIME) -> Array:
        """The start and end of each sample that `in_order` gives."""
        entries = self._entries()
        return entries[_around(entries, span)][:, [_START, _END]]

    def left_out(self, span: Span) -> Array:
        """The start, seconds and CPU time of each part that `in_order` drops, if it is no copy."""
        entries, reached = self._sorted()
        seconds = np.minimum(entries[:, _END], reached) - entries[:, _START]
        is_kept = entries[:, _END] > reached
        # Times are cut to the second, so neighbours may seem to share one.
        is_slip = is_kept & (seconds <= 1) & (np.roll(seconds, 1) <= 0)
        is_wanted = (entries[:, _END] > span.since) & (entries[:, _START] < span.until)
        kept, found = entries[is_kept], []
        ends = kept[:, _END].copy()
        for number in np.flatnonzero((seconds > 0) & ~is_slip & is_wanted):
            sample = self._sample(entries[number])
            twin = kept[ends.searchsorted(sample.end)]
            has_twin = not is_kept[number] and twin[_END] == sample.end
            if not _is_within(sample.table, (self._sample(twin).table if has_twin else _NO_ROWS)):
                share = seconds[number] / (sample.end - sample.start)
                cpu_ns = sample.table[:, CPU].clip(0, _LARGEST_AMOUNT).sum() * share
                found.append((sample.start, seconds[number], cpu_ns))
        return np.array(found)

    def in_order(self, span: Span = _ALL_TIME) -> Iterator[Usage]:
        """Without overlaps. Where the span ends in a gap, the sample beyond is given too."""
        entries = self._entries()
        wanted = _around(entries, span)
        first = 0 if self._has_sparse else max(wanted.start - 1, 0)
        idle = _Idle(map(self._sample, entries) if self._has_sparse else ())
        # Plots are numbered as they are met, which for files read side by side is by chance.
        order = np.array(sorted(range(len(self._plots.plots)), key=self._plots.plots.__getitem__))
        ranks = np.argsort(order)
        by_user = UsersInLogs(self._plots)
        reached, tables = 0.0, deque[Array](maxlen=2)
        for number, sample in enumerate(map(self._sample, entries[first : wanted.stop]), first):
            table = sample.table
            table = np.vstack([table, idle.during(sample)]) if sample.sparse else table
            whose = by_user.measure(table)
            tables.append(by_user.merged(table))
            sample = sample._replace(table=tables[-1][: len(sample.table)])
            start, reached = max(sample.start, reached), sample.end
            if number < wanted.start:
                continue
            share = (reached - start) / (reached - sample.start)
            machine, unexplained_ns = _of_machine(sample)
            cpu, live, disk = self._by_plot(tables[-1], share, order, ranks)
            if sample.cut and number == len(entries) - 1:  # those that it lacks have not ended
                live = self._by_plot(tables[0], 0, order, ranks)[1] | live
            if sample.rss and not self.may_repeat_memory:
                most = machine.memory_total * _NOTABLE_SHARE or 1 << 30
                self.may_repeat_memory = any(n > 1 and held > most for _, held, n in live.values())
            ends = (Moment("log", wall, 0.0, wall) for wall in (start, reached))
            amounts = cpu, live, int(unexplained_ns * share), machine
            usage = Usage(next(ends), next(ends), reached - start, *amounts, disk=disk)
            usage = usage._replace(users=whose[0], user_weights=whose[1])
            yield self._with_optional(usage, sample, share)

    def _with_optional(self, usage: Usage, sample: Sample, share: float) -> Usage:
        by_name: dict[str, Mapping[Plot, int]] = {}
        cpu, plots = dict(usage.cpu), self._plots
        ended = {plot: 0 for plot in cpu if plot not in usage.live_plots}
        for column in sample.told:
            amounts = sample.table[:, column]
            rows = (amounts > 0) & (amounts < _LARGEST_AMOUNT)
            sums = np.bincount(sample.table[rows, PLOT].astype(int), amounts[rows]).round()
            numbers = np.flatnonzero(sums).tolist()
            by_name[OPTIONAL[column]] = ended | {plots.plots[n]: int(sums[n]) for n in numbers}
            for number in numbers:
                if plots.plots[number] not in cpu:
                    cpu[plots.plots[number]] = PlotCpu(plots.kinds[number], 0)
        # A stall cannot be longer than its sample, whose times are cut to the second.
        longest_ns = (sample.end - sample.start + 2) * 1e9
        machine = {
            name: int(amount)
            for name, amount in sample.amounts.items()
            if 0 <= amount <= (longest_ns if name.endswith("_ns") else _LARGEST_AMOUNT)
        }
        if share < 1:
            by_name = dict(measures.plots_share_of(by_name, share))
            machine = measures.share_of(machine, share)
        return usage._replace(cpu=cpu, plot_amounts=by_name, machine_amounts=machine)

    def _entries(self) -> Array:
        entries, reached = self._sorted()
        return entries[entries[:, _END] > reached]

    def _sorted(self) -> tuple[Array, Array]:
        """All entries, and for each the latest end of those before it."""
        index = np.frombuffer(self._index).reshape(-1, len(_ENTRY))
        # Of two copies of a sample, the fuller comes first.
        order = np.lexsort((-index[:, _FILLED], index[:, _CUT], index[:, _END], index[:, _START]))
        return index[order], np.maximum.accumulate(np.append(0, index[order, _END]))[:-1]

    def _sample(self, entry: Array) -> Sample:
        start, end, cut, _, offset, length = entry.tolist()
        self._file.seek(int(offset))
        values = np.frombuffer(zlib.decompress(self._file.read(int(length))))
        total, used, cores, busy_ns, sparse, rss, *more = values[:_PREFACE].tolist()
        told = tuple(compress(OPTIONAL, more))
        amounts = dict(zip(measures.MACHINE_MEASURES, more[len(OPTIONAL) :], strict=True))
        table = values[_PREFACE:].reshape(len(COLUMNS), -1).T
        machine = Machine(int(total), int(used), cores=int(cores))
        flags = bool(sparse), bool(cut), bool(rss)
        return Sample("", start, end, table, machine, busy_ns, *flags, told, amounts)

    def _by_plot(
        self, table: Array, share: float, order: Array, ranks: Array
    ) -> tuple[dict[Plot, PlotCpu], dict[Plot, PlotMemory], dict[Plot, PlotDisk]]:
        """Every plot that left any trace has a CPU time, so that its memory is recorded too."""
        numbers, places = np.unique(ranks[table[:, PLOT].astype(int)], return_inverse=True)
        amounts = table[:, CPU] * share, table[:, MEMORY], *(table[:, READ : WRITTEN + 1].T * share)
        counts = table[:, MEMORY] >= 1, table[:, READ] >= 0
        sums = np.array([np.bincount(places, each.clip(0)) for each in (*amounts, *counts)])
        is_used = sums[: len(amounts)].any(axis=0)
        sums = np.rint(sums[:, is_used].clip(0, _LARGEST_AMOUNT)).astype(np.int64)
        chosen = order[numbers[is_used]].astype(int).tolist()
        plots = list(map(self._plots.plots.__getitem__, chosen))
        kinds = list(map(self._plots.kinds.__getitem__, chosen))
        used, memory, read, written, members, has_disk = sums.tolist()
        return (
            dict(_made(plots, PlotCpu, kinds, used, [0] * len(used))),
            dict(compress(_made(plots, PlotMemory, kinds, memory, members), members)),
            dict(compress(_made(plots, PlotDisk, kinds, read, written), has_disk)),
        )


def _made(plots: list[Plot], kind: type[Any], *fields: list[Any]) -> Iterator[tuple[Plot, Any]]:
    """A named tuple for each plot, in half the time that calling its class would take."""
    return zip(plots, map(tuple.__new__, repeat(kind), zip(*fields, strict=True)), strict=True)


def _is_within(part: Array, whole: Array) -> bool:
    """Whether a table adds nothing to another. Copies' disk bytes differ by what came before."""
    if np.array_equal(part, whole):
        return True
    both, signs = np.vstack([part, whole]), np.repeat([1, -1], [len(part), len(whole)])
    _, processes = np.unique(both[:, PID], return_inverse=True)
    amounts = both[:, CPU], both[:, MEMORY], both[:, READ] >= 0
    return all((np.bincount(processes, each * signs) < 1).all() for each in amounts)


def _around(entries: Array, span: Span) -> slice:
    """From the last sample that starts by the span's start to the first that reaches its end."""
    first = np.searchsorted(entries[:, _START], span.since, "right") - 1
    last = np.searchsorted(entries[:, _END], span.until)
    return slice(max(int(min(first, last)), 0), int(last) + 1)


def _of_machine(sample: Sample) -> tuple[Machine, float]:
    """With the busy time that no process accounts for. Amounts below zero are doubted."""
    cores, seconds, busy_ns = sample.machine.cores, sample.end - sample.start, sample.busy_ns
    doubted = int(np.count_nonzero(sample.table[:, CPU : MEMORY + 1] < 0))
    if not 0 <= busy_ns <= min(room_in_whole_seconds(cores, seconds), _LARGEST_AMOUNT):
        busy_ns, doubted = 0, doubted + 1
    busy = min(busy_ns / 1e9 / seconds / cores, 1.0) if cores else 0.0
    unexplained_ns = max(busy_ns - sample.table[:, CPU].clip(0).sum(), 0)
    return sample.machine._replace(busy=busy, doubted=doubted), unexplained_ns


class _Idle:
    """The memory of processes that a log leaves out while they are idle.

    One keeps it until it is listed again, and after its last listing for as long as it has ever
    been silent.
    """

    def __init__(self, samples: Iterable[Sample]) -> None:
        last: dict[int, float] = {}
        silences: dict[int, float] = {}
        before, reached = set[int](), 0.0
        for sample in (sample for sample in samples if sample.sparse):
            listed = set(_sizes(sample)[0].tolist())
            last |= dict.fromkeys(before - listed, reached)
            for process in (listed - before) & last.keys():
                silences[process] = max(silences.get(process, 0), sample.start - last[process])
            before, reached = listed, sample.end
        last |= dict.fromkeys(before, reached)
        self._until = {each: last[each] + silence for each, silence in silences.items()}
        self._held: dict[int, float] = {}

    def during(self, sample: Sample) -> Array:
        processes, sizes = _sizes(sample)
        listed, until = dict(zip(processes.tolist(), sizes.tolist(), strict=True)), self._until
        idle = {
            process: size
            for process, size in self._held.items()
            if process not in listed and sample.end <= until.get(process, 0)
        }
        self._held = idle | listed
        table = np.zeros((len(idle), len(COLUMNS)))
        table[:, PLOT], table[:, MEMORY] = np.array(list(idle)) // _PIDS, list(idle.values())
        table[:, READ] = UNKNOWN
        return table


def _sizes(sample: Sample) -> tuple[Array, Array]:
    """Each process as one number, made of its plot and PID, and its memory."""
    rows = sample.table[sample.table[:, MEMORY] > 0]
    return (rows[:, PLOT] * _PIDS + rows[:, PID] % _PIDS).astype(np.int64), rows[:, MEMORY]
