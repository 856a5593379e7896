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
import json, time
from isotop._storage import save_file
from isotop.sources import DemoSource
from isotop.views.canyon import Canyon

class Timed(list):
    def __iter__(self):
        for snapshot in super().__iter__():
            began = time.thread_time()
            yield snapshot
            seconds[-1].append(time.thread_time() - began)

history, seconds = Timed(DemoSource(time=108).history()), []
for _ in range(2):
    seconds.append([])
    canyon = Canyon(demo=True)
    canyon.catch_up(iter(history), len(history), 0)
print(json.dumps([seconds, len(save_file.encode(canyon.dump()))]))
"""


def rows() -> list[Row]:
    seconds, sizes = ([], []), [0, 0]
    for side in (0, 1) * 3:
        environment = os.environ | (released(BEFORE) if side else {})
        command = [sys.executable, "-c", CARVE]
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
