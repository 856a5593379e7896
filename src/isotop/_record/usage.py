"""Plain data that passes between the meter, the views and storage."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from isotop._numeric.arrays import Array
from isotop.model import Kind, Plot


class Rain(NamedTuple):
    kind: Kind
    cpu_ns: int
    #: The part of `cpu_ns` whose owner was inferred.
    estimated_ns: int = 0


class Tenancy(NamedTuple):
    """A plot that has live processes."""

    kind: Kind
    memory_bytes: int
    members: int


@dataclass(frozen=True)
class Usage:
    """What happened between two snapshots."""

    #: Waking seconds between them; 0 for a run's first.
    seconds: float
    #: Only plots that used CPU time. A plot may rain although its processes are gone.
    rain: Mapping[Plot, Rain]
    tenants: Mapping[Plot, Tenancy]
    #: Busy time that no process accounts for.
    unexplained_ns: int = 0


class Gap(NamedTuple):
    """An unconformity, in Unix time. A clock set back ends before it starts."""

    start: float
    end: float
    #: "not recording", "sleep", "reset" or "clock change".
    reason: str


class PlotTotal(NamedTuple):
    """One row of a report."""

    plot: Plot
    kind: Kind
    cpu_ns: int
    estimated_ns: int
    memory_bytes: int


class Totals(NamedTuple):
    """The ledger of a whole canyon."""

    model_seconds: float
    droplets: int
    backlog: int
    unreadable: int
    unexplained_ns: int
    #: Unix time of the last sample.
    as_of: float
    gaps: tuple[Gap, ...]
    plots: tuple[PlotTotal, ...]


#: Where plots long gone are folded, so that records stay bounded and totals stay whole.
OTHERS = {kind: Plot(f"/{kind}", "(others)") for kind in Kind}


class State(NamedTuple):
    """A view as it is saved. The arrays are the state's own copies."""

    #: Anything that JSON can hold.
    facts: dict[str, Any]
    arrays: dict[str, Array]
