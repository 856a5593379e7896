"""One finished picture."""

import itertools
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image

from isotop._base import files
from isotop._base.errors import Failure, cause_of
from isotop._display.aim import UNAIMED, Aim
from isotop._display.export.output import writing
from isotop._numeric.arrays import Array
from isotop._scene import Place, Scene
from isotop.render._camera import Camera, home_camera, projection
from isotop.render._frame import Frame, Renderer
from isotop.render._hud.fonts import lettering_for
from isotop.render._hud.layout import Hud, Overlay
from isotop.render._hud.sprites import sprites
from isotop.render._photo.photograph import photograph
from isotop.render._shading import detail_for, unlit

_SMALLEST_SCREENSHOT = 1600
#: Grainy rock and dithered sky repeat too little to be worth searching for repeats.
_PNG: dict[str, Any] = {"format": "PNG", "compress_type": zlib.Z_HUFFMAN_ONLY}
#: Colour is kept for every pixel, or thin beds and lettering would bleed.
_JPEG = {"format": "JPEG", "quality": 92, "subsampling": 0}
_ENCODINGS: dict[str, dict[str, Any]] = {
    ".png": _PNG,
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": {"format": "WEBP", "quality": 92},
}


def still(
    scene: Scene,
    renderer: Renderer,
    width: int,
    height: int,
    camera: Camera | None = None,
    legend: bool = True,
    photo: Array | None = None,
    labels: bool | None = None,
    marked: Place | None = None,
) -> Image.Image:
    """An RGB picture. Labels come and go with the legend unless `labels` says otherwise.

    The land is photographed, unless a `photo` of it is given.
    """
    camera = camera or home_camera(scene.relief, width, height)
    if photo is None:
        photo = photograph(scene.relief, camera, width, height, storms=scene.storms).pixels
    surface = unlit(scene.relief)
    lettering = lettering_for(width, height)
    labels = legend if labels is None else labels
    overlay = Overlay(legend, labels, marked=marked if labels else None)
    layout = Hud().layout(scene, surface.heights, camera, lettering.metrics(width, height), overlay)
    words = sprites(layout, lettering)
    # From so near, single drops that do not move look like scratches. Storms show the rain.
    trails = None if camera.vista else scene.trails
    frame = Frame(surface, camera, width, height, trails, scene.clock, words)
    frame = frame._replace(storms=scene.storms, photo=photo, dust=scene.dust)
    return Image.fromarray(renderer.pixels(frame)).convert("RGB")


def still_detail(camera: Camera, width: int, height: int) -> int:
    return detail_for(projection(camera, width, height).scale, live=False)


def save_picture(
    scene_of: Callable[[int], Scene],
    renderer: Renderer,
    path: Path,
    width: int,
    height: int,
    legend: bool = True,
    aim: Aim = UNAIMED,
) -> None:
    scene = scene_of(still_detail(aim.roughly, width, height))
    camera = aim.camera(scene, width, height)
    write_picture(still(scene, renderer, width, height, camera, legend, marked=aim.place), path)


def write_picture(picture: Image.Image, path: Path) -> None:
    with writing(path) as partial:
        picture.save(partial, **_ENCODINGS[path.suffix.lower()])


def screenshot_size(width: int, height: int) -> tuple[int, int]:
    """The shape of a display's picture, enlarged if it is a small one such as a terminal's."""
    factor = max(1.0, _SMALLEST_SCREENSHOT / max(width, height))
    return round(width * factor), round(height * factor)


def save_screenshot(picture: Image.Image) -> Path:
    """Write to a new file in the working directory."""
    stamp = time.strftime("isotop-%Y%m%d-%H%M%S")
    names = (f"{stamp}.png" if n == 1 else f"{stamp}-{n}.png" for n in itertools.count(1))
    try:
        path = next(path for path in map(Path, names) if not path.exists()).absolute()
        with files.replacing(path) as partial:
            picture.save(partial, **_PNG)
    except OSError as error:
        cure = "start isotop in a directory that you can write to"
        raise Failure(f"cannot save the picture: {cause_of(error)}; {cure}") from error
    return path
