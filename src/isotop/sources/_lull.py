"""Tells when a sample would find next to nothing, from counters that are far cheaper to read."""

import math
from collections.abc import Callable

from isotop.sources._linux import Activity

#: A lull ends once processes have used this much CPU time since the last sample.
_MOST_WORK_NS = 100_000_000
#: A process that gains this much memory or disk traffic may end before the next look at it,
#: taking its peak with it. So there is no lull for a while.
_GROWTH_BYTES, _WARY_SECONDS = 1 << 20, 10.0


class Lull:
    def __init__(self) -> None:
        self._sampled: Activity | None = None
        self._calm = False
        self._wary_until = -math.inf

    def note_sample(self, activity: Activity) -> None:
        self._calm, self._sampled = self._is_little(activity), activity

    def note_growth(self, grown_bytes: int, uptime: float) -> None:
        if grown_bytes >= _GROWTH_BYTES:
            self._wary_until = uptime + _WARY_SECONDS

    def holds(self, uptime: float, read: Callable[[], Activity]) -> bool:
        """Only after a calm sample, so that a busy machine's counters are not read twice."""
        return self._calm and uptime >= self._wary_until and self._is_little(read())

    def _is_little(self, now: Activity) -> bool:
        then = self._sampled
        if not (then and then.forks and then.busy_ns and now.busy_ns):
            return False
        return now.forks == then.forks and 0 <= now.work_ns - then.work_ns < _MOST_WORK_NS
