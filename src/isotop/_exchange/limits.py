"""What any real record keeps to. A made-up one that does not could keep a reader busy for ever.

The checks raise ValueError or TypeError.
"""

import math
from collections.abc import Sequence

from isotop._record import validate
from isotop._record.measures import LARGEST
from isotop._record.periods import PeriodHeader
from isotop._record.usage import Estimate
from isotop.model import Kind

MOST_PERIODS = 50_000
MOST_ESTIMATES = 200
_CENTURY_SECONDS = 100 * 366 * 86_400


def check_header(header: PeriodHeader, parent: PeriodHeader | None) -> None:
    length = validate.wall(header.end) - validate.wall(header.start)
    if not (0 <= length <= _CENTURY_SECONDS and 0 <= header.seconds <= _CENTURY_SECONDS):
        raise ValueError("a period has an impossible length")
    if validate.level(header.level) >= (parent.level if parent else math.inf):
        raise ValueError("a period is part of one that is no longer")
    validate.count(header.first, validate.count(header.last, LARGEST - 1))
    for amount in header.cpu_by_kind:
        validate.count(amount, LARGEST)
    if len(header.cpu_by_kind) != len(Kind):
        raise ValueError("a period has unknown kinds")


def check_length(periods: Sequence[PeriodHeader]) -> None:
    if not 0 < len(periods) <= MOST_PERIODS:
        raise ValueError("an impossible number of periods")
    validate.amount(sum(each.seconds for each in periods if not each.parent), _CENTURY_SECONDS)


def check_estimate(estimate: Estimate) -> None:
    validate.amount(estimate.seconds, _CENTURY_SECONDS)
    for rain in estimate.cpu.values():
        validate.count(rain.estimated_ns, rain.cpu_ns)
