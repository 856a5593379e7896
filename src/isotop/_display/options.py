"""The flags that say how a view is shown, live or in a picture."""

from argparse import ArgumentTypeError

from isotop._base.flags import flag, number, whole

CAMERA_LIMITS = {"yaw": (-3600, 3600), "pitch": (10, 90), "zoom": (0.5, 12)}


def _camera(text: str) -> tuple[float, ...]:
    parts = text.split(",")
    if len(parts) > len(CAMERA_LIMITS):
        raise ArgumentTypeError(f"give up to three numbers, as in 135,30,1.5, not {text!r}")
    numbers = []
    for (name, limits), part in zip(CAMERA_LIMITS.items(), parts, strict=False):
        try:
            numbers.append(number(*limits)(part))
        except ArgumentTypeError as error:
            raise ArgumentTypeError(f"for the {name}, {error}") from None
    return tuple(numbers)


class DisplayOptions:
    HEADING = "display"
    display: str = flag(
        "auto: a window if there is a desktop",
        choices=("auto", "window", "terminal"),
        default="auto",
        in_settings=True,
    )
    renderer: str = flag(
        "auto: hardware OpenGL, else the CPU",
        choices=("auto", "gpu", "cpu"),
        default="auto",
        in_settings=True,
    )
    fps: float | None = flag("most frames a second", "N", number(1, 1000), in_settings=True)
    width: int = flag("width in pixels", "W", whole(160, 7680), default=1600, in_settings=True)
    height: int = flag(
        "height (default 9/16 of the width)",
        "H",
        whole(90, 7680),
        default=lambda options: round(options.width * 9 / 16),
        in_settings=True,
    )
    fullscreen: bool = flag(
        "start in full screen",
        opposite=("--no-fullscreen", "start in a window, whatever the settings say"),
        in_settings=True,
    )
    no_legend: bool = flag(
        "only the picture, as for a wallpaper",
        opposite=("--legend", "show the legend, whatever the settings say"),
        in_settings=True,
    )
    camera: tuple[float, ...] = flag(
        "for a picture, a time-lapse or the first view",
        "YAW,PITCH,ZOOM",
        _camera,
        default=(),
        signed=True,
    )
    duration: float | None = flag(
        "quit after S seconds; with an output, sample that long first", "S", number(0, 1e9)
    )
