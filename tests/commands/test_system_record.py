"""--system, on a record in a scratch directory. tests/system has the service itself."""

import json
import os
import random
import sys
from dataclasses import replace

import pytest
import scripted
from PIL import Image
from scripted import BUSY, CORES, Machine

from isotop import history
from isotop._base import directories
from isotop._commands import service, startup
from isotop._commands.arguments import parse
from isotop._record import tail_tip
from isotop._record.location import this_machine
from isotop._record.meter import Meter
from isotop._record.recorder import Recorder
from isotop._storage.land_store import LandStore
from isotop.cli import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="--system needs Linux")


@pytest.fixture(autouse=True)
def record(tmp_path, monkeypatch):
    for kind in directories.SYSTEM_HOMES:
        monkeypatch.setitem(directories.SYSTEM_HOMES, kind, tmp_path / kind)
    return this_machine(system=True)


def recorded(files, seconds, close=True):
    return scripted.record(files.land, map(Machine().sample, range(seconds + 1)), close)


def test_every_reader_takes_the_machines_record_and_leaves_it_alone(record, tmp_path, capsys):
    recorded(record, 120)
    recorded(this_machine(), 30)
    before = {file: file.read_bytes() for file in record.land.parent.iterdir()}

    def cpu_seconds(*flags):
        assert main([*flags, "--report", "--json"]) == 0
        return json.loads(capsys.readouterr().out)["cpu_seconds"]

    assert cpu_seconds() == 30 * CORES
    assert cpu_seconds("--system") == 120 * CORES
    assert cpu_seconds("--system", "--heightmap", tmp_path / "land.png") == 120 * CORES
    assert Image.open(tmp_path / "land.png").size == (256, 256)
    assert main(["--system", "--export", tmp_path / "export"]) == 0
    assert cpu_seconds("--open", tmp_path / "export") == 120 * CORES
    rows = history.open(system=True).totals(since=1.7e9, until=1.9e9)
    assert sum(row.cpu_seconds for row in rows) == 120 * CORES
    assert main(["--system", "--status", "--json"]) == 3
    assert json.loads(capsys.readouterr().out)["directory"] == str(record.land.parent)
    assert {file: file.read_bytes() for file in record.land.parent.iterdir()} == before


def test_a_viewer_shows_what_the_recorder_adds_and_samples_nothing(record, monkeypatch):
    chance, machine, meter = random.Random(1), Machine(), Meter()
    recorder, now = Recorder(record, "a test"), 0

    def go_on(seconds):
        nonlocal now
        for second in range(now, now := now + seconds):
            waited = {10: second * 250_000_000}
            recorder.note(meter.measure(replace(machine.sample(second), waited=waited)))
            recorder.tick(3.0 * second)  # so that each sample shows

    def slow_load(land_store, load=LandStore.load):
        go_on(7)
        load(land_store)
        go_on(7)

    go_on(30)
    monkeypatch.setattr(LandStore, "load", slow_load)
    viewer = startup.open_session(parse(["--system"]), ["canyon"], "an isotop viewer")
    for _ in range(30):  # over many minutes, and past their being filed
        go_on(seconds := chance.choice([1, 3, 20, 200]))
        viewer.fast_forward(3)
        usage = viewer.recent[-1]
        assert usage.seconds == pytest.approx(seconds)
        assert {plot: used.cpu_ns for plot, used in usage.cpu.items()} == {
            BUSY: seconds * CORES * 1e9
        }
        assert usage.plot_amounts["wait_ms"][BUSY] == seconds * 250
    assert now > 21 * 60
    carved = viewer.view.totals()
    assert sum(plot.cpu_ns for plot in carved.plots) == pytest.approx((now - 1) * CORES * 1e9)
    assert carved.gaps == ()
    recorder.close()
    viewer.fast_forward(9)
    assert not viewer.recent  # or the list would give them as "now"
    viewer.close()
    assert not this_machine().land.parent.exists()


@pytest.mark.parametrize(("system", "mode"), [(True, 0o640), (False, 0o600)])
def test_only_the_machines_files_are_their_groups_to_read(system, mode):
    files, umask = this_machine(system), os.umask(0)
    try:
        for start in (0, 100):  # the second keeps the first's land
            session = scripted.open_scripted(files.land, start)
            session.fast_forward(10)
            found = [*files.land.parent.iterdir(), tail_tip.path_for(files.tail)]
            assert {file.stat().st_mode & 0o777 for file in found} == {mode}
            session.close()
    finally:
        os.umask(umask)
    assert {".bin", ".previous", ".lock", ".sqlite", ".tail"} == {file.suffix for file in found}


def test_without_a_record_and_on_macos_there_is_one_line(monkeypatch, capsys):
    assert main(["--system", "--digest"]) == 1
    assert "sudo isotop --system --install-service" in capsys.readouterr().err
    with pytest.raises(ValueError, match="no machine-wide record"):
        history.open(system=True)
    monkeypatch.setattr(sys, "platform", "darwin")
    for flag in ("--install-service", "--status", "--report"):
        assert main(["--system", flag]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert "needs Linux with systemd" in line


@pytest.mark.parametrize(
    "flags", ["--demo", "--record", "--open x", "--canyon-reset", "--report --duration 1"]
)
def test_flags_that_would_sample_or_write_are_refused(flags):
    assert main(["--system", *flags.split()]) == 2


def test_the_service_takes_the_machines_settings_and_not_roots(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "root"))
    for directory, sample_ms in (
        (directories.user_directory, 500),
        (directories.system_directory, 2000),
    ):
        directory("config").mkdir(parents=True, exist_ok=True)
        (directory("config") / "config.toml").write_text(f"sample-ms = {sample_ms}")
    monkeypatch.setattr(os, "geteuid", lambda: 0)

    def passed_on(*flags):
        return service._recorder_command(parse(["--system", "--install-service", *flags]))[6:]

    assert passed_on() == []
    assert passed_on("--sample-ms", "500") == ["--sample-ms", "500"]
