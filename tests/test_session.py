import numpy as np
import pytest
from scripted import CORES, Machine, cpu_seconds, open_scripted, run

from isotop import views
from isotop._commands.arguments import parse
from isotop._commands.startup import open_session
from isotop._session import Session


def assert_same_land(one, other):
    assert one.totals() == other.totals()
    theirs = other.dump().arrays
    for name, array in one.dump().arrays.items():
        np.testing.assert_array_equal(array, theirs[name], err_msg=name)


def test_the_land_is_the_same_at_5_and_60_frames_a_second():
    lands = []
    for fps in (5, 60):
        session = Session(Machine(), {"canyon": views.create("canyon", rate=1000)}, "canyon")
        session.record(Machine().sample())
        untouched = session.view.heightmap()
        for frame in range(4 * fps + 1):
            session.advance(frame / fps)
            if frame % (fps // 2) == 0:
                session.scene(1)
        assert (session.view.heightmap() != untouched).any()
        lands.append(session.view)
    assert lands[0].totals().droplets > 100
    assert_same_land(*lands)


def test_the_demo_is_the_same_at_any_frame_rate():
    lands = []
    for frames in (5, 60):
        session = open_session(parse(["--demo", "--time=0", "--processes=20"]), ["canyon"])
        for frame in range(frames + 1):
            session.advance(frame / frames)
        lands.append(session.view)
    assert lands[0].totals().model_seconds == 6 * 3600 + 600
    assert_same_land(*lands)


def test_quitting_and_relaunching_equals_never_stopping(tmp_path):
    # The file's name is the machine's key, which seeds its land.
    steady = open_scripted(tmp_path / "steady" / "canyon.bin", rate=1000)
    run(steady, 0, 6)
    first = open_scripted(tmp_path / "canyon.bin", rate=1000)
    run(first, 0, 3)
    first.close()
    second = open_scripted(tmp_path / "canyon.bin", start=3, rate=1000)
    run(second, 0, 3)
    assert_same_land(steady.view, second.view)


def test_a_stall_is_not_made_up_but_its_cpu_time_still_rains(tmp_path):
    session = open_scripted(tmp_path / "canyon.bin")
    machine = session._source
    run(session, 0, 2)
    machine.start, samples = 3600, machine.samples
    assert session.advance(3603) == pytest.approx(3603.1)
    assert machine.samples == samples + 1
    assert session.view.totals().model_seconds == pytest.approx(3)
    assert cpu_seconds(session.view.totals()) == 3603 * CORES
    gap = (1.8e9 + 2, 1.8e9 + 3603, "not recording")
    assert [*session.view.totals().gaps] == session.history.outline().gaps == [gap]


def test_samples_that_cannot_keep_up_do_not_delay_a_stop():
    machine = Machine()
    session = Session(machine, {"river": views.create("river")}, "river", sample_ms=10)
    session.advance(1.9)
    assert machine.samples == 1
    session.stopping.set()
    session.advance(2.05)
    assert machine.samples == 2


def test_closing_takes_a_last_sample(tmp_path):
    session = open_scripted(tmp_path / "canyon.bin")
    session.advance(1.8)
    session.close()
    later = open_scripted(tmp_path / "canyon.bin", start=1.8, purpose=None)
    assert cpu_seconds(later.view.totals()) == 1.8 * CORES


def test_the_canyon_goes_on_while_hidden_and_the_river_waits():
    playlist = {name: views.create(name) for name in views.names()}
    session = Session(Machine(), playlist, "canyon")
    session.record(Machine().sample())
    run(session, 0, 1)
    assert playlist["river"].scene(1).clock == 0
    session.show("river")
    run(session, 1, 2)
    assert session.scene(1).clock == pytest.approx(1)
    totals = playlist["canyon"].totals()
    assert (totals.model_seconds, cpu_seconds(totals)) == (2, 2 * CORES)
