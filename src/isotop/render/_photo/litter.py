"""Boulders and scrub: where they lie, how large they are and what colour."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from isotop._numeric.arrays import Array, ramp, uniform
from isotop._scene import BOTTOM, DAMP, SPAN, STRATA_ROWS, TOP, Relief
from isotop.render._camera import Projection
from isotop.render._daylight import SUNKEN_DARKNESS, hour_of
from isotop.render._photo.textures import grain_tile

#: No shadow is longer than this many radii.
SHADOW_RADII = 5.5
#: Pieces fade in from this radius in pixels to twice as much.
SMALLEST_PIXELS = 0.8
_SITES = 200_000
#: The radius of the nth site is _LARGEST * (1 + n / _MANY) ** -_TAPER cells.
_LARGEST, _MANY, _TAPER = 0.7, 1100, 0.38
_JUNIPER, _SAGE = np.array([88, 98, 58]), np.array([150, 148, 104])

Lookup = Callable[[Array, Array, Array], Array]


class Pieces(NamedTuple):
    """float32 tables with four numbers to a piece."""

    #: x, y, z and the radius.
    places: Array
    colours: Array
    #: Its shares of sun and of sky; a throw of the dice for its shape; and 1 for a bush.
    traits: Array


def scatter(
    relief: Relief, form: Array, lies: Array, view: Projection, width: int, height: int
) -> Pieces:
    """Those in view that are large enough to see. The land decides what each fixed site holds."""
    sites = sites_from(SMALLEST_PIXELS / view.scale)
    x, y = sites[:2]
    below: Any = _nearest(relief.heights, x, y)
    column, row = view.to_screen(x, y, below)
    margin = SHADOW_RADII * _LARGEST * view.scale
    seen = (abs(column - width / 2) < width / 2 + margin) & (
        abs(row - height / 2) < height / 2 + margin
    )
    return pieces_at(sites[:, seen], relief, form, lies, _nearest)


def pieces_at(sites: Array, relief: Relief, form: Array, lies: Array, nearest: Lookup) -> Pieces:
    """What some sites hold. `nearest` reads the relief's grids, the form and the lies."""
    (x, y, radius, dice), leafy = _occupied(relief, form, lies, sites, nearest)
    z, cut, _, shadow = nearest(form, x, y).T
    dice = dice * 977 % 1
    age = ramp(0.1, 0.34, radius + 0.2 * (dice - 0.5))[:, None]
    source = (z + 1 + 6 * dice - BOTTOM) * (STRATA_ROWS / (TOP - BOTTOM))
    fallen = relief.strata[source.astype(np.intp).clip(0, STRATA_ROWS - 1)]
    stone = 0.7 * fallen + 0.34 * nearest(relief.ground, x, y)[:, :3]
    colours = np.where(leafy[:, None], _SAGE + (_JUNIPER - _SAGE) * age, stone)
    colours = colours * hour_of(relief.aspect).tint
    z = z + np.where(leafy, 0.45, 0.2) * radius - 0.5 * cut
    lit = ramp(-0.4, 0.0, z + 0.5 * radius - shadow)
    openness = 1 / (1 + SUNKEN_DARKNESS * np.clip(nearest(lies[..., 2], x, y) - z, -1.5, 20))
    tables = ((x, y, z, radius), (*colours.T, 0 * x), (lit, openness, dice, leafy))
    return Pieces(*(np.stack(table, 1).astype(np.float32) for table in tables))


def bushes(relief: Relief, form: Array, lies: Array, least_radius: float) -> Array:
    """A row of x and a row of y."""
    sites, leafy = _occupied(relief, form, lies, sites_from(least_radius), _nearest)
    return sites[:2, leafy]


def _occupied(
    relief: Relief, form: Array, lies: Array, sites: Array, nearest: Lookup
) -> tuple[Array, Array]:
    """The sites that hold something, and whether that is a bush."""
    x, y, radius, dice = sites
    clumps = _nearest(grain_tile(), x % SPAN, y % SPAN)
    stony = 0.004 + nearest(lies[..., 3], x, y) * (0.65 + 0.25 * clumps[:, 3])
    green = nearest(relief.scrub, x, y) * (0.15 + 0.85 * ramp(-1.0, 1.4, clumps[:, 0]))
    leafy = dice > 1 - green * ramp(0.62, 0.42, radius) * (0.45 + 0.55 * ramp(0.1, 0.3, radius))
    room = (nearest(form[..., 1], x, y) < 0.7) & (nearest(relief.ground[..., 3], x, y) <= DAMP)
    kept = room & (leafy | (dice < stony))
    return sites[:, kept], leafy[kept]


def sites_from(least_radius: float) -> Array:
    """Rows of x, y, radius and dice, largest first."""
    count = int(min(max(_MANY * ((_LARGEST / least_radius) ** (1 / _TAPER) - 1), 1), _SITES))
    return _all_sites(1 << count.bit_length())[:, :count]


@cache
def _all_sites(count: int) -> Array:
    x, y, dice = uniform(121, 3 * min(count, _SITES)).reshape(-1, 3).T
    radius = _LARGEST * (1 + np.arange(len(x)) / _MANY) ** -_TAPER
    return np.array([1 + (SPAN - 2) * x, 1 + (SPAN - 2) * y, radius, dice], np.float32)


def _nearest(grid: Array, x: Array, y: Array) -> Array:
    detail = (len(grid) - 1) / SPAN
    return grid[(y * detail + 0.5).astype(np.intp), (x * detail + 0.5).astype(np.intp)]
