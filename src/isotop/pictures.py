"""Pictures of a view, for programs."""

import contextlib

from PIL import Image

from isotop._base import checked
from isotop._display.export.still import still, still_detail
from isotop._display.options import CAMERA_LIMITS
from isotop.render._camera import Camera, home_camera
from isotop.render._choice import open_renderer
from isotop.views._protocol import View

__all__ = ["draw"]

_SIDES = (16, 7680)


def draw(
    view: View,
    width: int = 1600,
    height: int = 900,
    *,
    yaw: float | None = None,
    pitch: float = 30.0,
    zoom: float = 1.0,
    legend: bool = True,
    renderer: str = "auto",
) -> Image.Image:
    """An RGB picture. Angles are degrees round the block and above the horizon.

    Without `yaw`, the camera faces the land's best side.
    """
    if isinstance(view, type) or not hasattr(view, "scene"):
        raise checked.wrong_type("view", "a view, such as Canyon()", view)
    # A size is often worked out, as in width * 9 / 16.
    width = round(checked.number("width", width, *_SIDES))
    height = round(checked.number("height", height, *_SIDES))
    yaw = None if yaw is None else checked.number("yaw", yaw, *CAMERA_LIMITS["yaw"])
    pitch = checked.number("pitch", pitch, *CAMERA_LIMITS["pitch"])
    zoom = checked.number("zoom", zoom, *CAMERA_LIMITS["zoom"])
    checked.choice("renderer", renderer, ("auto", "cpu", "gpu"))
    legend = checked.flag("legend", legend)
    camera = Camera(yaw or 0.0, pitch, zoom)
    scene = view.scene(still_detail(camera, width, height))
    if yaw is None:
        home = home_camera(scene.relief, width, height)
        camera = Camera(home.yaw, pitch, home.zoom * zoom, home.target)
    with contextlib.closing(open_renderer(renderer)) as opened:
        return still(scene, opened, width, height, camera, legend)
