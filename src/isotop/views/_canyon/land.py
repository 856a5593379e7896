"""The canyon's land as saved arrays, and back."""

from dataclasses import asdict
from typing import Any

import numpy as np

from isotop._base.units import SIZE
from isotop._geology.canyon.grid import HIGHEST, LOWEST
from isotop._geology.canyon.terrain import Terrain
from isotop._numeric.arrays import Array
from isotop._record.usage import State
from isotop.views._canyon.state import amount, count

_ROUNDING = 1e-4
_RANGES = {
    "base": (LOWEST, HIGHEST),
    "height": (LOWEST, HIGHEST),
    "lift": (0.0, HIGHEST - LOWEST),
    "water": (0.0, HIGHEST - LOWEST),
    "mix": (0.0, 1.0),
    "receivers": (0, SIZE * SIZE - 1),
}
_ANY_AMOUNT = (0.0, 1e15)


def write_land(terrain: Terrain) -> State:
    arrays = {name: getattr(terrain, name).copy() for name in Terrain.FIELDS}
    return State({"land": asdict(terrain.books)}, arrays)


def read_land(state: State) -> Terrain:
    """Raises ValueError if the state is unsound. Kernels trust what this lets through."""
    terrain = Terrain()
    for name in Terrain.FIELDS:
        _fill(getattr(terrain, name), state.arrays.get(name), name)
    books: Any = state.facts.get("land")
    if not isinstance(books, dict) or books.get("model_ms") != state.facts.get("model_ms"):
        raise ValueError("its land and its books are of different ages")
    for name, fresh in asdict(terrain.books).items():
        read = count if isinstance(fresh, int) else amount
        setattr(terrain.books, name, read(books.get(name)))
    return terrain


def _fill(grid: Array, saved: Array | None, name: str) -> None:
    if saved is None or saved.shape != grid.shape or saved.dtype != grid.dtype:
        raise ValueError(f"its {name} grid is missing or of another size")
    low, high = _RANGES.get(name, _ANY_AMOUNT)
    if not low - _ROUNDING <= float(saved.min()) <= float(saved.max()) <= high + _ROUNDING:
        raise ValueError(f"its {name} grid is out of range")
    np.copyto(grid, saved)
