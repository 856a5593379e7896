"""Which rows a report has, under what labels, and in what order."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from isotop._base.text import printable
from isotop._insight.history import HistoryReader
from isotop._names import labels
from isotop._names.naming import PLAIN, Naming
from isotop._names.users import user_name
from isotop._record import users
from isotop._record.usage import PlotTotal
from isotop.model import Plot

SIZES: dict[str, Callable[[PlotTotal], int]] = {
    "cpu": lambda total: total.cpu_ns,
    "memory": lambda total: total.memory_bytes,
    # Unknown comes after none.
    "disk": lambda total: -1 if total.traffic is None else total.traffic,
    "wait": lambda total: -1 if total.wait_ms is None else total.wait_ms,
    "swap": lambda total: -1 if total.swap_bytes is None else total.swap_bytes,
}


class LabelledTotal(NamedTuple):
    label: str
    total: PlotTotal


def labelled(totals: Iterable[PlotTotal], naming: Naming) -> list[LabelledTotal]:
    """Busiest first. Plots that the settings give one label add up, as the kind of the first."""
    rows: dict[Plot, LabelledTotal] = {}
    for total in totals:
        shown = naming.shown(total.plot)
        if shown in rows:
            rows[shown] = rows[shown]._replace(total=added(rows[shown].total, total))
        else:
            rows[shown] = LabelledTotal(naming.label(total.plot), total._replace(plot=shown))
    return sorted(rows.values(), key=lambda row: (-row.total.cpu_ns, -row.total.memory_bytes))


def added(first: PlotTotal, other: PlotTotal) -> PlotTotal:
    """Each amount is what is known of it, and unknown only if none of it is known."""
    pairs = zip(first[2:], other[2:], strict=True)
    sums = (None if a is None and b is None else (a or 0) + (b or 0) for a, b in pairs)
    return PlotTotal._make((*first[:2], *sums))


class Selection(NamedTuple):
    sort: str = "cpu"
    top: int | None = None
    #: A plot is chosen if it has any of these, or if there are none.
    match: tuple[str, ...] = ()
    by: str = "plot"
    naming: Naming = PLAIN
    #: Whether its uids are this machine's, so that their names are known.
    is_local: bool = True

    def source(self, history: HistoryReader) -> HistoryReader:
        return history.by_user() if self.by == "user" else history

    def matcher(self) -> Callable[[Plot], bool]:
        """It sees only what may be shown, so a hidden name cannot be found by asking for it."""
        wanted = [text.casefold() for text in self.match]

        @cache
        def matches(key: Plot) -> bool:
            plot, _ = users.parts(key)
            shown = self.naming.shown(plot)
            names = (self.naming.label(plot), *shown, labels.owner(shown))
            return any(text in name.casefold() for name in names for text in wanted)

        return matches if wanted else lambda plot: True

    def quoted(self) -> str:
        """What is matched, for a sentence."""
        return " or ".join(f"'{printable(text)}'" for text in self.match)

    def rows(self, totals: Iterable[PlotTotal]) -> list[LabelledTotal]:
        """All that match, in order. `top` is left to whoever also tells of the rest."""
        matches = self.matcher()
        return self.arranged(total for total in totals if matches(total.plot))

    def arranged(self, totals: Iterable[PlotTotal]) -> list[LabelledTotal]:
        rows = labelled(totals, self.naming) if self.by == "plot" else self._grouped(totals)
        if self.sort != "cpu":
            rows.sort(key=lambda row: -SIZES[self.sort](row.total))
        return rows

    def _group(self, plot: Plot) -> str:
        if self.by == "user":
            uid = users.uid_of(users.parts(plot)[1])
            return "(unknown)" if uid is None else user_name(uid) if self.is_local else str(uid)
        owner = labels.owner(self.naming.shown(plot))
        return printable(owner) if owner else self.naming.label(plot)

    def _grouped(self, totals: Iterable[PlotTotal]) -> list[LabelledTotal]:
        groups: dict[str, PlotTotal] = {}
        for total in sorted(totals, key=lambda total: -total.cpu_ns):
            label = str(total.kind) if self.by == "kind" else self._group(total.plot)
            so_far = groups.get(label)
            groups[label] = added(so_far, total) if so_far else total._replace(plot=Plot("", label))
        rows = (LabelledTotal(*group) for group in groups.items())
        return sorted(rows, key=lambda row: (-row.total.cpu_ns, -row.total.memory_bytes))
