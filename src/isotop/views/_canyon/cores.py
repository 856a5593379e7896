"""The sediment's layers as they are shown: a core, a section, and the colours of a cut bank."""

import heapq
import itertools
import math
import time
from collections import Counter
from functools import cached_property

import numpy as np

from isotop._base.text import duration
from isotop._base.units import SIZE
from isotop._geology.canyon import layers
from isotop._geology.canyon.grid import KINDS
from isotop._geology.canyon.layers import CUT, END, START, Stacks
from isotop._geology.canyon.provenance import owners_of
from isotop._geology.canyon.terrain import Terrain
from isotop._names.naming import Naming
from isotop._numeric.arrays import Array, ramp
from isotop._numeric.grids import blur
from isotop._scene import KIND_COLOURS, Bedding, Chart, Colour, Cut, Point, Series, Stratum
from isotop.views._canyon.inspector import cell_at
from isotop.views._canyon.look.rock import shown_height
from isotop.views._canyon.plots import CanyonPlot, PlotBook

#: Thinner sediment is only a stain on the ground.
LEAST_DEPTH = 0.0015
_SAMPLES = 64
_UNOWNED: Colour = (190, 176, 160)
_BEDROCK, _WATER = (96, 62, 58), (70, 128, 150)
#: A kind's busiest plot has the key's colour. These are for its next three, and for all the rest.
_TONES: tuple[tuple[Colour, ...], ...] = (
    ((86, 86, 110), (198, 198, 214), (58, 56, 72), (112, 110, 122)),
    ((84, 120, 82), (216, 230, 188), (156, 154, 64), (122, 140, 116)),
    ((168, 96, 44), (252, 222, 160), (228, 106, 64), (196, 152, 104)),
    ((134, 78, 118), (238, 202, 220), (188, 76, 112), (160, 126, 146)),
)
_TONED = 64
_PARTING, _UNCONFORMITY = 0.86, 0.42
#: A section's chart reaches at most this many cells each way, and has this many pixels.
_REACH, _ROWS, _COLUMNS = 48, 160, 480
_MOST_NAMED = 6


