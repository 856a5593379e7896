"""The digest, with a time and a place to go to for each finding."""

from isotop._base import times
from isotop._insight.digest.finding import ENDED, GROWTH, NEW, PlotFinding
from isotop._insight.digest.gather import findings
from isotop._insight.digest.summary import worth_telling
from isotop._insight.history import HistoryReader
from isotop._insight.report import caveats
from isotop._names.naming import Naming
from isotop._record.events import OOM
from isotop._scene import Lead, Place

SHORTEST_ABSENCE_SECONDS = 600.0
_DAY = 86_400
_LONGEST_DIGEST_SECONDS = 31 * _DAY


def leads(
    history: HistoryReader, naming: Naming, now: float, away_since: float | None, only_since: bool
) -> tuple[str, list[Lead]]:
    """A title and the findings: of the last day, or of an absence if longer or `only_since`."""
    since, title = now - _DAY, "What happened in the last 24 hours"
    if away_since is not None and (extent := history.extent()) and away_since < extent.since:
        # Nobody was away from what had not begun.
        away_since = extent.since if now - extent.since >= SHORTEST_ABSENCE_SECONDS else None
    if only_since and away_since is None:
        return title, []
    if away_since is not None and (only_since or away_since < since):
        since = max(away_since, now - _LONGEST_DIGEST_SECONDS)
        title = f"While you were away, since {times.brief(since)}"
    span = history.span or times.Span(since, now)
    title = "What happened in this span" if history.span else title
    found, grain = findings(history, span, naming), history.grain()
    found = [each for each in found if each.plot is None or each.concerns(history.matches)]
    found = worth_telling(history, found)
    notes = history.read(lambda txn: caveats(txn, span))
    return "; ".join([title, *notes]), [lead_of(finding, grain) for finding in found]


def lead_of(finding: PlotFinding, grain: int) -> Lead:
    """Its time is the middle of the finding, but the end of a growth, exit, kill or start."""
    wall = (finding.start + finding.end) / 2
    if finding.kind in (GROWTH, ENDED, OOM):
        wall = finding.end - grain / 2
    elif finding.kind == NEW:
        wall = finding.end + grain / 2
    place = finding.plot and Place(finding.label, *finding.plot.cell)
    return Lead(finding.text, wall, place)
