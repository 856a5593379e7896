"""--digest --follow."""

import json
import subprocess
import sys
import time

from chronicles import START, Scribe, plot, reader, usage
from helpers import wait_for

from isotop._insight.digest.news import News
from isotop._names.naming import PLAIN
from isotop._record.location import this_machine
from isotop._record.usage import Kill, PlotMemory

MIB = 1 << 20


def test_a_leak_and_each_kill_are_told_once_and_in_time_across_restarts(tmp_path):
    land, told = tmp_path / "canyon-test.bin", []
    scribe, news = Scribe(land), News(PLAIN, START + 600)
    for minute in range(1, 61):
        sample = usage(60, memory=100 * MIB, db=10**9)
        if 20 <= minute < 40:
            sample.live_plots[plot("leaky")] = PlotMemory(2, (minute - 19) * 60 * MIB, 1)
        if minute in (5, 40, 50):
            sample = sample._replace(kills=(Kill(1, plot("leaky")),))
        scribe.note(START + 60 * minute, sample)
        scribe.recorder.tick(60 * minute)
        if minute % 7 == 0:
            scribe.close() if minute % 2 else scribe.die()
            scribe = Scribe(land)
        for only_kills in (True, False):
            found = news.read(reader(land), only_kills)
            told += [(minute, each.kind, each.amount) for each in found]
    assert [each for each in told if each[1] == "oom"] == [(40, "oom", 1), (50, "oom", 1)]
    (growth,) = [each for each in told if each[1] == "growth"]
    assert growth[0] <= 24
    assert not [each for each in told if each[1] == "ended"]


def test_the_command_prints_an_object_a_line_until_it_is_stopped(spawn):
    code = "import isotop.cli as c, isotop._commands.follow as f; f.KILL_SECONDS = 0.05; c._run()"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    child = spawn([sys.executable, "-c", code, "--digest", "--follow", "--json"], **pipes)
    assert child.stderr.readline() == b"isotop: nothing is recording; still following\n"
    scribe = Scribe(this_machine().land)
    for count, name in enumerate(("first", "second"), 1):
        scribe.note(time.time(), usage(1, db=1)._replace(kills=(Kill(1, plot(name)),)))
        scribe.recorder.tick(10 * count)
        finding = json.loads(child.stdout.readline())
        assert (finding["kind"], finding["name"]) == ("oom", name)
    scribe.close()
    child.terminate()
    assert (child.stdout.read(), wait_for(lambda: child.poll() == 0)) == (b"", True)
