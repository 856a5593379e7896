"""A directory as an earlier release left it, or is still writing it."""

import contextlib
import copy
import functools
import io
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
import zlib

import chronicles
import pytest
from burners import Burner, stop
from chronicles import reader
from helpers import ISOTOP, ROOT, wait_for
from scripted import caught_up, saved_totals

from isotop._record import land_bytes
from isotop._record.location import this_machine
from isotop._record.recorder import Recorder
from isotop.cli import main

zone = chronicles.zone
#: Each has two days with a sleep, a reset and stops. Its last minutes are in its land file or tail.
FIXTURES = {version: ROOT / f"tests/fixtures/format-{version}-lived-in" for version in (1, 2)}
RELEASES = {1: "fce643a", 2: "0e22944"}


@pytest.fixture(params=FIXTURES)
def old(request):
    return request.param


def expected_of(old):
    return json.loads((FIXTURES[old] / "as-read-by-its-writer.json").read_text())


def install_fixture(old):
    files = this_machine()
    shutil.rmtree(files.land.parent, ignore_errors=True)
    files.land.parent.mkdir()
    for file in (files.land, files.chronicle, files.tail):
        for fixture in FIXTURES[old].glob(f"*{file.suffix}"):
            shutil.copy(fixture, file)
    return files


def assert_report(capsys, flags, expected):
    assert main(["--report", "--json", *flags]) == 0
    report = json.loads(capsys.readouterr().out)
    plots = zip(report["plots"], expected["plots"], strict=True)
    report["plots"] = [{key: row[key] for key in old} for row, old in plots]
    assert {key: report[key] for key in expected} == expected


def assert_as_its_writer_read_it(capsys, old):
    for span, expected in expected_of(old)["reports"]:
        assert_report(capsys, span, expected)
    history = reader(this_machine().land)
    lands = [[wall, zlib.crc32(history.land(wall))] for wall in history.outline().keyframes]
    assert lands[: len(expected_of(old)["lands"])] == expected_of(old)["lands"]


def version(files):
    with sqlite3.connect(files.chronicle) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_every_total_gap_and_kept_land_is_there_before_and_after_the_migration(zone, capsys, old):
    files = install_fixture(old)
    before = files.chronicle.read_bytes()
    assert_as_its_writer_read_it(capsys, old)
    assert files.chronicle.read_bytes() == before
    for _ in range(2):
        Recorder(files, "a test").close()
        assert version(files) == 3
        assert_as_its_writer_read_it(capsys, old)
    assert not list(files.land.parent.glob("*damaged*"))


def test_the_land_of_format_1_is_the_same_and_its_past_can_be_visited(zone, capsys):
    files, expected = install_fixture(1), expected_of(1)
    canyon, session = caught_up(files.land, "a test")
    assert zlib.crc32(canyon.heightmap().tobytes()) == expected["heightmap"]
    session.close()
    assert files.land.read_bytes()[8] == 2
    assert_as_its_writer_read_it(capsys, 1)
    assert canyon.travel(expected["lands"][1][0]) == expected["lands"][1][0]


def test_an_export_of_format_1_gives_what_its_writer_read_in_it(zone, capsys, tmp_path):
    expected, again = expected_of(2), str(tmp_path / "again")
    for export in (str(FIXTURES[2] / "export.gz"), again):
        for span, report in expected["exported"]:
            assert_report(capsys, ["--open", export, *span], report)
        assert main(["--open", export, "--digest", "--json"]) == 0
        kills = [each for each in json.loads(capsys.readouterr().out) if each["kind"] == "oom"]
        assert [each["name"] for each in kills] == ["cc1"]
        assert export == again or main(["--open", export, "--export", again]) == 0


