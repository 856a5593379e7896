"""Between pixels and rays: which rays a strip of the picture needs, and what they leave on it."""

import math
from typing import Any, NamedTuple

import numpy as np

from isotop._numeric import simd
from isotop._numeric.arrays import Array
from isotop._numeric.grids import bilinear
from isotop._numeric.jit import clamp, helper, kernel
from isotop._scene import BOTTOM, SPAN, TOP
from isotop.render._camera import FOCUS
from isotop.render._daylight import HAZE, THICKEST_HAZE
from isotop.render._photo.rays import NOTHING

_STRIDE_CELLS = 0.3
#: Pixels that differ from their neighbours by this much green are edges.
_EDGE_CONTRAST = 60


class PictureRows(NamedTuple):
    """The rows from `top` to `bottom` of a traced picture, which kernels finish in place."""

    picture: Array
    #: How far each pixel's land is towards the camera, in cells, or NOTHING.
    depths: Array
    top: int
    bottom: int
    #: The directions right, down and towards the camera, as rows of four.
    axes: Array
    #: A Projection's numbers.
    view: tuple[float, ...]


@helper
def at_depth(view: Any, on_film: Any, eye: Any, depth: float) -> Any:
    """The point that a pixel shows."""
    if len(view) > 7:  # a vista
        return simd.rgba(view[7], view[8], view[9], 0.0) + (eye - on_film / FOCUS) * depth
    return on_film + eye * depth


@helper
def _crossing(start: float, direction: float) -> tuple[float, float]:
    """The distances between which a line lies on the block, along one axis."""
    if abs(direction) < 1e-9:
        return (-1e9, 1e9) if 0.0 <= start <= SPAN else (1e9, -1e9)
    first, second = -start / direction, (SPAN - start) / direction
    return (first, second) if first < second else (second, first)


@kernel
def find_depth_bounds(
    heights: Array, view: tuple[float, ...], left: float, shift: float, bounds: Array
) -> None:
    """For each column and row of a strip, the depths at which a ray enters the uncut land and
    leaves the block. The rays pass through `left` + column and `shift` + row.
    """
    scale, origin_x, origin_y, sin_yaw, cos_yaw, sin_pitch, cos_pitch = view
    rows, per_ground = bounds.shape[1], 1.0 / clamp(cos_pitch, 1e-6, 1.0)
    per_height, pixel = 1.0 / sin_pitch, 1.0 / scale
    for column in range(len(bounds)):
        across = (left + column - origin_x) * pixel
        back_x, front_x = _crossing(across * cos_yaw, sin_yaw)
        back_y, front_y = _crossing(-across * sin_yaw, cos_yaw)
        back, front = clamp(back_x, back_y, 1e9), clamp(front_x, -1e9, front_y)
        row, summit = rows - 1, TOP
        in_frame = ((rows - origin_y) * pixel + TOP * cos_pitch) * per_height
        near = far = clamp(in_frame, back, front)
        point = math.ceil(far / _STRIDE_CELLS)
        while row >= 0 and back < front:
            x, y = across * cos_yaw + far * sin_yaw, far * cos_yaw - across * sin_yaw
            z = bilinear(heights, x, y)
            reached = origin_y + (far * sin_pitch - z * cos_pitch) * scale - shift
            while row >= 0 and row >= reached:
                below = (row + shift - origin_y) * pixel
                level, lift = below * sin_pitch, below * cos_pitch
                ceiling = (clamp(summit, z, TOP) + 0.1 + lift) * per_height
                floor = (BOTTOM + lift) * per_height
                bounds[column, row, 0] = clamp((near - level) * per_ground, NOTHING, ceiling)
                bounds[column, row, 1] = clamp((back - level) * per_ground, floor, -NOTHING)
                row -= 1
            if far <= back:
                break
            near, summit, point = far, z, point - 1
            far = clamp(point * _STRIDE_CELLS, back, front)
        for above in range(row + 1):
            bounds[column, above, 0] = bounds[column, above, 1] = NOTHING


@kernel
def list_rays(
    bounds: Array,
    wanted: Array,
    view: tuple[float, ...],
    left: int,
    shift: tuple[float, float],
    rays: Array,
    pixels: Array,
) -> int:
    """List the rays of a strip's wanted pixels, in small patches so that a bundle is alike."""
    columns, rows, width, count = len(bounds), len(wanted), wanted.shape[1], 0
    for first in range(0, columns, 4):
        for row in range(rows):
            for column in range(first, first + 4 if first + 4 < columns else columns):
                start, end = bounds[column, row, 0], bounds[column, row, 1]
                if start > end and wanted[row, left + column]:
                    across = (left + column + shift[0] - view[1]) / view[0]
                    below = (row + shift[1] - view[2]) / view[0]
                    simd.store(rays, 4 * count, simd.rgba(across, below, start, end))
                    pixels[count] = row * width + left + column
                    count += 1
    return count


@kernel
def write_pixels(
    rays: Array, colours: Array, pixels: Array, weight: float, depths: Array, picture: Array
) -> None:
    """Mix each ray's colour into its pixel. The first, of weight 1, also leaves its depth."""
    for ray in range(len(pixels)):
        if rays[ray, 2] > NOTHING:
            at = pixels[ray]
            under = simd.load(picture, 4 * at, 4)
            simd.store(picture, 4 * at, under + (simd.load(colours, 4 * ray, 4) - under) * weight)
            if weight == 1.0:
                simd.store(depths, at, simd.load(rays, 4 * ray + 2, 1))


@kernel
def find_edges(picture: Array, wanted: Array) -> None:
    """Mark in `wanted` the pixels that are worth more rays."""
    rows, width = wanted.shape
    for row in range(1, rows - 1):
        for column in range(1, width - 1):
            twice = 2.0 * picture[row, column, 1]
            contrast = abs(twice - picture[row - 1, column, 1] - picture[row + 1, column, 1])
            contrast += abs(twice - picture[row, column - 1, 1] - picture[row, column + 1, 1])
            wanted[row, column] = contrast > _EDGE_CONTRAST


@kernel
def add_haze(rows: PictureRows, ramp: tuple[float, float]) -> None:
    """`ramp` is from haze_ramp(). This also makes the picture opaque."""
    picture, depths, top, bottom, _, view = rows
    scale, _, origin_y, _, _, sin_pitch, cos_pitch = view
    haze, width = simd.rgba(HAZE[0], HAZE[1], HAZE[2], 0.0), depths.shape[1]
    for row in range(top, bottom):
        level = (row + 0.5 - origin_y) / scale * sin_pitch
        for column in range(width):
            at, depth = (row * width + column) * 4, depths[row, column]
            if depth > NOTHING:
                share = clamp(ramp[0] + ramp[1] * (level + depth * cos_pitch), 0.0, THICKEST_HAZE)
                colour = simd.load(picture, at, 4)
                simd.store(picture, at, colour + (haze - colour) * share)
            picture[row, column, 3] = 255


def dissolve(old: Array, new: Array, share: float) -> None:
    """Take a picture part of the way to another, in place."""
    _dissolve(old.ravel(), new.ravel(), int(256 * share))


@kernel
def _dissolve(old: Array, new: Array, share: int) -> None:
    kept, added = np.uint16(256 - share), np.uint16(share)
    for at in range(len(old)):
        old[at] = np.uint16(old[at] * kept + new[at] * added + np.uint16(128)) >> 8
