"""Running water on screen: a sample of the paths that real tracers took, and river glints."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from isotop._geology.canyon.terrain import Runoff, Terrain
from isotop._scene import KIND_COLOURS, Trails
from isotop.views._canyon.landscape import Landscape
from isotop.views._canyon.look.water import LEAST_LAKE_DEPTH, RIVER_CORES, Glints
from isotop.views._canyon.watershed import widened

TRAILS_PER_SECOND = 200
KEPT_SECONDS = 5.0
#: With no picture asked for in this long, nobody is watching.
_WATCHED_SECONDS = 20.0
#: Displays ask for a scene about once a second. Rain waits for the next, to be seen from its start.
_DELAY_SECONDS = 1.2
_GOLDEN = (math.sqrt(5) - 1) / 2
#: Rain is mostly this pale, as the session's amber would not show against the rock.
_WATER = np.array((225, 240, 255))
_COLOURS = np.column_stack(
    (0.4 * np.array(KIND_COLOURS) + 0.6 * _WATER, np.full(len(KIND_COLOURS), 255))
).astype(np.uint8)


class RunningWater:
    """Unwatched, as in the recorder, it only holds on to the last shower."""

    def __init__(self) -> None:
        self._batches: deque[tuple[float, Trails]] = deque()
        self._unseen: tuple[float, Runoff, Terrain] | None = None
        self._watched_until = -math.inf
        #: The time up to which the allowance of trails has been used.
        self._spent_until = -math.inf
        #: By second of birth. They outlive the land they were made for, so that none jumps.
        self._glints: dict[int, Trails] = {}
        self._rivers: Glints | None = None
        self._shown: tuple[list[Trails], Trails | None] = ([], None)

    def add(self, runoff: Runoff, terrain: Terrain, clock: float) -> None:
        if clock > self._watched_until:
            self._unseen = clock, runoff, terrain
            return
        self._spent_until = max(self._spent_until, clock - 1.0)
        allowed = round((clock - self._spent_until) * TRAILS_PER_SECOND)
        if allowed > 0:
            # A whole second's rain comes with each sample, so it is spread over the next second.
            batch = _sample(runoff, terrain, allowed, clock + _DELAY_SECONDS, 1.0)
            self._spent_until += len(batch.births) / TRAILS_PER_SECOND
            self._batches.append((clock + _DELAY_SECONDS, batch))
            self._forget(clock)

    def interrupt(self) -> None:
        """Forget the water so far, as the land that it ran on is giving way to another."""
        self._batches.clear()
        self._glints.clear()
        self._unseen, self._watched_until = None, -math.inf

    def trails(self, landscape: Landscape, clock: float, raining: bool) -> Trails | None:
        """The same object for as long as they are the same."""
        seconds = range(math.floor(clock - KEPT_SECONDS), math.floor(clock) + 3)
        if self._rivers is None or self._rivers.landscape is not landscape:
            self._rivers = Glints(landscape)
        self._glints = {
            second: self._glints.get(second) or self._rivers.born_in(second) for second in seconds
        }
        batches = [*self._glints.values(), *(self._rain(clock) if raining else ())]
        if list(map(id, batches)) != list(map(id, self._shown[0])):
            self._shown = batches, _joined(batches)
        return self._shown[1]

    def _rain(self, clock: float) -> list[Trails]:
        self._watched_until = clock + _WATCHED_SECONDS
        if self._unseen:
            (fell, runoff, terrain), self._unseen = self._unseen, None
            batch = _sample(runoff, terrain, 2 * TRAILS_PER_SECOND, fell - 2.0, 3.2)
            self._batches.append((fell, batch))
        self._forget(clock)
        return [batch for _, batch in self._batches]

    def _forget(self, clock: float) -> None:
        while self._batches and self._batches[0][0] + KEPT_SECONDS < clock:
            self._batches.popleft()


def _joined(batches: Sequence[Trails]) -> Trails | None:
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


def _sample(runoff: Runoff, terrain: Terrain, most: int, start: float, seconds: float) -> Trails:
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
    x, y = np.moveaxis(paths.round().astype(np.intp), 2, 0)
    # Tracers run on along the bed of a lake or a river, out of sight.
    drowned = ((terrain.water > LEAST_LAKE_DEPTH) | widened(terrain.discharge >= RIVER_CORES))[y, x]
    lengths = np.where(drowned.any(axis=1), drowned.argmax(axis=1) + 1, lengths)
    return Trails(paths, lengths, births, colours, np.ones(count, bool))
