"""A history that is open to be read."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from isotop._base import progress
from isotop._base.text import printable
from isotop._names.naming import Naming
from isotop._record.recorder import Recorder
from isotop.model import Plot

MOST_REMARKS = 8


class Command(NamedTuple):
    """What a run cost, under the names that its report's JSON has."""

    #: None for a process that isotop did not start.
    status: int | None
    wall_seconds: float
    cpu_seconds: float
    #: Of all its processes at once. None if it was too brief to tell.
    peak_memory_bytes: int | None


class Origin(NamedTuple):
    #: What recorded it, and where.
    tool: str
    machine: str = ""
    #: What it does not tell.
    lacks: tuple[str, ...] = ()
    #: For the land.
    seed: int = 0
    #: Only for a run, whose `machine` is the label of its program.
    command: Command | None = None

    def name(self, naming: Naming) -> str:
        """Of the machine or the program, as the settings let it be shown."""
        return naming.shown(Plot("", self.machine)).name if self.machine else ""

    def phrases(self, naming: Naming) -> tuple[str, ...]:
        """For the legend."""
        name = self.name(naming)
        whose = f"{name}, recorded by {self.tool}" if name else f"from {self.tool}"
        whose = f"a run of {name}" if self.command else whose
        lacks = [f"lacks {_listed(self.lacks)}"] if self.lacks else []
        return tuple(printable(phrase) for phrase in (whose, *lacks))

    def zero_notes(self) -> tuple[str, ...]:
        """CPU time cannot be given as unknown, and a comparison would take its 0 for a change."""
        return ("CPU time was not recorded, so it is given as 0",) * ("CPU time" in self.lacks)


class Opened(NamedTuple):
    #: It takes no lock and writes nothing.
    recorder: Recorder
    origin: Origin
    #: What "now" is for this history.
    end: float
    #: What the user should know about how it was read.
    remarks: tuple[str, ...] = ()

    def say_remarks(self, lead: str = "") -> None:
        for remark in self.remarks[:MOST_REMARKS]:
            progress.say(printable(lead + remark))
        if more := self.remarks[MOST_REMARKS:]:
            progress.say(f"{lead}and {len(more):,} more such remarks")

    def remarks_to_share(self) -> tuple[str, ...]:
        """For an export or a page, so files are named without their folders."""
        return tuple(re.sub(r"\S*/", "", printable(it)) for it in self.remarks[:MOST_REMARKS])


def _listed(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last
