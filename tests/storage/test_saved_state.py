import contextlib
import io
import json
import os
import random
import resource
import shutil
import sqlite3
import stat
import struct
import subprocess
import sys
import tracemalloc
import zlib

import numpy as np
import pytest
from chronicles import reader
from helpers import PATIENCE, ROOT
from killer import INTERVAL
from scripted import (
    CORES,
    Machine,
    caught_up,
    cpu_seconds,
    open_scripted,
    record,
    run,
    saved_totals,
)

from isotop import views
from isotop._base.errors import Failure, Unreadable
from isotop._base.times import Span
from isotop._insight.report import of_span
from isotop._record import land_bytes, location, recorder
from isotop._record.location import Files
from isotop._record.lock import Lock
from isotop._record.recorder import Recorder
from isotop._record.usage import State
from isotop._storage import save_file
from isotop._storage.land_store import LandStore


@pytest.fixture
def file(tmp_path):
    return tmp_path / "canyon-test.bin"


@pytest.fixture
def saved(file):
    """A canyon of 4 seconds, whose previous save holds 3."""
    for start, seconds in ((0, 3), (3, 1)):
        session = open_scripted(file, start)
        session.land_store._next_save = 1e9
        run(session, 0, seconds)
        session.close()
    return file


def decode(data):
    return save_file.decode(io.BytesIO(data))


def seconds_in(session):
    return cpu_seconds(session.view.totals()) / CORES


def legend(session):
    return " | ".join(session.scene(1).legend)


def flip(data, index, bit=0):
    return data[:index] + bytes([data[index] ^ 1 << bit]) + data[index + 1 :]


def sealed(content, index_length, length=None):
    """A file whose checksums are right, built from the manual's description alone."""
    preamble = b"isotop\r\n" + struct.pack("<I", 1)
    body = preamble + struct.pack("<I", zlib.crc32(preamble))
    body += struct.pack("<III", 256, len(content) if length is None else length, index_length)
    body += zlib.compress(content, 1)
    return body + struct.pack("<I", zlib.crc32(body))


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "bit flipped": lambda data: flip(data, len(data) // 2),
    "version bit flipped": lambda data: flip(data, 8, 1),
    "another grid": lambda data: land_bytes.encode(*land_bytes.decode(io.BytesIO(data)), grid=128),
    "sound file of nonsense": lambda data: save_file.encode(State({}, {})),
}


def test_saved_files_are_private(saved):
    assert {stat.S_IMODE(each.stat().st_mode) for each in saved.parent.iterdir()} == {0o600}


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_set_aside_and_the_previous_save_is_caught_up(saved, damage):
    damaged = DAMAGE[damage](saved.read_bytes())
    saved.write_bytes(damaged)
    assert (seconds_in(open_scripted(saved, 4, purpose=None)), saved.read_bytes()) == (4, damaged)

    session = open_scripted(saved, 4)
    assert seconds_in(session) == 4
    assert "previous save used" in legend(session)
    session.close()
    assert [each.read_bytes() for each in saved.parent.glob("*.bin.damaged-*")] == [damaged]
    assert open_scripted(saved, 4).notes() == ()


@pytest.mark.parametrize(
    ("recorded", "outcome"), [(4, "carved again from the record"), (0, "fresh start")]
)
def test_with_no_good_save_it_is_carved_again_and_both_are_kept(saved, recorded, outcome):
    saved.write_bytes(b"one")
    saved.with_suffix(".bin.previous").write_bytes(b"other")
    if not recorded:
        Files(saved).chronicle.unlink()
    session = open_scripted(saved, 4)
    assert seconds_in(session) == recorded
    assert f"{outcome}: the saved canyon is cut short" in legend(session)
    session.close()
    kept = {each.read_bytes() for each in saved.parent.glob("*.bin*.damaged-*")}
    assert kept == {b"one", b"other"}


def test_a_newer_format_is_left_untouched_and_unlocked(saved):
    saved.write_bytes(land_bytes.encode({}, {}, version=3))
    before = {each: each.read_bytes() for each in saved.parent.glob("c*.[bs]*")}
    session = open_scripted(saved, interval=1)
    run(session, 0, 2)
    assert "not saved: the saved canyon has the newer format 3" in legend(session)
    assert Lock(Files(saved).lock).held_since() is None
    session.close()
    assert {each: each.read_bytes() for each in saved.parent.glob("c*.[bs]*")} == before


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_something_else_in_the_files_place_is_left_alone(file, make):
    make(file)
    session = open_scripted(file)
    assert "not saved: " in legend(session)
    session.close()
    assert file.exists()
    assert not file.is_file()


