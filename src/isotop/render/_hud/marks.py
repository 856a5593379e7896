"""The text and panels over the land, laid out but not yet drawn.

Everything is in whole units of a Metrics: pixels in a picture, cells in a terminal.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from isotop._base.text import columns
from isotop._scene import Chart, Colour

Style: TypeAlias = Literal["body", "title"]

INK: Colour = (255, 244, 228)
MUTED: Colour = (196, 182, 182)
FAINT: Colour = (96, 84, 100)
ACCENT: Colour = (255, 200, 120)
PANEL: Colour = (20, 15, 28)
#: The backing of a panel that must be readable over anything.
OPAQUE = 0.9


def _cells(text: str, style: Style) -> int:
    return columns(text)


@dataclass(frozen=True)
class Metrics:
    """A display's size and lettering. The defaults are a terminal's."""

    width: int
    height: int
    #: The width and height, in pixels, of the picture that covers the same area.
    picture: tuple[int, int]
    #: The height of a line of text and the width of a digit.
    line: int = 1
    em: int = 1
    measure: Callable[[str, Style], int] = _cells

    def to_picture(self, x: float, y: float) -> tuple[float, float]:
        return x * self.picture[0] / self.width, y * self.picture[1] / self.height

    def from_picture(self, column: float, row: float) -> tuple[float, float]:
        return column * self.width / self.picture[0], row * self.height / self.picture[1]


class Text(NamedTuple):
    """One line of printable text, placed by its top left corner."""

    x: int
    y: int
    text: str
    colour: Colour = INK
    style: Style = "body"


class Dot(NamedTuple):
    """A spot of colour in the space of one digit."""

    x: int
    y: int
    colour: Colour


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    colour: Colour


@dataclass(frozen=True)
class Graph:
    """A chart's bands and series, filling an area. Its words are separate Texts."""

    x: int
    y: int
    width: int
    height: int
    chart: Chart = field(compare=False)
    #: The values at the left, right, bottom and top edges. Neither range is empty.
    limits: tuple[float, float, float, float]
    #: Stands for the chart in comparisons, since arrays cannot be hashed.
    digest: int


Mark: TypeAlias = Text | Dot | Box | Graph


class Block(NamedTuple):
    """Marks that belong together, placed from the block's corner and drawn in order."""

    x: int
    y: int
    width: int
    height: int
    marks: tuple[Mark, ...]
    #: How opaque the PANEL-coloured backing is, from 0 to 1.
    backing: float = 0.0


class Leader(NamedTuple):
    """An upright line from a spot on the land at (x, y) to the row `end`, inclusive."""

    x: int
    y: int
    end: int
    colour: Colour


class Layout(NamedTuple):
    """Leaders are drawn first, then the blocks in order. All lie inside the display."""

    leaders: tuple[Leader, ...] = ()
    blocks: tuple[Block, ...] = ()
