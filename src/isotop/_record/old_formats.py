"""What earlier releases stored by position, under today's names."""

from collections.abc import Sequence
from typing import Any

from isotop._record.periods import PeriodHeader

#: Chronicle 1 had the first four. Chronicle 2, tail 1 and export 1 had them all.
MEASURES = (
    "kind",
    "cpu_ns",
    "estimated_ns",
    "memory_bytes",
    "read_bytes",
    "written_bytes",
    "disk_known",
)


def header(values: Sequence[Any]) -> PeriodHeader:
    """Of chronicle 2 or export 1."""
    start, end, level, seconds, unexplained_ns, cpu_by_kind, used, total, *serials = values
    machine = {"unexplained_ns": unexplained_ns, "memory_used": used, "memory_total": total}
    return PeriodHeader(start, end, level, seconds, cpu_by_kind, *serials)._replace(machine=machine)


def tail_line(opening: Any, sums: Any, state: Any, *plots: Any) -> list[Any]:
    (*times, unexplained_ns), (used, bookmarked, machine) = sums, state
    amounts = {"unexplained_ns": unexplained_ns, "memory_used": used, "memory_total": machine[0]}
    return [opening, [*times, bookmarked], [amounts, machine], *plots]
