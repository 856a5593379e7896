"""The times that --since, --until and --at mean."""

import time

from isotop._base import times
from isotop._base.errors import UsageError
from isotop._base.units import DEMO_RATE
from isotop._commands.options import Options


def check(options: Options) -> None:
    if options.at is not None:
        times.moment("--at", options.at, now(options))
        if options.until is not None and not (options.output or options.heightmap):
            raise UsageError("without a picture, --at and --until both end the span; drop one")
    if options.has_span:
        span(options)


def span(options: Options) -> times.Span:
    """With no --until, a report or time-lapse ends where the picture is taken."""
    if options.until is None and options.at is not None:
        return times.span(options.since, options.at, now(options), "--at")
    return times.span(options.since, options.until, now(options))


def now(options: Options) -> float:
    if options.opened:
        return options.opened.end
    if not options.demo:
        return time.time()
    from isotop.sources import DemoSource

    demo = DemoSource(processes=1, rate=options.canyon_rate or DEMO_RATE, time=options.time)
    return demo.sample((options.duration or 0.0) if options.headless else 0.0).wall
