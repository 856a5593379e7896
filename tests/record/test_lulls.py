"""Samples that the recorder passes over, because the machine has done next to nothing."""

import subprocess
import sys
import tempfile
import threading
import types

import pytest
from chronicles import cpu_by_name, reader
from helpers import ROOT, wait_for
from machines import Machine

from isotop._commands import record
from isotop._record import loop
from isotop._record.location import Files
from isotop._record.meter import Meter
from isotop._record.recorder import Recorder
from isotop.model import Plot
from isotop.sources import _linux, _procfs, live

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc")
OBEDIENT = "import os, sys, time\nfor line in sys.stdin: exec(line); print(flush=True)"
DAEMON = Plot("/system.slice", "daemon")


@pytest.fixture
def quiet(spawn, monkeypatch):
    """A source that watches one real process, and a way to make that work.

    The machine's counters stand still, until the test says which of them are `real`.
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    child = spawn([sys.executable, "-S", "-c", OBEDIENT], **pipes)

    def do(code):
        child.stdin.write(code.encode() + b"\n")
        child.stdout.readline()

    do("pass")
    read, real = _linux.activity, []
    still = read("/proc", _linux.OpenFiles(0))

    def activity(*arguments):
        return still._replace(**{name: getattr(read(*arguments), name) for name in real})

    monkeypatch.setattr(_linux, "activity", activity)
    monkeypatch.setattr(_procfs, "_SWEEP_SECONDS", 1e6)
    monkeypatch.setattr(_procfs, "_DORMANT_SECONDS", 1e6)
    source = live()
    monkeypatch.setattr(source, "_list", lambda: {str(child.pid)})
    source.sample()
    assert not source.in_a_lull()
    source.sample()
    assert source.in_a_lull()
    return types.SimpleNamespace(source=source, do=do, real=real, still=still)


@linux
@pytest.mark.parametrize(
    ("counter", "work"),
    [("forks", "os.system(':')"), ("busy_ns", "while time.process_time() < 0.25: pass")],
)
def test_a_new_process_or_some_work_ends_a_lull(quiet, counter, work):
    quiet.do(work)
    quiet.real.append(counter)
    assert not quiet.source.in_a_lull()


@linux
def test_a_busy_machines_counters_are_not_read_between_samples(quiet, monkeypatch):
    quiet.do("os.system(':')")
    quiet.real.append("forks")
    quiet.source.sample()
    monkeypatch.delattr(_linux, "activity")
    assert not quiet.source.in_a_lull()


@linux
def test_a_lull_outlasts_interrupts_steal_and_a_little_work(quiet, monkeypatch):
    steps = [40e6, 10e6, 40e6, 1e9, 1e9, 1e9]
    busy = [int(ns + step) for ns, step in zip(quiet.still.busy_ns, steps, strict=True)]
    monkeypatch.setattr(_linux, "activity", lambda *_: quiet.still._replace(busy_ns=busy))
    assert quiet.source.in_a_lull()
    busy[0] += 10_000_000
    assert not quiet.source.in_a_lull()


@linux
@pytest.mark.parametrize(
    "growth", ["heap = b'x' * (8 << 20)", "file = open({!r}, 'wb', 0); file.write(bytes(2 << 20))"]
)
def test_there_is_none_while_a_process_grows_or_writes(quiet, growth):
    with tempfile.TemporaryDirectory(dir=ROOT) as folder:  # /tmp may be memory
        quiet.do(growth.format(f"{folder}/out"))
        for _ in range(3):
            quiet.source.sample()
            assert not quiet.source.in_a_lull()


@linux
def test_there_is_none_once_the_dormant_are_due_a_look(quiet, monkeypatch):
    monkeypatch.setattr(_procfs, "_SWEEP_SECONDS", 0.05)
    wait_for(lambda: not quiet.source.in_a_lull())
    quiet.source.sample()
    monkeypatch.setattr(_procfs, "_SWEEP_SECONDS", 1e6)
    assert quiet.source.in_a_lull()


@linux
@pytest.mark.parametrize("missing", [{"forks": None}, {"forks": 0}, {"busy_ns": []}])
def test_there_is_none_where_the_kernel_does_not_count(quiet, monkeypatch, missing):
    monkeypatch.setattr(_linux, "activity", lambda *_: quiet.still._replace(**missing))
    for _ in range(2):
        quiet.source.sample()
    assert not quiet.source.in_a_lull()


@linux
def test_only_samples_a_second_or_more_apart_are_passed_over(quiet):
    assert record._lull_of(quiet.source, 1.0)()
    assert not record._lull_of(quiet.source, 0.999)()


def test_a_lull_loses_no_cpu_time_and_keeps_no_sample_from_readers(tmp_path, monkeypatch):
    machine, stopping, land = Machine(), threading.Event(), tmp_path / "canyon-test.bin"
    machine.start(DAEMON)
    recorder, meter, sampled, shown = Recorder(Files(land), "a test"), Meter(1), [], {}
    recorder.note(meter.measure(machine.sample()))
    recorder.tick(0)

    def wait(seconds):
        shown[machine.uptime] = cpu_by_name(reader(land)).get("daemon", 0)
        machine.run(seconds, {DAEMON: 0.01})

    def sample():
        sampled.append(machine.uptime)
        return machine.sample()

    def in_a_lull():
        return machine.uptime not in (1, 5, 9)

    monkeypatch.setattr(loop, "time", types.SimpleNamespace(monotonic=lambda: machine.uptime))
    monkeypatch.setattr(stopping, "wait", wait)
    list(loop.record(sample, in_a_lull, meter, recorder, 1, 11, stopping))
    recorder.close()
    assert sampled == [1, 5, 9, 11]
    assert [shown[second] for second in (3, 7, 10)] == [10e6, 50e6, 90e6]
    _, plots, gaps, _ = reader(land).excerpt(0, 2e9)
    assert (plots[0].cpu_ns, list(gaps)) == (110e6, [])
