"""Times as people type and read them. All are Unix times, told in the local zone."""

import math
import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from isotop._base.errors import UsageError
from isotop._base.text import printable

_EXAMPLES = "2h, 90 min, yesterday, friday 17:00, 2pm or 2026-12-24 14:00"
_UNITS = {
    name: seconds
    for names, seconds in (
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w wk wks week weeks", 7 * 86400),
        ("mo month months", 30 * 86400),
        ("y yr yrs year years", 365 * 86400),
    )
    for name in names.split()
}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_NAMED_DATES = (
    r"(?:(?P<weekday>[a-z]+) )?(?P<day>\d\d?) (?P<month>[a-z]+)(?: (?P<year>\d{4}))?",
    r"(?:(?P<weekday>[a-z]+) )?(?P<month>[a-z]+) (?P<day>\d\d?)(?: (?P<year>\d{4}))?",
)
_AMOUNT = r"(\d+(?:\.\d+)?|\.\d+|an?(?= )) ?([a-z]+)"
_CLOCK = r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)? ?(?P<half>[ap])?(?(half)m)"
_NAMED_CLOCKS = {"noon": "12:00", "midnight": "0:00"}
_LAST_YEAR = 9998


class Span(NamedTuple):
    since: float = -math.inf
    until: float = math.inf


def moment(flag: str, text: str, now: float) -> float:
    """A day is its first moment, and a time of day is the last one that has passed."""
    return _moment(flag, text, now, after=math.inf)


def span(since: str | None, until: str | None, now: float, until_flag: str = "--until") -> Span:
    start = -math.inf if since is None else moment("--since", since, now)
    if until is None:
        return Span(start)
    end = _moment(until_flag, until, now, after=start)
    day = _day(_tidied(until), now)
    if day and end == start:  # the same day twice means all of it
        end = datetime.combine(day + timedelta(days=1), time()).timestamp()
    if end <= start:
        cure = "swap them" if end < start else "give two different times"
        raise UsageError(
            f"the span is empty: --since is {dated(start)}, which is not before "
            f"{until_flag}, {dated(end)}; {cure}"
        )
    return Span(start, end)


def iso(wall: float) -> str:
    return datetime.fromtimestamp(wall).astimezone().isoformat(timespec="seconds")


def dated(wall: float) -> str:
    """In a form that can be typed back."""
    local = datetime.fromtimestamp(wall)
    text = f"{local:%Y-%m-%d %H:%M:%S}".removesuffix(":00")
    repeated = local.replace(fold=0).timestamp() != local.replace(fold=1).timestamp()
    return text + iso(wall)[19:] if repeated else text


def brief(wall: float) -> str:
    local = datetime.fromtimestamp(wall)
    return f"{local:%a} {local.day} {local:%b %H:%M}"


def brief_span(start: float, end: float) -> str:
    first, last = datetime.fromtimestamp(start), datetime.fromtimestamp(end)
    return f"{brief(start)} to {f'{last:%H:%M}' if first.date() == last.date() else brief(end)}"


def _moment(flag: str, text: str, now: float, after: float) -> float:
    given = f"{flag} '{text.strip() and printable(text)}'"
    try:
        return _parse(_tidied(text), now, after)
    except UsageError as error:
        raise UsageError(f"{given} {error}") from None
    except (ValueError, OverflowError, OSError):
        raise UsageError(f"{given} is not a time; write it like {_EXAMPLES}") from None


def _tidied(text: str) -> str:
    return " ".join(text.lower().replace("a.m.", "am").replace("p.m.", "pm").split())


