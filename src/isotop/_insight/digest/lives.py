"""Notable arrivals and endings."""

from collections.abc import Iterator

from isotop._base.text import duration, size
from isotop._base.times import Span
from isotop._insight.digest.finding import ENDED, NEW, Episode
from isotop._insight.digest.runs import runs
from isotop._insight.digest.usage_table import DAY_SECONDS, PlotRows, UsageTable
from isotop._record.usage import OTHERS
from isotop.model import Kind

_NOTABLE_BYTES = 256 << 20
#: The end of a service that has run this long is told even if it held this little.
_SERVICE_SECONDS, _SERVICE_BYTES = 6 * 3600, 4 << 20
_MOST_LIVES = 2
_BRIEF_SLOTS = 3


def lives(table: UsageTable, span: Span) -> Iterator[Episode]:
    # In slots where the smallest plots were merged into OTHERS, a small one may only seem gone.
    crowded = {i for each in table.plots if each.plot in OTHERS.values() for i in each.slot_indices}
    for rows in table.plots_since(span.since):
        comes_or_goes = rows.count < len(table.slots) and rows.plot not in OTHERS.values()
        if comes_or_goes and max(rows.memory()) >= _SERVICE_BYTES:
            stays = runs(rows.slot_indices)
            yield from _arrival(table, span, rows, stays)
            yield from _endings(table, span, rows, stays, crowded)


def _arrival(
    table: UsageTable, span: Span, rows: PlotRows, stays: list[tuple[int, int]]
) -> Iterator[Episode]:
    first, last = stays[0]
    slot, known = table.slots[first], table.ages[first] >= DAY_SECONDS
    peak = max(rows.memory()[: last - first + 1])
    wanted = first and slot.end > span.since and slot.start < span.until
    if not (wanted and peak >= _NOTABLE_BYTES and (known or len(stays) == 1)):
        return
    detail = table.in_detail(rows.plot, first, first)
    born = detail.first_there()
    if known or detail.follows_on(born):
        slot = detail.slots[born]
        news = "appeared" if known else "started"
        held = "has held" if last + 1 == len(table.slots) else "held"
        wording = f"{{who}} {news} {{when}}, and {held} up to {size(peak)}"
        weight = peak / (2 << 30)
        # A life of a few minutes is told whole, as it would not be told to have ended.
        died = max(i for i in range(born, len(detail.slots)) if detail.is_there(i) or i == born)
        brief = died - born < _BRIEF_SLOTS and detail.is_gone_after(died)
        yield Episode(NEW, rows.plot, slot.start, slot.end, peak, wording, weight, brief, not known)


def _endings(
    table: UsageTable, span: Span, rows: PlotRows, stays: list[tuple[int, int]], crowded: set[int]
) -> Iterator[Episode]:
    if len(stays) > _MOST_LIVES:
        return
    for first, last in stays:
        slot, lived = table.slots[last], table.ages[last + 1] - table.ages[first]
        if last + 1 == len(table.slots) or slot.end <= span.since or slot.start >= span.until:
            continue
        held = rows.memory()[rows.slot_indices.index(last)]
        established = lived >= DAY_SECONDS or (first == 0 and len(stays) == 1)
        serves = rows.kind in (Kind.SYSTEM, Kind.CONTAINER) and lived >= _SERVICE_SECONDS
        least = _SERVICE_BYTES if serves and last + 1 not in crowded else _NOTABLE_BYTES
        if not established or held < least:
            continue
        detail = table.in_detail(rows.plot, last, last)
        died = max((i for i in range(len(detail.slots)) if detail.is_there(i)), default=0)
        if detail.is_gone_after(died):
            lived -= slot.end - detail.slots[died].end
            slot = detail.slots[died]
            age = f" after {duration(max(lived, 0))}"
            if first == 0:  # it is only known to have run between its first slot and its last
                lived -= _seconds_until_seen(table, rows) + slot.seconds
                age = f" after at least {duration(lived)}" if lived >= 1 else ""
            wording = f"{{who}} ended {{when}}{age}, holding {size(held)}"
            weight = 0.25 + held / (2 << 30)
            yield Episode(ENDED, rows.plot, slot.start, slot.end, held, wording, weight)


def _seconds_until_seen(table: UsageTable, rows: PlotRows) -> float:
    """From the table's start to the end of the finest slot that first has the plot."""
    detail = table.in_detail(rows.plot, 0, 0)
    return sum(slot.seconds for slot in detail.slots[: detail.first_there() + 1])
