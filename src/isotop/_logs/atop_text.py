"""The output of `atop -P`. Lines are taken a run at a time, which is several times as quick."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from isotop._base.errors import Failure
from isotop._logs.atop_raw import (
    SECTOR_BYTES,
    STALLS,
    launched,
    machine_of,
    network_amounts,
    only_since_boot,
    waits_ms,
)
from isotop._logs.plot_resolver import Logged, PlotResolver
from isotop._logs.sample import (
    CANCELLED,
    CPU,
    EXITED,
    LAUNCHES,
    MEMORY,
    OPTIONAL,
    PARENT,
    PID,
    PLOT,
    PROCESS_COLUMNS,
    READ,
    STARTED,
    SWAP,
    UNKNOWN,
    WAIT,
    WRITTEN,
    Remarks,
    Sample,
)
from isotop._logs.text import LogText
from isotop._logs.traffic import counted_once
from isotop._logs.words import Lines, Words
from isotop._numeric.arrays import Array
from isotop._record.usage import Machine

#: A line's host, time and interval.
WHEN = r"(\S{1,255}) (\d{1,12}) \S{8,10} \d\d:\d\d:\d\d (\d{1,10}) "
_STAMP = rf"([A-Za-z]{{3}}) {WHEN}"
SIGN = re.compile(rf"^[ \t]*{_STAMP}", re.M | re.A)
_RESTART = re.compile(r"RESET\n")
#: Lines with one label and time, or any other line.
_RUN = re.compile(rf"({_STAMP}).*\n(?:\1.*\n)*+|[ \t]*+(\S*+).*\n\s*", re.A)

_NUMBER, _SKIP = r"(-?\d{1,20}) ", r"[-\d]++ "
#: The PID and name. A name's own parentheses are not escaped.
_WHO = r"(\d{1,10} (?:\([^)\n]{0,64}+\)|.{0,64}?)) "
_GENERAL = re.compile(
    rf"{_WHO}(\S?) {_NUMBER}{_SKIP * 4}{_NUMBER}(.{{0,4096}}) {_NUMBER}"
    rf"{_SKIP * 3}{_NUMBER}{_SKIP * 6}([yn])"
    r"(?: [-\d]+ [-\d]+(?: (\S+)(?: \S(?: (\(.*\)|\S+))?)?)?)?(?: [-\d ]*)?\s*",
    re.A,
)
#: The columns that a PRG line fills.
_DESCRIBED = {PID: "pid", PARENT: "parent", STARTED: "started", EXITED: "exited"}
_REMEMBERED_LINES = 50_000
#: Samples are read this much at a time, since one is too little to keep numpy busy.
_BATCH_CHARACTERS = 1 << 20
#: Words before the PID, and the most characters of a PID and name.
_STAMP_WORDS, _LONGEST_WHO = 6, 77


class _Form(NamedTuple):
    """Where a label's lines have what. Words are counted from the state, which is 0."""

    numbers: tuple[int, ...]
    #: Each is y or n. The last says whether it is a process, and not a thread.
    flags: tuple[int, ...]


_FORMS = {
    "PRC": _Form((1, 2, 3), (11,)),
    "PRM": _Form((3, 12), (14,)),
    "PRD": _Form((4, 6, 7), (1, 2, 9)),
}


class _Processes(NamedTuple):
    """What one label's lines say of them."""

    words: Words
    pids: Array
    #: The first and last words of each one's PID and name.
    who: Array
    #: By the table's columns.
    amounts: dict[int, Array]
    #: Whether each one's memory is its share of what it shares.
    has_pss: Array


@dataclass
class _Block:
    """The lines of one sample."""

    host: str
    end: int
    seconds: int
    since_boot: bool
    runs: dict[str, list[Lines]] = field(default_factory=dict)
    #: Whether SEP came after it.
    closed: bool = False
    cut: bool = False

    @property
    def start(self) -> int:
        return self.end - self.seconds


def read(text: LogText, resolver: PlotResolver, remarks: Remarks) -> Iterator[Sample]:
    return counted_once(_samples(text, resolver, remarks), resolver.plots, remarks)


