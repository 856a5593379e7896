"""The recorder's loop: sample, meter, note."""

import math
import threading
import time
from collections.abc import Callable, Iterator

from isotop._record.meter import Meter
from isotop._record.recorder import Recorder
from isotop.model import Snapshot


def record(
    sample: Callable[[], Snapshot],
    meter: Meter,
    recorder: Recorder,
    interval: float,
    duration: float,
    stopping: threading.Event,
) -> Iterator[float]:
    """Yields the seconds since it began after each sample, and ends on a sample.

    Samples that are missed are not made up. No CPU time is lost, as the counters are cumulative.
    """
    began = time.monotonic()
    elapsed = 0.0
    while elapsed < duration and not stopping.is_set():
        due = min((math.floor(elapsed / interval) + 1) * interval, duration)
        stopping.wait(began + due - time.monotonic())
        elapsed = max(time.monotonic() - began, 0.0 if stopping.is_set() else due)
        recorder.note(meter.measure(sample()))
        if recorder.is_due(elapsed):
            recorder.tend(elapsed)
        yield elapsed
