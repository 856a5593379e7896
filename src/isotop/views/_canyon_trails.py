"""Running water on screen: a sample of the paths that real tracers took."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from isotop._scene import KIND_COLOURS, Trails
from isotop.geology._terrain import Runoff

TRAILS_PER_SECOND = 120
KEPT_SECONDS = 5.0
#: With no picture asked for in this long, nobody is watching.
_WATCHED_SECONDS = 20.0
#: Displays ask for a scene about once a second. Rain waits for the next, to be seen from its start.
_DELAY_SECONDS = 1.2
_GOLDEN = (math.sqrt(5) - 1) / 2
_WATER = np.array((225, 240, 255))
_COLOURS = np.column_stack(
    (0.65 * np.array(KIND_COLOURS) + 0.35 * _WATER, np.full(len(KIND_COLOURS), 230))
).astype(np.uint8)


class Rainfall:
    """Unwatched, as in the recorder, it only holds on to the last shower."""

    def __init__(self) -> None:
        self._batches: deque[tuple[float, Trails]] = deque()
        self._unseen: tuple[float, Runoff] | None = None
        self._watched_until = -math.inf
        #: The time up to which the allowance of trails has been used.
        self._spent_until = -math.inf

    def add(self, runoff: Runoff, clock: float) -> None:
        if clock > self._watched_until:
            self._unseen = clock, runoff
            return
        self._spent_until = max(self._spent_until, clock - 1.0)
        allowed = round((clock - self._spent_until) * TRAILS_PER_SECOND)
        if allowed > 0:
            # A whole second's rain comes with each sample, so it is spread over the next second.
            batch = _sample(runoff, allowed, clock + _DELAY_SECONDS, 1.0)
            self._spent_until += len(batch.births) / TRAILS_PER_SECOND
            self._batches.append((clock + _DELAY_SECONDS, batch))
            self._forget(clock)

    def interrupt(self) -> None:
        """Forget the rain so far, as the land that it ran on is about to change a great deal."""
        self._batches.clear()
        self._unseen, self._watched_until = None, -math.inf

    def batches(self, clock: float) -> list[Trails]:
        self._watched_until = clock + _WATCHED_SECONDS
        if self._unseen:
            (fell, runoff), self._unseen = self._unseen, None
            self._batches.append((fell, _sample(runoff, 3 * TRAILS_PER_SECOND, fell - 2.0, 3.2)))
        self._forget(clock)
        return [batch for _, batch in self._batches]

    def _forget(self, clock: float) -> None:
        while self._batches and self._batches[0][0] + KEPT_SECONDS < clock:
            self._batches.popleft()


def joined(batches: Sequence[Trails]) -> Trails | None:
    batches = [batch for batch in batches if len(batch.births)]
    if not batches:
        return None
    lengths, births, colours, falls = (
        np.concatenate([batch[column] for batch in batches]) for column in range(1, 5)
    )
    points = max(batch.paths.shape[1] for batch in batches)
    paths, first = np.zeros((len(births), points, 2), np.float32), 0
    for batch in batches:
        count, used, _ = batch.paths.shape
        paths[first : first + count, :used] = batch.paths
        first += count
    return Trails(paths, lengths, births, colours, falls)


def _sample(runoff: Runoff, most: int, start: float, seconds: float) -> Trails:
    """Tracers come in order of plot, so an even stride is fair to each."""
    total = len(runoff.lengths)
    count = min(most, total)
    phase = start * 10 * _GOLDEN % 1
    chosen = ((np.arange(count) + phase) * (total / count)).astype(np.intp).clip(0, total - 1)
    lengths = runoff.lengths[chosen]
    # The kernel leaves the points after a path's end unwritten.
    points = np.minimum(np.arange(runoff.paths.shape[1]), lengths[:, None] - 1)
    births = start + seconds * ((np.arange(count) * _GOLDEN + phase) % 1)
    colours = _COLOURS[runoff.kinds[chosen]]
    paths = runoff.paths[chosen[:, None], points]
    return Trails(paths, lengths, births, colours, np.ones(count, bool))
