"""Which kind of log a file is, by how it begins."""

import re
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from isotop._base.errors import Failure
from isotop._base.times import Span
from isotop._logs import atop_raw, atop_text, extent, pidstat, pidstat_json
from isotop._logs.plot_resolver import PlotResolver
from isotop._logs.sample import Remarks, Sample
from isotop._logs.text import LogText, prefix_refusal

_PREFIXED = re.compile(rf"^(\S.{{0,80}}?)[ \t]PR[CG] {atop_text.WHEN}", re.M | re.A)


class Form(NamedTuple):
    tool: str
    #: From a name, the first bytes and a stream of all of them.
    read: Callable[[str, bytes, BinaryIO, PlotResolver, Remarks], Iterator[Sample]]
    #: From the first bytes and the file, or None if only reading it can tell.
    extent: Callable[[bytes, BinaryIO], Span | None]


ATOP_RAW = Form(
    "atop",
    lambda name, _, stream, *rest: atop_raw.read(name, stream, *rest),
    lambda _, file: atop_raw.extent(file),
)
_ATOP_TEXT = Form(
    "atop",
    lambda name, head, stream, *rest: atop_text.read(LogText(name, head, stream), *rest),
    lambda _, file: extent.of_atop(file),
)
_PIDSTAT = Form(
    "pidstat",
    lambda name, head, stream, *rest: pidstat.read(LogText(name, head, stream), *rest),
    extent.of_pidstat,
)
_PIDSTAT_JSON = Form(
    "pidstat",
    lambda name, head, stream, *rest: pidstat.read(
        pidstat_json.JsonText(name, head, stream), *rest
    ),
    lambda *_: None,
)


def form_of(name: str, head: bytes) -> Form | None:
    if head.startswith(atop_raw.MAGIC):
        return ATOP_RAW
    text = head.decode("utf-8-sig", "replace").replace("\r", "\n")
    signs = {_PIDSTAT_JSON: pidstat_json.SIGN, _ATOP_TEXT: atop_text.SIGN, _PIDSTAT: pidstat.SIGN}
    starts = {form: found.start() for form, sign in signs.items() if (found := sign.search(text))}
    if not starts and (found := _PREFIXED.search(text)):
        raise Failure(prefix_refusal(name, found[1]))
    return min(starts, key=starts.__getitem__, default=None)
