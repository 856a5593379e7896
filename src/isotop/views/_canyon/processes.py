"""The processes of the last sample, for the inspector and the search. None of it is stored."""

import re
from collections.abc import Callable, Sequence

from isotop._base.text import printable
from isotop._names.naming import HIDDEN, Naming
from isotop._names.users import user_name
from isotop.model import Plot, Process

_MOST_PIDS, _MOST_USERS, _MOST_COMMANDS = 6, 4, 3
_LONGEST_COMMAND = 160


class LiveProcesses:
    def __init__(self, naming: Naming) -> None:
        self.latest: Sequence[Process] = ()
        #: Reads a process's arguments when they are asked for. Only a live view has one.
        self.arguments: Callable[[Process], list[str]] | None = None
        self._naming = naming

    def plot_of(self, query: str) -> Plot | None:
        """That of the process whose PID has been typed."""
        found = (it.plot for it in self.latest if str(it.pid) == query.strip())
        return next((plot for plot in found if self._naming.label(plot) != HIDDEN), None)

    def rows(self, plot: Plot) -> list[tuple[str, str]]:
        """The running and the largest come first."""
        members = [it for it in self.latest if it.plot == plot and it.pid >= 0]
        if not members or self._naming.label(plot) == HIDDEN:
            return []
        members.sort(key=lambda it: (not it.running, -it.memory_bytes))
        rows = [
            ("PID" + "s" * (len(members) > 1), _some([f"{it.pid}" for it in members], _MOST_PIDS))
        ]
        if users := [*dict.fromkeys(user_name(it.uid) for it in members if it.uid is not None)]:
            rows.append(("user" + "s" * (len(users) > 1), _some(users, _MOST_USERS)))
        if self.arguments and self._naming.shown(plot) == plot:
            lines = dict.fromkeys(self._line(self.arguments(it)) for it in members[:_MOST_COMMANDS])
            rows += ((" " if n else "command", line) for n, line in enumerate(filter(None, lines)))
        return rows

    def _line(self, arguments: list[str]) -> str:
        """A hidden program's name may be in its launcher's arguments too."""
        line = " ".join(arguments)[: _LONGEST_COMMAND + 40]
        words = (Plot("", word) for word in re.split(r"[\s/=;|&'\"]+", line) if word)
        if any(self._naming.shown(word) != word for word in words):
            return HIDDEN
        line = printable(line) if line else ""
        return line if len(line) <= _LONGEST_COMMAND else line[: _LONGEST_COMMAND - 3] + "..."


def _some(words: list[str], most: int) -> str:
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if words[most:] else "")
