"""The findings that have arisen since the last reading of a record that is being written."""

import math
from collections import Counter

from isotop._base.times import Span
from isotop._insight.digest.finding import ENDED, GROWTH, NEW, STRAIN, PlotFinding
from isotop._insight.digest.gather import findings_in
from isotop._insight.history import HistoryReader
from isotop._names.naming import Naming
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.events import OOM, Event

#: A rule may know of an episode only this long after it has ended.
_LATE_SECONDS = 900.0
#: Two episodes of one kind and plot that come this near are one.
_NEAR_SECONDS = 120.0


class News:
    """It tells of what ends after `since`, each thing once."""

    def __init__(self, naming: Naming, since: float) -> None:
        self._naming, self._since = naming, since
        self._told: list[PlotFinding] = []
        self._kills = Counter[Event]()

    def read(self, history: HistoryReader, only_kills: bool) -> list[PlotFinding]:
        """What has not been told yet, oldest first. Raises Unreadable."""

        def answer(txn: ReadTransaction) -> tuple[list[Event], list[PlotFinding], float]:
            kills = (it._replace(serial=0) for it in txn.events if it.kind == OOM)
            untold = list((Counter(kills) - self._kills).elements())
            span = Span(self._since, math.inf)
            found = findings_in(txn, span, self._naming, untold, only_kills)
            return untold, found, txn.head.last.wall if txn.head else 0.0

        kills, found, now = history.read(answer)
        self._kills.update(kills)
        fresh = []
        for finding in found:
            earlier = [it for it in self._told if _is_part_of(finding, it)]
            if finding.kind == OOM or not earlier:
                fresh.append(finding)
            # One that goes on is remembered as it now stands.
            self._told = [it for it in self._told if it not in earlier or it.kind != finding.kind]
            self._told.append(finding)
        if not only_kills:
            self._since = max(self._since, now - _LATE_SECONDS)
            self._told = [it for it in self._told if it.end > self._since - 86_400]
        return sorted(fresh, key=lambda finding: finding.end)


def _is_part_of(finding: PlotFinding, told: PlotFinding) -> bool:
    near = told.start - _NEAR_SECONDS <= finding.end and finding.start <= told.end + _NEAR_SECONDS
    is_life = finding.kind in (NEW, ENDED) and told.kind in (OOM, GROWTH)
    # Whom a strain is blamed on may change while it lasts.
    is_strain = finding.kind == told.kind == STRAIN
    is_same = finding.resource == told.resource if is_strain else finding.plot == told.plot
    return near and is_same and (finding.kind == told.kind or is_life)
