"""The river beside the canyon, through the real command."""

import json
import shutil
import subprocess

import psutil
import pytest
from helpers import BARE, ISOTOP, PATIENCE, wait_for

from isotop._record.location import this_machine

CHEAPLY = ("--renderer", "cpu", "--fps", 2, "--width", 320, "--time", 0, "--save-interval", 1)


def files_in(directory):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in directory.iterdir()}


@pytest.mark.slow
def test_the_canyon_records_while_the_river_is_shown(xvfb, spawn, isotop, data_dir, tmp_path):
    show_river = ("--view", "river", BARE, *CHEAPLY)
    viewer = spawn([*ISOTOP, *show_river], {"DISPLAY": xvfb})
    wait_for(lambda: list(data_dir.glob("canyon-*.bin")))
    shell = shutil.copy(shutil.which("sh"), tmp_path / "riverside")
    burner = spawn(
        [shell, "-c", "i=0; while [ $i -lt 400000 ]; do i=$((i+1)); done; echo; read _"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    burner.stdout.readline()
    burnt = sum(psutil.Process(burner.pid).cpu_times()[:2])
    viewer.terminate()
    viewer.wait(PATIENCE)

    plots = json.loads(isotop("--report", "--json").stdout)["plots"]
    (plot,) = (plot for plot in plots if plot["name"] == "riverside")
    assert burnt > 0.1
    assert plot["cpu_seconds"] - plot["estimated_cpu_seconds"] == pytest.approx(burnt, abs=0.03)


@pytest.mark.slow
def test_a_playlist_of_the_river_alone_leaves_the_canyon_untouched(xvfb, isotop, data_dir):
    show_river = ("--views", "river", "--duration", 1, *CHEAPLY)
    done = isotop(*show_river, env={"DISPLAY": xvfb})
    assert done.returncode == 0, done.stderr
    assert not data_dir.exists()

    assert isotop("--record", "--duration", 1).returncode == 0
    this_machine().land.write_bytes(b"damaged, so that a reader would set it aside")
    before = files_in(data_dir)
    done = isotop(*show_river, env={"DISPLAY": xvfb})
    assert done.returncode == 0, done.stderr
    assert files_in(data_dir) == before
