"""Times as people type and read them. All are Unix times, told in the local zone."""

import math
import re
from datetime import date, datetime, time, timedelta, timezone
from typing import NamedTuple, Protocol

from isotop._base import calendar_words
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
_LENGTHS = "10min, 1h, 1d or 1mo"
_EVERY = {"hourly": "h", "daily": "d", "weekly": "w", "monthly": "mo", "yearly": "y"}
_AMOUNT = r"(\d+(?:\.\d+)?|\.\d+|an?(?= )) ?([a-z]+)"
_LONGEST_TEXT = 200
_LAST_YEAR = 9998


class _Period(Protocol):
    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...


class Span(NamedTuple):
    since: float = -math.inf
    until: float = math.inf

    def overlaps(self, period: _Period) -> bool:
        return period.end > self.since and period.start < self.until

    def lacks_part_of(self, period: _Period) -> bool:
        return period.start < self.since or period.end > self.until


class Length(NamedTuple):
    seconds: float
    #: The number of calendar months, if it was given in months or years; else 0.
    months: int = 0


def length(flag: str, text: str) -> Length:
    """Parse the length of a period: whole seconds, from one to a hundred years."""
    if len(text) > _LONGEST_TEXT:
        raise UsageError(f"{flag} is too long to be a length of time; write it like {_LENGTHS}")
    tidied = _tidied(text)
    tidied = _EVERY.get(tidied, tidied)
    tidied = f"1 {tidied}" if tidied in _UNITS else tidied
    given = f"{flag} '{text.strip() and printable(text)}'"
    try:
        seconds = None if re.search(r"-|last|ago", tidied) else _ago(tidied)
    except UsageError as error:
        raise UsageError(f"{given} {error}") from None
    if seconds is None:
        raise UsageError(f"{given} is not a length of time; write it like {_LENGTHS}")
    if not 1 <= seconds <= 100 * _UNITS["y"] or round(seconds, 6) % 1:
        raise UsageError(f"{given} must be a whole number of seconds, from 1s to 100y")
    calendar = re.fullmatch(r"(\d+) ?(?:(mo|months?)|y|yrs?|years?)", tidied)
    return Length(round(seconds), int(calendar[1]) * (1 if calendar[2] else 12) if calendar else 0)


def moment(flag: str, text: str, now: float) -> float:
    """A day is its first moment, and a time of day is the last one that has passed."""
    return _moment(flag, text, now, after=math.inf)


def span(
    since: str | None,
    until: str | None,
    now: float,
    until_flag: str = "--until",
    since_flag: str = "--since",
) -> Span:
    start = -math.inf if since is None else moment(since_flag, since, now)
    if until is None:
        return Span(start)
    end = _moment(until_flag, until, now, after=start)
    day = calendar_words.day(_tidied(until), date.fromtimestamp(now))
    if day and end == start:  # --since and --until of the same day mean all of it
        end = datetime.combine(day + timedelta(days=1), time()).timestamp()
    if end <= start:
        cure = "swap them" if end < start else "give two different times"
        raise UsageError(
            f"the span is empty: {since_flag} is {dated(start)}, which is not before "
            f"{until_flag}, {dated(end)}; {cure}"
        )
    return Span(start, end)


def iso(wall: float) -> str:
    return datetime.fromtimestamp(wall).astimezone().isoformat(timespec="seconds")


def dated(wall: float, grain: int = 60) -> str:
    """In a form that can be typed back. With a `grain` of 1, it has its seconds even if 00."""
    local = datetime.fromtimestamp(wall)
    text = f"{local:%Y-%m-%d %H:%M:%S}".removesuffix(":00" * (grain > 1))
    repeated = local.replace(fold=0).timestamp() != local.replace(fold=1).timestamp()
    return text + iso(wall)[19:] if repeated else text


def clock(wall: float, grain: int = 60) -> str:
    """The time of day, to the minute, or with a `grain` of 1 to the second."""
    return datetime.fromtimestamp(wall).strftime("%H:%M" if grain > 1 else "%H:%M:%S")


def brief(wall: float, grain: int = 60) -> str:
    local = datetime.fromtimestamp(wall)
    return f"{local:%a} {local.day} {local:%b} {clock(wall, grain)}"


