"""The stack of layers, whose rain laid them, and creep."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isotop._geology.canyon import creep, layers, provenance, sadler, tectonics
from isotop._geology.canyon.layers import MOST_LAYERS, Layers
from isotop._geology.canyon.ledger import Account, Ledger
from isotop._geology.canyon.terrain import Terrain
from isotop.views._canyon import layer_checks


def lay(stack, depth, owner=4, seconds=600):
    """An epoch that leaves every cell of a small stack at this depth."""
    stack.deposits.owners[:], stack.deposits.amounts[::4] = owner, 1
    stack.age(seconds, 1.0)
    stack.add(np.atleast_1d(np.asarray(depth, float)))


def assert_sound(stacks, loose):
    np.testing.assert_allclose(stacks.thickness.sum(axis=1), loose, rtol=1e-4, atol=1e-13)
    used = np.arange(MOST_LAYERS) < stacks.used[:, None]
    assert (stacks.thickness[~used] == 0).all() and (stacks.thickness >= 0).all()
    assert (stacks.first <= stacks.last)[used].all()
    assert (stacks.last[:, :-1] < stacks.first[:, 1:])[used[:, 1:]].all()


@settings(max_examples=4)
@given(st.integers(0, 10**6), st.booleans())
def test_ages_never_invert_and_layers_add_up_on_real_land(seed, creeps):
    rng, terrain, ledger = np.random.default_rng(seed), Terrain(), Ledger()
    terrain.creeps = creeps
    target = tectonics.uplift(terrain.base, np.array([[90, 70]]), np.array([2.0])).lift
    own_rates = {float(rng.choice([0.1, 4, 100])): np.arange(30_000, 50_000)}
    for turn in range(4):
        for kind in range(4):
            account = Account(seed + kind, tuple(rng.integers(16, 240, 2)), kind)
            ledger.credit(account, int(10 ** rng.uniform(10, 13)))
            terrain.survey.note(account.cell, cpu_seconds=1e3)  # which makes the base drift
        terrain.rain(ledger.flush(200, turn), 10 ** rng.uniform(0, 3))
        terrain.advance(int(10 ** rng.uniform(5, 7.5)), lambda: target, lambda: own_rates)
    loose = terrain.loose.ravel()
    assert loose.any()
    assert_sound(terrain.layers.at(np.arange(loose.size), loose), loose)


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_a_stack_that_fills_and_is_cut_stays_sound(seed):
    rng, stack, depth = np.random.default_rng(seed), Layers(64), np.zeros(64)
    for _ in range(80):
        depth = np.maximum(depth + rng.normal(0.5, 1, 64) * 10 ** rng.uniform(-6, -1), 0)
        lay(stack, depth, rng.integers(1, 4) * 4, rng.choice([600, 7200]))
        assert_sound(stack.stacks, depth)
    assert stack.stacks.used.max() == MOST_LAYERS


def test_what_survives_is_what_the_running_minimum_says():
    """A level is preserved from the last time that the surface rose through it."""
    rng, stack = np.random.default_rng(3), Layers(200)
    surfaces = [np.zeros(200)]
    for epoch in range(MOST_LAYERS):
        surfaces.append(np.maximum(surfaces[-1] + rng.choice([-2, -1, 1, 2, 3], 200) / 64, 0))
        lay(stack, surfaces[-1], owner=4 * epoch + 4)
    expected = np.diff(np.minimum.accumulate(surfaces[::-1])[::-1], axis=0).T
    found = np.zeros((200, MOST_LAYERS + 1))
    np.add.at(found, (np.arange(200)[:, None], stack.stacks.first), stack.stacks.thickness)
    np.testing.assert_allclose(found[:, 1:], expected, atol=1e-6)
    _, shares = sadler.survival(stack.stacks, stack.epochs)
    laid = np.maximum(np.diff(surfaces, axis=0), 0).sum(axis=1)
    np.testing.assert_allclose(shares, expected.sum(axis=0) / laid, atol=1e-5)


def test_a_cut_or_a_pause_is_an_unconformity_and_a_change_of_owner_is_not():
    stack = Layers(1)
    for depth, owner, seconds in (
        *((0.01, 4, 600), (0.02, 8, 600), (0.015, 0, 600), (0.03, 8, 600)),
        *((0.03, 0, 7200), (0.04, 8, 600)),
    ):
        lay(stack, depth, owner, seconds)
    assert layers.unconformities(stack.stacks, stack.epochs)[0, :5].tolist() == [0, 0, 1, 1, 0]


def test_a_full_stack_merges_one_owners_layers_before_anothers():
    stack, owners = Layers(1), [4, 8] * 4 + [12, 12] + [4, 8] * 3 + [4]
    for number, owner in enumerate(owners, 1):
        lay(stack, 0.01 * number, owner)
    assert stack.stacks.owner[0].tolist() == owners[:8] + owners[9:]
    assert stack.stacks.thickness[0, 8] == pytest.approx(0.02)


def test_the_epochs_stay_bounded_and_the_layers_keep_their_times():
    stack = Layers(1)
    for epoch in range(5000):
        stack.date(600.0 * epoch, 600.0 * epoch + 600, None)
        lay(stack, 0.01 * (1 + (epoch >= 4900)), 4 + 4 * (epoch > 0))
    assert len(stack.epochs) <= layers.MOST_EPOCHS
    assert stack.epochs[stack.stacks.first[0, :2], layers.START].tolist() == [0, 600 * 4900]


def test_floods_are_traced_to_springs_in_proportion_to_their_water():
    receivers, flow = np.arange(65536, dtype=np.int32), np.zeros(65536 * 4, np.float32)
    sources = np.zeros(flow.size, np.uint32)
    for cell, below, water, owner in ((1000, 1000, 10, 5), (1001, 1000, 6, 9), (744, 1000, 3, 13)):
        receivers[cell], flow[cell * 4 + 1], sources[cell * 4 + 1] = below, water, owner
    owners = provenance.trace(np.full(1000, 4001), flow, receivers, sources)
    assert np.bincount(owners)[[5, 9, 13]] == pytest.approx([100, 600, 300], abs=6)


def test_a_spring_names_each_plot_as_often_as_it_fed_it():
    springs, sources = np.zeros(65536 * 4, np.float32), np.zeros(65536 * 4, np.uint32)
    rng, cells = np.random.default_rng(1), np.mgrid[1:100, 1:100].reshape(2, -1).T
    for owner, water in ((4, 3.0), (8, 1.0)):
        starts = cells + rng.uniform(-0.4, 0.4, cells.shape)
        owners = np.full(len(cells), owner, np.uint32)
        provenance.soak(springs, sources, starts, np.full(len(cells), water), owners)
    assert (sources == 4).sum() / len(cells) == pytest.approx(0.75, abs=0.02)


def test_the_sadler_method_gives_the_known_slopes():
    assert layer_checks.steady().measured == pytest.approx(0, abs=0.05)
    assert layer_checks.random_walk().measured == pytest.approx(-0.5, abs=0.05)


def test_the_layer_check_fails_if_sediment_comes_from_nowhere():
    terrain = layer_checks.showery_land(1)
    assert layer_checks.layer_closure(terrain).passed
    terrain.loose *= 1.001
    assert not layer_checks.layer_closure(terrain).passed


def test_the_creep_check_fails_if_land_relaxes_in_its_place(monkeypatch):
    assert layer_checks.creep_decay().passed
    monkeypatch.setattr("isotop._geology.canyon.terrain.creep", tectonics.relax)
    assert not layer_checks.creep_decay().passed


@pytest.mark.parametrize("seconds", [60, 1000, 86_400])
def test_creep_decays_a_sine_at_its_exact_rate_however_long_the_step(seconds):
    terrain, wavenumber = Terrain(), 4 * math.pi / 257
    wave = np.sin(wavenumber * np.arange(1, 257))
    terrain.creeps = True
    terrain.height += 0.01 * np.outer(wave, wave)
    terrain.relax(np.zeros((256, 256)), seconds)
    left = (terrain.height - terrain.base)[32, 32] / (0.01 * wave[32] ** 2)
    assert -math.log(left) / seconds == pytest.approx(2 * creep.DIFFUSIVITY * wavenumber**2, 0.01)


@pytest.mark.parametrize("seconds", [60, 1000, 1e7])
def test_creep_never_makes_land_rougher(seconds):
    terrain, rough = Terrain(), np.random.default_rng(1).uniform(-0.02, 0.02, (256, 256))
    terrain.creeps = True
    terrain.height += rough
    for _ in range(5):
        terrain.relax(np.zeros((256, 256)), seconds)
        before, rough = rough, terrain.height - terrain.base
        assert np.abs(rough).max() <= np.abs(before).max() + 1e-15
