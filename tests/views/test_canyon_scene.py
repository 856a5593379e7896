"""What the canyon shows and says: labels, legend, trails, the inspector and search."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from chronicles import level_land
from machines import EPOCH, GIB, Machine, plot_at, watch
from scripted import caught_up, record
from skimage import measure

from isotop._record.usage import Gap, Usage
from isotop._scene import KIND_COLOURS
from isotop.model import Kind, Plot
from isotop.views._canyon.look.paint import FAN_DEPTH
from isotop.views._canyon.look.water import RIVER_CORES, lake_levels
from isotop.views.canyon import Canyon

DATABASE, BROWSER = plot_at(60, 60, "postgres"), plot_at(120, 40, "firefox")
BUILD, WORKER = plot_at(70, 165, "cc1"), plot_at(175, 85, "worker")
TINY = plot_at(66, 58, "cron\x1b[2J")
LOAD = {BUILD: 0.3, WORKER: 0.15}


def office():
    machine = Machine()
    machine.start(DATABASE, 3.1, Kind.SYSTEM)
    machine.start(BROWSER, 1.6)
    machine.start(BUILD, 0.02)
    machine.start(WORKER, 0.01, Kind.CONTAINER)
    machine.start(TINY, 0.001, Kind.SYSTEM)
    return machine


def new_canyon(**options):
    machine, canyon = office(), Canyon(**options)
    canyon.record(machine.sample())
    return machine, canyon


@pytest.fixture(scope="module")
def carved():
    canyon = Canyon()
    canyon.replay(office().hours(8, LOAD), 0)
    return canyon


def inspect(canyon, x, y, brief=False):
    return canyon.describe((float(x), float(y), 30.0), False, brief)


def raindrops(scene):
    return np.flatnonzero(scene.trails.falls)


def test_the_labels_name_the_largest_and_the_rainiest_where_their_landforms_are(carved):
    labels = {label.text: (int(label.x), int(label.y)) for label in carved.scene(1).labels}
    gorges = {BUILD: "cc1 gorge 0.30 cores", WORKER: "worker gorge 0.15 cores"}
    assert list(labels)[:2] == ["postgres mesa 3.1 GiB", "firefox butte 1.6 GiB"]
    assert set(list(labels)[2:]) == {*gorges.values(), "cc1 fan", "worker fan"}
    assert labels["postgres mesa 3.1 GiB"] == DATABASE.cell
    land = carved.dump().arrays
    for plot, kind in ((BUILD, Kind.SESSION), (WORKER, Kind.CONTAINER)):
        x, y = labels[gorges[plot]]
        assert math.dist((x, y), plot.cell) <= 60
        assert land["height"][y, x] < land["base"][y, x] - 0.08
        x, y = labels[f"{plot.name} fan"]
        assert land["loose"][y, x] >= FAN_DEPTH
        assert land["mix"][y, x].argmax() == kind


def test_labels_name_the_mesas_that_stand_and_not_those_that_are_yet_to():
    machine, canyon = Machine(), Canyon()
    ended, lasting, slight = (
        machine.start(plot_at(x, y, name), gib)
        for x, y, name, gib in (
            (60, 60, "ended", 1.5),
            (140, 40, "old", 1),
            (40, 140, "slight", 0.15),
        )
    )
    machine.start(DATABASE._replace(name="big"), 3)
    canyon.replay(machine.hours(12), 0)
    machine.stop(ended)
    for number in range(8):
        machine.start(plot_at(30 + 25 * number, 225, f"new{number}"), 1.2)
    watch([canyon], machine, 1)
    labels = canyon.scene(1).labels
    assert [label.text for label in labels] == [
        "big mesa 3.0 GiB",
        "ended butte was 1.5 GiB",
        "old butte 1.0 GiB",
    ]
    assert [label[1:3] for label in labels[1:]] == [ended.cell, lasting.cell]
    assert canyon.dump().arrays["lift"][slight.cell[::-1]] > 0
    assert inspect(canyon, *slight.cell).title == "slight"


def test_there_are_at_most_six_labels_two_of_a_plot_and_one_on_a_spot():
    machine, canyon = office(), Canyon()
    load = {DATABASE: 1.0, **LOAD}
    canyon.replay(machine.hours(8, load), 0)
    watch([canyon], machine, 4, {DATABASE: 1.0, BUILD: 0.6, WORKER: 0.5})
    labels = canyon.scene(1).labels
    assert labels[0].text == "postgres mesa 3.1 GiB, storm 1.0 cores"
    assert len({label[1:3] for label in labels}) == len(labels) == 6
    assert max(Counter(label.text.split()[0] for label in labels).values()) == 2
    assert any(label.sunken for label in labels)


def test_a_lake_is_drawn_level_while_silt_settles_in_it():
    land = level_land(0.1)
    land = land._replace(water=np.zeros_like(land.water))
    for place, depth in ((np.s_[40:60, 40:90], 0.03), (np.s_[62:90, 255:], 0.01)):
        land.water[place] = depth
    land.water[60, 90] = 0.03  # it joins the first lake at a corner
    calm = lake_levels(land)
    land.height[44:56:3, 44:80:3] += 0.004
    land.height[60, 90] += 0.004
    silted = lake_levels(land)
    assert (silted == calm).all()
    assert silted[60, 90] == silted[50, 50] > silted[70, 255] > 0


def test_a_label_and_the_inspector_agree(carved):
    for label in carved.scene(1).labels:
        assert inspect(carved, label.x, label.y).title.split()[0] == label.text.split()[0]


def test_a_new_canyon_shows_rain_at_once_and_names_no_landform():
    machine, canyon = new_canyon()
    assert canyon.scene(1).labels == ()
    watch([canyon], machine, 4, {BUILD: 0.5})
    scene = canyon.scene(1)
    assert [label.text for label in scene.labels] == ["cc1 storm 0.50 cores"]
    assert any(phrase.startswith("land takes hours") for phrase in scene.legend)
    assert not scene.lively
    drops = raindrops(scene)
    assert len(drops) == 200
    assert math.dist(scene.trails.paths[drops, 0].mean(axis=0), BUILD.cell) < 5
    red, _, blue, _ = scene.trails.colours[drops[0]]
    assert red > blue
    tenths = np.histogram(scene.trails.births[drops], 10)[0]
    assert tenths.min() > 10


def test_the_first_specks_of_sediment_under_the_scarp_are_not_called_a_fan():
    machine, canyon = new_canyon()
    watch([canyon], machine, 1, {BUILD: 0.1})
    wall = np.abs(canyon.dump().arrays["base"][30:-30, 30:-30] - 0.3) < 0.01
    y, x = np.argwhere(wall)[wall.sum() // 2] + 30
    scarp = machine.start(plot_at(x, y, "hash"), 0.01)
    watch([canyon], machine, 30, {scarp: 1})
    assert canyon.dump().arrays["loose"].max() > FAN_DEPTH
    labels = [label.text for label in canyon.scene(1).labels]
    assert labels == ["hash storm 1.0 cores", "cc1 rain"]


def test_trails_are_bounded_under_any_load_and_dry_up_without_it():
    machine, canyon = new_canyon()
    canyon.scene(1)
    watch([canyon], machine, 9, {BUILD: 40})
    scene = canyon.scene(1)
    assert 4 * 200 < len(raindrops(scene)) < 7 * 200  # 200 a second, each kept for 5 or 6
    assert 0 <= scene.trails.paths.min() < scene.trails.paths.max() <= 255
    watch([canyon], machine, 8)
    assert canyon.scene(1).trails is None


def test_rain_is_drawn_no_further_than_the_bank_of_a_river(carved):
    trails, rivers = carved.scene(1).trails, carved.dump().arrays["discharge"] >= RIVER_CORES
    drops = np.flatnonzero(trails.falls)
    x, y = np.moveaxis(trails.paths[drops].round().astype(int), 2, 0)
    drawn = np.arange(x.shape[1]) < trails.lengths[drops, None] - 1
    assert rivers[y, x].any(axis=1).mean() > 0.25
    assert not rivers[y, x][drawn].any()


def test_a_still_after_a_replay_has_rain_in_mid_flow(carved):
    scene = carved.scene(1)
    assert (scene.trails.births[raindrops(scene)] < scene.clock).sum() > 100


@pytest.mark.parametrize(("rate", "seconds", "pictures"), [(1, 70, 2), (600, 3, 4)])
def test_the_relief_is_kept_until_the_land_has_changed_enough(rate, seconds, pictures):
    _, canyon = new_canyon(rate=rate)
    reliefs = {canyon.scene(1).relief}
    for _ in range(seconds * 10):
        canyon.step()
        reliefs.add(canyon.scene(1).relief)
    assert len(reliefs) == pictures
    assert canyon.scene(2).relief.heights.shape == (511, 511)
    assert canyon.scene(2).lively == (rate == 600)


def test_the_legend_gives_the_totals_and_the_mapping(carved):
    scene = carved.scene(1)
    assert " | ".join(scene.legend).startswith(
        "age 8 h 00 m | 1,296,000 droplets = 12,960 CPU-s | uplift = memory at plot"
        " | rain = CPU, 1 droplet / 10 ms | sediment = kind of rain | lakes = pits"
        " | strata decorative"
    )
    assert len(scene.legend) == 7  # a climate of x1 is not worth a word
    assert dict(scene.key)["container"] == KIND_COLOURS[Kind.CONTAINER]


def test_the_legend_says_what_could_not_be_measured():
    machine, canyon = new_canyon()
    now = canyon.cursor
    canyon.record(Usage(now, now, 0.0, {}, {}, gaps=(Gap(EPOCH, EPOCH, "reset"),)))
    assert "last gap: reset" in canyon.scene(1).legend
    canyon.record(replace(machine.run(10, {BUILD: 1}), estimated=True))
    machine.slept += 7320
    machine.run(7320)
    machine.run(10, {BUILD: 3})
    canyon.record(machine.sample(unreadable=7, hidden=True, memory_total=4 * GIB))
    assert {
        "25% of rain estimated",
        "7 unreadable processes do not rain",
        "other users' processes are hidden",
        "last gap 2 h 02 m (sleep)",
        "memory x2",
        "backlog 4,000",
    } <= set(canyon.scene(1).legend)


def test_clicking_a_mesa_gives_its_plot(carved):
    x, y = DATABASE.cell
    card = inspect(carved, x - 9.3, y + 7.6)
    assert card.title == "postgres mesa 3.1 GiB" == inspect(carved, x, y, brief=True).title
    rows = dict(card.rows)
    assert (rows["cgroup"], rows["kind"], rows["processes"]) == (DATABASE.cgroup, "system", "1")
    assert inspect(carved, TINY.cell[0] + 0.2, TINY.cell[1]).title == card.title
    assert "decorative" in carved.describe((255.0, 40.0, 5.0), True, True).title


def test_rivers_and_fans_say_whose_rain_they_are(carved):
    land = carved.dump().arrays
    y, x = np.mgrid[:256, :256]
    dry = land["water"] == 0

    def card_at(scores):
        row, column = divmod(scores.argmax(), 256)
        return inspect(carved, column + 0.1, row)

    river = card_at(land["discharge"] * dry * (y > x + 60))
    assert (river.title, dict(river.rows)["rain from"]) == ("cc1 river", "100% cc1")
    streams = np.lib.stride_tricks.sliding_window_view(np.pad(land["discharge"], 1), (3, 3))
    banks = dry & (streams.max(axis=(2, 3)) < RIVER_CORES) & (land["height"] > land["base"])
    fan = card_at(land["loose"] * land["mix"][..., Kind.CONTAINER] * banks)
    assert fan.title == "worker fan"
    assert "% container" in dict(fan.rows)["sediment"]


def test_a_lakes_shares_are_those_of_drops_followed_downhill(carved):
    land = carved.dump().arrays
    lakes = measure.label(land["water"] > 0, connectivity=1)
    lake = lakes == np.bincount(lakes[lakes > 0]).argmax()
    rng, arrived = np.random.default_rng(1), {}
    for plot, cores in LOAD.items():
        x, y = np.rint(rng.normal(plot.cell, 17, (4000, 2))).astype(int).clip(0, 255).T
        at = y * 256 + x
        for _ in range(1000):
            at = np.where(lake.ravel()[at], at, land["receivers"].ravel()[at])
        arrived[plot.name] = cores * lake.ravel()[at].mean()
    main = max(arrived, key=arrived.get)
    y, x = divmod((land["water"] * lake).argmax(), 256)
    card = inspect(carved, x + 0.1, y)
    assert card.title == f"{main} lake"
    percent = float(dict(card.rows)["rain from"].split("%")[0])
    assert percent == pytest.approx(100 * arrived[main] / sum(arrived.values()), abs=3)


def test_a_card_lights_its_plots_mesa_rain_river_and_fan_and_nobody_elses(carved):
    land, labels = carved.dump().arrays, carved.scene(1).labels
    for plot, other in ((BUILD, WORKER), (WORKER, BUILD)):
        lit = inspect(carved, *plot.cell, brief=True).spotlight
        for label in labels:
            mine = label.text.startswith(plot.name)
            assert (lit.area[int(label.y), int(label.x)] > 0.5) == mine, label.text
        assert lit.area[plot.cell[1], plot.cell[0] - 22] > 0.9
        assert lit.area[other.cell[::-1]] < 0.01
        # A drop followed downhill from the plot meets the traced river, and keeps to it.
        at, path = plot.cell[1] * 256 + plot.cell[0], []
        while land["base"].ravel()[at] > 0.15:
            path.append(lit.line.ravel()[at] > 0)
            at = land["receivers"].ravel()[at]
        assert path[-1]
        assert path == sorted(path)
    dry = inspect(carved, *DATABASE.cell).spotlight
    assert not dry.line.any()
    assert dry.area[land["lift"] > 0.95 * land["lift"].max()].min() > 0.9


def test_a_mesa_keeps_its_name_while_it_sinks():
    machine, canyon = office(), Canyon()
    canyon.replay(machine.hours(6), 0)
    machine.stop(DATABASE)
    canyon.replay(machine.hours(1), 0)
    card = inspect(canyon, DATABASE.cell[0] - 5.5, DATABASE.cell[1])
    assert card.title == "postgres mesa, sinking (was 3.1 GiB)"
    named = [label.text for label in canyon.scene(1).labels if "postgres" in label.text]
    assert named == ["postgres mesa was 3.1 GiB"]


def test_rain_this_run_starts_again_while_rain_in_all_goes_on(carved):
    machine, canyon = office(), Canyon()
    canyon.load(carved.dump())
    canyon.record(machine.sample())
    watch([canyon], machine, 2, {BUILD: 1})
    rows = dict(inspect(canyon, *BUILD.cell).rows)
    assert (rows["rain this run"], rows["rain in all"]) == ("2.00 CPU-s", "8,642 CPU-s")


def test_search_finds_any_plot_even_under_anothers_mesa_and_names_stay_text(carved):
    (place,) = carved.find("CRON")
    card = inspect(carved, place.x, place.y)
    assert card.title == "cron\\x1b[2J"
    assert (place.text + "".join(value for _, value in card.rows)).isprintable()
    assert carved.find("system")[0].text == "postgres 3.1 GiB"
    assert [place.text for place in carved.find("cc1 gorge")] == ["cc1 gorge 0.30 cores"]
    assert carved.find("nothing like it") == carved.find("  ") == []


def test_search_puts_an_exact_name_before_a_bigger_plot():
    machine, canyon = new_canyon()
    machine.start(Plot("/", "fox"), 0.001)
    canyon.record(machine.run(1))
    assert [place.text.split()[0] for place in canyon.find("fox")] == ["fox", "firefox"]


def test_the_heightmap_spans_the_models_range(carved):
    grey = carved.heightmap()
    assert grey.dtype == np.uint16
    np.testing.assert_allclose(grey / 65535 * 1.1 - 0.1, carved.dump().arrays["height"], atol=1e-5)


def test_the_past_is_shown_while_recording_goes_on(tmp_path):
    machine = office()
    record(tmp_path / "canyon-test.bin", machine.hours(4, LOAD))
    canyon, _ = caught_up(tmp_path / "canyon-test.bin")
    canyon.record(machine.sample())
    today = canyon.heightmap()
    x, y = DATABASE.cell
    canyon.travel(EPOCH + 2 * 3600)
    watch([canyon], machine, 1, LOAD)
    assert canyon.scene(1).timeline
    assert canyon.heightmap()[y, x] < today[y, x]
    assert inspect(canyon, x, y).title == "postgres mesa 3.1 GiB"
    canyon.act("now")
    assert canyon.scene(1).timeline is None
    assert canyon.totals().model_seconds == 4 * 3600 + 1
