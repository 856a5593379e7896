"""--open and --export."""

from __future__ import annotations

import contextlib
import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from isotop._base import progress, times
from isotop._base.errors import Failure, UsageError
from isotop._base.flags import Heading, a_path, flag, some_text
from isotop._commands import against, moments
from isotop._display.export import output

if TYPE_CHECKING:
    from isotop._commands.options import Options
    from isotop._insight.history import HistoryReader


_STDOUT = Path("-")
#: What writes the files whose endings an export must not have.
_WRITERS = {"--output": ".html .png .jpg .jpeg .glb .stl", "--timelapse": ".gif .webp .mp4"}
#: An export under such a name may be a script's habit, so it is only remarked on.
_OF_REPORTS = (".csv", ".json")


def _source(text: str) -> str:
    return str(a_path(text)) if text[:1] in ("", "~") else text


def _check_export(options: Options) -> None:
    suffix = options.export.suffix.lower() if options.export else ""
    if suffix in _OF_REPORTS:
        progress.say(f"an export is gzipped, for --open; for a table, use --report --{suffix[1:]}")
    for writer, suffixes in _WRITERS.items():
        if suffix in suffixes.split():
            raise UsageError(
                f"--export writes a history for --open, not a {suffix} file; "
                f"use {writer}, or end the name in .isotop"
            )


class Flags:
    HEADING = Heading.SERVER
    open: list[str] | None = flag(
        "look at an isotop directory or export, atop or pidstat logs, -, or a Prometheus URL",
        "SOURCE",
        _source,
        excludes="demo record status install_service uninstall_service procfs "
        "canyon_reset canyon_backfill canyon_rate",
        extra={"nargs": "+", "action": "extend"},
    )
    instance: str | None = flag(
        "one machine of those in Prometheus (default all), or in the logs",
        "NAME",
        some_text,
        needs="open",
    )
    export: Path | None = flag(
        "write the history, or a span of it, as one file; - for stdout",
        "FILE",
        a_path,
        output="of_history",
        excludes="report digest check benchmark",
        canyon="listed",
        check=_check_export,
    )


def prepare(options: Options) -> Options:
    """The options with --open's sources read, once it is known that the outputs can be written."""
    if options.open or options.export or options.against:
        check_outputs(options)
    options = against.prepare(options)
    return _with_sources(options, options.open) if options.open else options


def _with_sources(options: Options, sources: list[str]) -> Options:
    from isotop._exchange.opening import STDIN, is_url, open_sources

    span = against.with_the_span_before(options) if any(map(is_url, sources)) else times.Span()
    # A land is shaped by all that went before, so only questions can do with less.
    needed = (
        partial(_span_needed, options) if options.only_reports and not options.against else None
    )
    opened = open_sources(sources, options.instance, span, options.script_names, needed)
    opened.say_remarks()
    if STDIN in sources and not options.headless:
        # stdin was the log's pipe, so reopen it on the terminal for the viewer's keys.
        with contextlib.suppress(OSError), Path("/dev/tty").open("r+b", buffering=0) as terminal:
            os.dup2(terminal.fileno(), 0)
    return options.replace(opened=opened)


def _span_needed(options: Options, end: float) -> times.Span:
    from isotop._insight.digest.summary import span_used

    asked = moments.span(options, end)
    spans = [asked] if options.report or options.export else []
    spans += [span_used(asked, end)] if options.digest else []
    return times.Span(min(each.since for each in spans), max(each.until for each in spans))


def write_export(options: Options, history: HistoryReader) -> None:
    from isotop._exchange.export import export
    from isotop._exchange.opened import Origin
    from isotop._insight.report import why_empty
    from isotop._record.location import this_machine

    assert options.export
    if options.opened:
        origin = options.opened.origin
    elif options.demo:
        origin = Origin("isotop's demo")
    else:
        origin = Origin("isotop", os.uname().nodename, (), this_machine().seed)
    span = moments.span(options)
    remarks = options.opened.remarks_to_share() if options.opened else ()
    packed = export(history, origin, span, options.naming, remarks)
    if packed is None:
        raise Failure(why_empty(history, span, moments.now(options)))
    if options.export == _STDOUT:
        sys.stdout.buffer.write(packed)
        return
    is_new = not options.export.exists()
    with output.writing(options.export) as file:
        if is_new:
            file.chmod(0o600)  # as private as the record
        file.write_bytes(packed)


def check_outputs(options: Options) -> None:
    if options.export == _STDOUT and (sys.stdout is None or sys.stdout.isatty()):
        raise UsageError("an export is not text; pipe it on, or give --export a file")
    outputs = (options.export, options.output, options.heightmap, options.timelapse)
    sources = filter(None, [*(options.open or ()), against.path_of(options)])
    kept = {Path(os.path.realpath(source)) for source in sources}
    for path in (path for path in outputs if path and path != _STDOUT):
        real = Path(os.path.realpath(path))
        if real.exists() and (real in kept or _is_record(real) or _is_log_in(kept, real)):
            raise UsageError(f"{path} holds a history, and would be overwritten; give another name")
        output.check(path)


def _is_record(file: Path) -> bool:
    from isotop._record.location import files_beside

    return bool(files_beside(file))


def _is_log_in(folders: set[Path], file: Path) -> bool:
    return file.parent in folders and file.suffix not in (*output.SUFFIXES, ".gif", ".mp4")
