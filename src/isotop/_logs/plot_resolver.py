"""Which plot a logged process belongs to, by the rules for live ones."""

import re
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

from isotop._logs.sample import Plots
from isotop._names.tags import NAME_BYTES, Tagged
from isotop._record import users
from isotop.model import Kind, Plot
from isotop.sources._identity import containers, scripts
from isotop.sources._identity.identifier import script_behind
from isotop.sources._identity.jobs import CRON, Job, job_of, runs_others
from isotop.sources._identity.keys import full_name, kernel_identity, kind_of_user, telling_group

Key = TypeVar("Key", bound=Hashable)

#: For logs that do not tell a process's parent.
KERNEL_THREAD = re.compile(
    r"(?:kworker|ksoftirqd|migration|cpuhp|idle_inject|irq|watchdog|jbd2|xfsaild|rcu\w*)/.*"
    r"|rcu_\w+|kthreadd|kswapd\d+|kcompactd\d+|khugepaged|khungtaskd|kauditd|ksmd|oom_reaper"
)
_KTHREADD = 2
_REMEMBERED = 50_000
_DEEPEST_FAMILY = 64
#: atop 2.8 to 2.10 keep 63 bytes of a cgroup, which end within a container's id.
_CUT_IN_AN_ID = re.compile(r"(?=.{63}$).*/(?:docker|cri-containerd|crio|libpod)-[0-9a-f]{12,}")
#: Or within a pod's.
_CUT_IN_A_POD = re.compile(r"(?=.{63}$)(/kubepods.*?[/-]pod)[0-9a-f].*")


class Logged(NamedTuple):
    """What a log says of a process. Whatever it does not say is empty."""

    pid: int
    name: str
    command: str = ""
    #: The real one, or a guess. It tells the kind.
    uid: int = 0
    parent: int = 0
    cgroup: str = ""
    #: An id or a host name.
    container: str = ""
    exited: bool = False
    #: In Unix time.
    started: int = 0
    #: The effective uid.
    user: int | None = None


class _Home(NamedTuple):
    path: str
    kind: Kind
    container: str = ""


class _Placed(NamedTuple):
    number: int
    name: str
    script: str
    home: _Home
    job: Job
    started: int


class PlotResolver:
    def __init__(self, plots: Plots, script_names: bool) -> None:
        self.plots, self._script_names = plots, script_names
        self._numbers: dict[Hashable, int] = {}
        self._by_pid: dict[int, _Placed] = {}

    def numbers(self, keys: Sequence[Key], describe: Callable[[Key], Logged]) -> list[int]:
        """The plots of one sample's processes. A key holds all that `describe` needs."""
        try:
            return list(map(self._numbers.__getitem__, keys))
        except KeyError:
            pass
        if len(self._numbers) > _REMEMBERED:
            self._numbers.clear()
            self._by_pid.clear()
        new = {key: describe(key) for key in keys if key not in self._numbers}
        parents = {process.pid: process.parent for process in new.values()}

        def depth(key: Key) -> int:
            pid, found = new[key].parent, 0
            while pid and pid in parents and found < _DEEPEST_FAMILY:
                pid, found = parents[pid], found + 1
            return found

        for key in sorted(new, key=depth):
            self._by_pid[new[key].pid] = placed = self._place(new[key])
            self._numbers[key] = placed.number
        return list(map(self._numbers.__getitem__, keys))

    def _place(self, process: Logged) -> _Placed:
        earlier = self._by_pid.get(process.pid) if process.pid else None
        if process.exited and earlier and _is_same(earlier, process):
            return earlier
        if _in_kernel(process):
            plot, kind = kernel_identity(process.name)
            number = self.plots.number(plot, kind, users.code(0))
            return _Placed(
                number, process.name, "", _Home(plot.cgroup, kind), Job(), process.started
            )
        parent = self._by_pid.get(process.parent) if process.parent else None
        # Process accounting does not say where a process was.
        home = parent.home if parent and process.exited and not process.cgroup else _home(process)
        name, script = self._program(process, parent)
        passed = parent.job.passes_on if parent else ""
        job = job_of(script or name, passed if parent and parent.home == home else _cron(passed))
        served = "" if script or (job.serves == CRON and CRON in home.path) else job.serves
        tagged = Tagged(home.path, home.container, served, "" if script == name else script)
        # Process accounting tells only the real uid.
        user = users.code(process.uid if process.exited else process.user)
        number = self.plots.number(Plot(tagged.cgroup, name), home.kind, user)
        return _Placed(number, process.name, script, home, job, process.started)

    def _program(self, process: Logged, parent: _Placed | None) -> tuple[str, str]:
        name, arguments = process.name, process.command.split()
        if len(short := _bytes(name)) == NAME_BYTES:
            name = full_name(short, _bytes(process.command)).decode("utf-8", "surrogateescape")
        is_cut = len(short) == NAME_BYTES
        if not (self._script_names and arguments and (is_cut or scripts.may_run_a_script(name))):
            return name, ""
        if parent and parent.name == process.name and "-c from multiprocessing." in process.command:
            return name, parent.script
        return name, script_behind(name, arguments, str)[0]


def _is_same(earlier: _Placed, exited: Logged) -> bool:
    """Process accounting gives the name of the last thread to end, or of what a shell became."""
    if earlier.name == exited.name:
        return True
    is_as_old = bool(exited.started) and abs(exited.started - earlier.started) <= 2
    return is_as_old and not runs_others(earlier.name)


def _in_kernel(process: Logged) -> bool:
    begotten = process.parent == _KTHREADD and not process.exited
    bare = process.command in ("", process.name)
    return (begotten and not process.command) or (
        bare and bool(KERNEL_THREAD.fullmatch(process.name))
    )


def _home(process: Logged) -> _Home:
    cgroup = process.cgroup + ".scope" * bool(_CUT_IN_AN_ID.fullmatch(process.cgroup))
    if in_a_pod := _CUT_IN_A_POD.fullmatch(process.cgroup):
        cgroup = f"{in_a_pod[1]}*"
    group = telling_group(b"0::" + _bytes(cgroup))
    if process.container:
        name = process.container
        if "kubepods" in cgroup or not cgroup:
            # Only the end of a pod's name is kept, which may be no more than its random part.
            name = containers.workload("", f"-{name}", "").lstrip("-")
        name = containers.lasting(name)
        path = group.path if group else f"/{Kind.CONTAINER}"
        return _Home(path, Kind.CONTAINER, "" if name == "*" else name)
    kind = kind_of_user(process.uid) if group is None or group.kind is None else group.kind
    return _Home(group.path if group else f"/{kind}", kind)


def _cron(job: str) -> str:
    """The only job that reaches into another cgroup."""
    return job if job == CRON else ""


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
