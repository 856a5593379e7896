"""The flags that say how a view is shown, live or in a picture."""

import time
from argparse import ArgumentTypeError
from functools import partial
from typing import Any

from isotop._base.errors import UsageError
from isotop._base.flags import Heading, flag, number, some_text, whole
from isotop._display.export.output import MODELS, PICTURES, is_one_of

CAMERA_LIMITS = {"yaw": (-3600, 3600), "pitch": (10, 90), "zoom": (0.5, 12)}
#: A vista looks up as well as down.
VISTA_PITCHES = (-25, 35)
MOST_VISTAS = 12
FIXED_SKIES = ("dusk", "dawn", "noon", "night")
_PLACE_LIMITS = {"x": (-100, 355), "y": (-100, 355), "z": (-200, 200)}
_ANY_CAMERA = CAMERA_LIMITS | {"pitch": (-360, 360)} | _PLACE_LIMITS


def _camera(text: str) -> tuple[float, ...]:
    parts = text.split(",")
    if len(parts) not in (1, 2, 3, len(_ANY_CAMERA)):
        example = "as in 135,30,1.5, or all six that a viewer's k tells"
        raise ArgumentTypeError(f"give up to three numbers, {example}, not {text!r}")
    numbers = []
    for (name, limits), part in zip(_ANY_CAMERA.items(), parts, strict=False):
        try:
            numbers.append(number(*limits)(part))
        except ArgumentTypeError as error:
            raise ArgumentTypeError(f"for the {name}, {error}") from None
    return tuple(numbers)


def _check_camera(options: Any) -> None:
    low, high = VISTA_PITCHES if options.vista else CAMERA_LIMITS["pitch"]
    for pitch in options.camera[1:2]:
        if not low <= pitch <= high:
            wanted = f"give a number from {low} to {high}, not '{pitch:g}'"
            raise UsageError(f"--camera: for the pitch, {wanted}; see isotop --help")
    if options.camera and is_one_of(options.output, MODELS):
        _needs_picture("--camera", options)
    if options.camera and options.screensaver:
        raise UsageError("--screensaver and --camera do not combine; drop one")
    if options.camera[3:] and (options.look_at or (options.vista or 1) > 1):
        rival = "--look-at" if options.look_at else "the number after --vista"
        raise UsageError(f"--camera's six numbers already say where it is; drop {rival}")


def _sky(text: str) -> str:
    if (word := text.strip().casefold()) not in FIXED_SKIES:
        from isotop._base import times

        try:
            times.moment("--sky", word, time.time())
        except UsageError:
            wanted = f"{', '.join(FIXED_SKIES)}, now or a time such as 19:30"
            raise ArgumentTypeError(f"give {wanted}, not {text!r}") from None
    return word


def _usual_sky(options: Any) -> str:
    return "now" if (options.vista or options.screensaver) and not options.demo else "dusk"


def _needs_picture(name: str, options: Any) -> None:
    drawn = is_one_of(options.output, PICTURES) or options.timelapse or options.benchmark
    if options.headless and not drawn:
        raise UsageError(f"{name} changes only a picture, a time-lapse or a live view; drop it")


def _needs_clock(name: str, options: Any) -> None:
    if options.sky in FIXED_SKIES:
        raise UsageError(f"{name} does nothing under a fixed sky; add --sky now")


class DisplayOptions:
    HEADING = Heading.SEE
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
    width: int = flag(
        "width in pixels",
        "W",
        whole(160, 7680),
        default=1600,
        in_settings=True,
        heading=Heading.WALLPAPER,
    )
    height: int = flag(
        "height (default 9/16 of the width)",
        "H",
        whole(90, 7680),
        default=lambda options: round(options.width * 9 / 16),
        in_settings=True,
        heading=Heading.WALLPAPER,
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
        heading=Heading.WALLPAPER,
    )
    camera: tuple[float, ...] = flag(
        "for a picture, a time-lapse or the first view",
        "YAW,PITCH,ZOOM",
        _camera,
        default=(),
        signed=True,
        check=_check_camera,
        heading=Heading.WALLPAPER,
    )
    vista: int | None = flag(
        "stand in the land, at the best viewpoint or the Nth best",
        "N",
        whole(1, MOST_VISTAS),
        check=partial(_needs_picture, "--vista"),
        extra={"nargs": "?", "const": 1},
        heading=Heading.WALLPAPER,
    )
    look_at: str | None = flag(
        "centre the camera on the plot that matches",
        "TEXT",
        some_text,
        check=partial(_needs_picture, "--look-at"),
        heading=Heading.WALLPAPER,
    )
    screensaver: bool = flag(
        "drift from vista to vista in full screen, until a key is pressed",
        excludes="of_view of_history fps",
        heading=Heading.WALLPAPER,
    )
    sky: str = flag(
        "the light: dusk, dawn, noon, night, now or a time (default now in a vista, else dusk)",
        "WHEN",
        _sky,
        default=_usual_sky,
        check=partial(_needs_picture, "--sky"),
        signed=True,
        in_settings=True,
        heading=Heading.WALLPAPER,
    )
    latitude: float | None = flag(
        "degrees north, for the sun (default the time zone's)",
        "DEGREES",
        number(-90, 90),
        check=partial(_needs_clock, "--latitude"),
        signed=True,
        in_settings=True,
        heading=Heading.WALLPAPER,
    )
    longitude: float | None = flag(
        "degrees east",
        "DEGREES",
        number(-180, 180),
        check=partial(_needs_clock, "--longitude"),
        signed=True,
        in_settings=True,
        heading=Heading.WALLPAPER,
    )
    duration: float | None = flag(
        "quit after S seconds; with an output, sample that long first", "S", number(0, 1e9)
    )
