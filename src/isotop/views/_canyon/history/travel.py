"""The canyon's past, as it is shown: dated strata, kept lands and charts."""

import bisect
import math
import operator
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from isotop._base import times
from isotop._base.errors import Failure, Unreadable
from isotop._geology.canyon.tectonics import TAU_SECONDS
from isotop._geology.canyon.terrain import Terrain
from isotop._insight.history import HistoryReader, Outline, PlotPeriod
from isotop._insight.selection import LabelledTotal, labelled
from isotop._insight.stalls import Stall, stall_at
from isotop._names.naming import PLAIN, Naming
from isotop._numeric.arrays import Array
from isotop._panels.timeline import Timelines
from isotop._record.gaps import CLOCK_CHANGE
from isotop._record.usage import Usage
from isotop._scene import Card, Chart, Timeline
from isotop.model import Plot
from isotop.views._canyon import dust
from isotop.views._canyon.fit import Fit
from isotop.views._canyon.history import cards
from isotop.views._canyon.history.captions import Captions
from isotop.views._canyon.history.keyframes import KeptLand, unpack
from isotop.views._canyon.history.past_land import PastLand, past_land
from isotop.views._canyon.history.playback import Frame, Playback
from isotop.views._canyon.history.strata import Column
from isotop.views._canyon.look.rock import shown_height
from isotop.views._protocol import RunRead

#: What is drawn from the chronicle is read again after this much recording.
_REFRESH_SECONDS = 15.0
_CHART_REFRESH_SECONDS = 5
_REREAD_SECONDS = 120
_CHARTED_SECONDS = 3 * 86400
_CHARTED_AFTER_SECONDS = 1800
_USUAL_TOP = 62.0
_REPLAYED_SECONDS = 86400
#: The time of a land that never was.
_ESTIMATED = -math.inf

Result = TypeVar("Result")


