"""The processes of the demo: a developer's workstation with a database and a few containers."""

from typing import NamedTuple

from isotop._numeric.arrays import uniform
from isotop.model import Kind, Plot

_FOREVER = 1e15
_MINUTE, _HOUR = 60, 3600
_APPS = "/user.slice/user-1000.slice/user@1000.service/app.slice"


class Role(NamedTuple):
    plot: Plot
    kind: Kind
    #: Its part of the machine's CPU time, relative to the others.
    share: float
    gib: float
    #: First launched at `born`, it runs for `life` seconds in every `period`.
    born: float = 0.0
    life: float = _FOREVER
    period: float = _FOREVER
    #: How far its CPU use swings, from 0 to 1.
    swell: float = 0.8


def _service(unit: str, name: str, share: float, gib: float, *schedule: float) -> Role:
    return Role(Plot(f"/system.slice/{unit}.service", name), Kind.SYSTEM, share, gib, *schedule)


def _app(scope: str, name: str, share: float, gib: float, *schedule: float) -> Role:
    return Role(Plot(f"{_APPS}/{scope}.scope", name), Kind.SESSION, share, gib, *schedule)


def _container(group: str, name: str, share: float, gib: float, *schedule: float) -> Role:
    return Role(Plot(group, name), Kind.CONTAINER, share, gib, *schedule)


_LEADS = (
    _service("postgresql@13-main", "postgres", 7, 3.1),
    _app("app-gnome-google-chrome", "chrome", 9, 2.3),
    _app("vte-spawn", "cc1", 20, 0.15, 20 * _MINUTE, 41 * _MINUTE, 110 * _MINUTE),
    _container("/machine.slice/libpod.scope", "java", 6, 1.6),
    _container("/system.slice/docker.scope", "beam.smp", 15, 0.15),
    _service("prometheus", "prometheus", 14, 0.2),
    _app("app-gnome-code", "code", 2, 0.6, 10 * _MINUTE),
    _service("restic-backup", "restic", 2, 0.2, 2 * _HOUR, 51 * _MINUTE, 12 * _HOUR),
    _app("app-blender", "blender", 1, 0.9, 5 * _HOUR, 81 * _MINUTE, 9 * _HOUR),
    _service("jellyfin", "jellyfin", 4, 0.2),
    _app("app-gnome-shell", "gnome-shell", 1, 0.1),
    Role(Plot("/", "kworker"), Kind.KERNEL, 2, 0.0),
)

_KERNEL_THREADS = "ksoftirqd rcu_preempt kswapd migration jbd2 kcompactd khugepaged kworker irq"
_DAEMONS = (
    "systemd-journald systemd-udevd systemd-resolved systemd-logind NetworkManager sshd cron "
    "dbus-daemon containerd dockerd nginx cupsd bluetoothd chronyd polkitd udisksd upowerd "
    "wpa_supplicant rsyslogd smartd thermald fwupd avahi-daemon tailscaled"
)
_PROGRAMS = (
    "bash zsh tmux vim git ssh python3 rust-analyzer pipewire wireplumber Xwayland nautilus "
    "thunderbird spotify keepassxc gpg-agent syncthing clangd htop make"
)
_SERVERS = "gunicorn celery envoy prometheus grafana traefik memcached minio"


def cast(count: int) -> list[Role]:
    """The first `count` roles. Past the list of names, extras join plots that exist."""
    extras = [
        *(Role(Plot("/", name), Kind.KERNEL, 1, 0.0) for name in _KERNEL_THREADS.split()),
        *(_service(name, name, 1, 1) for name in _DAEMONS.split()),
        *(_app(f"app-{name}", name, 1, 1) for name in _PROGRAMS.split()),
        *(_container("/system.slice/docker.scope", name, 1, 1) for name in _SERVERS.split()),
    ]
    roles = list(_LEADS[:count])
    wanted = count - len(roles)
    for index, (busy, large, timing) in enumerate(uniform(53, 3 * wanted).reshape(-1, 3).tolist()):
        extra = extras[index * 17 % len(extras)]
        extra = extra._replace(
            share=15 * busy**2 / wanted, gib=extra.gib * 7 * large**3 / max(wanted, 180)
        )
        if extra.kind == Kind.SESSION and index % 2:
            life = (20 + int(70 * timing)) * _MINUTE
            extra = extra._replace(born=int(180 * timing) * _MINUTE, life=life, period=3 * _HOUR)
        roles.append(extra)
    return roles