@pytest.mark.slow
@pytest.mark.parametrize("chronicle", ["erased", "begun again"])
def test_totals_that_only_the_land_holds_enter_the_chronicle_once(
    zone, capsys, isotop, released, old, chronicle
):
    files, release = install_fixture(old), released(RELEASES[old])
    files.chronicle.unlink()
    if chronicle == "begun again":
        assert isotop("--record", "--duration", 0.2, env=release).returncode == 0
    expected = json.loads(isotop("--report", "--json", env=release).stdout)
    assert expected.pop("notes") == []
    expected["droplets"] += expected.pop("backlog")  # a report no longer waits for rain to fall
    for _ in range(3):
        assert_report(capsys, [], expected)
        Recorder(files, "a test").close()
    files.land.unlink()
    assert_report(capsys, [], expected)


def test_totals_that_a_land_holds_wrongly_are_not_believed(zone, capsys):
    files = install_fixture(2)
    with files.land.open("rb") as file:
        facts, arrays = land_bytes.decode(file)
    facts["plots"][0][3] *= 100
    files.land.write_bytes(land_bytes.encode(facts, arrays))
    assert_as_its_writer_read_it(capsys, 2)


def test_damage_to_an_old_chronicle_costs_only_what_was_damaged(zone, old):
    files = install_fixture(old)
    before = reader(files.land).excerpt(0, 4e9)
    with contextlib.closing(sqlite3.connect(files.chronicle)) as db, db:
        db.execute("UPDATE lands SET packed = x'00'")
        db.execute("UPDATE usage SET packed = x'00' WHERE id = (SELECT min(id) FROM usage)")
        db.execute("CREATE INDEX mine ON runs (serial)")
    Recorder(files, "a test").close()
    after = reader(files.land).excerpt(0, 4e9)
    assert after.gaps == before.gaps
    assert sum(it.cpu_ns for it in after.plots) == sum(it.cpu_ns for it in before.plots)
    assert [loss.detail for loss in after.losses] == ["plots"]


def test_a_plain_report_needs_no_numpy(old):
    install_fixture(old)
    code = "import sys; sys.modules['numpy'] = None; import isotop.cli as c; c.main(['--report'])"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ("CPU-s" in result.stdout, result.stderr) == (True, "")


def test_a_damaged_land_is_carved_again_from_the_last_reset(zone):
    files = install_fixture(1)
    Recorder(files, "a test").close()
    before = saved_totals(files.land)
    files.land.write_bytes(b"damaged")
    assert caught_up(files.land)[0].totals() == before


MIGRATE = """
from isotop._record.location import this_machine
from isotop._record.recorder import Recorder
files = this_machine()
print(flush=True)
Recorder(files, "a test").close()
print(flush=True)
"""


@pytest.fixture
def unpacked_once(monkeypatch):
    """The same bytes of a land file are not unpacked again for each of hundreds of reports."""
    unpack = functools.cache(lambda data, decode=land_bytes.decode: decode(io.BytesIO(data)))

    def decode(file, wanted):
        file.seek(0)
        facts, blocks = unpack(file.read())
        return copy.deepcopy(facts), {name: each for name, each in blocks.items() if wanted(name)}

    monkeypatch.setattr(land_bytes, "decode", decode)


@pytest.mark.slow
def test_the_migration_may_be_killed_at_any_moment(zone, capsys, spawn, unpacked_once, old):
    def migrate(seconds=None):
        files = install_fixture(old)
        child = spawn([sys.executable, "-c", MIGRATE], stdout=subprocess.PIPE)
        child.stdout.readline()
        began = time.monotonic()
        if seconds is None:
            child.stdout.readline()
        elif seconds:
            time.sleep(seconds)
        else:
            while not list(files.land.parent.glob("*.sqlite.new")) and child.poll() is None:
                pass
            time.sleep(chance.uniform(0, 0.002))
        child.kill()
        child.wait()
        return files, time.monotonic() - began

    chance, in_mid_commit = random.Random(1), 0
    whole = migrate()[1]
    for kill in range(24):
        files, _ = migrate(kill % 2 * chance.uniform(0, whole))
        in_mid_commit += bool(list(files.land.parent.glob("*.sqlite.new")))
        assert_as_its_writer_read_it(capsys, old)
        Recorder(files, "a test").close()
        assert_as_its_writer_read_it(capsys, old)
    assert in_mid_commit >= 3


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Gives the environment in which the command is that release's."""

    @functools.cache
    def environment(release):
        folder = tmp_path_factory.mktemp(release)
        # Made by git archive, since a checkout may have no history.
        shutil.unpack_archive(ROOT / f"tests/fixtures/source-{release}.tar.xz", folder)
        return {"PYTHONPATH": str(folder / "src")}

    return environment


