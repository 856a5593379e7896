"""What the layers tell of time: the Sadler effect, and how much sediment survives."""

import numpy as np

from isotop._geology.canyon.layers import BEGAN, ENDED, LAID, MOST_LAYERS, Stacks
from isotop._numeric.arrays import Array

_FEWEST_PAIRS = 50


def rates(stacks: Stacks, epochs: Array, shortest: float, longest: float) -> tuple[Array, Array]:
    """Spans of model seconds, two to a doubling, and the mean thickness laid in a second of each.

    As in the field, a span runs from the foot of one dated layer to the foot of a higher one.
    """
    lower, upper = np.triu_indices(MOST_LAYERS, 1)
    feet = np.cumsum(stacks.thickness, axis=1, dtype=np.float64) - stacks.thickness
    times = epochs[stacks.first, BEGAN]
    spans = times[:, upper] - times[:, lower]
    used = (upper < stacks.used[:, None]) & (stacks.first[:, lower] > 0)
    used &= (spans >= shortest) & (spans <= longest)
    spans, thickness = spans[used], (feet[:, upper] - feet[:, lower])[used]
    bins = (2 * np.log2(spans / shortest)).astype(np.intp)
    pairs = np.bincount(bins)
    sums = np.bincount(bins, np.log(spans)), np.bincount(bins, thickness / spans)
    log_span, rate = (each[pairs >= _FEWEST_PAIRS] / pairs[pairs >= _FEWEST_PAIRS] for each in sums)
    return np.exp(log_span), rate


def slope(spans: Array, rate: Array) -> float:
    """On log-log axes."""
    return float(np.polyfit(np.log(spans), np.log(rate), 1)[0]) if len(spans) > 1 else np.nan


def survival(stacks: Stacks, epochs: Array) -> tuple[Array, Array]:
    """Each epoch's age in model seconds, and the share of what it laid that is still there.

    A layer that spans several epochs is shared evenly among them.
    """
    first, after = stacks.first.ravel().astype(np.intp), stacks.last.ravel().astype(np.intp) + 1
    each, size = stacks.thickness.ravel() / (after - first), len(epochs) + 1
    left = np.cumsum(np.bincount(first, each, size) - np.bincount(after, each, size))[:-1]
    laid = epochs[:, LAID] > 0
    return epochs[-1, ENDED] - epochs[laid, ENDED], left[laid] / epochs[laid, LAID]
