"""Whose the rows of a log's tables are. There, a plot has a number for each of its users."""

import numpy as np

from isotop._logs.sample import CPU, MEMORY, PLOT, READ, WRITTEN, Plots
from isotop._numeric.arrays import Array
from isotop._record.users import SEVERAL, Weights
from isotop.model import Plot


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
        weights: dict[Plot, dict[int, list[float]]] = {}
        for row in table[self._is_shared[table[:, PLOT].astype(int)]].clip(0).tolist():
            of_plot = weights.setdefault(self._plots.plots[int(row[PLOT])], {})
            sums = of_plot.setdefault(self._plots.users[int(row[PLOT])], [0, 0, 0])
            sums[:] = sums[0] + row[CPU], sums[1] + row[MEMORY], sums[2] + row[READ] + row[WRITTEN]
        return self._users, weights

    def merged(self, table: Array) -> Array:
        """With one number for each plot."""
        table = table.copy()
        table[:, PLOT] = self._first[table[:, PLOT].astype(int)]
        return table
