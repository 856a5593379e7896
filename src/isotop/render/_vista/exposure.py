"""Takes a vista: rays, more rays along edges, and then boulders and scrub."""

import math
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial

import numpy as np

from isotop._numeric.vectors import RAYS
from isotop._scene import SPAN, Spotlight, Storm
from isotop.render._camera import FOCUS, Camera, projection
from isotop.render._daylight import lamps
from isotop.render._frame import DEPTH_PIXELS, Photo
from isotop.render._photo import film, solids
from isotop.render._photo.litter import SMALLEST_PIXELS, Pieces, pieces_at, sites_from
from isotop.render._photo.outcrops import paint_outcrops
from isotop.render._photo.rays import Scenery
from isotop.render._photo.rock import beds_of
from isotop.render._photo.textures import grain_tile, joints_tile
from isotop.render._shading import filtered_strata, strata_table
from isotop.render._spotlight import spotlight_photo
from isotop.render._vista import rays
from isotop.render._vista.air import STORM_BASE, add_air
from isotop.render._vista.atmosphere import heavens
from isotop.render._vista.country import DUSK_ELEVATION, Country, nearest, swells_tile

THREADS = min(os.cpu_count() or 1, 12)
STRIP_COLUMNS, _BAND_ROWS = 32, 128
#: As add_air() takes them.
_FAIR_WEATHER = (0.0, 0.0, 1e6, 520.0, 250.0, 7000.0, -0.58, 1.0)
_CLOUD_SLICES = 32
#: For each degree that the sun rises.
_DRIFT_CELLS = 70.0
#: Nearer than this, in cells, a bush would only be in the way.
_NEAREST_PIECE = 6.0


