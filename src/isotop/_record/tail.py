"""The tail: the periods that are not in the chronicle yet, brought up to date every few seconds.

A commit to SQLite writes tens of kilobytes, and an addition to the tail about a hundred bytes.
After its magic it is one zlib stream of lines, each a CRC-32 and JSON. The first names the
columns, and each later one is what has changed in a period.
"""

import copy
import hashlib
import json
import os
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from isotop._base import files
from isotop._record import measures, tail_tip
from isotop._record.usage import Machine, PlotMemory
from isotop._record.write_buffer import PendingPeriod
from isotop.model import Plot

VERSION = 2
MAGIC = b"isotop tail "
_MEMORY_NEARLY_GONE = 0.95
_JSON = json.JSONEncoder(separators=(",", ":"), check_circular=False)


class Tail:
    """The writer's end. Making one replaces the file. Raises OSError."""

    def __init__(self, file: Path, periods: Sequence[PendingPeriod]) -> None:
        self._file, self._tip_file = file, tail_tip.path_for(file)
        self._saved = _Stream()
        #: The tip, and the stream as it has run on there from what is saved.
        self._tip: tuple[tail_tip.Tip, _Stream] | None = None
        data = b"%s%d\n" % (MAGIC, VERSION) + self._saved.changes(periods)
        files.replace(file, data)
        tail_tip.remove(self._tip_file)
        self._descriptor = os.open(file, os.O_WRONLY | os.O_APPEND)
        self._size, self._digest = len(data), hashlib.sha256(data)

    def is_intact(self) -> bool:
        """Whether the file is still this one, with nothing but what was written here."""
        found = files.identity(self._file)
        return bool(found and found[::2] == (os.fstat(self._descriptor).st_ino, self._size))

    def update(self, periods: Sequence[PendingPeriod], durably: bool) -> None:
        """Call it only if it `follows` them, and not again after it has failed."""
        # Tails with no period are all alike, so a tip could not say which of them it follows.
        may_wait = not durably and self._saved.periods and not _may_freeze(periods[-1].machine)
        if may_wait and self._add_to_tip(periods):
            return
        data = self._saved.changes(periods)
        files.write_all(self._descriptor, data)
        self._size += len(data)
        self._digest.update(data)
        if durably:
            files.sync(self._descriptor)
        self._close_tip()
        tail_tip.remove(self._tip_file)

    def follows(self, periods: Sequence[PendingPeriod]) -> bool:
        """Whether they are the periods written so far and any later, with none filed or merged."""
        return (self._tip[1] if self._tip else self._saved).follows(periods)

    def close(self) -> None:
        """The tip stays for as long as the file does."""
        if not files.identity(self._file):
            tail_tip.remove(self._tip_file)
        self._close_tip()
        os.close(self._descriptor)

    def _add_to_tip(self, periods: Sequence[PendingPeriod]) -> bool:
        """False where there is no shared memory, or it is full or has been swept."""
        try:
            if not self._tip:
                tip = tail_tip.Tip(self._file, self._size, self._digest.digest())
                self._tip = tip, self._saved.fork()
            return self._tip[0].add(self._tip[1].changes(periods))
        except OSError:
            return False

    def _close_tip(self) -> None:
        if self._tip:
            self._tip[0].close()
        self._tip = None


class _Stream:
    """Packs what has changed in the periods since it last did."""

    def __init__(self) -> None:
        self.periods = 0
        self._packer = zlib.compressobj()
        self._unwritten = _line({"version": VERSION, "measures": measures.NAMES})
        self._numbers: dict[Plot, int] = {}
        self._live_plots: Mapping[Plot, PlotMemory] = {}
        #: The last period written, which may have grown since, and its rows as they were written.
        self._period: PendingPeriod | None = None
        self._rows: measures.Rows = {}

    def fork(self) -> "_Stream":
        other = copy.copy(self)
        other._packer = self._packer.copy()
        other._numbers, other._rows = self._numbers.copy(), self._rows.copy()
        return other

    def follows(self, periods: Sequence[PendingPeriod]) -> bool:
        return not self.periods or self._period in periods[self.periods - 1 : self.periods]

    def changes(self, periods: Sequence[PendingPeriod]) -> bytes:
        lines = [self._unwritten, *map(self._change, periods[max(self.periods - 1, 0) :])]
        self._unwritten = b""
        return b"".join(map(self._packer.compress, lines)) + self._packer.flush(zlib.Z_SYNC_FLUSH)

    def _change(self, period: PendingPeriod) -> bytes:
        new = period is not self._period
        if new:
            self._period, self.periods, self._rows = period, self.periods + 1, {}
        written = self._rows
        rows = {plot: row[:] for plot, row in period.rows.items() if written.get(plot) != row}
        written.update(rows)
        folded_away = written.keys() - period.rows.keys() if len(written) > len(period.rows) else ()
        for plot in folded_away:
            del written[plot]
        before, self._live_plots = self._live_plots, period.live_plots
        moved = sorted({plot for plot, _ in before.items() ^ period.live_plots.items()})
        live_plots = {plot: period.live_plots[plot] for plot in moved if plot in period.live_plots}
        numbers = self._numbers
        names = [plot for plot in rows | live_plots if plot not in numbers]
        numbers.update((plot, number) for number, plot in enumerate(names, len(numbers)))
        change = [
            [period.run, period.number, period.first, period.level, period.events] if new else None,
            [period.last, period.start, period.end, period.seconds, period.bookmarked],
            [period.amounts, period.machine._asdict()],
            names,
            [[numbers[plot], *row] for plot, row in rows.items()],
            [numbers[plot] for plot in folded_away],
            [[numbers[plot], *plot_memory] for plot, plot_memory in live_plots.items()],
            [numbers[plot] for plot in moved if plot not in live_plots],
        ]
        return _line(change)


def _line(value: object) -> bytes:
    body = _JSON.encode(value).encode()
    return b"%08x%s\n" % (zlib.crc32(body), body)


def _may_freeze(machine: Machine) -> bool:
    """A frozen machine gets switched off, which loses the tip and so the cause of the freeze."""
    return machine.memory_used > _MEMORY_NEARLY_GONE * machine.memory_total
