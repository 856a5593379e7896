"""Each question that the manual lists, asked of the demo in a real window and in real tmux."""

import os
import re
import shlex
import shutil
import tempfile

import pytest
from helpers import ISOTOP, wait_for
from test_terminal_emulators import output_of
from test_window import SIZE, Desk

#: Just after the last of the demo's episodes.
EVENING = ("--demo", "--canyon-rate", "10", "--time", "2700")


def ask_each_question(press, says, point_along_the_timeline):
    for key, order, top in (
        ("c", "CPU", "cc1|beam"),
        ("m", "memory", "postgres"),
        ("i", "disk", "postgres|cc1"),
    ):
        press(key)
        says(rf"(?s)Top by {order}, now.*PID\W+({top})")
    press("Escape")

    press("h")
    says(r"top \d\.\d\d cores")
    point_along_the_timeline(r"20:\d\d.*\(ffmpeg \d")
    press("h")

    press("u")
    says("leaky.py was killed for lack of memory")
    says("rsync read 8.6 GiB")
    press("Down", "Enter")
    says(r"memory then +3\.\d GiB")
    says("as it was on Mon 1 Jun 18:")


@pytest.mark.slow
def test_in_a_window(xvfb, needs_gl, spawn, tmp_path):
    app = Desk(spawn, xvfb, tmp_path, *EVENING, *SIZE)

    def shows(pattern):
        return re.search(pattern, " ".join(app.shown.words))

    def point_along_the_timeline(pattern):
        left, top, width, height = max(app.shown.blocks, key=lambda block: block[2])
        places = iter([*range(left + width, left, -10)] * 9)

        def named():
            frames = app.shown.frames
            app.move(next(places), top + height // 2)
            wait_for(lambda: app.shown.frames > frames + 1)
            return shows(pattern)

        wait_for(named)

    ask_each_question(
        lambda *keys: app.key(*(key.replace("Enter", "Return") for key in keys)),
        lambda pattern: wait_for(lambda: shows(pattern)),
        point_along_the_timeline,
    )
    app.quit()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_in_tmux_at_80_by_24():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short

        def tmux(*args):
            return output_of("tmux", "-u", "-S", f"{folder}/s", "-f", os.devnull, *args)

        def shows(pattern):
            return re.search(pattern, tmux("capture-pane", "-p"))

        def point_along_the_timeline(pattern):
            columns = iter([*range(79, 1, -1)] * 99)

            def named():
                tmux("send-keys", "-l", f"\x1b[<35;{next(columns)};22M")
                return shows(pattern)

            wait_for(named)

        flags = ("--display", "terminal", "--renderer", "cpu", "--fps", "10")
        try:
            tmux("new-session", "-d", "-x80", "-y24", shlex.join([*ISOTOP, *EVENING, *flags]))
            wait_for(lambda: shows("help"))
            ask_each_question(
                lambda *keys: tmux("send-keys", *keys),
                lambda pattern: wait_for(lambda: shows(pattern)),
                point_along_the_timeline,
            )
        finally:
            tmux("kill-server")
