"""--against: two histories, or two spans of one."""

import csv
import io
import json
import sys

import chronicles
import numpy as np
import pytest
import spans
from chronicles import START, Scribe
from PIL import Image
from spans import BUILD, phase

from isotop._base.times import Span
from isotop._insight.selection import Selection
from isotop._insight.span_history import SpanHistory
from isotop._record.location import this_machine
from isotop.cli import main
from isotop.views._canyon.fit import fit_for
from isotop.views._canyon.fitted import FittedCanyon
from isotop.views.canyon import Canyon

zone = chronicles.zone
pytestmark = pytest.mark.usefixtures("zone")
#: As BUILD, but cc1plus does half as much, ld gives way to mold, and as holds far more memory.
NEW = (
    phase("make", 0.02, 0.004),
    phase("cc1plus", 1.8, 1.4, 0, 0.6),
    phase("as", 0.3, 3, 0, 0.6),
    phase("mold", 0.5, 0.1, 0.6, 0.7),
    phase("pytest", 2.0, 0.5, 0.7, 1),
)
SECOND_SPAN = ("--since", "2026-06-01 00:10", "--until", "2026-06-01 00:20")
SPANS = (*SECOND_SPAN, "--against", "2026-06-01 00:00")
FILES = ("--open", "new.gz", "--against", "old.gz")


@pytest.fixture(autouse=True)
def two_builds(tmp_path, monkeypatch, zone):
    """Ten minutes each, in this machine's record and as exports."""
    scribe = Scribe(this_machine().land)
    spans.recorded(BUILD, 600, 60, scribe)
    spans.recorded(NEW, 600, 60, scribe, START + 600)
    scribe.close()
    monkeypatch.chdir(tmp_path)
    assert main(["--export", "old.gz", "--until", "2026-06-01 00:10"]) == 0
    assert main(["--export", "new.gz", *SECOND_SPAN]) == 0


@pytest.fixture
def report(capsys):
    def run(*flags):
        assert main(["--report", *flags]) == 0
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("sides", [SPANS, FILES])
def test_the_report_leads_with_what_changed_most(report, sides):
    printed = json.loads(report(*sides, "--json"))
    assert (printed["before"]["cpu_seconds"], printed["cpu_seconds"]) == (1836, 1158)
    assert [
        (row["name"], row["before"] and row["before"]["cpu_seconds"], row["cpu_seconds"])
        for row in printed["plots"][:4]
    ] == [("as", 108, 108), ("cc1plus", 1296, 648), ("ld", 60, 0), ("mold", None, 30)]
    rows = csv.DictReader(io.StringIO(report(*sides, "--csv", "--sort", "cpu", "--top", "3")))
    assert [(row["name"], row["before_cpu_seconds"]) for row in rows] == [
        ("cc1plus", "1296"),
        ("ld", "60"),
        ("mold", ""),
    ]
    lines = report(*sides, "--match", "ld").splitlines()
    assert lines[2] == "Change: -678.0 CPU-s, -37%"
    assert [line.split()[:4] for line in lines[5:]] == [
        ["ld", "0.00", "-60.00", "gone"],
        ["mold", "30.00", "+30.00", "new"],
    ]


def test_a_run_is_compared_with_an_exported_one(isotop):
    burn = sys.executable, "-c", "sum(range(5_000_000))"
    assert isotop("--export", "first.gz", "--", *burn).returncode == 0
    run = isotop("--against", "first.gz", "--report", "--json", "--", *burn)
    printed = json.loads(run.stdout)
    assert printed["before"]["command"]["cpu_seconds"] == pytest.approx(
        printed["before"]["cpu_seconds"]
    )
    assert printed["command"]["status"] == 0
    assert any(row["before"] and row["cpu_seconds"] for row in printed["plots"])


@pytest.mark.slow
def test_two_lands_share_their_base_and_scales():
    def half(phases):
        return SpanHistory(spans.recorded(phases, 5, 1), Span(), Selection(), 0)

    both = half([phase("ld", 4, 1), phase("as", 1, 4)]), half([phase("ld", 1, 1)])
    canyons = [FittedCanyon(Canyon(), each, fit_for(both)) for each in both]
    for canyon in canyons:
        list(canyon.carving(keeps_lands=False))
    more, less = (canyon.dump().arrays for canyon in canyons)
    x, y = phase("ld", 0, 0).plot.cell
    assert (more["base"] == less["base"]).all()
    assert more["lift"][y, x] == less["lift"][y, x] > 0
    assert more["discharge"].max() > 2 * less["discharge"].max() > 0


@pytest.mark.slow
def test_the_picture_has_the_earlier_land_on_the_left():
    def halves(*flags):
        assert main([*flags, "--output", "p.png", "--width", "480", "--no-legend"]) == 0
        return np.split(np.asarray(Image.open("p.png"), int)[115:155], 2, axis=1)

    def unlike(one, other):
        return np.abs(one - other)[:, 60:180].mean()

    old, new = halves(*FILES)
    swapped = halves("--open", "old.gz", "--against", "new.gz")
    assert unlike(old, swapped[1]) < unlike(old, new) / 2 > unlike(new, swapped[0])


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("--against old.gz", 2, "--against does nothing alone"),
        ("--report --against olde.gz", 2, "nor is there a file of that name"),
        ("--report --against yesterday", 2, "add --since"),
        ("--report --against old.gz --every 1h", 2, "do not combine"),
        ("--output a.stl --against old.gz", 2, "draws only pictures"),
        ("--output a.png --since 2026-06-01 --against 2001-01-01", 1, "--against: nothing was"),
    ],
)
def test_what_cannot_be_compared_is_refused(capsys, flags, status, cause):
    assert main(flags.split()) == status
    assert cause in capsys.readouterr().err
