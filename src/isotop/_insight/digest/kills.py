"""Processes that were killed for want of memory, and how they had grown."""

from collections.abc import Iterable, Iterator, Sequence

from isotop._base.text import size
from isotop._base.times import Span
from isotop._insight.digest.finding import GROWTH, Episode
from isotop._record.events import OOM, Event, kill_of
from isotop._record.usage import Kill

#: Like kills are told together unless this much lies between two.
_APART_SECONDS = 6 * 3600
#: As for a growth that shows in the minutes' peaks: in bytes, and as a multiple of where it began.
_LEAST_RISE, _LEAST_FACTOR = 100 << 20, 1.5
_NEAR_SECONDS = 120


def kills(events: Iterable[Event], span: Span, others: Sequence[Episode]) -> Iterator[Episode]:
    """`others` are what other rules have found, which miss a leak of under a few minutes."""
    series: dict[Kill, list[list[tuple[float, Kill]]]] = {}
    for event in sorted(events):
        if event.kind != OOM:
            continue
        kill = kill_of(event)
        if span.since <= event.start and event.start - kill.away_seconds <= span.until:
            alike = kill._replace(victims=0, growth=None, away_seconds=kill.away_seconds and 1)
            runs = series.setdefault(alike, [])
            if not runs or event.start - runs[-1][-1][0] >= _APART_SECONDS:
                runs.append([])
            runs[-1].append((event.start, kill))
    for runs in series.values():
        for run in runs:
            (wall, first), count = run[0], sum(kill.victims for _, kill in run)
            start = max(wall - first.away_seconds, 0.0)
            end, wording = run[-1][0], _wording(first, count)
            yield Episode(OOM, first.plot, start, end, count, wording, count, exact=start == end)
            yield from _growth(*run[-1], others)


def _wording(kill: Kill, count: int) -> str:
    if kill.plot and not kill.is_place:
        victims = "{who} was killed" + f" {count:,} times" * (count > 1)
    elif kill.by_oomd:
        victims = "All of {who} was killed" + f" {count:,} times" * (count > 1)
    else:
        where = " in {who}" * kill.is_place
        victims = f"{count:,} processes{where} were" if count > 1 else f"A process{where} was"
        victims += " killed"
    by = " by systemd-oomd" * kill.by_oomd
    away = ", while isotop was not recording" * bool(kill.away_seconds)
    return f"{victims}{by} for lack of memory {{when}}{away}"


def _growth(wall: float, kill: Kill, others: Sequence[Episode]) -> Iterator[Episode]:
    if not kill.growth:
        return
    low, high, seconds = kill.growth
    start = max(wall - seconds, 0.0)
    near = Span(start - _NEAR_SECONDS, wall + _NEAR_SECONDS)
    is_told = any(it.kind == GROWTH and it.plot == kill.plot and near.overlaps(it) for it in others)
    if high - low >= _LEAST_RISE and high >= low * _LEAST_FACTOR and not is_told:
        deed = f"grew from {size(low)}" if low else "started and grew"
        wording = f"{{who}} {deed} to {size(high)} {{when}}"
        weight = (high - low) / (256 << 20)
        episode = Episode(GROWTH, kill.plot, start, wall, high - low, wording, weight, fatal=True)
        yield episode._replace(exact=True)
