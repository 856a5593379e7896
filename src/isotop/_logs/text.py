"""A text log in runs of whole lines."""

import io
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from isotop._base.errors import Failure
from isotop._logs.words import Run

_LONGEST_LINE = 1 << 20
#: No machine's sample is so long, so text that goes on like this is no log.
_SAMPLE_CHARACTERS, _SAMPLE_LINES = 64 << 20, 1_000_000
_COLOURS = re.compile(r"\x1b\[[\d;]{0,20}m")


class LogText:
    def __init__(self, name: str, stream: BinaryIO) -> None:
        self.name = name
        #: Whether the last line had no end.
        self.is_cut = False
        self._text = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape")
        self._characters = self._lines = 0

    def runs(self, pattern: re.Pattern[str]) -> Iterator[tuple[re.Match[str], Run]]:
        """All of it, cut by a pattern that takes one or more whole lines."""
        number = 1
        while piece := self._text.read(_LONGEST_LINE // 4):
            piece += (rest := self._text.readline(_LONGEST_LINE))
            if not piece.endswith("\n"):
                if len(rest) == _LONGEST_LINE:
                    number += piece.count("\n")
                    raise Failure(f"{self.name}: line {number:,} is over 1 MiB long; is it a log?")
                self.is_cut, piece = True, piece + "\n"
            for found in pattern.finditer(_COLOURS.sub("", piece) if "\x1b" in piece else piece):
                run = Run(number, found[0])
                yield found, run
                lines = _count_lines(run.text)
                number, self._lines = number + lines, self._lines + lines
            self._characters += len(piece)
            if self._characters > _SAMPLE_CHARACTERS or self._lines > _SAMPLE_LINES:
                raise Failure(
                    f"{self.name}: no sample ends in the 64 MiB or million lines before "
                    f"line {number:,}; is it a log?"
                )

    def note_sample(self) -> None:
        self._characters = self._lines = 0


def _count_lines(text: str) -> int:
    if len(text) < 4096:
        return text.count("\n")
    codes = np.frombuffer(text.encode("ascii", "replace"), np.uint8)
    return int(np.count_nonzero(codes == ord("\n")))  # three times as quick
