"""Which cgroups are told apart, and the plots that stand for them.

A slice only holds other cgroups. Any other cgroup is a unit, and what it nests is part of it.
"""

import re
from functools import lru_cache

from isotop._names.tags import Tagged
from isotop.model import Kind, Plot
from isotop.sources import _linux
from isotop.sources._identity.identifier import Home
from isotop.sources._identity.ids import FloodGuard
from isotop.sources._identity.keys import telling_group

#: systemd's, and those that container runtimes make where it does not manage them.
_SLICE = re.compile(
    r".*\.slice|user@\d+\.service"
    r"|docker|libpod_parent|lxc|machine|kubepods|burstable|besteffort|pod[0-9a-f-]{32,36}"
)


def is_slice(name: str) -> bool:
    return bool(_SLICE.fullmatch(name))


@lru_cache(maxsize=1024)
def unit_of(cgroup_file: bytes) -> str:
    """The path of a process's unit, from /proc/PID/cgroup. Empty if it is in none within sight."""
    line = _linux.text(b"\n" + cgroup_file).partition("\n0::/")[2].partition("\n")[0]
    path = ""
    for name in line.removesuffix(" (deleted)").split("/"):
        if name in ("", ".."):
            break
        path += f"/{name}"
        if not is_slice(name):
            break
    return path


def plot_like(home: Home, path: str) -> Plot:
    """For the unit at `path`, one of whose processes is at home there."""
    unit = "/".join(home.path.split("/")[: path.count("/") + 1])
    return Plot(Tagged(unit, home.container).cgroup, home.container or unit.rpartition("/")[2])


class UnseenUnits:
    """Names the cgroups in which no process was seen, by the rules for those that have one."""

    def __init__(self) -> None:
        self._floods = FloodGuard(lambda _: False)

    def home(self, path: str) -> Home:
        group = telling_group(b"0::" + path.encode("utf-8", "surrogateescape"))
        parent, _, name = (group.path if group else path).rpartition("/")
        if not is_slice(name):
            name = self._floods.admit(parent, name, 0)
        return Home(f"{parent}/{name}", group.kind if group and group.kind else Kind.SYSTEM)
