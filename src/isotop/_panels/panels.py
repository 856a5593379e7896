"""The list, the timeline and the digest. A display asks for them apart from the land."""

import bisect
from collections import deque

from isotop._base import times
from isotop._base.text import size
from isotop._insight.digest import PlotFinding, findings
from isotop._insight.digest.finding import ENDED, GROWTH, NEW
from isotop._insight.history import HistoryReader
from isotop._insight.load import Bin, Loads
from isotop._insight.ranking import RankedPlot, Ranking, ranking
from isotop._names.naming import Naming
from isotop._panels import axis
from isotop._panels.axis import cores, span_title
from isotop._record.events import OOM
from isotop._record.usage import Usage
from isotop._scene import KIND_COLOURS, Entry, Lead, Listing, Place, Timeline, TimelineLayer
from isotop.model import Plot

#: "Now" is the mean of this much, which is steady enough to read.
_PRESENT_SECONDS = 3.0
_DAY = 86_400
_LONGEST_DIGEST_SECONDS = 31 * _DAY
_LISTED = 12
_BINS = 300
_TICKS = 12
#: Seconds that the timeline can show. It starts at a day.
_SPANS = tuple(3600.0 * hours for hours in (1, 3, 8, 24, 72, 168, 720, 2160, 8760, 87_600))
#: Told apart by colour-blind eyes too.
_LAYER_COLOURS = ((240, 200, 80), (90, 170, 235), (225, 110, 70), (70, 200, 160), (220, 160, 215))


