"""pidstat's text, with or without -h. Its columns are read from each header."""

import re
import statistics
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from isotop._base.errors import Failure
from isotop._logs.census import Census, Logged
from isotop._logs.pidstat_clock import HALVES, Clock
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
from isotop._logs.text import Text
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


class _Table(NamedTuple):
    names: tuple[str, ...]
    #: The number of each line, and its fields after the time.
    lines: list[int]
    rows: list[list[str]]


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
    tables: dict[tuple[str, ...], _Table] = field(default_factory=dict)


class _Timed(NamedTuple):
    block: _Block
    #: From this time to its start, nothing was active.
    quiet_since: float
    start: float
    #: What its rates are over. Times are cut to the second, so they tell that less well.
    seconds: float


def read(text: Text, census: Census, remarks: Remarks) -> Iterator[Sample]:
    reader = _Reader(text.name, census, remarks)
    for _, blocks in groupby(_blocks(text, remarks), lambda block: block.clock):
        for block, quiet_since, start, seconds in _dated(_timed(blocks)):
            if start >= block.end:
                remarks.say(
                    f"{text.name} has a lone sample, of unknown length or since boot, which is "
                    "left out; give pidstat an interval, and a count above 1"
                )
                continue
            if quiet_since < start:
                empty = np.zeros((0, len(COLUMNS)))
                yield Sample(block.host, quiet_since, start, empty, reader.machine, sparse=True)
            yield reader.sample(block, start, seconds)
    if not reader.has_cpu and reader.has_rows:
        raise Failure(f"{text.name} has no %usr column; run pidstat with -u, as in -h -H -urd")
    if text.is_cut:
        remarks.say(f"{text.name} ends within a line")


def _blocks(text: Text, remarks: Remarks) -> Iterator[_Block]:
    host, clock = "", Clock(text.name, "", remarks)
    names: tuple[str, ...] = ()
    block: _Block | None = None
    table: _Table | None = None
    header_time: tuple[str, str] | None = None
    stamp, skipped, headers = "\n", 0, 0
    for first, piece in text.pieces():
        for number, line in enumerate(piece[:-1].split("\n"), first):
            if table and line.startswith(stamp) and not line.endswith(" Command"):
                table.lines.append(number)
                table.rows.append(line[skipped:].split(None, len(names) - 1))
                continue
            words = line.split(None, 64)
            if not words:
                continue
            half = words[1] if words[1:] and words[1] in HALVES else ""
            if banner := _BANNER.match(line):
                host, clock = banner[1], Clock(text.name, banner[2], remarks)
                names, table = (), None
            elif words[-1] == "Command" and ("PID" in words or "TGID" in words):
                timed = words[0][0].isdigit()
                header_time = (words[0], half) if timed else None
                names = tuple(words[2 if half or words[0] == "#" else 1 :])
                table, headers = None, headers + 1
            elif words[0][0].isdigit():
                commas = "," in "".join(words[: len(names)])
                try:
                    start = clock.wall(*header_time, commas) if header_time else None
                    end = clock.wall(words[0], half, commas)
                except ValueError:
                    remarks.skip_line(text.name, number)
                    continue
                if not names:
                    remarks.skip_line(text.name, number)
                    continue
                if block is None or (block.clock, block.end) != (clock, end):
                    if block:
                        text.note_sample()
                        yield block
                    block = _Block(host, clock, end, start, max(headers - 1, 0))
                skipped = line.index(half or words[0]) + len(half or words[0])
                stamp, header_time, headers = line[: skipped + 1], None, 0
                table = block.tables.setdefault(names, _Table(names, [], []))
                table.lines.append(number)
                table.rows.append(line[skipped:].split(None, len(names) - 1))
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
            yield _Timed(block, before if block.quiet else start, start, seconds)


