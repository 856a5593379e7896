"""--at, --timelapse and --turntable."""

import bisect

from isotop._base import progress, times
from isotop._base.errors import Failure, UsageError
from isotop._commands import moments
from isotop._commands.options import Options
from isotop._display.aim import aim_of
from isotop._panels.timeline import Timelines
from isotop._scene import Scene, Timeline
from isotop._session import Session
from isotop.render._frame import Renderer


def go(options: Options, session: Session) -> None:
    view, now = session.saved_view, moments.now(options)
    assert view, "the arguments allow --at only with a saved view"
    wall, outline = times.moment("--at", options.at or "now", now), view.consulted.outline()
    if wall > max([now, *outline.keyframes]) + outline.grain:
        raise UsageError(f"--at {times.dated(wall)} is in the future; it is {times.dated(now)}")
    shown = view.travel(wall)
    if abs(wall - shown) > outline.grain:
        progress.say(f"showing the nearest land that is kept, from {times.dated(shown)}")


def timelapse(options: Options, session: Session, renderer: Renderer) -> None:
    from isotop._display.export.timelapse import DEFAULT_FPS, KeptLands, evenly_spaced, export

    view = session.saved_view
    assert view, "the arguments allow --timelapse only with a saved view"
    assert options.timelapse
    outline = view.consulted.outline()
    if view.cursor is None or not outline.keyframes:
        raise Failure(session.history.why_no_land())
    kept = sorted({*outline.keyframes, view.cursor.wall})
    # A fitted land's last period may reach past --until.
    span = moments.span(options.replace(until=None) if options.fit else options)
    walls = evenly_spaced(_within(span, kept), outline.gaps)
    now, timelines = view.cursor.wall, Timelines(view.consulted, view.naming)

    def scene_at(wall: float, detail: int) -> Scene:
        view.travel(wall)
        return session.lit(view.scene(detail))

    def timeline_at(wall: float) -> Timeline:
        timeline = timelines.at(now, wall, times.Span(walls[0], walls[-1]))
        return timeline._replace(layers=()) if options.no_legend else timeline  # layers name plots

    lands = KeptLands(walls, outline.gaps, scene_at, timeline_at)
    size, fps = (options.width, options.height), options.fps or DEFAULT_FPS
    aim = aim_of(options, session.view)
    export(lands, renderer, options.timelapse, size, fps, not options.no_legend, aim)
    view.act("now")


def turntable(options: Options, session: Session, renderer: Renderer) -> None:
    from isotop._display.export.timelapse import DEFAULT_FPS
    from isotop._display.export.turntable import export

    assert options.timelapse
    if at := options.at if options.fit else options.until or options.at:
        go(options.replace(at=at), session)
    size, fps = (options.width, options.height), options.fps or DEFAULT_FPS
    aim = aim_of(options, session.view)
    export(session.scene, renderer, options.timelapse, size, fps, not options.no_legend, aim)
    session.view.act("now")


def _within(span: times.Span, kept: list[float]) -> list[float]:
    """The times of the kept lands in the span, starting with the last one before it."""
    first = max(bisect.bisect_right(kept, span.since) - 1, 0)
    walls = kept[first : bisect.bisect_right(kept, span.until)]
    if len(walls) < 2:
        raise Failure(
            "a time-lapse needs two kept lands, and this span has fewer; those kept run from "
            f"{times.dated(kept[0])} to {times.dated(kept[-1])}, so widen it or record longer"
        )
    return walls
