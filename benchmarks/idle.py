"""What a live window costs when it is left alone, and how often it draws."""

import tempfile
import time
from pathlib import Path

from _measure import Row, window
from _released import RELEASE, released

SETTLING_SECONDS = 20
#: Long enough to take in a model step, after which the land is lit again.
SECONDS = 70
#: isotop, adding a byte to the file $FRAMES for each frame.
COUNTING = """import os, runpy
from isotop.render._cpu import CpuRenderer
tally, plain = open(os.environ["FRAMES"], "wb", 0), CpuRenderer.pixels
CpuRenderer.pixels = lambda *given: tally.write(b".") and plain(*given)
runpy.run_module("isotop", run_name="__main__")
"""


def measure(**environment: str) -> tuple[float, float]:
    """Per cent of a core, and frames a second."""
    # A window that has to compile a kernel is let off its budget meanwhile.
    with window("--demo", "--duration", "10", **environment) as rehearsal:
        while rehearsal.status() != "zombie":
            time.sleep(0.5)
    with tempfile.TemporaryDirectory() as folder:
        frames = Path(folder, "frames")
        frames.touch()
        with window(program=("-c", COUNTING), FRAMES=str(frames), **environment) as viewer:
            while not frames.stat().st_size and viewer.status() != "zombie":
                time.sleep(1)
            time.sleep(SETTLING_SECONDS)
            before = frames.stat().st_size
            share = viewer.cpu_percent(SECONDS)
            return share, (frames.stat().st_size - before) / SECONDS


def rows() -> list[Row]:
    (share, fps), (old_share, old_fps) = measure(), measure(**released())
    gain = fps / share / (old_fps / old_share)
    work = "Live window left alone at rate 1, CPU renderer"
    return [
        Row(
            work, f"{share:.1f}% of a core", f"{RELEASE}, {old_share:.1f}%", "under 10%", share < 10
        ),
        Row(
            "Its frames",
            f"{fps:.1f} fps, {gain:.1f} times for the same share",
            f"{RELEASE}, {old_fps:.1f} fps",
            "5 times",
            gain >= 5,
        ),
    ]
