"""Cores and sections, plots' own rates and creep, through the canyon's own interface."""

import io
import math

import numpy as np
import pytest
from helpers import ROOT
from machines import Machine, plot_at
from stage import Stage

from isotop._base.errors import UsageError
from isotop._base.times import Span
from isotop._commands import settings
from isotop._insight.selection import Selection
from isotop._insight.span_history import SpanHistory
from isotop._names.naming import HIDDEN, Naming, Rate, Rule
from isotop._record.recorder import Recorder
from isotop._scene import CUT_FLOOR
from isotop._session import Session
from isotop._storage import save_file
from isotop._storage.land_store import LandStore
from isotop.render._camera import Camera, projection
from isotop.render._hud.marks import Graph, Metrics
from isotop.render._photo.photograph import photograph
from isotop.render._picking import ground
from isotop.views.canyon import Canyon

HOUR = 3600
PLOTS = [plot_at(100 + shift, 100, name) for shift, name in enumerate(("backup", "build", "tests"))]
#: The hours in which each rains. The machine idles before the last.
TURNS = ((0, 3), (3, 7), (17, 21))
#: Springs drain over 90 minutes: until the next plot's water is more, or the river is dry.
DRAINING = ((0, 4.5), (3, 16), (17, 21))


def in_turn():
    machine = Machine()
    for plot in PLOTS:
        machine.start(plot, 0.01)
    snapshots = [machine.sample()]
    for plot, (start, end) in zip(PLOTS, TURNS, strict=True):
        if start == 17:
            for _ in range(10):
                machine.run(HOUR, {})
                snapshots.append(machine.sample())
        for _ in range(3 * (end - start)):
            machine.run(1200, {plot: 0.6})
            snapshots.append(machine.sample())
    return snapshots


@pytest.fixture(scope="module")
def session():
    canyon, recorder = Canyon(), Recorder(None)
    session = Session(
        None, {"canyon": canyon}, "canyon", 1000, recorder, LandStore(canyon, recorder)
    )
    session.replay(in_turn())
    canyon.rest()
    return session


@pytest.fixture(scope="module")
def state(session):
    return session.view.dump()


def loaded(state, **options):
    canyon = Canyon(**options)
    canyon.load(state)
    return canyon


def core_at(canyon, x, y):
    """Oldest first."""
    return canyon.describe((x + 0.1, y, 0.0), False, False).core[::-1]


def name_of(layer):
    return layer.whose.split()[-1]


