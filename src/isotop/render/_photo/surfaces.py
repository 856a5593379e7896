"""What a bundle of rays sees where it lands: cliff or soil. `pixel` is a width in cells."""

from typing import Any

from isotop._numeric.arrays import Array
from isotop._numeric.bundle import (
    floor,
    larger,
    mix,
    parts,
    quad,
    smoothstep,
    some,
    sqrt,
    unit,
    vector,
)
from isotop._numeric.jit import helper
from isotop.render._daylight import or_dusk
from isotop.render._photo.rock import bed, clearance, setback
from isotop.render._photo.textures import resolved, sample, tiled

_VARNISH = (0.60, 0.54, 0.60)


@helper
def cliff(
    beds: Array,
    joints: Array,
    grain: Array,
    strata: Array,
    point: Any,
    here: Any,
    rises: Any,
    pixel: float,
) -> tuple[Any, Any, Any]:
    """Bare rock's colour, its normal, and how open it is to the sky.

    `here` is the form at the point, and `rises` is how that changes to the east and south.
    """
    x, y, z, _ = parts(point)
    _, cut, dip, _ = parts(here)
    step = 0.02 + 0.6 * pixel
    layer = bed(beds, z + dip - 0.5 * step)
    back = setback(joints, x, y, layer)
    nearby = vector(
        setback(joints, x + step, y, layer),
        setback(joints, x, y + step, layer),
        setback(joints, x, y, bed(beds, z + dip + 0.5 * step)),
    )
    east, south = parts(rises[0]), parts(rises[1])
    outward = vector(east[1] * back - east[0], south[1] * back - south[0], 1.0)
    normal = unit(outward + (nearby - back) * (cut * (0.7 / step)))

    streak, _, _, wobble = parts(tiled(grain, 0.066 * x + 0.0035 * z, 0.066 * y - 0.003 * z))
    rough = tiled(grain, 0.12 * x + 0.18 * z, 0.12 * y - 0.23 * z + 0.035 * x)
    rough = rough * resolved(0.14, pixel)
    if resolved(0.02, pixel):
        grit = tiled(grain, 0.55 * x + 0.5 * z, 0.55 * y - 0.62 * z + 0.1 * x)
        rough = rough + grit * resolved(0.02, pixel)
    colour = bed(strata, z + dip + 0.03 * wobble)
    # Desert varnish runs down the faces that have stood longest.
    stain = smoothstep(0.0, 1.8, streak + 1.6 * (0.45 - back)) * smoothstep(1.2, 3.0, cut)
    colour = colour * mix(1.0, vector(*_VARNISH), stain * (0.3 + 0.45 * resolved(0.3, pixel)))
    openness = 1.0 - 0.62 * smoothstep(0.45, 1.0, back) * smoothstep(0.0, 1.0, cut)
    return colour * (1.13 + 0.035 * parts(rough)[3]), unit(normal + rough * 0.12), openness


@helper
def _grooves(x: Any, y: Any, across_x: Any, across_y: Any) -> tuple[Any, Any]:
    """Grooves at right angles to a direction, from -1 to 1, and their slope along it.

    Each corner of a unit lattice sends out its own, so they fork and join where they meet.
    """
    u, v = x - floor(x), y - floor(y)
    shares = quad(1.0 - u, u, 1.0 - u, u) * quad(1.0 - v, 1.0 - v, v, v)
    turns = u * across_x + v * across_y - quad(0.0, across_x, across_y, across_x + across_y)
    turns = 2.0 * (turns - floor(turns)) - 1.0
    values = parts(shares * (2.0 * abs(turns) - 1.0))
    slopes = parts(shares * turns * (4.0 - 4.0 * abs(turns)))
    return (
        values[0] + values[1] + values[2] + values[3],
        slopes[0] + slopes[1] + slopes[2] + slopes[3],
    )


