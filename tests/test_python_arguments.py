"""Every public entry point, given ordinary mistakes, works or names the argument."""

import math
import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from isotop import cli, history, pictures, sources, views
from isotop.model import Kind, Plot, Process, Snapshot
from isotop.sources import DemoSource
from isotop.views.canyon import Canyon
from isotop.views.river import River

PLOT = Plot("/db.service", "db")
ODDITIES = [None, "7", "", b"x", -5, 1000, 2.5, 1e300, 10**400, math.nan, -math.inf, True, (), [1]]
ODDITIES += [np.uint64(7), np.float32(2), np.arange(2), datetime(2026, 1, 1), object()]


def snapshot(second, **changes):
    process = Process(1, PLOT, Kind.SYSTEM, second * 10**9, 1 << 30)._replace(**changes)
    return Snapshot(second, 1_800_000_000 + second, (process,))


def works_or_names(name, call):
    for value in ODDITIES:
        try:
            call(value)
        except (TypeError, ValueError) as error:
            assert re.search(rf"^(each of )?{name}\b", str(error)), (value, error)


@pytest.mark.parametrize("number", [float, np.uint64, np.int64, np.float64])
def test_any_kind_of_number_and_a_plain_pair_give_the_same_canyon(number):
    canyon = Canyon()
    for second in (0, 1, 3):
        counters = {"cpu_ns": number(second * 10**9), "memory_bytes": number(1 << 30)}
        canyon.record(snapshot(second, plot=tuple(PLOT), kind=1, pid=number(1), **counters))
        canyon.step()
    (total,) = canyon.totals().plots
    assert (total.plot.name, total.kind.name, total.cpu_ns) == ("db", "SYSTEM", 3 * 10**9)
    assert type(total.cpu_ns) is int


@pytest.mark.parametrize("make", [Canyon, River])
def test_a_view_stays_usable_whatever_a_snapshot_holds(make):
    view, seconds = make(), iter(range(10_000))
    for name in Process._fields:
        works_or_names(name, lambda odd, n=name: view.record(snapshot(next(seconds), **{n: odd})))
    for name in vars(snapshot(0)):
        works_or_names(
            name, lambda odd, n=name: view.record(replace(snapshot(next(seconds)), **{n: odd}))
        )
    works_or_names("snapshot", view.record)
    works_or_names("snapshots?", lambda odd: view.replay(odd, 0))
    works_or_names("query", view.find)
    for odd in (None, "7", -5, math.nan):
        with pytest.raises((TypeError, ValueError), match=r"^seconds"):
            view.replay([], odd)
    fresh = Plot("/fresh.service", "fresh")
    for second in (next(seconds), next(seconds)):
        view.record(snapshot(second, pid=99, plot=fresh))
        view.step()
    assert pictures.draw(view, 64, 64 * 0.55, legend=False, renderer="cpu").size == (64, 35)
    if make is Canyon:
        assert {each.plot: each.cpu_ns for each in view.totals().plots}[fresh] == 10**9


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("rate", lambda: Canyon(rate=-5)),
        ("strata", lambda: Canyon(strata="History")),
        ("kind", lambda: Canyon().record(snapshot(0, kind=1000))),
        ("kind", lambda: Canyon().replay([snapshot(0), snapshot(9, kind=-1)], 0)),
        ("plot", lambda: Canyon().record(snapshot(0, plot="db"))),
        ("plot", lambda: Canyon().record(snapshot(0, plot=Plot("", "\ud800")))),
        ("pid", lambda: Canyon().record(Snapshot(0, 0, snapshot(0).processes * 2))),
        ("processes", lambda: Canyon().record(Snapshot(0, 0, snapshot(0).processes[0]))),
        ("processes", lambda: DemoSource(processes=0)),
        ("name", lambda: views.create("Canyon")),
        ("colour", lambda: views.create("river", colour=1)),
        ("view", lambda: pictures.draw(Canyon)),
        ("procfs", lambda: sources.live("/nowhere")),
        ("argv", lambda: cli.main("--demo --report")),
    ],
)
def test_a_mistake_is_refused_by_name(name, call):
    with pytest.raises((TypeError, ValueError), match=rf"\b{name}\b"):
        call()


def test_no_odd_argument_gives_an_internal_error():
    for name in ("processes", "cores", "rate", "time"):
        works_or_names(name, lambda odd, n=name: DemoSource(**{"processes": 4, n: odd}).sample())
    works_or_names("elapsed", DemoSource(4).sample)
    works_or_names("since", lambda odd: DemoSource(4).history(odd)[0])
    for name in ("rate", "strata", "seed"):
        works_or_names(name, lambda odd, n=name: Canyon(**{n: odd}).step())
    for name in ("m", "n", "k", "uplift", "drop"):
        works_or_names(name, lambda odd, n=name: River(**{n: odd}).step())
    works_or_names("name", views.create)
    works_or_names("sampler", lambda odd: sources.live(sampler=odd))
    canyon, small = Canyon(), {"width": 16, "height": 16, "legend": False, "renderer": "cpu"}
    for name in ("width", "height", "yaw", "pitch", "zoom", "renderer"):
        works_or_names(name, lambda odd, n=name: pictures.draw(canyon, **small | {n: odd}))


def test_no_odd_argument_to_a_history_gives_an_internal_error():
    past = history.open()
    for name in ("since", "until", "sort", "top", "match", "by"):
        works_or_names(name, lambda odd, n=name: past.totals(**{n: odd}))
    works_or_names("every", past.series)
    works_or_names("since", past.digest)
    assert past.totals() == []


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs a procfs")
def test_paths_may_be_text_and_words_may_be_paths_or_numbers(tmp_path):
    assert sources.live("/proc").sample().processes
    picture = tmp_path / "heights.png"
    assert cli.main(["--demo", "--processes", 4, "--time", 0, "--heightmap", picture]) == 0
    assert picture.exists()
