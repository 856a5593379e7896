import json
import math
from collections import Counter
from itertools import pairwise

import chronicles
import numpy as np
import pytest
import weeks
from chronicles import SECOND, START, Scribe, plot, sample

from isotop._base.times import Span
from isotop._insight.digest import usage_table
from isotop._insight.digest.gather import findings
from isotop._insight.history import HistoryReader
from isotop._names.naming import HIDDEN, PLAIN, Naming, Rule
from isotop._record.chronicle import thinning
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.chronicle.store import Chronicle
from isotop._record.location import this_machine
from isotop._record.usage import Gap, Growth, Kill, PlotCpu, PlotDisk, PlotMemory
from isotop.cli import main
from isotop.model import Kind

zone = chronicles.zone
pytestmark = pytest.mark.usefixtures("zone")
MIB, DAY = 1 << 20, 1440


def lived(minutes, land=None, step=1, kills=(), asleep=(), **programs):
    """Each program is a function of the minute: None, or its cores, MiB held and MiB written."""
    scribe, kind = Scribe(land), Kind.SYSTEM
    programs.setdefault("idle", lambda minute: (0.01, 10, None))
    for minute in range(0, minutes, step):
        if minute in asleep:
            if minute == asleep[0]:
                scribe.note_gap(Gap(START + 60 * minute, START + 60 * asleep.stop, "sleep"))
            continue
        now = {plot(name): doing for name, each in programs.items() if (doing := each(minute))}
        usage = sample(
            60 * step,
            {key: PlotCpu(kind, round(each[0] * 60 * step * SECOND)) for key, each in now.items()},
            {key: PlotMemory(kind, round(each[1] * MIB), 1) for key, each in now.items()},
            disk={
                key: PlotDisk(kind, 0, each[2] * MIB)
                for key, each in now.items()
                if each[2] is not None
            },
            kills=tuple(filter(None, [dict(kills).get(minute)])),
        )
        scribe.note(START + 60 * (minute + step), usage)
        scribe.recorder.tick(0)
    scribe.close()
    return scribe.history


def told(history, since=-math.inf, until=math.inf, naming=PLAIN):
    span = Span(START + 60 * since, START + 60 * until)
    return [finding.text for finding in findings(history, span, naming)]


def leak(minute):
    if 600 <= minute < 713:
        return 0.01, 20 + max(minute - 706, 0) / 6 * 1516, 0
    return None


@pytest.mark.slow
def test_a_flood_of_plots_does_not_read_its_periods_again_for_each(monkeypatch):
    chronicle, reads = Chronicle(), Counter()
    weeks.flood(chronicle, START, 400, 5)

    def counted(method):
        def read(txn, *args):
            reads.update(period.id for period in args[-1])
            return unpatched(txn, *args)

        unpatched = getattr(ReadTransaction, method)
        return read

    for method in ("columns", "course"):
        monkeypatch.setattr(ReadTransaction, method, counted(method))
    assert len(told(HistoryReader(chronicle))) > 1200
    assert max(reads.values()) <= usage_table._FEW_PLOTS + 2


@pytest.mark.slow
def test_simulated_weeks_give_up_what_was_planted_and_little_else():
    # The rules were tuned on seeds below 100.
    scores = [weeks.judged(seed, START, daily=False)[0] for seed in range(100, 104)]
    found, missed, false = (sum(map(len, lists)) for lists in zip(*scores, strict=True))
    assert found >= 0.9 * (found + missed)
    assert false <= 7 * len(scores)
    assert {each.kind for score in scores for each in score.found} == set(weeks.KINDS)


@pytest.mark.parametrize("seed", range(28, 36))
def test_any_history_is_told_once_and_with_the_records_own_amounts(monkeypatch, seed):
    monkeypatch.setattr(thinning, "KEPT_PERIODS", (60, 30, 5))
    chance, scribe, wall = np.random.default_rng(seed), Scribe(), START
    steps = [[1, 20, 60], [60, 60, 60, 7, 600], [60, 3600, 20_000, 200_000]][seed % 3]
    levels = np.ones((6, 3))
    for seconds in chance.choice(steps, 150).tolist():
        if chance.random() < 0.03:
            scribe.note_gap(Gap(wall, wall := wall + 5000, "sleep"))
        changed = chance.random(levels.shape) < 0.08
        levels = np.where(changed, chance.lognormal(0, 3, levels.shape), levels * 1.05)
        now = {plot(f"p{n}"): each for n, each in enumerate(levels.tolist()) if each[1] > 0.1}
        usage = sample(
            seconds,
            {key: PlotCpu(Kind.SYSTEM, int(each[0] * seconds * 1e7)) for key, each in now.items()},
            {key: PlotMemory(Kind.SYSTEM, int(each[1] * 1e7), 1) for key, each in now.items()},
            disk={key: PlotDisk(1, int(each[2] * seconds * 1e4), 0) for key, each in now.items()},
        )
        scribe.note(wall := wall + seconds, usage)
        scribe.recorder.tick(0)
    found = findings(scribe.history, Span(), PLAIN)
    assert found
    for each in found:
        plots = scribe.history.excerpt(each.start, each.end).plots
        (total,) = (total for total in plots if total.plot == each.plot)
        if each.kind in ("burst", "disk"):
            assert each.amount == {"burst": total.cpu_ns / 1e9, "disk": total.traffic}[each.kind]
        elif each.kind == "growth":
            assert 0 < each.amount <= total.memory_bytes
    for one, other in pairwise(sorted(found)):
        assert one[:3] != other[:3] or one.end <= other.start


