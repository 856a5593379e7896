"""A report as a table, JSON or CSV."""

import csv
import io
import json

from isotop._base import times
from isotop._base.text import columns, duration, printable, size
from isotop._insight.named import Named, named
from isotop._insight.report import Report, gap_line
from isotop._names.naming import PLAIN, Naming

_TABLE_PLOTS = 40
_TABLE_GAPS = 8
_WIDEST_LABEL = 40
_WIDEST_CGROUP = 48
_CSV_HEADER = "name,cgroup,kind,cell_x,cell_y,cpu_seconds,estimated_cpu_seconds,memory_bytes,label"


def as_json(report: Report, naming: Naming = PLAIN) -> str:
    totals = report.totals
    span = report.covered._asdict() if report.covered else {}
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
            "notes": report.notes,
            "gaps": [gap._asdict() for gap in totals.gaps],
            "plots": [
                {
                    "label": label,
                    "name": _unicode(total.plot.name),
                    "cgroup": _unicode(total.plot.cgroup),
                    "kind": str(total.kind),
                    "cell": total.plot.cell,
                    "cpu_seconds": total.cpu_ns / 1e9,
                    "estimated_cpu_seconds": total.estimated_ns / 1e9,
                    "memory_bytes": total.memory_bytes,
                }
                for label, total in named(totals.plots, naming)
            ],
        },
        indent=2,
    ).replace("\x7f", "\\u007f")


def _unicode(text: str) -> str:
    """Invalid bytes are spelled out, as strict JSON readers refuse lone surrogates."""
    if text.isascii():
        return text
    return "".join(printable(char) if "\ud800" <= char <= "\udfff" else char for char in text)


def as_csv(report: Report, naming: Naming = PLAIN) -> str:
    sheet = io.StringIO()
    csv.writer(sheet, lineterminator="\n").writerows(
        (
            _inert(total.plot.name),
            _inert(total.plot.cgroup) if total.plot.cgroup else "",
            total.kind.name.lower(),
            *total.plot.cell,
            _decimal(total.cpu_ns),
            _decimal(total.estimated_ns),
            total.memory_bytes,
            _inert(label),
        )
        for label, total in named(report.totals.plots, naming)
    )
    return f"{_CSV_HEADER}\n{sheet.getvalue()}".removesuffix("\n")


def _decimal(nanoseconds: int) -> str:
    return f"{nanoseconds / 1e9:.6f}".rstrip("0").removesuffix(".")


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and some split cells at semicolons."""
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(("=", "+", "-", "@")) else part
        for part in printable(text).split(";")
    )


def as_table(report: Report, naming: Naming = PLAIN) -> str:
    totals = report.totals
    lines = [_headline(report), *(f"Note: {note}." for note in report.notes)]
    if totals.plots:
        lines += ["", *_plot_lines(report, naming)]
    caveats = []
    if totals.unexplained_ns >= 5e7:
        caveats.append(f"{totals.unexplained_ns / 1e9:,.1f} more CPU-s had no known owner.")
    if totals.unreadable:
        caveats.append(f"{totals.unreadable:,} unreadable processes do not rain.")
    if totals.gaps:
        count = len(totals.gaps)
        caveats.append("Gaps:" if count <= _TABLE_GAPS else f"Last {_TABLE_GAPS} of {count} gaps:")
        caveats += [f"  {gap_line(gap)}" for gap in totals.gaps[-_TABLE_GAPS:]]
    return "\n".join([*lines, "", *caveats] if caveats else lines)


def _headline(report: Report) -> str:
    totals, cpu = report.totals, f"{report.cpu_ns / 1e9:,.1f} CPU-s"
    if report.covered:
        since, until = map(times.dated, report.covered)
        load = report.cpu_ns / 1e9 / max(totals.model_seconds, 1e-3)
        recorded = f"{duration(totals.model_seconds)} recorded"
        return f"{since} to {until}: {recorded}, {cpu}, a mean of {load:.2f} cores"
    backlog = f" + {totals.backlog:,} to fall" if totals.backlog else ""
    as_of = f", as of {times.dated(totals.as_of)}" if totals.as_of else ""
    age = duration(totals.model_seconds)
    return f"{age} of model time{as_of}: {cpu} = {totals.droplets:,} droplets{backlog}"


def _plot_lines(report: Report, naming: Naming) -> list[str]:
    # Idle kernel threads, and programs that left no trace, would fill a quiet machine's table.
    plots = named(
        (each for each in report.totals.plots if each.cpu_ns or each.memory_bytes), naming
    )
    whole = max(report.cpu_ns, 1)
    memory = "PEAK MEMORY" if report.covered else "MEMORY"
    rows = [("NAME", "KIND", "CPU-S", "SHARE", "ESTIMATED", memory, "CGROUP")]
    rows += [_cells(row, whole) for row in plots[:_TABLE_PLOTS]]
    widths = [max(map(columns, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        pads = [" " * (width - columns(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [
            pad + cell if 2 <= place <= 5 else cell + pad
            for place, (cell, pad) in enumerate(zip(row, pads, strict=True))
        ]
        lines.append("  ".join(cells).rstrip())
    if rest := plots[_TABLE_PLOTS:]:
        cpu = sum(total.cpu_ns for _, total in rest) / 1e9
        lines.append(
            f"and {len(rest):,} more with {cpu:,.1f} CPU-s; --csv and --json list them all"
        )
    return lines


def _cells(row: Named, whole_ns: int) -> tuple[str, str, str, str, str, str, str]:
    label, total = row
    cgroup = printable(total.plot.cgroup or "-")
    return (
        label if len(label) <= _WIDEST_LABEL else label[: _WIDEST_LABEL - 3] + "...",
        str(total.kind),
        f"{total.cpu_ns / 1e9:,.2f}",
        f"{total.cpu_ns / whole_ns:.1%}",
        f"{total.estimated_ns / 1e9:,.2f}" if total.estimated_ns else "-",
        size(total.memory_bytes) if total.memory_bytes else "-",
        cgroup if len(cgroup) <= _WIDEST_CGROUP else "..." + cgroup[3 - _WIDEST_CGROUP :],
    )