@pytest.mark.slow
def test_a_running_recorder_of_that_release_is_read_followed_and_taken_over_from(
    released, spawn, tmp_path, old
):
    files = this_machine()
    often = ("--sample-ms", 100, "--save-interval", 1)
    earlier = spawn([*ISOTOP, "--record", *often], released(RELEASES[old]), stderr=subprocess.PIPE)
    next(line for line in earlier.stderr if b"recording to" in line)
    new = spawn([*ISOTOP, "--record", "--wait", *often], stderr=subprocess.PIPE)
    next(line for line in new.stderr if b"following" in line)
    burner = Burner(spawn, tmp_path)
    burner.burn_to(0.5)
    wait_for(lambda: burner.seconds_in(reader(files.land).excerpt(0, 4e9)) >= 0.45)
    assert version(files) == old

    os.kill(earlier.pid, signal.SIGSTOP)  # so that it dies with time unsaved
    burner.burn_to(1.0)
    earlier.kill()
    next(line for line in new.stderr if b"recording to" in line)
    burner.burn_to(1.5)
    stop(new)
    assert version(files) == 3
    history, ledger = reader(files.land).excerpt(0, 4e9), saved_totals(files.land)
    assert burner.seconds_in(history) == burner.seconds_in(ledger) == pytest.approx(1.5, abs=0.05)
    assert history.gaps == [*ledger.gaps] == []


@pytest.mark.slow
def test_releases_that_record_in_turn_leave_one_answer(released, spawn, tmp_path):
    burner, turns = (
        Burner(spawn, tmp_path),
        ["fce643a", "0e22944", "fce643a", None, "0e22944", None],
    )
    for turn, release in enumerate(turns, 1):
        env = released(release) if release else None
        command = [*ISOTOP, "--record", "--sample-ms", 100]
        recorder = spawn(command, env, stderr=subprocess.PIPE)
        next(line for line in recorder.stderr if b"recording to" in line)
        burner.burn_to(0.3 * turn)
        stop(recorder)
    land = this_machine().land
    plain, whole = saved_totals(land), reader(land).excerpt(0, 4e9)
    assert burner.seconds_in(plain) == burner.seconds_in(whole) == pytest.approx(1.8, abs=0.1)


def cpu_seconds(isotop, **how):
    return json.loads(isotop("--report", "--json", **how).stdout)["cpu_seconds"]


@pytest.mark.slow
def test_a_land_that_goes_further_than_a_restored_chronicle_keeps_its_totals(isotop, released):
    files, release = this_machine(), released(RELEASES[2])
    isotop("--record", "--duration", 0.2, env=release)
    backup = files.chronicle.read_bytes()
    isotop("--record", "--canyon-rate", 2, "--duration", 2, "--sample-ms", 100, env=release)
    files.chronicle.write_bytes(backup)
    files.tail.unlink(missing_ok=True)
    assert cpu_seconds(isotop) == pytest.approx(cpu_seconds(isotop, env=release), abs=1e-6)


@pytest.mark.slow
def test_a_reset_by_an_earlier_release_can_be_undone_after_the_migration(isotop, released):
    files, release = this_machine(), released(RELEASES[2])
    record = "--record", "--canyon-rate", 2, "--duration", 1, "--sample-ms", 100
    isotop(*record, env=release)
    isotop(*record, "--canyon-reset", env=release)
    Recorder(files, "a test").close()
    ever = json.loads(isotop("--report", "--json", "--since", "1d").stdout)["cpu_seconds"]
    assert cpu_seconds(isotop) < ever
    next(files.land.parent.glob("*.bin.reset-*")).replace(files.land)
    assert cpu_seconds(isotop) == pytest.approx(ever, abs=1e-6)
