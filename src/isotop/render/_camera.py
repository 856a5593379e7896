"""The camera, and the projection it gives at a picture size.

The block is seen orthographically. A vista is seen in perspective, on a film that stays upright:
pitch only moves the horizon, so cliffs do not lean and each column of pixels is a vertical plane.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from isotop._numeric.arrays import Array
from isotop._scene import BOTTOM, SPAN, Point, Relief

#: The z of the block's far corner, roughly.
_SKYLINE = 44.0
#: Sky is kept for a label above whatever stands higher, in steps, so that the camera holds still.
_HEADROOM_CELLS, _HEADROOM_STEP = 19.0, 6.0
_SMALLEST_ZOOM = 0.6
#: As a share of the picture's height.
_LOWEST_ROW = 0.975
#: In a vista, a Projection's scale is that of land this many cells ahead.
FOCUS = 100.0


@dataclass(frozen=True)
class Camera:
    #: Degrees round the block. At 0, x runs to the right and y towards the viewer.
    yaw: float = 45.0
    #: Degrees above the horizon, from 10 to 90. 30 is 2:1 isometric.
    pitch: float = 30.0
    #: At 1 the whole block fits.
    zoom: float = 1.0
    #: The point in the middle of the picture, in cells.
    target: Point = (SPAN / 2, SPAN / 2, 9.0)
    #: It stands at `target`, and looks down by `pitch`.
    vista: bool = False


def chosen_camera(numbers: tuple[Any, ...]) -> Camera | None:
    """The one that --camera asks for: a yaw, and then perhaps a pitch, a zoom and a target."""
    if numbers[3:]:
        numbers = *numbers[:3], numbers[3:]
    return Camera(*numbers) if numbers else None


class Projection(NamedTuple):
    """Pixels count from the top left corner of the picture."""

    #: Pixels to a cell.
    scale: float
    #: Where (0, 0, 0) lands.
    origin_x: float
    origin_y: float
    sin_yaw: float
    cos_yaw: float
    sin_pitch: float
    cos_pitch: float
    #: Where a vista is seen from. Its origin is the point of the horizon that is straight ahead.
    eye: Point | None = None

    @property
    def numbers(self) -> tuple[float, ...]:
        """As kernels take it: seven numbers, or ten with an eye."""
        return *self[:7], *(self.eye or ())

    def ahead(self, x: Any, y: Any) -> Any:
        """How far in front of a vista's eye a position lies."""
        assert self.eye
        return (self.eye[0] - x) * self.sin_yaw + (self.eye[1] - y) * self.cos_yaw

    def ray(self, column: Any, row: Any) -> tuple[Any, Any, Any]:
        """The way from a vista's eye through a pixel, for each cell ahead."""
        focal = self.scale * FOCUS
        across, up = (column - self.origin_x) / focal, (self.origin_y - row) / focal
        return across * self.cos_yaw - self.sin_yaw, -across * self.sin_yaw - self.cos_yaw, up

    def to_screen(self, x: Any, y: Any, z: Any) -> tuple[Any, Any]:
        if self.eye:
            # What is behind the eye lands far outside the picture.
            scale = self.scale * FOCUS / np.maximum(self.ahead(x, y), 1e-3)
            across = (x - self.eye[0]) * self.cos_yaw - (y - self.eye[1]) * self.sin_yaw
            return self.origin_x + across * scale, self.origin_y + (self.eye[2] - z) * scale
        across = x * self.cos_yaw - y * self.sin_yaw
        towards = x * self.sin_yaw + y * self.cos_yaw
        down = towards * self.sin_pitch - z * self.cos_pitch
        return self.origin_x + across * self.scale, self.origin_y + down * self.scale

    def to_world(self, column: float, row: float, z: float) -> Point:
        """The point at height z that lands on a pixel."""
        across = (column - self.origin_x) / self.scale
        towards = ((row - self.origin_y) / self.scale + z * self.cos_pitch) / self.sin_pitch
        return (
            across * self.cos_yaw + towards * self.sin_yaw,
            towards * self.cos_yaw - across * self.sin_yaw,
            z,
        )


