"""The page's table of the top plots, or of those that changed most."""

from html import escape
from typing import NamedTuple

from isotop._base.text import size
from isotop._display.export.page.panels import KeyOf, dot, name, safe, sentences
from isotop._display.export.page.story import Story
from isotop._insight.comparison import Change
from isotop._insight.report import Report
from isotop._scene import KIND_COLOURS, Colour

#: It shows this many rows, which are the true top whichever amount it is sorted by.
_ROWS = 15


class _Cell(NamedTuple):
    #: What it is sorted by; -1 if unknown.
    amount: float
    text: str


def table(story: Story, key_of: KeyOf, colours: dict[int, Colour]) -> str:
    """`colours` are those of the plots that have land, by number."""
    report, compared = story.report, story.compared
    title, headlines, notes = "Top programs", [_headline(report)], [*report.notes]
    if compared:
        title, changes = "What changed most", compared.changes
        headlines = [f"Before: {_headline(compared.before)}", f"After: {_headline(report)}"]
        notes += [f"before: {note}" for note in compared.before.notes]
        rows = [_changed(change) for change in changes]
    else:
        listed = story.selection.rows(report.totals.plots)
        used = (it for it in listed if it.total.cpu_ns or it.total.memory_bytes or it.total.traffic)
        changes = [Change(row, None) for row in used]
        rows = [_amounts(change, "PEAK" if report.covered else "MEMORY") for change in changes]
    headings = [it for it in (rows[0] if rows else ()) if any(row[it].amount >= 0 for row in rows)]

    held = set(range(min(len(rows), _ROWS)))
    for heading in headings:
        amounts = [row[heading].amount for row in rows]
        held.update(sorted(range(len(rows)), key=amounts.__getitem__, reverse=True)[:_ROWS])
    body = []
    for at in sorted(held):
        label, total = changes[at].row
        key, cells = key_of(total.plot), (rows[at][heading] for heading in headings)
        body.append(
            f'<tr data-plot="{key}"{" hidden" * (at >= _ROWS)}><th scope="row"><button>'
            f"{dot(colours.get(key, KIND_COLOURS[total.kind]))}{name(label)}</button></th>"
            + "".join(f'<td data-amount="{cell.amount}">{cell.text}</td>' for cell in cells)
            + "</tr>"
        )
    order = {} if compared else {"CPU-S": ' aria-sort="descending"'}
    head = "".join(
        f'<th scope="col"{order.get(heading, "")}><button>{heading}</button></th>'
        for heading in ("NAME", *headings)
    )

    notes = safe([*notes, *report.omissions()], story.troubles)
    if estimated := sum(change.row.total.estimated_ns for change in changes):
        notes.append(f"{estimated / 1e9:,.1f} of the CPU-s are estimated")
    if len(rows) > _ROWS:
        notes.insert(0, f"these are the top {_ROWS} of {len(rows):,}")
    return (
        f'<section id="{"changes" if compared else "plots"}"><h2>{title}</h2>'
        + "".join(f"<p>{escape(headline)}</p>" for headline in headlines)
        + f'<table data-rows="{_ROWS}"><thead><tr>{head}</tr></thead>'
        f"<tbody>{''.join(body)}</tbody></table>{sentences(notes)}</section>"
    )


def _headline(report: Report) -> str:
    if not (run := report.command):
        return report.headline()
    status = run["status"]
    ending = "measured for" if status is None else f"ended with status {status} after"
    cost = f"{run['cpu_seconds']:,.2f} CPU-s"
    if peak := run["peak_memory_bytes"]:
        cost += f", peak memory {size(peak)}"
    return f"{ending} {run['wall_seconds']:,.2f} s: {cost}"


def _amounts(change: Change, memory: str) -> dict[str, _Cell]:
    total = change.row.total
    cpu = _Cell(total.cpu_ns / 1e9, f"{total.cpu_ns / 1e9:,.2f}")
    return {"CPU-S": cpu, memory: _bytes(total.memory_bytes), "DISK": _bytes(total.traffic)}


def _changed(change: Change) -> dict[str, _Cell]:
    """A change is sorted by its size, whichever way it goes."""
    total, before, cells = change.row.total, change.before, _amounts(change, "PEAK")
    cpu = (total.cpu_ns - (before.cpu_ns if before else 0)) / 1e9
    memory = total.memory_bytes - (before.memory_bytes if before else 0)
    sign = "+" if memory > 0 else "-"
    return {
        "CPU-S": cells["CPU-S"],
        "CPU +/-": _Cell(abs(cpu), f"{cpu:+,.2f}" if cpu else "-"),
        "PEAK": cells["PEAK"],
        "PEAK +/-": _Cell(abs(memory), sign + size(abs(memory)) if memory else "-"),
    }


def _bytes(count: int | None) -> _Cell:
    return _Cell(-1, "?") if count is None else _Cell(count, size(count) if count else "-")
