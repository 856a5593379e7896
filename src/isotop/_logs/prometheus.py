"""A span from Prometheus, a day at a time. The server adds up machines and follows resets."""

import json
import math
import re
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from isotop._base import progress, times
from isotop._base.errors import Failure, UsageError
from isotop._base.times import Span
from isotop._logs.plot_resolver import KERNEL_THREAD
from isotop._logs.prometheus_api import Server
from isotop._logs.sample import (
    COLUMNS,
    CPU,
    MEMORY,
    PLOT,
    READ,
    UNKNOWN,
    WRITTEN,
    Plots,
    Remarks,
    Sample,
)
from isotop._names.tags import Tagged
from isotop._numeric.arrays import Array
from isotop._record.chronicle.thinning import KEPT_PERIODS
from isotop._record.periods import MINUTE
from isotop._record.usage import OTHERS
from isotop._record.write_buffer import PLOTS_A_PERIOD
from isotop.model import Kind, Plot
from isotop.sources._identity import containers
from isotop.sources._identity.keys import Identity, kernel_identity

LONGEST_DAYS = 400
_DAY = 86_400
_STEPS = (60, 120, 300, 600, 1200, 1800, 3600)
#: Series times steps in a day's query: the most that is asked for, and the most that is worth
#: the exact sum, which costs the server ten times as much as rate().
_MOST_POINTS, _MOST_EXACT_POINTS = 1_000_000, 300_000
#: A new series whose first value is more than this many cores' worth of a step is not new.
_NEWBORN_CORES = 16
_MOST_GROUPS = PLOTS_A_PERIOD - len(Kind)


def _of_group(labels: Mapping[str, str]) -> Identity:
    name = labels.get("groupname", "")
    if KERNEL_THREAD.fullmatch(name):
        return kernel_identity(name)
    return Identity(Plot(f"/{Kind.SYSTEM}", name), Kind.SYSTEM)


def _of_pod(labels: Mapping[str, str]) -> Identity:
    namespace, pod, name = (labels.get(key, "") for key in ("namespace", "workload", "container"))
    workload = containers.lasting(containers.workload(namespace, pod, name))
    return Identity(Plot(Tagged("/kubepods", workload).cgroup, name), Kind.CONTAINER)


def _of_container(labels: Mapping[str, str]) -> Identity:
    name = containers.lasting(labels.get("name", "")) or labels.get("name", "")
    return Identity(Plot(f"/{Kind.CONTAINER}", name), Kind.CONTAINER)


class _Exporter(NamedTuple):
    name: str
    lacks: str
    kind: Kind
    #: What makes a plot, and what leaves out the series that would count twice.
    labels: str
    matchers: tuple[str, ...]
    identity: Callable[[Mapping[str, str]], Identity]
    #: The metric of each column.
    metrics: Mapping[int, str]


_OF_GROUPS = {
    CPU: "namedprocess_namegroup_cpu_seconds_total",
    MEMORY: "namedprocess_namegroup_memory_bytes",
    READ: "namedprocess_namegroup_read_bytes_total",
    WRITTEN: "namedprocess_namegroup_write_bytes_total",
}
_OF_CONTAINERS = {
    CPU: "container_cpu_usage_seconds_total",
    MEMORY: "container_memory_working_set_bytes",
    READ: "container_fs_reads_bytes_total",
    WRITTEN: "container_fs_writes_bytes_total",
}
_OUTSIDE = "what runs outside containers"
_IN_PODS = ('container!=""', 'container!="POD"')
#: The first that the server has is used. Two would count the same work twice.
_EXPORTERS = (
    _Exporter("process-exporter", "cgroups", Kind.SYSTEM, "groupname", (), _of_group, _OF_GROUPS),
    _Exporter(
        "cAdvisor",
        _OUTSIDE,
        Kind.CONTAINER,
        "namespace, workload, container",
        _IN_PODS,
        _of_pod,
        _OF_CONTAINERS,
    ),
    _Exporter(
        "cAdvisor",
        _OUTSIDE,
        Kind.CONTAINER,
        "name",
        ('name!=""', 'pod=""'),
        _of_container,
        _OF_CONTAINERS,
    ),
)


