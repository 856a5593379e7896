"""Decides when a view's land is kept for time travel."""

import bisect
from collections.abc import Iterable, Iterator

from isotop._record.chronicle.store import Chronicle
from isotop._record.usage import Usage
from isotop._record.write_buffer import Keyframe
from isotop.views._protocol import SavedView

#: A run's first keyframes come sooner, so that a short one leaves some too.
_SOONEST_SECONDS, _LATEST_SECONDS = 60.0, 600.0
#: A live run that saves nothing, such as the demo, holds its lands in memory for good.
_UNFILED_BYTES = 7_000_000


class Keyframes:
    def __init__(self, view: SavedView, chronicle: Chronicle) -> None:
        self._view, self._chronicle = view, chronicle
        #: The times of the lands that are kept, in order. They are not made again.
        self.walls: list[float] = []
        self._age = self._live_seconds = 0.0

    def after_sample(self, usage: Usage) -> None:
        self._live_seconds += usage.seconds
        wait = min(max(self._live_seconds / 4, _SOONEST_SECONDS), _LATEST_SECONDS)
        self._keep(usage.end.wall, usage.seconds, wait, live=True)

    def along(self, strides: Iterable[Usage], least_apart: float = 0.0) -> Iterator[Usage]:
        """Yield the strides, keeping the land before the first and then at intervals."""
        begun = False
        for usage in strides:
            if usage.seconds and not begun:
                begun = True
                self._keep(usage.start.wall, 0.0, _SOONEST_SECONDS)
            yield usage
            if usage.seconds:
                apart = max(usage.seconds, _SOONEST_SECONDS, least_apart) * 0.75
                self._keep(usage.end.wall, usage.seconds, apart)

    def _keep(self, wall: float, seconds: float, apart: float, live: bool = False) -> None:
        self._age += seconds
        index = bisect.bisect(self.walls, wall)
        if all(abs(wall - near) >= apart for near in self.walls[max(index - 1, 0) : index + 1]):
            self.walls.insert(index, wall)
            filed = self._chronicle.files is not None
            land = self._view.keyframe(squeeze=filed or live)
            most_bytes = _UNFILED_BYTES if live and not filed else None
            self._chronicle.buffer.keep(Keyframe(wall, land, self._age), most_bytes)
