"""What a view hands to the renderers: plain frozen data.

Positions are in cells: x and y from 0 to 255 across the block, z up on the same scale.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from isotop._base.units import SIZE
from isotop._numeric.arrays import Array

Colour: TypeAlias = tuple[int, int, int]
Point: TypeAlias = tuple[float, float, float]

SPAN = SIZE - 1
#: The heights that the strata table covers. The block's side faces go down to BOTTOM.
BOTTOM = -16.0
TOP = 80.0
STRATA_ROWS = 4096
#: What is left where the block is cut open.
CUT_FLOOR = -12.6
#: The wetness of the ground at the water's edge.
DAMP = 90.0

#: Indexed by Kind: slate, green shale, ochre and mauve clay. None is the colour of water.
KIND_COLOURS: tuple[Colour, ...] = (
    (134, 136, 156),
    (160, 186, 140),
    (244, 164, 84),
    (204, 140, 172),
)


class Sun(NamedTuple):
    """In degrees. The land's best side faces the equator."""

    #: From that side, towards the right of someone who looks at it.
    bearing: float
    elevation: float


class Aspect(NamedTuple):
    """How a land is best seen."""

    #: Degrees round the block to the home camera.
    yaw: float = 45.0
    #: The side of that camera on which the sun sets.
    sun_on_right: bool = False
    #: None for the usual dusk.
    sun: Sun | None = None


HOME_ASPECT = Aspect()


class Bedding(NamedTuple):
    """The layers of loose sediment, by cell."""

    #: int32: each cell's row of `colours`. Row 0 is clear, for cells with none.
    rows: Array
    #: float32, in z: how deep the sediment is, and how deep the water on it.
    depth: Array
    drowned: Array
    #: uint8 RGBA, at even steps from the top of the sediment to its foot.
    colours: Array


class Cut(NamedTuple):
    """The block is gone beyond `at` along an `axis`, 0 for x, on the `side` of +1 or -1."""

    axis: int
    at: int
    side: int


@dataclass(frozen=True, eq=False)
class Relief:
    """Unlit land on a square grid of 255 x detail + 1 points, row = y.

    A view hands out the same object until its land changes, so caches compare by identity.
    """

    #: float32 z, of the water's surface where there is water.
    heights: Array
    #: uint8 RGBA: the colour of level ground, and how wet it is. Steep ground shows rock.
    #: Up to DAMP it is a shore, and from there to 255 it turns to water.
    ground: Array
    #: uint8 RGB rock colours, STRATA_ROWS of them from BOTTOM to TOP.
    strata: Array
    #: float32, within +-8: added to z before the strata are looked up, for tilt and waviness.
    dip: Array
    aspect: Aspect = HOME_ASPECT
    #: How thickly bushes grow, where 1 is woodland, on a square grid of any size over the block.
    scrub: Array = field(default_factory=lambda: np.zeros((2, 2), np.float32))
    bedding: Bedding | None = None
    #: The heights and the ground already show it.
    cut: Cut | None = None


class Storm(NamedTuple):
    """A cloud that rains on (x, y)."""

    x: float
    y: float
    #: From 0 to 1.
    strength: float


class Trails(NamedTuple):
    """Moving water. Each trail's head runs along its path, with a fading tail behind it."""

    #: float32 (trails, points, 2): x and y, about a cell apart. They are draped on the land.
    paths: Array
    #: int64: how many points of each path are used.
    lengths: Array
    #: float64: when each starts, on the scene's clock.
    births: Array
    #: uint8 RGBA.
    colours: Array
    #: bool: whether it first falls from the sky as a raindrop.
    falls: Array


class Place(NamedTuple):
    """Somewhere to label, find or tour. It is draped on the land at (x, y)."""

    text: str
    x: float
    y: float
    colour: Colour = (255, 244, 228)
    #: It lies in a gorge, and is worth pointing at even when the walls hide it.
    sunken: bool = False
    #: It is the top of a mesa.
    raised: bool = False


class Series(NamedTuple):
    name: str
    x: Array
    y: Array
    colour: Colour
    #: "line", "dots", "area" for a line filled down to the axis, or "bars", which are a unit wide
    #: and stand on those of the series before.
    style: str = "line"


class Band(NamedTuple):
    """A horizontal stripe behind a chart."""

    low: float
    high: float
    colour: Colour


