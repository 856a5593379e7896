"""The vista in a live view, the screensaver, and the flags that choose them."""

import math
import random
import time

import numpy as np
import pytest
import stage
from helpers import PATIENCE
from PIL import Image
from stage import Stage

from isotop._base.errors import Failure, UsageError
from isotop._commands.arguments import parse
from isotop._display.aim import Aim, aim_of
from isotop._display.export import still
from isotop._display.viewer.events import Key, Pointer
from isotop._display.viewer.screensaver import Screensaver
from isotop.cli import main
from isotop.render._camera import projection
from isotop.render._photo.photograph import photograph
from isotop.render._picking import ground
from isotop.render._vista.viewpoints import circling

SIZE = 640, 360
FACING_A_MESA = Aim((0, 4, 1, 120, 290, 30), 1)


def test_v_stands_in_the_land_and_goes_back_and_k_tells_flags_that_give_the_same_camera():
    scene = Stage(SIZE)
    with scene.viewer as viewer:
        scene.run(0.2)
        home = scene.frame.camera
        for keys, vista in (("+de", False), ("Vbwe+", True)):
            scene.press(*keys, "k", then=3)
            camera, options = scene.frame.camera, parse(viewer.told.split())
            again = aim_of(options, scene.view).camera(scene.view.scene(), *SIZE)
            assert scene.says("--camera") and camera.vista == again.vista == vista
            assert (camera.yaw % 360, camera.pitch, camera.zoom, *camera.target) == pytest.approx(
                (again.yaw, again.pitch, again.zoom, *again.target), abs=0.06
            )
        scene.press("V")
        assert scene.frame.camera == home


def test_no_walk_ends_up_inside_rock_and_nor_does_rising_land_bury_the_eye():
    scene, dice = Stage((160, 90)), random.Random(3)
    scene.viewer.rig.aim = Aim((0, 4, 1, 120, 240, -50), 1)
    with scene.viewer:
        scene.run(0.2)
        for key in ["w"] * 6 + dice.choices(["w", "w", "a", "e", "pagedown", "b"], k=30):
            scene.press(key, then=0.1)
        eyes = [shot.frame.camera.target for shot in scene.shots]
        clearances = [z - ground(scene.view.relief.heights, x, y) for x, y, z in eyes]
        assert min(clearances) > 2 and len(set(eyes)) > 40
        scene.view.relief = stage.relief(lift=35)
        scene.run(4)
        x, y, z = scene.frame.camera.target
        assert z > ground(scene.view.relief.heights, x, y) + 2


def test_a_vista_is_labelled_and_inspected_and_keeps_its_detail_while_one_looks_round():
    scene = Stage(SIZE, detailed=True)
    scene.viewer.rig.aim = FACING_A_MESA
    with scene.viewer as viewer:
        scene.run(1)
        assert scene.says("alpine mesa")
        before = scene.pixel_of(120, 200, 24)
        for step in (("press", 300, 100), ("move", 340, 110)):
            viewer.handle(Pointer(*step))
        scene.now += 0.01
        moving = viewer.draw().frame
        assert scene.pixel_of(120, 200, 24) == pytest.approx(np.add(before, (40, 10)), abs=1)
        errors = abs(
            photograph(scene.view.relief, moving.camera, *SIZE).pixels * 1.0 - moving.photo
        )
        assert errors[30:-30, 80:-30].mean() < 3 and errors[:, :30].mean() < 8
        scene.point(("release", 340, 110))
        scene.click(*scene.pixel_of(120, 218, 18))
        assert scene.says("this is alpine")


def test_the_screensaver_drifts_from_vista_to_vista_without_words_until_a_key():
    scene = Stage((160, 90))
    parts = scene.session, None, scene.metrics
    scene.viewer = Screensaver(*parts, clock=lambda: scene.now)
    with scene.viewer as viewer:
        deadline = time.monotonic() + PATIENCE
        while len({shot.frame.camera for shot in scene.shots[:-20]}) < 2:
            assert time.monotonic() < deadline
            scene.now += 0.25
            scene.shots += filter(None, [viewer.draw()])
            time.sleep(0.001)
        pictures = np.array([shot.frame.photo for shot in scene.shots], float)
        assert (pictures[0][:, 10:] == pictures[120][:, :-10]).all()
        assert abs(np.diff(pictures, axis=0)).mean((1, 2, 3)).max() < 6, "a cut"
        assert not any(shot.layout.blocks for shot in scene.shots)
        viewer.handle(Pointer("move", 5, 5))
        assert not viewer.done
        viewer.handle(Key("z"))
        assert viewer.done


