"""A machine's history, for programs. Nothing here writes to it."""

import contextlib
import errno
import math
import numbers
import os
import time
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any, TypeAlias

from isotop._base import checked, times
from isotop._base.errors import Failure, Unreadable
from isotop._commands import arguments
from isotop._commands.report import CHOICES as REPORT_CHOICES
from isotop._commands.run import measure_apart
from isotop._exchange.opened import Opened
from isotop._exchange.opening import is_url, open_sources
from isotop._insight.digest.summary import digest
from isotop._insight.history import HistoryReader
from isotop._insight.records import Finding, Row, finding_of, row_of
from isotop._insight.report import of_span
from isotop._insight.selection import Selection
from isotop._insight.series import series
from isotop._insight.span_history import SpanHistory
from isotop._names.naming import Naming
from isotop._record.location import check_system_record, this_machine
from isotop._record.recorder import Recorder
from isotop._record.usage import LATEST_WALL

if TYPE_CHECKING:
    from isotop.views.canyon import Canyon

__all__ = ["Finding", "History", "Row", "open", "run"]

#: Text as for --since, a date or datetime, a Unix time, or how long ago.
When: TypeAlias = str | date | float | timedelta | None
#: Text as for --match, or several, of which a plot must have one.
Match: TypeAlias = str | Iterable[str] | None
Source: TypeAlias = str | os.PathLike[str]


def open(
    source: Source | Iterable[Source] | None = None,
    *,
    instance: str | None = None,
    since: When = None,
    until: When = None,
    system: bool = False,
) -> "History":
    """This machine's history, or whatever --open takes, with the user's labels.

    `since` and `until` are the span that Prometheus is asked for.
    With `system`, it is the machine-wide record.
    """
    with _refusals():
        settings = arguments.parse([])
    if not (instance is None or isinstance(instance, str)):
        raise TypeError(f"instance must be text or None, not {instance!r}")
    sources = [] if source is None else _sources(source)
    if (since is not None or until is not None) and not any(map(is_url, sources)):
        raise ValueError("since and until are for a Prometheus URL; give them to each question")
    if checked.flag("system", system):
        if source is not None:
            raise ValueError("system and a source do not combine")
        with _refusals():
            check_system_record()
    if source is None:
        if instance is not None:
            raise ValueError("instance needs a source")
        return History(Recorder(this_machine(system)), settings.naming)
    span = _span(since, until, time.time())
    with _refusals("source cannot be opened: "):
        opened = open_sources(sources, instance, span, settings.script_names)
    return History(opened.recorder, settings.naming, opened)


def run(command: Iterable[Source], *, sampler: str = "auto") -> "History":
    """Run a command to its end, as `isotop -- COMMAND` does, and give the history of that run."""
    if isinstance(command, str | bytes) or not isinstance(command, Iterable):
        raise checked.wrong_type("command", 'a list of words, such as ["make", "-j8"]', command)
    words = [os.fsdecode(word) for word in command]
    flags = ["--sampler", checked.choice("sampler", sampler, ("auto", "psutil")), "--", *words]
    with _refusals():
        naming = arguments.parse(flags).naming
    opened, status = measure_apart(flags, quiet=True)
    if opened is None:
        number = {126: errno.EACCES, 127: errno.ENOENT}.get(status, errno.EIO)
        raise OSError(number, os.strerror(number), words[0])
    return History(opened.recorder, naming, opened)


def _sources(source: Any) -> list[str]:
    several = isinstance(source, Iterable) and not isinstance(source, str | bytes)
    given = [*source] if several else [source]
    if not all(isinstance(each, str | os.PathLike) for each in given):
        raise TypeError(f"source must be a path, a URL, a list of paths or None, not {source!r}")
    if not (given and all(given)):
        raise ValueError("source is empty")
    return [os.path.expanduser(os.fsdecode(each)) for each in given]  # noqa: PTH111


@contextlib.contextmanager
def _failed_reads() -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise OSError(str(error)) from None


