"""Labels, legend, panels and lettering."""

import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stage import KEY, LEGEND, MESAS, PLAIN, relief, words

from isotop._base.errors import Failure
from isotop._display.export.still import save_picture, still
from isotop._scene import Band, Card, Chart, Place, Scene, Series, Timeline
from isotop.render._camera import Camera, projection
from isotop.render._cpu import CpuRenderer
from isotop.render._hud import fonts
from isotop.render._hud.fonts import Lettering, lettering_for
from isotop.render._hud.graphs import draw_graph, graph
from isotop.render._hud.layout import Hud, Overlay
from isotop.render._hud.lists import Menu
from isotop.render._hud.marks import Metrics, Text
from isotop.render._hud.sprites import sprites

LAND = relief()
LONG_LEGEND = (
    *LEGEND,
    "uplift = memory at plot",
    "sediment = kind of rain",
    "lakes = pits",
    "strata decorative",
)
LABELS = tuple(Place(f"{name} mesa 3.1 GiB", x, y) for name, x, y, _ in MESAS)
SCENE = Scene(LAND, labels=LABELS, legend=LONG_LEGEND, key=KEY)
RED = (255, 0, 0)
CHART = Chart(
    "CPU",
    (Series("a", np.arange(9.0), np.arange(9.0) ** 2, RED, "area"),) * 2,
    ("Mon 10:00", "Tue 10:00"),
    ("0", "1.5 cores"),
)

pictures = st.tuples(st.integers(160, 4000), st.integers(90, 2400)).map(
    lambda size: lettering_for(*size).metrics(*size)
)
terminals = st.tuples(st.integers(1, 260), st.integers(1, 80)).map(
    lambda size: Metrics(*size, (size[0] * 8, size[1] * 16))
)
cameras = st.builds(Camera, st.floats(0, 360), st.floats(10, 90), st.floats(0.5, 4))
names = st.text(st.characters(max_codepoint=0xFFFF, exclude_categories=()), min_size=1, max_size=90)


def lay_out(scene, metrics, camera=None, **overlay):
    return Hud().layout(scene, LAND.heights, camera or Camera(), metrics, Overlay(**overlay))


def cells(block):
    return range(block.x, block.x + block.width), range(block.y, block.y + block.height)


def share(one, other):
    return all(max(a.start, b.start) < min(a.stop, b.stop) for a, b in zip(one, other, strict=True))


@given(
    pictures | terminals,
    cameras,
    st.lists(
        st.builds(Place, names, st.floats(100, 150), st.floats(100, 150), st.just(RED)), max_size=12
    ),
    names,
    st.booleans(),
)
def test_nothing_overlaps_leaves_the_frame_or_holds_a_control_character(
    metrics, camera, labels, name, with_menu
):
    card = Card(name, ((name, name), ("", "a/b/" * 30)), RED, (CHART, CHART))
    scene = dataclasses.replace(
        SCENE,
        labels=(*labels, *LABELS),
        insets=(card, card),
        scale=((0, "Monday"), (30, name), (60, "now")),
        timeline=Timeline("start", "end", name, 0.4, (0.0, 1.0, 0.5), (0.2,)),
    )
    menu = Menu(name, ((name, ""),) * 9, 8, name, central=False) if with_menu else None
    layout = lay_out(scene, metrics, camera, card=card, notice=name, menu=menu, hint="? help")
    for block in layout.blocks:
        assert 0 <= block.x <= metrics.width - block.width
        assert 0 <= block.y <= metrics.height - block.height
        for text in (mark for mark in block.marks if isinstance(mark, Text)):
            assert text.text.isprintable()
            assert 0 <= text.x <= block.width - metrics.measure(text.text, text.style)
            assert 0 <= text.y <= block.height - metrics.line
    for one, other in itertools.combinations(layout.blocks, 2):
        assert not share(cells(one), cells(other))
    for x, y, end, _ in layout.leaders:
        line = range(x, x + 1), range(min(y, end), max(y, end) + 1)
        assert not any(share(line, cells(block)) for block in layout.blocks)
        assert any(x in cells(b)[0] and end in (b.y - 1, b.y + b.height) for b in layout.blocks)
    if metrics.line > 1:
        sprites(layout, lettering_for(*metrics.picture))


