"""A history that is kept by the second is told in seconds."""

import chronicles
import pytest
from chronicles import SECOND, START, Scribe, usage

from isotop._base.times import Span, length
from isotop._commands.report_forms import as_table
from isotop._insight.digest.summary import digest
from isotop._insight.report import of_span
from isotop._insight.selection import Selection
from isotop._insight.series import series
from isotop._names.naming import PLAIN
from isotop._panels.listing import listing
from isotop._panels.timeline import Timelines
from isotop._record import periods

zone = chronicles.zone
pytestmark = pytest.mark.usefixtures("zone")
END = START + 200


@pytest.fixture
def history():
    """make runs throughout, and cc1 on 4 cores from 00:01:10 to 00:01:25."""
    scribe = Scribe(level=periods.SECOND)
    for half in range(1, 401):
        busy = {"cc1": 2 * SECOND} if 140 < half <= 170 else {}
        scribe.note(START + half / 2, usage(0.5, make=SECOND // 100, **busy))
    scribe.save()
    return scribe.history


def test_a_series_has_periods_of_seconds(history):
    found, notes = series(history, Span(), length("--every", "5s"), Selection(match=("cc1",)))
    used = {it.start - START: row.total.cpu_ns for it in found for row in it.rows}
    assert (used, notes) == (dict.fromkeys((70, 75, 80), 20 * SECOND), [])
    table = as_table(of_span(history, Span(), END), Selection(), found)
    assert "2026-06-01 00:01:15  cc1" in table


def test_the_digest_tells_the_second(history):
    (found,) = digest(history, Span(), END, Selection()).findings
    assert found.text == "cc1 used 60 s of CPU time between 00:01:10 and 00:01:25."


def test_the_timeline_and_the_list_tell_the_second(history):
    timeline = Timelines(history, PLAIN).at(END, START + 72.5)
    assert timeline.shown == "Mon 1 Jun 00:01:12"
    assert (
        timeline.readings[72] == "Mon 1 Jun 00:01:12 to 00:01:13: 4.02 cores (cc1 4.00, make 0.02)"
    )
    assert (0.1, "00:00:20") in timeline.ticks
    top = listing(history, PLAIN, "cpu", START + 72.5)
    assert (top.title, top.headings[3]) == ("Top by CPU, Mon 1 Jun 00:01:12 to 00:01:13", "30 S")
    assert top.entries[0].cells[::3] == ("400%", "12.0 s")
