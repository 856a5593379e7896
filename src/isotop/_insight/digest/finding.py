"""What the rules find, before and after it is put into words."""

from collections.abc import Callable
from typing import NamedTuple

from isotop._record.events import OOM
from isotop.model import Plot

BURST, GROWTH, DISK, NEW, ENDED = "burst", "growth", "disk", "new", "ended"
STRAIN = "strain"
UNITS = {BURST: "cpu_seconds", OOM: "kills"} | dict.fromkeys((GROWTH, DISK, NEW, ENDED), "bytes")
UNITS[STRAIN] = "stalled_seconds"


class PlotFinding(NamedTuple):
    kind: str
    label: str
    #: As recorded, so it goes through `Naming.shown` before it is exported. None if not known.
    plot: Plot | None
    #: Unix times.
    start: float
    end: float
    amount: float
    unit: str
    text: str
    #: Of a strain: "cpu", "memory" or "disk", and who paid for it.
    resource: str | None = None
    victim: Plot | None = None

    def concerns(self, matches: Callable[[Plot], bool]) -> bool:
        return any(map(matches, filter(None, (self.plot, self.victim))))


class Episode(NamedTuple):
    kind: str
    plot: Plot | None
    start: float
    end: float
    amount: float
    #: The sentence, with `{who}`, `{whom}`, `{when}` or `{during}` still to be filled in.
    wording: str
    #: How much it matters, on one scale for every kind.
    weight: float
    #: Whether the plot's processes were gone right after it.
    fatal: bool = False
    #: Whether it is worth telling only if nothing else is told of the plot at that time.
    minor: bool = False
    #: Whether its times are to be told to the second.
    exact: bool = False
    resource: str | None = None
    victim: Plot | None = None
