"""Keeps procfs files open between samples: opening one costs more than reading it."""

import fcntl
import os
import resource
from contextlib import suppress

#: Held files are numbered from here, which leaves the numbers that select() can take to others.
_FIRST_DESCRIPTOR = 1024
_MOST_HELD = 16_384


def make_room() -> int:
    """Raise the soft limit on open files as far as is useful; the lowest number to hold at."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _FIRST_DESCRIPTOR + _MOST_HELD
    if hard != resource.RLIM_INFINITY:
        wanted = min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return min(_FIRST_DESCRIPTOR, max(wanted // 2, 256))


def hold(path: str, lowest: int) -> int | None:
    """A descriptor numbered `lowest` or more, or None if there is none to be had."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, lowest)
        finally:
            os.close(descriptor)
    return None
