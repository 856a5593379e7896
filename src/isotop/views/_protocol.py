"""What the session and the displays ask of a view. A view is used by one thread at a time."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol, runtime_checkable

from isotop._base.check import Check
from isotop._numeric.arrays import Array
from isotop._record.usage import State, Totals
from isotop._scene import Card, Place, Point, Scene
from isotop.model import Snapshot

TICK_SECONDS = 0.1


class View(Protocol):
    def record(self, snapshot: Snapshot) -> None:
        """Take in a sample. Called on every sample, whether or not the view is shown."""

    def step(self) -> None:
        """Advance by TICK_SECONDS of wall time."""

    def replay(self, snapshots: Iterable[Snapshot], seconds: float) -> None:
        """Catch up at bounded cost: record snapshots far apart, as if shown for `seconds`."""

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

    def dump(self) -> State: ...

    def load(self, state: State, catch_up: bool = False) -> None:
        """Go on from a save. Raises ValueError, and changes nothing, if the state is unsound.

        With `catch_up`, whatever this view recorded after the save was made is applied again.
        """

    def attach(self, file: Path | None, role: str) -> None:
        """Say where the view is saved (None: nowhere) and as "writer", "follower" or "reader"."""

    def saved(self, state: State) -> None:
        """Told to the writer once `state` is safely on disk, and after it loads one from there."""

    def mark_reset(self, wall: float) -> None:
        """Note on a new view that an older record was put aside at this Unix time."""

    def totals(self) -> Totals: ...
