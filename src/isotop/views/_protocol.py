"""What the session and the displays ask of a view. A view is used by one thread at a time."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol, runtime_checkable

from isotop._base.check import Check
from isotop._insight.history import HistoryReader
from isotop._insight.span_history import SpanHistory
from isotop._names.naming import Naming
from isotop._numeric.arrays import Array
from isotop._record.usage import Estimate, Moment, State, Totals, Usage
from isotop._scene import Card, Colour, Place, Point, Scene
from isotop.model import Plot, Process, Snapshot

TICK_SECONDS = 0.1
#: Does a read of history and returns its result. Meanwhile it may give the view samples and steps.
RunRead = Callable[[Callable[[], Any]], Any]


class Region(NamedTuple):
    """Land that has one name."""

    title: str
    #: None for land that is no one plot's.
    plot: Plot | None
    colour: Colour


class Regions(NamedTuple):
    #: For each cell, an index into the names. The first of those is blank.
    grid: Array
    names: list[Region]


class View(Protocol):
    def record(self, snapshot: Snapshot | Usage) -> None:
        """Take in a sample. Called on every sample, whether or not the view is shown."""

    def catch_up(self, strides: Iterable[Snapshot | Usage], count: int, seconds: float) -> None:
        """Record `count` long samples at bounded cost, as if shown for `seconds`."""

    def replay(self, snapshots: Iterable[Snapshot], seconds: float) -> None:
        """`catch_up`, for other people's programs: its arguments are checked first."""

    def step(self) -> None:
        """Advance by TICK_SECONDS of wall time."""

    def scene(self, detail: int = 4) -> Scene:
        """The picture, at `detail` points to a cell. Changes nothing in the model."""

    def describe(self, point: Point, on_side: bool, brief: bool) -> Card | None:
        """What is at a point of the land, or of a side face. `brief` needs only the title."""

    def find(self, query: str) -> list[Place]:
        """Places that match, best first."""

    def act(self, action: str) -> str | None:
        """Carry out a control that belongs to views, if this one has it. May return a notice."""

    def heightmap(self) -> Array:
        """Model heights as uint16, row = y."""

    def checks(self) -> list[Check]:
        """Measure the view's science."""


@runtime_checkable
class SavedView(View, Protocol):
    """A view that is a record: it is stepped even while hidden, and kept between runs."""

    #: Model seconds a second.
    rate: float
    #: Makes a land that is loaded from nothing its machine's own.
    seed: int
    naming: Naming

    @property
    def strata(self) -> str:
        """What the bands in its rock mean, as --canyon-strata says it."""

    @property
    def consulted(self) -> HistoryReader:
        """The history that its past is shown from."""

    @property
    def cursor(self) -> Moment | None:
        """The last sample that it has taken in."""

    @property
    def viewed_time(self) -> float | None:
        """The past time being shown, if one is. Setting it leaves the land as it is."""

    @viewed_time.setter
    def viewed_time(self, wall: float | None) -> None: ...

    def dump(self) -> State: ...

    def load(self, state: State | None) -> None:
        """Go on from a save, or from nothing. Raises ValueError, unchanged, if it is unsound."""

    def begin(self, estimate: Estimate, memory_total: int, carve: bool) -> None:
        """Suit a new land to an estimate, and `carve` it so. Nothing is booked."""

    def rest(self) -> None:
        """Its history has ended, so model time passes no more."""

    def regions(self) -> Regions:
        """What `describe` calls each cell of the land on show."""

    def totals(self) -> Totals: ...

    def show_arguments(self, read: Callable[[Process], list[str]]) -> None:
        """Let the inspector give command lines, which this reads when they are asked for."""

    def consult(self, history: HistoryReader, run: RunRead = ...) -> None:
        """Show the past from this."""

    def fitted(self, span: SpanHistory, is_whole: bool = True) -> "SavedView":
        """Another such view, of that span alone. Any thread may call it, and abandon it.

        A span that is still growing is carved less deeply, to leave room for what is to come.
        """

    def play(self, since: float | None) -> None:
        """Show a new land growing from its estimate, and then the lands kept since a Unix time."""

    def cut_open(self, point: Point | None, yaw: float) -> Place | None:
        """Cut the block towards a camera, through a point or else its deepest sediment, and say
        where. If it is open already, close it."""

    def keyframe(self, squeeze: bool) -> bytes:
        """The land as it is now, for `travel` to find in the history. `squeeze` is slower."""

    def travel(self, wall: float) -> float:
        """Show the last land kept at or before a Unix time, and return that land's own time."""
