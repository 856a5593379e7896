"""zlib decompression with a size limit, for untrusted data."""

import zlib

#: Far above any period, last sample or kept land.
_LARGEST = 16 << 20


def inflated(packed: bytes) -> bytes:
    """Raises zlib.error."""
    unpacker = zlib.decompressobj()
    data = unpacker.decompress(packed, _LARGEST)
    if not unpacker.eof:
        raise zlib.error("it is cut short, or impossibly long")
    return data
