"""Whether memory stays level while the live demo runs."""

import statistics
import time

from _measure import Row, window

MINUTES = 20


def rows() -> list[Row]:
    resident = []
    with window("--demo") as viewer:
        for _ in range(MINUTES * 12):
            time.sleep(5)
            resident.append(viewer.memory_info().rss / 2**20)
    early, late = statistics.median(resident[24:60]), statistics.median(resident[-36:])
    return [
        Row(
            f"Memory at the end of a {MINUTES}-minute live demo",
            f"{late:.0f} MiB",
            f"minutes 3 to 5: {early:.0f} MiB; at most {max(resident):.0f}",
            "within 5%, and under 350 MiB",
            late < min(1.05 * early, 350),
        )
    ]
