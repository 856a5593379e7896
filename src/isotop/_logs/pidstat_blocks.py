"""Sorts pidstat's lines into samples.

pidstat prints every table's header for every sample, also when no process was active, unless it
watches only one. So a header that comes again begins a sample. Without -h, a header has the time at
which its sample began.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from isotop._base.errors import Failure
from isotop._logs.pidstat_clock import TIME, Clock
from isotop._logs.sample import Remarks
from isotop._logs.text import LogText, prefix_refusal
from isotop._logs.words import Lines

BANNER = re.compile(r"[ \t]*Linux \S+ \(([^)\n]{0,255})\)(.*)")
_CORES = re.compile(r"\((\d{1,5}) CPU\)")
_RESTART = re.compile(r"Linux \S{1,99} \([^)\n]{0,255}\)\s.{0,99}\(\d+ CPU\)")
#: Rows with one time, or any other line and the empty ones after it.
_RUN = re.compile(
    r"([ \t]*+\d\S*+[ \t](?:\d\d[^\x00-\x7f] ){0,2}+).*+(?<! Command)\n(?:\1.*+(?<! Command)\n)*+"
    r"|.*+\n(?:[ \t]*+\n)*+"
)
#: In what is left of a damaged row, or in another log's line.
_OF_A_LOG = re.compile(r"^\s*\d|\d[.,]\d+\s+-?\d|\d\d:\d\d:\d\d|\0")
_FIRST_COLUMNS = ("UID", "USER", "PID", "TGID")
#: How long an old pidstat may take to print one sample.
_PRINTING_SECONDS = 3


class Header(NamedTuple):
    names: tuple[str, ...]
    #: How many words of a row are its time.
    time_words: int


@dataclass(eq=False)
class Banner:
    """One run of pidstat."""

    host: str
    cores: int
    clock: Clock
    #: Of all its tables so far.
    columns: set[str] = field(default_factory=set)


@dataclass
class SampleBlock:
    """The rows of one time."""

    banner: Banner
    end: float
    #: Whether a header came after the rows before it.
    is_headed: bool
    #: From the header, if that has a time.
    start: float | None = None
    #: How many samples without rows came before it, and since when, if their headers tell.
    quiet: int = 0
    quiet_since: float | None = None
    #: Before 11.5.5, -h gave each row the time at which it was printed.
    stamps_rows: bool = False
    #: How many such samples end the run after it.
    quiet_after: int = 0
    tables: dict[Header, list[Lines]] = field(default_factory=dict)


def blocks(text: LogText, remarks: Remarks) -> Iterator[SampleBlock]:
    sorter = _Sorter(text, remarks)
    for _, run in text.runs(_RUN, _RESTART, remarks):
        if finished := sorter.take(run):
            text.note_sample()
            yield finished
    if finished := sorter.finish():
        yield finished
    elif sorter.prefix:
        raise Failure(prefix_refusal(text.name, sorter.prefix))
    elif sorter.quiet:
        remarks.leave_out(f"{text.name} lists no process, as none was active")


class _Sorter:
    def __init__(self, text: LogText, remarks: Remarks) -> None:
        self._text, self._remarks = text, remarks
        #: What comes before the time in a header, if anything does.
        self.prefix = ""
        self._block: SampleBlock | None = None
        self._begin_run("", "")

    def _begin_run(self, host: str, rest: str) -> None:
        cores = _CORES.search(rest)
        clock = Clock(self._text.name, rest, self._text.head, self._remarks)
        self._banner = Banner(host, int(cores[1]) if cores else 0, clock)
        #: The last header's columns, and those of all the sample's headers so far.
        self._names, self._tables = tuple[str, ...](), set[tuple[str, ...]]()
        #: The time of the last rows, unless the sample has none yet.
        self._stamp = ""
        #: The word that begins the lines of the summary, as Average: does.
        self._summary = ""
        self.quiet = 0
        self._start: float | None = None
        self._quiet_since: float | None = None
        self._stamps_rows = self._has_arguments = False

    def take(self, run: Lines) -> SampleBlock | None:
        """Returns the block that these lines come after, if they finish it."""
        line = run.text[: run.text.index("\n")]
        words = line.split(None, 64)
        try:
            if banner := BANNER.match(line):
                finished = self.finish()
                self._begin_run(*banner.groups())
                return finished
            if words[-1:] == ["Command"] and ("PID" in words or "TGID" in words):
                self._take_header(line, words)
            elif (stamp := TIME.match(line)) and self._names:
                return self._take_rows(run, stamp)
            elif words and words[0] != self._summary and (self._tables or stamp):
                self._pass_command(line)
        except ValueError:
            for number in range(len(run.text.rstrip().split("\n"))):
                self._remarks.skip_line(self._text.name, run.first_line + number)
        return None

    def finish(self) -> SampleBlock | None:
        block, self._block = self._block, None
        if block and not self._stamp:  # the last header's own sample may be cut short
            block.quiet_after = self.quiet
        return block

    def _pass_command(self, line: str) -> None:
        """With -l, a command line's own line breaks are printed as they are."""
        if self._block and not self._has_arguments:
            header, runs = next(reversed(self._block.tables.items()))
            row = runs[-1].text.rstrip().rpartition("\n")[2]
            self._has_arguments = len(row.split()) > header.time_words + len(header.names)
        if not self._has_arguments or _OF_A_LOG.search(line):
            raise ValueError("not pidstat's")

    def _take_header(self, line: str, words: list[str]) -> None:
        first = min(words.index(name) for name in _FIRST_COLUMNS if name in words)
        stamp, self._names = TIME.match(line), ()
        if words[:first] != (stamp[0].split() if stamp else ["#", "Time"]):
            self._summary = words[0]
            if any(map(str.isdigit, lead := " ".join(words[:first]))):
                self.prefix = self.prefix or lead
                raise ValueError("not pidstat's")
            return
        names = tuple(words[first:])
        if names in self._tables or not self._tables:
            was_quiet = bool(self._tables and not self._stamp)
            self._start = self._banner.clock.wall(stamp, was_quiet) if stamp else None
            self.quiet = self.quiet + 1 if was_quiet else 0
            self._quiet_since = self._quiet_since if was_quiet else self._start
            self._tables, self._stamp = set(), ""
            self._text.note_sample()
        self._names = names
        self._tables.add(names)
        self._banner.columns.update(names)
        is_old = "%wait" not in names and ("%usr" in names or "#   " in line)
        self._stamps_rows = is_old and not stamp

    def _take_rows(self, run: Lines, stamp: re.Match[str]) -> SampleBlock | None:
        header, block, finished = Header(self._names, len(stamp[0].split())), self._block, None
        if stamp[0] != self._stamp:
            is_first, is_wide = not self._stamp, self._start is None
            end = self._banner.clock.wall(stamp, 1 + self.quiet * (is_first and is_wide))
            self._stamp = stamp[0]
            goes_on = block and not is_first and self._goes_on(block, header, run, end)
            if not (goes_on or (block and block.end == end)):  # as two samples may, in one second
                finished, block = block, SampleBlock(self._banner, end, is_first)
                block.stamps_rows = self._stamps_rows and bool(stamp["unix"])
                if is_first:
                    block.start, block.quiet_since = self._start, self._quiet_since
                    block.quiet = self.quiet
                self._block = block
        assert block
        block.tables.setdefault(header, []).append(run)
        return finished

    def _goes_on(self, block: SampleBlock, header: Header, run: Lines, end: float) -> bool:
        """Whether rows with a later time are only the rest of the sample under the same header."""
        if not (block.stamps_rows and block.is_headed and 0 < end - block.end <= _PRINTING_SECONDS):
            return False
        ids = [
            1 + place for place, name in enumerate(header.names) if name in ("PID", "TGID", "TID")
        ]

        def tasks(runs: list[Lines]) -> set[tuple[str, ...]]:
            rows = (line.split() for each in runs for line in each.text.splitlines())
            return {tuple(row[ids[0] : ids[-1] + 1]) for row in rows}

        return not tasks([run]) & tasks(block.tables.get(header, []))
