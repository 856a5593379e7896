"""Real recorders and viewers, watching real processes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import ISOTOP, PATIENCE, wait_for

from isotop._record.chronicle.file import path_beside
from isotop._record.location import land_file
from isotop._storage.autosave import Keeper
from isotop.cli import main
from isotop.views._canyon.state import totals_of

OFTEN = ("--sample-ms", "200", "--save-interval", "0.6")
BURN = """
import sys, time
for line in sys.stdin:
    while time.process_time() < float(line):
        pass
    print(flush=True)
"""


class Burner:
    """A process with a name of its own, which uses CPU time only when asked."""

    def __init__(self, spawn, directory):
        if sys.platform != "linux":
            pytest.skip("only Linux names a process after the link it was started by")
        self.name = f"burner{os.getpid()}"
        (directory / self.name).symlink_to(Path(sys.executable).resolve())
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = spawn([directory / self.name, "-S", "-c", BURN], **pipes)

    def burn_to(self, seconds):
        print(seconds, file=self._process.stdin, flush=True)
        self._process.stdout.readline()

    def seconds_in(self, totals):
        """As measured. At its birth it may also be given a share of the tests' short commands."""
        rows = (row for row in totals.plots if row.plot.name == self.name)
        return sum(row.cpu_ns - row.estimated_ns for row in rows) / 1e9


def saved_totals():
    state = Keeper(land_file()).restore(totals_of)
    return state and totals_of(state)


def wait_for_a_save():
    now = time.time()
    return wait_for(lambda: (totals := saved_totals()) and totals.as_of > now and totals)


def lock_holder():
    return land_file().with_suffix(".lock").read_text()


def stop(process, number=signal.SIGTERM):
    process.send_signal(number)
    assert process.wait(PATIENCE) == 0


@pytest.fixture
def window(spawn, xvfb, needs_gl):
    viewers = []

    def all_have_windows():
        search = ["xdotool", "search", "--name", "^isotop$"]
        found = subprocess.run(search, env={**os.environ, "DISPLAY": xvfb}, capture_output=True)
        return len(found.stdout.split()) == sum(each.poll() is None for each in viewers)

    def start(*args, **env):
        command = [*ISOTOP, "--views=canyon", "--display=window", "--fps=1", "--width=320"]
        viewer = spawn([*command, *OFTEN, *args], env={"DISPLAY": xvfb, **env})
        viewers.append(viewer)
        wait_for(all_have_windows)
        assert viewer.poll() is None
        return viewer

    return start


def test_three_cpu_seconds_rain_300_droplets_and_are_there_after_a_relaunch(
    window, spawn, isotop, tmp_path
):
    viewer = window()
    burner = Burner(spawn, tmp_path)
    burner.burn_to(3)
    stop(viewer, signal.SIGINT)
    first = json.loads(isotop("--report", "--json").stdout)
    (plot,) = (plot for plot in first["plots"] if plot["name"] == burner.name)
    assert burner.seconds_in(saved_totals()) * 100 == pytest.approx(300, abs=5)
    assert plot["cpu_seconds"] * 100 == pytest.approx(300, abs=25)  # a sample is 20
    assert first["droplets"] + first["backlog"] >= 295
    land = Keeper(land_file()).restore(totals_of).arrays["height"]

    viewer = window()
    burner.burn_to(3.5)
    stop(viewer, signal.SIGHUP)
    second = saved_totals()
    assert burner.seconds_in(second) * 100 == pytest.approx(350, abs=5)
    assert second.model_seconds > first["model_seconds"]
    assert second.droplets > first["droplets"]
    later = Keeper(land_file()).restore(totals_of).arrays["height"]
    base = Keeper(land_file()).restore(totals_of).arrays["base"]
    carved = land != base
    assert carved.any()
    assert (later != base)[carved].mean() > 0.99

    assert isotop("--record", "--canyon-reset", "--duration", "0").returncode == 0
    assert burner.seconds_in(saved_totals()) == 0


@pytest.mark.parametrize(
    ("args", "env"), [(["--demo", "--time=0"], {}), ([], {"SUDO_UID": "1000"})]
)
def test_a_window_on_the_demo_or_under_sudo_writes_nothing(window, data_dir, args, env):
    stop(window(*args, **env))
    assert not data_dir.exists()


