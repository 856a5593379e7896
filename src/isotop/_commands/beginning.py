"""How a run joins this machine's record: the lock, a reset, a backfill and the first sample."""

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from isotop._base import files, progress
from isotop._base.errors import Failure, Newer, Unreadable, cause_of
from isotop._commands.options import Options
from isotop._record import events, land_bytes
from isotop._record.chronicle import land_file
from isotop._record.estimate import usual_day
from isotop._record.location import this_machine, under_sudo
from isotop._record.meter import Meter
from isotop._record.plausibility import moment_of
from isotop._record.recorder import Recorder, Role
from isotop._record.usage import Estimate, PlotCpu, Usage
from isotop.model import Plot, Snapshot


def open_recorder(options: Options, purpose: str | None) -> Recorder:
    """Without a purpose for the lock, the record is only read."""
    sudo = purpose and under_sudo()
    recorder = Recorder(this_machine(), None if sudo else purpose, options.save_interval)
    if sudo:
        recorder.trouble = "running under sudo"
    if options.verbose and recorder.files:
        progress.say(f"{recorder.role} of {recorder.files.land}")
    return recorder


def reset(recorder: Recorder, catch_up_land: Callable[[], None]) -> None:
    """Put the canyon aside, caught up so that the copy is whole. The record goes on."""
    assert recorder.files
    land = recorder.files.land
    recorder.require_writer("reset the canyon")
    if recorder.last:
        catch_up_land()
    mark = ""
    try:
        if land.exists():
            with contextlib.suppress(Newer, OSError):
                mark = land_file.mark_of(land)
            progress.say(f"the old canyon is kept as {_put_aside(land)}")
    except OSError as error:
        cure = f"check that {land.parent} is writable"
        raise Failure(f"cannot reset the canyon: {cause_of(error)}; {cure}") from error
    recorder.note_reset(time.time(), mark)


def begin(options: Options, recorder: Recorder, meter: Meter, first: Snapshot) -> Usage:
    """Note a run's first sample, and on a new canyon whatever is asked for before it."""
    if options.canyon_backfill:
        if options.canyon_reset or is_new(recorder):
            from isotop.sources._backfill import backfill

            _note_backfill(recorder, map(meter.measure, backfill(first)))
        else:
            progress.say("there is a canyon already, so nothing is backfilled; see --canyon-reset")
    elif options.canyon_reset or is_new(recorder):
        kind = events.SURVEY if options.canyon_reset else events.HEAD_START
        recorder.note_estimate(moment_of(first, None).wall, usual_day(first), kind)
    return recorder.note(meter.measure(first))


def is_new(recorder: Recorder) -> bool:
    """Whether there is no canyon to go on from."""
    has_land = recorder.files and recorder.files.land.exists()
    with contextlib.suppress(Unreadable):
        return not (recorder.holder or has_land or recorder.chronicle.read(lambda txn: txn.head))
    return False


def _note_backfill(recorder: Recorder, samples: Iterable[Usage]) -> None:
    """Hours already recorded before a reset get no second period, only an estimate."""
    recorded = recorder.last.wall if recorder.role == Role.WRITER and recorder.last else -math.inf
    for is_repeated, stretch in itertools.groupby(samples, lambda it: it.start.wall < recorded):
        if is_repeated:
            _note_estimate(recorder, list(stretch))
        else:
            for usage in stretch:
                recorder.note(usage)


def _note_estimate(recorder: Recorder, samples: list[Usage]) -> None:
    cpu: dict[Plot, PlotCpu] = {}
    for usage in samples:
        for plot, (kind, cpu_ns, _) in usage.cpu.items():
            total = cpu_ns + (cpu[plot].cpu_ns if plot in cpu else 0)
            cpu[plot] = PlotCpu(kind, total, total)
    seconds = sum(usage.seconds for usage in samples)
    recorder.note_estimate(samples[-1].end.wall, Estimate(seconds, cpu, samples[-1].live_plots))


def _put_aside(land: Path) -> Path:
    """The save before it is kept too, unless this one is sound."""
    kept, previous = files.dated(land, "reset"), files.beside(land, "previous")
    try:
        with files.open_regular(land) as stream:
            land_bytes.decode(stream, lambda name: False)
        previous.unlink(missing_ok=True)
    except (Newer, OSError, ValueError):
        if previous.exists():
            previous.rename(files.beside(kept, "previous"))
    return land.rename(kept)
