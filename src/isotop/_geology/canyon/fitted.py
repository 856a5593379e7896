"""Land on which nothing fades, so that what came first shows as clearly as what came last."""

import numpy as np

from isotop._base.units import SIZE
from isotop._geology.canyon import channels
from isotop._geology.canyon.grid import KINDS
from isotop._geology.canyon.layers import HIATUS_SECONDS
from isotop._geology.canyon.ledger import Shower
from isotop._geology.canyon.survey import Survey
from isotop._geology.canyon.tectonics import TAU_SECONDS
from isotop._geology.canyon.terrain import RAIN_SIGMA, Runoff, Terrain
from isotop._numeric.arrays import Array
from isotop._numeric.grids import blur

#: Every fitted land gets the rain of this many cores for this long.
CORES, SECONDS = 0.8, 4500.0
#: Where one plot has all the CPU time, its rain spreads this widely, its walls are this much
#: less steep and its rivers cut this much harder, or it would leave one slot in an empty plateau.
_WIDEST_SIGMA, _GENTLEST_WALLS, _HARDEST_CUT = 32.0, 0.6, 2.5
#: Sediment takes its colour from the rivers within about this many cells.
_FAN_CELLS = 12


class FittedTerrain(Terrain):
    """It does not relax or drift, its rivers carry all the rain so far, and its climate is fixed.

    Rain always falls on the mesas at their full height, or the order of events would decide which
    of them is cut through. Only what is shown has them lower.
    """

    def __init__(self, seed: int, survey: Survey, climate: float) -> None:
        super().__init__(seed)
        self.survey, self._climate, self._steps = survey, climate, 0
        self.lay_out()
        used = survey.cpu_seconds.values()
        lead = max(used) / sum(used) if used else 0.0
        self.rain_sigma = RAIN_SIGMA + (_WIDEST_SIGMA - RAIN_SIGMA) * lead**4
        self._steepness = 1 - (1 - _GENTLEST_WALLS) * lead
        self._cutting = 1 + (_HARDEST_CUT - 1) * lead**4
        self._fallen = np.zeros_like(self.springs)
        self._full_height, self._full_lift = self.height, self.lift

    @property
    def climate(self) -> float:
        """The rivers' flow, in cores, for each core of the span's mean load."""
        return self._climate

    def expect(self, full_lift: Array) -> None:
        self._full_height, self._full_lift = self.base + full_lift, full_lift

    def carve(self, shower: Shower | None, seconds: float, lift: Array) -> Runoff | None:
        """Let a shower fall over some model `seconds`, and show the mesas at `lift`."""
        self.height, self.lift, runoff = self._full_height, self._full_lift, None
        if shower:
            runoff = self._fall(shower, shower.weights.astype(np.float64))
            self._run_all_rain(seconds)
            # Layers tell a pause by the usual land's clock.
            self.layers.age(seconds * TAU_SECONDS / SECONDS, 1.0)
        self.layers.add(self.loose.ravel(), None if shower else HIATUS_SECONDS)
        # A gorge in the flank of a mesa that has yet to rise must not become a pit.
        grade, lacking = self.ground.grade, np.maximum(self.lift - lift, 0.0)
        uncut = np.clip((self.height - grade) / (self.base + self.lift - grade + 1e-9), 0.0, 1.0)
        self.height, self.lift = self.height - lacking * uncut, self.lift - lacking
        return runoff

    def _run_all_rain(self, seconds: float) -> None:
        """The new rain cuts at once. Then the rivers and lakes are those of all rain so far."""
        self._steps += 1
        drainage, discharge = self._route(), self.discharge.ravel()
        self.receivers = drainage.receivers.reshape(SIZE, SIZE)
        flow = self.springs.ravel() / np.float32(seconds)
        self._fallen += self.springs
        self.springs.fill(0)
        channels.gather(drainage.receivers, drainage.order, flow, discharge)
        self._deposit(drainage, flow, self._cut(drainage, seconds * self._cutting), self._steps)
        flow = self._fallen.ravel() / np.float32(SECONDS)
        channels.gather(drainage.receivers, drainage.order, flow, discharge)
        self._fill_lakes(drainage, seconds)
        self._rework(flow.reshape(SIZE, SIZE, KINDS))

    def _rework(self, flow: Array) -> None:
        """Colour fans by all the water beside them, and not by whose rain cut the rock first."""
        in_river = (self.discharge > channels.CHANNEL_THRESHOLD**2) & (self.water == 0)
        strength = in_river / np.sqrt(self.discharge + np.float32(1e-9))
        near = np.array([blur(flow[..., hue] * strength, _FAN_CELLS) for hue in range(KINDS)])
        whole = np.maximum(near, 0, out=near).sum(axis=0)
        beside = whole > 1e-5
        self.mix[beside] = (near[:, beside] / whole[beside]).T
