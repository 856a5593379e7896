"""Strain, as the digest, the timeline and the dust tell it."""

import json
from dataclasses import replace

import chronicles
import pytest
from chronicles import SECOND, START, Scribe, plot, sample

from isotop._base.times import Span
from isotop._display.viewer.glossary import meaning_of
from isotop._insight.digest.gather import findings
from isotop._insight.digest.news import News
from isotop._insight.digest.summary import digest
from isotop._insight.selection import Selection
from isotop._insight.stalls import stall_at
from isotop._names.naming import HIDDEN, PLAIN, Naming, Rule
from isotop._panels.timeline import Timelines
from isotop._record.chronicle import thinning
from isotop._record.location import this_machine
from isotop._record.usage import Machine, PlotCpu, PlotDisk, PlotMemory
from isotop.cli import main
from isotop.model import Kind, Snapshot
from isotop.views.canyon import Canyon

zone = chronicles.zone
pytestmark = pytest.mark.usefixtures("zone")
MIB, DAY = 1 << 20, 1440
CALM = {"cpu": 0.02, "memory": 0, "disk": 0.01}


def lived(minutes, at, land=None, step=1, calm=CALM, outside=None):
    """`at` gives a minute's shares stalled, and what its programs did beside a steady database.

    Their `cores`, `wait` and `blocked` are by the second, and their sizes MiB.
    """
    scribe, kind = Scribe(land), Kind.SYSTEM
    for minute in range(0, minutes, step):
        stalls, doing = at(minute) or ({}, {})
        doing["db"] = {"cores": 1, "held": 12_000, "wrote": 60} | doing.get("db", {})

        def each(name, unit, doing=doing):
            return {plot(who): round(it.get(name, 0) * unit) for who, it in doing.items()}

        seconds = 60 * step
        usage = sample(
            seconds,
            {who: PlotCpu(kind, ns) for who, ns in each("cores", seconds * SECOND).items()},
            {who: PlotMemory(kind, held or MIB, 1) for who, held in each("held", MIB).items()},
            disk={who: PlotDisk(kind, 0, n) for who, n in each("wrote", step * MIB).items()},
            machine=Machine(cores=2),
            plot_amounts={
                "wait_ms": each("wait", seconds * 1000),
                "blocked_ms": each("blocked", seconds * 1000),
                "swap_bytes": each("swap", MIB),
            },
            machine_amounts={
                f"{name}_stalled_ns": round(share * seconds * SECOND)
                for name, share in (calm | stalls).items()
            }
            | ({} if outside is None else {"outside_ns": round(outside * seconds * SECOND)}),
        )
        scribe.note(START + 60 * (minute + step), usage)
        scribe.recorder.tick(0)
    scribe.close()
    return scribe.history


def told(history, since=0, naming=PLAIN):
    found = findings(history, Span(START + 60 * since), naming)
    return [each.text for each in found if each.kind == "strain"]


def hog(minute, stalls=None):
    if 190 <= minute % DAY < 200:
        doing = {"hog": {"cores": 0.9, "wait": 4}, "db": {"wait": 0.5}}
        return {"cpu": 0.9} if stalls is None else stalls, doing
    return None


def leak(minute):
    doing = {"leaky.py": {"held": min(minute, 193) * 37.6}, "idle": {"swap": 900}}
    if 190 <= minute < 194:
        return {"memory": 0.4, "disk": 0.8}, doing | {"db": {"swap": 500}}
    return {}, doing


def copy(minute, held_up=0.75):
    doing = {"cp": {"wrote": 512, "blocked": 1}, "db": {"blocked": held_up}}
    return ({"disk": 0.9}, doing) if 190 <= minute < 194 else None


@pytest.mark.parametrize(
    ("at", "text"),
    [
        (hog, "CPU was short from 03:10 to 03:20: hog used 9.0 min of CPU time, "
         "and db waited 5.0 min for a core."),
        (leak, "Memory was short from 03:10 to 03:14: leaky.py held 7.1 GiB, "
         "and db was swapped out."),
        (copy, "The disk was overloaded from 03:10 to 03:14: cp wrote 2.0 GiB, "
         "and db was held up for 3.0 min."),
    ],
)  # fmt: skip
def test_strain_is_one_sentence_whose_cause_need_not_be_the_largest(at, text):
    assert told(lived(210, at)) == [text]


def test_nobody_is_strained_where_nobody_else_waits():
    assert told(lived(210, lambda minute: hog(minute, {"cpu": 0.2}))) == []
    assert told(lived(210, lambda minute: copy(minute, held_up=0))) == []


