"""The controls, through the Viewer that every display shares."""

import itertools
import math
import threading

import pytest
from helpers import ROOT, wait_for
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from stage import KEY, LEGEND, MESAS, PLAIN, RADIUS, Stage, relief, steady_rain, words

from isotop._display.viewer.controls import ACTIONS, CONTROLS
from isotop._display.viewer.events import Key, Pointer, Wheel
from isotop._display.viewer.explorer import EXPLAINING_SECONDS, HOVER_SECONDS, TOUR_STOP_SECONDS
from isotop._display.viewer.pace import ATTENTION, BUDGET, Pacer
from isotop._numeric import compiling
from isotop._scene import BOTTOM, SPAN, Place, Timeline
from isotop.render._camera import Camera
from isotop.render._hud.fonts import lettering_for
from isotop.render._hud.marks import Metrics, Text
from isotop.render._picking import visible

CENTRE = (600, 350)
ALPHA = MESAS[0][1:]


@pytest.fixture
def stage():
    stage = Stage()
    with stage.viewer:
        stage.run(0.2)
        yield stage


def test_the_manual_lists_exactly_the_table_of_controls():
    manual = (ROOT / "docs/controls.md").read_text()
    table = manual.split("| Keys | Effect |\n|---|---|\n")[1].split("\n\n")[0]
    assert table.splitlines() == [f"| `{c.keys}` | {c.effect} |" for c in CONTROLS]


def test_no_key_has_two_meanings():
    assert len(ACTIONS) == sum(len(control.bindings) for control in CONTROLS)


def test_help_shows_every_control_and_the_colour_key_even_without_a_legend(stage):
    stage.press("L", "?")
    assert {control.effect for control in CONTROLS} | {name for name, _ in KEY} <= set(stage.words)
    stage.press("?")
    assert not stage.says("Controls")
    assert set(LEGEND) <= set(stage.words)
    stage.press("?")
    assert not stage.says("The legend")


def test_help_scrolls_in_a_short_terminal(stage):
    stage.viewer.resize(Metrics(80, 12, (160, 48)))
    stage.press("?")
    assert "quit" not in stage.words
    stage.press("up")
    assert "quit" in stage.words


@pytest.mark.parametrize(
    ("keys", "direction"),
    [
        (("left", "a"), (1, 0)),
        (("right", "d"), (-1, 0)),
        (("up", "w"), (0, 1)),
        (("down", "s"), (0, -1)),
    ],
)
def test_arrows_and_wasd_pan_along_the_screen(stage, keys, direction):
    for key in keys:
        before = stage.pixel_of(*ALPHA)
        stage.press(key)
        moved = [new - old for new, old in zip(stage.pixel_of(*ALPHA), before, strict=True)]
        assert [part / math.hypot(*moved) for part in moved] == pytest.approx(direction, abs=1e-6)


def test_dragged_land_stays_under_the_pointer_and_is_not_inspected(stage):
    x, y = stage.pixel_of(*ALPHA)
    stage.point(
        ("press", x, y), ("move", x + 30, y), ("move", x + 90, y + 40), ("release", x + 90, y + 40)
    )
    assert stage.pixel_of(*ALPHA) == pytest.approx((x + 90, y + 40))
    assert not stage.says("this is")


def test_the_point_under_the_pointer_holds_still_all_through_a_zoom(stage):
    pixel = stage.pixel_of(*ALPHA)
    stage.viewer.handle(Wheel(*pixel, 4))
    zooms = []
    for _ in range(20):
        stage.run(0.05)
        zooms.append(stage.frame.camera.zoom)
        assert stage.pixel_of(*ALPHA) == pytest.approx(pixel, abs=0.01)
    assert zooms == sorted(zooms)
    assert len(set(zooms)) > 4
    assert zooms[-1] == pytest.approx(1.2**4)


def test_turns_tilts_and_top_down_are_undone_by_reset(stage):
    stage.press("e")
    assert stage.frame.camera.yaw == 135
    stage.press("Q", "Q", "pageup")
    assert (stage.frame.camera.yaw, stage.frame.camera.pitch) == (-45, 40)
    stage.press("t")
    assert stage.frame.camera.pitch == 90
    stage.press("t")
    assert stage.frame.camera.pitch == 40
    stage.press(*["pagedown"] * 9, "+")
    assert stage.frame.camera.pitch == 10
    stage.press("home", then=2)
    assert stage.frame.camera == Camera()


