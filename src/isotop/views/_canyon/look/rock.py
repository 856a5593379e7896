"""The canyon's decorative geology: a terrace curve, and the beds and soils that go with it."""

from functools import lru_cache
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
    _Formation(58.0, (222, 176, 130), (216, 162, 114), 1.2, 0.07),
    _Formation(60.0, (156, 84, 62), (206, 142, 100), 0.4, 0.13),
    _Formation(66.0, (196, 118, 78), (210, 150, 104), 2.2, 0.07),
    _Formation(TOP, (214, 164, 120), (216, 168, 122), 1.0, 0.07),
)

#: The z of the floor, the lower wall, the upper wall, the plateau and the mesas.
_ZONES = (5.0, 14.0, 27.0, 34.0, 52.0)


class _Country(NamedTuple):
    """Each zone's typical colours. The beds keep their contrasts, and take on these hues."""

    rock: tuple[Colour, Colour, Colour, Colour, Colour]
    soil: tuple[Colour, Colour, Colour, Colour, Colour]
    #: From 0 for sparse scrub to 1 for juniper woodland.
    scrub: float


_COUNTRIES = (
    _Country(  # Canyonlands, as _COLUMN has it
        ((148, 82, 66), (164, 96, 76), (190, 120, 84), (184, 116, 80), (200, 120, 78)),
        ((222, 192, 160), (188, 124, 94), (196, 122, 84), (206, 152, 102), (208, 144, 100)),
        0.0,
    ),
    _Country(  # Bryce: salmon and cream under sage
        ((170, 98, 78), (196, 110, 82), (212, 136, 102), (204, 152, 120), (212, 132, 96)),
        ((226, 204, 184), (212, 146, 118), (218, 160, 130), (190, 168, 126), (208, 164, 126)),
        0.75,
    ),
    _Country(  # Monument Valley: vermilion throughout
        ((124, 62, 54), (150, 76, 58), (182, 108, 76), (186, 120, 86), (188, 102, 68)),
        ((224, 186, 156), (174, 102, 78), (184, 106, 76), (190, 128, 94), (206, 140, 98)),
        0.45,
    ),
    _Country(  # Zion: white sandstone over red
        ((134, 66, 58), (168, 84, 64), (200, 138, 104), (204, 164, 126), (208, 156, 110)),
        ((216, 184, 154), (182, 106, 80), (204, 150, 116), (212, 184, 146), (212, 178, 136)),
        0.4,
    ),
    _Country(  # Painted Desert: mauve and rose clays
        ((120, 80, 80), (150, 92, 88), (184, 112, 92), (176, 116, 98), (192, 112, 88)),
        ((218, 200, 182), (168, 120, 110), (188, 124, 104), (186, 160, 142), (204, 156, 126)),
        0.0,
    ),
    _Country(  # Grand Canyon: buff limestone over dark red, under juniper
        ((104, 76, 72), (156, 80, 66), (184, 112, 82), (192, 146, 106), (198, 130, 88)),
        ((206, 186, 158), (162, 112, 88), (184, 122, 90), (184, 152, 108), (198, 158, 114)),
        1.0,
    ),
    _Country(  # Zabriskie Point: gold over chocolate
        ((116, 70, 58), (148, 88, 66), (194, 130, 82), (194, 136, 88), (194, 120, 74)),
        ((220, 204, 182), (170, 122, 86), (200, 142, 94), (212, 172, 120), (208, 156, 106)),
        0.0,
    ),
)


def shown_height(height: Array) -> Array:
    """Model height to z. It never falls, so higher land is always drawn higher."""
    heights, levels = zip(*_TERRACE, strict=True)
    shifts = (-0.002, 0.0, 0.002)
    return np.mean([np.interp(height + shift, heights, levels) for shift in shifts], axis=0)


def scrub_of(seed: int) -> float:
    return _country(seed).scrub


@lru_cache(maxsize=2)
def decorative_strata(seed: int = 0) -> Array:
    z = np.linspace(BOTTOM, TOP, STRATA_ROWS)
    table = np.zeros((STRATA_ROWS, 3))
    dice = iter(uniform((91 + seed) % 2**32, 2000).tolist())
    foot = BOTTOM
    for formation in _COLUMN:
        while foot < formation.top:
            top = min(foot + formation.bed * (0.3 + 1.6 * next(dice) ** 2), formation.top)
            tone = 1 + formation.contrast * (2 * next(dice) - 1) * np.array([1.0, 1.35, 1.5])
            rows = slice(np.searchsorted(z, foot), np.searchsorted(z, top, "right"))
            # Each bed is a ledge: a shadow under it and light on its lip.
            shadow = 0.20 * next(dice) * np.exp((foot - z[rows]) / 0.12)
            ledge = 1 - shadow + 0.07 * np.exp((z[rows] - top) / 0.15)
            table[rows] = np.outer(ledge, formation.rock * tone)
            foot = top
    laminae = np.interp(z, np.linspace(BOTTOM, TOP, 520), uniform(92, 520) ** 3)
    table *= 1.02 - np.outer(laminae, (0.09, 0.13, 0.14))
    table *= _recolouring(z, _country(seed).rock, _COUNTRIES[0].rock)
    return np.clip(table, 0, 255).astype(np.uint8)


@lru_cache(maxsize=2)
def soil_colours(seed: int) -> Array:
    """float32 RGB and a zero, from BOTTOM to TOP."""
    tops = np.array([formation.top for formation in _COLUMN])
    middles = tops - np.minimum(np.diff(tops, prepend=BOTTOM) / 2, 4)
    z = np.linspace(BOTTOM, TOP, 1024)
    channels = [np.interp(z, middles, [f.soil[channel] for f in _COLUMN]) for channel in range(3)]
    colours = np.stack(channels, 1) * _recolouring(z, _country(seed).soil, _COUNTRIES[0].soil)
    return np.column_stack([np.minimum(colours, 240), np.zeros_like(z)]).astype(np.float32)


def _country(seed: int) -> _Country:
    return _COUNTRIES[seed % len(_COUNTRIES)]


def _recolouring(z: Array, wanted: tuple[Colour, ...], usual: tuple[Colour, ...]) -> Array:
    """What multiplies red, green and blue at each height."""
    return np.stack([np.interp(z, _ZONES, gains) for gains in np.divide(wanted, usual).T], 1)
