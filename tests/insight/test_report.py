import csv
import dataclasses
import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import chronicles
import numpy as np
import pytest
import scripted
from chronicles import BERLIN, SECOND, START, Scribe, unix, usage
from helpers import ISOTOP, wait_for

from isotop import sources
from isotop._base import times
from isotop._commands import beginning, report_forms
from isotop._insight.report import of_span
from isotop._record.chronicle import thinning
from isotop._record.location import this_machine
from isotop._record.meter import Meter
from isotop._record.recorder import Recorder
from isotop._record.usage import Gap
from isotop.cli import main
from isotop.model import Kind, Plot, Process, Snapshot

zone = chronicles.zone
BURNER = """
import sys, time
print(flush=True)
sys.stdin.readline()
start = time.process_time()
while time.process_time() < start + float(sys.argv[1]):
    pass
print(time.process_time() - start, flush=True)
sys.stdin.readline()
"""


def record(snapshots):
    scripted.record(this_machine().land, snapshots)


def carve():
    """Save the land as well."""
    canyon, session = scripted.caught_up(this_machine().land, "a test", strata="history")
    session.close()
    return canyon


def working(walls, names=("job",)):
    """A sample a minute, at these times, of processes that each use a CPU-second a minute."""
    return [
        Snapshot(
            1000.0 + 60 * step,
            wall,
            tuple(
                Process(pid, Plot("/test", name), Kind.SESSION, step * SECOND, 1 << 20)
                for pid, name in enumerate(names, 10)
            ),
            boot="one",
        )
        for step, wall in enumerate(walls)
    ]


def minutes(start, count):
    return [start + 60 * minute for minute in range(count + 1)]


@pytest.fixture
def report(capsys):
    def run(*args):
        capsys.readouterr()
        assert main(["--report", *args]) == 0
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in args else printed

    return run


@pytest.mark.skipif(sys.platform != "linux", reason="needs a process to be named after a symlink")
def test_two_real_processes_are_reported_in_their_own_minutes_and_lie_in_that_order(
    tmp_path, spawn, report
):
    burners = {}
    for name, seconds in (("early", 1.0), ("late", 1.5)):
        (tmp_path / name).symlink_to(Path(sys.executable).resolve())
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        burners[name] = spawn([tmp_path / name, "-S", "-c", BURNER, seconds], **pipes)
        burners[name].stdout.readline()
    source, burnt = sources.live(), {}
    samples = [source.sample()]
    for name, burner in burners.items():
        burner.stdin.write(b"\n")
        burnt[name] = float(burner.stdout.readline())
        samples.append(source.sample())
    source.close()

    # In place of waiting for a new minute, the whole run is moved so that one begins between them.
    shift, pids = START - samples[1].wall, {burner.pid for burner in burners.values()}
    record(
        dataclasses.replace(
            sample,
            wall=sample.wall + shift,
            processes=tuple(process for process in sample.processes if process.pid in pids),
        )
        for sample in samples
    )
    for name, flag in (("early", "--until"), ("late", "--since")):
        plots = report("--json", flag, times.iso(START))["plots"]
        rained = {row["name"]: row["cpu_seconds"] for row in plots}
        assert rained.pop(name) == pytest.approx(burnt[name], rel=0.03)
        assert sum(rained.values()) <= 0.02
    canyon = carve()
    cards = [canyon.history.describe_band(z, brief=False) for z in np.arange(-11, 40, 2.0)]
    names = (card.rows[3][0].removesuffix(" (make)") for card in cards)  # as under `make test`
    assert list(dict.fromkeys(names)) == ["early", "late"]


def test_a_real_recorder_that_is_killed_leaves_a_chronicle_equal_to_its_ledger(spawn, report):
    def by_plot(*span):
        plots = report("--json", *span)["plots"]
        return {
            (row["cgroup"], row["name"]): row["cpu_seconds"] for row in plots if row["cpu_seconds"]
        }

    for pause in (1.0, 0.0):  # a gap under a second is not kept
        before = sum(by_plot().values())
        recorder = spawn([*ISOTOP, "--record", "--sample-ms", 50, "--save-interval", 0.1])
        wait_for(lambda before=before: sum(by_plot("--since", "1d").values()) > before + 0.5)
        recorder.kill()
        recorder.wait()
        assert by_plot("--since", "1d") == by_plot()
        time.sleep(pause)
    assert [gap["reason"] for gap in report("--json", "--since", "1d")["gaps"]] == ["not recording"]


