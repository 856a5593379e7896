"""The bytes of a saved canyon, as docs/recording.md describes them."""

import json
import math
import struct
import zlib
from typing import BinaryIO

import numpy as np

from isotop._record.usage import State

MAGIC = b"isotop\r\n"
VERSION = 1
GRID = 256
#: Far above any real canyon. It bounds what a hostile file can make a reader allocate.
LARGEST = 64 << 20
_PIECE = 1 << 20

#: Magic, version, and a checksum of those two, so that a flipped bit cannot pass for a new version.
_PREAMBLE = struct.Struct("<8sII")
#: Grid size, unpacked length, and the length of the JSON with which that starts.
_SIZES = struct.Struct("<III")
_CHECKSUM = struct.Struct("<I")
_TYPES = frozenset(
    ("|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8")
)


class Newer(Exception):
    """The file is sound, but from a later isotop."""


def encode(state: State, version: int = VERSION, grid: int = GRID) -> bytes:
    arrays = {
        name: array.astype(array.dtype.newbyteorder("<"), copy=False)
        for name, array in state.arrays.items()
    }
    table = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    index = json.dumps({"facts": state.facts, "arrays": table}, separators=(",", ":")).encode()
    content = b"".join([index, *(array.tobytes() for array in arrays.values())])
    if len(content) > LARGEST or any(code not in _TYPES for _, code, _ in table):
        raise ValueError("the state does not fit the file format")
    preamble = _PREAMBLE.pack(MAGIC, version, _preamble_checksum(version))
    # Floats repeat only in runs, so searching for other matches would be wasted.
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    sizes = _SIZES.pack(grid, len(content), len(index))
    body = b"".join((preamble, sizes, packer.compress(content), packer.flush()))
    return body + _CHECKSUM.pack(zlib.crc32(body))


def decode(file: BinaryIO) -> State:
    """Raises Newer, or ValueError with words that complete "the saved canyon ..."."""
    data = file.read(_PREAMBLE.size)
    if not data:
        raise ValueError("is empty")
    if len(data) < _PREAMBLE.size:
        raise ValueError("is cut short")
    magic, version, checksum = _PREAMBLE.unpack(data)
    if magic != MAGIC or checksum != _preamble_checksum(version) or not version:
        raise ValueError("has a damaged header")
    if version > VERSION:
        raise Newer(f"the saved canyon has the newer format {version}; upgrade isotop")

    # In pieces, because read(n) reserves n bytes whatever the file's size.
    data += b"".join(file.read(_PIECE) for _ in range(LARGEST // _PIECE))
    start, end = _PREAMBLE.size + _SIZES.size, len(data) - _CHECKSUM.size
    if end < start or _CHECKSUM.unpack(data[end:])[0] != zlib.crc32(memoryview(data)[:end]):
        raise ValueError("fails its checksum")
    grid, length, index_length = _SIZES.unpack_from(data, _PREAMBLE.size)
    if grid != GRID:
        raise ValueError(f"has a grid of {grid}, not {GRID}")
    try:
        content = zlib.decompressobj().decompress(memoryview(data)[start:end], _bounded(length))
        return _unpack(content, index_length)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError, zlib.error) as error:
        raise ValueError("is malformed") from error


def _preamble_checksum(version: int) -> int:
    return zlib.crc32(MAGIC + version.to_bytes(4, "little"))


def _bounded(length: int) -> int:
    if not 0 < length <= LARGEST:
        raise ValueError("impossible length")
    return length


def _unpack(content: bytes, offset: int) -> State:
    index = json.loads(content[:offset])
    arrays = {}
    for name, code, shape in index["arrays"]:
        sound_shape = len(shape) <= 8 and all(type(n) is int and 0 <= n <= LARGEST for n in shape)
        if not (isinstance(name, str) and code in _TYPES and sound_shape):
            raise ValueError("impossible array")
        stored = np.frombuffer(content, code, math.prod(shape), offset)
        arrays[name] = stored.reshape(shape).astype(stored.dtype.newbyteorder("="))
        offset += stored.nbytes
    if offset != len(content) or not isinstance(index["facts"], dict):
        raise ValueError("the index does not match the content")
    return State(index["facts"], arrays)
