"""Periods of history: minutes, and the hours, days and months that sum them up."""

import time
from typing import NamedTuple

MINUTE, HOUR, DAY, MONTH = LEVELS = range(4)


class PeriodHeader(NamedTuple):
    """A period without its plots. Periods overlap where the clock was set back."""

    #: Unix times.
    start: float
    end: float
    level: int
    #: How much of it was recorded.
    seconds: float
    unexplained_ns: int
    cpu_by_kind: tuple[int, ...]
    #: The whole machine's, at their peaks; 0 where they are not known.
    memory_used: int = 0
    memory_total: int = 0
    #: Each period gets a serial as it is recorded, whatever the clock says. These are the lowest
    #: and highest of those that this one sums up.
    first: int = 0
    last: int = 0
    #: Whether it has added up plots as OTHERS that its parts name.
    folded: bool = False
    #: The id of the period that sums this one up, or 0.
    parent: int = 0
    id: int = 0


def slot_start(wall: float, level: int) -> float:
    """Where the local hour, day or month that holds `wall` begins."""
    local = time.localtime(wall)
    if level == HOUR:
        return wall // 1 - local.tm_min * 60 - local.tm_sec
    day = local.tm_mday if level == DAY else 1
    return time.mktime((local.tm_year, local.tm_mon, day, 0, 0, 0, 0, 0, -1))
