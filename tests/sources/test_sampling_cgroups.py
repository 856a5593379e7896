"""What cgroups add to processes' counters, on a made-up Linux."""

import json
import random
import sys
from collections import Counter

import pytest
from made_up_linux import Linux, by_name
from procfs import FORKED, MIB, FakeProcfs, Watcher

from isotop._record.location import this_machine
from isotop._record.recorder import Recorder
from isotop.cli import main
from isotop.sources import live

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has inotify")
either_user = pytest.mark.parametrize("root", [False, True], ids=["user", "root"])
SESSION = "/user.slice/user-1000.slice/session-2.scope"
DOCKER = f"/system.slice/docker-{'ab12' * 16}.scope"


def brief(linux, unit, cpu, written=0, sync=True, parent=None):
    task = linux.start("dd", unit, parent)
    linux.work(task, cpu, written, sync)
    linux.end(task)


def report(capsys, *flags):
    assert main(["--report", "--json", *flags]) == 0
    return json.loads(capsys.readouterr().out)


def record(linux, recorder, samples=1):
    for _ in range(samples):
        linux.sample()
        wall = 1.8e9 + linux.uptime
        start, end = linux.usage.start, linux.usage.end
        recorder.note(
            linux.usage._replace(
                start=start._replace(wall=wall - linux.usage.seconds),
                end=end._replace(wall=wall),
                gaps=(),
            )
        )
        recorder.tick(linux.uptime)


@either_user
@pytest.mark.parametrize("sync", [True, False])
def test_a_timer_too_brief_to_sample_gets_its_time_and_bytes(tmp_path, root, sync):
    linux = Linux(tmp_path, root)
    daemon = linux.start("daemon", "/system.slice/daemon.service")
    linux.sample()
    for _ in range(8):
        brief(linux, "/system.slice/rotate.service", 0.2, 10 * MIB, sync)
        linux.work(daemon, 0.5)
        linux.sample(3)
    linux.sample(35)
    assert by_name(linux.cpu) == {"rotate.service": 1.6, "daemon": 4}
    assert by_name(linux.written) == {"rotate.service": 80 * MIB}
    assert linux.unexplained == 0


@either_user
def test_brief_units_that_cannot_be_told_apart_go_to_their_slice(tmp_path, root):
    linux = Linux(tmp_path, root)
    linux.sample()
    brief(linux, "/system.slice/one.service", 0.5, 10 * MIB)
    brief(linux, "/system.slice/other.service", 0.1)
    linux.sample(10)
    assert by_name(linux.cpu) == {"system.slice": 0.6}
    assert by_name(linux.written) == {"system.slice": 10 * MIB}


def test_cgroups_are_believed_where_the_machines_ticks_miss_busy_time(tmp_path):
    linux = Linux(tmp_path)
    shell = linux.start("bash", SESSION)
    linux.sample()
    for _ in range(5):
        brief(linux, "/system.slice/rotate.service", 0.6)
        brief(linux, SESSION, 2, parent=shell)
        linux.busy -= 1.5
        linux.sample()
    assert by_name(linux.cpu) == {"rotate.service": 3, "bash": 10}


def test_a_cgroup_that_lags_behind_its_process_takes_nothing_from_a_timer(tmp_path):
    linux = Linux(tmp_path, root=True)
    daemon = linux.start("daemon", "/system.slice/daemon.service")
    linux.sample(20)
    for _ in range(4):
        daemon.cpu += 0.15  # which neither its cgroup nor the machine shows yet
        brief(linux, "/system.slice/rotate.service", 0.9)
        linux.busy -= 0.8
        linux.sample()
    assert by_name(linux.cpu) == {"rotate.service": 3.6, "daemon": 0.6}


def test_time_that_no_cgroup_bears_out_gives_way_to_time_that_one_does(tmp_path):
    linux = Linux(tmp_path)
    helper = linux.start("helper", "/system.slice/a.service")
    helper.unit = "/"
    linux.sample(5)
    helper.children += 0.6  # which the machine's ticks have missed
    brief(linux, "/system.slice/rotate.service", 0.5)
    linux.sample(10)
    assert by_name(linux.cpu)["rotate.service"] == 0.5


def test_a_timer_that_is_once_caught_starting_does_not_become_systemds(tmp_path):
    linux, unit = Linux(tmp_path), "/system.slice/rotate.service"
    linux.sample()
    starting = linux.start("(dd)", unit)
    linux.work(starting, 0.2)
    linux.sample()
    linux.end(starting)
    for _ in range(4):
        linux.sample(3)
        brief(linux, unit, 0.2, 10 * MIB)
    linux.sample(10)
    assert by_name(linux.cpu) == {"rotate.service": 1}
    assert by_name(linux.written) == {"rotate.service": 40 * MIB}


