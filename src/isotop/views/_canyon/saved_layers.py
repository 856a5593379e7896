"""The layers as saved arrays, and back. Only layers that exist are stored, cell after cell."""

import numpy as np

from isotop._geology.canyon import layers as stack
from isotop._geology.canyon.layers import MOST_EPOCHS, MOST_LAYERS, Layers
from isotop._numeric.arrays import Array
from isotop._record.usage import LATEST_WALL, State
from isotop._record.validate import amount

_DEEPEST = 1e15
#: A time that is not known. Saves hold only finite numbers.
_NO_TIME = -1e18


def write_layers(layers: Layers) -> State:
    stacks, deposits = layers.stacks, layers.deposits
    used = np.arange(MOST_LAYERS) < stacks.used[:, None]
    # Owners are few, and their numbers in a table pack far smaller than they do.
    named = stacks.owner[used], layers.sources, deposits.owners * (deposits.amounts > 0)
    table = np.unique(np.concatenate([np.zeros(1, np.uint32), *(it[it > 0] for it in named)]))
    small = np.min_scalar_type(len(table))
    owner, sources, depositors = (np.searchsorted(table, each).astype(small) for each in named)
    arrays = {
        "layer_count": stacks.used.copy(),
        "layer_thickness": stacks.thickness[used],
        "layer_owner": owner,
        "layer_first": stacks.first[used],
        "layer_span": stacks.last[used] - stacks.first[used],
        "layer_marks": stacks.marks[used],
        "epochs": np.nan_to_num(layers.epochs, nan=_NO_TIME),
        "owners": table,
        "spring_owner": sources,
        "deposit_owner": depositors,
        "deposit_amount": deposits.amounts.copy(),
    }
    return State({"layers_kept": layers.kept}, arrays)


def read_layers(state: State, loose: Array) -> Layers:
    """Raises ValueError if they are unsound. Kernels trust what this lets through."""
    if "layers_kept" not in state.facts:
        return stack.undated(loose.ravel())
    layers = Layers()
    stacks, deposits = layers.stacks, layers.deposits

    def saved(name: str, size: int | None, most: float, kind: str = "u") -> Array:
        array = state.arrays.get(name)
        if array is None or array.dtype.kind != kind or array.shape != (size or array.size,):
            raise ValueError(f"its {name} array is missing or of another size")
        if not 0 <= array.min(initial=0) <= array.max(initial=0) <= most:
            raise ValueError(f"its {name} array is out of range")
        return array

    layers.kept = min(amount(state.facts["layers_kept"]), 1.0)
    layers.epochs = _epochs(state.arrays.get("epochs"))
    table, latest = saved("owners", None, 2**32 - 1), len(layers.epochs) - 2
    stacks.used[:] = saved("layer_count", stacks.used.size, MOST_LAYERS)
    used = np.arange(MOST_LAYERS) < stacks.used[:, None]
    count, last_owner = int(used.sum()), len(table) - 1
    stacks.thickness[used] = saved("layer_thickness", count, _DEEPEST, "f")
    stacks.owner[used] = table[saved("layer_owner", count, last_owner)]
    stacks.first[used] = saved("layer_first", count, latest)
    last = stacks.first[used] + saved("layer_span", count, latest)
    if last.max(initial=0) > latest:
        raise ValueError("a layer is from an epoch yet to come")
    stacks.last[used], stacks.marks[used] = last, saved("layer_marks", count, 255)
    layers.sources[:] = table[saved("spring_owner", layers.sources.size, last_owner)]
    deposits.owners[:] = table[saved("deposit_owner", deposits.owners.size, last_owner)]
    deposits.amounts[:] = saved("deposit_amount", deposits.amounts.size, _DEEPEST, "f")
    return layers


def _epochs(saved: Array | None) -> Array:
    if saved is None or saved.shape[1:] != (5,) or not 2 <= len(saved) <= MOST_EPOCHS:
        raise ValueError("its epochs are missing or of another size")
    epochs = saved.astype(np.float64)
    walls = epochs[:, : stack.BEGAN]
    walls[walls == _NO_TIME] = np.nan
    if not np.isfinite(saved).all() or (np.abs(walls) > LATEST_WALL).any():
        raise ValueError("its epochs are out of range")
    return epochs
