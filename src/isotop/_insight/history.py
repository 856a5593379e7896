"""A machine's history, to be read and never written."""

import math
from collections.abc import Callable
from typing import NamedTuple

from isotop._base.times import Span
from isotop._record.chronicle.look import Look
from isotop._record.chronicle.store import Answer, Chronicle
from isotop._record.chronicle.tables import Head
from isotop._record.gaps import RESET
from isotop._record.measures import CPU, DISK_KNOWN, ESTIMATED, KIND, MEMORY, READ, WRITTEN, Rows
from isotop._record.periods import Heading
from isotop._record.usage import Gap, PlotTotal
from isotop.model import Kind, Plot


class Outline(NamedTuple):
    """Everything but the plots and the lands, each in time order."""

    #: As finely as they are kept.
    headings: list[Heading]
    gaps: list[Gap]
    keyframes: list[float]


class Excerpt(NamedTuple):
    """The whole periods that overlap a span."""

    headings: list[Heading]
    #: Busiest first, with their peak memory.
    plots: list[PlotTotal]
    #: All of them, and the last sample, as of the same look.
    gaps: list[Gap]
    head: Head | None


class Stint(NamedTuple):
    """One plot in one period."""

    start: float
    end: float
    seconds: float
    cpu_ns: int
    memory_bytes: int
    #: Read and written.
    disk_bytes: int


class History:
    """Without a chronicle it is empty."""

    def __init__(self, chronicle: Chronicle | None = None) -> None:
        self._chronicle = chronicle or Chronicle()

    @property
    def trouble(self) -> str:
        """What the user should know about the last answer, or about the file."""
        return self._chronicle.trouble

    def read(self, question: Callable[[Look], Answer]) -> Answer:
        """For a question that needs one consistent look at many periods."""
        return self._chronicle.read(question)

    def head(self) -> Head | None:
        return self._chronicle.read(lambda look: look.head)

    def extent(self) -> Span | None:
        wholes = self._chronicle.read(lambda look: look.parts_of(None))
        return Span(min(wholes).start, max(each.end for each in wholes)) if wholes else None

    def outline(self) -> Outline:
        return self._chronicle.read(
            lambda look: Outline(_finest(look, Span()), _gaps(look), look.keyframes())
        )

    def excerpt(self, since: float, until: float) -> Excerpt:
        def answer(look: Look) -> Excerpt:
            span = Span(since, until)
            headings = look.cover(span.overlaps, lambda it: span.lacks_part_of(it) or it.folded)
            return Excerpt(headings, plot_totals(look.total(headings)), _gaps(look), look.head)

        return self._chronicle.read(answer)

    def since_reset(self) -> list[PlotTotal]:
        """What the present canyon has been carved from."""

        def answer(look: Look) -> list[PlotTotal]:
            first = max((event.serial for event in look.events if event.kind == RESET), default=0)
            headings = look.cover(
                lambda heading: heading.last >= first,
                lambda heading: heading.first < first or heading.folded,
            )
            return plot_totals(look.total(headings))

        return self._chronicle.read(answer)

    def gaps(self) -> list[Gap]:
        return self._chronicle.read(_gaps)

    def course(self, plot: Plot, since: float, until: float = math.inf) -> list[Stint]:
        return self._chronicle.read(
            lambda look: [
                Stint(
                    *heading[:2], heading.seconds, row[CPU], row[MEMORY], row[READ] + row[WRITTEN]
                )
                for heading, row in look.course(plot, _finest(look, Span(since, until)))
            ]
        )

    def land(self, wall: float) -> bytes | None:
        """The keyframe taken at exactly this time, unless it has been thinned away."""
        return self._chronicle.read(lambda look: look.land(wall))

    def why_no_land(self) -> str:
        cause = self.trouble or "no history is kept yet"
        return f"{cause}; leave isotop or `isotop --record` running to keep some"


def plot_totals(rows: Rows) -> list[PlotTotal]:
    """Busiest first."""
    kinds = tuple(Kind)
    totals = (
        PlotTotal(
            plot,
            kinds[row[KIND]],
            row[CPU],
            row[ESTIMATED],
            row[MEMORY],
            row[READ] if row[DISK_KNOWN] else None,
            row[WRITTEN] if row[DISK_KNOWN] else None,
        )
        for plot, row in rows.items()
    )
    return sorted(totals, key=lambda total: (-total.cpu_ns, -total.memory_bytes, total.plot))


def _finest(look: Look, span: Span) -> list[Heading]:
    return look.cover(span.overlaps, bool)


def _gaps(look: Look) -> list[Gap]:
    return sorted({event.gap for event in look.events if event.gap})
