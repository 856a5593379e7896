"""SIGTERM and SIGHUP end a run with no file or process left behind."""

import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from helpers import ISOTOP, PATIENCE, wait_for

SMALL = ["--demo", "--time", "1", "--processes", "8", "--width", "160", "--renderer", "cpu"]

#: The command, held up while its output is written but not yet in place.
HELD_UP = """
import sys
from isotop._base import files
from isotop.cli import main

def sync(descriptor):
    print(flush=True)
    sys.stdin.read()

files.sync = sync
sys.exit(main(sys.argv[1:]))
"""


def held_up(spawn, flag, output, before=()):
    command = [*before, sys.executable, "-c", HELD_UP, *SMALL, flag, output]
    run = spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert run.stdout.readline() == b"\n"
    assert list(output.parent.glob(".*.partial"))
    return run


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "name", "number"),
    [
        ("--output", "a.png", signal.SIGTERM),
        ("--heightmap", "a.png", signal.SIGHUP),
        ("--export", "a.isotop", signal.SIGTERM),
    ],
)
def test_the_old_output_stays_and_nothing_else(spawn, folder, flag, name, number):
    (folder / name).write_text("the last one")
    run = held_up(spawn, flag, folder / name)
    run.send_signal(number)
    assert run.wait(PATIENCE) == 128 + number
    assert b"Traceback" not in run.stderr.read()
    assert {file.name: file.read_text() for file in folder.iterdir()} == {name: "the last one"}


def test_under_nohup_a_hangup_changes_nothing(spawn, folder):
    run = held_up(spawn, "--heightmap", folder / "a.png", before=["nohup"])
    run.send_signal(signal.SIGHUP)
    run.stdin.close()
    assert run.wait(PATIENCE) == 0
    assert list(folder.iterdir()) == [folder / "a.png"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "number"), [("a.gif", signal.SIGHUP), ("a.mp4", signal.SIGTERM)])
def test_a_time_lapse_leaves_no_file_and_no_encoder(spawn, folder, name, number):
    if name == "a.mp4" and not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    command = [*ISOTOP, *SMALL, "--fps", "1000", "--timelapse", folder / name]
    run = spawn(command, stderr=subprocess.PIPE)
    assert any(b"drawing the time-lapse" in line for line in run.stderr)
    wait_for(lambda: list(folder.glob(".*.partial")))
    children = psutil.Process(run.pid).children()
    assert ("ffmpeg" in [child.name() for child in children]) == (name == "a.mp4")
    run.send_signal(number)
    assert run.wait(PATIENCE) == 128 + number
    assert not list(folder.iterdir())
    assert not any(child.is_running() for child in children)


@pytest.mark.parametrize(
    "body",
    [
        "try: signal.raise_signal(15)\n finally: signal.raise_signal(1); print('clean')",
        "try: ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(15))(); time.sleep(20); print()\n"
        " finally: print('clean')",
    ],
    ids=["a second signal during cleanup", "a signal in a callback from C"],
)
def test_cleanup_runs_despite(body):
    script = "import ctypes, signal, time\nfrom isotop._base.signals import exit_on_signals\n"
    command = [sys.executable, "-c", f"{script}with exit_on_signals():\n {body}"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (143, "clean\n", "")
