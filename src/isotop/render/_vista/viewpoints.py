"""Chooses where to stand: many places round each landmark are tried, with a few dozen rays each."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isotop._numeric.arrays import Array, ramp
from isotop._scene import SPAN, TOP, Place, Relief
from isotop.render._camera import FOCUS, Camera, projection
from isotop.render._daylight import lamps
from isotop.render._vista.country import nearest, outline_of

#: In cells: how far from the block one may go, and how far an eye keeps above the land.
ROAMING, HEADROOM = 100.0, 4.0
_BEARINGS, _DISTANCES, _EYE_HEIGHTS = 24, (105, 145, 190), (13, 24, 40)
_COLUMNS = np.linspace(-0.47, 0.47, 13, dtype=np.float32)
_AHEAD = np.geomspace(3, 520, 64, dtype=np.float32)
#: The share of a wide picture's height that is above the horizon, and of a tall one's.
_SKY, _TALL_SKY = 0.36, 0.44
#: How much nearer than its middle a mesa's rim may be.
_RIM_CELLS = 25
#: Two viewpoints differ by at least this, in cells and degrees together.
_APART = 95.0
_ROUND_ABOUT = np.mgrid[-3:4, -3:4].reshape(2, -1)


def clear_of_rock(camera: Camera, relief: Relief) -> Camera:
    """The same camera, brought back to the country near the block and lifted out of the land."""
    x, y = (min(max(along, -ROAMING), SPAN + ROAMING) for along in camera.target[:2])
    ground = nearest(outline_of(relief).heights, x + _ROUND_ABOUT[0], y + _ROUND_ABOUT[1])
    z = max(min(camera.target[2], TOP), min(float(ground.max()) + HEADROOM, TOP))
    return replace(camera, target=(x, y, z))


def circling(
    start: Camera, subject: Place | None, relief: Relief, turns: Sequence[float]
) -> list[Camera]:
    """Facing a subject or the block's middle from these degrees further round, at one height."""
    x, y = (subject.x, subject.y) if subject else (SPAN / 2, SPAN / 2)
    east, south, z = start.target[0] - x, start.target[1] - y, start.target[2]
    radius = max(math.hypot(east, south), _DISTANCES[1])
    bearings = math.atan2(east, south) + np.radians(turns)
    places = ((x + radius * math.sin(it), y + radius * math.cos(it), z) for it in bearings)
    eyes = [clear_of_rock(replace(start, target=place), relief).target for place in places]
    # From the plateau's side, only a high eye sees into the gorges.
    z = min(max(eye[2] for eye in eyes) + _EYE_HEIGHTS[1], TOP)
    return [
        replace(start, yaw=math.degrees(math.atan2(at_x - x, at_y - y)), target=(at_x, at_y, z))
        for at_x, at_y, _ in eyes
    ]


