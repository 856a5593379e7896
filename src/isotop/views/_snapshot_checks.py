"""Snapshots made by other people's programs, turned into what a source would give."""

import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from isotop._base import checked
from isotop.model import Cgroup, Kind, Plot, Process, Snapshot, _Nominal

#: Stands for NaN or infinity. Like any reading below zero, it is refused as implausible.
_IMPOSSIBLE = -1
_MOST_CORES = 1 << 20
_USUAL_TYPES = (int, Plot, Kind, int, int, float, int, int, bool, str, type(None))
_OPTIONAL_COUNTERS = (
    *("busy_ns", "oom_kills", "swap_used", "received_bytes", "sent_bytes"),
    *("cpu_stalled_ns", "memory_stalled_ns", "disk_stalled_ns"),
)


def checked_replay(snapshots: object, seconds: object) -> tuple[list[Snapshot], int, float]:
    """The arguments for `catch_up`. All are checked first, so that a refusal changes nothing."""
    if not isinstance(snapshots, Iterable):
        raise checked.wrong_type("snapshots", "a sequence of Snapshot", snapshots)
    seconds = checked.number("seconds", seconds, 0, math.inf)
    listed = [plain_snapshot(snapshot) for snapshot in snapshots]
    return listed, len(listed), seconds


def plain_snapshot(given: object) -> Snapshot:
    """Raises TypeError or ValueError, naming the field."""
    if not isinstance(given, Snapshot):
        raise checked.wrong_type("snapshot", "a Snapshot", given)
    fields: dict[str, Any] = {"boot": checked.text("boot", given.boot)}
    for name in ("uptime", "wall", "slept"):
        fields[name] = checked.real(name, getattr(given, name))
    for name in ("memory_total", "memory_used", "unreadable"):
        fields[name] = _counter(name, getattr(given, name))
    for name in _OPTIONAL_COUNTERS:
        if (value := getattr(given, name)) is not None:
            fields[name] = _counter(name, value)
    if not isinstance(given.cores, _Nominal):
        fields["cores"] = min(_counter("cores", given.cores), _MOST_CORES)
    for name in ("hidden", "estimated"):
        fields[name] = checked.flag(name, getattr(given, name))
    for name, unit in (("cancelled", "bytes"), ("waited", "nanoseconds"), ("swapped", "bytes")):
        if (by_pid := getattr(given, name)) is not None or name != "swapped":
            fields[name] = {
                _counter(f"{name}'s PID", pid): _counter(name, amount)
                for pid, amount in _items(name, f"a mapping from PID to {unit}", by_pid)
            }
    if given.blocked is not None:
        if not isinstance(given.blocked, Iterable):
            raise checked.wrong_type("blocked", "a set of PIDs or None", given.blocked)
        fields["blocked"] = tuple({_counter("blocked's PID", pid) for pid in given.blocked})
    fields["cgroups"] = {
        checked.text("cgroups' path", path): _cgroup(cgroup)
        for path, cgroup in _items("cgroups", "a mapping from path to Cgroup", given.cgroups)
    }
    return replace(given, processes=_processes(given.processes), disk=_disk(given.disk), **fields)


def _processes(given: object) -> tuple[Process, ...]:
    if isinstance(given, Process) or not isinstance(given, Iterable):
        raise checked.wrong_type("processes", "a sequence of Process", given)
    processes = {}
    for process in map(_process, given):
        if process.pid in processes:
            raise ValueError(f"pid {process.pid} is in processes twice; give each its own")
        processes[process.pid] = process
    return tuple(processes.values())


def _process(given: object) -> Process:
    if not isinstance(given, Process):
        raise checked.wrong_type("each of processes", "a Process", given)
    plot = _plot(given.plot)
    if plot is given.plot and tuple(map(type, given)) == _USUAL_TYPES:
        return given
    return Process(
        checked.whole("pid", given.pid, -(1 << 53), 1 << 53),
        plot,
        _kind(given.kind),
        _counter("cpu_ns", given.cpu_ns),
        _counter("memory_bytes", given.memory_bytes),
        checked.real("started", given.started),
        checked.whole("parent", given.parent, -(1 << 53), 1 << 53),
        _counter("children_ns", given.children_ns),
        checked.flag("running", given.running),
        checked.text("cgroup", given.cgroup),
        None if given.uid is None else checked.whole("uid", given.uid, 0, 1 << 32),
    )


def _cgroup(given: object) -> Cgroup:
    if not isinstance(given, Cgroup):
        raise checked.wrong_type("each of cgroups", "a Cgroup", given)
    return Cgroup(
        _plot(given.plot),
        _kind(given.kind),
        checked.flag("is_slice", given.is_slice),
        _counter("cpu_ns", given.cpu_ns),
        None if given.disk is None else _pair("(read, written) or None", given.disk),
        None if given.oom_kills is None else _counter("oom_kills", given.oom_kills),
        _counter("oomd_kills", given.oomd_kills),
        None if given.memory_limit is None else _counter("memory_limit", given.memory_limit),
        checked.flag("exists", given.exists),
        None if given.removed_at is None else checked.real("removed_at", given.removed_at),
    )


def _plot(given: object) -> Plot:
    if not (isinstance(given, tuple | list) and len(given) == 2):
        raise checked.wrong_type("plot", "a Plot(cgroup, name)", given)
    cgroup, name = given
    if not (type(given) is Plot and type(cgroup) is type(name) is str):
        given = Plot(checked.text("plot's cgroup", cgroup), checked.text("plot's name", name))
    try:
        (cgroup + name).encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        raise ValueError(f"plot holds half of a UTF-16 pair: {given!r}") from None
    return given


def _kind(given: object) -> Kind:
    for kind in Kind:
        if isinstance(given, numbers.Real | str) and given in (kind, str(kind)):
            return kind
    raise ValueError(f"kind must be a Kind, such as Kind.SYSTEM, not {given!r}")


def _disk(given: object) -> dict[int, tuple[int, int]]:
    wanted = "a mapping from PID to (read, written)"
    return {
        _counter("disk's PID", pid): _pair(wanted, pair)
        for pid, pair in _items("disk", wanted, given)
    }


def _pair(wanted: str, given: object) -> tuple[int, int]:
    if not (isinstance(given, tuple | list) and len(given) == 2):
        raise checked.wrong_type("disk", wanted, given)
    return _counter("disk", given[0]), _counter("disk", given[1])


def _items(name: str, wanted: str, given: object) -> Iterable[tuple[object, object]]:
    if not isinstance(given, Mapping):
        raise checked.wrong_type(name, wanted, given)
    return given.items()


def _counter(name: str, given: object) -> int:
    """Python's own integer: numpy's wrap round, and floats would reach the ledger."""
    if isinstance(given, int | numbers.Integral):
        return int(given)
    value = checked.real(name, given)
    return round(value) if math.isfinite(value) else _IMPOSSIBLE