@pytest.mark.parametrize(
    "metrics", [Metrics(80, 24, (320, 192)), lettering_for(720, 405).metrics(720, 405)]
)
def test_a_small_display_keeps_the_block_clear_of_the_legend_and_timeline(stage, metrics):
    def gap():
        front = metrics.from_picture(*stage.pixel_of(SPAN, SPAN, BOTTOM))[1]
        return min(block.y for block in stage.shots[-1].layout.blocks) - front

    stage.view.actions += ["a phrase of some length"] * 8
    stage.viewer.resize(metrics)
    stage.press("l", then=2)
    assert gap() > -0.5
    stage.view.timeline = Timeline("Monday", "now", "noon", 0.5, (0.0, 1.0))
    stage.run(3)
    assert stage.says("noon")
    assert gap() > -0.5
    framed = stage.frame.camera
    stage.view.actions.clear()
    stage.press("+", "left", "r", then=3)
    assert stage.frame.camera == framed
    stage.view.timeline = None
    stage.press("L", then=3)
    assert stage.frame.camera == Camera()


def test_close_up_the_camera_orbits_the_land_in_the_middle(stage):
    x, y = stage.pixel_of(*ALPHA)
    stage.point(("press", x, y), ("move", *CENTRE), ("release", *CENTRE), ("leave", 0, 0))
    stage.press("+", "+", "+", "+", then=1.5)
    stage.point(("press", 500, 300, "right"), ("move", 900, 320), ("release", 900, 320), then=1)
    assert stage.frame.camera.yaw == pytest.approx(-45)
    assert stage.pixel_of(*ALPHA) == pytest.approx(CENTRE, abs=4)


def test_hover_names_and_click_inspects_tops_and_cliffs_from_every_quarter(stage):
    for _ in range(4):
        yaw = math.radians(stage.frame.camera.yaw)
        for name, x, y, top in MESAS:
            cliff = (x + RADIUS * math.sin(yaw), y + RADIUS * math.cos(yaw), top - 4)
            for point in ((x, y, top), cliff):
                pixel = stage.pixel_of(*point)
                stage.point(("move", *pixel))
                assert f"this is {name}" in stage.words
                assert "memory" not in stage.words
                stage.click(*pixel)
                assert f"{x} MiB" in stage.words
                stage.press("escape", then=0.1)
                assert not stage.says("this is")
        stage.press("e")


def test_a_name_goes_when_the_pointer_leaves_or_is_left_lying(stage):
    for step, wait in (("leave", 0.2), ("move", HOVER_SECONDS + 1)):
        stage.point(("move", *stage.pixel_of(*ALPHA)))
        assert stage.says("this is alpha")
        stage.point((step, *stage.pixel_of(*ALPHA)), then=wait)
        assert not stage.says("this is alpha")


def test_clicking_the_sky_closes_the_inspector_but_clicking_the_inspector_does_not(stage):
    stage.click(*stage.pixel_of(*ALPHA))
    card = stage.shots[-1].layout.blocks[-1]
    stage.click(card.x + 5, card.y + 5)
    assert stage.says("this is alpha")
    stage.click(5, 5)
    assert not stage.says("this is alpha")


def test_search_takes_every_letter_and_flies_to_each_match_in_turn(stage):
    stage.press("/", "q", then=0.2)
    assert "no match" in stage.words
    assert not stage.viewer.done
    stage.press("backspace", *"alp", "enter", then=4)  # Enter comes before the answer
    assert stage.pixel_of(*ALPHA) == pytest.approx(CENTRE, abs=1)
    assert stage.says("this is alpha")
    stage.press("n", then=4)
    assert stage.pixel_of(*MESAS[2][1:]) == pytest.approx(CENTRE, abs=1)
    stage.press("n", then=4)
    assert stage.says("this is alpha")


def test_a_flight_rises_until_a_place_behind_a_mesa_is_in_sight(stage):
    place = (ALPHA[0] - 18, ALPHA[1] - 18, PLAIN)
    stage.view.labels = (Place("hollow", *place[:2]),)
    stage.run(1.5)
    assert "hollow" not in stage.words
    stage.press("/", "h", "enter", then=4)
    assert visible(stage.frame.surface.heights, stage.viewer.rig.projection(), place)
    assert "hollow" in stage.words


