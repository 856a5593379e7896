"""Made-up machines with steady loads, and measures of their land that do not use the product's."""

import random
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu

from isotop.model import Kind, Plot, Process, Snapshot

GIB = 1 << 30
_EPOCH = 1_800_000_000.0
_USER = "/user.slice/user-1000.slice/user@1000.service"


class Load(NamedTuple):
    plot: Plot
    kind: Kind
    cores: float
    gib: float


class Workload(NamedTuple):
    gib: float
    loads: tuple[Load, ...]

    def at(self, seconds):
        processes = tuple(
            Process(100 + pid, plot, kind, round(cores * seconds * 1e9), round(gib * GIB))
            for pid, (plot, kind, cores, gib) in enumerate(self.loads)
        )
        memory = round(self.gib * GIB)
        return Snapshot(seconds, _EPOCH + seconds, processes, cores=64, memory_total=memory)

    def hours(self, hours, stride=1800, since=0):
        """Snapshots from one hour of uptime to another, to replay."""
        return [self.at(t) for t in range(round(since * 3600), round(hours * 3600) + 1, stride)]


def _group(cgroup, kind, loads):
    return [Load(Plot(cgroup, name), kind, *amounts) for name, amounts in loads.items()]


def _service(unit, loads):
    return _group(f"/system.slice/{unit}.service", Kind.SYSTEM, loads)


def _session(unit, loads):
    return _group(f"{_USER}/{unit}", Kind.SESSION, loads)


def _linux(gib, *groups):
    always = [
        _group("/kernel", Kind.KERNEL, {"kworker": (0.004, 0)}),
        _group("/init.scope", Kind.SYSTEM, {"systemd": (0.0005, 0.012)}),
        _service("systemd-journald", {"systemd-journald": (0.001, 0.06)}),
        _service("NetworkManager", {"NetworkManager": (0.001, 0.02)}),
        _service("ssh", {"sshd": (0.0001, 0.01)}),
        _service("cron", {"cron": (0.0001, 0.003)}),
    ]
    return Workload(gib, tuple(load for group in (*always, *groups) for load in group))


#: Each program has its mean cores and its GiB.
MACHINES = {
    "laptop": _linux(
        16,
        _session(
            "app.slice/app-gnome-firefox-*.scope",
            {
                "firefox": (0.09, 0.9),
                "Isolated Web Co": (0.16, 3.4),
                "WebExtensions": (0.01, 0.4),
                "RDD Process": (0.02, 0.1),
            },
        ),
        _session("session.slice/org.gnome.Shell@wayland.service", {"gnome-shell": (0.06, 0.45)}),
        _session(
            "app.slice/app-gnome-code-*.scope", {"code": (0.05, 1.5), "rust-analyzer": (0.03, 1.9)}
        ),
        _session("app.slice/app-org.gnome.Terminal.slice/vte-spawn-*.scope", {"rustc": (0.2, 0.1)}),
        _session("app.slice/app-flatpak-com.slack.Slack-*.scope", {"slack": (0.02, 0.8)}),
        _session("session.slice/pipewire.service", {"pipewire": (0.006, 0.02)}),
    ),
    "web server": _linux(
        2,
        _service("nginx", {"nginx": (0.004, 0.03)}),
        _service("php8.2-fpm", {"php-fpm8.2": (0.02, 0.35)}),
        _service("mariadb", {"mariadbd": (0.008, 0.42)}),
        _service("fail2ban", {"fail2ban-server": (0.002, 0.05)}),
    ),
    "database server": _linux(
        128,
        _service("system-postgresql.slice/postgresql@16-main", {"postgres": (6, 70)}),
        _service("pgbouncer", {"pgbouncer": (0.3, 0.02)}),
        _service("prometheus-node-exporter", {"prometheus-node-exporter": (0.01, 0.02)}),
        _service("pgbackrest", {"pgbackrest": (0.4, 0.2)}),
    ),
    "home lab": _linux(
        32,
        _group(
            "/system.slice/docker-*.scope",
            Kind.CONTAINER,
            {
                "jellyfin": (0.05, 0.9),
                "ffmpeg": (0.4, 0.3),
                "python3": (0.12, 2.2),
                "node": (0.05, 1.1),
                "postgres": (0.03, 0.6),
                "java": (0.08, 3.5),
                "redis-server": (0.004, 0.03),
                "traefik": (0.005, 0.08),
            },
        ),
        _service("docker", {"dockerd": (0.01, 0.15)}),
        _service("containerd", {"containerd": (0.01, 0.06)}),
    ),
    "build server": _linux(
        64,
        _service(
            "gitlab-runner",
            {
                "cc1plus": (14, 5),
                "ld": (1.2, 1.5),
                "python3": (3, 2),
                "gitlab-runner": (0.05, 0.1),
                "git": (0.3, 0.1),
            },
        ),
    ),
    "training machine": _linux(
        256,
        _group(
            "/user.slice/user-1001.slice/session-*.scope",
            Kind.SESSION,
            {
                "python": (3, 60),
                "pt_data_worker": (18, 45),
                "tmux: server": (0.001, 0.01),
                "nvtop": (0.02, 0.03),
            },
        ),
    ),
}


