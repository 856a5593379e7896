"""What is kept in each period, of each plot and of the machine, and how two periods add up.

Stored data names its own columns, so a measure can be added here with no new format: it reads as
0, or as unknown, in what was stored without it.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from isotop._record.usage import LOST, OTHERS, Estimate, PlotAmounts, PlotTotal, Usage
from isotop.model import Kind, Plot


class Measure(NamedTuple):
    name: str
    #: "sum", "peak", "last", or "flag" for a 0 or 1 that tells whether others could be read.
    rule: str
    #: The flag without which it is unknown, and not 0.
    known: str | None = None


#: In the order of a row's columns. Each that is reported is a field of `PlotTotal` too.
MEASURES = (
    Measure("kind", "last"),
    Measure("cpu_ns", "sum"),
    Measure("estimated_ns", "sum"),
    Measure("memory_bytes", "peak"),
    Measure("read_bytes", "sum", "disk_known"),
    Measure("written_bytes", "sum", "disk_known"),
    Measure("disk_known", "flag"),
    # For a core, by all its threads.
    Measure("wait_ms", "sum", "wait_known"),
    Measure("wait_known", "flag"),
    Measure("swap_bytes", "peak", "swap_known"),
    Measure("swap_known", "flag"),
    # In uninterruptible sleep, as samples found it. It only tells the digest who was held up.
    Measure("blocked_ms", "sum"),
    Measure("launches", "sum", "launches_known"),
    Measure("launches_known", "flag"),
)
NAMES = tuple(measure.name for measure in MEASURES)
KIND, CPU, ESTIMATED, MEMORY, READ, WRITTEN, DISK_KNOWN = range(7)
WAIT, SWAP, BLOCKED = map(NAMES.index, ("wait_ms", "swap_bytes", "blocked_ms"))
#: The whole machine's measures and their rules. One that a period lacks is unknown.
MACHINE_MEASURES = {
    "unexplained_ns": "sum",
    "doubted": "sum",
    "memory_used": "peak",
    "memory_total": "peak",
    "cores": "peak",
    # Model time beyond the real time, from a faster --canyon-rate.
    "hastened_ms": "sum",
    # In which some process was waiting.
    "cpu_stalled_ns": "sum",
    "memory_stalled_ns": "sum",
    "disk_stalled_ns": "sum",
    # Of all plots together.
    "wait_ms": "sum",
    "swap_used": "peak",
    "received_bytes": "sum",
    "sent_bytes": "sum",
}
#: A sum that reaches this stays there. It is what SQLite can hold: 292 years of CPU time.
LARGEST = (1 << 63) - 1

Row: TypeAlias = list[int]
Rows: TypeAlias = dict[Plot, Row]
Key = TypeVar("Key")

_SUMS, _PEAKS, _LASTS = (
    [column for column, measure in enumerate(MEASURES) if measure.rule in rules]
    for rules in (("sum",), ("peak", "flag"), ("last",))
)
#: Each measure's column, and that of its flag.
_COLUMNS = {
    name: (column, NAMES.index(known) if known else None)
    for column, (name, _, known) in enumerate(MEASURES)
}
_TOTALLED = [_COLUMNS[name] for name in PlotTotal._fields[2:]]


def new_row(kind: int) -> Row:
    return [kind] + [0] * (len(MEASURES) - 1)


def stored_columns(stored: Sequence[str]) -> list[int | None]:
    """Where each measure is among columns that were stored under these names."""
    return [stored.index(name) if name in stored else None for name in NAMES]


def add_sample(rows: Rows, usage: Usage, with_idle: bool) -> None:
    """Unless `with_idle`, plots that used neither CPU nor disk are passed over."""
    for plot, (kind, cpu_ns, estimated_ns) in usage.cpu.items():
        row = rows.get(plot) or rows.setdefault(plot, new_row(kind))
        row[CPU] += cpu_ns
        row[ESTIMATED] += estimated_ns
    for plot, (kind, read, written) in usage.disk.items():
        if read or written or with_idle or plot in usage.cpu:
            row = rows.get(plot) or rows.setdefault(plot, new_row(kind))
            row[READ] += read
            row[WRITTEN] += written
            row[DISK_KNOWN] = 1
    live = usage.live_plots
    flags = [flag for name in usage.plot_amounts if (flag := _COLUMNS[name][1])]
    for plot in live if with_idle else live.keys() & usage.cpu.keys():
        kind, memory, _ = live[plot]
        row = rows.get(plot) or rows.setdefault(plot, new_row(kind))
        if memory > row[MEMORY]:
            row[MEMORY] = memory
        for known in flags:
            row[known] = 1
    for name, amounts in usage.plot_amounts.items():
        column, flag = _COLUMNS[name]
        for plot, amount in amounts.items():
            if plot in live and plot not in rows:
                rows[plot] = new_row(live[plot].kind)
            if found := rows.get(plot):
                is_sum = column in _SUMS
                found[column] = found[column] + amount if is_sum else max(found[column], amount)
                if flag:
                    found[flag] = 1


def add_estimate(rows: Rows, estimate: Estimate) -> None:
    for plot, (kind, cpu_ns, estimated_ns) in estimate.cpu.items():
        row = rows.setdefault(plot, new_row(kind))
        row[CPU] += cpu_ns
        row[ESTIMATED] += estimated_ns


def of_machine(usage: Usage, rate: float) -> dict[str, int]:
    machine = usage.machine
    amounts = {
        "unexplained_ns": usage.unexplained_ns,
        "doubted": machine.doubted,
        "memory_used": machine.memory_used,
        "memory_total": machine.memory_total,
        "cores": machine.cores,
        "hastened_ms": round(usage.seconds * (rate - 1) * 1000),
    }
    known = {name: amount for name, amount in amounts.items() if amount}
    if "wait_ms" in usage.plot_amounts:
        known["wait_ms"] = sum(usage.plot_amounts["wait_ms"].values())
    return known | dict(usage.machine_amounts)


def share_of(amounts: Mapping[str, int], share: float) -> dict[str, int]:
    """The machine's amounts in a part of their time."""
    return {
        name: round(amount * share) if MACHINE_MEASURES[name] == "sum" else amount
        for name, amount in amounts.items()
    }


