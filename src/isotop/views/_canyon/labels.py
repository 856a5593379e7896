"""Names for the landmarks, and search."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from isotop._base.text import cpu_time, printable, size
from isotop._base.units import SIZE
from isotop._geology.canyon.fitted import FittedTerrain
from isotop._geology.canyon.terrain import Terrain
from isotop._names.naming import Naming
from isotop._numeric.arrays import Array
from isotop._scene import KIND_COLOURS, Place
from isotop.model import Plot
from isotop.views._canyon.landscape import aspect_of
from isotop.views._canyon.look.paint import FAN_DEPTH
from isotop.views._canyon.look.rock import shown_height
from isotop.views._canyon.look.water import RIVER_CORES
from isotop.views._canyon.mesas import GIB, PLAIN_LIFT, Mesas
from isotop.views._canyon.plots import CanyonPlot, PlotBook
from isotop.views._canyon.watershed import Watershed, around, downstream, mean_cores, widened

#: How far below the uncut land a gorge is plain to see.
GORGE_DEPTH = 0.05
_GORGE_REACH, _FITTED_GORGE_REACH = 60, 110
_FAN_REACH = 12
_EDGE_CELLS = 24
#: The first droplets leave specks of sediment, which are no fan yet.
_LEAST_FAN_CELLS = 60
#: Two labels closer than this would name the same landform.
_APART = 22
#: A label stays where it is while its place is this nearly the best.
_GOOD_ENOUGH = 0.75
_TRIES = 6
_MESAS, _MESAS_TRIED = 3, 12
#: A mesa is named once it is drawn this many cells above the bare land, this near its plot.
_PLAIN_RISE, _CROWN_CELLS = 2.2, 6
_MOST_SHOWN, _MOST_OF_A_PLOT = 6, 2
_LABEL = re.compile(r"(.*?) (mesa|butte|gorge|fan|rain|storm)(?: (?:was )?[<\d].*)?")
#: A mesa is named once it has this share of its full height.
_RISEN = 0.1
_GORGES, _FITTED_GORGES, _SPARES = 2, 3, 2
#: With less of the rainiest plot's rain, one cuts nothing, and only trickles into others' gorges.
_LEAST_RAIN = 0.01
#: A cut that its walls hide from the home camera counts this much.
_HIDDEN_WORTH = 0.45
_SIGHT_CELLS = np.arange(2, 70, 2)[:, None]
_SIGHT_SLOPE = math.tan(math.radians(30))
_RAINING_MS = 60_000
_MOST_FOUND = 50


class _Spots(NamedTuple):
    """Cells that a label could stand on, and how well each would do."""

    x: Array
    y: Array
    scores: Array

    def clear_of(self, x: float, y: float, cells: float) -> "_Spots":
        clear = (self.x - x) ** 2 + (self.y - y) ** 2 >= cells**2
        return _Spots(self.x[clear], self.y[clear], self.scores[clear])


def raised(terrain: Terrain, book: PlotBook, mesas: Mesas, naming: Naming) -> list[Place]:
    """The three largest mesas that stand, even if their memory has been given back."""
    now_ms = terrain.books.model_ms

    def held(entry: CanyonPlot) -> float:
        return max(entry.memory_bytes, entry.former_memory(now_ms))

    lifted = (
        entry
        for entry in book.entries.values()
        if held(entry) and terrain.lift[entry.account.cell[::-1]] >= PLAIN_LIFT
    )
    largest = heapq.nlargest(_MESAS_TRIED, lifted, key=held)
    named = (mesa_label(entry, terrain, mesas, naming) for entry in largest)
    return list(islice(filter(None, named), _MESAS))


def carved(
    terrain: Terrain, book: PlotBook, earlier: Sequence[Place], naming: Naming
) -> list[Place]:
    """The two rainiest plots' gorges and fans. One that has none gives its turn to the next.

    On fitted land they are the gorges of three, with their CPU time.
    """
    most = _FITTED_GORGES if book.fit else _GORGES
    found: list[Place] = []
    now_ms, watershed = terrain.books.model_ms, Watershed(terrain, book)
    rainiest = book.rainiest(most + _SPARES, now_ms)
    for rank, entry in enumerate(rainiest):
        if sum(place.sunken for place in found) == most:
            break
        name, amount = naming.label(entry.plot), cores(mean_cores(entry, terrain, book))
        if book.fit:
            amount = cpu_time(entry.account.cpu_ns)
        marks = []
        if entry.recent_rain(now_ms) >= _LEAST_RAIN * rainiest[0].recent_rain(now_ms):
            marks = _water_marks(entry, name, amount, terrain, watershed, found, earlier)
        if book.hues.by_label:  # the key tells whose the fans are
            marks = [place for place in marks if place.sunken]
        if rank < _GORGES and not marks and now_ms - entry.rained_ms < _RAINING_MS:
            marks = [_place(entry, f"{name} rain" + f" {amount}" * bool(book.fit))]
        found += marks if rank < _GORGES else [place for place in marks if place.sunken]
    return found


def with_storms(
    landmarks: Sequence[Place], stormy: Mapping[Plot, float], book: PlotBook, naming: Naming
) -> tuple[Place, ...]:
    """The plots that are busy right now come first. One spot has one label."""
    storms, others = [], list(landmarks)
    for entry, load in ((book.entries[it], stormy[it]) for it in stormy if it in book.entries):
        name = naming.label(entry.plot)
        here = [it for it in others if it[1:3] == entry.account.cell and _subject(it)[0] == name]
        others = [place for place in others if place not in here or place.sunken]
        mesa = next((it.text for it in here if it.raised), "")
        storm = _place(entry, f"{mesa + ',' if mesa else name} storm {cores(load)}")
        storms.append(storm._replace(raised=bool(mesa)))
    return _fewest([*storms, *others])


def _fewest(places: Sequence[Place]) -> tuple[Place, ...]:
    """Each sort's first label is kept before any second one, and fans and rain are kept last."""
    of_sort, of_plot = Counter[str](), Counter[str]()
    ranked: list[tuple[bool, int, int, Place]] = []
    for place in places:
        name, sort = _subject(place)
        of_plot[name] += 1
        if of_plot[name] <= _MOST_OF_A_PLOT:
            of_sort[sort] += 1
            ranked.append((sort in ("fan", "rain"), of_sort[sort], len(ranked), place))
    kept = sorted(ranked)[:_MOST_SHOWN]
    return tuple(place for *_, place in sorted(kept, key=lambda each: each[2]))


