"""A record as one file: gzipped lines of JSON, as docs/files.md describes.

No land goes into it. A mesa stands at a hash of its plot's name, which could betray a hidden one.
"""

import gzip
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from isotop._base.times import Span
from isotop._exchange.opened import Command, Opened, Origin
from isotop._insight.history import HistoryReader
from isotop._names.naming import PLAIN, Naming
from isotop._record import events, users
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.events import Event
from isotop._record.gaps import RESET
from isotop._record.measures import KIND, LARGEST, MEASURES, MEMORY, NAMES, USER
from isotop._record.periods import PeriodHeader
from isotop._record.usage import OTHERS
from isotop.model import Kind, Plot

SIGN = b'["isotop export",'
VERSION = 2
#: Later newcomers are added up as OTHERS.
MOST_PLOTS = 200_000
_PLOTS_A_LINE = 64


def export(
    history: HistoryReader, origin: Origin, span: Span, naming: Naming, remarks: Sequence[str] = ()
) -> bytes | None:
    """None if the span holds nothing."""

    def packed(txn: ReadTransaction) -> bytes | None:
        periods = txn.cover(span.overlaps, span.lacks_part_of)
        if not periods:
            return None
        file = io.BytesIO()
        with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=4, mtime=0) as out:
            for line in _Writer(txn, naming).lines(origin, remarks, periods, span):
                out.write(json.dumps(line, separators=(",", ":")).encode() + b"\n")
        return file.getvalue()

    return history.read(packed)


def export_whole(opened: Opened) -> bytes | None:
    """With nothing hidden, to hand it to another of isotop's processes."""
    return export(HistoryReader(opened.recorder.chronicle), opened.origin, Span(), PLAIN)


def _cost_of(periods: Sequence[PeriodHeader]) -> Command:
    """Of a part of a run, as of a process that was measured for that long."""
    seconds = round(sum(each.seconds for each in periods), 3)
    cpu_ns = sum(sum(each.cpu_by_kind) for each in periods)
    return Command(None, seconds, cpu_ns / 1e9, max(each.memory_used for each in periods) or None)


class _Writer:
    """Every name passes through `_number`."""

    def __init__(self, txn: ReadTransaction, naming: Naming) -> None:
        self._txn, self._naming = txn, naming
        self._of_recorded: dict[Plot, int] = {}
        self._of_shown: dict[Plot, int] = {}
        self._unlisted: list[Plot] = []
        self._periods = 0

    def lines(
        self, origin: Origin, remarks: Sequence[str], periods: list[PeriodHeader], span: Span
    ) -> Iterator[Sequence[Any]]:
        if origin.command and periods != sorted(self._txn.parts_of(None)):
            origin = origin._replace(command=_cost_of(periods))
        facts = origin._replace(machine=origin.name(self._naming))._asdict()
        yield "isotop export", VERSION, {**facts, "measures": NAMES, "remarks": remarks}
        for line in self._record(periods, span):
            for first in range(0, len(self._unlisted), _PLOTS_A_LINE):
                yield "plots", self._unlisted[first : first + _PLOTS_A_LINE]
            self._unlisted = []
            yield line

    def _record(self, periods: list[PeriodHeader], span: Span) -> Iterator[Sequence[Any]]:
        yield from self._family(periods, 0)
        standing = events.standing_resets(self._txn.events)
        for event in self._txn.events:
            is_undone = event.kind == RESET and event not in standing
            if max(event[:2]) >= span.since and min(event[:2]) <= span.until and not is_undone:
                yield from self._event(event)
        head = self._txn.head
        assert head
        wall = head.last.wall
        live_plots: list[Sequence[Any]] = [(plot, *held) for plot, held in head.live_plots.items()]
        if span.until < wall:
            last = max(periods, key=lambda header: header.end)
            while parts := self._txn.parts_of(last):
                last = max(parts)
            rows = self._txn.rows(last)
            wall, live_plots = (
                last.end,
                [(p, row[KIND], row[MEMORY], 1) for p, row in rows if row[MEMORY]],
            )
        yield "end", wall, head.machine._asdict(), self._table(live_plots)

    def _family(self, periods: list[PeriodHeader], parent: int) -> Iterator[Sequence[Any]]:
        for header in periods:
            table = self._table(self._rows(header))
            for column, measure in enumerate(MEASURES if table else (), 1):
                if measure.rule == "flag":
                    table[column] = [min(known, 1) for known in table[column]]
            self._periods += 1
            named = dict(zip(header._fields, header[:-3], strict=False), **header.machine)
            yield "period", parent, named, table
            yield from self._family(self._txn.parts_of(header), self._periods)

    def _rows(self, header: PeriodHeader) -> Iterator[Sequence[Any]]:
        """Plots that are shown as one may have different users, so each user gets a row."""
        for plot, row in self._txn.stored_rows(header):
            if (
                row[USER] != users.SEVERAL
                and not users.is_key(plot)
                and self._naming.shown(plot) != plot
            ):
                yield users.key(plot, row[USER]), *row
                row = [*row[:USER], users.SEVERAL, *row[USER + 1 :]]
            yield plot, *row

    def _event(self, event: Event) -> Iterator[Sequence[Any]]:
        """Kinds that are not known here may hold names, and are left out."""
        when = event.start, event.end, event.serial
        if event.gap:
            yield "gap", *when, event.kind
        elif event.kind == events.OOM:
            kill = events.kill_of(event)
            victim = kill.plot and self._number(kill.plot, Kind.SYSTEM)
            yield "kill", *when, kill.victims, victim, events.kill_facts(kill)
        elif event.kind in events.ESTIMATES:
            seconds, *parts, unexplained_ns = events.estimate_of(event)
            tables = (self._table((plot, *row) for plot, row in part.items()) for part in parts)
            yield "estimate", *when, event.kind, seconds, *tables, unexplained_ns
        elif event.kind == events.DAMAGE:
            yield "damage", *when, event.detail

    def _table(self, rows: Iterable[Sequence[Any]]) -> list[Sequence[int]]:
        """Columns, from rows of a plot, its kind and amounts. Plots shown as one add up."""
        found: dict[int, Sequence[int]] = {}
        known = self._of_recorded
        for plot, *row in rows:
            number = known[plot] if plot in known else self._number(plot, row[0])
            if so_far := found.get(number):
                sums = (min(a + b, LARGEST) for a, b in zip(so_far[1:], row[1:], strict=True))
                row = [so_far[0], *sums]
                row[USER : USER + 1] = so_far[USER : USER + 1]
            found[number] = row
        return [list(found), *zip(*found.values(), strict=True)] if found else []

    def _number(self, plot: Plot, kind: int) -> int:
        owner, user = users.parts(plot)
        shown = self._naming.shown(owner)
        if shown not in self._of_shown and len(self._of_shown) >= MOST_PLOTS * 0.9:
            shown = OTHERS[Kind(kind)]
        shown = shown if owner == plot else users.key(shown, user)
        if shown not in self._of_shown:
            self._of_shown[shown] = len(self._of_shown)
            self._unlisted.append(shown)
        self._of_recorded[plot] = self._of_shown[shown]
        return self._of_shown[shown]
