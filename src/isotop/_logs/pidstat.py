"""pidstat's text, with or without -h. Its columns are read from each header."""

import math
import re
import statistics
from collections import deque
from collections.abc import Iterator
from itertools import chain, groupby, starmap
from typing import NamedTuple

import numpy as np

from isotop._base.errors import Failure
from isotop._logs.pidstat_blocks import Banner, Header, SampleBlock, blocks
from isotop._logs.plot_resolver import Logged, PlotResolver
from isotop._logs.sample import (
    CANCELLED,
    CPU,
    MEMORY,
    NO_CPU,
    PID,
    PLOT,
    PROCESS_COLUMNS,
    READ,
    UNKNOWN,
    WAIT,
    WRITTEN,
    Remarks,
    Sample,
)
from isotop._logs.text import LogText
from isotop._logs.traffic import counted_once
from isotop._logs.words import Lines, Words
from isotop._names.tags import NAME_BYTES
from isotop._numeric.arrays import Array
from isotop._record.usage import Machine

SIGN = re.compile(r"^.{0,80}[ \t](?:PID|TGID)[ \t].{0,400}[ \t]Command[ \t]*\r?$", re.M)
#: Unlike %CPU, these are shares of one core even with -I.
_SHARES = ("%usr", "%user", "%system", "%guest")
_RATES = {"kB_rd/s": READ, "kB_wr/s": WRITTEN, "kB_ccwr/s": CANCELLED}
_AMOUNTS = (*_SHARES, "%wait", "RSS", "%MEM", *_RATES)
#: With --human, in KiB.
_UNITS = {"%": 1, "B": 1 / 1024, "k": 1, "M": 1 << 10, "G": 1 << 20, "T": 1 << 30}
_SYSTEM_USER = re.compile(
    r"root|daemon|bin|sys|man|lp|mail|nobody|www-data|apache|nginx|http|postgres|mysql|redis|sshd"
    r"|messagebus|dbus|syslog|polkitd|chrony|ntp|postfix|prometheus|avahi|rtkit|_.*|systemd.*"
)
#: How many intervals on each side tell the usual one.
_NEIGHBOURS = 8
#: Over longer, two decimals hide the ticks, and a second either way matters little.
_TELLING_SECONDS = 20
#: With -h, no time tells when the first interval began.
_FIRST_LATE_SECONDS = 4
#: An interval that is further from the usual one is the clock's doing, and not pidstat's.
_JUMP_SECONDS = 30
#: Some versions cut every share at 100%. So many of exactly that, and none above, tell of one.
_CAPPED_SHARES = 3
_DAY_SECONDS = 86_400
_JUMPED = (
    "has times that jump, as when a clock is set, so a sample there gets the usual length; if "
    "pidstat was held up instead, its amounts are off, and if summer time changed, set TZ"
)
_GREPPED = (
    "has no headers between its samples, so their times are taken for the interval; if grep took "
    "them out, amounts may be too large, so let it keep every line with 'Command'"
)


class _Timed(NamedTuple):
    block: SampleBlock
    #: From this time to its start, nothing was active.
    quiet_since: float
    start: float
    #: What its rates are over. Times are cut to the second, so they tell that less well.
    seconds: float
    #: The longest that it may have been, if pidstat was late.
    at_most: float
    usual: float
    #: Why its times are not taken at their word, if they are not.
    doubt: str


def read(text: LogText, resolver: PlotResolver, remarks: Remarks) -> Iterator[Sample]:
    reader = _Reader(text.name, resolver, remarks)
    runs = (run for _, run in groupby(blocks(text, remarks), lambda block: block.banner))
    samples = reader.samples(chain.from_iterable(map(_dated, map(_timed, runs))))
    yield from counted_once(samples, resolver.plots, remarks)
    if reader.has_rows and not reader.has_amounts:
        raise Failure(f"{text.name} tells no CPU time, memory or disk; run pidstat with -h -H -urd")
    if reader.capped >= _CAPPED_SHARES and not reader.has_over_a_core:
        remarks.say(
            f"{text.name} has shares of 100% and none above, where some versions of pidstat stop; "
            "programs with threads may have used more, which -t would tell"
        )
    if text.is_cut:
        remarks.leave_out(f"{text.name} ends within a line")


