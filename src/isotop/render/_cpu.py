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
from isotop.render._daylight import face_light, haze_ramp
from isotop.render._frame import Frame, Sprite
from isotop.render._shading import LIGHT_RANGE, filtered_strata
from isotop.render._sky import sky
from isotop.render._trails import STROKE_FLOATS, stroke_radius, strokes

#: What has changed is reckoned in squares of this many pixels.
PATCH = 32
_MOST_THREADS = 6
#: More jobs than threads, so that a thread which shares its core does not hold up the frame.
_JOBS_PER_THREAD = 4
#: From this width, a moving picture has only every other column drawn.
_WIDE = 1400


class CpuRenderer:
    name = "cpu"

    def __init__(self) -> None:
        self._threads = min(os.cpu_count() or 1, _MOST_THREADS)
        self._pool = ThreadPoolExecutor(self._threads, "isotop-draw")
        self._land = self._picture = np.empty((0, 0, 4), np.uint8)
        #: Scratch for each job, kept because fresh memory costs page faults.
        self._sums = np.empty(0, np.float32)
        self._drawn: tuple[object, ...] = ()
        #: What the picture was last made from, and the patches that rain fell on.
        self._under: Array | None = None
        self._sprites: dict[tuple[int, int, int], Sprite] = {}
        self._rained = np.empty((0, 0), np.bool_)
        #: The patches in which the last picture may differ from the one before it.
        self.changed = self._rained

    def pixels(self, frame: Frame) -> Array:
        view = projection(frame.camera, frame.width, frame.height)
        if self._picture.shape[:2] != (frame.height, frame.width):
            self._land = np.empty((frame.height, frame.width, 4), np.uint8)
            self._picture, self._drawn = np.empty_like(self._land), ()
            jobs = self._threads * _JOBS_PER_THREAD
            self._sums = np.zeros((jobs, TILE + 1, frame.height + 1, 4), np.float32)
            self._rained = np.ones((-(-frame.height // PATCH), -(-frame.width // PATCH)), np.bool_)
        # Rain moves far more often than the land or the camera does.
        wanted = (frame.surface, view, frame.fine)
        if frame.photo is None and wanted != self._drawn:
            self._draw_land(frame, view)
            self._drawn, self._under = wanted, None
        under = self._land if frame.photo is None else frame.photo
        marks, radius = strokes(frame, view), stroke_radius(frame, view)
        sprites = (*clouds(frame, view), *frame.sprites)
        self._note_changes(under, marks, radius, sprites)
        _restore(under.view(np.uint32), self.changed, self._picture.view(np.uint32))
        _draw_strokes(marks, radius, self._picture)
        for sprite in sprites:
            pixels = np.require(sprite.pixels, np.uint8, ["C", "W"])
            _draw_sprite(pixels, int(sprite.x), int(sprite.y), self.changed, self._picture)
        return self._picture

    def close(self) -> None:
        self._pool.shutdown()

    def _note_changes(
        self, under: Array, marks: Array, radius: float, sprites: tuple[Sprite, ...]
    ) -> None:
        rained = np.zeros_like(self._rained)
        _mark_strokes(marks, radius, rained)
        self.changed = rained | self._rained | (under is not self._under)
        placed = {(id(sprite.pixels), int(sprite.x), int(sprite.y)): sprite for sprite in sprites}
        for key, _ in _stacked(placed) ^ _stacked(self._sprites):
            (_, x, y), (rows, columns, _) = key, (placed | self._sprites)[key].pixels.shape
            left, right, top, bottom = (
                max(edge, 0) // PATCH for edge in (x, x + columns, y, y + rows)
            )
            self.changed[top : bottom + 1, left : right + 1] = True
        self._under, self._sprites, self._rained = under, placed, rained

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
        spread = 1 if frame.fine or frame.width < _WIDE else 2
        tiles, jobs = np.arange(-(-frame.width // (TILE * spread))), len(self._sums)

        def draw(job: int) -> None:
            mine = tiles[job::jobs].copy()
            draw_land(
                surface.heights,
                surface.paint,
                strata,
                faces,
                tuple(view),
                haze_ramp(frame.camera),
                samples,
                spread,
                stride,
                mine,
                self._sums[job],
                self._land,
            )

        list(self._pool.map(draw, range(jobs)))


def _stacked(
    sprites: dict[tuple[int, int, int], Sprite],
) -> set[tuple[tuple[int, int, int], object]]:
    """Each with the one before it, so that a change of order counts as a change."""
    return set(zip(sprites, (None, *sprites), strict=False))


@kernel
def _mark_strokes(marks: Array, radius: float, patches: Array) -> None:
    rows, columns = patches.shape
    for mark in range(len(marks)):
        x, y = 0.5 * (marks[mark, 0] + marks[mark, 2]), 0.5 * (marks[mark, 1] + marks[mark, 3])
        wide, tall = abs(marks[mark, 0] - x) + radius + 2, abs(marks[mark, 1] - y) + radius + 2
        top, bottom = clamp((y - tall) / PATCH, 0, rows), clamp((y + tall) / PATCH + 1, 0, rows)
        left, right = (
            clamp((x - wide) / PATCH, 0, columns),
            clamp((x + wide) / PATCH + 1, 0, columns),
        )
        for row in range(int(top), int(bottom)):
            for column in range(int(left), int(right)):
                patches[row, column] = True


@kernel
def _restore(under: Array, patches: Array, picture: Array) -> None:
    """Both pictures have a uint32 for each pixel."""
    rows, width = picture.shape[0], picture.shape[1]
    for row in range(rows):
        for patch in range(patches.shape[1]):
            if patches[row // PATCH, patch]:
                # The last patch of a row may be a narrow one.
                if (patch + 1) * PATCH <= width:
                    at = row * width + patch * PATCH
                    simd.store(picture, at, simd.load(under, at, PATCH))
                else:
                    for column in range(patch * PATCH, width):
                        picture[row, column, 0] = under[row, column, 0]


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
def _draw_sprite(pixels: Array, left: int, top: int, patches: Array, picture: Array) -> None:
    rows, width = picture.shape[0], picture.shape[1]
    for row in range(int(clamp(top, 0, rows)), int(clamp(top + pixels.shape[0], 0, rows))):
        for column in range(
            int(clamp(left, 0, width)), int(clamp(left + pixels.shape[1], 0, width))
        ):
            if not patches[row // PATCH, column // PATCH]:
                continue
            over = simd.load(pixels, ((row - top) * pixels.shape[1] + column - left) * 4, 4)
            alpha = simd.lane(over, 3) * (1.0 / 255.0)
            if alpha > 0.0:
                at = (row * width + column) * 4
                under = simd.load(picture, at, 4)
                simd.store(picture, at, under + (over - under) * simd.rgba(alpha, alpha, alpha, 0))