def plots_share_of(amounts: PlotAmounts, share: float) -> PlotAmounts:
    return {
        name: {plot: round(amount * share) for plot, amount in by_plot.items()}
        if _COLUMNS[name][0] in _SUMS
        else by_plot
        for name, by_plot in amounts.items()
    }


def machine_total(periods: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total: dict[str, int] = {}
    for amounts in periods:
        for name, amount in amounts.items():
            before = total.get(name, 0)
            is_sum = MACHINE_MEASURES[name] == "sum"
            total[name] = min(before + amount if is_sum else max(before, amount), LARGEST)
    return total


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


def plot_totals(rows: Rows) -> list[PlotTotal]:
    """Busiest first."""
    kinds, totals = tuple(Kind), []
    for plot, row in rows.items():
        amounts = [None if flag and not row[flag] else row[column] for column, flag in _TOTALLED]
        totals.append(PlotTotal._make((plot, kinds[row[KIND]], *amounts)))
    return sorted(totals, key=lambda total: (-total.cpu_ns, -total.memory_bytes, total.plot))


def folded(rows: Rows, most: int) -> Rows:
    """No more than `most` rows with the same sums: the least plots are added up as OTHERS."""
    if len(rows) <= most:
        return rows
    named = [plot for plot in rows if plot not in OTHERS.values()]

    def leading(*columns: int) -> list[Plot]:
        return sorted(named, key=lambda plot: [-rows[plot][column] for column in columns])

    lost = [plot for plot in LOST.values() if plot in rows]
    traffic = [plot for plot in leading(WRITTEN, READ)[: most // 8] if rows[plot][DISK_KNOWN]]
    victims = [plot for it in (WAIT, SWAP) for plot in leading(it)[: most // 32] if rows[plot][it]]
    first = lost + leading(MEMORY)[: most // 8] + traffic + victims
    ranked = dict.fromkeys(first + leading(CPU, MEMORY))
    kept = {plot: rows[plot] for plot in list(ranked)[: most - len(Kind)]}
    others: Rows = {}
    add(others, ((OTHERS[Kind(row[KIND])], row) for plot, row in rows.items() if plot not in kept))
    return kept | others
