"""Each question about what happened, put to a viewer in at most three actions."""

import os
import queue
import threading
import time
from unittest import mock

import chronicles
import pytest
from days import BURSTING, LEAK, LEAKING, MINUTES, at, recorded_day
from helpers import PATIENCE, wait_for
from hypothesis import given
from hypothesis import strategies as st
from stage import Stage, relief, words

from isotop._base import abandoning
from isotop._base.errors import Unreadable
from isotop._commands.watch import absence
from isotop._display.viewer.events import Key, Wheel
from isotop._display.viewer.explorer import WELCOME_SECONDS
from isotop._insight.history import HistoryReader
from isotop._record.chronicle.store import Chronicle
from isotop._record.location import this_machine
from isotop._record.recorder import Recorder
from isotop._scene import Card, Entry, Listing, Place, Scene, Timeline, TimelineLayer
from isotop.render._camera import Camera
from isotop.render._hud.fonts import lettering_for
from isotop.render._hud.layout import Hud, Overlay
from isotop.render._hud.lists import Menu, Top
from isotop.render._hud.marks import Graph, Metrics, Text
from isotop.render._hud.sprites import sprites

zone = chronicles.zone
TERMINAL = Metrics(80, 24, (160, 96))


@pytest.fixture(scope="module")
def session():
    return recorded_day(sample_ms=3_600_000)


@pytest.fixture
def look(session, zone):
    """Opens a viewer, in a terminal of 80 x 24."""
    stages = []

    def open_viewer(away_since=None):
        session.away_since = away_since
        stages.append(stage := Stage(session=session))
        stage.viewer.resize(TERMINAL)
        stage.viewer.__enter__()
        stage.run(0.2)
        return stage

    yield open_viewer
    stages[0].viewer.close()
    session.view.act("now")


def track(stage):
    """The timeline's first column, row and width."""
    block = next(b for b in stage.shots[-1].layout.blocks if b.y + b.height == 24)
    (graph,) = (mark for mark in block.marks if isinstance(mark, Graph))
    return block.x + graph.x, block.y + graph.y, graph.width


def test_the_picture_has_no_panels_and_a_legend_of_two_rows_until_asked(look):
    stage = look()
    blocks = stage.shots[-1].layout.blocks
    assert not any(isinstance(mark, Graph) for block in blocks for mark in block.marks)
    (legend,) = (
        block for block in blocks if "? help" in [getattr(m, "text", "") for m in block.marks]
    )
    assert (legend.y, legend.height) == (22, 2)
    assert not stage.says("kernel")
    stage.press("?", "?", then=0.1)
    assert stage.says("lifts a mesa")
    assert stage.says("kernel")


def test_the_legends_explanations_give_way_to_the_time_the_load_and_the_memory(look):
    stage = look()
    stage.viewer.resize(stage.metrics)
    stage.run(28, step=14)
    assert stage.says("uplift = memory")
    stage.run(4, step=2)
    assert {"02:00", "1.05 of 4 cores", "4.0 GiB of 16.0 GiB"} <= set(stage.words)
    assert not any(map(stage.says, (" = ", "strata decorative", "age ")))
    stage.press("?", "?", then=0.1)
    assert stage.says("uplift = memory")
    stage.press("escape", "[", then=0.3)
    assert stage.says("the land as it was")
    assert not stage.says("of 4 cores")
    stage.press("L", "L", then=0.1)
    assert stage.says("uplift = memory")


def test_a_row_of_the_list_flies_to_its_land_and_lights_it(look):
    stage = look()
    stage.press("m", then=0.2)
    assert stage.says("3.0 GiB")
    plain = stage.frame.surface
    stage.press("enter", then=3)
    assert stage.frame.camera.zoom > 2
    assert stage.viewer._explorer.spotlight()
    assert stage.frame.surface is not plain
    assert {"Top by memory, now", "cgroup", "processes"} <= set(stage.words)
    stage.press("m", then=0.1)
    assert not stage.says("Top by")


@pytest.mark.parametrize("columns", [40, 60, 80, 100, 140, 200])
@pytest.mark.parametrize("spot", [(0, 255, 0), (128, 128, 9), (255, 0, 0)])
def test_the_list_never_keeps_the_inspector_from_showing(columns, spot):
    entry = Entry(Place("a long name " * 3, 1, 1), ("100%", "1.0 GiB", "-", "1,234 s"), (0, 1))
    listing = Listing("Top", "", ("CPU", "MEMORY", "DISK/S", "30 MIN"), (entry,) * 12, 0)
    overlay = Overlay(card=Card("it", (("cgroup", "a/b/" * 9),)), inspected=spot, menu=Top(listing))
    metrics = Metrics(columns, 24, (2 * columns, 96))
    shown = words(Hud().layout(Scene(LAND), LAND.heights, Camera(), metrics, overlay))
    assert "cgroup" in shown
    assert ("100%" in shown) == (columns >= 80)


