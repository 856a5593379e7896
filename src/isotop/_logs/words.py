"""Lines of text cut into words, all at once, which is several times as quick as one by one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isotop._numeric.arrays import Array

_LONGEST_NUMBER = 21
_POWERS = 10.0 ** np.arange(_LONGEST_NUMBER)


class Lines(NamedTuple):
    """Lines that follow one another, each with its newline."""

    first_line: int
    text: str


class Words:
    """Words are known by their indexes, counted through all the lines.

    In a `padded` table any blanks part two words. Otherwise each does, and a word may be empty.
    """

    def __init__(self, runs: Sequence[Lines], padded: bool) -> None:
        self._runs = runs
        self._text = "".join([run.text for run in runs])
        self._codes = codes = np.frombuffer(self._text.encode("ascii", "replace"), np.uint8)
        is_newline = codes == ord("\n")
        is_blank = is_newline | (codes == ord(" ")) | (codes == ord("\t"))
        if padded:
            edges = np.flatnonzero(is_blank != np.append(True, is_blank[:-1]))
            self._starts, self._ends = edges[::2], edges[1::2]
        else:
            self._ends = np.flatnonzero(is_blank)
            self._starts = np.append(0, self._ends + 1)[:-1]
        #: Of each line: its last word, and its first.
        self.last = np.searchsorted(self._ends, np.flatnonzero(is_newline), "right") - 1
        self.first = np.append(0, self.last + 1)[:-1]

    def line_numbers_but(self, lines: Array) -> list[int]:
        """The file's numbers for the lines that have words, but for these indexes or this mask."""
        is_other = self.first <= self.last
        is_other[lines] = False
        if not is_other.any():
            return []
        numbers = [first + np.arange(text.count("\n")) for first, text in self._runs]
        return list(np.concatenate(numbers)[is_other].tolist())

    def count_within(self, characters: Array) -> Array:
        return np.searchsorted(self._ends, characters)

    def texts(self, first: Array, last: Array) -> list[str]:
        """From each first word to its last."""
        text, starts, ends = self._text, self._starts[first].tolist(), self._ends[last].tolist()
        return [text[start:end] for start, end in zip(starts, ends, strict=True)]

    def lengths(self, first: Array, last: Array) -> Array:
        return self._ends[last] - self._starts[first]

    def are(self, words: Array, letter: str) -> Array:
        return (self._codes[self._starts[words]] == ord(letter)) & (self.lengths(words, words) == 1)

    def numbers(self, words: Array) -> Array:
        """Decimals, with a point or a comma. Anything else is NaN."""
        starts, ends = self._starts[words].ravel(), self._ends[words].ravel()
        is_negative = self._codes[starts] == ord("-")
        lengths = ends - starts - is_negative
        width = min(lengths.max(initial=0), _LONGEST_NUMBER)
        # A row for each character, from the last one back.
        places = np.arange(width)[:, None]
        codes, inside = self._codes.take(ends - 1 - places, mode="clip"), places < lengths
        digits = codes - np.uint8(ord("0"))
        is_digit = inside & (digits < 10)
        is_point = inside & ((codes == ord(".")) | (codes == ord(",")))
        counted, points = is_digit.sum(0, np.uint8), is_point.sum(0, np.uint8)
        values = np.einsum("i,ij", _POWERS[:width], digits * is_digit)
        if points.any():  # it stands in the values as a digit 0
            scales = np.einsum("i,ij", _POWERS[:width], is_point) + (points == 0)
            wholes = np.floor(values / scales) * scales * points
            values = (values - wholes + wholes / 10) / scales
        is_sound = (counted > 0) & (points <= 1) & (counted + points == lengths)
        values[is_negative] *= -1
        return np.where(is_sound, values, np.nan).reshape(words.shape)
