"""The real window, driven by xdotool under Xvfb."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import BARE, CALM_DEMO, ISOTOP, PATIENCE, ROOT, wait_for
from PIL import Image, ImageGrab
from terminals import Terminal

from isotop._display import launch
from isotop._display.window import desktop

SIZE = ("--width", 1000, "--height", 560, "--fps", 10)
BUSY = ("--views", "canyon", "--canyon-rate", 100, "--sample-ms", 100, "--save-interval", 1)
BUSY += (BARE, "--width", 320)


class Desk:
    """One running isotop, and the hands and eyes to use it."""

    def __init__(self, spawn, display, folder, *args):
        self.display, self._log = display, folder / "frame.json"
        command = [sys.executable, ROOT / "tests/window_probe.py", self._log, *args]
        self.process = spawn(command, {"DISPLAY": display}, cwd=folder, stderr=subprocess.PIPE)
        self.until(lambda shown: shown.frames > 1)

    def x(self, *args):
        env = {**os.environ, "DISPLAY": self.display}
        command = ["xdotool", *map(str, args)]
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout.strip()

    @property
    def window(self):
        return wait_for(lambda: self.x("search", "--pid", self.process.pid, "--name", "^isotop$"))

    @property
    def shown(self):
        assert self.process.poll() is None, self.process.stderr.read()
        if self._log.exists():
            return SimpleNamespace(**json.loads(self._log.read_text()))
        return None

    def until(self, condition):
        def settled():
            shown = self.shown
            return shown if shown and not shown.moving and condition(shown) else None

        return wait_for(settled)

    def says(self, text, wanted=True):
        return self.until(lambda shown: any(text in line for line in shown.words) == wanted)

    def key(self, *keys):
        self.x("key", *keys)

    def move(self, x, y):
        self.x("mousemove", "--window", self.window, x, y)

    def drag(self, button, start, end):
        self.move(*start)
        self.x("mousedown", button)
        self.move(*end)
        self.x("mouseup", button)

    def look(self):
        """What is really on the screen, where the window is."""
        self.move(0, 0)
        place = dict(line.split("=") for line in self.x("getmouselocation", "--shell").split())
        left, top = int(place["X"]), int(place["Y"])
        width, height = self.shown.size
        return ImageGrab.grab((left, top, left + width, top + height), xdisplay=self.display)

    def quit(self):
        self.key("q")
        assert self.process.wait(PATIENCE) == 0
        assert b"Traceback" not in self.process.stderr.read()


@pytest.fixture
def desk(xvfb, needs_gl, spawn, tmp_path):
    return lambda *args: Desk(spawn, xvfb, tmp_path, *args)


def difference(one, other, box):
    first, second = (np.array(image.crop(box).convert("RGB"), int) for image in (one, other))
    return np.abs(first - second).mean()


@pytest.mark.slow
def test_each_control_does_its_job(desk, tmp_path):
    app = desk(*CALM_DEMO, "--width", 800, "--height", 448, "--fps", 5)
    app.key("P")
    home = app.says("paused")
    app.drag(1, (500, 300), (560, 330))
    dragged = app.until(lambda shown: shown.target != home.target)
    assert np.subtract(dragged.spots[0], home.spots[0]) == pytest.approx((60, 30), abs=1)
    for keys, field, value in [
        (["r"], "target", home.target),
        (["e"], "yaw", home.yaw + 90),
        (["Q"], "yaw", home.yaw),
        (["Prior"], "pitch", 40),
        (["Next"], "pitch", 30),
        (["t"], "pitch", 90),
        (["Home"], "pitch", 30),
    ]:
        app.key(*keys)
        app.until(lambda shown, field=field, value=value: getattr(shown, field) == value)
    for away, back in [
        ("Left", "d"),
        ("Up", "s"),
        ("a", "Right"),
        ("w", "Down"),
        ("plus", "minus"),
    ]:
        app.key(away)
        app.until(lambda shown: shown.spots != home.spots)
        app.key(back)
        app.until(lambda shown: np.allclose([shown.zoom, *shown.target], [home.zoom, *home.target]))
    app.move(*home.spots[0])
    app.x("click", 4)
    zoomed = app.until(lambda shown: shown.zoom > 1.1 * home.zoom)
    assert zoomed.spots[0] == pytest.approx(home.spots[0], abs=1)
    app.drag(3, (500, 300), (580, 300))
    app.until(lambda shown: shown.yaw == pytest.approx(home.yaw - 27))

    app.key("r", "l")
    app.until(lambda shown: not shown.spots)
    app.key("l", "question")
    app.says("Controls")
    app.key("Escape", "slash")
    app.says("Controls", False)
    app.x("type", "systemx")
    app.says("no match")
    app.key("BackSpace", "Return")
    found = app.says("cgroup")
    assert found.spots[0] == pytest.approx((400, 224), abs=1)
    assert any("systemd" in line for line in found.words)
    app.key("n")
    app.until(lambda shown: shown.target != found.target)
    app.key("Escape", "g")
    app.until(lambda shown: shown.yaw != found.yaw)
    app.key("g", "P", "r", "y")
    app.says("strata = history")
    app.key("bracketleft")
    app.says("the land as it was")
    app.key("bracketright", "bracketleft", "End")
    app.says("the land as it was", False)
    app.key("o")
    app.says("saved")
    assert Image.open(next(tmp_path.glob("isotop-*.png"))).size == (1600, 896)
    app.key("Tab")
    app.says("checks pass")
    for shown in ("droplets", "checks pass", "droplets"):
        app.x("keydown", "shift", "keydown", 23, "keyup", "shift", "keyup", 23)  # 23 is Tab's code
        app.says(shown)
    app.key("v")
    app.says("Views")
    app.key("Down", "Return")
    app.says("checks pass")
    for size in ([1920, 1200], [800, 448]):
        app.key("F11")
        app.until(lambda shown, size=size: shown.size == size)
        wait_for(lambda: app.x("getwindowfocus") == app.window)
    app.quit()


@pytest.mark.slow
def test_clicking_a_mesa_names_its_process_from_all_four_quarters(desk):
    app = desk("--demo", "--views", "canyon", *SIZE)
    app.key("P")
    home = app.says("paused").yaw
    for yaw in (home, home + 90, home + 180, home + 270):
        shown = app.until(lambda shown, yaw=yaw: shown.yaw == yaw and "cgroup" not in shown.words)
        label = next(text for text in shown.words if " mesa " in text)
        name, (x, y) = label.split()[0], shown.spots[shown.words.index(label)]
        app.move(x + 6, y + 3)
        app.until(lambda shown, name=name: shown.words[-1].startswith(f"{name} mesa"))
        app.x("click", 1)
        card = app.says("cgroup").words
        assert card[card.index("name") + 1] == name
        app.key("Escape", "e")
    app.quit()


@pytest.mark.slow
@pytest.mark.parametrize("renderer", ["cpu", "gpu"])
def test_the_screen_shows_the_saved_picture_after_a_resize(desk, tmp_path, renderer):
    app = desk(*CALM_DEMO, "--no-legend", "--renderer", renderer, "--width", 320, "--fps", 5)
    app.key("P")
    app.x("windowmove", app.window, 20, 40, "windowsize", app.window, 1600, 400)
    app.until(lambda shown: shown.size == [1600, 400])
    app.key("o")
    app.says("saved")
    saved = Image.open(next(tmp_path.glob("isotop-*.png")))
    below_notices = (0, 80, 1600, 400)
    wait_for(lambda: difference(app.look(), saved, below_notices) < 2.5, 60)
    app.quit()


def frames_once_still(app, data_dir):
    """Checks that nothing is drawn while the canyon goes on being saved."""

    def await_saves(count):
        for _ in range(count):
            last = wait_for(lambda: saves())
            wait_for(lambda last=last: saves() > last)

    def saves():
        return max((file.stat().st_mtime_ns for file in data_dir.glob("canyon-*.bin")), default=0)

    await_saves(2)
    frames = app.shown.frames
    await_saves(2)
    assert app.shown.frames == frames
    return frames


@pytest.fixture
def sway(spawn, monkeypatch):
    """The DISPLAY of a private sway with no screen. It refuses to run as root."""
    if not all(map(shutil.which, ("sway", "Xwayland", "xhost"))):
        pytest.skip("needs sway, Xwayland and xhost")
    user = {} if os.getuid() else {"user": 65534, "group": 65534, "extra_groups": ()}
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, user.get("user", -1), -1)
        told, config = Path(home, "told"), Path(home, "config")
        let_us_in = f"xhost '+si:localuser:#{os.getuid()}'"
        config.write_text(f"xwayland force\nexec {let_us_in} && echo $DISPLAY $SWAYSOCK > {told}\n")
        env = {"HOME": home, "XDG_RUNTIME_DIR": home, "XDG_CACHE_HOME": home}
        env |= {"WLR_BACKENDS": "headless", "WLR_RENDERER": "pixman"}
        compositor = spawn(["sway", "-c", config], env, cwd=home, **user)
        display, socket = wait_for(lambda: told.exists() and told.read_text().split())
        monkeypatch.setenv("SWAYSOCK", socket)
        yield display
        compositor.terminate()
        compositor.wait(PATIENCE)


@pytest.mark.slow
def test_on_a_hidden_workspace_of_sway_nothing_is_drawn(sway, needs_gl, spawn, tmp_path, data_dir):
    def tell_sway(command):
        subprocess.run(["swaymsg", "--quiet", command], check=True)

    app = Desk(spawn, sway, tmp_path, *BUSY)
    wait_for(lambda: b'"isotop"' in subprocess.check_output(["swaymsg", "-t", "get_tree"]))
    tell_sway("workspace 2")
    frames = frames_once_still(app, data_dir)
    # Seen again, on another screen, and still without the keyboard.
    tell_sway("create_output")
    tell_sway("[title=isotop] move workspace to output HEADLESS-2")
    tell_sway("workspace 1; focus output HEADLESS-1")
    app.until(lambda shown: shown.frames > frames + 20)
    tell_sway("[title=isotop] kill")
    assert app.process.wait(PATIENCE) == 0


@pytest.mark.slow
@pytest.mark.parametrize("unmapped", [True, False], ids=["unmapped", "only marked, as by GNOME"])
def test_a_minimised_window_draws_nothing_and_keeps_recording(desk, data_dir, unmapped):
    app = desk(*BUSY)
    window = app.window

    def mark(state):
        words = ["-f", "_NET_WM_STATE", "32a", "-set", "_NET_WM_STATE", f"_NET_WM_STATE_{state}"]
        subprocess.run(["xprop", "-display", app.display, "-id", window, *words], check=True)

    app.x("windowminimize", "--sync", window) if unmapped else mark("HIDDEN")
    frames = frames_once_still(app, data_dir)
    app.x("windowactivate", window) if unmapped else mark("ABOVE")
    app.until(lambda shown: shown.frames > frames)
    app.key("alt+F4")
    assert app.process.wait(PATIENCE) == 0


def test_the_canyon_is_saved_when_the_desktop_goes_away(xvfb, needs_gl, spawn, tmp_path, data_dir):
    app = Desk(spawn, xvfb, tmp_path, "--views", "canyon", BARE, "--width", 320)
    before = {file.stat().st_mtime_ns for file in data_dir.glob("canyon-*.bin")}
    app.x("windowkill", app.window)
    assert app.process.wait(PATIENCE) == 1
    assert b"connection to the desktop was lost" in app.process.stderr.read()
    assert {file.stat().st_mtime_ns for file in data_dir.glob("canyon-*.bin")} - before


def test_the_signals_that_save_survive_a_toolkit_that_takes_them_over(monkeypatch):
    def greedy(width, height):
        signal.signal(signal.SIGTERM, lambda *_: None)
        return "a window"

    monkeypatch.setitem(sys.modules, "isotop._display.window.pane", SimpleNamespace(Pane=greedy))
    before = signal.getsignal(signal.SIGTERM)
    assert launch._open_window(SimpleNamespace(width=160, height=90)) == "a window"
    assert signal.getsignal(signal.SIGTERM) is before


CLOSING = """
import glob, os
from isotop._display.window.pane import Pane
from isotop.cli import main