def _timed(run: Iterator[SampleBlock]) -> Iterator[_Timed]:
    steps: deque[float] = deque(maxlen=2 * _NEIGHBOURS + 1)
    waiting: deque[SampleBlock] = deque()
    last = before = stated = math.nan
    for newest in chain(run, [None]):
        if newest:
            waiting.append(newest)
            if newest.start is None:
                step = (newest.end - last) / (newest.quiet + 1)
            else:
                step = newest.end - newest.start
            steps.extend([step] * (step > 0))
            last = newest.end
        while len(waiting) > (_NEIGHBOURS if newest else 0):
            block = waiting.popleft()
            usual = max(round(statistics.median_low(steps)), 1) if steps else 0
            if block.stamps_rows and steps:
                usual = _put_on_time(block, before, waiting, steps) or usual
            stated = stated if block.start is None else block.end - block.start
            timed, before = _after(before, block, usual, stated), block.end
            yield timed


def _put_on_time(
    block: SampleBlock, before: float, later: deque[SampleBlock], steps: deque[float]
) -> int:
    """Undoes a delay in printing, which shows in a shorter step afterwards.

    Returns the usual interval, if such steps in pairs tell it better than the middle one does.
    """
    usual, due, beats = round(statistics.median(steps)), block.end, 0
    for each in later:
        beats += each.quiet + 1
        due = min(due, each.end - beats * usual) if each.end > block.end else due
    next_beat = before + usual * (block.quiet + 1)
    if not later and block.end < next_beat + usual / 2:
        due = min(due, next_beat)
    due = max(due, min(next_beat, block.end), block.end - usual) if before > 0 else due
    if block.end - usual < due < block.end - 1:
        block.end = due
    return usual if len(steps) == 2 and max(steps) < 3 * min(steps) else 0


def _after(before: float, block: SampleBlock, usual: float, stated: float) -> _Timed:
    """`before` is the end of the run's block before it, and `stated` the last interval that a
    header's time has told. Either may be NaN.
    """
    end, step = block.end, block.end - before
    follows, doubt = 0 < step <= usual * (1.05 * block.quiet + 1.5) + 1, ""
    if not block.is_headed:  # only headers tell of idle samples, so a longer step may hold some
        follows = 0 < step <= usual + 1
        doubt = "" if follows and abs(stated - usual) <= 1 else _GREPPED
    if block.start is not None:
        start, at_most = block.start, end - block.start
    elif block.quiet:
        start, at_most = max(end - usual, before) if follows else end - usual, usual
    else:
        start = before if follows else end - usual
        at_most = step if step > 0 else usual + _FIRST_LATE_SECONDS
    seconds = usual if usual and abs(end - start - usual) <= 1 else end - start
    if usual and not block.stamps_rows and (seconds < 0 or abs(seconds - usual) > _JUMP_SECONDS):
        start = start if 0 < seconds < usual else end - usual
        seconds, at_most, doubt = usual, usual, doubt or _JUMPED
    if block.quiet_since is not None:
        quiet_since = block.quiet_since
    elif math.isnan(before):
        quiet_since = start - usual * block.quiet
    else:
        quiet_since = before if follows and block.quiet else start
    return _Timed(block, quiet_since, start, seconds, at_most, usual, doubt)


def _dated(run: Iterator[_Timed]) -> Iterator[_Timed]:
    """A run that would begin before its banner's day had crossed midnight by its first row."""
    shift = None
    for timed in run:
        if shift is None:
            early = max(timed.block.banner.clock.midnight - 1 - timed.quiet_since, 0)
            shift = math.ceil(early / _DAY_SECONDS) * _DAY_SECONDS
        timed.block.end += shift
        yield timed._replace(quiet_since=timed.quiet_since + shift, start=timed.start + shift)


