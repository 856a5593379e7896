"""Writes that never reach storage, because their file is deleted first.

Linux counts them for the process that deletes, which need not be the one that wrote. So they are
taken from the latest writes of its own plot, and then from those of others in its cgroup.
"""

from collections import deque
from dataclasses import dataclass

from isotop._names import tags
from isotop._record.cgroup_ledger import WRITEBACK_SECONDS
from isotop._record.exits import Shares
from isotop._record.traffic import Transfer
from isotop.model import Process


@dataclass(slots=True)
class _Write:
    uptime: float
    process: Process
    amount: int


class CancelledWrites:
    def __init__(self) -> None:
        self._writes: deque[_Write] = deque(maxlen=2048)

    def take_back(self, transfers: list[Transfer], uptime: float) -> Shares:
        """Whose writes, in these transfers or in earlier ones, have now been cancelled."""
        writes, taken = self._writes, []
        while writes and writes[0].uptime < uptime - WRITEBACK_SECONDS:
            writes.popleft()
        writes.extend(
            _Write(uptime, each.process, each.written) for each in transfers if each.written
        )
        for each in transfers:
            left, plot = each.cancelled, each.process.plot
            if not left:
                continue
            place = tags.split(plot.cgroup)[:2]
            near = [
                it for it in writes if it.amount and tags.split(it.process.plot.cgroup)[:2] == place
            ]
            for write in sorted(near, key=lambda it: (it.process.plot != plot, -it.uptime)):
                if amount := min(left, write.amount):
                    write.amount, left = write.amount - amount, left - amount
                    taken.append((write.process, amount))
        return taken
