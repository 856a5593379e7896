"""Kinds and stable plot keys, as pure functions. Saved land depends on these rules."""

import re
from functools import lru_cache
from typing import NamedTuple

from isotop.model import Kind, Plot
from isotop.sources._identity.ids import UUID, without_random

_FIRST_LINUX_USER = 1000
_NOBODY = 65534
_FIRST_MAC_USER = 500

#: A path component that a runtime makes for a guest. It must not match docker.service and such.
_CONTAINER = re.compile(
    r"[/:](?:docker|lxc|machine\.slice|qemu\.slice|libpod_parent|[0-9a-f]{64}"
    r"|(?:docker|cri-containerd|crio|nerdctl)(?:-[0-9a-f]+)?\.scope|docker\.slice"
    r"|(?:libpod[-.]|kubepods|lxc\.(?:payload|monitor)|lxc@|systemd-nspawn@)[^/]*)(?=[/:]|$)"
)
_CONTAINER_ID = re.compile(r"[0-9a-f]{64}")
#: A quadlet's unit is its name.
_QUADLET = ".service/libpod-payload-"
_SYSTEMD_UNIT = re.compile(r"\.(slice|scope|service|mount|socket|swap)(/|$)")
_BUILD_STEP = re.compile(r"(?:(?<=/buildkit/)|(?<=:docker:))[0-9a-z*]+$")
_ELOGIND_SESSION = re.compile(r"^/c?\d+$")
_WSL_PID = re.compile(r"(?<=/wsl-user/distro-)\d+")
_WINDOWS_PATH = re.compile(rb"(?i)(?:[a-z]:|\.*)\\.*?\.exe(?= |$)")

#: What changes with each launch or boot in one part of a cgroup path, and what replaces it.
_CHANGING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (f"(?i){UUID}", "*"),
        (r"(?<!po)[0-9a-f]{12,}|[0-9A-F]{12,}", "*"),  # container, pod or invocation id
        (r"^run-(?:[ru]\d+|r\*|p\d+-i\d+)(?=\.)", "run-*"),  # systemd-run
        (r"^(kitty)-\d+-\d+(?=\.scope$)", r"\1-*"),  # PID and window
        (r"-(?:[0-9a-f]{8}|c?\d+)(?=\.scope$)", "-*"),  # random tag, login number or PID
        (r"^(app-.*@)[0-9a-f]+(?=\.service$)", r"\1*"),  # a desktop application's instance
        (r"^dbus-:[\d.]+-(.*)@\d+", r"dbus-*-\1@*"),  # bus name and serial
        (r"(?<=dbus\\x2d):[\d.]+", "*"),  # the same, in a slice
        (r"\(\d+\)", "(*)"),  # a tab's PID
        (r"^(job|step|task)_\d+$", r"\1_*"),  # Slurm
        # A service for each connection: a count, perhaps a cookie, then addresses or PID and user.
        (r"@\d+-(?:.*:\d+|(?:\d+-)?(?:\d+(?:_\d+)?-\d+|unknown))(?=\.service$)", "@*"),
        (r"^(machine-qemu\\x2d)\d+", r"\1*"),  # libvirt's domain number
        (r"^(machine-(?:lxc|ch)\\x2d)\d+(?=\\x2d)", r"\1*"),  # which for these is a PID
        (r"^(\w+-)\d+(?=-.*\.libvirt-\w+$)", r"\1*"),  # the same, without systemd
        (r"^(pid[-_])\d+$", r"\1*"),
        (r"^(?!machine-)(.*?[^\d@])(?<!\\x)\d{4,}(?=\.scope$)", r"\1*"),  # a PID in any other scope
    )
]
#: CPU numbers, work queues, interrupt numbers and PIDs in the names of kernel threads.
_CHANGING_IN_KERNEL = re.compile(r"(?<=^kworker)/.*|(?<=^irq/)\d+-|/[\d:]+$|-\d{3,}$")

