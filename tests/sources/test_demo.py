"""The demo's workload, and the land that it makes at every load."""

import functools
import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from isotop.model import Kind, Plot
from isotop.sources import DemoSource
from isotop.views.canyon import Canyon

THIRTY_DAYS = (30 * 24 - 6) * 6


def after(history):
    canyon = Canyon(demo=True)
    canyon.replay(history, 0)
    return canyon


@functools.cache
def demo(time, cores):
    return after(DemoSource(cores=cores, time=time).history())


def land_of(canyon):
    return canyon.heightmap() / 65535 * 1.1 - 0.1


def gorges(height):
    return ndimage.grey_closing(height, size=(25, 25)) - height > 0.08


def assert_reads_well(height):
    ring = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], bool)
    above = height - ndimage.maximum_filter(height, footprint=ring) > 0.004
    below = ndimage.minimum_filter(height, footprint=ring) - height > 0.004
    assert 0.03 < gorges(height).mean() < 0.30
    assert (above | below).mean() < 0.001
    assert ((height < -0.0999) | (height > 0.9999)).mean() < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("time", [12, THIRTY_DAYS])
def test_the_land_reads_at_every_load_and_gorges_grow_with_it(time):
    lands = [land_of(demo(time, cores)) for cores in (0.03, 0.45, 4, 48)]
    for land in lands:
        assert_reads_well(land)
    assert (np.diff([gorges(land).mean() for land in lands]) > 0).all()


@pytest.mark.slow
@pytest.mark.parametrize(("gib", "cores"), [(2, 0.03), (16, 0.45), (512, 48)])
def test_other_names_on_small_and_large_machines_read_too(gib, cores):
    def moved(process):
        plot = Plot(f"{process.plot.cgroup}/{gib}", process.plot.name)
        return process._replace(plot=plot, memory_bytes=process.memory_bytes * gib // 16)

    history = [
        replace(snapshot, processes=tuple(map(moved, snapshot.processes)), memory_total=gib << 30)
        for snapshot in DemoSource(cores=cores, time=60).history()
    ]
    assert_reads_well(land_of(after(history)))


@pytest.mark.slow
def test_a_replay_looks_like_the_live_demo_at_that_moment():
    live, source = Canyon(demo=True), DemoSource(time=-36)
    live.record(source.sample())
    for tick in range(1, 481):
        live.record(source.sample(tick / 10))
        live.step()
    stepped = land_of(live)
    replayed, untouched = land_of(demo(12, 0.45)), land_of(after([]))
    owed = live.totals().droplets + live.totals().backlog
    assert demo(12, 0.45).totals().droplets == owed
    assert np.corrcoef((stepped - untouched).ravel(), (replayed - untouched).ravel())[0, 1] > 0.8
    assert gorges(stepped).mean() == pytest.approx(gorges(replayed).mean(), rel=0.15)


def test_rivers_keep_their_beds_from_one_second_to_the_next():
    canyon, source, rivers = Canyon(demo=True), DemoSource(), []
    canyon.replay(source.history(), 12)
    for tick in range(1, 61):
        canyon.record(source.sample(tick / 10))
        canyon.step()
        if tick % 10 == 0:
            rivers.append(canyon.dump().arrays["discharge"] > 0.02)
    for before, after in itertools.pairwise(rivers):
        assert (after & ~ndimage.binary_dilation(before, iterations=2)).sum() < 0.1 * after.sum()


@pytest.mark.parametrize(("processes", "cores"), [(1, 0.03), (192, 0.45), (1000, 48)])
def test_the_workload_averages_the_load_asked_for(processes, cores):
    source, used, seen = DemoSource(processes, cores, rate=600, time=-36), 0, {}
    for step in range(3 * 144 + 1):
        snapshot = source.sample(step)
        assert len(snapshot.processes) <= processes
        for process in snapshot.processes:
            gained = process.cpu_ns - seen.get((process.pid, process.started), 0)
            assert gained >= 0
            used += gained
            seen[process.pid, process.started] = process.cpu_ns
    assert used / 1e9 / snapshot.uptime == pytest.approx(cores, rel=0.1)


def test_the_demo_is_eight_hours_old_at_twelve_seconds_and_has_every_kind():
    snapshot = DemoSource(time=12).sample()
    assert snapshot.uptime == 8 * 3600
    assert {process.kind for process in snapshot.processes} == set(Kind)
    assert snapshot == DemoSource(time=2).sample(10)


def test_the_history_of_any_time_is_short_and_has_all_the_rain():
    month = demo(THIRTY_DAYS, 0.45).totals()
    assert month.droplets / 100 / month.model_seconds == pytest.approx(0.45, rel=0.03)
    assert len(DemoSource(rate=10_000, time=1e6).history()) < 130
