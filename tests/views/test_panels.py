"""The list, the timeline, and the canyon's answers about the past."""

import chronicles
import pytest
from days import BEGAN, BURST, BURSTING, DATABASE, LEAK, LEAKING, MINUTES, WRITING, at, recorded_day
from machines import Machine, plot_at, watch

from isotop._base import times
from isotop._base.times import Span
from isotop._display.viewer.glossary import meaning_of
from isotop._names.naming import HIDDEN, PLAIN, Naming, Rule
from isotop._panels import axis
from isotop._panels.leads import leads
from isotop._panels.listing import listing
from isotop._panels.timeline import Timelines
from isotop._record.usage import PlotDisk
from isotop.model import Kind
from isotop.sources import DemoSource
from isotop.views._canyon.history.travel import CanyonHistory
from isotop.views.canyon import Canyon
from isotop.views.river import River

zone = chronicles.zone


@pytest.fixture(scope="module")
def recorded():
    session = recorded_day()
    session.fast_forward(5)
    return session


@pytest.fixture
def canyon(recorded, zone):
    yield recorded.view
    recorded.view.act("now")


@pytest.fixture
def now(canyon):
    return canyon.cursor.wall


@pytest.fixture
def timelines(recorded):
    return Timelines(recorded.history, PLAIN)


def table(listed):
    return {
        entry.place.text: dict(zip(listed.headings, entry.cells, strict=True))
        for entry in listed.entries
    }


def test_the_list_shows_what_is_busy_now_and_what_a_job_has_cost(recorded, now):
    listed = listing(recorded.history, PLAIN, "cpu", now, recorded.recent)
    assert (listed.title, listed.totals) == (
        "Top by CPU, now",
        "1.00 of 4 cores, 4.0 GiB of 16.0 GiB, disk 0 KiB/s",
    )
    assert table(listed) == {
        "postgres": {
            "CPU": "100%",
            "MEMORY": "3.0 GiB",
            "DISK/S": "0",
            "30 MIN": "1,745 s",
            "PID": "100",
        },
        "backup-job": {
            "CPU": "0.0%",
            "MEMORY": "10 MiB",
            "DISK/S": "-",
            "30 MIN": "87.0 s",
            "PID": "101",
        },
    }
    assert listed.entries[0].place[1:3] == DATABASE.cell


def test_the_list_follows_the_time_being_shown(recorded, zone):
    listed = listing(recorded.history, PLAIN, "memory", at(LEAKING[-1]))
    assert "PID" not in listed.headings
    assert listed.title == "Top by memory, Wed 15 Nov 00:09 to 00:10"
    assert listed.totals.startswith("1.05 of 4 cores")
    assert table(listed)["leaky"]["PEAK"] == "2.0 GiB"
    trend = listed.entries[1].trend
    assert trend == pytest.approx([(step + 1) / 30 for step in range(30)])

    (row,) = table(listing(recorded.history, PLAIN, "disk", at(WRITING[1]))).items()
    assert (row[0], row[1]["DISK/S"], row[1]["30 MIN"]) == ("dd", "10 MiB", "1.2 GiB")


def test_the_list_leaves_out_a_machines_memory_in_use_where_that_is_unknown():
    scribe = chronicles.Scribe()
    sample = chronicles.usage(60, job=60 * chronicles.SECOND)
    scribe.note(BEGAN + 60, sample._replace(machine=sample.machine._replace(memory_total=1 << 30)))
    assert listing(scribe.history, PLAIN, "cpu", at(0)).totals == "1.00 cores, disk unknown"


def test_the_list_of_a_record_that_ends_on_a_runs_first_sample_has_the_disk_before_it():
    scribe = chronicles.Scribe()
    wrote = {chronicles.plot("job"): PlotDisk(Kind.SESSION, 0, 60 << 20)}
    scribe.note(BEGAN + 60, chronicles.usage(60, job=60 * chronicles.SECOND)._replace(disk=wrote))
    for wall, seconds in ((BEGAN + 60.3, 1), (BEGAN + 61, 0)):
        scribe.note(wall, chronicles.usage(seconds, job=0))
        assert listing(scribe.history, PLAIN, "cpu", wall - 1e-3).totals.endswith("KiB/s")


def test_a_listed_peak_is_never_under_the_present_value():
    scribe = chronicles.Scribe()
    for second, memory in enumerate((1 << 30, 2 << 30), 1):
        idle = chronicles.usage(1, memory=memory, job=0)._replace(cpu={})
        last = scribe.note(BEGAN + second, idle)
    row = table(listing(scribe.history, PLAIN, "memory", BEGAN + 2, [last]))["job"]
    assert (row["MEMORY"], row["30 MIN"]) == ("2.0 GiB", "2.0 GiB")


