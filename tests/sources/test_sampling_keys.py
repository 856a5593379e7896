import hashlib
import random
import string
import uuid

import pytest
from procfs import KERNEL_THREAD, FakeProcfs, Watcher

from isotop.model import Kind
from isotop.sources import live
from isotop.sources._identity.keys import full_name, mac_identity
from isotop.sources._mac import cpu_scale

USER = "/user.slice/user-1000.slice"
APPS = f"{USER}/user@1000.service/app.slice"

#: Each is a different service. The parts in braces change with each launch.
FORMS = {
    Kind.SESSION: [
        USER + "/session-{n}.scope",
        "/user.slice/user-120.slice/session-c{n}.scope",
        APPS + "/app-gnome-org.gnome.Software-{n}.scope",
        APPS + "/app-gnome-org.gnome.Maps-{n}.scope",
        APPS + "/app-flatpak-org.mozilla.firefox-{n}.scope",
        APPS + "/app-org.kde.konsole@{hex32}.service",
        APPS + "/app-org.kde.kate@{hex32}.service",
        APPS + "/app-foot@{hex8}.service",
        APPS + "/app-Hyprland-foot-{hex8}.scope",
        APPS + "/app-Hyprland-code-{hex8}.scope",
        APPS + "/vte-spawn-{uuid}.scope",
        APPS + "/tmux-spawn-{uuid}.scope",
        APPS + "/snap.firefox.firefox-{uuid}.scope",
        APPS + "/snap.code.code.{uuid}.scope",
        APPS + "/{hex12}.scope",
        APPS + "/podman-{n}.scope",
        APPS + "/kitty-{n}-{n}.scope",
        APPS + "/dbus-:1.{n}-org.kde.kwalletd6@{n}.service",
        APPS + "/run-p{n}-i{n}.scope",
        APPS + "/app-org.kde.konsole-{n}.scope/tab({n}).scope",
        APPS + "/app-ghostty-transient-{n}.scope/surfaces/{HEX12}.scope",
        APPS + "/app-dbus\\x2d:1.{n}\\x2dorg.a11y.Registry.slice/dbus-:1.{n}-org.a11y@0.service",
        APPS + "/app-gnome-lazydocker-{n}.scope",
    ],
    Kind.CONTAINER: [
        "/docker/{hex64}",
        "/system.slice/docker-{hex64}.scope",
        "/machine.slice/libpod-{hex64}.scope",
        USER + "/user@1000.service/user.slice/libpod-{hex64}.scope/container",
        "/kubepods/burstable/pod{uuid}/{hex64}",
        "/kubepods/besteffort/pod{hex32}/{hex64}",
        "/kubepods.slice/kubepods-burstable-pod{uuid_}.slice/cri-containerd-{hex64}.scope",
        "/system.slice/containerd.service/kubepods-pod{uuid_}.slice:cri-containerd:{hex64}",
        "/machine.slice/machine-qemu\\x2d{n}\\x2dweb.scope",
        "/machine.slice/machine-db\\x2d1.scope",
        "/machine.slice/machine-db\\x2d2.scope",
        "/machine.slice/machine-lxc\\x2d{n}\\x2dweb.scope",
        "/machine.slice/machine-lxc\\x2d{n}\\x2ddb.scope",
        "/machine.slice/machine-lxc\\x2d1.scope",
        "/machine.slice/machine-lxc\\x2d2.scope",
        "/lxc.payload.web1",
        "/lxc.payload.web2",
        "/lxc/101",
        "/lxc/102",
        "/docker/buildkit/{base36}",
        "/system.slice/system.slice:docker:{base36}",
        "/qemu.slice/100.scope",
        "/qemu.slice/101.scope",
        "/qemu.slice/10001.scope",
        "/qemu.slice/10002.scope",
    ],
    Kind.SYSTEM: [
        "/system.slice/system-postgresql.slice/postgresql@14-main.service",
        "/system.slice/system-postgresql.slice/postgresql@15-main.service",
        "/system.slice/system-getty.slice/getty@tty1.service",
        "/system.slice/system-getty.slice/getty@tty2.service",
        "/system.slice/redis-6379.service",
        "/system.slice/redis-6380.service",
        "/system.slice/ceph-osd@1.service",
        "/system.slice/ceph-osd@2.service",
        "/system.slice/sshd@{n}-10.0.0.1:22-10.0.0.2:{n}.service",
        "/system.slice/systemd-coredump@{n}-{n}-0.service",
        "/system.slice/system-dump.slice/systemd-coredump@{n}-{n}-{n}_{n}-0.service",
        "/system.slice/rsync@{n}-{n}-10.0.0.1:873-10.0.0.2:{n}.service",
        "/system.slice/git@{n}-{n}-unknown.service",
        "/wsl-user/distro-{n}/non-systemd",
        "/wsl-user/distro-{n}/systemd/system.slice/cron.service",
        "/images/distro-11",
        "/images/distro-12",
        "/machine/qemu-{n}-web.libvirt-qemu",
        "/machine/lxc-{n}-web.libvirt-lxc",
        "/uid_1000/pid_{n}",
        "/system.slice/run-r{hex32}.service",
        "/system.slice/run-u{n}.scope",
        "/system.slice/slurmstepd.scope/job_{n}/step_{n}/user/task_{n}",
        "/system.slice/lxcfs.service",
        "/system.slice/docker.service",
    ],
}


