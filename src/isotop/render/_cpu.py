"""Draws a Frame with numba alone."""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from isotop._numeric import simd
from isotop._numeric.arrays import Array
from isotop._numeric.jit import clamp, kernel
from isotop._scene import SPAN
from isotop.render._camera import Projection, projection
from isotop.render._clouds import clouds
from isotop.render._columns import TILE, draw_land, prepared_strata
from isotop.render._frame import Frame
from isotop.render._shading import LIGHT_RANGE, face_light, filtered_strata
from isotop.render._sky import sky
from isotop.render._trails import STROKE_FLOATS, stroke_radius, strokes

_MOST_THREADS = 6
#: More jobs than threads, so that a thread which shares its core does not hold up the frame.
_JOBS_PER_THREAD = 4


class CpuRenderer:
    name = "cpu"

    def __init__(self) -> None:
        self._threads = min(os.cpu_count() or 1, _MOST_THREADS)
        self._pool = ThreadPoolExecutor(self._threads, "isotop-draw")
        self._land = self._picture = np.empty((0, 0, 4), np.uint8)
        self._drawn: tuple[object, ...] = ()

    def pixels(self, frame: Frame) -> Array:
        view = projection(frame.camera, frame.width, frame.height)
        if self._land.shape[:2] != (frame.height, frame.width):
            self._land = np.empty((frame.height, frame.width, 4), np.uint8)
            self._picture = np.empty_like(self._land)
        # Rain moves far more often than the land or the camera does.
        wanted = (frame.surface, view, frame.width, frame.height, frame.fine)
        if wanted != self._drawn:
            self._draw_land(frame, view)
            self._drawn = wanted
        np.copyto(self._picture, self._land)
        _draw_strokes(strokes(frame, view), stroke_radius(view), self._picture)
        for sprite in (*clouds(frame, view), *frame.sprites):
            pixels = np.require(sprite.pixels, np.uint8, ["C", "W"])
            _draw_sprite(pixels, int(sprite.x), int(sprite.y), self._picture)
        return self._picture

    def close(self) -> None:
        self._pool.shutdown()

    def _draw_land(self, frame: Frame, view: Projection) -> None:
        surface = frame.surface
        np.copyto(self._land, sky(frame.width, frame.height, surface.aspect.sun_on_right))
        strata = prepared_strata(filtered_strata(surface.strata, view.scale * view.cos_pitch))
        faces = np.zeros((2, 4), np.float32)
        faces[0, :3] = face_light(math.copysign(1, view.sin_yaw), 0, surface.aspect)
        faces[1, :3] = face_light(0, math.copysign(1, view.cos_yaw), surface.aspect)
        faces *= 255 / LIGHT_RANGE
        spacing = SPAN / (len(surface.heights) - 1)
        samples = (3 if frame.width <= 2000 else 2) if frame.fine else 1
        stride = (
            spacing * 0.7
            if frame.fine
            else max(spacing, min(1.1 / (view.scale * view.sin_pitch), 0.6))
        )
        tiles, jobs = np.arange(-(-frame.width // TILE)), self._threads * _JOBS_PER_THREAD

        def draw(job: int) -> None:
            sums = np.zeros((TILE, frame.height + 1, 4), np.float32)
            mine = tiles[job::jobs].copy()
            draw_land(
                surface.heights,
                surface.paint,
                strata,
                faces,
                tuple(view),
                samples,
                stride,
                mine,
                sums,
                self._land,
            )

        list(self._pool.map(draw, range(jobs)))


@kernel
def _draw_strokes(marks: Array, radius: float, picture: Array) -> None:
    rows, width = picture.shape[0], picture.shape[1]
    margin = radius + 0.5
    for mark in range(len(marks)):
        x, y = marks[mark, 0], marks[mark, 1]
        run, fall = marks[mark, 2] - x, marks[mark, 3] - y
        colour = simd.load(marks, mark * STROKE_FLOATS + 4, 4)
        opaque = colour * simd.rgba(255, 255, 255, 0) + simd.rgba(0, 0, 0, 255)
        per_length = 1.0 / (run * run + fall * fall + 1e-6)
        top, bottom = y + clamp(fall, -1e9, 0.0) - margin, y + clamp(fall, 0.0, 1e9) + margin
        left, right = x + clamp(run, -1e9, 0.0) - margin, x + clamp(run, 0.0, 1e9) + margin
        for row in range(int(clamp(top, 0, rows)), int(clamp(bottom + 1, 0, rows))):
            for column in range(int(clamp(left, 0, width)), int(clamp(right + 1, 0, width))):
                east, south = column + 0.5 - x, row + 0.5 - y
                along = clamp((east * run + south * fall) * per_length, 0.0, 1.0)
                east, south = east - run * along, south - fall * along
                alpha = clamp(margin - math.sqrt(east * east + south * south), 0.0, 1.0)
                at = (row * width + column) * 4
                under = simd.load(picture, at, 4)
                simd.store(picture, at, under + (opaque - under) * (alpha * simd.lane(colour, 3)))


@kernel
def _draw_sprite(pixels: Array, left: int, top: int, picture: Array) -> None:
    rows, width = picture.shape[0], picture.shape[1]
    for row in range(int(clamp(top, 0, rows)), int(clamp(top + pixels.shape[0], 0, rows))):
        for column in range(
            int(clamp(left, 0, width)), int(clamp(left + pixels.shape[1], 0, width))
        ):
            over = simd.load(pixels, ((row - top) * pixels.shape[1] + column - left) * 4, 4)
            alpha = simd.lane(over, 3) * (1.0 / 255.0)
            if alpha > 0.0:
                at = (row * width + column) * 4
                under = simd.load(picture, at, 4)
                simd.store(picture, at, under + (over - under) * simd.rgba(alpha, alpha, alpha, 0))
