"""Clocks that read the wrong time, and are then put right."""

import pytest
from chronicles import START, cpu_by_name, reader

from isotop._record import recorder
from isotop._record.chronicle import clock, thinning
from isotop._record.location import Files
from isotop._record.meter import Meter
from isotop._record.recorder import Recorder
from isotop._record.write_buffer import Keyframe
from isotop.model import Kind, Plot, Process, Snapshot
from isotop.views._canyon.history import travel

YEAR = 365 * 86400


class Board:
    """Uses a nanosecond a second, samples every 20 and keeps a land every 600."""

    def __init__(self, land):
        self.land, self.now = land, START
        self.boot()

    def boot(self, error=0):
        self.recorder, self.meter = Recorder(Files(self.land), "a test", 3600), Meter()
        self.booted = self.now
        self._sample(error)

    def run(self, seconds, error=0):
        for _ in range(seconds // 20):
            self.now += 20
            self._sample(error)

    def _sample(self, error):
        uptime = self.now - self.booted
        job = Process(1, Plot("/", "job"), Kind.SYSTEM, int(uptime), 0)
        snapshot = Snapshot(uptime, self.now + error, (job,), boot=str(self.booted))
        self.recorder.note(self.meter.measure(snapshot))
        if self.now % 600 == 0:
            self.recorder.chronicle.buffer.keep(Keyframe(self.now + error, b"%1000d" % self.now))
        self.recorder.tick(uptime)


@pytest.fixture
def board(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "PERIODS_A_COMMIT", 70)
    monkeypatch.setattr(recorder, "TAIL_SECONDS", 600)
    return Board(tmp_path / "canyon-test.bin")


def assert_filed_by_the_true_time(board, gaps=()):
    board.recorder.close()
    history = reader(board.land)
    outline = history.outline()
    assert outline.gaps == list(gaps)
    assert outline.headers[0].start >= START
    assert max(header.end for header in outline.headers) == board.now
    assert all(int(history.land(wall)) == wall for wall in outline.keyframes)
    for minutes in (10, 30):
        assert cpu_by_name(history, board.now - 60 * minutes) == {"job": 60 * minutes}


@pytest.mark.parametrize("error", [10 * YEAR, -START, 3600, -7200])
@pytest.mark.parametrize("seconds", [20, 1200, 7200])
def test_what_is_recorded_while_the_clock_is_away_is_filed_where_it_belongs(board, error, seconds):
    board.run(4200)
    board.run(seconds, error)
    board.run(600 - seconds % 600)
    assert_filed_by_the_true_time(board)
    assert cpu_by_name(reader(board.land)) == {"job": board.now - START}


@pytest.mark.parametrize("error", [10 * YEAR, -START])
def test_so_is_the_start_of_a_boot_with_a_wrong_clock(board, error):
    board.run(3600)
    board.recorder.close()
    board.now += 6000
    board.boot(error)
    board.run(1200, error)
    board.run(600)
    assert_filed_by_the_true_time(board, [(START + 3600, START + 9600, "not recording")])


def test_a_clock_that_is_set_for_good_moves_nothing(board):
    board.run(3600)
    board.run(600, error=1800)
    history = reader(board.land)
    assert cpu_by_name(history, START, START + 3600) == {"job": 3600}
    assert [gap.reason for gap in history.outline().gaps] == ["clock change"]


def test_a_clock_far_ahead_thins_no_recent_land(board, monkeypatch):
    monkeypatch.setattr(thinning, "KEYFRAME_BYTES", 100_000)
    board.run(86400)
    board.recorder.commit()
    before = reader(board.land).outline().keyframes
    board.run(3600, error=10 * YEAR)
    board.recorder.commit()
    assert set(before[-30:]) <= set(reader(board.land).outline().keyframes)


def test_a_clock_that_read_1970_hides_no_earlier_land(board, monkeypatch):
    monkeypatch.setattr(travel, "unpack", lambda wall, packed: travel.KeptLand(wall, packed, ()))
    monkeypatch.setattr(clock, "_LONGEST_STRETCH_SECONDS", 0)  # so it is not filed again
    board.run(3600)
    board.run(600, error=-START)
    board.run(600)
    past = travel.CanyonHistory()
    past.consult(reader(board.land))
    past.now = board.now
    past.travel(START + 1900)
    assert int(past.past.landscape) == START + 1800
