"""Where the sun stands, from the clock and the time zone. Nothing is looked up online."""

import contextlib
import math
import os
import re
import time
import zoneinfo
from pathlib import Path

#: For a zone that has no place, such as UTC. It is that of Canyonlands.
_USUAL_LATITUDE = 38.0
#: Noon on 1 January 2000, from which the formulas count.
_EPOCH = 946_728_000
_LOCAL_ZONE = Path("/etc/localtime")
_ANGLE = r"([+-])(\d{%d})(\d\d)(?:\d\d)?"


def position(wall: float, latitude: float, longitude: float) -> tuple[float, float]:
    """Degrees clockwise from north, and above the horizon, by the Astronomical Almanac's short
    formulas. Refraction is left out.
    """
    days = (wall - _EPOCH) / 86_400
    anomaly, tilt = math.radians(357.528 + 0.9856003 * days), math.radians(23.439 - 4e-7 * days)
    lead = 1.915 * math.sin(anomaly) + 0.02 * math.sin(2 * anomaly)
    along = math.radians(280.46 + 0.9856474 * days + lead)
    ascension = math.atan2(math.cos(tilt) * math.sin(along), math.cos(along))
    declination, here = math.asin(math.sin(tilt) * math.sin(along)), math.radians(latitude)
    hour = math.radians(280.46062 + 360.98564737 * days + longitude) - ascension
    east, meridian = -math.cos(declination) * math.sin(hour), math.cos(declination) * math.cos(hour)
    north = math.sin(declination) * math.cos(here) - meridian * math.sin(here)
    up = math.sin(declination) * math.sin(here) + meridian * math.cos(here)
    elevation = math.atan2(up, math.hypot(east, north))
    return math.degrees(math.atan2(east, north)) % 360, math.degrees(elevation)


def whereabouts() -> tuple[float, float]:
    """The latitude and longitude of the time zone's city, or else a guess from its offset."""
    zone = os.environ.get("TZ", "").removeprefix(":") or str(_LOCAL_ZONE)
    for folder in map(Path, zoneinfo.TZPATH):
        with contextlib.suppress(OSError):
            # Not zone1970.tab, which merges zones and would put Reykjavik in Abidjan.
            table, file = (folder / "zone.tab").read_text(errors="replace"), folder / zone
            # A zone's own name comes first, as it too may be a link to one far away.
            for path in (file, file.readlink() if file.is_symlink() else file, file.resolve()):
                name = re.escape(str(path).rpartition("zoneinfo/")[2])
                if row := re.search(rf"\t{_ANGLE % 2}{_ANGLE % 3}\t{name}(?!\S)", table):
                    return _degrees(*row.groups()[:3]), _degrees(*row.groups()[3:])
    return _USUAL_LATITUDE, -time.timezone / 240


def _degrees(sign: str, whole: str, minutes: str) -> float:
    return float(f"{sign}1") * (int(whole) + int(minutes) / 60)
