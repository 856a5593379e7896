"""The `isotop` command."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import NoReturn

from isotop._base import checked, progress
from isotop._base.errors import Failure, cause_of
from isotop._base.signals import exit_on_signals
from isotop._base.text import printable
from isotop._commands import (
    arguments,
    completion,
    headless,
    playlist,
    record,
    report,
    run,
    service,
    status,
)
from isotop._commands.options import Options

__all__ = ["main"]

#: The first of these options that is set chooses the command. With none, the live view opens.
_COMMANDS: dict[str, Callable[[Options], int | None]] = {
    "list_views": playlist.run,
    "completion": completion.run,
    "install_service": service.run,
    "uninstall_service": service.run,
    "status": status.run,
    "record": record.run,
    "only_reports": report.run,
    "headless": headless.run,
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments (default: the process's). Returns its exit status."""
    return _main(_words(argv), owns_process=False)


def _main(words: list[str] | None, owns_process: bool) -> int:
    verbose, command_status = False, 0
    try:
        options = arguments.parse(words)
        verbose = options.verbose
        if options.command or options.pid:
            is_shared = options.command and not owns_process
            words, options = words or sys.argv[1:], run.prepare(options)
            opened, command_status = (
                run.measure_apart(words) if is_shared else run.measure_and_show(options, words)
            )
            if not (opened and (options.headless or options.wants_display)):
                return command_status
            options = options.replace(
                opened=opened, duration=None if options.pid else options.duration
            )
        if owns_process:
            # numpy would start a thread for every core, for linear algebra that is never used.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
            # Importing numba makes some 200,000 lasting objects, not worth scanning repeatedly.
            # A run that ends in a picture need hardly scan them at all.
            gc.set_threshold(600_000 if options.output else 100_000, 20, 20)
        chosen = next((each for name, each in _COMMANDS.items() if getattr(options, name)), _watch)
        with exit_on_signals():
            exit_status = chosen(options) or 0
        if sys.stdout:
            sys.stdout.flush()
    except SystemExit as finished:  # --help, --version, SIGTERM and SIGHUP
        progress.clear()
        return int(finished.code or 0)
    except KeyboardInterrupt:
        progress.clear()
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as in `isotop --report | head`
        return 128 + signal.SIGPIPE
    except Exception as error:
        exit_status = _tell(error, verbose)
    return command_status or exit_status


def _words(argv: Sequence[object] | None) -> list[str] | None:
    """As strings, since callers often pass paths and numbers."""
    if isinstance(argv, str | bytes) or not isinstance(argv, Iterable | None):
        raise checked.wrong_type("argv", 'a list of words, such as ["--demo"]', argv)
    return None if argv is None else [str(word) for word in argv]


def _run() -> NoReturn:
    """main(), for a process that does nothing else and so can start and end quickly."""
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    exit_status = _main(None, owns_process=True)
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:  # already reported; this keeps the interpreter from reporting it again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # or leaving would spend a third of a second collecting
    sys.exit(exit_status)


def _watch(options: Options) -> None:
    from isotop._commands import watch

    watch.run(options)


def _tell(error: Exception, verbose: bool) -> int:
    if verbose:
        import traceback

        progress.clear()
        traceback.print_exception(error)
    if isinstance(error, Failure):
        progress.say(printable(str(error)))
        return error.exit_status
    cause = f"{type(error).__name__}: {cause_of(error)}"
    if isinstance(error, OSError):
        cause = f"{error.filename}: {cause_of(error)}" if error.filename else cause_of(error)
    progress.say(printable(f"{cause}; run again with --verbose to see where"))
    return 1
