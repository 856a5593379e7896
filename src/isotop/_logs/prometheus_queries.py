"""What is asked of Prometheus, in PromQL: each exporter's amounts, added up by plot."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from isotop._logs.plot_resolver import KERNEL_THREAD
from isotop._logs.sample import CPU, MEMORY, READ, SWAP, WAIT, WRITTEN
from isotop._names.tags import Tagged
from isotop.model import Kind, Plot
from isotop.sources._identity import containers
from isotop.sources._identity.keys import Identity, kernel_identity
from isotop.sources._readings import INNER_INTERFACE

#: A new series whose first value is more than this many cores' worth of a step is not new.
_NEWBORN_CORES = 16
#: Proxies refuse a URL of more than about 8,000 characters.
_LONGEST_PATTERN = 500
#: Labels that say who scraped a series, and not what it measures.
_SCRAPER = "job, service, endpoint, metrics_path, prometheus_replica, replica"
#: Devices that pass their traffic on to other devices.
_STACKED_DEVICE = "(?:/dev/)?((?:dm-|mapper/|md|loop|bcache|drbd).*)"


def _of_group(labels: Mapping[str, str]) -> Identity:
    name = labels.get("groupname", "")
    if KERNEL_THREAD.fullmatch(name):
        return kernel_identity(name)
    return Identity(Plot(f"/{Kind.SYSTEM}", name), Kind.SYSTEM)


def _of_pod(labels: Mapping[str, str]) -> Identity:
    parts = [labels.get(key, "") for key in ("namespace", "workload", "container")]
    workload = containers.lasting(":".join(filter(None, parts)))
    return Identity(Plot(Tagged("/kubepods", workload).cgroup, parts[-1]), Kind.CONTAINER)


def _of_container(labels: Mapping[str, str]) -> Identity:
    name = containers.lasting(labels.get("name", "")) or labels.get("name", "")
    return Identity(Plot(f"/{Kind.CONTAINER}", name), Kind.CONTAINER)


class Exporter(NamedTuple):
    name: str
    lacks: str
    kind: Kind
    #: What makes a plot, and what leaves out the series that would count twice.
    labels: str
    matchers: tuple[str, ...]
    identity: Callable[[Mapping[str, str]], Identity]
    #: The metric of each column.
    metrics: Mapping[int, str]
    #: Tell one group or container from the rest, whatever labels its target is given.
    own_labels: str
    #: The one of them that a user knows it by.
    name_label: str
    #: Groups the copies of one series that several scrapers have made.
    copies: str = f"without ({_SCRAPER}, memtype)"
    #: Matchers for each form in which it tells of the same work, the most detailed first.
    forms: tuple[tuple[str, ...], ...] = ((),)
    #: Pairs the series that tell of the same work, in whichever form.
    same_work: str = f"ignoring ({_SCRAPER})"

    @property
    def counter_labels(self) -> str:
        return f"{self.own_labels}, mode, cpu, device"


_OF_GROUPS = {
    CPU: "namedprocess_namegroup_cpu_seconds_total",
    MEMORY: "namedprocess_namegroup_memory_bytes",
    READ: "namedprocess_namegroup_read_bytes_total",
    WRITTEN: "namedprocess_namegroup_write_bytes_total",
    SWAP: "namedprocess_namegroup_memory_bytes",
}
_OF_CONTAINERS = {
    CPU: "container_cpu_usage_seconds_total",
    MEMORY: "container_memory_working_set_bytes",
    READ: "container_fs_reads_bytes_total",
    WRITTEN: "container_fs_writes_bytes_total",
    SWAP: "container_memory_swap",
    WAIT: "container_cpu_schedstat_runqueue_seconds_total",
}
#: node-exporter's counter for each of the machine's measures, and what it is multiplied by.
_OF_A_NODE = {
    "cpu_stalled_ns": ("node_pressure_cpu_waiting_seconds_total", 1e9),
    "memory_stalled_ns": ("node_pressure_memory_waiting_seconds_total", 1e9),
    "disk_stalled_ns": ("node_pressure_io_waiting_seconds_total", 1e9),
    "received_bytes": ("node_network_receive_bytes_total", 1),
    "sent_bytes": ("node_network_transmit_bytes_total", 1),
}
_OUTSIDE = "what runs outside containers"
#: The first that the server has is used. Two would count the same work twice.
EXPORTERS = (
    Exporter(
        "process-exporter",
        "cgroups",
        Kind.SYSTEM,
        "groupname",
        (),
        _of_group,
        _OF_GROUPS,
        "instance, groupname",
        "groupname",
    ),
    Exporter(
        "cAdvisor",
        _OUTSIDE,
        Kind.CONTAINER,
        "namespace, workload, container",
        ('container!=""', 'container!="POD"'),
        _of_pod,
        _OF_CONTAINERS,
        "namespace, pod, container, id, name",
        "pod",
        "by (cluster, namespace, pod, container, id, name, cpu, device)",
        # Some scrapers drop `id`, and the kubelet's /metrics/resource has no `image` either.
        (('id!=""',), ('id=""', 'image!=""'), ('id=""', 'image=""')),
        "on (cluster, namespace, pod, container)",
    ),
    Exporter(
        "cAdvisor",
        _OUTSIDE,
        Kind.CONTAINER,
        "name",
        ('name!=""', 'pod=""'),
        _of_container,
        _OF_CONTAINERS,
        "instance, id, name",
        "name",
    ),
)


class JobFeed(NamedTuple):
    """Jobs whose counters are read together, as they have one form and suit one step."""

    step: int
    form: tuple[str, ...]
    jobs: tuple[str, ...]
    #: Seconds between the readings of the slowest.
    interval: float

    @property
    def matchers(self) -> tuple[str, ...]:
        return (*self.form, one_of("job", self.jobs))

    @property
    def reach(self) -> int:
        """The longest wait for a series' next reading. cAdvisor's come up to 30 s early or late."""
        return round(2 * max(self.interval, 30))


class Break(NamedTuple):
    """Counters that came back after an absence, or under other labels."""

    instance: str
    name: str
    seconds: int


class Query(NamedTuple):
    text: str
    #: It looks ahead, so it tells of a time when asked this many seconds after it. Older servers
    #: have no negative offset. A whole number of steps, since caching proxies round to those.
    lag: int = 0


class SeriesFilter(NamedTuple):
    """One exporter's series, on the machines that were asked for."""

    exporter: Exporter
    matchers: tuple[str, ...] = ()

    def series(self, column: int, *matchers: str) -> str:
        every = ",".join((*self.exporter.matchers, *self.matchers, *matchers))
        return f"{self.exporter.metrics[column]}{{{every}}}"

    def by_plot(self, each: str, operator: str = "sum") -> str:
        by = f"{operator} by ({self.exporter.labels})"
        if "workload" not in self.exporter.labels:
            return f"{by} ({each})"
        replicas = quoted(f"(.*?)(?:{containers.GENERATED.pattern})?")
        pods = f"{operator} by (namespace, pod, container) ({each})"
        return f'{by} (label_replace({pods}, "workload", "$1", "pod", {replicas}))'

    def named_like(self, plots: Iterable[Sequence[Mapping[str, str]]]) -> "SeriesFilter":
        """Narrowed to the containers whose names begin as all of one plot's groups do."""
        told, label = ("workload", "pod") if "workload" in self.exporter.labels else ("name",) * 2
        starts = {_common_start([group.get(told, "") for group in groups]) for groups in plots}
        pattern = "|".join(f"{re.escape(start)}.*" for start in sorted(starts))
        return self._narrowed(f"{label}=~{quoted(pattern)}")

    def _narrowed(self, matcher: str) -> "SeriesFilter":
        if len(matcher) > _LONGEST_PATTERN:
            return self
        return self._replace(matchers=(*self.matchers, matcher))

    def machines_there(self, feed: JobFeed) -> str:
        return _there(self.series(CPU, *feed.matchers), "instance", feed.step)

    def breaks(self, column: int, feed: JobFeed, seconds: int) -> str:
        """For how long counters were missing, by name, or 0 if only their labels changed."""
        exporter, series = self.exporter, self.series(column, *feed.matchers)
        labels = f"instance, {exporter.counter_labels}"
        each = f"max {exporter.copies} (last_over_time({_window(series, seconds, 0)}))"
        relabelled = f"0 * (count by ({exporter.counter_labels}) ({each}) > 1)"
        missing = _missing(series, labels, feed.step, seconds)
        return f"max by (instance, {exporter.name_label}) ({missing} or {relabelled})"

    def increase(
        self,
        column: int,
        feed: JobFeed,
        better: Sequence[JobFeed],
        breaks: Sequence[Break] | None,
    ) -> Query:
        """In each step, less the work that `better` feeds tell of. Exact if `breaks` are known."""
        series, step = self.series(column, *feed.matchers), feed.step
        lag = _whole_steps(feed.reach, step) if better else 0
        if breaks is not None:
            each = self._exact_increase(column, feed, lag, breaks)
        else:
            each = _quick_increase(series, self.exporter.copies, step, lag)
        for other in better:
            around = step + 2 * feed.reach
            told = _window(self.series(column, *other.matchers), around, lag - feed.reach)
            each = f"({each}) unless {self.exporter.same_work} last_over_time({told})"
        if column in (READ, WRITTEN) and self.exporter.kind == Kind.CONTAINER:
            # The disks together are one layer, and each device stacked on them is another.
            layers = f'label_replace({each}, "layer", "$1", "device", "{_STACKED_DEVICE}")'
            each = f"max without (layer) (sum without (device) ({layers}))"
        return Query(self.by_plot(each), lag)

    def _exact_increase(self, column: int, feed: JobFeed, lag: int, breaks: Sequence[Break]) -> str:
        """Differences that add up to the counter's own, where increase() would extrapolate.

        Of several copies of a counter, the highest is the one that was read last.
        """
        exporter, step = self.exporter, feed.step
        series, copies = self.series(column, *feed.matchers), exporter.copies
        within, earlier = _window(series, step, lag), _window(series, 2 * step, lag + step)
        last, least = (f"max {copies} ({of}_over_time({within}))" for of in ("last", "min"))
        # A copy that has stopped may still hold a value from before a reset, so the nearer wins.
        before = " or ".join(
            f"max {copies} (last_over_time({window}))"
            for window in (_window(series, step, lag + step), earlier)
        )
        cpu = self.series(CPU, *feed.matchers)

        def watched(told: str) -> str:
            """The last readings, on machines that had this series just before."""
            there = f"last_over_time({_window(told, 2 * step, lag + step)})"
            return f"max {copies} (last_over_time({within}) and on (instance) {there})"

        cases = [
            f"max {copies} (increase({within}) and resets({within}) > 0)",
            f"{last} - ({before}) >= 0",
            f"{last} and max {copies} (last_over_time({earlier}))",  # reset just before the step
        ]
        if breaks:  # it goes on from where it was last seen, under whichever labels
            broken = self._narrowed(one_of(exporter.name_label, sorted({b.name for b in breaks})))
            longest = max(each.seconds for each in breaks) + 2 * step
            past = _window(broken.series(column, *feed.matchers), longest, lag + step)
            seen = (
                f"last_over_time({within}) and last_over_time({earlier}) or last_over_time({past})"
            )
            labels = exporter.counter_labels
            missed = f"{least} - on ({labels}) group_left () max by ({labels}) ({seen}) >= 0"
            cases.append(f"{watched(cpu)} - {least} + ({missed})")
        old = f"min_over_time({_window(cpu, step, lag)}) > {_NEWBORN_CORES * step}"
        cases += [
            f"{watched(series)} unless on ({exporter.own_labels}) {old}",  # new, so from zero
            f"{last} - min {copies} (min_over_time({within}))",  # what came before may be old
        ]
        return " or ".join(f"({case})" for case in cases)

    def scraped(self, feeds: Sequence[JobFeed], step: int) -> str:
        """The seconds of each step that the readings of its fullest series stand for."""
        return " or ".join(
            f"max by (job) (count_over_time({_window(self.series(CPU, *feed.matchers), step, 0)}))"
            f" * {feed.interval}"
            for feed in feeds
        )

    def held(self, feeds: Sequence[JobFeed], step: int) -> Query:
        """Memory at an instant, of the series that have readings both before and after it."""
        reach = max(feed.reach for feed in feeds)
        lag = _whole_steps(reach, step)

        def alive(series: str) -> str:
            before, after = _window(series, reach, lag), _window(series, reach, lag - reach)
            return f"last_over_time({before}) and last_over_time({after})"

        forms = (form for form in self.exporter.forms if any(feed.form == form for feed in feeds))
        each = (f"max {self.exporter.copies} ({self._sizes(alive, *form)})" for form in forms)
        return Query(self.by_plot(f" or {self.exporter.same_work} ".join(each)), lag)

    def peak(self, feeds: Sequence[JobFeed], step: int, every: int) -> Query:
        """The most that was held at once in each step, looking `every` so many seconds.

        One series' own peak counts too, as it may fall between two looks.
        """
        held, lag = self.held(feeds, step)
        together = f"max_over_time(({held})[{step * 1000 - 1}ms:{every}s])"
        peaks = self._sizes(lambda series: f"max_over_time({_window(series, step, lag)})")
        both = f'label_replace({together}, "of", "all", "", "") or {self.by_plot(peaks, "max")}'
        return Query(f"max without (of) ({both})", lag)

    def swap(self, step: int) -> Query:
        """At the end of each step."""
        matchers = ['memtype="swapped"'] * (self.exporter.kind != Kind.CONTAINER)
        each = f"last_over_time({_window(self.series(SWAP, *matchers), step, 0)})"
        return Query(self.by_plot(f"max {self.exporter.copies} ({each})"))

    def _sizes(self, reading: Callable[[str], str], *matchers: str) -> str:
        if self.exporter.kind == Kind.CONTAINER:
            return reading(self.series(MEMORY, *matchers))
        shared, resident = (
            reading(self.series(MEMORY, *matchers, f'memtype="{memtype}"'))
            for memtype in ("proportionalResident", "resident")
        )
        return f"({shared}) > 0 or ignoring (memtype) ({resident})"


