"""Snapshots as the way into a view, for programs. The command meters once, for all its views."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property

from isotop._base import checked
from isotop._record.meter import Meter
from isotop._record.usage import Usage
from isotop.model import Snapshot
from isotop.views._snapshot_checks import plain_snapshot


class Metered(ABC):
    def record(self, snapshot: Snapshot) -> None:
        """Take in a sample. The first is a baseline."""
        self.take(self._usage_of(plain_snapshot(snapshot)))

    def replay(self, snapshots: Iterable[Snapshot], seconds: float) -> None:
        """Catch up at bounded cost: record snapshots far apart, as if shown for `seconds`."""
        if not isinstance(snapshots, Iterable):
            raise checked.wrong_type("snapshots", "a sequence of Snapshot", snapshots)
        seconds = checked.number("seconds", seconds, 0, math.inf)
        # All are checked before any is taken in, so that a refusal changes nothing.
        listed = [plain_snapshot(snapshot) for snapshot in snapshots]
        self.catch_up(map(self._usage_of, listed), len(listed), seconds)

    @abstractmethod
    def take(self, usage: Usage) -> None: ...

    @abstractmethod
    def catch_up(self, strides: Iterable[Usage], count: int, seconds: float) -> None: ...

    @cached_property
    def _meter(self) -> Meter:
        return Meter()

    def _usage_of(self, snapshot: Snapshot) -> Usage:
        return self._meter.measure(snapshot)