def test_a_new_record_has_no_absence_to_tell_of():
    scribe = chronicles.Scribe()
    for minute in range(1, 12):
        scribe.note(BEGAN + 60 * minute, chronicles.usage(60, memory=minute << 30, job=1))
        title, told = leads(scribe.history, PLAIN, BEGAN + 60 * minute, BEGAN - 86400, True)
        assert bool(told) == title.startswith("While you were away") == (minute >= 10)
    assert title.endswith(times.brief(BEGAN))


def test_a_hidden_plot_is_listed_without_its_name_or_pids(recorded, now):
    source = recorded.history, Naming([Rule("postgres", HIDDEN)])
    listed = listing(*source, "cpu", now, recorded.recent)
    assert table(listed)[HIDDEN]["PID"] == "-"
    shown = listed, Timelines(*source).at(now, None), leads(*source, now, 0, True)
    assert "postgres" not in repr(shown)


def test_the_timeline_stacks_the_top_plots_and_a_spike_names_its_cause(timelines, now):
    timeline = timelines.at(now, None)
    assert [layer.name for layer in timeline.layers] == ["postgres", "burst", "backup-job"]
    stacked = [sum(each) for each in zip(*(layer.values for layer in timeline.layers), strict=True)]
    assert stacked == pytest.approx(timeline.activity)
    spike = timeline.activity.index(max(timeline.activity))
    assert (timeline.top, timeline.walls[spike]) == ("1.85 cores", at(BURSTING[0]))
    assert timeline.readings[spike].endswith(
        "00:30 to 00:31: 1.85 cores (burst 0.80, postgres 1.00)"
    )
    assert timeline.readings[3].endswith("(postgres 1.00, backup-job 0.05)")
    assert (pytest.approx(120 / (MINUTES + 1)), "15 Nov") in timeline.ticks


def test_the_timeline_shows_memory_or_disk_traffic_when_asked(timelines, now):
    memory = timelines.at(now, None, order="memory")
    assert [layer.name for layer in memory.layers[:2]] == ["postgres", "leaky"]
    assert memory.readings[LEAKING[-1]].endswith("00:10: 4.0 GiB (leaky 2.0 GiB, postgres 3.0 GiB)")
    coarse = timelines.at(now, None, Span(BEGAN - 86400, BEGAN + 60 * MINUTES), "memory")
    assert coarse.top == memory.top == "5.0 GiB"
    disk = timelines.at(now, None, order="disk")
    assert (disk.top, [layer.name for layer in disk.layers]) == ("10 MiB/s", ["dd"])
    assert disk.readings[WRITING[1]].endswith(": 10 MiB/s (dd 10 MiB/s)")
    assert timelines.at(now, None).top == "1.85 cores"


def test_a_timeline_of_unknown_traffic_says_so_and_the_moments_leader_has_a_layer():
    scribe = chronicles.Scribe()
    for minute in range(60):
        used = {f"job{minute // 10}": (60 if minute < 50 else 1) * chronicles.SECOND}
        scribe.note(BEGAN + 60 * minute + 60, chronicles.usage(60, **used))
    timelines, now = Timelines(scribe.history, PLAIN), BEGAN + 3600
    disk = timelines.at(now, None, order="disk")
    assert disk.top == disk.readings[0].split()[-1] == "unknown"
    assert [layer.name for layer in timelines.at(now, at(55)).layers][5:] == ["job5"]
    assert len(timelines.at(now, at(5)).layers) == 5


