import random
from collections import Counter

import chronicles
import pytest
from chronicles import BERLIN, EVER, INDIA, SECOND, START, cpu_by_name, plot, save, unix, usage
from hypothesis import given
from hypothesis import strategies as st

from isotop._record.chronicle import tables
from isotop._record.chronicle.periods import DAY, HOUR, LEVELS, MOST_PLOTS
from isotop._record.chronicle.store import Chronicle
from isotop._record.usage import Gap, Rain, State, Tenancy, Usage
from isotop.model import Kind, Plot

zone = chronicles.zone


@pytest.fixture
def land(tmp_path):
    return tmp_path / "canyon-test.bin"


@pytest.fixture
def _short_memory(monkeypatch):
    monkeypatch.setattr(tables, "KEPT_PERIODS", (10, 10, 10))


def test_samples_are_kept_by_the_minute_however_often_they_are_saved(land):
    chronicle = Chronicle(land)
    for second in range(1, 181):
        chronicle.note(START + second, usage(1, memory=(second + 59) // 60, job=second))
        if second % 17 == 0:
            save(chronicle)
    save(chronicle)
    reader = Chronicle(land)
    minutes = [(START + 60 * n, START + 60 * n + 60) for n in range(3)]
    assert [heading[:2] for heading in reader.outline().headings] == minutes
    assert cpu_by_name(reader, *minutes[1]) == {"job": sum(range(61, 121))}
    assert [stint.memory_bytes for stint in reader.course(plot("job"), START)] == [1, 2, 3]


@pytest.mark.usefixtures("_short_memory")
@pytest.mark.parametrize("stored", [True, False])
def test_thinning_keeps_every_total(land, stored):
    chance, chronicle, wall = random.Random(7), Chronicle(land if stored else None), START
    cpu, estimated, peak, seconds = Counter(), Counter(), Counter(), 0
    for step in range(1500):
        length = chance.choice([1, 60, 600, 3600, 86400])
        wall += length - 5000 * (chance.random() < 0.01)  # now and then the clock is set back
        plots = [plot(f"job{n}") for n in chance.sample(range(30), 5)]
        rain = {
            each: Rain(Kind(len(each.name) % 4), chance.getrandbits(40), step) for each in plots
        }
        tenants = {each: Tenancy(rain[each].kind, chance.getrandbits(34), 1) for each in plots}
        if length == 1:
            tenants = {}  # within a minute, memory is only read now and then
        chronicle.note(wall, Usage(length, rain, tenants, unexplained_ns=3))
        seconds += length
        cpu.update({each: rain[each].cpu_ns for each in plots})
        estimated.update(dict.fromkeys(plots, step))
        peak |= Counter({each: tenancy.memory_bytes for each, tenancy in tenants.items()})
        if stored and step % 40 == 0:
            save(chronicle)
    headings, totals = chronicle.excerpt(*EVER)
    assert {heading.level for heading in headings} == set(LEVELS)
    assert len(headings) < 700
    assert {total.plot: total[2:] for total in totals} == {
        each: (cpu[each], estimated[each], peak[each]) for each in cpu
    }
    assert sum(heading.seconds for heading in headings) == seconds
    assert sum(heading.unexplained_ns for heading in headings) == 4500
    assert sum(sum(heading.cpu_by_kind) for heading in headings) == cpu.total()


@pytest.mark.usefixtures("_short_memory")
@pytest.mark.parametrize(
    ("rule", "day", "hours"),
    [(BERLIN, "2026-10-25", 25), (BERLIN, "2026-03-29", 23), (INDIA, "2026-10-25", 24)],
)
def test_old_days_run_from_local_midnight_to_midnight(land, zone, rule, day, hours):
    zone(rule)
    midnight, chronicle = unix(day), Chronicle(land)
    for step in range(-48, 240):
        chronicle.note(midnight + 1800 * step, usage(1800, job=SECOND))
    save(chronicle)
    (heading,), (total,) = chronicle.excerpt(midnight, midnight + hours * 3600)
    assert heading[:3] == (midnight, midnight + hours * 3600, DAY)
    assert total.cpu_ns == 2 * hours * SECOND


def test_a_crowded_period_folds_its_least_plots_but_keeps_its_sum(land):
    chronicle = Chronicle(land)
    crowd = usage(60, **{f"job{n}": n + 1 for n in range(2000)})
    giant = {plot("idle giant"): Tenancy(Kind.SYSTEM, 1 << 40, 1)}
    chronicle.note(START + 60, Usage(60, crowd.rain, {**crowd.tenants, **giant}))
    save(chronicle)
    kept = cpu_by_name(Chronicle(land))
    assert len(kept) <= MOST_PLOTS[0]
    assert {"job1999", "idle giant", "(others)"} <= set(kept)
    assert sum(kept.values()) == sum(range(2001))


def test_the_file_levels_off_when_every_name_is_new(land, monkeypatch):
    monkeypatch.setattr(tables, "KEPT_PERIODS", (10, 1, 1))
    chronicle, sizes = Chronicle(land), []
    for minute in range(1, 241):
        chronicle.note(START + 60 * minute, usage(60, **{f"{minute}.{n}": 1 for n in range(400)}))
        if minute % 10 == 0:
            save(chronicle)
            sizes.append(chronicle.path.stat().st_size)
    assert sum(cpu_by_name(chronicle).values()) == 96_000
    assert sizes[-1] < 1.35 * sizes[len(sizes) // 2]


def test_a_flood_of_names_is_folded_harder_but_the_busy_plots_stay(land, monkeypatch):
    monkeypatch.setattr(tables, "KEPT_PERIODS", (1, 1000, 1000))
    monkeypatch.setattr(tables, "_FLOOD_OF_NAMES", 1000)
    chronicle = Chronicle(land)
    for hour in range(1, 241):
        visitors = {f"{hour}.{n}": 1 for n in range(40)}
        chronicle.note(START + 3600 * hour, usage(3600, resident=5, **visitors))
    save(chronicle)
    assert chronicle.outline().headings[0].level == DAY
    first_day = cpu_by_name(chronicle, START, START + 86400)
    assert len(first_day) <= 384
    assert (first_day["resident"], sum(first_day.values())) == (24 * 5, 24 * 45)


def test_keyframes_thin_with_age_under_a_cap(land, monkeypatch):
    monkeypatch.setattr(tables, "KEYFRAME_BYTES", 100_000)
    chronicle = Chronicle(land)
    for hour in range(1000):
        chronicle.keep(START + 3600 * hour, hour.to_bytes(1000))
        if hour % 50 == 49:
            save(chronicle)
    hours = [round(wall - START) // 3600 for wall in Chronicle(land).outline().keyframes]
    assert (len(hours), hours[0], hours[-1]) == (100, 0, 999)
    assert hours[-1] - hours[-11] == 10
    assert hours[10] - hours[0] > 200
    assert chronicle.land(START + 3600 * hours[5]) == hours[5].to_bytes(1000)


def test_a_batch_counts_once_whether_or_not_it_was_committed(land):
    writer, reader = Chronicle(land), Chronicle(land)
    writer.note(START + 1, usage(1, job=5))
    writer.note_gap(Gap(START + 1, START + 9, "sleep"))
    state = writer.dump()
    reader.load(state)
    for _ in range(3):
        assert cpu_by_name(reader) == cpu_by_name(writer) == {"job": 5}
        assert len(reader.outline().gaps) == 1
        writer.commit(state)
    assert not writer.dump().facts["history"]


def test_a_writer_whose_saves_fail_stays_bounded_and_loses_nothing(land):
    chronicle, reader = Chronicle(land), Chronicle(land)
    for step in range(1, 901):
        chronicle.note(START + 60 * step, usage(60, job=1))
        state = chronicle.dump() if step % 3 == 0 else None
        if step == 30:
            reader.load(state)
    assert len(state.facts["history"]) <= 24
    assert len(state.arrays["history_rows"]) < 500
    chronicle.commit(state)
    assert cpu_by_name(chronicle) == cpu_by_name(reader) == {"job": 900}


def test_history_that_waits_in_the_land_outlasts_a_dozen_restarts(land):
    state, minute = State({}, {}), 0
    for _ in range(12):
        chronicle = Chronicle(land)
        chronicle.load(state)
        for _ in range(40):
            minute += 5
            chronicle.note(START + 60 * minute, usage(300, job=1))
            chronicle.keep(START + 60 * minute, bytes(100_000))
            state = chronicle.dump()
    assert state.arrays["history_lands"].nbytes < 12_000_000
    chronicle.commit(state)
    assert cpu_by_name(Chronicle(land)) == {"job": 12 * 40}


def test_a_follower_that_never_saves_stays_bounded(land):
    follower = Chronicle(land)
    for minute in range(1, 3001):
        follower.note(START + 60 * minute, usage(60, job=1))
        if minute % 10 == 0:
            follower.keep(START + 60 * minute, bytes(100_000))
    outline = follower.outline()
    assert len(outline.headings) < 450
    assert outline.headings[0].level == HOUR
    assert len(outline.keyframes) == 40
    assert cpu_by_name(follower) == {"job": 3000}


def test_awkward_names_come_back_exactly(land):
    plots = [Plot("", ""), Plot("/a\0b", "caf\udce9"), Plot("/'; --", "\x1b[2J漢字")]
    chronicle = Chronicle(land)
    chronicle.note(START, Usage(1, dict.fromkeys(plots, Rain(Kind.KERNEL, 1)), {}))
    chronicle.note(START + 60, Usage(60, {}, {}))
    save(chronicle)
    assert [total.plot for total in Chronicle(land).excerpt(*EVER).plots] == sorted(plots)


@given(
    st.sampled_from(["run", "serial", "periods", "gaps", "keyframes"]),
    st.recursive(
        st.none() | st.integers() | st.floats() | st.text(max_size=2),
        lambda inner: st.lists(inner, max_size=6),
    ),
)
def test_an_unsound_batch_is_refused_and_changes_nothing(key, junk):
    chronicle = Chronicle()
    chronicle.note(START + 1, usage(1, job=5))
    facts, arrays = chronicle.dump()
    try:
        chronicle.load(State({**facts, "history": [{**facts["history"][0], key: junk}]}, arrays))
    except ValueError:
        assert cpu_by_name(chronicle) == {"job": 5}
    else:
        assert cpu_by_name(chronicle) in ({"job": 5}, {})
