"""Rivers as smooth lines through the cells that carry them, and lakes as levels."""

import math

import numpy as np

from isotop._base.units import SIZE
from isotop._numeric.arrays import Array, uniform
from isotop._numeric.jit import clamp, kernel
from isotop._scene import BOTTOM, Trails
from isotop.views._canyon.landscape import Landscape
from isotop.views._canyon.look.rock import shown_height

#: Discharge from which a river is drawn.
RIVER_CORES = 0.004
LEAST_LAKE_DEPTH = 0.006
_GLINTS_PER_SECOND = 50
_GLINT_POINTS = 20
_BANK_CELLS = 2.0


def channels(landscape: Landscape, detail: int) -> tuple[Array, Array, Array]:
    """For each point: cells from the nearest bank, and that river's level and half width."""
    count = (SIZE - 1) * detail + 1
    from_bank = np.full((count, count), _BANK_CELLS, np.float32)
    level, width = np.zeros_like(from_bank), np.zeros_like(from_bank)
    _draw_channels(*_network(landscape), from_bank, level, width)
    return from_bank, level, width


def lake_levels(landscape: Landscape) -> Array:
    """The z of each lake, continued under its shores so that the land draws the shoreline."""
    surface = shown_height(_levelled(landscape)).astype(np.float32)
    levels = np.where(landscape.water > LEAST_LAKE_DEPTH, surface, BOTTOM).astype(np.float32)
    wet = landscape.water > 0
    for reach in range(14):
        padded = np.pad(levels, 1, constant_values=BOTTOM)
        spread = np.maximum(np.maximum(padded[2:], padded[:-2]), padded[1:-1])
        spread = np.maximum(np.maximum(spread[:, 2:], spread[:, :-2]), spread[:, 1:-1])
        # First across the shallows, then onto ground that is no lower than the water.
        allowed = (
            wet & (np.abs(spread - surface) < 0.05) if reach < 11 else spread <= surface + 0.25
        )
        levels = np.where(allowed & (levels == BOTTOM), spread, levels)
    return levels


class Glints:
    """What glints do on the rivers of one landscape."""

    def __init__(self, landscape: Landscape) -> None:
        self.landscape = landscape
        self._nodes, downstream = nodes, _ = _network(landscape)
        cells = tuple(nodes[:, 1::-1].round().astype(np.intp).T)
        in_lake = landscape.water[cells] > LEAST_LAKE_DEPTH
        self._downstream = np.where(in_lake, np.arange(len(nodes)), downstream)
        self._widths = np.cumsum(np.square(nodes[:, 3]) * ~in_lake)

    def born_in(self, second: int) -> Trails:
        first, count = second * _GLINTS_PER_SECOND, _GLINTS_PER_SECOND if len(self._nodes) else 0
        where, aside = uniform(first % 2**31, 2 * count).reshape(2, -1)
        course = [np.searchsorted(self._widths, where * self._widths[-1:].sum())]
        for _ in range(_GLINT_POINTS):
            course.append(self._downstream[course[-1]])
        visited = np.stack(course, 1)
        nodes = self._nodes[visited[:, :-1]]
        paths = nodes[..., :2] + nodes[..., 3:] * (aside[:, None, None] - 0.5) * (1, -1)
        return Trails(
            paths.astype(np.float32),
            np.count_nonzero(np.diff(visited), axis=1),
            (first + np.arange(count)) / _GLINTS_PER_SECOND,
            np.tile(np.array([226, 244, 255, 140], np.uint8), (count, 1)),
            np.zeros(count, np.bool_),
        )


