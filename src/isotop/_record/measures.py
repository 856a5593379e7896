"""The one table of what is kept of each plot in each period, and how two periods add up."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from isotop._record.usage import OTHERS
from isotop.model import Kind, Plot


class Measure(NamedTuple):
    name: str
    #: "sum", "peak" or "last".
    rule: str


#: In the order of a row's columns. A new one goes at the end, and reads as 0 in older periods.
MEASURES = (
    Measure("kind", "last"),
    Measure("cpu_ns", "sum"),
    Measure("estimated_ns", "sum"),
    Measure("memory_bytes", "peak"),
    Measure("read_bytes", "sum"),
    Measure("written_bytes", "sum"),
    # 1 if the two before could be read, so that unknown is never taken for none.
    Measure("disk_known", "peak"),
)
KIND, CPU, ESTIMATED, MEMORY, READ, WRITTEN, DISK_KNOWN = range(len(MEASURES))
#: A sum that reaches this stays there. It is what SQLite can hold: 292 years of CPU time.
LARGEST = (1 << 63) - 1

Row: TypeAlias = list[int]
Rows: TypeAlias = dict[Plot, Row]
Key = TypeVar("Key")

_SUMS, _PEAKS, _LASTS = (
    [column for column, measure in enumerate(MEASURES) if measure.rule == rule]
    for rule in ("sum", "peak", "last")
)


def new_row(kind: int) -> Row:
    return [kind] + [0] * (len(MEASURES) - 1)


def add(rows: dict[Key, Row], more: Iterable[tuple[Key, Sequence[int]]]) -> None:
    for key, other in more:
        row = rows.get(key)
        if row is None:
            rows[key] = list(other)
            continue
        for column in _SUMS:
            row[column] += other[column]
        for column in _PEAKS:
            if other[column] > row[column]:
                row[column] = other[column]
        for column in _LASTS:
            row[column] = other[column]


def cpu_by_kind(rows: Mapping[Key, Row]) -> tuple[int, ...]:
    totals = [0] * len(Kind)
    for row in rows.values():
        totals[row[KIND]] += row[CPU]
    return tuple(min(total, LARGEST) for total in totals)


def folded(rows: Rows, most: int) -> Rows:
    """No more than `most` rows with the same sums: the least plots are added up as OTHERS."""
    if len(rows) <= most:
        return rows
    named = [plot for plot in rows if plot not in OTHERS.values()]

    def leading(*columns: int) -> list[Plot]:
        return sorted(named, key=lambda plot: [-rows[plot][column] for column in columns])

    traffic = [plot for plot in leading(WRITTEN, READ)[: most // 8] if rows[plot][DISK_KNOWN]]
    ranked = dict.fromkeys(leading(MEMORY)[: most // 8] + traffic + leading(CPU, MEMORY))
    kept = {plot: rows[plot] for plot in list(ranked)[: most - len(Kind)]}
    others: Rows = {}
    add(others, ((OTHERS[Kind(row[KIND])], row) for plot, row in rows.items() if plot not in kept))
    return kept | others
