"""The array type and the grid helpers that every layer shares."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from isotop._base.units import SIZE

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = tuple[Array, ...]


def ramp(low: float, high: float, values: Array) -> Array:
    """0 up to `low`, 1 from `high`, and smooth between."""
    t = np.clip((values - low) / (high - low), 0.0, 1.0)
    return t * t * (3.0 - 2.0 * t)


def uniform(seed: int, count: int) -> Array:
    """Numbers in [0, 1) by splitmix64, which unlike numpy's generators never changes."""
    z = (np.arange(count, dtype=np.uint64) + np.uint64(seed << 32)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((z ^ (z >> np.uint64(31))) >> np.uint64(11)) / float(1 << 53)


@lru_cache(maxsize=24)
def noise(seed: int, longest: float, shortest: float, detail: int = 1, rough: float = 0.0) -> Array:
    """Isotropic noise of unit variance over the block, between two wavelengths in cells.

    Every `detail` samples the same field. `rough` from 0 to 1 favours the short waves.
    """
    reach = int(SIZE / shortest)
    rows, columns = np.arange(-reach, reach + 1), np.arange(reach + 1)
    waves = np.hypot(rows[:, None], columns).astype(np.float32)
    in_band = (waves >= SIZE / longest) & (waves <= reach)
    amplitude = np.where(in_band, np.maximum(waves, 1) ** np.float32(rough - 2), np.float32(0))
    phase = (2 * np.pi * uniform(seed, waves.size)).astype(np.float32).reshape(waves.shape)
    coefficients = amplitude * (np.cos(phase) + 1j * np.sin(phase))

    side = SIZE * detail
    resolved = np.abs(rows) < side // 2
    spectrum = np.zeros((side, min(reach + 1, side // 2)), np.complex64)
    spectrum[rows[resolved]] = coefficients[resolved, : spectrum.shape[1]]
    field = np.fft.irfft2(spectrum, (side, side), norm="forward")
    count = (SIZE - 1) * detail + 1
    field = field[:count, :count] / np.float32(np.sqrt(2 * np.square(amplitude).sum()))
    return field.astype(np.float32, copy=False)
