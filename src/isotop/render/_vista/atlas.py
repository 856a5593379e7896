"""Kernels that fill an atlas: the block with a margin, above all the country. See sample()."""

from typing import Any

from isotop._numeric.arrays import Array
from isotop._numeric.bundle import (
    clamp,
    each,
    larger,
    mix,
    numbered,
    parts,
    quad,
    smaller,
    smoothstep,
    some,
    sqrt,
    vector,
)
from isotop._numeric.jit import helper, kernel
from isotop._numeric.lookups import bilinear, get, put
from isotop._numeric.vectors import RAYS
from isotop._scene import BOTTOM, SPAN, TOP
from isotop.render._photo.textures import HALFWAY, MARGIN, sample, tiled

#: The tables between heights and ranks cover ranks from -RANKS to RANKS.
RANKS = 4.0


@helper
def _place(side: int, row: int, first: int) -> tuple[Any, Any, Any]:
    """The x and y of eight points of an atlas, and how far they are from the block."""
    half = 0.5 * (side - 1)
    east, south = numbered(first) / half - 1.0, each(row % side / half - 1.0)
    reach = each(SPAN / 2 + MARGIN)
    if row >= side:
        reach = HALFWAY / larger(1.0 - sqrt(east * east + south * south), 0.02)
    east, south = east * reach, south * reach
    past_x, past_y = larger(abs(east) - SPAN / 2, 0.0), larger(abs(south) - SPAN / 2, 0.0)
    return east + SPAN / 2, south + SPAN / 2, sqrt(past_x * past_x + past_y * past_y)


@helper
def _along(table: Array, share: Any) -> Any:
    """A table of two like rows, at a share of its length."""
    return bilinear(table, share * (table.shape[1] - 1.0), each(0.0))


@kernel
def extend(block: tuple[Array, ...], tables: tuple[Array, ...], form: Array, ground: Array) -> None:
    """Write the height, dip and colour of all that lies beyond the block.

    A height's rank is 0 on the floor and 1 on the plateau, and rises evenly across a scarp.
    """
    heights, cover, blurred = block
    ranks, levels, soils, swells, grain = tables
    side = form.shape[1]
    for row in range(2 * side):
        for start in range(0, side, RAYS):
            first = start if start + RAYS < side else side - RAYS
            x, y, away = _place(side, row, first)
            if not some(away):
                continue
            vast = tiled(swells, x * (1 / 5200) + 0.31, y * (1 / 5200) + 0.12)
            large = tiled(swells, 0.0011 * x + 0.0006 * y, 0.0011 * y - 0.0006 * x)
            small = tiled(swells, 0.0041 * x - 0.003 * y, 0.0041 * y + 0.003 * x)
            # Waves fade where the grid grows too coarse for them.
            large = large * smoothstep(2600.0, 900.0, away)
            small = small * smoothstep(1200.0, 200.0, away)
            fine = tiled(grain, 0.006 * x, 0.006 * y) * smoothstep(700.0, 150.0, away)

            # The edge is drawn outwards, and pushed further aside the further it goes.
            push = vast * smaller(0.22 * away, 170.0) + large * smaller(0.2 * away, 34.0)
            east, south, _, _ = parts(push + small * smaller(0.3 * away, 6.0))
            edge_x, edge_y = x + east, y + south
            _, _, vast_rise, _ = parts(vast)
            _, _, large_rise, large_other = parts(large)
            _, _, small_rise, small_other = parts(small)
            speck, _, _, flute = parts(fine)
            edge = sample(heights, edge_x, edge_y)
            near, far, dip, _ = parts(sample(blurred, edge_x, edge_y))
            rank = mix(near, far, smoothstep(30.0, 130.0, away))
            ragged = 0.085 * small_rise + 0.012 * flute
            rank = clamp(
                rank + (ragged + 0.1 * large_rise) * (0.2 + 3.2 * rank * (1.0 - rank)), 0.0, 1.0
            )
            own = _along(ranks, (edge - BOTTOM) * (1 / (TOP - BOTTOM)))
            rank = mix(own, rank, smoothstep(0.0, 38.0, away))
            z = _along(levels, 0.5 + rank * (0.5 / RANKS))
            z = z + (0.55 * large_other + 0.3 * small_other + 0.04 * speck) * smoothstep(
                0.0, 50.0, away
            )

            # Far off stands a second line of cliffs, and behind it the ranges.
            tier = (away - 760.0 + 190.0 * vast_rise + 45.0 * large_rise) * (1 / 130) + 1.6 * ragged
            tier = clamp(tier, 0.0, 1.0) * smoothstep(200.0, 320.0, away)
            rise = _along(levels, 0.5 + tier * (0.5 / RANKS)) - _along(levels, each(0.5))
            z = z + rise * (1.0 - 0.35 * smaller(rank, 1.0))
            range_rise = parts(tiled(swells, x * (1 / 17000) + 0.55, y * (1 / 17000) + 0.2))[0]
            # The ranges are shaped in the grid's own units, since a crest that is sharper than
            # its cells makes a saw of the skyline.
            ring, squeeze = away / (away + HALFWAY), 0.9 / (away + SPAN / 2)
            spurs = tiled(swells, (x - SPAN / 2) * squeeze + ring, (y - SPAN / 2) * squeeze + ring)
            ridges = 1.05 - 0.2 * abs(parts(spurs)[3])
            massif = smoothstep(-0.9, 1.5, range_rise) * smoothstep(0.81, 0.9, ring)
            massif = massif * smoothstep(0.98, 0.88, ring)
            z = z + 250.0 * massif * ridges

            soil = _along(soils, (z + 0.5 * small_rise - BOTTOM) * (1 / (TOP - BOTTOM)))
            pale = 0.5 * small_other + 0.45 * speck + 0.4 * large_rise
            soil = soil * (1.0 + vector(0.05, 0.08, 0.1) * pale)
            wooded = smoothstep(-0.4, 1.6, large_other + 0.7 * small_rise + 0.4 * flute)
            wooded = larger(
                0.4 * wooded * smoothstep(20.0, 200.0, away), smaller(4.0 * massif, 0.8)
            )
            soil = mix(soil, vector(98.0, 102.0, 74.0), wooded)
            colour = sample(cover, edge_x, edge_y)
            kept = smoothstep(mix(30.0, 9.0, parts(colour)[3] * (1 / 255)), 0.0, away)
            put(form, row * side + first, quad(z, 0.0, dip, 0.0))
            put(ground, row * side + first, mix(soil, colour, kept))


