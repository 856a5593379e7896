"""The whole program in real tmux and real kitty."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import CALM_DEMO, ISOTOP, PATIENCE, wait_for
from PIL import ImageGrab
from terminals import environment

FLAGS = [*CALM_DEMO, "--display", "terminal", "--renderer", "cpu", "--fps", "3"]
#: Logs each shared-memory segment. With ELSEWHERE set, kitty cannot find them, as over SSH.
WATCHED = """
import _posixshmem, os
from isotop.cli import main
real = _posixshmem.shm_open
def watched(name, *rest):
    with open(os.environ["SEGMENTS"], "a") as log:
        print(name, file=log)
    return real(name + os.environ["ELSEWHERE"], *rest)
unlink = _posixshmem.shm_unlink
_posixshmem.shm_open = watched
_posixshmem.shm_unlink = lambda name: unlink(name + os.environ["ELSEWHERE"])
raise SystemExit(main())
"""


@pytest.fixture
def short_dir():
    """A socket's path has a low limit on its length."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        yield Path(name)


def output_of(*command, **settings):
    options = {"env": environment(**settings), "capture_output": True, "timeout": PATIENCE}
    return subprocess.run(command, **options).stdout.decode()


def click_the_mesa_found_by_search(press, click_the_middle, text):
    press(*"/postgres", "Enter")
    wait_for(lambda: "cgroup" in text())
    press("Escape")
    wait_for(lambda: "cgroup" not in text())

    def inspected():
        shown = re.search(r"name +postgres", text())
        click_the_middle()
        return shown

    wait_for(inspected)


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_tmux_shows_half_blocks_and_text_and_gets_its_screen_back(short_dir):
    def tmux(*args):
        return output_of("tmux", "-u", "-S", short_dir / "s", "-f", os.devnull, *args)

    def screen(*flags):
        return tmux("capture-pane", "-p", *flags)

    script = f"echo before; {shlex.join([*ISOTOP, *FLAGS])}; echo ended $?; cat"
    try:
        tmux("new-session", "-d", "-x", "120", "-y", "40", "sh", "-c", script)
        title = tmux("display", "-p", "#{pane_title}")
        wait_for(lambda: "container" in screen())
        assert screen().count("▀") > 300
        assert len(set(re.findall(r"48;5;(\d+)", screen("-e")))) > 15
        tmux("send-keys", "P", "?")
        wait_for(lambda: "quit" in screen())
        tmux("send-keys", "Escape")
        wait_for(lambda: "quit" not in screen())
        click_the_mesa_found_by_search(
            lambda *keys: tmux("send-keys", *keys),
            lambda: tmux("send-keys", "-l", "\x1b[<0;60;20M\x1b[<0;60;20m"),
            screen,
        )
        tmux("send-keys", "q")
        wait_for(lambda: "ended" in screen())
        assert re.sub(r"isotop: .*", "", screen()).split() == ["before", "ended", "0"]
        modes = "#{alternate_on}#{mouse_any_flag}#{cursor_flag}#{wrap_flag} #{pane_title}"
        assert tmux("display", "-p", modes) == f"0011 {title}"
    finally:
        tmux("kill-server")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("kitty"), reason="needs kitty")
@pytest.mark.parametrize("where", ["local", "remote"])
def test_kitty_shows_the_land_as_an_image(where, xvfb, needs_gl, spawn, short_dir):
    log, address = short_dir / "segments", f"unix:{short_dir}/s"
    script = f"{shlex.join([sys.executable, '-c', WATCHED, *FLAGS])}; echo ended $?; cat"
    shell = ["sh", "-c", script]
    options = ["allow_remote_control=socket-only", "remember_window_size=no", "font_size=10"]
    options += ["initial_window_width=1000", "initial_window_height=600"]
    kitty = spawn(
        [
            "kitty",
            "--config=NONE",
            f"--listen-on={address}",
            *(f"--override={o}" for o in options),
            *shell,
        ],
        env={
            "DISPLAY": xvfb,
            "KITTY_CACHE_DIRECTORY": str(short_dir),
            "KITTY_CONFIG_DIRECTORY": str(short_dir),
            "MESA_SHADER_CACHE_DISABLE": "true",
            "SEGMENTS": str(log),
            "ELSEWHERE": "-far" if where == "remote" else "",
        },
    )

    def xdotool(*args):
        return output_of("xdotool", *args, DISPLAY=xvfb).strip()

    def text():
        return output_of("kitty", "@", "--to", address, "get-text")

    def warm_pixels():
        pixels = np.asarray(ImageGrab.grab(xdisplay=xvfb).convert("RGB"), int)
        return (pixels[..., 0] > pixels[..., 2] + 40).sum()

    empty = warm_pixels()
    wait_for(lambda: warm_pixels() > empty + 50_000)
    wait_for(lambda: "container" in text())
    assert "▀" not in text()
    window = xdotool("search", "--onlyvisible", "--pid", str(kitty.pid))
    xdotool("windowactivate", "--sync", window, "key", "P")
    click_the_mesa_found_by_search(
        lambda *keys: xdotool("key", *({"/": "slash", "Enter": "Return"}.get(k, k) for k in keys)),
        lambda: xdotool("mousemove", "--window", window, "500", "300", "click", "1"),
        text,
    )
    xdotool("key", "q")
    wait_for(lambda: "ended" in text())
    assert re.sub(r"isotop: .*", "", text()).split() == ["ended", "0"]
    wait_for(lambda: warm_pixels() < empty + 1000)

    segments = log.read_text().split()
    assert (len(segments) > 1) == (where == "local")
    assert not [path for name in segments for path in Path("/dev/shm").glob(f"{name[1:]}*")]
