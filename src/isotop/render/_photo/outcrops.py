"""Paints the sediment's layers where they crop out: on banks, the block's sides and a cut."""

import math
from typing import Any

import numpy as np

from isotop._numeric import simd
from isotop._numeric.arrays import Array
from isotop._numeric.grids import bilinear
from isotop._numeric.jit import clamp, helper, kernel, smoothstep
from isotop._scene import BOTTOM, CUT_FLOOR, SPAN, STRATA_ROWS, TOP, Bedding, Relief
from isotop.render._photo.film import PictureRows, at_depth
from isotop.render._photo.rays import NOTHING, Scenery

_PLINTH = np.array([50, 38, 44, 255], np.float32)
_WATER = np.array([52, 116, 140, 0], np.float32)
#: A bank shows the stack that stands this many cells behind it.
_BEHIND = 1.0
#: The least light on a cut, which is there to be read even when it faces away from the sun.
_LAMP = 0.92


def paint_outcrops(rows: PictureRows, relief: Relief, scenery: Scenery) -> None:
    bedding, cut = relief.bedding, relief.cut
    if bedding is None and cut is None:
        return
    # Where the faces that the camera sees stand, along x and along y, and which is the cut.
    near = np.where(rows.axes[2, :2] > 0, float(SPAN), 0.0)
    far, sawn, faces = SPAN - near, -1, scenery.faces.copy()
    if cut and cut.side * rows.axes[2, cut.axis] > 0:
        near[cut.axis], sawn = cut.at, cut.axis
        faces[sawn] = np.maximum(faces[sawn], _LAMP)
    elif cut:
        far[cut.axis] = cut.at
    box = np.array([near, np.minimum(near, far), np.maximum(near, far)])
    heights, dip = (np.ascontiguousarray(it, np.float32) for it in (relief.heights, relief.dip))
    land = heights, dip, np.ascontiguousarray(relief.ground), scenery.strata, faces
    _paint(rows, land, bedding or no_bedding(), box, sawn)


def no_bedding() -> Bedding:
    none = np.zeros((SPAN + 1, SPAN + 1), np.float32)
    return Bedding(none.astype(np.int32), none, none, np.zeros((1, 1, 4), np.uint8))


@helper
def _layer(rows: Array, colours: Array, x: float, y: float, down: float) -> Any:
    """RGBA at a share of the way down the sediment. Alpha is 255 where all four cells have some."""
    x, y = clamp(x, 0.0, SPAN - 0.001), clamp(y, 0.0, SPAN - 0.001)
    u, v, samples = smoothstep(0.1, 0.9, x - int(x)), y - int(y), colours.shape[1]
    v, sample = smoothstep(0.1, 0.9, v), int(clamp(down * samples, 0, samples - 1))
    colour = simd.rgba(0, 0, 0, 0)
    for corner in range(4):
        row = rows[int(y) + (corner >> 1), int(x) + (corner & 1)]
        share = (u if corner & 1 else 1.0 - u) * (v if corner >> 1 else 1.0 - v)
        colour = colour + simd.load(colours, (row * samples + sample) * 4, 4) * share
    return colour