def test_a_leak_is_told_to_the_minute_and_its_end_only_once():
    assert told(lived(800, leaky=leak)) == [
        "leaky grew from 20 MiB to 1.5 GiB between 11:47 and 11:53, then ended."
    ]


def test_a_leak_that_is_kept_only_by_the_hour_is_not_called_steady(monkeypatch):
    monkeypatch.setattr(thinning, "KEPT_PERIODS", (60, 120, 60))
    assert told(lived(1000, leaky=leak)) == [
        "leaky rose from 20 MiB to 1.5 GiB between 11:00 and 12:00, then ended."
    ]


def test_a_leak_under_a_collected_heap_is_found_and_the_heap_alone_is_not():
    def heap(minute):
        return 0.01, 300 + 30 * (minute % 20), 0

    def leaking(minute):
        return 0.01, heap(minute)[1] + 200 * max(minute // 60 - 9, 0), 0

    assert told(lived(900, heap=heap, leaking=leaking)) == [
        "leaking grew from 870 MiB to 1.8 GiB between 10:00 and 15:00."
    ]
    assert told(lived(90, heap=heap)) == []


def test_a_burst_is_measured_against_its_own_plot():
    def bursting(usual):
        return lambda minute: (usual + (598 <= minute < 608), 50, 0)

    assert told(lived(800, calm=bursting(0.05), busy=bursting(4))) == [
        "calm used 10.5 min of CPU time between 09:58 and 10:08, where 30 s is usual."
    ]


def test_a_burst_is_told_whole_in_any_span_that_it_touches_and_in_no_other():
    history = lived(800, hog=lambda minute: (float(300 <= minute < 700), 50, 0))
    whole = ["hog used 6.7 h of CPU time between 05:00 and 11:40."]
    assert told(history, 690) == told(history, 0, 301) == told(history, 400, 410) == whole
    assert told(history, 700) == told(history, 0, 300) == []


def test_a_nightly_backup_is_news_only_on_its_first_night_or_when_it_is_far_larger():
    def backup(minute):
        night, clock = divmod(minute, DAY)
        return (0.5, 100, 9000 if night == 3 else 1000) if 120 <= clock < 150 else None

    kinds = [each.kind for each in findings(lived(DAY, step=10, backup=backup), Span(), PLAIN)]
    assert sorted(kinds) == ["burst", "disk"]
    assert told(lived(2 * DAY, step=10, backup=backup)) == []
    (larger,) = told(lived(5 * DAY, step=10, backup=backup))
    assert larger.startswith("backup wrote 26.4 GiB on disk on Thu 4 Jun between 02:00 and 02:30")


def test_traffic_that_only_lately_became_known_is_no_surge():
    assert (
        told(lived(900, step=10, db=lambda minute: (0, 50, 500 if minute >= 720 else None))) == []
    )


def test_arrivals_and_endings_are_told_if_they_are_notable():
    def between(start, end, mib):
        return lambda minute: (0, mib, 0) if start <= minute < end else None

    programs = {"big": between(1500, 1e9, 900), "small": between(1500, 1e9, 30)}
    assert told(lived(1700, web=between(0, 1565, 30), **programs)) == [
        "big appeared at 01:00, and has held up to 900 MiB.",
        "web ended at 02:04 after at least 26 h 03 m, holding 30 MiB.",
    ]


def test_a_program_seen_only_in_the_first_minute_is_given_no_lifetime():
    history = lived(5, brief=lambda minute: (0, 300, 0) if minute == 0 else None)
    assert told(history) == ["brief ended at 00:00, holding 300 MiB."]


def test_what_is_gone_after_a_gap_is_not_said_to_have_ended_at_its_start():
    def editor(minute):
        return (0, 900, 0) if minute < 400 else None

    assert told(lived(900, asleep=range(400, 600), editor=editor)) == []


def test_a_quick_leak_is_told_to_have_grown_and_ended_at_the_second_of_its_kill():
    scribe, leaky = Scribe(), plot("leaky")
    for second in range(1, 200):
        held = {leaky: PlotMemory(Kind.SESSION, (second - 145) * 14 * MIB, 1)}
        held = held if 145 < second < 186 else {}
        kill = Kill(1, leaky, growth=Growth(0, 560 * MIB, 40)) if second == 186 else None
        busy = dict.fromkeys([*held, plot("idle")], PlotCpu(Kind.SESSION, 1000))
        scribe.note(START + second - 60, sample(1, busy, held, kills=(kill,) * bool(kill)))
    assert told(scribe.history)[0] == "leaky was killed for lack of memory at 00:02:06."
    (growth,) = told(scribe.history)[1:]
    assert growth == "leaky started and grew to 560 MiB between 00:01:26 and 00:02:06, then ended."


@pytest.mark.parametrize("seconds", [110, 300])
def test_a_brief_life_is_told_with_its_end_even_in_the_minute_of_that(seconds):
    scribe, job = Scribe(), {plot("job"): PlotMemory(Kind.SESSION, 560 * MIB, 1)}
    for second in range(1, seconds):
        held = job if 62 < second < 102 else {}
        busy = dict.fromkeys([*held, plot("idle")], PlotCpu(Kind.SESSION, 1000))
        scribe.note(START + second, sample(1, busy, held))
    assert told(scribe.history) == ["job started at 00:01, and held up to 560 MiB, then ended."]


def test_a_young_record_has_nothing_usual_and_no_time_that_is_yet_to_come(monkeypatch):
    history = lived(12, job=lambda minute: (2 if minute > 9 else 0.05, 10, None))
    assert told(history) == ["job used 4.0 min of CPU time between 00:10 and 00:12."]
    monkeypatch.setattr("time.time", lambda: START + 11 * 60 + 4)
    assert told(history) == ["job used 4.0 min of CPU time between 00:10 and now."]


def test_isotops_start_up_is_no_news_but_what_it_does_later_is():
    def work(minute):
        return None if minute < 10 else (1 if minute in (10, 11, 50, 51) else 0.001, 400, None)

    assert [text[:46] for text in told(lived(70, isotop=work))] == [
        "isotop used 2.0 min of CPU time between 00:50 "
    ]
    assert len(told(lived(70, other=work))) == 2


def test_kills_come_first_and_those_of_one_plot_are_told_together():
    kills = {712: Kill(1, plot("leaky")), 100: Kill(2, None), 30: Kill(1, plot("web"))}
    assert told(lived(800, kills=kills | {50: Kill(2, plot("web"))}, leaky=leak))[:3] == [
        "web was killed 3 times for lack of memory between 00:31 and 00:51.",
        "2 processes were killed for lack of memory at 01:41:00.",
        "leaky was killed for lack of memory at 11:53:00.",
    ]


def test_a_name_is_only_text_and_a_hidden_one_is_nowhere(capsys, tmp_path):
    programs = {"{when}\x1b[2J": leak, "secret": leak}
    history = lived(800, this_machine().land, kills={712: Kill(1, plot("secret"))}, **programs)
    assert "{when}\\x1b[2J grew from" in "".join(told(history))
    assert "secret" not in "".join(told(history, naming=Naming([Rule("secret", HIDDEN)])))

    (tmp_path / "c.toml").write_text('[[plots]]\nmatch = "secret"\nhide = true')
    flags = ["--digest", "--since", "2026-06-01", "--config", str(tmp_path / "c.toml")]
    assert main([*flags, "--json"]) == main(flags) == 0
    printed = capsys.readouterr().out
    assert ("secret" in printed, "\x1b" in printed, HIDDEN in printed) == (False, False, True)
    assert main([*flags, "--json", "--match", "secret"]) == 0
    assert json.loads(capsys.readouterr().out) == []


@pytest.mark.parametrize(
    ("flags", "last_line"),
    [
        (("--until", "2026-06-01 09:00"), "All was quiet: nothing unusual happened."),
        (("--since", "2026-06-01", "--top", "1"), "And 1 more; --top 2 lists them all."),
        (("--since", "2026-06-01", "--match", "IDLE"), "to what matches 'IDLE'."),
        (("--since", "2026-06-03"), "history ends at 2026-06-01 13:20."),
    ],
)
def test_a_digest_says_when_it_is_quiet_cut_short_or_has_nothing_to_go_on(capsys, flags, last_line):
    lived(800, this_machine().land, step=2, kills={712: Kill(1, None)}, leaky=leak)
    assert main(["--digest", *flags]) == 0
    assert capsys.readouterr().out.splitlines()[-1].endswith(last_line)


def test_a_digest_loads_no_numpy_and_writes_nothing(isotop, data_dir):
    result = isotop("--digest", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "no history is kept yet" in result.stdout
    assert imported & {"sqlite3", "numpy", "numba", "PIL"} == {"sqlite3"}
    assert not data_dir.exists()


def test_the_demos_day_has_its_episodes(capsys):
    assert main(["--demo", "--digest", "--json", "--processes", "24"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert list(found[0]) == [
        "kind",
        "label",
        "name",
        "cgroup",
        "start",
        "end",
        "amount",
        "unit",
        "text",
        "resource",
        "victim",
    ]
    assert [(each["kind"], each["label"]) for each in found[:2]] == [
        ("oom", "leaky.py"),
        ("growth", "leaky.py"),
    ]
    assert {("burst", "ffmpeg"), ("disk", "rsync")} < {(e["kind"], e["label"]) for e in found}
