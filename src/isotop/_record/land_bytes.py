"""The bytes of a land file, as docs/files.md describes them.

They are known here, without numpy, because old land files hold totals that the chronicle lacks.
"""

import json
import math
import struct
import zlib
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO, NamedTuple

from isotop._base.errors import Newer
from isotop._base.units import SIZE

MAGIC = b"isotop\r\n"
VERSION = 2
#: Far above any real canyon. It bounds what a hostile file can make a reader allocate.
LARGEST = 64 << 20
_PIECE = 1 << 18

#: Magic, version, and a checksum of those two, so that a flipped bit cannot pass for a new version.
_PREAMBLE = struct.Struct("<8sII")
#: Grid size, unpacked length, and the length of the JSON with which that starts.
_SIZES = struct.Struct("<III")
_CHECKSUM = struct.Struct("<I")
_TYPES = frozenset(
    ("|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8")
)


class StoredArray(NamedTuple):
    """An array, row-major."""

    #: numpy's code for its type, which ends in the size of an element.
    code: str
    shape: tuple[int, ...]
    data: bytes


def encode(
    facts: Mapping[str, Any],
    blocks: Mapping[str, StoredArray],
    version: int = VERSION,
    grid: int = SIZE,
) -> bytes:
    table = [(name, block.code, block.shape) for name, block in blocks.items()]
    index = json.dumps({"facts": facts, "arrays": table}, separators=(",", ":")).encode()
    content = b"".join([index, *(block.data for block in blocks.values())])
    if len(content) > LARGEST or any(code not in _TYPES for _, code, _ in table):
        raise ValueError("the state does not fit the file format")
    preamble = _PREAMBLE.pack(MAGIC, version, _preamble_checksum(version))
    # Floats repeat only in runs, so searching for other matches would be wasted.
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    sizes = _SIZES.pack(grid, len(content), len(index))
    body = b"".join((preamble, sizes, packer.compress(content), packer.flush()))
    return body + _CHECKSUM.pack(zlib.crc32(body))


def version_of(file: BinaryIO) -> int:
    """Raises Newer, or ValueError with words that complete "the saved canyon ..."."""
    file.seek(0)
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
    return version


def decode(
    file: BinaryIO, wanted: Callable[[str], bool] = lambda name: True
) -> tuple[dict[str, Any], dict[str, StoredArray]]:
    """The facts and the wanted arrays; the rest take no memory. Raises as `version_of` does."""
    version_of(file)
    start, end = _PREAMBLE.size + _SIZES.size, file.seek(0, 2) - _CHECKSUM.size
    file.seek(0)
    checksum = 0
    for offset in range(0, min(end, LARGEST), _PIECE):
        checksum = zlib.crc32(file.read(min(_PIECE, end - offset)), checksum)
    if end < start or file.read(_CHECKSUM.size) != _CHECKSUM.pack(checksum):
        raise ValueError("fails its checksum")
    file.seek(_PREAMBLE.size)
    grid, length, index_length = _SIZES.unpack(file.read(_SIZES.size))
    if grid != SIZE:
        raise ValueError(f"has a grid of {grid}, not {SIZE}")
    try:
        return _unpack(_Content(file, length), index_length, wanted)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError, zlib.error) as error:
        raise ValueError("is malformed") from error


def _preamble_checksum(version: int) -> int:
    return zlib.crc32(MAGIC + version.to_bytes(4, "little"))


class _Content:
    def __init__(self, file: BinaryIO, length: int) -> None:
        if not 0 < length <= LARGEST:
            raise ValueError("impossible length")
        self.left = length
        self._file = file
        self._unpacker = zlib.decompressobj()

    def take(self, count: int, keep: bool = True) -> bytes:
        if count > self.left:
            raise ValueError("the index does not match the content")
        self.left -= count
        pieces = []
        while count:
            packed = self._unpacker.unconsumed_tail or self._file.read(_PIECE)
            piece = self._unpacker.decompress(packed, min(count, _PIECE))
            if not piece and (self._unpacker.eof or not packed):
                raise ValueError("the content ends early")
            count -= len(piece)
            if keep:
                pieces.append(piece)
        return b"".join(pieces)


def _unpack(
    content: _Content, index_length: int, wanted: Callable[[str], bool]
) -> tuple[dict[str, Any], dict[str, StoredArray]]:
    index = json.loads(content.take(index_length))
    blocks = {}
    for name, code, shape in index["arrays"]:
        sound_shape = len(shape) <= 8 and all(type(n) is int and 0 <= n <= LARGEST for n in shape)
        if not (isinstance(name, str) and code in _TYPES and sound_shape):
            raise ValueError("impossible array")
        data = content.take(math.prod(shape) * int(code[-1]), wanted(name))
        if wanted(name):
            blocks[name] = StoredArray(code, tuple(shape), data)
    if content.left or not isinstance(index["facts"], dict):
        raise ValueError("the index does not match the content")
    return index["facts"], blocks