def _dated(run: Iterator[_Timed]) -> Iterator[_Timed]:
    """A run that would begin before its banner's day had crossed midnight by its first row."""
    shift = None
    for block, quiet_since, start, seconds in run:
        if shift is None:
            midnight, next_midnight = block.clock.first_day
            shift = next_midnight - midnight if start < midnight - 1 else 0.0
        block.end += shift
        yield _Timed(block, quiet_since + shift, start + shift, seconds)


class _Reader:
    def __init__(self, name: str, census: Census, remarks: Remarks) -> None:
        self.has_cpu = self.has_rows = False
        self.machine = Machine()
        self._name, self._census, self._remarks = name, census, remarks
        self._largest_share = 0.5
        remarks.lacks["processes that ended between samples"] = None

    def sample(self, block: _Block, start: float, seconds: float) -> Sample:
        self.has_rows = True
        tables = [self._amounts(table, seconds) for table in block.tables.values()]
        return Sample(block.host, start, block.end, np.vstack(tables), self.machine, sparse=True)

    def _amounts(self, table: _Table, seconds: float) -> Array:
        names = table.names
        wanted = ["TGID" if "TGID" in names else "PID", *(n for n in _AMOUNTS if n in names)]
        if len(wanted) == 1 or wanted[0] not in names:
            return np.zeros((0, len(COLUMNS)))
        rows, values = self._numbers(table, [names.index(name) for name in wanted])
        column = dict(zip(wanted, values, strict=True))
        owner = next((names.index(name) for name in ("UID", "USER") if name in names), None)
        keys = [("0" if owner is None else row[owner], row[-1]) for row in rows]

        found = np.zeros((len(rows), len(COLUMNS)))
        found[:, PLOT], found[:, PID] = self._census.numbers(keys, _logged), values[0]
        self.has_cpu |= "%system" in column
        found[:, CPU] = sum(column.get(name, 0) for name in _SHARES) * seconds * 1e7
        if "RSS" in column:  # two samples may fall in one second
            _, once = np.unique(values[0], return_index=True)
            found[once, MEMORY] = column["RSS"][once] * 1024
        for place, name in ((READ, "kB_rd/s"), (WRITTEN, "kB_wr/s")):
            rate = column.get(name, UNKNOWN)
            found[:, place] = np.where(rate < 0, UNKNOWN, rate * seconds * 1024)
        if "%MEM" in column and (share := column["%MEM"].max(initial=0)) > self._largest_share:
            self._largest_share = share
            total = found[column["%MEM"].argmax(), MEMORY] * 100 / share
            self.machine = Machine(int(min(max(total, 0), 1 << 60)))
        return found

    def _numbers(self, table: _Table, places: list[int]) -> tuple[list[list[str]], Array]:
        """The rows of processes, and a column for each place."""
        width, names = len(table.names), table.names
        thread = names.index("TID") if "TID" in names else None
        kept = []
        for number, row in zip(table.lines, table.rows, strict=True):
            if len(row) < width:
                self._remarks.skip_line(self._name, number)
            elif thread is None or row[thread] in ("-", "0"):
                kept.append((number, row))
        rows = [row for _, row in kept]
        columns = list(zip(*rows, strict=True)) or [()] * width
        values = np.array([_floats(columns[place]) for place in places])
        sound = (np.abs(values) < 1e15).all(axis=0)
        if not sound.all():
            for (number, _), is_sound in zip(kept, sound, strict=True):
                if not is_sound:
                    self._remarks.skip_line(self._name, number)
            rows = [row for row, is_sound in zip(rows, sound, strict=True) if is_sound]
        return rows, values[:, sound]


def _floats(texts: tuple[str, ...]) -> list[float]:
    try:
        return list(map(float, texts))
    except ValueError:
        return list(map(_number, texts))


def _number(text: str) -> float:
    text, unit = (text[:-1], _UNITS[text[-1]]) if text[-1] in _UNITS else (text, 1)
    try:
        return float(text.replace(",", ".")) * unit
    except ValueError:
        return np.nan


def _logged(key: tuple[str, str]) -> Logged:
    user, command = key[0], key[1].rstrip()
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
