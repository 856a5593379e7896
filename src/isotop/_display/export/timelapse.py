"""A time-lapse: every few frames the land is ray-traced, and those between are cross-faded."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from isotop._base.progress import track
from isotop._display.aim import UNAIMED, Aim
from isotop._display.export import animation
from isotop._display.export.still import still, still_detail
from isotop._numeric.arrays import Array
from isotop._record.usage import Gap
from isotop._scene import Relief, Scene, Timeline
from isotop.render._frame import Renderer
from isotop.render._hud.fonts import lettering_for
from isotop.render._hud.layout import Hud, Overlay, framing
from isotop.render._photo.film import dissolve
from isotop.render._photo.photograph import photograph

DEFAULT_FPS = 15.0
_MOST_LANDS = 40
_MOST_PHOTOS = 32
_LONGEST_SECONDS = 8.0
_SECONDS_PER_LAND = 0.5


class KeptLands(NamedTuple):
    #: The times of the lands to show, in order; at least two.
    walls: Sequence[float]
    gaps: Sequence[Gap]
    #: The scene at one of `walls`, at a detail.
    scene_at: Callable[[float, int], Scene]
    timeline_at: Callable[[float], Timeline]


def evenly_spaced(
    walls: Sequence[float], gaps: Sequence[Gap], most: int = _MOST_LANDS
) -> list[float]:
    """No more lands than the eye can follow, the first and last among them."""
    if len(walls) <= most:
        return list(walls)
    ages = _ages(walls, gaps)
    wanted = np.interp(np.linspace(0, ages[-1], most), ages, range(len(walls)))
    return [walls[index] for index in sorted(set(np.rint(wanted).astype(int).tolist()))]


def export(
    lands: KeptLands,
    renderer: Renderer,
    path: Path,
    size: tuple[int, int],
    fps: float,
    legend: bool,
    aim: Aim = UNAIMED,
) -> None:
    detail = still_detail(aim.roughly, *size)
    last = len(lands.walls) - 1

    # One camera and one sun serve the whole time-lapse: those of its last land.
    final = lands.scene_at(lands.walls[last], detail)

    @functools.lru_cache(maxsize=2)
    def kept(index: int) -> Scene:
        return final if index == last else lands.scene_at(lands.walls[index], detail)

    def for_frame(place: float, scene: Scene) -> Scene:
        return dataclasses.replace(
            scene,
            trails=None,
            storms=(),
            dust=0.0,
            # Labels that jump from land to land cannot be read, so only the last has them.
            labels=scene.labels if place == last else (),
            legend=(),
            timeline=lands.timeline_at(float(np.interp(place, range(last + 1), lands.walls))),
        )

    metrics = lettering_for(*size).metrics(*size)
    clearing = Hud().clearing(for_frame(last, final), metrics, Overlay(legend))
    chosen = aim.camera(final, *size) or framing(final.relief, clearing, metrics)
    ages, fps = _ages(lands.walls, lands.gaps), animation.playable_fps(path, fps)
    steps = max(round(min(last * _SECONDS_PER_LAND, _LONGEST_SECONDS) * fps), 1)
    places = np.interp(np.linspace(0, ages[-1], steps + 1), ages, range(last + 1)).tolist()
    apart = math.ceil(steps / _MOST_PHOTOS)

    @functools.lru_cache(maxsize=2)
    def photo_at(frame: int) -> tuple[Scene, Array]:
        index = int(places[frame])
        scene = kept(index)
        relief = dataclasses.replace(scene.relief, aspect=final.relief.aspect)
        if places[frame] > index:
            relief = _between(relief, kept(index + 1).relief, places[frame] - index)
        return scene, photograph(relief, chosen, *size).pixels

    def draw(frame: int) -> Image.Image:
        before = frame if frame == steps else frame - frame % apart
        scene, photo = photo_at(before)
        if frame > before:
            after, photo = min(before + apart, steps), photo.copy()
            dissolve(photo, photo_at(after)[1], (frame - before) / (after - before))
        return still(for_frame(places[frame], scene), renderer, *size, chosen, legend, photo)

    last_frame = draw(steps)

    def frames() -> Iterator[Image.Image]:
        for frame in track("drawing the time-lapse", range(steps + 1)):
            yield last_frame if frame == steps else draw(frame)

    animation.write(path, animation.Animation(frames(), steps + 1, fps, last_frame))


def _between(old: Relief, new: Relief, share: float) -> Relief:
    mixed = {}
    for name in ("heights", "ground", "strata"):
        before, after = getattr(old, name), getattr(new, name)
        mixed[name] = (before + (after - before.astype(np.float32)) * share).astype(before.dtype)
    return dataclasses.replace(old, **mixed)


def _ages(walls: Sequence[float], gaps: Sequence[Gap]) -> list[float]:
    """Recorded seconds since the first. The land stands still in a gap, so gaps are skipped."""
    times = np.array(walls, float)
    missed = np.zeros(len(times))
    for gap in gaps:
        missed += np.clip(times - gap.start, 0, max(gap.end - gap.start, 0))
    return [0.0, *np.cumsum(np.maximum(np.diff(times - missed), 1.0)).tolist()]
