"""What the demo's digest has to tell: the few things that go wrong on its first day."""

from typing import NamedTuple

from isotop.model import Kind, Plot
from isotop.sources._demo.programs import DemoProgram

_MINUTE, _HOUR = 60, 3600
_TERMINAL = (
    "/user.slice/user-1000.slice/user@1000.service/app.slice/app-org.gnome.Terminal.slice"
    "/vte-spawn-*.scope"
)
#: A demo with fewer processes has no episodes.
FEWEST_PROCESSES = 12

#: MiB read and written for each CPU-second, by name. Everything else writes a little.
TRAFFIC = {
    "restic": (6, 2),
    "postgres": (1.5, 4),
    "prometheus": (0.1, 1.2),
    "cc1": (0.3, 0.6),
    "jellyfin": (5, 0),
    "rsync": (300, 300),
}
SLIGHT_TRAFFIC = (0, 0.05)


class DemoEpisode(NamedTuple):
    program: DemoProgram
    #: Its CPU use, as a multiple of the whole machine's mean.
    load: float
    #: Gained evenly over its life, which the kernel then ends.
    leaked_gib: float = 0.0


def _once(cgroup: str, name: str, gib: float, hour: float, minutes: int) -> DemoProgram:
    """The machine boots at 08:00."""
    born = round((hour - 8) * _HOUR)
    return DemoProgram(Plot(cgroup, name), Kind.SESSION, 0, gib, born, minutes * _MINUTE, swell=0.1)


EPISODES = (
    DemoEpisode(_once(_TERMINAL, "rsync", 0.03, 16 + 1 / 3, 20), 0.05),
    DemoEpisode(_once(f"{_TERMINAL}/script:leaky.py", "python3", 0.02, 17, 120), 0.05, 3.5),
    DemoEpisode(_once(_TERMINAL, "ffmpeg", 0.2, 20 + 1 / 3, 20), 2.5),
)
