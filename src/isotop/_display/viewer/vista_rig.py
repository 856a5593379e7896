"""A camera that can also stand on the land, where the same controls look round and walk."""

import math
from dataclasses import replace

from isotop._display.aim import Aim
from isotop._display.options import MOST_VISTAS, VISTA_PITCHES
from isotop._display.viewer.rig import FLIGHT, Rig
from isotop._scene import Place, Point, Scene
from isotop.render._camera import FOCUS, Camera

_STRIDE_CELLS = 8.0
#: A vista turns by this share of the degrees that the block would, and rises this many cells for
#: each degree that the block would tilt.
_TURN, _RISE = 1 / 3, 0.5


class VistaRig(Rig):
    """Among the block's cameras it is a plain Rig."""

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__(size)
        #: What to point at when there is first a scene.
        self.aim = Aim()
        self._scene: Scene | None = None
        self._number = 1

    def take_in(self, scene: Scene) -> None:
        first, self._scene = self._scene is None, scene
        if first:
            self._number = self.aim.vista or 1
            self.start_at(self.aim.camera(scene, *self.size))
        elif self.goal.vista and not self.moving:  # the land may have risen
            self.jump(self.goal)

    def toggle_vista(self) -> None:
        if self.goal.vista:
            self._chosen = False
            self.jump(self._home)
        else:
            self._go_to(Aim(vista=self._number))

    def next_viewpoint(self) -> None:
        self._number = self._number % MOST_VISTAS + 1 if self.goal.vista else self._number
        self._go_to(Aim(vista=self._number))

    def advance(self, now: float) -> None:
        super().advance(now)
        if self.moving:
            self.camera = self._allowed(self.camera)

    def jump(self, camera: Camera) -> None:
        super().jump(self._allowed(camera))

    def drag(self, across: float, down: float) -> None:
        if not self.goal.vista:
            return super().drag(across, down)
        camera, focal = self.camera, self.projection().scale * FOCUS
        pitch = math.degrees(math.atan(math.tan(math.radians(camera.pitch)) - down / focal))
        yaw = camera.yaw + math.degrees(across / focal)
        return self.jump(replace(camera, yaw=yaw, pitch=pitch))

    def nudge(self, across: int, down: int) -> None:
        if not self.goal.vista:
            return super().nudge(across, down)
        (x, y, z), yaw = self.goal.target, math.radians(self.goal.yaw)
        x += _STRIDE_CELLS * (across * math.cos(yaw) + down * math.sin(yaw))
        y += _STRIDE_CELLS * (down * math.cos(yaw) - across * math.sin(yaw))
        return self._send(replace(self.goal, target=(x, y, z)))

    def orbit(self, yaw: float, pitch: float) -> None:
        if not self.goal.vista:
            return super().orbit(yaw, pitch)
        x, y, z = self.goal.target
        turned = replace(self.goal, yaw=self.goal.yaw - _TURN * yaw)
        return self._send(replace(turned, target=(x, y, z + _RISE * pitch)))

    def toggle_top_down(self) -> None:
        if self.goal.vista:
            self.toggle_vista()
        super().toggle_top_down()

    def set_home(self, home: Camera, at_once: bool) -> None:
        self._chosen |= self.goal.vista
        super().set_home(home, at_once)

    def reset(self) -> None:
        return self._go_to(Aim(vista=self._number)) if self.goal.vista else super().reset()

    def fly_to(self, point: Point, turn: float = 0.0) -> None:
        if not self.goal.vista:
            return super().fly_to(point, turn)
        return self._go_to(Aim(vista=1, place=Place("", *point[:2])))

    def _go_to(self, aim: Aim) -> None:
        if not (camera := self._scene and aim.camera(self._scene, *self.size)):
            return
        if self.goal.vista:
            self._send(replace(camera, yaw=self._nearest_turn(camera.yaw)), FLIGHT)
        else:
            self.jump(camera)

    def _send(self, goal: Camera, ease: float | None = None) -> None:
        super()._send(self._allowed(goal), ease)

    def _panned(self, camera: Camera, across: float, down: float) -> Camera:
        """A vista's zoom is a lens's, and leaves the eye where it is."""
        return camera if camera.vista else super()._panned(camera, across, down)

    def _allowed(self, camera: Camera) -> Camera:
        if not (camera.vista and self._scene):
            return camera
        from isotop.render._vista.viewpoints import clear_of_rock

        pitch = min(max(camera.pitch, VISTA_PITCHES[0]), VISTA_PITCHES[1])
        return clear_of_rock(replace(camera, pitch=pitch), self._scene.relief)
