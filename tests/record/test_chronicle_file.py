import contextlib
import json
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

from isotop._base.errors import Unreadable
from isotop._base.times import Span
from isotop._insight.digest.summary import digest
from isotop._insight.report import of_canyon, of_span
from isotop._insight.selection import Selection
from isotop._record.chronicle import tables, thinning
from isotop._record.location import Files
from isotop._record.usage import Gap
from isotop.cli import main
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
from isotop._record.chronicle import database

with database.writing(Path(sys.argv[1]), 1) as db:
    db.execute("PRAGMA cache_size = 1")
    db.execute("DELETE FROM periods")
    db.execute("INSERT INTO lands VALUES (99, zeroblob(1000000), 0)")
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


@pytest.mark.slow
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


def in_blob(path, table, number):
    """The file, with a bit flipped in the middle of that row's packed value."""
    with contextlib.closing(sqlite3.connect(path)) as db:
        (row,) = db.execute(f"SELECT packed, checksum FROM {table} WHERE id = ?", (number,))
    whole = bytearray(path.read_bytes())
    stored = row[0][-20:] + row[1].to_bytes(6 if row[1] >> 31 else 4)
    whole[whole.index(stored)] ^= 4
    return whole


def test_a_damaged_kept_land_costs_only_that_land(land, path):
    path.write_bytes(in_blob(path, "lands", 1))
    assert (reader(land).land(START), cpu_by_name(reader(land))) == (None, {"job": 60})
    assert "kept land" in add(land, later=7).chronicle.trouble
    assert cpu_by_name(reader(land)) == {"job": 60, "later": 7}
    assert not reader(land).outline().keyframes
    assert not list(path.parent.glob("*damaged*"))


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE INDEX mine ON periods (start)",
        "CREATE VIEW mine AS SELECT * FROM periods",
        "CREATE UNIQUE INDEX mine ON runs (number * 0)",
        "CREATE TRIGGER mine AFTER INSERT ON usage BEGIN DELETE FROM usage; END",
        "ANALYZE",
        "VACUUM",
    ],
)
def test_what_a_user_adds_in_sqlite_costs_nothing(land, path, statement):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute(statement)
    assert not add(land, later=7).chronicle.trouble
    history = reader(land)
    assert (cpu_by_name(history), history.land(START)) == ({"job": 60, "later": 7}, bytes(3000))
    assert not list(path.parent.glob("*damaged*"))