_MAC_VM_HELPERS = re.compile(
    r"com\.docker\.|com\.apple\.Virtualization\.|qemu-system|OrbStack|prl_vm_app|container-runtime"
    r"|(hyperkit|vfkit|krunkit|gvproxy|limactl|vmware-vmx|VBoxHeadless|VirtualBoxVM)$"
)
_MAC_SYSTEM_PATH = re.compile(r"/(System|bin|sbin)/|/usr/(?!local/)")


class Group(NamedTuple):
    """A normalised cgroup path, and the kind that it implies, if any."""

    path: str
    kind: Kind | None
    #: The container id in the path, if the container's name must be looked up.
    container: str = ""


class Identity(NamedTuple):
    plot: Plot
    kind: Kind


def _stable_path(path: str) -> str:
    # ".." leads out of the reader's own cgroup namespace, so it depends on the reader.
    parts = [part for part in path.removesuffix(" (deleted)").split("/") if part not in ("", "..")]
    for pattern, replacement in _CHANGING:
        parts = [pattern.sub(replacement, part) for part in parts]
    path = "/" + "/".join(map(without_random, parts))
    return _ELOGIND_SESSION.sub("/*", _BUILD_STEP.sub("*", _WSL_PID.sub("*", path)))


def _kind_named_by(path: str) -> Kind | None:
    if _CONTAINER.search(path.removesuffix(" (deleted)")):
        return Kind.CONTAINER
    if "user.slice" in path:
        return Kind.SESSION
    return Kind.SYSTEM if _SYSTEMD_UNIT.search(path) else None


@lru_cache(maxsize=1024)
def telling_group(cgroup_file: bytes) -> Group | None:
    """The line of /proc/PID/cgroup that says most, or None if none says anything."""
    managed: list[str] = []
    others: list[str] = []
    for line in cgroup_file.decode("utf-8", "surrogateescape").split("\n"):
        _, _, rest = line.partition(":")
        controllers, _, path = rest.partition(":")
        (managed if controllers == "" or controllers.startswith("name=") else others).append(path)
    # The unified hierarchy is listed last, and is the most detailed.
    managed.reverse()
    for path in managed + others:
        if (kind := _kind_named_by(path)) is not None:
            ids = [] if _QUADLET in path else _CONTAINER_ID.findall(path)
            return Group(_stable_path(path), kind, ids[-1] if ids else "")
    # An unknown path under a resource controller is a quota, which many services may share.
    return next((Group(path, None) for path in map(_stable_path, managed) if path != "/"), None)


def kind_of_user(uid: int) -> Kind:
    return Kind.SESSION if uid >= _FIRST_LINUX_USER and uid != _NOBODY else Kind.SYSTEM


def kernel_identity(name: str) -> Identity:
    return Identity(Plot(f"/{Kind.KERNEL}", _CHANGING_IN_KERNEL.sub("", name)), Kind.KERNEL)


def full_name(short: bytes, command_line: bytes) -> bytes:
    """Complete a name that Linux cut, taking nothing from the arguments."""
    program = command_line.partition(b"\0")[0]
    if under_wine := _WINDOWS_PATH.match(program):
        name = re.split(rb"[\\/]", under_wine[0])[-1]
        return name if name.startswith(short) else short
    # Programs that set their own title put arguments into the first word, after a space.
    for candidate in (program.partition(b" ")[0], program):
        name = candidate.rpartition(b"/")[2]
        if name.startswith(short):
            return short + name[len(short) :].partition(b" ")[0]
    return short


def mac_identity(pid: int, name: str, executable: str, uid: int, my_uid: int) -> Identity:
    """`executable` is a path, or empty where it cannot be read."""
    program = executable.rpartition("/")[2] or name
    if pid == 0:
        kind = Kind.KERNEL
    elif _MAC_VM_HELPERS.match(program):
        kind = Kind.CONTAINER
    elif uid < _FIRST_MAC_USER or _MAC_SYSTEM_PATH.match(executable):
        kind = Kind.SYSTEM
    else:
        kind = Kind.SESSION if uid == my_uid else Kind.SYSTEM
    bundle = next((part for part in executable.split("/") if part.endswith(".app")), program)
    return Identity(Plot(f"/{kind}/{bundle}", name), kind)
