"""A plot's label. It follows from the cgroup and name alone, so old history gains labels too."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from isotop._names import tags

if TYPE_CHECKING:  # it is slow to import, and a measured command waits for this module
    from isotop.model import Plot

_NIX_WRAPPED = re.compile(r"\.(.+?)-wrapped_*")
_ESCAPES = re.compile(r"(?:\\x[0-9a-f]{2})+")
_WORD = re.compile(r"[^\W\d_]{3,}")

#: Runtimes that put a container's name in its cgroup, and how to show that.
_CONTAINERS = [
    (re.compile(pattern), shown)
    for pattern, shown in (
        (r"/([^/]+)\.service/libpod-payload-", "{}"),
        (r"/lxc(?:\.(?:payload|monitor)[./]|/)([^/]+)", "{}"),
        (r"/(?:systemd-nspawn|lxc)@([^/]+)\.service", "{}"),
        (r"/machine-(?:(?:qemu|lxc)\\x2d[*\d]+\\x2d)?([^/]+)\.scope", "{}"),
        (r"/qemu\.slice/(\d+)\.scope", "VM {}"),
    )
]
_LAUNCHERS = "gnome|flatpak|kde|hyprland|cosmic|niri|sway|xfce|cinnamon|uwsm|fuzzel|dde"
_APPLICATION = re.compile(
    rf"app-(?:(?:{_LAUNCHERS})-)*(?P<unit>.+?)(?:-\*|@.*)?\.(?:scope|service)"
    r"|snap\.(?P<snap>[^.]+)\..+\.scope"
    r"|(?P<bundle>.+)\.app",
    re.I,
)
#: What runs in a terminal is no helper of it. Every Electron program claims Chromium's scope.
_HOSTS_OTHERS = re.compile(
    r"term(?:inal|inator|ux|ius)?\d*(?![a-z])|org\.chromium\.Chromium|\bfoot(?:client)?\b|\bst\b"
    r"|konsole|console|ghostty|kitty|alacritty|ptyxis|tilix|yakuake|guake|rxvt|blackbox|tmux",
    re.I,
)
_SAYS_NOTHING = {"desktop", "client", "app", "application"}
_SERVICE = re.compile(r"(?!user@|run-|app-)(?:dbus-\*-|snap\.)?([^@]+)(?:@.*)?\.service")


def label(plot: Plot) -> str:
    """As in `train.py`, `firefox: RDD Process`, `web: node` or `cc1 (make)`."""
    tagged = tags.split(plot.cgroup)
    own = tagged.script or _program(plot.name)
    if container := _container(tagged):
        own = container if own.casefold() in _runs(container) else f"{container}: {own}"
    elif not (tagged.job or tagged.script) and (application := _application(tagged.path)):
        return own if _akin(own, application) else f"{application}: {own}"
    served = tagged.job or ("" if container else _service(tagged.path))
    return f"{own} ({served})" if tagged.job or (served and not _akin(own, served)) else own


def owner(plot: Plot) -> str:
    """The container, application or service that a plot is part of, if any."""
    tagged = tags.split(plot.cgroup)
    return _container(tagged) or _application(tagged.path) or _service(tagged.path)


def is_isotop(plot: Plot) -> bool:
    return tags.OWN_NAME in (plot.name, tags.split(plot.cgroup).script)


def _program(name: str) -> str:
    if name in ("MainThread", "node-MainThread"):
        return "node"
    if wrapped := _NIX_WRAPPED.fullmatch(name):
        return wrapped[1]
    if name.startswith(".") and len(name) == tags.NAME_BYTES:  # the same, cut short
        start, _, rest = name[1:].rpartition("-")
        return start if start and "wrapped".startswith(rest) else name[1:]
    return name


def _container(tagged: tags.Tagged) -> str:
    if tagged.container:  # Kubernetes has namespace:workload:container
        return "/".join(dict.fromkeys(tagged.container.removeprefix("default:").split(":")))
    return _container_in(tagged.path)


@lru_cache(maxsize=2048)
def _container_in(path: str) -> str:
    for pattern, shown in _CONTAINERS:
        if found := pattern.search(path):
            return shown.format(_unescaped(found[1]))
    return ""


@lru_cache(maxsize=2048)
def _application(path: str) -> str:
    for part in reversed(path.split("/")):
        if found := _APPLICATION.fullmatch(part):
            name = _unescaped(found["unit"] or found["snap"] or found["bundle"])
            if _HOSTS_OTHERS.search(name):
                return ""
            return name if found["bundle"] else _without_domain(name)
    return ""


@lru_cache(maxsize=2048)
def _service(path: str) -> str:
    for part in reversed(path.split("/")):
        if found := _SERVICE.fullmatch(part):
            name = _unescaped(found[1])
            return "" if _HOSTS_OTHERS.search(name) else _without_domain(name)
    return ""


def _without_domain(name: str) -> str:
    """org.mozilla.firefox is firefox, and com.spotify.Client is spotify."""
    parts = name.split(".")
    if len(parts) < 3 or not (parts[0].isalpha() and len(parts[0]) <= 3):
        return name
    telling = (part for part in reversed(parts) if part.casefold() not in _SAYS_NOTHING)
    return next((part for part in telling if _WORD.search(part)), name)


def _unescaped(unit: str) -> str:
    """systemd spells bytes as \\x2d."""
    return _ESCAPES.sub(
        lambda run: bytes.fromhex(run[0].replace("\\x", "")).decode("utf-8", "surrogateescape"),
        unit,
    )


def _runs(container: str) -> list[str]:
    return [container.casefold(), *re.split(r"[-_./ ]", container.casefold())]


def _akin(one: str, other: str) -> bool:
    """Whether one name already brings the other to mind, as sshd does ssh."""
    one, other = one.casefold(), other.casefold()
    return (
        one == other
        or any(word in other for word in _WORD.findall(one))
        or any(word in one for word in _WORD.findall(other))
    )