def _samples(text: LogText, resolver: PlotResolver, remarks: Remarks) -> Iterator[Sample]:
    reader, batch, size = _Reader(text.name, resolver, remarks), list[_Block](), 0
    for block in _usable(text, remarks):
        batch.append(block)
        size += sum(len(run.text) for runs in block.runs.values() for run in runs)
        if size > _BATCH_CHARACTERS:
            yield from reader.samples(batch)
            batch, size = [], 0
    yield from reader.samples(batch)


def _usable(text: LogText, remarks: Remarks) -> Iterator[_Block]:
    before: _Block | None = None
    has_cpu = has_usable = False
    for block, following in pairwise(chain(_blocks(text, remarks), [None])):
        assert block
        block.since_boot = block.since_boot or _seems_since_boot(before, block, following)
        block.cut = not block.closed and bool(before and before.closed)
        if block.cut and not text.is_cut:
            remarks.leave_out(f"{text.name} has a sample that is cut short")
        if "PRC" in block.runs:
            has_cpu, has_usable = True, has_usable or not block.since_boot
            yield block
        before = block
    if not has_cpu:
        raise Failure(f"{text.name} has no PRC lines; run atop with -P PRG,PRC,PRM,PRD")
    if not has_usable:
        remarks.leave_out(only_since_boot(text.name))


def _seems_since_boot(before: _Block | None, block: _Block, following: _Block | None) -> bool:
    """Where grep or tail took out RESET, it is much the longest, or starts as another does."""
    if before and before.end == block.start:
        return False
    for other in filter(None, (before, following)):
        if other.end != block.end and abs(other.start - block.start) <= 1 < block.seconds:
            return True
    neighbour = following if following and following.start == block.end else before
    return block.seconds > 2 * neighbour.seconds + 1 if neighbour else not block.closed


def _blocks(text: LogText, remarks: Remarks) -> Iterator[_Block]:
    block: _Block | None = None
    reset, has_begun, word = False, False, ""
    first = SIGN.search(text.head)
    for found, run in text.runs(_RUN, _RESTART, remarks, bool(first and first[0][0].isspace())):
        prefix, label, host, end, seconds, word = found.groups()
        stamp = (host, int(end), int(seconds)) if prefix else None
        ends = stamp != (block.host, block.end, block.seconds) if block and stamp else False
        if block and (ends or word in ("SEP", "RESET")):
            block.closed = word == "SEP"
            text.note_sample()
            yield block
            block = None
        if stamp:
            block = block or _Block(*stamp, since_boot=reset)
            reset, has_begun = False, True
            if label in ("PRG", "CPU", "MEM", "PSI", "SWP", "NET", *_FORMS):
                block.runs.setdefault(label, []).append(run)
        elif word in ("SEP", "RESET"):
            reset = word == "RESET"
        elif word.startswith("PR") or (word and has_begun):
            remarks.skip_line(text.name, run.first_line)
    if text.is_cut and word != "SEP":
        remarks.leave_out(f"{text.name} ends within a line")
    if block:
        yield block


