"""Only the logs that a question needs are read, and many are read side by side."""

import gzip
import json
import resource
import signal
import subprocess
import sys

import psutil
import pytest
from chronicles import zone  # noqa: F401
from helpers import PATIENCE, wait_for
from logged_workload import FORMS, Beat, Row
from logs import START, Read

from isotop import cli
from isotop._base.errors import Failure
from isotop._commands import opening
from isotop._exchange import log_files
from isotop._logs import extent, spool

pytestmark = pytest.mark.usefixtures("zone")
DAY, SAMPLES = 86_400, 12
MIDNIGHT = START // DAY * DAY
needs_cores = pytest.mark.skipif(len(psutil.Process().cpu_affinity()) < 2, reason="needs 2 cores")


def day_log(form, day):
    step, rows = (
        DAY // SAMPLES,
        [Row(20, "app", 7200 * (day + 1)), Row(30, f"day{day}", 72_000, kib=(day == 13) << 22)],
    )
    ends = (MIDNIGHT + day * DAY + step * number for number in range(SAMPLES + 1))
    return b"".join(FORMS[form]([Beat(end, step, rows, not n) for n, end in enumerate(ends)]))


def write_days(folder, form, days):
    for day in days:
        (folder / f"{day * 7 % 31}.log").write_bytes(day_log(form, day))  # names tell nothing
    return folder


@pytest.fixture
def asked(monkeypatch, capsys):
    """Gives a command's output, and how many files it read. All of them give the same output."""
    monkeypatch.setattr(extent, "_LEAST_BYTES", 0)
    names, parts_of = [], log_files.parts_of
    monkeypatch.setattr(log_files, "parts_of", lambda *a: names.append(a[0]) or parts_of(*a))

    def ask(source, *flags):
        def output():
            names.clear()
            assert cli.main(["--open", source, "--json", *flags]) == 0
            return json.loads(capsys.readouterr().out)

        with monkeypatch.context() as everything:
            everything.setattr(opening, "_span_needed", lambda *_: opening.times.Span())
            expected = output()
        assert output() == expected
        return expected, len(names)

    return ask


@pytest.mark.parametrize("form", [form for form in FORMS if "JSON" not in form])
def test_the_last_hours_need_only_the_last_file(form, asked, tmp_path):
    report, count = asked(write_days(tmp_path, form, range(4)), "--report", "--since", "4h")
    assert {plot["name"]: plot["cpu_seconds"] for plot in report["plots"]} == {
        "app": 576,
        "day3": 1440,
    }
    assert count == (2 if form in ("pidstat", "pidstat -h") else 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("since", "until", "most"),
    [(1.5, 1.75, 2), (0.5, 2.5, 4), (3.25, 3.5, 3), (2.5, 4.5, 3), (-3, -2, 2), (9, 10, 1)],
)
def test_any_span_is_told_as_if_all_were_read(since, until, most, asked, tmp_path):
    folder = write_days(tmp_path, "atop -P", (0, 1, 2, 4, 5, 6))
    span = [f"@{MIDNIGHT + day * DAY}" for day in (since, until)]
    assert asked(folder, "--report", "--since", span[0], "--until", span[1])[1] <= most


def test_the_digest_reads_only_the_days_that_its_rules_use(asked, tmp_path):
    findings, count = asked(write_days(tmp_path, "atop -P", range(14)), "--digest")
    assert ("day13" in json.dumps(findings), count) == (True, 10)


@pytest.mark.parametrize("form", ["atop", "atop -P", "pidstat -h -H", "pidstat"])
def test_a_file_that_is_out_of_order_or_packed_is_not_passed_over(form, asked, tmp_path):
    write_days(tmp_path, form, [2])
    (tmp_path / "joined").write_bytes(b"".join(day_log(form, day) for day in (0, 5, 1)))
    (tmp_path / "packed").write_bytes(gzip.compress(day_log(form, 4)))
    report, _ = asked(tmp_path, "--report", "--since", "2d")
    assert {plot["name"] for plot in report["plots"]} == {"app", "day4", "day5"}


@needs_cores
def test_workers_give_the_same_and_pass_on_remarks_and_refusals(tmp_path, monkeypatch):
    write_days(tmp_path, "atop -P", range(3))
    (tmp_path / "cut").write_bytes(day_log("pidstat -h -H", 3)[:-30])
    alone, children = Read(tmp_path), set(psutil.Process().children())
    monkeypatch.setattr(log_files, "WORTH_WORKERS_BYTES", 0)
    monkeypatch.setattr(log_files, "parts_of", None)
    together = Read(tmp_path)
    assert (together.totals, together.remarks) == (alone.totals, alone.remarks)
    assert alone.remarks
    (tmp_path / "bad").write_bytes(day_log("atop -P", 4).replace(b"PRC", b"PRN"))
    with pytest.raises(Failure, match="bad has no PRC lines"):
        Read(tmp_path)
    assert set(psutil.Process().children()) == children


@pytest.mark.slow
@needs_cores
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_script_without_a_guard_runs_once_and_leaves_no_worker(stop, spawn, tmp_path):
    for day in range(2):
        (tmp_path / f"{day}.gz").write_bytes(gzip.compress(day_log("atop -P", day) * 999) * 999)
    script = tmp_path / "script.py"
    script.write_text(
        "from glob import glob\nfrom isotop import history\n"
        "print('once', flush=True)\nhistory.open(glob('*.gz'))\n"
    )
    child = spawn([sys.executable, script], cwd=tmp_path, stdout=subprocess.PIPE, text=True)

    def reading():
        workers = psutil.Process(child.pid).children()
        return len(workers) == 2 and all(".gz" in str(it.open_files()) for it in workers)

    wait_for(reading)
    workers = psutil.Process(child.pid).children()
    child.send_signal(stop)
    assert child.communicate(timeout=PATIENCE)[0] == "once\n"

    def has_ended(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(has_ended, workers)))


def test_no_room_for_the_samples_is_not_blamed_on_the_log(tmp_path, monkeypatch):
    write_days(tmp_path, "atop -P", [0])
    monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", 1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        with pytest.raises(Failure, match=r"^cannot keep the samples in /.* set TMPDIR"):
            Read(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
