"""The CPU renderer's land kernel.

Under an orthographic camera each column of pixels is a straight line across the ground. Walking
it from front to back, whatever rises above the horizon so far is visible, and is drawn once.
"""

import math
from typing import Any

import numpy as np

from isotop._numeric import simd
from isotop._numeric.arrays import Array
from isotop._numeric.jit import clamp, helper, kernel
from isotop._scene import BOTTOM, SPAN, STRATA_ROWS, TOP
from isotop.render._daylight import HAZE, THICKEST_HAZE
from isotop.render._shading import DIP_STEPS, LIGHT_RANGE

#: Lines are drawn this many at a time, so that they reach the picture in whole cache lines.
TILE = 32
_ROWS_PER_CELL = STRATA_ROWS / (TOP - BOTTOM)
#: Haze as paint, and the parts of paint that it hides: all but the dip.
_HAZE = np.array([0, 0, 0, 0, *HAZE, 0], np.float32)
_HAZED = np.array([1, 1, 1, 0] * 2, np.float32)


@helper
def crossing(start: float, direction: float) -> tuple[float, float]:
    """The distances between which a line lies on the block, along one axis."""
    if abs(direction) < 1e-9:
        return (-1e9, 1e9) if 0.0 <= start <= SPAN else (1e9, -1e9)
    first, second = -start / direction, (SPAN - start) / direction
    return (first, second) if first < second else (second, first)


@helper
def _locate(count: int, x: float, y: float) -> tuple[int, np.float32, np.float32]:
    x, y = clamp(x, 0.0, count - 1.001), clamp(y, 0.0, count - 1.001)
    return int(y) * count + int(x), np.float32(x - np.floor(x)), np.float32(y - np.floor(y))


@helper
def _height(heights: Array, at: int, u: np.float32, v: np.float32) -> float:
    north = simd.load(heights, at, 2)
    between = north + (simd.load(heights, at + len(heights), 2) - north) * v
    return float(simd.lane(between, 0) + (simd.lane(between, 1) - simd.lane(between, 0)) * u)


@helper
def _paint(paint: Array, at: int, u: np.float32, v: np.float32) -> Any:
    north = simd.load(paint, at * 8, 16)
    west, east = simd.halves(north + (simd.load(paint, (at + len(paint)) * 8, 16) - north) * v)
    return west + (east - west) * u


@helper
def _rock(strata: Array, z: float, light: Any) -> Any:
    """The lit colour of the bed at a height, with an alpha of zero."""
    dip = (simd.lane(light, 3) - 128.0) * (1.0 / DIP_STEPS)
    row = int(clamp((z + dip - BOTTOM) * _ROWS_PER_CELL, 0.0, STRATA_ROWS - 1.0))
    return simd.load(strata, row * 4, 4) * light


@helper
def _cover(column: Array, offset: int, row: int, colour: Any, coverage: float) -> None:
    at = offset + row * 4
    simd.store(column, at, simd.load(column, at, 4) + (colour + simd.rgba(0, 0, 0, 1)) * coverage)


@helper
def _draw_span(
    column: Array, offset: int, strata: Array, top: float, bottom: float, far: Any, near: Any
) -> None:
    """Cover the rows from `top` to `bottom` with the ground between two (paint, z, row) points."""
    far_paint, far_z, far_row = far
    near_paint, near_z, near_row = near
    per_row = 1.0 / clamp(near_row - far_row, 1e-6, 1e9)
    while top < bottom:
        # One colour serves a stretch that lies across two rows, as most of level ground does.
        row = int(top)
        boundary = np.floor(top) + 1.0
        end = bottom if bottom < top + 1.5 and bottom < boundary + 1.0 else boundary
        nearness = (0.5 * (top + end) - far_row) * per_row
        light, cover = simd.halves(far_paint + (near_paint - far_paint) * nearness)
        colour = _rock(strata, far_z + (near_z - far_z) * nearness, light) + cover
        split = clamp(end, top, boundary)
        _cover(column, offset, row, colour, split - top)
        _cover(column, offset, row + 1, colour, end - split)
        top = end


@helper
def _hazy(paint: Any, share: float) -> Any:
    return paint + (simd.load(_HAZE, 0, 8) - paint) * (simd.load(_HAZED, 0, 8) * share)


@helper
def _over(land: Any, picture: Array, at: int) -> Any:
    return land + simd.load(picture, at, 4) * (1.0 - simd.lane(land, 3)) + simd.rgba(0, 0, 0, 255)


def prepared_strata(strata: Array) -> Array:
    return strata * np.array([LIGHT_RANGE / 255] * 3 + [0], np.float32)


