"""How a machine's canyon begins, through the command, and how an old one carries on."""

import json
import shutil

import numpy as np
import pytest
from helpers import ROOT
from machines import GIB
from PIL import Image
from procfs import FakeProcfs
from scripted import caught_up
from workloads import gorge_depths, heights

from isotop._geology.canyon.base import base_land
from isotop._record.location import Files, this_machine
from isotop._storage.save_file import decode
from isotop.cli import main
from isotop.model import Plot, Snapshot
from isotop.sources import DemoSource, live
from isotop.views._canyon.land import read_land
from isotop.views.canyon import Canyon

DATABASE = Plot("/system.slice/system-postgresql.slice/postgresql@16-main.service", "postgres")


@pytest.fixture
def run(tmp_path):
    """The command, on a machine whose database has used two cores for five hours."""
    proc = FakeProcfs(tmp_path / "proc")
    proc.at(18_001)
    proc.put(50, "postgres", cgroup=f"0::{DATABASE.cgroup}", cpu=36_000, memory=3 * GIB)

    def run(*flags):
        assert main([*map(str, flags), "--procfs", str(proc.root)]) == 0

    return run


def test_the_recorders_first_canyon_has_a_head_start_and_an_empty_ledger(run, capsys):
    run("--record", "--duration", 0.05)
    run("--report", "--json")
    assert json.loads(capsys.readouterr().out)["droplets"] == 0
    canyon, session = caught_up(this_machine().land, "a test")
    session.close()
    scene = canyon.scene(1)
    assert {"postgres mesa 3.0 GiB", "postgres gorge 2.0 cores"} <= {p.text for p in scene.labels}
    assert "land 100% estimated" in scene.legend
    assert (canyon.totals().droplets, canyon.totals().model_seconds < 5) == (0, True)

    this_machine().land.unlink()
    np.testing.assert_array_equal(caught_up(this_machine().land)[0].heightmap(), canyon.heightmap())


def test_a_reset_gives_bare_land_that_suits_the_load(run):
    run("--record", "--duration", 0.05, "--canyon-reset")
    canyon, _ = caught_up(this_machine().land)
    land = canyon.dump().arrays
    np.testing.assert_array_equal(land["height"], land["base"])
    assert land["base"][DATABASE.cell[::-1]] > 0.44 > Canyon().dump().arrays["base"][198, 197]
    assert not any("estimated" in phrase for phrase in canyon.scene(1).legend)


def test_a_backfill_still_books_its_estimate(run):
    run("--record", "--duration", 0.05, "--canyon-backfill")
    canyon, _ = caught_up(this_machine().land)
    assert canyon.totals().droplets == pytest.approx(3_600_000, rel=0.01)
    assert "land 100% estimated" not in canyon.scene(1).legend


def test_a_picture_of_a_machine_with_no_record_shows_its_canyon(run, tmp_path):
    run("--heightmap", tmp_path / "heights.png")
    height = np.array(Image.open(tmp_path / "heights.png")) / 65535 * 1.1 - 0.1
    assert gorge_depths(height).sum() > 1000
    assert height[DATABASE.cell[::-1]] > 0.75
    assert not this_machine().land.parent.exists()


def test_each_machines_key_gives_it_another_land(tmp_path):
    one, other = (heights(caught_up(tmp_path / f"canyon-{key}.bin")[0]) for key in ("a1", "b2"))
    assert ((one < 0.2) != (other < 0.2)).mean() > 0.02


def test_land_of_format_1_drifts_from_its_old_base_without_a_jump(tmp_path):
    file = shutil.copy(ROOT / "tests/fixtures/format-1/canyon-test.bin", tmp_path)
    with open(file, "rb") as stream:  # noqa: PTH123
        old = decode(stream)
    canyon = Canyon(seed=Files(tmp_path / "canyon-test.bin").seed)
    canyon.load(old)
    np.testing.assert_array_equal(canyon.dump().arrays["height"], old.arrays["height"])
    assert canyon.scene(1).relief.aspect == Canyon().scene(1).relief.aspect

    def idle(*minutes):
        canyon.replay([Snapshot(60.0 * at, 2e9 + 60 * at, (), boot="later") for at in minutes], 0)
        return canyon.dump().arrays["base"]

    bases = [old.arrays["base"], *(idle(10 * step, 10 * step + 10) for step in range(6))]
    assert 0 < np.abs(np.diff(bases, axis=0)).max() < 0.06
    last = idle(*range(60, 4 * 1440, 240))
    np.testing.assert_array_equal(last, base_land(read_land(canyon.dump()).plan).height)
    assert np.abs(last - bases[0]).max() > 0.3


def test_the_demos_plots_are_those_that_the_real_sampler_gives(tmp_path):
    demo = {process.plot: process.kind for process in DemoSource().sample().processes}
    container, proc = "3f" * 32, FakeProcfs(tmp_path / "proc")
    monitor = f"conmon\0-c\0{container}\0-n\0kafka\0".encode()
    proc.put(
        2, "conmon", cgroup=f"0::/machine.slice/libpod-conmon-{container}.scope", cmdline=monitor
    )
    launches = {
        "docker": "a7" * 32,
        "libpod": container,
        "vte-spawn": "0a1b2c3d-1111-4222-8333-444455556666",
    }
    for index, plot in enumerate(demo):
        pid, path = 100 + 2 * index, plot.cgroup.split("/container:")[0].removesuffix("/job:make")
        for scope, launch in launches.items():
            path = path.replace(f"{scope}-*", f"{scope}-{launch}")
        cgroup = "0::" + path.replace("*", "4821")
        if path == "/kernel":
            proc.put(pid, f"{plot.name}/0", flags=0x200000)
            continue
        parent = pid + 1 if "/job:" in plot.cgroup else 1
        if parent != 1:
            proc.put(parent, "make", cgroup=cgroup, started=0.5)
        command = b"java\0kafka.Kafka\0" if plot.name == "java" else plot.name.encode() + b"\0"
        proc.put(pid, plot.name[:15], cgroup=cgroup, cmdline=command, parent=parent)
    sampled = {process.plot: process.kind for process in live(proc.root).sample().processes}
    assert {plot: sampled.get(plot) for plot in demo} == demo