def test_a_spike_is_named_under_the_pointer_and_a_click_goes_there(look):
    stage = look()
    stage.press("h", "c", then=0.2)
    left, row, width = track(stage)
    column = left + width * (BURSTING[2] + 0.5) / MINUTES
    stage.point(("move", column, row))
    assert stage.says("(burst 0.80, postgres 1.00)")
    stage.click(column, row)
    assert stage.says("Top by CPU, Wed 15 Nov 00:3")
    assert {"burst", "80%"} <= set(stage.words)
    stage.run(0.5)
    assert stage.says("the land as it was")

    stage.point(("press", column, row), ("move", left, 3))
    assert stage.says("Top by CPU, Tue 14 Nov 22:0")
    stage.point(("move", 200, 3), ("release", 200, 3), then=0.6)
    assert stage.says("Top by CPU, now")
    assert not stage.says("the land as it was")


def test_the_timeline_follows_the_list_and_names_the_moments_leader_first(look):
    stage = look()
    stage.press("h", "m", then=0.2)
    assert stage.says("top 5.0 GiB")
    stage.press("i", then=0.2)
    assert stage.says("top 10 MiB/s")
    stage.press("i", then=0.2)
    assert stage.says("top 1.85 cores")
    layers = tuple(TimelineLayer(f"{n} " * 12, (1, 2, 3), (0.2, n / 9)) for n in range(5))
    timeline = Timeline("a", "b", "Wed 15 Nov 00:30", 0.9, (1, 1), (), layers, "2.00 cores")
    layout = Hud().layout(
        Scene(LAND, timeline=timeline), LAND.heights, Camera(), TERMINAL, Overlay()
    )
    assert words(layout)[2].startswith("4 4")


def test_the_keys_and_the_wheel_move_along_the_timeline_and_zoom_it(look):
    stage = look()
    stage.press("h", then=0.2)
    stage.press(",", ",", ",", then=0.5)
    assert stage.says("Wed 15 Nov 01:56")
    assert stage.says("22:")
    for _ in range(2):
        stage.viewer.handle(Wheel(77, track(stage)[1], 1))
    stage.run(0.2)
    assert not stage.says("22:")
    stage.press("end", "h", then=0.5)
    assert not stage.says("top 1.")


def test_someone_who_has_been_away_is_told_and_led_to_the_time_and_place(look):
    stage = look(away_since=at(60))
    stage.run(0.3)
    assert stage.says("While you were away")
    assert "leaky started and grew to 2.0 GiB" in " ".join(stage.words)
    while not any(m.text.startswith("leaky") and m.colour[2] == 120 for m in texts(stage)):
        stage.press("down", then=0.1)
    stage.press("enter", then=3)
    assert stage.frame.camera.target[:2] == LEAK.cell
    assert stage.viewer._explorer.timeline_state.timeline.shown == "Wed 15 Nov 00:09"
    assert at(LEAKING[-1]) == stage.session.view.viewed_time
    assert {"memory then", "2.0 GiB"} <= set(stage.words)


def texts(stage):
    return [m for b in stage.shots[-1].layout.blocks for m in b.marks if isinstance(m, Text)]


def test_the_welcome_leaves_by_itself_and_there_is_none_when_nothing_happened(look):
    stage = look(away_since=at(60))
    stage.run(WELCOME_SECONDS + 2, step=WELCOME_SECONDS / 2 + 1)
    stage.run(WELCOME_SECONDS + 2, step=WELCOME_SECONDS / 2 + 1)
    assert not stage.says("While you were away")
    stage.press("u", then=0.2)
    assert stage.says("What happened in the last 24 hours")


class Gate:
    """Holds up the next read of history by a question, until that is abandoned."""

    def __init__(self, monkeypatch):
        self.reached, self.outcomes = threading.Event(), queue.SimpleQueue()
        read = Chronicle.read

        def held(chronicle, question):
            abandoned = abandoning.signal.get()
            if abandoned is None or self.reached.is_set():
                return read(chronicle, question)
            self.reached.set()
            self.outcomes.put(abandoned.wait(PATIENCE))
            try:
                return read(chronicle, question)
            except abandoning.Abandoned:
                self.outcomes.put("stopped")
                raise

        monkeypatch.setattr(Chronicle, "read", held)

    def was_abandoned(self):
        return self.outcomes.get(timeout=2 * PATIENCE)


def draw_until(stage, condition):
    """`Stage.run` would wait for every question."""

    def met():
        stage.now += 0.05
        if shot := stage.viewer.draw():
            stage.shots.append(shot)
        return condition()

    wait_for(met)


@pytest.fixture(scope="module")
def sampling_session():
    return recorded_day(sample_ms=20)


@pytest.mark.slow
@pytest.mark.parametrize("key", ["u", "c", "h", "y", "["])
def test_samples_go_on_during_a_question_and_closing_abandons_it(
    sampling_session, monkeypatch, key
):
    session = sampling_session
    stage, gate = Stage(session=session), Gate(monkeypatch)
    with stage.viewer:
        stage.viewer.handle(Key(key))
        draw_until(stage, gate.reached.is_set)
        for _ in range(3):
            last = session.view.cursor
            wait_for(lambda: session.view.cursor != last)  # noqa: B023
    session.view.history.dated = False
    assert gate.was_abandoned()


