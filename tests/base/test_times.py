import chronicles
import pytest
from chronicles import BERLIN, unix
from hypothesis import given
from hypothesis import strategies as st

from isotop._base import times
from isotop._base.errors import UsageError

zone = chronicles.zone
#: A Friday.
NOW = unix("2026-12-25T15:30+01:00")


@pytest.fixture(autouse=True)
def _in_berlin(zone):
    zone(BERLIN)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("now", "2026-12-25T15:30+01:00"),
        ("2h", "2026-12-25T13:30+01:00"),
        ("90 min", "2026-12-25T14:00+01:00"),
        ("1h30m", "2026-12-25T14:00+01:00"),
        ("1.5 hours ago", "2026-12-25T14:00+01:00"),
        ("an hour ago", "2026-12-25T14:30+01:00"),
        ("last week", "2026-12-18T15:30+01:00"),
        ("last 2 hours", "2026-12-25T13:30+01:00"),
        ("45s", "2026-12-25T15:29:15+01:00"),
        (" 3D ", "2026-12-22T15:30+01:00"),
        ("Yesterday", "2026-12-24T00:00+01:00"),
        ("today", "2026-12-25T00:00+01:00"),
        ("14:00", "2026-12-25T14:00+01:00"),
        ("16:00", "2026-12-24T16:00+01:00"),
        ("2pm", "2026-12-25T14:00+01:00"),
        ("2:15 P.M.", "2026-12-25T14:15+01:00"),
        ("12am", "2026-12-25T00:00+01:00"),
        ("noon", "2026-12-25T12:00+01:00"),
        ("yesterday 2 pm", "2026-12-24T14:00+01:00"),
        ("9:30 yesterday", "2026-12-24T09:30+01:00"),
        ("Mon", "2026-12-21T00:00+01:00"),
        ("last friday at 17:00", "2026-12-18T17:00+01:00"),
        ("friday 17:00", "2026-12-18T17:00+01:00"),
        ("friday 15:00", "2026-12-25T15:00+01:00"),
        ("Thu 24 Dec 14:00", "2026-12-24T14:00+01:00"),
        ("24 December", "2026-12-24T00:00+01:00"),
        ("Dec 26", "2025-12-26T00:00+01:00"),
        ("July 1, 2024 at 2pm", "2024-07-01T14:00+02:00"),
        ("2026-12-24", "2026-12-24T00:00+01:00"),
        ("2026-12-24 14:00", "2026-12-24T14:00+01:00"),
        ("2026-12-24 2pm", "2026-12-24T14:00+01:00"),
        ("2026-07-01T14:00:05.5", "2026-07-01T14:00:05.5+02:00"),
        ("2026-12-24T14:00:00Z", "2026-12-24T15:00+01:00"),
        ("2026-12-24 14:00 UTC", "2026-12-24T15:00+01:00"),
        ("2026-12-24 14:00 -0500", "2026-12-24T20:00+01:00"),
        ("2026-12-24T14:00+05:30", "2026-12-24T09:30+01:00"),
        ("20261224T140000Z", "2026-12-24T15:00+01:00"),
        ("@1780272000", "2026-06-01T00:00+00:00"),
        ("1780272000000", "2026-06-01T00:00+00:00"),
        ("1,5h", "2026-12-25T14:00+01:00"),
        ("0,125 d", "2026-12-25T12:30+01:00"),
        ("1h,30m", "2026-12-25T14:00+01:00"),
        ("-2h", "2026-12-25T13:30+01:00"),
        ("now-2h", "2026-12-25T13:30+01:00"),
        ("Thu 2026-12-24 14:00:00 UTC", "2026-12-24T15:00+01:00"),
        ("Sun 2026-10-25 02:30:00 CEST", "2026-10-25T02:30+02:00"),
        ("Sun 2026-10-25 02:30:00.25 CET", "2026-10-25T02:30:00.25+01:00"),
        ("Thu Dec 24 14:00:00 UTC 2026", "2026-12-24T15:00+01:00"),
        ("Thu Dec 24 02:00:00 PM CET 2026", "2026-12-24T14:00+01:00"),
        ("Thu Dec 24 14:00:00 2026 -0500", "2026-12-24T20:00+01:00"),
        ("Thu, 24 Dec 2026 14:00:00 GMT", "2026-12-24T15:00+01:00"),
        ("15:00 UTC", "2026-12-24T16:00+01:00"),
        ("202612241400", "2026-12-24T14:00+01:00"),
        ("20261224140030", "2026-12-24T14:00:30+01:00"),
        ("2026/12/24 14:00:00", "2026-12-24T14:00+01:00"),
        ("24.12.2026", "2026-12-24T00:00+01:00"),
        ("3.4.2026, 9:15", "2026-04-03T09:15+02:00"),
        ("24.12.", "2026-12-24T00:00+01:00"),
        ("24/12/2026", "2026-12-24T00:00+01:00"),
        ("12/24/2026 2:00 PM", "2026-12-24T14:00+01:00"),
        ("December 24th", "2026-12-24T00:00+01:00"),
        ("24-Dec-2026", "2026-12-24T00:00+01:00"),
        ("this morning", "2026-12-25T06:00+01:00"),
        ("this morning at 9:30", "2026-12-25T09:30+01:00"),
        ("this afternoon", "2026-12-25T12:00+01:00"),
        ("last night", "2026-12-24T18:00+01:00"),
        ("last night at 2am", "2026-12-25T02:00+01:00"),
        ("11pm last night", "2026-12-24T23:00+01:00"),
        ("tuesday evening", "2026-12-22T18:00+01:00"),
    ],
)
def test_times_are_read_as_people_type_them(typed, meant):
    assert times.moment("--at", typed, NOW) == unix(meant)


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        ("14", "ambiguous; give a unit"),
        (" ", "'' is not a time"),
        ("Mon 24 Dec 2026", "2026-12-24 is a Thursday, not a Monday"),
        ("Mon 2026-12-24 14:00:00 UTC", "is a Thursday, not a Monday"),
        ("1,500s", "a comma may mark thousands"),
        ("2026-12-24 14:00 IST", "zone that is not this machine's"),
        ("9" * 5000, "too long"),
        ("03/04/2026", "day and month change places"),
        ("2026-10-25 02:30", r"came twice; write .*02:30:00\+02:00 or .*02:30:00\+01:00"),
        ("2026-03-29 02:30", "never happened here"),
        *(
            (text, "not a time")
            for text in ("", "soon", "25:00", "13pm", "2026-02-30", "nan", "2x")
        ),
        *((text, "not a time") for text in ("9999-12-31", "31 feb", "since 3 dec")),
        ("\x1b[2J", r"'\\x1b\[2J' is not a time"),
    ],
)
def test_a_time_that_is_unclear_is_refused_with_the_reason(typed, why):
    with pytest.raises(UsageError, match=f"^--since .*{why}"):
        times.span(typed, None, NOW)


