"""What a page tells of a history: the report's and the digest's own figures."""

import bisect
import math
from typing import NamedTuple

from isotop._base.times import Span
from isotop._display.export.timelapse import evenly_spaced
from isotop._insight.comparison import Comparison
from isotop._insight.digest.finding import ENDED, GROWTH, PlotFinding
from isotop._insight.digest.summary import Digest, digest
from isotop._insight.report import Report
from isotop._insight.selection import Selection
from isotop._panels.leads import lead_of
from isotop._panels.timeline import Timelines
from isotop._record.events import OOM
from isotop._scene import Lead, Timeline
from isotop.views._protocol import SavedView

MOST_FINDINGS = 10
_EVEN_LANDS, _LANDS_OF_FINDINGS = 10, 2


class Story(NamedTuple):
    report: Report
    selection: Selection
    digest: Digest
    #: For the first of the digest's findings. Each has the time of a land that the page holds.
    leads: list[Lead]
    #: The times of the earlier lands to hold, in order.
    walls: list[float]
    #: None if no history is kept.
    timeline: Timeline | None
    #: What the timeline's 0 and 1 are.
    axis: Span
    #: What is wrong with the histories' files. That names paths, which a page must not.
    troubles: tuple[str, ...]
    #: In a comparison: the other land, and what has changed since.
    before: SavedView | None = None
    compared: Comparison | None = None

    def against(self, before: SavedView, compared: Comparison) -> "Story":
        """The slider runs from one land to the other, and not through time."""
        troubles = (*self.troubles, before.consulted.trouble)
        story = self._replace(walls=[], timeline=None, troubles=troubles)
        return story._replace(before=before, compared=compared)


def story_of(
    view: SavedView,
    report: Report,
    span: Span,
    now: float,
    selection: Selection,
) -> Story:
    """It ends with the land that the view shows."""
    history = view.consulted
    told, outline = digest(history, history.span or span, now, selection), history.outline()
    leads = [lead_of(finding, outline.grain) for finding in told.findings[:MOST_FINDINGS]]
    extent, end = history.extent(), shown_time(view)
    if extent is None or end is None or max(span.since, extent.since) >= end:
        return Story(report, selection, told, leads, [], None, Span(), (history.trouble,))
    kept = [wall for wall in outline.keyframes if wall < end - outline.grain / 60]
    kept = kept[max(bisect.bisect_right(kept, span.since) - 1, 0) :]
    walls = set(evenly_spaced([*kept, end], outline.gaps, _EVEN_LANDS))
    found = [*zip(told.findings, leads, strict=False)]
    walls.update(_land_of(*each, [*kept, end]) for each in found[:_LANDS_OF_FINDINGS])
    leads = [lead._replace(wall=_land_of(each, lead, sorted(walls))) for each, lead in found]
    timelines = Timelines(history, selection.naming)
    shown = Span(max(span.since, extent.since), max(end, min(span.until, extent.until)))
    timeline, axis = timelines.at(now, None, shown), timelines.covered(shown)
    earlier = sorted(walls - {end})
    return Story(report, selection, told, leads, earlier, timeline, axis, (history.trouble,))


def _land_of(finding: PlotFinding, lead: Lead, walls: list[float]) -> float:
    """A mesa is best seen before its memory is given back, and a gorge after it is cut."""
    if finding.kind in (GROWTH, ENDED, OOM):
        return walls[max(bisect.bisect_right(walls, lead.wall) - 1, 0)]
    return walls[min(bisect.bisect_left(walls, lead.wall), len(walls) - 1)]


def shown_time(view: SavedView) -> float | None:
    """The time of the land on show, which may be a little before the one asked for."""
    if view.viewed_time is not None:
        return view.travel(view.viewed_time)
    return view.cursor.wall if view.cursor and math.isfinite(view.cursor.wall) else None
