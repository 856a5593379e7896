"""The camera that --camera asks for."""

from isotop._display.options import CAMERA_LIMITS
from isotop.render._camera import Camera


def chosen_camera(numbers: tuple[float, ...]) -> Camera | None:
    given = dict(zip(CAMERA_LIMITS, numbers, strict=False))
    return Camera(**given) if given else None  # type: ignore[arg-type]
