"""Puts together a user process's plot from its cgroup, container, job and script."""

import math
import os
import re
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from isotop._names.tags import NAME_BYTES, OWN_NAME, Tagged
from isotop.model import Kind, Plot
from isotop.sources import _linux
from isotop.sources._identity import scripts
from isotop.sources._identity.containers import MADE_UP_NAME, MONITOR, Containers, Nameless
from isotop.sources._identity.ids import FloodGuard
from isotop.sources._identity.jobs import CRON, Job, job_of
from isotop.sources._identity.keys import (
    full_name,
    kernel_identity,
    kind_of_user,
    mac_identity,
    telling_group,
)

#: A launcher may move a process to its own cgroup, or change its user, just after it starts.
SETTLING_SECONDS = 3.0
#: Java's class path comes before its class, and can be very long.
_LONGEST_COMMAND = 131_072
#: Cgroups of users and guests, whose numbers are lasting names, not throwaway ids.
_LASTING = re.compile(r".*/(?:user-\d+\.slice|user@\d+\.service)|/(?:qemu\.slice|lxc)/[^/]+")
#: What systemd and runc call a process that is about to run another program. Names such as
#: (sd-pam) and (udev-worker) are for good.
_STARTER = re.compile(rb"\((?!sd-|udev-).+\)|runc:\[\d:[A-Z]+\]")
#: As many digits as `docker ps` shows.
_SHORT_ID = 12


class Program(NamedTuple):
    short_name: bytes
    name: str
    script: str = ""
    #: It was started by a #! line, so that `name` is its script's.
    named_after_script: bool = False


class Home(NamedTuple):
    """Where a process runs: its normalised cgroup path, and its container's name."""

    path: str
    kind: Kind
    container: str = ""
    #: What /proc/PID/cgroup held, if that alone decided the rest.
    cgroup_file: bytes | None = None
    #: The id of a container whose name cannot be read.
    nameless: str = ""


class Placement(NamedTuple):
    """A process's plot, with what its children and its next reading build on."""

    plot: Plot
    program: Program
    home: Home
    job: Job = Job()
    #: It has yet to run its program. It stays in its parent's plot, and its CPU time is held back.
    is_starting: bool = False


class Identifier:
    """In each method, `earlier` is the same process's last placement."""

    def __init__(self, procfs: Path, script_names: bool, is_alive: Callable[[int], bool]) -> None:
        self._script_names = script_names
        self._containers = Containers(procfs.absolute().parent)
        self._floods, self._nameless = FloodGuard(is_alive), Nameless(is_alive)

    def on_linux(
        self,
        pid: int,
        directory: str,
        short_name: bytes,
        earlier: Placement | None,
        parent: Placement | None,
        uptime: float,
        flags: int = 0,
        age: float = math.inf,
    ) -> Placement:
        if parent and age < SETTLING_SECONDS and _STARTER.fullmatch(short_name):
            program = Program(short_name, parent.program.name)
            return parent._replace(program=program, is_starting=True)
        relative = earlier or parent
        program = self._program(directory, short_name, earlier, parent, flags)
        home = self._home(pid, directory, relative and relative.home, flags, uptime)
        if parent and (parent.job.passes_on == CRON or parent.home[:3] == home[:3]):
            inherited = parent.job.passes_on
        else:
            inherited = ""
        if not inherited and earlier and earlier.home[:3] == home[:3]:
            inherited = earlier.job.serves  # it has outlived its parent
        return self._placement(pid, program, home, inherited)

    def on_mac(
        self,
        pid: int,
        program: Program,
        home: Home,
        arguments: Callable[[], list[str]],
        directory: Callable[[], str],
        parent: Placement | None,
    ) -> Placement:
        if self._script_names and scripts.language_of(program.name):
            words = arguments()
            script = _script_served(words, parent) or scripts.script_of(words, directory)
            program = program._replace(script=script)
        return self._placement(pid, program, home, "")

    def of_command(self, words: list[str]) -> Placement:
        """Where a command that this process has started is placed, without having seen it."""
        name, pid, uid = words[0].rpartition("/")[2], os.getpid(), os.getuid()
        program = Program(os.fsencode(name)[:NAME_BYTES], name)
        if sys.platform == "darwin":
            plot, kind = mac_identity(pid, name, shutil.which(words[0]) or "", uid, uid)
            home = Home(plot.cgroup, kind)
        else:
            home = self._home(pid, "/proc/self", None, 0, 0.0)
        if self._script_names and scripts.language_of(name):
            program = program._replace(script=scripts.script_of(words, _own_cwd))
        return self._placement(pid, program, home, "")

    def _placement(self, pid: int, program: Program, home: Home, inherited: str) -> Placement:
        name, script = program.name, program.script
        if script or program.named_after_script:
            place = f"{home.path}/{home.container}/{inherited}/script"
            script = script and self._floods.admit(place, script, pid)
            if program.named_after_script:
                name = self._floods.admit(place, name, pid, script if "*" in script else None)
        job = job_of(script or name, inherited)
        # A script needs no job in its name, nor does anything in cron's own cgroup need "cron".
        served = "" if script or (job.serves == CRON and CRON in home.path) else job.serves
        plot = _plot(home.path, home.container, served, script, name)
        if home.nameless and (oldest := self._nameless.claim(plot, home.nameless, pid)):
            short_id = self._floods.admit(f"{home.path}/id", home.nameless[:_SHORT_ID], oldest, "*")
            if "*" not in short_id:
                plot = _plot(home.path, short_id, served, script, name)
        return Placement(plot, program, home, job)

    def _program(
        self,
        directory: str,
        short_name: bytes,
        earlier: Placement | None,
        parent: Placement | None,
        flags: int,
    ) -> Program:
        plain, is_complete = _by_name_alone(short_name, self._script_names)
        if is_complete:
            return plain
        before = earlier.program if earlier and earlier.program.short_name == short_name else None
        of_parent = parent.program if parent and parent.program.short_name == short_name else None
        if flags & _linux.PF_FORKNOEXEC and (copied := before or of_parent):
            return copied
        command = _linux.read_or_empty(f"{directory}/cmdline", _LONGEST_COMMAND)
        if not command:  # a zombie has none
            return before or of_parent or plain
        name = plain.name
        if len(short_name) == NAME_BYTES:
            name = before.name if before else _linux.text(full_name(short_name, command))
        # What follows the last NUL is empty, or an argument that was cut short.
        arguments = _linux.text(command).split("\0")[:-1]
        if name == MONITOR:
            self._containers.note_monitor(arguments)
        if not (self._script_names and arguments):
            return Program(short_name, name)
        if parent and parent.plot.name == OWN_NAME and scripts.is_isotops_helper(arguments):
            return parent.program._replace(short_name=short_name)
        if script := _script_served(arguments, parent):
            return Program(short_name, name, script)
        return Program(short_name, name, *script_behind(name, arguments, lambda: _cwd(directory)))

    def _home(
        self, pid: int, directory: str, relative: Home | None, flags: int, uptime: float
    ) -> Home:
        cgroup_file = _linux.read_or_empty(f"{directory}/cgroup", 16_384)
        if relative and relative.cgroup_file == cgroup_file:
            return relative
        group = telling_group(cgroup_file)
        path = self._without_floods(group.path, pid) if group else ""
        if group is None or group.kind is None:
            uid = _linux.number_after(b"Uid:", _linux.read_or_empty(f"{directory}/status"))
            # It has just gone, or is exiting, when cgroup v1 forgets where it was.
            if relative and not group and (flags & _linux.PF_EXITING or uid is None):
                return relative
            kind = kind_of_user(uid or 0)
            return Home(path or f"/{kind}", kind)
        if not group.container:
            return Home(path, group.kind, "", cgroup_file)
        name = self._containers.name(group.container, _linux.text(cgroup_file), directory, uptime)
        if not name:
            # What has no name in a pod is its sandbox, which only waits.
            return Home(path, group.kind, nameless="" if "kubepods" in path else group.container)
        shape = "*" if MADE_UP_NAME.fullmatch(name) else None
        name = self._floods.admit(f"{path}/container", name, pid, shape)
        return Home(path, group.kind, "" if name == "*" else name, cgroup_file)

    def _without_floods(self, path: str, pid: int) -> str:
        kept = ""
        for part in path.split("/")[1:]:
            lasting = _LASTING.fullmatch(f"{kept}/{part}")
            kept += "/" + (part if lasting else self._floods.admit(kept, part, pid))
        return kept


