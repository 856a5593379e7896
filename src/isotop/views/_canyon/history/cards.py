"""History in words and charts: the cards for bands, a plot's course, and the timeline."""

from collections.abc import Sequence

import numpy as np

from isotop._base import times
from isotop._base.text import duration, printable, size
from isotop._insight.history import Outline, Stint
from isotop._insight.named import Named
from isotop._numeric.arrays import Array
from isotop._record.usage import Gap
from isotop._scene import Card, Chart, Colour, Series, Timeline
from isotop.model import Kind
from isotop.views._canyon.history.strata import Bed

_BUSIEST = 5
_CHART_POINTS = 144
_TIMELINE_POINTS = 160
_RAIN_COLOUR = (132, 190, 236)
_MEMORY_COLOUR = (226, 206, 176)
_WHY = {
    "not recording": "isotop was not running",
    "sleep": "the machine was asleep",
    "reset": "the canyon was reset",
    "clock change": "the clock was changed",
}


def gap_card(gap: Gap) -> Card:
    length = duration(abs(gap.end - gap.start))
    if gap.reason == "reset":
        return Card("unconformity: reset", (("why", _WHY["reset"]), ("at", times.brief(gap.end))))
    if gap.end < gap.start:
        length += " back"
    rows = (
        ("lasted", length),
        ("why", _WHY.get(gap.reason, printable(gap.reason))),
        ("from", times.brief(gap.start)),
        ("to", times.brief(gap.end)),
    )
    return Card(f"unconformity: {length}, {printable(gap.reason)}", rows)


def bed_title(bed: Bed) -> str:
    if bed.basement:
        return f"basement: all before {times.brief(bed.end)}"
    return times.brief_span(bed.start, bed.end)


def bed_card(bed: Bed, colour: Colour, plots: Sequence[Named]) -> Card:
    total = max(sum(bed.cpu_by_kind), 1)
    shares = sorted(zip(bed.cpu_by_kind, Kind, strict=True), reverse=True)
    mix = ", ".join(f"{kind} {cpu / total:.0%}" for cpu, kind in shares if cpu >= total / 100)
    rows = [
        ("recorded", duration(bed.seconds)),
        ("CPU", f"{_cpu(sum(bed.cpu_by_kind))}, a mean of {bed.cores:.2f} cores"),
        ("kinds", mix or "none"),
    ]
    for label, total_of in plots[:_BUSIEST]:
        if total_of.cpu_ns:
            rows.append((label, f"{_cpu(total_of.cpu_ns)}, {total_of.kind}"))
    return Card(bed_title(bed), tuple(rows), colour)


def plot_charts(course: Sequence[Stint], end: float) -> tuple[Chart, ...]:
    starts, ends, cpu_ns, memory = np.array(course, float).reshape(-1, 4).T
    if not len(starts) or max(end, ends.max()) <= starts[0]:
        return ()
    first, last = starts[0], max(end, ends.max())
    edges = np.linspace(first, last, int(np.clip((last - first) / 60, 2, _CHART_POINTS)) + 1)
    middles = (edges[:-1] + edges[1:]) / 2
    cores = _spread(starts, ends, cpu_ns / 1e9, edges) / np.diff(edges)
    peaks = np.zeros(len(middles))
    bins = np.column_stack([edges.searchsorted(starts, "right") - 1, edges.searchsorted(ends)])
    for (low, high), held in zip(bins.tolist(), memory, strict=True):
        peaks[low:high] = np.maximum(peaks[low:high], held)
    # From zero, so that the heights of the curve compare.
    x = np.r_[first, first, middles, last] - first
    x_ends = (times.brief(first), times.brief(last))

    def chart(title: str, y: Array, colour: Colour, most: str) -> Chart:
        series = Series(title, x, np.r_[0, y[0], y, y[-1]], colour, "area")
        return Chart(title, (series,), x_ends, ("0", most))

    return (
        chart("CPU", cores, _RAIN_COLOUR, f"{cores.max():.3g} cores"),
        chart("memory", peaks, _MEMORY_COLOUR, size(peaks.max())),
    )


def timeline(outline: Outline, shown: float, now: float) -> Timeline:
    """Keyframes are evenly spaced along it, so recent hours get more room than distant weeks."""
    walls = np.unique([*outline.keyframes, now])
    places = np.linspace(0, 1, len(walls))
    edges = np.interp(np.linspace(0, 1, _TIMELINE_POINTS + 1), places, walls)
    periods = [(head.start, head.end, sum(head.cpu_by_kind)) for head in outline.headings]
    starts, ends, cpu_ns = np.array(periods, float).reshape(-1, 3).T
    load = _spread(starts, ends, cpu_ns, edges) / np.maximum(np.diff(edges), 1e-6)
    gaps = [gap.start for gap in outline.gaps if walls[0] <= gap.start <= walls[-1]]
    return Timeline(
        times.brief(walls[0]),
        times.brief(walls[-1]),
        times.brief(shown),
        float(np.interp(shown, walls, places)),
        tuple((load / max(load.max(), 1.0)).tolist()),
        tuple(np.interp(gaps, walls, places).tolist()),
    )


def _spread(starts: Array, ends: Array, amounts: Array, edges: Array) -> Array:
    """How much falls between each pair of edges, if each amount is even over its period."""
    if not len(starts):
        return np.zeros(len(edges) - 1)
    ends = np.maximum(ends, starts + 0.01)
    rates = amounts / (ends - starts)
    moments = np.r_[starts, ends]
    order = moments.argsort()
    slopes = np.r_[rates, -rates][order].cumsum()
    so_far = np.r_[0, np.cumsum(slopes[:-1] * np.diff(moments[order]))]
    return np.maximum(np.diff(np.interp(edges, moments[order], so_far)), 0)


def _cpu(nanoseconds: int) -> str:
    return f"{nanoseconds / 1e9:,.{0 if nanoseconds >= 1e11 else 1}f} CPU-s"