class _Reader:
    def __init__(self, name: str, resolver: PlotResolver, remarks: Remarks) -> None:
        self.has_rows = self.has_amounts = self.has_over_a_core = False
        #: How many shares were exactly 100%, on a machine that could do more.
        self.capped = 0
        self._name, self._resolver, self._remarks = name, resolver, remarks
        self._memory_total, self._largest_share, self._cores = 0, 0.5, 0
        remarks.lacks["processes that ended between samples"] = None

    def samples(self, run: Iterator[_Timed]) -> Iterator[Sample]:
        for block, quiet_since, start, seconds, at_most, usual, doubt in run:
            banner, end = block.banner, block.end
            if start >= end:
                self._remarks.leave_out(
                    f"{self._name} has a lone sample, of unknown length or since boot, which is "
                    "left out; give pidstat an interval, and a count above 1"
                )
                continue
            if doubt:
                self._remarks.say(f"{self._name} {doubt}")
            self.has_rows, self._cores = True, banner.cores
            tables, shares = zip(*starmap(self._rates, block.tables.items()), strict=True)
            if at_most <= _TELLING_SECONDS:
                seconds = _told_by(np.concatenate(shares), seconds, at_most)
                start = end - at_most if seconds > at_most - 1 else start
            table = np.vstack(tables)
            for rates in (table[:, column] for column in (CPU, WAIT, *_RATES.values())):
                rates[rates > 0] *= seconds
            if "%system" not in banner.columns:
                self._remarks.lacks[NO_CPU] = None
            if quiet_since < start and block.quiet:
                yield self._sample(banner, quiet_since, start, table[:0])
            yield self._sample(banner, start, end, table)
            if block.quiet_after:
                yield self._sample(banner, end, end + usual * block.quiet_after, table[:0])

    def _sample(self, banner: Banner, start: float, end: float, table: Array) -> Sample:
        machine = Machine(self._memory_total, cores=banner.cores)
        told = (WAIT,) * ("%wait" in banner.columns)
        return Sample(banner.host, start, end, table, machine, sparse=True, rss=True, told=told)

    def _rates(self, header: Header, runs: list[Lines]) -> tuple[Array, Array]:
        """A table of amounts a second, and all its shares of a core."""
        names = header.names
        wanted = ["TGID" if "TGID" in names else "PID", *(n for n in _AMOUNTS if n in names)]
        if len(wanted) == 1 or wanted[0] not in names:
            return np.zeros((0, len(PROCESS_COLUMNS))), np.zeros(0)
        words = Words(runs, padded=True)
        lines, values = self._numbers(words, header, [names.index(name) for name in wanted])
        column = dict(zip(wanted, values, strict=True))
        first = words.first[lines] + header.time_words
        owners = [first + names.index(name) for name in ("UID", "USER") if name in names]
        users = words.texts(owners[0], owners[0]) if owners else ["0"] * len(lines)
        commands = words.texts(first + len(names) - 1, words.last[lines])

        found = np.zeros((len(lines), len(PROCESS_COLUMNS)))
        found[:, PLOT] = self._resolver.numbers(list(zip(users, commands, strict=True)), _logged)
        found[:, PID] = values[0]
        self.has_amounts = True
        shares = values[[name in _SHARES for name in wanted]]
        found[:, CPU] = self._uncapped(shares, words, header, lines).sum(axis=0) * 1e7
        if "%wait" in column:
            found[:, WAIT] = self._waits(column["%wait"], words, header, lines) * 10
        if "RSS" in column:  # two samples may fall in one second
            _, once = np.unique(values[0], return_index=True)
            found[once, MEMORY] = column["RSS"][once] * 1024
        for name, place in _RATES.items():
            rate = column.get(name, UNKNOWN)
            found[:, place] = np.where(rate < 0, UNKNOWN, rate * 1024)
        if "%MEM" in column and (share := column["%MEM"].max(initial=0)) > self._largest_share:
            self._largest_share = share
            total = found[column["%MEM"].argmax(), MEMORY] * 100 / share
            self._memory_total = int(min(max(total, 0), 1 << 60))
        return found, shares.ravel()

    def _uncapped(self, shares: Array, words: Words, header: Header, lines: Array) -> Array:
        """Shares of exactly 100%, replaced by the sums of the threads that follow their lines."""
        is_full, names = shares == 100, header.names
        self.has_over_a_core |= bool((shares > 100).any())
        if "TID" not in names or not is_full.any():
            self.capped += int(is_full.sum()) * (self._cores > 1)
            return shares
        return np.where(is_full, _of_threads(words, header, lines, _SHARES).clip(100, 1e15), shares)

    def _waits(self, own: Array, words: Words, header: Header, lines: Array) -> Array:
        """A process's line has only its first thread's."""
        if "TID" in header.names and len(lines):
            return np.maximum(own, _of_threads(words, header, lines, ("%wait",))[0])
        self._remarks.lacks["the waits of further threads"] = None
        return own

    def _numbers(self, words: Words, header: Header, places: list[int]) -> tuple[Array, Array]:
        """The sound lines of processes, and a column for each place."""
        names, first = header.names, words.first + header.time_words
        is_whole = first + len(names) - 1 <= words.last
        lines = np.flatnonzero(is_whole)
        if "TID" in names:
            threads = first[lines] + names.index("TID")
            lines = lines[words.are(threads, "-") | words.are(threads, "0")]
        values = _amounts(words, first[lines] + np.array(places)[:, None])
        is_sound = (np.abs(values) < 1e15).all(axis=0)
        is_whole[lines] = is_sound
        for number in words.line_numbers_but(is_whole):
            self._remarks.skip_line(self._name, number)
        return lines[is_sound], values[:, is_sound]