class Panels:
    def __init__(self, history: HistoryReader, naming: Naming) -> None:
        #: The time of the last sample, and the time being shown if it is not that.
        self.now: float | None = None
        self.cursor: float | None = None
        self._history, self._naming = history, naming
        self._recent: deque[Usage] = deque(maxlen=100)
        self._loads = Loads(naming)
        self._span = _SPANS[3]
        #: Where the timeline ends, if not at the present.
        self._end: float | None = None
        self._drawn: tuple[object, Timeline] | None = None
        #: The minute in which the start of history was last looked up, and that start.
        self._start: tuple[float, float] | None = None

    def keep_up(self, usage: Usage) -> None:
        self.now = usage.end.wall
        recent = self._recent
        recent.append(usage)
        while sum(each.seconds for each in recent) - recent[0].seconds >= _PRESENT_SECONDS:
            recent.popleft()

    def listing(self, order: str) -> Listing:
        at, recent = (self.now or 0.0, self._recent) if self.cursor is None else (self.cursor, ())
        found = self._history.read(
            lambda txn: ranking(txn, self._naming, order, _LISTED, at, recent)
        )
        when = "now" if recent else times.brief(at)
        if found.period:
            when = span_title(found.period.start, found.period.end)
        minutes = round(found.trend_seconds / 60)
        trend = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.0f} h"
        headings = ["CPU", "MEMORY" if recent else "PEAK", "DISK/S", trend.upper()]
        return Listing(
            f"Top by {'CPU' if order == 'cpu' else order}, {when}",
            _totals(found, bool(recent)),
            (*headings, *["PID"] * bool(recent)),
            tuple(_entry(each, order, bool(recent)) for each in found.top),
            ("cpu", "memory", "disk").index(order),
        )

    def timeline(self, span: times.Span | None = None) -> Timeline | None:
        """Over a span, or else over the part of history that has been zoomed to."""
        if self.now is None:
            return None
        start, end = span or self._window(self.now)
        first, step, count = axis.bins(start, end, _BINS)
        # The present changes only the last bin, and little.
        key = (first, step, count, min(self.now, end) // max(step / 12, 2))
        if self._drawn is None or self._drawn[0] != key:
            self._drawn = key, self._draw(first, step, count)
        at = self.now if self.cursor is None else self.cursor
        return self._drawn[1]._replace(
            shown="now" if self.cursor is None else times.brief(at),
            position=(at - first) / (step * count),
        )

    def zoom(self, steps: int, about: float | None) -> None:
        """In, or out if `steps` is negative. `about` is a place along it that stays put."""
        if self.now is None:
            return
        start, end = self._window(self.now)
        whole = self.now - self._earliest(self.now)
        index = min(bisect.bisect_left(_SPANS, end - start - 1), len(_SPANS) - 1) - steps
        self._span = _SPANS[max(min(index, bisect.bisect_left(_SPANS, whole), len(_SPANS) - 1), 0)]
        wall = self.cursor or self.now if about is None else start + about * (end - start)
        end = wall + (end - wall) / max(end - start, 1) * self._span
        self._end = end if end < self.now - self._span / 50 else None

    def digest(self, away_since: float | None, only_since: bool) -> tuple[str, list[Lead]]:
        """A title and the findings: of the last day, or of an absence."""
        now = self.now or 0.0
        since, title = now - _DAY, "What happened in the last 24 hours"
        if away_since is not None and (only_since or away_since < since):
            since = max(away_since, now - _LONGEST_DIGEST_SECONDS)
            title = f"While you were away, since {times.brief(since)}"
        found = findings(self._history, times.Span(since, now), self._naming)
        return title, [_lead(finding) for finding in found]

    def _window(self, now: float) -> times.Span:
        """It follows the cursor, and reaches no further than history does."""
        end = self._end or now
        if self.cursor is not None and not end - self._span <= self.cursor <= end:
            end = self._end = self.cursor + self._span / 2
        start = max(min(end, now) - self._span, self._earliest(now))
        return times.Span(start, min(start + self._span, now))

    def _earliest(self, now: float) -> float:
        if self._start is None or self._start[0] != now // 60:
            extent = self._history.extent()
            self._start = now // 60, min(extent.since, now) if extent else now
        return self._start[1]

    def _draw(self, first: float, step: float, count: int) -> Timeline:
        load, events = self._history.read(
            lambda txn: (self._loads.along(txn, first, step, count), txn.events)
        )
        last = first + step * count
        top = max((each.cores or 0 for each in load.bins), default=0) or 1.0
        layers = (
            TimelineLayer(label, colour, tuple(value / top for value in values))
            for (label, values), colour in zip(load.leaders, _LAYER_COLOURS, strict=False)
        )
        gaps = (event.start for event in events if event.gap and first <= event.start <= last)
        return Timeline(
            times.brief(first),
            times.brief(last),
            "",
            0.0,
            tuple((each.cores or 0) / top for each in load.bins),
            tuple((wall - first) / (last - first) for wall in gaps),
            tuple(layers),
            cores(top),
            axis.ticks(first, last, _TICKS),
            tuple(map(_reading, load.bins)),
            tuple(each.peak for each in load.bins),
        )


def _place(label: str, plot: Plot) -> Place:
    x, y = plot.cell
    return Place(label, float(x), float(y))


def _lead(finding: PlotFinding) -> Lead:
    """It leads to when there was most to see: for what grew or went, its last minute."""
    wall = (finding.start + finding.end) / 2
    if finding.kind in (GROWTH, ENDED, OOM):
        wall = finding.end - 30
    elif finding.kind == NEW:
        wall = finding.end + 30
    place = finding.plot and _place(finding.label, finding.plot)
    return Lead(finding.text, wall, place)


def _reading(stretch: Bin) -> str:
    when = span_title(stretch.start, stretch.end)
    if stretch.cores is None:
        return f"{when}: not recorded"
    causes = ", ".join(f"{label} {load:.2f}" for label, load in stretch.causes if load >= 0.005)
    return f"{when}: {cores(stretch.cores)}" + f" ({causes})" * bool(causes)


def _totals(found: Ranking, present: bool) -> str:
    if not (present or found.period):
        return "nothing was recorded then"
    machine = found.machine
    parts = [cores(machine.cores)]
    if found.memory_total:
        parts.append(f"{size(machine.memory_bytes)} of {size(found.memory_total)}")
    disk = "unknown" if machine.disk_rate is None else f"{size(machine.disk_rate)}/s"
    return ", ".join([*parts, f"disk {disk}"])


def _entry(figures: RankedPlot, order: str, present: bool) -> Entry:
    def bytes_or(count: float | None, none: str) -> str:
        return "-" if count is None else size(count) if count >= 512 else none

    cpu_seconds, peak = figures.cpu_seconds, max(figures.trend)
    over_the_trend = {
        "cpu": f"{cpu_seconds:,.{1 if cpu_seconds < 100 else 0}f} s",
        "memory": f"{size(peak)}",
        "disk": size(figures.disk_bytes),
    }
    pids = figures.pids
    cells = (
        f"{figures.cores:.{1 if figures.cores < 0.1 else 0}%}",
        bytes_or(figures.memory_bytes, "0"),
        bytes_or(figures.disk_rate, "0"),
        over_the_trend[order],
        *[f"{pids[0]}" + f" +{len(pids) - 1}" * (len(pids) > 1) if pids else "-"] * present,
    )
    place = _place(figures.label, figures.plot)._replace(colour=KIND_COLOURS[figures.kind])
    return Entry(place, cells, tuple(value / (peak or 1) for value in figures.trend))
