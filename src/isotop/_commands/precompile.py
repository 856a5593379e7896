"""Fills the kernel cache from a child. If that fails, kernels compile where they are used."""

import contextlib
import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from isotop import views
from isotop._commands.options import SAVED_VIEW
from isotop._numeric import compiling


@contextlib.contextmanager
def drawing_compiled_alongside() -> Iterator[None]:
    """On a first run, another core compiles for drawing while this one compiles for carving."""
    with contextlib.ExitStack() as stack:

        @cache
        def start_once() -> None:
            with contextlib.suppress(OSError):
                child = stack.enter_context(_start())
                stack.callback(child.kill)

        if (os.cpu_count() or 1) > 1:
            stack.enter_context(compiling.watched_by(start_once))
        yield


def draw_a_little() -> None:
    import numpy as np

    from isotop._display.export.still import still
    from isotop._scene import Place, Spotlight, Trails
    from isotop.render._camera import Camera
    from isotop.render._cpu import CpuRenderer
    from isotop.render._frame import Frame
    from isotop.render._photo.film import dissolve
    from isotop.render._photo.photograph import photograph
    from isotop.render._shading import blend, shade
    from isotop.render._spotlight import spotlit

    one = np.ones(1)
    drop = Trails(np.ones((1, 2, 2)), one, -one, np.ones((1, 4)), one)
    scene = replace(views.create(SAVED_VIEW).scene(2), trails=drop, labels=(Place("a", 9, 9),))
    with contextlib.closing(CpuRenderer()) as renderer:
        still(scene, renderer, 640, 360)
        surface = shade(scene.relief)
        renderer.pixels(Frame(blend(surface, surface, 0.5), Camera(), 64, 36))
    nowhere = np.zeros_like(surface.heights[::2, ::2])
    spotlight = Spotlight(nowhere, nowhere, (0, 0, 0))
    spotlit(surface, spotlight)
    photo = photograph(scene.relief, Camera(), 64, 36, spotlight).pixels
    dissolve(photo, photo, 0.5)


def _start() -> "subprocess.Popen[bytes]":
    command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    return subprocess.Popen(
        command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    )


if __name__ == "__main__":
    gc.disable()
    draw_a_little()
    gc.freeze()
