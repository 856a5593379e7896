"""The rock that the river cuts: one sequence of layers, repeated without end."""

from typing import NamedTuple

import numpy as np

from isotop._numeric.arrays import Array


class Layer(NamedTuple):
    name: str
    #: Metres.
    thickness: int
    #: K, as a multiple of that of average rock.
    erodibility: float
    #: w, in metres a year: how fast unfractured rock is lowered at its critical slope.
    weathering: float
    #: s_c: steeper rock fails.
    critical_slope: float

    @property
    def hard(self) -> bool:
        return self.critical_slope > 1


#: From the bottom up.
LAYERS = (
    Layer("maroon shale", 112, 1.6, 1.5e-4, 0.68),
    Layer("red sandstone", 144, 0.7, 1.2e-4, 3.6),
    Layer("olive shale", 72, 1.8, 1.4e-4, 0.62),
    Layer("grey limestone", 56, 0.5, 0.7e-4, 3.2),
    Layer("red mudstone", 104, 1.5, 1.6e-4, 0.72),
    Layer("white caprock", 56, 0.45, 0.6e-4, 3.8),
    Layer("mauve shale", 104, 1.8, 1.5e-4, 0.65),
    Layer("orange sandstone", 152, 0.7, 1.2e-4, 4.0),
    Layer("brown siltstone", 64, 1.3, 1.7e-4, 0.78),
    Layer("ledge limestone", 40, 0.55, 0.8e-4, 3.0),
    Layer("ochre marl", 56, 1.5, 1.5e-4, 0.68),
    Layer("buff caprock", 64, 0.5, 0.7e-4, 3.6),
)

THICKNESS, ERODIBILITY, WEATHERING, CRITICAL_SLOPE = np.array([row[1:] for row in LAYERS]).T.copy()
#: The level of each layer's base. A level is a height in the sequence, in metres.
FLOORS = np.cumsum(THICKNESS) - THICKNESS
#: A power of two, so that kernels wrap levels with a mask.
PERIOD = int(THICKNESS.sum())
LAYER_OF_METRE = np.repeat(np.arange(len(LAYERS)), THICKNESS.astype(int))
#: How many metres back a wall at its critical slopes stands, at each metre of the sequence.
SETBACK = np.concatenate(([0.0], np.cumsum(1 / CRITICAL_SLOPE[LAYER_OF_METRE])))


def layer_at(levels: Array) -> Array:
    """Indexes into LAYERS."""
    return LAYER_OF_METRE[np.floor(levels).astype(np.int64) & (PERIOD - 1)]
