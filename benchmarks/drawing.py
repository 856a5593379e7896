"""The live demo with the camera turning and the model running, by --benchmark."""

import json
import os
import subprocess

from _measure import ISOTOP, Row, median_seconds
from _released import RELEASE, released

from isotop.render._camera import Camera
from isotop.render._photo.photograph import photograph
from isotop.sources import DemoSource
from isotop.views.canyon import Canyon

FRAMES = 600


def measure(
    *flags: str, renderer: str = "cpu", frames: int = FRAMES, width: int = 1920, **environment: str
) -> dict:
    size = ["--width", str(width), "--renderer", renderer, "--benchmark", str(frames)]
    command = [*ISOTOP, "--demo", "--json", *size, *flags]
    run = subprocess.run(command, capture_output=True, check=True, env=os.environ | environment)
    return json.loads(run.stdout)


def resting() -> Row:
    canyon = Canyon(demo=True)
    canyon.replay(DemoSource().history(), 12)
    relief = canyon.scene(4).relief
    cameras = [Camera(relief.aspect.yaw, zoom=zoom) for zoom in (1, 4, 12)]
    seconds = [median_seconds(lambda c=c: photograph(relief, c, 1600, 900), 5) for c in cameras]
    measured = ", ".join(f"{each:.2f}" for each in seconds) + " s"
    work = "The resting picture, 1600 x 900, at zoom 1, 4 and 12"
    return Row(work, measured, "", "0.5 s", max(seconds) <= 0.5)


def rows() -> list[Row]:
    # Taken in turn, so that a noisy spell hits them alike.
    pairs = [(measure(), measure(**released())) for _ in range(3)]
    own, old = (sorted(runs, key=lambda run: run["fps"])[1] for runs in zip(*pairs, strict=True))
    fps, median, slow = own["fps"], own["frame_ms_p50"], own["frame_ms_p99"]
    opengl = measure(renderer="gpu", frames=20)["fps"]
    crowded = measure("--processes", "1000")["fps"]
    table = [
        Row(
            "Live demo, CPU renderer, 1920 x 1080",
            f"{fps:.0f} fps, {fps / opengl:.0f} times OpenGL",
            f"--renderer gpu, {opengl:.1f} fps",
            "30 fps, and 3 times software OpenGL",
            fps >= 30 and fps >= 3 * opengl,
        ),
        Row(
            "The same",
            f"{fps / old['fps']:.1f} times",
            f"{RELEASE}, {old['fps']:.0f} fps",
            "twice",
            fps >= 2 * old["fps"],
        ),
        Row(
            "Its slowest frames",
            f"p99 {slow:.0f} ms",
            f"median {median:.0f} ms",
            "under twice",
            slow < 2 * median,
        ),
        Row("The same, 1,000 processes", f"{crowded:.0f} fps", "", "25 fps", crowded >= 25),
    ]
    for work, run, growth in (
        ("10,000 processes", measure("--processes", "10000"), 10_000 / 192),
        ("64 busy cores", measure("--demo-cores", "64"), 64 / 0.45),
        ("3840 x 2160", measure(width=3840, frames=200), 4),
    ):
        cost = fps / run["fps"]
        measured = f"{run['fps']:.0f} fps, {cost:.1f} times the cost"
        table.append(
            Row(f"The same, {work}", measured, "", f"at most {growth:.0f} times", cost <= growth)
        )
    return [*table, resting()]
