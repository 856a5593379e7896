"""When to draw: as often as asked while someone is steering, and within a CPU budget otherwise."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator

#: The share of one core that the whole process may use when left alone.
BUDGET = 0.08
#: Seconds after the last input that count as steering.
ATTENTION = 3.0
#: CPU seconds that may be saved up, and owed.
_MOST_SAVED = 0.02
_MOST_OWED = 0.7
#: A new scene costs far more than a frame. So that animation need not stop after one, CPU seconds
#: owed beyond _USUAL_DEBT (at most _MOST_LENT) are repaid slowly, from _REPAYMENT of the budget.
_USUAL_DEBT = 0.05
_MOST_LENT = 0.8
_REPAYMENT = 0.2
#: A higher niceness would starve the sampler on a machine that is flat out.
_NICENESS = 5
_SWITCH_SECONDS = 0.001


def lower_priority() -> None:
    """Let frames go before this thread. Only on Linux has a thread its own priority."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.nice(_NICENESS)


@contextlib.contextmanager
def short_switch_interval() -> Iterator[None]:
    """A frame gives up the GIL in each kernel, and may wait a switch interval to get it back."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


class Pacer:
    def __init__(self, fps: float, now: float, cpu_clock: Callable[[], float]) -> None:
        self._interval = 1 / fps
        self._cpu_clock = cpu_clock
        self._next_frame = self._last_input = self._counted_at = now
        self._spent = cpu_clock()
        self._credit = self._loan = 0.0

    def attend(self, now: float) -> None:
        self._last_input = max(self._last_input, now)

    def attended(self, now: float) -> bool:
        return now - self._last_input < ATTENTION

    def drew(self, now: float) -> None:
        # Keep to the beat after a slightly late frame, but never hurry to make up for a lost one.
        self._next_frame = max(self._next_frame, now - self._interval / 2) + self._interval

    def until_frame(self, now: float) -> float:
        return max(0.0, self._next_frame - now)

    def until_affordable(self, now: float) -> float:
        """Seconds until the CPU time used so far, by every thread, is within the budget."""
        spent = self._cpu_clock()
        earned = BUDGET * (now - self._counted_at)
        repaid = min(self._loan, _REPAYMENT * earned)
        credit = self._credit + earned - repaid - (spent - self._spent)
        lent = min(max(-credit - _USUAL_DEBT, 0.0), _MOST_LENT - self._loan + repaid)
        self._loan += lent - repaid
        self._credit = min(max(credit + lent, -_MOST_OWED), _MOST_SAVED)
        self._counted_at, self._spent = now, spent
        return max(0.0, -self._credit / BUDGET)

    def reset_budget(self, now: float) -> None:
        """What was spent while the user was steering is not charged to the quiet afterwards."""
        self._counted_at, self._spent, self._credit = now, self._cpu_clock(), 0.0
