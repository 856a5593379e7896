"""The CPU renderer's land kernel.

Under an orthographic camera each column of pixels is a straight line across the ground. Eight
lines are walked at once, from front to back, leaving a mark in the row where each stretch of
land comes into sight. The rows are then coloured from the bottom up, each from the last mark.
"""

import math
from typing import Any

from isotop._numeric import simd
from isotop._numeric.arrays import Array
from isotop._numeric.bundle import (
    clamp,
    each,
    floor,
    greatest,
    larger,
    mix,
    numbered,
    parts,
    quad,
    smaller,
    some,
    vector,
    where,
)
from isotop._numeric.jit import helper, kernel
from isotop._numeric.lookups import bilinear, get, look_up, put, put_apart, scatter
from isotop._numeric.vectors import RAYS
from isotop._scene import BOTTOM, SPAN, TOP
from isotop.render._daylight import HAZE, THICKEST_HAZE
from isotop.render._drape import FEATHER_PIXELS
from isotop.render._frame import DEPTH_PIXELS
from isotop.render._photo.rock import bed
from isotop.render._photo.textures import sample
from isotop.render._shading import DIP_STEPS, LIGHT_RANGE

#: Threads take this many columns at a time.
_TILE = 72
#: What a mark says begins there. A row with no mark has 0.
_LAND, _SIDE, _SKY = 1.0, 2.0, 3.0


@helper
def _crossing(start: Any, direction: float) -> tuple[Any, Any]:
    """The distances between which lines lie on the block, along one axis."""
    pace = 1.0 / (direction if abs(direction) > 1e-7 else 1e-7)
    first, second = -start * pace, (SPAN - start) * pace
    return smaller(first, second), larger(first, second)


@helper
def _mark(marks: Array, horizon: Any, z: Any, rate: Any, outline: Any, sort: float) -> None:
    """Mark the lowest row whose middle is above the horizon. A later mark may replace it.

    `z` is the height in row 0, were it to go on changing by `rate` a row. `outline` is where
    nearer land last hid something.
    """
    slot = floor(horizon + 0.5)
    scatter(marks, slot * RAYS + numbered(0), quad(z, rate, outline, sort))


@helper
def _walk(heights: Array, view: Any, across: Any, ends: Any, rows: int, marks: Array) -> Any:
    """Leave the marks, and give the lowest and the highest row that each line reaches."""
    scale, _, origin_y, sin_yaw, cos_yaw, sin_pitch, cos_pitch = view
    recede, rise = scale * sin_pitch, scale * (cos_pitch + 1e-7)
    back, front = ends
    start_x, start_y = across * cos_yaw, across * -sin_yaw
    near = clamp((rows - origin_y + TOP * rise) / recede, back, front)
    near_z = sample(heights, start_x + near * sin_yaw, start_y + near * cos_yaw)
    near_row = origin_y + near * recede - near_z * rise
    foot = clamp(origin_y + near * recede - BOTTOM * rise, 0.0, rows) * (back < front)
    outline = horizon = clamp(near_row, 0.0, foot)
    middle = floor(foot + 0.5) - 0.5
    _mark(marks, foot, near_z + (near_row - middle) * (1.0 / rise), each(1.0 / rise), foot, _SIDE)

    stride = SPAN / (len(heights) - 1)
    first, last = greatest(where(foot, near, -1e3)), -greatest(where(foot, -back, -1e3))
    # Points sit at fixed places on the ground, so that panning does not make them crawl.
    for point in range(math.ceil(first / stride) - 1, math.floor(last / stride) - 1, -1):
        far = clamp(point * stride, back, near)
        far_z = sample(heights, start_x + far * sin_yaw, start_y + far * cos_yaw)
        far_row = origin_y + far * recede - far_z * rise
        outline = where(horizon < far_row, horizon, outline)
        if some(far_row < horizon):
            rate = (far_z - near_z) / larger(near_row - far_row, 1e-4)
            middle = floor(horizon + 0.5) - 0.5
            _mark(marks, horizon, near_z + (near_row - middle) * rate, rate, outline, _LAND)
            horizon = clamp(far_row, 0.0, horizon)
            if not some(horizon):
                break
        near_z, near_row = far_z, far_row
    _mark(marks, horizon, near_z, near_z, horizon, _SKY)
    return foot, horizon


@helper
def _draped(drape: Any, x: Any, y: Any, z: Any) -> tuple[Any, Any]:
    """What an earlier photo shows at a point, and how much that counts."""
    pixels, depths, axes, strength, strictness = drape
    column = x * axes[0, 0] + y * axes[1, 0] + axes[3, 0]
    row = x * axes[0, 1] + y * axes[1, 1] + z * axes[2, 1] + axes[3, 1]
    depth = x * axes[0, 2] + y * axes[1, 2] + z * axes[2, 2]
    inset = smaller(smaller(column, pixels.shape[1] - column), smaller(row, len(pixels) - row))
    share = clamp(inset * (1.0 / FEATHER_PIXELS), 0.0, 1.0) * strength
    column, row = column - 0.5, row - 0.5
    error = bilinear(depths, column / DEPTH_PIXELS, row / DEPTH_PIXELS) - depth
    return bilinear(pixels, column, row), share * clamp(2.0 - abs(error) * strictness, 0.0, 1.0)


