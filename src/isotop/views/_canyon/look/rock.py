"""The canyon's decorative geology: a terrace curve, and the beds and soils that go with it."""

from functools import cache
from typing import NamedTuple

import numpy as np

from isotop._numeric.arrays import Array, uniform
from isotop._scene import BOTTOM, STRATA_ROWS, TOP, Colour

#: Model height against z. Steep stretches draw as cliffs, gentle ones as slopes and benches.
_TERRACE = (
    (-0.10, -10.0),
    (0.000, -3.0),
    (0.160, 8.0),
    (0.205, 9.8),
    (0.225, 13.4),
    (0.260, 13.9),
    (0.310, 16.6),
    (0.340, 23.0),
    (0.372, 23.5),
    (0.415, 25.8),
    (0.445, 32.4),
    (0.465, 32.8),
    (0.486, 33.2),
    (0.490, 33.6),
    (0.502, 33.85),
    (0.506, 34.35),
    (0.517, 34.6),
    (0.620, 42.0),
    (0.740, 55.0),
    (1.000, 72.0),
)


class _Formation(NamedTuple):
    top: float
    rock: Colour
    #: What it weathers to on level ground.
    soil: Colour
    #: The typical thickness of its beds, and how much they differ.
    bed: float
    contrast: float


_COLUMN = (
    _Formation(-7.0, (92, 58, 62), (226, 208, 186), 1.3, 0.10),
    _Formation(-5.8, (176, 140, 118), (226, 208, 186), 0.6, 0.08),
    _Formation(-1.0, (124, 66, 56), (232, 216, 196), 1.1, 0.10),
    _Formation(1.6, (168, 104, 76), (230, 208, 182), 0.5, 0.10),
    _Formation(6.4, (140, 74, 62), (218, 184, 150), 0.9, 0.10),
    _Formation(9.8, (164, 92, 70), (200, 146, 112), 0.4, 0.13),
    _Formation(12.4, (164, 88, 62), (186, 116, 84), 1.4, 0.07),
    _Formation(13.7, (228, 204, 174), (216, 172, 134), 0.8, 0.04),
    _Formation(15.2, (132, 78, 76), (172, 112, 92), 0.35, 0.14),
    _Formation(16.8, (160, 104, 92), (178, 112, 88), 0.35, 0.14),
    _Formation(22.2, (186, 104, 68), (188, 108, 72), 2.4, 0.06),
    _Formation(23.4, (226, 164, 112), (208, 144, 100), 0.6, 0.06),
    _Formation(26.0, (140, 72, 58), (180, 102, 72), 0.4, 0.15),
    _Formation(30.6, (198, 130, 88), (200, 124, 82), 2.0, 0.06),
    _Formation(32.6, (222, 188, 146), (216, 176, 128), 0.9, 0.05),
    _Formation(33.7, (190, 122, 84), (214, 166, 116), 0.5, 0.10),
    _Formation(34.6, (176, 104, 74), (200, 140, 90), 0.5, 0.10),
    _Formation(37.0, (168, 96, 70), (192, 128, 84), 0.5, 0.10),
    _Formation(41.5, (150, 78, 60), (182, 110, 82), 0.45, 0.14),
    _Formation(42.3, (226, 180, 138), (198, 120, 80), 0.8, 0.04),
    _Formation(49.5, (188, 100, 66), (200, 136, 98), 2.8, 0.06),
    _Formation(50.4, (150, 70, 50), (208, 142, 96), 0.4, 0.10),
    _Formation(55.0, (218, 140, 86), (214, 156, 108), 1.6, 0.07),
    _Formation(TOP, (232, 192, 146), (222, 176, 128), 1.2, 0.07),
)


def shown_height(height: Array) -> Array:
    """Model height to z. It never falls, so higher land is always drawn higher."""
    heights, levels = zip(*_TERRACE, strict=True)
    shifts = (-0.002, 0.0, 0.002)
    return np.mean([np.interp(height + shift, heights, levels) for shift in shifts], axis=0)


@cache
def decorative_strata() -> Array:
    z = np.linspace(BOTTOM, TOP, STRATA_ROWS)
    table = np.zeros((STRATA_ROWS, 3))
    dice = iter(uniform(91, 2000).tolist())
    foot = BOTTOM
    for formation in _COLUMN:
        while foot < formation.top:
            top = min(foot + formation.bed * (0.3 + 1.6 * next(dice) ** 2), formation.top)
            tone = 1 + formation.contrast * (2 * next(dice) - 1) * np.array([1.0, 1.35, 1.5])
            rows = slice(np.searchsorted(z, foot), np.searchsorted(z, top, "right"))
            # Each bed is a ledge: a shadow under it and light on its lip.
            ledge = (
                1
                - 0.20 * next(dice) * np.exp((foot - z[rows]) / 0.12)
                + 0.07 * np.exp((z[rows] - top) / 0.15)
            )
            table[rows] = np.outer(ledge, formation.rock * tone)
            foot = top
    laminae = np.interp(z, np.linspace(BOTTOM, TOP, 520), uniform(92, 520) ** 3)
    table *= 1.02 - np.outer(laminae, (0.09, 0.13, 0.14))
    return np.clip(table, 0, 255).astype(np.uint8)


@cache
def soil_colours() -> Array:
    """float32 RGB and a zero, from BOTTOM to TOP."""
    tops = np.array([formation.top for formation in _COLUMN])
    middles = tops - np.minimum(np.diff(tops, prepend=BOTTOM) / 2, 4)
    z = np.linspace(BOTTOM, TOP, 1024)
    channels = [np.interp(z, middles, [f.soil[channel] for f in _COLUMN]) for channel in range(3)]
    return np.stack([*channels, np.zeros_like(z)], 1).astype(np.float32)
