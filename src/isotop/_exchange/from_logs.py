"""Records what atop, pidstat or Prometheus tell into a chronicle in memory, as if it were live."""

import contextlib
import time
import zlib

from isotop._base import progress
from isotop._base.errors import Failure, UsageError
from isotop._base.times import Span
from isotop._exchange.opened import Opened, Origin
from isotop._exchange.stream import Input
from isotop._logs import atop_raw, atop_text, pidstat, prometheus
from isotop._logs.plot_resolver import PlotResolver
from isotop._logs.sample import Plots, Remarks, Sample
from isotop._logs.spool import Spool
from isotop._logs.text import LogText
from isotop._record.recorder import Recorder

#: Fewer samples than this are recorded before a progress bar could be read.
_SAMPLES_A_MOMENT = 200


class Logs:
    """Of one machine, in any order."""

    def __init__(self, instance: str | None, script_names: bool) -> None:
        self.remarks = Remarks()
        self._instance = instance
        self._plots = Plots()
        self._resolver = PlotResolver(self._plots, script_names)
        self._spool = Spool(self._plots)
        self._tools: dict[str, None] = {}
        self._hosts: dict[str, None] = {}

    def add(self, name: str, found: Input) -> bool:
        """Whether it is a log at all."""
        start = found.head.decode("utf-8-sig", "replace").replace("\r", "\n")
        resolver, remarks = self._resolver, self.remarks
        if found.head.startswith(atop_raw.MAGIC):
            tool, samples = "atop", atop_raw.read(name, found.stream, resolver, remarks)
        elif atop_text.SIGN.search(start):
            tool, samples = "atop", atop_text.read(LogText(name, found.stream), resolver, remarks)
        elif pidstat.SIGN.search(start):
            tool, samples = "pidstat", pidstat.read(LogText(name, found.stream), resolver, remarks)
        else:
            return False
        self._tools[tool] = None
        for sample in samples:
            self._take(sample)
        return True

    def opened(self) -> Opened:
        hosts = ", ".join([*self._hosts][:5])
        if self._instance and self._instance not in self._hosts and (hosts or self._spool):
            raise UsageError(
                f"no log is of {self._instance}; they are of {hosts or 'no named host'}"
            )
        if not self._spool:
            why = next(iter(self.remarks.all()), "the first counts from boot, so two are needed")
            raise Failure(f"no sample can be used: {why}")
        paths = {plot.cgroup.split("/")[1] for plot in self._plots.plots}
        lacks = [*self.remarks.lacks]
        if paths <= {"kernel", "system", "session", "container"}:
            lacks.insert(0, "cgroups")
        tool, machine = " and ".join(self._tools), self._instance or hosts
        return _recorded(self._spool, Origin(tool, machine, tuple(lacks)), self.remarks)

    def close(self) -> None:
        self._spool.close()

    def _take(self, sample: Sample) -> None:
        if sample.host and len(self._hosts) < 100:
            self._hosts[sample.host] = None
        if self._instance is None and len(self._hosts) > 1:
            raise UsageError(
                f"the logs are of several machines, {' and '.join(self._hosts)}; "
                "choose one with --instance"
            )
        if self._instance in (None, sample.host):
            self._spool.add(sample)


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


def _recorded(spool: Spool, origin: Origin, remarks: Remarks) -> Opened:
    samples = spool.in_order()
    if len(spool) > _SAMPLES_A_MOMENT:
        samples = progress.track("adding up the samples", samples, len(spool))
    recorder = Recorder(None)
    for usage in samples:
        recorder.note(usage)
    recorder.commit()
    assert recorder.last
    amounts = (("memory", spool.has_memory), ("disk traffic", spool.has_disk))
    lacks = (*(amount for amount, has in amounts if not has), *origin.lacks)
    origin = origin._replace(lacks=lacks, seed=zlib.crc32(ascii(origin.machine).encode()))
    return Opened(recorder, origin, recorder.last.wall, tuple(remarks.all()))