def _subject(place: Place) -> tuple[str, str]:
    """Whose a label is, and the first landform or weather that it names."""
    found = _LABEL.fullmatch(place.text)
    return (found[1], found[2].replace("butte", "mesa")) if found else (place.text, "")


def cores(load: float) -> str:
    decimals = 0 if load >= 9.95 else 1 if load >= 0.995 else 2 if load >= 0.0095 else 3
    return f"{load:,.{decimals}f} cores" if load >= 0.0005 else "<0.001 cores"


def mesa_label(entry: CanyonPlot, terrain: Terrain, mesas: Mesas, naming: Naming) -> Place | None:
    """If the plot's own mesa can be seen: on its centre, or else on what a gorge has left of it."""
    x, y = entry.account.cell
    near = around(x, y, _CROWN_CELLS)
    rise = shown_height(terrain.height[near]) - shown_height(terrain.base[near])
    top, left = near[0].start, near[1].start
    if rise[y - top, x - left] < max(_PLAIN_RISE, rise.max() / 2):
        row, column = np.unravel_index(rise.argmax(), rise.shape)
        x, y = left + int(column), top + int(row)
    lift = float(terrain.lift[y, x])
    if rise[y - top, x - left] < _PLAIN_RISE or lift < PLAIN_LIFT:
        return None
    if former := mesas.former_owner(x, y, lift, terrain.books.model_ms):
        owner, held, was = former, former.former_bytes, "was "
    elif live := lift >= _RISEN * mesas.target()[y, x] and mesas.owner(x, y):
        owner, held, was = live, live.memory_bytes, ""
    else:
        return None
    form = "mesa" if held >= 2 * GIB else "butte"
    text = f"{naming.label(entry.plot)} {form} {was}{size(held)}"
    return _place(entry, text, (x, y))._replace(raised=True) if owner is entry else None


def cut(terrain: Terrain, where: tuple[int, int] | tuple[Array, Array]) -> Array:
    """How far rain has lowered the land at (rows, columns)."""
    return np.asarray(terrain.base[where] + terrain.lift[where] - terrain.height[where])


def find(
    query: str,
    book: PlotBook,
    landmarks: Sequence[Place],
    now_ms: int,
    naming: Naming,
    first: Plot | None = None,
) -> list[Place]:
    """The `first` plot, those found by label, name, cgroup or kind, and then landmarks."""
    words = query.casefold().split()
    if not words:
        return []
    phrase, ranked = " ".join(words), []
    for entry in book.entries.values():
        label = naming.label(entry.plot).casefold()
        cgroup, name = (
            printable(part).casefold() if part else "" for part in naming.shown(entry.plot)
        )
        everything = f"{label} {name} {cgroup} {entry.kind}"
        if entry.plot == first:
            ranked.append((4, 0.0, entry))
        elif all(word in everything for word in words):
            closeness = max(
                (text == phrase) + text.startswith(phrase) + (phrase in text)
                for text in (label, name)
            )
            # A GiB of memory makes about as much of a landmark as ten minutes of CPU time.
            presence = entry.memory_bytes / GIB + entry.recent_rain(now_ms) / 600e9
            ranked.append((closeness, presence, entry))
    best = heapq.nlargest(_MOST_FOUND, ranked, key=lambda match: match[:2])
    plots = [_place(entry, _found_name(entry, naming)) for _, _, entry in best]
    taken = {(place.x, place.y) for place in plots}
    return plots + [
        place
        for place in landmarks
        if (place.x, place.y) not in taken and all(word in place.text.casefold() for word in words)
    ]


