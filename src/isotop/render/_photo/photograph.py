"""Takes the resting picture: rays, more rays along edges, boulders and scrub, and then haze."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from isotop._numeric.arrays import Array
from isotop._numeric.vectors import RAYS
from isotop._scene import Relief, Spotlight, Storm
from isotop.render._camera import Camera, projection
from isotop.render._daylight import haze_ramp, lamps, near_faces_light
from isotop.render._frame import DEPTH_PIXELS, Photo
from isotop.render._photo import film, solids
from isotop.render._photo.litter import Pieces, scatter
from isotop.render._photo.outcrops import paint_outcrops
from isotop.render._photo.rays import NOTHING, Scenery, colour_in, find_hits
from isotop.render._photo.rock import beds_of, form_of, lie_of
from isotop.render._photo.textures import grain_tile, joints_tile
from isotop.render._picking import towards_camera
from isotop.render._shading import filtered_strata, strata_table
from isotop.render._sky import backdrop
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
    storms: tuple[Storm, ...] = (),
) -> Photo:
    """It is left unfinished once `abandoned` is set. Only a vista has `storms` in it."""
    abandoned = abandoned or threading.Event()
    if camera.vista:
        from isotop.render._vista.country import country_of
        from isotop.render._vista.exposure import Exposure
        from isotop.render._vista.viewpoints import clear_of_rock

        vista = Exposure(country_of(relief), clear_of_rock(camera, relief), width, height, storms)
        return vista.photo(_SHIFTS, spotlight, abandoned)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS), "isotop-photo") as pool:
        forming = pool.submit(form_of, relief)
        photo = _PendingPhoto(relief, camera, width, height, abandoned)
        form, strips = forming.result(), range(0, width, _STRIP_COLUMNS)
        pieces = pool.submit(scatter, relief, form, photo.scenery.lies, photo.seen, width, height)
        list(pool.map(partial(photo.trace, form, range(1)), strips))
        film.find_edges(photo.picture, photo.wanted)
        list(pool.map(partial(photo.trace, form, range(1, len(_SHIFTS))), strips))
        finish = partial(photo.finish, pieces.result(), spotlight)
        list(pool.map(finish, range(0, height, _BAND_ROWS)))
    return Photo(photo.picture, photo.depths[::DEPTH_PIXELS, ::DEPTH_PIXELS].copy(), photo.seen)


class _PendingPhoto:
    """A picture in the making. Threads work on different parts of it."""

    def __init__(
        self, relief: Relief, camera: Camera, width: int, height: int, abandoned: threading.Event
    ) -> None:
        self.seen = seen = projection(camera, width, height)
        self.picture = backdrop(width, height, relief.aspect).copy()
        self.wanted = np.ones((height, width), np.bool_)
        self.depths = np.full((height, width), NOTHING, np.float32)
        self._abandoned, self._relief = abandoned, relief
        self._heights = np.ascontiguousarray(relief.heights, np.float32)
        self._view, self._haze = seen.numbers, haze_ramp(camera, relief.aspect)
        table = strata_table(relief.strata)
        self.scenery = Scenery(
            lie_of(relief),
            np.ascontiguousarray(relief.ground),
            beds_of(table),
            joints_tile(),
            grain_tile(),
            filtered_strata(table, seen.scale * seen.cos_pitch),
            near_faces_light(seen.sin_yaw, seen.cos_yaw, relief.aspect),
            lamps(relief.aspect),
        )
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
            find_hits(form, self.scenery.beds, self.scenery.joints, view, rays)
            colour_in(form, self.scenery, view, rays, colours)
            weight = 1 / (number + 1)
            film.write_pixels(rays, colours, pixels[:count], weight, self.depths, self.picture)

    def finish(self, pieces: Pieces, spotlight: Spotlight | None, top: int) -> None:
        if self._abandoned.is_set():
            return
        bottom, scenery = min(top + _BAND_ROWS, len(self.picture)), self.scenery
        rows = film.PictureRows(self.picture, self.depths, top, bottom, self._axes, self._view)
        solids.cast_shadows(rows, pieces.places, scenery.grain, scenery.lamps)
        solids.draw_pieces(rows, pieces, solids.boulder_shapes(), scenery.grain, scenery.lamps)
        if spotlight:
            spotlight_photo(rows, spotlight)
        paint_outcrops(rows, self._relief, scenery)
        film.add_haze(rows, self._haze)
