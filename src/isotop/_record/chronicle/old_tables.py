"""The rows of chronicles 1 and 2, as rows of today's tables."""

import struct
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from isotop._record import old_formats, validate
from isotop._record.chronicle import headers
from isotop._record.chronicle.checked_rows import Damaged

_HEADER_1, _HEADER_2 = struct.Struct("<ddqdqqqqq"), struct.Struct("<qddqd12q")


class TableSource(NamedTuple):
    """Where the rows of one of today's tables come from."""

    table: str
    #: From an id and a stored row to today's values. Raises Damaged, or as `decoding` allows.
    convert: Callable[..., Sequence[Any]]


def sources(version: int) -> dict[str, TableSource]:
    widths: dict[int, int] = {}  # of the periods, which are copied before their usage

    def period_2(number: int, *row: Any) -> Sequence[Any]:
        if zlib.crc32(_HEADER_2.pack(*row[:-1])) != row[-1]:
            raise Damaged
        widths[number] = row[-2]
        return headers.row_of(old_formats.header((*row[1:6], row[6:10], *row[10:16])))[1:]

    def usage(number: int, _: int, packed: bytes) -> Sequence[Any]:
        width = 4 if version == 1 else widths[number]
        return " ".join(old_formats.MEASURES[:width]), _unwrapped(packed)

    both = {
        "names": TableSource("plots", lambda _, __, *key: [_name(text) for text in key]),
        "usage": TableSource("usage", usage),
        "keyframes": TableSource("keyframes", lambda _, __, *row: _checked(row)),
        "lands": TableSource("lands", lambda _, __, packed: [_unwrapped(packed)]),
        "runs": TableSource(
            "runs", lambda _, run, last: (validate.text(run), validate.count(last))
        ),
    }
    if version == 1:  # salvage.py gives these their serials
        return both | {
            "periods": TableSource("periods", _period_1),
            "events": TableSource("gaps", lambda _, *row: (*_checked(row), "", 0)),
        }
    return both | {
        "periods": TableSource("headings", period_2),
        "events": TableSource("events", lambda _, *row: _checked(row)),
        "bookmarks": TableSource("bookmarks", lambda _, *row: _checked(row)[1:]),
        "last_sample": TableSource("head", lambda _, packed: [_unwrapped(packed)]),
    }


def _period_1(_: int, *row: Any) -> Sequence[Any]:
    if zlib.crc32(_HEADER_1.pack(*row[1:-1])) != row[-1]:
        raise Damaged
    return headers.row_of(old_formats.header((*row[1:6], row[6:10], 0, 0)))[1:]


def _name(text: bytes) -> bytes:
    str(text, "utf-8", "surrogatepass")
    return text


def _checked(row: Sequence[Any]) -> Sequence[Any]:
    if zlib.crc32(ascii((float(row[0]), *row[1:-1])).encode()) != row[-1]:
        raise Damaged
    return row[:-1]


def _unwrapped(packed: bytes) -> bytes:
    if zlib.crc32(packed[4:]).to_bytes(4) != packed[:4]:
        raise Damaged
    return packed[4:]
