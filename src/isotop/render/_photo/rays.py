"""Finds where rays meet the rock, and what colour it is there.

A ray is given by how far right of and below the origin it passes, and a point on it by its depth
towards the camera, all in cells.
"""

from typing import Any, NamedTuple

from isotop._numeric import jit
from isotop._numeric.arrays import Array
from isotop._numeric.bundle import (
    clamp,
    each,
    larger,
    mix,
    numbered,
    parts,
    quad,
    smoothstep,
    some,
    unit,
    vector,
    where,
)
from isotop._numeric.jit import helper, kernel
from isotop._numeric.lookups import look_up, put
from isotop._numeric.vectors import RAYS
from isotop._scene import BOTTOM, SPAN
from isotop.render._daylight import Lamps, airlight, dampened, daylight, or_dusk, weathered
from isotop.render._photo import surfaces, water
from isotop.render._photo.rock import bed, clearance
from isotop.render._photo.textures import resolved, sample, tiled

#: The depth of a ray that meets only sky.
NOTHING = -1e6


class Scenery(NamedTuple):
    """What rays are coloured from, besides form_of(). See rock.py and textures.py."""

    lies: Array
    ground: Array
    beds: Array
    joints: Array
    grain: Array
    strata: Array
    #: The light on the block's x and y sides.
    faces: Array
    lamps: Lamps


@helper
def axes_of(view: Any) -> tuple[Any, Any, Any]:
    """The directions to the right of the picture, down it, and towards the camera."""
    _, _, _, sin_yaw, cos_yaw, sin_pitch, cos_pitch = view
    return (
        vector(cos_yaw, -sin_yaw, 0.0),
        vector(sin_yaw * sin_pitch, cos_yaw * sin_pitch, -cos_pitch),
        vector(sin_yaw * cos_pitch, cos_yaw * cos_pitch, sin_pitch),
    )


@kernel
def find_hits(
    form: Array, beds: Array, joints: Array, view: tuple[float, ...], rays: Array
) -> None:
    """Each row is right, below, and the depths to search from and to. The third becomes the hit."""
    right, down, eye = axes_of(view)
    pixel = 1.0 / view[0]
    shortest = jit.clamp(7.0 * pixel, 0.04, 0.16)
    for first in range(0, len(rays), RAYS):
        across, below, outside, last = parts(look_up(rays, numbered(first)))
        origin = right * across + down * below
        inside, over, under = outside, each(0.0), each(-1.0)
        searching, found = outside > last, each(0.0)
        # First stride until the rock is between two depths, then halve the gap.
        probe, busy = outside, searching
        while some(busy):
            room = clearance(form, beds, joints, origin + eye * probe)
            solid, clear = busy * (room < 0.0), busy * (1.0 - (room < 0.0))
            inside, under = where(solid, probe, inside), where(solid, room, under)
            outside, over = where(clear, probe, outside), where(clear, room, over)
            found = larger(found, solid)
            rough = (outside - inside > 0.6 * pixel) * (over - under > 0.25)
            busy = busy * where(found, rough, probe > last)
            stride = clamp(0.14 * room + 0.4 * pixel, shortest, 1.5)
            probe = where(found, 0.5 * (outside + inside), larger(outside - stride, last))
        depth = where(found, mix(outside, inside, over / (over - under)), NOTHING)
        put(rays, first, vector(across, below, depth))


@kernel
def colour_in(
    form: Array, scenery: Scenery, view: tuple[float, ...], rays: Array, colours: Array
) -> None:
    """The colour of each ray's hit, and as a fourth number how sunlit it is, up to 255."""
    lies, ground, beds, joints, grain, strata, faces, lamps = scenery
    right, down, eye = axes_of(view)
    pixel = 1.0 / view[0]
    step = 0.8 * SPAN / len(form) + 0.25 * pixel
    for first in range(0, len(rays), RAYS):
        across, below, depth, _ = parts(look_up(rays, numbered(first)))
        point = right * across + down * below + eye * depth
        x, y, z, _ = parts(point)
        here = sample(form, x, y)
        height, cut, dip, _ = parts(here)
        inset_x, inset_y = SPAN / 2 - abs(x - SPAN / 2), SPAN / 2 - abs(y - SPAN / 2)
        side = larger(inset_x < 0.01, inset_y < 0.01) * (z < height - 0.02)
        colour = vector(0.0, 0.0, 0.0)
        fray = parts(tiled(grain, 0.08 * x + 0.1 * z, 0.08 * y + 0.13 * z))[3]
        fray = fray * resolved(0.3, pixel)

        if some((1.0 - side) * (depth > NOTHING)):
            lie, cover = sample(lies, x, y), sample(ground, x, y)
            east = (sample(form, x + step, y) - sample(form, x - step, y)) * (0.5 / step)
            south = (sample(form, x, y + step) - sample(form, x, y - step)) * (0.5 / step)
            normal = smooth = unit(vector(-parts(east)[0], -parts(south)[0], 1.0))
            wetness = parts(cover)[3] * (1.0 / 255.0) * (1.0 + 0.07 * fray)
            wet = smoothstep(-0.05 - pixel, 0.05 + pixel, wetness - 0.62)
            sunken, bend = parts(lie)[2] - z, vector(0.0, 0.0, 0.0)
            colour, bare, openness = cover, each(0.0), each(1.0)
            if some(cut):
                colour, normal, openness = surfaces.cliff(
                    beds, joints, grain, strata, point, here, (east, south), pixel
                )
                rocky = smoothstep(0.05, 0.5, cut)
                normal = unit(mix(smooth, normal, rocky))
                bare = rocky * smoothstep(0.84, 0.62, parts(normal)[2] + 0.04 * fray)
                bare = larger(bare, smoothstep(0.4, 1.6, cut))
            if some((1.0 - bare) * (1.0 - wet)):
                dust, bend = surfaces.soil(grain, ground, point, lie, pixel)
                colour, bend = mix(weathered(dust, sunken), colour, bare), bend * (1.0 - bare)

            lit = surfaces.sunshine(form, beds, joints, grain, point, normal, cut, lamps, pixel)
            # The sky's soft light would leave shaded ground flat, so its bumps count for more.
            normal = mix(unit(normal + bend * (3.2 - 2.2 * lit)), smooth, wet)
            light = daylight(normal, lit, sunken, openness, lamps)
            colour = dampened(colour, wetness) * light * (0.55 + 0.45 * openness) + airlight(lit)
            if some(wet):
                seen = water.still(form, grain, strata, point, cover, light, eye, lamps, pixel)
                seen = water.running(grain, strata, point, smooth, lie, cover, seen, light, pixel)
                colour = mix(colour, seen, wet)
            colour = colour * vector(*or_dusk(lamps.hour).tint)
            # Pale beds in full sun keep their grain, as on film.
            red, green, blue, _ = parts(colour - 0.55 * larger(colour - 222.0, 0.0))
            colour = quad(red, green, blue, 255.0 * lit * smoothstep(0.45, 0.9, parts(light)[0]))

        if some(side):
            bent = clamp((z - BOTTOM - 4.0) * 0.125, 0.0, 1.0)  # the plinth stays level
            face = look_up(faces, inset_y < inset_x) * (1.0 + 0.025 * fray * bent)
            colour = where(side, bed(strata, z + (dip + 0.02 * fray) * bent) * face, colour)
        put(colours, first, colour)
