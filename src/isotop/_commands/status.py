"""--status: whether anything is recording, and what is kept. It writes nothing."""

from __future__ import annotations

import contextlib
import json
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from isotop._base import times
from isotop._base.errors import Unreadable
from isotop._base.flags import Heading, flag
from isotop._base.text import duration, printable, size
from isotop._commands import service

if TYPE_CHECKING:
    from isotop._commands.options import Options


_NOT_RECORDING = 3


class Flags:
    HEADING = Heading.SEE
    status: bool = flag(
        "say whether anything is recording, and what is kept; exit 3 if nothing is",
        excludes=f"{service.NOT_WITH_A_SERVICE} install_service uninstall_service demo record",
        ignores_settings=True,
    )


class _Status(NamedTuple):
    """As its JSON has it."""

    recording: bool
    pid: int | None
    recorder: str | None
    recording_since: float | None
    last_sample: float | None
    history_since: float | None
    bytes: int
    directory: str
    service: str | None
    notes: list[str]


def run(options: Options) -> int:
    status = _find(options.system)
    text = _as_text(status, time.time(), options.system)
    print(json.dumps(status._asdict(), indent=2) if options.json else text)
    return 0 if status.recording else _NOT_RECORDING


def _find(system: bool) -> _Status:
    from isotop._insight.history import HistoryReader
    from isotop._record.chronicle.store import Chronicle
    from isotop._record.location import this_machine
    from isotop._record.lock import Lock

    files = this_machine(system)
    lock, history = Lock(files.lock), HistoryReader(Chronicle(files))
    since = lock.held_since()
    holder = None if since is None else lock.holder()
    pid = re.search(r"\(pid (\d+)\)$", holder or "")
    trouble = holder and lock.trouble()
    head, extent, definition = None, None, service.definition_file(system)
    try:
        head, extent, unreadable = history.head(), history.extent(), ""
    except Unreadable as error:
        unreadable = str(error)
    notes = (trouble and f"{holder} cannot save: {trouble}", unreadable, history.trouble)
    return _Status(
        recording=since is not None and not trouble,
        pid=int(pid[1]) if pid else None,
        recorder=holder,
        recording_since=since,
        last_sample=head.last.wall if head else None,
        history_since=extent.since if extent else None,
        bytes=_bytes_in(files.land.parent),
        directory=str(files.land.parent),
        service=str(definition) if definition else None,
        notes=[note for note in notes if note],
    )


def _bytes_in(directory: Path) -> int:
    total = 0
    for file in directory.glob("*"):
        with contextlib.suppress(OSError):  # a save's temporary file may have gone
            total += file.stat().st_size
    return total


def _as_text(status: _Status, now: float, system: bool) -> str:
    recording = "no; start `isotop --record`, or `isotop --install-service` for good"
    if system:
        recording = "no; start it with `sudo isotop --system --install-service`"
    if status.recorder and not status.recording:
        recording = "no, but a recorder keeps its samples and is trying again"
    elif status.recording_since is not None:
        recording = f"{status.recorder}, since {times.dated(status.recording_since // 1)}"
    last = history = "none"
    if status.last_sample is not None:
        age = now - status.last_sample
        ago = f"{duration(age)} ago" if age > -1 else f"{duration(-age)} ahead of the clock"
        last = f"{times.dated(status.last_sample)}, {ago}"
    if status.history_since is not None:
        length = max((status.last_sample or 0) - status.history_since, 0)
        history = f"since {times.dated(status.history_since)}, {duration(length)}"
    rows = [
        ("Recording", recording),
        ("Last sample", last),
        ("History", history),
        ("Files", f"{size(status.bytes)} in {status.directory}"),
        ("Service", f"installed as {status.service}" if status.service else "not installed"),
        *(("Note", note) for note in status.notes),
    ]
    return "\n".join(f"{name + ':':<13}{printable(text)}" for name, text in rows)
