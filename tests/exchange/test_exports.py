"""--export, and isotop's own records opened from elsewhere."""

import contextlib
import gzip
import json
import math
import random
import shlex
import shutil
import sqlite3
import subprocess
import zlib

import pytest
from chronicles import EVER, Scribe, plot, usage
from helpers import ISOTOP, PATIENCE, ROOT, wait_for
from logs import MINUTES, START, Read, atop
from PIL import Image
from terminals import Terminal

from isotop import cli, history
from isotop._base.errors import Failure
from isotop._base.times import Span
from isotop._commands import arguments, opening, startup
from isotop._exchange.export import export
from isotop._exchange.opened import Origin
from isotop._names.naming import HIDDEN, PLAIN, Naming, Rule
from isotop._record import events
from isotop._record.chronicle import checked_rows, headers, tables
from isotop._record.usage import Estimate, Gap, Kill, PlotCpu, PlotMemory
from isotop.model import Kind

HOSTILE = "\x1b]0;owned\x07\udcff"


@pytest.fixture
def scribe(tmp_path):
    """Two hours and a half, with an estimate, a gap and a kill, all of which name `secret`."""
    (tmp_path / "copy").mkdir()
    scribe = Scribe(tmp_path / "copy/canyon-test.bin")
    rain, held = PlotCpu(Kind.SESSION, 7, 7), PlotMemory(Kind.SESSION, 9, 1)
    scribe.recorder.note_estimate(
        START, Estimate(60.0, {plot("secret"): rain}, {plot("secret"): held})
    )
    for minute in range(1, 151):
        sample = usage(60, secret=10**9, acme1=2 * 10**9, acme2=minute * 10**7, **{HOSTILE: 10**10})
        if minute == 100:
            scribe.note_gap(Gap(START + 5940, START + 6540, "sleep"))
            sample = sample._replace(kills=(Kill(1, plot("secret")),))
        scribe.note(START + 60 * minute + 600 * (minute >= 100), sample)
        if minute % 50 == 1:
            scribe.save()
    scribe.close()
    return scribe


def exported(scribe, file, naming=PLAIN, span=None, machine="box"):
    file.write_bytes(export(scribe.history, Origin("isotop", machine), span or Span(), naming))
    return file


def fingerprint(folder):
    return {file.name: (file.stat().st_mtime_ns, file.read_bytes()) for file in folder.iterdir()}


def printed(capsys, *flags):
    assert cli.main([*map(str, flags)]) == 0
    return capsys.readouterr().out


def test_an_export_holds_the_whole_record_or_a_span(scribe, tmp_path):
    def everything(source, span=(-math.inf, math.inf)):
        headers, plots, gaps, *_ = source.excerpt(*span)
        return [header._replace(id=0, parent=0) for header in headers], plots, gaps

    read = Read(exported(scribe, tmp_path / "whole"))
    assert everything(read.history) == everything(scribe.history)
    assert read.history.read(lambda txn: txn.events) == scribe.history.read(lambda txn: txn.events)
    span = Span(START + 4000, START + 8000)
    part = Read(exported(scribe, tmp_path / "part", span=span))
    assert everything(part.history) == everything(scribe.history, span)
    assert part.opened.end == START + 8040


def test_no_byte_of_an_export_holds_a_hidden_or_relabelled_name(scribe, tmp_path):
    naming = Naming([Rule("secret", HIDDEN), Rule("acme*", "client work")])
    file = exported(scribe, tmp_path / "export", naming, machine="secret-box")
    content = gzip.decompress(file.read_bytes())
    assert b"secret" not in content
    assert b"acme" not in content
    read = Read(file)
    assert read.cpu[HIDDEN] == 150
    assert read.cpu["client work"] == pytest.approx(300 + 0.01 * sum(range(151)))
    assert read.totals["client work"].memory_bytes == 2 << 20


@pytest.mark.parametrize("name", ["format-1", "format-1-lived-in", "format-2"])
def test_a_directory_of_either_format_and_its_export_tell_the_same(
    name, tmp_path, capsys, data_dir
):
    folder, file = shutil.copytree(ROOT / "tests/fixtures" / name, tmp_path / name), tmp_path / "e"
    before = fingerprint(folder)
    printed(capsys, "--open", folder, "--export", file)
    told = [
        json.loads(printed(capsys, "--open", source, "--report", "--json", "--since", "1999-01-01"))
        for source in (folder, folder / "chronicle-test.sqlite", file)
    ]
    assert told[0]["plots"]
    assert told[0] == told[1] == told[2]
    assert (fingerprint(folder), data_dir.exists()) == (before, False)
    assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("version", [1, 2])
def test_an_export_of_each_version_still_opens(version):
    rows = history.open(ROOT / f"tests/fixtures/export-{version}.gz").totals()
    assert {row.name: (row.cpu_seconds, row.memory_bytes) for row in rows} == {
        "busy": (5, 64 << 20),
        "large": (0, 2 << 30),
    }


