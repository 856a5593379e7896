"""Processes that the kernel killed for want of memory."""

from collections.abc import Iterable, Iterator

from isotop._base.times import Span
from isotop._insight.digest.finding import Episode
from isotop._record.events import OOM, Event, kill_of
from isotop.model import Plot

#: One plot's kills are told together unless this much lies between two.
_APART_SECONDS = 6 * 3600


def kills(events: Iterable[Event], span: Span) -> Iterator[Episode]:
    series: dict[Plot | None, list[tuple[float, float, int]]] = {}
    for event in sorted(events):
        if event.kind == OOM and span.since <= event.start <= span.until:
            count, plot = kill_of(event)
            start, earlier = event.start, series.setdefault(plot, [])
            if earlier and start - earlier[-1][1] < _APART_SECONDS:
                start, _, before = earlier.pop()
                count += before
            earlier.append((start, event.end, count))
    for plot, each in series.items():
        for start, end, count in each:
            victims = f"{count:,} processes were killed" if count > 1 else "A process was killed"
            if plot:
                victims = "{who} was killed" + f" {count:,} times" * (count > 1)
            wording = f"{victims} for lack of memory {{when}}"
            yield Episode(OOM, plot, start, end, count, wording, count)
