"""The canyon's science, measured on runs of the real model."""

import math

import numpy as np

from isotop._base.check import Check
from isotop._base.progress import track
from isotop._base.units import QUANTUM_NS, SIZE
from isotop._geology.canyon import channels, drainage, tectonics
from isotop._geology.canyon.grid import KINDS
from isotop._geology.canyon.ledger import Account, Ledger
from isotop._geology.canyon.terrain import RIVER_STEP_SECONDS, Terrain
from isotop._numeric.arrays import uniform
from isotop.views._canyon import layer_checks

_HOUR_MS = 3_600_000
_STEADY_HOURS = 24


def run_checks() -> list[Check]:
    land = [rain_conservation(), sediment_closure(), relaxation(), concavity()]
    return [*land, *layer_checks.run_checks()]


def rain_conservation() -> Check:
    """Ragged samples, from part of a droplet to hours of CPU time, with little time to drain."""
    ledger, accounts = Ledger(), _accounts(4)
    samples = (10 ** (5 + 8 * uniform(51, 200 * len(accounts)) ** 4)).astype(np.int64)
    samples = samples.reshape(200, len(accounts))
    fallen = 0
    for turn, sample in enumerate(samples.tolist()):
        for account, cpu_ns in zip(accounts, sample, strict=True):
            ledger.credit(account, cpu_ns)
        if shower := ledger.release(turn):
            fallen += int(shower.weights.sum())
    owed = int((samples.sum(axis=0) // QUANTUM_NS).sum())
    note = "droplets fallen or waiting, against CPU time / 10 ms"
    return Check("rain conservation", fallen + ledger.backlog, owed, 0, note)


def sediment_closure() -> Check:
    """Holds the books against each other, and against the volume that the grid really lost."""
    terrain, ledger, accounts = Terrain(), Ledger(), _accounts(4)
    for turn in range(24):
        _rain_on(terrain, ledger, accounts, 1.0, turn)
        terrain.run_rivers(RIVER_STEP_SECONDS)
    books, lost = terrain.books, float((terrain.base - terrain.height).sum())
    error = max(abs(books.removed - books.deposited - books.exported), abs(lost - books.exported))
    note = "share of the rock removed that is neither deposited nor exported"
    return Check("sediment closure", error / books.removed, 0.0, 1e-4, note)


def relaxation() -> Check:
    terrain, hours = Terrain(), 4
    target = tectonics.uplift(terrain.base, np.array([[80, 80]]), np.array([2.0])).lift
    for _ in range(hours * 60):
        terrain.advance(_HOUR_MS // 60, lambda: target)
    reached = (terrain.height - terrain.base)[80, 80] / target[80, 80]
    tau = -hours / math.log1p(-reached) if 0 < reached < 1 else 0.0
    return Check("relaxation time constant", tau, 8.0, 0.01, "model hours, from a step in memory")


def concavity() -> Check:
    terrain, ledger, accounts = Terrain(), Ledger(), _accounts(12)
    no_mesas = np.zeros((SIZE, SIZE))
    for turn in track("raining steadily", range(_STEADY_HOURS * 3600 // RIVER_STEP_SECONDS)):
        _rain_on(terrain, ledger, accounts, 0.45, turn)
        terrain.advance(RIVER_STEP_SECONDS * 1000, lambda: no_mesas)
    note = f"plateau rivers after {_STEADY_HOURS} h of even rain; real rivers have 0.4 to 0.6"
    return Check("slope-area concavity", -_slope_area_exponent(terrain), 0.5, 0.1, note)


def _accounts(across: int) -> list[Account]:
    """Plots on a square lattice."""
    along = np.rint((np.arange(across) + 0.5) * SIZE / across).astype(int).tolist()
    cells = [(x, y) for y in along for x in along]
    return [Account(number << 40, cell, number % KINDS) for number, cell in enumerate(cells)]


def _rain_on(
    terrain: Terrain, ledger: Ledger, accounts: list[Account], cores: float, turn: int
) -> None:
    for account in accounts:
        ledger.credit(account, round(cores * RIVER_STEP_SECONDS * 1e9 / len(accounts)))
    if shower := ledger.flush(900, turn):
        terrain.rain(shower, 1.0, RIVER_STEP_SECONDS)


def _slope_area_exponent(terrain: Terrain) -> float:
    """Fit slope = k x area ^ exponent over the channel cells that are still cutting rock."""
    land, height = terrain.ground, terrain.height.ravel()
    _, receivers, order = drainage.route(terrain.height, land.outlets)
    area = np.empty(height.size, np.float32)
    channels.gather(receivers, order, np.full(height.size * KINDS, 1 / KINDS, np.float32), area)
    # Slope over three cells, since a single step has only eight directions.
    cells, below = np.arange(height.size), receivers[receivers[receivers]]
    run = np.hypot(cells % SIZE - below % SIZE, cells // SIZE - below // SIZE)
    slope = (height - height[below]) / np.maximum(run, 1)
    channel = (terrain.discharge.ravel() > channels.CHANNEL_THRESHOLD**2) & (slope > 0)
    channel &= (land.open_floor.ravel() == 0) & (height > land.grade.ravel() + 0.01)
    if channel.sum() < 100:
        return 0.0
    return float(np.polyfit(np.log(area[channel]), np.log(slope[channel]), 1)[0])
