"""Disk traffic and out-of-memory kills, as the samplers read them."""

import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from helpers import ROOT
from procfs import MIB, FakeProcfs, TreeWatcher, Watcher

from isotop.sources import live
from isotop.sources._portable import PsutilSource

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")


class DiskWatcher(TreeWatcher):
    def __init__(self, *args):
        super().__init__(*args)
        self.written = Counter()

    def sample(self):
        super().sample()
        self.written.update({plot.name: it.written_bytes for plot, it in self.usage.disk.items()})
        self.written.subtract({plot.name: amount for plot, amount in self.usage.cancelled.items()})


@pytest.mark.parametrize("source", [live, PsutilSource])
def test_a_real_writer_under_two_shells_is_counted_once(spawn, source):
    with tempfile.TemporaryDirectory(dir=ROOT) as folder:  # /tmp may be memory
        writer = shutil.copy(shutil.which("dd"), Path(folder, "writer"))
        inner = f"'{writer}' of=out bs=1M iflag=fullblock count=30 status=none; true"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        shell = spawn(["sh", "-c", 'read _; sh -c "$0"; echo; read _', inner], cwd=folder, **pipes)
        watcher = DiskWatcher(shell.pid, source())
        watcher.sample()
        shell.stdin.write(b"\n")
        for _ in range(3):
            for _ in range(160):
                shell.stdin.write(bytes(1 << 16))
            watcher.sample()
        shell.stdout.readline()
        watcher.sample()
    assert watcher.written.pop("writer") == pytest.approx(30 * MIB, rel=0.02)
    assert watcher.written.total() < MIB / 4


@pytest.mark.parametrize("source", [live, PsutilSource])
def test_a_real_file_deleted_before_writeback_is_taken_back(spawn, source):
    with tempfile.TemporaryDirectory(dir=ROOT) as folder:
        script = "read _; head -c 8M /dev/zero > out; echo; read _; rm out; echo; read _"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        shell = spawn(["sh", "-c", script], cwd=folder, **pipes)
        watcher, totals = DiskWatcher(shell.pid, source()), []
        watcher.sample()
        for _ in range(2):
            shell.stdin.write(b"\n")
            shell.stdout.readline()
            watcher.sample()
            totals.append(watcher.written.total())
    assert totals == pytest.approx([8 * MIB, 0], abs=MIB / 4)


def test_an_io_file_that_reads_zero_is_known(tmp_path):
    proc = FakeProcfs(tmp_path / "proc")
    watcher = Watcher(live(proc.root))
    watcher.sample()
    proc.put(10, "idle", started=100.5)
    (proc.root / "10/io").write_text("rchar: 0\nread_bytes: 0\nwrite_bytes: 0\n")
    for uptime in (101, 102):
        proc.at(uptime)
        watcher.sample()
        assert {plot.name: it[1:] for plot, it in watcher.usage.disk.items()} == {"idle": (0, 0)}


def test_what_cannot_be_read_is_unknown_and_a_kill_finds_its_victim(tmp_path):
    proc = FakeProcfs(tmp_path / "proc")
    proc.put(10, "mine", memory=500 * MIB)
    proc.put(11, "theirs")
    (proc.root / "meminfo").write_text("MemTotal: 600000 kB\nMemAvailable: 9000 kB\n")
    (proc.root / "10/io").write_text("rchar: 9\nread_bytes: 5\nwrite_bytes: 7\n")
    (proc.root / "vmstat").write_text("pgfault 3\n" * 600 + "oom_kill 4\n")
    watcher = Watcher(live(proc.root))
    watcher.sample()
    assert {plot.name: it[1:] for plot, it in watcher.usage.disk.items()} == {"mine": (0, 0)}

    proc.at(101)
    proc.remove(10)
    (proc.root / "vmstat").write_text("pgfault 3\n" * 600 + "oom_kill 5\n")
    watcher.sample()
    assert [(kill.victims, kill.plot.name) for kill in watcher.usage.kills] == [(1, "mine")]
