"""PIDs, users and command lines in the inspector, and PIDs in the search."""

import contextlib
import dataclasses
import getpass
import json
import sys

from isotop import sources
from isotop._names.naming import HIDDEN, Naming, Rule
from isotop.sources._arguments import arguments_of
from isotop.views.canyon import Canyon


def test_a_real_process_is_found_by_its_pid_and_hiding_covers_it(spawn, tmp_path):
    for name in ("open.py", "secret.py", "launcher.py"):
        (tmp_path / name).write_text("print(flush=True); import time; time.sleep(600)")
    shown, hidden, launcher = children = [
        spawn([sys.executable, *words], stdout=-1, cwd=tmp_path)
        for words in (["open.py", "--token\x1b"], ["secret.py"], ["launcher.py", "a/secret.py"])
    ]
    for child in children:
        child.stdout.readline()
    canyon, source = Canyon(naming=Naming([Rule("secret.py", HIDDEN)])), sources.live()
    canyon.show_arguments(arguments_of)
    canyon.record(snapshot := source.sample())
    source.close()

    def rows_of(child):
        (plot,) = (each.plot for each in snapshot.processes if each.pid == child.pid)
        return dict(canyon.processes.rows(plot))

    place = canyon.find(str(shown.pid))[0]
    rows = dict(canyon.describe((place.x, place.y, 0.0), False, False).rows)
    assert (rows["PID"], rows["user"]) == (str(shown.pid), getpass.getuser())
    assert rows["command"].endswith("open.py --token\\x1b")
    assert (rows_of(hidden), canyon.processes.plot_of(str(hidden.pid))) == ({}, None)
    assert rows_of(launcher)["command"] == HIDDEN
    assert "token" not in json.dumps(canyon.dump().facts)


def test_a_live_snapshot_can_be_written_as_json():
    with contextlib.closing(sources.live()) as source:
        assert json.loads(json.dumps(dataclasses.asdict(source.sample())))["processes"]
