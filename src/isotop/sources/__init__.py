"""Where snapshots come from: this machine, or the demo."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from isotop._base import checked
from isotop._base.errors import Failure
from isotop.model import Snapshot

if TYPE_CHECKING:
    from isotop.sources._demo.source import DemoSource

__all__ = ["DemoSource", "Source", "live"]


class Source(Protocol):
    def sample(self, elapsed: float = 0.0) -> Snapshot:
        """The machine now. Only a synthetic source needs the seconds since the run began."""

    def close(self) -> None: ...


class _NoProcfs(Failure, ValueError):
    """One line for the command, and an ordinary bad argument for a program."""


def live(
    procfs: str | os.PathLike[str] | None = None,
    *,
    script_names: bool = True,
    sampler: str = "auto",
) -> Source:
    """This machine's processes, or those under `procfs`.

    Without `script_names`, interpreters are not told apart, and their arguments are not read.
    The `sampler` "psutil" is the one that macOS uses.
    """
    if not (procfs is None or isinstance(procfs, str | os.PathLike)):
        raise checked.wrong_type("procfs", "a path or None", procfs)
    script_names = checked.flag("script_names", script_names)
    portable = checked.choice("sampler", sampler, ("auto", "psutil")) == "psutil"
    if portable and procfs is not None:
        raise ValueError("the sampler psutil reads only this machine; leave procfs out")
    if procfs is not None or (sys.platform == "linux" and not portable):
        from isotop.sources._procfs import ProcfsSource

        try:
            return ProcfsSource(Path("/proc" if procfs is None else procfs), script_names)
        except Failure as error:
            raise _NoProcfs(str(error)) from None
    from isotop.sources._portable import PsutilSource

    return PsutilSource(script_names=script_names)


def __getattr__(name: str) -> "type[DemoSource]":
    """The demo's tables are loaded only by a run that shows it."""
    if name != "DemoSource":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from isotop.sources._demo.source import DemoSource

    return DemoSource
