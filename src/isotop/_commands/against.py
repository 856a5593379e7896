"""--against: two histories, or two spans of one, in a report or a picture."""

from __future__ import annotations

import math
import os
from typing import TYPE_CHECKING, NamedTuple

from isotop._base import progress, times
from isotop._base.errors import UsageError
from isotop._base.flags import Heading, flag, some_text
from isotop._commands import moments
from isotop._display.export import output

if TYPE_CHECKING:
    from isotop._commands.options import Options
    from isotop._insight.history import HistoryReader


def path_of(options: Options) -> str | None:
    """The history to compare with, unless it is a time."""
    path = options.against and os.path.expanduser(options.against)  # noqa: PTH111
    return path if path and os.path.lexists(path) else None


def _check(options: Options) -> None:
    if output.is_one_of(options.output, output.MODELS):
        raise UsageError("--against draws only pictures and pages; name it .png or .html")
    if not path_of(options):
        _start(options, moments.now(options))
        if options.since is None:
            raise UsageError("--against a time needs a span, to take its length; add --since")


class Flags:
    HEADING = Heading.ASK
    against: str | None = flag(
        "compare with another history, or with the span of the same length from time X",
        "X",
        some_text,
        needs="report output",
        excludes="every digest timelapse heightmap at no_fit check benchmark",
        canyon="first",
        signed=True,
        check=_check,
    )


class Side(NamedTuple):
    """What is compared with."""

    history: HistoryReader
    span: times.Span
    now: float


def prepare(options: Options) -> Options:
    """The options with the other history read, if there is one."""
    if options.opened_before or not (path := path_of(options)):
        return options
    from isotop._exchange.opening import open_sources

    try:
        opened = open_sources([path], None, times.Span(), options.script_names)
    except UsageError:  # as for logs of several hosts; any other history has no use for --instance
        if not options.instance:
            raise
        opened = open_sources([path], options.instance, times.Span(), options.script_names)
    opened.say_remarks("before: ")
    if opened.origin.lacks:
        progress.say(f"before: {'; '.join(opened.origin.phrases(options.naming))}")
    return options.replace(opened_before=opened)


def before(options: Options, history: HistoryReader) -> Side:
    """All of the other history, or the other span of this one."""
    from isotop._insight.history import HistoryReader

    if opened := options.opened_before:
        return Side(HistoryReader(opened.recorder.chronicle), times.Span(), opened.end)
    return Side(history, _span_before(options), moments.now(options))


def with_the_span_before(options: Options) -> times.Span:
    """All that a server must be asked for."""
    asked = moments.span(options)
    other = _span_before(options) if options.against and not path_of(options) else asked
    return times.Span(min(asked.since, other.since), max(asked.until, other.until))


def _span_before(options: Options) -> times.Span:
    now, asked = moments.now(options), moments.span(options)
    start = _start(options, now)
    until = asked.until if math.isfinite(asked.until) else now
    return times.Span(start, start + until - asked.since)


def _start(options: Options, now: float) -> float:
    try:
        return times.moment("--against", options.against or "", now)
    except UsageError as error:
        raise UsageError(f"{error}; nor is there a file of that name") from None
