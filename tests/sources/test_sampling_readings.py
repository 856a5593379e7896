"""Readings that cannot be true, staged for the direct reader and for psutil."""

import sys

import psutil
import pytest
from procfs import MIB, PAGE, TICKS, FakeProcfs, Watcher

from isotop.sources import _portable, live

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="psutil reads a procfs only on Linux"),
    pytest.mark.filterwarnings("ignore:.*memory stats couldn't be determined"),
]


def put_machine(proc, user=0, steal=0, available="MemAvailable: 3072 kB\n"):
    counters = f"{user} 0 0 9000 0 0 0 {steal} 0 0"
    (proc.root / "stat").write_text(f"cpu  {counters}\ncpu0 {counters}\nbtime 1700000000\n")
    (proc.root / "meminfo").write_text(
        f"MemTotal: 4096 kB\nMemFree: 1024 kB\n{available}Buffers: 48 kB\nCached: 2000 kB\n"
        "Shmem: 24 kB\nSReclaimable: 24 kB\n"
    )


@pytest.fixture
def proc(tmp_path):
    proc = FakeProcfs(tmp_path / "proc")
    put_machine(proc)
    return proc


@pytest.fixture(params=["procfs", "psutil"])
def watcher(request, proc, monkeypatch):
    if request.param == "procfs":
        return Watcher(live(proc.root))
    source = _portable.PsutilSource()
    uptime = proc.root / "uptime"
    monkeypatch.setattr(psutil, "PROCFS_PATH", str(proc.root))
    monkeypatch.setattr(
        _portable, "uptime_and_slept", lambda: (float(uptime.read_text().split()[0]), 0.0)
    )
    return Watcher(source)


@pytest.mark.parametrize("kib", [0, None, 5000, 2**54 - 3])
def test_free_memory_and_caches_stand_in_for_an_impossible_memavailable(proc, watcher, kib):
    put_machine(proc, available="" if kib is None else f"MemAvailable: {kib} kB\n")
    snapshot = watcher.source.sample()
    assert snapshot.memory_total == 4 * MIB
    assert snapshot.memory_used / snapshot.memory_total == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize(
    "reading",
    [
        {"cpu": (2**64 - 5) / 1e9},
        {"cpu": 2**64 // TICKS},
        {"cpu": -3},
        {"children": (2**64 - 5) / 1e9},
        {"memory": (2**64 - 3) * PAGE},
        {"memory": -3 * PAGE},
        {"started": 2**64 / 1e9},
        {"started": 5000},
    ],
    ids=str,
)
@pytest.mark.parametrize("known", [True, False])
def test_an_impossible_process_is_skipped_and_counted_until_it_mends(proc, watcher, reading, known):
    if known:
        proc.put(7, "odd", cpu=5)
    watcher.sample()
    proc.at(101)
    proc.put(7, "odd", **{"cpu": 5, **reading})
    assert list(watcher.sample()) == [1]
    assert watcher.snapshot.unreadable == 1
    proc.at(102)
    proc.put(7, "odd", cpu=5)
    assert watcher.sample()[7].cpu_ns == 5e9
    assert watcher.snapshot.unreadable == 0
    assert not watcher.rain


WRAPPED = 2**64 * TICKS // 10**9


@pytest.mark.parametrize(
    ("steals", "stolen_ticks"),
    [
        ([0, 10, 20, 30], 30),
        ([0, WRAPPED, WRAPPED + 10, WRAPPED + 20], 20),
        ([WRAPPED, WRAPPED - 8 * 10**8, WRAPPED - 16 * 10**8, WRAPPED - 24 * 10**8], 0),
        ([10**7, 0, 10**7, 10**7 + 10], 10),
    ],
)
def test_steal_that_leaps_or_falls_leaves_the_busy_time_true(proc, watcher, steals, stolen_ticks):
    busy = []
    for second, steal in enumerate(steals):
        proc.at(100 + second)
        put_machine(proc, user=second * TICKS // 2, steal=steal)
        busy.append(watcher.source.sample().busy_ns)
    assert busy == sorted(busy)
    assert busy[-1] < 2**63
    assert (busy[-1] - busy[0]) / 1e9 == pytest.approx(1.5 + stolen_ticks / TICKS, abs=1e-3)
