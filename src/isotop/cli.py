"""The `isotop` command."""

import argparse
import contextlib
import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from isotop import views
from isotop._base import progress
from isotop._base.errors import Failure, cause_of
from isotop._commands import arguments

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments (default: the process's). Returns its exit status."""
    verbose = False
    try:
        args = arguments.parse(argv)
        verbose = args.verbose
        _dispatch(args)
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
    return 0


def _run() -> NoReturn:
    """main(), for a process that does nothing else and so can start and end quickly."""
    # numpy would start a thread for every core, for linear algebra that is never used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing numba makes some 200,000 lasting objects, not worth scanning again and again.
    gc.set_threshold(100_000, 20, 20)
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


def _dispatch(args: argparse.Namespace) -> None:
    if args.list_views:
        print(*views.names(), sep="\n")
    elif args.install_service or args.uninstall_service:
        from isotop._commands import service

        if args.install_service:
            service.install(args)
        else:
            service.uninstall()
    elif args.record:
        from isotop._commands import record

        record.run(args)
    elif args.headless:
        from isotop._commands import headless

        headless.run(args)
    else:
        from isotop._commands.precompile import drawing_compiled_alongside

        with drawing_compiled_alongside():
            _watch(args)


def _watch(args: argparse.Namespace) -> None:
    from isotop._base.signals import stop_on_signals
    from isotop._commands import history
    from isotop._commands.startup import open_keeper, open_session
    from isotop._display import launch

    history.check_times(args)
    launch.check(args)
    session = open_session(args, args.views, open_keeper(args, "an isotop viewer"))
    with stop_on_signals(session.stopping), contextlib.closing(session):
        if args.at:
            history.travel(args, session.view)
        gc.freeze()  # a full collection would drop frames
        launch.run(session, args)
    if session.keeper and session.keeper.trouble:
        progress.say(f"not saved: {session.keeper.trouble}")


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
