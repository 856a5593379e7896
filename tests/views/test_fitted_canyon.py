"""The canyon of one span says what happened in it, whenever that was and however long it took."""

import chronicles
import numpy as np
import pytest
import spans
import workloads
from chronicles import START, Scribe
from PIL import Image
from spans import BUILD, SPANS, phase

from isotop import history
from isotop._base.times import Span
from isotop._panels.listing import listing
from isotop._panels.timeline import Timelines
from isotop._record.location import this_machine
from isotop._scene import KIND_COLOURS
from isotop.cli import main
from isotop.model import Kind, Snapshot

zone = chronicles.zone
pytestmark = pytest.mark.usefixtures("zone")
CELLS = {each.plot.name: each.plot.cell for each in BUILD}


@pytest.fixture(scope="module")
def carved_build():
    return spans.fitted(spans.recorded(BUILD, 20, 0.5), keeps_lands=True)


@pytest.fixture
def build(carved_build):
    carved_build.act("now")
    return carved_build


def texts(canyon):
    return {place.text for place in canyon.scene(1).labels}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("span", "when", "seed"),
    [("5 seconds", "first", 108), ("40 minutes", "last", 114), ("a month", "first", 109)],
)
def test_the_busiest_has_the_largest_gorge_and_the_largest_the_highest_summit(span, when, seed):
    workload = workloads.random_machine(seed)
    past = spans.recorded(spans.with_heavy_work(workload, when), *SPANS[span])
    canyon = spans.fitted(past, seed)
    (busiest, cpu_lead), (largest, memory_lead) = (
        workloads.lead(workload, measure) for measure in ("cores", "gib")
    )
    assert min(cpu_lead / 4, memory_lead / 2) >= 1
    assert any(text.startswith(f"{busiest.plot.name} gorge") for text in texts(canyon))
    assert workloads.with_largest_gorge(canyon, workload) == busiest
    assert workloads.with_highest_summit(canyon, workload) == largest


def test_plots_that_hardly_ran_are_given_no_gorge():
    idle = [spans.phase(f"idle0{letter}", 0.001, 0.001) for letter in "abc"]
    canyon = spans.fitted(spans.recorded([spans.phase("xz", 1, 0.1), *idle], 5, 1))
    assert [text for text in texts(canyon) if "gorge" in text] == ["xz gorge 5.0 CPU-s"]


def test_a_gorge_far_from_its_plot_is_labelled():
    phases = spans.with_heavy_work(workloads.random_machine(142), "last")
    canyon = spans.fitted(spans.recorded(phases, *SPANS["a month"]), 142)
    assert "job142x18 gorge 106 CPU-h" in texts(canyon)


def test_early_late_and_steady_work_cut_alike():
    def cut_by_early(*times):
        phases = [phase("cc1plus", 1 / (times[1] - times[0]), 0.1, *times), phase("ld", 1, 0.1)]
        land = spans.fitted(spans.recorded(phases, 2400, 60)).dump().arrays
        y, x = np.mgrid[:256, :256]
        early, steady = (np.hypot(x - CELLS[it][0], y - CELLS[it][1]) for it in ("cc1plus", "ld"))
        return np.maximum(land["base"] + land["lift"] - land["height"], 0)[early < steady].sum()

    cuts = [cut_by_early(0, 0.1), cut_by_early(0.9, 1), cut_by_early(0, 1)]
    assert max(cuts) < 1.25 * min(cuts)


def test_every_figure_is_real(build):
    scene = build.scene(1)
    assert scene.legend[:2] == ("fitted to Mon 1 Jun 00:00:00 to 00:00:20", "61.2 CPU-s in 20.0 s")
    assert {"cc1plus gorge 43.2 CPU-s", "cc1plus butte 1.4 GiB", "ld butte 922 MiB"} < texts(build)
    totals = build.totals()
    assert (totals.model_seconds, totals.droplets, totals.backlog) == (pytest.approx(20), 6120, 0)
    card = build.describe((*CELLS["pytest"], 0), False, False)
    assert card.rows[-2:] == (("peak memory", "512 MiB"), ("CPU time", "12.00 CPU-s, 20%"))
    assert card.charts[0].y_ends[1] == "2.00 cores"
    top = listing(build.consulted, build.naming, "cpu", START + 20)
    assert (top.entries[0].place.text, top.entries[0].cells[::3]) == ("cc1plus", ("216%", "43.2 s"))


