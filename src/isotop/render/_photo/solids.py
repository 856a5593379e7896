"""Draws boulders and bushes over the traced land, and the shadows that they cast on it.

Offsets from a piece's centre count its radii.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from isotop._numeric import simd
from isotop._numeric.arrays import Array, uniform
from isotop._numeric.jit import clamp, helper, kernel, smoothstep
from isotop.render._camera import FOCUS
from isotop.render._daylight import Lamps, or_dusk
from isotop.render._photo.film import PictureRows
from isotop.render._photo.litter import SHADOW_RADII, SMALLEST_PIXELS, Pieces

_SHAPES, _FACETS = 32, 7
#: What is left of sunlit ground in a shadow.
_SHADE = (0.46, 0.52, 0.74, 0.0)


@cache
def boulder_shapes() -> Array:
    """Each lies between pairs of parallel planes: their normal, and how far out they are."""
    dice = uniform(122, _SHAPES * _FACETS * 4).reshape(_SHAPES, _FACETS, 4)
    normals = 1.1 * (dice[..., :3] - 0.5) + np.vstack([np.eye(3), np.zeros((_FACETS - 3, 3))])
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    return np.dstack([normals, 0.5 + 0.28 * dice[..., 3]]).astype(np.float32)


@helper
def _speckle(grain: Array, u: float, v: float) -> Any:
    return simd.load(grain, ((int(v + 256.0) & 255) * len(grain) + (int(u + 256.0) & 255)) * 4, 4)


@helper
def _boulder(shapes: Array, dice: float, offset: Any, eye: Any) -> tuple[float, float, Any]:
    """How far inside the outline a ray passes, the depth at which it strikes, and the normal."""
    near, far, normal = 1.2, -1.2, eye
    for facet in range(_FACETS):
        plane = simd.load(shapes, (int(dice * (_SHAPES - 0.01)) * _FACETS + facet) * 4, 4)
        facing = simd.total(plane * eye) + 1e-6
        middle, half = -simd.total(plane * offset) / facing, simd.lane(plane, 3) / abs(facing)
        far = clamp(far, middle - half, 9.0)
        if middle + half < near:
            near, normal = middle + half, plane * math.copysign(1.0, facing)
    return 0.4 * (near - far), near, normal


@helper
def _bush(leaves: Any, offset: Any, eye: Any) -> tuple[float, float, Any]:
    """The same for a bush."""
    squared = simd.total(offset * offset * simd.rgba(1.0, 1.0, 1.6, 0.0))
    depth = math.sqrt(clamp(0.8 - squared, 0.02, 1.0))
    normal = (offset + eye * depth + leaves * 0.33) * 0.9
    return 0.76 + 0.15 * simd.lane(leaves, 3) - math.sqrt(squared), depth, normal


@helper
def _placed(view: Any, centre: Any, right: Any, down: Any, back: Any) -> Any:
    """A piece's column, row and depth, its pixels to a cell, and the way to the camera."""
    scale, eye = view[0], back
    if len(view) > 7:  # a vista; numba compiles only the branch that it takes
        centre = centre - simd.rgba(view[7], view[8], view[9], 0.0)
        nearness = -1.0 / simd.total(centre * back)
        scale, eye = scale * FOCUS * nearness, centre * simd.rgba(-1, -1, -1, 0) * nearness
    x, y = view[1] + simd.total(centre * right) * scale, view[2] + simd.total(centre * down) * scale
    return x, y, simd.total(centre * back), scale, eye


@helper
def _pixels(middle: float, reach: float, first: int, last: int) -> Any:
    start, end = clamp(middle - reach, first, last), clamp(middle + reach + 1, first, last)
    return range(int(start), int(end))


