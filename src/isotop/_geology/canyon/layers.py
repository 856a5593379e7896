"""Each cell's loose sediment as a bounded stack of layers, oldest lowest.

Time is cut into epochs, one to a step of the rivers. When one ends, what a cell has gained becomes
a layer, and what it has lost comes off the top. The layers follow the land and never change it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from isotop._base.units import SIZE
from isotop._geology.canyon.grid import KINDS
from isotop._geology.canyon.provenance import Deposits, leader, no_deposits
from isotop._numeric import simd
from isotop._numeric.arrays import Array
from isotop._numeric.jit import kernel

MOST_LAYERS = 16
#: With more, the older half become one. At ten minutes each, those are over a week old.
MOST_EPOCHS = 2048
#: A surface that lay bare for this many model seconds is an unconformity.
HIATUS_SECONDS = 3600.0
#: In a layer's marks, above the percentage of it that is its owner's: its top was eroded.
CUT = 128
_SHARE = CUT - 1
#: Columns of the epochs: Unix times, which are NaN for an estimate; the stacks' own clock, which
#: counts model time and gaps and never goes back; and the volume laid.
START, END, BEGAN, ENDED, LAID = range(5)
_GAP_SECONDS = 120.0
_UNDATED = (math.nan, math.nan, 0.0, 0.0, 0.0)
#: Neighbours that are together thinner than this, a twentieth of what shows, are one layer.
_THIN = 2e-4
#: Less than this share of a layer is too little to date it, or to count as a cut.
_SLIGHT = 0.05
#: How much less alike another owner or an unconformity makes two layers.
_UNLIKE = 20.0


class Stacks(NamedTuple):
    """A row to a cell, and in all but `used` a column to a layer."""

    #: How many layers it has.
    used: Array
    #: 0 above the top layer.
    thickness: Array
    #: Who laid most of it: see provenance.py.
    owner: Array
    #: Its first and last epochs. Epoch 0 is undated.
    first: Array
    last: Array
    marks: Array


def empty_stacks(cells: int) -> Stacks:
    types = (np.float32, np.uint32, np.uint16, np.uint16, np.uint8)
    return Stacks(np.zeros(cells, np.uint8), *(np.zeros((cells, MOST_LAYERS), t) for t in types))


class Layers:
    def __init__(self, cells: int = SIZE * SIZE) -> None:
        self.stacks, self._cells = empty_stacks(cells), np.arange(cells, dtype=np.int32)
        #: The last is the open one.
        self.epochs = np.array([_UNDATED, _UNDATED])
        self.deposits = no_deposits()
        #: An owner for each cell's spring of each kind.
        self.sources = np.zeros(cells * KINDS, np.uint32)
        #: What relaxation has left of every layer since the open epoch began.
        self.kept = 1.0

    def date(self, start: float, end: float, loose: Array) -> None:
        """The rain that falls next is that of these Unix times. A gap before it ends the epoch."""
        latest = self.epochs[-1, END]
        if abs(start - latest) > _GAP_SECONDS:
            self.add(loose, pause=max(start - latest, 0.0))
        epoch = self.epochs[-1]
        if not epoch[START] <= start:
            epoch[START] = start
        if not epoch[END] >= end:
            epoch[END] = end

    def age(self, seconds: float, kept: float) -> None:
        self.epochs[-1, ENDED] += seconds
        self.kept *= kept

    def thin(self, cells: Array, e_folds: float) -> None:
        """For cells that relax faster than the rest."""
        self.stacks.thickness[cells] *= math.exp(-e_folds)

    def add(self, loose: Array, pause: float | None = None) -> None:
        """End the epoch, with the flat `loose` as each stack's new depth.

        The next follows on, or begins after a `pause` of that many seconds at a time yet unknown.
        """
        epochs, cells = self.epochs, self._cells
        epochs[-1, LAID] = _level(self.stacks, cells, loose, self.kept, self.deposits, epochs)
        self.kept = 1.0
        self.deposits.amounts.fill(0)
        wall, clock = epochs[-1, END] if pause is None else math.nan, epochs[-1, ENDED]
        clock += pause or 0.0
        self.epochs = np.vstack([epochs, (wall, wall, clock, clock, 0.0)])
        if len(self.epochs) > MOST_EPOCHS:
            self._join_oldest(MOST_EPOCHS // 2)

    def at(self, cells: Array, loose: Array) -> Stacks:
        """A copy of some cells' stacks, with the open epoch in them."""
        stacks = Stacks(*(field.take(cells, axis=0) for field in self.stacks))
        _level(stacks, cells.astype(np.int32), loose, self.kept, self.deposits, self.epochs)
        return stacks

    def _join_oldest(self, count: int) -> None:
        old = self.epochs[1 : count + 1]
        walls = np.fmin.reduce(old[:, START]), np.fmax.reduce(old[:, END])
        joined = (*walls, old[0, BEGAN], old[-1, ENDED], old[:, LAID].sum())
        self.epochs = np.vstack([_UNDATED, joined, self.epochs[count + 1 :]])
        rows = np.flatnonzero(self.stacks.used)
        for field in (self.stacks.first, self.stacks.last):
            epoch = field[rows]
            field[rows] = np.where(epoch > count, epoch - (count - 1), np.minimum(epoch, 1))


