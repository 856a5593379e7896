"""How quickly the list and the timeline follow the pointer, over a year with 300 busy plots."""

import itertools
import tempfile
import time
from pathlib import Path

from _measure import Row, median_seconds
from history import record_a_year

from isotop._insight.history import HistoryReader
from isotop._names.naming import PLAIN
from isotop._panels.listing import listing
from isotop._panels.timeline import Timelines
from isotop._record.chronicle.store import Chronicle
from isotop._record.location import Files
from isotop._scene import Scene
from isotop.render._camera import Camera
from isotop.render._hud.fonts import lettering_for
from isotop.render._hud.layout import Hud, Overlay
from isotop.render._hud.lists import Top
from isotop.render._hud.sprites import sprites
from isotop.views.canyon import Canyon


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory() as directory:
        files = Files(Path(directory, "canyon-year.bin"))
        record_a_year(files)
        history = HistoryReader(Chronicle(files))
        timelines, relief = Timelines(history, PLAIN), Canyon().scene(1).relief
        now = history.head().last.wall
        began = time.perf_counter()
        walls = itertools.cycle(timelines.at(now, None).walls[::7])
        opening = time.perf_counter() - began
        lettering, hud = lettering_for(1920, 1080), Hud()

        def move() -> None:
            wall = next(walls)
            top = Top(listing(history, PLAIN, "cpu", wall))
            overlay = Overlay(menu=top, timeline=timelines.at(now, wall))
            metrics = lettering.metrics(1920, 1080)
            sprites(
                hud.layout(Scene(relief), relief.heights, Camera(), metrics, overlay), lettering
            )

        moving = median_seconds(move, 30)
    work = "A move along the timeline: both panels read, laid out and lettered"
    opened = f"opening it: {opening * 1000:.0f} ms"
    return [Row(work, f"{moving * 1000:.0f} ms", opened, "100 ms", moving < 0.1)]
