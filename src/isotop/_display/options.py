"""How a live view is to be shown."""

from typing import NamedTuple

CAMERA_LIMITS = {"yaw": (-3600, 3600), "pitch": (10, 90), "zoom": (0.5, 12)}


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
    #: Yaw, and perhaps pitch and zoom. With none, the camera starts at home.
    camera: tuple[float, ...] = ()
