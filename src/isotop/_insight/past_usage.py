"""The plots as they were at a time in the past."""

from typing import NamedTuple

from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.measures import CPU, ESTIMATED, KIND, MEMORY
from isotop._record.usage import Moment, PlotCpu, PlotMemory, Usage
from isotop.model import Kind, Plot

_NO_TIME = Moment.at(0.0)
#: A period this short that straddles the start of the stretch is counted whole.
_NEAR_ENOUGH_SECONDS = 3600


class PastUsage(NamedTuple):
    #: The CPU time of the stretch before, and the memory of the period that holds the time.
    usage: Usage
    #: Each plot's load in that period.
    cores: dict[Plot, float]
    memory_total: int


def past_usage(txn: ReadTransaction, wall: float, seconds_before: float) -> PastUsage:
    before = txn.cover(
        lambda each: each.end > wall - seconds_before and each.start <= wall,
        lambda each: each.end > wall or each.end - each.start > _NEAR_ENOUGH_SECONDS,
    )
    cpu = {
        plot: PlotCpu(Kind(row[KIND]), row[CPU], row[ESTIMATED])
        for plot, row in txn.total(before).items()
    }
    last = max(before, key=lambda each: each.end, default=None)
    while last and (parts := txn.parts_of(last)):
        last = max(parts)
    rows = dict(txn.rows(last)) if last else {}
    live_plots = {plot: PlotMemory(Kind(row[KIND]), row[MEMORY], 1) for plot, row in rows.items()}
    seconds = last.rate_seconds if last else 1.0
    return PastUsage(
        Usage(_NO_TIME, _NO_TIME, sum(each.seconds for each in before), cpu, live_plots),
        {plot: row[CPU] / 1e9 / seconds for plot, row in rows.items()},
        last.memory_total if last else 0,
    )