@kernel
def draw_land(
    heights: Array,
    paint: Array,
    strata: Array,
    faces: Array,
    view: tuple[float, ...],
    haze: tuple[float, float],
    samples: int,
    spread: int,
    stride: float,
    tiles: Array,
    sums: Array,
    picture: Array,
) -> None:
    """Draw tiles over the sky, with a point every `stride` cells.

    There are `samples` lines to a column, or with a `spread` of 2 one for every other column.
    Rows are covered exactly, which smooths edges. `sums` is scratch with a spare row, which
    must be zero and is left so.
    `faces` is the light on the visible x and y faces, as bytes of paint.
    """
    scale, origin_x, origin_y, sin_yaw, cos_yaw, sin_pitch, cos_pitch = view
    rows, width = picture.shape[0], picture.shape[1]
    count = len(heights)
    detail = (count - 1) / SPAN
    recede, rise = scale * sin_pitch, scale * cos_pitch
    for tile in range(len(tiles)):
        left = tiles[tile] * TILE * spread
        columns = TILE * spread if left + TILE * spread <= width else width - left
        lines = columns if spread == 1 else columns // 2 + 1
        top, bottom = rows, 0
        for line in range(lines * samples):
            offset = line // samples * (rows + 1) * 4
            across = (left + (line * spread + 0.5) / samples - origin_x) / scale
            start_x, start_y = across * cos_yaw, -across * sin_yaw
            back_x, front_x = crossing(start_x, sin_yaw)
            back_y, front_y = crossing(start_y, cos_yaw)
            back = back_x if back_x > back_y else back_y
            front = front_x if front_x < front_y else front_y
            if back >= front:
                continue
            start_x, start_y = start_x * detail, start_y * detail
            east, south = sin_yaw * detail, cos_yaw * detail

            at, u, v = _locate(count, start_x + east * front, start_y + south * front)
            near_z, near_paint = _height(heights, at, u, v), _paint(paint, at, u, v)
            mist = clamp(haze[0] + haze[1] * front, 0.0, THICKEST_HAZE)
            level = origin_y + front * recede
            near_row = level - near_z * rise
            horizon, foot = clamp(near_row, 0.0, rows), clamp(level - BOTTOM * rise, 0.0, rows)
            dip = simd.lane(near_paint, 3)
            face = simd.load(faces, 0 if front_x < front_y else 4, 4)
            for row in range(int(horizon), math.ceil(foot)):
                z = (level - row - 0.5) / rise
                bend = clamp((z - BOTTOM - 4.0) * 0.125, 0.0, 1.0)  # the plinth stays level
                light = face + simd.rgba(0, 0, 0, 128.0 + (dip - 128.0) * bend)
                coverage = clamp(foot, row, row + 1.0) - clamp(horizon, row, row + 1.0)
                colour = _rock(strata, z, light)
                colour = colour + (simd.load(_HAZE, 4, 4) - colour) * mist
                _cover(sums, offset, row, colour, coverage)
            bottom = math.ceil(foot) if foot > bottom else bottom

            # Points sit at fixed places on the ground, so that panning does not make them crawl.
            in_frame = clamp((rows - origin_y + TOP * rise) / recede, back, front)
            near_seen = False
            for point in range(math.ceil(in_frame / stride) - 1, math.floor(back / stride) - 1, -1):
                distance = clamp(point * stride, back, front)
                near_at, near_u, near_v = at, u, v
                at, u, v = _locate(count, start_x + east * distance, start_y + south * distance)
                far_z = _height(heights, at, u, v)
                far_row = origin_y + distance * recede - far_z * rise
                if far_row < horizon:
                    mist = clamp(haze[0] + haze[1] * distance, 0.0, THICKEST_HAZE)
                    if not near_seen:
                        near_paint = _hazy(_paint(paint, near_at, near_u, near_v), mist)
                    far_paint = _hazy(_paint(paint, at, u, v), mist)
                    edge = clamp(far_row, 0.0, horizon)
                    ends = (far_paint, far_z, far_row), (near_paint, near_z, near_row)
                    _draw_span(sums, offset, strata, edge, horizon, *ends)
                    horizon, near_paint, near_seen = edge, far_paint, True
                    if horizon <= 0.0:
                        break
                else:
                    near_seen = False
                near_z, near_row = far_z, far_row
            top = int(horizon) if horizon < top else top

        for row in range(top, bottom):
            first, before = (row * width + left) * 4, simd.rgba(0, 0, 0, 0)
            for line in range(lines):
                land = simd.load(sums, (line * (rows + 1) + row) * 4, 4) * (1.0 / samples)
                cover, at = simd.lane(land, 3) + simd.lane(before, 3), first + 4 * line * spread
                if cover > 0.0:
                    simd.store(sums, (line * (rows + 1) + row) * 4, simd.rgba(0, 0, 0, 0))
                    between = (before + land) * 0.5
                    if cover > 1.999 and line * spread < columns:  # reading the sky is slow
                        if spread == 2:
                            simd.store(picture, at - 4, between + simd.rgba(0, 0, 0, 255))
                        simd.store(picture, at, land + simd.rgba(0, 0, 0, 255))
                    else:
                        if spread == 2 and line:
                            simd.store(picture, at - 4, _over(between, picture, at - 4))
                        if line * spread < columns:
                            simd.store(picture, at, _over(land, picture, at))
                before = land
