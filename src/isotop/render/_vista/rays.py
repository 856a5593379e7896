"""Finds where rays from an eye meet the land, and what colour it is there.

A ray is given by how far right and down it goes for each cell ahead. As in a photo of the block,
depths run towards the camera, so those of a vista are negative.
"""

from typing import Any

from isotop._numeric import simd
from isotop._numeric.arrays import Array
from isotop._numeric.bundle import (
    clamp,
    dot,
    each,
    greatest,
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
from isotop._numeric.lookups import get, put
from isotop._numeric.vectors import RAYS
from isotop._scene import SPAN, TOP
from isotop.render._camera import FOCUS
from isotop.render._daylight import airlight, dampened, daylight, or_dusk, weathered
from isotop.render._photo import surfaces, water
from isotop.render._photo.rays import Scenery
from isotop.render._photo.rock import bed, clearance
from isotop.render._photo.textures import resolved, sample, tiled

#: In cells: where the land ends, and how far off the sky counts as being.
HORIZON, SKY = 6000.0, 50_000.0


@helper
def heading(view: Any, across: Any, below: Any) -> Any:
    return vector(across * view[4] - view[3], -across * view[3] - view[4], -below)


@kernel
def list_rays(
    form: Array,
    view: tuple[float, ...],
    wanted: Array,
    corner: tuple[int, float, float],
    scratch: tuple[Array, Array],
    rays: Array,
    pixels: Array,
) -> int:
    """List the rays of a strip's wanted pixels, each with the distance to search from.

    `corner` is the strip's first column, and where in a pixel its rays go. The first scratch has a
    row for each row of pixels and a column for each of the strip's, and the second is 8 x 4.
    """
    (left, shift_x, shift_y), (starts, lanes), (rows, width) = corner, scratch, wanted.shape
    focal, count = view[0] * FOCUS, 0
    columns = starts.shape[1] if left + starts.shape[1] < width else width - left
    for first in range(0, columns, RAYS):
        east, south, _, _ = parts(
            heading(view, (numbered(left + first) + shift_x - view[1]) / focal, 0.0)
        )
        before, ahead, covered = 0.5, 1.0, each(rows)
        while before < SKY:
            # Each column is walked from front to back, and its rows are covered from the bottom.
            height = parts(sample((form,), view[7] + east * ahead, view[8] + south * ahead))[0]
            reached = view[2] - shift_y + (view[9] - height) * (focal / ahead)
            reached = clamp(reached, 0.0, covered) if ahead < HORIZON else each(0.0)
            before = before if ahead < HORIZON else SKY
            if some(reached < covered):
                put(lanes, 0, quad(reached, covered, 0.0, 0.0))
                for lane in range(RAYS):
                    for row in range(int(lanes[lane, 0] + 0.999), int(lanes[lane, 1] + 0.999)):
                        starts[row, first + lane] = before
            covered = reached
            if ahead < HORIZON:
                before, ahead = ahead, ahead + 0.2 + ahead * (0.002 + 0.8 / focal + 2e-6 * ahead)
    for first in range(0, columns, 4):
        for row in range(rows):
            for column in range(first, first + 4 if first + 4 < columns else columns):
                if wanted[row, left + column]:
                    across, below = left + column + shift_x - view[1], row + shift_y - view[2]
                    ray = simd.rgba(across / focal, below / focal, starts[row, column], 0.0)
                    simd.store(rays, 4 * count, ray)
                    pixels[count] = row * width + left + column
                    count += 1
    for spare in range(RAYS):  # to fill the last bundle
        simd.store(rays, 4 * (count + spare), simd.rgba(0.0, -1.0, SKY, 0.0))
    return count


@kernel
def find_hits(
    form: Array, beds: Array, joints: Array, view: tuple[float, ...], rays: Array
) -> None:
    """Each row's third number, the distance to search from, becomes the depth of its hit."""
    eye, spread = vector(view[7], view[8], view[9]), 1.0 / (view[0] * FOCUS)
    for first in range(0, len(rays), RAYS):
        across, below, outside, _ = parts(get(rays, first))
        way = heading(view, across, below)
        inside, over, under = outside, each(0.0), each(-1.0)
        probe, busy, found = outside, outside < HORIZON, each(0.0)
        # First stride until the rock is between two distances, then halve the gap.
        while some(busy):
            room = clearance((form,), beds, joints, eye + way * probe)
            solid, clear = busy * (room < 0.0), busy * (1.0 - (room < 0.0))
            inside, under = where(solid, probe, inside), where(solid, room, under)
            outside, over = where(clear, probe, outside), where(clear, room, over)
            found, pixel = larger(found, solid), probe * spread
            rough = (inside - outside > 0.6 * pixel) * (over - under > 0.25)
            aloft = view[9] - below * probe > TOP + 0.1 * probe
            busy = busy * where(found, rough, (probe < HORIZON) * (1.0 - aloft))
            # Beside a tall wall there is much room below and none ahead, so strides stay short.
            longest = 0.25 + probe * (0.001 + 2e-5 * probe)
            stride = 0.06 + pixel + 0.002 * probe + clamp(0.3 * room, 0.0, longest)
            probe = where(found, 0.5 * (outside + inside), outside + stride)
        ahead = where(found, mix(outside, inside, over / (over - under)), SKY)
        put(rays, first, vector(across, below, -ahead))


@helper
def _mirror(form: Any, scenery: Any, point: Any, way: Any, pixel: float) -> tuple[Any, Any, Any]:
    """The direction that water mirrors, the colour of any land there, and whether there is any."""
    x, y, z, _ = parts(point)
    breeze = parts(tiled(scenery.grain, 0.0021 * x + 0.003 * y, 0.0045 * y - 0.003 * x))[0]
    ripples = tiled(scenery.grain, 0.05 * x, 0.05 * y) * (0.25 + 0.75 * resolved(0.1, pixel))
    ray = unit(way) * vector(1.0, 1.0, -1.0)
    ray = ray + ripples * vector(0.3, 0.3, 1.0) * (0.003 + 0.01 * smoothstep(-0.4, 1.2, breeze))
    distance, short, past, met = 0.5, each(0.0), each(0.0), each(0.0)
    while distance < 260.0 and some(1.0 - met):
        far_x, far_y, far_z, _ = parts(point + ray * distance)
        past = where(met, past, distance)
        met = larger(met, far_z < parts(sample(form, far_x, far_y))[0])
        short, distance = where(met, short, distance), distance * 1.07 + 0.5
    for _ in range(5):
        middle = 0.5 * (short + past)
        x, y, z, _ = parts(point + ray * middle)
        inside = z < parts(sample(form, x, y))[0]
        short, past = where(inside, short, middle), where(inside, middle, past)
    height, cut, dip, shadow = parts(sample(form, x, y))
    east, south = parts(sample(form, x + 0.6, y))[0], parts(sample(form, x, y + 0.6))[0]
    normal, lit = (
        unit(vector(height - east, height - south, 0.6)),
        smoothstep(-1.5, 0.0, height - shadow),
    )
    colour = mix(
        sample((scenery.ground,), x, y), bed(scenery.strata, z + dip), smoothstep(0.0, 0.5, cut)
    )
    return ray, colour * daylight(normal, lit, 0.0 * z, 1.0, scenery.lamps), met


@kernel
def colour_in(
    land: Array,
    scenery: Scenery,
    view: tuple[float, ...],
    rays: Array,
    colours: Array,
    skyward: Array,
) -> None:
    """The colour of each ray's hit, and as a fourth number how sunlit it is, up to 255.

    `skyward` gets the direction in which each ray goes on to the sky, and the sky's share of it.
    """
    _, _, beds, joints, grain, strata, _, lamps = scenery
    form, lies, ground = (land,), (scenery.lies,), (scenery.ground,)
    for first in range(0, len(rays), RAYS):
        across, below, depth, _ = parts(get(rays, first))
        way, solid = heading(view, across, below), depth > -HORIZON
        colour, onward, share = vector(0.0, 0.0, 0.0), unit(way), 1.0 - solid
        if some(solid):
            nearest = greatest(depth)
            point = vector(view[7], view[8], view[9]) - way * where(solid, depth, nearest)
            pixel = -nearest / (view[0] * FOCUS)
            x, y, z, _ = parts(point)
            away = larger(larger(abs(x - SPAN / 2), abs(y - SPAN / 2)) - SPAN / 2, 0.0)
            step = (
                0.9 * SPAN / land.shape[1]
                + 0.25 * pixel
                + clamp(0.06 * away, 0.0, 0.6 + 0.007 * away)
            )
            here, lie, cover = sample(form, x, y), sample(lies, x, y), sample(ground, x, y)
            cut, sunken = parts(here)[1], (parts(lie)[2] - z) / (1.0 + 0.02 * away)
            fray = parts(tiled(grain, 0.08 * x + 0.1 * z, 0.08 * y + 0.13 * z))[3]
            fray = fray * resolved(0.3, pixel)
            east = (sample(form, x + step, y) - sample(form, x - step, y)) * (0.5 / step)
            south = (sample(form, x, y + step) - sample(form, x, y - step)) * (0.5 / step)
            normal = smooth = unit(vector(-parts(east)[0], -parts(south)[0], 1.0))
            wetness = parts(cover)[3] * (1.0 / 255.0) * (1.0 + 0.07 * fray)
            wet = smoothstep(-0.05 - pixel, 0.05 + pixel, wetness - 0.62) * solid
            colour, bend, bare, openness = cover, vector(0.0, 0.0, 0.0), each(0.0), each(1.0)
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
                # Far cliffs are too coarse to be steep, but their beds still show.
                bedded = smoothstep(0.99, 0.93, parts(smooth)[2]) * smoothstep(10.0, 150.0, away)
                dust = mix(dust, bed(strata, z), bedded * smoothstep(1500.0, 1200.0, away))
                colour, bend = mix(weathered(dust, sunken), colour, bare), bend * (1.0 - bare)

            colour = mix(colour, cover * 0.8, 0.7 * smoothstep(200.0, 700.0, away))
            lit = surfaces.sunshine(form, beds, joints, grain, point, normal, cut, lamps, pixel)
            # Clouds shade only the country, so that no shadow hides what the land has to tell.
            overcast = parts(tiled(grain, 0.00016 * x + 0.4, 0.00016 * y))[0] + 0.05 * fray
            lit = lit * (
                1.0 - 0.85 * smoothstep(0.2, 0.9, overcast) * smoothstep(30.0, 160.0, away)
            )
            normal = mix(unit(normal + bend * (2.4 - 1.4 * lit)), smooth, wet)
            light = daylight(normal, lit, sunken, openness, lamps)
            colour = dampened(colour, wetness) * light * (0.55 + 0.45 * openness) + airlight(lit)
            if some(wet):
                mirrored, wall, met = _mirror(form, scenery, point, way, pixel)
                glancing = 1.0 - clamp(parts(mirrored)[2], 0.0, 1.0)
                # Rivers mirror little, or they would be lost among the rock.
                still = smoothstep(0.012, 0.002, abs(parts(smooth)[0]) + abs(parts(smooth)[1]))
                sheen = (0.32 + 0.56 * glancing * glancing) * (0.45 + 0.55 * still)
                body = mix(cover, vector(92.0, 144.0, 160.0), 0.6) * (light * 0.55 + 0.45)
                seen = body * (1.0 - sheen) + wall * (sheen * met)
                seen = water.running(grain, strata, point, smooth, lie, cover, seen, light, pixel)
                colour = mix(
                    colour, seen, wet * (0.55 + 0.45 * smoothstep(0.5, 0.9, parts(smooth)[2]))
                )
                onward, share = where(solid, mirrored, onward), share + wet * sheen * (1.0 - met)
            # Rock that fills the frame looks painted at the block's full saturation.
            colour = mix(colour, dot(colour, vector(0.35, 0.5, 0.15)), 0.11)
            colour = colour - 0.55 * larger(colour - 222.0, 0.0)
            colour = colour * vector(*or_dusk(lamps.hour).tint) * solid
            red, green, blue, _ = parts(colour)
            colour = quad(red, green, blue, 255.0 * lit * smoothstep(0.45, 0.9, parts(light)[0]))
        east_way, south_way, up, _ = parts(onward)
        put(colours, first, colour)
        put(skyward, first, quad(east_way, south_way, up, share))
