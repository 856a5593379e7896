"""Stops ids that change with each launch, and that no fixed rule knows, from making new plots."""

import re
import time
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

UUID = r"[0-9a-f]{8}(?:(?:[-_]|\\x2d)[0-9a-f]{4}){3}(?:[-_]|\\x2d)[0-9a-f]{12}"

_TOKEN = re.compile(r"\\x[0-9a-f]{2}|([0-9A-Za-z]+)")
_UNLIKE_A_WORD = re.compile(r"\d|(?i:[b-df-hj-np-tv-xz]{4})|[a-z][A-Z].*[a-z][A-Z]|[a-z][A-Z]{2}")
_STARS = re.compile(r"\*(?:[-_.:]?\*)+")
_NUMBERS = re.compile(r"[-_.:\d]+")
_SUFFIX = re.compile(r"(?:\.[a-z]{1,7}\d?)?$")

#: Names of one shape that may have ended, or be in use at once, before newcomers share a plot.
_MOST_ENDED = 8
_MOST_ALIKE = 64
#: Names of any shape that may come and go in one place within an hour.
_MOST_PASSING = 128
_PASSING_SECONDS = 3600.0
_REMEMBERED = 512


def without_random(name: str) -> str:
    """With a star for each run of letters and digits that nobody would have chosen."""
    return _TOKEN.sub(lambda run: "*" if run[1] and _is_random(run[1]) else run[0], name)


def _is_random(token: str) -> bool:
    if len(token) < 10 or token.isalpha() or token.isdigit():
        return False
    switches = sum(one.isdigit() != other.isdigit() for one, other in pairwise(token))
    return switches >= (2 if len(token) >= 20 else 5)


def _family(name: str) -> tuple[str, int]:
    """The name with a star for each run that might be an id, and a length or 0."""
    end = len(name) - len(_suffix(name))
    masked = _TOKEN.sub(lambda run: _masked(run[1]) if run[1] else run[0], name[:end])
    stem = _STARS.sub("*", masked)
    # sshd and fail2ban both become a bare star, so their lengths keep them in separate families.
    return stem + name[end:], end if stem == "*" and not _NUMBERS.fullmatch(name[:end]) else 0


def _masked(token: str) -> str:
    stem = token.rstrip("0123456789")
    if not _UNLIKE_A_WORD.search(token):
        return token
    is_word = stem.strip("abcdefABCDEF") and not _UNLIKE_A_WORD.search(stem)
    return f"{stem}*" if is_word else "*"


def _suffix(name: str) -> str:
    found = _SUFFIX.search(name)
    return found[0] if found else ""


class _Seen(NamedTuple):
    family: tuple[str, int]
    pid: int
    since: float


class FloodGuard:
    """Tells ids from names by how they behave: ids keep coming, and those that end never return.

    So twenty disks' daemons stay apart, while the ninth numbered job joins all later ones.
    """

    def __init__(self, is_alive: Callable[[int], bool]) -> None:
        self._is_alive = is_alive
        self._places: dict[str, dict[str, _Seen]] = {}

    def admit(self, place: str, name: str, pid: int, shape: str | None = None) -> str:
        """`name`, or its starred shape once `place` has had too many names of that shape."""
        seen = self._places.setdefault(place, {})
        if known := seen.pop(name, None):
            seen[name] = known if self._is_alive(known.pid) else known._replace(pid=pid)
            return name
        family = (shape, 0) if shape else _family(name)
        shape, now = family[0], time.monotonic()
        alike = [other for other in seen.values() if other.family == family]
        if len(alike) >= _MOST_ALIKE or self._ended(alike) >= _MOST_ENDED:
            return shape
        recent = [other for other in seen.values() if now - other.since < _PASSING_SECONDS]
        if len(recent) >= _MOST_PASSING and self._ended(recent) >= _MOST_PASSING:
            return f"*{_suffix(name)}"
        seen[name] = _Seen(family, pid, now)
        if len(seen) > _REMEMBERED:
            del seen[next(iter(seen))]
        return name

    def _ended(self, names: list[_Seen]) -> int:
        return sum(not self._is_alive(name.pid) for name in names)
