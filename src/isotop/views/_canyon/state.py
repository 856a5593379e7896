"""The canyon's books as saved facts, and back."""

from dataclasses import dataclass, field
from typing import Any

from isotop._geology.canyon.ledger import Account
from isotop._record import validate
from isotop._record.gaps import REASONS
from isotop._record.usage import Gap, Moment, Totals, Usage
from isotop._record.validate import amount, count
from isotop.views._canyon.plots import CanyonPlot, PlotBook

#: The chronicle keeps them all.
MOST_GAPS = 256
#: Droplet counts go into int64 arrays, summed and multiplied by a step's tracers.
_MOST_DROPLETS = 1 << 50


@dataclass
class Tally:
    """What is known besides the land and the plots."""

    #: Showers so far.
    turn: int = 0
    unexplained_ns: int = 0
    #: As of the last sample.
    unreadable: int = 0
    hidden: bool = False
    memory_total: int = 0
    #: The land's place in the chronicle.
    last: Moment | None = None
    gaps: list[Gap] = field(default_factory=list)

    def enter(self, usage: Usage) -> None:
        self.last, machine = usage.end, usage.machine
        self.unexplained_ns += usage.unexplained_ns
        self.unreadable, self.hidden = machine.unreadable, machine.hidden
        self.memory_total = machine.memory_total
        if usage.gaps:
            self.gaps = [*self.gaps, *usage.gaps][-MOST_GAPS:]


def totals(model_ms: int, tally: Tally, book: PlotBook) -> Totals:
    return Totals(
        model_seconds=model_ms / 1000,
        droplets=book.droplets,
        backlog=book.ledger.backlog,
        unreadable=tally.unreadable,
        unexplained_ns=tally.unexplained_ns,
        as_of=tally.last.wall if tally.last else 0.0,
        gaps=tuple(tally.gaps),
        plots=book.totals(),
    )


def write_facts(model_ms: int, tally: Tally, book: PlotBook) -> dict[str, Any]:
    return {
        "model_ms": model_ms,
        "turn": tally.turn,
        "unexplained_ns": tally.unexplained_ns,
        "unreadable": tally.unreadable,
        "hidden": tally.hidden,
        "memory_total": tally.memory_total,
        "last": list(tally.last) if tally.last else None,
        "gaps": [list(gap) for gap in tally.gaps],
        "plots": [_write_entry(entry) for entry in book.entries.values()],
    }


def read_facts(facts: dict[str, Any]) -> tuple[int, Tally, PlotBook]:
    """Raises ValueError if they are unsound."""
    try:
        model_ms = count(facts["model_ms"], 1 << 62)
        tally = Tally(
            count(facts["turn"], 1 << 62),
            count(facts["unexplained_ns"]),
            count(facts["unreadable"]),
            bool(facts["hidden"]),
            count(facts["memory_total"]),
            None if facts["last"] is None else validate.moment(facts["last"]),
            [_read_gap(*gap) for gap in facts["gaps"][-MOST_GAPS:]],
        )
        book = PlotBook(_read_entry(row, model_ms) for row in facts["plots"])
    except (LookupError, TypeError) as error:
        raise ValueError("its books are incomplete") from error
    if len(book.entries) != len(facts["plots"]):
        raise ValueError("it lists a plot twice")
    count(book.droplets + book.ledger.backlog, _MOST_DROPLETS)
    return model_ms, tally, book


def _read_gap(start: object, end: object, reason: object) -> Gap:
    if reason not in REASONS:
        raise ValueError("it holds a gap with no known reason")
    return Gap(validate.wall(start), validate.wall(end), validate.text(reason))


def _write_entry(entry: CanyonPlot) -> list[object]:
    account = entry.account
    return [
        *entry.plot,
        int(account.kind),
        account.cpu_ns,
        account.released,
        entry.estimated_ns,
        entry.memory_bytes,
        entry.members,
        entry.rained_ms,
        entry.recent_ns,
        entry.shrank_ms,
        entry.former_bytes,
    ]


def _read_entry(row: list[object], model_ms: int) -> CanyonPlot:
    cgroup, name, kind, cpu_ns, released, estimated_ns, memory_bytes, members = row[:8]
    plot = validate.plot(cgroup, name)
    account = Account(plot.seed, plot.cell, validate.kind(kind), count(cpu_ns), count(released))
    if account.backlog < 0:
        raise ValueError("a plot has rained more than its CPU time")
    return CanyonPlot(
        plot,
        account,
        count(estimated_ns, account.cpu_ns),
        count(memory_bytes),
        count(members),
        rained_ms=count(row[8], model_ms),
        recent_ns=max(amount(row[9]), 0.0),
        shrank_ms=count(row[10], model_ms),
        former_bytes=count(row[11]),
    )