@pytest.fixture
def identify(tmp_path):
    proc = FakeProcfs(tmp_path / "proc")

    def run(name="x", **facts):
        proc.put(500, name, **facts)
        process = Watcher(live(proc.root)).sample()[500]
        return process.plot, process.kind

    run.proc = proc
    return run


def launch(form, number):
    digits = hashlib.sha256(str(number).encode()).hexdigest() if number else "1234567890" * 7
    made = str(uuid.UUID(digits[:32]))
    hexes = {f"hex{size}": digits[:size] for size in (8, 12, 32, 64)}
    base36 = "".join(random.Random(number).choices(string.ascii_lowercase + string.digits, k=25))
    hexes |= {"HEX12": digits[:12].upper(), "base36": base36}
    return form.format(n=7**number, uuid=made, uuid_=made.replace("-", "_"), **hexes)


def test_every_cgroup_form_keeps_its_plot_across_launches_and_services_stay_apart(identify):
    plots = {}
    for kind, forms in FORMS.items():
        for form in forms:
            found = {identify(cgroup=f"0::{launch(form, number)}") for number in range(6)}
            assert len(found) == 1, found
            plot, found_kind = found.pop()
            assert found_kind == kind, form
            assert plots.setdefault(plot, form) == form


@pytest.mark.parametrize(
    ("names", "stable"),
    [
        (["kworker/u8:2-writeback", "kworker/0:1H-kblockd", "kworker/R-netns"], "kworker"),
        (["ksoftirqd/1", "ksoftirqd/17"], "ksoftirqd"),
        (["irq/24-ACPI:Ged", "irq/131-ACPI:Ged"], "irq/ACPI:Ged"),
        (["irq/24-iwlwifi"], "irq/iwlwifi"),
        (["vhost-4711", "vhost-902"], "vhost"),
        (["jbd2/sda1-8"], "jbd2/sda1-8"),
    ],
)
def test_kernel_threads_lose_their_cpu_numbers_and_jobs(identify, names, stable):
    for name in names:
        assert identify(name, flags=KERNEL_THREAD, memory=0) == (("/kernel", stable), Kind.KERNEL)


def test_children_of_pid_2_are_kernel_threads_only_if_it_is_kthreadd(identify):
    identify.proc.put(2, "kthreadd", parent=0, memory=0)
    assert identify(parent=2, memory=0)[1] == Kind.KERNEL
    assert identify("modprobe", parent=2)[1] == Kind.SYSTEM
    identify.proc.put(2, "bash")
    assert identify(parent=2, memory=0)[1] == Kind.SYSTEM


