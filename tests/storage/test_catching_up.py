"""Land that is behind the record."""

import math

import numpy as np
import pytest
from chronicles import reader
from machines import EPOCH, Machine, cpu_ns, plot_at
from PIL import Image
from scripted import caught_up, record, saved_totals

from isotop._insight.catch_up import plan_catch_up
from isotop._record import location
from isotop._record.chronicle import thinning
from isotop._record.chronicle.store import Chronicle
from isotop._record.location import Files, this_machine
from isotop.cli import main
from isotop.model import Kind
from isotop.views.canyon import Canyon

DATABASE, BUILD = plot_at(70, 90, "postgres"), plot_at(150, 60, "cc1")
LOAD = {DATABASE: 0.15, BUILD: 0.3}


@pytest.fixture
def land(monkeypatch):
    monkeypatch.setattr(location, "machine_id", lambda: "test")  # it seeds the land
    return this_machine().land


@pytest.fixture
def machine():
    machine = Machine()
    machine.start(DATABASE, 3, Kind.SYSTEM)
    machine.start(BUILD, 0.2)
    return machine


def minutes(machine, count, apart=60):
    return [machine.sample(), *(machine.run(apart, LOAD) for _ in range(count))]


@pytest.mark.slow
def test_it_looks_like_land_carved_live(tmp_path, machine):
    def shape(canyon):
        grids = canyon.dump().arrays
        cut = np.maximum(grids["base"] + grids["lift"] - grids["height"], 0)
        return grids["lift"], cut.reshape(8, 32, 8, 32).sum(axis=(1, 3))

    # As in the demo, a tick is a minute and every droplet of that minute falls.
    land, snapshots = tmp_path / "canyon-test.bin", minutes(machine, 14 * 60)
    live = Canyon(rate=600, demo=True, seed=Files(land).seed)
    live.record(snapshots[0])
    # For only one land, strides are longer from ten hours before it.
    for first, last, only in ((0, 360, None), (360, 840, math.inf)):
        for snapshot in snapshots[first + 1 : last + 1]:
            live.record(snapshot)
            live.step()
        record(land, snapshots[first : last + 1])
        (live_lift, live_cut), (lift, cut) = shape(live), shape(caught_up(land, only=only)[0])
        np.testing.assert_allclose(lift, live_lift, atol=0.01)
        assert cut.sum() == pytest.approx(live_cut.sum(), rel=0.2)
        assert np.corrcoef(cut.ravel(), live_cut.ravel())[0, 1] > 0.8


@pytest.mark.slow
def test_the_past_can_be_visited_and_filmed_over_the_span_that_was_caught_up(
    land, machine, tmp_path
):
    record(land, minutes(machine, 180))
    canyon, _ = caught_up(land)
    x, y = DATABASE.cell
    summits = [canyon.heightmap()[y, x]]
    while canyon.act("earlier") is None:
        summits.append(canyon.heightmap()[y, x])
    assert len(summits) >= 12
    assert summits == sorted(summits, reverse=True)

    film, heights = tmp_path / "film.gif", tmp_path / "heights.png"
    small = ["--width", "160", "--renderer", "cpu", "--fps", "2"]
    at = ["--at", f"@{EPOCH + 5400}", "--heightmap", str(heights)]
    assert main([*small, *at, "--timelapse", str(film)]) == 0
    assert summits[-1] < np.array(Image.open(heights))[y, x] < summits[0]
    assert Image.open(film).n_frames > 4
    assert not land.exists()


def without_strain(totals):
    """The land keeps no account of it."""
    unknown = dict.fromkeys(("wait_ms", "swap_bytes", "launches"))
    return totals._replace(plots=tuple(each._replace(**unknown) for each in totals.plots))


@pytest.mark.slow
def test_a_picture_of_one_time_has_the_land_of_that_minute_and_the_whole_ledger(land, machine):
    record(land, minutes(machine, 100))
    then = caught_up(land)[0].heightmap().astype(int)
    machine.slept += 3000
    machine.run(3000)
    record(land, minutes(machine, 200))
    for wall in (EPOCH + 6030, EPOCH + 8000):  # both are in the gap
        canyon, _ = caught_up(land, only=wall)
        assert canyon.totals() == without_strain(saved_totals(land))
        canyon.travel(wall)
        assert np.abs(canyon.heightmap() - then).max() < 10
    for wall in (EPOCH + 30, EPOCH + 13_333, EPOCH + 20_990):
        canyon, _ = caught_up(land, only=wall)
        assert 0 <= wall - canyon.travel(wall) < 60
        assert len(canyon.history.outline().keyframes) <= 3


@pytest.mark.slow
def test_the_ledger_stays_exact_however_far_behind_the_land_is(land, machine, monkeypatch):
    monkeypatch.setattr(thinning, "KEPT_PERIODS", (10, 10, 10))
    record(land, minutes(machine, 20))
    caught_up(land, "a test")[1].close()  # in the middle of an hour
    machine.stop(BUILD)
    uneven = (machine.run(7200, {DATABASE: n % 7 / 7}) for n in range(12 * 75))
    record(land, [machine.sample(), *uneven])
    assert {header.level for header in reader(land).outline().headers} == {0, 1, 2, 3}
    totals = saved_totals(land)
    assert [row.cpu_ns for row in totals.plots] == [machine.processes[DATABASE].cpu_ns, 360 * 10**9]
    assert [row.memory_bytes for row in totals.plots] == [3 << 30, 0]
    assert totals.model_seconds == machine.uptime


def test_a_report_says_what_the_land_will_once_it_has_caught_up(land, machine):
    record(land, minutes(machine, 30))
    caught_up(land, "a test")[1].close()
    machine.slept += 500
    machine.run(600)
    record(land, minutes(machine, 30, apart=7), close=False)
    canyon, _ = caught_up(land)
    assert canyon.totals() == without_strain(saved_totals(land))
    assert len(canyon.totals().gaps) == 1


@pytest.mark.slow
def test_the_strides_are_bounded_and_short_towards_the_end(land, machine):
    record(land, minutes(machine, 400, apart=86400) + minutes(machine, 300, apart=300))
    strides = Chronicle(Files(land)).read(lambda txn: plan_catch_up(txn, None)).strides
    assert len(strides) < 300
    assert sum(usage.seconds for usage in strides) == machine.uptime
    assert max(usage.seconds for usage in strides[-70:]) <= 1200


def test_a_land_whose_chronicle_was_erased_keeps_its_ledger_and_goes_on(land, machine):
    record(land, minutes(machine, 30))
    caught_up(land, "a test")[1].close()
    Files(land).chronicle.unlink()
    record(land, minutes(machine, 10))
    assert cpu_ns(caught_up(land)[0])[BUILD] == machine.processes[BUILD].cpu_ns
