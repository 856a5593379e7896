"""Real recorders and viewers, watching real processes."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
import scripted
from burners import Burner, stop
from helpers import BARE, ISOTOP, wait_for

from isotop._commands import carve
from isotop._names.naming import Rate
from isotop._record.location import this_machine
from isotop._record.recorder import Recorder
from isotop._storage.save_file import SaveFile
from isotop.cli import main

OFTEN = ("--sample-ms", "200", "--save-interval", "0.6")


def saved_totals():
    return scripted.saved_totals(this_machine().land)


def saved_land():
    return SaveFile(this_machine().land).restore(bool).arrays


def wait_for_a_save():
    now = time.time()
    return wait_for(lambda: (totals := saved_totals()) and totals.as_of > now and totals)


def lock_holder():
    return this_machine().lock.read_text()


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


@pytest.mark.slow
def test_three_cpu_seconds_rain_300_droplets_and_are_there_after_a_relaunch(
    window, spawn, isotop, tmp_path
):
    burner = Burner(spawn, tmp_path)  # first, or it would share the time of the test's xdotool
    viewer = window(BARE)
    burner.burn_to(3)
    stop(viewer, signal.SIGINT)
    first = json.loads(isotop("--report", "--json").stdout)
    (plot,) = (plot for plot in first["plots"] if plot["name"] == burner.name)
    assert burner.seconds_in(saved_totals()) * 100 == pytest.approx(300, abs=5)
    assert plot["cpu_seconds"] * 100 == pytest.approx(300, abs=25)  # a sample is 20
    assert first["droplets"] + first["backlog"] >= 295
    land = saved_land()["height"]

    viewer = window()
    burner.burn_to(3.5)
    stop(viewer, signal.SIGHUP)
    second = saved_totals()
    assert burner.seconds_in(second) * 100 == pytest.approx(350, abs=5)
    assert second.model_seconds > first["model_seconds"]
    assert second.droplets > first["droplets"]
    later = saved_land()["height"]
    base = saved_land()["base"]
    carved = land != base
    assert carved.any()
    assert (later != base)[carved].mean() > 0.99

    assert isotop("--record", "--canyon-reset", "--duration", "0").returncode == 0
    assert burner.seconds_in(saved_totals()) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "env"), [(["--demo", "--time=0"], {}), ([], {"SUDO_UID": "1000"})]
)
def test_a_window_on_the_demo_or_under_sudo_writes_nothing(window, data_dir, args, env):
    stop(window(*args, **env))
    assert not data_dir.exists()


@pytest.mark.slow
def test_a_recorder_and_two_viewers_count_each_cpu_second_once(window, spawn, isotop, tmp_path):
    recorder = spawn([*ISOTOP, "--record", BARE, *OFTEN])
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
    assert [gap.reason for gap in totals.gaps] == ["reset"]


def test_a_waiting_recorder_takes_over_saves_on_sigterm_and_loads_no_large_library(spawn, data_dir):
    holder = Recorder(this_machine(), "a test")
    recorder = spawn([*ISOTOP, "--record", "--wait", "--sample-ms=100"], stderr=subprocess.PIPE)
    next(line for line in recorder.stderr if b"following a test" in line)
    holder.close()
    next(line for line in recorder.stderr if b"recording to" in line)
    if sys.platform == "linux":
        libraries = " ".join(each.path for each in psutil.Process(recorder.pid).memory_maps())
        assert "sqlite" in libraries
        assert not any(name in libraries for name in ("libGL", "libEGL", "numpy", "llvmlite"))
    asked = time.time()
    stop(recorder)
    assert saved_totals().as_of > asked


def test_headless_runs_and_other_playlists_leave_the_saved_canyon_alone(data_dir, tmp_path, capsys):
    def files():
        return {each.name: each.read_bytes() for each in data_dir.iterdir()}

    assert main(["--record", "--duration", "0.3"]) == 0
    before, recorded = files(), saved_totals().model_seconds
    began = time.time()
    assert main(["--report", "--json", "--duration", "0.2"]) == 0
    sampled = json.loads(capsys.readouterr().out)["model_seconds"] - recorded
    assert 0.199 <= sampled <= time.time() - began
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
    record, chronicle = ["--record", "--duration", "0.3", *OFTEN], this_machine().chronicle
    chronicle.mkdir(parents=True)
    assert main(record) == 0
    assert capsys.readouterr().err.count("history not filed") == 1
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


@pytest.mark.slow
def test_a_backfill_after_a_reset_is_in_the_ledger_but_repeats_no_recorded_hour(isotop):
    def cpu_seconds(*span):
        return json.loads(isotop("--report", "--json", *span).stdout)["cpu_seconds"]

    backfill = ["--record", "--canyon-backfill", "--duration", "0"]
    assert main(backfill) == 0
    first, began = cpu_seconds("--since", "10y"), time.monotonic()
    assert main([*backfill, "--canyon-reset"]) == 0
    assert cpu_seconds() > 0.5 * time.process_time()
    assert cpu_seconds("--since", "10y") - first <= (time.monotonic() - began) * os.cpu_count()
    assert len(list(this_machine().land.parent.glob("*.bin.reset-*"))) == 1


#: The command, with the recorder's first child started after a second.
HURRIED = """
import sys
from isotop._commands import carve
from isotop.cli import main
carve.FIRST_CHECK_SECONDS = 1
sys.exit(main(sys.argv[1:]))
"""


def test_it_records_with_numpy_and_numba_unimportable_and_others_see_it_at_once(
    spawn, isotop, tmp_path
):
    for name in ("numpy", "numba"):
        (tmp_path / f"{name}.py").write_text(f"raise ImportError('{name} is broken')")
    broken = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path[1:]])}
    command = [sys.executable, "-c", HURRIED, "--record", "--sample-ms", 100]
    recorder = spawn(command, broken, stderr=subprocess.PIPE)
    failure = next(line for line in recorder.stderr if b"not carved" in line)
    assert b"numpy is broken; recording goes on" in failure

    burner = Burner(spawn, tmp_path)
    burner.burn_to(0.5)
    # It is saved only every five minutes, which is longer than this waits.
    wait_for(lambda: burner.seconds_in(saved_totals()) >= 0.45, 60)
    plots = json.loads(isotop("--report", "--json", "--since", "1h", env=broken).stdout)["plots"]
    assert burner.name in [plot["name"] for plot in plots]
    viewer, _ = scripted.caught_up(this_machine().land)
    assert burner.seconds_in(viewer.totals()) == pytest.approx(0.5, abs=0.05)
    assert viewer.history.charts(next(r.plot for r in viewer.totals().plots if r.cpu_ns))
    stop(recorder)


@pytest.mark.slow
def test_the_recorders_child_saves_a_land_from_which_the_record_goes_on_exactly(spawn, isotop):
    def by_plot(*span):
        plots = json.loads(isotop("--report", "--json", *span).stdout)["plots"]
        return {
            (row["cgroup"], row["name"]): row["cpu_seconds"] for row in plots if row["cpu_seconds"]
        }

    scripted.record(this_machine().land, map(scripted.Machine().sample, range(0, 3601, 60)))
    command = [sys.executable, "-c", HURRIED, "--record", *OFTEN]
    recorder = spawn(command)
    wait_for(this_machine().land.exists)
    wait_for_a_save()
    stop(recorder)
    assert saved_land()["lift"].max() > 0.01
    assert by_plot() == by_plot("--since", "10y")
    assert len(scripted.caught_up(this_machine().land)[0].history.outline().keyframes) >= 10


@pytest.mark.slow
def test_the_recorders_child_carves_at_the_plots_own_rates():
    scripted.record(this_machine().land, map(scripted.Machine().sample, range(0, 3601, 60)))
    usual = scripted.caught_up(this_machine().land)[0].dump().arrays["lift"].max()
    carve.in_a_child(carve.Geology(None, (Rate("*", 4),)))
    assert saved_land()["lift"].max() > 2.5 * usual > 0


def test_the_status_says_who_is_recording_and_what_is_kept(spawn, isotop, data_dir):
    result = isotop("--status", "--json")
    assert (result.returncode, data_dir.exists()) == (3, False)
    expected = {"recording": False, "pid": None, "last_sample": None, "history_since": None}
    assert json.loads(result.stdout).items() >= {**expected, "bytes": 0}.items()

    began = time.time()
    recorder = spawn([*ISOTOP, "--record", *OFTEN])
    wait_for_a_save()
    result = isotop("--status", "--json")
    status = json.loads(result.stdout)
    assert (result.returncode, status["recording"], status["pid"]) == (0, True, recorder.pid)
    assert began < status["history_since"] <= status["last_sample"] < time.time()
    assert f"isotop --record (pid {recorder.pid}), since " in isotop("--status").stdout

    recorder.kill()
    recorder.wait()
    result = isotop("--status", "--json")
    status = json.loads(result.stdout)
    assert (result.returncode, status["pid"], status["directory"]) == (3, None, str(data_dir))
    assert status["bytes"] == sum(file.stat().st_size for file in data_dir.iterdir())