@pytest.mark.parametrize(
    ("cgroup", "uid", "path", "kind"),
    [
        ("0::/", 0, "/system", Kind.SYSTEM),
        ("0::/", 33, "/system", Kind.SYSTEM),
        ("0::/", 65534, "/system", Kind.SYSTEM),
        ("0::/", 1000, "/session", Kind.SESSION),
        ("", 1000, "/session", Kind.SESSION),
        ("4:memory:/quota/17\n0::/", 1000, "/session", Kind.SESSION),
        ("0::/c12", 1000, "/*", Kind.SESSION),
        ("0::/openrc.sshd", 0, "/openrc.sshd", Kind.SYSTEM),
        ("0::/system.slice/a.service", 1000, "/system.slice/a.service", Kind.SYSTEM),
        ("0::/../../system.slice/a.service", 0, "/system.slice/a.service", Kind.SYSTEM),
        ("0::/system.slice/a.service (deleted)", 0, "/system.slice/a.service", Kind.SYSTEM),
        ("0::/system.slice/a:b.service", 0, "/system.slice/a:b.service", Kind.SYSTEM),
        (f"4:cpu,cpuacct:/docker/{'ab' * 32}\n0::/", 0, "/docker/*", Kind.CONTAINER),
        (
            f"4:memory:/user.slice\n1:name=systemd:{USER}/session-3.scope\n0::/",
            0,
            f"{USER}/session-*.scope",
            Kind.SESSION,
        ),
    ],
)
def test_the_telling_cgroup_line_decides_and_else_the_user(identify, cgroup, uid, path, kind):
    assert identify(cgroup=cgroup, uid=uid) == ((path, "x"), kind)


@pytest.mark.parametrize(
    ("short", "command_line", "full"),
    [
        (b"gnome-keyring-d", b"/usr/bin/gnome-keyring-daemon\0-f\0", b"gnome-keyring-daemon"),
        (b"gnome-keyring-d", b"/my apps/gnome-keyring-daemon\0", b"gnome-keyring-daemon"),
        (b"gnome-keyring-d", b"", b"gnome-keyring-d"),
        (b"unattended-upgr", b"python3\0/usr/bin/unattended-upgrade\0", b"unattended-upgr"),
        (b"chromium-browse", b"/lib/chromium-browser --token=/secret", b"chromium-browser"),
        (b"StarQuest-Win64", b"Z:\\games\\StarQuest-Win64-Ship.exe\0", b"StarQuest-Win64-Ship.exe"),
        (b"Star Quest Laun", b"C:\\A B\\Star Quest Launch.EXE -k a.exe", b"Star Quest Launch.EXE"),
        (b"StarQuest-Win64", b"C:\\run.exe C:\\StarQuest-Win64-secret.exe", b"StarQuest-Win64"),
        (b"puma: cluster w", b"puma: cluster worker 0: 4711 [shop]", b"puma: cluster worker"),
    ],
)
def test_a_cut_name_is_completed_without_any_argument(short, command_line, full):
    assert full_name(short, command_line) == full


@pytest.mark.parametrize(
    ("pid", "executable", "uid", "cgroup"),
    [
        (0, "", 0, "/kernel/name"),
        (9, "/Applications/Docker.app/Contents/com.docker.backend", 501, "/container/Docker.app"),
        (9, "/opt/homebrew/bin/qemu-system-aarch64", 501, "/container/qemu-system-aarch64"),
        (9, "/System/com.apple.Virtualization.VM", 501, "/container/com.apple.Virtualization.VM"),
        (9, "/Library/helper", 499, "/system/helper"),
        (9, "/System/Library/CoreServices/Dock.app/Contents/Dock", 501, "/system/Dock.app"),
        (9, "/usr/libexec/trustd", 501, "/system/trustd"),
        (9, "/bin/zsh", 501, "/system/zsh"),
        (9, "/sbin/ping", 501, "/system/ping"),
        (9, "/usr/local/bin/node", 501, "/session/node"),
        (9, "/Applications/Code.app/Frameworks/Helper.app/Helper", 501, "/session/Code.app"),
        (9, "", 501, "/session/name"),
        (9, "/Applications/Code.app/Code", 502, "/system/Code.app"),
    ],
)
def test_on_macos_the_path_and_the_user_decide(pid, executable, uid, cgroup):
    plot, kind = mac_identity(pid, "name", executable, uid, my_uid=501)
    assert plot == (cgroup, "name")
    assert str(kind) == cgroup.split("/")[1]


def test_cpu_time_is_scaled_only_where_rosetta_shrinks_it():
    assert cpu_scale(0.012, 0.501) * 0.012 == pytest.approx(0.5)
    assert cpu_scale(0.49, 0.501) == cpu_scale(0.01, 0.029) == cpu_scale(0.0, 0.009) == 1