@pytest.fixture(scope="module")
def cores(state):
    canyon, (rows, columns) = loaded(state), np.nonzero(state.arrays["loose"] > 0.008)
    places = list(zip(columns.tolist(), rows.tolist(), strict=True))
    return {place: core_at(canyon, *place) for place in places[:: len(places) // 60]}


@pytest.fixture(scope="module")
def place(cores):
    """Where all three have laid much."""

    def least(place):
        return min(sum(it.share for it in cores[place] if name_of(it) == p.name) for p in PLOTS)

    return max(cores, key=least)


def test_cores_of_a_fan_give_three_plots_in_order_at_their_times(cores):
    began, names = in_turn()[0].wall, [plot.name for plot in PLOTS]
    whole = [core for core in cores.values() if set(map(name_of, core)) == set(names)]
    assert len(whole) >= 10
    for core in cores.values():
        assert sum(layer.share for layer in core) == pytest.approx(1)
        times = [wall for layer in core for wall in layer.span]
        assert times == sorted(times)
        for layer in core:
            start, _ = TURNS[names.index(name_of(layer))]
            assert layer.span[1] > began + start * HOUR

    def mean_hour(layers):
        hours = [(sum(layer.span) / 2 - began) / HOUR for layer in layers]
        return np.average(hours, weights=[layer.share for layer in layers])

    for core in whole:
        middles = [mean_hour([it for it in core if name_of(it) == name]) for name in names]
        assert middles == sorted(middles)
    for name, (start, end) in zip(names, DRAINING, strict=True):
        own = [it for core in cores.values() for it in core if name_of(it) == name]
        timely = sum(it.share for it in own if start < mean_hour([it]) < end)
        assert timely > 0.9 * sum(it.share for it in own)


def test_the_pause_is_an_unconformity_in_every_core_that_spans_it(cores):
    resumed = in_turn()[0].wall + 17 * HOUR
    after = [[layer for layer in core[1:] if layer.span[1] > resumed] for core in cores.values()]
    spanning = [
        late[0]
        for late, core in zip(after, cores.values(), strict=True)
        if late and core[0].span[1] <= resumed
    ]
    assert len(spanning) >= 10
    assert all(layer.beneath.endswith("gap") and layer.span[0] >= resumed for layer in spanning)


@pytest.mark.parametrize("tracers", [0, 200], ids=["live", "caught up"])
def test_a_sleep_is_an_unconformity_and_layers_keep_real_times_at_any_rate(tracers):
    machine, canyon = Machine(), Canyon(rate=600)
    machine.start(PLOTS[0], 0.01)
    canyon.record(machine.sample())
    seconds, walls = 1200 if tracers else 2, []
    for turn in range(12):
        machine.run(seconds, {PLOTS[0]: 0.6})
        machine.epoch += 8 * HOUR * (turn == 6)
        snapshot = machine.sample()
        walls.append(snapshot.wall)
        canyon.record(snapshot, tracers=tracers)
        for _ in range(0 if tracers else 20):
            canyon.step()
    loose = canyon.dump().arrays["loose"]
    y, x = np.unravel_index(np.argsort(-loose, axis=None)[:20], loose.shape)
    drilled = [core_at(canyon, *place) for place in zip(x.tolist(), y.tolist(), strict=True)]
    assert any("8 h" in layer.beneath for core in drilled for layer in core)
    for start, end in (layer.span for core in drilled for layer in core):
        assert walls[0] - seconds <= start <= end <= walls[-1]
        assert end - start <= 7 * seconds


def test_a_core_and_a_section_obey_labels_and_hiding(state, cores, place):
    canyon = loaded(state, naming=Naming([Rule("backup", HIDDEN), Rule("build", "work")]))
    told = {"backup": HIDDEN, "build": "work", "tests": "tests"}
    expected = [(told[name_of(layer)], layer.span) for layer in cores[place]]
    assert [(name_of(layer), layer.span) for layer in core_at(canyon, *place)] == expected
    canyon.cut_open((*place, 0.0), 0.0)
    (section,) = canyon.describe((*place, 70.0), False, False).charts
    assert {series.name for series in section.series} == set(told.values())


def test_layers_come_back_from_a_save_and_reading_them_changes_nothing(
    session, state, cores, place
):
    canyon = loaded(save_file.decode(io.BytesIO(save_file.encode(state))))
    assert core_at(canyon, *place) == core_at(session.view, *place) == cores[place]
    canyon.scene(1)
    assert save_file.encode(canyon.dump()) == save_file.encode(state)


@pytest.mark.parametrize("name", ["layer_count", "layer_owner", "layer_first", "layer_span"])
def test_layers_that_point_outside_their_tables_are_refused(state, name):
    spoiled = state.arrays[name].copy()
    spoiled[-1] = 250
    with pytest.raises(ValueError, match="out of range"):
        loaded(state._replace(arrays=state.arrays | {name: spoiled}))


@pytest.mark.parametrize(
    "folder", ["format-1", "format-1-lived-in", "format-2", "format-2-lived-in"]
)
def test_released_land_opens_with_its_sediment_as_one_undated_layer(folder):
    with (ROOT / "tests/fixtures" / folder / "canyon-test.bin").open("rb") as file:
        old = save_file.decode(file)
    canyon, loose = loaded(old), old.arrays["loose"]
    arrays = canyon.dump().arrays
    assert (arrays["layer_count"] == (loose > 0).ravel()).all()
    np.testing.assert_allclose(arrays["layer_thickness"], loose[loose > 0], 1e-6, 1e-30)
    y, x = np.unravel_index(loose.argmax(), loose.shape)
    assert [layer[:3] for layer in core_at(canyon, int(x), int(y))] == [("undated", "unknown", 1)]


@pytest.mark.slow
def test_a_cut_shows_the_cores_colours_in_the_cores_order(state, cores, place):
    canyon = loaded(state)
    whole = canyon.scene(2)
    canyon.cut_open((*place, 0.0), 0.0)
    scene, (x, y) = canyon.scene(2), place
    assert (scene.relief.heights[2 * y + 3 :] == np.float32(CUT_FLOOR)).all()
    assert (scene.relief.heights[: 2 * y] == whole.relief.heights[: 2 * y]).all()
    assert all(label.y <= y for label in scene.labels)
    bedding = scene.relief.bedding
    top = ground(scene.relief.heights, x, y) - bedding.drowned[y, x]
    camera = Camera(0.0, 20.0, 40.0, (x, y, top))
    pixels = photograph(scene.relief, camera, 400, 400).pixels
    palette = np.array(sorted({layer.colour for layer in cores[place]}))
    below = 0.0
    for layer in reversed(cores[place]):
        z, below = top - (below + layer.share / 2) * bedding.depth[y, x], below + layer.share
        column, row = projection(camera, 400, 400).to_screen(x, y, z)
        seen = pixels[int(row), int(column), :3]
        if layer.share > 0.12:
            assert tuple(palette[np.abs(palette - seen).sum(axis=1).argmin()]) == layer.colour
    assert canyon.cut_open(None, 0.0) is None
    assert (canyon.scene(2).relief.heights == whole.relief.heights).all()


@pytest.mark.slow
@pytest.mark.parametrize("metrics", [None, Metrics(80, 24, (160, 96))], ids=["window", "80 x 24"])
def test_a_key_cuts_and_drills_and_choosing_a_layer_goes_to_its_time(session, metrics):
    stage, canyon = Stage((1400, 700), session=session), session.view
    stage.viewer.resize(metrics or stage.metrics)
    with stage.viewer:
        stage.run(0.2, 0.1)
        stage.press("X", then=0.3)
        assert stage.says("Core") and stage.says("cut through")
        marks = [mark for block in stage.shots[-1].layout.blocks for mark in block.marks]
        assert any(isinstance(it, Graph) and it.chart.image is not None for it in marks)
        stage.press("X", "escape", then=0.3)
        assert not stage.says("Core") and not stage.says("cut through")

        stage.press("r", then=2)
        loose = canyon.dump().arrays["loose"]
        y, x = map(int, np.unravel_index(loose.argmax(), loose.shape))
        pixel = stage.pixel_of(x, y, ground(stage.viewer.rig.heights, x, y))
        stage.click(*(metrics or stage.metrics).from_picture(*pixel))
        layers = stage.viewer._explorer.overlay().menu.layers
        stage.press("up", "enter", then=0.3)
        assert layers[-1].span[0] < canyon.viewed_time <= layers[-1].span[1]
        assert stage.says(layers[-1].when) and canyon.history.past
        stage.press("end", then=0.2)

        stage.press("escape", "X", then=0.3)
        stage.press("down", "enter", then=0.3)
        assert canyon.history.past and not stage.says("to date them")
        stage.press("end", "escape", "V", then=0.3)
        assert stage.viewer.rig.goal.vista and not canyon.scene().relief.cut
        stage.press("X", then=0.3)
        assert canyon.scene().relief.cut and not stage.viewer.rig.goal.vista
        stage.press("X", then=0.3)


def test_fitted_land_has_layers_at_real_times_in_its_plots_own_colours(session):
    began = in_turn()[0].wall
    fitted = session.view.fitted(
        SpanHistory(session.history, Span(), Selection(), began + 21 * HOUR)
    )
    x, y = fitted._sediment().deepest()
    drilled = [core_at(fitted, x + east, y + south) for east in range(-4, 5) for south in (-3, 0)]
    turns = dict(zip((plot.name for plot in PLOTS), TURNS, strict=True))
    key, pure = (
        dict(fitted.scene(1).key),
        [it for core in drilled for it in core if it.whose in turns],
    )
    assert {layer.whose for layer in pure} == set(turns)
    for layer in pure:
        assert layer.colour == key[layer.whose]
        assert layer.span[0] < began + turns[layer.whose][1] * HOUR
        assert layer.span[1] > began + turns[layer.whose][0] * HOUR
    assert any(" h " in layer.beneath for core in drilled for layer in core)


def mesa_shares(hours, **options):
    """How much of its height each of two like mesas has after each hour. One goes at 12."""
    machine, canyon = Machine(), Canyon(**options)
    plots = plot_at(70, 70, "postgres"), plot_at(170, 70, "redis")
    for plot in plots:
        machine.start(plot, 2)
    canyon.record(machine.sample())
    lifts = []
    for hour in range(hours):
        if hour == 12:
            machine.stop(plots[0])
        machine.run(HOUR, {})
        canyon.record(machine.sample(), tracers=10)
        terrain = canyon._terrain
        lifts.append([(terrain.height - terrain.base)[y, x] for x, y in (p.cell for p in plots)])
        if not hour:
            full = [canyon._mesas.target()[y, x] for x, y in (plot.cell for plot in plots)]
    return np.array(lifts) / full, canyon


def test_a_plot_at_rate_4_is_63_percent_there_in_2_hours_and_sinks_as_fast():
    shares, canyon = mesa_shares(14, naming=Naming(rates=[Rate("post*", 4)]))
    assert shares[1] == pytest.approx([1 - math.exp(-1), 1 - math.exp(-0.25)], abs=0.005)
    assert shares[13, 0] == pytest.approx(math.exp(-1), abs=0.02)
    assert "own rate: postgres x4" in canyon.scene(1).legend


def test_a_rate_and_creep_change_the_land_and_the_legend_and_no_total():
    snapshots, canyons = in_turn()[:4], []
    hidden = Naming([Rule("backup", HIDDEN)], [Rate("backup", 4)])
    for options in ({}, {"naming": hidden}, {"relax": "creep"}):
        canyons.append(Canyon(**options))
        canyons[-1].replay(snapshots, 0)
    plain, rated, creeping = canyons
    assert plain.totals() == rated.totals() == creeping.totals()
    springs = [canyon.dump().arrays["springs"].sum() for canyon in canyons]
    assert springs[1] == pytest.approx(4 * springs[0], rel=1e-4)
    assert (plain.heightmap() != creeping.heightmap()).any()
    legends = [set(canyon.scene(1).legend) for canyon in canyons]
    assert legends[1] - legends[0] == {"own rate: (hidden) x4"}
    assert legends[2] - legends[0] == {"subsides by creep"}


def test_creep_is_stable_at_the_fastest_rate():
    machine, canyon = Machine(), Canyon(rate=10_000, relax="creep")
    machine.start(PLOTS[0], 8)
    canyon.record(machine.sample())
    for second in range(2):
        machine.run(1, {PLOTS[0]: 2.0} if not second else {})
        canyon.record(machine.sample())
        for _ in range(10):
            canyon.step()
        if not second:
            machine.stop(PLOTS[0])
    loaded(canyon.dump())  # which refuses heights that are not finite, or out of range


@pytest.mark.parametrize("value", ["0", '"4"', "true", "nan", "101"])
def test_the_settings_give_rates_and_refuse_bad_ones(tmp_path, value):
    file = tmp_path / "config.toml"
    file.write_text('[[plots]]\nmatch = "BUI*"\nrate = 4')
    naming = settings.load(file, str).naming
    assert [naming.rate(plot) for plot in PLOTS] == [1, 4, 1] and not naming.rules
    file.write_text(f'[[plots]]\nmatch = "build"\nrate = {value}')
    with pytest.raises(UsageError, match=r"number 1: rate cannot be .* from 0\.1 to 100"):
        settings.load(file, str)
