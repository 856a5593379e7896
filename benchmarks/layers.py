"""What the layers cost, beside the last release without them."""

import json
import os
import subprocess
import sys

import numpy as np
from _measure import Row
from _released import released

from isotop._geology.canyon.layers import Layers

BEFORE = "0e22944"
#: Carves the demo's first day twice, and prints each stride's CPU time and the land file's size.
CARVE = """
import importlib, json, sys, time
from isotop.sources import DemoSource
from isotop.views.canyon import Canyon

def timed(strides):
    seconds.append([])
    for stride in strides:
        began = time.thread_time()
        yield stride
        seconds[-1].append(time.thread_time() - began)

class Timed(Canyon):
    def catch_up(self, strides, *rest):
        super().catch_up(timed(strides), *rest)

history, seconds = DemoSource(time=108).history(), []
for _ in range(2):
    canyon = Timed(demo=True)
    canyon.replay(history, 0)
print(json.dumps([seconds, len(importlib.import_module(sys.argv[1]).encode(canyon.dump()))]))
"""
#: Where this code and that release encode a land.
ENCODERS = "isotop._storage.save_file", "isotop._storage.format"


def rows() -> list[Row]:
    seconds, sizes = ([], []), [0, 0]
    for side in (0, 1) * 2:
        environment = os.environ | (released(BEFORE) if side else {})
        command = [sys.executable, "-c", CARVE, ENCODERS[side]]
        done = subprocess.run(command, env=environment, capture_output=True, check=True)
        runs, sizes[side] = json.loads(done.stdout)
        seconds[side].extend(runs)
    own, peer = (np.min(runs, axis=0).sum() for runs in seconds)
    layers = Layers()
    mib = sum(array.nbytes for array in (*layers.stacks, *layers.deposits, layers.sources)) / 2**20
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
