"""History as a column of rock: a bed for each period, oldest at the bottom."""

import bisect
import itertools
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isotop._base.times import clock
from isotop._numeric.arrays import Array, uniform
from isotop._record.gaps import RESET
from isotop._record.periods import PeriodHeader
from isotop._record.usage import Gap
from isotop._scene import BOTTOM, KIND_COLOURS, STRATA_ROWS, TOP

#: The lowest z that the side faces show.
FLOOR = -11.0
#: This much recorded time gets beds. Anything older is one slab of basement.
BEDDED_SECONDS = 7 * 86400
_MOST_BEDS = 40
_MOST_UNCONFORMITIES = 16
_BED_MINUTES = (1, 2, 5, 10, 20, 30, 60, 120, 180, 360, 720, 1440)
_BED_SECONDS = (1, 2, 5, 10, 20, 30, *(60 * minutes for minutes in _BED_MINUTES))
_BASEMENT_THICKNESS = 4.0
_UNCONFORMITY_THICKNESS = 0.7
_THINNEST_BED = 0.15
_ROWS_PER_Z = STRATA_ROWS / (TOP - BOTTOM)

#: By kind, in the hues of the key: when quiet, and when busy.
_QUIET_ROCK = 0.7 * np.array(KIND_COLOURS) + 62.0
_BUSY_ROCK = 0.92 * np.array(KIND_COLOURS) - 36.0
_BARREN_ROCK = np.array((222, 210, 190), float)
_BASEMENT_ROCK = np.array((86, 72, 72), float)
_WEATHERED, _RUBBLE = (40, 28, 28), (250, 242, 224)


class Bed(NamedTuple):
    """A band of rock from z = low to high. With a gap it is an unconformity."""

    low: float
    high: float
    start: float
    end: float
    seconds: float = 0.0
    cpu_by_kind: tuple[int, ...] = (0, 0, 0, 0)
    gap: Gap | None = None
    basement: bool = False
    #: To how many seconds its times are told.
    grain: int = 60

    @property
    def cores(self) -> float:
        return sum(self.cpu_by_kind) / 1e9 / max(self.seconds, self.grain / 60)


class Column:
    def __init__(self, headers: Sequence[PeriodHeader], gaps: Sequence[Gap], top: float) -> None:
        self.beds = _stacked(_layers(headers, gaps), top)
        self.table = _painted(self.beds)

    def bed_at(self, z: float) -> Bed | None:
        """Rock above the column belongs to its newest bed."""
        if not self.beds or z < FLOOR - 1:
            return None
        index = bisect.bisect_right(self.beds, z, key=lambda bed: bed.low)
        return self.beds[max(index - 1, 0)]

    def colour_of(self, bed: Bed) -> tuple[int, int, int]:
        red, green, blue = self.table[_row((bed.low + bed.high) / 2)].tolist()
        return red, green, blue

    def scale(self) -> tuple[tuple[float, str], ...]:
        """The times at a few of the surfaces between beds, far enough apart to read."""
        dated = [bed for bed in self.beds if not (bed.gap or bed.basement)]
        if not dated:
            return ()
        top = dated[-1].high
        room = (top - FLOOR) / 8
        marks: list[tuple[float, float]] = []
        for bed in dated:
            if bed.low <= top - room and (not marks or bed.low >= marks[-1][0] + room):
                marks.append((bed.low, bed.start))
        marks.append((top, dated[-1].end))
        one_day = len({time.localtime(wall)[:3] for _, wall in marks}) == 1
        long = marks[-1][1] - marks[0][1] > 6 * 86400
        day, grain = "" if one_day else "%d %b " if long else "%a ", dated[-1].grain
        named = [(z, time.strftime(day, time.localtime(at)) + clock(at, grain)) for z, at in marks]
        # The newest bed may have begun within this minute.
        return tuple(next(same) for _, same in itertools.groupby(named, lambda mark: mark[1]))


