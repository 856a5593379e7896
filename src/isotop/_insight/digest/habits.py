"""Whether a plot does something so regularly that the digest leaves it out."""

from collections.abc import Iterable

from isotop._base.times import Span
from isotop._insight.digest.usage_table import DAY_SECONDS

_OTHER_DAYS = 2
_SAME_HOUR_SECONDS = 3700
_LARGEST_ON_SCHEDULE = 4


def is_habit(span: Span, amount: float, others: Iterable[tuple[float, float]], most: int) -> bool:
    """`others` are the starts and amounts of similar occasions. `most` of them make a habit."""
    days, when = set(), span.since
    leeway = max(_SAME_HOUR_SECONDS, (span.until - when) / 3)
    for count, (then, its_amount) in enumerate(others, 1):
        day = round((then - when) / DAY_SECONDS)
        if day:
            days.add(day)
        on_schedule = day in (-7, -1, 1, 7) and (
            abs(then - when - day * DAY_SECONDS) <= leeway
            and its_amount <= amount * _LARGEST_ON_SCHEDULE
        )
        if count >= most or len(days) >= _OTHER_DAYS or on_schedule:
            return True
    return False
