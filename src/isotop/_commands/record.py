"""--record: the record alone, with the standard library alone."""

from __future__ import annotations

import contextlib
import gc
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from isotop._base import progress
from isotop._base.errors import Failure
from isotop._base.flags import Heading, flag
from isotop._base.signals import stop_on_signals
from isotop._commands.playlist import SAVED_VIEW

if TYPE_CHECKING:
    from isotop import sources
    from isotop._commands.options import Options
    from isotop._record.recorder import Recorder


#: `--status` holds the lock for an instant, to see whether anyone else does.
_SECOND_TRY_SECONDS = 0.05


class Flags:
    HEADING = Heading.RECORDING
    record: bool = flag(
        "record with no display",
        excludes="of_view of_history install_service uninstall_service at",
        canyon="listed",
    )
    wait: bool = flag(
        "with --record: if another isotop is recording, take over when it ends", needs="record"
    )


def run(options: Options) -> None:
    from isotop import sources
    from isotop._record.location import under_sudo

    if under_sudo():
        raise Failure("nothing is saved under sudo, so there is nothing to record; run it without")
    stopping = threading.Event()
    source = sources.live(
        options.procfs, script_names=options.script_names, sampler=options.sampler
    )
    with stop_on_signals(stopping), contextlib.closing(source):
        recorder = _open(options)
        if options.canyon_rate in (None, 1):
            _record(options, source, recorder, stopping)
        else:
            _record_and_carve(options, recorder, stopping)


def _open(options: Options) -> Recorder:
    from isotop._commands import beginning

    recorder = beginning.open_recorder(options, "isotop --record")
    if recorder.holder:
        time.sleep(_SECOND_TRY_SECONDS)
        recorder.ensure_writer()
    if recorder.holder and not options.wait and not options.canyon_reset:
        raise Failure(f"{recorder.holder} holds the lock and is recording; stop it, or add --wait")
    return recorder


def _record(
    options: Options, source: sources.Source, recorder: Recorder, stopping: threading.Event
) -> None:
    from isotop._commands import beginning, carve
    from isotop._record import loop
    from isotop._record.meter import Meter

    interval, log = options.sample_ms / 1000, _Log(recorder, recorder.notes)
    meter = Meter(interval)
    geology = carve.Geology(options.canyon_relax, options.naming.rates)
    carver = carve.Carver(recorder, geology)
    with contextlib.closing(recorder), contextlib.closing(carver):
        if options.canyon_reset:
            beginning.reset(recorder, lambda: carve.in_a_child(geology))
        beginning.begin(options, recorder, meter, source.sample())
        recorder.tick(0.0)
        log.update()
        gc.freeze()
        times = loop.sample_times(interval, options.duration, stopping)
        for elapsed in loop.record(source.sample, meter, recorder, times):
            carver.tick(elapsed)
            log.update()
    log.update()


def _record_and_carve(options: Options, recorder: Recorder, stopping: threading.Event) -> None:
    """A land that runs faster than the clock cannot be carved from the record afterwards."""
    from isotop._commands.startup import open_session

    session = open_session(options, [SAVED_VIEW], recorder=recorder, stopping=stopping)
    log = _Log(recorder, session.notes)
    with contextlib.closing(session):
        log.update()
        gc.freeze()
        session.run_for(options.duration, log.update)
    log.update()


class _Log:
    """Says each thing when it becomes true."""

    def __init__(self, recorder: Recorder, notes: Callable[[], tuple[str, ...]]) -> None:
        assert recorder.files
        self._recorder, self._notes = recorder, notes
        self._recording = f"recording to {recorder.files.chronicle}"
        self._said: tuple[str, ...] = ()

    def update(self) -> None:
        from isotop._record.recorder import Role

        recorder, lines = self._recorder, self._notes()
        if recorder.role == Role.WRITER and not recorder.trouble:
            lines += (self._recording,)
        if trouble := recorder.chronicle.trouble:
            lines += (trouble,)
        for line in lines:
            if line not in self._said:
                progress.say(line)
        self._said = lines
