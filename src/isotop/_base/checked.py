"""Checks on the arguments of the public Python API. Each error names the argument."""

import numbers
import reprlib
from collections.abc import Collection, Sized


def real(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise wrong_type(name, "a number", value)
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} is far too large") from None


def number(name: str, value: object, low: float, high: float) -> float:
    if not low <= (found := real(name, value)) <= high:
        raise ValueError(f"{name} must be from {low:g} to {high:g}, not {found:g}")
    return found


def whole(name: str, value: object, low: int, high: int) -> int:
    """A float will do if it has no fraction."""
    if (found := real(name, value)) % 1 or not low <= found <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high}, not {value}")
    return int(found)


def choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {reprlib.repr(value)}")
    return value


def flag(name: str, value: object) -> bool:
    if isinstance(value, Sized):  # "False" would be true
        raise wrong_type(name, "True or False", value)
    return bool(value)


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, "text", value)
    return str(value)


def wrong_type(name: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {wanted}, not {reprlib.repr(value)}")
