"""The axes of charts: steps and marks that fall on round local times, and their words."""

import math
import time

from isotop._base import times
from isotop._base.text import size

_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_ROUND_STEPS = (
    *(1, 2, 5, 10, 15, 20, 30),
    *(minutes * _MINUTE for minutes in (1, 2, 5, 10, 15, 20, 30)),
    *(hours * _HOUR for hours in (1, 2, 3, 6, 12)),
    *(days * _DAY for days in (1, 2, 7, 14, 28, 91, 364)),
)


def round_step(least: float) -> float:
    return next((step for step in _ROUND_STEPS if step >= least), math.ceil(least / _DAY) * _DAY)


def bins(start: float, end: float, most: int, grain: int = 60) -> tuple[float, float, int]:
    """The first edge, the length and the number of the round bins that cover a span."""
    step = round_step(max((end - start) / most, grain))
    first = _floor(start, step)
    return first, step, max(math.ceil((end - first) / step), 1)


def ticks(start: float, end: float, most: int, grain: int = 60) -> tuple[tuple[float, str], ...]:
    """Places from 0 to 1, and what to write there. Midnight is written as its day."""
    step = round_step(max((end - start) / most, grain))
    marks = []
    for index in range(most + 2):
        wall = _floor(_floor(start, step) + (index + 0.25) * step, min(step, _DAY))
        local = time.localtime(wall)
        day = f"{local.tm_mday} {time.strftime('%b', local)}"
        if start <= wall <= end:
            midnight = step >= _DAY or not (local.tm_hour or local.tm_min or local.tm_sec)
            text = day if midnight else times.clock(wall, 1 if step < _MINUTE else 60)
            marks.append(((wall - start) / (end - start), text))
    return tuple(marks)


def cores(load: float) -> str:
    """With as many decimals as it takes to show a small load."""
    decimals = min(max(math.ceil(-math.log10(load)), 2), 5) if load > 0 else 2
    return f"{load:.{decimals if load < 10 else 1}f} cores"


def rate(bytes_a_second: float) -> str:
    small = 0 < bytes_a_second < 1024
    return f"{math.ceil(bytes_a_second)} B/s" if small else f"{size(bytes_a_second)}/s"


def _floor(wall: float, step: float) -> float:
    offset = time.localtime(wall).tm_gmtoff
    return (wall + offset) // step * step - offset