@helper
def _painted(paint: Array, strata: Array, face: Any, side: Any, x: Any, y: Any, z: Any) -> Any:
    light, cover = sample(paint, x, y)
    dip = (parts(light)[3] - 128.0) * (1.0 / DIP_STEPS)
    light = light * (LIGHT_RANGE / 255)
    if some(side):
        bend = clamp((z - BOTTOM - 4.0) * 0.125, 0.0, 1.0)  # the plinth stays level
        dip = dip * where(side, bend, 1.0)
        light, cover = where(side, face, light), cover * (1 - side)
    return cover + bed(strata, z + dip) * light if some(parts(light)[0]) else cover


@helper
def _show(picture: Array, at: int, colour: Any, sparse: bool) -> None:
    red, green, blue, _ = parts(colour)
    if sparse:
        put_apart(picture, at, quad(red, green, blue, 255.0))
    else:
        put(picture, at, quad(red, green, blue, 255.0))


@kernel
def draw_land(
    heights: Array,
    paint: Array,
    strata: Array,
    faces: Array,
    view: tuple[float, ...],
    haze: tuple[float, float],
    drape: Any,
    sparse: bool,
    sky: Array,
    picture: Array,
    tickets: Array,
    marks: Array,
) -> None:
    """Threads that share `tickets`, a counter from 0, share the work.

    If `sparse`, every third column is the mean of its neighbours. The picture must be as wide as a
    bundle of lines. `faces` is the light on the visible x and y faces. `drape` is a Fitting, with
    its photo as pixels and depths. `marks` is a thread's own scratch, with RAYS rows of zeros for
    each row of the picture and for one above it.
    """
    scale, origin_x, origin_y, sin_yaw, cos_yaw, sin_pitch, cos_pitch = view
    rows, width = picture.shape[0], picture.shape[1]
    per_row, per_height = 1.0 / (scale * sin_pitch), cos_pitch / sin_pitch
    span = RAYS * 3 // 2 if sparse else RAYS
    columns = floor(numbered(0) * (span / RAYS) + 0.5)
    tiles = width // _TILE if width >= _TILE else 1
    while True:
        tile = simd.next_ticket(tickets)
        if tile >= tiles:
            return
        start, end = tile * _TILE, width if tile == tiles - 1 else (tile + 1) * _TILE
        for row in range(rows):
            for first in range(start, end, RAYS):
                at = 4 * (row * width + (first if first + RAYS < end else end - RAYS))
                simd.copy(sky, picture, at, 32)
        for first in range(start, end, span):
            left = first if first + span < end else end - span
            across = (left + columns + (0.5 - origin_x)) * (1.0 / scale)
            back_x, front_x = _crossing(across * cos_yaw, sin_yaw)
            back_y, front_y = _crossing(across * -sin_yaw, cos_yaw)
            back, front = larger(back_x, back_y), smaller(front_x, front_y)
            if not some(back < front):
                continue
            foot, horizon = _walk(heights, view, across, (back, front), rows, marks)
            face = look_up(faces, front_y < front_x)

            bottom = int(greatest(floor(foot + 0.5)))
            top = int(-greatest(where(foot, -floor(horizon + 0.5), -bottom)))
            bottom = bottom if bottom < rows else rows - 1
            z, rate, _, sort = parts(quad(0.0, 0.0, 0.0, _SKY))
            below = get(sky, bottom * width + left)
            for row in range(bottom, top - 2 if top > 0 else -1, -1):
                mark = get(marks, (row + 1) * RAYS)
                put(marks, (row + 1) * RAYS, vector(0.0, 0.0, 0.0))
                new_z, new_rate, outline, marked = parts(mark)
                z, rate = where(marked, new_z, z + rate), where(marked, new_rate, rate)
                sort = where(marked, marked, sort)
                distance = (row + 0.5 - origin_y) * per_row + z * per_height
                x, y = across * cos_yaw + distance * sin_yaw, distance * cos_yaw - across * sin_yaw

                colour, share = below, each(0.0)
                if drape[3] > 0.0:
                    colour, share = _draped(drape, x, y, z)
                if some(1.0 - share):
                    plain = _painted(paint, strata, face, (sort > _LAND) * (sort < _SKY), x, y, z)
                    mist = clamp(haze[0] + haze[1] * distance, 0.0, THICKEST_HAZE)
                    colour = mix(mix(plain, vector(*HAZE), mist), colour, share)
                if some(sort > _SIDE):
                    colour = where(sort > _SIDE, get(sky, row * width + left), colour)

                # An outline gives the pixel that it crosses a share of its neighbour.
                edge = outline - (row + 1.0)
                edge = edge * (abs(edge) < 0.5) * (marked > 0.0)
                if row < bottom:
                    below = mix(below, colour, larger(edge, 0.0))
                    _show(picture, (row + 1) * width + left, below, sparse)
                below = mix(colour, below, larger(-edge, 0.0))
            _show(picture, row * width + left, below, sparse)
