"""The live view, in a window or the terminal."""

from __future__ import annotations

import contextlib
import gc
import math
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from isotop._base import progress
from isotop._base.signals import stop_on_signals
from isotop._commands import fitting, moments, opening
from isotop._commands.options import Options
from isotop._commands.precompile import drawing_compiled_alongside
from isotop._display import launch
from isotop._record.recorder import Recorder, Role

if TYPE_CHECKING:
    from isotop._session import Session

#: The absence assumed for the first viewer ever, since a recorder may have run before it.
_FIRST_ABSENCE_SECONDS = 86_400.0


def run(options: Options, follow: Callable[[Session], None] | None = None) -> None:
    """`follow` starts whatever renews the land of a run that is still going."""
    options = fitting.decided(opening.prepare(options))
    moments.check(options)
    launch.check(options)
    from isotop._commands import startup, travel

    with drawing_compiled_alongside():
        session = startup.open_session(options, options.views, "an isotop viewer")
        with (
            stop_on_signals(session.stopping),
            contextlib.closing(session),
            absence(session.recorder) as session.away_since,
        ):
            fitting.show(options, session, is_whole=not follow)
            if options.at:
                travel.go(options, session)
            elif follow:
                follow(session)
            elif session.saved_view and options.view == session.saved_name and not options.vista:
                session.saved_view.play(-math.inf if options.fit else session.away_since)
            gc.freeze()  # a full collection would drop frames
            launch.run(session, options)
    for note in session.notes():
        if "not saved" in note:
            progress.say(note)


@contextlib.contextmanager
def absence(recorder: Recorder | None) -> Iterator[float | None]:
    """Yields when the last viewer closed, or None if that was just now. Notes this one's close."""
    from isotop._panels.leads import SHORTEST_ABSENCE_SECONDS

    if recorder is None or recorder.files is None or recorder.role == Role.READER:
        yield None
        return
    mark, now = recorder.files.land.with_suffix(".seen"), time.time()
    since = now - _FIRST_ABSENCE_SECONDS
    with contextlib.suppress(OSError):
        since = mark.stat().st_mtime
    try:
        yield since if now - since >= SHORTEST_ABSENCE_SECONDS else None
    finally:
        with contextlib.suppress(OSError):
            mark.touch(0o600)
