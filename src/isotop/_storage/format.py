"""A view's state as the bytes of a land file, and back."""

from typing import BinaryIO

import numpy as np

from isotop._record import land_bytes
from isotop._record.land_bytes import StoredArray
from isotop._record.usage import State


def encode(state: State) -> bytes:
    blocks = {}
    for name, array in state.arrays.items():
        stored = array.astype(array.dtype.newbyteorder("<"), copy=False)
        blocks[name] = StoredArray(stored.dtype.str, stored.shape, stored.tobytes())
    return land_bytes.encode(state.facts, blocks)


def decode(file: BinaryIO) -> State:
    """Raises Newer, or ValueError with words that complete "the saved canyon ..."."""
    facts, blocks = land_bytes.decode(file, lambda name: not name.startswith("history"))
    arrays = {}
    for name, (code, shape, data) in blocks.items():
        stored = np.frombuffer(data, code).reshape(shape)
        arrays[name] = stored.astype(stored.dtype.newbyteorder("="))
    return State(facts, arrays)
