"""Days, times of day and zones, as people and programs write them. All text is lower case."""

import re
import time as system_time
from datetime import UTC, date, time, timedelta, timezone

from isotop._base.errors import UsageError

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_DATES = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})?",  # whoever writes dots puts the day first
    rf"{_DAY}[ -](?P<month>[a-z]+)(?:[ -](?P<year>\d{{4}}))?",
    rf"(?P<month>[a-z]+) {_DAY}(?: (?P<year>\d{{4}}))?",
)
_CLOCK = (
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)?)?"
    r" ?(?P<half>[ap])?(?(half)m)"
)
#: A part of the day is its first moment.
_NAMED_CLOCKS = {
    "midnight": "0:00",
    "morning": "6:00",
    "noon": "12:00",
    "afternoon": "12:00",
    "evening": "18:00",
    "night": "18:00",
}


def day(text: str, today: date) -> date | None:
    """A date with no year means its most recent occurrence."""
    text = text.replace(",", "")
    if text in ("today", "yesterday"):
        return today - timedelta(days=text == "yesterday")
    name = text.removeprefix("last ")
    if number := weekday(name):
        days = (today.isoweekday() - number) % 7
        return today - timedelta(days=days or 7 * (name != text))
    first, _, rest = text.partition(" ")
    if not weekday(first):
        return _date(text, today)
    found = _date(rest, today)
    if found and found.isoweekday() != weekday(first):
        real, typed = _WEEKDAYS[found.weekday()].title(), _WEEKDAYS[weekday(first) - 1].title()
        raise UsageError(f"cannot be: {found} is a {real}, not a {typed}")
    return found


def weekday(text: str) -> int:
    return _number_in(_WEEKDAYS, text)


def clock(text: str) -> time | None:
    found = re.fullmatch(_CLOCK, _NAMED_CLOCKS.get(text, text))
    if not found or not (found["minute"] or found["half"]):
        return None
    hour = int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(text)
        hour = hour % 12 + 12 * (found["half"] == "p")
    microsecond = int(float(found["fraction"] or 0) * 1e6)
    return time(hour, int(found["minute"] or 0), int(found["second"] or 0), microsecond)


def zone(word: str) -> timezone | None:
    """UTC, an offset, or this machine's own abbreviations. Others, such as IST, are ambiguous."""
    if word in ("utc", "gmt", "z"):
        return UTC
    if offset := re.fullmatch(r"(?:utc|gmt)?([+-])(\d\d?)(?::?(\d\d))?", word):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    for name, behind in zip(
        system_time.tzname, (system_time.timezone, system_time.altzone), strict=True
    ):
        if word == name.lower():
            return timezone(timedelta(seconds=-behind))
    return None


def _date(text: str, today: date) -> date | None:
    if found := re.fullmatch(r"(\d\d?)[/-](\d\d?)[/-](\d{4})", text):
        month, number = sorted((int(found[1]), int(found[2])))
        if number > 12 or number == month:
            return date(int(found[3]), month, number)
    for pattern in _DATES:
        if found := re.fullmatch(pattern, text):
            name, number = found["month"], int(found["day"])
            if month := int(name) if name.isdigit() else _number_in(_MONTHS, name):
                latest = today.year - ((month, number) > (today.month, today.day))
                return date(int(found["year"] or latest), month, number)
    return None


def _number_in(names: tuple[str, ...], text: str) -> int:
    """The position, from 1, of the name that `text` is or abbreviates. 0 if there is none."""
    numbers = (n for n, name in enumerate(names, 1) if len(text) >= 3 and name.startswith(text))
    return next(numbers, 0)