def saves():
    return {os.stat(file).st_mtime_ns for file in glob.glob(f"{os.environ['SAVES']}/canyon-*.bin")}

def click_close(pane):
    global before
    before = saves()
    pane._native.dispatch_event("on_close")

Pane.reveal = click_close
Pane.close = lambda pane: os._exit(0 if saves() - before and pane._native.context else 3)
main(["--views", "canyon", "--width", "160", "--canyon-reset"])
os._exit(4)
"""


def test_the_canyon_is_saved_before_the_window_closes(xvfb, needs_gl, spawn, data_dir):
    app = spawn([sys.executable, "-c", CLOSING], {"DISPLAY": xvfb, "SAVES": str(data_dir)})
    assert app.wait(PATIENCE) == 0


def test_on_a_retina_screen_the_size_to_restore_is_in_points(monkeypatch):
    monkeypatch.setattr(desktop, "X11", False)
    window = SimpleNamespace(get_framebuffer_size=lambda: (2000, 1120), scale=2.0)
    assert desktop.windowed_size(window) == {"width": 1000, "height": 560}


@pytest.mark.slow
def test_a_window_closes_by_itself_after_its_duration(xvfb, needs_gl, spawn):
    command = [*ISOTOP, "--views", "river", "--time", 0, "--fullscreen", "--duration", 1]
    assert spawn(command, {"DISPLAY": xvfb}).wait(PATIENCE) == 0


@pytest.mark.skipif(sys.platform == "darwin", reason="a Mac always has a desktop")
@pytest.mark.parametrize(
    ("display", "choice", "cure"),
    [("", "auto", "--record"), ("not a display", "window", "--display terminal")],
)
def test_with_nowhere_to_draw_one_line_says_what_to_do(isotop, display, choice, cure):
    result = isotop("--views", "canyon", BARE, "--display", choice, env={"DISPLAY": display})
    assert result.returncode == 1
    [line] = [line for line in result.stderr.splitlines() if "compiling" not in line]
    assert "cannot open a window" in line
    assert "--output" in line
    assert cure in line


@pytest.mark.skipif(sys.platform == "darwin", reason="a Mac always has a desktop")
def test_the_terminal_is_used_when_the_window_cannot_open():
    with Terminal([*ISOTOP, "--views=river", "--time=0"], DISPLAY="not a display") as terminal:
        terminal.shows("checks pass")
        assert b"using the terminal" in terminal.output


@pytest.mark.slow
@pytest.mark.parametrize("renderer", ["cpu", "gpu"])
def test_a_vista_fills_the_window_and_its_camera_is_told_on_quitting(desk, renderer):
    app = desk(*CALM_DEMO, "--vista", "--width", 480, "--fps", 5, "--renderer", renderer)
    first = app.says("mesa")
    app.drag(1, (200, 100), (260, 100))
    turned = app.until(lambda shown: shown.yaw > first.yaw + 5)
    app.key("k")
    app.says("--vista")
    top = np.array(app.look().convert("RGB"))[40:60].mean((0, 1))
    assert top[2] > 130, "the block's sky is dark"
    app.key("q")
    assert f"--vista --camera {turned.yaw % 360:.1f},".encode() in app.process.stderr.read()


def test_a_key_ends_the_screensaver(desk):
    app = desk(*CALM_DEMO, "--screensaver", "--width", 320)
    assert app.until(lambda shown: shown.size[0] > 320).words == []
    app.key("Shift_L")
    assert app.process.wait(PATIENCE) == 0
