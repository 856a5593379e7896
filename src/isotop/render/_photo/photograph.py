"""Takes the resting picture: rays, more rays along edges, boulders and scrub, and then the air."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from isotop._numeric.arrays import Array
from isotop._numeric.vectors import RAYS
from isotop._scene import Relief, Spotlight
from isotop.render._camera import Camera, projection
from isotop.render._daylight import haze_ramp, lamps, near_faces_light
from isotop.render._frame import DEPTH_PIXELS, Photo
from isotop.render._photo import film, solids
from isotop.render._photo.litter import Pieces, scatter
from isotop.render._photo.rays import NOTHING, colour_in, find_hits
from isotop.render._photo.rock import beds_of, form_of, lie_of
from isotop.render._photo.textures import grain_tile, joints_tile
from isotop.render._picking import towards_camera
from isotop.render._shading import filtered_strata, strata_table
from isotop.render._sky import sky
from isotop.render._spotlight import spotlight_photo

_MOST_THREADS = 12
_STRIP_COLUMNS, _BAND_ROWS = 32, 128
#: Where in a pixel each ray goes. The first goes through every pixel, the others along edges.
_SHIFTS = ((0.5, 0.5), (0.17, 0.8), (0.83, 0.2))


def photograph(
    relief: Relief,
    camera: Camera,
    width: int,
    height: int,
    spotlight: Spotlight | None = None,
    abandoned: threading.Event | None = None,
) -> Photo:
    """It is left unfinished once `abandoned` is set."""
    abandoned = abandoned or threading.Event()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS), "isotop-photo") as pool:
        forming = pool.submit(form_of, relief)
        photo = _PendingPhoto(relief, camera, width, height, abandoned)
        form, strips = forming.result(), range(0, width, _STRIP_COLUMNS)
        pieces = pool.submit(scatter, relief, form, photo.lies, photo.seen, width, height)
        list(pool.map(partial(photo.trace, form, range(1)), strips))
        film.find_edges(photo.picture, photo.wanted)
        list(pool.map(partial(photo.trace, form, range(1, len(_SHIFTS))), strips))
        list(
            pool.map(
                partial(photo.finish, pieces.result(), spotlight), range(0, height, _BAND_ROWS)
            )
        )
    return Photo(photo.picture, photo.depths[::DEPTH_PIXELS, ::DEPTH_PIXELS].copy(), photo.seen)


class _PendingPhoto:
    """A picture in the making. Threads work on different parts of it."""

    def __init__(
        self, relief: Relief, camera: Camera, width: int, height: int, abandoned: threading.Event
    ) -> None:
        self.seen = seen = projection(camera, width, height)
        self.picture = sky(width, height, relief.aspect.sun_on_right).copy()
        self.wanted = np.ones((height, width), np.bool_)
        self.lies = lie_of(relief)
        self.depths = np.full((height, width), NOTHING, np.float32)
        self._abandoned = abandoned
        self._heights = np.ascontiguousarray(relief.heights, np.float32)
        self._ground = np.ascontiguousarray(relief.ground)
        self._view, self._lamps = tuple(seen), tuple(lamps(relief.aspect))
        self._haze = haze_ramp(camera)
        table = strata_table(relief.strata)
        self._strata = filtered_strata(table, seen.scale * seen.cos_pitch)
        self._beds, self._joints, self._grain = beds_of(table), joints_tile(), grain_tile()
        self._faces = near_faces_light(seen.sin_yaw, seen.cos_yaw, relief.aspect)
        right, eye = (seen.cos_yaw, -seen.sin_yaw, 0.0), towards_camera(seen)
        self._axes = np.zeros((3, 4), np.float32)
        self._axes[:, :3] = right, np.cross(eye, right), eye

    def trace(self, form: Array, passes: range, left: int) -> None:
        if self._abandoned.is_set():
            return
        height, width = self.wanted.shape
        columns, view = min(_STRIP_COLUMNS, width - left), self._view
        bounds = np.empty((columns, height, 2), np.float32)
        # Whole bundles are written, so there is room for one more.
        room, colours = np.empty((2, columns * height + RAYS, 4), np.float32)
        pixels = np.empty(columns * height, np.int64)
        for number in passes:
            shift = _SHIFTS[number]
            film.find_depth_bounds(self._heights, view, left + shift[0], shift[1], bounds)
            count = film.list_rays(bounds, self.wanted, view, left, shift, room, pixels)
            rays = room[:count]
            find_hits(form, self._beds, self._joints, view, rays)
            colour_in(
                form,
                self.lies,
                self._ground,
                self._beds,
                self._joints,
                self._grain,
                self._strata,
                self._faces,
                view,
                self._lamps,
                rays,
                colours,
            )
            film.write_pixels(
                rays, colours, pixels[:count], 1 / (number + 1), self.depths, self.picture
            )

    def finish(self, pieces: Pieces, spotlight: Spotlight | None, top: int) -> None:
        if self._abandoned.is_set():
            return
        band = (self.depths, self.picture, top, min(top + _BAND_ROWS, len(self.picture)))
        setting = (self._grain, self._axes, self._view, self._lamps)
        solids.cast_shadows(pieces.places, *setting, *band)
        shapes = solids.boulder_shapes()
        solids.draw_pieces(pieces.places, pieces.colours, pieces.traits, shapes, *setting, *band)
        if spotlight:
            spotlight_photo(spotlight, self._axes, self._view, *band)
        film.add_haze(self._view, self._haze, *band)
