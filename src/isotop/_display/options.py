"""How a live view is to be shown."""

from typing import NamedTuple


class DisplayOptions(NamedTuple):
    #: "auto", "window" or "terminal".
    display: str
    #: "auto", "gpu" or "cpu".
    renderer: str
    fps: float | None
    fullscreen: bool
    legend: bool
    width: int
    height: int
    #: Seconds after which to quit.
    duration: float | None
