"""A directory as the release with format 1 left it, or is still writing it."""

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
RELEASE = "fce643a"
#: Two days with a sleep, a reset and two stops. Its last minutes are only in the land file.
FIXTURE = ROOT / "tests/fixtures/format-1-lived-in"
EXPECTED = json.loads((FIXTURE / "as-read-by-its-writer.json").read_text())


def install_fixture():
    files = this_machine()
    shutil.rmtree(files.land.parent, ignore_errors=True)
    files.land.parent.mkdir()
    shutil.copy(FIXTURE / "canyon-test.bin", files.land)
    shutil.copy(FIXTURE / "chronicle-test.sqlite", files.chronicle)
    return files


def assert_as_its_writer_read_it(capsys):
    for span, expected in EXPECTED["reports"]:
        assert main(["--report", "--json", *span]) == 0
        report = json.loads(capsys.readouterr().out)
        plots = zip(report["plots"], expected["plots"], strict=True)
        report["plots"] = [{key: row[key] for key in old} for row, old in plots]
        assert {key: report[key] for key in expected} == expected
    history = reader(this_machine().land)
    lands = [[wall, zlib.crc32(history.land(wall))] for wall in history.outline().keyframes]
    assert lands == EXPECTED["lands"]


def version(files):
    with sqlite3.connect(files.chronicle) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_every_total_gap_and_kept_land_is_there_before_and_after_the_migration(zone, capsys):
    files = install_fixture()
    assert_as_its_writer_read_it(capsys)
    assert files.chronicle.read_bytes() == (FIXTURE / "chronicle-test.sqlite").read_bytes()
    for _ in range(2):
        Recorder(files, "a test").close()
        assert version(files) == 2
        assert_as_its_writer_read_it(capsys)
    canyon, land_store = caught_up(files.land, "a test")
    assert zlib.crc32(canyon.heightmap().tobytes()) == EXPECTED["heightmap"]
    land_store.close()
    assert files.land.read_bytes()[8] == 2
    assert_as_its_writer_read_it(capsys)
    assert canyon.travel(EXPECTED["lands"][1][0]) == EXPECTED["lands"][1][0]


def test_a_damaged_land_is_carved_again_from_the_last_reset(zone):
    files = install_fixture()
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


def test_the_migration_may_be_killed_at_any_moment(zone, capsys, spawn, unpacked_once):
    def migrate(seconds=None):
        files = install_fixture()
        child = spawn([sys.executable, "-c", MIGRATE], stdout=subprocess.PIPE)
        child.stdout.readline()
        began = time.monotonic()
        if seconds is None:
            child.stdout.readline()
        elif seconds:
            time.sleep(seconds)
        else:
            while not list(files.land.parent.glob("*-journal")) and child.poll() is None:
                pass
            time.sleep(chance.uniform(0, 0.002))
        child.kill()
        child.wait()
        return files, time.monotonic() - began

    chance, in_mid_commit = random.Random(1), 0
    whole = migrate()[1]
    for kill in range(24):
        files, _ = migrate(kill % 2 * chance.uniform(0, whole))
        in_mid_commit += bool(list(files.land.parent.glob("*-journal")))
        assert_as_its_writer_read_it(capsys)
        Recorder(files, "a test").close()
        assert_as_its_writer_read_it(capsys)
    assert in_mid_commit >= 3


@pytest.fixture
def released(tmp_path):
    """The environment in which the command is that release's."""
    # Made by git archive, since a checkout may have no history.
    archive = ROOT / f"tests/fixtures/source-{RELEASE}.tar.xz"
    shutil.unpack_archive(archive, tmp_path)
    return {"PYTHONPATH": str(tmp_path / "src")}


def test_a_running_recorder_of_that_release_is_read_followed_and_taken_over_from(
    released, spawn, tmp_path
):
    files = this_machine()
    often = ("--sample-ms", 100, "--save-interval", 1)
    old = spawn([*ISOTOP, "--record", *often], released, stderr=subprocess.PIPE)
    next(line for line in old.stderr if b"recording to" in line)
    new = spawn([*ISOTOP, "--record", "--wait", *often], stderr=subprocess.PIPE)
    next(line for line in new.stderr if b"following" in line)
    burner = Burner(spawn, tmp_path)
    burner.burn_to(0.5)
    wait_for(lambda: burner.seconds_in(reader(files.land).excerpt(0, 4e9)) >= 0.45)
    assert version(files) == 1

    os.kill(old.pid, signal.SIGSTOP)  # so that it dies with time unsaved
    burner.burn_to(1.0)
    old.kill()
    next(line for line in new.stderr if b"recording to" in line)
    burner.burn_to(1.5)
    stop(new)
    assert version(files) == 2
    history, ledger = reader(files.land).excerpt(0, 4e9), saved_totals(files.land)
    assert burner.seconds_in(history) == burner.seconds_in(ledger) == pytest.approx(1.5, abs=0.05)
    assert history.gaps == [*ledger.gaps] == []