class Sediment:
    """Reads the layers of a land, under the user's labels and hiding."""

    def __init__(self, terrain: Terrain, book: PlotBook, naming: Naming) -> None:
        self._terrain, self._book, self._naming = terrain, book, naming

    def deepest(self) -> tuple[int, int]:
        """The heart of the thickest fan, or the middle of a block that has none."""
        loose = self._terrain.loose
        y, x = divmod(int(blur(loose, 8).argmax()), SIZE)
        return (x, y) if loose.any() else (SIZE // 2, SIZE // 2)

    def holds(self, point: Point) -> bool:
        """Whether a point of a face is in the sediment, or at the surface, and not in rock."""
        x, y = cell_at(point)
        foot, top, _ = self._levels(np.array([y * SIZE + x]))
        return bool(point[2] > min(foot[0], top[0] - 0.5))

    def core(self, x: int, y: int) -> tuple[Stratum, ...]:
        """Newest first. Neighbours with one label and no break between them are one."""
        if self._terrain.loose[y, x] < LEAST_DEPTH:
            return ()
        stacks, epochs = self._stacks(np.array([y * SIZE + x])), self._terrain.layers.epochs
        used, thickness, owners, first, last, marks = (field[0] for field in stacks)
        starts, ends = epochs[first[:used], START], epochs[last[:used], END]
        names = [self._label(owner) for owner in owners[:used].tolist()]
        breaks, dated = layers.unconformities(stacks, epochs)[0], np.isfinite(ends)
        feet = [
            n
            for n in range(used)
            if not n or breaks[n] or (names[n], dated[n]) != (names[n - 1], dated[n - 1])
        ]
        clock, found = _Clock(starts[dated], ends[dated]), []
        for foot, above in itertools.pairwise([*feet, int(used)]):
            start, end, part = starts[foot], ends[above - 1], thickness[foot:above]
            share = float(part @ (marks[foot:above] % CUT) / part.sum())
            when = "estimated" if owners[foot] else "undated"
            beneath = ""
            if breaks[foot]:
                missing = start - ends[foot - 1]
                beneath = "eroded" if marks[foot - 1] >= CUT else "bare"
                beneath += f", {_lasting(missing)} gap" if missing > 0 else ""
            found.append(
                Stratum(
                    clock.span(start, end) if math.isfinite(start + end) else when,
                    _whose(names[foot], share) if owners[foot] else "unknown",
                    float(part.sum() / thickness.sum()),
                    self._colour(int(owners[foot])),
                    (float(start), float(end)) if math.isfinite(start + end) else None,
                    beneath,
                )
            )
        return tuple(reversed(found))

    def bedding(self) -> Bedding:
        terrain = self._terrain
        cells = np.flatnonzero(terrain.loose >= LEAST_DEPTH)
        rows = np.zeros(SIZE * SIZE, np.int32)
        rows[cells] = np.arange(1, len(cells) + 1)
        colours = np.zeros((len(cells) + 1, _SAMPLES, 4), np.uint8)
        colours[1:] = self._columns(self._stacks(cells))
        depth, drowned = np.zeros((2, SIZE * SIZE), np.float32)
        foot, top, surface = self._levels(cells)
        depth[cells], drowned[cells] = top - foot, surface - top
        square = SIZE, SIZE
        return Bedding(
            rows.reshape(square), depth.reshape(square), drowned.reshape(square), colours
        )

    def section(self, cut: Cut, x: int, y: int) -> Chart | None:
        """The body of sediment round a place on a cut, as seen from its open side."""
        along = np.arange(SIZE)
        line = cut.at * SIZE + along if cut.axis else along * SIZE + cut.at
        middle, bare = x if cut.axis else y, self._terrain.loose.ravel()[line] < LEAST_DEPTH
        if bare[middle]:
            return None
        first = max(along[:middle][bare[:middle]].max(initial=0), middle - _REACH)
        last = min(along[middle:][bare[middle:]].min(initial=SIZE - 1), middle + _REACH)
        cells, marker = line[first : last + 1], (middle - first) / (last - first)
        if bool(cut.axis) != (cut.side > 0):
            cells, marker = cells[::-1], 1 - marker
        stacks, across = self._stacks(cells), np.linspace(0, len(cells) - 1, _COLUMNS)
        foot, top, surface = (
            np.interp(across, along[: len(cells)], z) for z in self._levels(cells)
        )
        margin = 0.06 * (surface.max() - foot.min())
        z = np.linspace(surface.max() + margin, foot.min() - margin, _ROWS)[:, None]
        samples = np.clip((top - z) / (top - foot + 1e-9) * _SAMPLES, 0, _SAMPLES - 1).astype(int)
        columns, west = self._columns(stacks), across.astype(int).clip(0, len(cells) - 2)
        eastern = ramp(0.15, 0.85, across - west)[:, None]
        blend = columns[west, samples] * (1 - eastern) + columns[west + 1, samples] * eastern
        image = np.rint(blend).astype(np.uint8)
        image[z < foot], image[z > top] = (*_BEDROCK, 255), (*_WATER, 255)
        image[z > surface] = 0
        column = round(marker * (_COLUMNS - 1))
        image[z[:, 0] > top[column], max(column - 1, 0) : column + 2] = 255
        title = f"section, {len(cells)} cells long, {z[0, 0] - z[-1, 0]:.0f} high"
        return Chart(title, self._key(stacks), image=image)

    def _key(self, stacks: Stacks) -> tuple[Series, ...]:
        amounts = Counter[tuple[str, Colour]]()
        used = stacks.thickness > 0
        owners, index = np.unique(stacks.owner[used], return_inverse=True)
        for owner, amount in zip(
            owners.tolist(), np.bincount(index, stacks.thickness[used]), strict=True
        ):
            amounts[self._label(owner), self._colour(owner)] += amount
        nothing = np.empty(0)
        most = amounts.most_common(_MOST_NAMED)
        return tuple(Series(name, nothing, nothing, colour) for (name, colour), _ in most)

    def _stacks(self, cells: Array) -> Stacks:
        return self._terrain.layers.at(cells, self._terrain.loose.ravel())

    def _levels(self, cells: Array) -> tuple[Array, ...]:
        """The z of the sediment's foot and top, and of any water on it."""
        terrain = self._terrain
        top, loose, water = (
            it.ravel()[cells] for it in (terrain.height, terrain.loose, terrain.water)
        )
        return shown_height(top - loose), shown_height(top), shown_height(top + water)

    def _columns(self, stacks: Stacks) -> Array:
        """RGBA at even steps down each stack, with a dark line at each layer's foot."""
        tops = np.cumsum(stacks.thickness, axis=1)
        tops = np.rint(tops / np.maximum(tops[:, -1:], 1e-30) * _SAMPLES).astype(np.intp)
        tops[:, -1] = _SAMPLES
        counts = np.diff(tops, axis=1, prepend=0)
        shown = counts > 0
        counts, owners = counts[shown], stacks.owner[shown]
        table = np.unique(owners)
        palette = np.array([(*self._colour(it), 255) for it in table.tolist()], np.uint8)
        colours = palette.reshape(-1, 4)[np.searchsorted(table, owners)]
        columns = np.repeat(colours.view(np.uint32).ravel(), counts).view(np.uint8).reshape(-1, 4)
        broken = layers.unconformities(stacks, self._terrain.layers.epochs)[shown]
        shade = np.where(broken, _UNCONFORMITY, _PARTING).astype(np.float32)[:, None]
        columns[np.cumsum(counts) - counts, :3] = colours[:, :3] * shade
        return columns.reshape(-1, _SAMPLES, 4)[:, ::-1]

    def _label(self, owner: int) -> str:
        """A plot that the book has since folded away is among the others."""
        entry = self._entries.get(owner // KINDS)
        return self._naming.label(entry.plot) if entry else "(others)" if owner else "unknown"

    def _colour(self, owner: int) -> Colour:
        if not owner:
            return _UNOWNED
        hue = owner % KINDS
        tones, rank = (KIND_COLOURS[hue], *_TONES[hue]), self._ranks.get((hue, self._label(owner)))
        return tones[-1 if rank is None else min(rank, len(tones) - 1)]

    @cached_property
    def _entries(self) -> dict[int, CanyonPlot]:
        """By owner, without its kind. Of two plots whose hashes meet, the busier has it."""
        entries = sorted(self._book.entries.values(), key=_rain)
        seeds = np.array([entry.account.seed for entry in entries], np.uint64)
        owners = owners_of(seeds, np.zeros(len(seeds), np.int64)) // KINDS
        return dict(zip(owners.tolist(), entries, strict=True))

    @cached_property
    def _ranks(self) -> dict[tuple[int, str], int]:
        ranks, taken = dict[tuple[int, str], int](), Counter[int]()
        for entry in heapq.nlargest(_TONED, self._book.entries.values(), key=_rain):
            key = int(entry.hue), self._naming.label(entry.plot)
            if key not in ranks:
                ranks[key] = taken[entry.hue]
                taken[entry.hue] += 1
        return ranks


class _Clock:
    """Writes a core's times as briefly as still tells them apart."""

    def __init__(self, starts: Array, ends: Array) -> None:
        times = np.concatenate([starts[np.isfinite(starts)], ends]).tolist() or [0.0]
        length, days = max(times) - min(times), {time.localtime(wall)[:3] for wall in times}
        self._day = "" if len(days) == 1 else "%d %b " if length > 6 * 86400 else "%a "
        self._time = "%H:%M:%S" if (ends - starts < 60).any() and length < 7200 else "%H:%M"

    def span(self, start: float, end: float) -> str:
        first, last = time.localtime(start), time.localtime(end)
        day = self._day if end - start > 20 * 3600 else ""
        since = time.strftime(self._day + self._time, first)
        return f"{since}-{time.strftime(day + self._time, last)}"


def _rain(entry: CanyonPlot) -> float:
    """A new canyon's estimate is in no account."""
    return max(entry.account.cpu_ns, entry.recent_ns)


def _whose(label: str, percent: float) -> str:
    """The share is counted from a sample, so it is told only roughly."""
    return label if percent >= 85 else f"mostly {label}" if percent >= 50 else f"partly {label}"


def _lasting(seconds: float) -> str:
    if seconds < 600:
        return f"{seconds:.0f} s" if seconds >= 1 else "under 1 s"
    return f"{seconds / 60:.0f} min" if seconds < 3570 else duration(seconds + 30)