def test_a_damaged_period_is_told_of_and_the_file_that_is_set_aside_opens(land, path, capsys):
    scribe = Scribe(land)
    scribe.note(START + 3660, usage(60, job=5 * SECOND))
    scribe.close()
    path.write_bytes(broken := in_blob(path, "usage", 62))
    for _ in range(2):  # before the repair, and after
        report = of_canyon(reader(land))
        cpu = {total.plot.name: total.cpu_ns for total in report.totals.plots}
        assert cpu == {"job": 60, "(lost)": 5 * SECOND}
        assert "5.0 CPU-s whose plots are lost" in report.notes[-1]
        Scribe(land).close()
    (aside,) = path.parent.glob("*.damaged-*")
    assert aside.read_bytes() == broken
    assert main(["--open", str(aside), "--report", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["cpu_seconds"] == 5.00000006


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: bytes(4096) + whole[4096:],
        lambda whole: whole.replace(b"sleep", b"sheep", 1),
        lambda whole: whole.replace(b"job", b"jab", 1),
        lambda whole: whole.replace(b"CREATE TABLE usage", b"CREATE TABLE usagf"),
        *(lambda whole, at=at: flipped(whole, at, 1) for at in (0, 16, 18, 19, 31, 47, 63, 70)),
        lambda whole: flipped(whole, 63, 2),  # version 7
    ],
)
def test_damage_to_what_is_fixed_or_kept_twice_costs_nothing(land, path, damage):
    before = reader(land).outline()
    path.write_bytes(damage(path.read_bytes()))
    assert (reader(land).outline(), cpu_by_name(reader(land))) == (before, {"job": 60})
    assert not add(land, later=7).chronicle.trouble
    assert cpu_by_name(reader(land)) == {"job": 60, "later": 7}
    assert not list(path.parent.glob("*damaged*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage", [lambda whole: b"not a database" * 100, lambda whole: bytes(len(whole))]
)
def test_a_ruined_chronicle_is_an_error_until_a_writer_sets_it_aside(land, path, damage):
    path.write_bytes(broken := damage(path.read_bytes()))
    follower = reader(land)
    with pytest.raises(Unreadable, match="damaged"):
        follower.outline()
    writer = add(land, later=7)
    (aside,) = path.parent.glob("*.damaged-*")
    assert aside.read_bytes() == broken
    assert aside.name in writer.chronicle.trouble
    assert (cpu_by_name(follower), follower.trouble) == ({"later": 7}, "")


def test_a_file_that_is_cut_short_gives_what_is_left_and_says_so(land, path):
    scribe = Scribe(land)
    for minute in range(61, 200):
        scribe.note(START + 60 * minute, usage(60, job=1))
        scribe.recorder.tick(60 * minute)
    scribe.close()
    path.write_bytes(path.read_bytes()[:-20_000])
    report = of_canyon(reader(land))
    assert 120 <= report.cpu_ns < 199
    assert "damage to the record has lost" in report.notes[0]


def test_a_mistake_in_the_code_is_not_taken_for_damage(land, path, monkeypatch):
    before = path.read_bytes()
    for slip, error in (
        (lambda db: None + 1, TypeError),
        (lambda db: db.execute("SELECT x"), sqlite3.Error),
    ):
        monkeypatch.setattr(tables, "bookmarks", slip)
        with pytest.raises(error):
            reader(land).read(lambda txn: txn.bookmarks())
        with pytest.raises(error):
            Scribe(land).close()
        Files(land).lock.unlink()
    assert path.read_bytes() == before


def flipped(whole, offset, bit):
    return whole[:offset] + bytes([whole[offset] ^ 1 << bit]) + whole[offset + 1 :]


@pytest.mark.parametrize("flips", [60, pytest.param(600, marks=pytest.mark.slow)])
def test_a_flipped_bit_costs_no_cpu_time_and_at_most_the_names_on_one_page(land, path, flips):
    whole, chance = path.read_bytes(), random.Random(flips)
    used = [offset for offset, byte in enumerate(whole) if byte]
    for _ in range(flips):
        path.write_bytes(flipped(whole, offset := chance.choice(used), chance.randrange(8)))
        for more in (0, 7):
            history = reader(land)
            report = of_canyon(history)
            cpu = {total.plot.name: total.cpu_ns for total in report.totals.plots}
            assert (report.cpu_ns, len(report.totals.gaps)) == (60 + more, 1), offset
            assert cpu.get("job") == 60 or "damage to the record" in report.notes[0], offset
            assert cpu.get("job", 0) >= 59 or offset % 4096 < 200, offset  # a page's own header
            assert history.land(START) in (None, bytes(3000))
            add(land, later=7).close() if not more else None


@pytest.mark.parametrize("change", ["level = 0", "parent = 61", "parent = 9999", "parent = 0"])
def test_no_period_goes_unseen_by_passing_for_a_minute_that_is_summed_up(land, change):
    scribe = Scribe(land)
    for minute in range(1, 131):  # two hours with their minutes, and ten minutes more
        scribe.note(START + 86400 - 3600 + 60 * minute, usage(60, job=1))
        if minute % 60 == 0:
            scribe.save()
    scribe.close()
    path = Files(land).chronicle
    whole = path.read_bytes()
    for number in (1, 60, 61, 62, *range(120, 134)):
        path.write_bytes(whole)
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            db.execute(f"UPDATE periods SET {change} WHERE id = ?", (number,))
        history = reader(land)
        assert cpu_by_name(history) == {"job": 130}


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
        db.execute("PRAGMA user_version = 4")
    before = folder_of(path)[path.name]
    for run in range(12):
        writer = Scribe(land)
        for minute in range(40):
            writer.note(START + 4000 + 300 * (40 * run + minute), usage(300, later=1))
            writer.recorder.tick(300 * minute)
        writer.close()
        assert "newer isotop" in writer.chronicle.trouble
    assert folder_of(path)[path.name] == before
    with pytest.raises(Unreadable, match="newer isotop"):
        cpu_by_name(reader(land))
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 3")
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


def test_a_digest_tells_of_the_damage_and_not_of_plots_that_seem_to_end_in_it(land):
    scribe = Scribe(land)
    for minute in range(1, 200):
        scribe.note(START + 60 * minute, usage(60, memory=1 << 30, job=30 * SECOND))
    scribe.close()
    with contextlib.closing(sqlite3.connect(Files(land).chronicle)) as db, db:
        db.execute(
            "DELETE FROM usage WHERE id IN (SELECT id FROM periods WHERE start >= ?)",
            (START + 60 * 190,),
        )
    told = digest(reader(land), Span(), START + 60 * 200, Selection())
    assert told.findings == []
    assert "damage to the record has lost the plots' names" in told.notes[0]


def record_with_a_reset(land):
    """Ten minutes of `old`, a reset, and ten minutes of `new`."""
    scribe = Scribe(land)
    for minute in range(1, 21):
        if minute == 11:
            scribe.recorder.note_reset(START + 600)
        scribe.note(START + 60 * minute, usage(60, **{"old" if minute < 11 else "new": SECOND}))
    scribe.close()


def lose_periods(land, first, last):
    with contextlib.closing(sqlite3.connect(Files(land).chronicle)) as db, db:
        for table in ("periods", "periods_copy"):
            db.execute(f"UPDATE {table} SET checksum = 0 WHERE last BETWEEN ? AND ?", (first, last))


@pytest.mark.parametrize(("first", "last"), [(8, 13), (8, 20), (13, 15), (13, 20)])
def test_periods_lost_around_a_reset_are_told_of_and_later_ones_count(land, first, last):
    record_with_a_reset(land)
    lose_periods(land, first, last)
    kept = 10 - (last - max(first, 11) + 1)
    report = of_canyon(reader(land))
    assert report.cpu_ns == kept * SECOND
    assert any("has lost what was recorded" in note for note in report.notes)

    add(land, later=SECOND).close()
    report = of_canyon(reader(land))
    assert report.cpu_ns == (kept + 1) * SECOND
    assert any("has lost what was recorded" in note for note in report.notes)


def test_a_loss_is_told_of_however_many_events_follow_it(land, monkeypatch):
    monkeypatch.setattr(thinning, "_MOST_EVENTS", 3)
    record_with_a_reset(land)
    lose_periods(land, 13, 15)
    scribe = Scribe(land)
    for minute in range(21, 30):
        scribe.note_gap(Gap(START + 60 * minute - 60, START + 60 * minute - 30, "sleep"))
        scribe.note(START + 60 * minute, usage(30, new=SECOND))
    scribe.close()
    assert any("has lost what was recorded" in note for note in of_canyon(reader(land)).notes)


def test_a_span_before_the_first_sound_period_tells_of_the_loss(land):
    record_with_a_reset(land)
    lose_periods(land, 1, 5)
    report = of_span(reader(land), Span(START, START + 240), START + 2000)
    assert any("has lost what was recorded" in note for note in report.notes)


def test_a_period_lost_from_a_version_1_chronicle_is_told_of(land):
    path = Files(land).chronicle
    shutil.copy(FIXTURES / "chronicle-v1.sqlite", path)
    whole = of_canyon(reader(land)).cpu_ns
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE periods SET seconds = seconds + 1 WHERE rowid % 2")
    for report in (of_canyon(reader(land)), of_span(reader(land), Span(), START)):
        assert report.cpu_ns < whole
        assert any("has lost some of what was recorded up to" in note for note in report.notes)
    add(land, later=1).close()
    assert list(path.parent.glob("*.damaged-*"))
