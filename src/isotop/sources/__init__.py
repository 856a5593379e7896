"""Where snapshots come from: this machine, or the demo."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from isotop.model import Snapshot

if TYPE_CHECKING:
    from isotop.sources._demo.source import DemoSource

__all__ = ["DemoSource", "Source", "live"]


class Source(Protocol):
    def sample(self, elapsed: float = 0.0) -> Snapshot:
        """The machine now. Only a synthetic source needs the seconds since the run began."""

    def close(self) -> None: ...


def live(procfs: Path | None = None, *, script_names: bool = True) -> Source:
    """This machine's processes, or those under `procfs`.

    Without `script_names`, interpreters are not told apart, and their arguments are not read.
    """
    if procfs is not None or sys.platform == "linux":
        from isotop.sources._procfs import ProcfsSource

        return ProcfsSource(procfs or Path("/proc"), script_names)
    from isotop.sources._portable import PsutilSource

    return PsutilSource(script_names=script_names)


def __getattr__(name: str) -> "type[DemoSource]":
    """The demo's tables are loaded only by a run that shows it."""
    if name != "DemoSource":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from isotop.sources._demo.source import DemoSource

    return DemoSource