def unreachable(feed: JobFeed) -> str:
    """Machines whose scrapes are failing, as opposed to those that have been taken away."""
    up = _window(f"up{{{one_of('job', feed.jobs)}}}", 2 * feed.step, 0)
    return f"max by (instance) (max_over_time({up})) == 0"


def of_node(instance: str, step: int) -> str:
    """node-exporter's amounts in each step, for the instance's host, by a label `measure`."""
    host = re.sub(r":\d+$", "", instance)
    there = f"instance=~{quoted(re.escape(host) + '(:[0-9]+)?')}"
    outer, copies = f"device!~{quoted(INNER_INTERFACE)}", f"without ({_SCRAPER}, instance)"
    queries = {
        name: f"sum({_quick_increase(f'{metric}{{{there},{outer}}}', copies, step, 0)}) * {scale}"
        for name, (metric, scale) in _OF_A_NODE.items()
    }
    total, free = (
        f"max(last_over_time({_window(f'node_memory_Swap{part}_bytes{{{there}}}', step, 0)}))"
        for part in ("Total", "Free")
    )
    queries["swap_used"] = f"{total} - {free}"
    return " or ".join(
        f'label_replace({query}, "measure", "{name}", "", "")' for name, query in queries.items()
    )


def _there(series: str, labels: str, step: int) -> str:
    """Those with a reading in the last two steps."""
    return f"count by ({labels}) (last_over_time({_window(series, 2 * step, 0)}))"