def lone_plot(number):
    """One plot of 0.45 cores, whose name nobody picked."""
    return Workload(16, tuple(_service(f"job{number}", {f"job{number}": (0.45, 0.1)})))


def random_machine(seed):
    """5 to 40 plots with independent Pareto loads, on a machine of any size."""
    dice = random.Random(seed)
    count = dice.randint(5, 40)
    gib = 2 ** dice.randint(1, 8)
    cores, used = 10 ** dice.uniform(-1.5, 1.3), gib * dice.uniform(0.15, 0.7)
    busy, large = ([dice.paretovariate(0.8) for _ in range(count)] for _ in range(2))
    loads = (
        Load(
            Plot(f"/system.slice/job{seed}x{n}.service", f"job{seed}x{n}"),
            Kind(dice.randint(1, 3)),
            cores * busy[n] / sum(busy),
            used * large[n] / sum(large),
        )
        for n in range(count)
    )
    return Workload(gib, tuple(loads))


def heights(canyon):
    return canyon.heightmap() / 65535 * 1.1 - 0.1


def gorge_depths(height):
    """How far each cell lies under a lid of 41 x 41 cells, where that is over 0.08."""
    depth = ndimage.grey_closing(height, size=(41, 41)) - height
    return np.where(depth > 0.08, depth, 0.0)


def with_largest_gorge(canyon, workload):
    """A gorge belongs to whoever rains most into the river at its foot."""
    land = canyon.dump().arrays
    receivers, cells = land["receivers"].ravel(), np.arange(256 * 256)
    moving = receivers != cells
    downhill = sparse.csc_array(
        (np.ones(moving.sum()), (receivers[moving], cells[moving])), shape=(cells.size,) * 2
    )
    rain = np.zeros((256, 256, len(workload.loads)))
    for index, (plot, _, cores, _) in enumerate(workload.loads):
        rain[plot.cell[1], plot.cell[0], index] = cores
    rain = ndimage.gaussian_filter(rain, (17, 17, 0)).reshape(cells.size, -1)
    flow = splu(sparse.identity(cells.size, format="csc") - downhill).solve(rain)
    foot = np.where(land["discharge"].ravel() > 0.04**2, cells, receivers)
    for _ in range(10):
        foot = foot[foot]
    depths = gorge_depths(heights(canyon)).ravel()
    return workload.loads[np.bincount(flow.argmax(axis=1)[foot], depths).argmax()]


def with_highest_summit(canyon, workload):
    """The largest load whose centre is on the highest crown."""
    height = heights(canyon)
    crowns = ndimage.label(height > height.max() - 0.01)[0]
    on_top = [load for load in workload.loads if crowns[load.plot.cell[::-1]]]
    # Two crowns of nearly one height do not tell which is the highest.
    alone = len({crowns[load.plot.cell[::-1]] for load in on_top}) == 1
    return max(on_top, key=lambda load: load.gib) if alone else None


def lead(workload, measure):
    """The load with most of "cores" or "gib", and how many times the next one's it has."""
    first, second = sorted(workload.loads, key=lambda load: -getattr(load, measure))[:2]
    return first, getattr(first, measure) / getattr(second, measure)
