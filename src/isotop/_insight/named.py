"""Totals as they may be shown or exported."""

from collections.abc import Iterable
from typing import NamedTuple

from isotop._names.naming import Naming
from isotop._record.usage import PlotTotal
from isotop.model import Plot


class Named(NamedTuple):
    label: str
    total: PlotTotal


def named(totals: Iterable[PlotTotal], naming: Naming) -> list[Named]:
    """Busiest first. Plots that the settings give one label add up, as the kind of the first."""
    rows: dict[Plot, Named] = {}
    for total in totals:
        shown = naming.shown(total.plot)
        if shown in rows:
            so_far = rows[shown].total
            total = so_far._replace(
                cpu_ns=so_far.cpu_ns + total.cpu_ns,
                estimated_ns=so_far.estimated_ns + total.estimated_ns,
                memory_bytes=so_far.memory_bytes + total.memory_bytes,
            )
            rows[shown] = rows[shown]._replace(total=total)
        else:
            rows[shown] = Named(naming.label(total.plot), total._replace(plot=shown))
    return sorted(rows.values(), key=lambda row: (-row.total.cpu_ns, -row.total.memory_bytes))
