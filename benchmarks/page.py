"""The web page of a day and of a year, each with 300 busy plots."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from _measure import ISOTOP, Row
from history import LIVE_PLOTS, busy, demo_keyframe, named, record_a_year, steps

from isotop._commands import carve
from isotop._record.location import Files, this_machine
from isotop._record.recorder import Recorder
from isotop._record.write_buffer import Keyframe

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from pages import at_rest, chromium, visit

_PAINTED = """() => new Promise(done => new PerformanceObserver(list => {
    const still = list.getEntries().find(entry => entry.id == "still");
    if (still) done(still.startTime);
}).observe({type: "largest-contentful-paint", buffered: true}))"""


def rows() -> list[Row]:
    found = []
    with chromium() as browser:
        for span, record, most_mb in (("A day", _record_a_day, 5), ("A year", record_a_year, 8)):
            with (
                tempfile.TemporaryDirectory() as home,
                mock.patch.dict(os.environ, XDG_DATA_HOME=home, XDG_CONFIG_HOME=home),
            ):
                record(this_machine())
                file = Path(home, "canyon.html")
                found += [*_written(span, file, most_mb), *_shown(span, file, browser)]
    return found


def _record_a_day(files: Files) -> None:
    recorder, keyframe = Recorder(files, "a benchmark"), demo_keyframe()
    plots, chance = named(range(LIVE_PLOTS)), np.random.default_rng(1)
    for step, (wall, seconds) in enumerate(steps(days=1, by_the_minute=1)):
        recorder.note(busy(plots, wall, seconds, chance))
        if step % 10 == 0:
            recorder.chronicle.buffer.keep(Keyframe(wall, keyframe))
    recorder.close()


def _written(span: str, file: Path, most_mb: int) -> list[Row]:
    carve.in_a_child(carve.Geology(None, ()))  # as a running recorder does
    began, before = time.perf_counter(), _cpu_of_children()
    subprocess.run([*ISOTOP, "--output", file], check=True, stderr=subprocess.DEVNULL)
    seconds, cpu = time.perf_counter() - began, _cpu_of_children() - before
    mb, work = file.stat().st_size / 1e6, f"{span}'s page"
    return [
        Row(f"{work}: size", f"{mb:.1f} MB", "", f"{most_mb} MB", mb < most_mb),
        Row(f"{work}: writing it", f"{seconds:.1f} s", f"{cpu:.1f} CPU-s", "10 s", seconds < 10),
    ]


def _cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _shown(span: str, file: Path, browser: Any) -> list[Row]:
    with visit(browser, file, viewport={"width": 1440, "height": 810}) as page:
        at_rest(page)
        live, first = page.evaluate("performance.now()") / 1000, page.evaluate(_PAINTED) / 1000
        before = page.evaluate("seen.frames + seen.draws")
        page.wait_for_timeout(3000)
        idle = page.evaluate("seen.frames + seen.draws") - before
    work, webgl = f"{span}'s page", f"WebGL with no GPU: {live:.1f} s"
    return [
        Row(f"{work}: first picture", f"{first:.2f} s", webgl, "1 s", first < 1),
        Row(f"{work}: frames in 3 s left alone", str(idle), "", "none", not idle),
    ]
