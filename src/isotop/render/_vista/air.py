"""What lies between the eye and the land, and beyond it: haze, rain, clouds and the sky."""

from typing import Any

from isotop._numeric.arrays import Array
from isotop._numeric.bundle import (
    clamp,
    dot,
    each,
    floor,
    larger,
    mix,
    parts,
    quad,
    smoothstep,
    some,
    sqrt,
    vector,
)
from isotop._numeric.jit import helper, kernel
from isotop._numeric.lookups import bilinear, get, put
from isotop._numeric.vectors import RAYS
from isotop.render._camera import FOCUS
from isotop.render._photo.textures import tiled
from isotop.render._vista.atmosphere import Heavens
from isotop.render._vista.rays import HORIZON, heading

#: How much red, green and blue the air takes from each cell of a line of sight.
HAZINESS = (1 / 2300, 1 / 2000, 1 / 1500)
#: In cells. A storm's base is above any eye and any land, so it is always seen against the sky.
STORM_BASE = 84.0


@helper
def _clear(heavens: Any, way: Any, up: Any) -> Any:
    east, south, _, _ = parts(way)
    sun_x, sun_y, _ = heavens.light
    lengths = sqrt((east * east + south * south) * (sun_x * sun_x + sun_y * sun_y) + 1e-9)
    aside = sqrt(larger(0.5 - 0.5 * (east * sun_x + south * sun_y) / lengths, 0.0))
    rows, columns, _ = heavens.clear.shape
    return bilinear(heavens.clear, aside * (columns - 1.0), sqrt(up) * (rows - 1.0))


@helper
def _billows(swells: Array, grain: Array, deck: Any, point: Any) -> Any:
    """How far inside cloud a point is. `deck` is a row of the table that add_air() takes."""
    middle_x, middle_y, radius, base, thickness, size, cover, _ = deck
    x, y, z, _ = parts(point)
    rise, u, v = (z - base) * (1.0 / thickness), (x - middle_x) * (1.0 / size), y * (1.0 / size)
    east, south = (x - middle_x) * (1.0 / radius), (y - middle_y) * (1.0 / radius)
    heap = parts(tiled(swells, u + 0.17, v + 0.6))[0] * (1.0 if radius > HORIZON else 0.42)
    heap = heap + cover - 2.0 * (east * east + south * south) - 1.5 * rise * rise
    heap = heap - 0.7 * smoothstep(0.16, 0.0, rise)
    if radius > HORIZON:  # the sky is clearer over the block, which no cloud shades
        heap = heap - 1.4 * smoothstep(2.5e6, 3e5, x * x + y * y)
    if some(heap + 0.6):
        # Flat patterns, leant in opposite ways, add up to one that fills space.
        w = (z - base) * (2.2 / size)
        puffs = tiled(grain, 0.9 * (u + w), 0.9 * v) + tiled(grain, 1.1 * (v + w), 1.1 * (u - w))
        wisps = tiled(grain, 3.1 * (v - w), 3.1 * u) + tiled(grain, 3.7 * (u - w), 3.7 * (v + w))
        shreds = tiled(grain, 9.1 * (u + w), 9.1 * (v + w))
        heap = heap + parts(puffs * 0.2 + wisps * 0.095 + shreds * 0.04)[0]
    return heap


@helper
def _clouded(heavens: Any, tiles: Any, deck: Any, start: Any, ray: Any, sky: Any, fine: Any) -> Any:
    """The sky behind one deck of cloud. `fine` is how many slices, and where in each to look."""
    (swells, grain), (slices, jitter), (base, thickness) = tiles, fine, deck[3:5]
    east, south, up, _ = parts(ray)
    sun = vector(*heavens.light)
    # Clouds follow the curve of the Earth down to the horizon.
    per_rise = 1.0 / (sqrt(up * up + 0.0016) if deck[2] > HORIZON else larger(up, 0.01))
    near = (base - parts(start)[2]) * per_rise
    length = thickness * per_rise
    toward = dot(ray, sun)
    lit = vector(*heavens.lit_cloud) * (0.95 + 0.2 * smoothstep(0.5, 1.0, toward))
    shaded = vector(*heavens.shaded_cloud) * deck[7]
    # A storm is looked for only where the ray passes over its plot.
    closest = dot(vector(deck[0], deck[1], 0.0) - start, vector(east, south, 0.0)) / (1.0 - up * up)
    first = clamp((closest - 1.3 * deck[2] - near) / length, 0.0, 1.0)
    last = clamp((closest + 1.3 * deck[2] - near) / length, 0.0, 1.0)
    gathered, left, before = vector(0.0, 0.0, 0.0), each(1.0), each(-0.5)
    stride = clamp((last - first) * per_rise * (30.0 / slices), 0.0, 9.0)
    for number in range(slices if some(last - first) else 0):
        rise = mix(first, last, (number + jitter) * (1.0 / slices))
        x, y, _, _ = parts(start + ray * (near + length * rise))
        point = vector(x, y, base + thickness * rise)
        inside = _billows(swells, grain, deck, point)
        # Density is taken to change evenly between slices, or each would show as a contour.
        dense = 0.5 * (larger(inside, 0.0) + larger(before, 0.0))
        dense, before = dense * clamp(2.0 * dense / (abs(inside - before) + 1e-4), 0.0, 1.0), inside
        if some(dense * left - 0.001):
            beside = _billows(swells, grain, deck, point + sun * (0.16 * thickness))
            behind = _billows(swells, grain, deck, point + sun * (0.9 * thickness))
            dark = 0.3 * (larger(behind, -0.3) + inside) + 0.7 * (beside - inside) - 0.5 * rise
            dark = larger(dark + 0.4 + 4.0 * (1.0 - deck[7]) * (1.1 - rise), 0.0)
            hidden = left * dense * stride / (1.0 + dense * stride)
            # Even in full shade, a thick part is darker than a thin one.
            under = shaded * (1.08 - 0.09 * clamp(behind + 2.0 * (beside - inside), -1.0, 3.0))
            gathered = gathered + mix(under, lit, 1.0 / (1.0 + dark * (1.4 + 2.4 * dark))) * hidden
            left = left - hidden
        if not some(left - 0.02):
            break
    faded = 1.0 - (7000.0 / (near + 7000.0)) * smoothstep(-0.02, 0.09, up)
    return mix(gathered + sky * left, sky, faded)