@contextlib.contextmanager
def no_room_for_files():
    """Writes fail part way through, as they do on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_save_that_runs_out_of_room_loses_nothing_and_is_tried_again(saved):
    session = open_scripted(saved, 4, interval=1, rate=2)
    before = saved.read_bytes()
    with no_room_for_files():
        run(session, 0, 1)
    assert "not saved: file too large" in legend(session)
    assert saved.read_bytes() == before
    assert not list(saved.parent.glob("*.new*"))
    run(session, 1, 2)
    assert "not saved" not in legend(session)
    assert seconds_in(open_scripted(saved, 6, purpose=None)) == 6


@contextlib.contextmanager
def read_only(directory):
    """Root may write anywhere, so it acts as nobody meanwhile."""
    user = os.geteuid()
    with contextlib.chdir(directory):
        directory.chmod(0o555)
        os.seteuid(user or 65534)
        try:
            yield
        finally:
            os.seteuid(user)
            directory.chmod(0o700)


def test_a_read_only_directory_is_reported_and_tried_again(file, monkeypatch):
    monkeypatch.chdir(file.parent)
    nearby = file.relative_to(file.parent)
    with read_only(file.parent):
        session = open_scripted(nearby)
        run(session, 0, 2)
    assert session.notes() == ("not saved: cannot write to .: permission denied",)
    assert not file.exists()
    run(session, 2, 3)
    assert session.notes() == ()
    assert file.exists()
    session.close()
    assert cpu_seconds(saved_totals(file)) == 3 * CORES


def test_a_land_is_not_saved_while_the_record_cannot_be_read(saved, monkeypatch):
    monkeypatch.setattr(recorder, "_PATIENT_SECONDS", 0)
    record(saved, map(Machine().sample, range(4, 11)))
    before = saved.read_bytes()
    with contextlib.closing(sqlite3.connect(Files(saved).chronicle)) as other:
        other.execute("BEGIN EXCLUSIVE")
        session = open_scripted(saved, 10, interval=1, rate=2)
        run(session, 0, 3)
        assert "land not caught up: history cannot be read: database is locked" in legend(session)
        assert saved.read_bytes() == before
        child = Recorder(Files(saved))
        child.chronicle.patience = 0
        with pytest.raises(Unreadable):
            LandStore(views.create("canyon"), child).load()
    run(session, 3, 40)
    assert session.notes()[:-1] == ()
    session.close()
    assert cpu_seconds(saved_totals(saved)) == seconds_in(session) * CORES == 50 * CORES
    assert saved_totals(saved).gaps == ()


def test_a_writer_that_was_stopped_gives_one_answer(file):
    session = open_scripted(file)
    run(session, 0, 5)
    session.record(Machine().sample(46))
    session.recorder.close()
    whole = of_span(reader(file), Span(), 2e9).totals
    assert saved_totals(file).model_seconds == whole.model_seconds == 46


def test_a_reset_keeps_a_dated_copy_and_leaves_an_unconformity(saved):
    before = saved.read_bytes()
    for _ in range(2):
        session = open_scripted(saved, 10, reset=True)
        assert seconds_in(session) == 0
        assert [gap.reason for gap in session.view.totals().gaps] == ["reset"]
        session.close()
    copies = [each.read_bytes() for each in saved.parent.glob("*.bin.reset-*")]
    assert len(copies) == 2
    assert before in copies


def test_a_reset_says_who_holds_the_lock(saved):
    holder = Recorder(Files(saved), "the recorder")
    with pytest.raises(Failure, match=rf"the recorder \(pid {os.getpid()}\)"):
        open_scripted(saved, reset=True)
    assert saved.exists()
    holder.close()


@pytest.mark.parametrize("killed", [False, True])
def test_followers_count_each_second_once_across_a_takeover(file, killed):
    writer = open_scripted(file, interval=4)
    run(writer, 0, 3)
    first, second = (open_scripted(file, 3, interval=4) for _ in range(2))
    assert "following a test" in legend(first)
    for now in range(4, 8):
        writer.advance(now)
        first.advance(now - 3)
        second.advance(now - 3)
    assert [seconds_in(each) for each in (writer, first, second)] == [7, 7, 7]
    if killed:
        writer.recorder._lock.release()
    else:
        writer.close()
    for now in range(8, 10):
        first.advance(now - 3)
        second.advance(now - 3)
    assert (first.recorder.role, second.recorder.role) == (
        "writer",
        "follower",
    )
    assert "following" not in legend(first)
    first.close()
    second.close()
    last = open_scripted(file, 9, purpose=None)
    assert seconds_in(last) == 9
    assert last.view.totals().gaps == ()


@pytest.mark.parametrize("rival_is_quicker", [False, True])
def test_deleting_the_lock_file_does_not_make_two_writers(file, rival_is_quicker):
    first = open_scripted(file, interval=1)
    run(first, 0, 2 if rival_is_quicker else 1)
    file.with_suffix(".lock").unlink()
    first.advance(2)  # notices, unless it has sampled this second already
    second = open_scripted(file, 2, interval=100)
    for now in range(3, 7):
        first.advance(now)
        second.advance(now - 2)
    follower, writer = (first, second) if rival_is_quicker else (second, first)
    assert (follower.recorder.role, writer.recorder.role) == (
        "follower",
        "writer",
    )
    writer.close()
    follower.close()
    last = open_scripted(file, 6, purpose=None)
    assert seconds_in(last) == 6
    assert cpu_seconds(last.history.excerpt(0, 2e9)) == 6 * CORES


@pytest.mark.slow
def test_200_kills_lose_no_more_than_one_save_interval_and_land_and_chronicle_agree(file):
    command = [sys.executable, ROOT / "tests/killer.py", file, "200"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=3 * PATIENCE)
    assert result.returncode == 0, result.stderr
    kills = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(kills) == 200
    for moment in ("land", "chronicle"):
        assert sum(kill["caught_writing"] == moment for kill in kills) >= 10
    assert kills[-1]["seconds"] > 10 * INTERVAL
    for kill in kills:
        assert kill["notes"] == []
        assert kill["lost"] <= INTERVAL
        assert kill["ledger"] == kill["chronicle"] == kill["seconds"] * CORES
    assert cpu_seconds(open_scripted(file, purpose=None).view.totals()) == kills[-1]["ledger"]


@pytest.mark.parametrize(
    ("version", "age", "recent_rain"), [(1, 6000, 0), (2, 4802, 0.002), (3, 4802, 0.002)]
)
def test_a_canyon_saved_in_each_format_still_opens_and_goes_on(tmp_path, version, age, recent_rain):
    shutil.copytree(ROOT / f"tests/fixtures/format-{version}", tmp_path, dirs_exist_ok=True)
    file = tmp_path / "canyon-test.bin"
    heights = decode(file.read_bytes()).arrays["height"]
    session = open_scripted(file, 10)
    assert session.notes() == ()
    assert (seconds_in(session), session.view.totals().model_seconds) == (10, age)
    np.testing.assert_allclose(session.view.dump().arrays["height"], heights, 0, recent_rain)
    run(session, 0, 2)
    session.close()
    assert seconds_in(open_scripted(file, 12, purpose=None)) == 12
    assert cpu_seconds(session.history.excerpt(0, 2e9)) == 12 * CORES
    assert not list(tmp_path.glob("*damaged*"))


def test_a_faster_rate_keeps_the_land_before_as_a_dated_copy_and_says_so(saved):
    for start in (4, 6):
        session = open_scripted(saved, start, rate=600)
        run(session, 0, 2)
        (copy,) = saved.parent.glob("*.bin.before-rate-*")
        assert (copy.name in legend(session)) == (start == 4)
        session.close()
    assert saved_totals(saved).model_seconds == 4 + 4 * 600
    copy.replace(saved)
    assert caught_up(saved)[0].totals().model_seconds == 8


def test_a_reset_can_be_undone_by_renaming_the_copy(saved):
    session = open_scripted(saved, 4, reset=True)
    run(session, 0, 2)
    session.close()
    assert cpu_seconds(saved_totals(saved)) == 2 * CORES
    next(saved.parent.glob("*.bin.reset-*")).replace(saved)
    assert cpu_seconds(saved_totals(saved)) == 6 * CORES
    session = open_scripted(saved, 6)
    run(session, 0, 2)
    session.close()  # the land is now no longer the one that was put aside
    assert cpu_seconds(saved_totals(saved)) == seconds_in(session) * CORES == 8 * CORES


@pytest.mark.parametrize("how", ["moved", "copied over"])
@pytest.mark.parametrize("while_recording", [False, True])
def test_a_backup_that_is_put_in_place_while_recording_is_used(tmp_path, how, while_recording):
    file, backup = tmp_path / "data/canyon-test.bin", tmp_path / "backup"
    session = open_scripted(file, interval=1)
    run(session, 0, 20)
    if while_recording:
        shutil.copytree(file.parent, backup)
    session.close()
    if not while_recording:
        shutil.copytree(file.parent, backup)
    shutil.rmtree(file.parent)

    session = open_scripted(file, 100, interval=1)
    run(session, 0, 3)
    if how == "moved":
        file.parent.rename(tmp_path / "displaced")
        backup.rename(file.parent)
    else:
        shutil.copytree(backup, file.parent, dirs_exist_ok=True)
    run(session, 3, 6)
    assert seconds_in(session) == 26
    session.close()
    totals, everything = saved_totals(file), session.history.excerpt(0, 2e9)
    assert cpu_seconds(totals) == cpu_seconds(everything) == 26 * CORES
    assert [*totals.gaps] == everything.gaps == [(1.8e9 + 20, 1.8e9 + 100, "not recording")]


def test_the_format_is_as_the_manual_says():
    index = b'{"facts": {"a": "\\udcff"}, "arrays": [["h", "<u2", [1, 2]]]}'
    state = decode(sealed(index + b"\x01\x00\x00\x01", len(index)))
    assert state.facts == {"a": "\udcff"}
    assert state.arrays["h"].tolist() == [[1, 256]]


def test_every_cut_and_every_flipped_bit_is_caught():
    data = save_file.encode(State({"a": 1}, {"h": np.arange(9.0)}))
    mutants = [data[:length] for length in range(len(data))] + [data + b"\0"]
    mutants += [flip(data, index, bit) for index in range(len(data)) for bit in range(8)]
    for mutant in mutants:
        with pytest.raises(ValueError, match=r"empty|cut short|header|checksum"):
            decode(mutant)


@pytest.mark.parametrize(
    "arrays",
    [
        '[["h", "<f8", [60000000, 60000000]]]',
        '[["h", "<f8", [-1]]]',
        '[["h", "|O", [0]]]',
        '[["h", ["<f8"], [0]]]',
        '[["h", "<f8", 1]]',
        '[[[], "<f8", [0]]]',
        "[" * 100_000,
        "null",
    ],
    ids=lambda text: text[:30],
)
def test_an_impossible_index_is_refused(arrays):
    index = f'{{"facts": {{}}, "arrays": {arrays}}}'.encode()
    with pytest.raises(ValueError, match="malformed"):
        decode(sealed(index, len(index)))


@pytest.mark.parametrize("claimed", [0, 1000, 0xFFFFFFFF])
def test_a_compression_bomb_is_not_unpacked(claimed):
    bomb = sealed(bytes(30 << 20), 2, claimed)
    tracemalloc.start()
    with pytest.raises(ValueError, match="malformed"):
        decode(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 << 20


def mutate(value, chance):
    """The same JSON, but for one part."""
    if isinstance(value, dict | list) and value and chance.random() < 0.9:
        value = value.copy()
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mutate(value[key], chance)
        return value
    return chance.choice([None, -1, 0, 2**70, 1e308, float("nan"), "", "x", [], {}, True, [[1]]])


def test_a_fuzzed_file_with_right_checksums_is_refused_or_runs(saved):
    intact, chance, refused = decode(saved.read_bytes()), random.Random(7), 0
    canyon = views.create("canyon")
    for _ in range(150):
        facts, arrays = intact.facts, dict(intact.arrays)
        name = chance.choice(sorted(arrays))
        if chance.random() < 0.7:
            facts = mutate(facts, chance)
        elif chance.random() < 0.5:
            arrays[name] = chance.choice([arrays[name][1:], arrays[name].ravel(), np.zeros(0)])
        else:
            noise = np.frombuffer(chance.randbytes(arrays[name].nbytes), arrays[name].dtype)
            arrays[name] = noise.reshape(arrays[name].shape).copy()
        try:
            canyon.load(State(facts, arrays))
        except ValueError:
            refused += 1
        else:
            canyon.step()
            assert np.isfinite(canyon.totals().model_seconds)
    assert 50 < refused < 150


def test_the_machine_id_is_hashed_and_may_be_missing(tmp_path):
    files = [tmp_path / name for name in ("missing", "empty", "early", "dbus")]
    for each, text in zip(files[1:], ("", "uninitialized\n", "0123456789abcdef" * 2), strict=True):
        each.write_text(text)
    assert location.first_id(files) == "0123456789abcdef" * 2
    assert location.file_name(location.first_id(files)) == "canyon-bd9a370f169cddf7.bin"
    unknown = location.file_name(location.first_id(files[:3]))
    assert unknown == "canyon-unknown.bin"
    assert Recorder(Files(tmp_path / unknown)).notes() == ("machine id unreadable",)


def test_a_macs_id_is_read_from_ioreg():
    uuid = "564D1A2B-0C3D-4E5F-A6B7-C8D9E0F1A2B3"
    assert location.platform_uuid(["echo", f'  |   "IOPlatformUUID" = "{uuid}"']) == uuid
    assert location.platform_uuid(["echo"]) is None
    assert location.platform_uuid(["/no/such/program"]) is None
