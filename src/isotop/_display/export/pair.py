"""Two lands side by side, under one sky and through one camera."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from PIL import Image

from isotop._display.aim import Aim
from isotop._display.export.still import still
from isotop._scene import Scene
from isotop.render._camera import Camera, home_camera, projection
from isotop.render._frame import Renderer
from isotop.render._photo.photograph import photograph


def side_by_side(
    scenes: Sequence[Scene],
    renderer: Renderer,
    size: tuple[int, int],
    aim: Aim,
    legend: bool,
) -> Image.Image:
    """`aim` is for a picture of half the width."""
    (width, height), (left, right) = size, scenes
    highest = np.maximum(left.relief.heights, right.relief.heights)
    both = dataclasses.replace(left.relief, heights=highest)
    camera = aim.camera(dataclasses.replace(right, relief=both), width // 2, height)
    camera = camera or home_camera(both, width // 2, height)
    picture = Image.new("RGB", size)
    for scene, start, end in ((left, 0, width // 2), (right, width // 2, width)):
        photo = None
        if (
            not camera.vista
        ):  # each block is photographed in the whole frame, for a sky with no seam
            whole = photograph(scene.relief, _within(camera, start, end, size), *size).pixels
            photo = np.ascontiguousarray(whole[:, start:end])
        picture.paste(
            still(scene, renderer, end - start, height, camera, legend, photo), (start, 0)
        )
    return picture


def _within(camera: Camera, start: int, end: int, size: tuple[int, int]) -> Camera:
    """The camera that shows, between two columns, what `camera` would in a picture of just them."""
    width, height = size
    part = projection(camera, end - start, height)
    zoom = camera.zoom * part.scale / projection(camera, width, height).scale
    target = part.to_world(width / 2 - start, height / 2, camera.target[2])
    return dataclasses.replace(camera, zoom=zoom, target=target)
