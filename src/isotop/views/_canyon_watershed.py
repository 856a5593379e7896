"""Where a plot's rain goes, and whose rain reaches a place."""

from collections.abc import Iterable

import numpy as np

from isotop._arrays import Array
from isotop.geology._grid import SIZE
from isotop.geology._terrain import RAIN_SIGMA
from isotop.views._canyon_plots import Holding

#: Paths are followed for 2 to this power cells, which is longer than any river.
_DOUBLINGS = 10
_MOST_SOURCES = 256


def downstream(receivers: Array, cell: tuple[int, int]) -> Array:
    """The flat indices of cells that the heart of a plot's rain runs over."""
    offsets = np.rint(np.linspace(-0.7, 0.7, 3) * RAIN_SIGMA).astype(np.intp)
    x, y = (np.clip(centre + offsets, 0, SIZE - 1) for centre in cell)
    below, reached = receivers.ravel(), set()
    for at in (y[:, None] * SIZE + x).ravel().tolist():
        while at not in reached:
            reached.add(at)
            at = below.item(at)
    return np.array(sorted(reached))


def catchment(receivers: Array, mouth: Array) -> Array:
    """The cells that drain through any cell of the mask `mouth`."""
    drains, jump = mouth.ravel().copy(), receivers.ravel()
    for _ in range(_DOUBLINGS):
        drains |= drains[jump]
        jump = jump[jump]
    return drains.reshape(mouth.shape)


def sources(area: Array, holdings: Iterable[Holding], now_ms: int) -> list[tuple[Holding, float]]:
    """Each plot's share of the recent rain on a mask, largest first."""
    rainiest = sorted(holdings, key=lambda holding: -holding.recent_rain(now_ms))[:_MOST_SOURCES]
    if not rainiest:
        return []
    centres = np.array([holding.account.cell for holding in rainiest])
    across, down = (_spread(centres[:, axis]) for axis in (0, 1))
    caught = (np.einsum("py,yx->px", down, area.astype(np.float32)) * across).sum(axis=1)
    rain = caught * [holding.recent_rain(now_ms) for holding in rainiest]
    shares = rain / max(rain.sum(), 1.0)
    return [(rainiest[row], float(shares[row])) for row in np.argsort(-shares) if shares[row] > 0]


def _spread(centres: Array) -> Array:
    """The rain's density along one axis, reflected at the edges as the droplets are."""
    along, centres = np.arange(SIZE), centres[:, None]
    images = np.array([centres, -centres, 2 * (SIZE - 1) - centres])
    density: Array = np.exp(-0.5 * ((along - images) / RAIN_SIGMA) ** 2).sum(axis=0)
    return (density / density.sum(axis=1, keepdims=True)).astype(np.float32)
