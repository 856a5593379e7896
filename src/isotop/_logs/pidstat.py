"""pidstat's text, with or without -h. Its columns are read from each header."""

import re
import statistics
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, starmap
from typing import NamedTuple

import numpy as np

from isotop._base.errors import Failure
from isotop._logs.pidstat_clock import HALVES, Clock
from isotop._logs.plot_resolver import Logged, PlotResolver
from isotop._logs.sample import (
    COLUMNS,
    CPU,
    MEMORY,
    PID,
    PLOT,
    READ,
    UNKNOWN,
    WRITTEN,
    Remarks,
    Sample,
)
from isotop._logs.text import LogText
from isotop._logs.words import Run, Words
from isotop._names.tags import NAME_BYTES
from isotop._numeric.arrays import Array
from isotop._record.usage import Machine

SIGN = re.compile(r"^.{0,80}[ \t](?:PID|TGID)[ \t].{0,400}[ \t]Command[ \t]*\r?$", re.M)
_BANNER = re.compile(r"Linux \S+ \(([^)]{0,255})\)(.*)")
#: Unlike %CPU, these are shares of one core even with -I.
_SHARES = ("%usr", "%user", "%system", "%guest")
_AMOUNTS = (*_SHARES, "RSS", "%MEM", "kB_rd/s", "kB_wr/s")
#: With --human, in KiB.
_UNITS = {"%": 1, "B": 1 / 1024, "k": 1, "M": 1 << 10, "G": 1 << 20, "T": 1 << 30}
_SYSTEM_USER = re.compile(
    r"root|daemon|bin|sys|man|lp|mail|nobody|www-data|apache|nginx|http|postgres|mysql|redis|sshd"
    r"|messagebus|dbus|syslog|polkitd|chrony|ntp|postfix|prometheus|avahi|rtkit|_.*|systemd.*"
)
#: How many intervals on each side tell the usual one.
_NEIGHBOURS = 4
#: Over longer, two decimals hide the ticks, and a second either way matters little.
_TELLING_SECONDS = 20
#: With -h, no time tells when the first interval began.
_FIRST_LATE_SECONDS = 4


#: Rows with one time, or any other line and the empty ones after it.
_RUN = re.compile(
    r"([ \t]*+\d\S*+[ \t]).*+(?<! Command)\n(?:\1.*+(?<! Command)\n)*+|.*+\n(?:[ \t]*+\n)*+"
)


class _Header(NamedTuple):
    names: tuple[str, ...]
    #: How many words of a row are its time.
    time_words: int


@dataclass
class _Block:
    """The rows of one time."""

    host: str
    #: Each run of pidstat has its own.
    clock: Clock
    end: float
    #: From the header, if that has a time.
    start: float | None
    #: How many headers before it had no rows.
    quiet: int
    tables: dict[_Header, list[Run]] = field(default_factory=dict)


class _Timed(NamedTuple):
    block: _Block
    #: From this time to its start, nothing was active.
    quiet_since: float
    start: float
    #: What its rates are over. Times are cut to the second, so they tell that less well.
    seconds: float
    #: The longest that it may have been, if pidstat was late.
    at_most: float


def read(text: LogText, resolver: PlotResolver, remarks: Remarks) -> Iterator[Sample]:
    reader = _Reader(text.name, resolver, remarks)
    for _, blocks in groupby(_blocks(text, remarks), lambda block: block.clock):
        for block, quiet_since, start, seconds, at_most in _dated(_timed(blocks)):
            if start >= block.end:
                remarks.say(
                    f"{text.name} has a lone sample, of unknown length or since boot, which is "
                    "left out; give pidstat an interval, and a count above 1"
                )
                continue
            if quiet_since < start:
                empty = np.zeros((0, len(COLUMNS)))
                yield Sample(block.host, quiet_since, start, empty, reader.machine, sparse=True)
            yield reader.sample(block, start, seconds, at_most)
    if not reader.has_cpu and reader.has_rows:
        raise Failure(f"{text.name} has no %usr column; run pidstat with -u, as in -h -H -urd")
    if text.is_cut:
        remarks.say(f"{text.name} ends within a line")


