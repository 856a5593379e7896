"""The land before any history: a plateau, a ragged scarp and a desert floor with one basin."""

from functools import cache
from typing import NamedTuple

import numpy as np

from isotop._base.units import SIZE
from isotop._numeric.arrays import Array, noise, ramp

BASIN_CELL = (200, 196)


class BaseLand(NamedTuple):
    height: Array
    #: The desert floor, continued under the plateau. Rivers cut no deeper.
    grade: Array
    #: 1 on the open floor, 0 from the foot of the scarp up.
    open_floor: Array
    #: Edge cells by which rivers leave the block. The plateau's edges are a watershed.
    outlets: Array


@cache
def base_land() -> BaseLand:
    y, x = np.mgrid[:SIZE, :SIZE].astype(np.float64)
    forward, sideways = (x + y) / np.sqrt(2), (x - y) / np.sqrt(2)

    # The scarp curves round the floor like an amphitheatre, so its rivers converge.
    # Its line depends on little but the distance along it, which leaves no holes or false buttes.
    along = sideways + 2.5 * noise(12, 50, 14) + SIZE / 2
    ragged = np.interp(along, np.arange(SIZE), noise(11, 90, 7, rough=0.45)[40], period=SIZE)
    rim = 192 + 0.0028 * sideways**2 + 7.5 * (ragged - ragged.mean())
    beyond_rim = forward - rim
    upland = 1 - np.clip((beyond_rim + 4) / 24, 0, 1)
    upland = 0.6 * upland + 0.4 * ramp(0, 1, upland)

    basin_x, basin_y = BASIN_CELL
    basin_forward, basin_sideways = (
        (basin_x + basin_y) / np.sqrt(2),
        (basin_x - basin_y) / np.sqrt(2),
    )
    from_basin = np.hypot(forward - basin_forward, (sideways - basin_sideways) * 0.72)
    shore = from_basin * (1 + 0.2 * noise(13, 60, 9, rough=0.45))
    from_edge = np.minimum(np.minimum(x, y), SIZE - 1 - np.maximum(x, y))
    grade = (
        0.074
        + 0.00058 * np.minimum(from_basin, 49 + 0.3 * from_basin)
        + 0.0016 * noise(14, 40, 11, rough=0.8)
    )
    grade += (0.031 * ramp(2, 44, np.abs(sideways + 22)) - 0.015) * ramp(40, 0, from_edge)
    grade -= 0.06 * ramp(25, 3, shore)

    plateau = (
        0.532
        - 0.00030 * forward
        + 0.00011 * np.abs(sideways)
        + 0.0052 * noise(15, 64, 12, rough=0.5)
    )
    plateau += 0.022 * ramp(26, 0, from_edge) ** 2
    height = grade + (plateau - grade) * upland
    return BaseLand(height, grade, ramp(0.12, 0.0, upland), (from_edge == 0) & (upland == 0))
