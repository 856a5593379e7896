"""A span from Prometheus, a day at a time. The server adds up machines and follows resets."""

import math
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from isotop._base import progress, times
from isotop._base.errors import Failure, UsageError
from isotop._base.times import Span
from isotop._logs.prometheus_api import Server
from isotop._logs.prometheus_queries import (
    EXPORTERS,
    Break,
    JobFeed,
    Query,
    SeriesFilter,
    of_node,
    one_of,
    quoted,
    unreachable,
)
from isotop._logs.sample import (
    COLUMNS,
    CPU,
    MEMORY,
    OPTIONAL,
    PLOT,
    READ,
    SWAP,
    UNKNOWN,
    WAIT,
    WRITTEN,
    Plots,
    Remarks,
    Sample,
)
from isotop._numeric.arrays import Array
from isotop._record.chronicle.thinning import KEPT_PERIODS
from isotop._record.periods import MINUTE
from isotop._record.usage import OTHERS, Machine
from isotop._record.write_buffer import PLOTS_A_PERIOD
from isotop.model import Kind

LONGEST_DAYS = 400
_HOUR, _DAY = 3600, 86_400
_STEPS = (60, 120, 300, 600, 1200, 1800, 3600)
#: Seconds between the instants at which a plot's memory is added up.
_LOOKS = (15, 30, *_STEPS)
#: Series times steps in a day's query: the most that is asked for, and the most that is worth
#: the exact sum, which costs the server several times as much.
_MOST_POINTS, _MOST_EXACT_POINTS = 1_000_000, 300_000
#: Series times looks at memory, for each of up to 400 earlier days.
_MOST_OLD_POINTS = 100_000
_MOST_GROUPS = PLOTS_A_PERIOD - len(Kind)
#: This many waits in a row show how often a series is read. Fewer may be outages.
_TELLING_WAITS = 3
#: From seconds to the units of a table.
_SCALES = {CPU: 1e9, WAIT: 1e3}

