"""--fit and --no-fit: the canyon of one span, and a picture of two."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING

from isotop._base import progress, times
from isotop._base.errors import Failure, UsageError
from isotop._base.flags import Heading, flag, spelled
from isotop._base.text import cpu_time, duration, size
from isotop._commands import against, moments, report
from isotop._commands.playlist import SAVED_VIEW

if TYPE_CHECKING:
    from isotop._commands.options import Options
    from isotop._exchange.opened import Opened
    from isotop._insight.history import HistoryReader
    from isotop._insight.span_history import SpanHistory
    from isotop._scene import Card
    from isotop._session import Session
    from isotop.render._frame import Renderer
    from isotop.views._canyon.fitted import FittedCanyon
    from isotop.views._protocol import SavedView


def _check(options: Options) -> None:
    if options.asks and not options.shows:
        raise UsageError("--fit and --no-fit shape the land, and no report; add --output")


class Flags:
    HEADING = Heading.ASK
    fit: bool = flag(
        "carve only the span and what matches, stretched or squeezed to make a canyon "
        "(default for a run, and an opened history under 8 hours)",
        excludes="no_fit record status install_service uninstall_service canyon_reset check",
        canyon="first",
        check=_check,
    )
    no_fit: bool = flag(
        "carve a run or an opened history at its own pace",
        needs="open",
        unless=moments.may_fit,
        check=_check,
    )


def decided(options: Options) -> Options:
    """The options with `fit` as it is by default, once what they open has been read."""
    from isotop._insight.history import HistoryReader
    from isotop._insight.span_history import is_short

    opened = options.opened
    draws = options.view == SAVED_VIEW and (options.shows or not options.headless)
    if options.against and draws:
        options = options.replace(fit=True)
    elif opened and draws and not (options.fit or options.no_fit):
        history = HistoryReader(opened.recorder.chronicle)
        options = options.replace(fit=bool(opened.origin.command) or is_short(history))
        if options.fit and options.asks:
            try:
                span_history(options, history)
            except Failure:  # the report will say that nothing matched, and the picture shows all
                options = options.replace(fit=False)
    if not (options.fit or options.asks):
        has_span = options.timelapse or options.writes_page or moments.asks_a_server(options)
        spans = [] if has_span else ["since", "until"]
        for name in options.given("match", *spans):
            raise UsageError(f"{spelled(name)} does nothing here; add --fit")
    return options


def show(options: Options, session: Session, is_whole: bool = True) -> None:
    """Put the fitted canyon on show, if one is wanted."""
    if not is_whole and session.saved_view:
        span = span_history(options, session.history)
        session.show_fitted(session.saved_view.fitted(span, is_whole))
    elif options.fit:
        assert session.saved_view
        (canyon,) = carved(options, session.saved_view, [span_history(options, session.history)])
        session.show_fitted(canyon)


def save_pair(options: Options, session: Session, renderer: Renderer) -> None:
    """The picture of --against."""
    import dataclasses

    from isotop._display.aim import aim_of
    from isotop._display.export.pair import side_by_side
    from isotop._display.export.still import still_detail, write_picture

    assert session.saved_view
    assert options.output
    before, after = both_spans(options, session.history)
    other = options.opened_before
    origins = other.origin.phrases(options.naming) if other else session.origin, session.origin
    old, new = _figures(before, other or options.opened), _figures(after, options.opened)
    cards = _card("before", old, {}), _card("after", new, old)
    canyons = carved(options, session.saved_view, [before, after])
    aim, size = aim_of(options, canyons[1]), (options.width, options.height)
    detail = still_detail(aim.roughly, options.width // 2, options.height)
    left, right = (session.lit(canyon.scene(detail)) for canyon in canyons)
    own = tuple(phrase for phrase in left.legend[1:] if phrase not in right.legend)
    legends = origins[0] + left.legend[:1] + own, origins[1] + right.legend
    scenes = [
        dataclasses.replace(scene, legend=legend, insets=(card,))
        for scene, legend, card in zip((left, right), legends, cards, strict=True)
    ]
    write_picture(side_by_side(scenes, renderer, size, aim, not options.no_legend), options.output)


def both_spans(options: Options, history: HistoryReader) -> tuple[SpanHistory, SpanHistory]:
    """What --against compares: before, and after."""
    from isotop._insight.span_history import SpanHistory

    after = span_history(options, history)
    other, span, now = against.before(options, history)
    try:
        return SpanHistory(other, span, after.selection, now), after
    except Failure as failure:
        raise Failure(f"--against: {failure}") from None


def _figures(history: SpanHistory, opened: Opened | None) -> dict[str, tuple[float, str]]:
    """Each as a number and in words. A run's own figures hold only for all of it."""
    command = opened.origin.command if opened and history.is_whole else None
    seconds = command.wall_seconds if command else round(history.seconds, 3)
    figures = {
        "wall time" if command else "recorded": (seconds, duration(seconds, tenths=True)),
        "CPU time": (history.cpu_ns, cpu_time(history.cpu_ns)),
    }
    if command and command.peak_memory_bytes:
        figures["peak memory"] = command.peak_memory_bytes, size(command.peak_memory_bytes)
    return figures


def _card(
    title: str, figures: dict[str, tuple[float, str]], before: dict[str, tuple[float, str]]
) -> Card:
    from isotop._scene import Card

    rows = []
    for name, (amount, text) in figures.items():
        then, _ = before.get(name, (0, ""))
        rows.append((name, f"{text} ({amount / then - 1:+,.0%})" if then else text))
    return Card(title, tuple(rows))


def span_history(options: Options, history: HistoryReader) -> SpanHistory:
    from isotop._insight.span_history import SpanHistory

    now = moments.now(options)
    span = times.span(options.since, options.until, now)
    return SpanHistory(history, span, report.selection_of(options), now)


def carved(options: Options, like: SavedView, spans: Sequence[SpanHistory]) -> list[FittedCanyon]:
    """All at one scale."""
    from isotop.views._canyon.fit import fit_for
    from isotop.views._canyon.fitted import FittedCanyon

    fit, dated = fit_for(spans), options.canyon_strata == "history"
    plays = options.timelapse or (options.writes_page and not options.against)
    travels = bool(not options.headless or options.at or plays or dated)
    canyons = [FittedCanyon(like, span, fit) for span in spans]
    for canyon in canyons:
        for note in canyon.span.notes:
            progress.say(note)
        deque(progress.track("carving the land", canyon.carving(travels), len(canyon.strides)), 0)
    return canyons