def _parse(text: str, now: float, after: float) -> float:
    if text == "now":
        return now
    if re.fullmatch(r"@\d+(\.\d+)?|\d{9,11}(\.\d+)?", text):
        return _in_range(float(text.lstrip("@")))
    if re.fullmatch(r"\d{1,7}(\.\d+)?", text):
        clock = f" or a time of day, as in {text}:00" if text.isdigit() and int(text) < 24 else ""
        raise UsageError(f"is ambiguous; give a unit, as in {text}h,{clock or f' or {text}min'}")
    if re.match(r"\d\d?[/.]\d\d?[/.]\d|\d\d?/\d", text):
        raise UsageError("is ambiguous, as day and month change places; write it like 2026-12-24")
    if (seconds := _ago(text)) is not None:
        return max(now - seconds, 0.0)
    if day := _day(text, now):
        return _in_range(datetime.combine(day, time()).timestamp())
    if clock_time := _clock(text):
        return _latest(datetime.combine(date.fromtimestamp(now), clock_time), 1, now, after)
    words = [word for word in text.replace(",", " ").split() if word != "at"]
    for cut in range(1, min(len(words), 5)):
        left, right = " ".join(words[:cut]), " ".join(words[cut:])
        for day_text, clock_text in ((left, right), (right, left)):
            if (day := _day(day_text, now)) and (clock_time := _clock(clock_text)):
                stated = datetime.combine(day, clock_time)
                return _latest(stated, 7, now, after) if _weekday(day_text) else _local(stated)
    stated = datetime.fromisoformat(re.sub(r" ?(utc|gmt|z)$| (?=[+-]\d)", _zone, text).upper())
    return _in_range(stated.timestamp()) if stated.tzinfo else _local(stated)


def _zone(match: re.Match[str]) -> str:
    return "z" if match[1] else ""


def _ago(text: str) -> float | None:
    text = text.removeprefix("-").removesuffix(" ago").replace(" and ", " ").replace(",", "")
    text = re.sub(r"^last (?=[a-z])", "1 ", text).removeprefix("last ")
    amounts = re.findall(_AMOUNT, text)
    if not amounts or re.sub(_AMOUNT, "", text).strip():
        return None
    if any(unit not in _UNITS for _, unit in amounts):
        return None
    return sum((1.0 if count[0] == "a" else float(count)) * _UNITS[unit] for count, unit in amounts)


def _day(text: str, now: float) -> date | None:
    today = date.fromtimestamp(now)
    if text in ("today", "yesterday"):
        return today - timedelta(days=text == "yesterday")
    name = text.removeprefix("last ")
    if weekday := _weekday(name):
        days = (today.isoweekday() - weekday) % 7
        return today - timedelta(days=days or 7 * (name != text))
    if parts := re.fullmatch(r"(\d{4})[-/](\d\d?)[-/](\d\d?)", text):
        return date(*map(int, parts.groups()))
    return _named_date(text.replace(",", ""), today)


def _named_date(text: str, today: date) -> date | None:
    """As the picture prints them. With no year, it is the last such date that has come."""
    for pattern in _NAMED_DATES:
        found = re.fullmatch(pattern, text)
        month = found and _place_in(_MONTHS, found["month"])
        if found and month and (not found["weekday"] or _weekday(found["weekday"])):
            day = int(found["day"])
            latest = today.year - ((month, day) > (today.month, today.day))
            return date(int(found["year"] or latest), month, day)
    return None


def _weekday(text: str) -> int:
    return _place_in(_WEEKDAYS, text)


def _place_in(names: tuple[str, ...], text: str) -> int:
    """Counted from 1, of the name that `text` is or is short for; else 0."""
    places = (n for n, name in enumerate(names, 1) if len(text) >= 3 and name.startswith(text))
    return next(places, 0)


def _clock(text: str) -> time | None:
    found = re.fullmatch(_CLOCK, _NAMED_CLOCKS.get(text, text))
    if not found or not (found["minute"] or found["half"]):
        return None
    hour = int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(text)
        hour = hour % 12 + 12 * (found["half"] == "p")
    return time(hour, int(found["minute"] or 0), int(found["second"] or 0))


def _latest(stated: datetime, days_apart: int, now: float, after: float) -> float:
    """`stated` if it has passed, or if the one before would end a span before `after` begins it."""
    before = stated - timedelta(days=days_apart)
    if stated.timestamp() <= now or before.timestamp() <= after < math.inf:
        return _local(stated)
    return _local(before)


def _local(naive: datetime) -> float:
    first, second = (_in_range(naive.replace(fold=fold).timestamp()) for fold in (0, 1))
    if first > second:
        raise UsageError(
            "never happened here, as the clocks went forward; "
            f"try {dated(second)} or {dated(first)}"
        )
    if first < second:
        raise UsageError(
            f"is ambiguous, as the clocks went back and it came twice; "
            f"write {iso(first)} or {iso(second)}"
        )
    return first


def _in_range(wall: float) -> float:
    if datetime.fromtimestamp(wall).year > _LAST_YEAR:
        raise ValueError(wall)
    return wall