@helper
def soil(grain: Array, ground: Any, point: Any, lie: Any, pixel: float) -> tuple[Any, Any]:
    """Level ground's colour, and what to add to its normal."""
    x, y, z, _ = parts(point)
    east, south, _, talus = parts(lie)
    slope = sqrt(east * east + south * south) + 1e-6
    across_x, across_y = -south / slope, east / slope
    broad = tiled(grain, 0.012 * x + 0.005 * y, 0.012 * y - 0.005 * x)
    middling = tiled(grain, 0.051 * x, 0.051 * y) * resolved(0.45, pixel)
    fine = tiled(grain, 0.19 * x, 0.19 * y) * resolved(0.12, pixel)
    swell, swell_east, swell_south, patch = parts(broad)
    lump, _, _, mottle = parts(middling)
    stone, _, _, speck = parts(fine)
    bent_x = x + 0.13 * swell_east + 0.06 * lump + 0.015 * stone
    bent_y = y + 0.13 * swell_south + 0.06 * mottle + 0.015 * speck

    # Washes braid across gentle ground, and rills score the steeper.
    wash, _ = _grooves(0.26 * bent_x, 0.26 * bent_y, 1.25 * across_x, 1.25 * across_y)
    rill, rill_slope = _grooves(0.7 * bent_x, 0.7 * bent_y, 1.7 * across_x, 1.7 * across_y)
    washed = smoothstep(0.06, 0.14, slope + 0.015 * patch) * smoothstep(0.7, 0.4, slope)
    washed = washed * resolved(0.3, pixel)
    scored = smoothstep(0.1, 0.5, slope + 0.05 * swell) * resolved(0.3, pixel)
    braid = abs(wash + 0.3 * rill) - 0.15 - 0.07 * patch
    channel = smoothstep(0.04 + pixel, -0.04 - pixel, braid) * washed
    bank = 4.0 * channel * (washed - channel)
    tilt = rill_slope * (0.55 * scored + 0.4 * bank)

    # Thin beds crop out of gentle slopes, as steps along the contours.
    steps = 2.2 * z + 0.22 * swell + 0.05 * lump + 0.012 * stone
    riser = smoothstep((0.45 + 2.0 * pixel) * slope + 0.02, 0.0, abs(steps - floor(steps) - 0.5))
    riser = riser * smoothstep(-0.4, 0.5, patch) * smoothstep(0.45, 0.2, slope + talus)
    riser = riser * smoothstep(8.0, 11.0, z) * resolved(0.4, pixel)

    # Bedrock shows through in low plates, whose edges catch the light.
    plates = swell + 0.2 * lump + 0.04 * stone
    level = (1.0 - washed) * resolved(0.35, pixel)
    edge = smoothstep(0.06 + 0.8 * pixel, 0.0, abs(abs(plates - 0.9) - 0.35)) * level
    plate = smoothstep(0.5, 0.6, plates) * level
    stony = (1.0 - 0.8 * channel) * (1.0 - 0.5 * plate) * (0.8 + talus)
    pebble = smoothstep(0.9, 1.4, stone + 0.4 * mottle) * stony
    bumps = (
        broad * (0.018 + 0.3 * edge) + middling * (0.035 * stony) + fine * (0.035 + 0.3 * pebble)
    )
    _, bump_east, bump_south, _ = parts(bumps)

    # Colours are fetched from a little way off, so that they meet in tongues and not in a blur.
    drawn = (0.5 - 1.8 * channel) * washed + 0.2 * speck
    fetched = sample(ground, bent_x + drawn * across_y, bent_y - drawn * across_x)
    own = sample(ground, x, y)
    colour = mix(fetched, own, smoothstep(0.0, 30.0, parts(fetched)[3] + parts(own)[3]))
    tone = (
        1.0 + (0.02 * mottle + 0.025 * speck) * stony + 0.07 * pebble * speck - 0.06 * (edge + bank)
    )
    tint = vector(0.035, 0.06, 0.08) * plate + vector(0.12, 0.09, 0.07) * channel
    bend = vector(bump_east + across_x * tilt, bump_south + across_y * tilt, 0.0)
    bend = bend + vector(across_y, -across_x, 0.0) * (0.45 * riser)
    return colour * (tone + 0.05 * rill * scored + tint - 0.13 * riser), -bend


@helper
def sunshine(
    form: Any,
    beds: Array,
    joints: Array,
    grain: Array,
    point: Any,
    normal: Any,
    cut: Any,
    lamps: Any,
    pixel: float,
) -> Any:
    """The share of the sun that reaches a point."""
    sun = vector(lamps[0], lamps[1], or_dusk(lamps.hour).sun_z)
    # On a cliff the first stretch is walked, as the shadow's height knows nothing of the joints.
    walked = 1.3 * smoothstep(0.0, 0.8, cut)
    x, y, z, _ = parts(point + sun * walked)
    aside, along = x * lamps[1] - y * lamps[0], x * lamps[0] + y * lamps[1]
    ragged = larger(0.24 + 0.09 * parts(tiled(grain, 0.035 * aside, 0.008 * along))[0], 0.06)
    blur = 0.035 + 0.35 * pixel
    lit = smoothstep(-blur, blur, z + ragged + blur - parts(sample(form, x, y))[3])
    start, distance = point + normal * (0.05 + 0.5 * pixel), 0.12 + 0.7 * pixel
    while some(lit * (walked - distance)):
        blocked = clearance(form, beds, joints, start + sun * distance) < 0.0
        lit = lit * (1.0 - blocked * (walked > distance))
        distance *= 2.4
    return lit
