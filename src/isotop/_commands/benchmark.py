"""--benchmark: the live view with no display, drawn as fast as it will go."""

import contextlib
import itertools
import json
import math
import statistics
import time
from dataclasses import replace

from isotop._commands.options import Options
from isotop._display.aim import aim_of
from isotop._display.viewer.viewer import Viewer
from isotop._session import Session
from isotop.render._choice import open_renderer
from isotop.render._hud.fonts import lettering_for
from isotop.render._hud.sprites import sprites

_DEGREES_PER_FRAME = 0.6
#: The first frames load kernels and fonts.
_WARM_UP_FRAMES = 5
_UNLIMITED_FPS = 1e6


def run(session: Session, options: Options) -> None:
    assert options.benchmark
    lettering = lettering_for(options.width, options.height)
    metrics = lettering.metrics(options.width, options.height)
    finished: list[float] = []
    with (
        contextlib.closing(open_renderer(options.renderer)) as renderer,
        Viewer(session, renderer, metrics, _UNLIMITED_FPS, not options.no_legend) as viewer,
    ):
        home, viewer.rig.aim = viewer.rig.camera, aim_of(options, session.view)
        if options.vista:  # where it stands depends on the land
            while not viewer.draw():
                time.sleep(viewer.rest())
            home = viewer.rig.camera
        while len(finished) < _WARM_UP_FRAMES + options.benchmark:
            viewer.rig.jump(replace(home, yaw=home.yaw + len(finished) * _DEGREES_PER_FRAME))
            if shot := viewer.draw():
                words = sprites(shot.layout, lettering)
                renderer.pixels(shot.frame._replace(sprites=words))
                finished.append(time.perf_counter())
            else:
                time.sleep(viewer.rest())
    ends = finished[_WARM_UP_FRAMES - 1 :]
    frame_ms = sorted(1000 * (end - start) for start, end in itertools.pairwise(ends))
    fps = 1000 / statistics.mean(frame_ms)
    median, slow = statistics.median(frame_ms), frame_ms[math.ceil(0.99 * len(frame_ms)) - 1]
    if options.json:
        figures = {"fps": fps, "frame_ms_p50": median, "frame_ms_p99": slow}
        rounded = {name: round(figure, 2) for name, figure in figures.items()}
        print(json.dumps({"renderer": renderer.name, "frames": len(frame_ms), **rounded}, indent=2))
    else:
        print(
            f"{len(frame_ms)} frames of {options.width} x {options.height} on the {renderer.name} "
            f"renderer: {fps:.1f} fps, median {median:.1f} ms, 99th percentile {slow:.1f} ms"
        )
