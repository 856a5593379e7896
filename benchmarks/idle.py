"""What a live window costs when it is left alone."""

import time

from _measure import Row, window

SETTLING_SECONDS = 20
#: Long enough to take in a model step, after which the land is lit again.
SECONDS = 70


def rows() -> list[Row]:
    with window() as viewer:
        time.sleep(SETTLING_SECONDS)
        share = viewer.cpu_percent(SECONDS)
    work = "Live window left alone at rate 1, CPU renderer"
    return [Row(work, f"{share:.1f}% of a core", "", "under 10%", share < 10)]