def test_colour_goes_by_plot_only_where_one_kind_did_nearly_everything(build):
    key = dict(build.scene(1).key)
    assert list(key) == ["cc1plus", "pytest", "as", "others"]
    assert all(
        place.colour == key.get(place.text.split()[0], key["others"])
        for place in build.scene(1).labels
    )
    layers = Timelines(build.consulted, build.naming).at(START + 20, None).layers
    assert [layer[:2] for layer in layers] == list(key.items())[:3]
    mixed = [phase(str(kind), 1, 1)._replace(kind=kind) for kind in Kind]
    by_kind = spans.fitted(spans.recorded(mixed, 5, 1)).scene(1).key
    assert by_kind == tuple(zip(map(str, Kind), KIND_COLOURS, strict=True))


def test_its_past_follows_the_order_of_events(build):
    def height_of(name):
        return workloads.heights(build)[CELLS[name][::-1]]

    risen = height_of("ld")
    assert build.travel(START + 10) == START + 10
    assert "cc1plus gorge 36.0 CPU-s" in texts(build)
    assert not any(text.startswith(("ld", "pytest")) for text in texts(build))
    assert height_of("ld") < risen - 0.1
    rows = dict(build.describe((*CELLS["cc1plus"], 0), False, False).rows)
    assert (rows["CPU then"], rows["CPU so far"]) == ("3.60 cores", "39.60 CPU-s")
    build.travel(START)
    assert not texts(build)


def test_it_holds_only_its_span_and_what_matches():
    past = spans.recorded(BUILD, 1200, 60)
    canyon = spans.fitted(past, span=Span(START + 600, START + 900), match=("ld", "pytest"))
    assert {it.plot.name: it.cpu_ns / 1e9 for it in canyon.totals().plots} == {
        "ld": 120,
        "pytest": 120,
    }
    assert "only 'ld' or 'pytest'" in canyon.scene(1).legend
    timeline = Timelines(canyon.consulted, canyon.naming).at(START + 900, None)
    assert (timeline.span, timeline.activity) == ((START + 600, START + 900), (0, 0, 0.5, 0.5, 1))
    with pytest.raises(ValueError, match="takes no snapshot"):
        canyon.record(workloads.lone_plot(1).at(0))


def test_an_idle_span_has_mesas_and_no_gorge():
    canyon = spans.fitted(spans.recorded([phase("sleep", 0, 0.5)], 5, 1))
    assert texts(canyon) == {"sleep butte 512 MiB"}
    assert not canyon.dump().arrays["discharge"].any()


@pytest.mark.slow
def test_flags_and_python_fit_alike_and_a_short_history_is_fitted_by_default(tmp_path, monkeypatch):
    scribe = Scribe(this_machine().land)
    spans.recorded(BUILD, 600, 60, scribe)
    scribe.close()
    monkeypatch.chdir(tmp_path)

    def heights(*flags):
        assert main([*flags, "--heightmap", "h.png"]) == 0
        return np.asarray(Image.open("h.png"))

    since = f"@{START + 120}"
    own = history.open().canyon(since=since, match=["cc1", "ld"]).heightmap()
    assert (heights("--fit", "--since", since, "--match", "cc1", "--match", "ld") == own).all()
    assert main(["--export", "build.gz"]) == 0
    assert (
        heights("--open", "build.gz", "--since", since, "--match", "cc1", "--match", "ld") == own
    ).all()
    opened = history.open("build.gz")
    assert opened.canyon(fit=True).scene(1).legend[0].startswith("fitted to ")
    assert (heights("--open", "build.gz") == opened.canyon(fit=True).heightmap()).all()
    # These worked before there was any fitting.
    opened.canyon().record(Snapshot(1, START + 9000, ()))
    assert heights("--open", "build.gz", "--report", "--match", "nothing").any()
    assert (heights("--open", "build.gz", "--no-fit") == opened.canyon().heightmap()).all()
    with pytest.raises(ValueError, match=r"^fit cannot be False"):
        opened.canyon(match="ld", fit=False)
    assert main(["--open", "build.gz", "--no-fit", "--match", "ld", "--heightmap", "h.png"]) == 2


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("--fit --report", 2, "shape the land, and no report"),
        ("--no-fit", 2, "--no-fit does nothing alone"),
        ("--fit --view river", 2, "the river keeps no history for --fit"),
        ("--fit --heightmap h.png --match nobody", 1, "no plot in this span matches 'nobody'"),
        ("--fit --heightmap h.png --until 2020-01-01", 1, "history begins at 2026-06-01"),
    ],
)
def test_what_cannot_be_fitted_is_refused(capsys, tmp_path, monkeypatch, flags, status, cause):
    scribe = Scribe(this_machine().land)
    spans.recorded(BUILD, 120, 60, scribe)
    scribe.close()
    monkeypatch.chdir(tmp_path)
    assert main(flags.split()) == status
    assert cause in capsys.readouterr().err