class Exposure:
    """A vista in the making. Threads work on different parts of it."""

    def __init__(
        self, country: Country, camera: Camera, width: int, height: int, storms: Sequence[Storm]
    ) -> None:
        self.seen = seen = projection(camera, width, height)
        self.picture = np.zeros((height, width, 4), np.uint8)
        self.depths = np.empty((height, width), np.float32)
        self.wanted = np.ones((height, width), np.bool_)
        self._country, self._heavens = country, heavens(country.relief.aspect)
        self._scenery = _scenery(country, round(seen.scale * 0.6, 1))
        thunder = (
            (x, y, 32 + 26 * strength, STORM_BASE, 18 + 14 * strength, 620, 1.3, 0.76)
            for x, y, strength in sorted(storms, key=lambda storm: -seen.ahead(storm.x, storm.y))
        )
        self._decks = np.array([_FAIR_WEATHER, *thunder])
        if sun := country.relief.aspect.sun:  # the clouds drift as the day goes by
            self._decks[0, 0] = _DRIFT_CELLS * (sun.elevation - DUSK_ELEVATION)

    def photo(
        self,
        shifts: Sequence[tuple[float, float]],
        spotlight: Spotlight | None,
        abandoned: threading.Event,
    ) -> Photo:
        """The first of `shifts` is where in every pixel a ray goes. The others are for edges."""
        height, width = self.depths.shape

        def trace(passes: range, left: int) -> None:
            for number in () if abandoned.is_set() else passes:
                self.trace(shifts[number], 1 / (number + 1), _CLOUD_SLICES, left)

        with ThreadPoolExecutor(THREADS, "isotop-photo") as pool:
            pieces, strips = pool.submit(self._scatter), range(0, width, STRIP_COLUMNS)
            list(pool.map(partial(trace, range(1)), strips))
            film.find_edges(self.picture, self.wanted)
            list(pool.map(partial(trace, range(1, len(shifts))), strips))
            if not abandoned.is_set():
                finish = partial(self._finish, pieces.result(), spotlight)
                list(pool.map(finish, range(0, height, _BAND_ROWS)))
        return Photo(self.picture, self.depths[::DEPTH_PIXELS, ::DEPTH_PIXELS].copy(), self.seen)

    def trace(self, shift: tuple[float, float], weight: float, slices: int, left: int) -> None:
        """Mix one more ray into each wanted pixel of a strip."""
        form, scenery, view = self._country.form, self._scenery, self.seen.numbers
        starts = np.empty((len(self.depths), STRIP_COLUMNS), np.float32)
        # Whole bundles are written, so there is room for one more.
        room, colours, skyward = np.empty((3, starts.size + RAYS, 4), np.float32)
        pixels, scratch = np.empty(starts.size, np.int64), (starts, np.empty((RAYS, 4), np.float32))
        count = rays.list_rays(form, view, self.wanted, (left, *shift), scratch, room, pixels)
        listed, tiles = room[:count], (swells_tile(), scenery.grain)
        rays.find_hits(form, scenery.beds, scenery.joints, view, listed)
        rays.colour_in(form, scenery, view, listed, colours, skyward)
        add_air(self._heavens, tiles, self._decks, slices, view, (listed, skyward), colours)
        film.write_pixels(listed, colours, pixels[:count], weight, self.depths, self.picture)

    def _scatter(self) -> Pieces:
        """The block's sites repeat in the country. Those that are large enough to see are kept."""
        seen, country, width, found = self.seen, self._country, self.depths.shape[1], []
        assert seen.eye
        least = SMALLEST_PIXELS / (seen.scale * FOCUS)
        for corner in (np.array(tile) * SPAN - 2 * SPAN for tile in np.ndindex(5, 5)):
            gap = math.hypot(*np.maximum(abs(corner + SPAN / 2 - seen.eye[:2]) - SPAN / 2, 0))
            sites = (
                sites_from(least * max(0.7 * gap, 20))
                + np.array([*corner, 0, 0], np.float32)[:, None]
            )
            ahead = seen.ahead(sites[0], sites[1])
            sites = sites[:, (ahead > _NEAREST_PIECE) & (sites[2] > least * ahead)]
            column, _ = seen.to_screen(sites[0], sites[1], 0.0)
            found.append(sites[:, abs(column - width / 2) < 0.6 * width])
        sites = np.hstack(found)
        # On the very lip of a cliff, the joints may have cut away the ground.
        sites = sites[:, nearest(country.form[..., 1], sites[0], sites[1]) < 0.3]
        pieces = pieces_at(sites, country.relief, country.form, country.lies, nearest)
        far = seen.ahead(pieces.places[:, :1], pieces.places[:, 1:2])
        pieces.colours[:, :3] += (
            (self._heavens.clear[8, -8, :3] - pieces.colours[:, :3]) * far / (far + 900)
        )
        return pieces

    def _finish(self, pieces: Pieces, spotlight: Spotlight | None, top: int) -> None:
        seen, scenery, bottom = self.seen, self._scenery, min(top + _BAND_ROWS, len(self.picture))
        sine, cosine = seen.sin_yaw, seen.cos_yaw
        axes = np.array([(cosine, -sine, 0, 0), (0, 0, -1, 0), (sine, cosine, 0, 0)], np.float32)
        rows = film.PictureRows(self.picture, self.depths, top, bottom, axes, seen.numbers)
        solids.cast_shadows(rows, pieces.places, scenery.grain, scenery.lamps)
        solids.draw_pieces(rows, pieces, solids.boulder_shapes(), scenery.grain, scenery.lamps)
        paint_outcrops(rows, self._country.block, scenery)
        if spotlight:
            spotlight_photo(rows, spotlight)
        self.picture[top:bottom, :, 3] = 255


@lru_cache(maxsize=2)
def _scenery(country: Country, pixels_per_cell: float) -> Scenery:
    relief, table = country.relief, strata_table(country.relief.strata)
    textures = beds_of(table), joints_tile(), grain_tile(), filtered_strata(table, pixels_per_cell)
    no_faces = np.zeros((2, 4), np.float32)
    return Scenery(country.lies, relief.ground, *textures, no_faces, lamps(relief.aspect))
