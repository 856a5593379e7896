"""What another process adds to the record, as if it had been sampled here."""

import contextlib
from collections.abc import Mapping
from typing import NamedTuple

from isotop._base.errors import Unreadable
from isotop._insight.catch_up import plan_catch_up
from isotop._record import measures
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.chronicle.store import Chronicle
from isotop._record.measures import (
    CPU,
    DISK_KNOWN,
    ESTIMATED,
    KIND,
    READ,
    WAIT,
    WAIT_KNOWN,
    WRITTEN,
    Rows,
)
from isotop._record.usage import Moment, PlotCpu, PlotDisk, Usage
from isotop.model import Kind

#: A recorder shows its samples about this often.
LOOK_MS = 3000
_MOST_EMPTY_LOOKS = 3


class Follower:
    def __init__(self, chronicle: Chronicle) -> None:
        self._chronicle, self._empty_looks = chronicle, 0
        self._position: _Position | None = None

    @property
    def has_stopped(self) -> bool:
        """Whether the last that was added is too old to pass for the present."""
        return self._empty_looks >= _MOST_EMPTY_LOOKS

    def begin(self, cursor: Moment | None) -> list[Usage]:
        """Follow from the record's end. Gives the strides that bring a land from `cursor` to it."""
        strides, self._position = self._chronicle.read(
            lambda txn: (plan_catch_up(txn, cursor).strides if cursor else [], _position(txn))
        )
        return strides

    def look(self) -> Usage | None:
        """What has been added since the last look, if anything."""
        since, usage = self._position, None
        with contextlib.suppress(Unreadable):  # the next look finds it all
            usage, self._position = self._chronicle.read(
                lambda txn: (_added(txn, since) if since else None, _position(txn))
            )
        self._empty_looks = 0 if usage else self._empty_looks + 1
        return usage


class _Position(NamedTuple):
    """The record's end. Its last period is still growing, so what that held is remembered."""

    last: Moment
    serial: int
    rows: Rows
    seconds: float
    machine: Mapping[str, int]


def _position(txn: ReadTransaction) -> _Position | None:
    newest = txn.cover(lambda it: it.last == txn.serial, lambda it: it.first < txn.serial)
    if not (txn.head and newest):
        return None
    period = newest[-1]
    rows = txn.total([period])
    return _Position(txn.head.last, txn.serial, rows, period.seconds, period.machine)


def _added(txn: ReadTransaction, since: _Position) -> Usage | None:
    head = txn.head
    if head is None or head.last == since.last or txn.serial < since.serial:
        return None
    periods = txn.cover(lambda it: it.last >= since.serial, lambda it: it.first < since.serial)
    cpu, disk, waits = {}, {}, {}
    for plot, row in txn.total(periods).items():
        before, kind = since.rows.get(plot) or measures.new_row(0), Kind(row[KIND])
        more = [max(now - then, 0) for now, then in zip(row, before, strict=True)]
        if more[CPU]:
            cpu[plot] = PlotCpu(kind, more[CPU], more[ESTIMATED])
        if row[DISK_KNOWN]:
            disk[plot] = PlotDisk(kind, more[READ], more[WRITTEN])
        if row[WAIT_KNOWN]:
            waits[plot] = more[WAIT]
    machine = {
        name: max(amount - since.machine.get(name, 0), 0)
        for name, amount in measures.machine_total(period.machine for period in periods).items()
        if measures.MACHINE_MEASURES[name] == "sum"
    }
    return Usage(
        since.last,
        head.last,
        max(sum(period.seconds for period in periods) - since.seconds, 0.0),
        cpu,
        head.live_plots,
        machine.get("unexplained_ns", 0),
        head.machine,
        tuple(event.gap for event in txn.events if event.gap and event.serial > since.serial),
        disk,
        plot_amounts={"wait_ms": waits} if waits else {},
        machine_amounts={name: ns for name, ns in machine.items() if name.endswith("stalled_ns")},
    )
