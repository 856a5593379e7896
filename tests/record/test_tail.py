import contextlib
import os
import random
import shutil
import zlib

import pytest
from chronicles import START, Scribe, cpu_by_name, reader, usage

from isotop._record import tail_reading, tail_tip, write_buffer
from isotop._record.location import Files
from isotop._record.usage import Machine


@pytest.fixture
def land(data_dir):
    return data_dir / "canyon-test.bin"


@pytest.fixture(autouse=True)
def memory(tmp_path, monkeypatch):
    monkeypatch.setattr(tail_tip, "MEMORY", tmp_path / "memory")
    tail_tip.MEMORY.mkdir()
    return tail_tip.MEMORY


def record(writer, first, last, **changes):
    """A nanosecond of the job in each of these samples, which are 10 seconds apart."""
    for count in range(first, last + 1):
        writer.note(START + 10 * count, usage(10, job=1)._replace(**changes))
        writer.recorder.tick(10 * count)


def samples_in(land):
    return cpu_by_name(reader(land)).get("job", 0)


def samples_on_disk(land):
    """A copy has no tip, like the original after a power cut."""
    copy = land.parent.with_name(os.urandom(4).hex())
    return samples_in(shutil.copytree(land.parent, copy) / land.name)


def test_every_sample_shows_at_once_but_the_disk_is_written_once_a_save_interval(land):
    writer, states = Scribe(land), set()
    for count in range(1, 91):
        record(writer, count, count)
        assert samples_in(land) == count
        assert count - samples_on_disk(land) <= 30
        states.add(tuple(file.stat().st_size for file in sorted(land.parent.iterdir())))
    assert len(states) == 4  # with the first sample, and after 5, 10 and 15 minutes


def test_a_kill_loses_nothing_and_the_next_writer_leaves_nothing_in_memory(land, memory):
    writer = Scribe(land)
    record(writer, 1, 20)
    writer.die()
    assert [file.stat().st_mode & 0o777 for file in memory.iterdir()] == [0o600]
    assert samples_in(land) == 20
    writer = Scribe(land)
    assert samples_on_disk(land) == 20
    record(writer, 21, 25)
    writer.close()
    assert samples_on_disk(land) == 25
    assert not list(memory.iterdir())


def test_a_reader_finds_the_tip_by_any_path_to_the_directory(land, tmp_path):
    record(Scribe(land), 1, 9)
    (tmp_path / "link").symlink_to(land.parent)
    assert samples_in(tmp_path / "link" / land.name) == 9


def test_without_shared_memory_every_sample_goes_to_the_disk(land, memory):
    memory.rmdir()
    record(Scribe(land), 1, 9)
    assert samples_on_disk(land) == 9


def test_so_it_does_when_the_machine_is_running_out_of_memory(land):
    writer = Scribe(land)
    record(writer, 1, 5, machine=Machine(1000, 900))
    assert samples_on_disk(land) == 1
    record(writer, 6, 9, machine=Machine(1000, 960))
    assert samples_on_disk(land) == 9


def test_a_tip_that_is_swept_away_is_made_good_at_the_next_update(land):
    writer = Scribe(land)
    record(writer, 1, 9)
    tail_tip.path_for(Files(land).tail).unlink()
    for count in (10, 11, 12):
        record(writer, count, count)
        assert samples_in(land) == count
    assert samples_on_disk(land) == 10


def test_a_name_that_is_taken_in_memory_holds_nobody_up(land):
    writer = Scribe(land)
    tail_tip.path_for(Files(land).tail).mkdir()
    record(writer, 1, 9)
    assert samples_in(land) == 9
    assert not writer.recorder.trouble


def test_a_tip_is_not_added_to_another_history(land):
    writer = Scribe(land)
    record(writer, 1, 9)
    writer.die()
    tip = tail_tip.path_for(Files(land).tail)
    left = tip.read_bytes()
    for file in land.parent.iterdir():
        file.unlink()
    writer = Scribe(land)
    for count in (0, 1):
        record(writer, 1, count)
        tip.write_bytes(left)
        assert samples_in(land) == count


