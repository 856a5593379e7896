"""Whole commands, from start to exit."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from _measure import ISOTOP, Row
from _released import released

BARE = """import numba
@numba.njit(cache=True)
def double(x):
    return 2 * x
double(1.0)
"""
ROUNDS = 7
RELEASE = "0e22944"


def seconds(command: list[str], **environment: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True, env=os.environ | environment)
    return time.perf_counter() - start


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory() as directory:
        script = Path(directory, "bare.py")
        script.write_text(BARE)
        picture = [*ISOTOP, "--demo", "--output", f"{directory}/canyon.png", "--time"]
        commands = [
            [sys.executable, str(script)],
            [*picture, "12"],
            [*picture, "4284"],
            [*picture, "1000000"],
            [*ISOTOP, "--help"],
            [*ISOTOP, "--version"],
        ]
        # Taken in turn, so that a noisy spell hits them alike. The first round warms up.
        rounds = [
            [seconds([*picture, "12"], **released(RELEASE)), *map(seconds, commands)]
            for _ in range(ROUNDS + 1)
        ]
        old, bare, warm, month, years, *quick = map(
            statistics.median, zip(*rounds[1:], strict=True)
        )
        cold = seconds([*picture, "12"], NUMBA_CACHE_DIR=f"{directory}/cache")
        old_cold = seconds(
            [*picture, "12"], NUMBA_CACHE_DIR=f"{directory}/old", **released(RELEASE)
        )

    def against_bare(work: str, taken: float, most: float) -> Row:
        measured = f"{taken:.2f} s, {taken / bare:.1f} times"
        return Row(
            work, measured, f"bare numba start, {bare:.2f} s", f"{most} times", taken <= most * bare
        )

    return [
        against_bare("`--demo --time 12 --output`, warm", warm, 2.5),
        Row("The same", f"{warm:.2f} s", f"{RELEASE}, {old:.2f} s", "no slower", warm <= old),
        against_bare("The same at 30 days", month, 8),
        against_bare("The same at 19 years", years, 8),
        Row(
            "The same, first run ever",
            f"{cold:.1f} s",
            f"{RELEASE}, {old_cold:.1f} s",
            "under 30 s, and no slower",
            cold < 30 and cold <= old_cold,
        ),
        Row(
            "`--help`, `--version`",
            f"{max(quick) * 1e3:.0f} ms",
            "",
            "under 150 ms",
            max(quick) < 0.15,
        ),
    ]
