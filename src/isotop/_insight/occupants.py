"""The plots as they were at a time in the past."""

from typing import NamedTuple

from isotop._record.chronicle.look import Look
from isotop._record.measures import CPU, ESTIMATED, KIND, MEMORY
from isotop._record.usage import Moment, Rain, Tenancy, Usage
from isotop.model import Kind, Plot

_NO_TIME = Moment.at(0.0)
#: At the edge of the hours before, a period this short is taken whole.
_NEAR_ENOUGH_SECONDS = 3600


class Occupants(NamedTuple):
    #: The rain of the hours before, and the memory of the period that holds the time.
    usage: Usage
    #: Each plot's load in that period.
    cores: dict[Plot, float]
    memory_total: int


def occupants(look: Look, wall: float, seconds_before: float) -> Occupants:
    before = look.cover(
        lambda each: each.end > wall - seconds_before and each.start <= wall,
        lambda each: each.end > wall or each.end - each.start > _NEAR_ENOUGH_SECONDS,
    )
    rain = {
        plot: Rain(Kind(row[KIND]), row[CPU], row[ESTIMATED])
        for plot, row in look.total(before).items()
    }
    last = max(before, key=lambda each: each.end, default=None)
    while last and (parts := look.parts_of(last)):
        last = max(parts)
    rows = dict(look.rows(last)) if last else {}
    tenants = {plot: Tenancy(Kind(row[KIND]), row[MEMORY], 1) for plot, row in rows.items()}
    seconds = max(last.seconds, 1.0) if last else 1.0
    return Occupants(
        Usage(_NO_TIME, _NO_TIME, sum(each.seconds for each in before), rain, tenants),
        {plot: row[CPU] / 1e9 / seconds for plot, row in rows.items()},
        last.memory_total if last else 0,
    )
