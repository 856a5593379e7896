"""What any real record keeps to. A made-up one that does not could keep a reader busy for ever.

The checks raise ValueError or TypeError.
"""

from collections.abc import Sequence

from isotop._record import sound
from isotop._record.measures import LARGEST
from isotop._record.periods import MONTH, Heading
from isotop._record.usage import Estimate
from isotop.model import Kind

MOST_PERIODS = 50_000
MOST_ESTIMATES = 200
_CENTURY_SECONDS = 100 * 366 * 86_400


def check_heading(heading: Heading, parent: Heading | None) -> None:
    length = sound.wall(heading.end) - sound.wall(heading.start)
    if not (0 <= length <= _CENTURY_SECONDS and 0 <= heading.seconds <= _CENTURY_SECONDS):
        raise ValueError("a period has an impossible length")
    sound.count(heading.level, parent.level - 1 if parent else MONTH)
    sound.count(heading.first, sound.count(heading.last, LARGEST - 1))
    for amount in (heading.unexplained_ns, *heading.cpu_by_kind, *heading[6:8]):
        sound.count(amount, LARGEST)
    if len(heading.cpu_by_kind) != len(Kind):
        raise ValueError("a period has unknown kinds")


def check_length(periods: Sequence[Heading]) -> None:
    if not 0 < len(periods) <= MOST_PERIODS:
        raise ValueError("an impossible number of periods")
    sound.amount(sum(each.seconds for each in periods if not each.parent), _CENTURY_SECONDS)


def check_estimate(estimate: Estimate) -> None:
    sound.amount(estimate.seconds, _CENTURY_SECONDS)
    for rain in estimate.rain.values():
        sound.count(rain.estimated_ns, rain.cpu_ns)