def landmarks(relief: Relief, labels: Sequence[Place]) -> list[Place]:
    """The largest plot's mesa and the busiest one's gorge, or else the steepest of the land."""
    firsts = (next(filter(test, labels), None) for test in (lambda p: p.raised, lambda p: p.sunken))
    if found := [place for place in firsts if place]:
        return found
    coarse = relief.heights[:: len(relief.heights) // 16, :: len(relief.heights) // 16]
    steepness = np.hypot(*np.gradient(coarse))[4:-4, 4:-4]
    row, column = np.unravel_index(steepness.argmax(), steepness.shape)
    return [Place("", (int(column) + 4) * SPAN / 16, (int(row) + 4) * SPAN / 16)]


def viewpoints(
    relief: Relief,
    subjects: Sequence[Place],
    width: int,
    height: int,
    count: int,
    centred: bool = False,
) -> list[Camera]:
    """The best for a picture of this shape, best first, each unlike those before it."""
    tried = [_tried(outline_of(relief), subject, width, height, centred) for subject in subjects]
    scores, rows = (np.concatenate(each) for each in zip(*tried, strict=True))
    cameras: list[Camera] = []
    while len(cameras) < count:
        yaw, pitch, x, y, z = rows[scores.argmax()].astype(float).round(1).tolist()
        cameras.append(clear_of_rock(Camera(yaw, pitch, 1.0, (x, y, z), vista=True), relief))
        apart = np.hypot(rows[:, 2] - x, rows[:, 3] - y) + abs((rows[:, 0] - yaw + 180) % 360 - 180)
        scores = scores - 3 * (apart < _APART) - 100 * (apart < 1)
    return cameras


def _tried(
    outline: Relief, subject: Place, width: int, height: int, centred: bool
) -> tuple[Array, Array]:
    """A score for each viewpoint of a subject, and its yaw, pitch, x, y and z."""
    focal = projection(Camera(vista=True), width, height).scale * FOCUS
    wide, tall, land = width / focal, height / focal, outline.heights
    grid = np.meshgrid(np.arange(_BEARINGS) * 2 * np.pi / _BEARINGS, _DISTANCES, _EYE_HEIGHTS)
    bearing, distance, lift = (each.ravel().astype(np.float32) for each in grid)
    x, y = subject.x + distance * np.sin(bearing), subject.y + distance * np.cos(bearing)
    z = nearest(land, x[:, None] + _ROUND_ABOUT[0], y[:, None] + _ROUND_ABOUT[1]).max(1) + lift
    kept = np.maximum(abs(x - SPAN / 2), abs(y - SPAN / 2)) < SPAN / 2 + ROAMING
    bearing, distance, x, y, z = (each[kept] for each in (bearing, distance, x, y, z.clip(0, TOP)))

    # The subject stands off centre, on the side that leaves more of the block in the picture.
    inward = np.sin(np.arctan2(x - SPAN / 2, y - SPAN / 2) - bearing)
    yaw = bearing + (not centred) * np.clip(inward, -0.2 * wide, 0.2 * wide)
    summit = float(nearest(land, np.array(subject.x), np.array(subject.y)))
    sky = _SKY if width > height else _TALL_SKY
    top = np.maximum(sky * tall, (summit - z) / (distance - _RIM_CELLS) + 0.21 * tall)
    pitch = np.degrees(np.arctan(tall / 2 - top))

    # Each column is walked from front to back. A point's share is the rows that it newly covers.
    sine, cosine = np.sin(yaw)[:, None, None], np.cos(yaw)[:, None, None]
    across = _COLUMNS[:, None] * np.float32(wide)
    east = x[:, None, None] + _AHEAD * (across * cosine - sine)
    south = y[:, None, None] - _AHEAD * (across * sine + cosine)
    heights = nearest(land, east, south)
    risen = (1 + ((heights - z[:, None, None]) / _AHEAD - top[:, None, None]) / tall).clip(0, 1)
    shares = np.diff(np.maximum.accumulate(risen, 2), axis=2, prepend=0) / len(_COLUMNS)
    steep = np.diff(heights, axis=2, prepend=heights[..., :1]) / np.gradient(_AHEAD) > 0.45
    on_block = np.maximum(abs(east - SPAN / 2), abs(south - SPAN / 2)) < SPAN / 2
    wet = nearest(outline.ground[..., 3], east, south) > 150

    def share(where: Array) -> Array:
        found: Array = (shares * where).sum((1, 2))
        return found

    along = np.linspace(0.03, 0.9, 48, dtype=np.float32)
    between = nearest(
        land, *(a[:, None] + (b - a[:, None]) * along for a, b in ((x, subject.x), (y, subject.y)))
    )
    # A mesa must show its wall as well as its top, and a gorge must be seen into.
    aim = summit + (3 if subject.sunken else 1)
    hidden = (between - (z[:, None] + (aim - z[:, None]) * along))[
        :, : None if subject.sunken else -8
    ].max(1)
    below_frame = (z - summit) / distance > 0.9 * tall - top
    bands = np.stack([share(abs(_AHEAD / low - 1.35) < 0.35) for low in (30, 51, 87, 148, 252)])
    light = lamps(outline.aspect._replace(sun=None))
    from_sun = np.cos(yaw - math.atan2(light.sun_x, light.sun_y))
    scores = (
        2.2 * np.minimum(share(steep & on_block & (_AHEAD > 72)), 0.3)
        + 4.0 * np.minimum(share(wet), 0.1)
        + 0.9 * np.sqrt(bands).sum(0)
        - 2.0 * share(~on_block & ~steep)
        - 3.0 * share(_AHEAD < 30)
        - 3.0 * share(steep & (_AHEAD < 72))
        - 4.0 * np.maximum(share(np.array(True)) - 0.74, 0)
        - 2.0 * share(steep & (risen < 0.14))  # the foreground should be ground
        - 0.7 * abs(from_sun - 0.2)
        - 10.0 * np.maximum(ramp(-1.0, 0.5, hidden), below_frame)
    )
    return scores, np.stack([np.degrees(yaw) % 360, pitch, x, y, z], 1)
