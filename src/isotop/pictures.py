"""Pictures of a view, for programs."""

import contextlib

from PIL import Image

from isotop._display.export.still import still, still_detail
from isotop.render._camera import Camera, home_camera
from isotop.render._choice import open_renderer
from isotop.views._protocol import View

__all__ = ["draw"]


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
    limits = {
        "width": (width, 16, 7680),
        "height": (height, 16, 7680),
        "yaw": (yaw or 0.0, -3600, 3600),
        "pitch": (pitch, 10, 90),
        "zoom": (zoom, 0.5, 12),
    }
    for name, (value, low, high) in limits.items():
        if not low <= value <= high:
            raise ValueError(f"{name} must be from {low} to {high}, not {value}")
    if renderer not in ("auto", "cpu", "gpu"):
        raise ValueError(f"renderer must be auto, cpu or gpu, not {renderer!r}")
    camera = Camera(yaw or 0.0, pitch, zoom)
    scene = view.scene(still_detail(camera, width, height))
    if yaw is None:
        home = home_camera(scene.relief, width, height)
        camera = Camera(home.yaw, pitch, home.zoom * zoom, home.target)
    with contextlib.closing(open_renderer(renderer)) as opened:
        return still(scene, opened, width, height, camera, legend)
