"""The timeline: CPU load, memory or disk traffic, stacked by the plots that shaped it."""

import bisect
from collections.abc import Callable
from functools import cached_property

from isotop._base import times
from isotop._base.text import size
from isotop._insight.history import HistoryReader
from isotop._insight.load import Bin, Loads
from isotop._insight.stalls import Stall, stalls_along
from isotop._names.naming import Naming
from isotop._panels import axis
from isotop._scene import KIND_COLOURS, Colour, Timeline, TimelineLayer

_BINS = 300
_TICKS = 12
#: Seconds that the timeline can show. It starts at a day.
_SPANS = (60, 300, 1200, *(3600 * n for n in (1, 3, 8, 24, 72, 168, 720, 2160, 8760, 87_600)))
#: Told apart by colour-blind eyes too.
_LAYER_COLOURS = ((240, 200, 80), (90, 170, 235), (225, 110, 70), (70, 200, 160), (220, 160, 215))
#: Of the plot that leads at the time shown, if it is none of those.
_PASSING_COLOUR = (240, 236, 228)
_UNITS: dict[str, Callable[[float], str]] = {"cpu": axis.cores, "memory": size, "disk": axis.rate}


class Timelines:
    """Keeps the zoom, and what it has read. `viewed` is the past time being shown, if one is."""

    def __init__(self, history: HistoryReader, naming: Naming) -> None:
        self._history = history
        self._loads = {order: Loads(history, naming, order) for order in _UNITS}
        self._span = _SPANS[-1] if history.span else 86_400
        #: Where the timeline ends, if not at the present.
        self._end: float | None = None
        self._drawn: tuple[object, Timeline, list[Bin], float] | None = None
        #: The minute in which the start of history was last looked up, and that start.
        self._start: tuple[float, float] | None = None

    def at(
        self, now: float, viewed: float | None, span: times.Span | None = None, order: str = "cpu"
    ) -> Timeline:
        """Over a span, or else over the part of history that has been zoomed to."""
        start, end = span or self._window(now, viewed)
        first, step, count = axis.bins(start, end, _BINS, self._grain)
        # New samples change only the last bin, so it is redrawn only 12 times in a bin's length.
        key = (order, first, step, count, min(now, end) // max(step / 12, 2))
        if self._drawn is None or self._drawn[0] != key:
            self._drawn = key, *self._draw(first, step, count, order)
        at, present = (
            now if viewed is None else viewed,
            "whole span" if self._history.span else "now",
        )
        _, drawn, bins, top = self._drawn
        then = bins[min(max(int((at - first) // step), 0), count - 1)].by_label
        leader = max(then, key=then.__getitem__, default="")
        if leader and all(layer.name != leader for layer in drawn.layers):
            passing = _layer(leader, _PASSING_COLOUR, bins, top)
            drawn = drawn._replace(layers=(*drawn.layers, passing))
        return drawn._replace(
            shown=present if viewed is None else times.brief(at, self._grain),
            position=(at - first) / (step * count),
        )

    def covered(self, span: times.Span) -> times.Span:
        """The times at the two ends of a span's timeline, which has whole bins."""
        first, step, count = axis.bins(*span, _BINS, self._grain)
        return times.Span(first, first + step * count)

    def zoom(self, now: float, viewed: float | None, steps: int, about: float | None) -> None:
        """In, or out if `steps` is negative. `about` is a place along it that stays put."""
        start, end = self._window(now, viewed)
        whole = now - self._earliest(now)
        index = min(bisect.bisect_left(_SPANS, end - start - 1), len(_SPANS) - 1) - steps
        longest = min(bisect.bisect_left(_SPANS, whole), len(_SPANS) - 1)
        self._span = _SPANS[max(min(index, longest), _SPANS.index(60 * self._grain))]
        wall = viewed or now if about is None else start + about * (end - start)
        end = wall + (end - wall) / max(end - start, 1) * self._span
        self._end = end if end < now - self._span / 50 else None

    @cached_property
    def _grain(self) -> int:
        return self._history.grain()

    def _window(self, now: float, viewed: float | None) -> times.Span:
        """It follows the time shown, and reaches no further than history does."""
        end = self._end or now
        if viewed is not None and not end - self._span <= viewed <= end:
            end = self._end = viewed + self._span / 2
        start = max(min(end, now) - self._span, self._earliest(now))
        return times.Span(start, min(start + self._span, now))

    def _earliest(self, now: float) -> float:
        if self._start is None or self._start[0] != now // 60:
            extent = self._history.extent()
            self._start = now // 60, min(extent.since, now) if extent else now
        return self._start[1]

    def _draw(
        self, first: float, step: float, count: int, order: str
    ) -> tuple[Timeline, list[Bin], float]:
        """With its bins, and the amount that its full height stands for."""
        load, events = self._history.read(
            lambda txn: (self._loads[order].along(txn, first, step, count), txn.events)
        )
        stalls = self._history.read(lambda txn: stalls_along(txn, first, step, count))
        last, grain = first + step * count, 1 if step < 60 else 60
        # Plots' peaks of memory need not coincide, so together they may pass the machine's.
        highest = max(max(each.amount or 0, sum(each.by_label.values())) for each in load.bins)
        top, known = highest or 1.0, any(each.amount is not None for each in load.bins)
        hues = self._history.hues.by_label if order == "cpu" else {}
        colours = [KIND_COLOURS[hue] for hue in hues.values()]
        layers = (
            _layer(label, colour, load.bins, top)
            for label, colour in zip(load.leaders, colours or _LAYER_COLOURS, strict=False)
        )
        gaps = (event.start for event in events if event.gap and first <= event.start <= last)
        timeline = Timeline(
            times.brief(first, grain),
            times.brief(last, grain),
            "",
            0.0,
            tuple((each.amount or 0) / top for each in load.bins),
            tuple((wall - first) / (last - first) for wall in gaps),
            tuple(layers),
            _UNITS[order](highest) if known else "unknown",
            axis.ticks(first, last, _TICKS, grain),
            tuple(
                _reading(each, grain, order) + _strain(it)
                for each, it in zip(load.bins, stalls, strict=True)
            ),
            tuple(each.peak for each in load.bins),
            (first, last),
            strained=tuple(map(bool, stalls)),
        )
        return timeline, load.bins, top


def _layer(label: str, colour: Colour, bins: list[Bin], top: float) -> TimelineLayer:
    return TimelineLayer(label, colour, tuple(each.by_label.get(label, 0) / top for each in bins))


def _reading(stretch: Bin, grain: int, order: str) -> str:
    when, told = times.brief_span(stretch.start, stretch.end, grain), _UNITS[order]
    if stretch.amount is None:
        return f"{when}: {'unknown' if stretch.recorded else 'not recorded'}"
    named = ((label, stretch.by_label[label]) for label in stretch.causes)
    causes = ", ".join(
        f"{label} {told(amount).removesuffix(' cores')}"
        for label, amount in named
        if amount >= 0.005
    )
    return f"{when}: {told(stretch.amount)}" + f" ({causes})" * bool(causes)


def _strain(stall: Stall | None) -> str:
    return f", {stall.phrase}" if stall else ""
