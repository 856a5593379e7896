"""When samples are taken in real time, and the loop of a recorder that has no views."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator

from isotop._record.meter import Meter
from isotop._record.recorder import Recorder
from isotop.model import Snapshot

#: Samples wait for the next write, since a few in a row are metered in half the time of each alone.
_MOST_WAITING = 3


def sample_times(
    interval: float, duration: float | None, stopping: threading.Event
) -> Iterator[tuple[float, bool]]:
    """Waits for each, and yields the seconds since the start and whether it is the last.

    Samples that are missed are not made up. No CPU time is lost, as the counters are cumulative.
    """
    began, elapsed, duration = time.monotonic(), 0.0, math.inf if duration is None else duration
    last = duration <= 0 or stopping.is_set()
    while not last:
        due = min((math.floor(elapsed / interval) + 1) * interval, duration)
        stopping.wait(began + due - time.monotonic())
        elapsed = max(time.monotonic() - began, 0.0 if stopping.is_set() else due)
        last = elapsed >= duration or stopping.is_set()
        yield min(elapsed, duration), last


def record(
    sample: Callable[[], Snapshot],
    meter: Meter,
    recorder: Recorder,
    times: Iterable[tuple[float, bool]],
) -> Iterator[float]:
    """Yields the seconds since it began after every few samples, and ends on a sample."""
    waiting = []
    for elapsed, last in times:
        waiting.append(sample())
        if last or len(waiting) == _MOST_WAITING or elapsed >= recorder.next_write:
            while waiting:
                recorder.note(meter.measure(waiting.pop(0)))
            recorder.tick(elapsed)
            yield elapsed