def test_a_plots_charts_show_small_amounts_the_current_minute_and_what_it_holds_now():
    scribe, history, job = chronicles.Scribe(), CanyonHistory(), chronicles.plot("job")
    history.consult(scribe.history)
    for second in range(1, 306):
        used = chronicles.usage(1, memory=100 << 20, job=chronicles.SECOND // 500)
        wrote = {job: PlotDisk(Kind.SESSION, 0, 300)}
        history.keep_up(scribe.note(BEGAN + second, used._replace(disk=wrote)))
        cpu, memory, disk = history.charts(job, 100 << 20)
    assert cpu.series[0].y == pytest.approx([0.002] * 6)
    assert [each.y_ends[1] for each in (cpu, memory, disk)] == ["0.002 cores", "100 MiB", "300 B/s"]
    assert history.charts(job, 200 << 20)[1].y_ends[1] == "200 MiB"


def test_a_coarse_stretch_leads_to_the_minute_of_its_spike(timelines, now):
    timeline = timelines.at(now, None, Span(BEGAN - 86400, BEGAN + 60 * MINUTES))
    spike = timeline.activity.index(max(timeline.activity))
    assert timeline.walls[spike] in map(at, BURSTING)
    assert timeline.readings[0].endswith("not recorded")


def test_the_timeline_zooms_about_a_place_and_no_further_than_history(timelines, now):
    for _ in range(5):
        timelines.zoom(now, None, 1, 0.25)
    walls = timelines.at(now, None).walls
    assert len(walls) in (60, 61)
    assert walls[len(walls) // 4] == pytest.approx(at(MINUTES / 4), abs=90)
    for _ in range(20):
        timelines.zoom(now, None, -1, None)
    assert len(timelines.at(now, None).walls) == MINUTES + 1


@pytest.mark.parametrize("rule", ["UTC0", chronicles.INDIA, chronicles.BERLIN])
def test_the_scale_falls_on_round_local_times_across_a_change_of_the_clocks(zone, rule):
    zone(rule)
    midnight = chronicles.unix("2026-10-23")
    words = [text for _, text in axis.ticks(midnight - 100, midnight + 5.1 * 86400, 6)]
    assert words == [f"{day} Oct" for day in range(23, 29)]
    words = [text for _, text in axis.ticks(midnight - 100, midnight + 4 * 3600, 5)]
    assert words == ["23 Oct", "01:00", "02:00", "03:00", "04:00"]


def test_search_and_the_inspector_give_a_plot_as_it_was_then(canyon):
    def rows(plot):
        return dict(canyon.describe((*plot.cell, 30.0), False, False).rows)

    assert [place.text for place in canyon.find("leaky")] == ["leaky (gone)"]
    canyon.travel(at(LEAKING[-1]))
    assert canyon.find("leaky")[0].text == "leaky 2.0 GiB"
    assert canyon.find("burst") == []
    assert rows(LEAK)["memory then"] == "2.0 GiB"
    canyon.travel(at(BURSTING[2]))
    assert rows(BURST)["CPU then"] == "0.80 cores"
    assert rows(BURST)["CPU time"] == "144 CPU-s in the 8 h up to then"
    assert rows(LEAK).get("name") != "leaky"  # it has left no mark
    canyon.travel(at(BURSTING[-1] + 5))
    assert rows(BURST)["memory then"] == "not running"


def test_a_charts_peak_is_the_reports_whenever_it_is_opened(canyon):
    for minute in (BURSTING[0], 171, 200, 239):
        canyon.travel(at(minute))
        chart = canyon.history.charts(BURST)[0]
        assert chart.y_ends == ("0", "0.80 cores")
        assert chart.readings[0] == "Wed 15 Nov 00:30 to 00:31: 0.80 cores"
        assert len(chart.readings) == len(chart.series[0].y)


def test_a_band_of_under_a_minute_still_spans_one(canyon):
    canyon.act("strata")
    title = canyon.history.describe_band(80, brief=True).title
    canyon.act("strata")
    assert title == "Wed 15 Nov 02:00 to 02:01"


def test_the_digest_leads_to_each_things_time_and_place(recorded, now):
    _, told = leads(recorded.history, PLAIN, now, None, False)
    found = {lead.place.text: lead for lead in told}
    assert found["leaky"].wall == at(LEAKING[-1])
    assert found["burst"].wall in map(at, BURSTING)
    assert found["dd"].wall in map(at, WRITING)
    assert found["leaky"].place[1:3] == LEAK.cell
    title, told = leads(recorded.history, PLAIN, now, at(160), True)
    assert (title, [lead.place.text for lead in told]) == (
        "While you were away, since Wed 15 Nov 00:40",
        ["dd"],
    )


def test_a_lake_that_many_feed_has_no_owner_and_lists_them_in_one_column():
    machine, canyon = Machine(), Canyon()
    load = {
        machine.start(plot_at(x, y, f"job{x}")): 0.15 for x, y in ((60, 150), (110, 110), (150, 60))
    }
    canyon.replay(machine.hours(12, load), 0)
    water = canyon.dump().arrays["water"]
    y, x = divmod(int(water.argmax()), 256)
    card = canyon.describe((x + 0.1, y, 0.0), False, False)
    assert card.title == "shared lake"
    assert [name for name, _ in card.rows] == ["rain from", " ", " "]


def test_a_held_picture_keeps_its_land_when_its_strata_change():
    machine, canyon = Machine(), Canyon(rate=600)
    load = {machine.start(DATABASE, 3): 1.0}
    watch([canyon], machine, 2, load)
    before = canyon.scene(1).relief.heights
    canyon.act("hold")
    watch([canyon], machine, 2, load)
    canyon.act("strata")
    assert (canyon.scene(1).relief.heights == before).all()
    canyon.act("release")
    assert (canyon.scene(1).relief.heights != before).any()


def test_every_phrase_of_a_legend_has_a_meaning(canyon):
    demo, machine = Canyon(demo=True, strata="history"), Machine()
    demo.replay(DemoSource(processes=8, time=-30).history(), 0)
    young = Canyon()
    young.record(machine.sample())
    machine.epoch += 60
    young.record(machine.sample(unreadable=2, hidden=True, memory_total=1 << 30))
    canyon.travel(at(5))
    phrases = {each for view in (demo, young, canyon, River()) for each in view.scene(1).legend}
    assert len(phrases) > 20
    assert [phrase for phrase in phrases if not meaning_of(phrase)] == []
