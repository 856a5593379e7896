"""The times that a text log covers, from a few of its lines."""

import os
import re
from collections.abc import Iterator
from typing import BinaryIO

from isotop._base.errors import Failure
from isotop._base.times import Span
from isotop._logs import atop_text
from isotop._logs.pidstat_blocks import BANNER
from isotop._logs.pidstat_clock import TIME, Clock
from isotop._logs.sample import Remarks

_PLACES, _PLACE_BYTES = 256, 4096
#: A smaller file is as quickly read.
_LEAST_BYTES = _PLACES * _PLACE_BYTES
_ROW_TIME = re.compile(rf"^{TIME.pattern}(?=.*\n)(?!.* Command)", re.M | re.A)
_DAY_SECONDS = 86_400


def of_atop(file: BinaryIO) -> Span | None:
    return _if_in_order([float(found[3]) for found in _stamps(file, atop_text.SIGN)])


def of_pidstat(head: bytes, file: BinaryIO) -> Span | None:
    stamps, text = list(_stamps(file, _ROW_TIME)), head.decode("utf-8", "replace")
    if all(stamp["unix"] for stamp in stamps):
        return _if_in_order([float(stamp["unix"]) for stamp in stamps])
    file.seek(len(b"Linux "))
    banner = BANNER.match(text)
    if not banner or any(b"Linux " in part for part in iter(lambda: file.read(1 << 22), b"")):
        return None  # each run has its own date
    clock = Clock("", banner[2], text, Remarks())
    try:
        found = _if_in_order([clock.wall(stamp, 1) for stamp in stamps])
    except (Failure, ValueError):
        return None
    # Midnight may have passed before its first row.
    return found and Span(found.since, found.until + _DAY_SECONDS)


def _stamps(file: BinaryIO, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """The first at each of some even places, and the last of all, if both ends have one."""
    size = file.seek(0, os.SEEK_END)

    def text(offset: int, length: int) -> str:
        file.seek(max(offset, 0))
        return file.read(length).decode("utf-8", "replace").partition("\n")[2]

    if size < _LEAST_BYTES:
        return
    found = [pattern.search(text(size * n // _PLACES, _PLACE_BYTES)) for n in range(_PLACES)]
    last = list(pattern.finditer(text(size - _PLACE_BYTES, _PLACE_BYTES)))[-1:]
    if found[0] and last:
        yield from filter(None, [*found, *last])


def _if_in_order(walls: list[float]) -> Span | None:
    return Span(walls[0], walls[-1]) if walls and walls == sorted(walls) else None