def _found_name(entry: CanyonPlot, naming: Naming) -> str:
    state = size(entry.memory_bytes) if entry.members else "(gone)"
    return f"{naming.label(entry.plot)} {state}"


def _place(entry: CanyonPlot, text: str, cell: tuple[int, int] | None = None) -> Place:
    x, y = cell or entry.account.cell
    return Place(text, float(x), float(y), KIND_COLOURS[entry.hue])


def _water_marks(
    entry: CanyonPlot,
    name: str,
    amount: str,
    terrain: Terrain,
    watershed: Watershed,
    taken: Sequence[Place],
    earlier: Sequence[Place],
) -> list[Place]:
    """Both are sought along the plot's streams, and only where its rain is the largest share."""
    plot_x, plot_y = entry.account.cell
    y, x = np.divmod(downstream(terrain, entry.account.cell), SIZE)
    reach = _FITTED_GORGE_REACH if isinstance(terrain, FittedTerrain) else _GORGE_REACH
    near = np.hypot(x - plot_x, y - plot_y) <= reach
    if isinstance(terrain, FittedTerrain) and not (cut(terrain, (y, x)) >= GORGE_DEPTH)[near].any():
        near[:] = True  # its river crosses the plateau, and has cut only at the rim
    marks: list[Place] = []
    for form, ending, spots, shares_at in (
        ("gorge", f" {amount}", _gorge_spots(terrain, x[near], y[near]), watershed.through),
        ("fan", "", _fan_spots(terrain, entry.hue, x[::8], y[::8]), watershed.of_fan),
    ):
        text = f"{name} {form}"
        before = next((place for place in earlier if place.text.startswith(text)), None)
        for cell in islice(_best_cells(spots, [*taken, *marks], before), _TRIES):
            if any(main is entry for main, _ in shares_at(*cell)[:1]):
                marks.append(_place(entry, text + ending, cell)._replace(sunken=form == "gorge"))
                break
    return marks


def _gorge_spots(terrain: Terrain, x: Array, y: Array) -> _Spots:
    depths = cut(terrain, (y, x))
    x, y, depths = (each[depths >= GORGE_DEPTH] for each in (x, y, depths))
    if isinstance(terrain, FittedTerrain):
        # The deepest cut is often a waterfall's foot, on a mesa or at the block's edge.
        inside = np.minimum(np.minimum(x, y), SIZE - 1 - np.maximum(x, y)) / _EDGE_CELLS
        below_rim = np.clip(terrain.base[y, x] - terrain.height[y, x], GORGE_DEPTH, None)
        depths = below_rim * terrain.discharge[y, x] ** 0.25 * np.minimum(inside + 0.1, 1)
        return _Spots(x, y, depths * np.where(_in_sight(terrain, x, y), 1, _HIDDEN_WORTH))
    hidden = np.maximum(depths * _HIDDEN_WORTH, GORGE_DEPTH)
    return _Spots(x, y, np.where(_in_sight(terrain, x, y), depths, hidden))


def _fan_spots(terrain: Terrain, hue: int, stream_x: Array, stream_y: Array) -> _Spots:
    banks = np.zeros((SIZE, SIZE), bool)
    for row, column in zip(stream_y.tolist(), stream_x.tolist(), strict=True):
        banks[around(column, row, _FAN_REACH)] = True
    banks &= ~widened(widened((terrain.discharge >= RIVER_CORES) | (terrain.water > 0)))
    y, x = np.divmod(np.flatnonzero(banks & (terrain.loose >= FAN_DEPTH)), SIZE)
    share = terrain.mix[y, x, hue]
    depths = terrain.loose[y, x] * share
    plain = (cut(terrain, (y, x)) < 0) & (share > 0.5) & (depths >= FAN_DEPTH)
    plain &= plain.sum() >= _LEAST_FAN_CELLS
    return _Spots(x[plain], y[plain], depths[plain])


def _in_sight(terrain: Terrain, x: Array, y: Array) -> Array:
    """Which of some cells can be seen from the home camera."""
    yaw = math.radians(aspect_of(terrain).yaw)
    columns, rows = (
        np.rint(start + _SIGHT_CELLS * step).astype(np.intp).clip(0, SIZE - 1)
        for start, step in ((x, math.sin(yaw)), (y, math.cos(yaw)))
    )
    ray = shown_height(terrain.height[y, x]) + _SIGHT_CELLS * _SIGHT_SLOPE
    return np.all(shown_height(terrain.height[rows, columns]) <= ray, axis=0)


def _best_cells(
    spots: _Spots, taken: Sequence[Place], before: Place | None
) -> Iterator[tuple[int, int]]:
    """Best first, each well away from the others."""
    for place in taken:
        spots = spots.clear_of(place.x, place.y, _APART)
    while spots.x.size:
        x, y, scores = spots
        best = scores.argmax()
        if before:
            moves = np.hypot(x - before.x, y - before.y)
            best = np.where(scores >= _GOOD_ENOUGH * scores[best], moves, math.inf).argmin()
        yield int(x[best]), int(y[best])
        spots = spots.clear_of(x[best], y[best], _APART * 0.7)
