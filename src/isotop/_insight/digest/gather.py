"""Applies every rule, tells each thing once, and puts it into words."""

import math
import time
from datetime import date, datetime

from isotop._base import abandoning, times
from isotop._base.times import Span
from isotop._insight.digest.finding import ENDED, GROWTH, NEW, UNITS, Episode, PlotFinding
from isotop._insight.digest.growth import growths
from isotop._insight.digest.kills import kills
from isotop._insight.digest.lives import lives
from isotop._insight.digest.strain import strains
from isotop._insight.digest.surges import surges
from isotop._insight.digest.usage_table import usage_tables
from isotop._insight.history import HistoryReader
from isotop._names.labels import is_isotop
from isotop._names.naming import Naming
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.events import OOM, Event
from isotop.model import Plot

_UNKNOWN = "(unknown)"
_NEAR_SECONDS = 120
_START_UP_SECONDS = 600


def findings(history: HistoryReader, span: Span, naming: Naming) -> list[PlotFinding]:
    """Most important first. What reaches beyond the span is told whole."""
    return history.read(lambda txn: findings_in(txn, span, naming))


def findings_in(
    txn: ReadTransaction,
    span: Span,
    naming: Naming,
    kill_events: list[Event] | None = None,
    only_kills: bool = False,
) -> list[PlotFinding]:
    """With `kill_events`, no other kill is told of."""
    episodes: list[Episode] = []
    for table in () if only_kills else usage_tables(txn, span):
        for rule in (surges, growths, lives):
            episodes += filter(span.overlaps, rule(table, span))
    episodes += () if only_kills else strains(txn, span)
    episodes += list(kills(txn.events if kill_events is None else kill_events, span, episodes))
    episodes = [_as_of_now(txn, each) for each in episodes if not _is_own_start_up(txn, each)]
    latest = txn.head.last.wall if txn.head else 0.0
    last_day = date.fromtimestamp(max(span.until - 1, 0) if math.isfinite(span.until) else latest)
    by_plot: dict[Plot | None, list[Episode]] = {}
    for episode in episodes:
        by_plot.setdefault(episode.plot, []).append(episode)
    episodes.sort(key=lambda each: (each.kind != OOM, -each.weight, each.start))
    return [
        _in_words(episode, naming, last_day, txn.grain)
        for episode in episodes
        if not any(_tells_of(other, episode) for other in by_plot[episode.plot])
    ]


def _is_own_start_up(txn: ReadTransaction, episode: Episode) -> bool:
    """isotop compiles and carves as it starts, which is no news."""
    plot, start = episode.plot, episode.start
    if episode.kind == OOM or not (plot and is_isotop(plot)):
        return False
    before = txn.cover(lambda each: each.start <= start - _NEAR_SECONDS < each.end, bool)
    return episode.end - start <= _START_UP_SECONDS and not any(txn.course(plot, before))


def _as_of_now(txn: ReadTransaction, episode: Episode) -> Episode:
    """The last period cannot show that a plot has ended in it, but the last sample does."""
    head = txn.head
    if not head or episode.kind not in (GROWTH, NEW) or episode.plot in head.live_plots:
        return episode
    fatal = episode.fatal or 0 <= head.last.wall - episode.end < _NEAR_SECONDS
    return episode._replace(fatal=fatal, wording=episode.wording.replace("has held", "held"))


def _tells_of(other: Episode, episode: Episode) -> bool:
    """Whether an arrival or an ending is only part of the same plot's other episode."""
    near = other.start - _NEAR_SECONDS <= episode.end and episode.start <= other.end + _NEAR_SECONDS
    if episode.minor and near and other is not episode:
        return True
    if episode.kind == NEW:
        return other.kind == GROWTH and (near or other.fatal) and other.end >= episode.start
    return episode.kind == ENDED and near and (other.kind == OOM or other.fatal)


def _in_words(episode: Episode, naming: Naming, last_day: date, grain: int) -> PlotFinding:
    abandoning.check()
    kind, plot, start, end, amount, wording, _, fatal, *_ = episode
    label = naming.label(plot) if plot else _UNKNOWN
    when = _when(start, end, last_day, 1 if episode.exact else grain)
    whom = episode.victim and naming.label(episode.victim)
    during = when.replace("between ", "from ").replace(" and ", " to ")
    text = wording.format(who=label, whom=whom, when=when, during=during) + ", then ended" * fatal
    facts = kind, label, plot, start, end, amount, UNITS[kind], f"{text}."
    return PlotFinding(*facts, episode.resource, episode.victim)


def _when(start: float, end: float, last_day: date, grain: int) -> str:
    """The day is left out if it is the span's last."""
    start, end = start // grain * grain, math.ceil(end / grain) * grain
    first, last = datetime.fromtimestamp(start), datetime.fromtimestamp(end)
    year = f" {first.year}" * (abs(last_day - first.date()).days > 300)
    day = "" if first.date() == last_day else f"on {first:%a} {first.day} {first:%b}{year} "
    since, until = times.clock(start, grain), times.clock(end, grain)
    if end - start <= grain:
        return f"{day}at {since}"
    if end - grain < time.time() < end:  # rounded up, it would not have come yet
        return f"between {times.brief(start, grain) if day else since} and now"
    if first.date() != date.fromtimestamp(end - 1):
        since, until = times.brief(start, grain), times.brief(end, grain)
        return f"between {since} and {until}{year and f' {last.year}'}"
    if since == until == "00:00":
        return day.strip() or "in the course of the day"
    return f"{day}between {since} and {until}"
