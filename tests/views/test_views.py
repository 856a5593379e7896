"""One harness for every row of the view registry."""

import copy
import json
import math

import numpy as np
import pytest
from PIL import Image

from isotop import views
from isotop._scene import BOTTOM, SPAN, STRATA_ROWS, TOP
from isotop.cli import main
from isotop.model import Kind, Plot, Process, Snapshot
from isotop.render._camera import Camera
from isotop.render._choice import open_renderer
from isotop.render._frame import Frame
from isotop.render._shading import shade
from isotop.sources import DemoSource

pytestmark = pytest.mark.parametrize("name", views.names(), scope="module")


def demo_view(name):
    source = DemoSource(processes=48)
    view = views.create(name, demo=True)
    view.replay(source.history(), 2.0)
    return view


def run(view, seconds, watch=lambda: None):
    source = DemoSource(processes=48)
    for second in range(1, seconds + 1):
        view.record(source.sample(second))
        for _ in range(10):
            view.step()
            watch()


@pytest.fixture(scope="module")
def replayed(name):
    return demo_view(name)


@pytest.fixture
def view(replayed):
    return copy.deepcopy(replayed)


def assert_sound(scene, detail):
    relief, side = scene.relief, SPAN * detail + 1
    for array, shape, kind in (
        (relief.heights, (side, side), np.float32),
        (relief.dip, (side, side), np.float32),
        (relief.ground, (side, side, 4), np.uint8),
        (relief.strata, (STRATA_ROWS, 3), np.uint8),
    ):
        assert (array.shape, array.dtype) == (shape, kind)
    assert BOTTOM < relief.heights.min() <= relief.heights.max() < TOP
    assert np.abs(relief.dip).max() <= 8
    assert scene.legend
    assert all(phrase.isprintable() for phrase in scene.legend)
    for label in scene.labels:
        assert label.text.isprintable()
        assert 0 <= label.x <= SPAN
        assert 0 <= label.y <= SPAN
    if scene.trails is not None:
        assert len({len(array) for array in scene.trails}) == 1
        assert np.isfinite(scene.trails.paths).all()
        assert (scene.trails.lengths <= scene.trails.paths.shape[1]).all()


def test_a_view_has_a_picture_before_any_sample(name):
    assert_sound(views.create(name).scene(1), 1)


@pytest.mark.parametrize("detail", [1, 2, 4])
def test_a_view_keeps_the_scene_contract_at_every_detail(view, detail):
    assert_sound(view.scene(detail), detail)


def test_a_view_survives_odd_snapshots(name):
    hostile = Plot("/\x1b[2J", "\x1b]0;x\x07\udcff")
    view = views.create(name)
    for uptime, cpu_ns in ((10, 0), (10, 0), (11, 10**13), (5, 0), (6, 10**9)):
        process = Process(7, hostile, Kind.SESSION, cpu_ns, 1 << 42)
        view.record(Snapshot(uptime, 1.8e9 + uptime, (process,), memory_total=1, memory_used=9))
        view.step()
    view.record(Snapshot(7, 1.8e9, ()))
    view.step()
    assert_sound(view.scene(1), 1)


def test_an_unchanged_view_hands_out_the_same_relief(view):
    assert view.scene(1).relief is view.scene(1).relief


def test_looking_at_a_view_does_not_change_its_land(view):
    watched, start = copy.deepcopy(view), view.heightmap()
    run(view, 2)
    run(watched, 2, lambda: (watched.scene(1), watched.describe((99, 99, 9), False, False)))
    assert not np.array_equal(view.heightmap(), start)
    assert np.array_equal(view.heightmap(), watched.heightmap())


def test_the_same_replay_gives_the_same_picture(name, view):
    ours, again = view.scene(1).relief, demo_view(name).scene(1).relief
    assert np.array_equal(ours.heights, again.heights)
    assert np.array_equal(ours.ground, again.ground)


def test_a_view_answers_for_any_point_and_any_search(view):
    heights = view.scene(1).relief.heights
    spots = [(x, y) for x in range(0, 256, 51) for y in range(0, 256, 51)]
    cards = [view.describe((x, y, float(heights[y, x])), False, False) for x, y in spots]
    cards += [view.describe((SPAN, y, BOTTOM), True, False) for y in (0, SPAN)]
    assert any(cards)
    assert all(card.title.isprintable() for card in cards if card)
    assert view.find("no such \x1b thing") == []
    assert view.find("e")
    assert view.act("no such action") is None


def test_both_renderers_draw_a_view_alike(view, needs_gl):
    frame = Frame(shade(view.scene(2).relief), Camera(), 640, 360)
    pictures = []
    for choice in ("cpu", "gpu"):
        renderer = open_renderer(choice)
        pictures.append(renderer.pixels(frame)[..., :3].astype(float))
        renderer.close()
    assert pictures[0].std() > 20
    assert np.abs(pictures[0] - pictures[1]).mean() < 2


@pytest.mark.slow
def test_the_command_line_draws_maps_and_checks_a_view(name, capsys, tmp_path):
    picture, heightmap = tmp_path / "picture.png", tmp_path / "heights.png"
    files = ("--output", str(picture), "--width", "480", "--heightmap", str(heightmap))
    assert main(["--view", name, "--demo", "--renderer", "cpu", *files, "--check", "--json"]) == 0
    checks = json.loads(capsys.readouterr().out)
    assert len(checks) == {"canyon": 9, "river": 4}[name]
    assert all(check["passed"] and math.isfinite(check["measured"]) for check in checks)
    with Image.open(picture) as drawn, Image.open(heightmap) as mapped:
        assert drawn.size == (480, 270)
        assert mapped.size == (256, 256)
        assert np.ptp(np.asarray(mapped)) > 5000


def test_a_subclass_with_its_own_record_can_still_replay(name):
    view = type(views.create(name))

    class Own(view):
        def record(self, snapshot):
            raise AssertionError("a replay never went through it")

    own, plain = Own(), view()
    for each in (own, plain):
        each.replay([Snapshot(seconds, 1e9 + seconds, ()) for seconds in (0, 600)], 0)
    assert (own.heightmap() == plain.heightmap()).all()
