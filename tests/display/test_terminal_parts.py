"""The terminal's input, cells, images and flow control, each on its own."""

import _posixshmem
import os
from types import SimpleNamespace

import numpy as np
import pyte
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stage import relief
from terminals import graphics_commands, images_in, segment_exists

from isotop._base.text import columns
from isotop._display.terminal.canvas import Canvas, TerminalTraits
from isotop._display.terminal.cells import Cells, Screen
from isotop._display.terminal.hud import over_half_blocks
from isotop._display.terminal.input import SUSPEND, Parser, Reply
from isotop._display.terminal.kitty import Kitty
from isotop._display.terminal.link import Link
from isotop._display.viewer.events import Key, Pointer, Wheel
from isotop._display.viewer.viewer import Shot
from isotop._scene import Chart, Series, Spotlight
from isotop.render._camera import Camera
from isotop.render._cpu import CpuRenderer
from isotop.render._frame import Frame
from isotop.render._hud.marks import Block, Graph, Layout, Text
from isotop.render._shading import shade
from isotop.render._spotlight import spotlit

INPUTS = {
    b"q": [Key("q")],
    "é".encode(): [Key("é")],
    b"\r\t\x7f": [Key("enter"), Key("tab"), Key("backspace")],
    b"\x1a": [SUSPEND],
    b"\x1b[A\x1bOD\x1b[1;5C": [Key("up"), Key("left"), Key("right")],
    b"\x1b[5~\x1b[6~\x1b[23~": [Key("pageup"), Key("pagedown"), Key("f11")],
    b"\x1b[H\x1b[1~\x1b[4~\x1b[Z": [Key("home"), Key("home"), Key("end"), Key("backtab")],
    b"\x1b[<0;3;4M\x1b[<0;3;4m": [Pointer("press", 3, 4), Pointer("release", 3, 4)],
    b"\x1b[<2;300;4M\x1b[<34;-5;6M": [Pointer("press", 300, 4, "right"), Pointer("move", -5, 6)],
    b"\x1b[<64;1;2M\x1b[<65;1;2M\x1b[<66;1;2M": [Wheel(1, 2, 1), Wheel(1, 2, -1)],
    b"\x1b[0n\x1b[?62;4c": [Reply("status"), Reply("attributes")],
    b"\x1b[6;20;10t\x1b[?1016;2$y": [Reply("cell size", (20, 10)), Reply("pixel mouse")],
    b"\x1b_Gi=31;OK\x1b\\": [Reply("graphics", (31, 1))],
    b"\x1b_Gi=32;EBADF:no quarter given\x1b\\": [Reply("graphics", (32, 0))],
    b"\x1bP1$r0;48:2::1:2:3m\x1b\\": [Reply("true colour")],
    b"\x1bP1$r0;48;5;16m\x1b\\\x1b[?1016;0$y": [],
    b"\x1b[200~quit\x1b[201~": [],
    b"\x1b[M qq\x1b[[A\x1b[15~\x1b]11;rgb:0/0/0\x07": [],
}


@pytest.mark.parametrize("data", INPUTS)
def test_input_is_understood(data):
    assert Parser().feed(data, 0.0) == INPUTS[data]


@given(st.lists(st.sampled_from(list(INPUTS))), st.integers(1, 9))
def test_input_means_the_same_however_it_is_split(inputs, step):
    data, parser = b"".join(inputs), Parser()
    pieces = [data[at : at + step] for at in range(0, len(data), step)]
    found = [item for piece in pieces for item in parser.feed(piece, 0.0)]
    assert found == [item for each in inputs for item in INPUTS[each]]


@given(st.lists(st.sampled_from([b"\x1b", b"[", b"_G", b"P1", b"<", b"200~"]) | st.binary()))
def test_a_key_is_heard_again_after_any_noise(noise):
    parser = Parser()
    parser.feed(b"".join(noise), 0.0)
    parser.feed(b"", 10.0)
    assert parser.feed(b"q", 11.0)[-1] == Key("q")


def test_a_lone_escape_becomes_the_key_only_after_a_pause():
    parser = Parser()
    assert parser.feed(b"\x1b", 0.0) == []
    assert parser.feed(b"", 0.5) == [Key("escape")]


