"""The renderers against geometry that can be worked out by hand, and against each other."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
import stage
from scipy import ndimage

from isotop import pictures
from isotop._numeric.grids import blur, upsample
from isotop._scene import BOTTOM, STRATA_ROWS, TOP, Aspect, Relief, Spotlight, Storm, Trails
from isotop.render._camera import Camera, home_camera, projection
from isotop.render._choice import open_renderer
from isotop.render._clouds import clouds
from isotop.render._frame import Drape, Frame, Sprite
from isotop.render._photo.photograph import photograph
from isotop.render._picking import pick, visible
from isotop.render._shading import blend, shade, unlit
from isotop.render._sky import sky
from isotop.render._spotlight import spotlit
from isotop.sources import DemoSource
from isotop.views.canyon import Canyon

SIZE = (640, 360)
CAMERAS = [
    *(Camera(yaw) for yaw in (45, 135, 225, 315)),
    Camera(0, 90),
    Camera(90, 10),
    Camera(20, 50, 4, (120, 140, 20)),
]


def tower(height=40.0):
    return shade(unlit_tower(height))


def unlit_tower(height=40.0):
    """Grey level ground at z = 0 with a square tower: red rock below z = 20, green above."""
    heights = np.zeros((511, 511), np.float32)
    heights[200:300, 200:300] = height
    low = np.linspace(BOTTOM, TOP, STRATA_ROWS)[:, None] < 20
    strata = np.where(low, (200, 0, 0), (0, 200, 0)).astype(np.uint8)
    ground = np.tile(np.array([128, 128, 128, 0], np.uint8), (511, 511, 1))
    return Relief(heights, ground, strata, np.zeros_like(heights))


@pytest.fixture(scope="module")
def cpu():
    renderer = open_renderer("cpu")
    yield renderer
    renderer.close()


@pytest.fixture(scope="module")
def demo():
    canyon = Canyon(demo=True)
    canyon.replay(DemoSource().history(), 12)
    return canyon


def colour_at(picture, camera, point):
    column, row = projection(camera, *SIZE).to_screen(*point)
    return picture[int(row), int(column), :3].astype(int)


@pytest.mark.parametrize("yaw", [10, 100, 190, 280])
def test_a_cliff_shows_the_bed_of_each_height_and_picking_finds_it(cpu, yaw):
    surface, camera = tower(), Camera(yaw)
    picture = cpu.pixels(Frame(surface, camera, *SIZE))
    outwards = np.rint([math.sin(math.radians(yaw)), math.cos(math.radians(yaw))])
    x, y = 124.75 + 25 * outwards
    view = projection(camera, *SIZE)
    for z, channel in ((10, 0), (30, 1)):
        assert colour_at(picture, camera, (x, y, z)).argmax() == channel
        hit = pick(surface.heights, view, *view.to_screen(x, y, z))
        assert hit.point == pytest.approx((x, y, z), abs=0.5)
        assert not hit.on_side
    assert not visible(surface.heights, view, (*(124.75 - 30 * outwards), 0))
    assert pick(surface.heights, view, *view.to_screen(*(127.5 + 127.5 * outwards), -8)).on_side
    assert pick(surface.heights, view, 1, 1) is None


def test_a_tower_casts_a_shadow_as_long_as_a_low_sun_makes_it(cpu):
    camera = Camera(0, 90)
    picture = cpu.pixels(Frame(tower(20), camera, *SIZE))
    away = np.array([0.62, -1]) / math.hypot(0.62, 1)
    length = 20 / math.tan(math.radians(17))
    shaded, lit = (
        colour_at(picture, camera, (*((125, 100) + away * length * share), 0))
        for share in (0.7, 1.4)
    )
    assert shaded.sum() < 0.7 * lit.sum()
    assert 1.4 * shaded[0] > shaded[2] > shaded[0]  # cool, but not the blue of the sky alone
    assert lit[0] > lit[2]


@pytest.mark.parametrize("size", [(1, 1), (17, 400), (333, 7)])
def test_any_picture_size_is_filled_and_opaque(cpu, size):
    picture = cpu.pixels(Frame(tower(), Camera(zoom=3), *size))
    assert picture.shape == (size[1], size[0], 4)
    assert (picture[..., 3] == 255).all()
    assert (picture != sky(*size)).any()


def test_a_wide_moving_picture_keeps_two_columns_in_three_and_gets_all_when_it_stops(cpu):
    frame = Frame(tower(), Camera(30, zoom=12), 4321, 90)
    moving, stopped = (cpu.pixels(frame).astype(int) for _ in range(2))
    land = (stopped != sky(4321, 90)).any(2)[:, :4300]
    error = np.abs(moving - stopped).max(2)[:, :4300] * ndimage.binary_erosion(land, iterations=2)
    assert error[:, 0::3].max() <= 1 and error[:, 2::3].max() <= 1 < error[:, 1::3].max()
    unevenness = np.abs(2 * moving[:, 1:4300:3] - moving[:, :4299:3] - moving[:, 2:4301:3])
    assert unevenness[land[:, 1::3]].max() <= 1


def test_rain_is_hidden_behind_a_tower_and_gone_once_it_has_run(cpu):
    surface, camera = tower(), Camera(0)
    dry = cpu.pixels(Frame(surface, camera, *SIZE)).copy()

    def changed(y, clock):
        path = np.stack([np.arange(115, 135), np.full(20, y)], 1).astype(np.float32)[None]
        white = np.full((1, 4), 255, np.uint8)
        trails = Trails(path, np.array([20]), np.zeros(1), white, np.zeros(1, bool))
        return (cpu.pixels(Frame(surface, camera, *SIZE, trails, clock)) != dry).any()

    assert changed(180, 0.5)
    assert not changed(90, 0.5)
    assert not changed(180, 6)


def test_a_sprite_is_blended_and_clipped(cpu):
    plain = Frame(tower(), Camera(), *SIZE)
    under = cpu.pixels(plain).astype(float)
    half_white = np.tile(np.array([255, 255, 255, 128], np.uint8), (10, 10, 1))
    over = cpu.pixels(plain._replace(sprites=(Sprite(half_white, -5, SIZE[1] - 4),)))
    under[-4:, :5] += (255 - under[-4:, :5]) * 128 / 255
    assert np.abs(over - under).max() <= 0.51


@pytest.mark.parametrize("yaw", [24, 45, 114, 156, 225, 246, 315, 336])
@pytest.mark.parametrize("sun_on_right", [False, True])
def test_shadows_fall_away_from_the_glow_in_the_sky_whichever_way_the_land_faces(
    cpu, yaw, sun_on_right
):
    surface = shade(replace(unlit_tower(20), aspect=Aspect(yaw, sun_on_right)))
    brightness = surface.paint[..., 4].astype(float)
    y, x = np.nonzero((brightness < 0.7 * np.median(brightness)) & (surface.heights == 0))
    column, _ = projection(Camera(yaw), *SIZE).to_screen(x.mean() / 2, y.mean() / 2, 0)
    assert x.size > 100 * 100
    assert (column - SIZE[0] / 2) * (-1 if sun_on_right else 1) > 40
    left, right = cpu.pixels(Frame(surface, Camera(yaw), *SIZE))[SIZE[1] // 2, [0, -1], 0]
    assert (right > left) == sun_on_right


@pytest.mark.parametrize(("yaw", "corner"), [(45, np.s_[:60, :60]), (204, np.s_[-60:, -60:])])
def test_the_home_camera_leaves_sky_above_a_tall_mesa_at_the_back(cpu, yaw, corner):
    relief = replace(unlit_tower(), aspect=Aspect(yaw))
    assert home_camera(relief, *SIZE) == Camera(yaw)
    relief.heights[corner] = 72
    picture = cpu.pixels(Frame(shade(relief), home_camera(relief, *SIZE), *SIZE))
    rows = np.flatnonzero((picture != sky(*SIZE)).any(axis=(1, 2)))
    assert 20 < rows[0] < 45
    assert rows[-1] > 0.8 * SIZE[1]


def test_a_spotlight_dims_all_but_its_area_and_traces_its_line():
    area, line = np.zeros((2, 256, 256), np.float32)
    area[200:, 200:], line[230, 200:] = 1, 1.5
    plain = tower()
    lit = spotlit(plain, Spotlight(area, line, (0, 0, 255)))
    gain = lit.paint[..., 4:7] / np.maximum(plain.paint[..., 4:7], 1)
    assert (gain[:150, :150] < 0.7).all()
    assert (gain[420:440, 420:] >= 1).all()
    assert lit.paint[460, 450, 6] > 220 > lit.paint[460, 450, 4]
    assert (lit.paint[..., 3] == plain.paint[..., 3]).all()


def test_a_storm_is_a_cloud_above_its_place_that_clears_from_close_by(cpu):
    def changed(camera):
        calm = Frame(tower(), camera, *SIZE)
        before = cpu.pixels(calm).astype(int)
        stormy = cpu.pixels(calm._replace(storms=(Storm(200, 200, 1.0),)))
        return np.nonzero(np.abs(stormy - before).max(axis=2) > 20)

    rows, columns = changed(Camera())
    column, row = projection(Camera(), *SIZE).to_screen(200, 200, 0)
    assert rows.size > 800
    assert columns.mean() == pytest.approx(column, abs=4)
    assert rows.max() < row
    assert not changed(Camera(zoom=4, target=(200, 200, 20)))[0].size


def test_a_fade_passes_through_the_mean():
    low, high = tower(10), tower(30)
    middle = blend(low, high, 0.5)
    assert middle.heights.max() == 20
    assert np.abs(middle.paint - (low.paint / 2 + high.paint / 2)).max() <= 0.5


def test_resampling_agrees_with_scipy():
    grid = np.random.default_rng(3).random((20, 20))
    points = np.mgrid[0:19:58j, 0:19:58j]
    spline = ndimage.map_coordinates(grid, points, order=3, prefilter=False, mode="nearest")
    assert upsample(grid, 3) == pytest.approx(spline, abs=1e-5)
    once = ndimage.uniform_filter(grid, 7, mode="nearest")
    assert blur(grid, 5) == pytest.approx(ndimage.uniform_filter(once, 7, mode="nearest"), abs=1e-5)


def test_opengl_and_the_cpu_agree_over_the_land_from_every_side(needs_gl, cpu, demo):
    scene = demo.scene(2)
    surface, gpu = shade(scene.relief), open_renderer("gpu")
    storms, drape = (Storm(100, 100, 1.0),), Drape(photograph(scene.relief, CAMERAS[-1], *SIZE), 1)
    for camera, draped in [
        *((each, None) for each in CAMERAS),
        (replace(CAMERAS[-1], yaw=35), drape),
    ]:
        frame = Frame(
            surface, camera, *SIZE, scene.trails, scene.clock, storms=storms, drape=draped
        )
        expected = cpu.pixels(frame).astype(int)
        land = (expected != sky(*SIZE, surface.aspect.sun_on_right)).any(2)
        error = np.abs(gpu.pixels(frame) - expected)[..., :3]
        assert land.mean() > 0.1
        assert error.mean() < 2, camera
        assert error[land].mean() < 2.5, camera
    gpu.close()


def test_a_program_can_draw_a_view(demo):
    front, back = (pictures.draw(demo, 320, 200, yaw=yaw, renderer="cpu") for yaw in (45, 225))
    assert (front.size, front.mode) == ((320, 200), "RGB")
    assert front.tobytes() != back.tobytes()
    with pytest.raises(ValueError, match="pitch"):
        pictures.draw(demo, pitch=math.nan)


def test_the_benchmark_reports_the_frames_it_drew(isotop):
    run = isotop("--demo", "--benchmark", 7, "--json", "--width", 320, "--renderer", "cpu")
    figures = json.loads(run.stdout)
    assert list(figures) == ["renderer", "frames", "fps", "frame_ms_p50", "frame_ms_p99"]
    assert (figures["renderer"], figures["frames"]) == ("cpu", 7)
    assert 0 < figures["frame_ms_p50"] <= figures["frame_ms_p99"]


@pytest.mark.parametrize("size", [(1600, 900), (640, 400), (600, 1200)])
@pytest.mark.parametrize("yaw", [45, 114, 225])
def test_no_storm_is_cut_off_in_the_home_view(size, yaw):
    land = replace(stage.relief(lift=26), aspect=Aspect(yaw))
    storms = tuple(Storm(x, y, 1.0) for x in (16, 128, 239) for y in (16, 128, 239))
    camera = home_camera(land, *size)
    frame = Frame(unlit(land), camera, *size, storms=storms)
    for pixels, x, y in clouds(frame, projection(camera, *size)):
        rows, columns = np.nonzero(pixels[..., 3] > 40)
        assert y + rows.min() >= 0
        assert 0 <= x + columns.min() < x + columns.max() < size[0]


def test_dust_warms_the_whole_picture_and_leaves_nothing_behind(cpu):
    clear = Frame(tower(), Camera(), *SIZE)
    frames = (clear, clear._replace(dust=0.5), clear._replace(dust=1.0), clear)
    before, thin, thick, after = (cpu.pixels(frame).astype(int) for frame in frames)
    assert 4 < np.abs(thin - before).mean() < np.abs(thick - before).mean() < 60
    assert (after == before).all()