class Reader:
    """Its methods raise Failure."""

    def __init__(
        self, url: str, instance: str | None, span: Span, plots: Plots, remarks: Remarks
    ) -> None:
        if span.until - span.since > LONGEST_DAYS * _DAY:
            raise UsageError(
                f"Prometheus is asked for at most {LONGEST_DAYS} days; narrow the span"
            )
        self._server, self._span, self._plots, self._remarks = Server(url), span, plots, remarks
        self._instance = instance
        self._matchers: tuple[str, ...] = ()
        self._exporter = _EXPORTERS[0]
        #: What is read, once `samples` has begun.
        self.tool = self.machine = ""

    def samples(self) -> Iterator[Sample]:
        since, until = self._span
        edges = [since, *range(math.ceil(since / _DAY) * _DAY, math.ceil(until), _DAY), until]
        pages = [Span(*edge) for edge in pairwise(edges) if edge[0] < edge[1]]
        try:
            self._choose()
            for page in progress.track("asking Prometheus", pages):
                yield from self._page(page)
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
            raise Failure(f"{self._server.name} answers, but not as Prometheus does") from None
        for warning in self._server.warnings:
            self._remarks.say(f"Prometheus warns: {warning}")

    def nothing(self) -> Failure:
        since, until = map(times.dated, self._span)
        return Failure(
            f"Prometheus at {self._server.name} has no CPU metrics of process-exporter or cAdvisor "
            f"from {since} to {until}; give another span with --since and --until"
        )

    def _choose(self) -> None:
        others: list[str] = []
        for self._exporter in _EXPORTERS:
            self._matchers = self._exporter.matchers
            asked = {"match[]": self._series(CPU), "start": self._span[0], "end": self._span[1]}
            instances = self._server.ask("label/instance/values", asked) or []
            if self._instance is not None:
                others += instances
                instances = [
                    each for each in instances if self._instance in (each, each.rpartition(":")[0])
                ]
                pattern = "|".join(map(re.escape, instances))
                self._matchers += (f"instance=~{_quoted(pattern)}",)
            if instances:
                self.machine = (
                    f"{len(instances):,} machines" if instances[1:] else str(instances[0])
                )
                self.tool = f"Prometheus and {self._exporter.name}"
                self._remarks.lacks[self._exporter.lacks] = None
                return
        if others:
            some = ", ".join(others[:5]) + (f" and {len(others) - 5:,} more" if others[5:] else "")
            raise UsageError(f"Prometheus has no instance {self._instance} then; it has {some}")
        raise self.nothing()

    def _page(self, page: Span) -> Iterator[Sample]:
        whole = f"[{math.ceil(page.until - page.since)}s]"
        counts = self._at(self._added(f"count_over_time({self._series(CPU)}{whole})"), page.until)
        if not counts:
            return
        scrape = self._scrape_seconds(whole, page.until)
        covered = scrape * sum(float(group["value"][1]) for group in counts)
        # The chronicle keeps only the last few days by the minute.
        is_old = self._span.until - page.until > KEPT_PERIODS[MINUTE] * 60
        finest = max(scrape * 0.99, covered / _MOST_POINTS, _STEPS[-1] * is_old)
        step = next((step for step in _STEPS if step >= finest), _STEPS[-1])
        ends = range(int(page.since // step + 1) * step, math.ceil(page.until) + step, step)

        numbers: dict[int, int] = {}
        found: list[tuple[int, int, Array]] = []
        for column in (CPU, MEMORY, READ, WRITTEN):
            if column == MEMORY:
                each = self._memory(step)
            elif covered / step <= _MOST_EXACT_POINTS:
                each = _exact_increase(self._series(column), step, column == CPU)
            else:
                window = round((step + scrape) * 1000) - 1
                each = f"rate({self._series(column)}[{window}ms]) * {step}"
            for number, values in self._columns(each, ends, len(counts) > _MOST_GROUPS):
                found.append((numbers.setdefault(number, len(numbers)), column, values))

        tables = np.zeros((len(ends), len(numbers), len(COLUMNS)))
        tables[:, :, PLOT] = list(numbers)
        known = np.zeros(tables.shape, bool)
        for row, column, values in found:
            tables[:, row, column] += np.nan_to_num(values) * (1e9 if column == CPU else 1)
            known[:, row, column] |= ~np.isnan(values)
        tables[:, :, READ][~known[:, :, READ]] = UNKNOWN
        scraped: Array = known[:, :, CPU].sum(axis=1) > 0
        for index in np.flatnonzero(scraped).tolist():
            # A scrape that came a moment late has left one step empty, and counts for both.
            late = index > 1 and scraped[index - 2] and not scraped[index - 1] and scrape > step / 2
            start, end = ends[index] - step * (1 + bool(late)), min(ends[index], time.time())
            yield Sample("", start, end, tables[index][known[index].any(axis=1)])

    def _columns(self, each: str, ends: range, too_many: bool) -> Iterator[tuple[int, Array]]:
        """Each plot's value at each step, or NaN."""
        added = self._added(each)
        named = np.zeros(len(ends))
        for series in self._over(f"topk({_MOST_GROUPS}, {added})" if too_many else added, ends):
            values = _values(series, ends)
            named += np.nan_to_num(values)
            labels = {key: str(value) for key, value in series["metric"].items()}
            yield self._plots.number(*self._exporter.identity(labels)), values
        for series in self._over(f"sum({each})", ends) if too_many else ():
            kind = self._exporter.kind
            yield self._plots.number(OTHERS[kind], kind), (_values(series, ends) - named).clip(0)

    def _added(self, each: str) -> str:
        by = f"sum by ({self._exporter.labels})"
        if "workload" not in self._exporter.labels:
            return f"{by} ({each})"
        replicas = _quoted(f"(.*?)(?:{containers.GENERATED.pattern})?")
        pods = f"sum by (namespace, pod, container) ({each})"
        return f'{by} (label_replace({pods}, "workload", "$1", "pod", {replicas}))'

    def _memory(self, step: int) -> str:
        def peak(*matchers: str) -> str:
            return f"max_over_time({self._series(MEMORY, *matchers)}[{step * 1000 - 1}ms])"

        if self._exporter.kind == Kind.CONTAINER:
            return peak()
        shared, resident = peak('memtype="proportionalResident"'), peak('memtype="resident"')
        return f"{shared} > 0 or ignoring (memtype) {resident}"

    def _scrape_seconds(self, whole: str, at: float) -> float:
        """From the times of the longest series."""
        (longest,) = self._at(f"topk(1, count_over_time({self._series(CPU)}{whole}))", at)
        names = filter(re.compile(r"[A-Za-z_]\w*", re.A).fullmatch, longest["metric"])
        matchers = (f"{name}={_quoted(longest['metric'][name])}" for name in names)
        stamps = [t for t, _ in self._at(self._series(CPU, *matchers) + whole, at)[0]["values"]]
        apart = [later - earlier for earlier, later in pairwise(stamps)]
        return float(statistics.median_low(apart or _STEPS[:1]))

    def _series(self, column: int, *matchers: str) -> str:
        return f"{self._exporter.metrics[column]}{{{','.join((*self._matchers, *matchers))}}}"

    def _at(self, query: str, wall: float) -> Any:
        return self._server.ask("query", {"query": query, "time": wall})["result"]

    def _over(self, query: str, ends: range) -> Any:
        asked = {"query": query, "start": ends[0], "end": ends[-1], "step": ends.step}
        return self._server.ask("query_range", asked)["result"]


def _exact_increase(series: str, step: int, is_cpu: bool) -> str:
    """Differences that add up to the counter's own, where increase() would extrapolate."""
    within = f"{series}[{step * 1000 - 1}ms]"
    last, least = f"last_over_time({within})", f"min_over_time({within})"
    before = f"last_over_time({series}[{2 * step * 1000 - 1}ms] offset {step}s)"
    plausible = f" and {least} <= {_NEWBORN_CORES * step}" * is_cpu
    cases = (
        f"increase({within}) and resets({within}) > 0",
        f"{last} - {before} >= 0",
        f"{last} and {before}",  # it was reset just before the step
        f"{last} and on (instance) {before}{plausible}",  # new, on a machine that was watched
        f"{last} - {least}",  # what it counted before the watch began is not known to be recent
    )
    return " or ".join(f"({case})" for case in cases)


def _values(series: Any, ends: range) -> Array:
    values = np.full(len(ends), np.nan)
    stamps, texts = zip(*series["values"], strict=True)
    places = (np.array(stamps, np.int64) - ends[0]) // ends.step
    values[places] = list(map(float, texts))
    return np.where((values >= 0) & (values < 1e18), values, np.nan)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
