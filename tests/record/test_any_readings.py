"""Arbitrary counters and clocks, from the meter to the saved files and back."""

import math
import random

import pytest
from scripted import caught_up, saved_totals

from isotop import views
from isotop._base.times import Span
from isotop._geology.canyon import ledger
from isotop._insight.digest.summary import digest
from isotop._insight.history import HistoryReader
from isotop._insight.report import of_canyon, of_span
from isotop._insight.selection import Selection
from isotop._names.naming import PLAIN
from isotop._panels.leads import leads
from isotop._record.location import Files
from isotop._record.meter import Meter
from isotop._record.recorder import Recorder
from isotop._session import Session
from isotop._storage.land_store import LandStore
from isotop.model import Kind, Plot, Process, Snapshot

COUNTS = (0, 1, -1, 10**9, 2**31, 2**62 - 1, 2**63, 2**64 - 3, -(2**63), 10**30)
TIMES = (0.0, 1.0, -5.0, 2e9, 9e9, 2.5e11, 1e300, math.inf, -math.inf, math.nan)


def snapshots(seed):
    """A sound machine, any of whose readings may be wrong once, or from then on."""
    chance, values = random.Random(seed), {"wall": 1.8e9}

    def read(name, step, odd=COUNTS):
        values[name] = reading = values.get(name, 0) + step
        if chance.random() < 0.04:
            reading = chance.choice([*odd, reading - 100 * step, reading + 1000 * step])
            if chance.random() < 0.3 and math.isfinite(reading):
                values[name] = reading
        return reading

    for _ in range(150):
        seconds = chance.choice([0, 0.01, 1, 1, 1, 1, 45, 700])
        processes = [
            Process(
                pid,
                Plot("/", chance.choice("aaaab") * pid),
                Kind(pid % 4),
                read((pid, "cpu"), round(chance.random() * seconds * 3e8)),
                read((pid, "memory"), 1 << 20),
                read((pid, "started"), 0, TIMES),
                chance.randrange(7),
                read((pid, "children"), round(chance.random() * seconds * 1e8)),
                chance.random() < 0.5,
            )
            for pid in range(1, 7)
            if chance.random() < 0.95
        ]
        yield Snapshot(
            read("uptime", seconds, TIMES),
            read("wall", seconds, TIMES),
            tuple(processes),
            read("slept", 0, TIMES),
            chance.choice(["one"] * 30 + ["another", ""]),
            read("busy", round(seconds * 2e9)),
            chance.choice([1, 2, 4]),
            read("total", 1 << 30),
            read("used", 1 << 20),
            read("unreadable", 0),
        )


@pytest.mark.parametrize("seed", range(60))
def test_no_sample_books_much_more_than_its_cores_could_use(seed):
    meter, rained = Meter(1), 0
    for snapshot in snapshots(seed):
        usage = meter.measure(snapshot)
        cpu_ns = sum(rain.cpu_ns for rain in usage.cpu.values())
        most_ns = (1.2 * usage.seconds + 0.1) * snapshot.cores * 1e9
        assert 0 <= cpu_ns <= most_ns
        assert 0 <= usage.unexplained_ns < 2**62
        assert all(0 <= rain.estimated_ns <= rain.cpu_ns for rain in usage.cpu.values())
        rained += cpu_ns
    assert rained > 100e9


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_nothing_is_saved_that_would_not_load(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(ledger, "MOST_TRACERS", 60)  # as much rain, in fewer and heavier tracers
    land = tmp_path / "canyon-test.bin"
    recorder, canyon = Recorder(Files(land), "a test"), views.create("canyon")
    land_store = LandStore(canyon, recorder, keeps_lands=False)
    session = Session(
        None, {"canyon": canyon}, "canyon", 1000, recorder, land_store, meter=Meter(1)
    )
    for count, snapshot in enumerate(snapshots(seed)):
        session.record(snapshot)
        canyon.step()
        (session if count < 100 else recorder).tick(100 * count)
        assert session.notes() == ()
    expected = {row.plot: row.cpu_ns for row in canyon.totals().plots if row.cpu_ns}

    def assert_whole(totals):
        assert {row.plot: row.cpu_ns for row in totals.plots if row.cpu_ns} == expected

    assert_whole(saved_totals(land))  # from the tail, as after a kill
    recorder.close()
    assert_whole(session.history.excerpt(-math.inf, math.inf))
    if seed % 4 == 0:
        again, loaded = caught_up(land)
        assert_whole(again.totals())
        assert loaded.notes() == ()
        again.load(again.dump())
    assert not recorder.chronicle.trouble
    assert not list(tmp_path.glob("*damaged*"))


def test_what_is_doubted_live_is_said_in_its_span_and_no_other():
    meter, recorder, start = Meter(), Recorder(None), 1.8e9
    for second in range(180):
        cpu_ns = second * 10**8 + 10**14 * (second == 70)
        app = Process(1, Plot("/a", "app"), Kind.SYSTEM, cpu_ns, 1 << (40 if second == 80 else 20))
        snapshot = Snapshot(second + 1.0, start + second, (app,), cores=2, memory_total=1 << 30)
        recorder.note(meter.measure(snapshot))
    history, now = HistoryReader(recorder.chronicle), start + 180
    note = "2 readings could not be true of this machine, and were left out or cut down"
    assert of_canyon(history).notes == (note,)
    assert note in leads(history, PLAIN, now, None, False)[0]
    for span, is_said in ((Span(start + 60, start + 120), True), (Span(start + 120, now), False)):
        report = of_span(history, span, now)
        assert report.totals.plots[0].memory_bytes == 1 << (30 if is_said else 20)
        assert (note in report.notes) == is_said
        assert (note in digest(history, span, now, Selection()).notes) == is_said
