"""Tells the user, and any watchers, that a kernel is about to be compiled, which takes seconds."""

import contextlib
from collections.abc import Callable, Iterator

from isotop._base import progress

_watchers: list[Callable[[], None]] = []


@contextlib.contextmanager
def watched_by(watcher: Callable[[], None]) -> Iterator[None]:
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


def begin(name: str, kept: bool = True) -> None:
    """Watchers start compiling in other processes, which helps only if results are `kept`."""
    for watcher in _watchers if kept else ():
        watcher()
    what = "compiling kernels, once after an install" if kept else "compiling kernels"
    progress.status(what, name.strip("_").replace("_", " "))
