"""How long a land takes to catch up with the record: whole processes, beside the demo picture."""

import os
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from _measure import ISOTOP, Row, median_seconds

from isotop._record.location import Files, this_machine
from isotop._record.meter import Meter
from isotop._record.recorder import Recorder
from isotop.sources import DemoSource

DAY = 86_400
#: Dated strata need all the lands that a viewer keeps as it catches up.
EVERY_LAND = ("--canyon-strata", "history")
PICTURES = (
    ("", ()),
    (", with `--at` five hours ago", ("--at", "5h")),
    (", with `--at` half an hour ago", ("--at", "30m")),
    (", keeping every land as a viewer does", EVERY_LAND),
)


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory() as directory:

        def seconds(home: str, *flags: str) -> float:
            command = [*ISOTOP, "--renderer", "cpu", "--output", f"{directory}/a.png", *flags]
            environment = os.environ | {"XDG_DATA_HOME": f"{directory}/{home}"}
            return median_seconds(
                lambda: subprocess.run(command, env=environment, check=True, capture_output=True), 3
            )

        demo, found = seconds("none", "--demo"), []
        for span, days, target in (("day", 1, 1.5 * demo), ("month", 30, 15)):
            files = Files(Path(directory, span, "isotop", this_machine().land.name))
            record_the_demo(files, days * DAY)
            for work, flags in PICTURES:
                took, peer = seconds(span, *flags), f"the demo: {demo:.1f} s"
                work = f"A picture from a {span} behind{work}"
                row = Row(work, f"{took:.1f} s", peer, f"{target:.1f} s", took < target)
                if days == 1 and flags == EVERY_LAND:  # the demo's own picture keeps none
                    peer = f"the demo, likewise: {seconds('none', '--demo', *flags):.1f} s"
                    row = row._replace(peer=peer, target="", met=True)
                found.append(row)
        return found


def record_the_demo(files: Files, seconds: float) -> None:
    """By the minute, up to now, with no land."""
    recorder, meter = Recorder(files, "a benchmark"), Meter()
    demo, began = DemoSource(rate=60, time=-360), time.time() // 60 * 60 - seconds
    for minute in range(round(seconds / 60) + 1):
        sample = demo.sample(minute)
        recorder.note(meter.measure(replace(sample, wall=began + sample.uptime)))
        if minute % 100 == 0:
            recorder.commit()
    recorder.close()
