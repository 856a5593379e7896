"""The times that --since, --until and --at mean."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from isotop._base import times
from isotop._base.errors import UsageError
from isotop._base.flags import Heading, flag
from isotop._base.units import DEMO_RATE

if TYPE_CHECKING:
    from isotop._commands.options import Options


_USES = "report digest timelapse export fit against"


def may_fit(options: Options) -> bool:
    """What is opened or run may be fitted by default, or be a server that is asked for the span."""
    return bool(options.open or options.command or options.pid)


def _may_use_span(options: Options) -> bool:
    return may_fit(options) or options.writes_page


def asks_a_server(options: Options) -> bool:
    return any("://" in source for source in options.open or ())


class Flags:
    HEADING = Heading.ASK
    since: str | None = flag(
        "start of a report, digest, time-lapse, page, export, fitted canyon or Prometheus query",
        "T",
        str,
        needs=_USES,
        unless=_may_use_span,
        signed=True,
    )
    until: str | None = flag("its end", "T", str, needs=_USES, unless=_may_use_span, signed=True)
    at: str | None = flag("show the land as it was", "T", str, canyon="first", signed=True)

    @property
    def has_span(self) -> bool:
        return any(text is not None for text in (self.since, self.until, self.at))


def check(options: Options) -> None:
    if options.at is not None:
        times.moment("--at", options.at, now(options))
        if options.until is not None and not (options.output or options.heightmap or options.fit):
            raise UsageError("without a picture, --at and --until both end the span; drop one")
    if options.has_span:
        span(options)


def span(options: Options, end: float | None = None) -> times.Span:
    """With no --until, a report or time-lapse ends where the picture is taken.

    `end` is that of a history that is still being opened.
    """
    end = now(options) if end is None else end
    if options.until is None and options.at is not None:
        return times.span(options.since, options.at, end, "--at")
    return times.span(options.since, options.until, end)


def now(options: Options) -> float:
    if options.opened:
        return options.opened.end
    if not options.demo:
        return time.time()
    from isotop.sources import DemoSource

    demo = DemoSource(processes=1, rate=options.canyon_rate or DEMO_RATE, time=options.time)
    return demo.sample((options.duration or 0.0) if options.headless else 0.0).wall