def test_the_list_goes_on_beside_a_slow_digest_which_escape_stops(look, monkeypatch):
    stage = look()
    stage.press("m", then=0.1)
    gate = Gate(monkeypatch)
    stage.viewer.handle(Key("u"))
    stage.viewer._explorer.timeline_state._asked_at = stage.now  # so the digest reads first
    draw_until(stage, lambda: gate.reached.is_set() and stage.says("reading history"))
    stage.viewer.handle(Key("c"))
    draw_until(stage, lambda: stage.says("Top by CPU, now"))
    assert gate.outcomes.empty()
    stage.press("escape", then=0.1)
    assert gate.was_abandoned()
    assert gate.outcomes.get(timeout=PATIENCE) == "stopped"
    assert not stage.says("reading history")


@pytest.mark.parametrize(
    ("keys", "answer"),
    [
        (["c"], "Top by CPU, now"),
        (["h"], "top 1.85 cores"),
        (["u"], "What happened"),
        (["y"], "strata = history"),
        (["["], "the land as it was"),
        ([], "While you were away"),
    ],
)
def test_history_that_cannot_be_read_is_said_to_be_so_and_is_read_again(
    look, session, monkeypatch, keys, answer
):
    def fail(chronicle, question):
        raise Unreadable("the file is locked")

    with monkeypatch.context() as patch:
        patch.setattr(Chronicle, "read", fail)
        stage = look(away_since=None if keys else at(60))
        stage.viewer.resize(stage.metrics)
        stage.press(*keys, then=0.3)
        assert stage.says("the file is locked")
        assert not stage.says(answer)
    if keys in (["u"], ["["]):
        stage.press(*keys, then=0.3)
    else:
        session.view.history._forget()  # as 15 seconds of samples would
        stage.run(40, step=20)
    session.view.history.dated = False
    assert stage.says(answer)
    assert not stage.says("the file is locked") or keys in (["u"], ["["])


def test_the_inspector_gives_no_past_that_it_cannot_read(look, monkeypatch):
    stage = look()
    stage.press("m", "[", then=0.3)
    stage.viewer.resize(stage.metrics)
    monkeypatch.setattr(
        HistoryReader, "past_usage", mock.Mock(side_effect=Unreadable("it is locked"))
    )
    stage.press("enter", then=0.5)
    assert {"unknown", "it is locked"} <= set(stage.words)
    assert not stage.says("memory then")


def test_an_absence_runs_from_the_end_of_the_last_viewer():
    recorder = Recorder(this_machine(), "a test")
    with absence(recorder) as first:
        assert first == pytest.approx(time.time() - 86400, abs=60)
    with absence(recorder) as soon_after:
        assert soon_after is None
    os.utime(this_machine().land.with_suffix(".seen"), (1e9, 1e9))
    with absence(recorder) as since:
        assert since == 1e9
    recorder.close()


LAND = relief()
sizes = st.builds(
    lambda w, h: Metrics(w, h, (2 * w, 4 * h)), st.integers(16, 200), st.integers(3, 60)
)
sizes |= st.builds(
    lambda w, h: lettering_for(w, h).metrics(w, h), st.integers(160, 2000), st.integers(90, 1200)
)


@given(sizes, st.text(max_size=60), st.booleans(), st.floats(0, 1), st.floats(0, 1))
def test_the_panels_stay_in_their_blocks_and_names_stay_text(metrics, name, digest, across, down):
    entry = Entry(
        Place(name, 1, 1), ("100%", "1.0 GiB", "-", "1,234 s", "4194304 +12"), (0, 1, 0.5)
    )
    listing = Listing(name, name, ("CPU", "MEMORY", "DISK/S", "30 MIN", "PID"), (entry,) * 12, 2)
    menu = Menu(name, ((f"{name} " * 4, ""),) * 9, 8, name, central=False, wraps=True)
    values = (0.0, 1.0, 0.5) * 100
    timeline = Timeline(
        "start", "end", name, 1.2, values, (0.2,), (TimelineLayer(name, (1, 2, 3), values),) * 1,
        "2 cores", ((0.1, "12:00"), (0.6, "2 Jun")), (name,) * 300, values,
    )  # fmt: skip
    overlay = Overlay(
        hint="? help",
        menu=menu if digest else Top(listing, 11, name),
        timeline=timeline,
        pointer=(across * metrics.width, (0.8 + down / 5) * metrics.height),
    )
    layout = Hud().layout(Scene(LAND, legend=(name, "b")), LAND.heights, Camera(), metrics, overlay)
    assert all(text.isprintable() for text in words(layout))
    for block in layout.blocks:
        for mark in block.marks:
            text = isinstance(mark, Text)
            width = metrics.measure(mark.text, mark.style) if text else getattr(mark, "width", 1)
            assert 0 <= mark.x <= block.width - width, mark
            assert 0 <= mark.y <= block.height - getattr(mark, "height", metrics.line), mark
    if metrics.line > 1:
        sprites(layout, lettering_for(*metrics.picture))