@given(pictures | terminals.filter(lambda metrics: metrics.width >= 40 and metrics.height >= 12))
def test_the_legend_is_wrapped_and_never_cut(metrics):
    written = "".join(words(lay_out(SCENE, metrics, labels=False)))
    assert "".join(LONG_LEGEND).replace(" ", "") in written.replace(" ", "").replace("|", "")


@given(
    pictures | terminals.filter(lambda metrics: metrics.width >= 30 and metrics.height >= 12),
    cameras,
    st.tuples(st.floats(0, 255), st.floats(0, 255), st.floats(0, 60)),
)
def test_the_inspector_never_covers_what_it_is_about(metrics, camera, point):
    card = Card("it", (("cgroup", "a/b/" * 30),) * 4, RED, (CHART, CHART))
    [block] = lay_out(Scene(LAND), metrics, camera, card=card, inspected=point).blocks
    x, y = metrics.from_picture(*projection(camera, *metrics.picture).to_screen(*point))
    assert int(x) not in cells(block)[0] or int(y) not in cells(block)[1]


@pytest.mark.parametrize(
    ("end", "written"),
    [
        ("Fri 25 Dec 09:30", ["Fri 25 Dec 07:51", "09:30"]),
        ("Sat 26 Dec 09:30", ["Fri 25 Dec", "Sat 26 Dec"]),
    ],
)
def test_crowded_dates_under_a_chart_keep_what_tells_them_apart(end, written):
    card = Card("it", charts=(CHART._replace(x_ends=("Fri 25 Dec 07:51", end)),))
    assert words(lay_out(Scene(LAND), Metrics(80, 24, (320, 192)), card=card))[-2:] == written


def test_each_leader_starts_on_its_place_and_hidden_land_gets_none():
    metrics = lettering_for(1600, 900).metrics(1600, 900)
    _, x, y, _ = MESAS[0]
    scene = dataclasses.replace(SCENE, labels=(*LABELS, Place("hollow", x - 18, y - 18)))
    assert "hollow" not in words(lay_out(scene, metrics))
    behind = Camera(yaw=225)
    layout = lay_out(scene, metrics, behind)
    assert "hollow" in words(layout)
    points = [*(mesa[1:] for mesa in MESAS), (x - 18, y - 18, PLAIN)]
    expected = [projection(behind, 1600, 900).to_screen(*point) for point in points]
    assert np.abs(np.array([leader[:2] for leader in layout.leaders]) - expected).max() <= 1


def test_a_sunken_place_is_marked_straight_above_itself_on_the_rim_that_hides_it():
    _, x, y, _ = MESAS[0]
    scene = Scene(LAND, labels=(Place("gorge", x - 18, y - 18, sunken=True),))
    [leader] = lay_out(scene, lettering_for(1600, 900).metrics(1600, 900)).leaders
    floor_x, floor_y = projection(Camera(), 1600, 900).to_screen(x - 18, y - 18, PLAIN)
    assert leader.x == pytest.approx(floor_x, abs=1)
    assert leader.y < floor_y - 10


def test_a_long_name_is_cut_and_its_amount_is_not():
    scene = Scene(LAND, labels=(Place("very.long.module" * 5 + " gorge 0.25 cores", 170, 170),))
    [text] = words(lay_out(scene, lettering_for(1600, 900).metrics(1600, 900)))
    assert text.startswith("very.long.module")
    assert text.endswith("... gorge 0.25 cores")


def test_the_leaders_of_two_places_in_line_point_away_from_each_other():
    scene = Scene(LAND, labels=(Place("far", 170, 170), Place("near", 176, 176)))
    far, near = lay_out(scene, lettering_for(1600, 900).metrics(1600, 900)).leaders
    assert far.end < far.y < near.y < near.end


@pytest.mark.parametrize("yaw", [30, 120, 210, 300])
def test_the_scale_stands_by_the_rightmost_corner_at_its_heights(yaw):
    metrics, camera = lettering_for(1600, 900).metrics(1600, 900), Camera(yaw)
    [ruler] = lay_out(Scene(LAND, scale=((0, "old"), (40, "new"))), metrics, camera).blocks
    seen = projection(camera, 1600, 900)
    x, y = max(seen.to_screen(x, y, 40) for x in (0, 255) for y in (0, 255))
    assert (ruler.x, ruler.y) == pytest.approx((x + metrics.em, y - metrics.line / 2), abs=1.5)
    assert ruler.backing > 0.7  # or it could not be read against the sunset