class Chart(NamedTuple):
    title: str
    series: tuple[Series, ...]
    #: What to write at the left and right ends of the x axis, and the bottom and top of the y axis.
    x_ends: tuple[str, str] = ("", "")
    y_ends: tuple[str, str] = ("", "")
    bands: tuple[Band, ...] = ()
    #: Places along the x axis from 0 to 1, and their words. They take the place of its ends.
    ticks: tuple[tuple[float, str], ...] = ()
    #: What to say under the pointer, for equal stretches of the x axis.
    readings: tuple[str, ...] = ()
    #: uint8 RGBA, stretched over the chart. The series are then only its key.
    image: Array | None = None


@dataclass(frozen=True, eq=False)
class Spotlight:
    """Land to pick out, as float32 grids of cells from 0 to 1. A change is a new object."""

    area: Array
    #: Traced in a pale tint of `colour`.
    line: Array
    colour: Colour


class Stratum(NamedTuple):
    """A layer of a core."""

    when: str
    whose: str
    #: Of the core's length.
    share: float
    colour: Colour
    #: Unix times, if it is dated.
    span: tuple[float, float] | None
    #: The unconformity that it lies on, if any.
    beneath: str


class Card(NamedTuple):
    """An answer to "what is that?". The title alone is shown on hover."""

    title: str
    rows: tuple[tuple[str, str], ...] = ()
    colour: Colour = (255, 244, 228)
    charts: tuple[Chart, ...] = ()
    #: The land that it is about.
    spotlight: Spotlight | None = None
    #: The sediment there, newest first.
    core: tuple[Stratum, ...] = ()


class TimelineLayer(NamedTuple):
    """One plot's part of a timeline's activity."""

    name: str
    colour: Colour
    values: tuple[float, ...]


class Timeline(NamedTuple):
    """Positions run from 0 to 1."""

    start: str
    end: str
    shown: str
    position: float
    #: How busy the machine was in equal stretches of the line, each from 0 to 1.
    activity: tuple[float, ...] = ()
    gaps: tuple[float, ...] = ()
    layers: tuple[TimelineLayer, ...] = ()
    #: What an activity of 1 is.
    top: str = ""
    ticks: tuple[tuple[float, str], ...] = ()
    #: For each stretch: what to say under the pointer, and the Unix time that a click goes to.
    readings: tuple[str, ...] = ()
    walls: tuple[float, ...] = ()
    #: The Unix times of its ends.
    span: tuple[float, float] = (0.0, 0.0)
    #: The ends of a stretch that is being chosen.
    chosen: tuple[float, float] | None = None
    #: For each stretch, whether the machine was strained in it.
    strained: tuple[bool, ...] = ()


class Lead(NamedTuple):
    """Something that happened, and when and where to look."""

    text: str
    wall: float
    place: Place | None


class Entry(NamedTuple):
    place: Place
    cells: tuple[str, ...]
    #: From 0 to 1.
    trend: tuple[float, ...]


class Listing(NamedTuple):
    """The top plots."""

    title: str
    totals: str
    headings: tuple[str, ...]
    entries: tuple[Entry, ...]
    #: An index into the headings.
    ranked_by: int


@dataclass(frozen=True, eq=False)
class Scene:
    relief: Relief
    #: Seconds that the view has run. Displays advance it themselves between scenes.
    clock: float = 0.0
    trails: Trails | None = None
    #: Most important first.
    labels: tuple[Place, ...] = ()
    #: Phrases, which the display joins with " | " and wraps.
    legend: tuple[str, ...] = ()
    #: What the colours mean.
    key: tuple[tuple[str, Colour], ...] = ()
    #: Panels that are always on screen, such as live checks.
    insets: tuple[Card, ...] = ()
    #: (z, text) marks up a corner of the block, such as the dates of the strata.
    scale: tuple[tuple[float, str], ...] = ()
    timeline: Timeline | None = None
    #: The land changes visibly from second to second, so it should be drawn continuously.
    lively: bool = False
    #: Seconds until it is worth asking for the next scene.
    renewal: float = 1.0
    #: Earlier lands are being played, until the view is told to "skip".
    playing: bool = False
    storms: tuple[Storm, ...] = ()
    #: The time, the load and the memory, which a live view puts in place of the explanations.
    status: tuple[str, ...] = ()
    #: How thick it is in the air, from 0 to 1.
    dust: float = 0.0
