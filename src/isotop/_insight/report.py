"""The ledger by plot, for the whole canyon or a span of its history: as a table, JSON or CSV."""

import csv
import io
import json
import math
from typing import NamedTuple

from isotop._base import times
from isotop._base.text import columns, duration, printable, size
from isotop._base.times import Span
from isotop._base.units import QUANTUM_NS
from isotop._record.chronicle.store import Chronicle, Outline
from isotop._record.chronicle.tables import Heading
from isotop._record.usage import Gap, PlotTotal, Totals

_TABLE_PLOTS = 40
_TABLE_GAPS = 8
_WIDEST_NAME = 32
_WIDEST_CGROUP = 48
_KEPT_BY = ("by the minute", "by the hour", "by the day", "by the month")
_CSV_HEADER = "name,cgroup,kind,cell_x,cell_y,cpu_seconds,estimated_cpu_seconds,memory_bytes"


class Report(NamedTuple):
    totals: Totals
    #: What the totals really cover, if they are an excerpt of history.
    covered: Span | None = None
    notes: tuple[str, ...] = ()

    @property
    def cpu_ns(self) -> int:
        return sum(total.cpu_ns for total in self.totals.plots)


def of_span(chronicle: Chronicle, span: Span, now: float, unreadable: int) -> Report:
    headings, plots = chronicle.excerpt(*span)
    trouble = chronicle.trouble  # each read forgets that of the last
    gaps = [
        gap for gap in chronicle.gaps() if max(gap[:2]) >= span.since and min(gap[:2]) < span.until
    ]
    trouble = trouble or chronicle.trouble
    notes = [trouble] if trouble else []
    if headings:
        covered = Span(headings[0].start, max(heading.end for heading in headings))
        notes += _coarseness(span, covered, headings)
    else:
        until = span.until if math.isfinite(span.until) else max(now, span.since)
        covered = Span(span.since if math.isfinite(span.since) else until, until)
        why = _why_empty(span, chronicle.outline(), gaps, now)
        notes.append(f"nothing was recorded in this span: {why}")
    notes += [
        f"the clock was set back from {times.dated(gap.start)} to {times.dated(gap.end)}, "
        "so the times between came twice, and both are counted"
        for gap in gaps
        if gap.end < gap.start
    ]
    totals = Totals(
        model_seconds=sum(heading.seconds for heading in headings),
        droplets=sum(total.cpu_ns // QUANTUM_NS for total in plots),
        backlog=0,
        unreadable=unreadable,
        unexplained_ns=max(sum(heading.unexplained_ns for heading in headings), 0),
        as_of=covered.until,
        gaps=tuple(gaps),
        plots=tuple(plots),
    )
    return Report(totals, covered, tuple(notes))


def _coarseness(span: Span, covered: Span, headings: list[Heading]) -> list[str]:
    """Periods cannot be split, so an end that falls inside one is moved out to its edge."""
    notes = []
    for verb, asked, given in (
        ("starts", span.since, covered.since),
        ("ends", span.until, covered.until),
    ):
        for heading in headings:
            if heading.start + 0.5 < asked < heading.end - 0.5:
                length = heading.end - heading.start
                sampled_apart = heading.level == 0 and length > 61
                kept = (
                    f"in a step of {duration(length)}" if sampled_apart else _KEPT_BY[heading.level]
                )
                notes.append(
                    f"the span is finer than what is kept: {times.dated(asked)} is kept {kept}, "
                    f"so the report {verb} at {times.dated(given)}"
                )
                break
    return notes


def _why_empty(span: Span, outline: Outline, gaps: list[Gap], now: float) -> str:
    if span.since > now:
        return f"it is in the future, as the time is now {times.dated(now)}"
    if not outline.headings:
        return "no history is kept yet; leave isotop or `isotop --record` running"
    first, last = outline.headings[0].start, max(heading.end for heading in outline.headings)
    if span.until <= first:
        return f"history begins at {times.dated(first)}"
    if span.since >= last:
        return f"history ends at {times.dated(last)}, and a running isotop adds to it as it saves"
    if gaps:
        return f"it lies in a gap, {_gap_line(max(gaps, key=lambda gap: gap.end - gap.start))}"
    return "isotop was not recording then"


def as_json(report: Report) -> str:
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
                    "name": _unicode(total.plot.name),
                    "cgroup": _unicode(total.plot.cgroup),
                    "kind": str(total.kind),
                    "cell": total.plot.cell,
                    "cpu_seconds": total.cpu_ns / 1e9,
                    "estimated_cpu_seconds": total.estimated_ns / 1e9,
                    "memory_bytes": total.memory_bytes,
                }
                for total in totals.plots
            ],
        },
        indent=2,
    ).replace("\x7f", "\\u007f")


