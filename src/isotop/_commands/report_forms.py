"""A report as a table, JSON or CSV. With periods it is a series, and it may be compared."""

import csv
import io
import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

from isotop._base import times
from isotop._base.text import columns, glyphs, printable, size
from isotop._insight.comparison import Change, Comparison
from isotop._insight.records import LATER_FIELDS, MachineTotal, Row, machine_total_of, row_of
from isotop._insight.report import Report, gap_line
from isotop._insight.selection import LabelledTotal, Selection
from isotop._insight.series import Period
from isotop._record.usage import PlotTotal

TABLE_PLOTS_A_PERIOD = 5
_TABLE_PLOTS = 40
_TABLE_GAPS = 8
_WIDEST_LABEL = 40
_WIDEST_CGROUP = 48
_CSV_HEADER = (
    "name,cgroup,kind,cell_x,cell_y,cpu_seconds,estimated_cpu_seconds,memory_bytes,label,"
    "read_bytes,written_bytes"
)
_ALL = Selection()
_FLUSH_LEFT = ("FROM", "NAME", "KIND", "CGROUP")
_SORTED_BY = {
    "cpu": ("CPU-S",),
    "memory": ("MEMORY", "PEAK MEMORY", "MEMORY +/-"),
    "disk": ("READ", "WRITTEN", "DISK", "DISK +/-"),
    "wait": ("WAITED-S",),
    "swap": ("SWAP",),
}
_AMOUNTS = [
    name for name in Row._fields[Row._fields.index("cpu_seconds") :] if name not in ("start", "end")
]
#: The order in which columns give way on a narrow terminal, and the width that each is left.
_GIVING_WAY = (
    (("CGROUP",), 20),
    (("KIND",), 0),
    (("CGROUP",), 0),
    (("ESTIMATED",), 0),
    (("LAUNCHES",), 0),
    (("NAME",), 24),
    (("SHARE",), 0),
    (("NAME",), 18),
    (_SORTED_BY["swap"], 0),
    (_SORTED_BY["wait"], 0),
    (_SORTED_BY["disk"], 0),
    (_SORTED_BY["memory"], 0),
    (("NAME",), 8),
)


def as_json(
    report: Report,
    selection: Selection = _ALL,
    periods: list[Period] | None = None,
    compared: Comparison | None = None,
) -> str:
    totals = report.totals
    span = report.covered._asdict() if report.covered else {}
    plots = [
        row_of(labelled, selection.by != "plot", start, end)._asdict()
        for labelled, start, end in _rows(report, selection, periods, compared)
    ]
    if periods is None:
        for plot in plots:
            del plot["start"], plot["end"]
    earlier = {}
    if compared:
        for plot, change in zip(plots, compared.changes, strict=False):
            plot["before"] = _amounts(change.before) if change.before else None
        before = compared.before
        earlier["before"] = {
            "model_seconds": before.totals.model_seconds,
            "cpu_seconds": before.cpu_ns / 1e9,
            **(before.covered._asdict() if before.covered else {}),
            **({"command": before.command} if before.command else {}),
        }
    machine: object = machine_total_of(report.machine)._asdict()
    if periods is not None:
        machine = [
            {**machine_total_of(each.machine)._asdict(), "start": each.start, "end": each.end}
            for each in periods
        ]
    return json.dumps(
        {
            "model_seconds": totals.model_seconds,
            "droplets": totals.droplets,
            "backlog": totals.backlog,
            "cpu_seconds": report.cpu_ns / 1e9,
            "unexplained_cpu_seconds": totals.unexplained_ns / 1e9,
            "unreadable": totals.unreadable,
            "as_of": totals.as_of or None,
            **span,
            **({"command": report.command} if report.command else {}),
            **earlier,
            "notes": report.notes,
            "gaps": [gap._asdict() for gap in totals.gaps],
            "plots": plots,
            "machine": machine,
        },
        indent=2,
    )