def _blocks(text: LogText, remarks: Remarks) -> Iterator[_Block]:
    host, clock = "", Clock(text.name, "", remarks)
    names: tuple[str, ...] = ()
    block: _Block | None = None
    header_time: tuple[str, str] | None = None
    headers = 0
    for _, run in text.runs(_RUN):
        line = run.text[: run.text.index("\n")]
        words = line.split(None, 64)
        if not words:
            continue
        half = words[1] if words[1:] and words[1] in HALVES else ""
        if banner := _BANNER.match(line):
            host, clock = banner[1], Clock(text.name, banner[2], remarks)
            names = ()
        elif words[-1] == "Command" and ("PID" in words or "TGID" in words):
            timed = words[0][0].isdigit()
            header_time = (words[0], half) if timed else None
            names = tuple(words[2 if half or words[0] == "#" else 1 :])
            headers += 1
        elif words[0][0].isdigit():
            commas = "," in "".join(words[: len(names)])
            try:
                start = clock.wall(*header_time, commas) if header_time else None
                end = clock.wall(words[0], half, commas)
                if not names:
                    raise ValueError("no header")
            except ValueError:
                for number in range(len(run.text.rstrip().split("\n"))):
                    remarks.skip_line(text.name, run.first_line + number)
                continue
            if block is None or (block.clock, block.end) != (clock, end):
                if block:
                    text.note_sample()
                    yield block
                block = _Block(host, clock, end, start, max(headers - 1, 0))
            header_time, headers = None, 0
            block.tables.setdefault(_Header(names, 1 + bool(half)), []).append(run)
    if block:
        yield block


def _timed(blocks: Iterator[_Block]) -> Iterator[_Timed]:
    """The blocks of one run."""
    steps: deque[float] = deque(maxlen=2 * _NEIGHBOURS + 1)
    waiting: deque[tuple[_Block, float | None]] = deque()
    last: float | None = None
    for newest in chain(blocks, [None]):
        if newest:
            waiting.append((newest, last))
            if last is not None and newest.end > last:
                steps.append(newest.end - last)
            last = newest.end
        while len(waiting) > (_NEIGHBOURS if newest else 0):
            block, before = waiting.popleft()
            usual = statistics.median_low(steps) if steps else 0.0
            start = block.end - usual if block.start is None else block.start
            step = -1.0 if before is None else block.end - before
            if before is None or not 0 < step <= usual * (block.quiet + 1.5) + 1:
                before = start
            elif block.start is None and not block.quiet:
                start = before
            seconds = usual if usual and abs(block.end - start - usual) <= 1 else block.end - start
            at_most = block.end - start
            if block.start is None and not block.quiet:
                at_most = step if step > 0 else at_most + _FIRST_LATE_SECONDS
            yield _Timed(block, before if block.quiet else start, start, seconds, at_most)


def _dated(run: Iterator[_Timed]) -> Iterator[_Timed]:
    """A run that would begin before its banner's day had crossed midnight by its first row."""
    shift = None
    for block, quiet_since, start, *lengths in run:
        if shift is None:
            midnight, next_midnight = block.clock.first_day
            shift = next_midnight - midnight if start < midnight - 1 else 0.0
        block.end += shift
        yield _Timed(block, quiet_since + shift, start + shift, *lengths)


