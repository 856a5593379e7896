"""What a bundle of rays sees on water. `pixel` is a width in cells."""

from typing import Any

from isotop._numeric.arrays import Array
from isotop._numeric.bundle import (
    clamp,
    dot,
    each,
    larger,
    mix,
    parts,
    smoothstep,
    some,
    sqrt,
    vector,
    where,
)
from isotop._numeric.jit import helper
from isotop.render._daylight import COOL_SKY, FOAM, WARM_SKY
from isotop.render._photo.rock import bed
from isotop.render._photo.textures import resolved, sample, tiled

_MIRRORED_CELLS = 50.0


@helper
def still(
    form: Array,
    grain: Array,
    strata: Array,
    point: Any,
    colour: Any,
    light: Any,
    eye: Any,
    lamps: Any,
    pixel: float,
) -> Any:
    """The lit colour of water: its depths, and what it mirrors."""
    x, y, z, _ = parts(point)
    ripples = tiled(grain, 0.06 * x, 0.06 * y) * resolved(0.3, pixel)
    breeze = parts(tiled(grain, 0.0021 * x + 0.003 * y, 0.0045 * y - 0.003 * x))[0]
    ripples = ripples * (0.45 + 0.55 * smoothstep(-0.6, 0.8, breeze))
    ray = eye * vector(-1.0, -1.0, 1.0) + ripples * 0.022
    _, ripple_east, ripple_south, _ = parts(ripples)
    leaning = ripple_east * lamps[0] + ripple_south * lamps[1]
    sunward = dot(ray, vector(lamps[0], lamps[1], 0.0))
    glow = smoothstep(-0.9, 1.4, 0.7 * sunward + 0.42 * breeze + 0.15 - 0.3 * leaning)
    mirrored = mix(vector(*COOL_SKY), vector(*WARM_SKY), glow)

    distance, above, met, level, shadow = 0.6, each(0.2), each(0.0), z, z
    while distance < _MIRRORED_CELLS and some(1.0 - met):
        far_x, far_y, far_z, _ = parts(point + ray * distance)
        height, _, _, far_shadow = parts(sample(form, far_x, far_y))
        overshoot = (height - far_z) / (height - far_z + above)
        level = where(met, level, far_z - (far_z - z) * 0.25 * overshoot)
        shadow = where(met, shadow, far_shadow)
        met, above, distance = larger(met, far_z < height), far_z - height, distance * 1.33
    wall = bed(strata, level) * (0.5 + 0.65 * smoothstep(-2.0, 0.5, level - shadow))
    mirrored = where(met, mix(mirrored, wall, 0.52), mirrored)
    return mix(colour * (light * 0.5 + 0.42), mirrored, 0.52 - 0.28 * parts(eye)[2])


@helper
def running(
    grain: Array,
    strata: Array,
    point: Any,
    normal: Any,
    lie: Any,
    colour: Any,
    seen: Any,
    light: Any,
    pixel: float,
) -> Any:
    """Threads of foam along a current. They thicken in rapids, and are all there is of a fall."""
    x, y, z, _ = parts(point)
    east, south, up, _ = parts(normal)
    slope = sqrt(east * east + south * south)
    if not some(slope - 0.001):
        return seen
    # Water darkens away from its banks, so lines of one colour run with the current.
    _, green, _, wetness = parts(colour)
    across = 0.0035 * green
    thread, _, _, spray = parts(tiled(grain, across + 0.012 * x, 0.012 * y + 0.006 * z))
    fleck = parts(tiled(grain, 0.15 * x + 2.0 * across, 0.15 * y + 0.05 * z))[3]
    fleck = fleck * resolved(0.15, pixel)
    thread = (0.6 * thread + 0.6 * spray) * resolved(0.3, pixel)
    near_east, near_south, _, _ = parts(lie)
    near_slope = sqrt(near_east * near_east + near_south * near_south)
    rapids = smoothstep(0.1, 0.6, slope + 0.2 * near_slope)
    falling = smoothstep(0.85, 0.55, up)
    current = smoothstep(0.001, 0.012, slope)
    seen = mix(seen * (1.0 + 0.06 * thread * current), bed(strata, z) * light * 0.7, 0.8 * falling)
    foam = smoothstep(0.5, 2.0, thread + 0.4 * fleck + 1.3 * rapids) * (0.5 + 0.35 * rapids)
    # A fall is a veil over wet rock, which comes down in surges and frays at its edges.
    surge, _, _, fray = parts(tiled(grain, 0.09 * x + 0.003 * z, 0.09 * y + 0.012 * z))
    veil = 0.72 + 0.08 * thread + 0.15 * surge + 0.1 * fleck
    veil = veil * smoothstep(0.0, 90.0, wetness - green + 18.0 * fray - 55.0)
    white = vector(*FOAM) * (light * 0.38 + vector(0.58, 0.65, 0.7) + 0.02 * fleck)
    return mix(seen, white, mix(foam * current, clamp(veil, 0.0, 1.0), falling))