def test_waits_stand_in_where_the_kernel_tells_no_stalls():
    (text,) = told(lived(210, lambda minute: hog(minute, {}), calm={}))
    assert text.startswith("CPU was short from 03:10 to 03:20: hog used")


def test_a_machine_that_has_been_strained_all_along_says_so():
    doing = {"make": {"cores": 1.9, "wait": 10}, "db": {"cores": 0}}
    assert told(lived(3, lambda _: ({"cpu": 0.99}, doing))) == [
        "CPU was short from 00:00 to 00:03: make used 5.7 min of CPU time, "
        "and waited 30.0 min for more."
    ]


def test_a_nightly_build_is_a_habit_but_another_programs_strain_is_not():
    def nights(minute):
        other = {"cpu": 0.9}, {"other": {"cores": 1}}
        return other if minute == DAY + 900 else hog(minute)

    assert [text.split(": ")[1] for text in told(lived(2 * DAY, nights, step=5))] == [
        "other used 5.0 min of CPU time."
    ]


def test_strain_that_is_kept_only_by_the_hour_does_not_claim_all_of_it(monkeypatch):
    monkeypatch.setattr(thinning, "KEPT_PERIODS", (10, 120, 60))

    def fierce(minute):
        return hog(minute) and (
            {"cpu": 0.9},
            {"hog": {"cores": 1.9}, "db": {"cores": 0, "wait": 1}},
        )

    (text,) = told(lived(600, fierce, step=5))
    assert text.startswith("CPU was short at times from 03:00 to 04:00: hog used 19.0 min")


def test_a_victim_can_be_asked_for_and_hidden(capsys):
    history = lived(210, hog, this_machine().land)
    assert f"and {HIDDEN} waited" in told(history, naming=Naming([Rule("db", HIDDEN)]))[0]
    assert main(["--digest", "--json", "--since", "2026-06-01", "--match", "db"]) == 0
    (found,) = json.loads(capsys.readouterr().out)
    facts = [found[key] for key in ("kind", "resource", "label", "victim", "amount", "unit")]
    assert facts == ["strain", "cpu", "hog", "db", 540, "stalled_seconds"]


def test_a_first_day_tells_only_its_strongest_unless_asked_for_more():
    def bursts(minute):
        return {}, {
            f"job{minute // 60}": {"cores": 0.4 + minute / 1000}
        } if minute % 60 < 10 else {}

    history, day = lived(600, bursts, step=5), (Span(START), START + 36_000)
    few, more = (digest(history, *day, Selection(top=top)) for top in (None, 20))
    assert [each.label for each in few.findings] == ["job9", "job8", "job7", "job6", "job5"]
    assert len(more.findings) == 10
    assert "5 weaker" in few.notes[0]


def test_the_timeline_marks_the_strained_minutes_and_the_past_has_their_stall():
    history = lived(210, hog)
    line = Timelines(history, PLAIN).at(START + 60 * 210, None)
    assert [index for index, marked in enumerate(line.strained) if marked] == [*range(190, 200)]
    assert line.readings[195].endswith(", stalled 90% for CPU")
    assert [stall_at(history, START + 60 * at) for at in (189.9, 190.1)] == [None, ("cpu", 0.9)]


def test_dust_rises_with_strain_and_settles_after_it():
    canyon, snapshot, seen = Canyon(), Snapshot(1, START, (), memory_stalled_ns=0), []
    for share in (0, 0.6, 0):
        for _ in range(12):
            stalled_ns = snapshot.memory_stalled_ns + int(share * 5 * SECOND)
            clocks = {"uptime": snapshot.uptime + 5, "wall": snapshot.wall + 5}
            canyon.record(snapshot := replace(snapshot, **clocks, memory_stalled_ns=stalled_ns))
        scene = canyon.scene(2)
        seen.append((scene.dust, *(it for it in scene.legend if "dust" in it and meaning_of(it))))
    assert seen == [(0,), (1, "dust = stalled 60% for memory"), (0,)]


def test_a_run_is_blamed_only_if_it_used_more_than_the_rest_of_the_machine():
    assert told(lived(300, hog, outside=0.1)) == told(lived(300, hog))
    (text,) = told(lived(300, hog, outside=6))
    assert text.endswith(": hog waited 40.0 min for a core.")
    (text,) = told(lived(300, copy, outside=0))
    assert "wrote" not in text


def test_following_tells_of_each_resource_when_two_are_short_at_once():
    def both(minute):
        stalls, doing = leak(minute)
        busy, more = hog(minute) or ({}, {})
        return stalls | busy, doing | more

    news, history = News(PLAIN, START), lived(205, both)
    found = [each.resource for each in news.read(history, False) if each.kind == "strain"]
    assert sorted(found) == ["cpu", "memory"]
    assert news.read(history, False) == []
