"""Draws the sample machines side by side: gallery.py FILE [HOURS [FIRST_SEED]].

Each starts as a real first canyon does, from an estimated day, and then runs for HOURS.
"""

import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from isotop._display.export.still import still
from isotop._record.estimate import usual_day
from isotop.render._cpu import CpuRenderer
from isotop.views.canyon import Canyon

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from workloads import MACHINES, Workload

WIDTH, HEIGHT, COLUMNS = 1000, 562, 2
UPTIME_HOURS = 24


def carved(workload: Workload, hours: float, seed: int) -> Canyon:
    canyon, first = Canyon(seed=seed), workload.at(UPTIME_HOURS * 3600)
    canyon.begin(usual_day(first), first.memory_total, carve=True)
    end, last_day = UPTIME_HOURS + hours, UPTIME_HOURS + max(hours - 24, 0)
    earlier = workload.hours(last_day, 4 * 3600, UPTIME_HOURS)
    canyon.replay([*earlier, *workload.hours(end, 600, last_day)], 0)
    return canyon


def picture(canyon: Canyon) -> Image.Image:
    whole = still(canyon.scene(4), CpuRenderer(), 1600, 900, legend=False, labels=True)
    return whole.resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS)


def main(file: str, hours: str = "8", first_seed: str = "1") -> None:
    sheet = Image.new("RGB", (WIDTH * COLUMNS, HEIGHT * len(MACHINES) // COLUMNS))
    for index, (name, workload) in enumerate(MACHINES.items()):
        tile = picture(carved(workload, float(hours), int(first_seed) + index))
        font = ImageFont.load_default(24)
        ImageDraw.Draw(tile).text((24, HEIGHT - 20), name, (255, 244, 228), font, "ls")
        sheet.paste(tile, (index % COLUMNS * WIDTH, index // COLUMNS * HEIGHT))
    sheet.save(file, quality=88)


if __name__ == "__main__":
    main(*sys.argv[1:])
