"""Reads an isotop data directory where it lies, with its land and those kept for travel."""

import os
from pathlib import Path

from isotop._base.errors import Failure, Unreadable, UsageError
from isotop._exchange import limits
from isotop._exchange.opened import Opened, Origin
from isotop._record import events
from isotop._record.chronicle.checked_rows import Damaged, decoding
from isotop._record.chronicle.read_transaction import ReadTransaction
from isotop._record.location import Files, files_beside, this_machine
from isotop._record.recorder import Recorder


def files_in(directory: Path) -> Files | None:
    found = filter(None, map(files_beside, directory.iterdir()))
    machines = sorted({files for files in found if not files.set_aside})
    if len(machines) > 1:
        if (own := Files(directory / this_machine().land.name)) in machines:
            return own
        raise UsageError(
            f"{directory} holds the histories of {len(machines)} other machines; "
            f"name one, as in {machines[0].chronicle}"
        )
    return machines[0] if machines else None


def read(files: Files) -> Opened:
    folder = files.land.parent
    for file in (files.land, files.chronicle, files.tail):
        if file.exists() and not (file.is_file() and os.access(file, os.R_OK)):
            raise Failure(f"cannot read {file}: it is another user's, or no regular file")
    recorder = Recorder(files)
    try:
        with decoding():
            end = recorder.chronicle.read(_checked_end)
    except (Unreadable, Damaged) as error:
        raise Failure(f"{folder}: {str(error) or 'the chronicle is damaged'}") from error
    if end is None:
        raise Failure(f"{folder}: nothing is recorded there")
    return Opened(recorder, Origin("isotop", folder.absolute().name, (), files.seed), end)


def _checked_end(txn: ReadTransaction) -> float | None:
    periods = list(txn.parts_of(None))
    for header in periods:
        if not header.parent:
            limits.check_header(header, None)
        for part in txn.parts_of(header):
            limits.check_header(part, header)
            periods.append(part)
    if periods:
        limits.check_length(periods)
    estimates = [event for event in txn.events if event.kind in events.ESTIMATES]
    if len(estimates) > limits.MOST_ESTIMATES:
        raise ValueError("an impossible number of estimates")
    for event in estimates:
        limits.check_estimate(events.estimate_of(event))
    return txn.head.last.wall if txn.head else max((it.end for it in estimates), default=None)