def test_a_moving_camera_reuses_every_sprite():
    lettering = lettering_for(1600, 900)
    metrics = lettering.metrics(1600, 900)
    first, second = (sprites(lay_out(SCENE, metrics, Camera(yaw)), lettering) for yaw in (45, 47))
    assert [sprite[1:] for sprite in first] != [sprite[1:] for sprite in second]
    assert all(one.pixels is other.pixels for one, other in zip(first, second, strict=True))


def test_the_legend_has_a_backing_only_over_land():
    metrics = lettering_for(1600, 900).metrics(1600, 900)
    far, near = (lay_out(SCENE, metrics, Camera(zoom=zoom), labels=False) for zoom in (1, 4))
    assert not any(block.backing for block in far.blocks)
    assert all(block.backing for block in near.blocks)


def test_the_legend_has_a_backing_in_dust():
    dusty = dataclasses.replace(SCENE, dust=0.5)
    layout = lay_out(dusty, Metrics(80, 24, (160, 96)), Camera(zoom=0.5), labels=False)
    assert layout.blocks and all(block.backing for block in layout.blocks)


def test_text_grows_with_the_picture_and_with_the_screens_density():
    assert lettering_for(3200, 1800).size == 2 * lettering_for(1600, 900).size
    assert lettering_for(1500, 850, pixel_ratio=2).size == 2 * lettering_for(1500, 850).size


def test_a_character_that_no_font_has_is_spelt_out_and_not_drawn_as_a_box():
    lettering = Lettering(14)
    assert lettering.mask("a\U000f1234", "body") == lettering.mask("a\\uf1234", "body")
    assert lettering.mask("é", "body") != lettering.mask("\\xe9", "body")


def test_text_is_drawn_on_a_machine_with_no_fonts(monkeypatch):
    monkeypatch.setattr(fonts, "_locate", lambda name: None)
    fonts._spelling.cache_clear()
    try:
        mask = Lettering(15).mask("no fonts Ж", "title")
        assert mask.getbbox()
        assert mask == Lettering(15).mask("no fonts \\u0416", "title")
    finally:
        fonts._spelling.cache_clear()


def test_a_graph_puts_its_points_and_bands_where_the_values_say():
    rising = Series("", np.array([0, 5, np.nan, 10]), np.array([2, 4, 3, 6]), RED)
    chart = Chart("", (rising,), bands=(Band(5, 99, (0, 0, 255)),))
    pixels = np.array(draw_graph(graph(chart, 0, 0, 101, 41), 1)).astype(int)
    redness = (pixels[..., 0] - pixels[..., 2]) * pixels[..., 3]
    assert [redness[:, x].argmax() for x in (25, 50)] == pytest.approx([30, 20], abs=1)
    assert np.flatnonzero(pixels[:, 10, 2] > 200).max() == pytest.approx(10, abs=1)


@pytest.mark.parametrize("values", [[], [3.0], [3.0, 3.0], [np.inf, np.nan]])
def test_a_graph_of_empty_or_level_data_is_still_drawn(values):
    series = Series("", np.arange(len(values)), np.array(values), RED, "area")
    assert draw_graph(graph(Chart("", (series,)), 0, 0, 40, 20), 1).getbbox()


def test_a_still_differs_from_a_wallpaper_only_where_the_words_are():
    renderer, size = CpuRenderer(), (800, 450)
    worded, bare = (np.array(still(SCENE, renderer, *size, legend=on)) for on in (True, False))
    changed = (worded != bare).any(axis=2)
    lettering = lettering_for(*size)
    for pixels, x, y in sprites(lay_out(SCENE, lettering.metrics(*size)), lettering):
        assert (worded != bare)[y : y + len(pixels), x : x + pixels.shape[1]].any()
        changed[y : y + len(pixels), x : x + pixels.shape[1]] = False
    assert not changed.any()


def test_a_picture_that_cannot_be_written_says_why(tmp_path):
    with pytest.raises(Failure, match="no such file"):
        save_picture(lambda _: SCENE, CpuRenderer(), tmp_path / "a" / "b.png", 160, 90)