def _amounts(total: PlotTotal) -> dict[str, Any]:
    row = row_of(LabelledTotal("", total), True, 0.0, 0.0)
    return {name: getattr(row, name) for name in _AMOUNTS}


def _rows(
    report: Report, selection: Selection, periods: list[Period] | None, compared: Comparison | None
) -> Iterator[tuple[LabelledTotal, float, float]]:
    if periods is None:
        rows = (
            [it.row for it in compared.changes] if compared else selection.rows(report.totals.plots)
        )
        periods = [Period(-math.inf, math.inf, report.cpu_ns, rows[: selection.top])]
    return ((row, period.start, period.end) for period in periods for row in period.rows)


def as_csv(
    report: Report,
    selection: Selection = _ALL,
    periods: list[Period] | None = None,
    compared: Comparison | None = None,
) -> str:
    sheet = io.StringIO()
    csv.writer(sheet, lineterminator="\n").writerows(
        (
            _without_formulas(total.plot.name),
            _without_formulas(total.plot.cgroup) if total.plot.cgroup else "",
            total.kind.name.lower(),
            *(total.plot.cell if selection.by == "plot" else ("", "")),
            _decimal(total.cpu_ns / 1e9),
            _decimal(total.estimated_ns / 1e9),
            total.memory_bytes,
            _without_formulas(label),
            total.read_bytes,
            total.written_bytes,
            *(() if periods is None else map(_decimal, span)),
            *_later_cells(LabelledTotal(label, total)),
            *(_csv_before(compared.changes[index].before) if compared else ()),
        )
        for index, ((label, total), *span) in enumerate(_rows(report, selection, periods, compared))
    )
    header = _CSV_HEADER if periods is None else f"{_CSV_HEADER},start,end"
    header += "".join(f",{name}" for name in LATER_FIELDS)
    header += "".join(f",before_{name}" for name in _AMOUNTS if compared)
    return f"{header}\n{sheet.getvalue()}".removesuffix("\n")


def _later_cells(row: LabelledTotal) -> Iterator[object]:
    values = row_of(row, True, 0.0, 0.0)[-len(LATER_FIELDS) :]
    return (_decimal(value) if isinstance(value, float) else value for value in values)


def _csv_before(total: PlotTotal | None) -> list[object]:
    amounts = _amounts(total).values() if total else [None] * len(_AMOUNTS)
    return [_decimal(amount) if isinstance(amount, float) else amount for amount in amounts]


def _decimal(seconds: float) -> str:
    return f"{seconds:.6f}".rstrip("0").removesuffix(".")


