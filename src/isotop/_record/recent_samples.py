"""What a follower has seen lately, so that it can go on where the writer stops."""

from collections import deque
from collections.abc import Iterator, Mapping

from isotop._record.gaps import precedes
from isotop._record.usage import Moment, PlotMemory, Usage
from isotop.model import Plot

#: A writer of format 1 may be a whole save interval behind. What overflows becomes a gap.
MOST_ROWS = 20_000


class RecentSamples:
    def __init__(self) -> None:
        self._samples: deque[Usage] = deque()
        self._rows = 0
        self._live_plots: Mapping[Plot, PlotMemory] = {}

    def __bool__(self) -> bool:
        return bool(self._samples)

    def add(self, usage: Usage) -> None:
        # Only the newest `live_plots` are kept: they are most of a sample's size.
        self._live_plots = usage.live_plots
        disk = {plot: traffic for plot, traffic in usage.disk.items() if any(traffic[1:])}
        usage = usage._replace(live_plots={}, disk=disk, processes=())
        self._samples.append(usage)
        self._rows += _rows(usage)
        while self._rows > MOST_ROWS and len(self._samples) > 1:
            self._rows -= _rows(self._samples.popleft())

    def after(self, last: Moment | None) -> Iterator[Usage]:
        """The samples that a record which ends at that moment lacks, wholly or in part."""
        for usage in self._samples:
            covered = last and usage.end.boot == last.boot and usage.end.uptime <= last.uptime
            if not (last and covered and precedes(usage.start, last)):
                yield usage._replace(live_plots=self._live_plots)


def _rows(usage: Usage) -> int:
    return 6 + len(usage.cpu) + len(usage.disk) + sum(map(len, usage.plot_amounts.values()))
