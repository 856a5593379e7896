"""Pictures of a view, for programs."""

import contextlib
import os
from pathlib import Path
from typing import Any

from PIL import Image

from isotop._base import checked
from isotop._base.errors import Failure, UsageError
from isotop._display.export import output
from isotop._display.export.models import save_model
from isotop._display.export.still import still, still_detail, write_picture
from isotop._display.options import CAMERA_LIMITS
from isotop.render._camera import Camera, home_camera
from isotop.render._choice import open_renderer
from isotop.views._protocol import View

__all__ = ["draw", "save"]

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
    _check_view(view)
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


def save(view: View, path: str | os.PathLike[str], *size: int, **options: Any) -> None:
    """Write what --output would, by the path's suffix. The file is replaced in one step.

    A picture takes the arguments of `draw`, and anything else only `legend`.
    """
    _check_view(view)
    if not isinstance(path, str | os.PathLike):
        raise checked.wrong_type("path", "text or a path", path)
    file = Path(path).expanduser()
    try:
        output.check_suffix("path: save", file, output.SUFFIXES)
        output.check(file)
        if output.is_one_of(file, output.PICTURES):
            write_picture(draw(view, *size, **options), file)
            return
        legend = checked.flag("legend", options.pop("legend", True))
        if size or options:
            raise TypeError(f"{min(options, default='width')} is only for a picture")
        save_model(view, file, legend)
    except UsageError as error:
        raise ValueError(str(error)) from None
    except Failure as error:
        raise OSError(str(error)) from None


def _check_view(view: object) -> None:
    if isinstance(view, type) or not hasattr(view, "scene"):
        raise checked.wrong_type("view", "a view, such as Canyon()", view)