def projection(camera: Camera, width: int, height: int) -> Projection:
    yaw, pitch = math.radians(camera.yaw), math.radians(camera.pitch)
    if camera.vista:
        focal = camera.zoom * 0.95 * math.sqrt(width * height)
        origin = width / 2, height / 2 - focal * math.tan(pitch)
        x, y, z = map(float, camera.target)
        return Projection(focal / FOCUS, *origin, math.sin(yaw), math.cos(yaw), 0.0, 1.0, (x, y, z))
    diagonal = SPAN * math.sqrt(2)
    tallness = diagonal * math.sin(pitch) + 72 * math.cos(pitch)
    scale = camera.zoom * min(width / (diagonal * 1.04), height / tallness)
    centred = Projection(
        scale, 0.0, 0.0, math.sin(yaw), math.cos(yaw), math.sin(pitch), math.cos(pitch)
    )
    column, row = centred.to_screen(*camera.target)
    return centred._replace(origin_x=width / 2 - column, origin_y=height / 2 - row)


def to_pixels(view: Projection) -> Array:
    """float32 rows for x, y, z and 1: what each adds to the column, the row and the depth.

    In a vista, the column and the row must then be divided by the fourth number.
    """
    scale, origin_x, origin_y, sin_yaw, cos_yaw, sin_pitch, cos_pitch, eye = view
    if eye:
        axes = np.array([(cos_yaw, -sin_yaw, 0), (0, 0, -1), (-sin_yaw, -cos_yaw, 0)]).T
        lens = (scale * FOCUS, 0, 0, 0), (0, scale * FOCUS, 0, 0), (origin_x, origin_y, -1, 1)
        return np.array(np.vstack([axes, -np.dot(eye, axes)]) @ lens, np.float32)
    rows = (
        (scale * cos_yaw, scale * sin_yaw * sin_pitch, sin_yaw * cos_pitch, 0),
        (-scale * sin_yaw, scale * cos_yaw * sin_pitch, cos_yaw * cos_pitch, 0),
        (0, -scale * cos_pitch, sin_pitch, 0),
        (origin_x, origin_y, 0, 0),
    )
    return np.array(rows, np.float32)


def home_camera(
    relief: Relief, width: int, height: int, rows: tuple[float, float] | None = None
) -> Camera:
    """It faces the land's best side, moved and drawn back to fit between two rows of pixels."""
    usual = Camera(relief.aspect.yaw)
    seen = projection(usual, width, height)
    top, floor = rows or (0, height)
    floor = min(floor, _LOWEST_ROW * height)
    corners = [(x, y) for x in (0, SPAN) for y in (0, SPAN)]
    high = min(seen.to_screen(x, y, _SKYLINE)[1] for x, y in corners)
    low = max(seen.to_screen(x, y, BOTTOM)[1] for x, y in corners)
    excess = (high - _summit_row(relief, seen)) / seen.scale
    high -= max(math.ceil(excess / _HEADROOM_STEP), 0) * _HEADROOM_STEP * seen.scale
    if top <= high and low <= floor:
        return usual
    zoom = min(max((floor - top) / (low - high), _SMALLEST_ZOOM), 1.0)
    shift = (top + floor - height) / 2 - zoom * (high + low - height) / 2
    x, y, z = usual.target
    return replace(usual, zoom=zoom, target=(x, y, z + shift / zoom / seen.scale / seen.cos_pitch))


def _summit_row(relief: Relief, seen: Projection) -> float:
    detail = (len(relief.heights) - 1) // SPAN
    y, x = np.ogrid[: SPAN + 1 : 3, : SPAN + 1 : 3]
    towards = x * seen.sin_yaw + y * seen.cos_yaw
    z = relief.heights[:: 3 * detail, :: 3 * detail]
    down = towards * seen.sin_pitch - z * seen.cos_pitch - _HEADROOM_CELLS * (z > _SKYLINE)
    return seen.origin_y + float(down.min()) * seen.scale