@lru_cache(maxsize=1024)
def in_kernel(short_name: bytes) -> Placement:
    plot, kind = kernel_identity(_linux.text(short_name))
    return Placement(plot, Program(short_name, plot.name), Home(plot.cgroup, kind))


@lru_cache(maxsize=1024)
def _by_name_alone(short_name: bytes, script_names: bool) -> tuple[Program, bool]:
    """A program, and whether its command line could add nothing to that."""
    name = _linux.text(short_name)
    may_run_a_script = script_names and scripts.may_run_a_script(name)
    is_cut = len(short_name) == NAME_BYTES
    return Program(short_name, name), not (is_cut or name == MONITOR or may_run_a_script)


def _script_served(arguments: list[str], parent: Placement | None) -> str:
    """If this is one of multiprocessing's workers, the Python script that started it."""
    if not (parent and scripts.is_python_worker(arguments)):
        return ""
    _, name, script, named_after_script = parent.program
    if named_after_script or scripts.language_of(name) == "python":
        return script
    return name if name.endswith(".py") else ""


def _cwd(directory: str) -> str:
    with suppress(OSError):
        return _linux.text(bytes(Path(directory, "cwd").readlink()))
    return ""


def _own_cwd() -> str:
    with suppress(OSError):
        return _linux.text(bytes(Path.cwd()))
    return ""


def script_behind(
    name: str, arguments: list[str], working_directory: Callable[[], str]
) -> tuple[str, bool]:
    """A process's script, and whether it is named after that."""
    launched_as = arguments[0].rpartition("/")[2].partition(" ")[0]
    if name.startswith(".") and launched_as.startswith(name[1:]):  # NixOS's .NAME-wrapped, cut
        return launched_as, False
    if scripts.language_of(name):
        return scripts.script_of(arguments, working_directory), False
    # The kernel puts the script after the interpreter and at most one option. A name that is not
    # the script's is one that the program chose, and it stands.
    if any(word.rpartition("/")[2].startswith(name) for word in arguments[1:3]):
        script = scripts.script_of(arguments, working_directory)
        return script, bool(script)
    return "", False


@lru_cache(maxsize=1024)
def _plot(path: str, container: str, job: str, script: str, name: str) -> Plot:
    return Plot(Tagged(path, container, job, "" if script == name else script).cgroup, name)