def test_a_recorder_and_two_viewers_count_each_cpu_second_once(window, spawn, isotop, tmp_path):
    recorder = spawn([*ISOTOP, "--record", *OFTEN])
    wait_for_a_save()
    viewers = [window(), window()]
    burner = Burner(spawn, tmp_path)
    burner.burn_to(0.7)
    assert burner.seconds_in(wait_for_a_save()) == pytest.approx(0.7, abs=0.05)
    for rival in (["--record"], ["--record", "--canyon-reset"]):
        result = isotop(*rival)
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert f"isotop --record (pid {recorder.pid})" in result.stderr

    burner.burn_to(1.4)
    recorder.kill()
    burner.burn_to(2.1)
    wait_for(lambda: "viewer" in lock_holder())
    viewers.sort(key=lambda viewer: f"pid {viewer.pid})" not in lock_holder())
    stop(viewers[0])
    burner.burn_to(2.8)
    stop(viewers[1])
    totals = saved_totals()
    assert burner.seconds_in(totals) == pytest.approx(2.8, abs=0.05)
    assert totals.gaps == ()


def test_a_waiting_recorder_takes_over_saves_on_sigterm_and_never_loads_opengl(spawn, data_dir):
    holder = Keeper(land_file(), "a test")
    recorder = spawn([*ISOTOP, "--record", "--wait", "--sample-ms=100"], stderr=subprocess.PIPE)
    next(line for line in recorder.stderr if b"following a test" in line)
    holder.close()
    next(line for line in recorder.stderr if b"recording to" in line)
    if sys.platform == "linux":
        libraries = " ".join(each.path for each in psutil.Process(recorder.pid).memory_maps())
        assert "llvmlite" in libraries
        assert not any(name in libraries for name in ("libGL", "libEGL", "moderngl", "glcontext"))
    asked = time.time()
    stop(recorder)
    assert saved_totals().as_of > asked


def test_headless_runs_and_other_playlists_leave_the_saved_canyon_alone(data_dir, tmp_path, capsys):
    def files():
        return {each.name: each.read_bytes() for each in data_dir.iterdir()}

    assert main(["--record", "--duration", "0.3"]) == 0
    before = files()
    assert main(["--report", "--json", "--duration", "0.2"]) == 0
    assert json.loads(capsys.readouterr().out)["model_seconds"] == pytest.approx(0.5)
    assert main(["--report", "--json", "--canyon-reset"]) == 0
    assert json.loads(capsys.readouterr().out)["model_seconds"] == 0
    assert main(["--heightmap", str(tmp_path / "a.png")]) == 0
    assert main(["--views", "river", "--time", "0", "--heightmap", str(tmp_path / "a.png")]) == 0
    assert files() == before


def test_only_a_new_canyon_is_backfilled(capsys):
    backfill = ["--record", "--canyon-backfill", "--duration", "0"]
    assert main(backfill) == 0
    first = saved_totals()
    assert sum(row.estimated_ns for row in first.plots) > 0.5 * time.process_time() * 1e9
    assert main(backfill) == 0
    assert "nothing is backfilled" in capsys.readouterr().err
    assert saved_totals().model_seconds == first.model_seconds > 0


def test_the_recorder_says_once_what_is_wrong_with_the_chronicle(capsys):
    record, chronicle = ["--record", "--duration", "0.3", *OFTEN], path_beside(land_file())
    chronicle.mkdir(parents=True)
    assert main(record) == 0
    assert capsys.readouterr().err.count("history not kept") == 1
    chronicle.rmdir()
    chronicle.write_bytes(b"not a database" * 100)
    assert main(record) == 0
    assert capsys.readouterr().err.count("damaged history set aside as chronicle-") == 1


def test_the_recorder_refuses_to_run_for_nothing_under_sudo(isotop, data_dir):
    result = isotop("--record", env={"SUDO_USER": "someone"})
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert not data_dir.exists()


def test_it_starts_with_an_unwritable_home(isotop, tmp_path):
    (tmp_path / "file").touch()  # not even root can make a directory below a file
    home = {"HOME": str(tmp_path / "file/home"), "XDG_DATA_HOME": ""}
    result = isotop("--record", "--duration", "0.2", env=home)
    assert result.returncode == 0
    assert "not saved: cannot write to" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_child_compiles_every_kernel_that_the_recorder_needs(isotop, tmp_path):
    fast = ("--canyon-rate", "10000", "--canyon-backfill", "--duration", "1", *OFTEN)
    result = isotop("--record", *fast, env={"NUMBA_CACHE_DIR": str(tmp_path)})
    assert result.returncode == 0
    assert result.stderr.count("compiling") == 1, "each process that compiles says so once"
