"""The processes of the demo: a developer's workstation with a database and a few containers."""

from typing import NamedTuple

from isotop._numeric.arrays import uniform
from isotop.model import Kind, Plot

_FOREVER = 1e15
_MINUTE, _HOUR = 60, 3600
_USER = "/user.slice/user-1000.slice/user@1000.service"
_TERMINAL = "app.slice/app-org.gnome.Terminal.slice/vte-spawn-*.scope"


class DemoProgram(NamedTuple):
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


def _service(unit: str, name: str, share: float, gib: float, *schedule: float) -> DemoProgram:
    return DemoProgram(
        Plot(f"/system.slice/{unit}.service", name), Kind.SYSTEM, share, gib, *schedule
    )


def _session(unit: str, name: str, share: float, gib: float, *schedule: float) -> DemoProgram:
    return DemoProgram(Plot(f"{_USER}/{unit}", name), Kind.SESSION, share, gib, *schedule)


def _app(launcher: str, name: str, share: float, gib: float, *schedule: float) -> DemoProgram:
    return _session(f"app.slice/app-gnome-{launcher}-*.scope", name, share, gib, *schedule)


def _container(group: str, name: str, share: float, gib: float, *schedule: float) -> DemoProgram:
    return DemoProgram(Plot(group, name), Kind.CONTAINER, share, gib, *schedule)


_LEADS = (
    _service("system-postgresql.slice/postgresql@16-main", "postgres", 7, 3.1),
    _app(r"google\x2dchrome", "chrome", 9, 2.3),
    _session(f"{_TERMINAL}/job:make", "cc1", 20, 0.15, 20 * _MINUTE, 41 * _MINUTE, 110 * _MINUTE),
    _container(
        "/machine.slice/libpod-*.scope/container/container:kafka/script:Kafka", "java", 6, 1.6
    ),
    _container("/system.slice/docker-*.scope", "beam.smp", 15, 0.15),
    _service("prometheus", "prometheus", 14, 0.2),
    _app("code", "code", 2, 0.6, 10 * _MINUTE),
    _service("restic-backup", "restic", 2, 0.2, 2 * _HOUR, 51 * _MINUTE, 12 * _HOUR),
    _app("blender", "blender", 1, 0.9, 5 * _HOUR, 81 * _MINUTE, 9 * _HOUR),
    _service("jellyfin", "jellyfin", 4, 0.2),
    _session("session.slice/org.gnome.Shell@wayland.service", "gnome-shell", 1, 0.1),
    DemoProgram(Plot("/kernel", "kworker"), Kind.KERNEL, 2, 0.0),
)

_KERNEL_THREADS = "ksoftirqd rcu_preempt kswapd migration jbd2 kcompactd khugepaged kworker irq"
_DAEMONS = (
    "systemd-journald systemd-udevd systemd-resolved systemd-logind NetworkManager sshd cron "
    "dbus-daemon containerd dockerd nginx cupsd bluetoothd chronyd polkitd udisksd upowerd "
    "wpa_supplicant rsyslogd smartd thermald fwupd avahi-daemon tailscaled"
)
_COMMANDS = "bash zsh tmux vim git ssh less rust-analyzer clangd htop make"
_USER_SERVICES = {
    "pipewire": "session",
    "wireplumber": "session",
    "gpg-agent": "app",
    "syncthing": "app",
}
_APPLICATIONS = "firefox gimp thunderbird spotify vlc"
_SERVERS = "gunicorn celery envoy prometheus grafana traefik memcached minio"


def demo_programs(count: int) -> list[DemoProgram]:
    """The first `count` programs. Past the list of names, extras join plots that exist."""
    extras = [
        *(
            DemoProgram(Plot("/kernel", name), Kind.KERNEL, 1, 0.0)
            for name in _KERNEL_THREADS.split()
        ),
        *(_service(name, name, 1, 1) for name in _DAEMONS.split()),
        *(_session(_TERMINAL, name, 1, 1) for name in _COMMANDS.split()),
        *(
            _session(f"{part}.slice/{name}.service", name, 1, 1)
            for name, part in _USER_SERVICES.items()
        ),
        *(_app(name, name, 1, 1) for name in _APPLICATIONS.split()),
        *(_container("/system.slice/docker-*.scope", name, 1, 1) for name in _SERVERS.split()),
    ]
    programs = list(_LEADS[:count])
    wanted = count - len(programs)
    for index, (busy, large, timing) in enumerate(uniform(53, 3 * wanted).reshape(-1, 3).tolist()):
        extra = extras[index * 17 % len(extras)]
        extra = extra._replace(
            share=15 * busy**2 / wanted, gib=extra.gib * 7 * large**3 / max(wanted, 180)
        )
        if extra.kind == Kind.SESSION and index % 2:
            life = (20 + int(70 * timing)) * _MINUTE
            extra = extra._replace(born=int(180 * timing) * _MINUTE, life=life, period=3 * _HOUR)
        programs.append(extra)
    return programs
