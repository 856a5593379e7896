"""The whole machine's figures as phrases, for the list and the legend."""

import time
from collections.abc import Sequence

from isotop._base.text import size
from isotop._panels import axis
from isotop._record.usage import Usage


def load(used: float, cores: int) -> str:
    """`cores` is 0 if it is not known."""
    if not cores:
        return axis.cores(used)
    # Counters move in ticks, so a few seconds can show a little more than there is.
    return axis.cores(min(used, cores)).replace("cores", f"of {cores} core{'s' * (cores > 1)}")


def memory(used: int, total: int) -> tuple[str, ...]:
    """Each is 0 if it is not known."""
    return (f"{size(used)} of {size(total)}",) if used and total else ()


def status(recent: Sequence[Usage]) -> tuple[str, ...]:
    """The time, the load and the memory, if there are recent samples."""
    if not (seconds := sum(usage.seconds for usage in recent)):
        return ()
    used = sum(each.cpu_ns for usage in recent for each in usage.cpu.values()) / 1e9 / seconds
    machine = recent[-1].machine
    return (
        time.strftime("%H:%M", time.localtime(recent[-1].end.wall)),
        load(used, machine.cores),
        *memory(machine.memory_used, machine.memory_total),
    )
