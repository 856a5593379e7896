"""Which of the land's four colours a plot has: its kind's, or one of its own."""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from isotop._names.naming import PLAIN, Naming
from isotop._record.usage import PlotTotal
from isotop.model import Kind, Plot

#: A hue is numbered as the kind that usually has it. These go to the busiest plots, in order.
_OWN = (Kind.SESSION, Kind.SYSTEM, Kind.CONTAINER)
_OTHERS = Kind.KERNEL
#: Once one kind has this share of the CPU time, its colour would tell nothing.
_NEARLY_ALL = 0.8


class Hues(NamedTuple):
    #: The labels that have a hue of their own. With none, colour goes by kind.
    by_label: Mapping[str, int] = {}
    naming: Naming = PLAIN

    def of(self, plot: Plot, kind: int) -> int:
        return self.by_label.get(self.naming.label(plot), _OTHERS) if self.by_label else kind

    def names(self) -> dict[int, str]:
        """What each hue stands for, in the order of a key."""
        if not self.by_label:
            return {kind: str(kind) for kind in Kind}
        return {**{hue: label for label, hue in self.by_label.items()}, _OTHERS: "others"}


BY_KIND = Hues()


def hues_for(totals: Iterable[PlotTotal], naming: Naming) -> Hues:
    """By plot where nearly all the CPU time is one kind's, or each can have a hue; else by kind."""
    by_kind, by_label = Counter[Kind](), Counter[str]()
    for total in totals:
        if total.cpu_ns:
            by_kind[total.kind] += total.cpu_ns
            by_label[naming.label(total.plot)] += total.cpu_ns
    if len(by_label) > len(_OWN) and max(by_kind.values()) < _NEARLY_ALL * by_kind.total():
        return BY_KIND
    busiest = heapq.nlargest(len(_OWN), by_label, key=by_label.__getitem__)
    return Hues(dict(zip(busiest, _OWN, strict=False)), naming)
