"""--report. Alone it loads no numba, and with a span no numpy either."""

from collections.abc import Callable

from isotop import sources
from isotop._base import progress
from isotop._base.errors import Failure
from isotop._commands import moments, report_forms
from isotop._commands.options import Options
from isotop._insight.history import History
from isotop._insight.report import Report, of_span
from isotop._record.chronicle.store import Chronicle
from isotop._record.location import Files, this_machine
from isotop._record.usage import Totals


def run(options: Options) -> None:
    moments.check(options)
    if options.procfs:
        sources.live(options.procfs).close()
    files = this_machine()
    chronicle = Chronicle(files)
    tell(options, History(chronicle), lambda: ledger(files, chronicle))


def tell(options: Options, history: History, whole: Callable[[], Totals]) -> None:
    if options.has_span:
        report = of_span(history, moments.span(options), moments.now(options))
    else:
        totals = whole()
        advice = "nothing is recorded yet; run isotop or `isotop --record`, or add --duration 10"
        notes = (history.trouble, "" if totals.as_of else advice)
        report = Report(totals, notes=tuple(filter(None, notes)))
    if options.json or options.csv:
        for note in report.notes:
            progress.say(note)
        print(
            (report_forms.as_json if options.json else report_forms.as_csv)(report, options.naming)
        )
    else:
        print(report_forms.as_table(report, options.naming))


def ledger(files: Files, chronicle: Chronicle) -> Totals:
    """The saved land's, with all that has been recorded since."""
    from isotop._insight.arrears import arrears
    from isotop._storage.save_file import SaveFile
    from isotop.views._canyon.plots import PlotBook
    from isotop.views._canyon.state import Tally, read_facts, totals_after

    file = SaveFile(files.land)
    state = file.restore(lambda state: read_facts(state.facts))
    if file.refusal:
        raise Failure(file.refusal)
    if file.damage:
        progress.say(f"the saved canyon {file.damage}, so the record stands in for it")
    model_ms, tally, book = read_facts(state.facts) if state else (0, Tally(), PlotBook())
    strides = chronicle.read(lambda look: arrears(look, tally.last, in_one=True)).strides
    return totals_after(model_ms, tally, book, strides)
