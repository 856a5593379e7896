"""The whole program on a real pseudo-terminal."""

import json
import re
import shlex
import signal
import sys
import time

import psutil
import pytest
from helpers import BARE, CALM_DEMO, ISOTOP, PATIENCE, wait_for
from terminals import FRAME_END, Terminal, images_in, segment_exists

FLAGS = ["--display", "terminal", "--renderer", "cpu"]
LIVE = [*ISOTOP, *FLAGS, BARE]
#: In the colour key, so it shows once the first picture has been drawn.
DRAWN = "container"
FAULTY = """
from isotop.cli import main
from isotop._display.viewer.viewer import Viewer
Viewer.handle = lambda *_: 1 / 0
raise SystemExit(main())
"""


def assert_restored(terminal):
    assert terminal.private_modes() == set()
    assert terminal.modes() == terminal.first_modes
    assert terminal.unread_input() == b""


def assert_saved(isotop, data_dir):
    assert list(data_dir.glob("canyon-*.bin"))
    assert json.loads(isotop("--report", "--json").stdout)["model_seconds"] > 0


def keep_reading(terminal, seconds):
    """Give something that must not happen the chance to."""
    end = time.monotonic() + seconds
    terminal.until(lambda: time.monotonic() > end)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["q", "Ctrl-C", "SIGTERM", "an exception"])
def test_the_terminal_is_restored_and_the_canyon_saved_after(ending, isotop, data_dir):
    faulty = ending == "an exception"
    with Terminal([sys.executable, "-c", FAULTY, *FLAGS, BARE] if faulty else LIVE) as terminal:
        terminal.shows(DRAWN)
        keep_reading(terminal, 0.3)
        assert {1049, 25, 1003} <= terminal.private_modes()
        assert terminal.modes() != terminal.first_modes
        if ending == "SIGTERM":
            terminal.process.send_signal(signal.SIGTERM)
        else:
            terminal.type(b"\x03" if ending == "Ctrl-C" else b"q")
        status = terminal.finish()
        afterwards = terminal.output.rpartition(b"\x1b[?1049l")[2]
        assert (status, b"division by zero" in afterwards) == ((1, True) if faulty else (0, False))
        assert_restored(terminal)
        assert not segment_exists(terminal.output)
    assert_saved(isotop, data_dir)


def test_the_canyon_is_saved_when_the_connection_closes(isotop, data_dir):
    with Terminal(LIVE) as terminal:
        terminal.shows(DRAWN)
        keep_reading(terminal, 0.3)
        terminal.hang_up()
        assert terminal.process.wait(PATIENCE) == 0
        assert not segment_exists(terminal.output)
    assert_saved(isotop, data_dir)


def test_ctrl_z_gives_the_shell_a_sane_terminal_and_the_job_resumes():
    shell = ["bash", "--norc", "--noprofile", "--noediting", "-i"]
    with Terminal(shell, PS1="ready>", HISTFILE="/dev/null") as terminal:
        terminal.shows("ready>")
        terminal.type(shlex.join(LIVE).encode() + b"\n")
        terminal.shows(DRAWN)
        (job,) = psutil.Process(terminal.process.pid).children()

        def suspend(how):
            stops = terminal.output.count(b"Stopped")
            how()
            terminal.until(lambda: terminal.output.count(b"Stopped") > stops)
            assert job.status() == psutil.STATUS_STOPPED
            assert terminal.private_modes() == set()
            terminal.screen.reset()

        suspend(lambda: terminal.type(b"\x1a"))
        terminal.type(b"fg\n")
        terminal.shows(DRAWN)
        assert 1049 in terminal.private_modes()

        suspend(lambda: job.send_signal(signal.SIGTSTP))
        frames = terminal.frames
        terminal.type(b"bg; echo $((6 * 7))x\n")
        terminal.shows("42x")
        keep_reading(terminal, 0.5)
        assert job.status() != psutil.STATUS_STOPPED
        assert terminal.frames == frames

        terminal.type(b"fg; echo ended $?; exec sleep 600\n")
        terminal.shows(DRAWN)
        terminal.type(b"q")
        terminal.until(lambda: b"ended 0" in terminal.output)
        assert_restored(terminal)