@kernel
def light_country(form: Array, sun: tuple[float, float, float]) -> None:
    """Add to the country's heights how far joints may cut them, and the height of the shadow.

    `sun` is its direction on the ground, and its rise for each cell.
    """
    side, atlas = form.shape[1], (form,)
    for row in range(side, 2 * side):
        for start in range(0, side, RAYS):
            first = start if start + RAYS < side else side - RAYS
            x, y, away = _place(side, row, first)
            if not some((away < 7000.0) * (larger(abs(x - SPAN / 2), abs(y - SPAN / 2)) > 120.0)):
                continue
            z, _, dip, _ = parts(get(form, row * side + first))
            step = 1.0 + 0.006 * away
            east = parts(sample(atlas, x + step, y) - sample(atlas, x - step, y))[0]
            south = parts(sample(atlas, x, y + step) - sample(atlas, x, y - step))[0]
            drop = sqrt(east * east + south * south) * (0.5 / step)
            cut = drop * smoothstep(0.45, 1.0, drop) * smoothstep(1500.0, 1200.0, away)
            shadow, highest = each(BOTTOM), TOP + 0.06 * away
            while some(highest - step * sun[2] - larger(shadow, z)):
                height = parts(sample(atlas, x + step * sun[0], y + step * sun[1]))[0]
                shadow, step = larger(shadow, height - step * sun[2]), step * 1.2
            put(form, row * side + first, quad(z, cut, dip, larger(shadow, z - 2.0)))


@kernel
def feather(grid: Array) -> None:
    """Fade the block's margin into the country's coarser grid, so that they meet in no seam."""
    side = grid.shape[1]
    half = 0.5 * (side - 1)
    for row in range(side):
        for start in range(0, side, RAYS):
            first = start if start + RAYS < side else side - RAYS
            x, y, away = _place(side, row, first)
            if some(away):
                east, south = x - SPAN / 2, y - SPAN / 2
                per_cell = half / (sqrt(east * east + south * south) + HALFWAY)
                far = bilinear(grid, half + east * per_cell, side + half + south * per_cell)
                share = smoothstep(1.0, MARGIN, away)
                put(grid, row * side + first, mix(get(grid, row * side + first), far, share))