def _layers(headers: Sequence[PeriodHeader], gaps: Sequence[Gap]) -> list[Bed]:
    """Beds and unconformities in time order, as yet without heights."""
    headers = [header for header in headers if header.seconds > 0]
    ages = list(itertools.accumulate(header.seconds for header in reversed(headers)))
    young = min(bisect.bisect_right(ages, BEDDED_SECONDS) + 1, len(headers))
    old, recent = headers[: len(headers) - young], headers[len(headers) - young :]
    if not recent:
        return []
    within = [gap for gap in gaps if gap.end >= recent[0].start]
    longest = sorted(within, key=lambda gap: (gap.reason != RESET, -abs(gap.end - gap.start)))
    marked = sorted(longest[:_MOST_UNCONFORMITIES])
    # A period may overlap a gap's end a little, so it is placed by its middle.
    middles = np.array([(header.start + header.end) / 2 for header in recent])
    formations = np.searchsorted([gap.start for gap in marked], middles)
    local = middles + time.localtime(recent[-1].end).tm_gmtoff
    for seconds in _BED_SECONDS[_BED_SECONDS.index(recent[-1].grain) :]:
        slots = local // seconds
        firsts = np.flatnonzero(np.r_[True, (np.diff(slots) != 0) | (np.diff(formations) != 0)])
        if len(firsts) <= _MOST_BEDS:
            break
    placed = [
        (int(formations[first]), 0, _bed(recent[first:last]))
        for first, last in itertools.pairwise([*firsts.tolist(), len(recent)])
    ]
    placed += [(n, 1, Bed(0, 0, gap.start, gap.end, gap=gap)) for n, gap in enumerate(marked)]
    layers = [layer for _, _, layer in sorted(placed, key=lambda item: item[:2])]
    return [_bed(old)._replace(basement=True), *layers] if old else layers


def _bed(headers: Sequence[PeriodHeader]) -> Bed:
    cpu = tuple(map(sum, zip(*(header.cpu_by_kind for header in headers), strict=True)))
    end = max(header.end for header in headers)
    seconds = sum(header.seconds for header in headers)
    return Bed(0, 0, headers[0].start, end, seconds, cpu, grain=headers[0].grain)


def _stacked(layers: list[Bed], top: float) -> list[Bed]:
    if not layers:
        return []
    bedded = np.array([not (layer.gap or layer.basement) for layer in layers])
    least = np.array(
        [_UNCONFORMITY_THICKNESS if layer.gap else _BASEMENT_THICKNESS for layer in layers]
    )
    least[bedded] = _THINNEST_BED
    least *= min(1.0, (top - FLOOR) / 2 / least.sum())
    work = np.array([float(sum(layer.cpu_by_kind)) for layer in layers]) * bedded
    shares = work / work.sum() if work.any() else bedded / bedded.sum()
    heights = FLOOR + np.r_[0, np.cumsum(least + shares * (top - FLOOR - least.sum()))]
    return [
        layer._replace(low=low, high=high)
        for layer, (low, high) in zip(layers, itertools.pairwise(heights.tolist()), strict=True)
    ]


def _painted(beds: Sequence[Bed]) -> Array:
    table = np.tile(_BARREN_ROCK, (STRATA_ROWS, 1))
    loads = np.array([bed.cores for bed in beds if not (bed.gap or bed.basement)])
    for bed in beds:
        low, high = _row(bed.low), _row(bed.high)
        if bed.gap:
            table[low:] = _WEATHERED
            table[low + (high - low) * 3 // 5 :] = _RUBBLE
            continue
        rock = _BASEMENT_ROCK if bed.basement else _rock(bed, loads)
        table[0 if bed is beds[0] else low :] = rock
        table[low:high] *= _bedding(high - low, int(bed.start // bed.grain))[:, None]
    return np.clip(table + 0.5, 0, 255).astype(np.uint8)


def _rock(bed: Bed, loads: Array) -> Array:
    """The hue of the kinds that did the work, deeper the more periods it was busier than."""
    if not any(bed.cpu_by_kind):
        return _BARREN_ROCK
    # Cubing lets the leading kind show; a plain mean of the four is the colour of mud.
    mix = np.array(bed.cpu_by_kind, float) ** 3
    busy = 0.5 + np.tanh(8 * (bed.cores - loads) / (bed.cores + loads)).mean() / 2
    return mix @ (_QUIET_ROCK + busy * (_BUSY_ROCK - _QUIET_ROCK)) / mix.sum()


def _bedding(rows: int, seed: int) -> Array:
    """Light and shade within a bed: a dark parting at its foot, and faint laminae."""
    up = (np.arange(rows) + 0.5) / max(rows, 1)
    chance = uniform(seed % (1 << 31), 24)
    laminae = chance[2 + (up * min(rows // 14 + 1, 22)).astype(int)]
    shade = 0.88 + 0.14 * chance[0] + 0.08 * up + 0.09 * (laminae - 0.5)
    shade[: min(rows // 4, 3 + int(6 * chance[1]))] *= 0.74
    return shade


def _row(z: float) -> int:
    return min(max(int((z - BOTTOM) * _ROWS_PER_Z), 0), STRATA_ROWS - 1)
