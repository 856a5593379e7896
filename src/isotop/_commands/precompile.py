"""Gets drawing ready on another core while the land is carved. If that fails, it is only slower."""

import contextlib
import gc
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from isotop._commands.options import Options
from isotop._commands.playlist import SAVED_VIEW
from isotop._numeric import compiling

if TYPE_CHECKING:
    from isotop._scene import Scene
    from isotop.render._camera import Camera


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


@contextlib.contextmanager
def still_prepared_alongside(options: Options) -> Iterator[None]:
    """Meanwhile, a thread makes the textures that every picture needs, and loads the kernels."""
    uncompiled, ended = threading.Event(), threading.Event()
    threads_that_only_load: set[int] = set()

    def before_compiling() -> None:
        uncompiled.set()
        # Carving, or a run that was interrupted, must not wait while the thread compiles.
        if ended.is_set() or threading.get_ident() in threads_that_only_load:
            raise CancelledError

    def prepare() -> None:
        from isotop._base.units import SIZE
        from isotop._geology.canyon.drainage import way_preferences

        way_preferences(SIZE)  # first, as carving soon needs it

        from isotop._display.aim import Aim
        from isotop._display.export.still import still_detail
        from isotop.views._canyon.look.paint import textures

        camera = Aim(options.camera, options.vista).roughly
        textures(still_detail(camera, options.width, options.height))
        # numba compiles under one lock, so uncached kernels are left to the child process.
        if not uncompiled.is_set():
            threads_that_only_load.add(threading.get_ident())
            _draw_flat_land(camera if options.vista else None)

    with compiling.watched_by(before_compiling), ThreadPoolExecutor(1) as aside:
        if (os.cpu_count() or 1) > 1 and options.view == SAVED_VIEW:
            aside.submit(prepare)
        try:
            yield
        finally:
            ended.set()


def _draw_flat_land(camera: "Camera | None" = None) -> "Scene":
    import numpy as np

    from isotop._base.units import SIZE
    from isotop._display.export.still import still
    from isotop._scene import Place, Scene, Trails
    from isotop.render._cpu import CpuRenderer
    from isotop.render._photo.outcrops import no_bedding
    from isotop.views._canyon.landscape import Landscape
    from isotop.views._canyon.look.paint import paint

    level, one = np.zeros((SIZE, SIZE), np.float32), np.ones(1)
    sediment, receivers = np.zeros((SIZE, SIZE, 4), np.float32), np.zeros_like(level, np.int32)
    relief = paint(Landscape(level, level, sediment, level, level, receivers), 1)
    drop = Trails(np.ones((1, 2, 2)), one, -one, np.ones((1, 4)), one)
    scene = Scene(replace(relief, bedding=no_bedding()), trails=drop, labels=(Place("a", 9, 9),))
    with contextlib.closing(CpuRenderer()) as renderer:
        still(scene, renderer, 320, 180, camera)
    return scene


def run_drawing_kernels() -> None:
    import numpy as np

    from isotop._geology.canyon.drainage import upstream
    from isotop._scene import Spotlight
    from isotop.render._camera import Camera
    from isotop.render._cpu import CpuRenderer
    from isotop.render._frame import Frame
    from isotop.render._photo.film import dissolve
    from isotop.render._photo.photograph import photograph
    from isotop.render._shading import blend, shade
    from isotop.render._spotlight import spotlit

    scene = _draw_flat_land()
    upstream(np.zeros((2, 2), np.int32), np.ones((2, 2), np.bool_))  # for the labels
    surface = shade(scene.relief)
    with contextlib.closing(CpuRenderer()) as renderer:
        renderer.pixels(Frame(blend(surface, surface, 0.5), Camera(), 64, 36))
    nowhere = np.zeros_like(surface.heights)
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
    run_drawing_kernels()
    gc.freeze()
