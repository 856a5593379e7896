"""--sort, --top, --match, --by and --every, and the same from Python."""

import csv
import io
import json
import shutil
from collections import Counter
from datetime import date, datetime, timedelta

import chronicles
import pytest
import scripted
import wcwidth
from chronicles import BERLIN, INDIA, SECOND, START, Scribe, sample, unix, usage

from isotop import history, pictures
from isotop._insight import series
from isotop._record.chronicle import thinning
from isotop._record.location import this_machine
from isotop._record.usage import PlotCpu, PlotDisk, PlotMemory
from isotop.cli import main
from isotop.model import Kind, Plot

zone = chronicles.zone
pytestmark = pytest.mark.usefixtures("zone")
FIREFOX = "/user.slice/app.slice/app-gnome-firefox-*.scope"
#: In each minute: CPU-seconds, memory, and bytes read and written.
CAST = {
    Plot(FIREFOX, "firefox"): (Kind.SESSION, 3, 500, (1, 2)),
    Plot(FIREFOX, "Web Content"): (Kind.SESSION, 4, 900, (0, 0)),
    Plot("/system.slice/db.service", "db"): (Kind.SYSTEM, 5, 700, None),
    Plot("/system.slice/backup.service", "backup"): (Kind.SYSTEM, 1, 100, (50, 7)),
}
SPANS = [(), ("--since", "2026-01-01")]


def record(minutes=10, reset_at=None):
    scribe = Scribe(this_machine().land)
    for minute in range(1, minutes + 1):
        if minute == reset_at:
            scribe.recorder.note_reset(START + 60 * minute - 60)
        each_minute = sample(
            60,
            {plot: PlotCpu(kind, cpu * SECOND) for plot, (kind, cpu, _, _) in CAST.items()},
            {plot: PlotMemory(kind, held, 1) for plot, (kind, _, held, _) in CAST.items()},
            disk={plot: PlotDisk(kind, *disk) for plot, (kind, _, _, disk) in CAST.items() if disk},
        )
        scribe.note(START + 60 * minute, each_minute)
    scribe.close()