@kernel
def _paint(rows: PictureRows, land: Any, bedding: Bedding, box: Array, sawn: int) -> None:
    """`box` has x and y of the near faces, and of the least and greatest corner of the land."""
    picture, depths, top, bottom, axes, view = rows
    (heights, dip, ground, strata, faces), (stacks, depth, drowned, colours) = land, bedding
    right, below, eye = simd.load(axes, 0, 4), simd.load(axes, 4, 4), simd.load(axes, 8, 4)
    east, south, up = axes[2, 0], axes[2, 1], axes[2, 2]
    width, pixel, detail = depths.shape[1], 1.0 / view[0], (len(ground) - 1) / SPAN
    for row in range(top, bottom):
        for column in range(width):
            hit = depths[row, column]
            if hit <= NOTHING:
                continue
            origin = (right * (column + 0.5 - view[1]) + below * (row + 0.5 - view[2])) * pixel
            x0, y0, z0 = simd.lane(origin, 0), simd.lane(origin, 1), simd.lane(origin, 2)
            to_x = (box[0, 0] - x0) / east if abs(east) > 1e-6 else math.inf
            to_y = (box[0, 1] - y0) / south if abs(south) > 1e-6 else math.inf
            entry, face = (to_x, 0) if to_x < to_y else (to_y, 1)
            x, y, z = x0 + east * entry, y0 + south * entry, z0 + up * entry
            within = (
                box[1, 0] - 0.01 < x < box[2, 0] + 0.01 and box[1, 1] - 0.01 < y < box[2, 1] + 0.01
            )
            # The ray comes in through a face, or else it landed on the ground, as in any vista.
            on_face = len(view) == 7 and within and CUT_FLOOR < z < bilinear(heights, x, y)
            cover, at = 1.0, (row * width + column) * 4
            if not on_face:
                point = at_depth(view, origin, eye, hit)
                x, y, z = simd.lane(point, 0), simd.lane(point, 1), simd.lane(point, 2)
                if len(view) == 7 and face == sawn and hit > entry and z0 + up * entry <= CUT_FLOOR:
                    if z > CUT_FLOOR - 0.02:
                        simd.store(picture, at, simd.load(_PLINTH, 0, 4))
                    continue
                on_block = 0.0 < x < SPAN and 0.0 < y < SPAN and z > CUT_FLOOR + 0.5
                if not on_block or bilinear(depth, x, y) == 0.0:
                    continue
                rise_x = bilinear(heights, x + 0.5, y) - bilinear(heights, x - 0.5, y)
                rise_y = bilinear(heights, x, y + 0.5) - bilinear(heights, x, y - 0.5)
                slope = math.sqrt(rise_x * rise_x + rise_y * rise_y)
                # A bank is steep, but lower than a wall of rock.
                cover = 0.8 * smoothstep(0.3, 0.6, slope) * smoothstep(3.0, 2.0, slope)
                if cover == 0.0:
                    continue
            rock = z + bilinear(dip, x, y) * clamp((z - BOTTOM - 4.0) * 0.125, 0.0, 1.0)
            rock = clamp((rock - BOTTOM) / (TOP - BOTTOM), 0.0, 0.9999) * STRATA_ROWS
            before, bed = simd.load(picture, at, 4), simd.load(strata, int(rock) * 4, 4)
            if on_face:
                light = simd.load(faces, face * 4, 4)
                if face == sawn:
                    before, depths[row, column] = bed * light, entry
            else:
                node = int(clamp(y, 0, SPAN) * detail) * len(ground) + int(
                    clamp(x, 0, SPAN) * detail
                )
                soil = simd.load(ground, node * 4, 4)
                cover *= smoothstep(130.0, 90.0, simd.lane(soil, 3))
                # The light on it is what is left of the pixel without the colour that it had.
                had = soil + (bed - soil) * smoothstep(0.6, 1.4, slope)
                light = before / (had + 8.0)
                light = light * 0.7 + simd.total(light * simd.rgba(0.1, 0.1, 0.1, 0))
                light = simd.minimum(light, simd.rgba(1.15, 1.0, 0.92, 0))
                x, y = x + _BEHIND * rise_x / slope, y + _BEHIND * rise_y / slope
            down = bilinear(heights, x, y) - z - bilinear(drowned, x, y)
            thickness, colour = bilinear(depth, x, y), before
            if on_face and down < 0.0:
                colour = simd.load(_WATER, 0, 4) * light
            elif down < thickness:
                layer = _layer(stacks, colours, x, y, down / thickness)
                colour = layer * light * (255.0 / (simd.lane(layer, 3) + 0.01))
                cover *= smoothstep(0.0, pixel, thickness - down) * (simd.lane(layer, 3) > 1.0)
            alpha = picture[row, column, 3]
            simd.store(picture, at, before + (colour - before) * cover)
            picture[row, column, 3] = alpha
