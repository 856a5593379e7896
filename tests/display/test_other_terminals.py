"""The program's real output, given to models of the terminals that cannot be run here."""

import sys
from itertools import product

import numpy as np
import pytest
from graphics_models import ITerm2, Konsole, Specified, WezTerm, XtermJs
from helpers import ISOTOP
from PIL import Image
from terminals import FRAME_END, Terminal

from isotop._display.terminal.kitty import Kitty
from isotop.render._frame import Sprite

COLUMNS, ROWS = 90, 30
DEMO = ["--demo", "--processes", "48", "--time", "0", "--views", "canyon", "--fps", "4"]
WITHOUT_OPENGL = """
import sys
sys.modules.update(dict.fromkeys(["moderngl", "moderngl_window", "glcontext", "pyglet"]))
from isotop.cli import main
raise SystemExit(main())
"""


@pytest.fixture(scope="module")
def visit():
    """Stretches of output, each with a cell in the panel that it ends by showing."""
    stretches, start = [], 0
    command = [*ISOTOP, *DEMO, "--display", "terminal", "--renderer", "cpu"]
    with Terminal(command, COLUMNS, ROWS, graphics=True) as terminal:
        for keys, word in [
            (b"", "container"),
            (b"P/postgres", "Search"),
            (b"\r", "cgroup"),
            (b"?", "Controls"),
        ]:
            terminal.type(keys)
            terminal.until(lambda word=word: word in terminal.text and terminal.at_a_frames_end)
            row, line = next(each for each in enumerate(terminal.screen.display) if word in each[1])
            stretches.append((terminal.output[start:], (row, line.index(word))))
            start = len(terminal.output)
        terminal.type(b"\x03")
        assert terminal.finish() == 0
        return stretches, terminal.output[start:]


def shows_everything(model, visit):
    specified = Specified()
    for number, (output, in_panel) in enumerate(visit[0]):
        for each in (model, specified):
            each.feed(output)
        land, *above = specified.stack(in_panel)
        assert land.std() > 20
        assert not number or np.median(above[-1][..., 3]) > 150
        for cell in product(range(ROWS), range(COLUMNS)):
            shown, meant = model.stack(cell), specified.stack(cell)
            assert meant[0] is land
            if [each.shape for each in shown] != [each.shape for each in meant]:
                return False
        if not all(map(np.array_equal, model.stack(in_panel), specified.stack(in_panel))):
            return False
    return True


@pytest.mark.parametrize("terminal", [ITerm2, WezTerm, Konsole])
def test_the_land_and_every_panel_show_and_nothing_is_left(terminal, visit):
    model = terminal()
    assert shows_everything(model, visit)
    assert model.rejected == 0
    assert model.most_images <= model.most_placements + 2 < 50
    model.feed(visit[1])
    assert model.placements == []
    assert terminal is Konsole or model.images == {}


@pytest.mark.parametrize("terminal", [Specified, ITerm2, WezTerm, Konsole])
def test_images_held_stay_few_however_often_the_panels_change(terminal):
    model, kitty, spot = terminal(), Kitty(), np.full((4, 4, 4), 255, np.uint8)
    for turn in range(200):
        panel = np.full((20, 30, 4), turn, np.uint8)
        sprites = (Sprite(spot, 100, 0), Sprite(spot, 200, 0), Sprite(panel, 0, 0))
        model.feed(kitty.place(sprites[turn % 2 :], (10, 20)))
        assert [each[0, 0, 0] for each in model.stack((0, 0))] == [turn]
        assert [len(model.stack((0, column))) for column in (10, 20)] == [1 - turn % 2, 1]
    assert model.most_images == 2


def test_xterm_js_gets_half_blocks_and_the_terminal_needs_no_opengl(visit):
    assert not shows_everything(XtermJs(), visit)
    command = [sys.executable, "-c", WITHOUT_OPENGL, *DEMO]
    name, desktop = "xterm.js(6.1.0)", {"DISPLAY": "not a display"}
    with Terminal(command, COLUMNS, ROWS, graphics=True, name=name, **desktop) as terminal:
        terminal.shows("container")
        terminal.type(b"?")
        terminal.shows("Controls")
        assert terminal.text.count("▀") > 100 and b"48;2;" in terminal.output
        model = XtermJs()
        model.feed(terminal.output.rpartition(FRAME_END)[0])
        assert model.most_images == 0
        assert sys.platform == "darwin" or b"pip install '.[window]'" in terminal.output


def test_without_opengl_a_picture_is_drawn_and_the_window_says_what_it_needs(
    spawn, tmp_path, capfd
):
    command = [sys.executable, "-c", WITHOUT_OPENGL, *DEMO]
    assert spawn([*command, "--width", 160, "--output", tmp_path / "a.png"]).wait() == 0
    assert Image.open(tmp_path / "a.png").entropy() > 5
    capfd.readouterr()
    assert spawn([*command, "--display", "window"], {"DISPLAY": "not a display"}).wait() == 1
    [line] = capfd.readouterr().err.splitlines()
    assert "needs moderngl" in line and "pip install '.[window]'" in line


def test_a_dumb_terminal_is_told_that_term_is_the_trouble():
    with Terminal([*ISOTOP, "--display", "terminal"], TERM="dumb") as terminal:
        assert terminal.finish() == 1
        assert b"TERM=dumb" in terminal.output
