"""--digest: prints what was unusual in a span, as sentences or JSON."""

import json

from isotop._base import progress, times
from isotop._base.text import duration
from isotop._commands import moments
from isotop._commands.options import Options
from isotop._insight.digest.summary import Digest, digest
from isotop._insight.history import HistoryReader
from isotop._insight.records import finding_of
from isotop._insight.selection import Selection

_SENTENCES = 10


def tell(options: Options, history: HistoryReader, selection: Selection) -> None:
    if options.follow:
        from isotop._commands.follow import follow

        follow(options, history, selection)
        return
    told = digest(history, moments.span(options), moments.now(options), selection)
    if not options.json:
        print(*_lines(told, selection, history.grain()), sep="\n")
        return
    for note in told.notes:
        progress.say(note)
    found = (finding_of(each, selection.naming) for each in told.findings[: selection.top])
    print(json.dumps([each._asdict() for each in found], indent=2))


def _lines(told: Digest, selection: Selection, grain: int) -> list[str]:
    since, until = (times.dated(wall // grain * grain, grain) for wall in told.span)
    lines = [f"{since} to {until}: {duration(told.seconds)} recorded"]
    lines += [f"Note: {note}." for note in told.notes]
    shown = told.findings[: selection.top or _SENTENCES]
    if shown:
        lines += ["", *(finding.text for finding in shown)]
    elif told.seconds and selection.match:
        lines += ["", f"Nothing unusual happened to what matches {selection.quoted()}."]
    elif told.seconds:
        lines += ["", "All was quiet: nothing unusual happened."]
    if rest := len(told.findings) - len(shown):
        lines.append(f"And {rest:,} more; --top {len(told.findings)} lists them all.")
    return lines
