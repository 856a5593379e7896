"""Writes the page. Plots appear in it by label and number only."""

import base64
import contextlib
import dataclasses
import hashlib
import json
import re
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from html import escape
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from PIL import Image

from isotop._base import times
from isotop._base.progress import track
from isotop._base.text import printable
from isotop._display.export.models.block import FACING
from isotop._display.export.output import writing
from isotop._display.export.page import lands, panels
from isotop._display.export.page.story import Story, shown_time
from isotop._display.export.page.table import table
from isotop._display.export.sharing import landmarks
from isotop._display.export.still import still
from isotop._display.options import CAMERA_LIMITS
from isotop._names.naming import PLAIN, Naming
from isotop._numeric.arrays import Array
from isotop._scene import BOTTOM, SPAN, TOP, Scene
from isotop.model import Plot
from isotop.render import _daylight
from isotop.render._camera import Camera, home_camera
from isotop.render._cpu import CpuRenderer
from isotop.render._photo.photograph import photograph
from isotop.render._photo.textures import grain_tile, joints_tile
from isotop.render._shading import LIGHT_RANGE
from isotop.render._sky import backdrop
from isotop.views._protocol import SavedView, View

#: Both have the block's own shape.
_PHOTO_SIZE, _STILL_SIZE = (2472, 1600), (1236, 800)
#: Each comes after those that it imports.
_SCRIPTS = ("unpack", "camera", "ground", "painter", "labels", "gestures", "panels", "main")
_IMPORT_OR_EXPORT = re.compile(r"^(?:import [^;]*;\n|export )", re.MULTILINE)
_SHADER_CONSTANTS = {
    "SPAN": SPAN,
    "BOTTOM": BOTTOM,
    "TOP": TOP,
    "LIGHT_RANGE": LIGHT_RANGE,
    "THICKEST_HAZE": _daylight.THICKEST_HAZE,
}
#: Nothing can be fetched, and only the page's own style and script apply.
_POLICY = (
    "default-src 'none'; img-src data:; style-src {}; script-src {}; "
    "base-uri 'none'; form-action 'none'"
)


class _Plots:
    """Numbers the plots. Those that the settings give one label share a number."""

    def __init__(self, naming: Naming) -> None:
        self._naming = naming
        self._given = {Plot("", rule.label) for rule in naming.rules}
        self._keys: dict[Plot, int] = {}
        self.entries: list[dict[str, Any]] = []

    def key_of(self, plot: Plot) -> int:
        """The plot may be as recorded, or as shown."""
        shown = plot if plot in self._given else self._naming.shown(plot)
        if shown not in self._keys:
            self._keys[shown] = len(self.entries)
            # A cell is a hash of the real name, which a plot that a rule names must not give away.
            if shown in self._given:
                self.entries.append({"label": printable(shown.name), "cell": None})
            else:
                self.entries.append({"label": self._naming.label(plot), "cell": plot.cell})
        return self._keys[shown]


def save_page(
    view: View,
    path: Path,
    story: Story | None,
    origin: Sequence[str] = (),
    legend: bool = True,
    camera: Camera | None = None,
) -> None:
    """`origin` is whose history it is. Without a story, the page has only the land."""
    plots = _Plots(view.naming if isinstance(view, SavedView) else PLAIN)
    scene = _shared(view.scene(4), story, legend)
    home = home_camera(scene.relief, *_PHOTO_SIZE)
    start = camera or home
    taken = dataclasses.replace(home, yaw=start.yaw, pitch=start.pitch)
    with ThreadPoolExecutor(2) as pool:  # packing lets other threads run
        pictures = pool.submit(_pictures, scene, taken, legend)
        stops = _stops(view, scene, story, plots, legend, pool)
        photo, first_picture = pictures.result()
    beside, below = _panels(story, stops, plots)
    relief = scene.relief
    data = {
        "lands": stops,
        "plots": plots.entries,
        "start": dataclasses.asdict(start),
        "limits": CAMERA_LIMITS,
        "photo": {"picture": photo, "camera": dataclasses.asdict(taken)},
        "sun": _daylight.lamps(relief.aspect)[:2],
        "faces": [_daylight.face_light(*way, relief.aspect) for way in FACING],
        "joints": _tile(joints_tile()),
        "grain": _tile(0.5 + grain_tile()[..., 0] / 7),
        "readings": story.timeline.readings if story and story.timeline else (),
        "shaders": _shaders(),
    }
    sky = backdrop(160, 144, relief.aspect)[..., :3]
    style = _source("page.css").replace("SKY", lands.webp(sky, 100, lossless=True))
    script = "".join(_IMPORT_OR_EXPORT.sub("", _source(f"{name}.js")) for name in _SCRIPTS)
    key = (f"<span>{panels.dot(colour)}{panels.name(text)}</span>" for text, colour in scene.key)
    page = Template(_source("page.html")).substitute(
        policy=_POLICY.format(_digest(style), _digest(script)),
        title=escape(origin[0] if origin else "a machine's history as land"),
        origin=escape("; ".join(origin[1:])),
        style=style,
        still=first_picture,
        description=escape(", ".join(["The land", *(place.text for place in scene.labels)])),
        legend="".join(f"<span>{escape(phrase)}</span>" for phrase in scene.legend),
        key="".join(key),
        beside=beside,
        below=below,
        # With no "<", nothing in it can end the element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
    )
    with writing(path) as partial:
        partial.write_bytes(page.encode())


