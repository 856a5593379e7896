"""The science of the canyon's layers, and of creep."""

import math
from collections.abc import Iterable

import numpy as np

from isotop._base.check import Check
from isotop._base.units import SIZE
from isotop._geology.canyon import creep, sadler
from isotop._geology.canyon.grid import KINDS
from isotop._geology.canyon.layers import Layers
from isotop._geology.canyon.ledger import Account, Ledger
from isotop._geology.canyon.terrain import RIVER_STEP_SECONDS, Terrain
from isotop._numeric.arrays import Array, uniform

_COLUMNS, _EPOCHS = 2000, 256
#: The spans that are fitted, in steps. The shortest and longest are bent by the record's ends.
_SPANS = 3 * RIVER_STEP_SECONDS, 128 * RIVER_STEP_SECONDS
#: Thinner sediment is left out of the canyon's slope, as nobody would core it.
CORED_DEPTH = 0.001


def run_checks() -> list[Check]:
    terrain = showery_land(12)
    return [layer_closure(terrain), steady(), random_walk(), own_slope(terrain), creep_decay()]


def showery_land(hours: int) -> Terrain:
    """Twelve plots, each of which rains in a seeded third of the half hours."""
    terrain, ledger, no_mesas = Terrain(), Ledger(), np.zeros((SIZE, SIZE))
    cells = (16 + 224 * uniform(61, 24)).astype(int).reshape(-1, 2).tolist()
    accounts = [Account(n << 40, (x, y), n % KINDS) for n, (x, y) in enumerate(cells, 1)]
    for turn in range(hours * 3600 // RIVER_STEP_SECONDS):
        for account, chance in zip(accounts, uniform(62 + turn // 3, len(cells)), strict=True):
            ledger.credit(account, round(0.11e9 * RIVER_STEP_SECONDS) * bool(chance < 1 / 3))
        if shower := ledger.flush(500, turn):
            terrain.rain(shower, 1.0, RIVER_STEP_SECONDS)
        terrain.advance(RIVER_STEP_SECONDS * 1000, lambda: no_mesas)
    return terrain


def layer_closure(terrain: Terrain) -> Check:
    loose = terrain.loose.ravel()
    error = np.abs(terrain.layers.stacks.thickness.sum(axis=1) - loose) / np.maximum(loose, 1e-9)
    note = "the most by which any cell's layers miss its sediment, as a share of it"
    return Check("layer closure", float(error.max()), 0.0, 1e-4, note)


def steady() -> Check:
    pace = 1e-3 * (1 + uniform(63, _COLUMNS))
    slope = _slope_of(pace for _ in range(_EPOCHS))
    return Check("sadler slope, steady", slope, 0.0, 0.05, "the method, on even deposition")


def random_walk() -> Check:
    slope = _slope_of(0.03 * (uniform(1000 + step, _COLUMNS) - 0.5) for step in range(_EPOCHS))
    note = "the method, on ground as likely to be cut as buried"
    return Check("sadler slope, random walk", slope, -0.5, 0.05, note)


def own_slope(terrain: Terrain) -> Check:
    note = "12 h of showers; real rock is between 0 and -1"
    return Check("sadler slope, canyon", sadler.slope(*own_rates(terrain)), -0.5, 0.5, note)


def own_rates(terrain: Terrain, longest: float = _SPANS[1]) -> tuple[Array, Array]:
    loose, layers = terrain.loose.ravel(), terrain.layers
    stacks = layers.at(np.flatnonzero(loose >= CORED_DEPTH), loose)
    return sadler.rates(stacks, layers.epochs, _SPANS[0], longest)


def creep_decay() -> Check:
    terrain, seconds, wavenumber = Terrain(), 3600, 8 * math.pi / (SIZE + 1)
    wave = np.sin(wavenumber * np.arange(1, SIZE + 1))
    terrain.creeps = True
    terrain.height += 0.01 * wave
    for _ in range(4):
        terrain.relax(np.zeros((SIZE, SIZE)), seconds / 4)
    left = (terrain.height - terrain.base)[SIZE // 2] @ wave / (0.01 * wave @ wave)
    ratio = -math.log(left) / (creep.DIFFUSIVITY * wavenumber**2 * seconds)
    return Check("creep decay of a sine", ratio, 1.0, 0.01, "its rate, over the exact D k^2")


def _slope_of(changes: Iterable[Array]) -> float:
    layers, depth = Layers(_COLUMNS), np.zeros(_COLUMNS)
    for change in changes:
        depth = np.maximum(depth + change, 0.0)
        layers.age(RIVER_STEP_SECONDS, 1.0)
        layers.add(depth)
    return sadler.slope(*sadler.rates(layers.stacks, layers.epochs, *_SPANS))