@pytest.mark.parametrize("replaced", [False, True])
def test_a_tip_of_an_earlier_tail_of_the_same_length_is_no_sign_of_damage(land, replaced):
    record(Scribe(land), 1, 9)
    file = Files(land).tail
    other = file.with_suffix(".new") if replaced else file
    other.write_bytes(b"#" + file.read_bytes()[1:])
    other.replace(file)
    assert tail_reading.read(file).damaged != replaced


def test_a_tail_that_is_cut_or_damaged_anywhere_gives_what_came_before(land):
    writer, file, sizes = Scribe(land), Files(land).tail, []
    writer.recorder.save_seconds = 10
    writer.save()
    for count in range(1, 21):
        record(writer, count, count)
        sizes.append(file.stat().st_size)
    whole = file.read_bytes()
    for length in range(0, len(whole) + 1, 7):
        complete = sum(size <= length for size in sizes)
        for rest in (b"", bytes(500), b"\xff" * 9 + whole[length + 9 :]):
            file.write_bytes(whole[:length] + rest)
            assert complete <= samples_in(land) <= (20 if rest[:1] == b"\xff" else complete + 1)


def test_a_tip_that_is_cut_anywhere_gives_what_came_before(land):
    writer, sizes = Scribe(land), []
    tip = tail_tip.path_for(Files(land).tail)
    record(writer, 1, 1)
    for count in range(2, 21):
        record(writer, count, count)
        sizes.append(tip.stat().st_size)
    whole = tip.read_bytes()
    for length in range(0, len(whole) + 1, 5):
        tip.write_bytes(whole[:length])
        complete = 1 + sum(size <= length for size in sizes)
        assert complete <= samples_in(land) <= complete + 1


@pytest.mark.parametrize("seed", range(5))
def test_what_is_read_is_what_the_writer_holds_whenever_it_last_saved(land, seed, monkeypatch):
    monkeypatch.setattr(write_buffer, "PLOTS_A_PERIOD", 6)
    chance, writer = random.Random(seed), Scribe(land)
    writer.recorder.save_seconds = chance.choice([30, 100, 300, 10_000])
    for count in range(1, 160):
        names = chance.sample(range(count + 5), chance.randint(0, 4))
        writer.note(START + 10 * count, usage(10, **{f"job{name}": count for name in names}))
        writer.recorder.tick(10 * count)
        found, held = tail_reading.read(Files(land).tail).periods, writer.chronicle.buffer.periods
        assert [(it.number, it.last, it.rows) for it in found] == [
            (it.number, it.last, it.rows) for it in held
        ]
        assert found[-1].live_plots == held[-1].live_plots


def test_a_flipped_bit_is_told_of_and_never_passes_for_a_newer_isotop(land):
    writer, file, chance = Scribe(land), Files(land).tail, random.Random(1)
    writer.recorder.save_seconds = 10
    writer.save()
    record(writer, 1, 20)
    whole = file.read_bytes()
    for offset in [*range(14), *chance.sample(range(len(whole)), 200)]:
        broken = bytearray(whole)
        broken[offset] ^= 1 << chance.randrange(8) * (offset != 12)
        file.write_bytes(broken)
        history = reader(land)
        assert cpu_by_name(history) == {"job": 20} or "damage" in history.trouble, offset


def test_erasing_the_directory_after_a_kill_leaves_no_name_and_then_nothing(land, memory, tmp_path):
    writer = Scribe(land)
    record(writer, 1, 2)
    writer.note(START + 30, usage(10, secret=1))
    writer.recorder.tick(30)
    writer.die()
    assert "secret" in cpu_by_name(reader(land))
    (tip,) = memory.iterdir()
    left = tip.read_bytes()
    for offset in range(len(left)):  # every addition ends in a flush, so it would show as deflate
        with contextlib.suppress(zlib.error):
            assert b"secret" not in zlib.decompressobj(-15, bytes(1 << 15)).decompress(
                left[offset:]
            )
    shutil.rmtree(land.parent)
    Scribe(tmp_path / "elsewhere/canyon-test.bin").close()
    assert not list(memory.iterdir())
