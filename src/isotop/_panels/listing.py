"""The list of the top plots."""

from collections.abc import Sequence

from isotop._base import times
from isotop._base.text import size
from isotop._insight.history import HistoryReader
from isotop._insight.hues import Hues
from isotop._insight.ranking import RankedPlot, Ranking, ranking
from isotop._names.naming import Naming
from isotop._panels import axis, machine
from isotop._record.usage import Usage
from isotop._scene import KIND_COLOURS, Entry, Listing, Place

_LISTED = 12


def listing(
    history: HistoryReader, naming: Naming, order: str, at: float, recent: Sequence[Usage] = ()
) -> Listing:
    """Of the period that holds a time, or of the present if `recent` samples are given."""
    found = ranking(history, naming, order, _LISTED, at, recent)
    when = "now" if recent else times.brief(at)
    if found.period:
        when = times.brief_span(found.period.start, found.period.end, found.period.grain)
    minutes = round(found.trend_seconds / 60)
    trend = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.0f} h"
    if found.trend_seconds < 300:
        trend = f"{found.trend_seconds:.0f} s"
    headings = ["CPU", "MEMORY" if recent else "PEAK", "DISK/S", trend.upper()]
    return Listing(
        f"Top by {'CPU' if order == 'cpu' else order}, {when}",
        _totals(found, bool(recent)),
        (*headings, *["PID"] * bool(recent)),
        tuple(_entry(each, order, bool(recent), history.hues) for each in found.top),
        ("cpu", "memory", "disk").index(order),
    )


def _totals(found: Ranking, present: bool) -> str:
    if not (present or found.period):
        return "nothing was recorded then"
    whole = found.machine
    memory = machine.memory(whole.memory_bytes, found.memory_total)
    disk = "unknown" if whole.disk_rate is None else axis.rate(whole.disk_rate)
    return ", ".join([machine.load(whole.cores, found.cores), *memory, f"disk {disk}"])


def _entry(figures: RankedPlot, order: str, present: bool, hues: Hues) -> Entry:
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
    x, y = figures.plot.cell
    place = Place(figures.label, x, y, KIND_COLOURS[hues.of(figures.plot, figures.kind)])
    return Entry(place, cells, tuple(value / (peak or 1) for value in figures.trend))
