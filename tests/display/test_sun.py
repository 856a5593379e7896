"""The sun's place, against astral's, and the place on Earth that the time zone gives."""

import random
import time
import zoneinfo
from datetime import UTC, datetime

import astral
import astral.sun
import numpy as np
import pytest
import stage
from PIL import Image

from isotop._display import sun
from isotop._display.daytime import Daytime
from isotop._scene import Scene
from isotop.cli import main

SCENE = Scene(stage.relief())


@pytest.fixture
def zone(monkeypatch):
    def move_to(name, table=True):
        patch.setenv("TZ", name)
        if not table:
            patch.setattr(zoneinfo, "TZPATH", ("/nonexistent",))
        time.tzset()

    with monkeypatch.context() as patch:
        yield move_to
    time.tzset()


def direction(azimuth, elevation):
    azimuth, elevation = np.radians([azimuth, elevation])
    return np.array([np.sin(azimuth), np.cos(azimuth), np.tan(elevation)]) * np.cos(elevation)


def test_the_sun_is_where_astral_has_it():
    dice = random.Random(1)
    for _ in range(2000):
        wall, place = dice.randrange(3 * 10**9), (dice.uniform(-89, 89), dice.uniform(-180, 180))
        where, when = astral.Observer(*place), datetime.fromtimestamp(wall, UTC)
        theirs = astral.sun.azimuth(where, when), astral.sun.elevation(where, when, False)
        gap = direction(*sun.position(wall, *place)) - direction(*theirs)
        assert np.degrees(np.linalg.norm(gap)) < 0.1


@pytest.mark.parametrize(
    ("name", "table", "place"),
    [
        ("Atlantic/Reykjavik", True, (64.15, -21.85)),
        (":Australia/Sydney", True, (-33.87, 151.22)),
        ("America/Indiana/Knox", True, (41.3, -86.62)),
        ("UTC", True, (38, 0)),
        ("<+09>-9", True, (38, 135)),
        ("Europe/Berlin", False, (38, 15)),
    ],
)
def test_a_time_zone_gives_a_place(zone, name, table, place):
    zone(name, table)
    assert sun.whereabouts() == pytest.approx(place, abs=0.05)


def test_the_morning_sun_is_on_the_right_in_the_north_and_on_the_left_in_the_south():
    north, south = (
        Daytime("2026-03-20 08:00 UTC", latitude, 0).over(SCENE).relief.aspect.sun
        for latitude in (50, -50)
    )
    assert north == pytest.approx((67.5, 17.5), abs=1)
    assert south == pytest.approx((-67.5, 17.5), abs=1)


def test_land_is_not_lit_again_until_the_sun_has_moved():
    daytime = Daytime("12:00", 50, 0)
    assert daytime.over(SCENE).relief is daytime.over(SCENE).relief is not SCENE.relief
    assert Daytime("dusk").over(SCENE) is SCENE


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "table", "sky", "dark"),
    [
        ("Arctic/Longyearbyen", True, "2025-12-21 12:00", True),
        ("Arctic/Longyearbyen", True, "2025-06-21 00:00", False),
        ("UTC", True, "2025-12-21 12:00", False),
        ("Asia/Tokyo", False, "2025-12-21 00:00", True),
    ],
)
def test_any_zone_gives_a_picture(zone, tmp_path, name, table, sky, dark):
    zone(name, table)
    small = ["--demo", "--processes", "8", "--time", "0", "--width", "160", "--renderer", "cpu"]
    assert main([*small, "--vista", "--sky", sky, "--output", str(tmp_path / "a.png")]) == 0
    pixels = np.array(Image.open(tmp_path / "a.png"))
    assert (pixels[:15].mean() < 90) == dark and pixels[45:].std() > 10