class _Reader:
    def __init__(self, name: str, resolver: PlotResolver, remarks: Remarks) -> None:
        self._name, self._resolver, self._remarks = name, resolver, remarks
        #: What each PRG line said. Most are the same from sample to sample.
        self._general: dict[str, tuple[str, Logged] | None] = {}

    def samples(self, blocks: Sequence[_Block]) -> Iterator[Sample]:
        by_label = [self._by_block(label, blocks) for label in _FORMS]
        for block, *listings in zip(blocks, *by_label, strict=True):
            described = self._described(block.runs.get("PRG", []))
            processes = list(described.values())
            plots = self._resolver.numbers(processes, lambda process: process)
            known = dict(zip(described, zip(plots, processes, strict=True), strict=True))

            tables, pids = list[Array](), np.empty(0)
            for listed in listings:
                # Every label lists the same processes, unless a line is lost.
                if not (tables and np.array_equal(pids, listed.pids)):
                    tables.append(self._table(listed.words.texts(*listed.who), known))
                    pids = listed.pids
                for column, amounts in listed.amounts.items():
                    tables[-1][:, column] = amounts
            when = block.end if block.since_boot else block.start, block.end
            table, rss = np.vstack(tables), not any(each.has_pss.any() for each in listings)
            read = {column for each in listings if len(each.pids) for column in each.amounts}
            if described:
                table[: len(tables[0]), LAUNCHES] = launched(tables[0], *when)
                read.add(LAUNCHES)
            told = tuple(it for it in OPTIONAL if it in read and not np.isnan(table[:, it]).all())
            sample = Sample(block.host, *when, np.nan_to_num(table), *_machine(block))
            yield sample._replace(cut=block.cut, rss=rss, told=told, amounts=_amounts(block))

    def _by_block(self, label: str, blocks: Sequence[_Block]) -> Iterator[_Processes]:
        runs = [block.runs.get(label, []) for block in blocks]
        words = Words([*chain(*runs)], padded=False)
        _, pids, who, amounts, has_pss = self._processes(label, words)
        lengths = [sum(len(run.text) for run in each) for each in runs]
        ends = np.searchsorted(who[0], words.count_within(np.cumsum(lengths))).tolist()
        for own in map(slice, [0, *ends], ends):
            its_amounts = {column: each[own] for column, each in amounts.items()}
            yield _Processes(words, pids[own], who[:, own], its_amounts, has_pss[own])

    def _described(self, runs: list[Lines]) -> dict[str, Logged]:
        """By the PID and name, as the other lines spell them."""
        if len(self._general) > _REMEMBERED_LINES:
            self._general.clear()
        known, found = self._general, dict[str, Logged]()
        for run in runs:
            text, stamp = f"\n{run.text[:-1]}", f"\n{_stamp_of(run)}"
            lines = text.split(stamp)[1:]
            for number, line in enumerate(lines, run.first_line):
                if line not in known:
                    if general := _GENERAL.fullmatch(line):
                        known[line] = _process(*general.groups(""))
                    else:
                        self._remarks.skip_line(self._name, number)
            found.update(filter(None, map(known.get, lines)))
        return found

    def _processes(self, label: str, words: Words) -> _Processes:
        form = _FORMS[label]
        lines, states = _fitted(words, form)
        pids, flags = words.first[lines] + _STAMP_WORDS, states + form.flags[-1]
        values = words.numbers(np.array([pids, *(states + place for place in form.numbers)]))
        is_sound = np.isfinite(values).all(axis=0)
        for number in words.line_numbers_but(lines[is_sound]):
            self._remarks.skip_line(self._name, number)

        after = np.minimum(flags + 1, words.last[lines])  # an older atop's lines end at the flag
        is_kept, has_pss = words.are(flags, "y"), np.zeros(len(flags), bool)
        if label == "PRC":
            _, rate, user, system = values
            amounts = {CPU: (user + system) * 1e9 / np.maximum(rate, 1)}
            amounts[WAIT] = waits_ms(is_kept, words.numbers(after))
        elif label == "PRM":
            shared = words.numbers(after)
            has_pss = shared > 0
            amounts = {MEMORY: np.where(has_pss, shared, values[1]) * 1024, SWAP: values[2] * 1024}
        else:
            amounts = dict(zip((READ, WRITTEN, CANCELLED), values[1:] * SECTOR_BYTES, strict=True))
            is_kept |= words.are(after, "y")  # a newer one has an n before the flag
            is_kept &= words.are(states + 2, "y")  # whether the kernel counts traffic
        is_kept &= is_sound
        amounts = {column: each[is_kept] for column, each in amounts.items()}
        who = np.array([pids[is_kept], states[is_kept] - 1])
        return _Processes(words, values[0, is_kept], who, amounts, has_pss[is_kept])

    def _table(self, names: list[str], known: dict[str, tuple[int, Logged]]) -> Array:
        """With a row for each PID and name, and no amounts yet."""
        if strangers := sorted(set(names).difference(known)):
            plots = self._resolver.numbers(strangers, _named)
            known.update(
                zip(strangers, zip(plots, map(_named, strangers), strict=True), strict=True)
            )
        table = np.zeros((len(names), len(PROCESS_COLUMNS)))
        if names:
            table[:, PLOT], processes = zip(*map(known.__getitem__, names), strict=True)
            fields = dict(zip(Logged._fields, zip(*processes, strict=True), strict=True))
            for column, name in _DESCRIBED.items():
                table[:, column] = np.fromiter(fields[name], float, len(names))
        table[:, [READ, WRITTEN]] = UNKNOWN
        return table


