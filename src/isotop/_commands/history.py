"""--report, --at and --timelapse. Reporting from a saved state loads neither numba nor Pillow."""

import argparse
import bisect
import time
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

from isotop._base import progress, times
from isotop._base.errors import Failure, UsageError
from isotop._record.usage import State, Totals

if TYPE_CHECKING:
    from isotop._scene import Scene
    from isotop.render._frame import Renderer
    from isotop.views._canyon.history.travel import CanyonHistory
    from isotop.views._protocol import SavedView, View

_NOTHING_YET = Totals(0.0, 0, 0, 0, 0, 0.0, (), ())


class _Historic(Protocol):
    history: "CanyonHistory"


def check_times(args: argparse.Namespace) -> None:
    if args.at is not None:
        times.moment("--at", args.at, _now(args))
        if args.until is not None and not (args.output or args.heightmap):
            raise UsageError("without a picture, --at and --until both end the span; drop one")
    if _has_span(args):
        _span(args)
    if args.timelapse:
        from isotop._display.export.animation import check_format

        check_format(args.timelapse)


def report(
    args: argparse.Namespace, view: "SavedView | None", file: Path | None, state: State | None
) -> None:
    from isotop._insight import report as _report
    from isotop._record.chronicle.store import Chronicle
    from isotop.views._canyon.state import totals_of

    totals = view.totals() if view else totals_of(state) if state else _NOTHING_YET
    if _has_span(args):
        chronicle = history_of(view).chronicle if view else Chronicle(file)
        if state and not view:
            try:
                chronicle.load(state)
            except ValueError as error:
                progress.say(f"the saved canyon's newest minutes are left out: {error}")
        result = _report.of_span(chronicle, _span(args), _now(args), totals.unreadable)
    elif totals.as_of:
        result = _report.Report(totals)
    else:
        advice = "nothing is recorded yet; run isotop or `isotop --record`, or add --duration 10"
        result = _report.Report(totals, notes=(advice,))
    if args.json or args.csv:
        for note in result.notes:
            progress.say(note)
    form = _report.as_json if args.json else _report.as_csv if args.csv else _report.as_table
    print(form(result))


def travel(args: argparse.Namespace, view: "View") -> None:
    if args.headless and not (args.output or args.heightmap):
        return
    history, now = history_of(view), _now(args)
    wall = times.moment("--at", args.at, now)
    if wall > max([now, *history.outline().keyframes]) + 60:
        raise UsageError(f"--at {times.dated(wall)} is in the future; it is {times.dated(now)}")
    history.travel(wall)
    shown = history.past.wall if history.past else history.now or wall
    if abs(wall - shown) > 60:
        progress.say(f"showing the nearest land that is kept, from {times.dated(shown)}")


def timelapse(args: argparse.Namespace, view: "View", renderer: "Renderer") -> None:
    from isotop._display.export import timelapse as _timelapse
    from isotop.views._canyon.history.cards import timeline

    history = history_of(view)
    outline = history.outline()
    walls = _timelapse.evenly_spaced(_lands_within(_span(args), history), outline.gaps)
    filmed = outline._replace(keyframes=walls)

    def scene_at(wall: float, detail: int) -> "Scene":
        history.travel(wall)
        return view.scene(detail)

    film = _timelapse.Film(
        walls, outline.gaps, scene_at, lambda wall: timeline(filmed, wall, walls[-1])
    )
    size, fps = (args.width, args.height), args.fps or _timelapse.DEFAULT_FPS
    _timelapse.export(film, renderer, args.timelapse, size, fps, not args.no_legend)
    history.act("now")


def _lands_within(span: times.Span, history: "CanyonHistory") -> list[float]:
    """Their times, from the land as it stood when the span began."""
    now, kept = history.now, history.outline().keyframes
    if now is None or not kept:
        raise Failure(history.why_no_land())
    kept = sorted({*kept, now})
    first = max(bisect.bisect_right(kept, span.since) - 1, 0)
    walls = kept[first : bisect.bisect_right(kept, span.until)]
    if len(walls) < 2:
        raise Failure(
            "a time-lapse needs two kept lands, and this span has fewer; those kept run from "
            f"{times.dated(kept[0])} to {times.dated(kept[-1])}, so widen it or record longer"
        )
    return walls


def history_of(view: object) -> "CanyonHistory":
    return cast(_Historic, view).history


def _has_span(args: argparse.Namespace) -> bool:
    return any(text is not None for text in (args.since, args.until, args.at))


def _span(args: argparse.Namespace) -> times.Span:
    """With no --until, a report or time-lapse ends where the picture is taken."""
    if args.until is None and args.at is not None:
        return times.span(args.since, args.at, _now(args), "--at")
    return times.span(args.since, args.until, _now(args))


def _now(args: argparse.Namespace) -> float:
    if not args.demo:
        return time.time()
    from isotop._base.units import DEMO_RATE
    from isotop.sources import DemoSource

    demo = DemoSource(processes=1, rate=args.canyon_rate or DEMO_RATE, time=args.time)
    return demo.sample((args.duration or 0.0) if args.headless else 0.0).wall
