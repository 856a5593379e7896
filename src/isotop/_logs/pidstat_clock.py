"""pidstat's times: Unix times, or those of a clock that only the banner dates."""

import re
from datetime import date, datetime, time, timedelta

from isotop._base.errors import Failure
from isotop._logs.sample import Remarks

HALVES = {"AM": 0, "PM": 12, "am": 0, "pm": 12, "a.m.": 0, "p.m.": 12}
_CLOCK = re.compile(r"(\d\d?)\D(\d\d)\D(\d\d)\D?", re.A)
_DATE = re.compile(r"(\d{1,4})([^\d\s]) ?(\d\d?)[^\d\s] ?(\d{1,4})", re.A)
#: A clock that steps back by less has been put right, and has not gone round a day.
_SLACK_SECONDS = 120
_CURE = "run pidstat with -H, or write the banner's date as YYYY-MM-DD"


class Clock:
    """For one run of pidstat."""

    def __init__(self, file: str, banner: str, remarks: Remarks) -> None:
        self._file, self._banner, self._remarks = file, banner, remarks
        #: The start and end of the banner's day, if it has been needed.
        self.first_day = (0.0, 0.0)
        self._day: date | None = None
        self._last = -float("inf")
        self._recent: dict[tuple[str, str], float] = {}

    def wall(self, text: str, half: str, commas: bool) -> float:
        """`commas` is whether the log has decimal commas. Raises ValueError if it is no time."""
        if text.isascii() and text.isdigit() and 9 <= len(text) <= 11:
            return float(text)
        # Without -h, each table's header goes back to the time at which its sample began.
        if (known := self._recent.get((text, half))) is not None:
            return known
        if not (found := _CLOCK.fullmatch(text)):
            raise ValueError("not a time")
        hour, minute, second = map(int, found.groups())
        clock = time(hour % 12 + HALVES[half] if half else hour, minute, second)
        day = self._day or self._dated(commas)
        for days, fold in ((0, 0), (0, 1), (1, 0)):
            self._day = day + timedelta(days)
            wall = datetime.combine(self._day, clock).replace(fold=fold).timestamp()
            if wall >= self._last - _SLACK_SECONDS:
                break
        self._last = wall
        self._recent = dict([*self._recent.items()][-1:]) | {(text, half): wall}
        return wall

    def _dated(self, commas: bool) -> date:
        found = _DATE.search(self._banner)
        if not found:
            raise Failure(
                f"{self._file} has clock times but no first line that dates them; {_CURE}"
            )
        first, second, third = int(found[1]), int(found[3]), int(found[4])
        year = third + 2000 * (third < 100)
        day_first = first > 12 or (second <= 12 and (commas or found[2] != "/"))
        try:
            if len(found[1]) == 4:
                day = date(first, second, third)
            else:
                day = date(year, second, first) if day_first else date(year, first, second)
            if not 1971 <= day.year < 9000:
                raise ValueError("out of range")
        except ValueError:
            raise Failure(f"{self._file}: {found[0]} is no date; {_CURE}") from None
        if found[2] != "." and len(found[1]) < 4 and first != second and max(first, second) <= 12:
            self._remarks.say(f"{self._file}: {found[0]} is taken as {day}; if it is not, {_CURE}")
        start, end = (datetime.combine(day + timedelta(n), time()).timestamp() for n in (0, 1))
        self.first_day = start, end
        return day
