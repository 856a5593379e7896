"""A camera that eases towards where it has been sent."""

import math
from dataclasses import replace

import numpy as np

from isotop._display.aim import VISITING_ZOOM
from isotop._numeric.arrays import Array
from isotop._scene import SPAN, Point
from isotop.render._camera import Camera, Projection, projection
from isotop.render._picking import pick, visible

_LOWEST, _TOP_DOWN = 10.0, 90.0
_FARTHEST, _NEAREST = 0.5, 12.0
_ZOOM_STEP = 1.2
_FACING_PITCH, _FACING_ZOOM, _FACING_DROP = 22.0, 4.5, 6.0
#: At 1 the block's diagonal fits the picture, and at this its side does.
_FILLING_ZOOM = 1.41
#: How far past the block's edge, in cells, the middle of the picture may go.
_OVERHANG = 60.0
#: Time constants, in seconds.
_BRISK, FLIGHT = 0.05, 0.24
#: Near enough to stop, for each number in _numbers().
_ARRIVED = np.array([0.03, 0.03, 0.0003, 0.05, 0.05, 0.05])


class Rig:
    def __init__(self, size: tuple[int, int]) -> None:
        #: The picture's width and height. Positions here are in its pixels.
        self.size = size
        #: The land, once there is some.
        self.heights: Array | None = None
        self.camera = self.goal = self._home = Camera()
        self._lead = _numbers(self.camera)
        self._ease = _BRISK
        self._last_moved: float | None = None
        self._oblique = self.goal
        self._chosen = False

    @property
    def moving(self) -> bool:
        return self.camera != self.goal

    def projection(self) -> Projection:
        return projection(self.camera, *self.size)

    def advance(self, now: float) -> None:
        """Ease towards a point that itself eases towards the goal, to start and end gently."""
        if not self.moving:
            self._last_moved = None
            return
        seconds = 1 / 30 if self._last_moved is None else now - self._last_moved
        self._last_moved = now
        goal, steps = _numbers(self.goal), seconds / self._ease
        lead_lag, lag = self._lead - goal, _numbers(self.camera) - goal
        lag = (lag + lead_lag * steps) * math.exp(-steps)
        self._lead = goal + lead_lag * math.exp(-steps)
        if (np.abs(lag) + np.abs(self._lead - goal) < _ARRIVED).all():
            self.jump(self.goal)
        else:
            yaw, pitch, distance, x, y, z = (goal + lag).tolist()
            self.camera = Camera(yaw, pitch, 1 / distance, (x, y, z), self.goal.vista)

    def jump(self, camera: Camera) -> None:
        self.camera = self.goal = camera
        self._lead = _numbers(camera)

    def start_at(self, camera: Camera | None) -> None:
        """A camera that the user has chosen does not follow home about, until reset()."""
        if camera:
            self._chosen = True
            self.jump(camera)

    def drag(self, across: float, down: float) -> None:
        """The land stays under the pointer, so there is no easing."""
        self.jump(self._panned(self.camera, -across, -down))

    def nudge(self, across: int, down: int) -> None:
        stride = min(self.size) / 12
        self._send(self._panned(self.goal, across * stride, down * stride))

    def zoom(self, steps: float, towards: tuple[float, float] | None) -> None:
        zoom = _clamp(self.goal.zoom * _ZOOM_STEP ** _clamp(steps, -20, 20), _FARTHEST, _NEAREST)
        width, height = self.size
        column, row = towards or (width / 2, height / 2)
        share = 1 - self.goal.zoom / zoom
        moved = self._panned(self.goal, (column - width / 2) * share, (row - height / 2) * share)
        self._send(replace(moved, zoom=zoom))

    def orbit(self, yaw: float, pitch: float) -> None:
        self._pivot_on_land()
        tilted = _clamp(self.goal.pitch + pitch, _LOWEST, _TOP_DOWN)
        self._send(replace(self.goal, yaw=self.goal.yaw + yaw, pitch=tilted))

    def toggle_top_down(self) -> None:
        """From afar, the block also turns square to the picture, and fills it."""
        goal, oblique = self.goal, self._oblique
        if goal.pitch < _TOP_DOWN:
            self._oblique = goal
            self.orbit(0, _TOP_DOWN)
            if goal.zoom <= 1:
                self._send(_overhead(goal))
        elif goal == _overhead(oblique):
            self._send(oblique)
        else:
            self.orbit(0, oblique.pitch - _TOP_DOWN)

    def set_home(self, home: Camera, at_once: bool) -> None:
        """Where reset() goes. A camera that is at home, or has only been turned, goes along."""
        old, self._home = self._home, home
        if self._chosen:
            return
        if home != old and (self.goal.zoom, self.goal.target) == (old.zoom, old.target):
            goal = replace(self.goal, zoom=home.zoom, target=home.target)
            if (goal.yaw - old.yaw) % 360 == 0:
                goal = replace(goal, yaw=self._nearest_turn(home.yaw))
            (self.jump if at_once and not self.moving else self._send)(goal)

    def reset(self) -> None:
        self._chosen = False
        self._send(replace(self._home, yaw=self._nearest_turn(self._home.yaw)), _BRISK * 2)

    def fly_to(self, point: Point, turn: float = 0.0) -> None:
        """Go close to a point, and as high as it takes to see it past whatever stands before it."""
        goal = Camera(self.goal.yaw + turn, Camera().pitch + 5, VISITING_ZOOM, point)
        while goal.pitch < _TOP_DOWN and self.heights is not None:
            if visible(self.heights, projection(goal, *self.size), point):
                break
            goal = replace(goal, pitch=min(goal.pitch + 11, _TOP_DOWN))
        self._send(goal, FLIGHT)

    def face(self, point: Point) -> None:
        """Go close and low, to look at a cut through a point. It lies below the panels."""
        above = (point[0], point[1], point[2] + _FACING_DROP)
        goal = Camera(self.goal.yaw, _FACING_PITCH, _FACING_ZOOM, above)
        if self.goal.vista:  # there is no flying from one kind of camera to the other
            self.jump(goal)
        self._send(goal, FLIGHT)

    def _nearest_turn(self, yaw: float) -> float:
        return yaw + 360 * round((self.goal.yaw - yaw) / 360)

    def _send(self, goal: Camera, ease: float | None = None) -> None:
        self.goal, self._ease = goal, ease or _BRISK

    def _panned(self, camera: Camera, across: float, down: float) -> Camera:
        width, height = self.size
        seen = projection(camera, width, height)
        x, y, z = seen.to_world(width / 2 + across, height / 2 + down, camera.target[2])
        low, high = -_OVERHANG, SPAN + _OVERHANG
        return replace(camera, target=(_clamp(x, low, high), _clamp(y, low, high), z))

    def _pivot_on_land(self) -> None:
        """Close up, turn about the land in the middle of the picture, so that it stays there."""
        if self.heights is None or self.moving or self.camera.zoom < 1.5:
            return
        if hit := pick(self.heights, self.projection(), self.size[0] / 2, self.size[1] / 2):
            self.jump(replace(self.camera, target=hit.point))


def _overhead(camera: Camera) -> Camera:
    return Camera(90.0 * round(camera.yaw / 90), _TOP_DOWN, _FILLING_ZOOM)


def _numbers(camera: Camera) -> Array:
    """Easing 1 / zoom along with the target keeps the point under the pointer still."""
    return np.array([camera.yaw, camera.pitch, 1 / camera.zoom, *camera.target])


def _clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
