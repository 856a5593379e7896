"""The canyon at one moment: all that a picture of it needs."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from isotop._numeric.arrays import Array
from isotop._scene import HOME_ASPECT, Aspect

if TYPE_CHECKING:
    from isotop._geology.canyon.terrain import Terrain

_ASIDE_DEGREES = 24.0


class Landscape(NamedTuple):
    """256 x 256 grids in model units, row = y."""

    height: Array
    #: What uplift alone has added to the base land.
    lift: Array
    #: Depth of loose sediment of each kind, (256, 256, 4).
    sediment: Array
    #: Lake depth.
    water: Array
    #: River flow in cores.
    discharge: Array
    #: The flat index of the cell that each drains to; itself for none. Used only along rivers.
    receivers: Array
    aspect: Aspect = HOME_ASPECT
    rock_seed: int = 0


def landscape_of(terrain: "Terrain") -> Landscape:
    return Landscape(
        terrain.height.astype(np.float32),
        terrain.lift.astype(np.float32),
        terrain.mix * terrain.loose.astype(np.float32)[..., None],
        terrain.water.astype(np.float32),
        terrain.discharge.copy(),
        terrain.receivers.copy(),
        aspect_of(terrain),
        terrain.rock_seed,
    )


def aspect_of(terrain: "Terrain") -> Aspect:
    """The camera looks up the gorges from the floor, but never square on to a side."""
    facing, sun_on_right = terrain.facing, bool(terrain.rock_seed % 2)
    # It stands aside from the sun, which leaves the scarp between the two, well lit.
    aside = 0.0 if facing % 2 else _ASIDE_DEGREES * (-1 if sun_on_right else 1)
    return Aspect((facing * 45.0 + aside) % 360, sun_on_right)
