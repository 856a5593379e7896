"""Ids that change with each launch must not scatter plots, in whatever spelling they come."""

import random
import string
import uuid

import pytest
from procfs import FakeProcfs, Watcher

from isotop.sources import live

LAUNCHES = 150


@pytest.fixture
def proc(tmp_path):
    return FakeProcfs(tmp_path / "proc")


def spell(form, rng):
    def draw(alphabet, count):
        return "".join(rng.choices(alphabet, k=count))

    return form.format(
        n=rng.randrange(10**6),
        small=rng.randrange(1000),
        uuid=uuid.UUID(int=rng.getrandbits(128)),
        hex6=draw("0123456789abcdef", 6),
        mixed=draw(string.ascii_letters + string.digits, 10),
        lower=draw(string.ascii_lowercase + string.digits + "_", 8),
        letters=draw(string.ascii_lowercase, 9),
    )


def plots_of(proc, launches):
    """Each launch is seen by one sample, and has ended by the next."""
    watcher, plots = Watcher(live(proc.root)), []
    for pid, (name, facts) in enumerate(launches, start=100):
        proc.put(pid, name, **facts)
        plots.append(watcher.sample()[pid].plot)
        proc.remove(pid)
    return plots


@pytest.mark.parametrize(
    ("form", "most"),
    [
        ("/system.slice/runner-job{n}.service", 9),
        ("/system.slice/backup@{small}.service", 9),
        ("/batch/{small}.{n}/work", 9),
        ("/system.slice/task-{hex6}.service", 20),
        ("/user.slice/pane_{mixed}.scope", 25),
        ("/nomad.slice/share.slice/{uuid}.web.scope", 1),
        ("/user.slice/window{n}.scope", 9),
    ],
)
def test_an_id_in_a_cgroup_that_no_rule_knows_makes_few_plots(proc, form, most):
    rng = random.Random(form)
    launches = [("x", {"cgroup": "0::" + spell(form, rng)}) for _ in range(LAUNCHES)]
    assert len(set(plots_of(proc, launches))) <= most


def test_even_ids_that_look_like_words_are_bounded(proc):
    words = (f"{a}a{b}o" for a in "bdfgklmnprstvz" for b in "bdfgklmnprstvz")
    launches = [("x", {"cgroup": f"0::/user.slice/{word}.scope"}) for word in words]
    assert len(set(plots_of(proc, launches))) == 129


@pytest.mark.parametrize(
    ("form", "most"),
    [
        ("/tmp/tmp{lower}.py", 1),
        ("/tmp/tmp.{mixed}", 1),
        ("/tmp/jenkins1000{n}.sh", 1),
        ("/runner/_temp/{uuid}.sh", 1),
        ("job_{small}.py", 10),
        ("/tmp/ansible-{mixed}.py", 25),
    ],
)
@pytest.mark.parametrize("by_its_own_name", [False, True])
def test_temporary_and_numbered_scripts_make_few_plots(proc, form, most, by_its_own_name):
    rng, launches = random.Random(form), []
    for _ in range(LAUNCHES // 2):
        path = spell(form, rng)
        name = path.rpartition("/")[2][:15] if by_its_own_name else "sh"
        launches.append((name, {"cmdline": f"/bin/sh\0{path}\0".encode()}))
    # The first few names of processes are kept as they are.
    assert len(set(plots_of(proc, launches))) <= most + 20 * by_its_own_name


def test_real_names_that_look_odd_are_not_taken_for_ids(proc):
    names = "sshd httpd fstrim e2scrub fail2ban postgresql mysqld ldconfig k3s smbd php8.2 nfsd"
    launches = [("x", {"cgroup": f"0::/system.slice/{name}.service"}) for name in names.split()]
    assert [plot.cgroup for plot in plots_of(proc, launches)] == [
        f"/system.slice/{name}.service" for name in names.split()
    ]


def test_numbered_services_that_stay_are_kept_apart_even_after_all_restart(proc):
    watcher = Watcher(live(proc.root))
    for first in (100, 200):
        for disk in range(24):
            proc.put(first + disk, "ceph-osd", cgroup=f"0::/system.slice/ceph-osd@{disk}.service")
            found = watcher.sample()
        assert len({process.plot for process in found.values()}) == 1 + 24
        for disk in range(24):
            proc.remove(first + disk)
        watcher.sample()


@pytest.mark.parametrize("form", ["/user.slice/user-{}.slice/a.scope", "/qemu.slice/{}.scope"])
def test_users_and_guests_that_come_and_go_keep_their_numbers(proc, form):
    launches = [("x", {"cgroup": "0::" + form.format(1000 + number)}) for number in range(20)]
    assert len(set(plots_of(proc, launches))) == 20
