"""From --camera, --vista and --look-at to a camera, once there is land to aim at."""

from dataclasses import replace
from typing import NamedTuple

from isotop._base.errors import Failure
from isotop._display.options import DisplayOptions
from isotop._scene import Place, Scene
from isotop.render._camera import Camera, chosen_camera
from isotop.render._picking import ground
from isotop.views._protocol import View

VISITING_ZOOM = 2.6


class Aim(NamedTuple):
    #: Those of --camera.
    numbers: tuple[float, ...] = ()
    #: Which viewpoint, from 1.
    vista: int | None = None
    place: Place | None = None

    @property
    def roughly(self) -> Camera:
        """A camera that sees as much detail."""
        usual = Camera(zoom=VISITING_ZOOM if self.place else 1.0)
        return self._overridden(Camera(vista=True) if self.vista else usual)

    def camera(self, scene: Scene, width: int, height: int) -> Camera | None:
        """None for the block's home camera."""
        relief, place = scene.relief, self.place
        if self.vista:
            from isotop.render._vista.viewpoints import clear_of_rock, landmarks, viewpoints

            subjects = [place] if place else landmarks(relief, scene.labels)
            best = viewpoints(relief, subjects, width, height, self.vista, centred=bool(place))[-1]
            return clear_of_rock(self._overridden(best), relief)
        if place:
            target = place.x, place.y, ground(relief.heights, place.x, place.y)
            return self._overridden(Camera(relief.aspect.yaw, zoom=VISITING_ZOOM, target=target))
        return chosen_camera(self.numbers)

    def _overridden(self, camera: Camera) -> Camera:
        own = camera.yaw, camera.pitch, camera.zoom, *camera.target
        yaw, pitch, zoom, x, y, z = *self.numbers, *own[len(self.numbers) :]
        return replace(camera, yaw=yaw, pitch=pitch, zoom=zoom, target=(x, y, z))


UNAIMED = Aim()


def aim_of(options: DisplayOptions, view: View) -> Aim:
    places = view.find(options.look_at) if options.look_at else [None]
    if not places:
        raise Failure(f"--look-at: no plot matches {options.look_at!r}; --report lists them")
    return Aim(options.camera, options.vista, places[0])


def as_flags(camera: Camera) -> str:
    """What to type to have this camera again."""
    numbers = f"{camera.yaw % 360:.1f},{camera.pitch:.1f},{camera.zoom:.2f}"
    place = ",".join(f"{along:.1f}" for along in camera.target)
    return f"{'--vista ' if camera.vista else ''}--camera {numbers},{place}"