#: Plots' numbers, each with a value or NaN for each step.
_Columns = Iterator[tuple[int, Array]]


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
        self._selection = SeriesFilter(EXPORTERS[0])
        self._instances: list[str] = []
        #: Machines and names that were missing for a while, and steps that were partly scraped.
        self._lost: set[str] = set()
        self._returned: set[str] = set()
        self._unscraped_seconds = 0.0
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
        self._remark()

    def _remark(self) -> None:
        say = self._remarks.say
        if self._lost:
            say(
                f"scrapes of {_some(sorted(self._lost))} are missing for a while, and what only "
                "they would have told is left out; --instance shows one machine's gaps"
            )
        if count := len(self._returned):  # they are not named, as the settings may hide them
            say(
                f"readings of {count:,} of the programs are missing for a while, so what was "
                "used meanwhile counts all at once, or not at all if the whole machine was missing"
            )
        if self._unscraped_seconds:
            say(
                f"about {self._unscraped_seconds / 60:,.0f} minutes without readings count as "
                "recorded, since long steps are taken whole, so means may be too low; "
                "a shorter span may have shorter steps"
            )
        for warning in self._server.warnings:
            say(f"Prometheus warns: {warning}")

    def nothing(self) -> Failure:
        since, until = map(times.dated, self._span)
        return Failure(
            f"Prometheus at {self._server.name} has no CPU metrics of process-exporter or cAdvisor "
            f"from {since} to {until}; give another span with --since and --until"
        )

    def _choose(self) -> None:
        others: list[str] = []
        for exporter in EXPORTERS:
            self._selection = SeriesFilter(exporter)
            since, until = self._span
            asked = {"match[]": self._selection.series(CPU), "start": since, "end": until}
            instances = self._server.ask("label/instance/values", asked) or []
            if self._instance is not None:
                others += instances
                instances = [
                    each for each in instances if self._instance in (each, each.rpartition(":")[0])
                ]
                self._selection = SeriesFilter(exporter, (one_of("instance", instances),))
            if instances:
                self._instances = instances
                self.machine = (
                    f"{len(instances):,} machines" if instances[1:] else str(instances[0])
                )
                self.tool = f"Prometheus and {exporter.name}"
                self._remarks.lacks[exporter.lacks] = None
                return
        if others:
            raise UsageError(
                f"Prometheus has no instance {self._instance} then; it has {_some(others)}"
            )
        raise self.nothing()

    def _page(self, page: Span) -> Iterator[Sample]:
        selection = self._selection
        counted = selection.by_plot(f"count_over_time({selection.series(CPU)}{_whole(page)})")
        groups = self._at(counted, page.until)
        if not groups:
            return
        intervals = self._intervals(page)
        # Seconds for which series were there, all added up.
        covered = min(intervals.values()) * sum(float(group["value"][1]) for group in groups)
        # The chronicle keeps only the last few days by the minute.
        is_old = self._span.until - page.until > KEPT_PERIODS[MINUTE] * 60
        feeds = self._feeds(intervals, max(covered / _MOST_POINTS, _STEPS[-1] * is_old))
        ends, too_many = _ends(page, feeds[0].step), len(groups) > _MOST_GROUPS
        exact = covered / ends.step <= _MOST_EXACT_POINTS
        if not exact:
            self._remarks.say(
                "with so many series, what each used before its first reading is estimated, "
                "and what it used while missing is left out"
            )
        most = _MOST_OLD_POINTS if is_old else _MOST_POINTS
        finest = max(covered / most, max(feed.reach for feed in feeds) / 8)
        every = next((every for every in _LOOKS if finest <= every <= ends.step), ends.step)
        held = list(self._memory(feeds, groups, ends, every, too_many))

        self._note_unscraped(feeds, ends)
        self._note_unreachable(feeds, page)
        outages = {feed: self._outages(feed, page) for feed in feeds}
        if self._instances[1:] or feeds[1:]:  # else an outage shows as a gap
            self._lost.update(*outages.values())
        found = [
            (number, column, values)
            for column in (CPU, READ, WRITTEN, WAIT)
            if column in selection.exporter.metrics
            for number, values in self._counted(column, feeds, page, outages, exact, too_many)
        ]
        found += [(number, MEMORY, values) for number, values in held]
        swapped = self._columns(selection.swap(ends.step), ends, too_many)
        found += [(number, SWAP, values) for number, values in swapped]
        late_steps = 2 * feeds[-1].step // ends.step
        yield from _samples(found, self._of_machine(ends), ends, self._cores(page), late_steps)

    def _note_unscraped(self, feeds: Sequence[JobFeed], ends: range) -> None:
        slack = max(ends.step / 10, min(feed.reach for feed in feeds))
        if ends.step <= slack:
            return
        jobs = self._over(self._selection.scraped(feeds, ends.step), ends)
        scraped = np.fmax.reduce([_values(job, ends) for job in jobs], initial=np.nan)
        unscraped = ends.step - (np.array(ends) - time.time()).clip(0) - scraped
        self._unscraped_seconds += unscraped[unscraped > slack].sum()

    def _note_unreachable(self, feeds: Sequence[JobFeed], page: Span) -> None:
        """An outage at a page's edge may have no readings on its far side to show it."""
        query = " or ".join(map(unreachable, feeds))
        for edge in page if self._instance is None else ():
            self._lost.update(_labels(each).get("instance", "") for each in self._at(query, edge))

    def _past(self, page: Span, step: int) -> tuple[int, int]:
        """Seconds to search for absences, which may begin before the page, and their end."""
        end = _ends(page, step)[-1]
        return math.ceil(end - max(page.since - _DAY, self._span.since - _HOUR)), end

    def _outages(self, feed: JobFeed, page: Span) -> dict[str, int]:
        """For how long each machine was missing, if it came back."""
        (seconds, end), step = self._past(page, feed.step), feed.step
        ends, outages = range(end - seconds // step * step, end + 1, step), {}
        for each in self._over(self._selection.machines_there(feed), ends):
            (first, _), (last, _) = each["values"][0], each["values"][-1]
            if missing := round(last - first) - (len(each["values"]) - 1) * step:
                outages[_labels(each).get("instance", "")] = missing
        return outages

    def _breaks(self, column: int, feed: JobFeed, page: Span) -> list[Break]:
        seconds, end = self._past(page, feed.step)
        found = self._at(self._selection.breaks(column, feed, seconds), end)
        name = self._selection.exporter.name_label
        return [
            Break(labels.get("instance", ""), labels.get(name, ""), int(each["value"][1]))
            for each, labels in zip(found, map(_labels, found), strict=True)
        ]

    def _of_machine(self, ends: range) -> dict[str, Array]:
        """By the names in MACHINE_MEASURES. A fleet's stalls do not add up to anything."""
        if self._instances[1:]:
            return {}
        found = self._over(of_node(self._instances[0], ends.step), ends)
        return {_labels(series).get("measure", ""): _values(series, ends) for series in found}

    def _intervals(self, page: Span) -> dict[tuple[tuple[str, ...], str], float]:
        """By form and job: the seconds between the readings of its slowest target."""
        waits: dict[tuple[tuple[str, ...], str], list[list[float]]] = defaultdict(list)
        for form in self._selection.exporter.forms:
            counts = f"count_over_time({self._selection.series(CPU, *form)}{_whole(page)})"
            # Of a job's targets that have about as many readings, one stands for all.
            longest = {
                (each["metric"].get("job", ""), int(each["value"][1]).bit_length()): each["metric"]
                for each in self._at(f"topk by (job, instance) (1, {counts})", page.until)
            }
            for (job, _), labels in longest.items():
                names = filter(re.compile(r"[A-Za-z_]\w*", re.A).fullmatch, labels)
                matchers = (f"{name}={quoted(labels[name])}" for name in names)
                series = self._selection.series(CPU, *form, *matchers) + _whole(page)
                stamps = [stamp for stamp, _ in self._at(series, page.until)[0]["values"]]
                waits[form, job].append([later - earlier for earlier, later in pairwise(stamps)])
        return {key: _slowest(each) for key, each in waits.items()}

    def _feeds(
        self, intervals: dict[tuple[tuple[str, ...], str], float], finest: float
    ) -> list[JobFeed]:
        """The most exact first. Every step is a multiple of the first's."""

        def step_for(interval: float, unit: int) -> int:
            least = max(interval * 0.95, finest)
            return next((step for step in _STEPS if step >= least and not step % unit), _STEPS[-1])

        unit, forms = step_for(min(intervals.values()), 1), self._selection.exporter.forms
        alike: dict[tuple[int, int], dict[str, float]] = defaultdict(dict)
        for (form, job), interval in intervals.items():
            alike[step_for(interval, unit), forms.index(form)][job] = interval
        return [
            JobFeed(step, forms[form], tuple(jobs), max(jobs.values()))
            for (step, form), jobs in sorted(alike.items())
        ]

    def _counted(
        self,
        column: int,
        feeds: Sequence[JobFeed],
        page: Span,
        outages: dict[JobFeed, dict[str, int]],
        exact: bool,
        too_many: bool,
    ) -> _Columns:
        """What a slow feed counts in one of its steps is spread over the page's shorter ones."""
        ends = _ends(page, feeds[0].step)
        present = math.ceil(time.time() / ends.step) * ends.step
        for rank, feed in enumerate(feeds):
            own = _ends(page, feed.step)
            places = (np.array(ends) - 1 - (own[0] - own.step)) // own.step
            seconds = (present - np.array(own) + own.step).clip(ends.step, own.step)
            breaks = self._breaks(column, feed, page) if exact else None
            for instance, name, missing in breaks or ():
                if missing not in (0, outages[feed].get(instance)):
                    self._returned.add(name)
            query = self._selection.increase(column, feed, feeds[:rank], breaks)
            for number, values in self._columns(query, own, too_many):
                if feed.interval > feed.step / 2:
                    _share_late_readings(values)
                yield number, (values * (ends.step / seconds))[places]

    def _memory(
        self, feeds: Sequence[JobFeed], groups: Any, ends: range, every: int, too_many: bool
    ) -> _Columns:
        """Each plot's peak in each step. Only what was held at the same instant is added up."""
        peaks: dict[int, Array] = defaultdict(lambda: np.full(len(ends), np.nan))
        query = self._selection.peak(feeds, ends.step, every)
        for number, values in self._columns(query, ends, too_many):
            peaks[number] = np.fmax(peaks[number], values)
        for number, values in self._held_under_many_names(feeds, groups, ends, every):
            if number in peaks:
                peaks[number] = np.fmax(peaks[number], values)
        # A series that has no later reading yet is not known to have ended.
        settled = time.time() - max(feed.reach for feed in feeds)
        for index in range(1, len(ends)):
            for values in peaks.values() if ends[index - 1] + every > settled else ():
                values[index] = np.fmax(values[index], values[index - 1])
        yield from peaks.items()

    def _held_under_many_names(
        self, feeds: Sequence[JobFeed], groups: Any, ends: range, every: int
    ) -> _Columns:
        """Names that differ by an id are one plot, which the server cannot know."""
        if self._selection.exporter.kind != Kind.CONTAINER:
            return
        named = defaultdict(list)
        for group in groups:
            named[self._selection.exporter.identity(_labels(group))].append(_labels(group))
        if not (shared := [each for each in named.values() if each[1:]]):
            return
        every = math.gcd(every, ends.step)
        instants = range(ends[0] - ends.step + every, ends[-1] + 1, every)
        query = self._selection.named_like(shared).held(feeds, every)
        sums: dict[int, Array] = defaultdict(lambda: np.zeros(len(instants)))
        for number, values in self._columns(query, instants, too_many=False):
            sums[number] += np.nan_to_num(values)
        for number, values in sums.items():
            peak = values.reshape(len(ends), -1).max(axis=1)
            yield number, np.where(peak > 0, peak, np.nan)

    def _columns(self, query: Query, ends: range, too_many: bool) -> _Columns:
        text, exporter = query.text, self._selection.exporter
        asked = range(ends.start + query.lag, ends.stop + query.lag, ends.step)
        named = np.zeros(len(ends))
        for series in self._over(f"topk({_MOST_GROUPS}, {text})" if too_many else text, asked):
            values = _values(series, asked)
            named += np.nan_to_num(values)
            yield self._plots.number(*exporter.identity(_labels(series))), values
        for series in self._over(f"sum({text})", asked) if too_many else ():
            rest = (_values(series, asked) - named).clip(0)
            yield self._plots.number(OTHERS[exporter.kind], exporter.kind), rest

    def _cores(self, page: Span) -> int:
        """Only cAdvisor tells them. A fleet's machines come and go, so it has no one number."""
        if self._instances[1:] or self._selection.exporter.kind != Kind.CONTAINER:
            return 0
        series = f"machine_cpu_cores{{{one_of('instance', self._instances)}}}{_whole(page)}"
        told = self._at(f"max_over_time({series})", page.until)
        return max(int(told[0]["value"][1]), 0) if len(told) == 1 else 0

    def _at(self, query: str, wall: float) -> Any:
        return self._server.ask("query", {"query": query, "time": wall})["result"]

    def _over(self, query: str, ends: range) -> Any:
        asked = {"query": query, "start": ends[0], "end": ends[-1], "step": ends.step}
        return self._server.ask("query_range", asked)["result"]


def _samples(
    found: Sequence[tuple[int, int, Array]],
    machine: dict[str, Array],
    ends: range,
    cores: int,
    late_steps: int,
) -> Iterator[Sample]:
    """`found` has a plot's number, a column and its values. A reading may be `late_steps` late."""
    rows = {number: row for row, number in enumerate(dict.fromkeys(each[0] for each in found))}
    tables = np.zeros((len(ends), len(rows), len(COLUMNS)))
    tables[:, :, PLOT] = list(rows)
    known = np.zeros(tables.shape, bool)
    for number, column, values in found:
        tables[:, rows[number], column] += np.nan_to_num(values) * _SCALES.get(column, 1)
        known[:, rows[number], column] |= ~np.isnan(values)
    tables[:, :, READ][~known[:, :, READ]] = UNKNOWN
    scraped: Array = known[:, :, CPU].sum(axis=1) > 0
    if cores:
        _move_overflow_back(tables[:, :, CPU], scraped * (cores * ends.step * 1e9), late_steps)
    for index in np.flatnonzero(scraped).tolist():
        start, end = ends[index] - ends.step, min(ends[index], time.time())
        table = tables[index][known[index].any(axis=1) | (tables[index, :, CPU] > 0)]
        # At the edges, a reading also counts work from outside the sample.
        is_whole = index >= late_steps and end == ends[index]
        is_whole = is_whole and all(scraped[index - late_steps : index])
        told = tuple(column for column in OPTIONAL if known[index, :, column].any())
        amounts = {name: float(values[index]) for name, values in machine.items()}
        whole = Machine(cores=cores if is_whole else 0)
        yield Sample("", start, end, table, whole, told=told, amounts=amounts)


def _share_late_readings(values: Array) -> None:
    """A reading that came a moment late has left one step empty, and counts for both."""
    known = ~np.isnan(values)
    empty = np.flatnonzero(known[:-2] & ~known[1:-1] & known[2:]) + 1
    values[empty] = values[empty + 1] = values[empty + 1] / 2


def _move_overflow_back(cpu: Array, room: Array, late_steps: int) -> None:
    """CPU time that a step has no room for was used in those before it, if they have room."""
    most = 1 + late_steps
    for index in np.flatnonzero(cpu.sum(axis=1) > room).tolist():
        before, used = slice(max(index - late_steps, 0), index), cpu[index].sum()
        spare = (room[before] - cpu[before].sum(axis=1)).clip(0)
        moved, is_possible = min(used - room[index], spare.sum()), used <= room[index] * most
        if moved and is_possible:
            cpu[before] += np.outer(spare / spare.sum(), cpu[index] * (moved / used))
            cpu[index] *= 1 - moved / used


def _slowest(waits: Sequence[Sequence[float]]) -> float:
    """The seconds between readings, from the waits between those of several series."""
    telling = [each for each in waits if len(each) >= _TELLING_WAITS] or filter(None, waits)
    return min(max(map(_interval, telling), default=_STEPS[0]), _STEPS[-1])


def _interval(waits: Sequence[float]) -> float:
    """The usual wait, unless the series was read at a much slower pace for a while."""
    middle = statistics.median_low(waits)
    runs = (waits[at : at + _TELLING_WAITS] for at in range(len(waits) - _TELLING_WAITS + 1))
    slowest = max(map(min, runs), default=middle)
    usual = statistics.fmean(wait for wait in waits if wait < 1.9 * middle)
    return slowest if slowest >= 1.9 * middle else usual


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")


def _whole(page: Span) -> str:
    return f"[{math.ceil(page.until - page.since)}s]"


def _ends(page: Span, step: int) -> range:
    return range(int(page.since // step + 1) * step, math.ceil(page.until) + step, step)


def _labels(series: Any) -> dict[str, str]:
    return {key: str(value) for key, value in series["metric"].items()}


def _values(series: Any, ends: range) -> Array:
    values = np.full(len(ends), np.nan)
    stamps, texts = zip(*series["values"], strict=True)
    places = (np.array(stamps, np.int64) - ends[0]) // ends.step
    values[places] = list(map(float, texts))
    return np.where((values >= 0) & (values < 1e18), values, np.nan)
