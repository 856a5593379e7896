"""Turns moving water into short strokes on the screen, once for both renderers."""

import math
from typing import Any

import numpy as np

from isotop._numeric import simd
from isotop._numeric.arrays import Array
from isotop._numeric.grids import bilinear
from isotop._numeric.jit import clamp, helper, kernel
from isotop._scene import Trails
from isotop.render._camera import Projection, to_pixels
from isotop.render._frame import Frame
from isotop.render._picking import hidden, towards_camera

#: A stroke is two ends (x, y) in pixels, then red, green, blue and alpha from 0 to 1.
STROKE_FLOATS = 8
_MOST_STROKES = 12_000
_FALL_SECONDS = 0.55
_FALL_CELLS = 26.0
_STREAK_CELLS = 4.0
_POINTS_PER_SECOND = 16.0
_TAIL_POINTS = 10
#: Whether a trail is hidden is asked only this often, as it costs more than all the rest.
_POINTS_PER_SIGHT_TEST = 4
_FADE_SECONDS = 2.0
_LIFE_SECONDS = 5.0
_NEAREST_CELLS = 20.0
#: Rain keeps a little of its own tint once it runs.
_WATER = np.array([0.10, 0.42, 0.66, 0.0], np.float32)


def dry_from(trails: Trails | None) -> float:
    """The clock from which nothing moves."""
    return float(trails.births.max(initial=-math.inf)) + _LIFE_SECONDS if trails else -math.inf


def stroke_radius(frame: Frame, view: Projection) -> float:
    """Half a stroke's width, in pixels."""
    return 0.30 * math.sqrt(view.scale * _rain_scale(frame))


def _rain_scale(frame: Frame) -> float:
    """Rain grows more slowly than the land as the camera closes in, or it would turn to sticks."""
    return float(max(frame.camera.zoom * (5 if frame.camera.vista else 1), 1.0) ** -0.7)


def strokes(frame: Frame, view: Projection) -> Array:
    trails = frame.trails
    if trails is None:
        return np.empty((0, STROKE_FLOATS), np.float32)
    out = np.empty((_MOST_STROKES, STROKE_FLOATS), np.float32)
    kinds = (np.float32, np.int64, np.float64, np.uint8, np.bool_)
    trails = Trails(*map(np.ascontiguousarray, trails, kinds))
    land = (frame.surface.heights, frame.surface.summit)
    axes = to_pixels(view)
    if not view.eye:
        axes[3, 3] = 1
    eye = (*view.eye, 1.0) if view.eye else (*towards_camera(view), 0.0)
    seen = (axes, eye, _rain_scale(frame))
    count = _trace(land, trails, frame.clock - trails.births, seen, out)
    return out[:count]


@helper
def _in_front(end: Any) -> bool:
    """Whether it is well ahead of a vista's eye. The block's are all in front."""
    return bool(simd.lane(end, 3) == 1.0 or simd.lane(end, 3) > _NEAREST_CELLS)


@helper
def _write_ends(out: Array, stroke: int, start: Any, stop: Any) -> None:
    """This spills over the stroke's colour, which must be written afterwards."""
    simd.store(out, stroke * STROKE_FLOATS, start / simd.lane(start, 3))
    simd.store(out, stroke * STROKE_FLOATS + 2, stop / simd.lane(stop, 3))


@kernel
def _trace(
    land: tuple[Array, float],
    trails: Trails,
    ages: Array,
    seen: tuple[Array, tuple[float, ...], float],
    out: Array,
) -> int:
    """Write strokes to `out`, and count them. `ages` are seconds since each trail's birth."""
    (heights, highest), (axes, eye, size) = land, seen
    paths, lengths, _, colours, falls = trails
    east, south, up = simd.load(axes, 0, 4), simd.load(axes, 4, 4), simd.load(axes, 8, 4)
    origin = simd.load(axes, 12, 4)
    count, tail = 0, 1.0 + (_TAIL_POINTS - 1.0) * size
    for trail in range(len(ages)):
        if not 0.0 <= ages[trail] < _LIFE_SECONDS or count + _TAIL_POINTS + 2 > len(out):
            continue
        colour = simd.load(colours, trail * 4, 4) * (1.0 / 255.0)
        running = ages[trail] - (_FALL_SECONDS if falls[trail] else 0.0)
        if running < 0.0:
            x, y = paths[trail, 0, 0], paths[trail, 0, 1]
            fallen = ages[trail] / _FALL_SECONDS
            z = bilinear(heights, x, y) + _FALL_CELLS * math.sqrt(size) * (1.0 - fallen)
            tip = origin + east * x + south * y + up * z
            if _in_front(tip) and not hidden(heights, x, y, z, eye, highest):
                _write_ends(out, count, tip + up * (_STREAK_CELLS * size), tip)
                faded = colour * simd.rgba(1, 1, 1, 0.8 * fallen)
                simd.store(out, count * STROKE_FLOATS + 4, faded)
                count += 1
            continue

        if falls[trail]:
            colour = colour * simd.rgba(0.3, 0.3, 0.3, 0.75) + simd.load(_WATER, 0, 4)
        head = running * _POINTS_PER_SECOND
        fade = math.exp(-running / _FADE_SECONDS)
        first, end = int(clamp(head - tail, 0, head)), int(clamp(head + 1, 0, lengths[trail] - 1))
        if first >= end:
            continue
        next_x, next_y = paths[trail, first, 0], paths[trail, first, 1]
        next_z, unseen = bilinear(heights, next_x, next_y), False
        for point in range(first, end):
            x, y, z = next_x, next_y, next_z
            if point == first or point % _POINTS_PER_SIGHT_TEST == 0:
                unseen = hidden(heights, x, y, z, eye, highest)
            next_x, next_y = paths[trail, point + 1, 0], paths[trail, point + 1, 1]
            next_z = bilinear(heights, next_x, next_y)
            on_lake = falls[trail] and abs(next_z - z) < 1e-4
            # A tracer in a narrow channel bounces from bank to bank, which is not worth drawing.
            last = point - 1 if point > 0 else 0
            last_x, last_y = paths[trail, last, 0], paths[trail, last, 1]
            onward = (next_x - x) * (x - last_x) + (next_y - y) * (y - last_y)
            if on_lake or onward < 0.0 or unseen:
                continue
            start = origin + east * x + south * y + up * z
            stop = origin + east * next_x + south * next_y + up * next_z
            behind = head - point
            strength = fade * clamp(1.0 - (behind - 1.0) / tail, 0.0, 1.0)
            if not _in_front(start):
                continue
            _write_ends(out, count, start, start + (stop - start) * clamp(behind, 0.0, 1.0))
            simd.store(out, count * STROKE_FLOATS + 4, colour * simd.rgba(1, 1, 1, strength))
            count += 1
    return count
