"""What the inspector would call each cell, worked out for all cells at once."""

import numpy as np

from isotop._base.units import SIZE
from isotop._geology.canyon.grid import KINDS
from isotop._names.naming import Naming
from isotop._numeric.arrays import Array
from isotop._scene import KIND_COLOURS
from isotop.views._canyon.history.past_land import PastLand
from isotop.views._canyon.inspector import FLOW_REACH, GORGE_REACH, own_title, sinking_title
from isotop.views._canyon.labels import GORGE_DEPTH
from isotop.views._canyon.look.paint import FAN_DEPTH
from isotop.views._canyon.look.water import RIVER_CORES
from isotop.views._canyon.mesas import PLAIN_LIFT
from isotop.views._canyon.plots import CanyonPlot
from isotop.views._canyon.watershed import FAN_REACH, Watershed
from isotop.views._protocol import Region, Regions

_RAINIEST = 10


def regions(land: PastLand, naming: Naming) -> Regions:
    """Water is a plot's where over half of it is that plot's rain. A lake is nobody's."""
    terrain, mesas = land.terrain, land.mesas
    grid, found = np.zeros((SIZE, SIZE), np.uint16), [Region("", None, (0, 0, 0))]

    def name(cells: Array, title: str, entry: CanyonPlot | None = None) -> None:
        grid[cells] = len(found)
        colour = KIND_COLOURS[entry.hue] if entry else (0, 0, 0)
        found.append(Region(title, entry.plot if entry else None, colour))

    for entry, cells in mesas.footprints():
        name(cells, own_title(entry, terrain, mesas, naming), entry)
    for entry, cells in mesas.former_footprints(terrain.lift, terrain.books.model_ms):
        name(cells, sinking_title(entry, naming), entry)
    cut = terrain.base + terrain.lift - terrain.height
    off_mesas = (grid == 0) | (terrain.lift < PLAIN_LIFT) | (2 * cut >= terrain.lift)

    entries, hues, flows = Watershed(terrain, land.book).flows(_RAINIEST)
    for form, where, reach in (
        ("fan", terrain.loose >= FAN_DEPTH, FAN_REACH),
        ("gorge", cut >= GORGE_DEPTH, GORGE_REACH),
        ("river", _most_within(terrain.discharge, FLOW_REACH) >= RIVER_CORES, FLOW_REACH),
    ):
        name(where & off_mesas, form)
        shares = _most_within(flows, reach)
        if form == "fan":
            for hue in range(KINDS):
                own = shares[hues == hue]
                shares[hues == hue] = own * (terrain.mix[..., hue] / (own.sum(0) + 1e-12))
        half = np.where(where & off_mesas, shares.sum(0) / 2, np.inf)
        for entry, share in zip(entries, shares, strict=False):
            name(share > half, f"{naming.label(entry.plot)} {form}", entry)
    name((terrain.water > 0) & off_mesas, "lake")

    used, renumbered = np.unique(np.append(grid, 0), return_inverse=True)
    return Regions(renumbered[:-1].reshape(SIZE, SIZE), [found[index] for index in used])


def _most_within(grids: Array, reach: int) -> Array:
    """For each cell, the largest value in the square round it."""
    most, done = grids.copy(), 0
    while step := min(done + 1, reach - done):
        for rows in (most, most.swapaxes(-1, -2)):
            np.maximum(rows[..., step:, :], rows[..., :-step, :], out=rows[..., step:, :])
            np.maximum(rows[..., :-step, :], rows[..., step:, :], out=rows[..., :-step, :])
        done += step
    return most
