"""From what a user names as a source to a history that can be read."""

import contextlib
import math
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from isotop._base import progress, times
from isotop._base.errors import Failure, UsageError
from isotop._base.text import size
from isotop._exchange import export, from_directory, from_export
from isotop._exchange.opened import Opened
from isotop._exchange.stream import MOST_BYTES, TOO_MUCH, Input, reading, unpacked
from isotop._record.location import Files, files_beside

STDIN = "-"
_URL = re.compile(r"https?://", re.I)
_DAY_SECONDS = 86_400
#: Less is read before a word of progress could be.
_QUIET_BYTES = 2 << 20
#: What else people try, by its first bytes, and what to do with it.
_NOT_READ = {
    (b"\xff\xfe", b"\xfe\xff"): "is in UTF-16; save it as UTF-8",
    (b"\x28\xb5\x2f\xfd", b"PK\3\4"): "is packed, but not by gzip, xz or bzip2; unpack it",
    (b"SQLite format 3",): "is a database; a chronicle opens under its name, chronicle-ID.sqlite",
    (b"{",): "is JSON, but not pidstat's; open atop's plain output, or the file from --export",
    (b"\x96\xd5",): "is sar's, which tells nothing of processes; open a log of pidstat's",
}
#: A time, an owner or PID, shares or rates, and a name.
_PIDSTAT_ROW = re.compile(
    rb"^ *(\d{9,11}|\d\d:\d\d:\d\d)( +\S+){0,3} +\d+( +-)?( +-?\d+[.,]\d\d){2}.* [^\d\s-]", re.M
)


#: From the end of a history to the only span of it that will be asked about.
Needed = Callable[[float], times.Span] | None


def is_url(source: str) -> bool:
    return bool(_URL.match(source))


def open_sources(
    sources: Sequence[str],
    instance: str | None,
    span: times.Span,
    script_names: bool,
    needed: Needed = None,
) -> Opened:
    """Prometheus is asked for the `span`, and logs for what is `needed`. Raises Failure."""
    if any(map(is_url, sources)):
        return _ask(_alone(sources, "Prometheus"), instance, span)
    if sources.count(STDIN) > 1:
        raise UsageError("stdin can be read only once; drop a -")
    with reading(sources[0]):
        paths = [Path(source) for source in sources if source != STDIN]
        records = {path: _record_at(path) for path in paths}
        if found := {files for files in records.values() if files}:
            if len(found) > 1 or not all(records.values()) or STDIN in sources:
                _alone(sources, "an isotop data directory")
            _no_instance(instance)
            return from_directory.read(found.pop())
        names = [name for source in sources for name in _files_of(source)]
        total = sum(Path(name).stat().st_size for name in names if name != STDIN)
    if total > MOST_BYTES:
        raise Failure(TOO_MUCH)
    return _read(names, sources, instance, script_names, needed, _Progress(total))


def _ask(url: str, instance: str | None, span: times.Span) -> Opened:
    from isotop._exchange.from_logs import from_prometheus

    until = min(span.until, time.time())
    since = span.since if math.isfinite(span.since) else until - _DAY_SECONDS
    if since >= until:
        raise UsageError(f"{times.dated(since)} is in the future; give an earlier start")
    return from_prometheus(url, instance, times.Span(since, until))


def _record_at(path: Path) -> Files | None:
    if path.is_dir():
        return from_directory.files_in(path)
    try:
        path.stat()
    except FileNotFoundError:
        if re.search(r":\d+(/|$)", str(path)):
            raise UsageError(
                "no such file; a Prometheus URL begins with http:// or https://"
            ) from None
        raise
    return files_beside(path)


def _files_of(source: str) -> list[str]:
    if source == STDIN or not Path(source).is_dir():
        return [source]
    return sorted(str(file) for file in Path(source).iterdir() if file.is_file())


class _Progress:
    def __init__(self, total: int) -> None:
        self._total, self._done, self._told = total, 0, 0

    def restart(self) -> None:
        self._done = self._told = 0

    def add(self, count: int) -> None:
        self._done += count
        if self._done > self._told + _QUIET_BYTES:
            self._told = self._done
            whole = f" of {size(self._total)}" if self._done <= self._total else ""
            progress.status("reading", f"{size(self._done)}{whole}")


def _read(
    names: list[str],
    asked: Sequence[str],
    instance: str | None,
    script_names: bool,
    needed: Needed,
    bar: _Progress,
) -> Opened:
    """A file that was not `asked` for by name, but found in a folder, need not be a log."""
    logs, has_logs, refusals = None, False, list[str]()
    with contextlib.ExitStack() as stack:
        stack.callback(progress.clear)
        for source in dict.fromkeys(names):
            name = "stdin" if source == STDIN else source
            with reading(name), _input(source, bar) as found:
                if found.head.startswith(export.SIGN):
                    _alone(names, "an export")
                    _no_instance(instance)
                    opened = from_export.read(name, found.stream)
                    if found.is_damaged():
                        raise Failure(f"{name} fails its checksum; export or copy it again")
                    return opened
                from isotop._exchange.from_logs import Logs  # exports need no numpy

                if logs is None:
                    logs = Logs(instance, script_names, bar.add)
                    stack.callback(logs.close)
                has_logs |= (is_log := logs.add(name, found, _regular_file(source)))
                bar.restart()
                if is_log:
                    continue
                if source in asked:
                    refusals.append(f"{name} {_what_is(found.head, found.is_damaged())}")
                    if found.head:
                        raise Failure(refusals[-1])
                elif found.head:
                    logs.remarks.say(f"{name} is no log, and is left out")
        if not (logs and has_logs):
            folder = f"{asked[0]} is no isotop data directory, and holds no log of atop or pidstat"
            raise Failure(refusals[0] if refusals else folder)
        opened = logs.opened(needed)
    return opened._replace(remarks=(*refusals, *opened.remarks))


def _regular_file(source: str) -> Path | None:
    """By a name under which any process can open it again, which /dev/stdin is not."""
    path = Path(os.path.realpath(source))
    return path if source != STDIN and path.is_file() and path.parts[1:3] != ("dev", "fd") else None


@contextlib.contextmanager
def _input(source: str, bar: _Progress) -> Iterator[Input]:
    if source == STDIN and (sys.stdin is None or os.isatty(0)):
        raise UsageError("nothing is piped in; try `ssh HOST isotop --export - | isotop --open -`")
    with (
        contextlib.nullcontext(sys.stdin.buffer)
        if source == STDIN
        else Path(source).open("rb") as raw
    ):
        yield unpacked(raw, bar.add)


def _what_is(head: bytes, damaged: bool) -> str:
    if damaged or not head:
        return "is cut short or damaged" if damaged else "is empty"
    if head.startswith(b"ustar", 257):
        return "is a tar archive; unpack it, and open its files"
    if _PIDSTAT_ROW.search(head):
        return "has rows like pidstat's but no header; let grep keep 'Linux' and 'Command' lines"
    known = (what for starts, what in _NOT_READ.items() if head.startswith(starts))
    return next(known, "is no export of isotop's, and no log of atop, atop -P or pidstat")


def _alone(sources: Sequence[str], what: str) -> str:
    if len(sources) > 1:
        raise UsageError(f"{what} opens alone; only logs can be opened together")
    return sources[0]


def _no_instance(instance: str | None) -> None:
    if instance is not None:
        raise UsageError("isotop's own record is of one machine; drop --instance")
