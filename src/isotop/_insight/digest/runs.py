"""Stretches of a sequence, each as its first and last index."""

from collections.abc import Iterable, Sequence


def runs(indices: Iterable[int]) -> list[tuple[int, int]]:
    """Rising indices that follow one another."""
    found: list[tuple[int, int]] = []
    for index in indices:
        if found and index == found[-1][1] + 1:
            found[-1] = found[-1][0], index
        else:
            found.append((index, index))
    return found


def best_stretch(gains: Sequence[float]) -> tuple[int, int]:
    """The stretch with the greatest sum, by Kadane's method."""
    best, most, first, running = (0, 0), gains[0], 0, 0.0
    for index, gain in enumerate(gains):
        if running <= 0:
            first, running = index, 0.0
        running += gain
        if running > most:
            best, most = (first, index), running
    return best
