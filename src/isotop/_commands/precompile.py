"""Fills the kernel cache from a child. If that fails, kernels compile where they are used."""

import contextlib
import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import cast

from isotop import sources, views
from isotop._base import progress
from isotop._commands.arguments import SAVED_VIEW
from isotop.views._protocol import SavedView

#: Model seconds a second: enough for a few ticks to reach the slowest process.
_RATE = 6000
_TICKS = 3


def compile_for_recording() -> None:
    """The compiler never gives its memory back, so a recorder must not load it."""
    with contextlib.suppress(OSError):
        _start("recording", stderr=None).wait()


@contextlib.contextmanager
def drawing_compiled_alongside() -> Iterator[None]:
    """On a first run, another core compiles for drawing while this one compiles for carving."""
    with contextlib.ExitStack() as stack:

        @cache
        def start_once() -> None:
            with contextlib.suppress(OSError):
                child = stack.enter_context(_start("drawing", stderr=subprocess.DEVNULL))
                stack.callback(child.kill)

        if (os.cpu_count() or 1) > 1:
            stack.enter_context(progress.on_compiling(start_once))
        yield


def rehearse_recording() -> None:
    source = sources.DemoSource(processes=16, rate=_RATE, time=0)
    view = cast(SavedView, views.create(SAVED_VIEW, demo=True, rate=_RATE))
    for tick in range(_TICKS):
        view.record(source.sample(tick / 10))
        view.step()
    view.load(view.dump())


def rehearse_drawing() -> None:
    import numpy as np

    from isotop._display.export.still import still
    from isotop._scene import Place, Trails
    from isotop.render._cpu import CpuRenderer

    one = np.ones(1)
    drop = Trails(np.ones((1, 2, 2)), one, -one, np.ones((1, 4)), one)
    scene = replace(views.create(SAVED_VIEW).scene(2), trails=drop, labels=(Place("a", 9, 9),))
    with contextlib.closing(CpuRenderer()) as renderer:
        still(scene, renderer, 640, 360)


def _start(part: str, stderr: int | None) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-P", "-m", "isotop._commands.precompile", part]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        command, stdin=quiet, stdout=quiet, stderr=stderr, start_new_session=True
    )


if __name__ == "__main__":
    gc.disable()
    {"recording": rehearse_recording, "drawing": rehearse_drawing}[sys.argv[1]]()
    gc.freeze()
