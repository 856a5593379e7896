"""--by user."""

import json
import os
import random
import subprocess
from collections import Counter

import pytest
from chronicles import START, reader
from helpers import ISOTOP

from isotop import history
from isotop._base.times import Span
from isotop._exchange.export import export
from isotop._exchange.opened import Origin
from isotop._insight.history import HistoryReader
from isotop._insight.report import of_canyon
from isotop._insight.selection import Selection
from isotop._names.naming import HIDDEN, Naming, Rule
from isotop._record import write_buffer
from isotop._record.location import Files
from isotop._record.meter import Meter
from isotop._record.recorder import Recorder
from isotop.model import Kind, Plot, Process, Snapshot


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_each_user_gets_their_own_cpu_time_however_history_is_kept(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(write_buffer, "PLOTS_A_PERIOD", [512, 8][seed % 2])
    chance, land = random.Random(seed), tmp_path / "canyon-test.bin"
    recorder, meter, live = Recorder(Files(land), "a test"), Meter(), {}
    by_user, by_plot = Counter(), Counter()
    for step in range(400):
        for pid, process in list(live.items()):
            used = chance.randrange(10**9) * (chance.random() < 0.7)
            live[pid] = process._replace(cpu_ns=process.cpu_ns + used)
            if chance.random() < 0.1:
                del live[pid]
            else:
                by_user[str(process.uid)] += used
                by_plot[process.plot.name] += used
        plot, uid = Plot("/shared", f"job{chance.randrange(12)}"), chance.choice([7001, 7002, 7003])
        live[step] = Process(step, plot, Kind.SESSION, 0, 1 << 20, 25.0 * step, uid=uid)
        snapshot = Snapshot(25.0 * step, START - 5000 + 25 * step, tuple(live.values()))
        recorder.note(meter.measure(snapshot))
        recorder.tick(25 * step)
    plain = of_canyon(reader(land)).totals.plots
    assert sum(total.cpu_ns for total in plain) == by_plot.total()
    assert seed % 2 or {total.plot.name: total.cpu_ns for total in plain} == by_plot
    rows = Selection(by="user").rows(of_canyon(reader(land).by_user()).totals.plots)
    assert {label: total.cpu_ns for label, total in rows if total.cpu_ns} == by_user
    assert sum(total.memory_bytes for _, total in rows) == pytest.approx(len(live) << 20, abs=99)
    naming = Naming([Rule("job1*", HIDDEN)])
    (tmp_path / "export").write_bytes(export(reader(land), Origin("a test"), Span(), naming))
    opened = history.open(tmp_path / "export")
    for rows in (opened.totals(by="user"), opened.series("10min", by="user")):
        found = Counter()
        for row in rows:
            found[row.label] += row.cpu_seconds * 1e9
        assert +found == pytest.approx(by_user)


def test_a_log_tells_users_apart(tmp_path):
    lines = ["Linux 6.1 (box) \t01/01/26 \t_x86_64_\t(4 CPU)"]
    for second in (60, 120, 180):
        lines += ["", "# Time UID PID %usr %system %guest %wait %CPU CPU Command"]
        lines += [
            f"{1767225600 + second} {uid} {uid} {share}.00 0.00 0.00 {wait}.00 {share}.00 0 job"
            for uid, share, wait in ((1001, 10, 1), (1002, 30, 3))
        ]
    (tmp_path / "log").write_text("\n".join(lines) + "\n")
    opened = history.open(tmp_path / "log")
    assert [(row.label, row.cpu_seconds) for row in opened.totals()] == [("job", 72)]
    assert {row.label: row.cpu_seconds for row in opened.totals(by="user")} == {
        "1002": 54,
        "1001": 18,
    }
    waits = {row.label: row.wait_seconds for row in opened.totals(by="user")}
    assert waits == {"1002": 5.4, "1001": 1.8}


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run programs as two users")
@pytest.mark.parametrize("sampler", ["auto", "psutil"])
def test_two_real_users_who_run_one_program_in_one_cgroup(sampler):
    loop = "'1 while (times)[0] + (times)[1] < %s; select undef, undef, undef, 1'"
    script = " & ".join(
        f"setpriv --reuid {uid} perl -e {loop % seconds}"
        for uid, seconds in ((7001, 0.4), (7002, 0.8))
    )
    flags = ["--report", "--json", "--by", "user", "--sampler", sampler]
    printed = subprocess.check_output([*ISOTOP, *flags, "--", "sh", "-c", f"{script} & wait"])
    found = {row["label"]: row["cpu_seconds"] for row in json.loads(printed)["plots"]}
    assert (found["7001"], found["7002"]) == pytest.approx((0.4, 0.8), abs=0.06)


def test_waits_swap_and_launches_are_each_users_own():
    recorder, meter = Recorder(None), Meter()
    job, napper = Plot("/shared", "job"), Plot("/shared", "napper")
    for step in range(6):
        live = [Process(uid, job, Kind.SESSION, step, 9, uid=uid) for uid in (7001, 7002)]
        if step >= 2:
            live.append(Process(1, job, Kind.SESSION, 0, 9, 1.5, uid=7002))
        if step == 3:  # it uses nothing, and is gone before its minute ends
            live.append(Process(2, napper, Kind.SESSION, 0, 9, 2.5, uid=7003))
        waited, swapped = {7001: step * 10**8, 7002: step * 3 * 10**8}, {7001: 4096}
        snapshot = Snapshot(step, START + step, tuple(live), waited=waited, swapped=swapped)
        recorder.note(meter.measure(snapshot))
    totals = of_canyon(HistoryReader(recorder.chronicle).by_user()).totals.plots
    assert {
        label: (total.wait_ms, total.swap_bytes, total.launches)
        for label, total in Selection(by="user").rows(totals)
    } == {"7001": (500, 4096, 0), "7002": (1500, 0, 1), "7003": (0, 0, 1)}