def emulated(data, columns, rows):
    screen = pyte.Screen(columns, rows)
    pyte.ByteStream(screen).feed(b"\x1b[?7l" + data)
    return screen


def pixels_on(screen):
    def halves(cell):
        return [list(bytes.fromhex(c)) for c in (cell.fg if cell.data == "▀" else cell.bg, cell.bg)]

    rows = [
        [halves(screen.buffer[y][x]) for x in range(screen.columns)] for y in range(screen.lines)
    ]
    return np.array(rows).transpose(0, 2, 1, 3).reshape(-1, screen.columns, 3)


def test_only_changed_cells_are_sent_and_they_give_the_exact_picture():
    pixels = np.random.default_rng(1).integers(0, 256, (20, 30, 3), np.uint8)
    pixels[4:8] = 77
    screen = Screen(true_colour=True)
    first = screen.update(over_half_blocks(pixels, Layout()))
    assert screen.update(over_half_blocks(pixels, Layout())) == b""
    pixels[5, 7] = pixels[19, 29] = (1, 2, 3)
    second = screen.update(over_half_blocks(pixels, Layout()))
    assert len(second) < 100
    assert np.array_equal(pixels_on(emulated(first + second, 30, 10)), pixels)


def test_a_slow_drift_is_sent_only_once_it_could_be_seen():
    screen = Screen(true_colour=True)
    drift = [np.full((2, 2, 3), level, np.uint8) for level in range(100, 109)]
    sent = [bool(screen.update(over_half_blocks(pixels, Layout()))) for pixels in drift]
    assert sent == [True, False, False, False] * 2 + [True]


def test_256_colours_come_close_and_use_no_24_bit_codes():
    pixels = np.random.default_rng(2).integers(0, 256, (40, 40, 3), np.uint8)
    data = Screen(true_colour=False).update(over_half_blocks(pixels, Layout()))
    assert b"8;2;" not in data
    assert np.abs(pixels_on(emulated(data, 40, 20)) - pixels).mean() < 22


@given(st.text(st.characters() | st.sampled_from("\x1b\x9b\x07\n\udcff\u202e[]")))
def test_no_text_can_carry_a_control_character(text):
    cells = Cells(40, 1)
    cells.write(0, 0, text, (9, 9, 9), None)
    assert all(glyph.isprintable() for glyph in cells.whole_glyphs()[0])


def test_wide_characters_keep_their_columns_when_covered_or_cut():
    cells = Cells(10, 1)
    cells.write(0, 0, "日本語e\u0301xx字", (9, 9, 9), None)
    cells.write(1, 0, "ab", (9, 9, 9), None)
    assert emulated(Screen(True).update(cells), 10, 1).display == [" ab 語éxx "]


@pytest.mark.parametrize("glyph", ["\U0001f44d\U0001f3fd", "\u1112\u1161\u11ab", "\u2764\ufe0f"])
def test_a_glyph_made_of_several_characters_is_sent_whole_in_two_columns(glyph):
    assert columns(f"a{glyph}b") == 4
    cells = Cells(5, 1)
    cells.write(0, 0, f"a{glyph}b", (9, 9, 9), None)
    assert f"a{glyph}\x1b[1;4Hb".encode() in Screen(True).update(cells)


def test_a_panel_shows_its_words_and_chart_over_the_land():
    rising = Series("cpu", np.array([0.0, 1.0]), np.array([0.0, 1.0]), (255, 0, 0), "area")
    graph = Graph(0, 1, 6, 2, Chart("", (rising,)), (0, 1, 0, 1), 0)
    layout = Layout(blocks=(Block(1, 0, 6, 3, (Text(0, 0, "cc1"), graph), 0.9),))
    cells = over_half_blocks(np.full((8, 8, 3), 200, np.uint8), layout)
    screen = emulated(Screen(True).update(cells), 8, 4)
    assert screen.display[0] == " cc1    "
    assert screen.display[1][1] == " " and screen.display[2][6] == "⣿"
    assert screen.buffer[0][1].bg < "40" < screen.buffer[0][0].bg


def noise():
    return np.random.default_rng(3).integers(0, 256, (60, 80, 4), np.uint8)


