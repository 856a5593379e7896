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
from isotop.render._camera import FOCUS, Camera, projection
from isotop.render._drape import FEATHER_PIXELS
from isotop.render._frame import DEPTH_PIXELS, Photo
from isotop.render._vista.country import Country
from isotop.render._vista.exposure import STRIP_COLUMNS, THREADS, Exposure

_RAYS_A_THREAD = 17_000
_CLOUD_SLICES = 8
_BAND_ROWS = 96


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
    shrink = min(math.sqrt(_RAYS_A_THREAD * THREADS / (width * height)), 1.0)
    columns, rows = (max(round(side * shrink), 2) for side in size)
    small = Exposure(country, camera, columns, rows, storms)
    if not (photo and photo.view.eye and min(photo.depths.shape) > 1):
        photo = Photo(small.picture, small.depths, seen._replace(eye=None))
    then, shrink = photo.view, small.seen.scale / seen.scale
    # From where the photo was taken it is all true, and what it covers needs no rays.
    unmoved = then.eye == seen.eye
    if unmoved:
        small.wanted[:] = ~_covered(small, photo)
        small.depths[:] = -FOCUS
    trace = partial(small.trace, (0.5, 0.5), 1.0, _CLOUD_SLICES)
    list(pool.map(trace, range(0, columns, STRIP_COLUMNS)))

    picture = np.empty((height, max(width, RAYS), 4), np.uint8)
    corner = small.seen.origin_x - 0.5, small.seen.origin_y - 0.5
    strictness = 0.0 if unmoved else 1.0 if then.eye else -1.0
    views = seen.numbers, (then if then.eye else seen).numbers
    sources = (small.picture, small.depths), (photo.pixels, photo.depths)
    stretch = partial(_stretch, *sources, *views, (*corner, shrink, strictness), picture)
    list(pool.map(stretch, range(0, height, _BAND_ROWS)))
    return np.ascontiguousarray(picture[:, :width])


def _covered(small: Exposure, photo: Photo) -> Array:
    """Which pixels lie well inside a photo from the same eye."""
    rows, columns = small.wanted.shape
    assert small.seen.eye
    east, south, up = small.seen.ray(np.arange(columns) + 0.5, np.arange(rows)[:, None] + 0.5)
    x, y, z = small.seen.eye
    column, row = photo.view.to_screen(x + east, y + south, z + up)
    height, width, _ = photo.pixels.shape
    margin = FEATHER_PIXELS + 5 * photo.view.scale / small.seen.scale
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
