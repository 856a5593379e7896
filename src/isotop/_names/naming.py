"""The user's own labels and hiding. They apply when showing, and change nothing that is stored."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from isotop._base.text import printable
from isotop._names import labels, tags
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


class Naming:
    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self.rules = tuple(rules)
        self._named = lru_cache(_REMEMBERED_PLOTS)(self._name)

    def label(self, plot: Plot) -> str:
        """What people see. It is printable."""
        return self._named(plot)[0]

    def shown(self, plot: Plot) -> Plot:
        """The pair that may be shown or exported: under a rule, only the rule's label is left."""
        return self._named(plot)[1]

    def _name(self, plot: Plot) -> tuple[str, Plot]:
        label = printable(labels.label(plot))
        if self.rules and (given := self._given(plot, label)):
            return printable(given), Plot("", given)
        return label, plot

    def _given(self, plot: Plot, label: str) -> str | None:
        """Hiding wins over any label, and the first label over later ones."""
        _, *its_tags = tags.split(plot.cgroup)
        known_as = (label, *plot, labels.label(Plot("", plot.name)), labels.owner(plot), *its_tags)
        names = {printable(name).casefold() for name in known_as if name}
        given = next((rule.label for rule in self.rules if _matches(rule, names)), None)
        words = _FRAMEWORK.sub("/", "\n".join(names)).replace("\\x2d", "-")
        if given:
            names.add(given.casefold())
        for rule in self.rules:
            if rule.label == HIDDEN and (_matches(rule, names) or _spelled_in(rule, words)):
                return HIDDEN
        return given


#: Without any rule.
PLAIN = Naming()


def _matches(rule: Rule, names: set[str]) -> bool:
    pattern = rule.match.casefold()
    return any(
        name == pattern
        or fnmatchcase(name, pattern)
        or (len(name) == tags.NAME_BYTES and pattern.startswith(name))  # Linux cut it
        for name in names
    )


def _spelled_in(rule: Rule, words: str) -> bool:
    """Hiding keepassxc must also hide keepassxc-proxy, or the name would still be seen."""
    pattern = rule.match.casefold()
    return pattern in words and bool(
        re.search(rf"(?<![^\W_]){re.escape(pattern)}(?![^\W_])", words)
    )
