"""`isotop -- COMMAND` and --pid: one process tree is measured, and then is a history like any."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from isotop._base import progress
from isotop._base.errors import Failure, UsageError, cause_of
from isotop._base.flags import Heading, flag, spelled, whole
from isotop._base.text import printable
from isotop._base.times import Span
from isotop._commands import against, headless, moments, opening

if TYPE_CHECKING:
    from isotop._base.child import Child
    from isotop._commands.growing import Window
    from isotop._commands.options import Options
    from isotop._exchange.opened import Opened

#: These are about another history than the run's, or would make another.
RIVALS = (
    "open demo record status install_service uninstall_service list_views completion procfs "
    "canyon_reset canyon_backfill canyon_rate system follow"
)


class Flags:
    HEADING = Heading.MEASURE
    pid: int | None = flag(
        "measure a running process, until it ends or Ctrl-C",
        "N",
        whole(1, 1 << 31),
        excludes=RIVALS,
    )


def check(options: Options) -> None:
    """Of a command line that has `--`."""
    if not options.command:
        raise UsageError("give a command after --, as in isotop -- make")
    if rivals := options.given("pid", *RIVALS.split()):
        raise UsageError(f"a command and --{rivals[0].replace('_', '-')} do not combine; drop one")
    if not (options.headless or options.wants_display):
        for name in options.given("match", "since", "until", "at", "against", "fit", "no_fit"):
            raise UsageError(f"{spelled(name)} does nothing here; add --report or --output")
    if options.duration is not None and not options.wants_display:
        raise UsageError("a command runs to its end; for --duration, give it to timeout(1)")


def prepare(options: Options) -> Options:
    """Refuses now, before the command runs, what could not be done after it."""
    opening.check_outputs(options)
    headless.check_outputs(options)
    moments.check(options)
    if options.wants_display and not options.headless:
        from isotop._display import launch

        launch.check(options)
    return against.prepare(options)


def measure_and_show(options: Options, words: Sequence[str]) -> tuple[Opened | None, int]:
    """`measure`, but a run that is watched in a window as it goes is not given back."""
    if not options.wants_display:
        return measure(options)
    from isotop._commands import growing

    if not growing.is_wanted(options):
        return measure(options)
    window = growing.Window(words)
    try:
        opened, status = measure(options, window=window)
        if opened:
            window.show(opened)
    finally:
        window_status = window.close()
    return None, status or int(window_status > 0)


def measure(
    options: Options, quiet: bool = False, window: Window | None = None
) -> tuple[Opened | None, int]:
    """The run, unless measuring it failed, and its exit status. Its summary goes to stderr."""
    if not options.command:
        return _measure(options, None, _name_of(options.pid or 0), quiet, window), 0
    from isotop._base.child import Child

    opened = None
    with contextlib.closing(Child(options.command)) as child:
        child.own.update([window.pid] if window else ())
        try:
            opened = _measure(options, child, options.command[0].rpartition("/")[2], quiet, window)
        except Exception as error:  # whatever it is, the command must not suffer for it
            progress.say(printable(f"the command is not measured: {cause_of(error)}"))
    return opened, child.status


def measure_apart(words: Sequence[str], quiet: bool = False) -> tuple[Opened | None, int]:
    """`measure`, in a new process, for a program that may have other children and threads."""
    import subprocess
    import tempfile

    from isotop._exchange.opening import open_sources

    with tempfile.NamedTemporaryFile(prefix="isotop-") as file:
        code = f"from {__name__} import _export; _export({file.name!r}, {quiet})"
        status = subprocess.call([sys.executable, "-P", "-c", code, *words], close_fds=False)
        is_written = Path(file.name).stat().st_size
        return open_sources([file.name], None, Span(), True) if is_written else None, status


def _export(file: str, quiet: bool) -> None:
    from isotop._commands.arguments import parse

    try:
        opened, status = measure(parse(), quiet)
    except Failure as error:
        if not quiet:
            progress.say(printable(str(error)))
        sys.exit(error.exit_status)
    if opened:
        from isotop._exchange.export import export_whole

        Path(file).write_bytes(export_whole(opened) or b"")
    sys.exit(status)


def _measure(
    options: Options, child: Child | None, name: str, quiet: bool, window: Window | None
) -> Opened:
    import threading

    from isotop._base.signals import stop_on_signals
    from isotop._commands import run_summary
    from isotop._exchange.from_run import Run
    from isotop._exchange.opened import Command
    from isotop.sources._tree import TreeSource

    portable = options.sampler == "psutil"
    source = TreeSource(name, child or options.pid or 0, portable, options.script_names)
    with contextlib.closing(source):
        run = Run(source, child.began, child.end) if child else Run(source, None)
        label = options.naming.label(source.stand_in.plot)
        if window:
            run.listener = lambda: window.show(run.opened(label)) if window.is_due else None
        if child:
            run.follow(child.ended)
        else:
            if options.pid not in run.alive:
                raise Failure(f"process {options.pid} has ended, or cannot be read")
            with stop_on_signals(stopping := threading.Event()):
                if options.duration is not None:
                    timer = threading.Timer(options.duration, stopping.set)
                    timer.daemon = True
                    timer.start()
                run.follow(stopping, options.pid)
    command = None
    if child:
        peak_bytes = max(run.peak_bytes, child.largest_bytes) or None
        command = Command(child.status, round(child.wall_seconds, 3), run.cpu_ns / 1e9, peak_bytes)
    opened = run.opened(label, command)
    if not quiet:
        run_summary.tell(run, opened, options.naming)
    return opened


def _name_of(pid: int) -> str:
    import psutil

    try:
        return psutil.Process(pid).name()
    except psutil.Error:
        raise Failure(f"there is no process {pid} that can be read") from None
