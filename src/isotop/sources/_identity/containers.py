"""The names of containers whose cgroup holds only an id. It reads files, and asks no daemon."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from isotop.model import Plot
from isotop.sources import _linux
from isotop.sources._identity.ids import UUID, without_random

MONITOR = "conmon"
#: What Docker and Podman call a container that was given no name, as in admiring_moser.
MADE_UP_NAME = re.compile(r"[a-z]+_[a-z]+")

#: A runtime makes a container's cgroup before its mounts.
_STARTING_SECONDS = 3.0
_REMEMBERED = 2048
_LONGEST_FILE = 1 << 20
_VALID_NAME = re.compile(r"[\w.:-]{1,200}", re.A)
_DOCKER_ROOTS = ("var/lib/docker", "var/snap/docker/common/var-lib-docker")

_POD = re.compile(rf"pod({UUID}|[0-9a-f]{{32}})")
_POD_MOUNT = re.compile(r"/pods/[0-9a-f-]+/containers/([^/ ]+)/\w+ ")
#: Kubernetes makes up names from these. A Deployment's hash has only the first ten, which tells a
#: short one from a word such as `bpfctl`.
_HASH, _RANDOM = "[4-9bcdf]", "[2456789bcdfghjklmnpqrstvwxz]"
#: What a Deployment, CronJob, DaemonSet or Job adds to a pod's name.
GENERATED = re.compile(rf"(?:-{_HASH}{{6,8}}|-{_RANDOM}{{9,10}}|-\d{{8,}})?-{_RANDOM}{{5}}$")
_HEX_ID = re.compile(rf"{UUID}|[0-9a-f]{{12,}}")


class Containers:
    def __init__(self, host: Path) -> None:
        """`host` is the root of the file system that the processes were started from."""
        self._host = host
        #: By id: the name or nothing, and the uptime when it was first asked for.
        self._names: dict[str, tuple[str, float]] = {}

    def note_monitor(self, arguments: Sequence[str]) -> None:
        """Podman and CRI-O tell conmon a container's name before they start it."""
        values = dict(pairwise(arguments))
        container = values.get("-c") or values.get("--cid")
        if container and (name := values.get("-n") or values.get("--name")):
            self._remember(container, lasting(name), 0.0)

    def name(self, container: str, cgroup_file: str, directory: str, uptime: float) -> str:
        """`directory` is that of one of its processes. Empty if no file has its name."""
        name, asked = self._names.get(container, ("", uptime))
        if not name and uptime - asked <= _STARTING_SECONDS:
            mounts = _linux.text(_linux.read_whole(f"{directory}/mountinfo", _LONGEST_FILE))
            if pod := _POD.search(cgroup_file):
                name = self._in_pod(container, pod[1].replace("_", "-"), mounts)
            else:
                name = self._in_docker(container, mounts)
            name = lasting(name)
            self._remember(container, name, asked)
        return name

    def _remember(self, container: str, name: str, asked: float) -> None:
        self._names[container] = name, asked
        if len(self._names) > _REMEMBERED:
            del self._names[next(iter(self._names))]

    def _in_pod(self, container: str, uid: str, mounts: str) -> str:
        for log in self._logs("containers"):
            if found := re.fullmatch(rf"([^_]+)_([^_]+)_(.+)-{container}\.log", log):
                return workload(found[2], found[1], found[3])
        name = mounted[1] if (mounted := _POD_MOUNT.search(mounts)) else ""
        for log in self._logs("pods"):
            if found := re.fullmatch(rf"([^_]+)_([^_]+)_{uid}", log):
                return workload(found[1], found[2], name)
        return name

    def _logs(self, folder: str) -> list[str]:
        with suppress(OSError):
            return os.listdir(self._host / "var/log" / folder)  # noqa: PTH208
        return []

    def _in_docker(self, container: str, mounts: str) -> str:
        """Only root, or the owner of a rootless daemon, may read Docker's own record."""
        mounted = re.findall(rf" /(\S+)/containers/{container}/hostname ", mounts)
        rootless = os.path.expanduser("~/.local/share/docker").lstrip("/")  # noqa: PTH111
        for root in (*mounted[:1], *_DOCKER_ROOTS, rootless):
            record = f"{self._host}/{root}/containers/{container}/config.v2.json"
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                return json.loads(_linux.read_whole(record, _LONGEST_FILE))["Name"].lstrip("/")
        return ""


class Nameless:
    """Finds the containers that would share a plot with another, as their names cannot be read.

    The first to run a program has its plot for as long as it lives.
    """

    def __init__(self, is_alive: Callable[[int], bool]) -> None:
        self._is_alive = is_alive
        #: By container, its oldest known process.
        self._pids: dict[str, int] = {}
        self._holders: dict[Plot, str] = {}
        self._set_apart: dict[tuple[Plot, str], None] = {}

    def claim(self, plot: Plot, container: str, pid: int) -> int | None:
        """None if the container may have `plot`, else the PID whose life is the container's."""
        if not self._lives(container):
            self._pids[container] = pid
        if len(self._pids) > _REMEMBERED:
            self._forget_ended(container)
        holder = self._holders.get(plot, container)
        if (plot, container) in self._set_apart or (holder != container and self._lives(holder)):
            self._set_apart[plot, container] = None
            return self._pids[container]
        self._holders[plot] = container
        return None

    def _lives(self, container: str) -> bool:
        return container in self._pids and self._is_alive(self._pids[container])

    def _forget_ended(self, newest: str) -> None:
        self._pids = {it: pid for it, pid in self._pids.items() if it == newest or self._lives(it)}
        self._holders = {plot: it for plot, it in self._holders.items() if it in self._pids}
        self._set_apart = {pair: None for pair in self._set_apart if pair[1] in self._pids}


def workload(namespace: str, pod: str, container: str) -> str:
    return ":".join(filter(None, (namespace, GENERATED.sub("", pod), container)))


def lasting(name: str) -> str:
    """Without the parts that change with each launch. Empty if it is not a valid name."""
    if found := re.fullmatch(r"k8s_([^_]+)_([^_]+)_([^_]+)_.*", name):
        name = workload(found[3], found[2], "" if found[1] == "POD" else found[1])
    return without_random(_HEX_ID.sub("*", name)) if _VALID_NAME.fullmatch(name) else ""
