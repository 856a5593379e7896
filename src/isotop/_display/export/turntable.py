"""An animation in which the camera circles one land, and ends where it began."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PIL import Image

from isotop._base.progress import track
from isotop._display.aim import UNAIMED, Aim
from isotop._display.export import animation
from isotop._display.export.still import still, still_detail
from isotop._scene import Scene
from isotop.render._camera import Camera
from isotop.render._frame import Renderer
from isotop.render._hud.fonts import lettering_for
from isotop.render._hud.layout import Hud, Overlay, framing

_SECONDS = 8.0


def export(
    scene_of: Callable[[int], Scene],
    renderer: Renderer,
    path: Path,
    size: tuple[int, int],
    fps: float,
    legend: bool,
    aim: Aim = UNAIMED,
) -> None:
    scene = scene_of(still_detail(aim.roughly, *size))
    camera = aim.camera(scene, *size)
    # Rain would hang in the air, and labels would jump from place to place.
    scene = replace(scene, trails=None, storms=(), dust=0.0, labels=(), scale=())
    start, fps = camera or _framing(scene, size, legend), animation.playable_fps(path, fps)
    count = round(_SECONDS * fps)

    turns = [360 * frame / count for frame in range(count)]
    if start.vista:
        from isotop.render._vista.viewpoints import circling

        cameras = circling(start, aim.place, scene.relief, turns)
    else:
        cameras = [replace(start, yaw=start.yaw + turn) for turn in turns]

    def draw(frame: int) -> Image.Image:
        return still(scene, renderer, *size, cameras[frame], legend)

    frames = map(draw, track("drawing the turntable", range(count)))
    animation.write(path, animation.Animation(frames, count, fps, draw(count - 1), hold_seconds=0))


def _framing(scene: Scene, size: tuple[int, int], legend: bool) -> Camera:
    """The home camera, drawn back until the block fits from every side."""
    metrics, relief = lettering_for(*size).metrics(*size), scene.relief
    clearing = Hud().clearing(scene, metrics, Overlay(legend))
    sides = (replace(relief, aspect=relief.aspect._replace(yaw=yaw)) for yaw in range(0, 360, 15))
    widest = min((framing(side, clearing, metrics) for side in sides), key=lambda it: it.zoom)
    return replace(widest, yaw=relief.aspect.yaw)