def _missing(series: str, labels: str, step: int, seconds: int) -> str:
    """The seconds between first and last readings in which there was none for two steps."""
    there, steps = _there(series, labels, step), f"[{seconds}s:{step}s]"
    last, first = (f"{of}_over_time(timestamp({there}){steps})" for of in ("max", "min"))
    count = f"count_over_time({there}{steps})"
    return f"{last} - {first} - ({count} - 1) * {step} > 0"


def _quick_increase(series: str, copies: str, step: int, lag: int) -> str:
    """As exact while a series runs on. Where it begins or is reset, increase() extrapolates."""
    within, earlier = _window(series, step, lag), _window(series, 2 * step, lag + step)
    last, before = (f"max {copies} (last_over_time({window}))" for window in (within, earlier))
    return f"({last} - {before} >= 0) or max {copies} (increase({within}))"


def _window(series: str, seconds: int, ago: int) -> str:
    """Prometheus 2 includes a window's start, so it is made a millisecond short."""
    return f"{series}[{seconds * 1000 - 1}ms]" + f" offset {ago}s" * (ago > 0)


def _whole_steps(seconds: int, step: int) -> int:
    return -(-seconds // step) * step


def _common_start(names: Sequence[str]) -> str:
    start, last = min(names), max(names)
    while not last.startswith(start):
        start = start[:-1]
    return start


def one_of(label: str, values: Iterable[str]) -> str:
    return f"{label}=~{quoted('|'.join(map(re.escape, values)))}"


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
