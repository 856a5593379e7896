"""Messages and progress bars, on stderr."""

import contextlib
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_BAR_WIDTH = 24
_said: set[str] = set()
_line_open = False
_listener: Callable[[str], None] | None = None


def say(message: str) -> None:
    clear()
    _write(f"isotop: {message}\n")


def track(what: str, items: Iterable[Item], count: int | None = None) -> Iterator[Item]:
    """Yield the items under a progress bar; off a terminal, say it once."""
    count = count or operator.length_hint(items)
    for done, item in enumerate(items):
        filled = _BAR_WIDTH * done // count
        status(what, f"[{'#' * filled:<{_BAR_WIDTH}}] {done}/{count}")
        yield item
    clear()


def clear() -> None:
    global _line_open
    if _listener:
        _listener("")
    elif _line_open:
        _write("\r\x1b[K")
    _line_open = False


@contextlib.contextmanager
def diverted(listener: Callable[[str], None]) -> Iterator[None]:
    """Send progress to a display, which may own the terminal."""
    global _listener
    clear()
    _listener = listener
    try:
        yield
    finally:
        _listener = None


def status(what: str, detail: str) -> None:
    global _line_open
    if _listener:
        _listener(what)
    elif sys.stderr and sys.stderr.isatty():
        _write(f"\r\x1b[Kisotop: {what}: {detail}"[:83])
        _line_open = True
    elif what not in _said:
        _said.add(what)
        _write(f"isotop: {what}\n")


def _write(text: str) -> None:
    with contextlib.suppress(OSError, AttributeError):  # the terminal may have hung up
        sys.stderr.write(text)
        sys.stderr.flush()
