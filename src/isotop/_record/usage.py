"""What the meter makes of snapshots, and what is added up from that."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

from isotop._record.users import Weights
from isotop.model import Kind, Plot, Process

#: The start of the year 9000. Later times cannot be written as dates.
LATEST_WALL = 221_845_392_000.0

#: Where the least plots are folded, so that records stay bounded and totals stay whole.
OTHERS = {kind: Plot(f"/{kind}", "(others)") for kind in Kind}
#: Where CPU time is listed once damage to the chronicle has lost whose it was.
LOST_NAME = "(lost)"
LOST = {kind: Plot(f"/{kind}", LOST_NAME) for kind in Kind}
#: By the names in MEASURES. One that is there is known for every live plot, and is 0 for a plot
#: that it leaves out. One that is not there is unknown.
PlotAmounts: TypeAlias = Mapping[str, Mapping[Plot, int]]


class Moment(NamedTuple):
    """A snapshot's clocks."""

    boot: str
    uptime: float
    slept: float
    wall: float

    @classmethod
    def at(cls, wall: float) -> "Moment":
        """Where no other clock is known."""
        return cls("", 0.0, 0.0, wall)


class Gap(NamedTuple):
    """A time that was not recorded, in Unix time. A clock set back ends before it starts."""

    start: float
    end: float
    #: One of gaps.REASONS.
    reason: str


class PlotCpu(NamedTuple):
    kind: Kind
    cpu_ns: int
    #: The part of `cpu_ns` whose owner was inferred.
    estimated_ns: int = 0


class PlotMemory(NamedTuple):
    """A plot that has live processes."""

    kind: Kind
    memory_bytes: int
    members: int


class PlotDisk(NamedTuple):
    """To and from storage."""

    kind: Kind
    read_bytes: int
    written_bytes: int


class Growth(NamedTuple):
    """Of a process's memory, in the last `seconds` of its life."""

    from_bytes: int
    to_bytes: int
    seconds: float


class Kill(NamedTuple):
    """For want of memory."""

    victims: int
    #: The victim's, where there is evidence of that; else its cgroup's; else None.
    plot: Plot | None
    #: Whether `plot` stands for the cgroup.
    is_place: bool = False
    by_oomd: bool = False
    growth: Growth | None = None
    #: If it came while nothing was recording, how long that lasted.
    away_seconds: float = 0.0


class Machine(NamedTuple):
    """The whole machine, as of one sample."""

    memory_total: int = 0
    memory_used: int = 0
    #: Processes that could not be read, or whose readings were impossible.
    unreadable: int = 0
    hidden: bool = False
    #: The share of all cores that was in use since the sample before.
    busy: float = 0.0
    #: 0 if the source does not vouch for a number.
    cores: int = 0
    #: Readings that could not be true, and were left out or cut down.
    doubted: int = 0
    #: The kernel's kills since boot that samples have told of, or that came before the first.
    kills: int | None = None


class Usage(NamedTuple):
    """What happened between two moments."""

    start: Moment
    end: Moment
    #: Waking seconds between them; 0 for a run's first sample.
    seconds: float
    #: Only plots that used CPU time. Their processes may be gone.
    cpu: Mapping[Plot, PlotCpu]
    #: As of the end.
    live_plots: Mapping[Plot, PlotMemory]
    #: Busy time that no process accounts for.
    unexplained_ns: int = 0
    machine: Machine = Machine()
    gaps: tuple[Gap, ...] = ()
    #: Only plots whose traffic is known, even if it is none.
    disk: Mapping[Plot, PlotDisk] = MappingProxyType({})
    kills: tuple[Kill, ...] = ()
    #: As of the end. They are not stored.
    processes: tuple[Process, ...] = ()
    #: Bytes that earlier samples gave as written, and that were deleted before reaching storage.
    cancelled: Mapping[Plot, int] = MappingProxyType({})
    #: The measures that have no field above.
    plot_amounts: PlotAmounts = MappingProxyType({})
    #: The same for the machine, by the names in MACHINE_MEASURES.
    machine_amounts: Mapping[str, int] = MappingProxyType({})
    #: Each plot's, as users.py codes them.
    users: Mapping[Plot, int] = MappingProxyType({})
    user_weights: Weights = MappingProxyType({})


class Estimate(NamedTuple):
    """Work that is thought to have gone before a canyon's first sample, evenly over `seconds`."""

    seconds: float
    cpu: Mapping[Plot, PlotCpu]
    live_plots: Mapping[Plot, PlotMemory]
    unexplained_ns: int = 0


class PlotTotal(NamedTuple):
    """One row of a report."""

    plot: Plot
    kind: Kind
    cpu_ns: int
    estimated_ns: int
    memory_bytes: int
    #: Both are None where they are not known.
    read_bytes: int | None = None
    written_bytes: int | None = None
    wait_ms: int | None = None
    swap_bytes: int | None = None
    launches: int | None = None

    @property
    def traffic(self) -> int | None:
        return None if self.read_bytes is None else self.read_bytes + (self.written_bytes or 0)


class Totals(NamedTuple):
    """What a report tells, or what a canyon has been carved with."""

    model_seconds: float
    droplets: int
    backlog: int
    unreadable: int
    unexplained_ns: int
    #: Unix time of the last sample.
    as_of: float
    gaps: tuple[Gap, ...]
    plots: tuple[PlotTotal, ...]


class State(NamedTuple):
    """A view as it is saved. The arrays are the state's own copies."""

    #: Anything that JSON can hold.
    facts: dict[str, Any]
    arrays: dict[str, Any]
