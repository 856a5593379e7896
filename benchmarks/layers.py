"""What the layers cost, beside the last release without them."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from _measure import Row
from _released import released

from isotop._geology.canyon.layers import Layers

BEFORE = "0e22944"
#: Carves the demo's day four times, and prints each stride's CPU time and the land file's size.
CARVE = """
import importlib, json, sys, time
from isotop._record.meter import Meter
from isotop.sources import DemoSource
from isotop.views.canyon import Canyon

def timed(strides):
    seconds.append([])
    for stride in strides:
        began = time.thread_time()
        yield stride
        seconds[-1].append(time.thread_time() - began)

strides, seconds = list(map(Meter().measure, DemoSource(time=108).history())), []
for _ in range(4):
    canyon = Canyon(demo=True)
    canyon.catch_up(timed(strides), len(strides), 0)
print(json.dumps([seconds, len(importlib.import_module(sys.argv[1]).encode(canyon.dump()))]))
"""
#: Where this code and that release encode a land.
ENCODERS = "isotop._storage.save_file", "isotop._storage.format"


def carve(encoder: str, settings: dict[str, str]) -> tuple[list[list[float]], int]:
    command, environment = [sys.executable, "-c", CARVE, encoder], os.environ | settings
    done = subprocess.run(command, env=environment, capture_output=True, check=True)
    return tuple(json.loads(done.stdout))


def rows() -> list[Row]:
    with ThreadPoolExecutor() as pool:  # at once, so that whatever else runs slows both alike
        seconds, sizes = zip(*pool.map(carve, ENCODERS, ({}, released(BEFORE))), strict=True)
    own, peer = (np.min(runs, axis=0).sum() for runs in seconds)
    layers = Layers()
    mib = (
        sum(
            array.nbytes
            for array in (*layers.stacks, *layers.deposits, layers.sources, layers._cells)
        )
        / 2**20
    )
    return [
        Row(
            "Carving the demo's day, CPU time",
            f"{own:.2f} s, {own / peer - 1:+.0%}",
            f"{BEFORE}, {peer:.2f} s",
            "At most 10% more",
            own <= 1.1 * peer,
        ),
        Row("The layers' arrays", f"{mib:.1f} MiB", "", "At most 15 MiB", mib <= 15),
        Row(
            "That day's land file",
            f"{sizes[0] / 1e6:.1f} MB, {sizes[0] / sizes[1]:.2f} times",
            f"{BEFORE}, {sizes[1] / 1e6:.1f} MB",
            "At most twice",
            sizes[0] <= 2 * sizes[1],
        ),
    ]
