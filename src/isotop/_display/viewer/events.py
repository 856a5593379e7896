"""Input, as every display reports it. Positions are in the units of the display's Metrics."""

from typing import Literal, NamedTuple, TypeAlias

Button: TypeAlias = Literal["left", "middle", "right"]


class Key(NamedTuple):
    #: The character typed, or one of: left, right, up, down, pageup, pagedown, home, end,
    #: escape, enter, backspace, tab, backtab, f11.
    name: str


class Pointer(NamedTuple):
    #: A move between a press and its release is a drag.
    action: Literal["move", "press", "release", "leave"]
    #: The middle of the top left cell or pixel is (0.5, 0.5).
    x: float
    y: float
    #: Read only on a press.
    button: Button = "left"


class Wheel(NamedTuple):
    x: float
    y: float
    #: Positive is away from the user, which zooms in.
    steps: float


Event: TypeAlias = Key | Pointer | Wheel
