"""Reads an export into a chronicle in memory. Nothing in it is trusted."""

import json
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from sqlite3 import Connection
from typing import Any, BinaryIO

from isotop._base.errors import Failure, Newer
from isotop._exchange import limits
from isotop._exchange.export import MOST_PLOTS, VERSION
from isotop._exchange.opened import MOST_REMARKS, Command, Opened, Origin
from isotop._record import events, old_formats, validate
from isotop._record.chronicle import tables
from isotop._record.chronicle.checked_rows import Damaged, decoding
from isotop._record.events import Event
from isotop._record.gaps import REASONS
from isotop._record.measures import CPU, ESTIMATED, KIND, LARGEST, stored_columns
from isotop._record.periods import PeriodHeader
from isotop._record.recorder import Recorder
from isotop._record.usage import Estimate, Moment, PlotCpu, PlotMemory
from isotop.model import Kind, Plot

_LONGEST_LINE = 4 << 20
_LONGEST_PHRASE = 200
#: Each is well above what a chronicle keeps.
_MOST = {
    "bytes": 512 << 20,
    "lines": 100_000,
    "plots": MOST_PLOTS,
    "characters in names": 48 << 20,
    "rows": 8_000_000,
    "periods": limits.MOST_PERIODS,
    "estimates": limits.MOST_ESTIMATES,
    "characters in events": 32 << 20,
}


def read(name: str, stream: BinaryIO) -> Opened:
    recorder, reader = Recorder(None), _Reader(name, stream)
    try:
        with decoding():
            origin, end = recorder.chronicle.fill(reader.fill)
    except (Damaged, OverflowError):
        raise Failure(f"{name} is a damaged export: line {reader.line:,} is malformed") from None
    return Opened(recorder, origin, end, reader.remarks)


def _header(values: Any) -> PeriodHeader:
    if isinstance(values, list):
        header = old_formats.header(values)
        return header._replace(machine=validate.machine_amounts(header.machine))
    header = PeriodHeader(*(values[name] for name in PeriodHeader._fields[:-3]))
    return header._replace(machine=validate.machine_amounts(values))


