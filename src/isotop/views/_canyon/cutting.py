"""The block cut open: everything on the near side of a line is taken away, down to the plinth."""

import math
from dataclasses import replace

import numpy as np

from isotop._scene import CUT_FLOOR, DAMP, SPAN, Cut, Point, Relief, Scene, Trails

#: Just too wet for scrub and boulders, and not yet water.
_FLOOR = (70, 56, 62, DAMP + 1)
#: A cut leaves at least this many cells, and takes as many.
_MARGIN = 3


def cut_through(x: int, y: int, yaw: float) -> Cut:
    """Along the grid, and as square to a camera as that allows."""
    east, south = math.sin(math.radians(yaw)), math.cos(math.radians(yaw))
    axis = int(abs(south) >= abs(east) - 1e-9)
    at = min(max((x, y)[axis], _MARGIN), SPAN - _MARGIN)
    return Cut(axis, at, 1 if (east, south)[axis] > 0 else -1)


def beyond(cut: Cut, point: Point | tuple[float, float]) -> float:
    """How far a point is into the part that was taken away."""
    return (point[cut.axis] - cut.at) * cut.side


def is_gone(cut: Cut, point: Point) -> bool:
    return beyond(cut, point) > 1.5 and point[2] < CUT_FLOOR + 1


def on_face(cut: Cut, point: Point) -> Point:
    return (point[0], cut.at, point[2]) if cut.axis else (cut.at, point[1], point[2])


def cut_relief(relief: Relief, cut: Cut) -> Relief:
    # A cell more is left, so that the face is clear of how the rim is rounded and lit.
    line = (cut.at + cut.side) * (len(relief.heights) - 1) // SPAN
    gone = slice(line + 1, None) if cut.side > 0 else slice(line)
    area = (gone, slice(None)) if cut.axis else (slice(None), gone)
    heights, ground = relief.heights.copy(), relief.ground.copy()
    heights[area], ground[area] = CUT_FLOOR, _FLOOR
    return replace(relief, heights=heights, ground=ground, cut=cut)


def without_the_rest(scene: Scene) -> Scene:
    """A scene without the labels, storms and running water of what its cut took away."""
    cut = scene.relief.cut
    if cut is None:
        return scene
    return replace(
        scene,
        labels=tuple(it for it in scene.labels if beyond(cut, (it.x, it.y)) <= 0),
        storms=tuple(it for it in scene.storms if beyond(cut, (it.x, it.y)) <= 0),
        trails=scene.trails and _ending_at(cut, scene.trails),
        legend=(*scene.legend, "cut open: layers = whose rain"),
    )


def _ending_at(cut: Cut, trails: Trails) -> Trails:
    over = (trails.paths[..., cut.axis] - cut.at) * cut.side > -0.5
    lengths = np.where(
        over.any(axis=1), np.minimum(over.argmax(axis=1), trails.lengths), trails.lengths
    )
    return Trails(*(column[lengths > 1] for column in trails._replace(lengths=lengths)))
