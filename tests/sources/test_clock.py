import time
from types import SimpleNamespace

import pytest

from isotop.sources import _clock


def test_a_stall_between_the_two_clocks_is_not_sleep(monkeypatch):
    (_, slept), stalls = _clock.uptime_and_slept(), [0.3]

    def held_up(clock):
        time.sleep(stalls.pop() if stalls else 0)
        return time.clock_gettime_ns(clock)

    clocks = SimpleNamespace(monotonic_ns=time.monotonic_ns, clock_gettime_ns=held_up)
    monkeypatch.setattr(_clock, "time", clocks)
    assert _clock.uptime_and_slept()[1] == pytest.approx(slept, abs=0.03)
    assert not stalls
