"""Two reports side by side, with what changed most first."""

from collections.abc import Callable
from typing import NamedTuple

from isotop._insight.report import Report
from isotop._insight.selection import SIZES, LabelledTotal, Selection
from isotop._record.usage import PlotTotal

#: A change counts as its share of the larger side's total, or of this, so that noise never leads.
_LEAST_TOTALS = {"cpu": 1e9, "memory": 256 << 20, "disk": 1 << 30}


class Change(NamedTuple):
    #: With amounts of 0 if it is gone.
    row: LabelledTotal
    #: None if it is new.
    before: PlotTotal | None
    gone: bool = False


class Comparison(NamedTuple):
    before: Report
    #: All that match, whatever the selection's `top`.
    changes: list[Change]


def compare(report: Report, before: Report, selection: Selection, by_any: bool) -> Comparison:
    """Ordered by the change in what the selection sorts by, or `by_any` of the amounts."""
    earlier = {row.total.plot: row for row in selection.rows(before.totals.plots)}
    changes = []
    for row in selection.rows(report.totals.plots):
        was = earlier.pop(row.total.plot, None)
        changes.append(Change(row, was.total if was else None))
    for label, total in earlier.values():
        nothing = PlotTotal._make((*total[:2], *(amount and 0 for amount in total[2:])))
        changes.append(Change(LabelledTotal(label, nothing), total, gone=True))
    floors = _LEAST_TOTALS if by_any else {selection.sort: 1}
    weighers = [_weigher(changes, SIZES[name], least) for name, least in floors.items()]
    changes.sort(key=lambda change: -max(weigh(change) for weigh in weighers))
    return Comparison(before, changes)


def _weigher(
    changes: list[Change], size_of: Callable[[PlotTotal], int], least: float
) -> Callable[[Change], float]:
    def sizes(change: Change) -> tuple[int, int]:
        """An amount that is unknown on either side is no change."""
        pair = size_of(change.row.total), size_of(change.before) if change.before else 0
        return pair if min(pair) >= 0 else (0, 0)

    whole = max([least, *map(sum, zip(*map(sizes, changes), strict=True))])
    return lambda change: (max(sizes(change)) - min(sizes(change))) / whole
