"""Totals as they may be shown or exported."""

from collections.abc import Iterable
from typing import NamedTuple

from isotop._names.naming import Naming
from isotop._record.usage import PlotTotal
from isotop.model import Plot


class LabelledTotal(NamedTuple):
    label: str
    total: PlotTotal


def labelled(totals: Iterable[PlotTotal], naming: Naming) -> list[LabelledTotal]:
    """Busiest first. Plots that the settings give one label add up, as the kind of the first."""
    rows: dict[Plot, LabelledTotal] = {}
    for total in totals:
        shown = naming.shown(total.plot)
        if shown in rows:
            rows[shown] = rows[shown]._replace(total=added(rows[shown].total, total))
        else:
            rows[shown] = LabelledTotal(naming.label(total.plot), total._replace(plot=shown))
    return sorted(rows.values(), key=lambda row: (-row.total.cpu_ns, -row.total.memory_bytes))


def added(first: PlotTotal, other: PlotTotal) -> PlotTotal:
    """Each amount is what is known of it, and unknown only if none of it is known."""
    pairs = zip(first[2:], other[2:], strict=True)
    sums = (None if a is None and b is None else (a or 0) + (b or 0) for a, b in pairs)
    return PlotTotal._make((*first[:2], *sums))