def _shared(scene: Scene, story: Story | None, legend: bool) -> Scene:
    """Only what the page shows of a scene."""
    if not legend:
        return Scene(scene.relief)
    phrases = panels.safe(scene.legend, story.troubles if story else ())
    return Scene(scene.relief, labels=landmarks(scene), legend=tuple(phrases), key=scene.key)


def _pictures(scene: Scene, camera: Camera, labels: bool) -> tuple[str, str]:
    """A photo to drape over the land, and the still that is shown until that is drawn."""
    photo = photograph(scene.relief, camera, *_PHOTO_SIZE).pixels
    small, behind = (
        np.array(Image.fromarray(pixels).reduce(_PHOTO_SIZE[0] // _STILL_SIZE[0]))
        for pixels in (photo, backdrop(*_PHOTO_SIZE, scene.relief.aspect))
    )
    with contextlib.closing(CpuRenderer()) as renderer:
        first = still(scene, renderer, *_STILL_SIZE, camera, False, small, labels)
    # The page has a sky of its own.
    opaque = (np.asarray(first) != behind[..., :3]).any(axis=2) * np.uint8(255)
    return lands.webp(photo[..., :3], 80), lands.webp(np.dstack([np.asarray(first), opaque]), 80)


def _stops(
    view: View,
    last: Scene,
    story: Story | None,
    plots: _Plots,
    legend: bool,
    pool: ThreadPoolExecutor,
) -> list[dict[str, Any]]:
    """The lands on the slider, in order. The view is left showing what it showed."""
    packing: list[tuple[dict[str, Any], Future[dict[str, Any]]]] = []
    grain = view.consulted.grain() if isinstance(view, SavedView) else 60

    def add(of: View, scene: Scene, wall: float | None, **given: object) -> None:
        facts: dict[str, Any] = {
            "wall": wall,
            "when": times.brief(wall, grain) if wall else "",
            "position": 1.0,
            "labels": [place._asdict() for place in scene.labels],
            "legend": scene.legend,
            **given,
        }
        if story and story.timeline and wall:
            since, until = story.axis
            facts["position"] = min(max((wall - since) / (until - since), 0), 1)
        if isinstance(of, SavedView):
            facts |= lands.packed_regions(of.regions(), plots.key_of)
        fine = scene is last or wall is None
        packing.append((facts, pool.submit(lands.packed_relief, scene.relief, fine)))

    if story is None or not isinstance(view, SavedView):
        add(view, last, None)
    elif before := story.before:
        add(view, last, None, when="after")
        add(before, _shared(before.scene(4), story, legend), None, when="before", position=0)
    else:
        add(view, last, shown_time(view))
        viewed = view.viewed_time
        try:
            for wall in track("packing the history", story.walls[::-1]):
                # A moment early, so that its plots are those of the period that led up to it.
                shown = view.travel(wall - grain / 120)
                if shown < packing[-1][0]["wall"]:  # a time in a gap leads to a later land
                    add(view, _shared(view.scene(2), story, legend), shown)
        finally:
            view.act("now")
            if viewed is not None:
                view.travel(viewed)
    return [facts | packed.result() for facts, packed in reversed(packing)]


def _panels(story: Story | None, stops: list[dict[str, Any]], plots: _Plots) -> tuple[str, str]:
    """What stands beside the land, and what below it."""
    if story is None:
        return "", ""
    colours = {each["plot"]: each["colour"] for stop in stops for each in stop["regions"]}
    sections = table(story, plots.key_of, colours)
    if story.timeline is None:
        return f"<aside>{sections}</aside>", panels.before_and_after() if story.before else ""
    sections += panels.findings(story, plots.key_of)
    keys = {entry["label"]: key for key, entry in reversed([*enumerate(plots.entries)])}
    return f"<aside>{sections}</aside>", panels.timeline(story.timeline, stops[-1]["when"], keys)


def _tile(values: Array) -> str:
    """One of the resting picture's patterns, for detail that is finer than the land's."""
    grey = (values[:-1, :-1].clip(0, 1) * 255).astype(np.uint8)
    return lands.webp(np.dstack([grey] * 3), 80)


def _shaders() -> dict[str, str]:
    constants = ", ".join(f"{name} = {value:f}" for name, value in _SHADER_CONSTANTS.items())
    head = (
        "#version 300 es\nprecision highp float;\nprecision highp sampler2D;\n"
        f"const float {constants};\nconst vec3 HAZE = vec3{_daylight.HAZE} / 255.0;\n"
    )
    return {stage: head + _source(f"land.{stage}") for stage in ("vert", "frag")}


def _source(name: str) -> str:
    return resources.files(__package__).joinpath("web", name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
