"""A follower that takes over from the writer."""

import json
import os

import pytest
from chronicles import reader
from hypothesis import given
from hypothesis import strategies as st
from machines import EPOCH, Machine

from isotop._record import recent_samples
from isotop._record.location import Files, this_machine
from isotop._record.meter import Meter
from isotop._record.recorder import Recorder
from isotop.cli import main
from isotop.model import Plot

BUILD = Plot("/user.slice", "cc1")


class Run:
    def __init__(self, land, machine):
        self.recorder, self._meter = Recorder(Files(land), "a test", 0.1), Meter()
        self.note(machine.sample())

    def note(self, snapshot):
        self.recorder.note(self._meter.measure(snapshot))
        self.recorder.tick(snapshot.uptime)

    def kill(self):
        self.recorder._lock.release()


def machine():
    machine = Machine()
    machine.start(BUILD)
    return machine


def recorded(land):
    _, plots, gaps, *_ = reader(land).excerpt(0, 2e9)
    return plots[0].cpu_ns, gaps


@given(st.integers(1, 9), st.integers(0, 4), st.integers(0, 4), st.booleans())
def test_each_cpu_second_is_counted_once(tmp_path_factory, tenths, saved, unsaved, lagging):
    land, busy = tmp_path_factory.mktemp("data") / "canyon-test.bin", machine()
    writer, follower = Run(land, busy), None
    for second in range(saved + 1):
        if not (lagging and second == saved and follower):
            between = busy.run(tenths / 10, {BUILD: 1})
            if follower:
                follower.note(between)
            else:
                follower = Run(land, busy)
        writer.note(busy.run(1 - tenths / 10, {BUILD: 1}))
    for _ in range(unsaved):
        follower.note(busy.run(1, {BUILD: 1}))
    writer.kill()
    follower.note(busy.run(1, {BUILD: 1}))
    follower.recorder.close()
    assert recorded(land) == (pytest.approx(busy.processes[BUILD].cpu_ns, abs=10), [])


def test_what_neither_saw_becomes_a_gap_only_on_takeover(tmp_path):
    land, busy = tmp_path / "canyon-test.bin", machine()
    writer = Run(land, busy)
    busy.run(100, {BUILD: 1})
    follower = Run(land, busy)
    for _ in range(20):
        follower.note(busy.run(1, {BUILD: 1}))
    assert recorded(land) == (0, [])
    writer.kill()
    follower.recorder.close()
    assert recorded(land) == (20 * 10**9, [(EPOCH, EPOCH + 100, "not recording")])


def test_a_journal_that_overflows_leaves_a_gap(tmp_path, monkeypatch):
    monkeypatch.setattr(recent_samples, "MOST_ROWS", 60)
    land, busy = tmp_path / "canyon-test.bin", machine()
    writer, follower = Run(land, busy), Run(land, busy)
    for _ in range(30):
        follower.note(busy.run(1, {BUILD: 1}))
    writer.kill()
    follower.recorder.close()
    cpu_ns, (gap,) = recorded(land)
    assert 0 < cpu_ns / 1e9 == 30 - (gap.end - gap.start)


def test_a_follower_that_was_stopped_counts_nothing_twice_and_leaves_a_gap(tmp_path):
    land, busy = tmp_path / "canyon-test.bin", machine()
    writer, follower = Run(land, busy), Run(land, busy)
    for _ in range(11):
        writer.note(busy.run(1, {BUILD: 0.8}))
    writer.recorder.close()
    follower.note(busy.run(13))
    follower.recorder.close()
    assert recorded(land) == (8.8e9, [(EPOCH + 11, EPOCH + 24, "not recording")])


@pytest.mark.parametrize("from_the_start", [False, True])
def test_a_recorder_that_cannot_write_says_so_and_tries_again(from_the_start, capsys):
    def status():
        return main(["--status", "--json"]), json.loads(capsys.readouterr().out)["notes"]

    files, busy = this_machine(), machine()
    writer = None if from_the_start else Run(files.land, busy)
    files.tail.unlink(missing_ok=True)
    files.tail.mkdir(parents=True)
    writer = writer or Run(files.land, busy)
    writer.note(busy.run(2, {BUILD: 1}))
    assert status() == (3, [f"a test (pid {os.getpid()}) cannot save: is a directory"])
    files.tail.rmdir()
    for _ in range(6):
        writer.note(busy.run(1, {BUILD: 1}))
    assert status() == (0, [])
    assert recorded(files.land) == (8e9, [])
