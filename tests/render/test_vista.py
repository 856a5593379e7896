"""The vista: its viewpoints, its country, its sky, and what it shares with the block."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import stage
from scipy import ndimage
from workloads import MACHINES

from isotop import pictures
from isotop._display.aim import Aim
from isotop._display.daytime import Daytime
from isotop._display.export.still import still
from isotop._record.estimate import usual_day
from isotop._scene import SPAN, Place, Scene, Spotlight, Storm
from isotop.render._camera import Camera, projection
from isotop.render._cpu import CpuRenderer
from isotop.render._frame import DEPTH_PIXELS
from isotop.render._photo.photograph import photograph
from isotop.render._picking import ground, pick, visible
from isotop.render._vista.country import country_of, nearest
from isotop.render._vista.rays import HORIZON
from isotop.render._vista.viewpoints import landmarks
from isotop.views import create
from isotop.views.canyon import Canyon

SIZE = 320, 180
SHAPES = (SIZE, (420, 180), (144, 312))
MESAS = Scene(stage.relief())
#: South of the mesa "alpine", looking north at it.
FACING_A_MESA = Camera(0, 4, 1, (120, 290, 30), vista=True)


@cache
def machine(seed):
    workload = list(MACHINES.values())[seed % len(MACHINES)]
    canyon, first = Canyon(seed=seed), workload.at(24 * 3600)
    canyon.begin(usual_day(first), first.memory_total, carve=True)
    canyon.replay(workload.hours(26, 1800, 24), 0)
    return canyon


def distances(photo):
    return -photo.depths


def check_first_viewpoint(seed):
    """Judged by the depths of the picture itself, which the choice of viewpoint never sees."""
    scene, (width, height) = machine(seed).scene(2), SHAPES[seed // len(MACHINES) % len(SHAPES)]
    camera = Aim(vista=1).camera(scene, width, height)
    photo = photograph(scene.relief, camera, width, height)
    far, seen, in_sight = distances(photo), photo.view, []
    subjects = landmarks(scene.relief, scene.labels)
    assert all(place in scene.labels for place in subjects), "it has no landmark"
    for place in subjects:
        z = ground(scene.relief.heights, place.x, place.y)
        column, row = seen.to_screen(place.x, place.y, z + (3 if place.sunken else -3))
        if 0.1 * width < column < 0.9 * width and 0.05 * height < row < 0.95 * height:
            met = far[int(row) // DEPTH_PIXELS, int(column) // DEPTH_PIXELS]
            # A mesa's own wall stands before its middle.
            in_sight.append(-12 < seen.ahead(place.x, place.y) - met < (12 if place.sunken else 36))
    assert any(in_sight)
    assert 0.15 < (far > HORIZON).mean() < 0.6, "sky"
    assert (far[len(far) * 2 // 3 :] < HORIZON).all(), "a hole in the land"
    assert (far < 20).mean() < 0.02 and (far[: len(far) * 2 // 3] < 40).mean() < 0.05, "a wall"
    check_no_seam(scene.relief)


def check_no_seam(relief):
    """Steps across the block's edge and the margin's are like those just inside the block."""
    country, along = country_of(relief).relief, np.linspace(0, SPAN, 400)

    def step(grid, out):
        near, far = np.full_like(along, out - 0.6), np.full_like(along, out + 0.6)
        pairs = [((along, -near), (along, -far)), ((along, SPAN + near), (along, SPAN + far))]
        pairs += [(a[::-1], b[::-1]) for a, b in pairs]
        return np.mean([abs(nearest(grid, *a) * 1.0 - nearest(grid, *b)) for a, b in pairs])

    for grid, slack in ((country.heights, 0.25), (country.ground[..., :3], 2.0)):
        assert max(step(grid, 0), step(grid, 12)) < 2 * step(grid, -2) + slack


@pytest.mark.parametrize("seed", [0, 15])
def test_the_first_viewpoint_shows_a_landmark_under_a_sky(seed):
    check_first_viewpoint(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_so_it_does_on_forty_machines(seed):
    check_first_viewpoint(seed)


def test_the_country_near_the_block_has_no_mesa_or_gorge_of_its_own():
    y, x = np.mgrid[-200:456:2, -200:456:2]
    heights = nearest(country_of(machine(0).scene(2).relief).relief.heights, x, y)
    outside = np.maximum(abs(x - SPAN / 2), abs(y - SPAN / 2)) > SPAN / 2 + 40
    cuts = ndimage.grey_closing(heights, 11) - heights
    plateau = np.percentile(heights[outside], 90)
    assert (cuts > 8)[outside].mean() < 0.1 * (cuts > 8)[~outside].mean()
    assert heights[outside].max() < plateau + 8 < heights[~outside].max()


def test_the_picture_picking_and_labels_agree_on_where_the_land_is():
    photo, heights = photograph(MESAS.relief, FACING_A_MESA, *SIZE), MESAS.relief.heights
    seen = projection(FACING_A_MESA, *SIZE)
    # The mesa's top is 24 high and 90 ahead: 6 below the eye, whose horizon is tilted up by 4.
    focal = 0.95 * math.sqrt(SIZE[0] * SIZE[1])
    column, row = 160, 90 + focal * (6 / 90 - math.tan(math.radians(4)))
    assert seen.to_screen(120, 200, 24) == pytest.approx((column, row))
    assert pick(heights, seen, column, row).point == pytest.approx((120, 200, 24), abs=0.5)
    wall = pick(heights, seen, 160.5, 120.5).point
    assert distances(photo)[60, 80] == pytest.approx(290 - wall[1], abs=1.5)
    assert visible(heights, seen, (120, 200, 24))
    assert not visible(heights, seen, (120, 175, 10)), "behind the mesa"
    assert not visible(heights, projection(replace(FACING_A_MESA, yaw=180), *SIZE), (120, 200, 24))
    assert (
        pick(heights, seen, 160, 5) is None and pick(heights, seen, 160, seen.origin_y - 9) is None
    )


def test_a_storm_stands_over_its_plot_and_a_spotlight_spares_only_its_own_land():
    camera = replace(FACING_A_MESA, pitch=-5)
    plain = photograph(MESAS.relief, camera, *SIZE)
    stormy = photograph(MESAS.relief, camera, *SIZE, storms=(Storm(60, 70, 0.5),))
    rows, columns = np.nonzero(abs(stormy.pixels * 1.0 - plain.pixels).max(2) > 20)
    column, row = plain.view.to_screen(60, 70, 40)
    assert len(rows) > 500 and abs(columns.mean() - column) < 15 and rows.mean() < row

    y, x = np.mgrid[:256, :256]
    area = (np.hypot(x - 120, y - 200) < 25).astype(np.float32)
    spotlit = photograph(MESAS.relief, camera, *SIZE, Spotlight(area, 0 * area, (9, 9, 9)))
    gain = spotlit.pixels[..., 0] / (plain.pixels[..., 0] + 0.1)
    for point, lit in (((120, 218, 17), True), ((190, 108, 20), False), ((80, 200, 10), False)):
        column, row = plain.view.to_screen(*point)
        assert (gain[int(row), int(column)] > 0.95) == lit


@pytest.mark.parametrize("camera", [FACING_A_MESA, Camera()], ids=["vista", "block"])
def test_noon_is_blue_dawn_is_red_and_night_is_dark_but_shows_the_land(camera):
    skies, lands = {}, {}
    for sky in ("noon", "dawn", "night"):
        photo = photograph(Daytime(sky).over(MESAS).relief, camera, *SIZE)
        pixels, land = photo.pixels[::2, ::2, :3], photo.depths > -HORIZON
        skies[sky], lands[sky] = pixels[~land].mean(0), pixels[land]
    assert skies["noon"][2] > 1.2 * skies["noon"][0] and skies["night"].max() < 100
    warmth = {sky: land[:, 0].mean() / land[:, 1].mean() for sky, land in lands.items()}
    assert warmth["dawn"] > warmth["noon"] > warmth["night"]
    assert 35 < lands["night"].mean() < 0.7 * lands["noon"].mean() and lands["night"].std() > 10


def test_a_vista_repeats_and_leaves_the_land_and_the_block_as_they_were():
    canyon = machine(0)
    heights, block = canyon.heightmap(), pictures.draw(canyon, 160, 90, renderer="cpu").tobytes()
    first, again, second = (
        pictures.draw(canyon, 160, 90, vista=number, sky="dawn", renderer="cpu").tobytes()
        for number in (True, 1, 2)
    )
    assert first == again != second
    assert (canyon.heightmap() == heights).all()
    assert pictures.draw(canyon, 160, 90, renderer="cpu").tobytes() == block


@pytest.mark.parametrize("size", [(16, 16), (17, 301), (333, 16)])
def test_the_river_and_bare_land_have_vistas_of_any_shape(size):
    for view in (create("river"), Canyon()):
        picture = pictures.draw(view, *size, vista=12, renderer="cpu")
        assert picture.size == size and picture.entropy() > 3


def test_a_gorge_that_a_mesa_hides_is_not_labelled_and_a_still_has_no_single_drops():
    def drawn(**parts):
        return still(replace(MESAS, **parts), CpuRenderer(), 640, 360, FACING_A_MESA).tobytes()

    bare = drawn()
    assert drawn(labels=(Place("seen gorge", 80, 200, sunken=True),)) != bare
    assert drawn(labels=(Place("hidden gorge", 120, 140, sunken=True),)) == bare
    assert drawn(trails=stage.steady_rain(), clock=9.0) == bare


@pytest.mark.parametrize("vista", [None, 1])
def test_a_place_that_is_looked_at_is_in_the_middle(vista):
    camera = Aim((), vista, Place("beta", 190, 90)).camera(MESAS, *SIZE)
    column, row = projection(camera, *SIZE).to_screen(190, 90, 30)
    assert column == pytest.approx(160, abs=1) and 30 < row < 130


@pytest.mark.parametrize(
    "bad", [{"vista": 13}, {"vista": 1.5}, {"sky": "teatime"}, {"vista": 1, "pitch": 60}]
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(ValueError, match=list(bad)[-1]):
        pictures.draw(Canyon(), 16, 16, **bad)