@pytest.mark.parametrize(
    ("now", "hours"), [("2026-03-30T09:00+02:00", 23), ("2026-10-26T09:00+01:00", 25)]
)
def test_a_day_on_which_the_clocks_change_has_its_true_length(now, hours):
    for until in ("today", "yesterday"):
        span = times.span("yesterday", until, unix(now))
        assert span.until - span.since == hours * 3600


def test_this_morning_has_begun_even_before_dawn():
    now = unix("2026-12-25T04:00+01:00")
    assert times.moment("--since", "this morning", now) == unix("2026-12-25T00:00+01:00")


def test_hours_ago_are_real_hours_across_a_change_of_the_clocks():
    now = unix("2026-10-25T04:00+01:00")
    assert times.moment("--at", "4h", now) == unix("2026-10-25T01:00+02:00")
    assert times.moment("--at", "2pm", now) == unix("2026-10-24T14:00+02:00")


def test_a_span_may_end_later_today_or_run_overnight():
    assert times.span("15:00", "16:00", NOW).until == unix("2026-12-25T16:00+01:00")
    assert times.span("fri 9:00", "fri 17:00", NOW).until == unix("2026-12-25T17:00+01:00")
    overnight = times.span("22:00", "6:00", NOW)
    assert overnight == (unix("2026-12-24T22:00+01:00"), unix("2026-12-25T06:00+01:00"))


@pytest.mark.parametrize(
    ("since", "until", "cure"),
    [("1h", "2h", "swap them"), ("15:00", "14:00", "swap them"), ("2pm", "14:00", "different")],
)
def test_an_empty_span_says_why(since, until, cure):
    with pytest.raises(UsageError, match=f"empty: --since is 2026-12-25 .*{cure}"):
        times.span(since, until, NOW)


@given(st.integers(-7200, 7200))
def test_a_printed_time_can_be_typed_back_even_in_the_hour_that_repeats(offset):
    wall = unix("2026-10-25T01:00Z") + offset
    assert times.moment("--at", times.dated(wall), NOW) == wall


@pytest.mark.slow
@given(st.text("0123456789:-+./ @TZapmhdy", max_size=24) | st.text(max_size=8))
def test_any_text_gives_a_time_that_can_be_printed_or_one_line(text):
    try:
        told = times.dated(times.moment("--at", text, NOW))
    except UsageError as error:
        told = str(error)
    assert told.isprintable()