def test_a_running_recorder_is_exported_through_a_pipe(isotop, spawn):
    spawn([*ISOTOP, "--record", "--sample-ms", "50"])
    wait_for(lambda: history.open().totals())
    exporter = spawn([*ISOTOP, "--export", "-"], stdout=subprocess.PIPE)
    run = isotop("--open", "-", "--report", "--since", "1h", "--json", stdin=exporter.stdout)
    assert (exporter.wait(PATIENCE), run.returncode) == (0, 0), run.stderr
    there = {(row["cgroup"], row["name"]) for row in json.loads(run.stdout)["plots"]}
    assert there
    assert there <= {(row.cgroup, row.name) for row in history.open().totals()}


@pytest.mark.slow
def test_what_is_opened_is_drawn_travelled_and_told_of(scribe, tmp_path, capsys, data_dir):
    file = exported(scribe, tmp_path / "export", machine=HOSTILE)
    small = "--open", file, "--width", 160, "--renderer", "cpu"
    printed(capsys, *small, "--output", tmp_path / "a.png", "--at", "1h")
    assert Image.open(tmp_path / "a.png").size == (160, 90)
    printed(capsys, *small, "--timelapse", tmp_path / "a.gif", "--since", "20min")
    assert Image.open(tmp_path / "a.gif").n_frames > 1
    assert cli.main(["--open", str(file), "--report", "--digest"]) == 0
    told = "".join(capsys.readouterr())
    assert "\\x1b]0;owned\\x07\\xff" in told
    assert "\x1b" not in told
    assert "secret was killed for lack of memory" in told
    assert not data_dir.exists()


def test_a_live_view_of_a_log_names_it_and_stands_still(tmp_path):
    (tmp_path / "log").write_text(atop())
    options = opening.prepare(arguments.parse(["--open", str(tmp_path / "log")]))
    session = startup.open_session(options, ["canyon"], "a test")
    before = session.saved_view.totals()
    session.fast_forward(5)
    legend = session.scene(2).legend
    assert legend[0] == "box, recorded by atop"
    assert not any("leave it running" in phrase for phrase in legend)
    session.close()
    assert session.saved_view.totals() == before
    assert before.model_seconds == 60 * MINUTES


def test_after_a_pipe_the_terminal_takes_keys(scribe, tmp_path, data_dir):
    file = exported(scribe, tmp_path / "export")
    view = shlex.join([*ISOTOP, "--open", "-", "--display", "terminal", "--renderer", "cpu"])
    with Terminal(["sh", "-c", f"cat {shlex.quote(str(file))} | {view}"]) as terminal:
        terminal.shows("box, recorded by isotop")
        terminal.type(b"q")
        assert terminal.finish() == 0
    assert b"owned\x07" not in terminal.output
    assert not data_dir.exists()


def test_python_opens_logs_and_counts_back_from_their_end(tmp_path):
    for name, minutes in (("late", range(4, 9)), ("early", range(5))):
        (tmp_path / name).write_text(atop(minutes))
    opened = history.open([tmp_path / "late", str(tmp_path / "early")])
    (busiest,) = opened.totals("2min", top=1)
    assert (busiest.label, busiest.cpu_seconds, busiest.end) == ("train.py", 180, START + 480)


def test_a_source_is_never_overwritten(tmp_path, capsys):
    (log := tmp_path / "log").write_text(atop())
    for source in (log, tmp_path):
        assert cli.main(["--open", str(source), "--export", str(log)]) == 2
    assert log.read_text() == atop()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:-30], "cut short"),
        (lambda data: data[:-8] + bytes(8), "checksum"),
        (lambda data: b'["isotop export",3,{}]\n', "newer isotop"),
        (lambda data: b'["isotop export",' + b"[" * 99_999 + b"\n", "malformed"),
        (lambda data: gzip.compress(b'["isotop export",' + bytes(5 << 20), 1), "over 4 MiB"),
        (
            lambda data: gzip.decompress(data).replace(
                b"\n", b'\n["plots",[]]' * 100_001 + b"\n", 1
            ),
            "over 100,000 lines",
        ),
    ],
)
def test_a_bad_export_is_refused(change, cause, scribe, tmp_path):
    file = exported(scribe, tmp_path / "export")
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(Failure, match=cause):
        Read(file)


@pytest.mark.parametrize("form", [bytes, gzip.decompress])
def test_a_second_export_after_the_first_is_not_dropped_in_silence(form, scribe, tmp_path):
    file = tmp_path / "export"
    exported(scribe, file)
    file.write_bytes(form(file.read_bytes()) * 2)
    with pytest.raises(Failure, match="exports open one at a time"):
        Read(file)


