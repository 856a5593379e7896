"""What a renderer is given, and what it offers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

from isotop._numeric.arrays import Array
from isotop._scene import HOME_ASPECT, Aspect, Storm, Trails
from isotop.render._camera import Camera, Projection

DEPTH_PIXELS = 2


@dataclass(frozen=True, eq=False)
class Surface:
    """A Relief once it is lit. Renderers upload it again only when given another object."""

    heights: Array
    #: uint8, eight to a point: the light on bare rock (RGB) and the dip; then the lit cover (RGB).
    paint: Array
    #: float32 RGBA rock colours.
    strata: Array
    aspect: Aspect = HOME_ASPECT

    @cached_property
    def summit(self) -> float:
        """Nothing stands higher than this, near enough."""
        return float(self.heights[::8, ::8].max()) + 2


@dataclass(frozen=True, eq=False)
class Photo:
    """The land and sky in full detail."""

    #: uint8 RGBA.
    pixels: Array
    #: float32: how far the land is towards the camera, in cells, every DEPTH_PIXELS.
    depths: Array
    view: Projection


class Drape(NamedTuple):
    """An earlier photo, laid over the land that it shows, so that detail stays during a move."""

    photo: Photo
    #: From 0 to 1.
    strength: float


class Sprite(NamedTuple):
    """Text or a panel: contiguous uint8 RGBA with straight alpha, placed by its top left pixel.

    Renderers cache by the identity of `pixels`, so never change it in place.
    """

    pixels: Array
    x: int
    y: int


class Frame(NamedTuple):
    surface: Surface
    camera: Camera
    width: int
    height: int
    trails: Trails | None = None
    clock: float = 0.0
    #: Drawn last, in order.
    sprites: tuple[Sprite, ...] = ()
    #: The camera is at rest, so a terminal may take longer to send it at full quality.
    fine: bool = False
    storms: tuple[Storm, ...] = ()
    #: The land and sky in full detail, shown in place of the surface. A change is a new object.
    photo: Array | None = None
    drape: Drape | None = None
    dust: float = 0.0


class Renderer(Protocol):
    #: "cpu" or "gpu".
    name: str

    def pixels(self, frame: Frame) -> Array:
        """The picture as uint8 (height, width, 4), top row first. Valid until the next call."""

    def close(self) -> None: ...
