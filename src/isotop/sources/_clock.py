"""Uptime with and without sleep. Neither moves when the wall clock is set."""

import time

from isotop.sources._linux import TICK_NS, TICKS_PER_SECOND

# macOS has no boot clock, but its CLOCK_MONOTONIC runs on through sleep. time.monotonic never does.
_SINCE_BOOT = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def uptime_and_slept() -> tuple[float, float]:
    """Uptime is floored to a tick as start times are, so nothing born later can seem older."""
    while True:  # a stall between the two clocks, as when memory runs out, would pass for sleep
        awake_ns = time.monotonic_ns()
        uptime_ns = time.clock_gettime_ns(_SINCE_BOOT)
        if time.monotonic_ns() - awake_ns < TICK_NS:
            break
    return uptime_ns // TICK_NS / TICKS_PER_SECOND, max(0.0, round((uptime_ns - awake_ns) / 1e9, 2))
