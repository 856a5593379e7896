"""The land says what the machine did, and nothing else."""

import numpy as np
import pytest
from machines import Machine, plot_at, watch

from isotop._geology.canyon import channels, droplets, tectonics
from isotop._geology.canyon.ledger import Ledger
from isotop.model import Kind
from isotop.views._canyon import checks
from isotop.views.canyon import Canyon

#: Mirror images across the block's diagonal, on the plateau.
WEST, EAST = plot_at(60, 170, "west"), plot_at(170, 60, "east")
Y, X = np.mgrid[:256, :256]
SIDES = {WEST: Y > X, EAST: Y < X}


def replayed(snapshots):
    canyon = Canyon()
    canyon.replay(snapshots, 0)
    return canyon.dump().arrays


def cut(land):
    return np.maximum(land["base"] + land["lift"] - land["height"], 0)


def two_plots(west_gib=0.1, east_gib=0.1):
    machine = Machine()
    machine.start(WEST, west_gib, Kind.SYSTEM)
    machine.start(EAST, east_gib, Kind.CONTAINER)
    return machine


def test_no_cpu_time_cuts_no_gorge():
    land = replayed(two_plots(6, 1).hours(24))
    assert land["lift"].max() > 0.2
    assert cut(land).max() < 1e-9
    assert not any(land[name].any() for name in ("loose", "water", "discharge"))


@pytest.mark.slow
@pytest.mark.parametrize(("busier", "idler"), [(WEST, EAST), (EAST, WEST)])
@pytest.mark.parametrize("bursty", ["neither", "busier", "idler"])
def test_more_cpu_time_cuts_more_whether_steady_or_in_bursts(busier, idler, bursty):
    machine = two_plots()
    snapshots = [machine.sample()]
    for stride in range(48):
        burst = 12 * (stride % 12 == 5)  # ten minutes in every two hours
        cores = {
            busier: 0.3 * (burst if bursty == "busier" else 1),
            idler: 0.15 * (burst if bursty == "idler" else 1),
        }
        snapshots.append(machine.run(600, cores))
    depth = cut(replayed(snapshots))
    assert depth[SIDES[busier]].sum() > depth[SIDES[idler]].sum() > 0


@pytest.mark.slow
@pytest.mark.parametrize("gib", [(0.3, 0.2), (1, 2), (3, 2), (4, 7), (200, 20)])
def test_more_memory_stands_taller(gib):
    land = replayed(two_plots(*gib).hours(8, {WEST: 0.1, EAST: 0.1}))
    crowns = (np.hypot(X - plot.cell[0], Y - plot.cell[1]) < 8 for plot in (WEST, EAST))
    west, east = ((land["height"] - land["base"])[crown].max() for crown in crowns)
    assert (west > east) == (gib[0] > gib[1])
    assert abs(west - east) > 0.002


def test_sediment_has_the_colour_of_the_rain_that_brought_it():
    land = replayed(two_plots().hours(8, {WEST: 0.2, EAST: 0.2}))
    sediment = land["mix"] * land["loose"][..., None]
    assert not sediment[..., [Kind.KERNEL, Kind.SESSION]].any()
    for side, kind in ((Y > X + 30, Kind.SYSTEM), (Y < X - 30, Kind.CONTAINER)):
        assert sediment[side][:, kind].sum() > 0.95 * sediment[side].sum() > 0
    np.testing.assert_allclose(land["mix"].sum(axis=2)[land["loose"] > 1e-6], 1, atol=1e-3)


@pytest.mark.parametrize(("gib", "cores"), [(500, 64), (0, 64), (8, 0.01)])
def test_heights_stay_finite_and_within_bounds_at_rate_10000(gib, cores):
    machine, canyon = two_plots(gib, gib), Canyon(rate=10_000)
    corners = [machine.start(plot_at(*cell), gib) for cell in ((17, 17), (238, 238), (203, 199))]
    canyon.record(machine.sample())
    watch([canyon], machine, 5, dict.fromkeys([WEST, *corners], cores / 4))
    state = canyon.dump()
    assert canyon.totals().model_seconds == 50_000
    assert all(np.isfinite(grid).all() for grid in state.arrays.values())
    assert -0.1 <= state.arrays["height"].min() < state.arrays["height"].max() <= 1.0
    Canyon().load(state)


def test_the_rain_check_fails_if_the_ledger_drops_its_carry(monkeypatch):
    credit = Ledger.credit
    monkeypatch.setattr(Ledger, "credit", lambda self, to, ns: credit(self, to, ns - ns % 10**7))
    assert not checks.rain_conservation().passed


def test_the_sediment_check_fails_if_rock_vanishes(monkeypatch):
    run_droplets = droplets.run_droplets

    def leaky(height, *rest):
        height -= 1e-5
        return run_droplets(height, *rest)

    monkeypatch.setattr(droplets, "run_droplets", leaky)
    assert not checks.sediment_closure().passed


def test_the_relaxation_check_fails_if_the_land_relaxes_too_fast(monkeypatch):
    relax = tectonics.relax
    monkeypatch.setattr(tectonics, "relax", lambda *given: relax(*given[:-1], given[-1] * 1.05))
    assert not checks.relaxation().passed


@pytest.mark.slow
def test_the_concavity_check_fails_if_big_rivers_cut_no_faster_than_small(monkeypatch):
    incise = channels.incise

    def blind(height, size, receivers, order, discharge, *rest):
        incise(height, size, receivers, order, np.minimum(discharge, np.float32(0.004)), *rest)

    monkeypatch.setattr(channels, "incise", blind)
    assert not checks.concavity().passed
