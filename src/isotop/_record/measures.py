"""What is kept in each period, of each plot and of the machine, and how two periods add up.

Stored data names its own columns, so a measure can be added here with no new format: it reads as
0, or as unknown, in what was stored without it.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from isotop._record import users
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
    Measure("user", "last"),
)
NAMES = tuple(measure.name for measure in MEASURES)
KIND, CPU, ESTIMATED, MEMORY, READ, WRITTEN, DISK_KNOWN = range(7)
WAIT, SWAP, BLOCKED = map(NAMES.index, ("wait_ms", "swap_bytes", "blocked_ms"))
WAIT_KNOWN, USER = map(NAMES.index, ("wait_known", "user"))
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
    # Only of a run: the CPU time of everything else on the machine.
    "outside_ns": "sum",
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
#: The weight by which each amount is shared among a plot's users.
_WEIGHED_BY = {
    column: name for column, (name, rule, _) in enumerate(MEASURES) if rule in ("sum", "peak")
} | {ESTIMATED: "cpu_ns", READ: users.TRAFFIC, WRITTEN: users.TRAFFIC}
_TOTALLED = [_COLUMNS[name] for name in PlotTotal._fields[2:]]


def new_row(kind: int) -> Row:
    return [kind] + [0] * (len(MEASURES) - 1)


def stored_columns(stored: Sequence[str]) -> list[int | None]:
    """Where each measure is among columns that were stored under these names."""
    return [stored.index(name) if name in stored else None for name in NAMES]


def add_sample(rows: Rows, usage: Usage, with_idle: bool) -> None:
    """Unless `with_idle`, plots that have no amount but memory are passed over."""
    active = {
        *usage.cpu,
        *(plot for plot, (_, read, written) in usage.disk.items() if read or written),
    }.union(*(usage.live_plots.keys() & each.keys() for each in usage.plot_amounts.values()))
    plots = active.union(usage.live_plots, usage.disk) if with_idle else active
    shared = [plot for plot in plots if _has_several_users(rows, plot, usage.users.get(plot, 0))]
    _add_amounts(rows, usage, plots)
    for plot in plots if usage.users else ():
        if row := rows.get(plot):
            row[USER] = usage.users.get(plot, users.UNKNOWN)
    for plot in shared:
        _add_for_users(rows, plot, usage)


def _has_several_users(rows: Rows, plot: Plot, user: int) -> bool:
    """If this one makes it so, what the plot has used until now gets its own user's row."""
    row = rows.get(plot)
    if row and row[USER] != user and (row[USER] or any(row[CPU:DISK_KNOWN])):
        if row[USER] != users.SEVERAL:
            rows[users.key(plot, row[USER])] = row[:]
        return True
    return user == users.SEVERAL


def _add_for_users(rows: Rows, plot: Plot, usage: Usage) -> None:
    rows[plot][USER], whole = users.SEVERAL, _row_in(usage, plot, rows[plot][KIND])
    user = usage.users.get(plot, users.UNKNOWN)
    weights = usage.user_weights.get(plot) or {user * (user != users.SEVERAL): {}}
    parts = {each: whole.copy() for each in weights}
    for column, by in _WEIGHED_BY.items():
        amount, left = whole[column], sum(weight.get(by, 0) for weight in weights.values())
        for each, weight in weights.items():
            own = weight.get(by, 0)
            parts[each][column] = round(amount * own / left) if left > 0 else amount
            amount, left = amount - parts[each][column], left - own
    for each, part in parts.items():
        part[USER] = each
        add(rows, [(users.key(plot, each), part)])


def _row_in(usage: Usage, plot: Plot, kind: int) -> Row:
    row = new_row(kind)
    _, row[CPU], row[ESTIMATED] = usage.cpu.get(plot, (kind, 0, 0))
    _, row[READ], row[WRITTEN] = usage.disk.get(plot, (kind, 0, 0))
    _, row[MEMORY], _ = usage.live_plots.get(plot, (kind, 0, 0))
    row[DISK_KNOWN] = int(plot in usage.disk)
    for name, amounts in usage.plot_amounts.items():
        column, flag = _COLUMNS[name]
        row[column] = amounts.get(plot, 0)
        if flag:
            row[flag] = int(plot in amounts or plot in usage.live_plots)
    return row