def test_any_size_is_filled_and_nothing_is_drawn_outside_it():
    with Terminal(LIVE, 1, 1, COLORTERM="truecolor") as terminal:
        terminal.until(lambda: b"48;2;" in terminal.output and terminal.frames)
        terminal.type(b"P?")
        for columns, rows in [(2, 1), (17, 2), (1, 60), (400, 3), (0, 0), (30, 9), (220, 60)]:
            terminal.resize(columns, rows)
            terminal.screen.reset()
            columns, rows = columns or 80, rows or 24
            start = len(terminal.output)

            def filled(columns=columns, rows=rows, start=start):
                frames = terminal.output[start:].split(FRAME_END)[:-1]
                places = re.findall(rb"\[(\d+);(\d+)H", frames[-1]) if frames else []
                buffer = terminal.screen.buffer
                return (
                    places
                    and all(int(y) <= rows and int(x) <= columns for y, x in places)
                    and all(
                        buffer[y][x].bg != "default" for y in range(rows) for x in range(columns)
                    )
                )

            terminal.until(filled)
        terminal.shows("quit")
        terminal.type(b"\x03")
        assert terminal.finish() == 0


def test_a_slow_link_drops_frames_and_the_next_one_is_current():
    with Terminal(LIVE) as terminal:
        terminal.shows(DRAWN)
        terminal.answering, before = False, terminal.frames
        terminal.type(b"e")
        terminal.until(lambda: terminal.frames > before)
        keep_reading(terminal, 0.2)
        stalled = len(terminal.output)
        terminal.type(b"e/postgres")
        keep_reading(terminal, 1.5)
        assert terminal.output[stalled:].replace(b"\x1b[c", b"") == b""

        terminal.answering = True
        terminal.read()
        terminal.answering = False
        terminal.until(lambda: FRAME_END in terminal.output[stalled:])
        assert "Search: postgres" in terminal.text


def test_a_link_that_takes_nothing_cannot_keep_the_canyon_from_being_saved(isotop, data_dir):
    with Terminal(LIVE, 300, 100, COLORTERM="truecolor") as terminal:
        terminal.until(lambda: "▀".encode() in terminal.output)
        time.sleep(0.3)
        terminal.process.terminate()
        assert terminal.process.wait(PATIENCE) == 0
        assert terminal.modes() == terminal.first_modes
    assert_saved(isotop, data_dir)


def test_without_shared_memory_images_go_inline_and_a_paused_one_is_sent_once():
    with Terminal(LIVE, graphics=True) as terminal:
        terminal.shows(DRAWN)
        terminal.type(b"P")
        terminal.shows("paused")
        assert images_in(terminal.output)[-1].std() > 20

        def nothing_more_comes():
            sent = len(terminal.output)
            keep_reading(terminal, 0.7)
            return len(terminal.output) == sent

        wait_for(nothing_more_comes, 60)
        assert terminal.output.count(b"t=s") == 1
        assert not segment_exists(terminal.output)
        assert "▀" not in terminal.text


@pytest.mark.skipif(sys.platform != "linux", reason="names a process through /proc")
def test_a_process_named_with_escape_sequences_is_only_text(spawn):
    name = b"zq\x1b]2;x\x07\x1b[?5h\x9b"
    rename = f"open('/proc/self/comm', 'wb', 0).write({name!r}); import time; time.sleep(600)"
    child = spawn([sys.executable, "-c", rename])
    wait_for(lambda: psutil.Process(child.pid).name().startswith("zq"))
    with Terminal([*ISOTOP, *FLAGS]) as terminal:
        terminal.shows(DRAWN)
        terminal.type(b"/zq")
        terminal.shows(r"zq\x1b]2;x\x07\x1b[?5h\x9b")
        terminal.type(b"\r")
        keep_reading(terminal, 1)
        terminal.shows(r"zq\x1b]2;x\x07\x1b[?5h\x9b")
        terminal.type(b"\x03")
        assert terminal.finish() == 0
        assert terminal.screen.title == ""
        assert not re.search(rb"\x07|\x1b\]|\x1b\[\?5h", terminal.output)
        assert "\x9b" not in terminal.output.decode(errors="replace")


def test_without_a_terminal_one_line_points_to_the_alternatives(isotop):
    result = isotop(*FLAGS)
    assert (result.returncode, result.stdout) == (1, "")
    assert "--output" in result.stderr.splitlines()[-1]


def test_a_vista_is_drawn_in_half_blocks_and_its_camera_is_told_afterwards():
    command = [*ISOTOP, *map(str, CALM_DEMO), "--display", "terminal", "--vista"]
    with Terminal(command, COLORTERM="truecolor") as terminal:
        terminal.shows("mesa")
        terminal.type(b"k")
        terminal.shows("--vista --camera")
        assert len({cell.fg for cell in terminal.screen.buffer[18].values()}) > 30
        terminal.type(b"q")
        assert terminal.finish() == 0
        assert b"--vista --camera" in terminal.output.rpartition(b"\x1b[?1049l")[2]
