"""The live view in a terminal."""

import contextlib
import io
import os
import signal
import sys
import time
from collections.abc import Iterator

from isotop._base import progress, signals
from isotop._display.options import DisplayOptions
from isotop._display.terminal.canvas import Canvas, TerminalTraits
from isotop._display.terminal.input import REDRAW, SUSPEND, Parser, Reply
from isotop._display.terminal.kitty import Kitty
from isotop._display.terminal.link import ASK_CELL_SIZE, Link
from isotop._display.terminal.tty import Tty
from isotop._display.viewer.choice import open_viewer
from isotop._display.viewer.events import Event, Key
from isotop._session import Session
from isotop.render._choice import open_renderer
from isotop.render._frame import Renderer

_POLL_SECONDS = 0.1


def run(session: Session, options: DisplayOptions) -> None:
    with contextlib.closing(open_renderer(options.renderer)) as renderer, _stderr_held():
        _Terminal(session, renderer, options).run()


class _Terminal:
    def __init__(self, session: Session, renderer: Renderer, options: DisplayOptions) -> None:
        self._stopping = session.stopping
        self._renderer = renderer
        self._tty = Tty()
        self._parser = Parser()
        self._kitty = Kitty()
        self._link = Link(os.environ, self._kitty)
        self._canvas = Canvas(self._traits(), renderer, self._kitty)
        self._viewer = open_viewer(session, renderer, self._canvas.metrics, options)
        self._status = ""
        self._suspend_asked = self._continued = self._needs_redraw = False

    def run(self) -> None:
        numbers = (signal.SIGTSTP, signal.SIGCONT, signal.SIGQUIT)
        caught = signals.handled(numbers, self._note_signal)
        with caught, progress.diverted(self._note_progress), self._viewer:
            try:
                while not self._viewer.done and not self._tty.hung_up:
                    self._step()
            finally:
                self._leave()
        if self._viewer.told:
            progress.say(self._viewer.told)

    def _step(self) -> None:
        if self._suspend_asked:
            self._suspend(os.getpid())
        if not self._tty.in_foreground():  # after `bg`, only record
            self._viewer.hidden = True
            self._viewer.draw()
            self._stopping.wait(_POLL_SECONDS)
            return
        if self._continued or not self._tty.taken:
            self._enter()
        wait = _POLL_SECONDS
        if not self._tty.sending:
            self._tty.send(self._link.retry_query(time.monotonic()))
            if self._link.ready(time.monotonic()):
                self._kitty.release()
                self._draw()
                wait = self._viewer.rest() if not self._tty.sending else wait
        data = self._tty.exchange(wait)
        for item in self._parser.feed(data, time.monotonic()):
            if isinstance(item, Reply):
                self._link.take_reply(item, time.monotonic())
            else:
                self._handle(item)

    def _draw(self) -> None:
        data = b""
        traits = self._traits()
        if self._needs_redraw or traits != self._canvas.traits:
            self._needs_redraw = False
            self._canvas = Canvas(traits, self._renderer, self._kitty)
            self._viewer.resize(self._canvas.metrics)
            data = self._canvas.prepare() + ASK_CELL_SIZE
        if shot := self._viewer.draw():
            data += self._canvas.draw(shot, self._link.speed)
        else:
            data += self._canvas.show_status(self._status or "starting")
        if data:
            self._tty.send(self._link.with_status_query(data, time.monotonic()))

    def _traits(self) -> TerminalTraits:
        columns, rows, *cell = self._tty.size()
        link = self._link
        width, height = cell if all(cell) else link.cell_size
        known = bool(width and height)
        return TerminalTraits(
            columns,
            rows,
            (width, height) if known else (10, 20),
            graphics=self._kitty.works,
            true_colour=link.true_colour,
            pixel_mouse=self._kitty.works and link.pixel_mouse and known,
        )

    def _handle(self, event: Event) -> None:
        if event == SUSPEND:
            self._suspend(0)  # the whole job, as the terminal would
        elif event == REDRAW:
            self._needs_redraw = True
        elif isinstance(event, Key):
            self._viewer.handle(event)
            if self._viewer.fullscreen:
                self._viewer.fullscreen = False
                self._viewer.notify("for full screen, use the terminal's own key")
        else:
            x, y = self._canvas.locate(event.x, event.y)
            self._viewer.handle(event._replace(x=x, y=y))

    def _enter(self) -> None:
        self._continued = self._viewer.hidden = False
        self._needs_redraw = True
        self._tty.take()
        self._tty.send(self._link.first_queries(time.monotonic()))

    def _leave(self) -> None:
        try:
            self._tty.restore(self._kitty.cleanup(self._tty.sending), self._link.answers)
        finally:
            self._kitty.release()

    def _suspend(self, process: int) -> None:
        self._suspend_asked = False
        self._leave()
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.kill(process, signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)

    def _note_progress(self, status: str) -> None:
        self._status = status
        if status:
            self._viewer.notify(status)

    def _note_signal(self, number: int, _frame: object) -> None:
        if number == signal.SIGTSTP:
            self._suspend_asked = True
        elif number == signal.SIGCONT:
            self._continued = True
        else:
            signal.raise_signal(signal.SIGTERM)


@contextlib.contextmanager
def _stderr_held() -> Iterator[None]:
    """Messages would tear the picture and then vanish with it, so they wait until the end."""
    if not os.isatty(2):
        yield
        return
    held = io.StringIO()
    try:
        with contextlib.redirect_stderr(held):
            yield
    finally:
        with contextlib.suppress(OSError):
            if held.tell():
                print(held.getvalue(), end="", file=sys.stderr, flush=True)
