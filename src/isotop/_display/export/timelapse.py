"""A time-lapse: a few lands are lit, and the frames between them are blends."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from isotop._base.progress import track
from isotop._display.export import animation
from isotop._display.export.still import still, still_detail
from isotop._record.usage import Gap
from isotop._scene import Scene, Timeline
from isotop.render._camera import Camera
from isotop.render._frame import Renderer, Surface
from isotop.render._hud.fonts import lettering_for
from isotop.render._hud.layout import Hud, Overlay, framing
from isotop.render._shading import blend, shade

DEFAULT_FPS = 15.0
_MOST_LANDS = 40
_LONGEST_SECONDS = 8.0
_SECONDS_PER_LAND = 0.5


class Film(NamedTuple):
    #: The times of the lands to show, in order; at least two.
    walls: Sequence[float]
    gaps: Sequence[Gap]
    #: The scene at one of `walls`, at a detail.
    scene_at: Callable[[float, int], Scene]
    timeline_at: Callable[[float], Timeline]


def evenly_spaced(walls: Sequence[float], gaps: Sequence[Gap]) -> list[float]:
    """No more lands than the eye can follow, the first and last among them."""
    if len(walls) <= _MOST_LANDS:
        return list(walls)
    ages = _ages(walls, gaps)
    wanted = np.interp(np.linspace(0, ages[-1], _MOST_LANDS), ages, range(len(walls)))
    return [walls[index] for index in sorted(set(np.rint(wanted).astype(int).tolist()))]


def export(
    film: Film,
    renderer: Renderer,
    path: Path,
    size: tuple[int, int],
    fps: float,
    legend: bool,
    camera: Camera | None = None,
) -> None:
    detail = still_detail(camera or Camera(), *size)
    last = len(film.walls) - 1

    # One camera and one sun serve the whole film: those of its last land.
    final = film.scene_at(film.walls[last], detail)

    @functools.lru_cache(maxsize=2)
    def lit(index: int) -> tuple[Scene, Surface]:
        scene = final if index == last else film.scene_at(film.walls[index], detail)
        return scene, shade(dataclasses.replace(scene.relief, aspect=final.relief.aspect))

    def staged(place: float) -> tuple[Scene, Surface]:
        index = int(place)
        scene, surface = lit(index)
        if place > index:
            surface = blend(surface, lit(index + 1)[1], place - index)
        wall = float(np.interp(place, range(last + 1), film.walls))
        scene = dataclasses.replace(
            scene,
            trails=None,
            storms=(),
            # Labels that jump from land to land cannot be read, so only the last has them.
            labels=scene.labels if index == last else (),
            legend=(),
            timeline=film.timeline_at(wall),
        )
        return scene, surface

    metrics = lettering_for(*size).metrics(*size)
    clearing = Hud().clearing(staged(last)[0], metrics, Overlay(legend))
    camera = camera or framing(final.relief, clearing, metrics)

    def draw(place: float) -> Image.Image:
        scene, surface = staged(place)
        return still(scene, renderer, *size, camera, legend, surface)

    ages, fps = _ages(film.walls, film.gaps), animation.playable_fps(path, fps)
    length = max(round(min(last * _SECONDS_PER_LAND, _LONGEST_SECONDS) * fps), 1) + 1
    places = np.interp(np.linspace(0, ages[-1], length), ages, range(last + 1)).tolist()
    finale = draw(last)

    def frames() -> Iterator[Image.Image]:
        for place in track("drawing the time-lapse", places):
            yield finale if place == last else draw(place)

    animation.write(path, animation.Reel(frames(), length, fps, finale))


def _ages(walls: Sequence[float], gaps: Sequence[Gap]) -> list[float]:
    """Recorded seconds since the first. The land stands still in a gap, so gaps are skipped."""
    times = np.array(walls, float)
    missed = np.zeros(len(times))
    for gap in gaps:
        missed += np.clip(times - gap.start, 0, max(gap.end - gap.start, 0))
    return [0.0, *np.cumsum(np.maximum(np.diff(times - missed), 1.0)).tolist()]
