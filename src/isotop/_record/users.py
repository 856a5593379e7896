"""Whose a plot's usage was.

Nearly every plot has one user, whom its row names. If it had several in a period, its row says so,
and each has a row of their own beside it, under a key that no plot can have. Those add up to the
plot's row, so only a question by user reads them.
"""

from collections.abc import Iterable, Mapping, Sequence

from isotop.model import Plot, Process

#: What a row holds as its user, if not a uid's `code`.
UNKNOWN, SEVERAL = 0, 1
#: Half of a UTF-16 pair, which no decoded name holds.
_MARK = "\ud800"


def code(uid: int | None) -> int:
    return UNKNOWN if uid is None else uid + 2


def uid_of(user: int) -> int | None:
    return user - 2 if user > SEVERAL else None


def key(plot: Plot, user: int) -> Plot:
    return Plot(f"{_MARK}{user}{_MARK}{plot.cgroup}", plot.name)


def is_key(plot: Plot) -> bool:
    return plot.cgroup[:1] == _MARK


def parts(plot: Plot) -> tuple[Plot, int]:
    """The plot and user of a key. Any other plot's user is unknown."""
    if not is_key(plot):
        return plot, UNKNOWN
    user, _, cgroup = plot.cgroup[1:].partition(_MARK)
    return Plot(cgroup, plot.name), int(user) if user.isdecimal() and len(user) < 12 else UNKNOWN


#: For each user of a plot that has several, weights by the name of a measure, or TRAFFIC.
Weights = Mapping[Plot, Mapping[int, Mapping[str, float]]]
#: Bytes read and written together.
TRAFFIC = "traffic"


class UserMeter:
    def __init__(self) -> None:
        self._pairs: set[tuple[Plot, int | None]] = set()
        self._users: dict[Plot, int] = {}

    def measure(
        self, live: Sequence[Process], used: Mapping[str, Iterable[tuple[Process, int]]]
    ) -> tuple[Mapping[Plot, int], Weights]:
        """Each plot's user, and weights for those that have several."""
        if (pairs := {(each.plot, each.uid) for each in live}) != self._pairs:
            self._pairs, self._users = pairs, _users_of(pairs, {})
        # What only a cgroup showed has no user, and goes to its plot's, if that has one.
        busy = [(it.plot, it.uid) for each in used.values() for it, _ in each if it.uid is not None]
        users = self._users if pairs.issuperset(busy) else _users_of(busy, dict(self._users))
        weights: dict[Plot, dict[int, dict[str, float]]] = {}
        if several := {plot for plot, user in users.items() if user == SEVERAL}:
            memory = ((each, each.memory_bytes) for each in live)
            for name, amounts in {**used, "memory_bytes": memory}.items():
                for process, amount in amounts:
                    if process.plot in several:
                        of_plot = weights.setdefault(process.plot, {})
                        own = of_plot.setdefault(code(process.uid), {})
                        own[name] = own.get(name, 0) + amount
        return users, weights


def _users_of(pairs: Iterable[tuple[Plot, int | None]], users: dict[Plot, int]) -> dict[Plot, int]:
    for plot, uid in pairs:
        if users.setdefault(plot, user := code(uid)) != user:
            users[plot] = SEVERAL
    return users
