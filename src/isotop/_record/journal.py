"""What a follower has seen lately, so that it can go on where the writer stops."""

from collections import deque
from collections.abc import Iterator

from isotop._record.gaps import precedes
from isotop._record.usage import Moment, Usage

#: A writer of format 1 may be a whole save interval behind. What overflows becomes a gap.
MOST_ROWS = 20_000


class Journal:
    def __init__(self) -> None:
        self._samples: deque[Usage] = deque()
        self._rows = 0

    def add(self, usage: Usage) -> None:
        if self._samples:  # only the newest tenants are kept: they are most of a sample's size
            self._samples[-1] = self._samples[-1]._replace(tenants={})
        self._samples.append(usage)
        self._rows += _rows(usage)
        while self._rows > MOST_ROWS and len(self._samples) > 1:
            self._rows -= _rows(self._samples.popleft())

    def after(self, last: Moment | None) -> Iterator[Usage]:
        """The samples that a record which ends at that moment lacks, wholly or in part."""
        for usage in self._samples:
            covered = last and usage.end.boot == last.boot and usage.end.uptime <= last.uptime
            if not (last and covered and precedes(usage.start, last)):
                yield usage._replace(tenants=self._samples[-1].tenants)


def _rows(usage: Usage) -> int:
    return 4 + len(usage.rain) + len(usage.disk)
