"""The recorder's loop, on a clock that the test moves."""

import threading
import types

from chronicles import cpu_by_name, reader
from machines import Machine

from isotop._record import loop
from isotop._record.location import Files
from isotop._record.meter import Meter
from isotop._record.recorder import Recorder
from isotop.model import Plot

DAEMON = Plot("/system.slice", "daemon")


def test_readers_see_samples_within_three_seconds_and_none_is_lost(tmp_path, monkeypatch):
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

    monkeypatch.setattr(loop, "time", types.SimpleNamespace(monotonic=lambda: machine.uptime))
    monkeypatch.setattr(stopping, "wait", wait)
    list(loop.record(sample, meter, recorder, loop.sample_times(1, 11, stopping)))
    recorder.close()
    assert sampled == list(range(1, 12))
    assert all(second - 3 < shown[second] / 10e6 <= second for second in range(11))
    _, plots, gaps, *_ = reader(land).excerpt(0, 2e9)
    assert (plots[0].cpu_ns, list(gaps)) == (110e6, [])
