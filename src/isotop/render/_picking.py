"""Lines of sight across the land: what is under a pixel, and what can be seen."""

import math
from typing import NamedTuple

from isotop._numeric.arrays import Array
from isotop._numeric.grids import bilinear
from isotop._numeric.jit import brief_kernel, clamp, helper
from isotop._scene import BOTTOM, SPAN, TOP, Point
from isotop.render._camera import Projection

_PICK_STEP = 0.1
#: A point this far under the surface still counts as seen.
_CLEARANCE = 1.0
#: A level ray would never reach the top or the bottom.
_FARTHEST = 700.0


class Hit(NamedTuple):
    point: Point
    on_side: bool


def ground(heights: Array, x: float, y: float) -> float:
    """The height of the land at a position, which is moved onto the block if it is off it."""
    return _ground(heights, float(x), float(y))


def pick(
    heights: Array, view: Projection, column: float, row: float, step: float = _PICK_STEP
) -> Hit | None:
    if view.eye:
        start, (east, south, up) = view.eye, (-float(each) for each in view.ray(column, row))
    else:
        start, (east, south, up) = view.to_world(column, row, TOP), towards_camera(view)
    distance, on_side = _first_hit(heights, *start, -east, -south, -up, step)
    if distance < 0 or (on_side and view.eye):  # the country beyond is nobody's
        return None
    x, y, z = (a - b * distance for a, b in zip(start, (east, south, up), strict=True))
    return Hit((x, y, z), on_side)


def visible(heights: Array, view: Projection, point: Point) -> bool:
    x, y, z = map(float, point)
    if view.eye:
        way = view.eye[0] - x, view.eye[1] - y, view.eye[2] - z - _CLEARANCE
        length = math.hypot(*way) + 1e-9
        east, south, up = (each / length for each in way)
        blocked_at = _first_hit(heights, x, y, z + _CLEARANCE, east, south, up, 0.5)[0]
        return view.ahead(x, y) > 1 and not 0 <= blocked_at < length
    return _first_hit(heights, x, y, z + _CLEARANCE, *towards_camera(view), 0.5)[0] < 0


def towards_camera(view: Projection) -> Point:
    return view.sin_yaw * view.cos_pitch, view.cos_yaw * view.cos_pitch, view.sin_pitch


@helper
def hidden(
    heights: Array, x: float, y: float, z: float, eye: tuple[float, ...], highest: float
) -> bool:
    """A quick, coarse test for many points.

    `eye` is the direction of the camera and a 0, or a vista's eye and a 1.
    """
    z += _CLEARANCE
    east, south, up, left = eye[0], eye[1], eye[2], _FARTHEST
    if eye[3]:
        left = math.sqrt((east - x) ** 2 + (south - y) ** 2 + (up - z) ** 2)
        east, south, up = (east - x) / left, (south - y) / left, (up - z) / left
    while z < highest and 0.0 <= x <= SPAN and 0.0 <= y <= SPAN and left > 0.0:
        above = z - bilinear(heights, x, y)
        if above < 0.0:
            return True
        stride = clamp(above * 0.6, 1.0, 6.0)
        x, y, z, left = x + east * stride, y + south * stride, z + up * stride, left - stride
    return False


@brief_kernel
def _ground(heights: Array, x: float, y: float) -> float:
    return bilinear(heights, x, y)


@brief_kernel
def _first_hit(
    heights: Array, x: float, y: float, z: float, east: float, south: float, up: float, step: float
) -> tuple[float, bool]:
    """The distance along a ray to the block, or -1; and whether it came in through a side."""
    distance, was_over_block = 0.0, False
    while BOTTOM <= z <= TOP and math.isfinite(x + y) and distance < _FARTHEST:
        over_block = 0.0 <= x <= SPAN and 0.0 <= y <= SPAN
        if over_block and z <= bilinear(heights, x, y):
            return distance, not was_over_block
        was_over_block = over_block
        x, y, z, distance = x + east * step, y + south * step, z + up * step, distance + step
    return -1.0, False