class _Reader:
    def __init__(self, name: str, resolver: PlotResolver, remarks: Remarks) -> None:
        self.has_cpu = self.has_rows = False
        self.machine = Machine()
        self._name, self._resolver, self._remarks = name, resolver, remarks
        self._largest_share = 0.5
        remarks.lacks["processes that ended between samples"] = None

    def sample(self, block: _Block, start: float, seconds: float, at_most: float) -> Sample:
        self.has_rows = True
        tables, shares = zip(*starmap(self._rates, block.tables.items()), strict=True)
        if at_most <= _TELLING_SECONDS:
            seconds = _told_by(np.concatenate(shares), seconds, at_most)
            start = block.end - at_most if seconds > at_most - 1 else start
        table = np.vstack(tables)
        for rates in (table[:, CPU], table[:, READ], table[:, WRITTEN]):
            rates[rates > 0] *= seconds
        return Sample(block.host, start, block.end, table, self.machine, sparse=True)

    def _rates(self, header: _Header, runs: list[Run]) -> tuple[Array, Array]:
        """A table of amounts a second, and all its shares of a core."""
        names = header.names
        wanted = ["TGID" if "TGID" in names else "PID", *(n for n in _AMOUNTS if n in names)]
        if len(wanted) == 1 or wanted[0] not in names:
            return np.zeros((0, len(COLUMNS))), np.zeros(0)
        words = Words(runs, padded=True)
        lines, values = self._numbers(words, header, [names.index(name) for name in wanted])
        column = dict(zip(wanted, values, strict=True))
        first = words.first[lines] + header.time_words
        owners = [first + names.index(name) for name in ("UID", "USER") if name in names]
        users = words.texts(owners[0], owners[0]) if owners else ["0"] * len(lines)
        commands = words.texts(first + len(names) - 1, words.last[lines])

        found = np.zeros((len(lines), len(COLUMNS)))
        found[:, PLOT] = self._resolver.numbers(list(zip(users, commands, strict=True)), _logged)
        found[:, PID] = values[0]
        self.has_cpu |= "%system" in column
        shares = values[[name in _SHARES for name in wanted]]
        found[:, CPU] = shares.sum(axis=0) * 1e7
        if "RSS" in column:  # two samples may fall in one second
            _, once = np.unique(values[0], return_index=True)
            found[once, MEMORY] = column["RSS"][once] * 1024
        for place, name in ((READ, "kB_rd/s"), (WRITTEN, "kB_wr/s")):
            rate = column.get(name, UNKNOWN)
            found[:, place] = np.where(rate < 0, UNKNOWN, rate * 1024)
        if "%MEM" in column and (share := column["%MEM"].max(initial=0)) > self._largest_share:
            self._largest_share = share
            total = found[column["%MEM"].argmax(), MEMORY] * 100 / share
            self.machine = Machine(int(min(max(total, 0), 1 << 60)))
        return found, shares.ravel()

    def _numbers(self, words: Words, header: _Header, places: list[int]) -> tuple[Array, Array]:
        """The sound lines of processes, and a column for each place."""
        names, first = header.names, words.first + header.time_words
        is_whole = first + len(names) - 1 <= words.last
        lines = np.flatnonzero(is_whole)
        if "TID" in names:
            threads = first[lines] + names.index("TID")
            lines = lines[words.are(threads, "-") | words.are(threads, "0")]
        chosen = first[lines] + np.array(places)[:, None]
        values = words.numbers(chosen)
        if (odd := np.isnan(values)).any():
            values[odd] = list(map(_with_unit, words.texts(chosen[odd], chosen[odd])))
        is_sound = (np.abs(values) < 1e15).all(axis=0)
        is_whole[lines] = is_sound
        for number in words.line_numbers_but(is_whole):
            self._remarks.skip_line(self._name, number)
        return lines[is_sound], values[:, is_sound]


def _told_by(shares: Array, likely: float, at_most: float) -> float:
    """How long an interval really was. Both guesses are from times that were cut to the second.

    Times a second too far apart may have fallen across a second's edge, or pidstat may have missed
    a beat. The shares tell which: each is whole ticks, over whole hundredths of a second.
    """
    shares = np.unique(shares[shares > 0])[-32:]
    rounding = 0.0501 if (shares == shares.round(1)).all() else 0.00501  # as with --human
    # Twice a length fits whenever it does, so the shorter guess leads, and the slack is less.
    least = min(likely, at_most)
    slack = min(1.1, 0.9 * least)
    lengths = np.arange(max(least - slack, 0.5), at_most + slack, 0.01).round(2)
    if len(lengths) * (2 * rounding * likely) ** len(shares) > 0.05:  # one might fit by chance
        return likely
    ticks = np.outer(shares, lengths)
    fitting = lengths[(np.abs(ticks - ticks.round()) <= rounding * lengths).all(axis=0)]
    return float(fitting[np.abs(fitting - least).argmin()]) if len(fitting) else likely


def _with_unit(text: str) -> float:
    try:
        return float(text[:-1].replace(",", ".")) * _UNITS[text[-1]]
    except (ValueError, KeyError):
        return np.nan


def _logged(key: tuple[str, str]) -> Logged:
    user, command = key
    is_number = user.isdecimal() and len(user) < 12
    uid = int(user) if is_number else 0 if _SYSTEM_USER.fullmatch(user) else 1000
    program, _, arguments = command.partition(" ")
    # Without -l it is a name, which may hold spaces. A kernel thread's may hold a slash.
    is_path = program.startswith(("/", "./", "../", "-")) or "bin/" in program
    if not (is_path or (arguments and (len(command) > NAME_BYTES or not _is_name(command)))):
        return Logged(0, command, uid=uid)
    return Logged(0, program.rpartition("/")[2].strip("-:") or program, command, uid)


def _is_name(command: str) -> bool:
    """As `Web Content` and `tmux: server` are, and `sleep 5` and `python3 x.py` are not."""
    return command[0].isupper() or command.startswith("tmux: ")