def undated(loose: Array) -> Layers:
    """For land that was saved without layers."""
    layers, rows = Layers(), np.flatnonzero(loose)
    layers.stacks.used[rows], layers.stacks.thickness[rows, 0] = 1, loose[rows]
    return layers


def unconformities(stacks: Stacks, epochs: Array) -> Array:
    """Whether each layer lies on a surface that was cut, or left bare."""
    found = np.zeros(stacks.thickness.shape, bool)
    missing = epochs[stacks.first[:, 1:], BEGAN] - epochs[stacks.last[:, :-1], ENDED]
    found[:, 1:] = (missing >= HIATUS_SECONDS) | (stacks.marks[:, :-1] >= CUT)
    return found & (stacks.thickness > 0)


@kernel
def _level(
    stacks: Stacks, cells: Array, loose: Array, kept: float, deposits: Deposits, epochs: Array
) -> float:
    """Thin each stack to `kept`, then bring it to its cell's `loose`. Returns the volume laid."""
    count, (owners, amounts), epoch, laid = stacks.used, deposits, len(epochs) - 1, 0.0
    thickness, owner, marks = stacks.thickness, stacks.owner, stacks.marks
    first, last = stacks.first, stacks.last

    # numba inlines these, whereas a helper would count references to every array at each call.
    def paused(row: Any, lower: Any, upper_first: int) -> Any:
        missing = epochs[np.uintp(upper_first), BEGAN] - epochs[last[row, lower], ENDED]
        return missing >= HIATUS_SECONDS

    def join(row: Any, lower: Any, above: float, who: int, start: int, end: int, mark: int) -> None:
        below = thickness[row, lower]
        own_below, own_above = below * (marks[row, lower] & _SHARE), above * (mark & _SHARE)
        own = own_below + own_above if owner[row, lower] == who else max(own_below, own_above)
        owner[row, lower] = who if own_above > own_below else owner[row, lower]
        # A film from long before or after must not stretch a layer's dates.
        apart = start > last[row, lower] + 1
        first[row, lower] = start if apart and below < _SLIGHT * above else first[row, lower]
        last[row, lower] = last[row, lower] if apart and above < _SLIGHT * below else end
        marks[row, lower] = int(own / (below + above + 1e-38) + 0.5) | (mark & CUT)
        thickness[row, lower] = below + above

    for index in range(len(cells)):
        row, depth, top = np.uintp(index), loose[np.uintp(cells[index])], count[index] - 1
        if top < 0 and depth <= 0.0:
            continue
        thinned = simd.load(thickness, index * MOST_LAYERS, MOST_LAYERS) * kept
        simd.store(thickness, index * MOST_LAYERS, thinned)
        lower_half, upper_half = simd.halves(thinned)
        gain = depth - simd.total(lower_half + upper_half)
        if abs(gain) <= 1e-5 * depth:  # rounding
            continue
        if gain < 0.0:
            # Counted from the foot, so that a thin remnant is not lost to rounding.
            top, above = -1, depth
            for layer in range(np.intp(count[index])):
                if above > 0.0:
                    top, above = layer, above - thickness[row, layer]
                else:
                    thickness[row, layer] = 0.0
            if top >= 0:
                left = min(1.0 + above / thickness[row, top], 1.0)
                if left < 1.0 - _SLIGHT or top + 1 < count[row]:
                    marks[row, top] |= CUT
                # What is left is the earlier part.
                span = np.intp(last[row, top]) - np.intp(first[row, top]) + 1
                last[row, top] = first[row, top] + max(math.ceil(span * left), 1) - 1
                thickness[row, top] *= left
            count[row] = top + 1
            continue

        laid += gain
        who, share = leader(owners, amounts, cells[index])
        percent = int(100 * share + 0.5)
        if top >= 0:
            # Deposits make one layer until it is worth a place in the stack.
            enough = depth / MOST_LAYERS * (2.0 if who == owner[row, top] else 1.0)
            enough = _THIN if marks[row, top] >= CUT else max(enough, _THIN)
            if (
                thickness[row, top] + gain < enough
                and last[row, top]
                and not paused(row, top, epoch)
            ):
                join(row, top, gain, who, epoch, epoch, percent)
                continue
        if top == MOST_LAYERS - 1:
            # The two neighbours whose merging loses least become one.
            best, least = 0, math.inf
            for layer in range(MOST_LAYERS - 1):
                lower, upper = np.uintp(layer), np.uintp(layer + 1)
                parted = paused(row, lower, first[row, upper]) | (marks[row, lower] >= CUT)
                unlike = (owner[row, lower] != owner[row, upper]) + parted
                loss = min(thickness[row, lower], thickness[row, upper]) * (1 + _UNLIKE * unlike)
                best, least = layer if loss < least else best, loss if loss < least else least
            at = best + 1
            join(
                row,
                best,
                thickness[row, at],
                owner[row, at],
                first[row, at],
                last[row, at],
                marks[row, at],
            )
            for layer in range(at, top):
                lower, upper = np.uintp(layer), np.uintp(layer + 1)
                thickness[row, lower], owner[row, lower] = thickness[row, upper], owner[row, upper]
                first[row, lower], last[row, lower] = first[row, upper], last[row, upper]
                marks[row, lower] = marks[row, upper]
            top -= 1
        top += 1
        thickness[row, top], owner[row, top], marks[row, top] = gain, who, percent
        first[row, top] = last[row, top] = epoch
        count[row] = top + 1
    return laid
