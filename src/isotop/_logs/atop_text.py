"""The output of `atop -P`. Lines are taken a run at a time, which is several times as quick."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from isotop._base.errors import Failure
from isotop._logs.atop_raw import SECTOR_BYTES, machine_of
from isotop._logs.census import Census, Logged
from isotop._logs.sample import COLUMNS, CPU, MEMORY, PLOT, READ, UNKNOWN, WRITTEN, Remarks, Sample
from isotop._logs.text import Text
from isotop._numeric.arrays import Array
from isotop._record.usage import Machine

_STAMP = r"([A-Za-z]{3}) (\S{1,255}) (\d{1,12}) \S{8,10} \d\d:\d\d:\d\d (\d{1,10}) "
SIGN = re.compile(rf"^{_STAMP}", re.M | re.A)
#: Lines with one label and time, or any other line.
_RUN = re.compile(rf"({_STAMP}).*\n(?:\1.*\n)*+|[ \t]*+(\S*+).*\n\s*", re.A)

_NUMBER, _SKIP = r"(-?\d{1,20}) ", r"[-\d]++ "
#: The PID and name, and the state. A name's own parentheses are not escaped.
_WHO = r"(\d{1,10} (?:\([^)\n]{0,64}+\)|.{0,64}?)) "
_FIELDS = {
    "PRC": rf"{_NUMBER * 3}{_SKIP * 7}([yn])\b",
    "PRM": rf"{_SKIP * 2}{_NUMBER}{_SKIP * 10}([yn]) ?(\d{{0,20}})",
    "PRD": rf"[yn] ([yn]) {_SKIP}{_NUMBER}{_SKIP}{_NUMBER}{_SKIP * 2}(?:n )?([yn])\b",
}
_LINES = {label: re.compile(rf"\n{_WHO}\S? {rest}", re.A) for label, rest in _FIELDS.items()}
_GENERAL = re.compile(
    rf"{_WHO}(\S?) {_NUMBER}{_SKIP * 5}(.{{0,4096}}) {_NUMBER}{_SKIP * 10}([yn])"
    r"(?: [-\d]+ [-\d]+(?: (\S+)(?: \S(?: (\(.*\)|\S+))?)?)?)?(?: [-\d ]*)?\s*",
    re.A,
)
_REMEMBERED_LINES = 50_000


class _Run(NamedTuple):
    line: int
    #: Each line begins with a newline, in place of its label and time.
    text: str


@dataclass
class _Block:
    """The lines of one sample."""

    host: str
    end: int
    seconds: int
    since_boot: bool
    runs: dict[str, list[_Run]] = field(default_factory=dict)
    #: Whether SEP came after it.
    closed: bool = False


def read(text: Text, census: Census, remarks: Remarks) -> Iterator[Sample]:
    reader = _Reader(text.name, census, remarks)
    before: _Block | None = None
    labels: set[str] = set()
    for block, following in pairwise(chain(_blocks(text, remarks), [None])):
        assert block
        labels.update(block.runs)
        if not (block.since_boot or _seems_since_boot(before, block, following)):
            cut = not block.closed and bool(before and before.closed)
            if cut and not text.is_cut:
                remarks.say(f"{text.name} has a sample that is cut short")
            if "PRC" in block.runs:
                yield reader.sample(block)._replace(cut=cut)
        before = block
    if "PRC" not in labels:
        raise Failure(f"{text.name} has no PRC lines; run atop with -P PRG,PRC,PRM,PRD")


def _seems_since_boot(before: _Block | None, block: _Block, following: _Block | None) -> bool:
    """Where grep has taken out RESET, it is the one that overlaps or is much the longest."""
    if before and before.end == block.end - block.seconds:
        return False
    neighbour = (
        following if following and following.end - following.seconds == block.end else before
    )
    if block.closed or neighbour is None:
        return not block.closed
    return block.seconds > 2 * neighbour.seconds + 1


def _blocks(text: Text, remarks: Remarks) -> Iterator[_Block]:
    block: _Block | None = None
    reset, word = False, ""
    for line, piece in text.pieces():
        for run in _RUN.finditer(piece):
            prefix, label, host, end, seconds, word = run.groups()
            stamp = (host, int(end), int(seconds)) if prefix else None
            ends = stamp != (block.host, block.end, block.seconds) if block and stamp else False
            if block and (ends or word in ("SEP", "RESET")):
                block.closed = word == "SEP"
                text.note_sample()
                yield block
                block = None
            if stamp:
                block = block or _Block(*stamp, since_boot=reset)
                reset = False
                if label in ("PRG", "CPU", "MEM", *_LINES):
                    lines = f"\n{run[0][:-1]}".replace(f"\n{prefix}", "\n")
                    block.runs.setdefault(label, []).append(_Run(line, lines))
            elif word in ("SEP", "RESET"):
                reset = word == "RESET"
            elif word.startswith("PR"):
                remarks.skip_line(text.name, line)
            line += run[0].count("\n")
    if text.is_cut and word != "SEP":
        remarks.say(f"{text.name} ends within a line")
    if block:
        yield block


class _Reader:
    def __init__(self, name: str, census: Census, remarks: Remarks) -> None:
        self._name, self._census, self._remarks = name, census, remarks
        #: What each PRG line said. Most are the same from sample to sample.
        self._general: dict[str, tuple[str, Logged] | None] = {}

    def sample(self, block: _Block) -> Sample:
        described = self._described(block.runs.get("PRG", []))
        plots = self._census.numbers(list(described.values()), lambda process: process)
        numbers = dict(zip(described, plots, strict=True))

        table, (rate, user, system) = self._table(block, "PRC", numbers, 4, (1, 2, 3))
        table[:, CPU] = (user + system) * 1e9 / np.maximum(rate, 1)
        tables = [table]
        table, (resident, shared) = self._table(block, "PRM", numbers, 2, (1, 3))
        table[:, MEMORY] = np.where(shared > 0, shared, resident) * 1024
        tables.append(table)
        table, sectors = self._table(block, "PRD", numbers, 4, (2, 3))
        table[:, [READ, WRITTEN]] = sectors.T * SECTOR_BYTES
        tables.append(table)
        start = block.end - block.seconds
        return Sample(block.host, start, block.end, np.vstack(tables), *_machine(block))

    def _described(self, runs: list[_Run]) -> dict[str, Logged]:
        """By the PID and name, as the other lines spell them."""
        if len(self._general) > _REMEMBERED_LINES:
            self._general.clear()
        known, found = self._general, dict[str, Logged]()
        for run in runs:
            lines = run.text[1:].split("\n")
            for number, line in enumerate(lines, run.line):
                if line not in known:
                    if general := _GENERAL.fullmatch(line):
                        known[line] = _process(*general.groups(""))
                    else:
                        self._remarks.skip_line(self._name, number)
            found.update(filter(None, map(known.get, lines)))
        return found

    def _table(
        self, block: _Block, label: str, numbers: dict[str, int], flag: int, wanted: tuple[int, ...]
    ) -> tuple[Array, Array]:
        """A row for each process, and its `wanted` fields. `flag` is the one that threads lack."""
        pattern, lines = _LINES[label], list[tuple[str, ...]]()
        for run in block.runs.get(label, ()):
            lines += (found := pattern.findall(run.text))
            if len(found) != run.text.count("\n"):
                for number, line in enumerate(run.text[1:].split("\n"), run.line):
                    if not pattern.match(f"\n{line}"):
                        self._remarks.skip_line(self._name, number)
        # In PRD, the second field says whether the kernel counts traffic.
        lines = [line for line in lines if line[flag] == "y" and line[1] != "n"]
        columns = list(zip(*lines, strict=True)) or [()] * pattern.groups
        if strangers := list(set(columns[0]).difference(numbers)):
            strangers.sort()
            numbers.update(zip(strangers, self._census.numbers(strangers, _named), strict=True))
        table = np.zeros((len(lines), len(COLUMNS)))
        table[:, PLOT] = list(map(numbers.__getitem__, columns[0]))
        table[:, [READ, WRITTEN]] = UNKNOWN
        values = [_floats(columns[index]) for index in wanted]
        return table, np.array(values).reshape(len(wanted), len(lines))


def _floats(texts: tuple[str, ...]) -> list[float]:
    """A field that an older atop lacks is empty."""
    return list(map(float, texts)) if all(texts) else [float(text or 0) for text in texts]


def _process(
    who: str,
    state: str,
    uid: str,
    command: str,
    parent: str,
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
        int(pid), name, command, int(uid), int(parent), cgroup, container, state == "E"
    )


def _named(who: str) -> Logged:
    pid, _, name = who.partition(" ")
    return Logged(int(pid), name[1:-1] if name.startswith("(") and name.endswith(")") else name)


def _machine(block: _Block) -> tuple[Machine, float]:
    def numbers(label: str, count: int) -> list[int]:
        words = block.runs[label][0].text.split()[:count] if label in block.runs else []
        sound = [int(word) for word in words if word.isdecimal() and len(word) < 20]
        return sound if len(sound) == count else [0] * count

    page_bytes, pages, *spare = numbers("MEM", 5)
    rate, _, system, user, nice, _, _, interrupts, soft = numbers("CPU", 9)
    busy_ns = (system + user + nice + interrupts + soft) * 1e9 / max(rate, 1)
    return machine_of(page_bytes, pages, sum(spare)), busy_ns