def test_numbered_brief_units_do_not_flood_the_land(tmp_path):
    linux = Linux(tmp_path)
    linux.sample()
    for number in range(30):
        brief(linux, f"/system.slice/job{number}.service", 0.2)
        linux.sample()
    assert (len(linux.cpu), linux.cpu.total()) == (9, pytest.approx(6))


def test_a_brief_container_is_not_counted_again_for_the_shim_that_reaps_it(tmp_path):
    linux = Linux(tmp_path, root=True)
    shim = linux.start("shim", "/system.slice/containerd.service")
    linux.sample()
    brief(linux, DOCKER, 0.8, 50 * MIB, parent=shim)
    linux.sample(10)
    assert by_name(linux.written) == {"docker-*.scope": 50 * MIB}
    assert by_name(linux.cpu)["docker-*.scope"] == pytest.approx(0.8)


def test_an_ordinary_user_ranks_services_and_containers_by_their_cgroups(tmp_path, capsys):
    linux, recorder = Linux(tmp_path), Recorder(this_machine(), "a test")
    shop = linux.start("shopd", "/system.slice/shopd.service")
    job = linux.start("awk", parent=linux.start("sh", DOCKER))
    mine = linux.start("mine", SESSION, mine=True)
    theirs = linux.start("theirs", "/user.slice/user-1001.slice/session-3.scope")
    record(linux, recorder)
    for task, mib in ((shop, 100), (job, 140), (mine, 80), (theirs, 20)):
        linux.work(task, 1.0, mib * MIB, sync=False)
    record(linux, recorder, 45)
    recorder.close()
    told = report(capsys, "--sort", "disk", "--top", "4")
    assert [(row["name"], row["written_bytes"] / MIB) for row in told["plots"]] == [
        ("docker-*.scope", 140),
        ("shopd", 100),
        ("mine", 80),
        ("user.slice", 20),
    ]
    assert told["notes"] == [
        "the disk traffic of 4 plots, with 2.0 CPU-s, is unknown; "
        "a row named after a cgroup has what could not be traced to one program in it"
    ]


def test_what_sudo_wrote_is_not_counted_again_when_the_shell_reaps_it(tmp_path):
    linux = Linux(tmp_path)
    shell = linux.start("bash", SESSION, mine=True)
    linux.sample()
    rsync = linux.start("rsync", parent=shell)
    for _ in range(12):
        linux.work(rsync, 0.5, 10 * MIB)
        linux.sample()
    linux.end(rsync)
    linux.sample(10)
    assert by_name(linux.written) == {"session-*.scope": 120 * MIB}


@pytest.mark.parametrize("cpu", [0.5, 0.05])
def test_a_process_that_is_moved_late_is_counted_once(tmp_path, cpu):
    linux = Linux(tmp_path, root=True)
    shell = linux.start("bash", "/system.slice/old.service")
    task = linux.start("worker", parent=shell)
    linux.sample(6)
    linux.make("/system.slice/new.scope")
    task.unit = "/system.slice/new.scope"
    for _ in range(10):
        linux.work(task, cpu, 10 * MIB)
        linux.sample()
    linux.sample(10)
    assert by_name(linux.cpu) == {"worker": 10 * cpu}
    assert by_name(linux.written) == {"worker": 100 * MIB}


@pytest.mark.parametrize("seconds", [0, 3, 25])
@pytest.mark.parametrize("cgroups", [True, False])
def test_a_file_deleted_before_writeback_counts_as_none(tmp_path, capsys, seconds, cgroups):
    """The longest wait reaches into the next minute, and it is another program that deletes."""
    linux, recorder = Linux(tmp_path, cgroups=cgroups), Recorder(this_machine(), "a test")
    shell = linux.start("bash", SESSION, mine=True)
    writer = linux.start("sort", parent=shell, mine=True)
    record(linux, recorder)
    linux.work(writer, 0.1, 3 * MIB)
    linux.work(writer, 0.1, 900 * MIB, sync=False)
    record(linux, recorder, seconds)
    remover = linux.start("rm", parent=shell, mine=True)
    linux.delete_unwritten(remover)
    linux.end(remover)
    record(linux, recorder, 10)
    for finish in (lambda: None, recorder.close):  # from the tail, and once it is filed
        finish()
        written = {row["name"]: row["written_bytes"] for row in report(capsys)["plots"]}
        assert {name: amount for name, amount in written.items() if amount} == {"sort": 3 * MIB}


