"""A rising block of layered rock with one river across it. Metres and years."""

import copy
import math
from functools import cache

import numpy as np

from isotop._base.units import SIZE
from isotop._geology.river.course import NODES, banks, course, fracturing, soundness
from isotop._geology.river.layers import ERODIBILITY, PERIOD, layer_at
from isotop._geology.river.scarps import wear_walls
from isotop._geology.river.stream_power import Law, Profile
from isotop._numeric.arrays import Array, noise

#: Height above the river's mean at which frost starts to strip the plateau.
FROST_LINE = 500.0
_BED_STEP_YEARS = 1000
_MOST_BED_STEPS = 10
#: Chooses the layers that are on show at the start.
_FIRST_LIFT = 130.0
_AGEING_STEPS = 400
_AGEING_STEP_YEARS = 10_000


def tilt(detail: int = 1) -> Array:
    """Metres to add to a height to find its level in the layers."""
    across = np.linspace(-1, 1, (SIZE - 1) * detail + 1, dtype=np.float32)
    return 26 * across[:, None] + 14 * across + 4 * noise(60, 200, 50, detail)


class Gorge:
    """It starts four million years old, cut under the default law, so that there is a gorge."""

    def __init__(self) -> None:
        self.tilt = tilt().astype(np.float64)
        near = banks(1, 8.0)
        self._channel = np.flatnonzero(near.distance < 1.4)
        self._stations = near.station.ravel()[self._channel]
        columns, rows = course().path.round().astype(int).clip(0, SIZE - 1).T
        self._bed_tilt = self.tilt[rows, columns]

        usual = Law()
        self.bed = Profile(NODES, usual.m, usual.n)
        self.bed.grade(usual.k, usual.uplift)
        self.height = np.minimum(near.distance * 90.0 + 100, FROST_LINE).astype(np.float64)
        #: Loose rock on its way to the river, as a thickness.
        self.debris = np.zeros_like(self.height)
        #: Uplift so far.
        self.lifted = _FIRST_LIFT
        #: Cubic metres that the river has carried away.
        self.exported = 0.0
        self._first_volume = self._volume()
        for _ in range(_AGEING_STEPS):
            self.step(_AGEING_STEP_YEARS, usual.k, usual.uplift)

    @property
    def base_level(self) -> float:
        return float(self.bed.z[-1])

    def drop(self, metres: float) -> None:
        self.bed.z[-1] -= metres

    def step(self, years: float, k: float, uplift: float) -> None:
        parts = min(math.ceil(years / _BED_STEP_YEARS), _MOST_BED_STEPS)
        for _ in range(parts):
            self.bed.step(years / parts, k * ERODIBILITY[self.bed_layers()], uplift)
            self.lifted += uplift * years / parts
        self.height += uplift * years
        wear_walls(
            self.height,
            self.debris,
            self.height.copy(),
            self.tilt,
            fracturing(),
            soundness(),
            self.lifted % PERIOD,
            self.bed.z.mean() + FROST_LINE,
            course().cell_metres,
            float(years),
        )
        self._flush_channel()

    def bed_layers(self) -> Array:
        return layer_at(self.bed.z + self._bed_tilt - self.lifted)

    def volume_change(self) -> float:
        """Cubic metres of rock and debris gained since the start, uplift aside."""
        return self._volume() - self._first_volume

    def _volume(self) -> float:
        thickness = (self.height - self.lifted).sum() + self.debris.sum()
        return float(thickness) * course().cell_metres ** 2

    def _flush_channel(self) -> None:
        """Bring the channel's cells to the bed, and export whatever stood above it."""
        height, debris = self.height.ravel(), self.debris.ravel()
        bed = np.interp(self._stations, np.arange(NODES), self.bed.z)
        carried = (height[self._channel] - bed + debris[self._channel]).sum()
        self.exported += float(carried) * course().cell_metres ** 2
        height[self._channel], debris[self._channel] = bed, 0.0


_aged = cache(Gorge)


def gorge_under(m: float, n: float) -> Gorge:
    """One that goes on under these exponents. All start alike, so only the first is aged."""
    gorge = copy.deepcopy(_aged())
    gorge.bed = Profile(NODES, m, n)
    gorge.bed.z[:] = _aged().bed.z
    return gorge
