import contextlib
import random
import shutil
import sqlite3
import stat
import subprocess
import sys
import time

import psutil
import pytest
from chronicles import SECOND, START, Scribe, cpu_by_name, reader, usage
from helpers import ROOT

from isotop._record.chronicle import thinning
from isotop._record.location import Files
from isotop._record.usage import Gap
from isotop.views._canyon.history.keyframes import unpack

FIXTURES = ROOT / "tests/fixtures"

#: Records as fast as it can, and says how many samples it has put on disk.
WRITER = """
import sys
from pathlib import Path
from chronicles import START, Scribe, cpu_by_name, usage

scribe = Scribe(Path(sys.argv[1]))
count = cpu_by_name(scribe.history).get("job", 0)
while True:
    for _ in range(3):
        count += 1
        scribe.note(START + 125 * count, usage(125, job=1))
    scribe.recorder.tick(count)
    print(count, flush=True)
"""

#: Dies with changed pages already in the file, which only the journal can undo.
INTERRUPTED = """
import os, signal, sys
from pathlib import Path
from isotop._record.chronicle.file import Database

with Database(Path(sys.argv[1])).writing() as db:
    db.execute("PRAGMA cache_size = 1")
    db.execute("DELETE FROM headings")
    db.execute("INSERT INTO lands VALUES (99, zeroblob(1000000))")
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def land(tmp_path):
    return tmp_path / "canyon-test.bin"


@pytest.fixture
def path(land):
    """A chronicle of an hour, in which `job` used 60 ns."""
    scribe = Scribe(land)
    for minute in range(1, 61):
        if minute == 60:
            scribe.note_gap(Gap(START + 3539, START + 3540, "sleep"))
        scribe.note(START + 60 * minute, usage(60, job=1))
    scribe.keep(START, bytes(3000))
    scribe.close()
    return Files(land).chronicle


def add(land, **cpu_ns):
    """One more run, which is left open."""
    scribe = Scribe(land)
    scribe.note(START + 4000, usage(1, **cpu_ns))
    scribe.save()
    return scribe


def folder_of(path):
    return {
        file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in path.parent.iterdir()
    }


def start_writer(spawn, land):
    return spawn([sys.executable, "-c", WRITER, land], cwd=ROOT / "tests", stdout=subprocess.PIPE)


def counted(land):
    history = reader(land)
    count = cpu_by_name(history)["job"]
    assert not history.trouble
    return count


def test_after_a_kill_at_any_moment_all_that_was_put_on_disk_is_there_once(land, spawn):
    chance = random.Random(3)
    for _ in range(16):
        writer = start_writer(spawn, land)
        first = writer.stdout.readline()
        time.sleep(chance.uniform(0, 0.03))
        writer.kill()
        told = int((first + writer.stdout.read()).split()[-1])
        writer.wait()
        assert told <= counted(land) <= told + 3


def test_reading_works_while_the_recorder_writes(land, spawn):
    writer, seen = start_writer(spawn, land), [0]
    while len(set(seen)) < 15:
        told = int(writer.stdout.readline())
        seen.append(counted(land))
        assert seen[-1] >= max(told, seen[-2])
        assert reader(land).excerpt(START, START + 125 * told).plots[0].cpu_ns == told


def test_a_reader_sees_past_a_half_done_commit_and_writes_nothing(land, path):
    subprocess.run([sys.executable, "-c", INTERRUPTED, path], check=False)
    before = folder_of(path)
    assert set(before) == {path.name, f"{path.name}-journal", Files(land).lock.name}
    assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()} == {0o600}
    assert cpu_by_name(reader(land)) == {"job": 60}
    assert folder_of(path) == before


def test_a_reader_with_no_chronicle_makes_none(land):
    assert cpu_by_name(reader(land)) == {}
    assert not list(land.parent.iterdir())


def test_a_locked_chronicle_is_not_mistaken_for_a_damaged_one(land, path):
    writer = Scribe(land)
    writer.note(START + 4000, usage(1, job=1))
    with contextlib.closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        writer.save()
    assert "locked" in writer.chronicle.trouble
    assert cpu_by_name(reader(land)) == {"job": 61}
    writer.close()
    assert (writer.chronicle.trouble, cpu_by_name(reader(land))) == ("", {"job": 61})


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: whole[: len(whole) // 2],
        lambda whole: b"not a database" * 100,
        lambda whole: whole[:100] + bytes(len(whole) - 100),
        lambda whole: whole.replace(b"sleep", b"sheep"),
        lambda whole: whole.replace(b"\x78\x9c", b"\x78\x9d"),
    ],
)
def test_a_damaged_chronicle_is_set_aside_and_history_goes_on(land, path, damage):
    broken = damage(path.read_bytes())
    path.write_bytes(broken)
    writer = add(land, later=7)
    (aside,) = path.parent.glob("*.damaged-*")
    assert aside.read_bytes() == broken
    assert aside.name in writer.chronicle.trouble
    assert cpu_by_name(reader(land)) == {"later": 7}


def test_a_follower_stops_complaining_once_the_writer_has_replaced_a_damaged_chronicle(land, path):
    path.write_bytes(b"not a database" * 100)
    follower = reader(land)
    follower.outline()
    assert "damaged" in follower.trouble
    add(land, later=7)
    assert (cpu_by_name(follower), follower.trouble) == ({"later": 7}, "")


def test_a_flipped_bit_never_crashes_a_reader_or_a_writer(land, path):
    whole, chance, noticed = path.read_bytes(), random.Random(5), 0
    used = [offset for offset, byte in enumerate(whole) if byte]
    for _ in range(120):
        broken = bytearray(whole)
        broken[chance.choice(used)] ^= 1 << chance.randrange(8)
        path.write_bytes(broken)
        history, troubles = reader(land), []
        history.outline()
        troubles.append(history.trouble)
        history.land(START)
        assert sum(cpu_by_name(history).values()) == 60 or history.trouble
        noticed += bool(history.trouble or troubles[0])
        add(land, later=7).close()
        assert cpu_by_name(history)["later"] == 7
    assert noticed > 60


@pytest.mark.parametrize("change", ["level = 0", "parent = 61", "parent = 9999", "parent = 0"])
def test_no_period_goes_unseen_by_passing_for_a_minute_that_is_summed_up(land, change):
    scribe = Scribe(land)
    for minute in range(1, 131):  # two hours with their minutes, and ten minutes more
        scribe.note(START + 86400 - 3600 + 60 * minute, usage(60, job=1))
        if minute % 60 == 0:
            scribe.save()
    scribe.close()
    path, noticed = Files(land).chronicle, 0
    whole = path.read_bytes()
    for number in (1, 60, 61, 62, *range(120, 134)):
        path.write_bytes(whole)
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            db.execute(f"UPDATE headings SET {change} WHERE id = ?", (number,))
        history = reader(land)
        assert cpu_by_name(history) == {"job": 130} or history.trouble
        noticed += bool(history.trouble)
    assert noticed


@pytest.mark.skipif(sys.platform != "linux", reason="counts the bytes given to write()")
def test_dropping_a_kept_land_does_not_write_it_again(land, monkeypatch):
    scribe, megabyte = Scribe(land), random.Random(1).randbytes(1_000_000)
    for minute in (1, 2, 3):
        scribe.note(START + 60 * minute, usage(60, job=1))
        scribe.keep(START + 60 * minute, megabyte)
    scribe.save()
    monkeypatch.setattr(thinning, "KEYFRAME_BYTES", 2_500_000)
    before = psutil.Process().io_counters().write_chars
    scribe.save()
    assert psutil.Process().io_counters().write_chars - before < 100_000
    assert scribe.history.land(START + 120) is None


def test_a_newer_chronicle_is_left_untouched_and_new_history_outlasts_many_restarts(land, path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 3")
    before = folder_of(path)[path.name]
    for run in range(12):
        writer = Scribe(land)
        for minute in range(40):
            writer.note(START + 4000 + 300 * (40 * run + minute), usage(300, later=1))
            writer.recorder.tick(300 * minute)
        writer.close()
        assert "newer isotop" in writer.chronicle.trouble
    assert folder_of(path)[path.name] == before
    assert cpu_by_name(reader(land)) == {"later": 480}
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    Scribe(land).close()
    assert not Files(land).tail.exists()
    assert cpu_by_name(reader(land)) == {"job": 60, "later": 480}


def test_a_version_1_chronicle_can_be_read_and_added_to(land):
    shutil.copy(FIXTURES / "chronicle-v1.sqlite", Files(land).chronicle)
    history = reader(land)
    outline = history.outline()
    assert {header.level for header in outline.headers} == {0, 1, 2}
    assert outline.gaps == [Gap(START + 259_200, START + 262_800, "sleep")]
    past = unpack(START, history.land(START))
    assert past.landscape.height[40, 100] == pytest.approx(0.6, abs=1e-4)
    assert past.labels[0].text == "db mesa"
    scribe = Scribe(land)
    scribe.note(START + 300_000, usage(1, db=SECOND))
    scribe.close()
    assert cpu_by_name(history) == {"db": 145 * SECOND, "caf\udce9": 144}
    assert not scribe.chronicle.trouble
