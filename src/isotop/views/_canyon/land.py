"""The canyon's land as saved arrays, and back."""

from dataclasses import asdict
from typing import Any

import numpy as np

from isotop._base.units import SIZE
from isotop._geology.canyon.base import FACINGS, BaseLand, Headland, Plan, base_under
from isotop._geology.canyon.grid import HIGHEST, LOWEST
from isotop._geology.canyon.survey import Cell, Survey
from isotop._geology.canyon.terrain import Terrain
from isotop._numeric.arrays import Array
from isotop._record.usage import State
from isotop._record.validate import amount, count
from isotop.views._canyon.saved_layers import read_layers, write_layers

_ROUNDING = 1e-4
_RANGES = {
    "base": (LOWEST, HIGHEST),
    "height": (LOWEST, HIGHEST),
    "lift": (0.0, HIGHEST - LOWEST),
    "water": (0.0, HIGHEST - LOWEST),
    "mix": (0.0, 1.0),
    "inland": (-4 * SIZE, 4 * SIZE),
    "grade": (LOWEST, HIGHEST),
    "plateau": (LOWEST, HIGHEST),
    "receivers": (0, SIZE * SIZE - 1),
}
_ANY_AMOUNT = (0.0, 1e15)
_GROUND = ("inland", "grade", "plateau")
_LARGEST_SEED = 2**32 - 1
#: Weights add up to at most 1.5, so no survey grants more.
_MOST_HEADLANDS = 100


def write_land(terrain: Terrain) -> State:
    arrays = {name: getattr(terrain, name).copy() for name in Terrain.FIELDS}
    arrays |= {name: getattr(terrain.ground, name).copy() for name in _GROUND}
    facts, layers = (
        {"land": asdict(terrain.books), "site": _write_site(terrain)},
        write_layers(terrain.layers),
    )
    return State(facts | layers.facts, arrays | layers.arrays)


def read_land(state: State, seed: int = 0) -> Terrain:
    """Raises ValueError if the state is unsound. Kernels trust what this lets through.

    Land that was saved without a site keeps its base and its colours, and drifts to `seed`'s base.
    """
    terrain = Terrain()
    for name in Terrain.FIELDS:
        _fill(getattr(terrain, name), state.arrays.get(name), name)
    terrain.layers = read_layers(state, terrain.loose)
    books: Any = state.facts.get("land")
    if not isinstance(books, dict) or books.get("model_ms") != state.facts.get("model_ms"):
        raise ValueError("its land and its books are of different ages")
    if "site" in state.facts:
        _read_site(state, terrain)
    else:
        books = {"estimated_seconds": 0.0, **books}
        terrain.plan, terrain.ground = Plan(seed), base_under(terrain.base)
    for name, fresh in asdict(terrain.books).items():
        read = count if isinstance(fresh, int) else amount
        setattr(terrain.books, name, read(books.get(name)))
    return terrain


def _write_site(terrain: Terrain) -> dict[str, Any]:
    plan, survey = terrain.plan, terrain.survey
    return {
        "seed": plan.seed,
        "rock_seed": terrain.rock_seed,
        "facing": terrain.facing,
        "planned_facing": plan.facing,
        "headlands": [list(headland) for headland in plan.headlands],
        "cpu_seconds": sorted([*cell, total] for cell, total in survey.cpu_seconds.items()),
        "gib_seconds": sorted([*cell, total] for cell, total in survey.gib_seconds.items()),
        "misfit_seconds": survey.misfit_seconds,
    }


def _read_site(state: State, terrain: Terrain) -> None:
    site = state.facts["site"]
    try:
        headlands = [Headland(*_cell(x, y), count(r, SIZE)) for x, y, r in site["headlands"]]
        count(len(headlands), _MOST_HEADLANDS)
        facing = count(site["planned_facing"], FACINGS - 1)
        terrain.plan = Plan(count(site["seed"], _LARGEST_SEED), facing, tuple(headlands))
        terrain.facing = count(site["facing"], FACINGS - 1)
        terrain.rock_seed = count(site["rock_seed"], _LARGEST_SEED)
        terrain.survey = Survey(
            _sums(site["cpu_seconds"]), _sums(site["gib_seconds"]), amount(site["misfit_seconds"])
        )
    except (LookupError, TypeError) as error:
        raise ValueError("its site is incomplete") from error
    terrain.ground = BaseLand(*np.empty((len(_GROUND), SIZE, SIZE), np.float32))
    for name in _GROUND:
        _fill(getattr(terrain.ground, name), state.arrays.get(name), name)


def _cell(x: object, y: object) -> Cell:
    return count(x, SIZE - 1), count(y, SIZE - 1)


def _sums(rows: list[list[object]]) -> dict[Cell, float]:
    return {_cell(x, y): amount(total) for x, y, total in rows if amount(total) > 0}


def _fill(grid: Array, saved: Array | None, name: str) -> None:
    if saved is None or saved.shape != grid.shape or saved.dtype != grid.dtype:
        raise ValueError(f"its {name} grid is missing or of another size")
    low, high = _RANGES.get(name, _ANY_AMOUNT)
    if not low - _ROUNDING <= float(saved.min()) <= float(saved.max()) <= high + _ROUNDING:
        raise ValueError(f"its {name} grid is out of range")
    np.copyto(grid, saved)
