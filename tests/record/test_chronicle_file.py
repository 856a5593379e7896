import contextlib
import random
import shutil
import sqlite3
import stat
import subprocess
import sys
import time

import pytest
from chronicles import SECOND, START, cpu_by_name, save, usage
from helpers import ROOT

from isotop._record.chronicle.store import Chronicle
from isotop._record.usage import Gap
from isotop._storage.save_file import Shelf
from isotop.views._canyon.history.keyframes import unpack

FIXTURES = ROOT / "tests/fixtures"

#: Saves as a recorder does, as fast as it can. Its land is just the count of its samples.
WRITER = """
import sys
from pathlib import Path
from chronicles import START, usage
from isotop._record.chronicle.store import Chronicle
from isotop._storage.save_file import Shelf

land = Path(sys.argv[1])
shelf, chronicle, count = Shelf(land), Chronicle(land), 0
if state := shelf.read():
    count = state.facts["count"]
    chronicle.load(state)
    chronicle.commit(state)
while True:
    for _ in range(3):
        count += 1
        chronicle.note(START + 25 * count, usage(25, job=1))
    state = chronicle.dump()
    state.facts["count"] = count
    shelf.write(state)
    chronicle.commit(state)
    print(flush=True)
"""

#: Dies with changed pages already in the file, which only the journal can undo.
INTERRUPTED = """
import os, signal, sys
from pathlib import Path
from isotop._record.chronicle.file import writing

with writing(Path(sys.argv[1])) as db:
    db.execute("PRAGMA cache_size = 1")
    db.execute("DELETE FROM periods")
    db.execute("INSERT INTO lands VALUES (99, zeroblob(1000000))")
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def land(tmp_path):
    return tmp_path / "canyon-test.bin"


@pytest.fixture
def path(land):
    """A chronicle of an hour, in which `job` used 60 ns."""
    chronicle = Chronicle(land)
    for minute in range(1, 61):
        chronicle.note(START + 60 * minute, usage(60, job=1))
    chronicle.note_gap(Gap(START + 3600, START + 3700, "sleep"))
    chronicle.keep(START, bytes(3000))
    save(chronicle)
    return chronicle.path


def folder_of(path):
    return {
        file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in path.parent.iterdir()
    }


def start_writer(spawn, land):
    command = [sys.executable, "-c", WRITER, land]
    writer = spawn(command, cwd=ROOT / "tests", stdout=subprocess.PIPE)
    assert writer.stdout.readline()
    return writer


def counts(land):
    """In the land, and in the chronicle."""
    state, reader = Shelf(land).read(), Chronicle(land)
    reader.load(state)
    counted = cpu_by_name(reader)["job"]
    assert not reader.trouble
    return state.facts["count"], counted


def test_after_a_kill_at_any_moment_the_chronicle_and_the_land_agree(land, spawn):
    chance, before = random.Random(3), 0
    for _ in range(16):
        writer = start_writer(spawn, land)
        time.sleep(chance.uniform(0, 0.03))
        writer.kill()
        writer.wait()
        in_land, in_chronicle = counts(land)
        assert in_land == in_chronicle > before
        before = in_land


def test_reading_works_while_the_recorder_writes(land, spawn):
    writer = start_writer(spawn, land)
    seen = set()
    while len(seen) < 15:
        assert writer.stdout.readline()
        before, counted = counts(land)
        assert before <= counted <= Shelf(land).read().facts["count"]
        assert counted % 3 == 0
        seen.add(counted)


def test_a_reader_sees_past_a_half_done_commit_and_writes_nothing(land, path):
    subprocess.run([sys.executable, "-c", INTERRUPTED, path], check=False)
    before = folder_of(path)
    assert set(before) == {path.name, f"{path.name}-journal"}
    assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()} == {0o600}
    assert cpu_by_name(Chronicle(land)) == {"job": 60}
    assert folder_of(path) == before


def test_a_reader_with_no_chronicle_makes_none(land):
    assert cpu_by_name(Chronicle(land)) == {}
    assert not list(land.parent.iterdir())


def test_a_locked_chronicle_is_not_mistaken_for_a_damaged_one(land, path):
    writer = Chronicle(land)
    writer.note(START + 4000, usage(1, job=1))
    with contextlib.closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        save(writer)
    assert "locked" in writer.trouble
    save(writer)
    assert (writer.trouble, cpu_by_name(Chronicle(land))) == ("", {"job": 61})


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
    writer = Chronicle(land)
    writer.note(START + 4000, usage(1, later=7))
    save(writer)
    (aside,) = path.parent.glob("*.damaged-*")
    assert aside.read_bytes() == broken
    assert aside.name in writer.trouble
    assert cpu_by_name(Chronicle(land)) == {"later": 7}


def test_a_follower_stops_complaining_once_the_writer_has_replaced_a_damaged_chronicle(land, path):
    path.write_bytes(b"not a database" * 100)
    follower, writer = Chronicle(land), Chronicle(land)
    follower.outline()
    assert "damaged" in follower.trouble
    writer.note(START + 4000, usage(1, later=7))
    save(writer)
    assert (cpu_by_name(follower), follower.trouble) == ({"later": 7}, "")


def test_a_flipped_bit_never_crashes_a_reader_or_a_writer(land, path):
    whole, chance, noticed = path.read_bytes(), random.Random(5), 0
    used = [offset for offset, byte in enumerate(whole) if byte]
    for _ in range(120):
        broken = bytearray(whole)
        broken[chance.choice(used)] ^= 1 << chance.randrange(8)
        path.write_bytes(broken)
        chronicle = Chronicle(land)
        chronicle.outline()
        chronicle.land(START)
        assert sum(cpu_by_name(chronicle).values()) == 60 or chronicle.trouble
        noticed += bool(chronicle.trouble)
        chronicle.note(START + 4000, usage(1, later=7))
        save(chronicle)
        assert cpu_by_name(chronicle)["later"] == 7
    assert noticed > 60


def test_a_newer_chronicle_is_left_untouched_and_new_history_waits_in_the_land(land, path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    before, writer = folder_of(path), Chronicle(land)
    writer.note(START + 4000, usage(1, later=7))
    save(writer)
    assert "newer isotop" in writer.trouble
    assert folder_of(path) == before
    reader = Chronicle(land)
    reader.load(writer.dump())
    assert cpu_by_name(reader) == {"later": 7}


def test_a_version_1_chronicle_can_be_read_and_added_to(land):
    chronicle = Chronicle(land)
    shutil.copy(FIXTURES / "chronicle-v1.sqlite", chronicle.path)
    outline = chronicle.outline()
    assert {heading.level for heading in outline.headings} == {0, 1, 2}
    assert outline.gaps == [Gap(START + 259_200, START + 262_800, "sleep")]
    past = unpack(START, chronicle.land(START))
    assert past.landscape.height[40, 100] == pytest.approx(0.6, abs=1e-4)
    assert past.labels[0].text == "db mesa"
    chronicle.note(START + 300_000, usage(1, db=SECOND))
    save(chronicle)
    assert cpu_by_name(Chronicle(land)) == {"db": 145 * SECOND, "caf\udce9": 144}
    assert not chronicle.trouble