def _add_amounts(rows: Rows, usage: Usage, plots: set[Plot]) -> None:
    for plot, (kind, cpu_ns, estimated_ns) in usage.cpu.items():
        row = rows.get(plot) or rows.setdefault(plot, new_row(kind))
        row[CPU] += cpu_ns
        row[ESTIMATED] += estimated_ns
    for plot, (kind, read, written) in usage.disk.items():
        if plot in plots:
            row = rows.get(plot) or rows.setdefault(plot, new_row(kind))
            row[READ] += read
            row[WRITTEN] += written
            row[DISK_KNOWN] = 1
    live = usage.live_plots
    flags = [flag for name in usage.plot_amounts if (flag := _COLUMNS[name][1])]
    for plot in filter(plots.__contains__, live):
        kind, memory, _ = live[plot]
        row = rows.get(plot) or rows.setdefault(plot, new_row(kind))
        if memory > row[MEMORY]:
            row[MEMORY] = memory
        for known in flags:
            row[known] = 1
    for name, amounts in usage.plot_amounts.items():
        column, flag = _COLUMNS[name]
        for plot, amount in amounts.items():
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


def add_with_users(rows: Rows, more: Iterable[tuple[Plot, Sequence[int]]]) -> None:
    """For rows that will be stored, which keep apart the users of a plot that has several."""
    alike = []
    for plot, other in more:
        if (row := rows.get(plot)) is None:
            rows[plot] = list(other)
        elif row[USER] == other[USER] or users.is_key(plot):
            alike.append((plot, other))
        else:
            add(rows, alike)
            alike.clear()
            sides = [side[:] for side in (row, other) if side[USER] != users.SEVERAL]
            add(rows, [(plot, other), *((users.key(plot, side[USER]), side) for side in sides)])
            row[USER] = users.SEVERAL
    add(rows, alike)


def by_user(rows: Iterable[tuple[Plot, Sequence[int]]]) -> Rows:
    """Every row under the key of its plot and user."""
    found: Rows = {}
    several: dict[Plot, Sequence[int]] = {}
    for plot, row in rows:
        if row[USER] == users.SEVERAL and not users.is_key(plot):
            several[plot] = row
        else:
            found[plot if users.is_key(plot) else users.key(plot, row[USER])] = list(row)
    parts: dict[Plot, list[Row]] = {}
    for key, row in found.items() if several else ():
        parts.setdefault(users.parts(key)[0], []).append(row)
    for plot, whole in several.items():  # writes that were cancelled are taken only from it
        if (written := sum(row[WRITTEN] for row in parts.get(plot, ()))) > whole[WRITTEN]:
            for row in parts[plot]:
                row[WRITTEN] = row[WRITTEN] * whole[WRITTEN] // written
    return found


def cpu_by_kind(rows: Rows) -> tuple[int, ...]:
    totals = [0] * len(Kind)
    for plot, row in rows.items():
        totals[row[KIND]] += 0 if users.is_key(plot) else row[CPU]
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
    named = [plot for plot in rows if plot not in OTHERS.values() and not users.is_key(plot)]

    def leading(*columns: int) -> list[Plot]:
        return sorted(named, key=lambda plot: [-rows[plot][column] for column in columns])

    lost = [plot for plot in LOST.values() if plot in rows]
    traffic = [plot for plot in leading(WRITTEN, READ)[: most // 8] if rows[plot][DISK_KNOWN]]
    victims = [plot for it in (WAIT, SWAP) for plot in leading(it)[: most // 32] if rows[plot][it]]
    first = lost + leading(MEMORY)[: most // 8] + traffic + victims
    ranked = dict.fromkeys(first + leading(CPU, MEMORY))
    kept = {plot: rows[plot] for plot in list(ranked)[: most - len(Kind)]}
    others: Rows = {}
    for plot, row in rows.items():
        owner, user = users.parts(plot)
        if owner in kept:
            kept[plot] = row
        else:
            into = OTHERS[Kind(row[KIND])]
            add_with_users(others, [(into if owner == plot else users.key(into, user), row)])
    return kept | others