class CanyonHistory:
    """If history cannot be read, a scene or chart goes without it and the legend says why.

    Everything else raises Unreadable.
    """

    def __init__(self, dated: bool = False, naming: Naming = PLAIN) -> None:
        #: Whether the strata tell history.
        self.dated = dated
        #: The land being shown, if it is not the present one.
        self.past: KeptLand | None = None
        #: The time of the present land, and the past time being shown, if one is.
        self.now: float | None = None
        self.viewed_time: float | None = None
        #: Keyframes of a new land as its estimate carved it, until they have been played.
        self.growth: list[bytes] = []
        self._playback: Playback | None = None
        self._played: Frame | None = None
        self._naming = naming
        self._read_at = math.nan
        self._outline: Outline | None = None
        self._column: Column | None = None
        self._unreadable = ""
        self._grain = 60
        self._top: tuple[float, float] = (math.nan, _USUAL_TOP)
        self._stall: tuple[float, Stall | None] = (math.nan, None)
        self._past_land: tuple[tuple[float, float], PastLand] | None = None
        # An open card is asked for again and again, and may take a pass over every period.
        self._charts: dict[tuple[Plot, float], tuple[Chart, ...]] = {}
        self._busiest: dict[tuple[float, float], list[LabelledTotal]] = {}
        self.consult(HistoryReader())

    def consult(self, source: HistoryReader, run: RunRead = operator.call) -> None:
        self.source, self._run = source, run
        #: The plot that was last charted, up to when, and its periods.
        self._course: tuple[Plot | None, float, list[PlotPeriod]] = (None, 0.0, [])
        self._timelines = Timelines(source, self._naming)
        self._captions = Captions(self._naming, self._recorded_plots)
        self._forget()

    def keep_up(self, usage: Usage) -> None:
        self.now = usage.end.wall
        if usage.gaps or not abs(usage.end.wall - self._read_at) < _REFRESH_SECONDS:
            self._read_at = usage.end.wall
            self._forget()

    @property
    def is_playing(self) -> bool:
        return self._playback is not None

    def play(self, since: float | None) -> None:
        """Any growth, and then the lands kept since a Unix time. `play_on` shows them."""
        self._forget()
        outline = None if since is None else self._if_readable(self.outline)
        walls = [wall for wall in outline.keyframes if wall <= (self.now or 0)] if outline else []
        first = max(bisect.bisect_right(walls, since or 0) - 1, 0)  # the land as it was left
        frames: list[Frame] = [*self.growth, *walls[first:]]
        self.growth, self._played = [], None
        self._playback = Playback(frames) if len(frames) > 1 else None

    def play_on(self, clock: float) -> None:
        if self._playback is None or (frame := self._playback.at(clock)) is self._played:
            return
        self._played = frame
        if isinstance(frame, bytes):
            self.past, self.viewed_time = unpack(_ESTIMATED, frame), None
        elif frame is None or self._if_readable(lambda: self._show(frame)) is None:
            self.act("skip")

    def act(self, action: str) -> str | None:
        if self._playback and action in ("skip", "now"):
            self._playback = self.past = self.viewed_time = None
        if action == "replay":
            self.play(-math.inf if self.source.span else (self.now or 0) - _REPLAYED_SECONDS)
            return None if self._playback else self._unreadable or "too little history is kept yet"
        if action == "strata":
            self.dated = not self.dated
            if not self.dated:
                return "strata decorative"
            return "strata = history: click a band" if self._shown_column() else self._unreadable
        if action == "now" and (self.past or self.viewed_time):
            self.past = self.viewed_time = None
            return "back to the end of the span" if self.source.span else "back to the present"
        if action in ("earlier", "later"):
            return self._step(back=action == "earlier")
        return None

    def outline(self) -> Outline:
        if self._outline is None:
            self._outline = self._read(self.source.outline)
            self._grain = self._outline.grain
        return self._outline

    def travel(self, wall: float) -> None:
        """Show the last land kept at or before a time."""
        self.act("skip")
        self._forget()
        outline, now = self.outline(), self.now
        if now is None or not outline.keyframes:
            raise Failure(self.source.why_no_land())
        # The land does not change during a gap, so the keyframe at its end shows any time in it.
        unseen = (gap for gap in outline.gaps if gap.reason != CLOCK_CHANGE)
        ends = [gap.end for gap in unseen if gap.start < wall < gap.end]
        asked, wall = wall, max([wall, *ends])
        # Lands are kept from later than now only if the clock was set back.
        if wall >= now and not any(now < kept <= wall for kept in outline.keyframes):
            self.past = self.viewed_time = None
            return
        slack = (1 + 4 * bool(ends)) * outline.grain / 60
        index = bisect.bisect_right(outline.keyframes, wall + slack)
        if not index:
            raise Failure(
                f"no land is kept from {times.dated(wall)}; the earliest is from "
                f"{times.dated(outline.keyframes[0])}"
            )
        if not self._show(outline.keyframes[index - 1]):
            raise Failure(f"{self.source.trouble or 'that land cannot be read'}; try another time")
        self.viewed_time = asked

    def strata(self) -> Array | None:
        column = self._shown_column()
        return column.table if column else None

    def scale(self) -> tuple[tuple[float, str], ...]:
        column = self._shown_column()
        return column.scale() if column else ()

    def timeline(self) -> Timeline | None:
        now, viewed = self.now, self.viewed_time
        if self.past is None or now is None or self.past.wall == _ESTIMATED:
            return None
        return self._if_readable(lambda: self._read(lambda: self._timelines.at(now, viewed)))

    def stall(self) -> Stall | None:
        """The worst at the past time being shown, if the machine was strained then."""
        if (wall := self.viewed_time) is None or self.past is None:
            return None
        if wall != self._stall[0]:
            self._stall = (
                wall,
                self._if_readable(lambda: self._read(lambda: stall_at(self.source, wall))),
            )
        return self._stall[1]

    def legend(self) -> tuple[str, ...]:
        phrases = ["strata = history" if self._shown_column() else "strata decorative"]
        if self.past and self.past.wall == _ESTIMATED:
            phrases.append("growing from an estimate of a usual day")
        elif self.past:
            phrases.append(f"the land as it was on {times.brief(self.past.wall, self._grain)}")
        phrases += dust.legend(self.stall())
        if self._playback:
            phrases.append("any key skips")
        if trouble := self._unreadable or self.source.trouble:
            phrases.append(trouble)
        return tuple(phrases)

    def describe_band(self, z_with_dip: float, brief: bool) -> Card | None:
        bed = self._rock().bed_at(z_with_dip) if self.dated else None
        if bed is None:
            return None
        if bed.gap:
            return cards.gap_card(bed.gap)
        colour = self._rock().colour_of(bed)
        if brief:
            return Card(cards.bed_title(bed), colour=colour)
        span = (bed.start, bed.end)
        if span not in self._busiest:
            plots = self._read(lambda: self.source.excerpt(*span).plots)
            shown = (total for total in plots if self.source.matches(total.plot))
            self._busiest = {span: labelled(shown, self._naming)}
        return cards.bed_card(bed, colour, self._busiest[span], self.source.hues)

    def charts(self, plot: Plot, held: int = 0) -> tuple[Chart, ...]:
        """`held` is the plot's memory, which counts if the present is on show."""
        now = self.now
        if now is None:
            return ()
        viewed = self.viewed_time
        # In the past they reach a little beyond the time shown, so that its end is seen too.
        end = (
            now if viewed is None or self.source.span else min(viewed + _CHARTED_AFTER_SECONDS, now)
        )
        held *= viewed is None and not self.source.span
        key = (plot, end // _CHART_REFRESH_SECONDS)

        def read() -> tuple[Chart, ...]:
            since, course = end - _CHARTED_SECONDS, []
            charted, until, known = self._course
            if charted == plot and 0 <= end - until <= _REREAD_SECONDS:  # only its end has changed
                course = [each for each in known if since < each.end <= until - _REREAD_SECONDS]
                since = until - _REREAD_SECONDS
            course += self.source.course(plot, since, end)
            self._course = plot, end, course
            return cards.plot_charts(course, end, self.source.grain(), held)

        shown = self._charts.get(key)
        if shown is None or (shown and held > shown[1].series[0].y.max()):
            if (charts := self._if_readable(lambda: self._read(read))) is None:
                return ()
            self._charts = {key: charts}
        return self._charts[key]

    def past_with_plots(self, today: Terrain, fit: Fit | None) -> PastLand | None:
        """The land being shown and its plots, unless that is the present."""
        past, wall = self.past, self.viewed_time
        if past is None or wall is None:
            return None
        if self._past_land is None or self._past_land[0] != (past.wall, wall):
            used = self._read(lambda: self.source.past_usage(wall, TAU_SECONDS))
            self._past_land = (past.wall, wall), past_land(used, past.landscape, today, fit)
        return self._past_land[1]

    def _read(self, read: Callable[[], Result]) -> Result:
        """Every read goes through here, so that a viewer can go on sampling during it."""
        result: Result = self._run(read)
        return result

    def _if_readable(self, make: Callable[[], Result]) -> Result | None:
        """After a failure, nothing is tried until the next refresh."""
        try:
            return None if self._unreadable else make()
        except Unreadable as error:
            self._unreadable = str(error)
            return None

    def _forget(self) -> None:
        self._outline = self._column = None
        self._unreadable = ""

    def _shown_column(self) -> Column | None:
        return self._if_readable(self._rock) if self.dated else None

    def _rock(self) -> Column:
        if self._column is None:
            outline = self.outline()
            self._column = Column(outline.headers, outline.gaps, self._exposed_top())
        return self._column

    def _exposed_top(self) -> float:
        """How high the land reaches, so that the newest beds are not lost in the sky."""
        newest = self.outline().keyframes[-1:]
        if newest and newest[0] != self._top[0] and (past := self._land(newest[0])):
            summit = shown_height(np.quantile(past.landscape.height, [[0.995]]).astype(np.float32))
            self._top = (past.wall, float(np.clip(summit.item() - 1.5, 20, _USUAL_TOP)))
        return self._top[1]

    def _step(self, back: bool) -> str | None:
        self._forget()
        walls = self.outline().keyframes
        shown = self.past.wall if self.past else self.now or math.inf
        if back:
            if not any(self._show(wall) for wall in reversed(walls) if wall < shown):
                return "this is the earliest land kept" if self.past else "no history is kept yet"
        elif self.past is None:
            return "this is the end of the span" if self.source.span else "this is the present"
        elif not any(self._show(wall) for wall in walls if wall > shown):
            return self.act("now")
        return None

    def _show(self, wall: float) -> bool:
        past = self._land(wall)
        if past:
            self.past, self.viewed_time = past, wall
        return past is not None

    def _land(self, wall: float) -> KeptLand | None:
        packed = self._read(lambda: self.source.land(wall))
        if packed is None:
            return None
        try:
            past = unpack(wall, packed)
            return past._replace(labels=self._captions.shown(past.labels))
        except ValueError:
            return None

    def _recorded_plots(self) -> list[Plot]:
        excerpt = self._read(lambda: self.source.excerpt(-math.inf, math.inf))
        return [total.plot for total in excerpt.plots]