def _of_threads(words: Words, header: Header, lines: Array, wanted: tuple[str, ...]) -> Array:
    """For each wanted column that there is, the sums of the threads that follow these lines."""
    names, first = header.names, words.first + header.time_words
    threads = np.flatnonzero(first + len(names) - 1 <= words.last)
    threads = np.setdiff1d(threads[threads > lines[0]], lines)
    places = np.array([names.index(name) for name in wanted if name in names])
    owners = np.searchsorted(lines, threads) - 1
    amounts = np.nan_to_num(_amounts(words, first[threads] + places[:, None]))
    return np.array([np.bincount(owners, each, len(lines)) for each in amounts])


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


def _amounts(words: Words, chosen: Array) -> Array:
    values = words.numbers(chosen)
    if (odd := np.isnan(values)).any():
        values[odd] = list(map(_with_unit, words.texts(chosen[odd], chosen[odd])))
    return values


def _with_unit(text: str) -> float:
    try:
        return float(text[:-1].replace(",", ".")) * _UNITS[text[-1]]
    except (ValueError, KeyError):
        return np.nan


def _logged(key: tuple[str, str]) -> Logged:
    user, command = key
    is_number = user.isdecimal() and len(user) < 12
    uid = int(user) if is_number else 0 if _SYSTEM_USER.fullmatch(user) else 1000
    known = uid if is_number else None
    program, _, arguments = command.partition(" ")
    # Without -l it is a name, which may hold spaces. A kernel thread's may hold a slash.
    is_path = program.startswith(("/", "./", "../", "-")) or "bin/" in program
    if not (is_path or (arguments and (len(command) > NAME_BYTES or not _is_name(command)))):
        return Logged(0, command, uid=uid, user=known)
    return Logged(0, program.rpartition("/")[2].strip("-:") or program, command, uid, user=known)


def _is_name(command: str) -> bool:
    """As `Web Content` and `tmux: server` are, and `sleep 5` and `python3 x.py` are not."""
    return command[0].isupper() or command.startswith("tmux: ")