@kernel
def add_air(
    heavens: Heavens,
    tiles: tuple[Array, Array],
    decks: Array,
    slices: int,
    view: tuple[float, ...],
    traced: tuple[Array, Array],
    colours: Array,
) -> None:
    """`traced` is the rays and where they go skyward. `decks` has a row for the fair-weather clouds
    and one for each storm: x, y, radius, base, thickness, size of pattern, cover and brightness.
    """
    (rays, skyward), (_, grain), focal = traced, tiles, view[0] * FOCUS
    eye = vector(view[7], view[8], view[9])
    for first in range(0, len(rays), RAYS):
        across, below, depth, _ = parts(get(rays, first))
        way, ahead = heading(view, across, below), -depth * (depth > -HORIZON)
        colour, ray = get(colours, first), get(skyward, first)
        sunlit, (east, south, up, share) = parts(colour)[3], parts(ray)
        jitter = parts(tiled(grain, 0.1372 * focal * across, 0.2113 * focal * below))[3] * 37.0
        jitter = jitter - floor(jitter)
        if some(share):
            up = clamp(up, 0.0, 0.999)
            ray = vector(east, south, up)
            sky, toward = _clear(heavens, ray, up), dot(ray, vector(*heavens.light))
            u, v = east / (1.0 + up), south / (1.0 + up)
            stars = tiled(heavens.stars, u * (focal / 600), v * (focal / 600))
            sky = sky + stars * smoothstep(0.02, 0.2, up) * (depth < -HORIZON)
            sky = sky + vector(250.0, 230.0, 190.0) * smoothstep(0.99994, 0.99997, toward)
            # Mares' tails, far above the other clouds.
            u, v = east / (up + 0.12), south / (up + 0.12)
            bend = parts(tiled(tiles[0], 0.06 * u, 0.06 * v))
            tails = parts(tiled(grain, 0.012 * u + 0.012 * bend[1], 0.06 * v + 0.02 * bend[2]))[0]
            veil = smoothstep(0.0, 3.2, bend[3] + 0.5 * tails) * smoothstep(0.02, 0.2, up)
            sky = mix(sky, vector(*heavens.lit_cloud) * 0.92, 0.6 * veil)
            shift = jitter * 0.6 if slices > 12 else each(0.5)
            for n in range(len(decks)):
                deck = (decks[n, 0], decks[n, 1], decks[n, 2], decks[n, 3],
                        decks[n, 4], decks[n, 5], decks[n, 6], decks[n, 7])  # fmt: skip
                sky = _clouded(heavens, tiles, deck, eye + way * ahead, ray, sky, (slices, shift))
            colour = colour + sky * share

        haze = _clear(heavens, way, each(0.07)) * vector(0.9, 0.9, 0.97)
        thick = vector(*HAZINESS) * (ahead * ahead / (ahead + 140.0) * sqrt(dot(way, way)))
        colour = sqrt(mix(haze * haze, colour * colour, 1.0 / (1.0 + thick * (1.0 + 0.5 * thick))))
        flat = way * vector(1.0, 1.0, 0.0)
        for storm in range(1, len(decks)):
            centre, radius = vector(decks[storm, 0], decks[storm, 1], 0.0), 0.55 * decks[storm, 2]
            reach = dot(centre - eye, flat) / dot(flat, flat)
            x, y, z, _ = parts(eye + way * reach - centre)
            aside = (x * view[4] - y * view[3] + 0.1 * (STORM_BASE - z)) * (1.0 / radius)
            streaks = parts(tiled(grain, 0.09 * aside + 0.3 * storm, 0.0002 * z))[0]
            rain = smoothstep(1.0, 0.0, abs(aside)) * smoothstep(-radius, radius, -depth - reach)
            rain = (
                rain
                * smoothstep(STORM_BASE + 5.0, STORM_BASE - 2.0, z)
                * smoothstep(5.0, 40.0, reach)
            )
            rain = rain * (0.62 + 0.09 * streaks) * smoothstep(-20.0, STORM_BASE, z)
            colour = mix(colour, vector(*heavens.shaded_cloud) * 0.92, rain)
        # Noise of under one level hides the banding of the sky.
        red, green, blue, _ = parts(clamp(colour + (jitter - 0.5), 0.0, 255.0))
        put(colours, first, quad(red, green, blue, sunlit))
