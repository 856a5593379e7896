"""How well the digest finds what was planted, and how quickly it and a series answer."""

import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from unittest import mock

from _measure import ISOTOP, Row, median_seconds

from isotop import sources
from isotop._display.viewer.events import Key
from isotop._display.viewer.viewer import Viewer
from isotop._record.chronicle.store import Chronicle
from isotop._record.location import this_machine
from isotop._record.recorder import Recorder
from isotop._session import Session
from isotop._storage.land_store import LandStore
from isotop.render._cpu import CpuRenderer
from isotop.render._hud.fonts import lettering_for
from isotop.views.canyon import Canyon

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import weeks
from stage import words

#: The rules were tuned on lower seeds.
SEEDS = range(3010, 3030)
PLOTS = 300
QUESTIONS = (
    ("--digest --since 7d", 0.5),
    ("--digest", 0.5),
    ("--report --since 7d --by app --sort disk", 0.5),
    ("--report --since 7d --every 1h", 1),
)


def rows() -> list[Row]:
    return [*accuracy(), *speed(7, QUESTIONS[:1]), *speed(21, QUESTIONS), *flood()]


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


def new_chronicle() -> Chronicle:
    files = this_machine()
    files.land.parent.mkdir()
    chronicle = Chronicle(files)
    chronicle.owned = True  # only its owner may create the file
    return chronicle


def speed(days: int, questions: Sequence[tuple[str, float]]) -> Iterator[Row]:
    """With more than a week of history, the eight days before it are read as well."""
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, XDG_DATA_HOME=home):
        chronicle = new_chronicle()
        start = time.time() // 3600 * 3600 - days * 86400
        for _ in weeks.Week(SEEDS[0], start, days, PLOTS).record(chronicle, days - 3):
            pass
        for flags, most in questions:
            command = [*ISOTOP, *flags.split()]
            seconds = median_seconds(lambda: subprocess.check_output(command), 5, children_cpu)  # noqa: B023
            work = f"`{flags}`, {days} days of {PLOTS} busy plots, CPU time of the whole process"
            yield Row(work, f"{seconds:.2f} s", "", f"{most} s", seconds < most)


def flood() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, XDG_DATA_HOME=home):
        weeks.flood(new_chronicle(), (time.time() // 60 - 500) * 60, 500, 200)
        command = [*ISOTOP, "--digest"]
        seconds = median_seconds(lambda: subprocess.check_output(command), 3, children_cpu)
        work = "`--digest`, 200 new plots a minute for 500 minutes, CPU time of the whole process"
        yield Row(work, f"{seconds:.1f} s", "", "5 s", seconds < 5)
        yield from beside_a_digest()


def beside_a_digest() -> Iterator[Row]:
    """A viewer samples this machine each second. It shows three digests, and quits in a fourth."""
    source, canyon, sampled = sources.live(), Canyon(), list[float]()
    recorder = Recorder(this_machine(), "a benchmark")
    land_store = LandStore(canyon, recorder)
    session = Session(source, {"canyon": canyon}, "canyon", 1000, recorder, land_store)
    land_store.load()
    session.run_for(0)
    sample, shown = source.sample, list[str]()
    source.sample = lambda elapsed: sampled.append(time.monotonic()) or sample(elapsed)
    metrics = lettering_for(1280, 720).metrics(1280, 720)

    def draw_until(done: Callable[[], object]) -> None:
        while not done():
            time.sleep(viewer.rest())
            if shot := viewer.draw():
                shown[:] = words(shot.layout)

    def digest_is_shown() -> bool:
        return any("What happened" in line for line in shown)

    with Viewer(session, CpuRenderer(), metrics) as viewer:
        draw_until(lambda: shown and len(sampled) > 3 and not viewer.waiting)
        del sampled[:-1]
        for _ in range(3):
            viewer.handle(Key("u"))
            draw_until(digest_is_shown)
            viewer.handle(Key("escape"))
            draw_until(lambda: not digest_is_shown())
        viewer.handle(Key("u"))
        quit_at = time.monotonic() + 0.5
        draw_until(lambda: time.monotonic() > quit_at)
    session.close()
    quitting = time.monotonic() - quit_at
    longest = max(later - earlier for earlier, later in itertools.pairwise(sampled))
    work = f"A viewer during that digest: the longest wait between {len(sampled)} samples"
    yield Row(work, f"{longest:.2f} s", "", "1.5 s", longest < 1.5)
    yield Row("Quitting and saving during it", f"{quitting:.2f} s", "", "1 s", quitting < 1)


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    print(*rows(), sep="\n")