def _without_formulas(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and some split cells at semicolons."""
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(("=", "+", "-", "@")) else part
        for part in printable(text).split(";")
    )


def as_table(
    report: Report,
    selection: Selection = _ALL,
    periods: list[Period] | None = None,
    width: float = math.inf,
    compared: Comparison | None = None,
) -> str:
    totals, lines = report.totals, [report.headline()]
    if compared:
        before = compared.before
        lines = [f"Before: {before.headline()}", f"After:  {lines[0]}"]
        if before.cpu_ns:
            more = report.cpu_ns - before.cpu_ns
            lines.append(f"Change: {more / 1e9:+,.1f} CPU-s, {more / before.cpu_ns:+,.0%}")
    lines += [f"Note: {note}." for note in report.notes]
    if totals.plots or compared:
        if compared:
            table = _change_lines(compared.changes, selection, width)
        elif periods is None:
            table = _plot_lines(report, selection, width)
        else:
            table = _series_lines(periods, selection, width)
        if not table and selection.match:
            table = [f"No plot matches {selection.quoted()}."]
        lines += ["", *table]
    caveats = _machine_lines(machine_total_of(report.machine))
    if caveats and "outside_ns" in report.machine:
        caveats = ["On the whole machine, meanwhile:", *(f"  {line}" for line in caveats)]
    caveats += [f"{omission}." for omission in report.omissions()]
    if totals.gaps:
        count = len(totals.gaps)
        caveats.append("Gaps:" if count <= _TABLE_GAPS else f"Last {_TABLE_GAPS} of {count} gaps:")
        caveats += [f"  {gap_line(gap)}" for gap in totals.gaps[-_TABLE_GAPS:]]
    return "\n".join([*lines, "", *caveats] if caveats else lines)


def _machine_lines(machine: MachineTotal) -> list[str]:
    """Of what is known."""
    cores, *stalls, swap, received, sent = machine
    lines = []
    named = zip(stalls, ("CPU", "memory", "disk"), strict=True)
    if known := [f"{seconds:,.1f} s for {name}" for seconds, name in named if seconds is not None]:
        of = f" on {cores} core{'s' * (cores != 1)}" if cores else ""
        lines.append(f"Stalled{of}: {', '.join(known)}.")
    if swap:
        lines.append(f"Up to {size(int(swap))} of swap was in use.")
    if received is not None and sent is not None:
        lines.append(f"Network: {size(int(received))} in, {size(int(sent))} out.")
    return lines


def _plot_lines(report: Report, selection: Selection, width: float) -> list[str]:
    rows = selection.rows(report.totals.plots)
    if not selection.match:
        rows = _with_any_usage(rows)
    most = selection.top or _TABLE_PLOTS
    memory = "PEAK MEMORY" if report.covered else "MEMORY"
    lines = _aligned([_cells(row, report.cpu_ns, memory) for row in rows[:most]], selection, width)
    if rest := rows[most:]:
        cpu = sum(total.cpu_ns for _, total in rest) / 1e9
        advice = "" if selection.top else "; --csv and --json list them all"
        lines.append(f"and {len(rest):,} more with {cpu:,.1f} CPU-s{advice}")
    return lines


def _change_lines(changes: list[Change], selection: Selection, width: float) -> list[str]:
    most = selection.top or _TABLE_PLOTS
    rows = [_change_cells(change) for change in changes[:most]]
    if selection.sort != "disk" and all(
        row["DISK"] in "?-" and row["DISK +/-"] in "?-" for row in rows
    ):
        rows = [{title: cell for title, cell in row.items() if "DISK" not in title} for row in rows]
    lines = _aligned(rows, selection, width)
    if rest := len(changes) - len(rows):
        lines.append(f"and {rest:,} more that changed less")
    return lines


def _change_cells(change: Change) -> dict[str, str]:
    now, before = change.row.total, change.before
    cpu_ns, memory, traffic = (
        (before.cpu_ns, before.memory_bytes, before.traffic) if before else (0, 0, 0)
    )
    cells = _cells(change.row, 0, "PEAK MEMORY")
    share = f"{now.cpu_ns / cpu_ns - 1:+,.0%}" if cpu_ns and now.cpu_ns != cpu_ns else "-"
    return {
        "NAME": cells["NAME"],
        "CPU-S": cells["CPU-S"],
        "CPU-S +/-": f"{(now.cpu_ns - cpu_ns) / 1e9:+,.2f}" if now.cpu_ns != cpu_ns else "-",
        "CHANGE": "gone" if change.gone else share if before else "new",
        "PEAK MEMORY": cells["PEAK MEMORY"],
        "MEMORY +/-": _more_bytes(now.memory_bytes, memory),
        "DISK": _bytes(now.traffic),
        "DISK +/-": _more_bytes(now.traffic, traffic),
        "WAITED-S": cells["WAITED-S"],
        "SWAP": cells["SWAP"],
        "CGROUP": cells["CGROUP"],
    }


def _more_bytes(now: int | None, before: int | None) -> str:
    if now is None or before is None:
        return "?"
    return "-" if now == before else f"{'+' if now > before else '-'}{size(abs(now - before))}"


def _series_lines(periods: list[Period], selection: Selection, width: float) -> list[str]:
    grain = 1 if any(period.start % 60 for period in periods[1:]) else 60
    rows = [
        {"FROM": times.dated(period.start, grain), **_cells(row, period.cpu_ns, "PEAK MEMORY")}
        for period in periods
        for row in _with_any_usage(period.rows)
    ]
    return _aligned(rows, selection, width)


def _with_any_usage(rows: list[LabelledTotal]) -> list[LabelledTotal]:
    """Rows of zeros, such as idle kernel threads, would fill a quiet machine's table."""
    return [row for row in rows if any(row.total[2:])]


def _aligned(rows: Sequence[dict[str, str]], selection: Selection, width: float) -> list[str]:
    if not rows:
        return []
    needless = {
        "plot": [],
        "app": ["CGROUP"],
    }.get(selection.by, ["KIND", "CGROUP"])
    if selection.sort != "disk" and all(row.get("READ") == "?" for row in rows):
        needless += ["READ", "WRITTEN"]
    for title in {"WAITED-S", "SWAP", "LAUNCHES"}.difference(_SORTED_BY[selection.sort]):
        needless += [title] * all(row.get(title) in ("?", "-") for row in rows)
    titles = [title for title in rows[0] if title not in needless]
    wanted = {title: max(len(title), *(columns(row[title]) for row in rows)) for title in titles}
    table = []
    for title, room in _fitted(wanted, selection.sort, width).items():
        cells = [title, *(_cut(row[title], room, at_start=title == "CGROUP") for row in rows)]
        padded = ((cell, " " * (room - columns(cell))) for cell in cells)
        table.append([cell + pad if title in _FLUSH_LEFT else pad + cell for cell, pad in padded])
    return ["  ".join(cells).rstrip() for cells in zip(*table, strict=True)]


def _fitted(wanted: dict[str, int], sort: str, width: float) -> dict[str, int]:
    """The columns that stay, and their widths. What the rows are sorted by always stays."""
    widths = dict(wanted)

    def spare() -> float:
        return width - sum(widths.values()) - 2 * (len(widths) - 1)

    for titles, narrowest in _GIVING_WAY:
        if spare() < 0 and titles != _SORTED_BY[sort]:
            for title in widths.keys() & titles:
                widths[title] = min(widths[title], narrowest)
            widths = {title: room for title, room in widths.items() if room}
    for title in ("NAME", "CGROUP"):
        if title in widths:
            widths[title] = int(min(wanted[title], widths[title] + max(spare(), 0)))
    return widths


def _cut(text: str, room: int, at_start: bool) -> str:
    if columns(text) <= room:
        return text
    kept = list(glyphs(text))
    while columns("".join(kept)) > room - 3:
        kept.pop(0 if at_start else -1)
    return "..." + "".join(kept) if at_start else "".join(kept) + "..."


def _cells(row: LabelledTotal, whole_ns: int, memory: str) -> dict[str, str]:
    label, total = row
    cgroup = printable(total.plot.cgroup or "-")
    return {
        "NAME": label if len(label) <= _WIDEST_LABEL else label[: _WIDEST_LABEL - 3] + "...",
        "KIND": str(total.kind),
        "CPU-S": f"{total.cpu_ns / 1e9:,.2f}",
        "SHARE": f"{total.cpu_ns / max(whole_ns, 1):.1%}",
        "ESTIMATED": f"{total.estimated_ns / 1e9:,.2f}" if total.estimated_ns else "-",
        memory: _bytes(total.memory_bytes),
        "READ": _bytes(total.read_bytes),
        "WRITTEN": _bytes(total.written_bytes),
        "WAITED-S": _waited(total.wait_ms),
        "SWAP": _bytes(total.swap_bytes),
        "LAUNCHES": "?" if total.launches is None else f"{total.launches or '-'}",
        "CGROUP": cgroup if len(cgroup) <= _WIDEST_CGROUP else "..." + cgroup[3 - _WIDEST_CGROUP :],
    }


def _bytes(count: int | None) -> str:
    return "?" if count is None else size(count) if count else "-"


def _waited(ms: int | None) -> str:
    return "?" if ms is None else f"{ms / 1000:,.1f}" if ms >= 50 else "-"