def test_a_vista_follows_the_clock_but_for_the_demo_and_the_settings_choose_too(tmp_path):
    lines = ("", "--vista", "--screensaver", "--demo --vista 2")
    assert [parse(line.split()).sky for line in lines] == ["dusk", "now", "now", "dusk"]
    (tmp_path / "a.toml").write_text('sky = "now"\nlatitude = -52.5\nlongitude = 13.4')
    options = parse(["--config", str(tmp_path / "a.toml")])
    assert (options.sky, options.latitude, options.longitude) == ("now", -52.5, 13.4)


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("--vista 0", "from 1 to 12"),
        ("--vista --camera 0,60", "pitch, give a number from -25 to 35"),
        ("--vista 2 --camera 0,0,1,5,5,50", "already say where"),
        ("--vista --report", "only a picture"),
        ("--sky noon --output a.stl", "only a picture"),
        ("--camera 10 --output a.glb", "only a picture"),
        ("--sky teatime", "now or a time"),
        ("--latitude 50", "add --sky now"),
        ("--screensaver --output a.png", "do not combine"),
    ],
)
def test_a_flag_that_cannot_work_is_refused(words, why):
    with pytest.raises(UsageError, match=why):
        parse(words.split())


@pytest.mark.slow
def test_a_timelapse_ends_on_the_picture_of_the_same_vista_and_the_heightmap_ignores_it(tmp_path):
    last, film, plain, heights = (tmp_path / name for name in ("a.png", "a.webp", "b.png", "c.png"))
    demo = ["--demo", "--processes", "8", "--time", "0", "--renderer", "cpu", "--width", "160"]
    vista = ["--vista", "--sky", "noon", "--no-legend", "--output", last, "--heightmap", heights]
    assert main([*demo, *vista, "--timelapse", film, "--since", "1h", "--fps", "1"]) == 0
    assert main([*demo, "--heightmap", plain]) == 0
    assert heights.read_bytes() == plain.read_bytes()
    with Image.open(last) as picture, Image.open(film) as frames:
        frames.seek(frames.n_frames - 1)
        errors = abs(np.array(frames.convert("RGB"), float) - np.array(picture))
    assert errors[:45].mean() < 10


def test_looking_at_nothing_fails_plainly():
    with pytest.raises(Failure, match="no plot matches 'gamma'"):
        aim_of(parse(["--look-at", "gamma"]), stage.Mesas())


def test_a_vistas_turntable_circles_the_land_facing_it_and_above_it():
    scene = stage.Mesas().scene()
    cameras = circling(Aim(vista=1).camera(scene, *SIZE), None, scene.relief, range(0, 360, 10))
    assert len({round(camera.yaw) % 360 for camera in cameras}) == 36
    for camera in cameras:
        x, y, z = camera.target
        across, _ = projection(camera, *SIZE).to_screen(127.5, 127.5, z)[:2]
        assert across == pytest.approx(SIZE[0] / 2, abs=2)
        assert math.hypot(x - 127.5, y - 127.5) > 100 and z == cameras[0].target[2]
        assert z > ground(scene.relief.heights, x, y) + 2


@pytest.mark.slow
def test_a_picture_labels_the_plot_that_it_looks_at(tmp_path, monkeypatch):
    shown, real = [], still.sprites
    monkeypatch.setattr(still, "sprites", lambda *given: shown.append(given[0]) or real(*given))
    demo = ["--demo", "--time", "0", "--renderer", "cpu", "--width", "640"]
    assert main([*demo, "--look-at", "sshd", "--output", tmp_path / "a.png"]) == 0
    assert any("sshd" in line for layout in shown for line in stage.words(layout))
