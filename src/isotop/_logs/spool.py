"""Samples in any order, kept aside in a temporary file and given back as `Usage` in time order."""

import tempfile
import zlib
from array import array
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from isotop._base.errors import Failure
from isotop._logs.sample import (
    COLUMNS,
    CPU,
    MEMORY,
    PID,
    PLOT,
    READ,
    UNKNOWN,
    WRITTEN,
    Plots,
    Sample,
)
from isotop._numeric.arrays import Array
from isotop._record.usage import LATEST_WALL, Machine, Moment, PlotCpu, PlotDisk, PlotMemory, Usage
from isotop.model import Plot

#: A month of one a second is 2.7 million.
MOST_SAMPLES = 3_000_000
#: This much is kept in memory, and is not worth the time to compress.
_IN_MEMORY_BYTES = 48 << 20
_LARGEST_AMOUNT = 2.0**62
#: What the index holds of each sample.
_START, _END, _CUT, _FILLED, _OFFSET, _LENGTH = _ENTRY = range(6)
#: What comes before a stored table.
_PREFACE = 4
#: No system has more.
_PIDS = 1 << 32


class Spool:
    def __init__(self, plots: Plots) -> None:
        self.has_memory = self.has_disk = False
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
        table[:, CPU : MEMORY + 1] = table[:, CPU : MEMORY + 1].clip(0)
        self.has_memory |= bool(table[:, MEMORY].any())
        self.has_disk |= bool((table[:, READ] >= 0).any())
        self._has_sparse |= sample.sparse
        preface = np.array([*sample.machine[:2], sample.busy_ns, sample.sparse], float)
        level = int(self._file.tell() >= _IN_MEMORY_BYTES)
        packed = zlib.compress(preface.tobytes() + table.T.tobytes(), level)
        filled, offset = int(np.count_nonzero(table > 0)), self._file.tell()
        self._index.extend((sample.start, sample.end, sample.cut, filled, offset, len(packed)))
        self._file.write(packed)

    def close(self) -> None:
        self._file.close()

    def in_order(self) -> Iterator[Usage]:
        """Without overlaps."""
        entries = self._entries()
        idle = _Idle(map(self._sample, entries) if self._has_sparse else ())
        reached, tables = 0.0, deque[Array](maxlen=2)
        for number, sample in enumerate(map(self._sample, entries), 1):
            table = sample.table
            tables.append(np.vstack([table, idle.during(sample)]) if sample.sparse else table)
            start, reached = max(sample.start, reached), sample.end
            share = (reached - start) / (reached - sample.start)
            used_ns = table[:, CPU].sum()
            unexplained_ns = int(np.clip(sample.busy_ns - used_ns, 0, _LARGEST_AMOUNT) * share)
            cpu, live, disk = self._by_plot(tables[-1], share)
            if sample.cut and number == len(entries):  # those that it lacks have not ended
                live = self._by_plot(tables[0], 0)[1] | live
            first, last = (Moment("log", wall, 0.0, wall) for wall in (start, reached))
            seconds = reached - start
            yield Usage(first, last, seconds, cpu, live, unexplained_ns, sample.machine, disk=disk)

    def _entries(self) -> Array:
        index = np.frombuffer(self._index).reshape(-1, len(_ENTRY))
        # Of two copies of a sample, the fuller comes first.
        order = np.lexsort((-index[:, _FILLED], index[:, _CUT], index[:, _END], index[:, _START]))
        reached = np.maximum.accumulate(index[order, _END])
        return index[order[np.diff(reached, prepend=0) > 0]]

    def _sample(self, entry: Array) -> Sample:
        start, end, cut, _, offset, length = entry.tolist()
        self._file.seek(int(offset))
        values = np.frombuffer(zlib.decompress(self._file.read(int(length))))
        total, used, busy_ns, sparse = values[:_PREFACE].tolist()
        table, machine = (
            values[_PREFACE:].reshape(len(COLUMNS), -1).T,
            Machine(int(total), int(used)),
        )
        return Sample("", start, end, table, machine, busy_ns, bool(sparse), bool(cut))

    def _by_plot(
        self, table: Array, share: float
    ) -> tuple[dict[Plot, PlotCpu], dict[Plot, PlotMemory], dict[Plot, PlotDisk]]:
        """Every plot that left any trace has a CPU time, so that its memory is recorded too."""
        numbers, places = np.unique(table[:, PLOT].astype(int), return_inverse=True)
        amounts = table[:, CPU] * share, table[:, MEMORY], *(table[:, READ : WRITTEN + 1].T * share)
        counts = table[:, MEMORY] >= 1, table[:, READ] >= 0
        sums = np.array([np.bincount(places, each.clip(0)) for each in (*amounts, *counts)])
        is_used = sums[: len(amounts)].any(axis=0)
        sums = np.rint(sums[:, is_used].clip(0, _LARGEST_AMOUNT)).astype(np.int64)
        cpu, live, disk = {}, {}, {}
        for number, used, memory, read, written, members, has_disk in zip(
            numbers[is_used].tolist(), *sums.tolist(), strict=True
        ):
            plot, kind = self._plots.plots[number], self._plots.kinds[number]
            cpu[plot] = PlotCpu(kind, used)
            if members:
                live[plot] = PlotMemory(kind, memory, members)
            if has_disk:
                disk[plot] = PlotDisk(kind, read, written)
        return cpu, live, disk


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
