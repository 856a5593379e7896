"""How a flag is declared: as an attribute of a class, beside the code that reads it.

Every run imports every declaration, so a module that has one imports nothing slow at its top.
"""

import math
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping
from enum import Enum
from pathlib import Path
from typing import Any, Literal, NamedTuple, ParamSpec

_Arguments = ParamSpec("_Arguments")


class Heading(Enum):
    """The sections of --help, in order: the manual's six tasks, and then reference."""

    SEE = "see my machine"
    MEASURE = "measure a command, with its descendants"
    ASK = "find out what happened (T is 2h, 3d, 14:00, yesterday or ISO 8601)"
    WALLPAPER = "make a wallpaper"
    SHARE = "share it"
    SERVER = "watch a server"
    RECORDING = "recording"
    DEMO = "the demo"
    VIEWS = "views"
    CANYON = "the canyon"
    RIVER = "the river"
    GENERAL = "general"


class Flag(NamedTuple):
    """With neither `convert` nor `choices`, it is a switch. Flags are named as attributes are."""

    help: str
    metavar: str | None = None
    convert: Callable[[str], object] | None = None
    choices: tuple[str, ...] | None = None
    #: A value, or a function of the other options.
    default: object = None
    #: It is refused without one of these flags, parted by spaces, unless `unless(options)`.
    needs: str = ""
    unless: Callable[[Any], object] | None = None
    #: It is refused with any of these flags, or of these kinds of output.
    excludes: str = ""
    #: It is refused unless the canyon is among the views, or is the first of them.
    canyon: Literal["listed", "first"] | None = None
    #: If the flag is given, this gets the finished options, and may raise UsageError.
    check: Callable[[Any], None] | None = None
    #: It asks for output in place of a display: made from a view, or from the history alone.
    output: Literal["of_view", "of_history"] | None = None
    #: The name and help of a switch that undoes this one.
    opposite: tuple[str, str] | None = None
    #: Its value may begin with a minus.
    signed: bool = False
    in_settings: bool = False
    ignores_settings: bool = False
    passed_to_service: bool = False
    #: Where --help lists it, if not under the HEADING of its class.
    heading: Heading | None = None
    #: More keywords for argparse's add_argument().
    extra: Mapping[str, Any] = {}


def _typed_as_value(declare: Callable[_Arguments, Flag]) -> Callable[_Arguments, Any]:
    return declare


#: As with dataclasses.field(), the attribute's annotation is the type of the parsed value.
flag = _typed_as_value(Flag)


def spelled(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def number(low: float, high: float) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            value = float(re.sub(r",(?!\d{3}$)", ".", text))  # 1,500 could be either
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise ArgumentTypeError(f"give a number from {low:g} to {high:g}, not {text!r}")
        return value

    return convert


def whole(low: int, high: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        try:
            if low <= int(text) <= high:
                return int(text)
        except ValueError:
            pass
        raise ArgumentTypeError(f"give a whole number from {low} to {high}, not {text!r}")

    return convert


def some_text(text: str) -> str:
    if not text:
        raise ArgumentTypeError("give some text, not an empty string")
    return text


def a_path(text: str) -> Path:
    if not text:
        raise ArgumentTypeError("give a path, not an empty string")
    try:
        return Path(text).expanduser()
    except RuntimeError:  # ~nobody is an ordinary name
        return Path(text)