@kernel
def cast_shadows(rows: PictureRows, places: Array, grain: Array, lamps: Lamps) -> None:
    """The picture's alpha is how sunlit each pixel is, so that nothing is shaded twice."""
    picture, depths, top, bottom, axes, view = rows
    right, down, back = simd.load(axes, 0, 4), simd.load(axes, 4, 4), simd.load(axes, 8, 4)
    sun, width = simd.rgba(lamps[0], lamps[1], or_dusk(lamps.hour).sun_z, 0.0), depths.shape[1]
    for piece in range(len(places)):
        centre, radius = simd.load(places, 4 * piece, 4), places[piece, 3]
        x, y, middle, scale, eye = _placed(view, centre, right, down, back)
        reach = radius * scale
        # In a vista, a shadow that falls away from the eye also runs towards the horizon.
        flat = sun - eye * simd.total(sun * back) if len(view) > 7 else sun
        half_x = -0.5 * SHADOW_RADII * reach * simd.total(flat * right)
        half_y = -0.5 * SHADOW_RADII * reach * simd.total(flat * down)
        strength = smoothstep(SMALLEST_PIXELS, 2.0 * SMALLEST_PIXELS, reach)
        for row in _pixels(y + half_y, abs(half_y) + reach, top, bottom):
            for column in _pixels(x + half_x, abs(half_x) + reach, 0, width):
                offset = (right * (column + 0.5 - x) + down * (row + 0.5 - y)) * (1.0 / reach)
                offset = offset + eye * ((depths[row, column] - middle) / radius)
                along = -simd.total(offset * sun)
                if not -1.2 < along < SHADOW_RADII:
                    continue
                aside = offset + sun * clamp(along, 0.0, SHADOW_RADII)
                across = 200.0 * places[piece, 0] + 9.0 * simd.total(aside)
                ragged = _speckle(grain, across, 9.0 * simd.lane(aside, 2))
                inside = 0.7 + 0.07 * simd.lane(ragged, 3) - math.sqrt(simd.total(aside * aside))
                cover = clamp(0.5 + inside * clamp(reach, 0.0, 7.0), 0.0, strength)
                cover *= smoothstep(SHADOW_RADII, SHADOW_RADII - 1.0, along)
                at = (row * width + column) * 4
                under = simd.load(picture, at, 4)
                cover *= simd.lane(under, 3) * (1.0 / 255.0)
                # Even in shade, the ground is darker close under a piece.
                contact = 1.0 - 0.35 * strength * smoothstep(1.25, 0.3, simd.total(offset * offset))
                shade = 1.0 + (simd.rgba(*_SHADE) - 1.0) * cover
                simd.store(picture, at, under * shade * contact)


@kernel
def draw_pieces(
    rows: PictureRows, pieces: Pieces, shapes: Array, grain: Array, lamps: Lamps
) -> None:
    """`shapes` is boulder_shapes(), and `grain` is grain_tile()."""
    (places, colours, traits), hour = pieces, or_dusk(lamps.hour)
    picture, depths, top, bottom, axes, view = rows
    right, down, back = simd.load(axes, 0, 4), simd.load(axes, 4, 4), simd.load(axes, 8, 4)
    sun, width = simd.rgba(lamps[0], lamps[1], 1.5 * hour.sun_z, 0.0), depths.shape[1]
    for piece in range(len(places)):
        centre, radius, dice = simd.load(places, 4 * piece, 4), places[piece, 3], traits[piece, 2]
        sunlight = simd.rgba(hour.sun[0], hour.sun[1], hour.sun[2], 0.0) * (0.75 * traits[piece, 0])
        skylight = simd.rgba(hour.sky[0], hour.sky[1], hour.sky[2], 0.0) * traits[piece, 1]
        bounce = simd.rgba(hour.bounce[0], hour.bounce[1], hour.bounce[2], 0.0)
        x, y, middle, scale, eye = _placed(view, centre, right, down, back)
        reach = radius * scale
        strength = smoothstep(SMALLEST_PIXELS, 2.0 * SMALLEST_PIXELS, reach)
        for row in _pixels(y, 1.2 * reach, top, bottom):
            for column in _pixels(x, 1.2 * reach, 0, width):
                offset = (right * (column + 0.5 - x) + down * (row + 0.5 - y)) * (1.0 / reach)
                spot = offset * (6.0 + 36.0 * radius) + 200.0 * dice
                east, south, rise = simd.lane(spot, 0), simd.lane(spot, 1), simd.lane(spot, 2)
                speckle = _speckle(grain, east + 0.6 * rise, south - rise)
                if traits[piece, 3]:
                    inside, depth, normal = _bush(speckle, offset, eye)
                else:
                    inside, depth, normal = _boulder(shapes, dice, offset, eye)
                depth = middle + depth * radius
                cover = clamp(0.5 + inside * reach, 0.0, strength)
                if cover > 0.0 and depth > depths[row, column]:
                    up, facing = simd.lane(normal, 2), clamp(simd.total(normal * sun), 0.0, 1.0)
                    light = sunlight * facing + skylight * (0.62 + 0.3 * clamp(up, -1.0, 1.0))
                    tone = 0.98 + 0.045 * simd.lane(speckle, 0) + 0.18 * simd.lane(offset, 2)
                    seen = simd.load(colours, 4 * piece, 4) * simd.sqrt(light + bounce * 0.7) * tone
                    at = (row * width + column) * 4
                    under = simd.load(picture, at, 4)
                    simd.store(picture, at, under + (seen - under) * cover)
                    if cover > 0.5:
                        depths[row, column] = depth
