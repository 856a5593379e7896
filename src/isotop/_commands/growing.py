"""A window in which a run's canyon grows while it runs.

The window is another process, so that it is not measured and cannot harm the command. It reads an
export that the run replaces every few seconds. The end of its stdin says that the run is over.
"""

from __future__ import annotations

import contextlib
import os
import select
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from isotop._base import progress
from isotop._base.errors import Failure, cause_of
from isotop._base.signals import exit_on_signals
from isotop._base.text import printable
from isotop._base.times import Span
from isotop._commands.playlist import SAVED_VIEW

if TYPE_CHECKING:
    from collections.abc import Sequence

    from isotop._commands.options import Options
    from isotop._exchange.opened import Opened
    from isotop._session import Session

_SHORTEST_WAIT_SECONDS = 2.0
#: Exporting, and carving, each wait so as to use no more than this much of a core.
_EXPORTING_SHARE, _CARVING_SHARE = 0.005, 0.3
_NICENESS = 10


def is_wanted(options: Options) -> bool:
    """In a terminal, a viewer would fight the command for the screen, and so waits for its end."""
    from isotop._display import launch

    if options.headless or options.no_fit or options.view != SAVED_VIEW:
        return False
    return launch.uses_window(options) and not (options.has_span or options.match)


class Window:
    def __init__(self, words: Sequence[str]) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="isotop-")
        self._export, self._said = (Path(self._folder.name, name) for name in ("run", "stderr"))
        code = f"from {__name__} import _watch; _watch({str(self._export)!r})"
        with self._said.open("wb") as said:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", code, *words],
                stdin=subprocess.PIPE,
                stdout=said,
                stderr=said,
            )
        self.pid, self._has_failed = self._process.pid, False
        self._due = time.monotonic() + _SHORTEST_WAIT_SECONDS

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def show(self, opened: Opened) -> None:
        from isotop._exchange.export import export_whole

        began, draft = time.thread_time(), self._export.with_suffix(".new")
        if packed := export_whole(opened):
            try:
                draft.write_bytes(packed)
                draft.replace(self._export)
            except OSError as error:
                if not self._has_failed:
                    progress.say(printable(f"the window falls behind: {cause_of(error)}"))
                self._has_failed = True
        wait = (time.thread_time() - began) / _EXPORTING_SHARE
        self._due = time.monotonic() + max(wait, _SHORTEST_WAIT_SECONDS)

    def close(self) -> int:
        """Waits for the user to close it, and returns its exit status."""
        with self._folder, exit_on_signals(), contextlib.ExitStack() as exits:
            exits.callback(self._process.terminate)
            self._process.communicate()
            sys.stderr.write(self._said.read_text(errors="replace"))
        return self._process.returncode


def _watch(file: str) -> None:
    from isotop._commands import watch
    from isotop._commands.arguments import parse

    os.nice(_NICENESS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        while not Path(file).exists():
            if _has_ended(0.1) and not Path(file).exists():
                return
        options = parse().replace(display="window", opened=_read(file))

        def follow(session: Session) -> None:
            threading.Thread(target=_follow, args=(file, options, session), daemon=True).start()

        watch.run(options.replace(duration=None) if options.pid else options, follow)
    except KeyboardInterrupt:
        pass
    except Failure as failure:
        progress.say(printable(str(failure)))
        sys.exit(failure.exit_status)


def _follow(file: str, options: Options, session: Session) -> None:
    from isotop._commands import fitting
    from isotop._insight.history import HistoryReader
    from isotop._session import Renewal

    assert session.saved_view
    like, shown, wait = session.saved_view, None, 0.0
    while True:
        is_over = _has_ended(wait)
        began, written = time.process_time(), Path(file).stat().st_mtime_ns
        if written != shown or is_over:
            opened, shown = _read(file), written
            history = HistoryReader(opened.recorder.chronicle)
            try:
                span = fitting.span_history(options.replace(opened=opened), history)
                origin = opened.origin.phrases(options.naming) + ("still running",) * (not is_over)
                session.renewals.put(Renewal(history, origin, like.fitted(span, is_over)))
            except Failure as failure:
                if is_over:  # until then, there may be nothing to carve yet
                    progress.say(printable(f"the window does not show the run's end: {failure}"))
        if is_over:
            return
        wait = max((time.process_time() - began) / _CARVING_SHARE, _SHORTEST_WAIT_SECONDS / 4)


def _has_ended(wait: float) -> bool:
    return bool(select.select([0], [], [], wait)[0])


def _read(file: str) -> Opened:
    from isotop._exchange.opening import open_sources

    return open_sources([file], None, Span(), True)
