"""Records what atop, pidstat or Prometheus tell into a chronicle in memory, as if it were live."""

import contextlib
import math
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from isotop._base import progress
from isotop._base.errors import Failure, UsageError
from isotop._base.text import cpu_time, duration
from isotop._base.times import Span, dated
from isotop._exchange import log_files
from isotop._exchange.log_files import LogFile, Part
from isotop._exchange.opened import Opened, Origin
from isotop._exchange.stream import Input, is_damage, reading
from isotop._logs import prometheus
from isotop._logs.forms import ATOP_RAW, Form, form_of
from isotop._logs.sample import PLOT, Plots, Remarks, Sample
from isotop._logs.spool import Spool
from isotop._record.periods import MINUTE, SECOND
from isotop._record.recorder import Recorder

#: Fewer samples than this are recorded before a progress bar could be read.
_SAMPLES_A_MOMENT = 200
#: Samples less than a minute long are kept one by one, if they come to no more than this.
_MOST_BY_THE_SECOND = 2 * 3600
#: How many times as long packed data takes to read as text of its size.
_PACKED_WORK = 10
_ALL_TIME = Span()


@dataclass
class _Log:
    """What has been read of one."""

    #: For each of its own plots, the number among all logs'.
    numbers: list[int] = field(default_factory=list)
    remarks: Remarks = field(default_factory=Remarks)
    start: float = math.inf
    end: float = -math.inf


class Logs:
    """Of one machine, in any order."""

    def __init__(
        self, instance: str | None, script_names: bool, on_read: Callable[[int], None]
    ) -> None:
        self.remarks = Remarks()
        self._instance, self._script_names, self._on_read = instance, script_names, on_read
        self._plots = Plots()
        self._spool = Spool(self._plots)
        self._logs: dict[str, _Log] = {}
        self._unread: dict[LogFile, Callable[[], Span | None]] = {}
        self._tools: dict[str, None] = {}
        self._hosts: set[str] = set()

    def add(self, name: str, found: Input, path: Path | None) -> bool:
        """Whether it is a log at all. One that has a `path` is read later, if it is needed."""
        if not (form := form_of(name, found.head)):
            return False
        self._tools[form.tool], self._logs[name] = None, _Log()
        if path:
            work = path.stat().st_size * (_PACKED_WORK if found.unpacker or form is ATOP_RAW else 1)
            file, head, unpacker = (
                LogFile(name, path, work, self._script_names),
                found.head,
                found.unpacker,
            )
            self._unread[file] = lambda: _extent(file, form, head, unpacker)
        else:
            self._take(log_files.parts_of(name, found, self._script_names))
        return True

    def opened(self, needed: Callable[[float], Span] | None) -> Opened:
        """`needed` gives the span that will be asked about, from the end of the logs."""
        span = self._read_for(needed) if needed else _ALL_TIME
        if not needed:
            self._read(self._unread)
        for log in self._logs.values():
            self.remarks.extend(log.remarks)
        self._remark_on_overlaps(span)
        hosts = ", ".join(sorted(self._hosts)[:5])
        if self._instance and self._instance not in self._hosts and (hosts or self._spool):
            raise UsageError(
                f"no log is of {self._instance}; they are of {hosts or 'no named host'}"
            )
        if not self._spool:
            why = "; ".join(self.remarks.losses()[:3]) or "none has a possible time"
            raise Failure(f"no sample can be used: {why}")
        paths = {plot.cgroup.split("/")[1] for plot in self._plots.plots}
        lacks = [*self.remarks.lacks]
        if paths <= {"kernel", "system", "session", "container"}:
            lacks.insert(0, "cgroups")
        tool, machine = " and ".join(self._tools), self._instance or hosts
        return _recorded(self._spool, Origin(tool, machine, tuple(lacks)), self.remarks, span)

    def close(self) -> None:
        self._spool.close()

    def _read_for(self, needed: Callable[[float], Span]) -> Span:
        """Reads the latest file, which tells what "now" is, and then those that the span needs."""
        several = len(self._logs) > 1
        found = {file: extent() if several else None for file, extent in self._unread.items()}
        extents = {file: extent for file, extent in found.items() if extent}

        def unread(wanted: Callable[[Span], bool]) -> list[LogFile]:
            files = (file for file in self._unread if wanted(extents[file]))
            return sorted(files, key=lambda file: extents[file].until)

        self._read(file for file in found if file not in extents)
        while later := unread(lambda extent: extent.until > self._spool.end):
            self._read(later[-1:])
        if not self._spool:
            return _ALL_TIME
        since, until = needed(self._spool.end)
        since, until = since - 60, until + 60  # so that the minutes at its ends are whole
        self._read(unread(lambda extent: extent.until >= since and extent.since <= until))
        # Only the nearest files beyond can tell how long a gap at either end is.
        before, after = self._spool.gap_at(since).since, self._spool.gap_at(until).until
        earlier = unread(lambda extent: before < extent.until < since)
        later = unread(lambda extent: until < extent.since <= after)
        self._read(earlier[-1:] + sorted(later, key=extents.__getitem__)[:1])
        return Span(since, until)

    def _read(self, files: Iterable[LogFile]) -> None:
        files = list(files)
        for file in files:
            del self._unread[file]
        with contextlib.closing(log_files.read_files(files)) as parts:
            self._take(parts)

    def _take(self, parts: Iterable[Part]) -> None:
        for part in parts:
            log = self._logs[part.name]
            log.numbers += (self._plots.number(*plot) for plot in part.plots)
            log.remarks = part.remarks or log.remarks
            numbers = np.array(log.numbers)
            for sample in filter(self._is_wanted, part.samples):
                table = sample.table
                table[:, PLOT] = numbers[table[:, PLOT].astype(int)]
                self._spool.add(sample)
                log.start, log.end = min(log.start, sample.start), max(log.end, sample.end)
            self._on_read(part.bytes_read)

    def _is_wanted(self, sample: Sample) -> bool:
        if sample.host and len(self._hosts) < 100:
            self._hosts.add(sample.host)
        if self._instance is None and len(self._hosts) > 1:
            raise UsageError(
                f"the logs are of several machines, {' and '.join(sorted(self._hosts))}; "
                "choose one with --instance"
            )
        return self._instance in (None, sample.host)

    def _remark_on_overlaps(self, span: Span) -> None:
        if not len(parts := self._spool.left_out(span)):
            return
        first, (_, seconds, cpu_ns) = parts[0, 0], parts.sum(axis=0)
        names = [name for name, log in self._logs.items() if log.start <= first < log.end]
        used = f", with {cpu_time(int(cpu_ns))}," if cpu_ns else ""
        self.remarks.leave_out(
            f"samples in {' and '.join(names[:3])} tell different things of the same time, first "
            f"at {dated(first)}, and only one counts, so {duration(seconds)} of them{used} is "
            "left out; open each log or run alone for the rest"
        )


