"""The resting picture, and what gets it and the rain to the screen."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from stage import Stage, relief, steady_rain

from isotop._numeric import bundle, lookups
from isotop._numeric.jit import kernel
from isotop._scene import Spotlight
from isotop.render._camera import Camera, projection
from isotop.render._cpu import PATCH, CpuRenderer
from isotop.render._frame import Drape, Frame, Sprite
from isotop.render._photo import photograph as taking
from isotop.render._picking import visible
from isotop.render._shading import shade
from isotop.render._sky import sky
from isotop.views._canyon.look.paint import SEDIMENTS

SIZE = (320, 180)
#: On the south wall of the stage's tallest mesa.
WALL = Camera(10, 30, 12, (60, 88, 25))


def photograph(*subject):
    return taking.photograph(*subject).pixels


@pytest.fixture(scope="module")
def land():
    return replace(relief(), scrub=np.ones((2, 2), np.float32))


@pytest.fixture(scope="module")
def cpu():
    renderer = CpuRenderer()
    yield renderer
    renderer.close()


@kernel
def _look(grid, table, first, out):
    x = bundle.numbered(first)
    lookups.put(out, 0, lookups.bilinear(grid, 0.7 * x, 2.25 - 0.4 * x) + lookups.look_up(table, x))


def test_bundles_look_up_as_scipy_does_and_stay_inside_their_arrays():
    random = np.random.default_rng(1)
    grid, table = random.integers(0, 255, (4, 3, 4), np.uint8), random.random((5, 4), np.float32)
    out, x = np.empty((8, 4), np.float32), np.arange(-1, 7)
    _look(grid, table, -1, out)
    for part in range(4):
        plane = grid[..., part].astype(float)
        expected = ndimage.map_coordinates(
            plane, (2.25 - 0.4 * x, 0.7 * x), order=1, mode="nearest"
        )
        assert out[:, part] == pytest.approx(expected + table[x.clip(0, 4), part], abs=0.3)


@pytest.mark.parametrize("camera", [Camera(20), Camera(200, 10), Camera(0, 90), WALL])
def test_it_has_the_outline_and_the_colours_of_the_moving_picture(cpu, land, camera):
    moving = cpu.pixels(Frame(shade(land), camera, *SIZE)).astype(float)
    resting = photograph(land, camera, *SIZE)
    assert (resting[..., 3] == 255).all()
    covered = [(np.abs(each - sky(*SIZE)) > 6).any(2) for each in (moving, resting.astype(float))]
    assert (covered[0] != covered[1]).mean() < 0.02
    # Blurred over five cells, which is wider than any invented detail.
    reach = round(5 * projection(camera, *SIZE).scale)
    assert np.abs(ndimage.uniform_filter(moving - resting, (reach, reach, 1))).mean() < 6


def test_a_plain_wall_gains_detail_that_stays_where_it_is(cpu, land):
    def roughness(picture):
        return np.abs(np.diff(picture[60:120, 130:190, 0].astype(int), axis=0)).mean()

    near = photograph(land, WALL, *SIZE)
    assert roughness(near) > 3 * roughness(cpu.pixels(Frame(shade(land), WALL, *SIZE)))
    aside = projection(WALL, *SIZE).to_world(SIZE[0] / 2 + 37, SIZE[1] / 2, WALL.target[2])
    moved = photograph(land, replace(WALL, target=aside), *SIZE)
    assert np.abs(moved[:, 2:-39].astype(int) - near[:, 39:-2]).mean() < 0.2
    assert (photograph(land, WALL, *SIZE) == near).all()


def test_detail_stays_on_the_land_while_the_camera_slides_and_turns(cpu, land):
    surface, drape = shade(land), Drape(taking.photograph(land, WALL, *SIZE), 1.0)
    aside = projection(WALL, *SIZE).to_world(SIZE[0] / 2 + 37, SIZE[1] / 2, WALL.target[2])
    for camera, share in ((replace(WALL, target=aside), 0.05), (replace(WALL, yaw=18), 0.75)):
        true = photograph(land, camera, *SIZE).astype(int)
        plain, draped = (
            np.abs(cpu.pixels(Frame(surface, camera, *SIZE, drape=each)) - true)[30:-30, 60:-80]
            for each in (None, drape)
        )
        assert draped.mean() < share * plain.mean()


def test_an_earlier_photo_is_not_laid_on_land_that_was_hidden_from_it(cpu, land):
    then, now = Camera(0, 20, 3, (60, 60, 20)), Camera(0, 55, 4.5, (60, 60, 20))
    photo, surface = taking.photograph(land, then, *SIZE), shade(land)
    photo.pixels[...] = (0, 255, 0, 255)
    picture = cpu.pixels(Frame(surface, now, *SIZE, drape=Drape(photo, 1.0)))
    for y, seen in ((95, True), (20, False)):
        point = (60, y, land.heights[2 * y, 120])
        assert visible(surface.heights, photo.view, point) == seen
        column, row = projection(now, *SIZE).to_screen(*point)
        assert (picture[int(row), int(column), 0] < 20) == seen


def test_bushes_cast_their_shadows_away_from_the_sun(land):
    camera = Camera(0, 90, 12, (200, 200, 10))
    bare = photograph(relief(), camera, *SIZE).astype(int)
    grown = photograph(land, camera, *SIZE).astype(int)
    bush = grown[..., 1] > grown[..., 0]
    shadow = (grown[..., 0] < 0.7 * bare[..., 0]) & ~ndimage.binary_dilation(bush)
    away = np.rint(6 * np.array([-math.cos(math.radians(23)), math.sin(math.radians(23))]))
    behind, before = (shadow[np.roll(bush, way * away.astype(int), (0, 1))] for way in (1, -1))
    assert bush.sum() > 100
    assert behind.mean() > 4 * before.mean()


@pytest.mark.parametrize("size", [(1, 1), (17, 400), (333, 7)])
def test_any_size_shows_land(land, size):
    assert (photograph(land, Camera(zoom=3), *size) != sky(*size)).any()


def test_a_spotlight_dims_the_rest_of_it(land):
    area, camera = np.zeros((256, 256), np.float32), Camera(0, 90)
    area[:, 128:] = 1
    lit = photograph(land, camera, *SIZE, Spotlight(area, 0 * area, (0, 0, 0)))
    gain = lit[..., 0] / photograph(land, camera, *SIZE)[..., 0]
    assert gain[40:140, 110:155].max() < 0.6 < 1 <= gain[40:140, 165:210].min()


@pytest.mark.parametrize(
    "eyes",
    [
        np.eye(3),
        # Protanopia and deuteranopia: red and green give one signal.
        [[0.11, 0.89, 0], [0.11, 0.89, 0], [0, 0, 1]],
        [[0.29, 0.71, 0], [0.29, 0.71, 0], [-0.02, 0.02, 1]],
    ],
)
def test_sediments_differ_for_colour_blind_eyes(eyes):
    seen = 255 * ((SEDIMENTS / 255) ** 2.2 @ np.transpose(eyes)) ** (1 / 2.2)
    apart = np.linalg.norm(seen[:, None] - seen, axis=2)
    assert apart[np.triu_indices(4, 1)].min() > 30


def test_redrawing_only_what_changed_gives_the_same_picture(cpu, land):
    surface, trails, size = shade(land), steady_rain(), (333, 190)
    cards = [np.full((40, 50, 4), (red, 0, 0, 128), np.uint8) for red in (0, 255)]
    first, second, moved = (
        Sprite(cards[0], 150, 70),
        Sprite(cards[1], 160, 90),
        Sprite(cards[1], -9, 160),
    )
    before = None
    cpu.pixels(Frame(surface, Camera(), *size))
    for step, sprites in enumerate(
        [(first, second), (first, second), (second, first), (moved,), ()]
    ):
        frame = Frame(surface, Camera(), *size, trails, 1 + 0.3 * step, sprites)
        picture, afresh = cpu.pixels(frame).copy(), CpuRenderer()
        assert (picture == afresh.pixels(frame)).all()
        afresh.close()
        if before is not None:
            rows, columns = np.nonzero((picture != before).any(2))
            assert rows.size
            assert cpu.changed[rows // PATCH, columns // PATCH].all()
            assert cpu.changed.mean() < 0.4
        before = picture


def test_the_viewer_shows_it_only_for_the_camera_that_it_was_taken_with():
    stage = Stage((320, 200), legend=False, detailed=True)
    with stage.viewer:
        stage.run(0.3)
        stage.press("e")
        assert (
            stage.frame.photo == photograph(stage.view.relief, stage.frame.camera, 320, 200)
        ).all()
        cameras = {shot.frame.camera for shot in stage.shots if shot.frame.photo is not None}
        assert len(cameras) == 2 < len({shot.frame.camera for shot in stage.shots})
        turning = [shot.frame for shot in stage.shots if shot.frame.camera not in cameras]
        assert all(frame.drape.strength == 1 for frame in turning)
        stage.view.relief = relief(5)
        stage.run(2.5)
        assert (
            stage.frame.photo == photograph(stage.view.relief, stage.frame.camera, 320, 200)
        ).all()


def test_top_down_fills_the_picture_and_goes_back():
    stage = Stage((320, 200), legend=False)
    with stage.viewer:
        stage.run(0.3)
        home = stage.frame.camera
        stage.press("t")
        rows = sorted(stage.pixel_of(x, y, 0)[1] for x in (0, 255) for y in (0, 255))
        assert rows == pytest.approx([0, 0, 200, 200], abs=1)
        stage.press("t")
        assert stage.frame.camera == home
