"""The `isotop` command."""

import gc
import os
import signal
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import NoReturn

from isotop import views
from isotop._base import checked, progress
from isotop._base.errors import Failure, cause_of
from isotop._commands import arguments
from isotop._commands.options import Options

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments (default: the process's). Returns its exit status."""
    words, verbose = _words(argv), False
    try:
        options = arguments.parse(words)
        verbose = options.verbose
        status = _dispatch(options)
        if sys.stdout:
            sys.stdout.flush()
    except SystemExit as finished:  # --help and --version
        return int(finished.code or 0)
    except KeyboardInterrupt:
        progress.clear()
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as in `isotop --report | head`
        return 128 + signal.SIGPIPE
    except Exception as error:
        return _tell(error, verbose)
    return status


def _words(argv: Sequence[object] | None) -> list[str] | None:
    """Programs often give paths and numbers as they are."""
    if isinstance(argv, str | bytes) or not isinstance(argv, Iterable | None):
        raise checked.wrong_type("argv", 'a list of words, such as ["--demo"]', argv)
    return None if argv is None else [str(word) for word in argv]


def _run() -> NoReturn:
    """main(), for a process that does nothing else and so can start and end quickly."""
    # numpy would start a thread for every core, for linear algebra that is never used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing numba makes some 200,000 lasting objects, not worth scanning again and again.
    # A run that ends in a picture need hardly scan them at all.
    gc.set_threshold(600_000 if "--output" in sys.argv else 100_000, 20, 20)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    status = main()
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:  # already told; this keeps the interpreter from telling it again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # or leaving would spend a third of a second collecting
    sys.exit(status)


def _dispatch(options: Options) -> int:
    """Each command is imported only when it is run: the recorder must not load numpy."""
    if options.list_views:
        print(*views.names(), sep="\n")
        return 0
    if (options.open or options.export) and not options.completion:
        options = import_module("isotop._commands.opening").prepare(options)
    if options.completion:
        command = "completion"
    elif options.install_service or options.uninstall_service:
        command = "service"
    elif options.status:
        command = "status"
    elif options.record:
        command = "record"
    elif options.only_reports:
        command = "report"
    else:
        command = "headless" if options.headless else "watch"
    return import_module(f"isotop._commands.{command}").run(options) or 0


def _tell(error: Exception, verbose: bool) -> int:
    from isotop._base.text import printable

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