def test_stacked_devices_count_once(tmp_path):
    from isotop.sources._cgroups.devices import Devices

    (tmp_path / "dev/block").mkdir(parents=True)
    stack = {
        "8:0": ("sda",), "8:2": ("sda/sda2",), "8:16": ("sdb",), "8:32": ("sdc",),
        "9:0": ("md0", "sda/sda2", "sdb"), "253:0": ("dm-0", "md0"),
        "7:0": ("loop0",), "252:0": ("zram0",),
    }  # fmt: skip
    for number, (name, *lower) in stack.items():
        (tmp_path / name / "slaves").mkdir(parents=True)
        (tmp_path / "dev/block" / number).symlink_to(tmp_path / name)
        for index, each in enumerate(lower):
            (tmp_path / name / f"slaves/{index}").symlink_to(tmp_path / each)
    (tmp_path / "sda/sda2/partition").touch()
    rows = {"253:0": (50, 100), "9:0": (50, 100), "8:0": (20, 100), "8:16": (30, 100)}
    rows |= {"8:32": (1, 7), "7:0": (1, 7), "252:0": (999, 999)}
    table = "".join(f"{n} rbytes={r} wbytes={w} rios=1\n" for n, (r, w) in rows.items())
    assert Devices(tmp_path).traffic(table.encode()) == (51, 107)


def test_huge_pages_count_and_forked_workers_share_them(tmp_path):
    proc = FakeProcfs(tmp_path / "proc")
    (proc.root / "meminfo").write_text(f"MemTotal: {64 << 20} kB\nHugetlb: {32 << 20} kB\n")
    programs = {10: ("qemu", 1, 8), 20: ("postgres", 1, 1), 21: ("postgres", 20, 4)}
    for pid, (name, parent, gib) in (programs | {22: ("postgres", 20, 3)}).items():
        proc.put(
            pid, name, parent=parent, memory=40 * MIB, faults=10**5, flags=FORKED * (parent > 1)
        )
        (proc.root / f"{pid}/status").write_text(f"Uid:\t0\nHugetlbPages:\t{gib << 20} kB\n")
    watcher = Watcher(live(proc.root))
    for _ in range(2):
        watcher.sample()
        assert watcher.memory("qemu") == (8192 + 40) * MIB
        assert watcher.memory("postgres") == (4096 + 120) * MIB
        proc.put(10, "qemu", memory=40 * MIB, faults=10**5, cpu=1)
        (proc.root / "10/status").write_text(f"Uid:\t0\nHugetlbPages:\t{8 << 20} kB\n")


@pytest.mark.slow
@either_user
@pytest.mark.parametrize("seed", range(3))
def test_whatever_comes_and_goes_nothing_is_counted_twice_or_lost(tmp_path, seed, root):
    dice, linux = random.Random(seed), Linux(tmp_path, root)
    units = [f"/system.slice/{name}.service" for name in ("ant", "bee", "cat", "dog")]
    units += [SESSION, "/user.slice/user-1001.slice/session-3.scope", DOCKER]
    units += ["/system.slice/system-db.slice/db@main.service"]
    linux.sample()
    for _ in range(50):
        for _ in range(dice.randrange(7)):
            task, deed = dice.choice(linux.tasks), dice.random()
            if deed < 0.2 or task is linux.init:
                unit = dice.choice(units)
                task = linux.start(dice.choice("xyz"), unit, mine=unit == SESSION)
            elif deed < 0.4:
                task = linux.start(dice.choice("xyz"), parent=task, mine=task.unit == SESSION)
            linux.work(task, dice.randrange(60) / 100, dice.randrange(9) * MIB, dice.random() < 0.5)
            if dice.random() < 0.35:
                linux.end(task)
        linux.sample()
        wrote = linux.stored.total() + sum(amount for *_, amount in linux.dirty)
        assert linux.written.total() <= wrote
        assert linux.cpu.total() + linux.unexplained <= linux.busy + 0.45
    linux.sample(15, seconds=3)
    assert linux.written.total() == linux.stored.total()
    assert linux.cpu.total() == pytest.approx(linux.busy, rel=0.01)
    assert linux.unexplained < linux.busy / 100
    # What cannot be traced to a unit stays with its slice, so no unit has more than it used.
    by_unit = Counter()
    for plot, seconds in linux.cpu.items():
        by_unit[plot.cgroup] += seconds
    for unit in units[:4]:
        assert by_unit[unit] <= linux.used[unit] * 1.05 + 0.1
