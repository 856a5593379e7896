"""The findings of a span, with notes on how far they can be trusted."""

import math
from typing import NamedTuple

from isotop._base.text import duration
from isotop._base.times import Span
from isotop._insight.digest.finding import BURST, DISK, STRAIN, PlotFinding
from isotop._insight.digest.gather import findings_in
from isotop._insight.digest.usage_table import AFTER, BEFORE, DAY_SECONDS
from isotop._insight.history import HistoryReader
from isotop._insight.report import caveats, why_empty
from isotop._insight.selection import Selection
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.events import OOM
from isotop.model import Plot

#: Until history is this long, nothing has had a day before it to be compared with.
_FIRST_DAY_SECONDS = DAY_SECONDS + 3600
_TOLD_ON_A_FIRST_DAY = 5


class Digest(NamedTuple):
    span: Span
    #: How much of the span was recorded.
    seconds: float
    #: All that match, whatever the selection's `top`. Without one, a first day has only a few.
    findings: list[PlotFinding]
    notes: list[str]


def span_used(span: Span, now: float) -> Span:
    """All the history that a digest of the span depends on, which it reads in whole hours."""
    since, until = _bounded(span, now)
    return Span(since - BEFORE - 3600, until + AFTER + 3600)


def _bounded(span: Span, now: float) -> Span:
    until = span.until if math.isfinite(span.until) else max(now, span.since)
    return Span(span.since if math.isfinite(span.since) else max(until - DAY_SECONDS, 0.0), until)


def digest(history: HistoryReader, span: Span, now: float, selection: Selection) -> Digest:
    """With no start, the span is the 24 hours before its end, or as much as a short one holds."""
    has_start, span = math.isfinite(span.since), _bounded(span, now)
    if not has_start and history.grain() == 1 and (extent := history.extent()):
        span = span._replace(since=min(max(extent.since, span.since), span.until))

    def answer(txn: ReadTransaction) -> tuple[list[PlotFinding], float, float, list[str]]:
        found = findings_in(txn, span, selection.naming)
        return found, _recorded(txn, span), _recorded(txn, Span()), caveats(txn, span)

    (found, seconds, in_all, notes), matches = history.read(answer), selection.matcher()
    found = [each for each in found if each.concerns(matches) or not selection.match]
    notes += filter(None, [history.trouble])
    if not seconds:
        notes.append(why_empty(history, span, now))
    elif found and in_all < 2 * DAY_SECONDS:
        few = found if selection.top else worth_telling(history, found)
        note = f"with only {duration(in_all)} of history, daily habits cannot yet be told from news"
        left_out = f"; --top {len(found)} adds {len(found) - len(few):,} weaker"
        notes.append(note + left_out * (len(few) < len(found)))
        found = few
    return Digest(span, seconds, found, notes)


def worth_telling(history: HistoryReader, found: list[PlotFinding]) -> list[PlotFinding]:
    """A first day has no habits to go by, so it tells only kills, strain and a few more."""
    extent = history.extent()
    if not extent or extent.until - extent.since > _FIRST_DAY_SECONDS:
        return found
    ranked = [each for each in found if each.kind not in (OOM, STRAIN)]
    if len(ranked) <= _TOLD_ON_A_FIRST_DAY:
        return found
    causes = {each.plot for each in found if each.kind == STRAIN}
    strongest: dict[Plot | None, PlotFinding] = {}
    for each in ranked:
        if not (each.plot in causes and each.kind in (BURST, DISK)):
            strongest.setdefault(each.plot, each)
    weaker = set(ranked).difference(list(strongest.values())[:_TOLD_ON_A_FIRST_DAY])
    return [each for each in found if each not in weaker]


def _recorded(txn: ReadTransaction, span: Span) -> float:
    """Seconds. A period that reaches beyond the span counts in proportion."""
    return sum(
        each.seconds * (min(each.end, span.until) - max(each.start, span.since)) / length
        for each in txn.cover(span.overlaps, span.lacks_part_of)
        if (length := each.end - each.start)
    )
