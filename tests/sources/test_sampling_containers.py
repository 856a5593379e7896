"""A staged host for each runtime. Every launch has new ids and PIDs."""

import json
import random
import uuid

import pytest
from procfs import FakeProcfs, Watcher

from isotop._names.labels import label
from isotop.model import Kind
from isotop.sources import live
from isotop.sources._identity.containers import workload

ROOT_MOUNT = "1 0 0:50 / / rw - overlay overlay rw,lowerdir=" + "/layer:" * 1000 + "\n"


class Host:
    def __init__(self, root):
        self.root, self.proc, self.rng = root, FakeProcfs(root / "proc"), random.Random(13)
        self.pid = 100

    def start(self, runtime, name):
        self.pid += 2
        self.id, self.uid = self.rng.randbytes(32).hex(), uuid.UUID(bytes=self.rng.randbytes(16))
        cgroup, mount = runtime(self, name)
        self.proc.put(self.pid, "node", cgroup=f"0::{cgroup}", cmdline=b"node\0", started=99)
        mounts = f"{ROOT_MOUNT}2 1 8:1 {mount} rw - ext4 /dev/sda1 rw\n"
        (self.proc.root / f"{self.pid}/mountinfo").write_text(mounts)
        return self.pid

    def write(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def conmon(self, name, cgroup):
        line = f"/usr/bin/conmon --api-version 1 -c {self.id} -u {self.id} -r crun -n {name} -s "
        command = line.replace(" ", "\0").encode()
        self.proc.put(self.pid - 1, "conmon", cgroup=f"0::{cgroup}", cmdline=command)

    def pod(self, name):
        """Its cgroup and a pod's name."""
        suffix = "".join(self.rng.choices("bcdfghjklmnpqrstvwxz2456789", k=15))
        slices = f"/kubepods.slice/kubepods-pod{str(self.uid).replace('-', '_')}.slice"
        return f"{slices}/cri-containerd-{self.id}.scope", f"{name}-{suffix[:10]}-{suffix[10:]}"

    def termination_log(self, container):
        return f"/var/lib/kubelet/pods/{self.uid}/containers/{container}/1a2b /dev/termination-log"


def podman(host, name):
    host.conmon(name, f"/machine.slice/libpod-conmon-{host.id}.scope")
    return f"/machine.slice/libpod-{host.id}.scope/container", "/ /data"


def quadlet(host, name):
    host.conmon(f"systemd-{name}", f"/system.slice/{name}.service/runtime")
    return f"/system.slice/{name}.service/libpod-payload-{host.id}", "/ /data"


def kubernetes_unprivileged(host, name):
    return host.pod(name)[0], host.termination_log(name)


def kubernetes_pod_logs(host, name):
    cgroup, pod = host.pod(name)
    host.write(f"var/log/pods/shop_{pod}_{host.uid}/app/0.log")
    return cgroup, host.termination_log("app")


def kubernetes_container_logs(host, name):
    cgroup, pod = host.pod(name)
    host.write(f"var/log/containers/{pod}_default_{name}-{host.id}.log")
    return cgroup, "/ /data"


def crio(host, name):
    cgroup, pod = host.pod(name)
    host.conmon(f"k8s_app_{pod}_shop_{host.uid}_0", "/system.slice/crio.service")
    return cgroup.replace("cri-containerd", "crio"), "/ /data"


def docker(host, name, data="var/lib/docker", mounted="/lib/docker"):
    record = {"Config": {"Env": ["KEY=SECRET"]}, "Name": f"/{name}"}
    host.write(f"{data}/containers/{host.id}/config.v2.json", json.dumps(record))
    mount = f"{mounted}/containers/{host.id}/hostname /etc/hostname"
    return f"/system.slice/docker-{host.id}.scope", mount


def docker_elsewhere(host, name):
    return docker(host, name, "srv/docker", "/srv/docker")


def in_cgroup(form):
    return lambda host, name: (form.format(name=name, pid=host.pid), "/ /data")


@pytest.mark.parametrize(
    ("runtime", "shown"),
    [
        (podman, "{}"),
        (quadlet, "{}"),
        (kubernetes_unprivileged, "{}"),
        (kubernetes_pod_logs, "shop/{}/app"),
        (kubernetes_container_logs, "{}"),
        (crio, "shop/{}/app"),
        (docker, "{}"),
        (docker_elsewhere, "{}"),
        (in_cgroup("/lxc.payload.{name}/system.slice/app.service"), "{}"),
        (in_cgroup("/lxc/{name}/ns"), "{}"),
        (in_cgroup("/machine.slice/machine-{name}\\x2d1.scope/payload"), "{}-1"),
        (in_cgroup("/machine.slice/systemd-nspawn@{name}.service/payload"), "{}"),
        (in_cgroup("/machine.slice/machine-qemu\\x2d{pid}\\x2d{name}.scope/libvirt"), "{}"),
    ],
)
def test_containers_are_named_stay_apart_and_keep_their_plots(tmp_path, runtime, shown):
    host, plots = Host(tmp_path), []
    watcher = Watcher(live(host.proc.root))
    for sampler in (watcher, watcher, Watcher(live(host.proc.root))):
        pids = [host.start(runtime, name) for name in ("web", "api")]
        found = [sampler.sample()[pid] for pid in pids]
        assert {(process.plot.name, process.kind) for process in found} == {
            ("node", Kind.CONTAINER)
        }
        plots.append([process.plot for process in found])
        for pid in pids:
            host.proc.remove(pid)
    assert plots[0] == plots[1] == plots[2]
    assert [*map(label, plots[0])] == [f"{shown.format(name)}: node" for name in ("web", "api")]


@pytest.mark.parametrize("record", [None, "", "[]", '{"Name": 7}', '{"Name": "a/\\u001b"}'])
def test_a_docker_container_whose_record_cannot_be_read_keeps_the_shared_plot(tmp_path, record):
    host = Host(tmp_path)
    pid = host.start(docker, "web")
    file = tmp_path / f"var/lib/docker/containers/{host.id}/config.v2.json"
    file.unlink() if record is None else file.write_text(record)
    plot = Watcher(live(host.proc.root)).sample()[pid].plot
    assert plot == ("/system.slice/docker-*.scope", "node")


SHARED = ("/system.slice/docker-*.scope", "node")


def docker_unprivileged(host, _):
    return f"/system.slice/docker-{host.id}.scope", "/ /data"


def test_nameless_containers_that_run_one_program_at_once_stay_apart(tmp_path):
    host = Host(tmp_path)
    first, second = (host.start(docker_unprivileged, "") for _ in range(2))
    cgroup, short_id = f"0::/system.slice/docker-{host.id}.scope", host.id[:12]
    host.proc.put(200, "redis", cgroup=cgroup, parent=second, started=99.5)
    watcher = Watcher(live(host.proc.root))
    found = watcher.sample()
    assert found[first].plot == SHARED
    assert label(found[second].plot) == f"{short_id}: node"
    assert found[200].plot == (SHARED[0], "redis")
    # The second keeps its own, for a new process too, while the first is replaced.
    host.proc.remove(first)
    host.proc.put(201, "node", cgroup=cgroup, cmdline=b"node\0", parent=second, started=99.5)
    assert watcher.sample()[201].plot == found[second].plot
    third = host.start(docker_unprivileged, "")
    assert watcher.sample()[third].plot == SHARED


@pytest.mark.parametrize(("at_once", "rounds", "most"), [(1, 30, 1), (2, 30, 9), (80, 2, 65)])
def test_nameless_containers_cannot_flood_the_land(tmp_path, at_once, rounds, most):
    host, plots = Host(tmp_path), set()
    watcher = Watcher(live(host.proc.root))
    for _ in range(rounds):
        pids = [host.start(docker_unprivileged, "") for _ in range(at_once)]
        found = watcher.sample()
        plots |= {found[pid].plot for pid in pids}
        for pid in pids:
            host.proc.remove(pid)
    assert len(plots) == most


@pytest.mark.parametrize(
    ("pod", "kept"),
    [
        ("node-sysctl-x7k2p", "node-sysctl"),
        ("node-bpfctl-x7k2p", "node-bpfctl"),
        ("node-pgsql-x7k2p", "node-pgsql"),
        ("backup-rsync", "backup-rsync"),
        ("node-sysctl-5d8f7c9b6d-x7k2p", "node-sysctl"),
        ("api-d7b8c9-x7k2p", "api"),
        ("report-28000123-x7k2p", "report"),
        ("db-0", "db-0"),
    ],
)
def test_a_pod_loses_only_what_kubernetes_added(pod, kept):
    assert workload("shop", pod, "app") == f"shop:{kept}:app"


def test_a_container_seen_before_its_mounts_is_named_once_it_has_them(tmp_path):
    host = Host(tmp_path)
    pid, watcher = host.start(kubernetes_unprivileged, "web"), Watcher(live(host.proc.root))
    mounts = host.proc.root / f"{pid}/mountinfo"
    mounts.rename(tmp_path / "later")
    assert label(watcher.sample()[pid].plot) == "node"
    (tmp_path / "later").rename(mounts)
    host.proc.at(101)
    assert label(watcher.sample()[pid].plot) == "web: node"


def test_throwaway_containers_with_made_up_names_make_few_plots(tmp_path):
    host, plots = Host(tmp_path), set()
    watcher = Watcher(live(host.proc.root))
    for mood in ("happy", "bold", "eager", "keen", "wise", "epic"):
        for person in ("moser", "curie", "bose", "euler", "noether"):
            pid = host.start(podman, f"{mood}_{person}")
            plots.add(watcher.sample()[pid].plot)
            host.proc.remove(pid)
            host.proc.remove(pid - 1)
    assert len(plots) == 9