def test_the_tour_visits_every_landmark_and_ends_when_the_user_steers(stage):
    stage.view.labels = (Place("a storm over level ground", 128, 128), *stage.view.labels)
    stage.run(1.5)
    stage.press("g", then=0)
    for name, *point in MESAS:
        stage.run(TOUR_STOP_SECONDS - 1, step=0.25)
        assert stage.pixel_of(*point) == pytest.approx(CENTRE, abs=1)
        assert stage.says(f"this is {name}")
        stage.run(1, step=0.25)
    stage.press("left", then=2)
    camera = stage.frame.camera
    stage.run(2 * TOUR_STOP_SECONDS, step=0.5)
    assert stage.frame.camera == camera


def test_a_views_labels_never_lie_over_another_views_land():
    stage = Stage((400, 300), detailed=True)
    stage.other.relief, stage.other.labels = relief(lift=9), (Place("theirs", 170, 170),)
    with stage.viewer:
        stage.run(0.3)
        first, before = stage.frame.photo, len(stage.shots)
        assert first is not None
        stage.press("tab", then=0.3)
    frames = [frame for frame, layout in stage.shots[before:] if "theirs" in words(layout)]
    assert frames
    for frame in frames:
        assert frame.surface.heights.min() == PLAIN + 9
        assert frame.drape is None
        assert frame.photo is None or (frame.photo == frames[-1].photo).all()


def test_labels_and_legend_come_and_go_and_a_wallpaper_has_no_words():
    stage = Stage(legend=False)
    with stage.viewer:
        stage.run(0.2)
        assert stage.shots[-1].layout == ((), ())
        stage.press("l")
        assert sorted(stage.words) == ["alpha mesa", "alpine mesa", "beta mesa"]
        stage.press("l", "L")
        assert stage.says("droplets")
        assert not stage.says("alpha")


def test_view_keys_reach_the_view_on_its_one_thread_and_show_at_once(stage):
    stage.press("y", "[", "]", "end", "x", "/", "a", "escape", then=0.2)
    assert stage.view.actions == ["strata", "earlier", "later", "now", "drop"]
    assert {"did drop", "drop"} <= set(stage.words)
    assert len(stage.view.threads) == 1
    assert threading.current_thread() not in stage.view.threads


def test_tab_and_the_picker_change_view(stage):
    for keys, name in [
        (["tab"], "others"),
        (["backtab"], "mesas"),
        (["v", "down", "enter"], "others"),
        (["v", "1"], "mesas"),
        (["v", "down", "escape"], "mesas"),
    ]:
        stage.press(*keys, then=0.2)
        assert stage.session.name == name
    stage.press("v", then=0.2)
    block = next(b for b in stage.shots[-1].layout.blocks if "Views" in b.marks[0])
    row = next(mark for mark in block.marks if isinstance(mark, Text) and "others" in mark.text)
    stage.click(block.x + row.x, block.y + row.y + 3)
    assert stage.session.name == "others"