class History:
    """Made by `open` or `run`. Each call reads afresh, so it keeps up with a running recorder."""

    def __init__(self, record: Recorder, naming: Naming, opened: Opened | None = None) -> None:
        #: What should be known about the last answer, such as why it is empty.
        self.notes = (*opened.remarks, *opened.origin.zero_notes()) if opened else ()
        self._remarks = self.notes
        #: Of a run: its `status`, `wall_seconds`, `cpu_seconds` and `peak_memory_bytes`.
        self.command = opened.origin.command if opened else None
        self._record, self._naming, self._opened = record, naming, opened
        self._history = HistoryReader(record.chronicle)

    @_failed_reads()
    def totals(
        self,
        since: When = None,
        until: When = None,
        *,
        sort: str = "cpu",
        top: int | None = None,
        match: Match = None,
        by: str = "plot",
    ) -> list[Row]:
        """A row for each plot, with its peak memory. Without a span, for all that is kept."""
        now, selection = self._now(), self._selection(sort, top, match, by)
        report = of_span(selection.source(self._history), _span(since, until, now), now)
        assert report.covered
        self.notes = (*self._remarks, *report.notes)
        rows = selection.rows(report.totals.plots)[:top]
        return [row_of(row, by != "plot", *report.covered) for row in rows]

    @_failed_reads()
    def series(
        self,
        every: str | float | timedelta,
        since: When = None,
        until: When = None,
        *,
        sort: str = "cpu",
        top: int | None = None,
        match: Match = None,
        by: str = "plot",
    ) -> list[Row]:
        """A row for each period and plot. `every` is text such as "1h", seconds or a timedelta."""
        now, selection = self._now(), self._selection(sort, top, match, by)
        span, length = _span(since, until, now), _length(every)
        with _refusals():
            periods, notes = series(selection.source(self._history), span, length, selection)
        said = (*self._remarks, *of_span(selection.source(self._history), span, now).notes, *notes)
        self.notes = tuple(dict.fromkeys(said))
        return [
            row_of(row, by != "plot", period.start, period.end)
            for period in periods
            for row in period.rows
        ]

    @_failed_reads()
    def digest(
        self,
        since: When = None,
        until: When = None,
        *,
        top: int | None = None,
        match: Match = None,
    ) -> list[Finding]:
        """What was unusual, most important first. Without `since`, in the last 24 hours."""
        now, selection = self._now(), self._selection("cpu", top, match, "plot")
        told = digest(self._history, _span(since, until, now), now, selection)
        self.notes = (*self._remarks, *told.notes)
        return [finding_of(each, self._naming) for each in told.findings[:top]]

    @_failed_reads()
    def canyon(
        self,
        at: When = None,
        *,
        since: When = None,
        until: When = None,
        match: Match = None,
        fit: bool | None = None,
    ) -> "Canyon":
        """The last land kept at or before a time, or the present one, for `pictures.draw`.

        It is fitted if it has a span or a match, or is of a run.
        """
        now, selection = self._now(), self._selection("cpu", None, match, "plot")
        wall, span = None if at is None else _moment("at", at, now), _span(since, until, now)
        narrowed = bool(selection.match) or span != times.Span()
        if fit is None:
            fit = narrowed or bool(self.command)
        elif not checked.flag("fit", fit) and narrowed:
            raise ValueError("fit cannot be False with since, until or match")
        from isotop._storage.land_store import LandStore
        from isotop.views.canyon import Canyon

        site = self._record.files or (self._opened and self._opened.origin)
        canyon = Canyon(seed=site.seed if site else 0, naming=self._naming)
        if fit:
            with _refusals():
                part = SpanHistory(self._history, span, selection, now)
            canyon, notes = canyon.fitted(part), part.notes
        else:
            canyon.consult(self._history)
            land_store = LandStore(canyon, self._record)
            land_store.load()
            if canyon.cursor is None:
                raise ValueError(self._history.why_no_land())
            notes = land_store.notes()
        self.notes = (*self._remarks, *self._record.notes(), *notes)
        if wall is not None:
            with _refusals("at: "):
                shown = canyon.travel(wall)
            if abs(shown - wall) > self._history.grain():
                self.notes += (f"the nearest land that is kept is from {times.dated(shown)}",)
        return canyon

    def _now(self) -> float:
        """For a history from elsewhere, the time at which it ends."""
        head = self._opened and self._record.files and self._history.head()
        return head.last.wall if head else self._opened.end if self._opened else time.time()

    def _selection(self, sort: str, top: int | None, match: Match, by: str) -> Selection:
        for name, value in (("sort", sort), ("by", by)):
            checked.choice(name, value, REPORT_CHOICES[name])
        if top is not None and not (_is_number(top) and isinstance(top, numbers.Integral)):
            raise TypeError(f"top must be a whole number or None, not {top!r}")
        if top is not None and top < 1:
            raise ValueError(f"top must be at least 1, not {top}")
        return Selection(
            sort, top, _texts(match), by, self._naming, not self._opened or bool(self.command)
        )


def _texts(match: Any) -> tuple[str, ...]:
    several = isinstance(match, Iterable) and not isinstance(match, str | bytes)
    given = (*match,) if several else () if match is None else (match,)
    if not all(isinstance(each, str) for each in given):
        raise TypeError(f"match must be text, a list of texts or None, not {match!r}")
    return given if all(given) else ()


@contextlib.contextmanager
def _refusals(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except Failure as error:
        raise ValueError(f"{prefix}{error}") from None


def _span(since: When, until: When, now: float) -> times.Span:
    with _refusals():
        texts = _as_text("since", since, now), _as_text("until", until, now)
        return times.span(*texts, now, until_flag="until", since_flag="since")


def _moment(name: str, when: When, now: float) -> float:
    with _refusals():
        return times.moment(name, _as_text(name, when, now) or "", now)


def _as_text(name: str, when: When, now: float) -> str | None:
    if when is None or isinstance(when, str):
        return when
    if isinstance(when, datetime):
        wall = when.timestamp()
    elif isinstance(when, date):
        return when.isoformat()
    elif isinstance(when, timedelta):
        wall = max(now - when.total_seconds(), 0.0)
    elif _is_number(when):
        wall = checked.real(name, when)
    else:
        raise TypeError(
            f"{name} must be text, a datetime, a Unix time or a timedelta, not {when!r}"
        )
    if not 0 <= wall <= LATEST_WALL:
        raise ValueError(f"{name} must be a time from 1970 to the year 9000, not {when!r}")
    return f"@{wall:f}"


def _length(every: str | float | timedelta) -> times.Length:
    if not isinstance(every, str):
        seconds = every.total_seconds() if isinstance(every, timedelta) else every
        if not _is_number(seconds):
            raise TypeError(f"every must be text, seconds or a timedelta, not {every!r}")
        seconds = checked.real("every", seconds)
        every = f"{seconds:.0f}s" if math.isfinite(seconds) and seconds % 1 == 0 else f"{seconds}s"
    with _refusals():
        return times.length("every", every)


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