def test_a_follower_that_takes_over_adds_each_minute_to_the_chronicle_once(report):
    recorders = [Recorder(this_machine(), "a test", 180) for _ in range(2)]
    meters = [Meter(), Meter()]
    assert [recorder.role for recorder in recorders] == ["writer", "follower"]
    for minute, snapshot in enumerate(working(minutes(START, 12))):
        for recorder, meter in zip(recorders, meters, strict=True):
            recorder.note(meter.measure(snapshot))
            recorder.tick(60 * minute)
        if minute == 7:
            del meters[0]
            recorders.pop(0).close()
    recorders[0].close()
    history = report("--json", "--since", "2020-01-01")
    assert (history["cpu_seconds"], history["model_seconds"], history["gaps"]) == (12, 720, [])


def test_a_report_imports_no_numba_and_writes_nothing(isotop, data_dir):
    record(working(minutes(time.time() - 600, 5)))
    before = {file: file.stat().st_mtime_ns for file in (data_dir, *data_dir.iterdir())}
    result = isotop("--report", "--since", "2h", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "sqlite3" in imported
    assert not imported & {"numpy", "numba", "PIL", "moderngl"}
    assert result.stdout.splitlines()[3].split()[:4] == ["job", "session", "5.00", "100.0%"]
    assert {file: file.stat().st_mtime_ns for file in (data_dir, *data_dir.iterdir())} == before


@pytest.mark.slow
def test_a_damaged_chronicle_does_not_take_the_land_with_it(report, data_dir, capsys):
    record(working(minutes(START, 5)))
    carve()
    this_machine().chronicle.write_bytes(os.urandom(5000))
    assert main(["--report", "--since", "2026-01-01"]) == 1
    assert "history cannot be read: it is damaged" in capsys.readouterr().err
    recorder = scripted.record(this_machine().land, working(minutes(START + 3600, 2)))
    assert "set aside" in recorder.chronicle.trouble
    assert report("--json")["cpu_seconds"] == 7
    assert "5.0 CPU-s are an opening balance" in report()
    assert len(list(data_dir.glob("chronicle-*.damaged-*"))) == 1


def test_a_reset_is_an_unconformity_and_history_outlives_it(report):
    record(working(minutes(START, 5)))
    recorder = Recorder(this_machine(), "a test")
    beginning.reset(recorder, lambda: None)
    recorder.note(Meter().measure(working(minutes(START, 5))[-1]))
    recorder.close()
    history = report("--json", "--since", "2020-01-01")
    assert (report("--json")["cpu_seconds"], history["cpu_seconds"]) == (0, 5)
    assert [gap["reason"] for gap in history["gaps"]] == ["reset"]


def test_spans_hold_real_hours_across_the_end_of_summer_time(zone, report):
    zone(BERLIN)
    record(working(minutes(unix("2025-10-26T01:00+02:00"), 240)))
    across = report("--json", "--since", "2025-10-26 01:30", "--until", "2025-10-26 03:30")
    assert (across["cpu_seconds"], across["notes"]) == (180, [])
    repeated = ("--since", "2025-10-26T02:10+01:00", "--until", "2025-10-26T02:20+01:00")
    assert report(*repeated).startswith("2025-10-26 02:10+01:00 to 2025-10-26 02:20+01:00: 10 m")


def test_minutes_that_came_twice_are_both_counted_and_the_report_says_so(zone, report):
    record(working(minutes(START, 10) + minutes(START + 360, 9)))
    twice = report("--json", "--since", "2026-06-01 00:07", "--until", "2026-06-01 00:09")
    assert twice["cpu_seconds"] == 4
    assert "set back from 2026-06-01 00:11 to 2026-06-01 00:06" in twice["notes"][0]
    assert report("--json", "--since", "2026-06-01")["cpu_seconds"] == 20


def test_a_span_finer_than_what_is_kept_says_so(zone, monkeypatch):
    monkeypatch.setattr(thinning, "KEPT_PERIODS", (360, 120, 60))
    scribe = Scribe()
    for minute in range(1, 601):
        scribe.note(START + 60 * minute, usage(60, job=SECOND))
        scribe.recorder.tick(0)
    result = of_span(scribe.history, times.Span(START + 4200, START + 4800), START + 9e4)
    assert (result.covered, result.cpu_ns) == ((START + 3600, START + 7200), 60 * SECOND)
    assert (
        "finer than what is kept: 2026-06-01 01:10 is kept by the hour, "
        "so the report starts at 2026-06-01 01:00"
    ) in report_forms.as_table(result)
    assert not of_span(scribe.history, result.covered, START + 9e4).notes


@pytest.mark.parametrize(
    ("hours", "why"),
    [
        ((-2, -1), "history begins at 2026-06-01 00:00"),
        ((1, 2), "a gap, 2026-06-01 00:01 to 2026-06-01 03:00: sleep"),
        ((4, 5), "history ends at 2026-06-01 03:01"),
        ((30, 31), "in the future"),
    ],
)
def test_a_span_with_nothing_in_it_says_why(zone, hours, why):
    scribe = Scribe()
    scribe.note(START + 60, usage(60, job=1))
    scribe.note_gap(Gap(START + 60, START + 10800, "sleep"))
    scribe.note(START + 10860, usage(60, job=1))
    span = times.Span(*(START + 3600 * hour for hour in hours))
    assert why in report_forms.as_table(of_span(scribe.history, span, START + 86400))


def test_with_nothing_recorded_every_form_is_still_well_formed(report):
    assert "nothing is recorded yet" in report()
    assert report("--json")["plots"] == report("--json", "--until", "1h")["plots"] == []
    assert report("--csv").splitlines()[1:] == []


def test_only_the_table_leaves_out_plots_with_no_cpu_time_and_no_memory(report):
    idle = Process(2, Plot("/kernel", "kauditd"), Kind.KERNEL, 0, 0)
    samples = working(minutes(START, 1))
    record(dataclasses.replace(each, processes=(*each.processes, idle)) for each in samples)
    assert [name in report() for name in ("job", "kauditd")] == [True, False]
    assert "kauditd" in report("--csv")


def test_names_stay_text_in_a_spreadsheet_a_terminal_and_json(report):
    formulas = ["=1+1", "+1", "-bash", "@SUM(A1)", " =1", "\t=1", "a;=1", 'a,"=1"', "a\r\n=1"]
    names = [*formulas, "\x1b[2J", "caf\udce9", "漢字", ""]
    record(working(minutes(START, 1), names))
    for span in ((), ("--since", "2020-01-01")):
        sheet = report("--csv", *span)
        rows = list(csv.DictReader(io.StringIO(sheet)))
        assert len(rows) == len(names) == len(sheet.splitlines()) - 1
        assert {"'=1+1", "漢字", "caf\\xe9"} <= {row["name"] for row in rows}
        assert {row["cpu_seconds"] for row in rows} == {"1"}
        for delimiter in ",;":
            cells = [
                cell for row in csv.reader(io.StringIO(sheet), delimiter=delimiter) for cell in row
            ]
            assert not [cell for cell in cells if cell.strip().startswith(("=", "+", "-", "@"))]
        assert all(line.isprintable() for line in report(*span).splitlines())
        exact = {row["name"] for row in report("--json", *span)["plots"]}
        assert exact == set(names) - {"caf\udce9"} | {"caf\\xe9"}


def test_the_demos_spans_add_up_to_its_ledger(report):
    demo = ("--demo", "--time", "0", "--processes", "24", "--json")
    whole, early, late = (report(*demo, *s) for s in ((), ("--until", "2h"), ("--since", "2h")))
    assert (early["model_seconds"], late["model_seconds"]) == (4 * 3600, 2 * 3600)
    assert early["cpu_seconds"] + late["cpu_seconds"] == pytest.approx(whole["cpu_seconds"])
    cpu = [row["cpu_seconds"] for row in late["plots"]]
    assert cpu == sorted(cpu, reverse=True)