def test_screenshots_never_overwrite_and_a_failure_is_only_a_notice(stage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stage.press("o", "o", then=0.2)
    assert [Image.open(file).size for file in tmp_path.glob("isotop-*.png")] == [(1600, 933)] * 2
    gone = tmp_path / "gone"
    gone.mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    stage.press("o", then=0.2)
    assert stage.says("cannot save the picture")


def test_an_unchanged_picture_is_not_drawn_again(stage):
    stage.run(EXPLAINING_SECONDS + 1, step=1)  # the legend shortens once
    drawn = len(stage.shots)
    stage.run(30, step=0.25)
    assert stage.view.calls["scene"] > 1
    assert len(stage.shots) == drawn
    assert stage.frame.fine


@pytest.mark.parametrize("how", ["hidden", "paused"])
def test_hidden_or_paused_nothing_is_built_or_drawn_and_recording_goes_on(stage, how):
    stage.run(EXPLAINING_SECONDS + 1, step=1)  # the legend shortens once
    stage.view.trails, stage.view.lively = steady_rain(), True
    stage.run(2)
    stage.viewer.hidden = how == "hidden"
    stage.press(*["P"] * (how == "paused"), then=6)
    drawn, calls = len(stage.shots), stage.view.calls.copy()
    stage.run(30, step=0.25)
    wait_for(lambda: stage.view.calls["record"] > calls["record"] + 1)
    assert (len(stage.shots), stage.view.calls["scene"]) == (drawn, calls["scene"])
    stage.viewer.hidden = False
    stage.press(*["P"] * (how == "paused"))
    assert len(stage.shots) > drawn + 10


@pytest.mark.parametrize("renewal", [1.0, 0.3])
def test_a_lively_view_is_renewed_as_often_as_it_asks_whatever_its_frames_cost(stage, renewal):
    stage.view.renewal = renewal
    stage.view.trails, stage.view.lively, stage.frame_cost = steady_rain(), True, 0.05
    stage.run(2)
    before = stage.view.calls["scene"]
    stage.run(10)
    assert stage.view.calls["scene"] - before == pytest.approx(10 / renewal, rel=0.15)


def test_new_land_fades_in(stage):
    stage.view.relief, stage.view.lively = relief(lift=6.0), True
    stage.run(2.5)
    levels = [float(shot.frame.surface.heights[0, 0]) for shot in stage.shots]
    assert (levels[0], levels[-1]) == (PLAIN, PLAIN + 6)
    assert all(0 <= later - earlier < 1.1 for earlier, later in itertools.pairwise(levels))


def test_frames_keep_to_the_rate_asked_for():
    pacer, frames = Pacer(30, 0.0, float), 0
    for now in (tick * 0.007 for tick in range(1429)):
        if not pacer.until_frame(now):
            pacer.drew(now)
            frames += 1
    assert frames == pytest.approx(300, abs=1)


def test_a_failure_on_the_sessions_thread_is_raised_in_the_frame_loop(stage):
    stage.view.failure = OSError("broken")
    with pytest.raises(OSError, match="broken"):
        wait_for(lambda: stage.run(0.05))


@pytest.mark.parametrize("frame_cost", [0.01, 0.05, 0.3])
def test_left_alone_in_the_rain_it_spends_its_budget_and_no_more(stage, frame_cost):
    stage.view.trails, stage.frame_cost = steady_rain(), frame_cost
    stage.run(ATTENTION + 10)
    cpu, now = stage.cpu, stage.now
    stage.run(60)
    assert (stage.cpu - cpu) / (stage.now - now) == pytest.approx(BUDGET, rel=0.15)
    drawn = len(stage.shots)
    stage.point(("move", 5, 5), then=1)
    assert len(stage.shots) - drawn >= 19


def test_left_alone_the_budget_goes_on_frames_and_not_on_waking_up(stage):
    stage.view.trails, stage.frame_cost = steady_rain(), 0.012
    stage.run(ATTENTION + 1)
    drawn, end = len(stage.shots), stage.now + 10
    while stage.now < end:
        rest = stage.viewer.rest()
        stage.cpu += 0.001
        stage.run(rest, step=rest)
    assert (len(stage.shots) - drawn) * stage.frame_cost > 0.7 * 10 * BUDGET


def test_one_dear_frame_does_not_stop_the_rain_and_is_paid_for_later(stage):
    stage.view.trails, stage.frame_cost = steady_rain(), 0.02
    stage.run(ATTENTION + 1)
    cpu, drawn = stage.cpu, len(stage.shots)
    stage.cpu += 0.6
    stage.run(3)
    assert len(stage.shots) - drawn >= 5
    stage.run(57)
    assert stage.cpu - cpu == pytest.approx(60 * BUDGET, rel=0.03)


def test_compiling_a_kernel_is_not_charged_to_the_budget(stage):
    stage.view.trails, stage.frame_cost = steady_rain(), 0.02
    stage.run(ATTENTION + 1)
    compiling.begin("kernel")
    stage.cpu += 4
    stage.run(10)
    drawn = len(stage.shots)
    stage.run(2)
    assert len(stage.shots) - drawn == pytest.approx(2 * BUDGET / 0.02, abs=2)


_places = st.floats(-50, 1300)
_events = st.one_of(
    st.sampled_from([*sorted(set(ACTIONS) - {"o"}), "enter", "backspace", "1", "界", " "]).map(Key),
    st.builds(Wheel, _places, _places, st.floats(-1e6, 1e6)),
    st.builds(
        Pointer,
        st.sampled_from(["move", "press", "release", "leave"]),
        _places,
        _places,
        st.sampled_from(["left", "middle", "right"]),
    ),
)


@pytest.mark.slow
@settings(max_examples=12)
@given(st.lists(_events, min_size=20, max_size=60), st.integers(0, 5))
def test_any_input_leaves_a_sound_camera_even_before_the_first_picture(events, early):
    stage = Stage()
    with stage.viewer:
        for number, event in enumerate(events):
            stage.viewer.handle(event)
            stage.run(0.05 * (number >= early))
    camera = stage.frame.camera
    assert -25 <= camera.pitch <= 35 if camera.vista else 9.99 <= camera.pitch <= 90.01
    assert 0.49 <= camera.zoom <= 12.01
    assert all(abs(along) < 400 for along in camera.target)