def _extent(
    file: LogFile, form: Form, head: bytes, unpacker: Callable[[Any], Any] | None
) -> Span | None:
    if unpacker and form is not ATOP_RAW:  # unpacking text is most of reading it
        return None
    with reading(file.name), file.path.open("rb") as raw:
        try:
            return form.extent(head, unpacker(raw) if unpacker else raw)
        except Exception as error:
            if is_damage(error) or isinstance(error, Failure):  # which reading it will tell
                return None
            raise


def from_prometheus(url: str, instance: str | None, span: Span) -> Opened:
    plots, remarks = Plots(), Remarks()
    reader = prometheus.Reader(url, instance, span, plots, remarks)
    with contextlib.closing(Spool(plots)) as spool:
        for sample in reader.samples():
            spool.add(sample)
        if not spool:
            raise reader.nothing()
        origin = Origin(reader.tool, reader.machine, tuple(remarks.lacks))
        return _recorded(spool, origin, remarks)._replace(end=time.time())


def _recorded(spool: Spool, origin: Origin, remarks: Remarks, span: Span = _ALL_TIME) -> Opened:
    samples, lengths = spool.in_order(span), np.diff(spool.times(span))
    if len(lengths) > _SAMPLES_A_MOMENT:
        samples = progress.track("adding up the samples", samples, len(lengths))
    is_quick = np.median(lengths) < 59 and lengths.sum() <= _MOST_BY_THE_SECOND
    recorder = Recorder(None, level=SECOND if is_quick else MINUTE)
    for usage in samples:
        recorder.note(usage)
    recorder.commit()
    if spool.may_repeat_memory:
        remarks.say(
            "the log does not tell what memory is shared, so a plot of several processes may have "
            "held less than it shows; none shows more than the machine has"
        )
    amounts = (("memory", spool.has_memory), ("disk traffic", spool.has_disk))
    lacks = (*(amount for amount, has in amounts if not has), *origin.lacks)
    origin = origin._replace(lacks=lacks, seed=zlib.crc32(ascii(origin.machine).encode()))
    return Opened(recorder, origin, spool.end, tuple(remarks.all()))
