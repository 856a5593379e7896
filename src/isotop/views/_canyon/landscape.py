"""The canyon at one moment: all that a picture of it needs."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from isotop._numeric.arrays import Array
from isotop._scene import HOME_ASPECT, Aspect

if TYPE_CHECKING:
    from isotop._geology.canyon.terrain import Terrain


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
    )


def aspect_of(terrain: "Terrain") -> Aspect:
    return HOME_ASPECT
