"""Which plots are busy right now."""

import heapq
import math

from isotop._record.usage import Usage
from isotop._scene import Storm
from isotop.model import Plot

#: A storm breaks above the first load, in cores, and blows over below the second.
_BREAKS, _BLOWS_OVER = 0.3, 0.15
_FIERCEST_CORES = 2.0
_MEMORY_SECONDS = 2.0
_MOST_STORMS = 3
_FORGOTTEN_CORES = 0.01


class Weather:
    """Each plot's load over the last few seconds on the view's clock. It is never saved."""

    def __init__(self) -> None:
        self._cores: dict[Plot, float] = {}
        self._noted = 0.0
        #: How much of the memory is filled, so that a steady load reads true from the start.
        self._filled = 0.0
        #: The plots under a storm, and their cores, busiest first.
        self.stormy: dict[Plot, float] = {}

    def note(self, usage: Usage, clock: float) -> None:
        if not usage.seconds:
            return
        kept = math.exp(-max(clock - self._noted, 0.1) / _MEMORY_SECONDS)
        self._noted, self._filled = clock, self._filled * kept + (1 - kept)
        share = (1 - kept) / self._filled
        means = {plot: load * (1 - share) for plot, load in self._cores.items()}
        for plot, rain in usage.cpu.items():
            means[plot] = means.get(plot, 0.0) + rain.cpu_ns / 1e9 / usage.seconds * share
        self._cores = {plot: load for plot, load in means.items() if load > _FORGOTTEN_CORES}
        busiest = heapq.nlargest(_MOST_STORMS, self._cores.items(), key=lambda pair: pair[1])
        self.stormy = {
            plot: load
            for plot, load in busiest
            if load >= (_BLOWS_OVER if plot in self.stormy else _BREAKS)
        }

    def storms(self) -> tuple[Storm, ...]:
        return tuple(Storm(*plot.cell, _strength(load)) for plot, load in self.stormy.items())


def _strength(cores: float) -> float:
    """In a few steps, so that a cloud does not pulse with every sample."""
    fierceness = math.log(cores / _BLOWS_OVER) / math.log(_FIERCEST_CORES / _BLOWS_OVER)
    return min(1 + math.floor(4 * fierceness), 4) / 4
