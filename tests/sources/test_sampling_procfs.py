"""The /proc reader on a directory of files, where rare events can be staged."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from procfs import EXITING, FORKED, MIB, PAGE, FakeProcfs, Watcher

from isotop._base.errors import Failure
from isotop.sources import _linux, _sharing, live

SERVICE = "0::/system.slice/db.service"


@pytest.fixture
def proc(tmp_path):
    return FakeProcfs(tmp_path / "proc")


@pytest.fixture
def watcher(proc):
    return Watcher(live(proc.root))


def rollup(proc, pid, rss, pss, shared):
    rows = {"Rss": rss, "Pss": pss, "Pss_Anon": 1, "Shared_Clean": 0, "Shared_Dirty": shared}
    table = "".join(f"{row}: {size * 1024} kB\n" for row, size in rows.items())
    (proc.root / str(pid) / "smaps_rollup").write_text(f"0-1 ---p [rollup]\n{table}")


@pytest.mark.parametrize("name", ["missing", "file", "empty"])
def test_a_directory_that_is_no_procfs_is_refused_in_one_line(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "empty").mkdir()
    with pytest.raises(Failure, match=rf"^cannot read processes from .*{name}: .*--procfs.*$"):
        live(tmp_path / name)


def test_the_machine_s_own_counters_are_read(proc, watcher):
    cores = "".join(f"cpu{core} 0 0 0 0\n" for core in range(3))
    (proc.root / "stat").write_text(f"cpu  1 2 4 9000 800 8 16 32 700 0\n{cores}intr 5\n")
    (proc.root / "meminfo").write_text("MemTotal: 4096 kB\nMemFree: 1 kB\nMemAvailable: 1024 kB\n")
    snapshot = watcher.source.sample()
    assert (snapshot.uptime, snapshot.cores, snapshot.busy_ns) == (100, 3, 630_000_000)
    assert (snapshot.memory_total, snapshot.memory_used) == (4 * MIB, 3 * MIB)


def test_an_unchanged_process_is_the_same_object(proc, watcher):
    proc.put(7, "busy")
    first = watcher.sample()
    proc.put(7, "busy", cpu=1)
    second = watcher.sample()
    assert second[1] is first[1]
    assert second[7].cpu_ns == 1_000_000_000


def test_a_reused_pid_rains_only_its_new_life_on_its_new_plot(proc, watcher):
    proc.put(7, "job", cpu=50, cgroup=SERVICE)
    watcher.sample()
    proc.at(101)
    proc.put(7, "job", cpu=0.25, started=100.5, uid=1000)
    proc.put(1, "init", cgroup="0::/init.scope", parent=0, children=50)
    watcher.sample()
    assert {plot: rain.cpu_ns for plot, rain in watcher.usage.cpu.items()} == {
        ("/session", "job"): 250_000_000
    }
    assert len(watcher.usage.live_plots) == 2


def test_parents_come_before_children_when_pids_have_wrapped(proc, watcher):
    proc.put(30_000, "parent", started=5)
    proc.put(12, "child", started=6, parent=30_000)
    assert list(watcher.sample()) == [1, 30_000, 12]


def test_a_process_follows_the_cgroup_that_its_launcher_moves_it_to(proc, watcher):
    proc.put(7, "app", started=99.9)
    watcher.sample()
    proc.at(110)
    proc.put(7, "app", started=99.9, cgroup=SERVICE)
    assert watcher.sample()[7].plot.cgroup == "/system.slice/db.service"


def test_the_cgroup_is_read_again_on_exec(proc, watcher):
    proc.put(7, "sh")
    watcher.sample()
    proc.put(7, "db", cgroup=SERVICE)
    assert watcher.sample()[7].plot == ("/system.slice/db.service", "db")


def test_a_zombie_that_cgroup_v1_has_forgotten_stays_with_its_parent(proc, watcher):
    proc.put(7, "make", cgroup=SERVICE)
    proc.put(8, "gcc", parent=7, state="Z", flags=EXITING, memory=0, cgroup="1:name=systemd:/")
    assert watcher.sample()[8].plot == ("/system.slice/db.service/job:make", "gcc")


def test_hidepid_1_is_counted_and_lifting_it_brings_no_rain(proc, watcher, monkeypatch):
    proc.put(7, "secret", cpu=900)
    read = _linux.read

    def denying(path, limit):
        if path.startswith(f"{proc.root}/7/"):
            raise PermissionError(1, "Operation not permitted")
        return read(path, limit)

    for uptime, denied in enumerate([True, False, True, False], start=100):
        proc.at(uptime)
        monkeypatch.setattr(_linux, "read", denying if denied else read)
        assert (7 not in watcher.sample()) == denied
        assert (watcher.snapshot.unreadable, watcher.snapshot.hidden) == (denied, False)
    assert not watcher.rain


def test_hidepid_2_is_noticed(proc, watcher):
    proc.put(7, "mine")
    proc.remove(1)
    assert list(watcher.sample()) == [7]
    assert watcher.snapshot.hidden


@given(st.binary(max_size=15).filter(lambda name: b"\0" not in name))
def test_any_name_comes_through_byte_for_byte(proc, name):
    proc.put(7, name, cpu=2)
    process = Watcher(live(proc.root)).sample()[7]
    assert process.plot.name.encode("utf-8", "surrogateescape") == name
    assert process.cpu_ns == 2_000_000_000
    assert 16 <= min(process.plot.cell) <= max(process.plot.cell) < 240


@given(
    st.sampled_from(["7/stat", "7/statm", "7/status", "7/cgroup", "stat", "meminfo", "uptime"]),
    st.binary(max_size=40) | st.sampled_from([b"7 (x) S 1", b"nan", b"Uid:", b"cpu 1 2"]),
)
def test_one_garbled_file_spoils_no_sample(proc, file, garbage):
    proc.at(100)
    for pid in (7, 8):
        proc.put(pid, "x")
    (proc.root / file).write_bytes(garbage)
    watcher = Watcher(live(proc.root))
    assert watcher.sample().keys() == watcher.sample().keys() >= {1, 8}
    assert watcher.snapshot.unreadable == (file == "7/stat")


def test_a_plot_counts_pss_and_a_lone_survivor_its_resident_size(proc, watcher):
    for pid in (7, 8):
        proc.put(pid, "db", memory=100 * MIB)
        rollup(proc, pid, rss=100, pss=60, shared=80)
    watcher.sample()
    assert watcher.memory("db") == 120 * MIB
    proc.put(7, "db", memory=105 * MIB)
    watcher.sample()
    assert watcher.memory("db") == 125 * MIB
    proc.remove(8)
    watcher.sample()
    assert watcher.memory("db") == 105 * MIB


def test_pages_that_stop_being_shared_are_noticed_in_time(proc, watcher):
    for uptime, pss, expected in ((100, 50, 100), (101, 100, 100), (300, 100, 200)):
        proc.at(uptime)
        for pid in (7, 8):
            proc.put(pid, "db", memory=100 * MIB)
            rollup(proc, pid, rss=100, pss=pss, shared=2 * (100 - pss))
        watcher.sample()
        assert watcher.memory("db") == expected * MIB


@pytest.mark.parametrize("has_pss", [True, False])
def test_copying_on_write_is_noticed_at_once(proc, watcher, has_pss):
    for uptime, copied in ((100, 0), (101, 40), (102, 100)):
        proc.at(uptime)
        proc.put(7, "db", memory=100 * MIB)
        proc.put(8, "db", parent=7, flags=FORKED, memory=100 * MIB, faults=copied * MIB // PAGE)
        for pid in (7, 8) if has_pss else ():
            rollup(proc, pid, rss=100, pss=50 + copied // 2, shared=100 - copied)
        watcher.sample()
        assert watcher.memory("db") == (100 + copied) * MIB


def test_without_pss_the_largest_shared_set_counts_once(proc, watcher):
    for pid, shared in enumerate([1000, 600, 10], start=7):
        proc.put(pid, "db", memory=(shared + 20) * MIB, shared=shared * MIB)
    watcher.sample()
    assert watcher.memory("db") == pytest.approx(1060 * MIB, rel=0.001)


def test_workers_beyond_the_time_budget_take_after_one_that_was_read(proc, watcher, monkeypatch):
    for pid in range(10, 19):
        proc.put(pid, "worker", memory=208 * MIB)
        rollup(proc, pid, rss=208, pss=30, shared=200)
    clock = iter(range(100))  # each read seems to take a second
    monkeypatch.setattr(_sharing.time, "thread_time", lambda: next(clock))
    watcher.sample()
    assert next(clock) == 2
    assert watcher.memory("worker") == pytest.approx(270 * MIB, rel=0.02)


@pytest.mark.parametrize(
    ("mib", "tables", "walked"), [(700, 0, True), (4096, 0, False), (100, 64 * MIB, False)]
)
def test_pss_is_not_read_where_the_walk_would_stall_the_process(proc, watcher, mib, tables, walked):
    for pid in (7, 8):
        proc.put(pid, "db", memory=mib * MIB, tables=tables)
        rollup(proc, pid, rss=mib, pss=mib // 2, shared=mib)
    watcher.sample()
    assert watcher.memory("db") == (1 if walked else 2) * mib * MIB


def test_a_slow_walk_spares_other_processes_of_that_size(proc, watcher, monkeypatch):
    for pid in (7, 8, 9):
        proc.put(pid, "db", memory=600 * MIB)
        rollup(proc, pid, rss=600, pss=200, shared=600)
    clock = iter(range(100))
    monkeypatch.setattr(_sharing.time, "thread_time", lambda: next(clock) * 0.015)
    watcher.sample()
    assert next(clock) == 2


def test_a_forked_worker_shares_what_it_has_not_faulted_in(proc, watcher):
    proc.put(7, "web", memory=4096 * MIB)
    for pid in (8, 9):
        proc.put(pid, "web", parent=7, flags=FORKED, memory=4096 * MIB, faults=100 * MIB // PAGE)
    proc.put(10, "web", parent=7, memory=1000 * MIB)
    watcher.sample()
    assert watcher.memory("web") == pytest.approx((4096 + 2 * 100 + 1000) * MIB, rel=0.001)
