"""A kept land's labels say which plot they are about, and are named only when they are shown."""

import json
import re
from collections.abc import Callable, Iterable
from functools import cached_property

from isotop._base.text import printable
from isotop._names import tags
from isotop._names.naming import HIDDEN, Naming
from isotop._scene import Place
from isotop.model import Plot

#: No label holds this, since labels are printable.
_MARK = "\0"
#: Format 1 kept the finished text, which began with the process's name.
_FORMAT_1 = re.compile(r"(.*)( (?:(?:mesa|butte) [\d.]+ \w+|gorge|fan|rain))")


class DeferredNaming(Naming):
    """Writes the plot itself in place of its label, for `Captions` to name when it is shown."""

    def label(self, plot: Plot) -> str:
        return f"{_MARK}{json.dumps(plot)}{_MARK}"


class Captions:
    def __init__(self, naming: Naming, recorded: Callable[[], Iterable[Plot]]) -> None:
        """`recorded` gives every plot in the history, busiest first."""
        self._naming = naming
        self._recorded = recorded

    def shown(self, places: Iterable[Place]) -> tuple[Place, ...]:
        """Raises ValueError if one is damaged."""
        return tuple(place._replace(text=printable(self._text(place))) for place in places)

    def _text(self, place: Place) -> str:
        if _MARK in place.text:
            parts = place.text.split(_MARK)
            parts[1::2] = [self._naming.label(_plot(pair)) for pair in parts[1::2]]
            return "".join(parts)
        found = _FORMAT_1.fullmatch(place.text)
        return self._guess(found[1], place) + found[2] if found else place.text

    def _guess(self, name: str, place: Place) -> str:
        """A mesa's label stands on its plot. Any plot of that name may have cut a gorge."""
        namesakes = self._by_name.get(name, [])
        plots = [plot for plot in namesakes if plot.cell == (place.x, place.y)] or namesakes
        labels = {self._naming.label(plot) for plot in plots}
        if HIDDEN in labels:
            return HIDDEN
        if len(labels) == 1:
            return labels.pop()
        ruled = (plot for plot in plots if self._naming.shown(plot) != plot)
        return self._naming.label(next(ruled, Plot("", name)))

    @cached_property
    def _by_name(self) -> dict[str, list[Plot]]:
        plots: dict[str, list[Plot]] = {}
        for plot in self._recorded():
            if not any(tags.split(plot.cgroup)[1:]):  # format 1 had no tags
                plots.setdefault(printable(plot.name), []).append(plot)
        return plots


def _plot(pair: str) -> Plot:
    match json.loads(pair):
        case [str(cgroup), str(name)]:
            return Plot(cgroup, name)
    raise ValueError("not a plot")
