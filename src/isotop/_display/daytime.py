"""Lights scenes for the time of day that --sky names."""

import time
from dataclasses import replace

from isotop._base import times
from isotop._display import sun
from isotop._display.options import FIXED_SKIES, DisplayOptions
from isotop._scene import Aspect, Relief, Scene, Sun
from isotop.render._daylight import usual_sun

#: For each fixed sky: what multiplies the bearing of dusk, and the sun's elevation.
_FIXED = {"dawn": (-1.0, 1.0), "noon": (1.0, 50.0), "night": (-1.65, -30.0)}
#: The sun moves in steps of this many degrees, so that the land is seldom lit again.
_STEP = 0.5


class Daytime:
    def __init__(
        self,
        sky: str,
        latitude: float | None = None,
        longitude: float | None = None,
        flag: str = "--sky",
    ) -> None:
        """Raises UsageError for a time that cannot be read."""
        self._sky = sky = sky.strip().casefold()
        self._place = latitude, longitude
        self._wall = None if sky in (*FIXED_SKIES, "now") else times.moment(flag, sky, time.time())
        self._last: tuple[Relief, Relief] | None = None

    def over(self, scene: Scene) -> Scene:
        """The same land under the same sun gives the same Relief, as caches need."""
        plain, last = scene.relief, self._last
        aspect = plain.aspect._replace(sun=self._sun(plain.aspect))
        if aspect == plain.aspect:
            return scene
        if not last or last[0] is not plain or last[1].aspect != aspect:
            last = self._last = plain, replace(plain, aspect=aspect)
        return replace(scene, relief=last[1])

    def _sun(self, aspect: Aspect) -> Sun | None:
        if self._sky == "dusk":
            return None
        if self._sky in _FIXED:
            share, elevation = _FIXED[self._sky]
            return Sun(share * usual_sun(aspect, elevation).bearing, elevation)
        latitude, longitude = self._place
        if latitude is None or longitude is None:
            north, east = sun.whereabouts()
            latitude = north if latitude is None else latitude
            longitude = east if longitude is None else longitude
            self._place = latitude, longitude
        wall = time.time() if self._wall is None else self._wall
        azimuth, elevation = sun.position(wall, latitude, longitude)
        bearing = 180 - azimuth if latitude >= 0 else (180 - azimuth) % 360 - 180
        return Sun(round(bearing / _STEP) * _STEP, round(elevation / _STEP) * _STEP)


def daytime_of(options: DisplayOptions) -> Daytime:
    return Daytime(options.sky, options.latitude, options.longitude)
