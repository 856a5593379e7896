"""Samples in any order, kept aside in a temporary file and given back as `Usage` in time order."""

import tempfile
import zlib
from array import array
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
from isotop._record.usage import LATEST_WALL, Machine, Moment, Rain, Tenancy, Traffic, Usage
from isotop.model import Plot

#: A month of one a second is 2.7 million.
MOST_SAMPLES = 3_000_000
_IN_MEMORY_BYTES = 16 << 20
_LARGEST_AMOUNT = 2.0**62
#: What the index holds of each sample.
_START, _END, _CUT, _OFFSET, _LENGTH = _ENTRY = range(5)
#: What comes before a stored table.
_PREFACE = 4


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
        packed = zlib.compress(preface.tobytes() + table.T.tobytes(), 1)
        self._index.extend((sample.start, sample.end, sample.cut, self._file.tell(), len(packed)))
        self._file.write(packed)

    def close(self) -> None:
        self._file.close()

    def usages(self) -> Iterator[Usage]:
        """Each ends later than the last. The recorder trims one that begins before that ended."""
        entries = self._in_order()
        idle = _Idle(map(self._sample, entries) if self._has_sparse else ())
        tenants: dict[Plot, Tenancy] = {}
        for sample in map(self._sample, entries):
            table = (
                np.vstack([sample.table, idle.during(sample)]) if sample.sparse else sample.table
            )
            usage = self._usage(sample, table)
            tenants = {**tenants, **usage.tenants} if sample.cut else dict(usage.tenants)
            yield usage._replace(tenants=tenants)

    def _in_order(self) -> Array:
        index = np.frombuffer(self._index).reshape(-1, len(_ENTRY))
        # Of two copies of a sample, the fuller comes first.
        order = np.lexsort((-index[:, _LENGTH], index[:, _CUT], index[:, _END], index[:, _START]))
        reached = np.maximum.accumulate(index[order, _END])
        return index[order[np.diff(reached, prepend=0) > 0]]

    def _sample(self, entry: Array) -> Sample:
        start, end, cut, offset, length = entry.tolist()
        self._file.seek(int(offset))
        values = np.frombuffer(zlib.decompress(self._file.read(int(length))))
        total, used, busy_ns, sparse = values[:_PREFACE].tolist()
        table, machine = (
            values[_PREFACE:].reshape(len(COLUMNS), -1).T,
            Machine(int(total), int(used)),
        )
        return Sample("", start, end, table, machine, busy_ns, bool(sparse), bool(cut))

    def _usage(self, sample: Sample, table: Array) -> Usage:
        numbers, places = np.unique(table[:, PLOT].astype(int), return_inverse=True)

        def summed(values: Array) -> Array:
            sums = np.bincount(places, values.clip(0), len(numbers))
            return np.rint(sums.clip(0, _LARGEST_AMOUNT)).astype(np.int64)

        def of_plots(wanted: Array, make: type, *columns: Array) -> dict:  # type: ignore[type-arg]
            chosen = numbers[wanted].tolist()
            kinds = map(self._plots.kinds.__getitem__, chosen)
            made = map(make, kinds, *(column[wanted].tolist() for column in columns))
            return dict(zip(map(self._plots.plots.__getitem__, chosen), made, strict=True))

        cpu, memory, read, written = (summed(table[:, n]) for n in (CPU, MEMORY, READ, WRITTEN))
        members, known = summed(table[:, MEMORY] > 0), summed(table[:, READ] >= 0)
        return Usage(
            Moment("log", sample.start, 0.0, sample.start),
            Moment("log", sample.end, 0.0, sample.end),
            sample.end - sample.start,
            of_plots(cpu > 0, Rain, cpu),
            of_plots(memory > 0, Tenancy, memory, members),
            int(np.clip(sample.busy_ns - cpu.sum(dtype=float), 0, _LARGEST_AMOUNT)),
            sample.machine,
            disk=of_plots(known > 0, Traffic, read, written),
        )


class _Idle:
    """The memory of processes that a log leaves out while they are idle.

    One keeps it until it is listed again, and after its last listing for as long as it has ever
    been silent.
    """

    def __init__(self, samples: Iterable[Sample]) -> None:
        last: dict[complex, float] = {}
        self._silences: dict[complex, float] = {}
        for sample in samples:
            for process in _sizes(sample) if sample.sparse else ():
                silence = sample.start - last.get(process, sample.start)
                if silence > self._silences.get(process, 0):
                    self._silences[process] = silence
                last[process] = sample.end
        self._until = {each: last[each] + silence for each, silence in self._silences.items()}
        self._held: dict[complex, float] = {}

    def during(self, sample: Sample) -> Array:
        listed, until = _sizes(sample), self._until
        idle = {
            process: size
            for process, size in self._held.items()
            if process not in listed and sample.end <= until.get(process, 0)
        }
        self._held = idle | listed
        table = np.zeros((len(idle), len(COLUMNS)))
        table[:, PLOT], table[:, MEMORY] = np.real(list(idle)), list(idle.values())
        table[:, READ] = UNKNOWN
        return table


def _sizes(sample: Sample) -> dict[complex, float]:
    """By plot and PID, which one complex number holds."""
    rows = sample.table[sample.table[:, MEMORY] > 0]
    processes = rows[:, PLOT] + 1j * rows[:, PID]
    return dict(zip(processes.tolist(), rows[:, MEMORY].tolist(), strict=True))