def brief_span(start: float, end: float, grain: int = 60) -> str:
    """Rounded outwards. A sample may end a moment after its period's edge."""
    end = max(math.ceil(end / grain - 1 / 60), start // grain + 1) * grain
    same_day = date.fromtimestamp(start) == date.fromtimestamp(end)
    return f"{brief(start, grain)} to {(clock if same_day else brief)(end, grain)}"


def _moment(flag: str, text: str, now: float, after: float) -> float:
    if len(text) > _LONGEST_TEXT:
        raise UsageError(f"{flag} is too long to be a time; write it like {_EXAMPLES}")
    given = f"{flag} '{text.strip() and printable(text)}'"
    try:
        return _parse(_tidied(text), now, after)
    except UsageError as error:
        raise UsageError(f"{given} {error}") from None
    except (ValueError, OverflowError, OSError):
        raise UsageError(f"{given} is not a time; write it like {_EXAMPLES}") from None


def _tidied(text: str) -> str:
    text = text.lower().replace("a.m.", "am").replace("p.m.", "pm").replace("\N{MINUS SIGN}", "-")
    return " ".join(text.split())


def _parse(text: str, now: float, after: float) -> float:
    if text == "now":
        return now
    if re.fullmatch(r"@\d+(\.\d+)?|\d{9,11}(\.\d+)?", text):
        return _in_range(float(text.lstrip("@")))
    if re.fullmatch(r"\d{13}", text):  # milliseconds, as in Grafana's addresses
        return int(text) / 1000
    if re.fullmatch(r"\d{12}(\d\d)?", text):  # as atop takes it
        return _local(datetime.fromisoformat(f"{text[:8]}T{text[8:]}"))
    if re.fullmatch(r"\d{1,7}([.,]\d+)?", text):
        clock = f" or a time of day, as in {text}:00" if text.isdigit() and int(text) < 24 else ""
        raise UsageError(f"is ambiguous; give a unit, as in {text}h,{clock or f' or {text}min'}")
    if (seconds := _ago(text)) is not None:
        return max(now - seconds, 0.0)
    words, zone = _without_zone([word for word in text.replace(",", " ").split() if word != "at"])
    if stated := _stated(words, datetime.fromtimestamp(now, zone), after):
        return _unix_time(stated.replace(tzinfo=zone))
    if re.match(r"\d\d?[-/.]\d\d?[-/.]\d|\d\d?/\d", text):
        raise UsageError("is ambiguous, as day and month change places; write it like 2026-12-24")
    if re.search(r":\d\d( [ap]m)? (?![ap]m)[a-z]{1,4}t$", " ".join(words)):
        raise UsageError("has a zone that is not this machine's; give an offset, as in -0500")
    stated = datetime.fromisoformat(" ".join(words).upper())
    return _unix_time(stated.replace(tzinfo=zone) if zone and not stated.tzinfo else stated)


def _ago(text: str) -> float | None:
    text = re.sub(r"^(now ?)?- ?", "", text).removesuffix(" ago").replace(" and ", " ")
    text = re.sub(r"^last (?=[a-z])", "1 ", text).removeprefix("last ")
    thousands = re.search(r"(?<!\b0),\d{3}(?!\d)", text)
    text = re.sub(r"(?<![a-z]),(?=\d)", ".", text).replace(",", " ")
    amounts = re.findall(_AMOUNT, text)
    if not amounts or re.sub(_AMOUNT, "", text).strip():
        return None
    if any(unit not in _UNITS for _, unit in amounts):
        return None
    if thousands:
        raise UsageError("is ambiguous, as a comma may mark thousands; use a point, or no comma")
    return sum((1.0 if count[0] == "a" else float(count)) * _UNITS[unit] for count, unit in amounts)


def _without_zone(words: list[str]) -> tuple[list[str], timezone | None]:
    """A zone comes last, or before the year as `date` prints it."""
    for index in range(max(len(words) - 2, 1), len(words)):
        if zone := calendar_words.zone(words[index]):
            return words[:index] + words[index + 1 :], zone
    return words, None


def _stated(words: list[str], now: datetime, after: float) -> datetime | None:
    """A day, a time of day, or both in any order."""
    today, text = now.date(), " ".join(words)
    if day := calendar_words.day(text, today):
        return datetime.combine(day, time())
    if clock := calendar_words.clock(text):
        return _latest(datetime.combine(today, clock, now.tzinfo), 1, now, after)
    if text in ("this morning", "this afternoon", "this evening", "tonight"):
        clock = calendar_words.clock(text.removeprefix("this ").removeprefix("to")) or time()
        too_early = text == "this morning" and now.time() < clock
        return datetime.combine(today, time() if too_early else clock)
    if text == "last night":
        return _stated(["yesterday", "night"], now, after)
    for start in range(len(words)):
        for end in (start + 1, start + 2):
            rest = " ".join(words[:start] + words[end:])
            if not (clock := calendar_words.clock(" ".join(words[start:end]))):
                continue
            if rest == "last night":
                rest = "today" if clock.hour < 12 else "yesterday"
            if day := calendar_words.day(rest.replace("this morning", "today"), today):
                stated = datetime.combine(day, clock, now.tzinfo)
                return _latest(stated, 7, now, after) if calendar_words.weekday(rest) else stated
    return None


def _latest(stated: datetime, days_apart: int, now: datetime, after: float) -> datetime:
    """The latest past occurrence of a daily or weekly time, unless that is not after `after`."""
    before = stated - timedelta(days=days_apart)
    if stated.timestamp() <= now.timestamp() or before.timestamp() <= after < math.inf:
        return stated
    return before


def _unix_time(stated: datetime) -> float:
    return _in_range(stated.timestamp()) if stated.tzinfo else _local(stated)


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
