"""The canyon of one span, carved as a whole."""

import operator
from collections.abc import Iterable, Iterator

from isotop._base import abandoning
from isotop._geology.canyon.fitted import SECONDS, FittedTerrain
from isotop._geology.canyon.ledger import MOST_TRACERS, Account, Ledger
from isotop._insight.history import HistoryReader
from isotop._insight.span_history import SpanHistory, usage_of
from isotop._record.usage import Totals, Usage
from isotop.model import Plot, Snapshot
from isotop.views._canyon import legend
from isotop.views._canyon.fit import Fit, Pace, fit_for, strides_of
from isotop.views._canyon.mesas import Mesas
from isotop.views._canyon.plots import PlotBook
from isotop.views._canyon.state import Tally
from isotop.views._protocol import RunRead, SavedView
from isotop.views.canyon import Canyon

_TRACERS = 1200
_TAKES_NO_SNAPSHOT = "a fitted canyon holds its own span, and takes no snapshot"


class FittedCanyon(Canyon):
    """It starts bare, and `carving` forms it. Its book holds real amounts; only rain is scaled.

    It has the seed, strata and names of the view that it is `like`. Give lands that are to be
    compared one `fit`.
    """

    def __init__(self, like: SavedView, span: SpanHistory, fit: Fit | None = None) -> None:
        super().__init__(strata=like.strata, seed=like.seed, naming=like.naming)
        self.span, self.strides = span, strides_of(span)
        self._fit = fit = fit or fit_for([span])
        span.hues = fit.hues
        self._pace, self._rain_ledger = Pace(span.rows), Ledger()
        self._accounts: dict[Plot, Account] = {}
        self._land = FittedTerrain(self.seed, fit.survey, fit.rain_scale * span.seconds / SECONDS)
        whole = PlotBook(fit=fit)
        whole.enter(usage_of(span.span, span.seconds, {}, span.rows), 0)
        self._land.expect(Mesas(self._land, whole, 0).target())
        self._adopt(self._land, Tally(), PlotBook(fit=fit))
        self.consult(span)
        self.rest()

    def carving(self, keeps_lands: bool = True) -> Iterator[Usage]:
        """Record the span, yielding each stride once it shows. `keeps_lands` allows `travel`."""
        if keeps_lands:
            self.span.lands[self.span.span.since] = self.keyframe(squeeze=True)
        for usage, exact in self.strides:
            abandoning.check()
            self.record(usage, tracers=_TRACERS)
            if keeps_lands and exact:
                self.span.lands[usage.end.wall] = self.keyframe(squeeze=True)
            yield usage
        self._water.interrupt()  # the rain is over

    def record(self, snapshot: Snapshot | Usage, *, tracers: int = 0) -> None:
        if not (tracers and isinstance(snapshot, Usage)):
            raise ValueError(_TAKES_NO_SNAPSHOT)
        super().record(snapshot, tracers=tracers)

    def replay(self, snapshots: Iterable[Snapshot], seconds: float) -> None:
        raise ValueError(_TAKES_NO_SNAPSHOT)

    def consult(self, history: HistoryReader, run: RunRead = operator.call) -> None:
        """It knows only its own span."""
        super().consult(self.span, run)

    def totals(self) -> Totals:
        return super().totals()._replace(model_seconds=self._land.books.recent_seconds)

    def _stride(self, usage: Usage, tracers: int) -> None:
        book, books = self._book, self._land.books
        self._land.layers.date(usage.start.wall, usage.end.wall, self._land.loose.ravel())
        self._tally.enter(usage)
        book.enter(usage, 0)
        while book.ledger.flush(MOST_TRACERS, self._tally.turn):  # the scaled rain stands for these
            self._tally.turn += 1
        cpu_ns = {plot: used.cpu_ns for plot, used in usage.cpu.items() if used.cpu_ns}
        books.recent_rain += sum(cpu_ns.values()) / 1e9
        books.recent_seconds += usage.seconds
        for plot, ns in cpu_ns.items():
            if plot not in self._accounts:
                self._accounts[plot] = Account(plot.seed, plot.cell, book.entries[plot].hue)
            self._rain_ledger.credit(self._accounts[plot], round(ns * self._fit.rain_scale))
        self._mesas = Mesas(self._land, book, 0)
        shower = self._rain_ledger.flush(tracers, self._tally.turn) if cpu_ns else None
        if runoff := self._land.carve(shower, self._pace.seconds(cpu_ns), self._mesas.target()):
            self._water.add(runoff, self._land, self._clock)
        self.history.keep_up(usage)
        self._present = None

    def _legend(self) -> tuple[str, ...]:
        book, seconds = self._book, self._land.books.recent_seconds
        mapping = (*legend.fitted_mapping(book), *self.history.legend())
        if self.history.past:
            return (*legend.fitted_span(self.span), *mapping)
        return (
            *legend.fitted_span(self.span),
            legend.fitted_amount(seconds, book),
            *mapping,
            *legend.caveats(0.0, seconds, 0.0, self._tally, book),
        )
