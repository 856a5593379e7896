"""Signals that ask for an orderly stop."""

import _thread
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator

_RETRY_SECONDS = 0.05


class _Terminated(SystemExit):
    pass


@contextlib.contextmanager
def stop_on_signals(stopping: threading.Event) -> Iterator[None]:
    """Within the block, SIGINT, SIGTERM and SIGHUP only set the event."""

    def handle(_number: int, _frame: object) -> None:
        # From a new thread, since the interrupted one may be holding the event's own lock.
        _thread.start_new_thread(stopping.set, ())

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        numbers.append(signal.SIGHUP)
    with handled(numbers, handle):
        yield


@contextlib.contextmanager
def exit_on_signals() -> Iterator[None]:
    """Within the block, SIGTERM and SIGHUP raise SystemExit(128 + the signal), so cleanup runs.

    A signal that is already ignored, as under nohup, or has a handler, is left alone.
    """
    received: list[int] = []
    usual_hook = sys.unraisablehook

    def handle(number: int, _frame: object) -> None:
        received.append(number)
        if not isinstance(sys.exception(), _Terminated):  # a second must not cut the cleanup short
            raise _Terminated(128 + number)

    def retry(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception raised in a finalizer, or in a callback from numba's LLVM."""
        if lost.exc_type is _Terminated:
            threading.Timer(_RETRY_SECONDS, os.kill, (os.getpid(), received[0])).start()
        else:
            usual_hook(lost)

    fatal = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    sys.unraisablehook = retry
    try:
        with handled(fatal, handle):
            yield
    finally:
        sys.unraisablehook = usual_hook
        if received:  # even if a library turned the exception into another
            raise _Terminated(128 + received[0])


@contextlib.contextmanager
def handled(numbers: Iterable[int], handle: Callable[[int, object], None]) -> Iterator[None]:
    """Only the main thread may set handlers, so in any other this does nothing."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, handle))
        yield