def _unicode(text: str) -> str:
    """Invalid bytes are spelled out, as strict JSON readers refuse lone surrogates."""
    if text.isascii():
        return text
    return "".join(printable(char) if "\ud800" <= char <= "\udfff" else char for char in text)


def as_csv(report: Report) -> str:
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
        )
        for total in report.totals.plots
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


def as_table(report: Report) -> str:
    totals = report.totals
    lines = [_headline(report), *(f"Note: {note}." for note in report.notes)]
    if totals.plots:
        lines += ["", *_plot_lines(report)]
    caveats = []
    if totals.unexplained_ns >= 5e7:
        caveats.append(f"{totals.unexplained_ns / 1e9:,.1f} more CPU-s had no known owner.")
    if totals.unreadable:
        caveats.append(f"{totals.unreadable:,} unreadable processes do not rain.")
    if totals.gaps:
        count = len(totals.gaps)
        caveats.append("Gaps:" if count <= _TABLE_GAPS else f"Last {_TABLE_GAPS} of {count} gaps:")
        caveats += [f"  {_gap_line(gap)}" for gap in totals.gaps[-_TABLE_GAPS:]]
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


def _plot_lines(report: Report) -> list[str]:
    # Idle kernel threads, and programs that left no trace, would fill a quiet machine's table.
    plots = [total for total in report.totals.plots if total.cpu_ns or total.memory_bytes]
    whole = max(report.cpu_ns, 1)
    memory = "PEAK MEMORY" if report.covered else "MEMORY"
    rows = [("NAME", "KIND", "CPU-S", "SHARE", "ESTIMATED", memory, "CGROUP")]
    rows += [_cells(total, whole) for total in plots[:_TABLE_PLOTS]]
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
        cpu = sum(total.cpu_ns for total in rest) / 1e9
        lines.append(
            f"and {len(rest):,} more with {cpu:,.1f} CPU-s; --csv and --json list them all"
        )
    return lines


def _cells(total: PlotTotal, whole_ns: int) -> tuple[str, str, str, str, str, str, str]:
    name, cgroup = printable(total.plot.name), printable(total.plot.cgroup or "-")
    return (
        name if len(name) <= _WIDEST_NAME else name[: _WIDEST_NAME - 3] + "...",
        str(total.kind),
        f"{total.cpu_ns / 1e9:,.2f}",
        f"{total.cpu_ns / whole_ns:.1%}",
        f"{total.estimated_ns / 1e9:,.2f}" if total.estimated_ns else "-",
        size(total.memory_bytes) if total.memory_bytes else "-",
        cgroup if len(cgroup) <= _WIDEST_CGROUP else "..." + cgroup[3 - _WIDEST_CGROUP :],
    )


def _gap_line(gap: Gap) -> str:
    if gap.start == gap.end:
        return f"{times.dated(gap.start)}: {printable(gap.reason)}"
    when = f"{times.dated(gap.start)} to {times.dated(gap.end)}"
    return f"{when}: {printable(gap.reason)}, {duration(abs(gap.end - gap.start))}"
