"""Keeps the impossible readings of kernels and hypervisors out of live snapshots."""

import re
from collections.abc import Callable, Mapping, Sequence

from isotop.model import Process

#: Containers may be shown fewer cores, less memory and a shorter uptime than their processes
#: have had, so these limits are beyond any machine, not just this one.
_MOST_CORES = 8192
_MOST_BYTES = 1 << 50
_UNSEEN_UPTIME_SECONDS = 86_400.0
#: A counter from here on is a negative one, printed without its sign.
_WRAPPED_NS = 1 << 63
#: A process may be born between the reading of the clock and of its own files.
_SAMPLING_SECONDS = 60.0
#: Network interfaces whose traffic stays in the machine, or also passes through another.
INNER_INTERFACE = (
    "lo[0-9]*|br[0-9-].*|.*[.][0-9]+|(?:veth|docker|podman|virbr|vmbr|lxc|lxdbr|bridge|cni|cali"
    "|cilium|flannel|vxlan|vlan|vnet|tun|utun|tap|wg|tailscale|ifb|dummy|bond|team).*"
)


class ImpossibleReading(ValueError):
    pass


def _most_cpu_ns(uptime: float) -> float:
    return min((uptime + _UNSEEN_UPTIME_SECONDS) * _MOST_CORES * 1e9, _WRAPPED_NS)


def check_possible(process: Process, resident: int, uptime: float) -> None:
    most_ns = _most_cpu_ns(uptime)
    if not (
        0 <= process.cpu_ns < most_ns
        and 0 <= process.children_ns < most_ns
        and 0 <= resident < _MOST_BYTES
        and 0 <= process.started <= uptime + _SAMPLING_SECONDS
    ):
        raise ImpossibleReading


def memory_used(total: int, available: int, reclaimable: Callable[[], int]) -> int:
    """`reclaimable`, the free memory and caches, stands in where `available` cannot be right."""
    if not 0 < available <= total:
        available = reclaimable()
    return total - available if 0 < available <= total else 0


class BusyClock:
    """Adds up the machine's counters of busy time, leaving out any impossible step.

    Steal time falls or leaps when a virtual machine is moved to another host.
    """

    def __init__(self) -> None:
        self._counters: Sequence[int] = ()
        self._uptime = 0.0
        self._busy_ns = 0

    def advance(self, counters_ns: Sequence[int], uptime: float, cores: int) -> int | None:
        if not counters_ns:
            return None
        if self._counters:
            steps = [now - then for now, then in zip(counters_ns, self._counters, strict=True)]
            # The spare second is for counters that are brought up to date late.
            most_ns = (abs(uptime - self._uptime) + 1.0) * cores * 1e9
        else:
            steps, most_ns = list(counters_ns), _most_cpu_ns(uptime)
        self._busy_ns += sum(step for step in steps if 0 <= step < most_ns)
        self._counters, self._uptime = counters_ns, uptime
        return self._busy_ns


def is_inner(interface: str) -> bool:
    return bool(re.fullmatch(INNER_INTERFACE, interface))


class NetworkCounter:
    """Adds up the bytes received and sent by interfaces that come, go and start again from 0."""

    def __init__(self) -> None:
        #: Unknown until an interface has been read.
        self.totals: tuple[int, int] | tuple[None, None] = (None, None)
        self._before: Mapping[str, tuple[int, int]] = {}

    def advance(self, interfaces: Mapping[str, tuple[int, int]]) -> None:
        if not interfaces:
            return
        received, sent = self.totals[0] or 0, self.totals[1] or 0
        for name, now in interfaces.items():
            if (then := self._before.get(name, now)) != now and not is_inner(name):
                received, sent = (
                    received + max(now[0] - then[0], 0),
                    sent + max(now[1] - then[1], 0),
                )
        self.totals, self._before = (received, sent), interfaces
