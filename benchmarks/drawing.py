"""The live demo with the camera turning and the model running, by --benchmark."""

import json
import subprocess

from _measure import ISOTOP, Row

FRAMES = 600


def measure(*flags: str, renderer: str = "cpu", frames: int = FRAMES, width: int = 1920) -> dict:
    size = ["--width", str(width), "--renderer", renderer, "--benchmark", str(frames)]
    command = [*ISOTOP, "--demo", "--json", *size, *flags]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def rows() -> list[Row]:
    own = sorted((measure() for _ in range(3)), key=lambda run: run["fps"])[1]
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
    return table
