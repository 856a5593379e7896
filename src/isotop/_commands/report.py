"""--report, --digest and --export. They ask the chronicle, and load no numpy."""

from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING

from isotop._base import progress, times
from isotop._base.flags import Heading, flag, some_text, whole
from isotop._commands import against, moments, opening

if TYPE_CHECKING:
    from isotop._commands.options import Options
    from isotop._exchange.opened import Opened
    from isotop._insight.history import HistoryReader
    from isotop._insight.report import Report
    from isotop._insight.selection import Selection


CHOICES = {"sort": ("cpu", "memory", "disk", "wait", "swap"), "by": ("plot", "app", "kind", "user")}


def _length(text: str) -> str:
    times.length("--every", text)
    return text


class Flags:
    HEADING = Heading.ASK
    report: bool = flag(
        "print CPU time, memory and disk traffic by plot", output="of_history", canyon="listed"
    )
    digest: bool = flag(
        "say what was unusual (default: in the last 24 hours)",
        output="of_history",
        excludes="csv",
        canyon="listed",
    )
    follow: bool = flag(
        "with --digest: print each finding as it arises, until stopped",
        needs="digest",
        excludes="of_view report open demo pid until at top duration canyon_reset canyon_backfill",
    )
    json: bool = flag(
        "print a report, a digest, the status, checks or a benchmark as JSON",
        needs="report digest check benchmark status",
        excludes="csv",
    )
    csv: bool = flag("print a report as CSV", needs="report")
    sort: str | None = flag(
        "what to put first (default cpu)", choices=CHOICES["sort"], needs="report"
    )
    top: int | None = flag(
        "only the first N rows of each period, or sentences",
        "N",
        whole(1, 1_000_000),
        needs="report digest",
    )
    match: list[str] | None = flag(
        "only plots with this in their label, name or cgroup; give it again for more",
        "TEXT",
        some_text,
        needs="report digest fit against",
        unless=moments.may_fit,
        extra={"action": "append"},
    )
    by: str | None = flag(
        "add plots up by application, kind or user", choices=CHOICES["by"], needs="report"
    )
    every: str | None = flag(
        "a row for each plot and period, as in 5s, 10min, 1h or 1d", "T", _length, needs="report"
    )


def run(options: Options) -> None:
    from isotop import sources
    from isotop._insight.history import HistoryReader
    from isotop._record.chronicle.store import Chronicle
    from isotop._record.location import this_machine

    options = opening.prepare(options)
    moments.check(options)
    if options.procfs:
        sources.live(options.procfs).close()
    opened, files = options.opened, this_machine(options.system)
    tell(options, HistoryReader(opened.recorder.chronicle if opened else Chronicle(files)))


def selection_of(options: Options) -> Selection:
    from isotop._insight.selection import Selection

    sort, match, by = options.sort or "cpu", tuple(options.match or ()), options.by or "plot"
    return Selection(sort, options.top, match, by, options.naming)


def tell(options: Options, history: HistoryReader) -> None:
    selection = selection_of(options)
    if options.export:
        opening.write_export(options, history)
    elif options.opened and not (options.command or options.pid):
        progress.say("; ".join(options.opened.origin.phrases(options.naming)))
    if options.report:
        _report(options, history, selection)
    if options.digest:
        from isotop._commands import digest

        digest.tell(options, history, selection)


def asked_for(options: Options, history: HistoryReader) -> Report:
    from isotop._insight.report import of_canyon, of_span

    # Another tool's history has no present, so it is told as a span, with peaks of memory.
    is_log = options.opened and not options.opened.origin.tool.startswith("isotop")
    is_run = options.opened and options.opened.origin.command
    if options.has_span or options.every or options.against or is_log or is_run:
        report = of_span(history, moments.span(options), moments.now(options))
        return _with_origin(report, options.opened)
    return of_canyon(history)


def compared_with(options: Options, history: HistoryReader, selection: Selection) -> Report:
    from isotop._insight.report import of_span

    earlier, span, now = against.before(options, history)
    return _with_origin(of_span(selection.source(earlier), span, now), options.opened_before)


def with_remarks(report: Report, opened: Opened | None) -> Report:
    """For what is read without stderr, where they have been said."""
    return report._replace(notes=(*opened.remarks_to_share(), *report.notes)) if opened else report


def _with_origin(report: Report, opened: Opened | None) -> Report:
    if not opened:
        return report
    command, notes = opened.origin.command, (*opened.origin.zero_notes(), *report.notes)
    return report._replace(command=command._asdict() if command else None, notes=notes)


def _report(options: Options, history: HistoryReader, selection: Selection) -> None:
    import shutil

    from isotop._commands import report_forms
    from isotop._insight.comparison import compare
    from isotop._insight.report import unknown_disk_notes, unknown_strain_notes
    from isotop._insight.series import series

    is_local = not options.opened or options.command or options.pid
    selection = selection._replace(is_local=bool(is_local))
    history = selection.source(history)
    report = asked_for(options, history)
    if selection.sort == "disk":
        report = report._replace(notes=(*report.notes, *unknown_disk_notes(report.totals.plots)))
    elif selection.sort in ("wait", "swap"):
        unknown = unknown_strain_notes(report.totals.plots, selection.sort)
        report = report._replace(notes=(*report.notes, *unknown))
    periods = None
    if options.every:
        if not (options.json or options.csv or options.top):
            selection = selection._replace(top=report_forms.TABLE_PLOTS_A_PERIOD)
        every = times.length("--every", options.every)
        periods, notes = series(history, moments.span(options), every, selection)
        report = report._replace(notes=tuple(dict.fromkeys((*report.notes, *notes))))
    compared = None
    if options.against:
        before = compared_with(options, history, selection)
        compared = compare(report, before, selection, by_any=options.sort is None)
        report = report._replace(notes=(*report.notes, *(f"before: {it}" for it in before.notes)))
    if options.json or options.csv:
        for note in report.notes:
            progress.say(note)
        form = report_forms.as_json if options.json else report_forms.as_csv
        print(form(with_remarks(report, options.opened), selection, periods, compared))
    else:
        on_terminal = sys.stdout and sys.stdout.isatty()
        width = shutil.get_terminal_size().columns if on_terminal else math.inf
        print(report_forms.as_table(report, selection, periods, width, compared))
