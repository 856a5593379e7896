import random
from collections import Counter

import chronicles
import pytest
from chronicles import (
    BERLIN,
    EVER,
    INDIA,
    SECOND,
    START,
    Scribe,
    cpu_by_name,
    plot,
    reader,
    sample,
    unix,
    usage,
)

from isotop._record import measures, periods, write_buffer
from isotop._record.chronicle import packing, thinning
from isotop._record.periods import DAY, HOUR, MINUTE, MONTH
from isotop._record.usage import PlotCpu, PlotDisk, PlotMemory
from isotop.model import Kind, Plot

zone = chronicles.zone


@pytest.fixture
def land(tmp_path):
    return tmp_path / "canyon-test.bin"


@pytest.fixture
def _short_memory(monkeypatch):
    monkeypatch.setattr(thinning, "KEPT_PERIODS", (10, 10, 10))


def test_samples_are_kept_by_the_minute_however_often_they_are_saved(land):
    scribe = Scribe(land)
    for second in range(1, 181):
        scribe.note(START + second, usage(1, memory=(second + 59) // 60, job=second))
        scribe.recorder.tick(17 * second)
    scribe.close()
    history = reader(land)
    minutes = [(START + 60 * n, START + 60 * n + 60) for n in range(3)]
    assert [header[:2] for header in history.outline().headers] == minutes
    assert cpu_by_name(history, *minutes[1]) == {"job": sum(range(61, 121))}
    assert [period.memory_bytes for period in history.course(plot("job"), START)] == [1, 2, 3]


@pytest.mark.slow
@pytest.mark.usefixtures("_short_memory")
@pytest.mark.parametrize("stored", [True, False])
def test_thinning_keeps_every_total(land, stored):
    chance, scribe, wall = random.Random(7), Scribe(land if stored else None), START
    cpu, estimated, peak, seconds = Counter(), Counter(), Counter(), 0
    for step in range(1500):
        length = chance.choice([1, 60, 600, 3600, 86400])
        wall += length - 5000 * (chance.random() < 0.01)  # now and then the clock is set back
        plots = [plot(f"job{n}") for n in chance.sample(range(30), 5)]
        rain = {
            each: PlotCpu(Kind(len(each.name) % 4), chance.getrandbits(40), step) for each in plots
        }
        live_plots = {
            each: PlotMemory(rain[each].kind, chance.getrandbits(34), 1) for each in plots
        }
        if length == 1:
            live_plots = {}  # within a minute, memory is only read now and then
        scribe.note(wall, sample(length, rain, live_plots, unexplained_ns=3))
        seconds += length
        cpu.update({each: rain[each].cpu_ns for each in plots})
        estimated.update(dict.fromkeys(plots, step))
        peak |= Counter(
            {each: plot_memory.memory_bytes for each, plot_memory in live_plots.items()}
        )
        if step % 40 == 0:
            scribe.save()
    scribe.save()
    headers, totals = scribe.history.outline().headers, scribe.history.excerpt(*EVER).plots
    assert {header.level for header in headers} == {MINUTE, HOUR, DAY, MONTH}
    assert len(headers) < 700
    assert {total.plot: total[2:5] for total in totals} == {
        each: (cpu[each], estimated[each], peak[each]) for each in cpu
    }
    assert sum(header.seconds for header in headers) == seconds
    assert sum(header.unexplained_ns for header in headers) == 4500
    assert sum(sum(header.cpu_by_kind) for header in headers) == cpu.total()


@pytest.mark.usefixtures("_short_memory")
@pytest.mark.parametrize(
    ("rule", "day", "hours"),
    [(BERLIN, "2026-10-25", 25), (BERLIN, "2026-03-29", 23), (INDIA, "2026-10-25", 24)],
)
def test_old_days_run_from_local_midnight_to_midnight(land, zone, rule, day, hours):
    zone(rule)
    midnight, scribe = unix(day), Scribe(land)
    for step in range(-48, 240):
        scribe.note(midnight + 1800 * step, usage(1800, job=SECOND))
        if step % 50 == 0:
            scribe.save()
    scribe.save()
    (header,), (total,), *_ = scribe.history.excerpt(midnight, midnight + hours * 3600)
    assert header[:3] == (midnight, midnight + hours * 3600, DAY)
    assert total.cpu_ns == 2 * hours * SECOND


def test_a_crowded_period_folds_its_least_plots_but_keeps_its_sum(land):
    scribe = Scribe(land)
    crowd = usage(60, **{f"job{n}": n + 1 for n in range(2000)})
    giant = {plot("idle giant"): PlotMemory(Kind.SYSTEM, 1 << 40, 1)}
    scribe.note(START + 60, sample(60, crowd.cpu, {**crowd.live_plots, **giant}))
    scribe.save()
    kept = cpu_by_name(reader(land))
    assert len(kept) <= write_buffer.PLOTS_A_PERIOD
    assert {"job1999", "idle giant", "(others)"} <= set(kept)
    assert sum(kept.values()) == sum(range(2001))


@pytest.mark.slow
def test_the_file_levels_off_when_every_name_is_new(land, monkeypatch):
    monkeypatch.setattr(thinning, "KEPT_PERIODS", (10, 1, 1))
    scribe, sizes = Scribe(land), []
    for minute in range(1, 241):
        scribe.note(START + 60 * minute, usage(60, **{f"{minute}.{n}": 1 for n in range(400)}))
        if minute % 10 == 0:
            scribe.save()
            sizes.append(scribe.chronicle.files.chronicle.stat().st_size)
    assert sum(cpu_by_name(scribe.history).values()) == 96_000
    assert sizes[-1] < 1.35 * sizes[len(sizes) // 2]


@pytest.mark.slow
def test_a_flood_of_names_is_folded_harder_but_the_busy_plots_stay(land, monkeypatch):
    monkeypatch.setattr(thinning, "KEPT_PERIODS", (1, 1000, 1000))
    monkeypatch.setattr(thinning, "_FLOOD_OF_NAMES", 1000)
    scribe = Scribe(land)
    for hour in range(1, 313):
        visitors = {f"{hour}.{n}": 1 for n in range(40)}
        scribe.note(START + 3600 * hour, usage(3600, resident=5, **visitors))
        if hour % 40 == 0:
            scribe.save()
    scribe.save()
    assert scribe.history.outline().headers[0].level == DAY
    first_day = cpu_by_name(scribe.history, START, START + 86400)
    assert len(first_day) <= 384
    assert (first_day["resident"], sum(first_day.values())) == (24 * 5, 24 * 45)


@pytest.mark.slow
def test_keyframes_thin_with_age_under_a_cap(land, monkeypatch):
    monkeypatch.setattr(thinning, "KEYFRAME_BYTES", 100_000)
    scribe = Scribe(land)
    for hour in range(1000):
        scribe.note(START + 3600 * hour, usage(3600, job=1))
        scribe.keep(START + 3600 * hour, hour.to_bytes(1000))
        if hour % 50 == 49:
            scribe.save()
    hours = [round(wall - START) // 3600 for wall in reader(land).outline().keyframes]
    assert (len(hours), hours[0], hours[-1]) == (100, 0, 999)
    assert hours[-1] - hours[-11] == 10
    assert hours[10] - hours[0] > 200
    assert scribe.history.land(START + 3600 * hours[5]) == hours[5].to_bytes(1000)


def test_awkward_names_come_back_exactly(land):
    plots = [Plot("", ""), Plot("/a\0b", "caf\udce9"), Plot("/'; --", "\x1b[2J漢字")]
    scribe = Scribe(land)
    scribe.note(START, sample(1, dict.fromkeys(plots, PlotCpu(Kind.KERNEL, 1)), {}))
    scribe.note(START + 60, sample(60, {}, {}))
    scribe.save()
    assert [total.plot for total in reader(land).excerpt(*EVER).plots] == sorted(plots)


def test_disk_traffic_adds_up_and_unknown_is_not_none(land):
    scribe = Scribe(land)
    for minute in range(1, 181):
        disk = {plot("writer"): PlotDisk(Kind.SESSION, 3, 1 << 33), plot("idle"): PlotDisk(2, 0, 0)}
        scribe.note(START + 60 * minute, usage(60, denied=1)._replace(disk=disk))
        scribe.recorder.tick(60 * minute)
    rows = reader(land)._chronicle.read(lambda txn: txn.total(txn.parts_of(None)))
    columns = (measures.READ, measures.WRITTEN, measures.DISK_KNOWN)
    assert {each.name: [row[column] for column in columns] for each, row in rows.items()} == {
        "writer": [540, 180 << 33, 1],
        "idle": [0, 0, 1],
        "denied": [0, 0, 0],
    }


@pytest.mark.slow
def test_a_long_span_is_read_from_a_few_sums_and_any_span_equals_its_minutes(land, zone):
    scribe, chance = Scribe(land), random.Random(2)
    used = [chance.getrandbits(30) for _ in range(2500)]
    for minute, cpu_ns in enumerate(used, 1):
        scribe.note(START + 60 * minute, usage(60, job=cpu_ns))
        if minute % 100 == 0:
            scribe.save()
    for _ in range(20):
        first, last = sorted(chance.sample(range(2501), 2))
        headers, (total,), *_ = reader(land).excerpt(START + 60 * first, START + 60 * last)
        assert total.cpu_ns == sum(used[first:last])
        assert len(headers) <= 2 * 59 + 41


@pytest.mark.usefixtures("_short_memory")
def test_periods_are_ordered_and_thinned_by_their_time_and_not_their_row(land, zone):
    scribe = Scribe(land)
    for hour in (5, 1, 3, 0):
        for minute in range(1, 9):
            scribe.note(START + 3600 * hour + 60 * minute, usage(60, job=1))
        scribe.save()
    found = [((each.start - START) // 3600, each.level) for each in reader(land).outline().headers]
    assert found == [(0, 0)] * 8 + [(1, HOUR), (3, HOUR)] + [(5, 0)] * 8


def test_a_sum_too_large_to_store_stays_at_the_largest(land):
    scribe = Scribe(land)
    for hour in range(1, 30):
        scribe.note(START + 3600 * hour, usage(3600, job=1 << 61))
    scribe.close()
    assert cpu_by_name(reader(land), START, START + 86400)["job"] >= measures.LARGEST
    assert not scribe.chronicle.trouble


def test_a_run_that_can_file_nothing_stays_bounded_and_loses_nothing(tmp_path):
    (tmp_path / "file").touch()
    scribe = Scribe(tmp_path / "file/canyon-test.bin")
    for minute in range(1, 3001):
        scribe.note(START + 60 * minute, usage(60, job=1))
        if minute % 10 == 0:
            scribe.keep(START + 60 * minute, bytes(100_000))
    outline = scribe.history.outline()
    assert len(outline.headers) <= write_buffer.MOST_PENDING + 1
    assert outline.headers[0].level >= HOUR
    assert len(outline.keyframes) == 240
    assert cpu_by_name(scribe.history) == {"job": 3000}


def test_a_plot_that_lives_briefly_and_writes_nothing_is_known_to_have_written_nothing():
    scribe, brief = Scribe(), plot("brief")
    scribe.note(START + 1, usage(1, job=1))
    scribe.note(START + 2, usage(1, brief=1)._replace(disk={brief: PlotDisk(Kind.SESSION, 0, 0)}))
    totals = scribe.history.excerpt(*EVER).plots
    assert {total.plot.name: total.written_bytes for total in totals} == {"job": None, "brief": 0}


def test_periods_of_a_second_are_kept_summed_up_and_thinned_like_any(tmp_path, monkeypatch):
    monkeypatch.setattr(thinning, "KEPT_SECONDS", 300)
    land = tmp_path / "canyon-test.bin"
    scribe = Scribe(land, level=periods.SECOND)
    for half in range(1, 1401):
        scribe.note(START + 3300 + half / 2, usage(0.5, job=half))
        scribe.recorder.tick(half / 2)
    scribe.close()
    history = reader(land)
    levels = Counter(header.level for header in history.outline().headers)
    assert levels == {MINUTE: 6, periods.SECOND: 340}
    assert cpu_by_name(history) == {"job": 1400 * 1401 // 2}
    assert cpu_by_name(history, START + 3900, START + 3901) == {"job": 1201 + 1202}


@pytest.mark.parametrize("stored", [("kind", "cpu_ns"), ("later", *reversed(measures.NAMES))])
def test_stored_rows_are_read_by_the_names_of_their_columns(stored, monkeypatch):
    row = {name: 10 + index for index, name in enumerate(stored)}
    monkeypatch.setattr(packing, "MEASURES", stored)
    packed = packing.pack_rows({7: list(row.values())})
    monkeypatch.undo()
    table, expected = (
        packing.Columns(" ".join(stored), packed),
        [row.get(it, 0) for it in measures.NAMES],
    )
    assert [column[0] for column in table] == table.row(7) == expected
