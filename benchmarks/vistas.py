"""Draws a sheet of vistas for each land, in three shapes at four times: vistas.py FOLDER [ROWS]."""

import sys
from collections.abc import Iterator
from pathlib import Path

from gallery import MACHINES, carved
from PIL import Image

from isotop import pictures
from isotop.sources import DemoSource
from isotop.views import create
from isotop.views._protocol import View

SHAPES = (16 / 9, 21 / 9, 9 / 19.5)
SKIES = ("dawn", "noon", "dusk", "night")


def lands() -> Iterator[tuple[str, View]]:
    demo, river = create("canyon", demo=True), create("river")
    demo.replay(DemoSource(time=12).history(), 0)
    river.replay([], 30)
    yield from (("demo", demo), ("river", river))
    for seed, (name, workload) in enumerate(MACHINES.items(), 1):
        yield name, carved(workload, 8, seed)


def main(folder: str, rows: str = "540") -> None:
    height = int(rows)
    widths = [round(height * shape) for shape in SHAPES]
    for name, view in lands():
        sheet = Image.new("RGB", (sum(widths), height * len(SKIES)))
        for row, sky in enumerate(SKIES):
            for column, width in enumerate(widths):
                picture = pictures.draw(view, width, height, vista=True, sky=sky, legend=False)
                sheet.paste(picture, (sum(widths[:column]), row * height))
        sheet.save(Path(folder, f"{name}.jpg"), quality=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
