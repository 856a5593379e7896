"""The land is seen to move: a new one grows, a day is replayed, and a run's forms as it goes."""

import json
import os
import re
import subprocess
import sys

import chronicles
import numpy as np
import pytest
from days import BURST, Day, recorded_day
from helpers import ISOTOP, PATIENCE, wait_for
from PIL import ImageGrab
from stage import Stage

from isotop._record.estimate import usual_day
from isotop.views.canyon import Canyon

zone = chronicles.zone


def played(canyon, steps_a_scene=5):
    scenes = []
    while (scene := canyon.scene(1)).playing:
        scenes.append((scene, canyon.viewed_time))
        for _ in range(steps_a_scene):
            canyon.step()
    return scenes, scene


def test_a_new_land_grows_once_in_about_ten_seconds_and_says_that_it_is_an_estimate():
    canyon, snapshot = Canyon(), list(Day().snapshots())[-1]
    canyon.begin(usual_day(snapshot), snapshot.memory_total, carve=True)
    canyon.play(None)
    scenes, last = played(canyon)
    assert 8 <= last.clock <= 11
    assert all("growing from an estimate of a usual day" in scene.legend for scene, _ in scenes)
    left = [np.abs(scene.relief.heights - last.relief.heights).mean() for scene, _ in scenes]
    assert left[0] > left[len(left) // 2] > left[-1]
    canyon.play(None)
    assert not canyon.scene(1).playing


def test_what_was_missed_plays_in_order_from_the_land_that_was_left_however_slow_the_screen():
    canyon = recorded_day().saved_view
    kept, before = canyon.consulted.outline().keyframes, canyon.totals().plots
    canyon.play(kept[-9] + 1)
    scenes, last = played(canyon, steps_a_scene=50)
    assert [wall for _, wall in scenes] == kept[-9::3]
    assert (canyon.viewed_time, last.timeline, canyon.totals().plots) == (None, None, before)
    assert BURST in {each.plot for each in before}


def test_a_key_replays_the_day_while_the_session_goes_on_and_any_key_skips(zone):
    stage = Stage((900, 400), session=recorded_day(sample_ms=3_600_000))
    canyon = stage.session.view
    with stage.viewer:
        stage.run(0.1)
        stage.press("R", then=0.2)
        assert stage.says("any key skips")
        first, age = canyon.viewed_time, canyon.totals().model_seconds
        wait_for(lambda: stage.run(0.5, step=0.25) or canyon.viewed_time > first)
        assert canyon.totals().model_seconds > age
        stage.press("j", then=0.2)
        assert canyon.viewed_time is None
        assert not stage.says("any key skips")


_WORK = """
import os, sys, time
held = bytearray(b"x") * (40 << 20)
while not os.path.exists("enough"):
    sum(range(1_000_000))
    time.sleep(0.05)
print(time.process_time())
sys.exit(3)
"""


@pytest.mark.slow
def test_a_commands_canyon_grows_in_a_window_that_is_not_measured(xvfb, needs_gl, spawn, tmp_path):
    flags = ["--display", "window", "--width", 640, "--height", 360, "--fps", 4, "--no-legend"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [*ISOTOP, *flags, "--", sys.executable, "-c", _WORK]
    isotop = spawn(command, {"DISPLAY": xvfb}, cwd=tmp_path, **pipes)

    def screen():
        assert isotop.poll() is None, isotop.stderr.read()
        return np.array(ImageGrab.grab(xdisplay=xvfb).convert("RGB"), int)

    try:
        wait_for(lambda: (screen()[..., 0] > 100).sum() > 20_000)
        first = screen()
        wait_for(lambda: (np.abs(screen() - first).max(axis=2) > 30).sum() > 2000)
    finally:
        (tmp_path / "enough").touch()
    own = json.loads(isotop.stdout.readline())
    assert "ended with status 3" in isotop.stderr.readline()
    assert float(re.match(r" *([\d.]+) CPU-s", isotop.stderr.readline())[1]) == pytest.approx(
        own, rel=0.02, abs=0.1
    )
    screen()
    subprocess.run(["xdotool", "key", "q"], env={**os.environ, "DISPLAY": xvfb}, check=True)
    assert isotop.wait(PATIENCE) == 3
    assert "Traceback" not in isotop.stderr.read()
