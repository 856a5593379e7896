"""Draws a Frame with numba alone."""

import contextlib
import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from isotop._numeric import simd
from isotop._numeric.arrays import Array
from isotop._numeric.jit import brief_kernel, clamp, helper, kernel
from isotop._numeric.vectors import RAYS
from isotop.render import _sky
from isotop.render._camera import Projection, projection
from isotop.render._clouds import clouds
from isotop.render._columns import draw_land
from isotop.render._daylight import haze_ramp, near_faces_light
from isotop.render._drape import fitting
from isotop.render._dust import dust
from isotop.render._frame import Frame, Sprite
from isotop.render._shading import filtered_strata
from isotop.render._trails import STROKE_FLOATS, stroke_radius, strokes

#: What has changed is reckoned in squares of this many pixels.
PATCH = 16
_MOST_THREADS = 6
#: With more than this to do, a moving picture has only two columns in three drawn.
_COLUMNS_A_THREAD = 700
_FEWEST_PIXELS_A_CELL = 3.3
#: The identity of its pixels, and its x and y.
_SpriteKey = tuple[int, int, int]


class CpuRenderer:
    name = "cpu"

    def __init__(self) -> None:
        self._threads = min(os.cpu_count() or 1, _MOST_THREADS)
        self._pool = ThreadPoolExecutor(self._threads, "isotop-draw")
        self._picture = np.empty((0, 0, 4), np.uint8)
        #: What the last land was drawn from, and that land alone once it has been wanted twice.
        self._drawn: tuple[object, ...] = ()
        self._land: Array | None = None
        #: What the picture was last made from, and the patches that rain fell on.
        self._under: Array | None = None
        self._sprites: dict[_SpriteKey, Sprite] = {}
        self._rained = np.empty((0, 0), np.bool_)
        #: The patches in which the last picture may differ from the one before it.
        self.changed = self._rained

    def pixels(self, frame: Frame) -> Array:
        view = projection(frame.camera, frame.width, frame.height)
        if self._picture.shape[:2] != (frame.height, frame.width):
            self._picture, self._drawn = np.empty((frame.height, frame.width, 4), np.uint8), ()
            self._rained = np.ones((-(-frame.height // PATCH), -(-frame.width // PATCH)), np.bool_)
        # Rain moves far more often than the land or the camera does.
        wanted, under = (frame.surface, view, frame.drape), frame.photo
        with contextlib.ExitStack() as meanwhile:
            if under is not None:
                self._drawn, self._land = (), None
            elif wanted != self._drawn:
                self._drawn, self._land = wanted, None
                meanwhile.enter_context(self._drawing_land(frame, view, self._picture))
            elif (under := self._land) is None:
                under = self._land = np.empty_like(self._picture)
                meanwhile.enter_context(self._drawing_land(frame, view, under))
            marks, radius = strokes(frame, view), stroke_radius(frame, view)
            sprites = (*clouds(frame, view), *dust(frame), *frame.sprites)
            self._note_changes(under, marks, radius, sprites)
        if under is not None:
            _restore(under.view(np.uint32), self.changed, self._picture.view(np.uint32))
        _draw_strokes(marks, radius, self._picture)
        for sprite in sprites:
            _draw_sprite(sprite.pixels, int(sprite.x), int(sprite.y), self.changed, self._picture)
        return self._picture

    def close(self) -> None:
        self._pool.shutdown()

    def _note_changes(
        self, under: Array | None, marks: Array, radius: float, sprites: tuple[Sprite, ...]
    ) -> None:
        rained = np.zeros_like(self._rained)
        _mark_strokes(marks, radius, rained)
        self.changed = rained | self._rained | (under is None or under is not self._under)
        placed = {(id(sprite.pixels), int(sprite.x), int(sprite.y)): sprite for sprite in sprites}
        moved = list(placed) != list(self._sprites)
        for key, _ in _stacked(placed) ^ _stacked(self._sprites) if moved else ():
            (_, x, y), (rows, columns, _) = key, (placed | self._sprites)[key].pixels.shape
            edges = (x, x + columns, y, y + rows)
            left, right, top, bottom = (max(edge, 0) // PATCH for edge in edges)
            self.changed[top : bottom + 1, left : right + 1] = True
        self._under, self._sprites, self._rained = under, placed, rained

    @contextlib.contextmanager
    def _drawing_land(self, frame: Frame, view: Projection, target: Array) -> Iterator[None]:
        """Other threads begin at once, and this one joins them at the end of the block."""
        surface = frame.surface
        # A small picture is drawn larger and shrunk, or its land would shimmer.
        crowding = _FEWEST_PIXELS_A_CELL / view.scale / min(math.sqrt(2 * view.sin_pitch), 1)
        larger = max(min(int(crowding), 4), math.ceil(RAYS / frame.width))
        backdrop = _sky.backdrop(frame.width, frame.height, surface.aspect)
        if larger > 1:
            backdrop = backdrop.repeat(larger, 0).repeat(larger, 1)
        picture = np.empty_like(backdrop) if larger > 1 else target
        strata = filtered_strata(surface.strata, view.scale * view.cos_pitch)
        faces = near_faces_light(view.sin_yaw, view.cos_yaw, surface.aspect)
        photo, *fit = fitting(frame.drape, view)
        job = partial(
            draw_land,
            surface.heights,
            surface.paint.reshape(*surface.heights.shape, 2, 4),
            strata,
            faces,
            (*(larger * each for each in view[:3]), *view[3:7]),
            haze_ramp(frame.camera, surface.aspect),
            (photo.pixels, photo.depths, *fit),
            target is self._picture and frame.width > _COLUMNS_A_THREAD * self._threads,
            backdrop,
            picture,
            np.zeros(1, np.int64),
        )
        marks = np.zeros((self._threads, (len(picture) + 2) * RAYS, 4), np.float32)
        others = [self._pool.submit(job, own) for own in marks[1:]]
        yield
        job(marks[0])
        for other in others:
            if not other.cancel():
                other.result()
        if larger > 1:
            target[...] = Image.fromarray(picture, "RGBX").reduce(larger)


def _stacked(sprites: dict[_SpriteKey, Sprite]) -> set[tuple[_SpriteKey, object]]:
    """Each with the one before it, so that a change of order counts as a change."""
    return set(zip(sprites, (None, *sprites), strict=False))


@brief_kernel
def _mark_strokes(marks: Array, radius: float, patches: Array) -> None:
    """Set the `patches` that `marks`, the rows of strokes(), may touch."""
    rows, columns = patches.shape
    for mark in range(len(marks)):
        x, y = 0.5 * (marks[mark, 0] + marks[mark, 2]), 0.5 * (marks[mark, 1] + marks[mark, 3])
        wide, tall = abs(marks[mark, 0] - x) + radius + 2, abs(marks[mark, 1] - y) + radius + 2
        top, bottom = clamp((y - tall) / PATCH, 0, rows), clamp((y + tall) / PATCH + 1, 0, rows)
        left = clamp((x - wide) / PATCH, 0, columns)
        right = clamp((x + wide) / PATCH + 1, 0, columns)
        for row in range(int(top), int(bottom)):
            for column in range(int(left), int(right)):
                patches[row, column] = True


@kernel
def _restore(under: Array, patches: Array, picture: Array) -> None:
    """Both pictures have a uint32 for each pixel."""
    rows, width = picture.shape[0], picture.shape[1]
    for band in range(len(patches)):
        for patch in range(patches.shape[1]):
            if not patches[band, patch]:
                continue
            for row in _within(band, 0, rows):
                # The last patch of a row may be a narrow one.
                if (patch + 1) * PATCH <= width:
                    simd.copy(under, picture, row * width + patch * PATCH, PATCH)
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


@brief_kernel
def _draw_sprite(pixels: Array, left: int, top: int, patches: Array, picture: Array) -> None:
    rows, width = picture.shape[0], picture.shape[1]
    per_byte = simd.rgba(1, 1, 1, 0) / 255.0
    x0, x1 = int(clamp(left, 0, width)), int(clamp(left + pixels.shape[1], 0, width))
    y0, y1 = int(clamp(top, 0, rows)), int(clamp(top + pixels.shape[0], 0, rows))
    for band in range(y0 // PATCH, (y1 + PATCH - 1) // PATCH):
        for patch in range(x0 // PATCH, (x1 + PATCH - 1) // PATCH):
            if not patches[band, patch]:
                continue
            for row in _within(band, y0, y1):
                shift = (row - top) * pixels.shape[1] - left
                for column in _within(patch, x0, x1):
                    over = simd.load(pixels, (shift + column) * 4, 4)
                    alpha = simd.lane(over, 3)
                    if alpha > 0.0:
                        at = (row * width + column) * 4
                        under = simd.load(picture, at, 4)
                        simd.store(picture, at, under + (over - under) * (per_byte * alpha))


@helper
def _within(patch: int, first: int, last: int) -> Any:
    """A patch's rows or columns between two limits."""
    start, end = patch * PATCH, (patch + 1) * PATCH
    return range(start if start > first else first, end if end < last else last)
