"""Pictures of a view, for programs."""

import contextlib
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from isotop._base import checked
from isotop._base.errors import Failure, UsageError
from isotop._base.times import Span
from isotop._display.aim import Aim
from isotop._display.daytime import Daytime
from isotop._display.export import output
from isotop._display.export.models import save_model
from isotop._display.export.page.document import save_page
from isotop._display.export.page.story import Story, story_of
from isotop._display.export.still import still, still_detail, write_picture
from isotop._display.options import CAMERA_LIMITS, MOST_VISTAS, VISTA_PITCHES
from isotop._insight.report import Report, of_span
from isotop._insight.selection import Selection
from isotop._insight.span_history import SpanHistory
from isotop.render._camera import Camera, home_camera
from isotop.render._choice import open_renderer
from isotop.views._protocol import SavedView, View

__all__ = ["draw", "save"]

_SIDES = (16, 7680)


def draw(
    view: View,
    width: int = 1600,
    height: int = 900,
    *,
    yaw: float | None = None,
    pitch: float | None = None,
    zoom: float = 1.0,
    legend: bool = True,
    renderer: str = "auto",
    vista: int = False,
    sky: str = "dusk",
) -> Image.Image:
    """An RGB picture. Angles are degrees round the block and above the horizon.

    Without `yaw`, the camera faces the land's best side. `vista` is True or a viewpoint's number,
    and `sky` is what --sky takes.
    """
    _check_view(view)
    # A size is often worked out, as in width * 9 / 16.
    width = round(checked.number("width", width, *_SIDES))
    height = round(checked.number("height", height, *_SIDES))
    yaw = None if yaw is None else checked.number("yaw", yaw, *CAMERA_LIMITS["yaw"])
    number = checked.number(
        "vista", int(vista) if isinstance(vista, bool) else vista, 0, MOST_VISTAS
    )
    if number % 1:
        raise ValueError(f"vista must be True or a whole number, not {vista}")
    if pitch is not None:
        pitch = checked.number("pitch", pitch, *VISTA_PITCHES if vista else CAMERA_LIMITS["pitch"])
    zoom = checked.number("zoom", zoom, *CAMERA_LIMITS["zoom"])
    checked.choice("renderer", renderer, ("auto", "cpu", "gpu"))
    legend = checked.flag("legend", legend)
    if not isinstance(sky, str):
        raise checked.wrong_type("sky", 'text, such as "now"', sky)
    try:
        daytime = Daytime(sky, flag="sky")
    except UsageError as error:
        raise ValueError(str(error)) from None
    camera = Camera(yaw or 0.0, Camera.pitch if pitch is None else pitch, zoom, vista=bool(vista))
    scene = daytime.over(view.scene(still_detail(camera, width, height)))
    if best := Aim(vista=int(number)).camera(scene, width, height):
        yaw, pitch = best.yaw if yaw is None else yaw, best.pitch if pitch is None else pitch
        camera = replace(best, yaw=yaw, pitch=pitch, zoom=zoom)
    elif yaw is None:
        home = home_camera(scene.relief, width, height)
        camera = Camera(home.yaw, camera.pitch, home.zoom * zoom, home.target)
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
        if output.is_one_of(file, output.MODELS):
            save_model(view, file, legend)
        else:
            save_page(view, file, _story(view), legend=legend)
    except UsageError as error:
        raise ValueError(str(error)) from None
    except Failure as error:
        raise OSError(str(error)) from None


def _story(view: View) -> Story | None:
    """A canyon that was fed by hand has no history, but it has totals."""
    if not isinstance(view, SavedView):
        return None
    history, span = view.consulted, Span(until=view.viewed_time or math.inf)
    span, selection = history.span or span, Selection(naming=view.naming)
    if isinstance(history, SpanHistory):
        selection = history.selection
    now = view.cursor.wall if view.cursor else 0.0
    report = of_span(history, span, now) if history.extent() else Report(view.totals())
    return story_of(view, report, span, now, selection)


def _check_view(view: object) -> None:
    if isinstance(view, type) or not hasattr(view, "scene"):
        raise checked.wrong_type("view", "a view, such as Canyon()", view)
