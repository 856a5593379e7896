"""What the chronicle's tables hold. Every function runs inside its caller's transaction."""

import json
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from isotop._base import abandoning
from isotop._base.inflating import inflated
from isotop._record import measures, validate
from isotop._record.chronicle import checked_rows, headers
from isotop._record.chronicle.checked_rows import Damaged, decoding, delete, put, select
from isotop._record.chronicle.packing import LAYOUT, Columns, pack_rows
from isotop._record.events import Event
from isotop._record.gaps import RESET
from isotop._record.measures import Rows
from isotop._record.periods import PeriodHeader
from isotop._record.usage import LOST_NAME, Machine, Moment, PlotMemory, Usage
from isotop.model import Plot

#: The land file's, its previous save's, and those of two saves that may have failed.
_MOST_BOOKMARKS = 4


class UncertainStretch(NamedTuple):
    """What has been recorded since the clock was last set, while that setting may prove wrong."""

    #: Of its first period.
    serial: int
    #: The id of the last keyframe before it.
    keyframe: int
    start: float
    #: It cannot really have begun before this.
    earliest: float


class LastSample(NamedTuple):
    last: Moment
    machine: Machine
    live_plots: Mapping[Plot, PlotMemory]
    stretch: UncertainStretch | None = None

    def as_usage(self) -> Usage:
        return Usage(self.last, self.last, 0.0, {}, self.live_plots, 0, self.machine)


def add_period(
    db: Connection, header: PeriodHeader, rows: Rows, numbers: dict[Plot, int]
) -> PeriodHeader:
    """Under the header's id, if it has one. `numbers` remembers plots' ids from call to call."""
    for plot in rows:
        if plot not in numbers:
            known = numbers_of(db, plot)
            numbers[plot] = known[0] if known else put(db, "names", None, *_key(plot))
    packed = pack_rows({numbers[plot]: row for plot, row in rows.items()})
    header = header._replace(id=put(db, "usage", header.id or None, LAYOUT, packed))
    headers.put(db, header)
    return header


def remove_periods(db: Connection, periods: Iterable[PeriodHeader]) -> None:
    ids = [header.id for header in periods]
    delete(db, "periods", ids)
    delete(db, "usage", ids)


def columns(db: Connection, header: PeriodHeader) -> Columns:
    abandoning.check()  # every long question passes through here
    for _, layout, packed in select(db, "usage", "id = ?", header.id):
        with decoding():
            return Columns(str(layout), packed)
    raise Damaged


def rows(
    db: Connection, header: PeriodHeader, names: dict[int, Plot]
) -> Iterator[tuple[Plot, Sequence[int]]]:
    plots, table = named_columns(db, header, names)
    return zip(plots, zip(*table, strict=True), strict=True)


def total(db: Connection, periods: Iterable[PeriodHeader], names: dict[int, Plot]) -> Rows:
    found: Rows = {}
    for header in periods:
        measures.add_with_users(found, rows(db, header, names))
    return found


def named_columns(
    db: Connection, header: PeriodHeader, names: dict[int, Plot]
) -> tuple[Iterable[Plot], Columns]:
    """`names` remembers plots from call to call."""
    table = columns(db, header)
    for source in checked_rows.with_copy("names"):
        if not (wanted := set(table.ids).difference(names)):
            break
        found = select(db, source, f"id IN ({','.join(map(str, wanted))})")
        for number, *key in found:
            with decoding():
                names[number] = Plot(*(str(text, "utf-8", "surrogatepass") for text in key))
    else:  # an older format's only copy of a name was damaged
        names.update((number, Plot(f"/{number}", LOST_NAME)) for number in wanted.difference(names))
    return map(names.__getitem__, table.ids), table


def numbers_of(db: Connection, plot: Plot) -> list[int]:
    """One or none, unless a damaged index once hid it."""
    key = _key(plot)
    found = select(db, "names", "cgroup = ? AND name = ?", *key)
    return [number for number, *stored in found if stored == key]


def events(db: Connection, *kinds: str) -> list[Event]:
    """Of those kinds, or of all."""
    checked_rows.count(db, "events")
    where = f"kind IN ({', '.join('?' * len(kinds))})" if kinds else "TRUE"
    return [Event._make(row[1:]) for row in select(db, "events", f"{where} ORDER BY id", *kinds)]


def add_event(db: Connection, event: Event) -> None:
    put(db, "events", None, *event)


def mark_reset(db: Connection, wall: float, mark: str) -> None:
    """Give a detail to the first reset from that time on, if it has none."""
    for number, *fields in list(select(db, "events", "kind = ? AND end >= ?", RESET, wall))[:1]:
        if not (reset := Event._make(fields)).detail:
            put(db, "events", number, *reset._replace(detail=mark))


def runs(db: Connection) -> dict[str, int]:
    """The number of the last period that was taken from each."""
    return {run: number for _, run, number in select(db, "runs")}


def put_run(db: Connection, run: str, number: int) -> None:
    delete(db, "runs", [row[0] for row in select(db, "runs", "run = ?", run)])
    put(db, "runs", None, run, number)


def keyframes(db: Connection) -> list[tuple[float, int, int]]:
    """The time, size and id of each, in time order."""
    return sorted((wall, size, number) for number, wall, size in select(db, "keyframes"))


def add_keyframe(db: Connection, wall: float, packed: bytes) -> None:
    put(db, "lands", put(db, "keyframes", None, float(wall), len(packed)), packed)


def land(db: Connection, wall: float) -> bytes | None:
    for number, *_ in select(db, "keyframes", "wall = ?", wall):
        for _, packed in select(db, "lands", "id = ?", number):
            return bytes(packed)
        raise Damaged
    return None


def bookmarks(db: Connection) -> dict[Moment, int]:
    """The last sample of each land saved lately, and the serial of the last period in it."""
    found = list(select(db, "bookmarks", "TRUE ORDER BY id"))
    with decoding():
        return {validate.moment(json.loads(moment)): serial for _, moment, serial in found}


def add_bookmark(db: Connection, moment: Moment, serial: int) -> None:
    put(db, "bookmarks", None, json.dumps(moment), serial)
    checked_rows.keep_last(db, "bookmarks", _MOST_BOOKMARKS)


def last_sample(db: Connection) -> LastSample | None:
    for _, packed in select(db, "last_sample"):
        with decoding():
            last, machine, live, stretch = json.loads(inflated(packed))
            stretch = stretch and UncertainStretch(
                *map(validate.count, stretch[:2]), *map(validate.wall, stretch[2:])
            )
            state = validate.machine(machine), validate.live_plots(live)
            return LastSample(validate.moment(last), *state, stretch)
    if checked_rows.count(db, "periods"):
        raise Damaged
    return None


def put_last_sample(db: Connection, new: LastSample) -> None:
    values = [new.last, new.machine._asdict(), validate.listed(new.live_plots), new.stretch]
    put(db, "last_sample", 1, zlib.compress(json.dumps(values).encode()))


def verify(db: Connection) -> None:
    """Read everything, also what no question has reached. Raises Damaged."""
    if db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        raise Damaged
    for table in (*checked_rows.TABLES, *checked_rows.COPIES.values()):
        deque(select(db, table), maxlen=0)


def _key(plot: Plot) -> list[bytes]:
    return [text.encode("utf-8", "surrogatepass") for text in plot]
