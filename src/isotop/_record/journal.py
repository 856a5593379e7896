"""What a follower has seen lately, so that it can add it to the writer's next save."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

from isotop._record.gaps import Moment
from isotop._record.usage import Rain, Usage

#: Far more than one save interval holds. What overflows becomes a gap.
MOST_ROWS = 100_000


class Entry(NamedTuple):
    start: Moment
    end: Moment
    usage: Usage


class Journal:
    def __init__(self) -> None:
        self._entries: deque[Entry] = deque()
        self._rows = 0

    def add(self, entry: Entry) -> None:
        if self._entries:  # only the newest tenants are kept: they are most of a sample's size
            last = self._entries[-1]
            self._entries[-1] = last._replace(usage=replace(last.usage, tenants={}))
        self._entries.append(entry)
        self._rows += _rows(entry)
        while self._rows > MOST_ROWS and len(self._entries) > 1:
            self._rows -= _rows(self._entries.popleft())

    def after(self, saved: Moment | None) -> list[Entry]:
        """What a save made at that moment lacks."""
        if not self._entries:
            return []
        tenants = self._entries[-1].usage.tenants
        entries = [
            entry._replace(usage=replace(entry.usage, tenants=tenants)) for entry in self._entries
        ]
        if saved is None or saved.boot != entries[-1].end.boot:
            return entries
        return [unrecorded(entry, saved) for entry in entries if entry.end.uptime > saved.uptime]


def _rows(entry: Entry) -> int:
    return 4 + len(entry.usage.rain)


def unrecorded(entry: Entry, saved: Moment | None) -> Entry:
    """Of a sample that straddles a save, the share that comes after it."""
    start, end, usage = entry
    if saved is None or saved.boot != end.boot or start.uptime >= saved.uptime or start == end:
        return entry
    seconds = (end.uptime - end.slept) - (saved.uptime - saved.slept)
    whole = (end.uptime - end.slept) - (start.uptime - start.slept)
    share = min(max(seconds / whole, 0.0), 1.0) if whole > 0 else 0.0
    rain = {
        plot: Rain(kind, round(cpu_ns * share), round(estimated_ns * share))
        for plot, (kind, cpu_ns, estimated_ns) in usage.rain.items()
    }
    unexplained_ns = round(usage.unexplained_ns * share)
    usage = Usage(usage.seconds * share, rain, usage.tenants, unexplained_ns)
    return Entry(saved, max(end, saved, key=lambda moment: moment.uptime), usage)