def record_a_job(start, steps, seconds):
    """It uses a CPU-second a minute."""
    scribe = Scribe(this_machine().land)
    for step in range(1, steps + 1):
        scribe.note(start + seconds * step, usage(seconds, job=seconds // 60 * SECOND))
        scribe.recorder.tick(0)
    scribe.close()


@pytest.fixture
def report(capsys):
    def run(*args):
        assert main(["--report", *args]) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def rows(report):
    return lambda fields, *args: [
        tuple(row[field] for field in fields.split())
        for row in json.loads(report("--json", *args))["plots"]
    ]


@pytest.mark.parametrize("span", SPANS)
@pytest.mark.parametrize(
    ("flags", "labels"),
    [
        ("", "db, firefox: Web Content, firefox, backup"),
        ("--sort memory --top 2", "firefox: Web Content, db"),
        ("--sort disk", "backup, firefox, firefox: Web Content, db"),
        ("--match FIREFOX", "firefox: Web Content, firefox"),
        ("--match system.slice --top 1", "db"),
        ("--by app", "firefox, db, backup"),
        ("--by kind --sort disk", "system, session"),
    ],
)
def test_every_form_has_the_same_rows_in_the_same_order(report, rows, span, flags, labels):
    record()
    args, labels = (*flags.split(), *span), labels.split(", ")
    assert [label for (label,) in rows("label", *args)] == labels
    assert [row["label"] for row in csv.DictReader(io.StringIO(report("--csv", *args)))] == labels
    table = [line.split("  ")[0] for line in report(*args).split("\n\n")[1].splitlines()[1:]]
    assert [label for label in table if not label.startswith("and ")] == labels


@pytest.mark.parametrize("span", SPANS)
def test_traffic_that_cannot_be_read_is_unknown_and_never_zero(report, rows, span):
    record()
    assert rows("read_bytes written_bytes", *span) == [(None, None), (0, 0), (10, 20), (500, 70)]
    assert [line.split(",")[9:11] for line in report("--csv", *span).splitlines()[1:3]] == [
        ["", ""],
        ["0", "0"],
    ]
    assert report(*span).splitlines()[3].split()[-3:-1] == ["?", "?"]
    assert rows("cpu_seconds memory_bytes read_bytes cell", "--by", "kind", *span) == [
        (70, 1400, 10, None),
        (60, 800, 500, None),
    ]


def test_the_canyons_traffic_begins_at_its_reset_and_outlasts_a_save(rows):
    record(130, reset_at=91)
    scripted.caught_up(this_machine().land, "a test")[1].close()
    assert rows("cpu_seconds read_bytes", "--match", "backup") == [(40, 40 * 50)]


def test_a_hidden_plot_is_counted_but_cannot_be_found_or_told_by_its_application(rows, tmp_path):
    record()
    (tmp_path / "c.toml").write_text('[[plots]]\nmatch = "firefox"\nhide = true')
    config = ("--config", str(tmp_path / "c.toml"))
    for more in ((), ("--every", "1h")):
        assert rows("label", "--match", "fire", *config, *more) == []
        assert rows("label name cpu_seconds written_bytes", "--by", "app", *config, *more)[0] == (
            ("(hidden)", "(hidden)", 70, 20)
        )


def test_a_series_has_a_row_for_each_plot_and_period_cut_at_the_ends_of_the_span(report, rows):
    record(30)
    args = ("--every", "10min", "--since", "2026-06-01 00:05", "--until", "2026-06-01 00:22")
    assert rows("start end cpu_seconds", *args, "--top", "1") == [
        (START + 300, START + 600, 25),
        (START + 600, START + 1200, 50),
        (START + 1200, START + 1320, 10),
    ]
    sheet = list(csv.DictReader(io.StringIO(report("--csv", *args))))
    assert (len(sheet), float(sheet[4]["start"])) == (12, START + 600)
    assert report(*args).splitlines()[7].split()[:5] == [
        "2026-06-01",
        "00:10",
        "db",
        "system",
        "50.00",
    ]


@pytest.mark.parametrize("rule", ["UTC0", BERLIN, INDIA])
def test_series_follow_the_local_clock_and_lose_nothing(zone, rows, rule):
    zone(rule)
    start = unix("2025-10-24T00:00Z")
    record_a_job(start, 9 * 48, 1800)
    middles = [datetime.fromtimestamp(start + 900 + 1800 * step) for step in range(9 * 48)]
    for every, key in {
        "hour": lambda time: (time.date(), time.hour, time.fold),
        "6h": lambda time: (time.date(), time.hour // 6),
        "daily": datetime.date,
        "1w": lambda time: time.isocalendar().week,
        "1mo": lambda time: time.month,
    }.items():
        found = rows("cpu_seconds start end", "--every", every)
        assert [row[0] for row in found] == [30 * n for n in Counter(map(key, middles)).values()]
        assert [row[2] for row in found[:-1]] == [row[1] for row in found[1:]]


def test_history_that_is_too_coarse_for_a_series_keeps_its_own_periods(monkeypatch, report, rows):
    monkeypatch.setattr(thinning, "KEPT_PERIODS", (60, 120, 60))
    record_a_job(START, 170, 60)
    found = rows("start end cpu_seconds", "--every", "10m")
    assert (found[0], found[-1]) == ((START, START + 3600, 60), (START + 9600, START + 10200, 10))
    assert sum(row[2] for row in found) == 170
    assert "is not kept that finely" in report("--every", "10m")


@pytest.mark.parametrize(
    ("every", "kept", "step", "steps", "first_end"),
    [
        ("1h", (60, 120, 60), 60, 290, "2026-06-01T01:00Z"),
        ("1d", (4, 30, 60), 3600, 24 * 5, "2026-06-02T00:00Z"),
        ("1mo", (4, 30, 35), 86400, 130, "2026-07-01T00:00Z"),
    ],
)
def test_periods_kept_in_another_zone_stand_as_they_are(
    monkeypatch, zone, report, rows, every, kept, step, steps, first_end
):
    monkeypatch.setattr(thinning, "KEPT_PERIODS", kept)
    record_a_job(START, steps, step)
    zone(INDIA)
    found = rows("start end cpu_seconds", "--every", every)
    assert found[0] == (START, unix(first_end), (unix(first_end) - START) / 60)
    assert sum(row[2] for row in found) == steps * step / 60
    assert [row[1] for row in found[:-1]] == [row[0] for row in found[1:]]
    assert "so it has its own periods" in report("--every", every)


@pytest.mark.parametrize(("late", "noted"), [(2, False), (240, True)])
def test_samples_that_straddle_the_hour_give_hourly_rows(report, rows, late, noted):
    record_a_job(START + late, 18, 600)
    assert rows("start end cpu_seconds", "--every", "1h") == [
        (START + 3600 * hour, START + 3600 * (hour + 1), 60) for hour in range(3)
    ]
    assert ("may count up to 4 m 00 s" in report("--every", "1h")) == noted
    assert ("Note" in report("--every", "1h")) == noted


def test_a_series_that_would_be_too_long_is_refused(monkeypatch, capsys):
    monkeypatch.setattr(series, "MOST_ROWS", 39)
    record()
    assert main(["--report", "--json", "--every", "1m"]) == 2
    assert "over 39 rows" in capsys.readouterr().err
    assert main(["--report", "--json", "--every", "1m", "--top", "3"]) == 0


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("--top 3", "--top does nothing alone; add --report or --digest"),
        ("--digest --every 1h", "--every does nothing alone; add --report"),
        ("--digest --report --csv", "--digest and --csv do not combine"),
        ("--report --top 0", "--top: give a whole number from 1"),
        ("--report --sort size", "--sort: invalid choice"),
        ("--report --match=", "--match: give some text"),
        ("--report --every 5", "--every '5' is not a length of time"),
        ("--report --every yesterday", "--every 'yesterday' is not a length of time"),
        ("--report --every 90s", "every period must be a whole number of minutes"),
        ("--report --every 1.5s", "--every '1.5s' must be a whole number of seconds"),
        ("--report --every 1,440m", "--every '1,440m' is ambiguous"),
        ("--report --every 0h", "--every '0h' must be a whole number of seconds"),
        ("--report --every 9999y", "from 1s to 100y"),
    ],
)
def test_a_bad_flag_is_named(capsys, args, cause):
    assert main(args.split()) == 2
    assert cause in capsys.readouterr().err


def test_several_matches_keep_what_has_any(report):
    record(30)
    printed = json.loads(report("--json", "--match", "BACKUP", "--match", "db"))["plots"]
    assert [row["name"] for row in printed] == ["db", "backup"]
    assert [row.name for row in history.open().totals(match=["backup", "db"])] == ["db", "backup"]
    assert "No plot matches 'x1' or 'x2'." in report("--match", "x1", "--match", "x2")


def test_python_gives_what_json_gives(report):
    record(30)
    opened, since = history.open(), "2026-06-01 00:05"
    printed = report("--json", "--since", since, "--every", "10m", "--by", "app", "--sort", "disk")
    found = opened.series(timedelta(minutes=10), since, by="app", sort="disk")
    assert [row._asdict() for row in found] == json.loads(printed)["plots"]
    for until in ("2026-06-01 00:10", START + 600, datetime(2026, 6, 1, 0, 10)):
        (row,) = opened.totals(date(2026, 6, 1), until, match="backup")
        assert (row.cpu_seconds, row.written_bytes, row.start, row.end) == (
            10,
            70,
            START,
            START + 600,
        )
    assert opened.digest("2026-06-01") == opened.totals(until="2026-01-01") == []
    assert "history begins at 2026-06-01" in opened.notes[0]


@pytest.mark.slow
def test_python_draws_another_machines_directory_and_changes_nothing(data_dir, tmp_path):
    record(60)
    scripted.caught_up(this_machine().land, "a test", strata="history")[1].close()
    for file in data_dir.iterdir():
        shutil.move(file, tmp_path / f"{file.name.partition('-')[0]}-other{''.join(file.suffixes)}")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    opened = history.open(tmp_path)
    now, then = opened.canyon(), opened.canyon(at=START + 1800)
    assert now.totals().droplets == 100 * sum(row.cpu_seconds for row in opened.totals()) == 78_000
    assert (now.heightmap() != then.heightmap()).any()
    assert pictures.draw(then, 160, 90, renderer="cpu").size == (160, 90)
    with pytest.raises(ValueError, match=r"^at: no land is kept from 2020"):
        opened.canyon("2020-01-01")
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    assert history.open().totals() == []


@pytest.mark.parametrize(
    ("method", "argument", "value"),
    [
        ("totals", "since", "whenever"),
        ("totals", "since", float("nan")),
        ("totals", "until", [1]),
        ("totals", "sort", "size"),
        ("totals", "by", None),
        ("totals", "top", 0),
        ("totals", "top", 2.5),
        ("digest", "match", 3),
        ("digest", "since", True),
        ("series", "every", 0),
        ("series", "every", None),
        ("series", "every", float("inf")),
        ("canyon", "at", "13/1/26"),
    ],
)
def test_python_names_a_bad_argument(method, argument, value):
    with pytest.raises((TypeError, ValueError), match=f"^{argument} "):
        getattr(history.open(), method)(**{argument: value})


def test_python_names_a_bad_source(tmp_path):
    for source in (tmp_path, tmp_path / "missing", __file__, 3):
        with pytest.raises((TypeError, ValueError), match=r"^source "):
            history.open(source)


@pytest.mark.parametrize(
    ("sort", "title"), [("cpu", "CPU-S"), ("memory", "PEAK"), ("disk", "READ")]
)
@pytest.mark.parametrize("width", [60, 80, 100])
def test_on_a_terminal_lesser_columns_give_way(capsys, monkeypatch, sort, title, width):
    monkeypatch.setitem(CAST, Plot(FIREFOX, "\u754c" * 30), (Kind.SESSION, 9, 999, (99, 99)))
    record()
    flags = ["--report", "--every", "10m", "--sort", sort]
    monkeypatch.setenv("COLUMNS", str(width))
    assert main(flags) == 0
    piped = capsys.readouterr().out.split("\n\n")[1].splitlines()
    assert "CGROUP" in piped[0]
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert main(flags) == 0
    table = capsys.readouterr().out.split("\n\n")[1].splitlines()
    assert max(map(wcwidth.wcswidth, table)) <= width
    assert {"FROM", "NAME", "CPU-S", title} <= set(table[0].split())
    assert len(table) == len(piped)
    assert "90.00" in table[1]