class _Reader:
    def __init__(self, name: str, stream: BinaryIO) -> None:
        self.line = 0
        self.remarks: tuple[str, ...] = ()
        self._name, self._stream = name, stream
        self._counts: Counter[str] = Counter()
        self._plots: list[Plot] = []
        self._columns: list[int | None] = []

    def fill(self, db: Connection) -> tuple[Origin, float]:
        lines = self._lines()
        origin = self._origin(*next(lines))
        periods: list[PeriodHeader] = []
        numbers: dict[Plot, int] = {}
        for line in lines:
            match line:
                case ["plots", names]:
                    self._spend("plots", len(names))
                    self._plots += (plots := [validate.plot(*name) for name in names])
                    self._spend("characters in names", sum(len(a) + len(b) for a, b in plots))
                case ["period", parent, values, table]:
                    self._spend("periods", 1)
                    header = _header(values)._replace(parent=validate.count(parent, len(periods)))
                    limits.check_header(header, periods[parent - 1] if parent else None)
                    rows: Any = dict(self._rows(table, self._columns))
                    if any(row[ESTIMATED] > row[CPU] for row in rows.values()):
                        raise ValueError("more is estimated than was used")
                    periods.append(tables.add_period(db, header, rows, numbers))
                case ["end", wall, machine, table]:
                    last = Moment.at(validate.wall(wall))
                    limits.check_length(periods)
                    tables.put_last_sample(
                        db, tables.LastSample(last, validate.machine(machine), self._held(table))
                    )
                    if self._stream.read(_LONGEST_LINE).strip():  # and gzip compares its checksum
                        raise Failure(
                            f"{self._name} has more after the end of its export; "
                            "exports open one at a time"
                        )
                    return origin, last.wall
                case [kind, start, end, serial, *rest]:
                    times = validate.wall(start), validate.wall(end)
                    event = Event(*times, *self._event(kind, rest), validate.count(serial, LARGEST))
                    self._spend("characters in events", len(event.detail))
                    tables.add_event(db, event)
                case _:
                    raise ValueError("unknown line")
        raise AssertionError("the lines end only by raising")

    def _lines(self) -> Iterator[Any]:
        while (line := self._stream.readline(_LONGEST_LINE)).endswith(b"\n"):
            self.line += 1
            self._spend("lines", 1)
            self._spend("bytes", len(line))
            yield json.loads(line)
        if len(line) == _LONGEST_LINE:
            raise Failure(f"{self._name} is no export of isotop's: a line is over 4 MiB long")
        raise Failure(f"{self._name} is cut short or damaged; export or copy it again")

    def _origin(self, _: str, version: object, facts: Any) -> Origin:
        if validate.count(version) > VERSION:
            raise Newer(f"{self._name} is from a newer isotop; upgrade to open it")
        self._columns = stored_columns(facts["measures"] if version != 1 else old_formats.MEASURES)
        words = facts["tool"], facts["machine"], *facts["lacks"][:8]
        tool, machine, *lacks = (validate.text(text)[:_LONGEST_PHRASE] for text in words)
        remarks = map(validate.text, facts.get("remarks", ())[:MOST_REMARKS])
        self.remarks = tuple(remark[: 2 * _LONGEST_PHRASE] for remark in remarks)
        command = None
        if facts.get("command"):
            status, wall, cpu, peak = facts["command"]
            status = status if status is None else validate.count(status, 255)
            seconds = validate.seconds(wall), validate.seconds(cpu)
            command = Command(status, *seconds, validate.count(peak or 0) or None)
        seed = validate.count(facts["seed"], 2**32 - 1)
        return Origin(tool, machine, tuple(lacks), seed, command)

    def _event(self, kind: object, rest: list[Any]) -> tuple[str, str]:
        match kind, rest:
            case "gap", [reason] if reason in REASONS:
                return reason, ""
            case "damage", [what] if what in events.LOSSES:
                return events.DAMAGE, what
            case "kill", [count, victim, *more]:
                plot = None if victim is None else self._plots[validate.count(victim)]
                return events.of_kill(0.0, validate.kill(count, plot, dict(*more)))[2:4]
            case "estimate", [of_kind, seconds, cpu, held, *more] if of_kind in events.ESTIMATES:
                self._spend("estimates", 1)
                rained = {p: PlotCpu(Kind(k), *rest) for p, (k, *rest) in self._rows(cpu)}
                estimate = Estimate(
                    validate.seconds(seconds), rained, self._held(held), *map(validate.count, more)
                )
                limits.check_estimate(estimate)
                return events.of_estimate(0.0, estimate, of_kind)[2:4]
        raise ValueError("unknown line")

    def _held(self, table: Any) -> dict[Plot, PlotMemory]:
        return {plot: validate.plot_memory(*row) for plot, row in self._rows(table)}

    def _rows(
        self, table: Any, wanted: Sequence[int | None] = range(3)
    ) -> Iterator[tuple[Plot, Sequence[int]]]:
        """The `wanted` columns, with zeros for those that it lacks."""
        if not table:
            return iter(())
        numbers = array("q", table[0])
        self._spend("rows", len(numbers))
        columns = [array("q", [0] * len(numbers) if at is None else table[1 + at]) for at in wanted]
        if min(map(min, (numbers, *columns))) < 0:
            raise ValueError("impossible amounts")
        validate.kind(max(columns[KIND]))
        return zip(map(self._plots.__getitem__, numbers), zip(*columns, strict=True), strict=True)

    def _spend(self, what: str, count: int) -> None:
        self._counts[what] += count
        if self._counts[what] > _MOST[what]:
            raise Failure(
                f"{self._name} is no export of isotop's: it has over {_MOST[what]:,} {what}"
            )
