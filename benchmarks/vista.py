"""What a vista costs: as a picture, while one looks round, and as a screensaver."""

import json
import statistics
import subprocess
import tempfile
import time

from _measure import ISOTOP, Row, window
from startup import seconds

ROUNDS = 3
SETTLING_SECONDS = 20
#: Two whole vistas.
SCREENSAVER_SECONDS = 120
DEMO = [*ISOTOP, "--demo", "--renderer", "cpu"]


def picture() -> Row:
    with tempfile.TemporaryDirectory() as folder:
        command = [*DEMO, "--time", "12", "--width", "1920", "--output", f"{folder}/a.png"]
        # Taken in turn, so that a noisy spell hits them alike. The first round warms up.
        rounds = [(seconds(command), seconds([*command, "--vista"])) for _ in range(ROUNDS + 1)]
    block, vista = map(statistics.median, zip(*rounds[1:], strict=True))
    measured, met = f"{vista:.1f} s, {vista / block:.1f} times", vista <= 2.5 * block
    return Row("A picture of 1920 x 1080", measured, f"the block, {block:.1f} s", "2.5 times", met)


def looking_round() -> Row:
    command = [*DEMO, "--vista", "--width", "1280", "--benchmark", "200", "--json"]
    fps = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["fps"]
    return Row("Looking round at 1280 x 720", f"{fps:.0f} fps", "", "30 fps", fps >= 30)


def screensaver() -> Row:
    with window("--screensaver", "--width", "1920") as viewer:
        time.sleep(SETTLING_SECONDS)
        share = viewer.cpu_percent(SCREENSAVER_SECONDS)
    return Row("The screensaver at 1920 x 1080", f"{share:.1f}% of a core", "", "15%", share < 15)


def rows() -> list[Row]:
    return [picture(), looking_round(), screensaver()]
