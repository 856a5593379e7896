"""pidstat's times: Unix times, or those of a clock that only the banner dates."""

import re
from datetime import date, datetime, time, timedelta

from isotop._base.errors import Failure
from isotop._logs.sample import Remarks

#: At the start of a line, as any locale writes it.
TIME = re.compile(
    r"[ \t]*(?:(?P<unix>\d{9,11})"
    r"|(?P<hour>\d\d?)[^\d\s] ?(?P<minute>\d\d)[^\d\s] ?(?P<second>\d\d)[^\d\s]?"
    r"(?: +(?P<half>[AP]M|[ap]m|[ap]\.m\.))?(?: +(?P<zone>[A-Z]{2,3}T|UTC))?)"
    r"(?=[ \t])",
    re.A,
)
_DATE = re.compile(r"(\d{1,4})([^\d\s]) ?(\d\d?)[^\d\s] ?(\d{1,4})", re.A)
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
_DATE_IN_WORDS = re.compile(rf"(\d\d?)[ -]({'|'.join(_MONTHS)})[a-z]*[ -](\d{{4}})", re.A)
_DECIMAL_COMMA = re.compile(r"[ \t]\d+,\d\d?%?[ \t]+\d+,\d", re.A)
#: A clock that steps back by no more has been set back, and has not gone round a day.
_SET_BACK_HOURS = 2
#: One that steps back by less has not left summer time.
_SLACK_SECONDS = 120
_CURE = "run pidstat with -H, or write the banner's date as YYYY-MM-DD"


class Clock:
    """For one run of pidstat. `head` is the start of its file."""

    def __init__(self, file: str, banner: str, head: str, remarks: Remarks) -> None:
        self._file, self._banner, self._head, self._remarks = file, banner, head, remarks
        #: The start of the banner's day, if it has been needed.
        self.midnight = 0.0
        self._day: date | None = None
        self._text, self._last, self._beat = "", -float("inf"), 0.0
        #: How far it has been set back. That is added again, so that no time comes twice.
        self._behind = 0.0
        self._lacks_half = False

    def wall(self, stamp: re.Match[str], beats: int) -> float:
        """For a match of TIME, so many intervals after the last. Raises ValueError."""
        if stamp["unix"]:
            return float(stamp["unix"])
        if not beats and stamp[0].split() == self._text.split():
            return self._last + self._behind
        hour, minute, second = map(int, stamp.group("hour", "minute", "second"))
        if stamp["half"]:
            hour = hour % 12 + 12 * (stamp["half"][0] in "Pp")
        clock = time(hour, minute, second)
        self._lacks_half &= 1 <= hour <= 12
        clocks = [clock.replace(hour=hour % 12 + half) for half in (0, 12) if self._lacks_half]
        days = (-1, 0, 1) if self._day and hour >= 24 - _SET_BACK_HOURS else (0, 1)
        day = self._day or self._begin(stamp, hour)
        expected = self._last + beats * max(self._beat, 1)
        earliest = min(max(self._last - _SET_BACK_HOURS * 3600, expected - 12 * 3600), self._last)
        walls: list[float] = []
        for stated in (
            datetime.combine(day + timedelta(n), each) for n in days for each in clocks or [clock]
        ):
            # When summer time ends, an hour comes twice.
            walls = [stated.replace(fold=fold).timestamp() for fold in (0, 1)]
            self._day = stated.date()
            if walls[1] >= earliest:
                break
        is_first = walls[0] >= self._last - _SLACK_SECONDS and expected <= sum(walls) / 2
        wall = walls[0] if is_first else walls[1]
        if beats and wall < self._last:
            if not self._behind:
                self._remarks.say(
                    f"{self._file}: its clock goes back to {stamp[0].strip()}, so later samples "
                    "are put later than it says; if summer time ended there, set TZ"
                )
            self._behind += expected - wall
        elif beats and self._text:
            self._beat = (wall - self._last) / beats
        self._text, self._last = stamp[0], wall
        return wall + self._behind

    def _begin(self, stamp: re.Match[str], hour: int) -> date:
        day = self._dated()
        midnight = datetime.combine(day, time())
        self.midnight = midnight.timestamp()
        if zone := stamp["zone"]:
            if zone != midnight.astimezone().tzname():
                self._remarks.say(f"{self._file}: its times in {zone} are taken as yours; set TZ")
            self._lacks_half = not stamp["half"] and 1 <= hour <= 12
            if self._lacks_half:
                self._remarks.say(
                    f"{self._file} has no AM or PM, and is taken to begin at {hour}:00 or after; "
                    "if it did not, run pidstat with -H"
                )
        return day

    def _dated(self) -> date:
        banner = _DATE_IN_WORDS.sub(
            lambda said: f"{said[3]}-{_MONTHS.index(said[2]) + 1}-{said[1]}", self._banner
        )
        found = _DATE.search(banner)
        if not found:
            raise Failure(
                f"{self._file} has clock times but no first line that dates them; {_CURE}"
            )
        first, second, third = int(found[1]), int(found[3]), int(found[4])
        year = third + 2000 * (third < 100)
        commas = _DECIMAL_COMMA.search(self._head)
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
        return day