def test_a_fuzzed_export_is_read_or_refused(scribe, tmp_path, capsys):
    span = Span(START + 6400, START + 6800)
    text = gzip.decompress(exported(scribe, file := tmp_path / "e", span=span).read_bytes())
    odd = [
        -1,
        0,
        1,
        3,
        2**63 - 1,
        2**64,
        1e308,
        -1e18,
        math.nan,
        0.5,
        None,
        True,
        "x",
        [],
        {},
        [[]],
    ]
    chance, statuses = random.Random(1), set()

    def spoil(value):
        if not (isinstance(value, list) and value and chance.random() < 0.9):
            return chance.choice(odd)
        place = chance.randrange(len(value))
        return [*value[:place], spoil(value[place]), *value[place + 1 :]]

    for _ in range(150):
        lines = spoil([json.loads(line) for line in text.splitlines()])
        lines = lines if isinstance(lines, list) else []
        file.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
        statuses.add(cli.main(["--open", str(file), "--report", "--digest"]))
        assert "--verbose" not in capsys.readouterr().err, lines
    assert statuses == {0, 1}


ENDLESS = (
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) AS packed FROM n"
)


def own_parent(db):
    header = next(headers.every(db))
    headers.put(db, header._replace(id=0, parent=0))
    checked_rows.delete(db, "periods", [header.id])


@pytest.mark.parametrize(
    "attack",
    [
        f"DROP TABLE last_sample; CREATE VIEW last_sample AS {ENDLESS}",
        f"CREATE TRIGGER t AFTER INSERT ON runs BEGIN {ENDLESS}; END",
        "ALTER TABLE last_sample ADD more AS (zeroblob(999999999))",
        lambda db: checked_rows.put(db, "last_sample", 1, zlib.compress(b" " * (17 << 20), 1)),
    ],
)
def test_a_chronicle_from_elsewhere_runs_nothing_and_gives_what_is_sound(attack, scribe, tmp_path):
    with contextlib.closing(elsewhere(tmp_path)) as db:
        attack(db) if callable(attack) else db.executescript(attack)
    assert (
        Read(tmp_path / "copy").history.excerpt(*EVER).plots == scribe.history.excerpt(*EVER).plots
    )


@pytest.mark.parametrize(
    "attack",
    [
        lambda db: headers.put(db, next(headers.every(db))._replace(seconds=1e300, parent=0)),
        lambda db: tables.add_event(db, events.Event(0, 0, events.ESTIMATE, "{}")),
        own_parent,
    ],
)
def test_a_chronicle_of_impossible_values_is_refused_and_cannot_hang(attack, scribe, tmp_path):
    with contextlib.closing(elsewhere(tmp_path)) as db:
        attack(db)
    with pytest.raises(Failure, match=r"damaged|impossible"):
        Read(tmp_path / "copy")


def elsewhere(tmp_path):
    return sqlite3.connect(tmp_path / "copy/chronicle-test.sqlite", isolation_level=None)


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--export", "a.html"], "use --output"),
        (["--export", "a.MP4"], "use --timelapse"),
        (["--open", "a.log", "--canyon-rate", "1000"], "do not combine"),
    ],
)
def test_what_would_not_do_as_it_seems_to_is_refused(capsys, monkeypatch, tmp_path, flags, advice):
    monkeypatch.chdir(tmp_path)
    assert cli.main(flags) == 2
    assert advice in capsys.readouterr().err
    assert not list(tmp_path.glob("a.*"))


def test_an_export_named_like_a_table_is_written_with_a_pointer(scribe, tmp_path, capsys):
    source = exported(scribe, tmp_path / "whole")
    assert cli.main(["--open", source, "--export", tmp_path / "a.csv"]) == 0
    assert "use --report --csv" in capsys.readouterr().err
    assert history.open(tmp_path / "a.csv").totals() == history.open(source).totals()


def test_a_logs_warnings_stay_with_its_json_its_export_and_a_comparison(tmp_path, capsys):
    log, export = tmp_path / "memory.log", tmp_path / "export"
    lines = ["Linux 6.1 (box) \t01/01/26 \t_x86_64_\t(4 CPU)"]
    for second in (60, 120, 180):
        lines += ["", "# Time UID PID minflt/s majflt/s VSZ RSS %MEM Command"]
        lines += [f"{1767225600 + second} 0 7 0.00 0.00 9000 8000 0.10 job"]
    log.write_text("\n".join([*lines, "", lines[-2], "1767225840 0\n"]))
    assert cli.main(["--open", log, "--export", export]) == 0
    notes = [
        "memory.log: line 13 is cut short or malformed, and is left out",
        "CPU time was not recorded, so it is given as 0",
    ]
    for source in (log, export):
        assert json.loads(printed(capsys, "--open", source, "--report", "--json"))["notes"] == notes
    assert cli.main(["--open", export, "--against", log, "--report"]) == 0
    told = capsys.readouterr()
    assert f"before: {notes[1]}" in told.out and f"before: {log}: line 13" in told.err
