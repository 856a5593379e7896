"""The live view, in a window or the terminal."""

import contextlib
import gc

from isotop._base import progress
from isotop._base.signals import stop_on_signals
from isotop._commands import moments, opening
from isotop._commands.options import Options
from isotop._commands.precompile import drawing_compiled_alongside
from isotop._display import launch


def run(options: Options) -> None:
    options = opening.prepare(options)
    moments.check(options)
    launch.check(options)
    from isotop._commands import absence, startup, travel

    with drawing_compiled_alongside():
        session = startup.open_session(options, options.views, "an isotop viewer")
        with (
            stop_on_signals(session.stopping),
            contextlib.closing(session),
            absence.ended(session.recorder) as session.away_since,
        ):
            if options.at:
                travel.go(options, session)
            gc.freeze()  # a full collection would drop frames
            launch.run(session, options)
    for note in session.notes():
        if "not saved" in note:
            progress.say(note)
