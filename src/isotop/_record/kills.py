"""Out-of-memory kills. The kernel counts them, and the victim is inferred."""

from isotop._record.exits import Interval
from isotop._record.usage import Kill

#: The kernel kills the largest process it can, so a smaller one that ends then is a bystander.
_SMALLEST_VICTIM_BYTES = 16 << 20
#: A large process takes a while to give back its memory.
_WAITING_SECONDS = 3.0


class KillWatch:
    def __init__(self) -> None:
        self._counter: int | None = None
        self._untold = 0
        self._waited = 0.0

    def measure(self, interval: Interval, counter: int | None) -> Kill | None:
        if counter is not None and self._counter is not None and counter < 1 << 32:
            self._untold += max(counter - self._counter, 0)
        self._counter = counter
        if not self._untold:
            return None
        emptied = (
            process
            for pid, process in interval.before.items()
            if process.memory_bytes >= _SMALLEST_VICTIM_BYTES
            and (pid in interval.gone or not interval.after[pid].memory_bytes)
        )
        victim = max(emptied, key=lambda process: process.memory_bytes, default=None)
        self._waited += interval.seconds
        if victim is None and self._waited < _WAITING_SECONDS:
            return None
        kill = Kill(self._untold, victim.plot if victim else None)
        self._untold, self._waited = 0, 0.0
        return kill
