"""The viewer faces each land's best side, and lights what is pointed at."""

from dataclasses import replace

import numpy as np
import pytest
from stage import MESAS, RADIUS, Stage

from isotop._scene import Aspect, Spotlight


@pytest.fixture
def stage():
    stage = Stage()
    stage.view.relief = replace(stage.view.relief, aspect=Aspect(294))
    y, x = np.mgrid[:256, :256]
    areas = {
        f"this is {name}": (np.hypot(x - across, y - down) <= RADIUS).astype(np.float32)
        for name, across, down, _ in MESAS
    }
    lights = {title: Spotlight(area, 0 * area, (9, 9, 9)) for title, area in areas.items()}
    describe = stage.view.describe

    def with_spotlight(*question):
        card = describe(*question)
        return card and card._replace(spotlight=lights.get(card.title))

    stage.view.describe = with_spotlight
    with stage.viewer:
        stage.run(0.2)
        yield stage


def test_the_camera_starts_at_home_and_follows_it_until_it_is_turned(stage):
    def face(yaw):
        stage.view.relief = replace(stage.view.relief, aspect=Aspect(yaw))
        stage.run(3)

    assert stage.shots[0].frame.camera.yaw % 360 == 294
    face(24)
    yaws = [shot.frame.camera.yaw for shot in stage.shots]
    assert yaws[-1] - yaws[0] == 90
    assert len(set(yaws)) > 4
    stage.press("e")
    face(225)
    assert stage.frame.camera.yaw % 360 == 114
    stage.press("r", then=2)
    assert stage.frame.camera.yaw % 360 == 225


def test_hovering_lights_a_place_and_choosing_keeps_it_lit(stage):
    plain = stage.frame.surface.paint

    def lit():
        stage.run(0.6)
        paint = stage.frame.surface.paint
        return [name for name, x, y, _ in MESAS if paint[y, x, 4] >= plain[y, x, 4]]

    alpha, beta, _ = (stage.pixel_of(*mesa[1:]) for mesa in MESAS)
    stage.point(("move", *alpha))
    assert lit() == ["alpha"]
    stage.point(("move", *beta))
    assert lit() == ["beta"]
    stage.point(("leave", 0, 0))
    assert len(lit()) == 3
    stage.click(*alpha)
    stage.point(("move", *beta))
    stage.view.relief = replace(stage.view.relief)
    stage.run(2)
    assert lit() == ["alpha"]
    stage.point(("leave", 0, 0))
    stage.press("escape")
    assert len(lit()) == 3
