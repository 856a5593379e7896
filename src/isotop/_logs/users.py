"""Whose the rows of a log's tables are. There, a plot has a number for each of its users."""

import numpy as np

from isotop._logs.sample import CPU, MEMORY, OPTIONAL, PLOT, READ, WRITTEN, Plots
from isotop._numeric.arrays import Array
from isotop._record.users import SEVERAL, TRAFFIC, Weights
from isotop.model import Plot

_WEIGHED = {CPU: "cpu_ns", MEMORY: "memory_bytes", READ: TRAFFIC, WRITTEN: TRAFFIC, **OPTIONAL}


class UsersInLogs:
    def __init__(self, plots: Plots) -> None:
        self._plots = plots
        first: dict[Plot, int] = {}
        self._first = np.array([first.setdefault(it, n) for n, it in enumerate(plots.plots)], int)
        self._is_shared = np.bincount(self._first)[self._first] > 1
        self._users = {
            plot: SEVERAL if self._is_shared[number] else plots.users[number]
            for plot, number in first.items()
        }

    def measure(self, table: Array) -> tuple[dict[Plot, int], Weights]:
        weights: dict[Plot, dict[int, dict[str, float]]] = {}
        for row in table[self._is_shared[table[:, PLOT].astype(int)]].clip(0).tolist():
            of_plot = weights.setdefault(self._plots.plots[int(row[PLOT])], {})
            sums = of_plot.setdefault(self._plots.users[int(row[PLOT])], {})
            for column, name in _WEIGHED.items():
                sums[name] = sums.get(name, 0) + row[column]
        return self._users, weights

    def merged(self, table: Array) -> Array:
        """With one number for each plot."""
        table = table.copy()
        table[:, PLOT] = self._first[table[:, PLOT].astype(int)]
        return table