def _fitted(words: Words, form: _Form) -> tuple[Array, Array]:
    """The lines that have the form's flags, and the word that is each one's state.

    A name may hold any words, so it is taken to be the fewest after which the flags fit.
    """
    pids = words.first + _STAMP_WORDS
    states, waiting = pids + 2, np.arange(len(pids))
    fits = np.zeros(len(pids), bool)
    while len(waiting := waiting[states[waiting] + form.flags[-1] <= words.last[waiting]]):
        flags = states[waiting] + np.array(form.flags)[:, None]
        is_short = words.lengths(pids[waiting], states[waiting] - 1) <= _LONGEST_WHO
        fits[waiting] = is_short & (words.are(flags, "y") | words.are(flags, "n")).all(axis=0)
        waiting = waiting[is_short & ~fits[waiting]]
        states[waiting] += 1
    return np.flatnonzero(fits), states[fits]


def _stamp_of(run: Lines) -> str:
    stamp = SIGN.match(run.text)
    assert stamp
    return stamp[0]


def _process(
    who: str,
    state: str,
    uid: str,
    started: str,
    command: str,
    parent: str,
    effective_uid: str,
    flag: str,
    container: str,
    cgroup: str,
) -> tuple[str, Logged] | None:
    if flag != "y":
        return None
    pid, _, name = who.partition(" ")
    if command.startswith("(") and command.endswith(")") and name.startswith("("):
        name, command, cgroup = name[1:-1], command[1:-1], cgroup[1:-1]
    else:  # -Z, where a space between arguments cannot be told from an underscore in one
        command = "" if command == "_" else name
    cgroup, container = cgroup if cgroup.startswith("/") else "", container.strip("-?")
    return who, Logged(
        int(pid),
        name,
        command,
        int(uid),
        int(parent),
        cgroup,
        container,
        state == "E",
        int(started),
        int(effective_uid),
    )


def _named(who: str) -> Logged:
    pid, _, name = who.partition(" ")
    name = name[1:-1] if name.startswith("(") and name.endswith(")") else name
    return Logged(int(pid) if pid.isdecimal() and len(pid) < 11 else 0, name)


def _lines(block: _Block, label: str) -> list[list[str]]:
    """The words after the stamp."""
    runs = block.runs.get(label, [])
    return [line.split()[_STAMP_WORDS:] for run in runs for line in run.text.splitlines()]


def _counts(words: list[str], places: Sequence[int]) -> list[int]:
    """Empty unless all are sound."""
    chosen = [words[place] for place in places if place < len(words)]
    sound = [int(word) for word in chosen if word.isdecimal() and len(word) < 20]
    return sound if len(sound) == len(places) else []


def _amounts(block: _Block) -> dict[str, float]:
    found = ((words[0], _counts(words, (2, 4))) for words in _lines(block, "NET") if words)
    amounts = network_amounts(
        [(name, it[0], it[1]) for name, it in found if it and name != "upper"]
    )
    for words in _lines(block, "PSI"):
        if words[:1] == ["y"] and (microseconds := _counts(words, (4, 8, 16))):
            amounts.update(zip(STALLS, (1000 * each for each in microseconds), strict=True))
    for words in _lines(block, "SWP"):
        if counts := _counts(words, range(3)):
            amounts["swap_used"] = counts[0] * (counts[1] - counts[2])
    return amounts


def _machine(block: _Block) -> tuple[Machine, float]:
    def numbers(label: str, count: int) -> list[int]:
        return _counts(next(iter(_lines(block, label)), []), range(count)) or [0] * count

    page_bytes, pages, *spare = numbers("MEM", 5)
    rate, cores, system, user, nice, _, _, interrupts, soft = numbers("CPU", 9)
    busy_ns = (system + user + nice + interrupts + soft) * 1e9 / max(rate, 1)
    return machine_of(page_bytes, pages, sum(spare), cores), busy_ns
