"""When samples were taken, and the unconformities between them."""

from typing import NamedTuple

from isotop._record.usage import Gap
from isotop.model import Snapshot

REASONS = ("not recording", "sleep", "reset", "clock change")
_SHORTEST_GAP = 1.0
#: The two clocks are not read at one instant, and time servers nudge one of them.
_SMALLEST_CLOCK_CHANGE = 5.0


class Moment(NamedTuple):
    """A snapshot's clocks."""

    boot: str
    uptime: float
    slept: float
    wall: float


def moment_of(snapshot: Snapshot) -> Moment:
    return Moment(snapshot.boot, snapshot.uptime, snapshot.slept, snapshot.wall)


def gaps_between(before: Moment, after: Moment, watched: bool) -> list[Gap]:
    """`watched` means that one run took both samples, one after the other."""
    elapsed = after.uptime - before.uptime
    if before.boot != after.boot or elapsed < 0 or not (watched or after.boot):
        elapsed, watched = max(after.wall - before.wall, 0.0), False
    expected = before.wall + elapsed
    missed = min(after.slept - before.slept, elapsed) if watched else elapsed
    gaps = []
    if missed >= _SHORTEST_GAP:
        gaps.append(Gap(expected - missed, expected, "sleep" if watched else "not recording"))
    if abs(after.wall - expected) >= _SMALLEST_CLOCK_CHANGE:
        gaps.append(Gap(expected, after.wall, "clock change"))
    return gaps
