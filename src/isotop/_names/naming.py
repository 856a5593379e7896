"""The user's own labels and hiding. They apply when showing, and change nothing that is stored."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from isotop._base.text import printable
from isotop._names import labels, tags

if TYPE_CHECKING:  # it is slow to import, and a measured command waits for this module
    from isotop.model import Plot

HIDDEN = "(hidden)"
_REMEMBERED_PLOTS = 16_384
#: The words that nearly every cgroup path has, which name no program.
_FRAMEWORK = re.compile(
    r"/(?:user|system|app|session|background|machine)(?:-\d+)?(?:\.slice)?(?=/|$)|/user@\d+"
    r"|\.(?:service|scope|slice)\b|/(?:app|session)-|/(?:container|job|script):"
)


class Rule(NamedTuple):
    #: A glob, in any letter case.
    match: str
    #: What to call the plots that it matches; HIDDEN hides them.
    label: str


class Rate(NamedTuple):
    """The geological time of the plots that a glob matches."""

    match: str
    rate: float


class _Globs:
    """Rules, tried all at once, since a report may name thousands of plots."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = list(rules)
        globs = [rule.match.casefold() for rule in self.rules]
        # A glob also matches itself, and what is left of it where Linux cuts names.
        self._whole = re.compile(
            "|".join(
                f"(?:{translate(glob)}|{re.escape(glob)}|{re.escape(glob[: tags.NAME_BYTES])})\\Z()"
                for glob in globs
            )
        )
        self._word = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, globs))})(?![^\W_])")

    def first(self, names: set[str]) -> str | None:
        """The label of the first rule that matches any of these."""
        groups = [found.lastindex for name in names if (found := self._whole.match(name))]
        number = min(filter(None, groups), default=0)
        return self.rules[number - 1].label if number else None

    def spelled_in(self, words: str) -> bool:
        """Hiding keepassxc must also hide keepassxc-proxy, or the name would still be seen."""
        return bool(self._word.search(words))


class Naming:
    def __init__(self, rules: Iterable[Rule] = (), rates: Iterable[Rate] = ()) -> None:
        self.rules, self.rates = tuple(rules), tuple(rates)
        self._rating = _Globs(Rule(match, repr(rate)) for match, rate in self.rates)
        self._hiding = _Globs(rule for rule in self.rules if rule.label == HIDDEN)
        self._labelling = _Globs(rule for rule in self.rules if rule.label != HIDDEN)
        self._named = lru_cache(_REMEMBERED_PLOTS)(self._name)

    def label(self, plot: Plot) -> str:
        """What people see. It is printable."""
        return self._named(plot)[0]

    def shown(self, plot: Plot) -> Plot:
        """The pair that may be shown or exported: under a rule, only the rule's label is left."""
        return self._named(plot)[1]

    def rate(self, plot: Plot) -> float:
        """Of the first rule that gives the plot one."""
        if not self.rates:
            return 1.0
        return float(self._rating.first(_known_as(plot, labels.label(plot))) or 1)

    def _name(self, plot: Plot) -> tuple[str, Plot]:
        label = printable(labels.label(plot))
        if self.rules and (given := self._given(plot, label)):
            return printable(given), plot._replace(cgroup="", name=given)
        return label, plot

    def _given(self, plot: Plot, label: str) -> str | None:
        """Hiding wins over any label, and the first label over later ones."""
        names = _known_as(plot, label)
        given = self._labelling.first(names)
        if not self._hiding.rules:
            return given
        words = _FRAMEWORK.sub("/", "\n".join(names)).replace("\\x2d", "-")
        if given:
            names.add(given.casefold())
        return HIDDEN if self._hiding.first(names) or self._hiding.spelled_in(words) else given


def _known_as(plot: Plot, label: str) -> set[str]:
    _, *its_tags = tags.split(plot.cgroup)
    names = (label, *plot, labels.label(plot._replace(cgroup="")), labels.owner(plot), *its_tags)
    return {printable(name).casefold() for name in names if name}


#: Without any rule.
PLAIN = Naming()