def test_an_inline_image_arrives_whole_in_legal_chunks():
    data = Kitty().show(noise(), 8, 3)
    sizes = [len(payload) for _, payload in graphics_commands(data)]
    assert len(sizes) > 3 and max(sizes) == 4096
    assert np.array_equal(images_in(data)[0], noise()[..., :3])


def test_segments_that_the_terminal_never_reads_are_removed():
    kitty = Kitty()
    kitty.shared = True
    first, second = kitty.show(noise(), 8, 3), kitty.show(noise(), 8, 3)
    assert not segment_exists(first) and segment_exists(second)
    kitty.release()
    assert not segment_exists(second)


def test_images_go_inline_when_shared_memory_runs_out(monkeypatch):
    def full(*_):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(_posixshmem, "shm_open", full)
    kitty = Kitty()
    kitty.shared = True
    assert np.array_equal(images_in(kitty.show(noise(), 8, 3))[0], noise()[..., :3])


def test_inline_pictures_are_coarser_on_a_slow_link_and_sharper_at_rest():
    def width_sent(bytes_a_second, fine):
        link = Link({}, Kitty())
        for size in (0, *[100_000] * 8):
            link.with_status_query(bytes(size), 0.0)
            link.take_reply(Reply("status"), 0.3 + size / bytes_a_second)
        renderer = SimpleNamespace(pixels=lambda _: np.zeros((480, 800, 4), np.uint8))
        canvas = Canvas(TerminalTraits(80, 24, (10, 20), graphics=True), renderer, Kitty())
        shot = Shot(Frame(None, Camera(), 800, 480, fine=fine), Layout())
        return images_in(canvas.draw(shot, link.speed))[0].shape[1]

    assert width_sent(1e5, False) < width_sent(1e5, True) < width_sent(1e8, False) == 800


@pytest.mark.parametrize("dust", [0.0, 1.0])
def test_in_256_colours_the_land_stands_out_from_all_of_the_sky(dust):
    traits, renderer = TerminalTraits(80, 24, (10, 20), true_colour=False), CpuRenderer()
    canvas, screen = Canvas(traits, renderer, Kitty()), pyte.Screen(80, 24)
    frame = Frame(shade(relief()), Camera(), *canvas.metrics.picture, dust=dust)
    pyte.ByteStream(screen).feed(canvas.draw(Shot(frame, Layout()), 1e6))
    renderer.close()
    reds = np.array([[int(screen.buffer[y][x].bg[:2], 16) for x in range(80)] for y in range(24)])
    assert reds[:, [0, -1]].max() < 70 < 120 < np.median(reds[8:14, 30:50])


def test_in_256_colours_land_outside_the_spotlight_keeps_its_hue():
    traits, renderer = TerminalTraits(80, 24, (10, 20), true_colour=False), CpuRenderer()
    canvas, screen = Canvas(traits, renderer, Kitty()), pyte.Screen(80, 24)
    nowhere = np.zeros((256, 256), np.float32)
    dusk = spotlit(shade(relief()), Spotlight(nowhere, nowhere, (0, 0, 0)))
    frame = Frame(dusk, Camera(225, 35, 4, (60, 70, 25)), *canvas.metrics.picture)
    pyte.ByteStream(screen).feed(canvas.draw(Shot(frame, Layout()), 1e6))
    renderer.close()
    red, green, blue = np.moveaxis(pixels_on(screen)[14:34, 16:64].astype(int), 2, 0)
    assert (red > blue).mean() > 0.8  # only the darkest wall may be grey
    assert green.min() > 0  # and nothing the palette's blood red


def test_a_lost_answer_costs_a_question_and_never_lets_two_frames_fly():
    link = Link({}, Kitty())
    link.take_reply(Reply("status"), 0.0)
    link.with_status_query(b"frame", 0.0)
    assert link.retry_query(1.0) == b"" and link.retry_query(60.0) != b""
    assert not link.ready(600.0)
    link.take_reply(Reply("attributes"), 601.0)
    assert link.ready(601.0)
    link.with_status_query(b"frame", 601.0)
    link.take_reply(Reply("attributes"), 602.0)
    assert not link.ready(602.0)


def test_a_terminal_that_never_answers_still_gets_frames():
    link = Link({}, Kitty())
    link.with_status_query(b"frame", 0.0)
    assert not link.ready(0.01) and link.ready(1.0)
