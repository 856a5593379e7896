"""What every reader gives: a table of amounts for each interval."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from isotop._base.text import size
from isotop._numeric.arrays import Array
from isotop._record.usage import OTHERS, Machine
from isotop.model import Kind, Plot

#: The columns of a sample's table. Amounts are nanoseconds and bytes, but WAIT is milliseconds.
PLOT, CPU, MEMORY, READ, WRITTEN, PID, WAIT, SWAP, LAUNCHES = COLUMNS = range(9)
#: The measures of the columns that only some logs tell.
OPTIONAL = {WAIT: "wait_ms", SWAP: "swap_bytes", LAUNCHES: "launches"}
#: A table of processes has these too, until its traffic has been counted once. 0 is unknown.
CANCELLED, PARENT, STARTED, EXITED = range(len(COLUMNS), len(COLUMNS) + 4)
PROCESS_COLUMNS = range(EXITED + 1)
#: In READ and WRITTEN.
UNKNOWN = -1.0
#: Among what a log lacks.
NO_CPU = "CPU time"
#: Samples pass between processes, and a read-only mapping cannot be pickled.
NO_AMOUNTS: Mapping[str, float] = {}
#: Later newcomers are added up as OTHERS.
_MOST_PLOTS = 100_000
_LONGEST_NAME = 1024
_NOTABLE_BYTES = 1 << 20


class Sample(NamedTuple):
    host: str
    start: float
    end: float
    #: Floats. A plot may have many rows, which add up.
    table: Array
    machine: Machine = Machine()
    #: Of all cores together, where that is known.
    busy_ns: float = 0.0
    #: Whether idle processes are left out. Only then does the spool need the PID column.
    sparse: bool = False
    #: Whether the log ends within it.
    cut: bool = False
    #: Whether memory that processes share is counted for each of them.
    rss: bool = False
    #: Those of the OPTIONAL columns that it tells.
    told: tuple[int, ...] = ()
    #: The machine's, by the names in MACHINE_MEASURES.
    amounts: Mapping[str, float] = NO_AMOUNTS


class Plots:
    """Numbers for plots, as tables hold them. A plot has one for each of its users."""

    def __init__(self) -> None:
        self.plots: list[Plot] = []
        self.kinds: list[Kind] = []
        self.users: list[int] = []
        self._numbers: dict[tuple[Plot, int], int] = {}

    def number(self, plot: Plot, kind: Kind, user: int = 0) -> int:
        plot = Plot(plot.cgroup[:_LONGEST_NAME], plot.name[:_LONGEST_NAME])
        if (plot, user) not in self._numbers and len(self.plots) >= _MOST_PLOTS:
            plot, user = OTHERS[kind], 0
        if (plot, user) not in self._numbers:
            self._numbers[plot, user] = len(self.plots)
            self.users.append(user)
            self.plots.append(plot)
            self.kinds.append(kind)
        return self._numbers[plot, user]


class Remarks:
    """What the user should know about the reading."""

    def __init__(self) -> None:
        #: What the source does not tell, besides any amount that it never gave.
        self.lacks: dict[str, None] = {}
        #: Whether each tells of something that is left out.
        self._said: dict[str, bool] = {}
        self._bytes: dict[str, float] = {}
        self._skipped: Counter[str] = Counter()
        self._first_skipped: dict[str, int] = {}

    def say(self, remark: str) -> None:
        self._said[remark] = False

    def leave_out(self, remark: str) -> None:
        self._said[remark] = True

    def add_up(self, remark: str, count: float) -> None:
        """A remark with {} for the sum of these bytes."""
        self._bytes[remark] = self._bytes.get(remark, 0) + count

    def skip_line(self, file: str, number: int) -> None:
        self._skipped[file] += 1
        self._first_skipped[file] = min(self._first_skipped.get(file, number), number)

    def extend(self, other: "Remarks") -> None:
        """With those about another file."""
        self.lacks |= other.lacks
        self._said |= other._said
        self._skipped |= other._skipped
        self._first_skipped |= other._first_skipped
        for remark, count in other._bytes.items():
            self.add_up(remark, count)

    def losses(self) -> list[str]:
        skipped = (
            f"{file}: line {self._first_skipped[file]:,} is cut short or malformed, and is left out"
            + (f" with {count - 1:,} more" if count > 1 else "")
            for file, count in self._skipped.items()
        )
        return [*skipped, *(remark for remark, is_loss in self._said.items() if is_loss)]

    def all(self) -> list[str]:
        sums = [each.format(size(int(n))) for each, n in self._bytes.items() if n >= _NOTABLE_BYTES]
        return [
            *self.losses(),
            *sums,
            *(each for each, is_loss in self._said.items() if not is_loss),
        ]
