"""How well the digest finds what was planted, and how quickly it and a series answer."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest import mock

from _measure import ISOTOP, Row, median_seconds

from isotop._record.chronicle.store import Chronicle
from isotop._record.location import this_machine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import weeks

#: The rules were tuned on seeds below 100.
SEEDS = range(2000, 2020)
PLOTS = 300
QUESTIONS = (
    ("--digest --since 7d", 0.5),
    ("--digest", 0.5),
    ("--report --since 7d --by app --sort disk", 0.5),
    ("--report --since 7d --every 1h", 1),
)


def rows() -> list[Row]:
    return [*accuracy(), *speed(7, QUESTIONS[:1]), *speed(21, QUESTIONS)]


def accuracy() -> Iterator[Row]:
    start = time.mktime((2026, 6, 1, 0, 0, 0, 0, 0, -1))
    whole, daily = zip(*(weeks.judged(seed, start, daily=True) for seed in SEEDS), strict=True)
    for how, scores in (("one digest of the week", whole), ("a digest of each day", daily)):
        found, missed, false = (sum(map(len, lists)) for lists in zip(*scores, strict=True))
        share, work = found / (found + missed), f"{len(SEEDS)} simulated weeks, {how}"
        measured = f"{share:.1%} of {found + missed}"
        yield Row(f"{work}: episodes found", measured, "", "90%", share >= 0.9)
        if scores is whole:
            yield false_a_day(work, false / 7)
    first = sum(each.start < start + 86400 for score in daily for each in score.false)
    yield false_a_day(f"{work}, days 2 to 7", (false - first) / 6)
    work = f"{work}, day 1, with no history before it: false findings"
    yield Row(work, f"{first / len(SEEDS):.1f}", "", "", True)


def false_a_day(work: str, count: float) -> Row:
    each = count / len(SEEDS)
    return Row(f"{work}: false findings a day", f"{each:.2f}", "", "1", each <= 1)


def speed(days: int, questions: Sequence[tuple[str, float]]) -> Iterator[Row]:
    """With more than a week of history, the eight days before it are read as well."""
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, XDG_DATA_HOME=home):
        files = this_machine()
        files.land.parent.mkdir()
        start = time.time() // 3600 * 3600 - days * 86400
        chronicle = Chronicle(files)
        for _ in weeks.Week(SEEDS[0], start, days, PLOTS).record(chronicle, days - 3):
            pass
        for flags, most in questions:
            command = [*ISOTOP, *flags.split()]
            seconds = median_seconds(lambda: subprocess.check_output(command), 5, children_cpu)  # noqa: B023
            work = f"`{flags}`, {days} days of {PLOTS} busy plots, CPU time of the whole process"
            yield Row(work, f"{seconds:.2f} s", "", f"{most} s", seconds < most)


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    print(*rows(), sep="\n")
