"""A live process's command line, read only when someone asks to see it."""

from contextlib import suppress

import psutil

from isotop.model import Process


def arguments_of(process: Process) -> list[str]:
    """Nothing if it has ended, or is not ours to read."""
    with suppress(psutil.Error, OSError, SystemError):
        return psutil.Process(process.pid).cmdline()
    return []
