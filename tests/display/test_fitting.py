"""Choosing a stretch of the timeline in a viewer fits it, and one can go back."""

import threading

import chronicles
import pytest
from days import BURST, DATABASE, MINUTES, recorded_day
from helpers import PATIENCE, wait_for
from stage import Stage

from isotop._display.viewer.events import Key
from isotop.render._hud.marks import Graph
from isotop.views._canyon.fitted import FittedCanyon

zone = chronicles.zone


@pytest.fixture(scope="module")
def session():
    return recorded_day(sample_ms=3_600_000)


@pytest.fixture
def stage(session, zone):
    stage = Stage((640, 400), session=session)
    with stage.viewer:
        stage.press("h", then=0.2)
        yield stage
    while session.unfit():
        pass


def on_timeline(stage, minute):
    block = next(b for b in stage.shots[-1].layout.blocks if Graph in map(type, b.marks))
    (graph,) = (mark for mark in block.marks if isinstance(mark, Graph))
    return block.x + graph.x + (minute + 0.5) / MINUTES * graph.width, block.y + graph.y + 1


def cpu_seconds(stage):
    return {each.plot: each.cpu_ns / 1e9 for each in stage.session.view.totals().plots}


@pytest.mark.slow
def test_a_drag_fits_keys_fit_a_part_of_that_and_each_goes_back(stage):
    live = stage.session.view
    start, end = on_timeline(stage, 140), on_timeline(stage, 159)
    stage.point(("press", *start, "right"), ("move", *end), ("release", *end))
    assert stage.says("fitted to Wed 15 Nov 00:20 to 00:40")
    assert (cpu_seconds(stage)[DATABASE], cpu_seconds(stage)[BURST]) == (1200, 240)
    for key in ",,z,,z":
        stage.press(key, then=0.3)
    assert cpu_seconds(stage)[DATABASE] == 180
    stage.press("Z", then=0.3)
    assert stage.says("fitted to Wed 15 Nov 00:20 to 00:40")
    stage.press("Z", then=0.3)
    assert stage.session.view is live
    assert not stage.says("fitted to")
    stage.press("Z", then=0.3)
    assert stage.says("there is nothing to go back to")


@pytest.mark.slow
def test_the_session_goes_on_while_a_stretch_is_carved_and_escape_stops_that(stage, monkeypatch):
    begun, go_on, record = threading.Event(), threading.Event(), FittedCanyon.record

    def held_up(*given, **tracers):
        begun.set()
        go_on.wait(PATIENCE)
        record(*given, **tracers)

    def draw():
        stage.now += 0.05
        stage.shots += filter(None, [stage.viewer.draw()])

    monkeypatch.setattr(FittedCanyon, "record", held_up)
    live = stage.session.view
    stage.viewer.handle(Key("z"))
    stage.viewer.handle(Key("z"))
    wait_for(lambda: draw() or (begun.is_set() and stage.says("carving that stretch")))
    before = live.totals().model_seconds
    wait_for(lambda: live.totals().model_seconds > before)
    stage.viewer.handle(Key("escape"))
    go_on.set()
    stage.run(0.3)
    assert stage.session.view is live
