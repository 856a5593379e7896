"""A text log in runs of whole lines."""

import io
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from isotop._base.errors import Failure
from isotop._logs.sample import Remarks
from isotop._logs.words import Lines

_LONGEST_LINE = 1 << 20
#: No machine's sample is so long, so text that goes on like this is no log.
_SAMPLE_CHARACTERS, _SAMPLE_LINES = 64 << 20, 1_000_000
_COLOURS = re.compile(r"\x1b\[[\d;]{0,20}m")
_INDENT = re.compile(r"^[ \t]+", re.M)


class LogText:
    def __init__(self, name: str, head: bytes, stream: BinaryIO) -> None:
        self.name, self.head = name, head.decode("utf-8-sig", "replace")
        self.source = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape")
        #: Whether the last line had no end.
        self.is_cut = False
        self._number, self._characters, self._lines = 1, 0, 0

    def runs(
        self,
        pattern: re.Pattern[str],
        restart: re.Pattern[str],
        remarks: Remarks,
        dedent: bool = False,
    ) -> Iterator[tuple[re.Match[str], Lines]]:
        """All of it, cut by a pattern that takes one or more whole lines.

        `restart` is what a run of the logging program begins with.
        """
        for piece in self.pieces(remarks):
            self._characters += len(piece)
            piece = _COLOURS.sub("", piece) if "\x1b" in piece else piece
            piece = self._without_cut_lines(piece, restart, remarks)
            for found in pattern.finditer(_INDENT.sub("", piece) if dedent else piece):
                run = Lines(self._number, found[0])
                yield found, run
                lines = _count_lines(run.text)
                self._number, self._lines = self._number + lines, self._lines + lines
            if self._characters > _SAMPLE_CHARACTERS or self._lines > _SAMPLE_LINES:
                raise Failure(
                    f"{self.name}: no sample ends in the 64 MiB or million lines before "
                    f"line {self._number:,}; is it a log?"
                )

    def pieces(self, remarks: Remarks) -> Iterator[str]:
        """Of whole lines."""
        while piece := self.source.read(_LONGEST_LINE // 4):
            piece += (rest := self.source.readline(_LONGEST_LINE))
            if not piece.endswith("\n"):
                if len(rest) == _LONGEST_LINE:
                    number = self._number + piece.count("\n")
                    raise Failure(f"{self.name}: line {number:,} is over 1 MiB long; is it a log?")
                self.is_cut, piece = True, piece + "\n"
            yield piece

    def _without_cut_lines(self, piece: str, restart: re.Pattern[str], remarks: Remarks) -> str:
        """A log that is appended to after a crash goes on in the middle of a line."""
        kept, done, number = [], 0, self._number
        for found in restart.finditer(piece):
            line = max(piece.rfind("\n", done, found.start()) + 1, done)
            kept.append(piece[done:line])
            number += kept[-1].count("\n")
            if piece[line : found.start()].strip(" \t\ufeff"):
                remarks.skip_line(self.name, number)
            done = found.start()
        return "".join([*kept, piece[done:]]) if kept else piece

    def note_sample(self) -> None:
        self._characters = self._lines = 0


def prefix_refusal(name: str, prefix: str) -> str:
    return (
        f"{name} has lines that begin with '{prefix[:60]}'; "
        "cut off what ts or a journal has put before each"
    )


def _count_lines(text: str) -> int:
    if len(text) < 4096:
        return text.count("\n")
    codes = np.frombuffer(text.encode("ascii", "replace"), np.uint8)
    return int(np.count_nonzero(codes == ord("\n")))  # three times as quick
