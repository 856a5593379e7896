"""Hillside creep: what memory does not hold up spreads out, in place of sinking where it stands."""

import math
from functools import lru_cache

import numpy as np

from isotop._base.units import SIZE
from isotop._geology.canyon.grid import HIGHEST, LOWEST
from isotop._geology.canyon.tectonics import TAU_SECONDS
from isotop._numeric.arrays import Array

#: D, in square cells a second. The crown of a 3 GiB mesa then falls about as it would by relaxing.
DIFFUSIVITY = 160 / TAU_SECONDS


def creep(
    height: Array, lift: Array, loose: Array, base: Array, target: Array, seconds: float
) -> None:
    """As tectonics.relax(), but with dh/dt = D x Laplacian(h - base - what is held up).

    Mesas rise and sediment thins as they do there.
    """
    kept = math.exp(-seconds / TAU_SECONDS)
    held = np.minimum(lift, target)
    risen = target + (held - target) * kept
    np.clip(base + risen + _spread(height - base - held, seconds), LOWEST, HIGHEST, out=height)
    np.clip(risen + _spread(lift - held, seconds), 0.0, HIGHEST - LOWEST, out=lift)
    # Snapped to zero, because arithmetic on denormals is slow.
    lift *= lift > 1e-12
    loose *= kept * (loose > 1e-12)


def _spread(flat: Array, seconds: float) -> Array:
    weights = _heat_kernel(seconds)
    return (weights @ flat.reshape(SIZE, SIZE) @ weights).ravel()


@lru_cache(maxsize=4)
def _heat_kernel(seconds: float) -> Array:
    """The exact solution along one axis, so no step is too long. What reaches an edge leaves."""
    waves = np.arange(1, SIZE + 1) * (math.pi / (SIZE + 1))
    sines = np.sin(np.outer(np.arange(1, SIZE + 1), waves)) * math.sqrt(2 / (SIZE + 1))
    return (sines * np.exp(-DIFFUSIVITY * seconds * (2 - 2 * np.cos(waves)))) @ sines.T
