"""Draws the same lands with fce643a and with today's code: close_ups.py FOLDER [WIDTH...].

For each land, zoom and width there is a sheet, with a row for each quarter and the old picture on
the left. It is for judging by eye, so it is at full size.
"""

import os
import pickle
import subprocess
import sys
from dataclasses import astuple, replace
from itertools import product
from pathlib import Path

import numpy as np
from _released import released
from gallery import MACHINES, carved
from PIL import Image

from isotop._display.export.still import still
from isotop.render._camera import Camera
from isotop.render._cpu import CpuRenderer
from isotop.render._picking import ground
from isotop.sources import DemoSource
from isotop.views._canyon.landscape import landscape_of
from isotop.views.canyon import Canyon

ZOOMS, QUARTERS = (1, 4, 12), (0, 90, 180, 270)
#: Run by the release, on a land and cameras from standard input.
OLD = """import pickle, sys
from isotop._scene import Scene
from isotop.display._still import still
from isotop.render._camera import Camera
from isotop.render._cpu import CpuRenderer
from isotop.views._canyon_look import Landscape, paint
grids, size, cameras = pickle.load(sys.stdin.buffer)
scene = Scene(paint(Landscape(*map(grids.get, Landscape._fields)), 4))
for camera in cameras:
    sys.stdout.buffer.write(still(scene, CpuRenderer(), *size, Camera(*camera), False).tobytes())
"""


def lands() -> dict[str, Canyon]:
    demo = Canyon(demo=True)
    demo.replay(DemoSource().history(), 12)
    named = enumerate(("laptop", "database server"), 1)
    return {"demo": demo} | {name: carved(MACHINES[name], 8, seed) for seed, name in named}


def sheet(canyon: Canyon, zoom: float, width: int) -> Image.Image:
    scene, size = replace(canyon.scene(4), labels=()), (width, width * 9 // 16)
    _, x, y, *_ = next(place for place in canyon.scene(4).labels if place.sunken)
    target = (x, y, ground(scene.relief.heights, x, y) + 10) if zoom > 1 else Camera().target
    cameras = [Camera(scene.relief.aspect.yaw + turn, 30, zoom, target) for turn in QUARTERS]
    grids = landscape_of(canyon._terrain)._asdict() | {"aspect": None}
    given = pickle.dumps((grids, size, list(map(astuple, cameras))))
    old = subprocess.check_output(
        [sys.executable, "-c", OLD], input=given, env=os.environ | released()
    )
    new = [still(scene, CpuRenderer(), *size, camera, False) for camera in cameras]
    return Image.fromarray(
        np.hstack([np.frombuffer(old, np.uint8).reshape(-1, width, 3), np.vstack(new)])
    )


def main(folder: str, *widths: str) -> None:
    Path(folder).mkdir(exist_ok=True)
    for (name, canyon), zoom, width in product(lands().items(), ZOOMS, widths or ("1600", "3840")):
        sheet(canyon, zoom, int(width)).save(f"{folder}/{name} {zoom} {width}.jpg", quality=92)


if __name__ == "__main__":
    main(*sys.argv[1:])
