"""A vista while the camera moves: few rays, stretched to size, under what the last photo shows."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np

from isotop._numeric.arrays import Array
from isotop._numeric.bundle import (
    each,
    larger,
    mix,
    numbered,
    parts,
    quad,
    smaller,
    smoothstep,
    some,
)
from isotop._numeric.jit import kernel
from isotop._numeric.lookups import bilinear, put
from isotop._numeric.vectors import RAYS
from isotop._scene import Storm
from isotop.render._camera import FOCUS, Camera, Projection, projection
from isotop.render._drape import FEATHER_PIXELS
from isotop.render._frame import DEPTH_PIXELS, Photo
from isotop.render._vista.country import Country
from isotop.render._vista.exposure import STRIP_COLUMNS, THREADS, Exposure

_RAYS_A_THREAD = 17_000
_CLOUD_SLICES = 8
_BAND_ROWS = 96
#: The grid on which the share that a photo leaves bare is judged, and the least that counts.
_COARSE, _LEAST_BARE = (33, 19), 0.25


def draft(
    country: Country,
    camera: Camera,
    size: tuple[int, int],
    storms: Sequence[Storm],
    photo: Photo | None,
    pool: Executor,
) -> Array:
    """uint8 RGBA."""
    (width, height), seen = size, projection(camera, *size)
    photo = photo if photo and photo.view.eye and min(photo.depths.shape) > 1 else None
    # From where the photo was taken it is all true, so the rays go to what it does not cover.
    covering = photo if photo and photo.view.eye == seen.eye else None
    bare = max(1 - _covered(seen, size, _COARSE, covering).mean(), _LEAST_BARE)
    shrink = min(math.sqrt(_RAYS_A_THREAD * THREADS / (bare * width * height)), 1.0)
    columns, rows = (max(round(side * shrink), 2) for side in size)
    small = Exposure(country, camera, columns, rows, storms)
    small.wanted[:] = ~_covered(seen, size, (columns, rows), covering)
    strips = range(0, columns, STRIP_COLUMNS)
    wanted = [left for left in strips if small.wanted[:, left : left + STRIP_COLUMNS].any()]
    list(pool.map(partial(small.trace, (0.5, 0.5), 1.0, _CLOUD_SLICES), wanted))

    picture = np.empty((height, max(width, RAYS), 4), np.uint8)
    corner = small.seen.origin_x - 0.5, small.seen.origin_y - 0.5
    fit = *corner, small.seen.scale / seen.scale, 0.0 if covering else 1.0 if photo else -1.0
    photo = photo or Photo(small.picture, small.depths, seen)
    sources = (small.picture, small.depths), (photo.pixels, photo.depths)
    stretch = partial(_stretch, *sources, seen.numbers, photo.view.numbers, fit, picture)
    list(pool.map(stretch, range(0, height, _BAND_ROWS)))
    return np.ascontiguousarray(picture[:, :width])


def _covered(
    seen: Projection, size: tuple[int, int], grid: tuple[int, int], photo: Photo | None
) -> Array:
    """Which squares of a grid over the picture lie well inside a photo from the same eye."""
    if not (photo and seen.eye):
        return np.zeros(grid[::-1], np.bool_)
    columns, rows = ((np.arange(n) + 0.5) * side / n for n, side in zip(grid, size, strict=True))
    (east, south, up), (x, y, z) = seen.ray(columns, rows[:, None]), seen.eye
    column, row = photo.view.to_screen(x + east, y + south, z + up)
    height, width, _ = photo.pixels.shape
    square = size[0] / grid[0] * photo.view.scale / seen.scale
    # A square that is drawn is mixed with its neighbours, which must be drawn too.
    margin = FEATHER_PIXELS + (0 if grid == _COARSE else 5 * square)
    inside: Array = abs(column - width / 2) < width / 2 - margin
    return inside & (abs(row - height / 2) < height / 2 - margin)


@kernel
def _stretch(
    small: tuple[Array, Array],
    photo: tuple[Array, Array],
    view: tuple[float, ...],
    then: tuple[float, ...],
    fit: tuple[float, ...],
    picture: Array,
    top: int,
) -> None:
    """Each source is its pixels and depths. `fit` is the small one's origin and relative size, and
    then 1 if the photo's depths must agree, 0 if they need not, and -1 if there is no photo.
    """
    (height, width, _), (origin_x, origin_y, shrink, strictness) = picture.shape, fit
    focal, old_focal = view[0] * FOCUS, then[0] * FOCUS
    half_y, half_x = 0.5 * photo[0].shape[0], 0.5 * photo[0].shape[1]
    for row in range(top, top + _BAND_ROWS if top + _BAND_ROWS < height else height):
        for start in range(0, width, RAYS):
            first = start if start + RAYS < width else width - RAYS
            right, down = numbered(first) + (0.5 - view[1]), each(row + 0.5 - view[2])
            u, v = origin_x + right * shrink, origin_y + down * shrink
            ahead = -bilinear(small[1], u, v) if strictness > 0.0 else each(FOCUS)
            across, drop = right * ahead * (1.0 / focal), down * ahead * (1.0 / focal)
            x = (view[7] - then[7]) + across * view[4] - ahead * view[3]
            y = (view[8] - then[8]) - across * view[3] - ahead * view[4]
            far = larger(-x * then[3] - y * then[4], 1e-3)
            scale = old_focal / far
            column = then[1] + (x * then[4] - y * then[3]) * scale
            line = then[2] + (drop + (then[9] - view[9])) * scale
            inset = smaller(half_x - abs(column - half_x), half_y - abs(line - half_y))
            trust = smoothstep(0.0, FEATHER_PIXELS, inset) * (1.0 if strictness >= 0.0 else 0.0)
            if strictness > 0.0 and some(trust):
                was = -bilinear(photo[1], column * (1 / DEPTH_PIXELS), line * (1 / DEPTH_PIXELS))
                trust = trust * smoothstep(0.1, 0.04, abs(was - far) / far)
            colour = quad(0.0, 0.0, 0.0, 0.0)
            if some(1.0 - trust):
                colour = bilinear(small[0], u, v)
            if some(trust):
                colour = mix(colour, bilinear(photo[0], column - 0.5, line - 0.5), trust)
            red, green, blue, _ = parts(colour)
            put(picture, row * width + first, quad(red, green, blue, 255.0))
