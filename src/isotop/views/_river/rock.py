"""The colours of the river's layers."""

from functools import cache

import numpy as np

from isotop._geology.river.layers import FLOORS, LAYER_OF_METRE, LAYERS, PERIOD, THICKNESS
from isotop._numeric.arrays import Array, uniform
from isotop._scene import Colour

#: For each of LAYERS.
COLOURS: tuple[Colour, ...] = (
    (158, 88, 64),
    (186, 104, 68),
    (184, 156, 110),
    (206, 184, 152),
    (178, 96, 62),
    (242, 220, 180),
    (176, 116, 92),
    (204, 126, 82),
    (164, 104, 70),
    (214, 184, 146),
    (200, 146, 88),
    (232, 190, 136),
)
SAMPLES_A_METRE = 4
_SAND = np.array((214, 156, 108))


@cache
def rock_colours() -> Array:
    """RGB up one period of the sequence, with the beds inside each layer."""
    count = PERIOD * SAMPLES_A_METRE
    layer = LAYER_OF_METRE.repeat(SAMPLES_A_METRE)
    hard = np.array([rock.hard for rock in LAYERS])[layer]
    up = (np.arange(count) / SAMPLES_A_METRE - FLOORS[layer]) / THICKNESS[layer]
    colours = np.array(COLOURS, float)[layer]
    for seed, metres, strength in ((70, 24, 0.16), (72, 6, 0.12)):
        bed = np.cumsum(uniform(seed, count) < 1 / (metres * SAMPLES_A_METRE)) + 7 * layer
        tone = 2 * uniform(seed + 1, bed.max() + 1)[bed] - 1
        colours *= 1 + (tone * strength * np.where(hard, 0.6, 1.0))[:, None] * (0.8, 1.0, 1.1)
    # Cliffs are bleached at the rim and stained at the foot.
    colours *= np.where(hard, 0.88 + 0.2 * up, 1.0)[:, None]
    return colours.clip(0, 255).astype(np.uint8)


@cache
def soil_colours() -> Array:
    """float32 RGB of level ground at each metre of the sequence: its rock's dust, and sand."""
    rock = rock_colours()[::SAMPLES_A_METRE].astype(float)
    dust = np.mean([np.roll(rock, shift, axis=0) for shift in range(-24, 12)], axis=0)
    return (0.62 * dust + 0.36 * _SAND).astype(np.float32)
