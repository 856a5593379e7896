"""History in words and charts: the cards for bands, and a plot's course."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from isotop._base import times
from isotop._base.text import cpu_seconds, duration, printable, size
from isotop._insight.history import PlotPeriod
from isotop._insight.hues import Hues
from isotop._insight.selection import LabelledTotal
from isotop._numeric.arrays import Array
from isotop._panels import axis
from isotop._panels.axis import cores
from isotop._record.gaps import CLOCK_CHANGE, NOT_RECORDING, RESET, SLEEP, STALL
from isotop._record.usage import Gap
from isotop._scene import Card, Chart, Colour, Series
from isotop.views._canyon.history.strata import Bed

_BUSIEST = 5
_CHART_BARS = 144
_CHART_TICKS = 6
_DISK_COLOUR = (170, 210, 150)
_RAIN_COLOUR = (132, 190, 236)
_MEMORY_COLOUR = (226, 206, 176)
_WHY = {
    NOT_RECORDING: "isotop was not running",
    SLEEP: "the machine was asleep",
    STALL: "the machine was too short of memory to sample",
    RESET: "the canyon was reset",
    CLOCK_CHANGE: "the clock was changed",
}


def gap_card(gap: Gap) -> Card:
    length = duration(abs(gap.end - gap.start))
    if gap.reason == RESET:
        return Card("unconformity: reset", (("why", _WHY[RESET]), ("at", times.brief(gap.end))))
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
    return times.brief_span(bed.start, bed.end, bed.grain)


def bed_card(bed: Bed, colour: Colour, plots: Sequence[LabelledTotal], hues: Hues) -> Card:
    total = max(sum(bed.cpu_by_kind), 1)
    shares = sorted(
        ((bed.cpu_by_kind[hue], name) for hue, name in hues.names().items()), reverse=True
    )
    mix = ", ".join(f"{name} {cpu / total:.0%}" for cpu, name in shares if cpu >= total / 100)
    rows = [
        ("recorded", duration(bed.seconds)),
        ("CPU", f"{cpu_seconds(sum(bed.cpu_by_kind), 1)}, a mean of {bed.cores:.2f} cores"),
        ("colours" if hues.by_label else "kinds", mix or "none"),
    ]
    for label, total_of in plots[:_BUSIEST]:
        if total_of.cpu_ns:
            rows.append((label, f"{cpu_seconds(total_of.cpu_ns, 1)}, {total_of.kind}"))
    return Card(bed_title(bed), tuple(rows), colour)


def plot_charts(
    course: Sequence[PlotPeriod], end: float, grain: int = 60, held: int = 0
) -> tuple[Chart, ...]:
    """Each bar is the peak of the periods in it, so it agrees with a report of that period.

    `held` is the memory at the end, which the record may not have noted yet.
    """
    if not course:
        return ()
    first, step, count = axis.bins(course[0].start, max(end, course[-1].end), _CHART_BARS, grain)
    peaks, brief = np.zeros((2, 3, count))
    filled, disk_known = np.zeros(count, bool), False
    for period in course:
        seconds = max(period.seconds, grain / 60)
        values = (period.cpu_ns / 1e9 / seconds, period.memory_bytes, period.disk_bytes / seconds)
        disk_known |= bool(period.disk_bytes)
        low = int((period.start - first) // step)
        bars = slice(low, max(math.ceil((period.end - first) / step), low + 1))
        telling = period.seconds >= grain / 3
        filled[bars] |= telling
        within = (peaks if telling else brief)[:, bars]
        np.maximum(within, np.array(values)[:, None], out=within)
    # The rates of a few seconds say little, so they show only in a bar that has no others.
    peaks[:, ~filled] = brief[:, ~filled]
    peaks[1] = np.maximum(peaks[1], brief[1])
    peaks[1, -1] = max(peaks[1, -1], held)
    edges = (first + step * np.arange(count + 1)).tolist()
    stretches = [times.brief_span(low, high, grain) for low, high in itertools.pairwise(edges)]

    def chart(title: str, y: Array, colour: Colour, told: Callable[[float], str]) -> Chart:
        return Chart(
            title,
            (Series(title, np.arange(count) + 0.5, y, colour, "bars"),),
            (times.brief(edges[0], grain), times.brief(edges[-1], grain)),
            ("0", told(y.max())),
            ticks=axis.ticks(edges[0], edges[-1], _CHART_TICKS, grain),
            readings=tuple(f"{when}: {told(it)}" for when, it in zip(stretches, y, strict=True)),
        )

    charts = (
        chart("CPU", peaks[0], _RAIN_COLOUR, cores),
        chart("memory", peaks[1], _MEMORY_COLOUR, size),
        chart("disk", peaks[2], _DISK_COLOUR, axis.rate),
    )
    return charts[: 2 + disk_known]
