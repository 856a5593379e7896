"""Periods of history: seconds or minutes, and the longer ones that sum them up."""

import time
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

#: These numbers are stored. A machine is recorded by the minute, and a short history by the second.
SECOND, MINUTE, HOUR, DAY, MONTH = range(-1, 4)


class PeriodHeader(NamedTuple):
    """A period without its plots. Periods overlap where the clock was set back."""

    #: Unix times.
    start: float
    end: float
    level: int
    #: How much of it was recorded.
    seconds: float
    cpu_by_kind: tuple[int, ...]
    #: Each period gets a serial as it is recorded, whatever the clock says. These are the lowest
    #: and highest of those that this one sums up.
    first: int = 0
    last: int = 0
    #: Whether it has added up plots as OTHERS that its parts name.
    folded: bool = False
    #: The id of the period that sums this one up, or 0.
    parent: int = 0
    id: int = 0
    #: By the names in MACHINE_MEASURES.
    machine: Mapping[str, int] = MappingProxyType({})

    @property
    def grain(self) -> int:
        """To how many seconds its times are told."""
        return 1 if self.level == SECOND else 60

    @property
    def rate_seconds(self) -> float:
        """What to divide by for a rate. A period's first moments would give a wild one."""
        return max(self.seconds, 0.1 if self.level == SECOND else 1.0)

    @property
    def unexplained_ns(self) -> int:
        return self.machine.get("unexplained_ns", 0)

    @property
    def memory_used(self) -> int:
        return self.machine.get("memory_used", 0)

    @property
    def memory_total(self) -> int:
        return self.machine.get("memory_total", 0)


def slot_start(wall: float, level: int) -> float:
    """Where the minute, or the local hour, day or month, that holds `wall` begins."""
    if level == MINUTE:
        return wall // 60 * 60
    local = time.localtime(wall)
    if level == HOUR:
        return wall // 1 - local.tm_min * 60 - local.tm_sec
    day = local.tm_mday if level == DAY else 1
    return time.mktime((local.tm_year, local.tm_mon, day, 0, 0, 0, 0, 0, -1))
