"""The canyon's geology against closed forms, a plain Python droplet and scikit-image."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.morphology import reconstruction

from isotop._base.units import QUANTUM_NS
from isotop._geology.canyon import drainage, droplets, lakes, tectonics
from isotop._geology.canyon.ledger import MOST_TRACERS, Account, Ledger, tracer_weight
from isotop._geology.canyon.provenance import no_deposits
from isotop._geology.canyon.terrain import Terrain
from isotop._numeric.arrays import noise

SIZE = 96
samples = st.lists(
    st.tuples(
        st.lists(st.integers(-(10**9), 10**13) | st.integers(0, 10**8), min_size=5, max_size=5),
        st.sampled_from(["hold", "release", "flush"]),
    ),
    max_size=25,
)


@given(samples, st.integers(4, 2000))
def test_droplets_are_conserved_exactly_for_any_samples_and_weights(script, most):
    ledger, accounts = Ledger(), [Account(seed, (99, 99), 0) for seed in range(5)]
    burned, fallen = [0] * 5, [0] * 5
    for turn, (deltas, action) in enumerate(script):
        for seed, delta in enumerate(deltas):
            ledger.credit(accounts[seed], delta)
            burned[seed] += max(delta, 0)
        shower = None
        if action != "hold":
            shower = ledger.release(turn) if action == "release" else ledger.flush(most, turn)
        if shower:
            assert len(shower.seeds) <= (MOST_TRACERS if action == "release" else most)
            for seed, serial, weight in np.column_stack(shower[:3]).astype(int).tolist():
                assert serial == fallen[seed]
                assert weight > 0
                fallen[seed] += weight
        owed = [total // QUANTUM_NS for total in burned]
        assert [fallen[seed] + accounts[seed].backlog for seed in range(5)] == owed
        assert ledger.backlog == sum(owed) - sum(fallen)


@pytest.mark.parametrize(
    ("backlog", "weight"), [(1, 1), (15_000, 1), (15_001, 2), (10**5, 8), (10**6, 128)]
)
def test_a_tracer_is_as_light_as_draining_in_ten_steps_allows(backlog, weight):
    assert tracer_weight(backlog) == weight


def test_one_droplet_does_not_starve_beside_a_plot_that_never_stops():
    ledger, hog = Ledger(), Account(1000, (50, 50), 0)
    small = [Account(seed, (99, 99), 0) for seed in range(50)]
    for account in small:
        ledger.credit(account, QUANTUM_NS)
    for turn in range(100):
        ledger.credit(hog, 10**6 * QUANTUM_NS)
        ledger.release(turn)
    assert [account.released for account in small] == [1] * 50


def reference_land():
    y, x = np.mgrid[:SIZE, :SIZE]
    return 0.10 + 0.14 * (1 - (x + y) / 190) + 0.42 * np.exp(-((x - 34) ** 2 + (y - 32) ** 2) / 242)


def reference_starts(seed):
    centres = np.repeat([(34.0, 32.0), (64.0, 58.0)], [1500, 4500], axis=0)
    return np.clip(np.random.default_rng(seed).normal(centres, 9), 2, 93)


def run_kernel(height, starts, gravity, strength=1.0):
    count, cells = len(starts), height.size
    return droplets.run_droplets(
        height.ravel(),
        np.zeros(cells),
        np.zeros(cells * 4, np.float32),
        np.ones(cells),
        SIZE,
        starts,
        np.full(count, strength),
        np.zeros(count, np.uint32),
        no_deposits(),
        gravity,
        np.empty((count, droplets.MOST_STEPS, 2), np.float32),
        np.empty(count, np.int64),
    )


@pytest.mark.parametrize(
    ("gravity", "ranges"),
    [
        (-4.0, [(0.095, 0.116), (0.577, 0.588), (42.0, 43.4), (27.3, 28.6)]),
        (4.0, [(0.126, 0.157), (0.571, 0.585), (61.2, 63.2), (37.6, 39.3)]),
    ],
)
def test_the_kernel_reproduces_the_reference_table(gravity, ranges):
    runs = []
    for seed in range(7):
        height = reference_land()
        run_kernel(height, reference_starts(seed), gravity)
        change = height - reference_land()
        sums = -change[change < 0].sum(), change[change > 0].sum()
        runs.append((-change.min(), height.max(), *sums))
    # The table was made with another form of the capacity floor, which moves the sums by 1%.
    for median, (low, high), slack in zip(
        np.median(runs, axis=0), ranges, (0, 0, 0.01, 0.01), strict=True
    ):
        assert low * (1 - slack) <= median <= high * (1 + slack), np.median(runs, axis=0)


def plain_droplet(height, x, y, gravity, weight):
    """The published steps, on lists. Returns the load that left the map."""

    def corners(x, y):
        i, j, u, v = int(x), int(y), x % 1, y % 1
        shares = (1 - u) * (1 - v), u * (1 - v), (1 - u) * v, u * v
        return zip((j, j, j + 1, j + 1), (i, i + 1, i, i + 1), shares, strict=True)

    def level(x, y):
        return sum(height[j][i] * share for j, i, share in corners(x, y))

    def brush(x, y, radius, depth):
        i, j = (min(max(int(along), radius - 1), SIZE - radius) for along in (x, y))
        span = range(1 - radius, radius)
        cone = {(b, a): max(radius - math.hypot(a, b), 0) for a in span for b in span}
        whole = sum(cone.values())
        for (b, a), share in cone.items():
            height[j + b][i + a] += depth * share / whole

    dx = dy = load = 0.0
    speed, water = 1.0, weight
    for _ in range(70):
        nw, ne, sw, se = (height[j][i] for j, i, _ in corners(x, y))
        dx = dx * 0.05 - ((ne - nw) * (1 - y % 1) + (se - sw) * (y % 1)) * 0.95
        dy = dy * 0.05 - ((sw - nw) * (1 - x % 1) + (se - ne) * (x % 1)) * 0.95
        dx, dy = dx / math.hypot(dx, dy), dy / math.hypot(dx, dy)
        if not (0 <= x + dx < SIZE - 1 and 0 <= y + dy < SIZE - 1):
            return load
        dh = level(x + dx, y + dy) - level(x, y)
        capacity = max(-dh, 0.0008) * speed * water * 4
        if dh > 0 or load > capacity:
            laid = min(dh * weight, load) if dh > 0 else (load - capacity) * 0.3
            for j, i, share in corners(x, y):
                height[j][i] += laid * share
            load -= laid
        else:
            taken = min((capacity - load) * 0.15, -dh * weight)
            brush(x, y, 3, -taken)
            load += taken
        speed = math.sqrt(max(0, speed**2 - dh * gravity))
        water *= 0.99
        x, y = x + dx, y + dy
    brush(x + 0.5, y + 0.5, 4, load)
    return 0.0


@pytest.mark.parametrize(("gravity", "weight"), [(4.0, 1.0), (-4.0, 1.0), (4.0, 0.25)])
def test_the_kernel_agrees_with_a_plain_python_droplet(gravity, weight):
    starts = reference_starts(1)[::40].copy()
    height, plain = reference_land(), reference_land().tolist()
    *_, exported = run_kernel(height, starts, gravity, weight)
    lost = sum(plain_droplet(plain, x, y, gravity, weight) for x, y in starts.tolist())
    assert np.abs(height - reference_land()).max() > 1e-3
    np.testing.assert_allclose(height, plain, rtol=0, atol=1e-8)
    assert exported == pytest.approx(lost, abs=1e-8)


def test_rain_lands_around_its_plot_and_depends_only_on_plot_and_serial():
    def landings(serials):
        count, out = len(serials), np.empty((len(serials), 2))
        centres = np.tile((120.0, 100.0), (count, 1))
        droplets.scatter(np.full(count, 77, np.uint64), serials, centres, 17.0, 256, out)
        return out

    many = landings(np.arange(20_000))
    np.testing.assert_allclose(many.mean(axis=0), (120, 100), atol=0.4)
    np.testing.assert_allclose(many.std(axis=0), 17, atol=0.3)
    np.testing.assert_array_equal(landings(np.array([900, 5])), many[[900, 5]])


def edges(side):
    outlets = np.ones((side, side), bool)
    outlets[1:-1, 1:-1] = False
    return outlets


def filled_by_scikit_image(height, outlets):
    return reconstruction(np.where(outlets, height, height.max()), height, method="erosion")


@given(st.integers(0, 10**6), st.integers(3, 40), st.sampled_from([3, 10, 10**6]), st.booleans())
def test_pit_filling_agrees_with_scikit_image(seed, side, levels, one_outlet):
    height = np.random.default_rng(seed).integers(0, levels, (side, side)) / levels
    outlets = edges(side)
    if one_outlet:
        outlets.ravel()[1:] = False
    filled, receivers, order = drainage.flood(height, outlets)
    np.testing.assert_array_equal(filled, filled_by_scikit_image(height, outlets).ravel())
    rank = np.argsort(order)
    assert ((rank[receivers] < rank) | outlets.ravel()).all()

    worn = height + np.random.default_rng(seed + 1).integers(-2, 3, (side, side)) / 7
    refilled = drainage.refilled(worn, drainage.route(height, outlets))
    np.testing.assert_array_equal(refilled, filled_by_scikit_image(worn, outlets).ravel())


@given(st.integers(0, 10**6), st.integers(3, 20))
def test_a_basin_is_every_cell_whose_way_down_meets_its_mouth(seed, side):
    random = np.random.default_rng(seed)
    receivers = drainage.route(random.random((side, side)), edges(side)).receivers
    mouth = random.random((side, side)) < 0.05
    expected = mouth.ravel()
    for _ in range(side * side):
        expected = expected | expected[receivers]
    np.testing.assert_array_equal(drainage.upstream(receivers, mouth).ravel(), expected)


def test_lakes_fill_to_their_spill_height_and_evaporate_without_rain():
    height = 0.3 + 0.03 * noise(5, 60, 12).astype(np.float64)
    brim = filled_by_scikit_image(height, edges(256))
    filled, water = drainage.flood(height, edges(256)).filled, np.zeros_like(height)
    dry = np.zeros(height.size, np.float32)
    lakes.refill(water, height, filled, dry, 1.0)
    assert not water.any()
    lakes.refill(water, height, filled, dry + 100, 1.0)
    np.testing.assert_allclose(water, brim - height, atol=1e-9)
    deepest = water.max()
    lakes.refill(water, height, filled, dry, 1.0)
    assert 0 < water.max() < deepest


@pytest.mark.parametrize("step_ms", [60_000, 3_600_000])
def test_uplift_reaches_39_63_and_95_percent_in_4_8_and_24_hours(step_ms):
    terrain = Terrain()
    target = tectonics.uplift(terrain.base, np.array([[90, 70]]), np.array([1.0])).lift
    reached = []
    for hours in (4, 8, 24):
        while terrain.books.model_ms < hours * 3_600_000:
            terrain.advance(step_ms, lambda: target)
        reached.append((terrain.height - terrain.base)[70, 90] / target[70, 90])
    np.testing.assert_allclose(reached, 1 - np.exp([-0.5, -1, -3]), atol=1e-6)


@pytest.mark.slow
@given(st.integers(0, 10**6), st.floats(1, 10_000))
def test_the_sediment_ledger_closes_with_rivers_and_walls_in_it(seed, gain):
    rng, terrain, ledger = np.random.default_rng(seed), Terrain(), Ledger()
    for turn in range(3):
        for kind in range(4):
            account = Account(seed + kind, tuple(rng.integers(16, 240, 2)), kind)
            ledger.credit(account, int(10 ** rng.uniform(10, 13)))
        terrain.rain(ledger.flush(300, turn), gain)
        terrain.run_rivers(600)
    books = terrain.books
    assert books.removed > 0
    assert books.deposited + books.exported == pytest.approx(books.removed, rel=1e-4)
    lost = (terrain.base - terrain.height).sum()
    assert lost == pytest.approx(books.exported, abs=1e-4 * books.removed)