def _levelled(landscape: Landscape) -> Array:
    """Land and water, with each lake level: its bed silts up between the model's steps."""
    surface = landscape.height + landscape.water
    # Runs of wet cells along the rows, joined to those that they touch in the next row.
    wet, row = np.pad(landscape.water > 0, ((0, 0), (0, 1))).ravel(), SIZE + 1
    starts, ends = np.flatnonzero(np.diff(wet, prepend=False)).reshape(-1, 2).T
    firsts, lasts = (
        np.searchsorted(ends, starts + row),
        np.searchsorted(starts, ends + row, "right"),
    )
    joined = list(range(len(starts)))

    def lake_of(run: int) -> int:
        while joined[run] != run:
            joined[run] = joined[joined[run]]
            run = joined[run]
        return run

    for run, (first, last) in enumerate(zip(firsts.tolist(), lasts.tolist(), strict=True)):
        for below in range(first, last):
            joined[lake_of(below)] = lake_of(run)
    lakes = np.repeat(np.array([*map(lake_of, range(len(starts)))], np.intp), ends - starts)
    levels, counts = surface[landscape.water > 0], np.bincount(lakes)
    middles = (np.cumsum(counts) - (counts + 1) // 2)[lakes]
    surface[landscape.water > 0] = levels[np.lexsort((levels, lakes))][middles]
    return surface


def _network(landscape: Landscape) -> tuple[Array, Array]:
    """For each river cell, a node (x, y, z and half the width) and the index of the next."""
    discharge = landscape.discharge.ravel()
    cells = np.flatnonzero(discharge >= RIVER_CORES)
    flow, own = discharge[cells], np.arange(len(cells))
    node_of = np.full(SIZE * SIZE, -1)
    node_of[cells] = own
    downstream = node_of[landscape.receivers.ravel()[cells]]
    downstream = np.where(downstream < 0, own, downstream)
    upstream, by_flow = own.copy(), np.argsort(flow, kind="stable")
    by_flow = by_flow[downstream[by_flow] != by_flow]
    upstream[downstream[by_flow]] = by_flow  # the largest tributary is written last

    surface = shown_height(landscape.height.ravel()[cells] + landscape.water.ravel()[cells])
    width = np.minimum(3.4 * (flow - 0.9 * RIVER_CORES) ** 0.42, 2.4)
    nodes = np.stack([cells % SIZE, cells // SIZE, surface, width], 1)
    mouths = (downstream == own)[:, None]
    for _ in range(5):
        nodes = np.where(mouths, nodes, (nodes + nodes[upstream] + nodes[downstream]) / 3)
    return nodes, downstream


@kernel
def _draw_channels(
    nodes: Array, downstream: Array, from_bank: Array, level: Array, width: Array
) -> None:
    """Write the three grids of channels() from a _network()."""
    last = len(from_bank) - 1
    detail = last / (SIZE - 1)
    for node in range(len(nodes)):
        below = downstream[node]
        x, y = nodes[node, 0], nodes[node, 1]
        run, fall = nodes[below, 0] - x, nodes[below, 1] - y
        per_length = 1.0 / (run * run + fall * fall + 1e-9)
        reach = (nodes[below, 3] + _BANK_CELLS + 0.75) * detail
        middle_x, middle_y = (x + 0.5 * run) * detail, (y + 0.5 * fall) * detail
        top, bottom = clamp(middle_y - reach, 0, last), clamp(middle_y + reach, 0, last)
        left, right = clamp(middle_x - reach, 0, last), clamp(middle_x + reach, 0, last)
        for row in range(int(top), int(bottom) + 1):
            for column in range(int(left), int(right) + 1):
                east, south = column / detail - x, row / detail - y
                along = clamp((east * run + south * fall) * per_length, 0.0, 1.0)
                east, south = east - run * along, south - fall * along
                half_width = nodes[node, 3] + (nodes[below, 3] - nodes[node, 3]) * along
                distance = math.sqrt(east * east + south * south) - half_width
                if distance < from_bank[row, column]:
                    from_bank[row, column] = distance
                    level[row, column] = nodes[node, 2] + (nodes[below, 2] - nodes[node, 2]) * along
                    width[row, column] = half_width
